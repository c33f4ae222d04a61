#include "notary/verdict.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

static bool has(const char *line, size_t size, const char *text)
{
    return memmem(line, size, text, strlen(text));
}

void verdict_read_log(struct ending *ending, const struct cx_buffer *log, const char *node)
{
    char here[CX_NAME_LIMIT + 32];
    snprintf(here, sizeof here, " ON %s CANCELLED", node);
    for (size_t at = 0, size = 0; at < log->size; at += size) {
        const char *line = log->data + at;
        const char *newline = memchr(line, '\n', log->size - at);
        size = newline ? (size_t)(newline + 1 - line) : log->size - at;
        /* An earlier attempt is ended when its node comes back, and says so in this one's log. */
        if (has(line, size, "*** JOB ") && !has(line, size, here))
            continue;
        ending->node_failure |= has(line, size, "DUE TO NODE FAILURE");
        ending->step_oom |= has(line, size, ": Out Of Memory\n");
    }
}

/* USR1 asks for a save and a requeue, but kills a task that has no shepherd yet. */
static bool is_to_run_again(const struct ending *ending)
{
    return ending->again || (ending->unlaunched && ending->status == SIGUSR1);
}

static enum cx_cause find_cause(const struct ending *ending)
{
    enum cx_slurm_state state = ending->slurm.state;
    if (ending->slurm.preempted || state == CX_SLURM_PREEMPTED)
        return CX_CAUSE_PREEMPTED;
    if (ending->node_failure || state == CX_SLURM_NODE_FAILURE)
        return CX_CAUSE_NODE_FAILURE;
    if (state == CX_SLURM_TIMEOUT)
        return CX_CAUSE_TIME_LIMIT;
    if (ending->again && ending->cause != CX_CAUSE_UNKNOWN)
        return ending->cause;
    if (state == CX_SLURM_PENDING && !ending->requeue_tried)
        return CX_CAUSE_REQUEUED;
    return is_to_run_again(ending) ? CX_CAUSE_REQUESTED : CX_CAUSE_FAILED;
}

/* Where Slurm has already decided, that stands. */
static enum cx_outcome slurms_outcome(enum cx_slurm_state state)
{
    switch (state) {
    case CX_SLURM_PENDING:
        return CX_OUTCOME_REQUEUED;
    case CX_SLURM_CANCELLED:
        return CX_OUTCOME_CANCELLED;
    case CX_SLURM_TIMEOUT:
        return CX_OUTCOME_TIMEOUT;
    case CX_SLURM_PREEMPTED:
        return CX_OUTCOME_PREEMPTED;
    default:
        return CX_OUTCOME_UNKNOWN;
    }
}

static enum cx_outcome find_outcome(const struct ending *ending, const struct verdict *so_far)
{
    if (ending->status == 0 && ending->oom_kills == 0 && ending->finished && !ending->again)
        return CX_OUTCOME_SUCCESS;
    if (slurms_outcome(ending->slurm.state) != CX_OUTCOME_UNKNOWN)
        return slurms_outcome(ending->slurm.state);
    if (ending->setup_failed || (ending->unlaunched && !is_to_run_again(ending)))
        return CX_OUTCOME_SETUP_FAILED;
    if (ending->stalled)
        return CX_OUTCOME_STALLED;
    /* A requeue must not hide that part of the work was killed before the warning. */
    if (ending->oom_kills > 0 && !(ending->again && ending->oom_only_in_save))
        return CX_OUTCOME_OUT_OF_MEMORY;
    if (!is_to_run_again(ending))
        return ending->step_oom ? CX_OUTCOME_OUT_OF_MEMORY : CX_OUTCOME_FAILED;
    if (so_far->idle >= ending->max_idle)
        return CX_OUTCOME_NO_PROGRESS;
    return ending->requeues >= ending->max_restarts ? CX_OUTCOME_RESTART_LIMIT
                                                    : CX_OUTCOME_UNFINISHED;
}

struct verdict verdict_decide(const struct ending *ending)
{
    struct verdict verdict = {.cause = find_cause(ending)};
    bool blameless = verdict.cause == CX_CAUSE_PREEMPTED || verdict.cause == CX_CAUSE_NODE_FAILURE;
    verdict.idle = ending->progressed ? 0 : ending->idle + !blameless;
    verdict.outcome = find_outcome(ending, &verdict);
    verdict.wants_requeue = verdict.outcome == CX_OUTCOME_UNFINISHED && !ending->requeue_tried;
    verdict.requeues =
        ending->requeues + (ending->requeue_tried && verdict.outcome == CX_OUTCOME_REQUEUED);
    return verdict;
}
