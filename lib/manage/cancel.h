/* Cancelling. Slurm is asked first, since an id may by now be another job's. */
#ifndef CX_MANAGE_CANCEL_H
#define CX_MANAGE_CANCEL_H

#include "follow/job.h"

/* Cancels those of its tasks, or the job itself, that are parked by the last look, so that nobody
 * can release them into a directory that is being put to other use. Returns a code. */
int cx_cancel_parked(struct clustrix_job *job);

#endif
