/* A TERM may mean a cancel, a requeue, a preemption, the time limit, or just TERM. */
#include "core/batch_turn.h"

#include <signal.h>

enum {
    INQUIRY_MS = 4000 /* for the controller to say which */
};

enum term term_by_answer(const struct cx_answer *answer)
{
    if (answer->state == CX_SLURM_CANCELLED)
        return TERM_CANCEL;
    if (answer->preempted || answer->state == CX_SLURM_PREEMPTED)
        return TERM_PREEMPT;
    return answer->state == CX_SLURM_TIMEOUT ? TERM_TIMEOUT : TERM_REQUEUE;
}

static enum cx_cause cause_of(enum term term)
{
    if (term == TERM_PREEMPT)
        return CX_CAUSE_PREEMPTED;
    return term == TERM_TIMEOUT ? CX_CAUSE_TIME_LIMIT : CX_CAUSE_REQUEUED;
}

static bool has_had_its_time(const struct turn *turn, int64_t asked_at)
{
    return turn->observed->slurm.heard_at >= asked_at ||
           turn->observed->now > asked_at + INQUIRY_MS;
}

/* An answer from before the last TERM may be about an earlier one. */
static void ask_about_term(struct turn *turn)
{
    turn->batch->asked_at = turn->observed->now;
    turn->actions.acts |= ACT_ASK;
}

static void take_term(struct turn *turn)
{
    struct batch *batch = turn->batch;
    batch->evidence.term = TERM_ASKING;
    batch->term_at = turn->observed->now;
    ask_about_term(turn);
    /* Where Slurm gives its TERM to every process, a program that saves on TERM is saving already,
     * and may have ended before the controller has answered. */
    bool has_warned = batch->settings.broadcast && batch->settings.signal == SIGTERM;
    if (has_warned && batch->phase <= BATCH_SEEKING) {
        batch->warning.delivery = DELIVERY_SLURMS;
        batch->warning.due_at = earlier(batch->warning.due_at, turn->observed->now);
        turn->actions.acts |= ACT_HOLD;
        enter(turn, BATCH_HOLDING);
    }
    if (batch->settings.broadcast && batch->phase <= BATCH_DRAINING)
        turn->actions.acts |= ACT_NOTE_TERM;
}

static void take_mere_signal(struct turn *turn)
{
    struct batch *batch = turn->batch;
    batch->warning.delivery = DELIVERY_OURS;
    if (batch->settings.signal == SIGTERM) {
        batch->evidence.term = TERM_NONE;
        warning_request(turn, CX_CAUSE_REQUESTED);
        return;
    }
    batch->evidence.term = TERM_SIGNAL_ONLY;
    set_mark(turn, CX_MARK_TERMINATED);
    turn->actions.acts |= ACT_PASS_TERM;
}

static void explain_term(struct turn *turn)
{
    const struct controller_view *slurm = &turn->observed->slurm;
    struct batch *batch = turn->batch;
    if (slurm->answered_at >= batch->asked_at && slurm->answer.state == CX_SLURM_RUNNING) {
        take_mere_signal(turn);
        return;
    }
    batch->evidence.term = term_by_answer(&slurm->answer);
    if (batch->evidence.term != TERM_CANCEL)
        warning_request(turn, cause_of(batch->evidence.term));
}

/* Returns whether the tasks can be answered. */
static bool explain_tasks_term(struct turn *turn)
{
    const struct controller_view *slurm = &turn->observed->slurm;
    struct batch *batch = turn->batch;
    if (!has_had_its_time(turn, batch->inquiry_at))
        return false;
    bool explained = slurm->answered_at >= batch->inquiry_at;
    bool is_ending = slurm->answer.state != CX_SLURM_RUNNING;
    if (is_ending && turn->observed->now < batch->inquiry_at + INQUIRY_MS)
        return false; /* Slurm has told the tasks, and our own TERM is on its way */
    bool is_our_signal = batch->settings.signal == SIGTERM && !is_marked(turn, CX_MARK_TERMINATED);
    /* A TERM that the controller does not explain may be a preemption, so save. */
    if (slurm->answer.preempted)
        warning_request(turn, CX_CAUSE_PREEMPTED);
    else if (!explained || is_our_signal)
        warning_request(turn, CX_CAUSE_REQUESTED);
    else
        return true;
    batch->warning.tasks_have_term = true;
    if (batch->phase < BATCH_RELEASED)
        set_mark(turn, CX_MARK_WARN);
    return true;
}

/* The tasks take the missing mark as the answer, so it goes only after the others are set. */
static void answer_tasks(struct turn *turn)
{
    struct batch *batch = turn->batch;
    if (!is_marked(turn, CX_MARK_WAKE) || batch->phase >= BATCH_CLOSING) {
        batch->inquiry_at = NEVER;
    } else if (batch->evidence.term == TERM_ASKING || batch->evidence.term == TERM_CANCEL) {
        return;
    } else if (term_ends_job(batch->evidence.term)) {
        if (batch->phase < BATCH_RELEASED)
            set_mark(turn, CX_MARK_WARN);
    } else if (batch->inquiry_at == NEVER) {
        batch->inquiry_at = turn->observed->now;
        turn->actions.acts |= ACT_ASK;
    } else if (explain_tasks_term(turn)) {
        batch->inquiry_at = NEVER;
        turn->actions.clear_marks |= 1 << CX_MARK_WAKE;
    }
}

void term_follow(struct turn *turn)
{
    struct evidence *evidence = &turn->batch->evidence;
    bool is_first = evidence->term == TERM_NONE || evidence->term == TERM_SIGNAL_ONLY;
    if (turn->observed->term && is_first)
        take_term(turn);
    else if (turn->observed->term && evidence->term == TERM_ASKING)
        ask_about_term(turn);
    else if (evidence->term == TERM_ASKING && has_had_its_time(turn, turn->batch->asked_at))
        explain_term(turn);
    /* Also where the answer came too late to keep the TERM from being taken for a warning. */
    if (term_ends_job(evidence->term) && turn->observed->slurm.answer.state == CX_SLURM_CANCELLED)
        evidence->term = TERM_CANCEL;
    answer_tasks(turn);
}
