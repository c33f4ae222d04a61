/* From the end of the script, or the decision to end it, to the shepherd's own exit. */
#include "core/batch_turn.h"

#include <stdlib.h>
#include <sys/wait.h>

enum {
    SRUN_EXIT_MS = 2000, /* for an srun to pass on the last output of its tasks */
    LEFTOVER_MS = 300,   /* for what the script has killed to end */
    WATCH_MS = 2000,     /* to see whether a leftover changes an output */
    DOUBT_MS = 10000,    /* the same, where it has the means to */
    DRAINING_MS = 15000, /* for a reader that has no output open; it may start after DOUBT_MS */
    STEPS_MS = 10000,    /* for the tasks of a step that was left running to report */
    LISTING_MS = 5000,   /* to try a listing again */
    SHORT_JOB_MS = 2000, /* Slurm has had no time to end such a job */
    CONFIRM_MS = 5000,   /* for the controller's answer */
    OVERDUE_MS = 120000, /* for Slurm to do what it is expected to */
};

static void note_script(struct turn *turn)
{
    struct evidence *evidence = &turn->batch->evidence;
    evidence->script = turn->observed->status >= 0 ? SCRIPT_EXITED : SCRIPT_ENDED;
    evidence->status = turn->observed->status;
}

void end_by_teardown(struct turn *turn)
{
    note_script(turn);
    set_mark(turn, CX_MARK_TERMINATED);
    set_mark(turn, CX_MARK_CLOSED);
    /* The tasks that the warning has called are looking already. */
    bool has_called = turn->batch->phase >= BATCH_SEEKING && turn->batch->phase <= BATCH_SAVING &&
                      !turn->batch->settings.unsignalled;
    if (is_marked(turn, CX_MARK_STEPS) && !has_called && !term_ends_job(turn->batch->evidence.term))
        turn->actions.acts |= ACT_WAKE_TASKS;
    turn->actions.acts |= ACT_BEGIN_TEARDOWN | ACT_TEARDOWN;
    enter(turn, BATCH_CLOSING);
}

void end_after_script(struct turn *turn)
{
    note_script(turn);
    enter(turn, BATCH_DRAINING);
}

static void kill_all(struct turn *turn)
{
    turn->actions.acts |= ACT_KILL;
    enter(turn, BATCH_GATHERING);
}

static void step_closing(struct turn *turn)
{
    struct batch *batch = turn->batch;
    const struct observation *observed = turn->observed;
    const struct reports *reports = &observed->reports;
    bool tasks_ended = has_seen(turn, LOOK_REPORTS) && tally_is_final(&reports->tally);
    if (!tasks_ended || reports->short_of > 0)
        batch->tasks_over_at = NEVER;
    else
        batch->tasks_over_at = earlier(batch->tasks_over_at, observed->now);
    if (has_seen(turn, LOOK_PARTS) && tally_is_final(&observed->local))
        batch->gone_at = earlier(batch->gone_at, observed->now);

    /* Programs have Slurm's KillWait, and then the shells as long again. Traps and writers may go
     * on for as long as a save may. */
    int64_t allowed_ms = 2 * batch->settings.kill_wait_ms;
    int64_t kill_at = schedule_of(turn).kill_at;
    int64_t late_at = (batch->phase_at + earlier(kill_at, batch->phase_at + allowed_ms)) / 2;
    if (observed->local.rests[REST_WRITING] + reports->tally.rests[REST_WRITING] > 0)
        allowed_ms = later(allowed_ms, observed->slurm.lead_ms);
    bool all_gone =
        batch->gone_at != NEVER && (tasks_ended || observed->now - batch->gone_at > SRUN_EXIT_MS);
    if (all_gone || observed->now >= earlier(kill_at, batch->phase_at + allowed_ms)) {
        kill_all(turn);
        return;
    }
    turn->actions.acts |= ACT_TEARDOWN;
    turn->actions.urgency = (struct urgency){
        .late = observed->now >= late_at,
        .steps_over = observed->now - batch->tasks_over_at > SRUN_EXIT_MS,
    };
}

static bool is_unfinished(const struct turn *turn)
{
    const struct evidence *evidence = &turn->batch->evidence;
    return evidence->status == W_EXITCODE(CX_EXIT_AGAIN, 0) || term_ends_job(evidence->term) ||
           (is_marked(turn, CX_MARK_WARNED) && !is_marked(turn, CX_MARK_RELEASED));
}

/* Only its tasks can see whether a step that was left running still writes an output. */
static bool awaits_steps(struct turn *turn)
{
    bool may_succeed = turn->batch->evidence.status == 0 && !is_unfinished(turn);
    bool is_late = time_in_phase(turn) > STEPS_MS || has_come(turn, schedule_of(turn).give_up_at);
    if (!may_succeed || !turn->observed->steps_unheard || is_late)
        return false;
    if (time_in_phase(turn) >= LEFTOVER_MS && !is_marked(turn, CX_MARK_ENDED))
        turn->actions.acts |= ACT_ASK_TASKS;
    return true;
}

/* A writer closes its files before it ends, and then looks like an idle process beside an output
 * that has changed. So the first sight of that decides nothing. */
static bool may_be_ending(struct turn *turn)
{
    struct batch *batch = turn->batch;
    batch->writer_lost_at = earlier(batch->writer_lost_at, turn->observed->now);
    return batch->has_awaited_writer && turn->observed->now < batch->writer_lost_at + WATCH_MS;
}

/* Returns whether to go on waiting for what the script has left running. */
static bool awaits_leftovers(struct turn *turn)
{
    const struct observation *observed = turn->observed;
    struct evidence *evidence = &turn->batch->evidence;
    int64_t waited_ms = time_in_phase(turn);
    bool may_succeed = evidence->status == 0 && !is_unfinished(turn);
    bool is_late = has_come(turn, schedule_of(turn).give_up_at);
    bool is_in_doubt = observed->may_write_output && observed->leftovers != LEFTOVERS_WRITING;
    if (is_in_doubt && may_succeed && !is_late && waited_ms < DOUBT_MS)
        return true;
    switch (has_seen(turn, LOOK_LEFTOVERS) ? observed->leftovers : LEFTOVERS_UNKNOWN) {
    case LEFTOVERS_NONE:
        return false;
    case LEFTOVERS_UNKNOWN:
        if (waited_ms < LISTING_MS)
            return true;
        break;
    case LEFTOVERS_FLUSHING:
        turn->batch->has_awaited_writer = true;
        if (waited_ms < LEFTOVER_MS || (!is_late && evidence->term != TERM_CANCEL))
            return true;
        break;
    case LEFTOVERS_FORKED:
        turn->batch->has_awaited_writer = true;
        /* It may be a daemon, so it gets the time that a save has and not all of the job's. */
        if (waited_ms < LEFTOVER_MS ||
            (may_succeed && !is_late && waited_ms < observed->slurm.lead_ms))
            return true;
        break;
    case LEFTOVERS_WRITING:
        if (waited_ms < LEFTOVER_MS || (may_succeed && !is_late && may_be_ending(turn)))
            return true;
        break;
    case LEFTOVERS_DRAINING:
        return waited_ms < (is_late ? LEFTOVER_MS : DRAINING_MS);
    case LEFTOVERS_FED:
        if (waited_ms >= LEFTOVER_MS && !is_unfinished(turn))
            turn->actions.acts |= ACT_KILL_FEEDERS;
        return waited_ms < (is_unfinished(turn) ? LEFTOVER_MS : DRAINING_MS);
    case LEFTOVERS_SAVING:
        if (is_unfinished(turn))
            return !is_late && evidence->term != TERM_CANCEL;
        /* fall through */
    case LEFTOVERS_IDLE:
        if (waited_ms < (may_succeed ? WATCH_MS : LEFTOVER_MS))
            return true;
        if (observed->outputs_changed_at < turn->batch->phase_at + LEFTOVER_MS)
            return false;
        if (may_succeed && !is_late && may_be_ending(turn))
            return true;
        break;
    }
    evidence->outputs = OUTPUTS_STILL_WRITTEN;
    return false;
}

static void step_draining(struct turn *turn)
{
    const struct observation *observed = turn->observed;
    const struct evidence *evidence = &turn->batch->evidence;
    bool awaits_listing = evidence->work == WORK_UNKNOWN && evidence->term == TERM_NONE &&
                          time_in_phase(turn) < LISTING_MS;
    if (evidence->term == TERM_ASKING || awaits_listing || awaits_steps(turn) ||
        awaits_leftovers(turn))
        return;
    bool any_left = !has_seen(turn, LOOK_LEFTOVERS) || observed->leftovers != LEFTOVERS_NONE;
    if (any_left && is_unfinished(turn))
        end_by_teardown(turn);
    else
        kill_all(turn);
}

/* Whether the tasks that never reported had ended before the warning. An srun that Slurm has
 * aborted exits 0 although tasks were lost with their node. */
static bool sruns_are_witnesses(const struct turn *turn)
{
    const struct batch *batch = turn->batch;
    const struct controller_view *slurm = &turn->observed->slurm;
    bool nodes_are_up = slurm->answered_at >= batch->term_at && !slurm->answer.node_down;
    bool may_have_lost_node = term_ends_job(batch->evidence.term) && !nodes_are_up;
    return turn->observed->sruns_vouch && !may_have_lost_node;
}

static void gather(struct turn *turn)
{
    const struct observation *observed = turn->observed;
    const struct batch_settings *settings = &turn->batch->settings;
    struct evidence *evidence = &turn->batch->evidence;
    evidence->marks = observed->marks;
    evidence->tally_known = has_seen(turn, LOOK_PARTS | LOOK_REPORTS);
    evidence->tally = observed->local;
    tally_add(&evidence->tally, &observed->reports.tally);
    evidence->tasks_missing = observed->reports.short_of > 0 && !sruns_are_witnesses(turn);
    evidence->before_term = observed->end.before_term;
    evidence->fewer_entries = observed->end.fewer_entries;
    evidence->changed_after_term = observed->end.changed_after_term;
    evidence->oom_in_save = observed->end.oom_in_save;
    evidence->successor = observed->end.successor;
    evidence->done_missing = observed->end.done_missing;
    evidence->all_had_term = evidence->term != TERM_NONE && settings->broadcast;
    evidence->undisturbed = !observed->end.step_failed && !evidence->all_had_term &&
                            (settings->one_node || settings->script.requeues);
}

static void conclude(struct turn *turn)
{
    struct batch *batch = turn->batch;
    batch->ending = ending_decide(&batch->evidence);
    if (batch->ending.kind == CX_ENDING_FINISHED && batch->evidence.term == TERM_NONE &&
        turn->observed->now < batch->unconfirmed_until) {
        struct evidence requeued = batch->evidence;
        requeued.term = TERM_REQUEUE;
        batch->ending.save = ending_decide(&requeued).save;
        batch->ending.is_unconfirmed = true;
    }
    turn->actions.acts |= ACT_CONCLUDE;
    enter(turn, BATCH_CONCLUDED);
}

static void hash_or_conclude(struct turn *turn)
{
    if (ending_decide(&turn->batch->evidence).reason != REASON_UNHASHED) {
        conclude(turn);
        return;
    }
    turn->actions.acts |= ACT_HASH;
    enter(turn, BATCH_HASHING);
}

/* A script can exit 0 before Slurm's TERM reaches it, though its work is not done: a program that
 * stops on its own timer has run `scontrol requeue`, or Slurm has ended or refused its steps. A
 * success record, or a failure that stands, would then keep the next attempt from running. */
static void check_for_outrun_term(struct turn *turn)
{
    struct batch *batch = turn->batch;
    const struct script *script = &batch->settings.script;
    bool deals_with_slurm = script->requeues || script->launches ||
                            is_marked(turn, CX_MARK_STEPS) || batch->evidence.work == WORK_FAILED;
    bool may_have_outrun =
        batch->evidence.script == SCRIPT_EXITED && batch->evidence.status == 0 &&
        batch->evidence.term == TERM_NONE &&
        (deals_with_slurm || turn->observed->now >= batch->started_at + SHORT_JOB_MS);
    /* A sweep leaves the question to the notary, whose queries no site charges to the user. */
    bool may_leave_it = batch->settings.is_frugal && !deals_with_slurm &&
                        ending_decide(&batch->evidence).reason == REASON_UNHASHED;
    if (may_have_outrun && !may_leave_it) {
        turn->actions.acts |= ACT_ASK;
        enter(turn, BATCH_CONFIRMING);
        return;
    }
    if (may_have_outrun)
        batch->unconfirmed_until = turn->observed->now + CONFIRM_MS;
    hash_or_conclude(turn);
}

static void step_gathering(struct turn *turn)
{
    const struct batch *batch = turn->batch;
    bool is_complete =
        turn->observed->marks >= 0 && has_seen(turn, LOOK_PARTS | LOOK_REPORTS | LOOK_END);
    bool may_wait = time_in_phase(turn) < LISTING_MS && !term_ends_job(batch->evidence.term);
    if ((!is_complete && may_wait) || batch->evidence.term == TERM_ASKING)
        return;
    gather(turn);
    check_for_outrun_term(turn);
}

static void step_confirming(struct turn *turn)
{
    struct batch *batch = turn->batch;
    const struct controller_view *slurm = &turn->observed->slurm;
    bool has_had_its_time = slurm->heard_at >= batch->phase_at || time_in_phase(turn) > CONFIRM_MS;
    if (!has_had_its_time || batch->evidence.term == TERM_ASKING)
        return;
    enum cx_slurm_state state = slurm->answer.state;
    bool has_ended = state != CX_SLURM_RUNNING && state != CX_SLURM_UNASKED;
    if (has_ended && !term_ends_job(batch->evidence.term)) {
        batch->evidence.term = term_by_answer(&slurm->answer);
        batch->term_at = turn->observed->now;
    }
    hash_or_conclude(turn);
}

static void step_hashing(struct turn *turn)
{
    struct batch *batch = turn->batch;
    struct evidence *evidence = &batch->evidence;
    /* A job that cannot be requeued may as well use its last seconds. */
    bool is_late = batch->settings.requeueable && has_come(turn, schedule_of(turn).give_up_at);
    evidence->outputs = turn->observed->outputs;
    if (evidence->term == TERM_ASKING)
        return;
    if (term_ends_job(evidence->term) && batch->term_at < batch->unconfirmed_until) {
        evidence->outputs = OUTPUTS_UNKNOWN;
        turn->actions.acts |= ACT_STOP_HASHING;
        conclude(turn);
        return;
    }
    if (evidence->outputs == OUTPUTS_UNKNOWN && (is_late || evidence->term != TERM_NONE)) {
        evidence->outputs = OUTPUTS_CUT_OFF;
        turn->actions.acts |= ACT_STOP_HASHING;
    }
    if (evidence->outputs != OUTPUTS_UNKNOWN)
        conclude(turn);
}

/* Ending in the grace time would have Slurm count the job as failed, or toward MaxBatchRequeue,
 * depending on its release. Its own kill does what the site has configured. */
static void step_concluded(struct turn *turn)
{
    const struct batch *batch = turn->batch;
    const struct controller_view *slurm = &turn->observed->slurm;
    bool in_grace = slurm->answer.state == CX_SLURM_RUNNING && slurm->answer.preempted &&
                    turn->observed->now < slurm->grace_end_at + OVERDUE_MS;
    if (batch->ending.kind == CX_ENDING_AGAIN && in_grace && batch->evidence.term == TERM_NONE)
        say_once(turn, ACT_SAY_AWAITING);
    else
        enter(turn, BATCH_OVER);
}

void end_by_fence(struct turn *turn)
{
    turn->batch->ending = (struct ending){.status = W_EXITCODE(EXIT_FAILURE, 0)};
    turn->actions.acts |= ACT_ASK | ACT_KILL | ACT_STOP_HASHING | ACT_SAY_FENCED;
    enter(turn, BATCH_FENCED);
}

/* If a job ends by itself on a node that is cut off, slurmd goes on remembering it, and drains the
 * node for a duplicate when a later attempt comes there. So we stay, alone, until the node is back
 * and Slurm ends us; or until it is clear that it will not. */
static void step_fenced(struct turn *turn)
{
    const struct controller_view *slurm = &turn->observed->slurm;
    bool answered = slurm->answered_at >= turn->batch->phase_at;
    bool no_abort_comes = slurm->answer.state == CX_SLURM_RUNNING ||
                          turn->observed->now > slurm->answered_at + OVERDUE_MS;
    if (turn->batch->evidence.term != TERM_NONE || (answered && no_abort_comes))
        enter(turn, BATCH_OVER);
}

void end_step(struct turn *turn)
{
    static void (*const steps[])(struct turn *) = {
        [BATCH_CLOSING] = step_closing,     [BATCH_DRAINING] = step_draining,
        [BATCH_GATHERING] = step_gathering, [BATCH_CONFIRMING] = step_confirming,
        [BATCH_HASHING] = step_hashing,     [BATCH_CONCLUDED] = step_concluded,
        [BATCH_FENCED] = step_fenced,
    };
    steps[turn->batch->phase](turn);
}
