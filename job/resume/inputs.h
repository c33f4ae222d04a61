/* The parts of the check that no file is edited for the second time: see inputs.c. */
#ifndef CX_RESUME_INPUTS_H
#define CX_RESUME_INPUTS_H

#include "core/readers.h"
#include "resume/restore.h"

/* Who has changed a file: this job, or another of the user in the same directory. */
enum doer {
    DOER_JOB,
    DOER_EITHER,
    DOER_NEIGHBOUR,
};

static inline bool input_is_edited_again(const struct note *input)
{
    return note_text(input, "editor")[0] && !note_has(input, "meant") &&
           note_number(input, "after") != note_number(input, "print");
}

/* originals.c. The first goes through a mapping, which inotify does not count as reading. */
int64_t original_print(const char *file);
bool original_put_back(const struct rerun *rerun, const struct note *input);

/* In place of that, where the change may be another job's: keeps the bytes, and stops the job. */
void original_object_to_doubt(const struct rerun *rerun, const struct note *input);
void original_forget(const struct rerun *rerun, const char *key);

/* That includes this process's own output, which for most is the job's log. */
bool input_is_bookkeeping(const struct rerun *rerun, const char *file);

/* nearby.c: appends regular files. `first_pass` is from first_pass_read(). */
void nearby_list(const struct rerun *rerun, const struct cx_list *first_pass,
                 struct cx_list *files);

/* unnamed.c */
#define BY_SHELL "A line with >" /* as an editor */

/* Who has changed it in this attempt, as far as has been heard. */
enum doer input_doer(const struct rerun *rerun, const struct note *input);

/* A job that has a file of its own leaves the like ones beside it to its neighbours. */
void input_note_own_kind(const struct rerun *rerun, const char *file);
bool input_has_own_kind(const struct rerun *rerun, const char *file);

bool input_is_removed_by_job(const struct rerun *rerun, const struct note *input);
bool input_has_looked_at_save(const struct rerun *rerun);
bool input_has_end_twice(const char *file, size_t size);
bool input_has_gained_save(const struct rerun *rerun, const struct note *input);
bool input_has_only_grown(const struct rerun *rerun, const struct note *input);
void input_object_to_appending(const struct rerun *rerun, const char *command, const char *file);
void input_take_back_repetition(const struct rerun *rerun, const struct note *input);

/* `work` is the command that is about to go on, with the `path` of its program; or NULL. */
void input_note_unnamed_edit(const struct rerun *rerun, const struct notes *inputs,
                             struct note *input, const char *path, const struct cx_list *work);

/* second_answers.c: a command has changed a file, or has read one that was `written` then. */
void second_answers_note_file(const struct rerun *rerun, const struct reader *command,
                              const char *file);
void second_answers_take_reading(const struct rerun *rerun, const struct reader *command,
                                 const char *file, int64_t written);

/* neighbours.c: looks for the logs of the user's other jobs, and notes the tables that those may
 * share. `since` is when the job first started, and `ended` when its last attempt ended. */
void neighbours_prepare(const struct rerun *rerun, int64_t since, int64_t ended);

/* These add the directories of those jobs, as that and their processes show them. */
void neighbours_list_known(const struct rerun *rerun, struct cx_list *places);
void neighbours_find(const struct rerun *rerun, struct cx_list *places);

/* Whether one of those is at work where a file is. */
bool neighbours_work_by(const struct cx_list *places, const char *file);

/* Whether other jobs are known, and the script or `command`, which may be NULL, has the file's path
 * as it stands, so that they would come to the same one. */
bool neighbours_may_share(const struct rerun *rerun, const struct reader *command,
                          const char *file);

/* Whether a file is named like this job's log, with other numbers. */
bool neighbours_may_log_to(const struct rerun *rerun, const char *file);

/* Such a table is neither lent nor cut. */
void neighbours_note_table(const struct rerun *rerun, const char *file);
bool neighbours_may_append(const struct rerun *rerun, const char *file);

/* Whether a command knows each name on the way from its directory to a file. */
bool neighbours_leads_to(const struct reader *command, const char *file);

/* Who has changed a file while `command`, which may be NULL, was running. */
enum doer neighbours_judge(const struct rerun *rerun, const struct cx_list *places,
                           const struct reader *command, const char *file);

/* accesses.c: hears which commands read and write those files, and leaves that in awaited/. */
struct accesses {
    const struct rerun *rerun;
    int events; /* inotify's descriptor */
    struct notes inputs;
    struct cx_list first_pass;
    struct cx_list neighbours; /* their directories */
    int64_t looked_after;      /* the serial of the last command to have started by then */
    struct note *files;        /* all that are watched: see accesses.c */
    size_t count;
};

bool accesses_have_products(const struct rerun *rerun);
void accesses_begin(struct accesses *accesses, int events);
void accesses_take(struct accesses *accesses, int watch, uint32_t mask, struct readers *readers);

/* For each command that starts. */
void accesses_take_start(struct accesses *accesses, struct reader *command);

/* For a file that `command` may have read, or has changed, where that was not heard. */
void accesses_assume(struct accesses *accesses, struct note *note, bool has_changed,
                     struct readers *readers, struct reader *command);

/* launched.c: a command's words from the launched program on, which are not to be freed; and what
 * is known of that program. */
struct program;
struct cx_list launched_words(const struct reader *command);
const struct program *launched_program(const struct reader *command);

/* Where that is a shell, which may not be watched: appends the scripts that its text runs. */
void launched_list_scripts(const struct reader *command, struct cx_list *scripts);

/* Whether it is srun or a launcher, and no stage. */
bool launched_is_step(const struct reader *command);

/* For each event on a file, and for each command that starts or is about to be forgotten. */
void launched_take_event(struct note *note, uint32_t mask, const struct readers *readers);
void launched_take_start(struct accesses *accesses, const struct reader *command);
void launched_take_end(struct accesses *accesses, struct readers *readers, struct reader *command);

/* grown.c: a command may change a file, of which `start` is the note in `files`. It has not, if it
 * leaves the size at `before`. */
void grown_note(const struct accesses *accesses, const struct reader *command, struct note *start,
                int64_t before);

/* Whether it starts tasks or ranks, whose writing is not heard or not put down to it. */
bool grown_goes_unheard(const struct reader *command);

#endif
