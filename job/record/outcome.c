#include "record/outcome.h"

#include <signal.h>

/* USR1 asks for a save and a requeue, but kills a task that has no shepherd yet. */
static bool is_to_run_again(const struct outcome_facts *facts)
{
    return facts->ending == CX_ENDING_AGAIN || (facts->unlaunched && facts->status == SIGUSR1);
}

static enum cx_cause find_cause(const struct outcome_facts *facts)
{
    enum cx_slurm_state state = facts->slurm.state;
    if (facts->slurm.preempted || state == CX_SLURM_PREEMPTED)
        return CX_CAUSE_PREEMPTED;
    if (facts->lost_node || state == CX_SLURM_NODE_FAILURE)
        return CX_CAUSE_NODE_FAILURE;
    if (state == CX_SLURM_TIMEOUT)
        return CX_CAUSE_TIME_LIMIT;
    if (facts->ending >= CX_ENDING_HANDED_OVER && facts->cause != CX_CAUSE_UNKNOWN)
        return facts->cause;
    if (state == CX_SLURM_PENDING && !facts->requeue_tried)
        return CX_CAUSE_REQUEUED;
    return is_to_run_again(facts) ? CX_CAUSE_REQUESTED : CX_CAUSE_FAILED;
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

/* A program that takes the signal for its own ends is never seen to finish while it is warned. */
static bool deserves_last_attempt(const struct outcome_facts *facts, const struct decision *so_far)
{
    return so_far->idle >= facts->max_idle && facts->may_have_finished && !facts->unsignalled;
}

static enum cx_outcome find_outcome(const struct outcome_facts *facts,
                                    const struct decision *so_far)
{
    enum cx_outcome slurms = slurms_outcome(facts->slurm.state);
    bool is_refuted = facts->unconfirmed && slurms != CX_OUTCOME_UNKNOWN;
    if (facts->ending == CX_ENDING_FINISHED && facts->status == 0 && facts->oom_kills == 0 &&
        !is_refuted)
        return CX_OUTCOME_SUCCESS;
    if (slurms == CX_OUTCOME_TIMEOUT && facts->unsignalled && !facts->progressed)
        return CX_OUTCOME_NO_PROGRESS;
    if (slurms != CX_OUTCOME_UNKNOWN)
        return slurms;
    if (facts->ending == CX_ENDING_SETUP_FAILED || (facts->unlaunched && !is_to_run_again(facts)))
        return CX_OUTCOME_SETUP_FAILED;
    if (facts->ending == CX_ENDING_STALLED)
        return CX_OUTCOME_STALLED;
    if (facts->ending == CX_ENDING_HANDED_OVER)
        return CX_OUTCOME_HANDED_OVER;
    /* A requeue must not hide that part of the work was killed before the warning. */
    if (facts->oom_kills > 0 && !(is_to_run_again(facts) && facts->oom_only_in_save))
        return CX_OUTCOME_OUT_OF_MEMORY;
    if (!is_to_run_again(facts))
        return facts->step_oom ? CX_OUTCOME_OUT_OF_MEMORY : CX_OUTCOME_FAILED;
    if (so_far->idle >= facts->max_idle && !so_far->next_unsignalled)
        return CX_OUTCOME_NO_PROGRESS;
    if (facts->requeues >= facts->max_restarts)
        return CX_OUTCOME_RESTART_LIMIT;
    return CX_OUTCOME_UNFINISHED;
}

struct decision outcome_decide(const struct outcome_facts *facts)
{
    struct decision decision = {.cause = find_cause(facts)};
    bool blameless =
        decision.cause == CX_CAUSE_PREEMPTED || decision.cause == CX_CAUSE_NODE_FAILURE;
    decision.idle = facts->progressed ? 0 : facts->idle + !blameless;
    bool last_was_cut_off = facts->unsignalled && blameless && !facts->progressed;
    decision.next_unsignalled = deserves_last_attempt(facts, &decision) || last_was_cut_off;
    decision.outcome = find_outcome(facts, &decision);
    decision.wants_requeue = decision.outcome == CX_OUTCOME_UNFINISHED && !facts->requeue_tried;
    decision.requeues =
        facts->requeues + (facts->requeue_tried && decision.outcome == CX_OUTCOME_REQUEUED);
    return decision;
}
