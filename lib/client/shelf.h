/* Making a work directory ready for another job: what the last one left moves to retried/K.JOBID.
 * Nothing is deleted, so a retry that Slurm refuses can be undone. */
#ifndef CX_SHELF_H
#define CX_SHELF_H

#include "client/job.h"

#include "base/list.h"

/* For a job without tasks. With `fresh`, its checkpoints, stages and outputs move too. Appends the
 * new directory to `shelves`, if there was anything to move. Returns a code. */
int cx_shelf_put(struct clustrix_job *job, bool fresh, struct cx_list *shelves);

void cx_shelf_take_back(const struct cx_list *shelves);

#endif
