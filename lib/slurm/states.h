/* The states in which Slurm's commands show a job. */
#ifndef CX_SLURM_STATES_H
#define CX_SLURM_STATES_H

#include <stdbool.h>

enum cx_job_state {
    CX_STATE_NONE,  /* Slurm has said nothing */
    CX_STATE_OTHER, /* of a later Slurm */
    CX_STATE_PENDING,
    CX_STATE_REQUEUED,
    CX_STATE_REQUEUE_FED,
    CX_STATE_EXPEDITING,
    CX_STATE_CONFIGURING,
    CX_STATE_POWER_UP_NODE,
    CX_STATE_RESV_DEL_HOLD,
    CX_STATE_REQUEUE_HOLD,
    CX_STATE_SPECIAL_EXIT,
    CX_STATE_RUNNING,
    CX_STATE_SUSPENDED,
    CX_STATE_STOPPED,
    CX_STATE_SIGNALING,
    CX_STATE_RESIZING,
    CX_STATE_COMPLETING,
    CX_STATE_STAGE_OUT,
    CX_STATE_REVOKED,
    CX_STATE_COMPLETED,
    CX_STATE_FAILED,
    CX_STATE_CANCELLED,
    CX_STATE_TIMEOUT,
    CX_STATE_OUT_OF_MEMORY,
    CX_STATE_NODE_FAIL,
    CX_STATE_PREEMPTED,
    CX_STATE_BOOT_FAIL,
    CX_STATE_DEADLINE,
};

enum cx_phase {
    CX_PHASE_UNSURE,  /* the state hides what becomes of the job, so nothing may be given up */
    CX_PHASE_PENDING, /* also while its nodes boot */
    CX_PHASE_RUNNING,
    CX_PHASE_ENDED,
};

/* Reads the first word of `text`, which may be NULL. */
enum cx_job_state cx_job_state_parse(const char *text);

enum cx_phase cx_job_state_phase(enum cx_job_state state);

/* Whether the job was requeued when it had ended, and now waits for somebody to release it. */
bool cx_job_state_is_parked(enum cx_job_state state);

#endif
