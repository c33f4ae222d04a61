/* A poll asks Slurm about many jobs at once: one squeue for each cluster, and then one sacct for
 * the jobs that Slurm has forgotten and that left no record. */
#ifndef CX_FOLLOW_POLL_H
#define CX_FOLLOW_POLL_H

#include "follow/scan.h"
#include "slurm/queue.h"

/* Start from {0}. */
struct cx_poll {
    bool running;
    bool in_accounts;
    enum cx_manner manner;
    struct cx_command command;
    struct cx_list clusters;
    size_t position;
    uint64_t tick;
    enum cx_reason failure; /* why some squeue gave no answer */
    struct cx_buffer message;
};

/* Asks about those whose files do not settle their state, or with `all` about every one. */
void cx_poll_begin(struct cx_poll *poll, const struct cx_jobs *jobs, enum cx_manner manner,
                   bool all);

/* Gives the jobs what answers come within `ms`, and returns whether the poll is over. */
bool cx_poll_advance(struct cx_poll *poll, const struct cx_jobs *jobs, int64_t ms);

void cx_poll_free(struct cx_poll *poll);

/* A whole look, at files and Slurm. Returns a code, which says whether Slurm answered. */
int cx_poll_now(const struct cx_jobs *jobs, enum cx_manner manner, bool all);

const struct cx_jobs *cx_waiter_jobs(const struct clustrix_waiter *waiter);

/* For a job that is known only by its id: takes its token and its tasks from the queue. */
int cx_poll_discover(struct clustrix_job *job, const struct cx_queue *queue);

/* What became of the sbatch call that is in doubt: the id that it got, or -1. */
int64_t cx_poll_trace_doubt(struct cx_submission *submission, const struct cx_queue *queue);

#endif
