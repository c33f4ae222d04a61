/* A job handle. Only a job without tasks has facts and a status of its own. */
#ifndef CX_FOLLOW_JOB_H
#define CX_FOLLOW_JOB_H

#include "context.h"
#include "follow/status.h"

#include "follow/inspect.h"
#include "format/record.h"

struct cx_ledger;

/* What the tasks of a handle share: the submission's directory, and who they are. */
struct cx_submission {
    char *path; /* NULL while there is none: not yet started, or not a clustrix job */
    char token[CX_TOKEN_LIMIT + 1]; /* "" where not known, as is the next */
    char cluster[CX_NAME_LIMIT + 1];
    char former_token[CX_TOKEN_LIMIT + 1]; /* of an older job with the same id */
    int64_t uid;
    int64_t asked_id; /* the job or array id that it was attached by, or -1 */
    bool is_array;    /* a map is one too */
    bool is_map;
    bool is_loose; /* a copy of a task's directory, with nothing to say whose it is */
    bool removed;
    int cleanup;
    size_t values_read;
    int64_t answered_ms;      /* when Slurm last spoke of all its tasks; monotonic */
    struct cx_ledger *ledger; /* which Slurm job runs which task; never NULL */
    struct stat ledger_file;  /* as it was when it was read */
    struct clustrix_job *owner;
    bool claimed;       /* somebody is submitting its tasks */
    uint64_t refreshed; /* by the context's clock, as are the next */
    uint64_t tried;     /* to list it */
    uint64_t listed;
};

struct clustrix_job {
    struct clustrix *context;
    struct cx_submission *submission;
    struct clustrix_job **tasks; /* by index */
    size_t task_count;
    int64_t index; /* the number of a task's directory; -1 for all else */

    /* Slurm's name for it: `id`, or `id`_`array_task`. -1 where there is none. */
    int64_t id;
    int64_t array_task;
    int entry; /* in the ledger, or -1 */

    struct cx_files files;
    struct cx_slurm slurm;
    struct cx_status status;
    uint64_t listed; /* when a listing last showed this task's directory */
    uint64_t since;  /* an answer to an earlier question says nothing about it */
    uint64_t queued; /* for a look */
    bool assigned;
    bool value_read;

    struct clustrix_waiter *waiter;
    size_t slot;
    struct clustrix_waiter *own_waiter; /* of clustrix_job_wait() */
    char *id_text;
    char *directory;
};

/* Whether a job without tasks has failed, and Slurm has then requeued and held it. */
static inline bool cx_job_is_parked(const struct clustrix_job *job)
{
    return job->status.state == CLUSTRIX_STATE_FAILED && cx_job_state_is_parked(job->slurm.state);
}

/* A handle that knows nothing yet, or NULL. */
struct clustrix_job *cx_job_new(struct clustrix *context);

/* The task with this index, which is added if `add` is set; or NULL. */
struct clustrix_job *cx_job_task_at(struct clustrix_job *job, int64_t index, bool add);

/* Reads the ledger again if it has changed, and finds the submission's directory if there was none.
 */
int cx_submission_refresh(struct cx_submission *submission, struct cx_error *error);

/* Refuses a directory whose ledger does not know the id that led to it: Slurm's word on that id
 * says nothing of what runs there. Returns a code. */
int cx_submission_check_own(const struct cx_submission *submission);

/* Makes the tasks agree with the ledger in memory. */
int cx_submission_assign(struct cx_submission *submission);

/* The job that has started in `dir`, by its notes and records, unverified; or -1. Sets *array_id,
 * unless that is NULL, where they give it. */
int64_t cx_directory_runner(const char *dir, int64_t *array_id);

/* Makes it as a task that was just given this Slurm id. */
void cx_job_reset(struct clustrix_job *job);

/* The task whose verdict speaks for all, or the job itself. */
const struct clustrix_job *cx_job_worst(const struct clustrix_job *job);

/* Appends a sentence on why a job without tasks has its verdict. */
void cx_job_explain(const struct clustrix_job *job, struct cx_buffer *out);

#endif
