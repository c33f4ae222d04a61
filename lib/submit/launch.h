/* Getting tasks into Slurm's queue, each exactly once, in as many arrays as that takes. The caller
 * holds the directory's claim. */
#ifndef CX_SUBMIT_LAUNCH_H
#define CX_SUBMIT_LAUNCH_H

#include "follow/job.h"
#include "slurm/indices.h"
#include "submit/archive.h"
#include "submit/sbatch.h"

struct cx_launch {
    struct clustrix_job *job;        /* a whole handle, or one of its tasks */
    struct cx_indices wanted;        /* ascending; a job outside an array is -1 */
    const char *text;                /* the script */
    const char *original;            /* a path to submit in place of the saved copy, or NULL */
    const struct cx_list *variables; /* may be NULL */
    const struct cx_list *options;   /* these two as in struct cx_call */
    const struct cx_list *parts;
    const char *own_script; /* the path of a script that only the one wanted task has, or NULL */
    struct cx_archiving archiving;
    size_t submitted; /* how many of `wanted`, from its start */
};

/* Submits tasks for the first time. The job's variables are saved; if they are saved already, those
 * are used. Returns a code. What was not submitted is left as it was. */
int cx_launch(struct cx_launch *launch);

/* The same, but the saved variables are the caller's business. */
int cx_launch_as_given(struct cx_launch *launch);

/* Finds out what became of an earlier call that is in doubt, and notes it in the ledger. Sets
 * *found, unless that is NULL, to whether there was one and Slurm has its job. Returns a code. */
int cx_launch_settle(struct clustrix_job *job, bool *found);

/* Fills in the tasks of the next call, from wanted[from] on and at most `most`. Returns how many
 * they are. call->indices then lies in `indices`. call->offset stays if the first task fits with
 * it, and call->map_size is needed unless all of the map is wanted. */
size_t cx_launch_plan(const struct clustrix *context, const struct cx_ledger *ledger,
                      const struct cx_indices *wanted, size_t from, size_t most,
                      struct cx_buffer *indices, struct cx_call *call);

#endif
