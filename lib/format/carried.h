/* What one attempt leaves for the next, so that the script may run from its top again. Each is a
 * file carried/KIND.NAME in the work directory. Notes are lines of format/fields.h. */
#ifndef CX_CARRIED_H
#define CX_CARRIED_H

#include "base/file.h"
#include "base/list.h"

/* NAME is a stage's. */
#define CX_CARRIED_STAGE "stage"   /* a note on its last run: see format/stage.h */
#define CX_CARRIED_OUTPUT "output" /* a copy of its standard output */
#define CX_CARRIED_VALUE "value"   /* and of the $CLUSTRIX_RESULT that it wrote */
#define CX_CARRIED_OPEN "open"     /* it has started, and has neither finished nor failed */
#define CX_CARRIED_WARNED "warned" /* a note: its program has stopped in order; see CX_SAVE_ */

/* NAME is a checkpoint's of the script; the note has the stage that it is really of. */
#define CX_CARRIED_ADOPTED "adopted"

/* NAME is a file's key: see format/kept.h. */
#define CX_CARRIED_KEPT "kept"
#define CX_CARRIED_KEPT_NOTE "kept-note"
#define CX_CARRIED_KEPT_ROWS "kept-rows" /* and a time: those that have been taken out */
#define CX_CARRIED_WRITER "writer"
#define CX_CARRIED_PRINTER "printer" /* a note: a program that has printed there on a rerun */

/* See format/lent.h. */
#define CX_CARRIED_USED "used"
#define CX_CARRIED_VERSION "version"
#define CX_CARRIED_LENT "lent"
#define CX_CARRIED_LATER "later"
#define CX_CARRIED_COMMON "common" /* other jobs may append to the file: no lending or cutting */

/* See format/notes.h. */
#define CX_CARRIED_PROGRAM "program"
#define CX_CARRIED_STREAM "stream"
#define CX_CARRIED_LOCAL "local"
#define CX_CARRIED_CUT "cut"
#define CX_CARRIED_RUN "run"
#define CX_CARRIED_SEEK "seek"
#define CX_CARRIED_CURSOR "cursor"
#define CX_CARRIED_APPENDS "appends"
#define CX_CARRIED_APPENDED "appended"
#define CX_CARRIED_DISPUTED "disputed"
#define CX_CARRIED_BESIDE "beside"
#define CX_CARRIED_REOPENED "reopened"
#define CX_CARRIED_INPUT "input"
#define CX_CARRIED_ORIGINAL "original"
#define CX_CARRIED_REWRITTEN "rewritten"
#define CX_CARRIED_LISTING "listing"
#define CX_CARRIED_SEED "seed"
#define CX_CARRIED_EMPTIED "emptied"
#define CX_CARRIED_TAKEN "taken"
#define CX_CARRIED_PART "part"
#define CX_CARRIED_LOST "lost"
#define CX_CARRIED_JOB "job"
#define CX_JOB_SIDE_BY_SIDE "side-by-side" /* a NAME of that; stages ran so at the interruption */
#define CX_JOB_ASTRAY "astray"             /* another; a line has not given its first answer */
#define CX_JOB_AMENDED "amended"           /* another; see resume/amended.c */
#define CX_JOB_MENDED "mended"             /* another; written when a retry has changed something */
#define CX_JOB_OBJECTION "objection"       /* another; it stands until the script is replaced */

#define CX_JOB_SINCE "since"         /* a note on the job's first start */
#define CX_JOB_FAILURE "failure"     /* failed=WHEN, stage=1: one that the script did not handle */
#define CX_JOB_CAUGHT_UP "caught-up" /* this attempt has come to unfinished work */
#define CX_JOB_GLOBS "globs"         /* glob=: each of --clustrix-checkpoint, expanded */
/* file=, output=: what the interrupted work may have written, or printed to; early=: the same, if
 * not the line before it; product=: what has been written since a stage first finished */
#define CX_JOB_SAVES "saves"
#define CX_JOB_OF_RANKS "of-ranks"         /* see resume/finished_ranks.c */
#define CX_JOB_LAST_STAGE "last-stage"     /* stage=: the last to have begun */
#define CX_JOB_LAST_COMMAND "last-command" /* see unended.c */
#define CX_JOB_IN_DOUBT "in-doubt"         /* see first_answers.c */
#define CX_JOB_BREAKS "breaks"             /* see amended.c */
#define CX_JOB_VOIDED "voided"             /* since=: see voided.c */
#define CX_JOB_OWN_STOP "own-stop"         /* a program has stopped and saved with no warning */

/* How a warned program has saved: the values of a note's key "save". */
#define CX_SAVE_CHECKPOINT "checkpoint"
#define CX_SAVE_OWN "own" /* it may have, in a file of its own */
#define CX_SAVE_NONE "none"

int cx_carried_path(char path[PATH_MAX], const char *dir, const char *kind, const char *name);
bool cx_carried_exists(const char *dir, const char *kind, const char *name);

/* Appends the NAMEs of one kind, sorted. Having none is no error. */
int cx_carried_list(const char *dir, const char *kind, struct cx_list *names);

int cx_carried_read(const char *dir, const char *kind, const char *name, struct cx_list *fields);

/* `flags` are those of cx_file_publish(). */
int cx_carried_write(const char *dir, const char *kind, const char *name,
                     const struct cx_buffer *bytes, int flags);

/* Adds lines to a note, which need not exist. */
int cx_carried_append(const char *dir, const char *kind, const char *name,
                      const struct cx_buffer *lines);

/* The same as cx_carried_write() for bytes of any size; durable. */
int cx_carried_store(const char *dir, const char *kind, const char *name, const void *bytes,
                     size_t size);

void cx_carried_remove(const char *dir, const char *kind, const char *name);

/* As cx_object() in format/marks.h, for what a retry of the same script would no longer notice. */
void cx_carried_object(const char *dir, const char *attempt_dir, const char *format, ...)
    CX_PRINTF(3, 4);

/* After a success: removes all but the kept files, which the log has named. */
void cx_carried_clear(const char *dir);

#endif
