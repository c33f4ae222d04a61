/* What Slurm's programs print to standard error, and what that means. Needs only the C library. */
#ifndef CX_SLURM_MESSAGES_H
#define CX_SLURM_MESSAGES_H

enum cx_speaker {
    CX_BY_COMMAND, /* any that talks to the controller */
    CX_BY_SRUN,
};

enum cx_meaning {
    CX_MEANS_NOTHING,

    CX_MEANS_NO_SLURM, /* none is set up here */
    CX_MEANS_NOT_SENT, /* the controller was not reached, so it has not acted */
    CX_MEANS_NO_REPLY, /* it may have acted */
    CX_MEANS_RETRYING, /* sbatch is about to spend two minutes on a queue with MaxJobCount jobs */
    CX_MEANS_QUEUE_FULL,
    CX_MEANS_NO_SUCH_JOB,
    CX_MEANS_NO_PLUGIN,
    CX_MEANS_ERROR, /* of any other kind */

    CX_MEANS_LOST_HOST,
    CX_MEANS_LOST_CONTROLLER,
    CX_MEANS_STEP_REFUSED, /* the job's time is over, though Slurm ends it only later */
    CX_MEANS_STEP_OOM,
};

enum cx_meaning cx_slurm_meaning(enum cx_speaker speaker, const char *text);

#endif
