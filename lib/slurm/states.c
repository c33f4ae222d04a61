#include "slurm/states.h"

#include "base/error.h"

#include <string.h>

static const struct {
    const char *word;
    enum cx_phase phase;
    bool is_parked;
} states[] = {
    [CX_STATE_PENDING] = {"PENDING", CX_PHASE_PENDING, false},
    [CX_STATE_REQUEUED] = {"REQUEUED", CX_PHASE_PENDING, false},
    [CX_STATE_REQUEUE_FED] = {"REQUEUE_FED", CX_PHASE_PENDING, false},
    [CX_STATE_EXPEDITING] = {"EXPEDITING", CX_PHASE_PENDING, false},
    [CX_STATE_CONFIGURING] = {"CONFIGURING", CX_PHASE_PENDING, false},
    [CX_STATE_POWER_UP_NODE] = {"POWER_UP_NODE", CX_PHASE_PENDING, false},
    [CX_STATE_RESV_DEL_HOLD] = {"RESV_DEL_HOLD", CX_PHASE_PENDING, false},
    [CX_STATE_REQUEUE_HOLD] = {"REQUEUE_HOLD", CX_PHASE_PENDING, true},
    [CX_STATE_SPECIAL_EXIT] = {"SPECIAL_EXIT", CX_PHASE_PENDING, true},
    [CX_STATE_RUNNING] = {"RUNNING", CX_PHASE_RUNNING, false},
    [CX_STATE_SUSPENDED] = {"SUSPENDED", CX_PHASE_RUNNING, false},
    [CX_STATE_STOPPED] = {"STOPPED", CX_PHASE_RUNNING, false},
    [CX_STATE_SIGNALING] = {"SIGNALING", CX_PHASE_RUNNING, false},
    [CX_STATE_RESIZING] = {"RESIZING", CX_PHASE_RUNNING, false},
    [CX_STATE_COMPLETING] = {"COMPLETING", CX_PHASE_UNSURE, false},
    [CX_STATE_STAGE_OUT] = {"STAGE_OUT", CX_PHASE_UNSURE, false},
    [CX_STATE_REVOKED] = {"REVOKED", CX_PHASE_UNSURE,
                          false}, /* another cluster of a federation has it */
    [CX_STATE_COMPLETED] = {"COMPLETED", CX_PHASE_ENDED, false},
    [CX_STATE_FAILED] = {"FAILED", CX_PHASE_ENDED, false},
    [CX_STATE_CANCELLED] = {"CANCELLED", CX_PHASE_ENDED, false},
    [CX_STATE_TIMEOUT] = {"TIMEOUT", CX_PHASE_ENDED, false},
    [CX_STATE_OUT_OF_MEMORY] = {"OUT_OF_MEMORY", CX_PHASE_ENDED, false},
    [CX_STATE_NODE_FAIL] = {"NODE_FAIL", CX_PHASE_ENDED, false},
    [CX_STATE_PREEMPTED] = {"PREEMPTED", CX_PHASE_ENDED, false}, /* never one that is requeued */
    [CX_STATE_BOOT_FAIL] = {"BOOT_FAIL", CX_PHASE_ENDED, false},
    [CX_STATE_DEADLINE] = {"DEADLINE", CX_PHASE_ENDED, false},
};

enum cx_job_state cx_job_state_parse(const char *text)
{
    size_t size = text ? strcspn(text, " ") : 0;
    if (size == 0)
        return CX_STATE_NONE;
    for (size_t i = CX_STATE_OTHER + 1; i < CX_COUNT(states); i++)
        if (strlen(states[i].word) == size && strncmp(states[i].word, text, size) == 0)
            return (enum cx_job_state)i;
    return CX_STATE_OTHER;
}

enum cx_phase cx_job_state_phase(enum cx_job_state state)
{
    return states[state].phase;
}

bool cx_job_state_is_parked(enum cx_job_state state)
{
    return states[state].is_parked;
}
