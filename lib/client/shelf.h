/* Making a work directory ready for another job: what the last one left moves to retried/K.JOBID.
 * Nothing is deleted, so a retry that Slurm refuses can be undone. */
#ifndef CX_SHELF_H
#define CX_SHELF_H

#include "client/job.h"

#include "base/list.h"

/* What the next job is not to find, besides the last one's attempts. */
struct cx_shelving {
    bool fresh;         /* checkpoints, stages and outputs */
    bool is_new_script; /* outputs, unless there is earlier work to go on from */
    const char *from;   /* a checkpoint's name, or NULL: its owner's whole ones that are newer */
};

/* Refuses a `from` that is no whole checkpoint of this job, which has no tasks. Returns a code. */
int cx_shelf_check_from(const struct clustrix_job *job, const char *from);

/* For a job without tasks, whose next job has the text `script`. Appends the new directory to
 * `shelves`, if there was anything to move. Returns a code. */
int cx_shelf_put(struct clustrix_job *job, const struct cx_shelving *shelving, const char *script,
                 struct cx_list *shelves);

void cx_shelf_take_back(const struct cx_list *shelves);

#endif
