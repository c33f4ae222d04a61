/* The parts of `clustrix stage`. */
#ifndef CLI_STAGE_H
#define CLI_STAGE_H

#include "cli.h"

#include "base/view.h"
#include "format/stage.h"
#include "node/seam.h"

enum {
    STAGE_OUTPUT_LIMIT = 1 << 30 /* of what is copied from a pipe */
};

/* Where the standard output leads. */
enum outlet {
    OUTLET_LOG, /* or to a device */
    OUTLET_FILE,
    OUTLET_APPEND,
    OUTLET_PIPE,
};

struct stage {
    const char *name;
    char *const *words; /* as the script has given them */
    const char *dir;
    char attempt_dir[PATH_MAX];
    struct cx_checkpoint own;
    struct cx_checkpoint resume; /* with no name if there is none */
    struct cx_stage_note note;

    enum outlet outlet;
    char file[PATH_MAX]; /* of the standard output, or "" */
    bool shares_errors;  /* its standard error is the same */
    bool is_log;
    int relay;  /* the line to the relay; or -1 */
    int output; /* for the command, where that is not our own; or -1 */

    char scripts_checkpoint[PATH_MAX];
    bool scripts_resume;   /* the script has one */
    int64_t value_appends; /* by the script, when the stage began; -1 if it was at it */
    uint64_t value_version;
};

/* stage_output.c. The functions that return an int have raised an objection where it is -1. */

/* Sets the fields from `outlet` on. */
void output_examine(struct stage *stage);

/* Prints a line of ours to the job's log, where the standard error would spoil the output. */
void output_say(const struct stage *stage, const char *format, ...) CX_PRINTF(2, 3);

/* Whether a finished stage's output is needed, but was never kept. */
bool output_is_unknown(const struct stage *stage);

/* Writes again what a finished stage wrote. */
int output_replay(struct stage *stage);

/* Puts back what an interrupted run wrote, and gets ready to keep what the next one does. */
int output_begin(struct stage *stage);

/* Returns once all that the command has written has been passed on. */
void output_end(struct stage *stage, bool has_finished);

/* stage_relay.c */
struct relay {
    int copy;               /* or -1 */
    size_t copied;          /* so far */
    struct cx_view earlier; /* is not to be repeated */
    bool owes_earlier;      /* a pipe cannot give back the rows that the command may yet replace */
    enum cx_restart restart;
    bool is_in_doubt; /* see cx_seam_is_in_doubt() */
    bool was_unwarned;
    bool must_repeat; /* or else the earlier part is there to no purpose */
};

/* Whether other jobs may append to its file, so that a cut could lose a row of theirs. */
bool output_is_common(const struct stage *stage);

/* Forks the process that passes the command's output on, and sets `relay` and `output`. */
int relay_start(struct stage *stage, const struct relay *relay);
void relay_flush(struct stage *stage);

/* stage_files.c: puts back the files that a finished stage wrote last, and the script has emptied.
 */
void files_put_back(const struct stage *stage);

/* Returns whether it has stopped the job, since another stage had printed to the same file. */
bool files_are_mixed(const struct stage *stage);

/* Whether the reader of its pipe may have written the file, and so will write it again. */
bool files_may_be_readers(const struct stage *stage, const char *file);

/* stage_stretch.c: the first is for a stage that starts, and the second for one that has finished.
 */
void stretch_end(const struct stage *stage, bool runs_again);
void stretch_begin(const struct stage *stage, bool is_skipped);

/* stage_value.c: the first is for before the variables are the stage's. The second sets `value_by`
 * in the note. */
void value_begin(struct stage *stage);
void value_end(struct stage *stage);

/* stage_stale.c: the first is for a stage that is about to finish. The others return whether one
 * that had finished is to run again; the last has it start over. */
void stale_note_command(struct stage *stage);
bool stale_has_new_command(const struct stage *stage);
bool stale_is_likely(const struct stage *stage);
bool stale_take_back(struct stage *stage);

/* stage_resume.c: chooses the stage's checkpoints, and sets its variables and its command. */
int resume_prepare(struct stage *stage, struct cx_list *words);

#endif
