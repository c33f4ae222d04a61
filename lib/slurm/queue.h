/* Asking squeue and sacct about jobs, and reading their answers. */
#ifndef CX_SLURM_QUEUE_H
#define CX_SLURM_QUEUE_H

#include "slurm/command.h"
#include "slurm/states.h"

/* One job, or one task of an array. The strings lie in the queue's text. */
struct cx_row {
    int64_t id;   /* an array's own */
    int64_t task; /* -1 outside an array */
    int64_t own_id;
    int64_t uid;
    int64_t submitted; /* or last requeued */
    int64_t ended;
    int restarts;
    bool ran;
    enum cx_job_state state;
    const char *word;  /* for that state */
    const char *token; /* from the comment that the plugin sets; or NULL */
};

struct cx_queue {
    char *text;
    struct cx_row *rows; /* by id and task */
    size_t count;
};

struct cx_question {
    const char *cluster; /* NULL or "": the local one */
    int64_t uid;         /* or -1 */
    const char *ids;     /* with commas; or NULL */
    bool accounts;       /* ask sacct, which needs `ids` */
};

void cx_queue_start(struct clustrix *context, struct cx_command *command,
                    const struct cx_question *question);

/* Reads the answer of a command that has ended, and frees the command. Returns a code. */
int cx_queue_finish(struct clustrix *context, struct cx_command *command, struct cx_queue *queue);

/* Both of the above. */
int cx_queue_ask(struct clustrix *context, const struct cx_question *question,
                 struct cx_queue *queue);

/* Takes over `text`. Lines that are not rows are skipped. */
int cx_queue_parse(struct cx_queue *queue, char *text, bool accounts);

void cx_queue_free(struct cx_queue *queue);

/* This user's jobs on the local cluster as of a moment ago, so that attaching to a thousand ids
 * asks once. The context owns it. NULL, with the error reported, if Slurm gave no answer. */
const struct cx_queue *cx_queue_recent(struct clustrix *context);

/* These return NULL where there is no such row. */
const struct cx_row *cx_queue_first(const struct cx_queue *queue, int64_t id);
const struct cx_row *cx_queue_find(const struct cx_queue *queue, int64_t id, int64_t task);
const struct cx_row *cx_queue_find_own(const struct cx_queue *queue, int64_t own_id);

static inline bool cx_row_has_ended(const struct cx_row *row)
{
    return cx_job_state_phase(row->state) == CX_PHASE_ENDED;
}

/* In a federation, several clusters may have a copy of a job. */
bool cx_row_is_better_copy(const struct cx_row *row, const struct cx_row *other);

/* Whether the row is of the job with this token, which had been submitted by `time`, and not of a
 * later one that got the same id. "" and -1 stand for what is not known. */
bool cx_row_is_of(const struct cx_row *row, const char *token, int64_t uid, int64_t time);

/* Appends --clusters=NAME unless `cluster` is the local one. */
void cx_queue_name_cluster(struct clustrix *context, const char *cluster, struct cx_list *argv);

#endif
