/* The files in a work directory through which the watch and clustrix-restore talk. */
#ifndef CX_FORMAT_WATCHED_H
#define CX_FORMAT_WATCHED_H

#include "format/carried.h"
#include "format/workdir.h"

#include <stdint.h>

/* In an attempt that follows another, the watch runs clustrix-restore for a shell's first commands
 * until the job has caught up, and for the commands and files that the attempt's awaited/ names:
 *
 *   since     as node/journal.h says
 *   HASH      of a file's path, or of a program's name
 *   logHASH   of the path of the job's log, which is left alone
 *   seenHASH  of a file that may be opened with >> without a call
 *   pidPID    a command whose end matters
 *   readHASH  of a file that may be edited again, once it has been read
 *   editorHASH  and then changed; it has the command
 *   speltHASH   and that command has the name in its code
 *   changedHASH of such a file: this job may have changed it; of "*.END": it has changed such a
 *               file; of "": nobody can hear that
 *   sharedHASH  the same: another job may have; of "": others work in top=DIRECTORY
 *   commonHASH  the same: other jobs would come to it by the same name
 *   foundHASH   of a file that the job has opened with >>: its size and tail before the script
 *   divertedHASH  the same: what is appended to it goes to spoolHASH, see resume/diverted.c
 *   spoolHASH.table  a link to that file
 *   besideHASH  of "": rows may yet come again, see resume/beside.c
 *   readbackHASH  of a file that its program may read again: see resume/read_back.c
 *   mendedHASH  of a file out of which repeated rows have just been taken
 *   writtenHASH of a command's pid: the files of earlier attempts that it has written anew
 *   astrayHASH  the same: it cannot give the answer that it first gave
 *   misledHASH  the same: that is for having read what later work has written; of "": a line
 *               above the work has read a file that the script appends to
 *   grownHASH   the same: the files to which it may have appended by itself
 *   afterHASH   of a stage's name: the commands after it whose wrong answer may be passed on
 *   amendedHASH the same: those whose code or variables a retry has changed
 *   tidiedHASH  of a file whose owner has taken disputed rows out
 *   endingHASH  of a pid: the file to which it may print only the end of its first output
 *   reachedHASH of a pid: see resume/unended.c
 *   ranHASH     of a command that has run again
 *   madeHASH    of a directory that mkdir has been given
 *   partHASH    of a file whose earlier part the script has put aside; of "": all those, see
 *               resume/parts.c
 *   listingN  a directory that the shell is to list in place of another */
#define CX_WATCH_AWAITED "awaited"
#define CX_WATCH_SINCE "since"
#define CX_WATCH_LOG "log"
#define CX_WATCH_SEEN "seen"
#define CX_WATCH_PID "pid"
#define CX_WATCH_READ "read"
#define CX_WATCH_EDITOR "editor"
#define CX_WATCH_SPELT "spelt"
#define CX_WATCH_CHANGED "changed"
#define CX_WATCH_SHARED "shared"
#define CX_WATCH_COMMON "common"
#define CX_WATCH_FOUND "found"
#define CX_WATCH_DIVERTED "diverted"
#define CX_WATCH_SPOOL "spool"
#define CX_WATCH_SPOOL_LINK ".table"
#define CX_WATCH_BESIDE "beside"
#define CX_WATCH_READ_BACK "readback"
#define CX_WATCH_MENDED "mended"
#define CX_WATCH_WRITTEN "written"
#define CX_WATCH_ASTRAY "astray"
#define CX_WATCH_MISLED "misled"
#define CX_WATCH_GROWN "grown"
#define CX_WATCH_ASTRAY_AFTER "after"
#define CX_WATCH_TIDIED "tidied"
#define CX_WATCH_AMENDED "amended"
#define CX_WATCH_ENDING "ending"
#define CX_WATCH_REACHED "reached"
#define CX_WATCH_RAN "ran"
#define CX_WATCH_MADE "made"
#define CX_WATCH_PART "part"
#define CX_WATCH_LISTING "listing"

/* In the attempt's directory. A shell that opens the value to write adds a byte to the first,
 * which ends with the name of its $CLUSTRIX_CHECKPOINT. */
#define CX_WATCH_APPENDS CX_STAGES "/=appends."
#define CX_WATCH_SEEDS CX_STAGES "/=seeds." /* and a hash: a byte for each run of that command */

/* From the attempt's directory: a struct cx_opening for each time that a shell of the job has
 * opened a file with >>. They tell the job's own lines from those of others. */
#define CX_WATCH_CARRIED "../../" CX_CARRIED
#define CX_WATCH_OPENINGS CX_WATCH_CARRIED "/" CX_CARRIED_JOB ".openings"

struct cx_opening {
    uint64_t inode;
    uint64_t size;
    int64_t when; /* in nanoseconds */
};

/* There too, for each command that the job comes to for the first time: command=HASH when=WHEN;
 * written=WHEN size=N file=PATH for each file that it names or has as its input; and the same with
 * appends=PATH for one that it prints to with >>; and removes=PATH for each that it removes or
 * packs. One that puts files away has stores=HASH at=WHEN, and dated=WHEN inode=N source=PATH for
 * each file or directory among its words. One outside the stages that a shell will reap has
 * runs=PID began=WHEN word=... dir=PATH in=SCRIPT, and then ended=PID or failed=PID unless a signal
 * ends it. A stage has staged=WHEN cwd=PATH, a shell's own >> has opened=PATH, and `tee -a`
 * teed=PATH. An EXIT trap has leaving=WHEN from=SIZE leaves=PATH for each file that it may
 * append to, and in a teardown leaving=WHEN alone at its start. All are joined by tabs. */
#define CX_WATCH_NAMED CX_WATCH_CARRIED "/" CX_CARRIED_JOB ".named"
#define CX_WATCH_CAUGHT_UP CX_WATCH_CARRIED "/" CX_CARRIED_JOB "." CX_JOB_CAUGHT_UP

/* In the attempt's directory too, and named like CX_WATCH_APPENDS, while the script is between a
 * stage and the next. It holds a struct cx_stretch, and then a number for each file and program
 * that has been noted since. */
#define CX_WATCH_STRETCH CX_STAGES "/=stretch."

/* Its times are in nanoseconds, as files are dated. */
struct cx_stretch {
    int64_t since; /* the job's first start */
    int64_t began; /* the stage */
    int64_t finished;
    int64_t latest; /* what was written after this is not noted */
    int64_t end;    /* when an earlier attempt came to the end of these lines; or 0 */
    char stage[256];
};

#define CX_WATCH_DRAFT_SUFFIX ".tmp" /* of a report in exits/ */

#endif
