/* Making a work directory ready for another job: what the last one left moves to retried/K.JOBID.
 * Nothing is deleted, so a retry that Slurm refuses can be undone. */
#ifndef CX_SUBMIT_ARCHIVE_H
#define CX_SUBMIT_ARCHIVE_H

#include "follow/job.h"

#include "base/list.h"

/* What the next job is not to find, besides the last one's attempts. */
struct cx_archiving {
    bool fresh;         /* checkpoints, stages and outputs */
    bool is_new_script; /* outputs, unless there is earlier work to go on from */
    const char *from;   /* a checkpoint's name, or NULL: its owner's whole ones that are newer */
};

/* Refuses a `from` that is no whole checkpoint of this job, which has no tasks. Returns a code. */
int cx_archive_check_from(const struct clustrix_job *job, const char *from);

/* For a job without tasks, whose next job has the text `script`. Appends the new directory to
 * `archives`, if there was anything to move. Returns a code. */
int cx_archive_put(struct clustrix_job *job, const struct cx_archiving *archiving,
                   const char *script, struct cx_list *archives);

void cx_archive_take_back(const struct cx_list *archives);

#endif
