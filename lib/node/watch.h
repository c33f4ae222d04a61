/* The watch: a small library that is preloaded into the shells of a job, and the wrappers that
 * start them. It sees each program that a shell starts and reaps, and reports those that fail to
 * the batch shepherd, which reads the script to see whether the failure was handled.
 *
 * A report is a file in the attempt's exits/, in lines of format/fields.h that are joined by tabs.
 * It starts with resumed=NAME for each program that an earlier attempt has interrupted. Then, for
 * each shell from the batch script's inward, it has
 *
 *   shell=CWD  argument=...   the shell, as it was started
 *   word=...  run=N           the command that it ran, and how often it has run just that
 *   line=N  source=FILE  function=NAME      where, from the innermost call outward; bash only
 *
 * and then
 *
 *   status=N  ms=N  pid=N     how it ended, as a wait status, and how long it ran
 *   killed=1                  the script had sent it a signal
 *   interpreter=NAME          from its #! line
 *   missing=1                 its path could not be run
 *   returned=N  return_line=N      the Nth call has since returned a failure; bash only
 *   exits=N                   N subshells around it have since exited with a failure
 *   last_try=1                it was not run again; not in bash
 *   text=...                  the innermost shell's script, in pieces, since it may be short-lived
 *   unwatched=1               the outermost shell is not the batch script's */
#ifndef CX_WATCH_H
#define CX_WATCH_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#define CX_WATCH CX_LIBEXEC_DIR "/clustrix-watch.so"

/* These go with LD_PRELOAD, and the watch takes all three out of the shell's environment. */
#define CX_WATCH_DIR_VARIABLE "SLURM_CLUSTRIX_EXITS"
#define CX_WATCH_CALLERS_VARIABLE "SLURM_CLUSTRIX_CALLERS" /* the lines so far, joined by tabs */

/* Given to the batch script's shell: the descriptor of its parent in which to share its commands.
 */
#define CX_WATCH_TABLE_VARIABLE "SLURM_CLUSTRIX_COMMANDS"

/* Given to it too: the seed of its $RANDOM, which is the same in all attempts of a job. */
#define CX_WATCH_SEED_VARIABLE "SLURM_CLUSTRIX_SEED"

/* Given to an srun that a watched shell has started: the lines so far, for its tasks' shells. */
#define CX_WATCH_SRUN_VARIABLE "SLURM_CLUSTRIX_WATCHED"

/* Given to `clustrix stage` where it is to start a shell: the LD_PRELOAD for that shell. */
#define CX_WATCH_STAGE_VARIABLE "SLURM_CLUSTRIX_PRELOAD"

/* In an attempt that follows another, the watch runs this for a shell's first commands until the
 * job has caught up, and for the commands and files that the attempt's awaited/ names:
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
 *   listingN  a directory that the shell is to list in place of another */
#define CX_RESTORE CX_LIBEXEC_DIR "/clustrix-restore"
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
#define CX_WATCH_LISTING "listing"

/* In the attempt's directory. A shell that opens the value to write adds a byte to the second,
 * which ends with the name of its $CLUSTRIX_CHECKPOINT. */
#define CX_WATCH_VALUE "value"
#define CX_WATCH_APPENDS "stages/=appends."
#define CX_WATCH_SEEDS "stages/=seeds." /* and a hash: a byte for each run of that command */

/* From the attempt's directory: a struct cx_opening for each time that a shell of the job has
 * opened a file with >>. They tell the job's own lines from those of others. */
#define CX_WATCH_CARRIED "../../carried"
#define CX_WATCH_OPENINGS CX_WATCH_CARRIED "/job.openings"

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
#define CX_WATCH_NAMED CX_WATCH_CARRIED "/job.named"
#define CX_WATCH_CAUGHT_UP CX_WATCH_CARRIED "/job.caught-up" /* see resume/notes.h */

/* In the attempt's directory too, and named like CX_WATCH_APPENDS, while the script is between a
 * stage and the next. It holds a struct cx_stretch, and then a number for each file and program
 * that has been noted since. */
#define CX_WATCH_STRETCH "stages/=stretch."

/* Its times are in nanoseconds, as files are dated. */
struct cx_stretch {
    int64_t since; /* the job's first start */
    int64_t began; /* the stage */
    int64_t finished;
    int64_t latest; /* what was written after this is not noted */
    int64_t end;    /* when an earlier attempt came to the end of these lines; or 0 */
    char stage[256];
};

#define CX_WATCH_APPENDER ">>" /* as the program of a shell's own opening */

/* Whether a file that a program is given is to be noted. */
bool cx_stretch_covers(const struct cx_stretch *stretch, const char *program, int64_t written);

/* The marks that the watch looks at. */
#define CX_WATCH_OBJECTION "objection"
#define CX_WATCH_CLOSED "closed"

#define CX_WATCH_DRAFT_SUFFIX ".tmp"
#define CX_SHELLS "sh bash dash ash zsh ksh ksh93 mksh csh tcsh"
/* They run the command in their arguments, and hand the watch on if that is a shell. */
#define CX_WRAPPERS                                                                                \
    "env nohup timeout time nice ionice stdbuf setsid flock numactl taskset xargs "                \
    "mpirun mpiexec"
#define CX_SPOOLED_SCRIPT "slurm_script"

enum {
    CX_WORK_MS = 1000, /* a program that has run this long is real work */
    CX_WATCH_FRAMES = 8,
    CX_WATCH_WORDS = 40,
    CX_WATCH_WORD_SIZE = 200,
    CX_WATCH_USED = 100,            /* such notes after one stage */
    CX_WATCH_MOST_OPENINGS = 1000,  /* that one process notes */
    CX_WATCH_NAMING_COMMANDS = 200, /* of a shell, are noted for that */
    CX_WATCH_NOTES_LIMIT = 1 << 20, /* bytes in each of the files in carried/ */
    CX_WATCH_LISTINGS = 32,         /* directories at one line */
    CX_FIRST_LINE_SIZE = 128,
    CX_WATCH_PIPES_FD = 768, /* of a shell: see watch/pipes.c */

    CX_RESTORE_DONE = 3,        /* its status for a command that must not run, or a stand-in */
    CX_RESTORE_DIVERT = 4,      /* for one that is to append to spools */
    CX_RESTORE_END_SIGNAL = 60, /* from the batch shepherd: the script has ended */

    /* Ends a shell where it stands. bash runs its EXIT trap first. */
    CX_END_SHELL_SIGNAL = SIGVTALRM,
    /* In a bash that has traps, the watch sets one for this real-time signal. It runs the TERM
     * trap and exits with 143, which the EXIT trap then sees. */
    CX_RUN_TRAPS_SIGNAL = 61,
    /* In dash and zsh, the watch sets `exit 143` as the trap for these. Of two pending signals,
     * dash runs the lower one's trap first and zsh the higher one's, so TERM's comes first in both.
     */
    CX_DASH_EXIT_SIGNAL = SIGPWR,
    CX_ZSH_EXIT_SIGNAL = SIGTRAP,
};

/* Whether a file's name is that of a shell. */
bool cx_is_shell(const char *path);

bool cx_is_wrapper(const char *path);

/* Whether a program takes the contents of a directory that it is given. */
bool cx_takes_trees(const char *path);

/* Whether it replaces a file with a compressed one, or the other way round. */
bool cx_is_packer(const char *path);

/* How a command puts files away. */
enum cx_storing {
    CX_STORES_NOTHING,
    CX_STORES_MOVING,
    CX_STORES_COPYING,
    CX_STORES_ARCHIVING,
    CX_STORES_PACKING,
    CX_STORES_APPENDING,
};

/* `words` ends in NULL. `appends` says that its output was opened with >>. */
enum cx_storing cx_storing_of(char *const words[], bool appends);

/* The file that a word of a command may name, as in --input=FILE. */
const char *cx_word_path(const char *word);

/* It drops the statuses of what it runs, so it is watched as a shell with no script. */
bool cx_is_find(const char *path);

bool cx_is_appending_tee(char *const words[]);

/* The name of the program in a file's #! line, which points into `line`; or "". */
const char *cx_interpreter(const char *path, char line[CX_FIRST_LINE_SIZE]);

/* Whether running this file starts a shell: it is one, or its #! line names one. Safe between fork
 * and exec. */
bool cx_starts_shell(const char *path);

/* The same for a command, also where a wrapper starts the shell. `arguments` ends in NULL. */
bool cx_leads_to_shell(const char *path, char *const arguments[]);

#endif
