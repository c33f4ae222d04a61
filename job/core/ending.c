#include "core/ending.h"

#include "core/schedule.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

bool changes_have_settled(const struct changes *changes, int64_t least_ms)
{
    int64_t still_ms = changes->looked_at - changes->last_at;
    return changes->last_at == 0 ||
           still_ms >= later(least_ms, changes->last_at - changes->first_at);
}

static bool exited_with(const struct evidence *evidence, int code)
{
    return evidence->script == SCRIPT_EXITED && evidence->status == W_EXITCODE(code, 0);
}

static bool was_warned(const struct evidence *evidence)
{
    bool marked =
        cx_marked(evidence->marks, CX_MARK_WARNED) && !cx_marked(evidence->marks, CX_MARK_RELEASED);
    return marked || tally_warned(&evidence->tally) > 0;
}

/* Whether anybody has said that there is a save: by ending after a warning or our TERM, or by the
 * script's own exit. */
static bool save_is_claimed(const struct evidence *evidence)
{
    if (tally_warned(&evidence->tally) > 0 || exited_with(evidence, CX_EXIT_AGAIN))
        return true;
    /* A checkpoint that was there already may be a periodic one, caught half-written. */
    bool saved_on_term = evidence->changed_after_term && (evidence->tally.rests[REST_OBEYED] > 0 ||
                                                          evidence->before_term.last_at == 0);
    if (was_warned(evidence) || !exited_with(evidence, 0))
        return saved_on_term;
    if (evidence->term == TERM_NONE)
        return evidence->done_missing;
    return evidence->undisturbed || saved_on_term;
}

/* It looks like one that leaves the save to the others. That is believed of a program that has long
 * been running, or that has had two attempts' time to start. */
bool rank_may_be_starting(const struct evidence *evidence)
{
    unsigned traits = evidence->traits;
    bool has_had_time = evidence->lacked_rank && evidence->cause == CX_CAUSE_TIME_LIMIT;
    return traits & TRAIT_ABSENT && traits & TRAIT_YOUNG && !(traits & TRAIT_MIXED) &&
           !has_had_time;
}

/* A rank may also take the signal while it loads, and end with nothing to save. */
static bool may_lack_rank(const struct evidence *evidence)
{
    bool has_shrunk =
        evidence->fewer_entries > 0 && evidence->traits & TRAIT_YOUNG &&
        (evidence->traits & TRAIT_ABSENT ||
         evidence->fewer_entries < tally_warned(&evidence->tally) - evidence->tally.traps);
    return evidence->before_term.last_at > 0 && (has_shrunk || rank_may_be_starting(evidence));
}

static enum save judge_save(const struct evidence *evidence)
{
    const struct tally *tally = &evidence->tally;
    /* After an objection, what is saved may rest on another program's state. */
    if (!save_is_claimed(evidence) || cx_marked(evidence->marks, CX_MARK_OBJECTION))
        return SAVE_NONE;
    if (evidence->marks < 0 || !evidence->tally_known)
        return SAVE_UNKNOWN;
    if (evidence->tasks_lost)
        return SAVE_FAILED;
    if (evidence->abandoned || tally->parts[PART_SAVING] > 0 || !tally_is_final(tally))
        return SAVE_UNDER_WAY;
    if (tally->parts[PART_FAILED] > 0 || tally->rests[REST_TORN] > 0 || evidence->oom_in_save)
        return SAVE_FAILED;
    bool may_have_written = evidence->changed_after_term || evidence->all_had_term;
    if (tally->uneven || (may_have_written && tally->rests[REST_CUT] > 0))
        return SAVE_UNDER_WAY;
    if (evidence->cut_short && !changes_have_settled(&evidence->before_term, SETTLE_MS))
        return SAVE_UNDER_WAY;
    bool step_is_lost = cx_marked(evidence->marks, CX_MARK_LOST_HOST) ||
                        cx_marked(evidence->marks, CX_MARK_STEP_REFUSED);
    bool may_hide_failure = (evidence->unjudged || evidence->work == WORK_UNKNOWN) &&
                            cx_marked(evidence->marks, CX_MARK_EXITS);
    if (tally->parts[PART_UNKNOWN] > 0 || evidence->tasks_missing || step_is_lost ||
        may_hide_failure)
        return SAVE_UNKNOWN;
    if (evidence->work == WORK_RANK_FAILED)
        return SAVE_FAILED;
    if (may_lack_rank(evidence))
        return SAVE_LACKS_RANK;
    bool may_lack_files = evidence->before_term.is_directory && !evidence->changed_after_term &&
                          !changes_have_settled(&evidence->before_term, DIRECTORY_SETTLE_MS);
    return may_lack_files && tally_summary(tally) == PART_STOPPED ? SAVE_IN_DOUBT : SAVE_WHOLE;
}

static struct ending again(const struct evidence *evidence, enum reason reason, enum cx_cause cause)
{
    return (struct ending){.kind = CX_ENDING_AGAIN,
                           .reason = reason,
                           .cause = evidence->cause == CX_CAUSE_UNKNOWN ? cause : evidence->cause,
                           .status = W_EXITCODE(CX_EXIT_AGAIN, 0)};
}

/* Its status is never 0, so that Slurm agrees. */
static struct ending failed(const struct evidence *evidence, enum reason reason)
{
    int status = evidence->script == SCRIPT_EXITED ? evidence->status : 0;
    if (status == 0 || status == W_EXITCODE(CX_EXIT_AGAIN, 0))
        status = W_EXITCODE(evidence->term == TERM_NONE ? EXIT_FAILURE : 128 + SIGTERM, 0);
    return (struct ending){
        .kind = CX_ENDING_FAILED, .reason = reason, .cause = evidence->cause, .status = status};
}

/* Whatever the script did afterwards is of no account. */
static struct ending objected(const struct evidence *evidence)
{
    struct ending ending = failed(evidence, REASON_OBJECTION);
    ending.status = W_EXITCODE(EXIT_FAILURE, 0);
    return ending;
}

static struct ending judge_outputs(const struct evidence *evidence)
{
    switch (evidence->outputs) {
    case OUTPUTS_LISTED:
        return (struct ending){.kind = CX_ENDING_FINISHED, .cause = evidence->cause};
    case OUTPUTS_UNKNOWN:
        return failed(evidence, REASON_UNHASHED);
    case OUTPUTS_CUT_OFF:
        return again(evidence, REASON_HASHING_CUT_OFF, CX_CAUSE_TIME_LIMIT);
    default:
        return failed(evidence, REASON_OUTPUTS);
    }
}

/* For a script that came to its end with nobody warned. */
static struct ending judge_exit(const struct evidence *evidence)
{
    if (exited_with(evidence, CX_EXIT_AGAIN))
        return again(evidence, REASON_EXIT_AGAIN, CX_CAUSE_REQUESTED);
    if (!exited_with(evidence, 0))
        return failed(evidence, REASON_STATUS);
    /* The script had finished before any TERM. */
    if (evidence->outputs == OUTPUTS_LISTED || evidence->outputs == OUTPUTS_CUT_OFF)
        return judge_outputs(evidence);
    if (evidence->term == TERM_REQUEUE || evidence->term == TERM_PREEMPT)
        return again(evidence, REASON_INTERRUPTED, CX_CAUSE_REQUEUED);
    if (evidence->term != TERM_NONE)
        return failed(evidence, REASON_EXIT_AFTER_TERM);
    if (evidence->marks < 0 || !evidence->tally_known || evidence->work != WORK_SOUND)
        return failed(evidence, REASON_UNKNOWN);
    if (evidence->done_missing)
        return again(evidence, REASON_NOT_DONE, CX_CAUSE_REQUESTED);
    return judge_outputs(evidence);
}

static struct ending judge_attempt(const struct evidence *evidence)
{
    if (evidence->term == TERM_CANCEL)
        return failed(evidence, exited_with(evidence, 0) ? REASON_EXIT_AFTER_TERM : REASON_STATUS);
    if (cx_marked(evidence->marks, CX_MARK_OBJECTION))
        return objected(evidence);
    if (evidence->stalled) {
        struct ending ending = failed(evidence, REASON_STATUS);
        ending.kind = CX_ENDING_STALLED;
        return ending;
    }
    /* These come before failures, since they cause them. */
    if (cx_marked(evidence->marks, CX_MARK_LOST_HOST))
        return again(evidence, REASON_LOST_HOST, CX_CAUSE_NODE_FAILURE);
    if (cx_marked(evidence->marks, CX_MARK_STEP_REFUSED))
        return again(evidence, REASON_STEP_REFUSED, CX_CAUSE_TIME_LIMIT);
    if (evidence->work == WORK_RANK_FAILED)
        return failed(evidence, REASON_RANK_FAILED);
    bool has_own_failure = evidence->script == SCRIPT_EXITED && !exited_with(evidence, 0) &&
                           !exited_with(evidence, CX_EXIT_AGAIN) && !was_warned(evidence);
    if (evidence->work == WORK_FAILED && !has_own_failure)
        return failed(evidence, REASON_UNHANDLED);
    if (was_warned(evidence))
        return again(evidence, REASON_WARNED, CX_CAUSE_REQUESTED);
    if (evidence->script == SCRIPT_ENDED && evidence->term != TERM_TIMEOUT)
        return again(evidence, REASON_INTERRUPTED, CX_CAUSE_REQUESTED);
    return judge_exit(evidence);
}

/* A requeue would run the script again beside its successor, and have it submit another. */
static struct ending mind_successor(const struct evidence *evidence, struct ending ending)
{
    bool unfinished = ending.kind == CX_ENDING_AGAIN;
    bool exited_0 = exited_with(evidence, 0);
    if (evidence->successor == CX_SUCCESSOR_NONE || evidence->term == TERM_CANCEL ||
        ending.reason == REASON_OBJECTION)
        return ending;
    if (!unfinished && (!exited_0 || evidence->successor == CX_SUCCESSOR_AFTER_FAILURE))
        return ending;
    if (evidence->successor == CX_SUCCESSOR_AFTER_SUCCESS && !exited_0)
        return failed(evidence, REASON_SUCCESSOR_WAITS);
    if (evidence->successor == CX_SUCCESSOR_AFTER_SUCCESS && evidence->work != WORK_SOUND)
        return ending;
    ending.kind = CX_ENDING_HANDED_OVER;
    ending.reason = REASON_NONE;
    /* The successor's dependency, if it has one, is on the script's own status. */
    if (evidence->script == SCRIPT_EXITED)
        ending.status = evidence->status;
    return ending;
}

struct ending ending_decide(const struct evidence *evidence)
{
    struct ending ending = mind_successor(evidence, judge_attempt(evidence));
    const struct tally *tally = &evidence->tally;
    enum save save = judge_save(evidence);
    /* Every attempt would end so, and lose its work. */
    if (save == SAVE_IN_DOUBT && ending.kind == CX_ENDING_AGAIN && evidence->term == TERM_NONE &&
        evidence->cause != CX_CAUSE_PREEMPTED)
        ending = failed(evidence, REASON_SAVE_IN_DOUBT);
    ending.save = save;
    /* A program may take the signal for its own ends, and then finish or just go on. */
    int unaware = tally->parts[PART_EXITED] + tally->parts[PART_STOPPED];
    ending.may_have_finished =
        ending.reason == REASON_WARNED && unaware > 0 && unaware == tally_warned(tally);
    return ending;
}
