/* The parts of begin_command(). */
#ifndef CX_RESUME_BEGIN_H
#define CX_RESUME_BEGIN_H

#include "resume/restore.h"

struct start {
    struct rerun *rerun;
    pid_t pid;
    const char *path;
    const char *source;
    const struct cx_list *words;
    bool is_saved;       /* it is an interrupted program, or a copy of one */
    bool has_checkpoint; /* and may have written $CLUSTRIX_RESUME */
    bool is_diverted;    /* what it appends to a table goes to a spool */
};

/* start.c: what the notes say of the command. Two stages may run one program on much the same
 * words. */
bool start_is_of_other_stage(const struct start *start, const struct note *note);
bool start_is_run_of(const struct start *start, const struct note *program);
bool start_is_step_of(const struct start *start, const struct note *of_task);
bool start_is_writer(const struct start *start, const struct note *stream);

/* Whether it is a step whose tasks are shells. Those below mpirun are not watched. */
bool start_has_watched_shells(const struct start *start);

/* As a trap does with `cat "$scratch/rows" >>rows`. */
bool start_appends_somewhere(const struct start *start);

/* outputs.c: the files that it prints to; the others are for those that tee is given. */
void outputs_begin(const struct start *start);
void outputs_open_teed(const struct start *start);
void outputs_begin_tee(const struct start *start);

/* own_files.c: those that it, or a process below it, will open by itself. `program` is its note;
 * or NULL. */
void own_files_begin(const struct start *start, const struct note *program);
void own_files_begin_unnoted(const struct start *start);

/* local_files.c: whether a stream is left to the shell of its rank. Stops the job if there is none.
 */
bool local_files_begin(const struct start *start, const struct note *stream,
                       const struct cx_kept *kept);

/* For a `program` that resumes: places_check(), and the same for each of its ranks. */
void local_files_check_places(const struct start *start, const struct note *program);

/* new_names.c and script_names.c: before an interrupted program that resumes. */
void new_names_begin(const struct start *start, const struct note *program);
void script_names_begin(const struct start *start, const struct note *program);

/* Whether the script may have written a file just before the program's start. */
bool new_names_may_be_input(const struct rerun *rerun, const struct note *program,
                            const struct cx_kept *kept);

/* Lists the files that it has written, and whose paths begin with `stem`. That may be a directory,
 * with a slash. */
void new_names_list_written(const struct rerun *rerun, const struct note *program, const char *stem,
                            struct cx_list *files);

/* finished_ranks.c: before an interrupted program or stage. */
void finished_ranks_begin(const struct start *start, bool resumes);

#endif
