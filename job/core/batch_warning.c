/* The warning, as the batch shepherd conducts it: on its own node directly, and on the others
 * through marks and the tasks' reports. */
#include "core/batch_turn.h"

#include <signal.h>
#include <sys/wait.h>

enum {
    REPORT_MS = 10000,     /* for every task to report; they look at least every eight seconds */
    FALLBACK_MS = 5000,    /* before a trap is warned that has to wait for its command */
    NOBODY_MS = 7000,      /* before a request that nobody takes ends the attempt */
    FORWARD_MS = 1000,     /* for a signal that a trap has passed on to arrive */
    LAST_CHANCE_MS = 1000, /* for a script that has requeued itself to exit */
    WITNESS_MS = 3000,     /* for a launcher to say how its ranks have ended */
    RELAY_MS = 3000,       /* for another process to begin writing the save */
    ORPHANS_MS = 5000,
    MARGIN_MS = 10000,
    LAST_WRITE_MS = 500,
    ALERT_MS = 4000, /* after which the tasks look less than once a second */
};

void warning_request(struct turn *turn, enum cx_cause cause)
{
    struct batch *batch = turn->batch;
    enum cx_cause *known = &batch->evidence.cause;
    /* Where Slurm's own TERM is the warning, the tasks act on it before we know its reason. */
    bool guessed = *known == CX_CAUSE_REQUESTED && batch->settings.broadcast &&
                   batch->settings.signal == SIGTERM;
    if (cause == CX_CAUSE_PREEMPTED || *known == CX_CAUSE_UNKNOWN || guessed ||
        batch->phase < BATCH_SAVING || batch->phase == BATCH_RELEASED)
        *known = cause;
    if (batch->phase == BATCH_RUNNING) {
        enter(turn, BATCH_SEEKING);
        batch->warning.due_at = turn->observed->now;
    }
}

static void watch_the_clock(struct turn *turn)
{
    struct batch *batch = turn->batch;
    const struct cx_answer *answer = &turn->observed->slurm.answer;
    int64_t warn_at = schedule_of(turn).warn_at;
    bool tasks_warned = is_marked(turn, CX_MARK_WARNED);
    if (answer->preempted && answer->state == CX_SLURM_RUNNING) {
        warning_request(turn, CX_CAUSE_PREEMPTED);
    } else if (batch->phase == BATCH_RUNNING && has_come(turn, warn_at)) {
        warning_request(turn, CX_CAUSE_TIME_LIMIT);
    } else if (turn->observed->request || (batch->phase == BATCH_RUNNING && tasks_warned)) {
        warning_request(turn, CX_CAUSE_REQUESTED); /* Slurm may have told only the tasks */
    } else if (batch->phase == BATCH_SEEKING && batch->evidence.cause == CX_CAUSE_TIME_LIMIT &&
               turn->observed->now < warn_at && !tasks_warned) {
        /* The limit was raised before anybody was warned. */
        turn->actions.clear_marks |= 1 << CX_MARK_WARN;
        batch->evidence.cause = CX_CAUSE_UNKNOWN;
        batch->warning.due_at = NEVER;
        batch->said &= ~(unsigned)ACT_SAY_NOBODY;
        enter(turn, BATCH_RUNNING);
    }
}

static void call_tasks(struct turn *turn, const struct plan *plan)
{
    if (plan->sruns == 0 || is_marked(turn, CX_MARK_WARN))
        return;
    set_mark(turn, CX_MARK_WARN);
    int64_t since_alert_ms = turn->observed->now - turn->batch->settings.alert_at;
    bool are_alert = since_alert_ms >= 0 && since_alert_ms < ALERT_MS;
    if (!are_alert && !term_ends_job(turn->batch->evidence.term)) /* Slurm's TERM wakes them too */
        turn->actions.acts |= ACT_WAKE_TASKS;
}

static void begin_save(struct turn *turn, const struct plan *plan)
{
    struct batch *batch = turn->batch;
    set_mark(turn, CX_MARK_WARNED);
    set_mark(turn, CX_MARK_HELD);
    turn->actions.clear_marks |= 1 << CX_MARK_RELEASED;
    call_tasks(turn, plan);
    turn->actions.acts |= ACT_BEGIN_SAVE;
    if (batch->warning.delivery == DELIVERY_OURS)
        turn->actions.acts |= ACT_SIGNAL;
    batch->warning.plan = *plan;
    batch->warning.began_at = turn->observed->now;
    batch->warning.ended_at = 0;
    batch->warning.sruns_over_at = turn->observed->now;
    enter(turn, BATCH_SAVING);
}

static bool tasks_are_warned(const struct turn *turn)
{
    /* After a release, a task has to have been warned anew. */
    return is_marked(turn, CX_MARK_WARNED) || turn->batch->warning.began_at > 0;
}

static void step_holding(struct turn *turn)
{
    const struct observation *observed = turn->observed;
    if (observed->plan.receivers > 0 || tasks_are_warned(turn)) {
        begin_save(turn, &observed->plan);
    } else if (turn->batch->warning.delivery == DELIVERY_SLURMS && observed->status >= 0) {
        turn->actions.acts |= ACT_PRESUME;
        turn->batch->evidence.unjudged = true;
        begin_save(turn, &observed->plan);
    } else {
        turn->actions.acts |= ACT_LET_GO;
        enter(turn, BATCH_SEEKING);
    }
}

/* Whether every task has said that it has nobody to warn, or has had its time to. */
static bool search_is_over(const struct turn *turn)
{
    const struct observation *observed = turn->observed;
    if (turn->batch->phase == BATCH_RELEASED || turn->batch->settings.unsignalled)
        return true;
    if (!has_seen(turn, LOOK_PLAN))
        return false;
    if (observed->plan.sruns == 0 || observed->now > turn->batch->warning.due_at + REPORT_MS)
        return true;
    return has_seen(turn, LOOK_REPORTS) && observed->reports.short_of == 0 &&
           observed->reports.steps >= observed->plan.sruns &&
           tally_warned(&observed->reports.tally) == 0;
}

/* Whether to end an attempt in which nobody can be warned, without waiting for Slurm to. */
static bool unwarned_end_is_due(struct turn *turn)
{
    struct batch *batch = turn->batch;
    const struct observation *observed = turn->observed;
    int64_t give_up_at = schedule_of(turn).give_up_at;
    bool is_requested = batch->phase == BATCH_SEEKING && search_is_over(turn) &&
                        batch->evidence.cause == CX_CAUSE_REQUESTED &&
                        observed->now > batch->warning.due_at + NOBODY_MS;
    bool is_late = has_come(turn, give_up_at) && batch->left_to_slurm != give_up_at;
    if (!is_requested && !is_late)
        return false;
    /* A requeue pays only if the next attempt need not start from nothing. */
    turn->actions.looks |= LOOK_PROGRESS;
    if (!has_seen(turn, LOOK_PROGRESS))
        return false;
    if (is_requested && !is_late)
        return observed->has_progress || observed->plan.stages > 0;
    batch->evidence.cause = CX_CAUSE_TIME_LIMIT;
    if (observed->has_progress && !batch->settings.unsignalled)
        return true;
    batch->left_to_slurm = give_up_at;
    turn->actions.acts |= ACT_SAY_RUNNING_ON;
    return false;
}

static void end_unwarned(struct turn *turn)
{
    struct batch *batch = turn->batch;
    int64_t now = turn->observed->now;
    if (term_ends_job(batch->evidence.term)) {
        int64_t latest = batch->term_at + batch->settings.kill_wait_ms / 3;
        if (now > batch->term_at + LAST_CHANCE_MS && (search_is_over(turn) || now > latest))
            end_by_teardown(turn);
    } else if (batch->warning.tasks_have_term && search_is_over(turn)) {
        /* Without us, their programs would have had that TERM, and the grace time to act on it. */
        end_by_teardown(turn);
    } else if (unwarned_end_is_due(turn)) {
        turn->actions.acts |= ACT_SAY_GIVING_UP;
        end_by_teardown(turn);
    }
}

static void step_seeking(struct turn *turn)
{
    struct batch *batch = turn->batch;
    const struct observation *observed = turn->observed;
    bool is_over = search_is_over(turn);
    bool is_patient =
        observed->now < batch->warning.due_at + FALLBACK_MS && !term_ends_job(batch->evidence.term);
    if (is_over && !is_patient && !tasks_are_warned(turn))
        turn->actions.fallback = FALLBACK_ALWAYS;
    bool has_receivers = has_seen(turn, LOOK_PLAN) && observed->plan.receivers > 0;
    if ((has_receivers && !batch->settings.unsignalled) || tasks_are_warned(turn)) {
        turn->actions.acts |= ACT_HOLD;
        enter(turn, BATCH_HOLDING);
        return;
    }
    if (has_seen(turn, LOOK_PLAN) && !batch->settings.unsignalled)
        call_tasks(turn, &observed->plan);
    if (is_over)
        say_once(turn, ACT_SAY_NOBODY);
    if (has_seen(turn, LOOK_REPORTS) && observed->reports.failed[0]) {
        /* The other ranks may be waiting for it, and would do so in the next attempt too. */
        batch->evidence.work = WORK_RANK_FAILED;
    }
    end_unwarned(turn);
}

static bool save_has_had_its_time(const struct turn *turn)
{
    int64_t lead_ms = turn->observed->slurm.lead_ms;
    return turn->observed->now >
           turn->batch->warning.began_at + later(lead_ms - MARGIN_MS, lead_ms / 2);
}

/* When to stop waiting for processes that neither write nor end. */
static bool patience_is_over(const struct turn *turn, const struct tally *tally)
{
    const struct batch *batch = turn->batch;
    const struct observation *observed = turn->observed;
    bool has_saved = observed->changes.last_at > 0;
    int running = tally->parts[PART_SAVING];
    bool may_add_files = observed->changes.is_directory && running == tally_warned(tally);
    if (!changes_have_settled(&observed->changes, may_add_files ? DIRECTORY_SETTLE_MS : SETTLE_MS))
        return false;
    if (running == 0 && has_saved && changes_have_settled(&observed->changes, ORPHANS_MS))
        return true;
    /* A trap that has requeued the job is waiting for Slurm's TERM, which we have taken. */
    if (running == tally->traps_running && batch->settings.script.requeues &&
        term_ends_job(batch->evidence.term))
        return observed->now > later(batch->term_at, batch->warning.began_at) + LAST_CHANCE_MS;
    bool has_a_result = has_saved || running < tally_warned(tally) || running == 0;
    return has_a_result && save_has_had_its_time(turn);
}

static enum release judge_release(struct turn *turn, const struct tally *tally)
{
    const struct batch *batch = turn->batch;
    const struct observation *observed = turn->observed;
    bool alone = batch->warning.plan.others == 0 && observed->reports.short_of == 0 &&
                 observed->reports.tasks <= tally_warned(&observed->reports.tally);
    if (!has_seen(turn, LOOK_CLAIMS) || !batch->warning.plan.listed ||
        batch->evidence.work == WORK_RANK_FAILED || is_marked(turn, CX_MARK_CLOSED))
        return RELEASE_NO;
    enum release judged = release_judge(tally, &observed->claims, alone);
    if (judged == RELEASE_UNSURE)
        turn->actions.looks |= LOOK_FILES;
    return judged;
}

static void release(struct turn *turn)
{
    turn->actions.clear_marks |= 1 << CX_MARK_HELD | 1 << CX_MARK_STOP;
    turn->actions.acts |= ACT_DISMISS_TASKS | ACT_SAY_RELEASED | ACT_LET_GO;
    enter(turn, BATCH_RELEASED);
}

/* A trap that waits for srun can end only after the tasks, so they are judged first. */
static void let_tasks_end(struct turn *turn, const struct tally *tally)
{
    const struct tally *tasks = &turn->observed->reports.tally;
    struct tally programs = *tally;
    programs.parts[PART_SAVING] -= tally->traps_running;
    programs.parts[PART_EXITED] += tally->traps_running;
    if (programs.parts[PART_SAVING] > 0 || tally_warned(tasks) == 0)
        return;
    enum release judged = judge_release(turn, &programs);
    if (judged == RELEASE_YES)
        turn->actions.acts |= ACT_DISMISS_TASKS;
    else if (judged == RELEASE_NO && tasks->rests[REST_WRITING] == 0 && !tally_is_final(tasks))
        set_mark(turn, CX_MARK_CLOSED);
}

static bool all_have_reported(const struct turn *turn)
{
    const struct observation *observed = turn->observed;
    if (!has_seen(turn, LOOK_PARTS | LOOK_REPORTS))
        return false;
    /* A task that never reports has most likely ended before the warning. */
    return observed->reports.short_of == 0 || observed->sruns_vouch ||
           observed->now > turn->batch->warning.began_at + REPORT_MS ||
           observed->now > schedule_of(turn).give_up_at - WITNESS_MS;
}

/* It may be warned once it has started, or add its part to a directory when another tells it to. */
static bool awaits_absent_rank(const struct turn *turn, const struct tally *tally)
{
    const struct changes *changes = &turn->observed->changes;
    if (!(tally->traits & TRAIT_ABSENT) || tally->parts[PART_FAILED] > 0 ||
        save_has_had_its_time(turn))
        return false;
    return rank_may_be_starting(&turn->batch->evidence) ||
           changes->looked_at < turn->batch->warning.ended_at ||
           (changes->is_directory && !changes_have_settled(changes, DIRECTORY_SETTLE_MS));
}

/* Returns whether the save is over, and nothing more is to be expected of waiting. */
static bool follow_save(struct turn *turn, const struct tally *tally)
{
    struct batch *batch = turn->batch;
    const struct observation *observed = turn->observed;
    /* Only now has every task held its shells, so that its program may see the file. */
    set_mark(turn, CX_MARK_STOP);
    say_once(turn, ACT_SAY_WARNED);
    if (tally->traps_running > 0)
        let_tasks_end(turn, tally);
    bool is_written = tally->rests[REST_WRITING] == 0 && tally->rests[REST_UNKNOWN] == 0;
    if (tally->parts[PART_SAVING] > 0) {
        batch->warning.ended_at = 0;
        return is_written && patience_is_over(turn, tally);
    }
    if (!batch->warning.ended_at)
        batch->warning.ended_at = observed->now;
    int64_t since_ms = observed->now - batch->warning.ended_at;
    if (observed->forwards && since_ms < FORWARD_MS)
        return false;
    if (tally->parts[PART_UNKNOWN] > 0 && since_ms < WITNESS_MS)
        return false;
    if (awaits_absent_rank(turn, tally))
        return false;
    enum release judged = judge_release(turn, tally);
    if (judged == RELEASE_YES)
        release(turn);
    if (judged != RELEASE_NO)
        return false;
    /* The reader of a FIFO opens the checkpoint only once the save has reached it. */
    bool is_awaited = batch->warning.plan.others > 0 && observed->changes.last_at == 0;
    if (is_awaited && since_ms < RELAY_MS)
        return false;
    return is_written && (tally->rests[REST_ORPHANS] == 0 || patience_is_over(turn, tally));
}

/* As `srun --wait` kills them, with their shepherds. Their reports may only be late in showing. */
static bool tasks_are_lost(struct turn *turn)
{
    const struct observation *observed = turn->observed;
    int64_t *over_at = &turn->batch->warning.sruns_over_at;
    if (!observed->sruns_are_over)
        *over_at = observed->now;
    return observed->reports.tally.parts[PART_SAVING] > 0 && observed->now > *over_at + REPORT_MS &&
           has_seen(turn, LOOK_PARTS) && observed->local.parts[PART_SAVING] == 0;
}

static void step_saving(struct turn *turn)
{
    struct batch *batch = turn->batch;
    const struct observation *observed = turn->observed;
    struct tally tally = observed->local;
    tally_add(&tally, &observed->reports.tally);
    if (has_seen(turn, LOOK_REPORTS) && observed->reports.failed[0])
        batch->evidence.work = WORK_RANK_FAILED;
    if (has_seen(turn, LOOK_PARTS | LOOK_REPORTS))
        batch->evidence.traits = tally.traits;
    batch->evidence.tasks_lost = tasks_are_lost(turn);
    bool is_over =
        batch->evidence.tasks_lost || (all_have_reported(turn) && follow_save(turn, &tally));
    if (batch->phase != BATCH_SAVING)
        return;

    /* After Slurm's TERM, time is so short that a save under way may use that of the teardown. */
    struct schedule schedule = schedule_of(turn);
    bool is_writing = tally.rests[REST_WRITING] > 0;
    if (is_writing && term_ends_job(batch->evidence.term))
        schedule.give_up_at = schedule.kill_at - LAST_WRITE_MS;
    if (!is_over && !has_come(turn, schedule.give_up_at))
        return;
    batch->evidence.cut_short = tally.parts[PART_SAVING] + tally.rests[REST_ORPHANS] > 0 ||
                                !has_seen(turn, LOOK_PARTS | LOOK_REPORTS);
    batch->evidence.abandoned = is_writing;
    say_once(turn, ACT_SAY_WARNED);
    end_by_teardown(turn);
}

static void step_released(struct turn *turn)
{
    /* A task was warned after the others had been judged. */
    if (has_seen(turn, LOOK_REPORTS) && tally_warned(&turn->observed->reports.tally) > 0) {
        turn->actions.acts |= ACT_HOLD;
        enter(turn, BATCH_HOLDING);
    } else {
        end_unwarned(turn);
    }
}

static bool script_has_ended(const struct turn *turn)
{
    enum batch_phase phase = turn->batch->phase;
    return turn->observed->status >= 0 && phase != BATCH_HOLDING && phase != BATCH_SAVING;
}

void warning_step(struct turn *turn)
{
    struct batch *batch = turn->batch;
    if (script_has_ended(turn)) {
        end_after_script(turn);
        return;
    }
    batch->evidence.stalled = has_seen(turn, LOOK_STALL) && turn->observed->stalled;
    if (batch->evidence.term == TERM_CANCEL || batch->evidence.stalled ||
        is_marked(turn, CX_MARK_OBJECTION)) {
        batch->evidence.cut_short = true;
        end_by_teardown(turn);
        return;
    }
    watch_the_clock(turn);
    switch (batch->phase) {
    case BATCH_SEEKING:
        step_seeking(turn);
        break;
    case BATCH_HOLDING:
        step_holding(turn);
        break;
    case BATCH_SAVING:
        step_saving(turn);
        break;
    case BATCH_RELEASED:
        step_released(turn);
        break;
    default:
        break;
    }
}
