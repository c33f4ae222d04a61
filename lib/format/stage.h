/* A stage in the work directory: whether it has finished, its checkpoints, and its last run.
 *
 * A stage's name is also the owner's name of its checkpoints. One that runs inside another is named
 * OUTER+INNER. */
#ifndef CX_STAGE_H
#define CX_STAGE_H

#include "format/carried.h"
#include "format/checkpoint.h"

#define CX_STAGE_JOINT '+'

/* The title of the process that passes a stage's output on. */
#define CX_STAGE_RELAY "clustrix-relay"

/* Makes the stage `name` the owner of an unnumbered checkpoint, inside its present owner. */
int cx_stage_enter(struct cx_checkpoint *own, const char *name, struct cx_error *error);

/* Takes a name for this attempt. Returns the time, as cx_stage_finished_at() does; or -1, with
 * EEXIST if it is taken. */
int64_t cx_stage_claim(const char *attempt_dir, const char *name);
bool cx_stage_is_claimed(const char *attempt_dir, const char *name);
void cx_stage_release(const char *attempt_dir, const char *name);

/* Notes that a stage has printed to a pipe what it had printed before; and when that last was. */
void cx_stage_note_replay(const char *attempt_dir);
int64_t cx_stage_replayed_at(const char *attempt_dir);

/* How often the shells whose $CLUSTRIX_CHECKPOINT has this name have opened $CLUSTRIX_RESULT to
 * append. They count from the attempt's first stage on. */
int64_t cx_stage_value_appends(const char *attempt_dir, const char *checkpoint);

struct cx_stage_stop {
    const char *save; /* one of CX_SAVE_ */
    bool is_alone;    /* no program outside the stage was warned */
    bool is_uneven;   /* some of its ranks had finished */
    int64_t warned;   /* when */
};

/* Notes that the program of `own`'s stage, and so of those around it, has stopped in order. */
void cx_stage_note_stop(const char *dir, const struct cx_checkpoint *own,
                        struct cx_stage_stop stop);

enum cx_stage_state {
    CX_STAGE_UNFINISHED,
    CX_STAGE_FINISHED,
    CX_STAGE_FINISHED_BARE, /* in format 1, which kept nothing else of a stage */
};

/* Returns that state, or -1. */
int cx_stage_state(const char *dir, const char *name);

/* Notes it as finished, and returns in a later tick of the clock by which files are dated. */
int cx_stage_finish(const char *dir, const char *name);

/* When it finished, in nanoseconds by that clock; or -1. */
int64_t cx_stage_finished_at(const char *dir, const char *name);

/* Where the standard output of its last run is. */
enum cx_output_way {
    CX_OUTPUT_NOWHERE,  /* in the job's log, or discarded */
    CX_OUTPUT_IN_FILE,  /* in `file`, or in what is kept of that, from `start` to `end` */
    CX_OUTPUT_COPIED,   /* in carried/; if the copy is missing, it could not be kept */
    CX_OUTPUT_APPENDED, /* the same, and it was appended to `file` from `start` on */
};

/* Who may have written $CLUSTRIX_RESULT during its last run. */
enum cx_value_writer {
    CX_VALUE_BY_STAGE,
    CX_VALUE_BY_SCRIPT,
    CX_VALUE_BY_BOTH,
};

struct cx_stage_note {
    bool is_handed; /* the script may hand it $CLUSTRIX_RESUME on its command line */
    int64_t began;  /* its last run, and its first; as for cx_stage_finished_at() */
    int64_t first_began;
    int64_t bare_finished;  /* when it had finished in format 1, if it runs again since; or -1 */
    int64_t command;        /* a fingerprint, once it has finished; or -1 */
    int64_t directory;      /* and one of its working directory */
    struct cx_list made;    /* some of what it has written there */
    struct cx_list scratch; /* the temporary paths among its words that it has written */
    struct cx_list inputs;  /* PATH=PRINT of the small files that the script had written for it */
    char next[CX_OWNER_LIMIT + 1]; /* the stage that first began after it had finished */
    enum cx_output_way way;
    char file[PATH_MAX];
    int64_t start;
    int64_t end;          /* -1 until it has finished */
    int64_t tail;         /* a fingerprint of the last bytes before `end` */
    struct cx_list marks; /* CHECKPOINT=SIZE: how much output there was when it resumed from one */
    enum cx_value_writer value_by;
    int64_t value_from; /* where it began to append to the value; -1 if it replaced that */
};

/* Whether a stage is `outer`, or runs inside it. */
bool cx_stage_is_within(const char *stage, const char *outer);

#define CX_STAGE_NO_CHECKPOINT "none" /* among the marks */
#define CX_STAGE_UNEVEN "uneven=1"    /* there too: some ranks have once finished before others */

/* Gives an empty note where there is none. */
void cx_stage_note_read(const char *dir, const char *name, struct cx_stage_note *note);
int cx_stage_note_write(const char *dir, const char *name, const struct cx_stage_note *note);

void cx_stage_note_free(struct cx_stage_note *note);

/* stage_void.c: these delete no checkpoint. The first takes back that a stage has finished, and the
 * second has it start over. */
void cx_stage_reopen(const char *dir, const char *name);
void cx_stage_void(const char *dir, const char *name);

/* The same for all that first began at this time or later, and have not run in this attempt. */
void cx_stages_void_since(const char *dir, const char *attempt_dir, int64_t since,
                          struct cx_list *voided);

/* Sets aside those of an owner that were written at this time or later. */
void cx_checkpoints_void(const char *dir, const char *owner, int64_t since);

/* stage_resume.c: the $CLUSTRIX_RESUME of `own`'s owner, or NULL. That is its own newest checkpoint
 * of an earlier attempt, or a newer one that its script is to hand to a stage. */
const struct cx_checkpoint *cx_resume_choose(const char *dir, const struct cx_checkpoints *list,
                                             const struct cx_checkpoint *own);

/* For the record: the one that was `chosen` for the script, or else an unfinished stage's; or NULL.
 */
const struct cx_checkpoint *cx_resume_of_job(const char *dir, const struct cx_checkpoints *list,
                                             const struct cx_checkpoint *chosen);

/* Whether a stage has finished since this was written. */
bool cx_resume_predates_stage(const char *dir, const struct cx_checkpoint *checkpoint);

/* Whether it is of format 1, in which the script and all its stages shared their checkpoints. */
bool cx_resume_is_unowned(const char *dir, int64_t job, const struct cx_checkpoint *checkpoint);

/* Gives one of the script's checkpoints to a stage. Fails with EEXIST if another has it. */
int cx_resume_adopt(const char *dir, const struct cx_checkpoint *checkpoint, const char *stage);

/* The stage whose checkpoint it is, by its name or by adoption; or "". */
void cx_resume_stage(const char *dir, const struct cx_checkpoint *checkpoint,
                     char stage[CX_OWNER_LIMIT + 1]);

#endif
