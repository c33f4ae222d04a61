#include "core/task.h"

#include "core/schedule.h"
#include "format/ending.h"
#include "format/mark_cache.h"
#include "format/spec.h"

#include <assert.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

enum {
    IDLE_MS = CX_MARKS_IDLE_MS + 300, /* on its node, the batch shepherd reads the marks first */
    SEEK_MS = 500,                    /* between looks for somebody to warn */
    BUSY_MS = 200,                    /* while a save is under way */
    PATIENCE_MS = 10000,              /* for an answer of the batch shepherd */
    UNASKED_MS = 1500,                /* for it to act on a TERM of its own */
    FALLBACK_MS = 5000,
};

struct turn {
    struct task *task;
    const struct task_observation *observed;
    struct task_actions actions;
};

static bool is_marked(const struct turn *turn, enum cx_mark mark)
{
    return cx_marked(turn->observed->marks, mark);
}

static void enter(struct turn *turn, enum task_phase phase)
{
    turn->task->phase = phase;
    turn->task->phase_at = turn->observed->now;
}

static int64_t time_in_phase(const struct turn *turn)
{
    return turn->observed->now - turn->task->phase_at;
}

static void report(struct turn *turn, enum part part, enum rest rest)
{
    turn->actions.acts |= TASK_ACT_REPORT;
    turn->actions.part = part;
    turn->actions.rest = rest;
}

static enum rest rest_of(const struct tally *tally)
{
    for (enum rest rest = REST_WRITING; rest < REST_STATES; rest++)
        if (tally->rests[rest] > 0)
            return rest;
    return REST_UNKNOWN;
}

static void report_tally(struct turn *turn)
{
    enum part part = tally_summary(&turn->observed->tally);
    /* The batch shepherd cannot know that another program here may have created $CLUSTRIX_DONE. */
    bool has_company = turn->observed->plan.others > 0 && turn->observed->has_saved;
    if (part == PART_EXITED && (turn->task->is_early || has_company))
        part = PART_SAVED;
    report(turn, part, rest_of(&turn->observed->tally));
}

static bool warning_is_on(const struct turn *turn)
{
    return !is_marked(turn, CX_MARK_RELEASED) && !is_marked(turn, CX_MARK_TERMINATED) &&
           !is_marked(turn, CX_MARK_ENDED) &&
           (is_marked(turn, CX_MARK_WARN) || is_marked(turn, CX_MARK_WARNED));
}

static void pass_term(struct turn *turn)
{
    turn->task->term = TASK_TERM_PASSED;
    turn->task->is_early = true;
    if (!turn->task->settings.broadcast)
        turn->actions.acts |= TASK_ACT_PASS_TERM;
}

static void note_delivery(struct turn *turn)
{
    turn->task->call = CALL_DELIVERED;
    turn->task->is_early |= !is_marked(turn, CX_MARK_HELD);
}

static void take_signals(struct turn *turn)
{
    struct task *task = turn->task;
    const struct task_observation *observed = turn->observed;
    bool broadcast = task->settings.broadcast;
    if (observed->woken)
        task->woken_at = observed->now;
    bool is_warning = observed->request || (observed->term && !observed->rank_failed &&
                                            task->settings.signal == SIGTERM && broadcast);
    if (is_warning && broadcast && task->settings.signal != CX_SIGNAL_FILE)
        note_delivery(turn);
    else if (is_warning)
        task->call = CALL_BY_SIGNAL;
    if (observed->term && task->term != TASK_TERM_ASKING) {
        /* srun --kill-on-bad-exit ends the other ranks with TERM, and that is no warning. */
        task->has_asked = !observed->rank_failed;
        if (task->has_asked)
            turn->actions.set_marks |= 1 << CX_MARK_WAKE;
        task->term = TASK_TERM_ASKING;
        task->term_at = observed->now;
    }
}

static void follow_term(struct turn *turn)
{
    struct task *task = turn->task;
    const struct task_observation *observed = turn->observed;
    if (task->term != TASK_TERM_ASKING)
        return;
    bool answered = observed->marks_at > task->term_at && !is_marked(turn, CX_MARK_WAKE);
    if (!task->has_asked)
        answered = observed->now > task->term_at + UNASKED_MS;
    if (warning_is_on(turn) || is_marked(turn, CX_MARK_CLOSED)) {
        task->term = TASK_TERM_KEPT;
    } else if (answered) {
        pass_term(turn);
    } else if (observed->now > task->term_at + PATIENCE_MS) {
        /* An unexplained TERM may be a preemption, so it counts as the warning. */
        turn->actions.set_marks |= 1 << CX_MARK_WARNED;
        if (task->phase <= TASK_SEEKING)
            note_delivery(turn);
        pass_term(turn);
    }
}

/* Where Slurm gave the TERM to the program too, it may have ended because of that. */
static void mind_end_after_term(struct turn *turn)
{
    const struct task *task = turn->task;
    bool is_unheld = task->phase <= TASK_SEEKING && turn->observed->status >= 0;
    if (task->settings.broadcast && task->term == TASK_TERM_KEPT && is_unheld)
        note_delivery(turn);
}

static bool is_called(const struct turn *turn)
{
    const struct task *task = turn->task;
    if (task->unheard)
        return false;
    if (task->call == CALL_DELIVERED)
        return true;
    bool by_mark = warning_is_on(turn) && is_marked(turn, CX_MARK_WARN);
    return !task->settings.unsignalled && (task->call == CALL_BY_SIGNAL || by_mark);
}

static void end_with(struct turn *turn, int status)
{
    turn->task->status = status;
    enter(turn, TASK_OVER);
}

static void end_unwarned(struct turn *turn)
{
    int status = turn->observed->status;
    /* Nobody was held, so the script would take such a save for a finish. */
    if (status == 0 && turn->observed->has_saved && turn->task->is_early)
        status = W_EXITCODE(128 + SIGTERM, 0);
    /* A save lacks the rank that fails while the others are being warned. */
    if (turn->task->phase == TASK_SEEKING)
        report(turn, PART_NONE, status == 0 ? REST_GONE : REST_TORN);
    else if (is_marked(turn, CX_MARK_ENDED))
        report(turn, PART_NONE, REST_GONE);
    turn->actions.acts |= TASK_ACT_NOTE_END;
    end_with(turn, status);
}

static void step_running(struct turn *turn)
{
    if (is_called(turn))
        enter(turn, TASK_SEEKING);
    else if (turn->observed->status >= 0 && turn->task->term != TASK_TERM_ASKING)
        end_unwarned(turn);
    else if (is_marked(turn, CX_MARK_ENDED))
        report(turn, PART_NONE, turn->observed->outputs);
}

static void announce(struct turn *turn)
{
    turn->actions.set_marks |= 1 << CX_MARK_WARNED;
    report(turn, PART_SAVING, REST_IDLE);
    enter(turn, TASK_ANNOUNCED);
}

static void step_seeking(struct turn *turn)
{
    const struct task_observation *observed = turn->observed;
    if (time_in_phase(turn) > FALLBACK_MS)
        turn->actions.fallback = FALLBACK_ALWAYS;
    if (!is_called(turn)) {
        report(turn, PART_NONE, REST_GONE); /* nothing of it is to be waited for */
        enter(turn, TASK_RUNNING);
    } else if (observed->plan.receivers > 0) {
        turn->actions.acts |= TASK_ACT_HOLD;
        enter(turn, TASK_HOLDING);
    } else if (observed->status >= 0 && turn->task->call == CALL_DELIVERED) {
        turn->actions.acts |= TASK_ACT_PRESUME;
        announce(turn);
    } else if (observed->status >= 0 && turn->task->term != TASK_TERM_ASKING) {
        end_unwarned(turn);
    } else {
        report(turn, PART_NONE, REST_IDLE);
    }
}

static void step_holding(struct turn *turn)
{
    if (turn->observed->plan.receivers > 0) {
        announce(turn);
        return;
    }
    turn->actions.acts |= TASK_ACT_LET_GO;
    enter(turn, TASK_SEEKING);
}

static void step_announced(struct turn *turn)
{
    struct task *task = turn->task;
    if (turn->observed->unheard) {
        /* Unmarked, a program that saves and exits 0 would pass for finished. */
        task->unheard = true;
        turn->actions.acts |= TASK_ACT_SAY_UNHEARD | TASK_ACT_LET_GO;
        enter(turn, TASK_RUNNING);
    } else if (is_marked(turn, CX_MARK_HELD) || time_in_phase(turn) > PATIENCE_MS) {
        task->is_early |= !is_marked(turn, CX_MARK_HELD);
        if (task->call != CALL_DELIVERED)
            turn->actions.acts |= TASK_ACT_SIGNAL;
        enter(turn, TASK_SAVING);
    }
}

/* srun would take any other status for a failure, and might kill the tasks that are still saving.
 */
static void end_after_save(struct turn *turn)
{
    bool failed = tally_summary(&turn->observed->tally) == PART_FAILED;
    report_tally(turn);
    end_with(turn, W_EXITCODE(failed ? EXIT_FAILURE : EXIT_SUCCESS, 0));
}

static void step_saving(struct turn *turn)
{
    const struct task_observation *observed = turn->observed;
    if (observed->dismissed) {
        turn->actions.acts |= TASK_ACT_LET_GO;
        turn->task->call = CALL_BY_MARK;
        enter(turn, TASK_RUNNING);
    } else if (rest_is_final(rest_of(&observed->tally)) && observed->status >= 0 &&
               !is_marked(turn, CX_MARK_RELEASED)) {
        end_after_save(turn);
    } else {
        report_tally(turn);
    }
}

static void begin_closing(struct turn *turn)
{
    enum part part = PART_NONE;
    if (turn->task->phase == TASK_SAVING || turn->task->call == CALL_DELIVERED)
        part = PART_SAVING;
    if (turn->task->call == CALL_DELIVERED && turn->task->phase < TASK_HOLDING)
        turn->actions.acts |= TASK_ACT_PRESUME;
    report(turn, part, REST_IDLE);
    turn->actions.acts |= TASK_ACT_BEGIN_TEARDOWN | TASK_ACT_TEARDOWN;
    enter(turn, TASK_CLOSING);
}

/* The batch shepherd minds the job's deadline: when it ends, Slurm kills the step. */
static void step_closing(struct turn *turn)
{
    int64_t kill_wait_ms = turn->task->settings.kill_wait_ms;
    enum rest rest = rest_of(&turn->observed->tally);
    if (rest_is_final(rest)) {
        end_after_save(turn);
    } else if (time_in_phase(turn) > kill_wait_ms * 3 / 2 && rest != REST_WRITING) {
        turn->actions.acts |= TASK_ACT_KILL;
        enter(turn, TASK_KILLED);
    } else {
        report_tally(turn);
        turn->actions.acts |= TASK_ACT_TEARDOWN;
        turn->actions.urgency.late = time_in_phase(turn) > kill_wait_ms * 2 / 5;
    }
}

/* Slurm drains a node on which a step ends while the controller is out of reach. */
static void step_fenced(struct turn *turn)
{
    if (turn->task->term != TASK_TERM_NONE)
        end_with(turn, W_EXITCODE(EXIT_FAILURE, 0));
}

static int64_t choose_period(const struct turn *turn)
{
    const struct task *task = turn->task;
    int64_t now = turn->observed->now;
    if (task->phase == TASK_ANNOUNCED)
        return eager_wait(time_in_phase(turn), BUSY_MS);
    /* Just after it was woken, the marks may be another task's reading from just before. */
    if (now < task->woken_at + SEEK_MS)
        return eager_wait(now - task->woken_at, BUSY_MS);
    if (task->term == TASK_TERM_ASKING && task->phase != TASK_FENCED)
        return BUSY_MS;
    if (task->phase == TASK_SEEKING)
        return SEEK_MS;
    if (task->phase != TASK_RUNNING && task->phase != TASK_FENCED)
        return BUSY_MS;
    int64_t period_ms =
        task->term == TASK_TERM_KEPT || is_marked(turn, CX_MARK_ENDED) ? SEEK_MS : IDLE_MS;
    return now < task->settings.alert_at ? period_ms
                                         : eager_wait(now - task->settings.alert_at, period_ms);
}

/* All tasks of a node wake when the marks that they share have become too old. */
static void choose_wait(struct turn *turn, enum task_phase phase_before)
{
    const struct task_observation *observed = turn->observed;
    int64_t period_ms = choose_period(turn);
    int64_t alert_at = turn->task->settings.alert_at;
    int64_t wake_at = observed->now + period_ms;
    if (period_ms == IDLE_MS)
        wake_at = later(observed->marks_at + IDLE_MS, observed->now + SEEK_MS);
    if (observed->now < alert_at)
        wake_at = earlier(wake_at, alert_at);
    turn->actions.wait_ms = turn->task->phase == phase_before ? wake_at - observed->now : 0;
    turn->actions.age_ms = turn->task->phase == phase_before ? period_ms : BUSY_MS;
}

struct task_actions task_step(struct task *task, const struct task_observation *observation)
{
    static void (*const steps[])(struct turn *) = {
        [TASK_RUNNING] = step_running,  [TASK_SEEKING] = step_seeking,
        [TASK_HOLDING] = step_holding,  [TASK_ANNOUNCED] = step_announced,
        [TASK_SAVING] = step_saving,    [TASK_CLOSING] = step_closing,
        [TASK_KILLED] = end_after_save, [TASK_FENCED] = step_fenced,
    };
    struct turn turn = {task, observation, {0}};
    enum task_phase phase_before = task->phase;
    assert(phase_before != TASK_OVER);
    take_signals(&turn);
    if (observation->fenced && task->phase != TASK_FENCED) {
        turn.actions.acts |= TASK_ACT_KILL;
        enter(&turn, TASK_FENCED);
    } else if (task->phase >= TASK_CLOSING) {
        steps[task->phase](&turn);
    } else {
        follow_term(&turn);
        mind_end_after_term(&turn);
        if (is_marked(&turn, CX_MARK_CLOSED))
            begin_closing(&turn);
        else
            steps[task->phase](&turn);
    }
    choose_wait(&turn, phase_before);
    return turn.actions;
}
