/* The batch shepherd's loop: what each signal, mark and answer of the controller leads to. */
#include "shepherd/attempt.h"

#include "base/duration.h"
#include "format/fields.h"
#include "format/marks.h"
#include "shepherd/programs.h"
#include "support/say.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    IDLE_MS = 4000,  /* between looks at the work directory; an old attempt lives this long */
    STEPS_MS = 1000, /* the same where tasks may have something to tell */
    SEEK_MS = 250,
    SAVE_MS = 100,
    PRUNE_MS = 30000,
    INQUIRY_MS = 4000,     /* for the controller to say what a TERM means */
    LAST_CHANCE_MS = 1000, /* for a script that has requeued itself to exit */
    CANCEL_MS = 5000,
    ABORT_MS = 120000,
    BEFORE_KILL_MS = 1500, /* to write the notes before Slurm's KILL */
};

int64_t last_moment(const struct attempt *attempt)
{
    if (attempt->term_at == NEVER)
        return limit_schedule(&attempt->limit, attempt->save.due_at).give_up_at;
    return attempt->term_at + cx_fields_number(&attempt->facts, "kill_wait") * 1000 -
           BEFORE_KILL_MS;
}

/* If a job ends by itself on a node that is cut off, slurmd goes on remembering it, and drains the
 * node for a duplicate when a later attempt comes there. So we stay, alone, until the node is back
 * and Slurm ends us; or until it is clear that it will not. */
static void await_abort(struct attempt *attempt)
{
    struct limit *limit = &attempt->limit;
    int64_t fenced_at = limit_ask(limit);
    while (!attempt->got_term) {
        limit_update(limit, NEVER);
        bool answered = limit->answered_at >= fenced_at;
        if (answered && (limit->slurm.state == CX_SLURM_RUNNING ||
                         cx_wall_ms() > limit->answered_at + ABORT_MS))
            return;
        attempt->got_term = family_wait(&attempt->family, IDLE_MS).term;
    }
}

static void check_fence(struct attempt *attempt)
{
    if (!attempt->limit.slurm.superseded && !cx_place_is_fenced(&attempt->place))
        return;
    family_dismiss(&attempt->family, HELPER_HASHER);
    family_kill(&attempt->family);
    cx_say("attempt %d on %s ends here: a later attempt has taken over.", attempt->place.attempt,
           attempt->place.node);
    await_abort(attempt);
    _exit(EXIT_FAILURE);
}

static void inquire(struct attempt *attempt)
{
    if (attempt->inquiry_at == NEVER)
        attempt->inquiry_at = limit_ask(&attempt->limit);
}

static void take_events(struct attempt *attempt, const struct events *events)
{
    if (events->term && attempt->term_at == NEVER) {
        attempt->got_term = attempt->term_unanswered = true;
        attempt->inquiry_at = limit_ask(&attempt->limit);
        save_on_term(attempt);
    }
    if (events->request)
        save_request(attempt, CX_CAUSE_REQUESTED);
    if (events->doorbell)
        limit_ask(&attempt->limit);
    if (events->resumed)
        warning_signal_shells(&attempt->warning, SIGSTOP);
}

void attend(struct attempt *attempt, int64_t timeout_ms)
{
    int64_t until_due = limit_next_event(&attempt->limit, attempt->save.due_at) - cx_wall_ms();
    struct events events =
        family_wait(&attempt->family, until_due < timeout_ms ? until_due : timeout_ms);
    take_events(attempt, &events);
    limit_update(&attempt->limit, attempt->save.due_at);
    check_fence(attempt);
}

void terminate(struct attempt *attempt, int64_t grace_ms)
{
    cx_mark_set(attempt->place.own, CX_MARK_TERMINATED);
    warning_release(&attempt->warning);
    attempt->phase = PHASE_TERMINATING;
    attempt->kill_at = grace_ms == NEVER ? NEVER : cx_wall_ms() + grace_ms;
    family_list(&attempt->family, &attempt->doomed);
    tree_describe(&attempt->doomed, SIGTERM);
    if (!attempt->family.broadcast || attempt->term_at == NEVER)
        family_signal_child(&attempt->family, SIGTERM);
    attempt->got_term = true;
}

/* A trap may take its time to clean up, but not the program that was cancelled. */
static bool programs_linger(const struct attempt *attempt)
{
    for (int i = 0; i < attempt->doomed.count; i++) {
        const struct process *process = &attempt->doomed.items[i];
        if (kind_of(process) != KIND_SHELL && process_is_alive(process->pid, process->start, NULL))
            return true;
    }
    return attempt->term_at == NEVER; /* no KILL from Slurm will follow */
}

static void answer_slurms_term(struct attempt *attempt)
{
    const struct cx_answer *slurm = &attempt->limit.slurm;
    bool heard = attempt->limit.answered_at >= attempt->inquiry_at;
    if (heard && slurm->state == CX_SLURM_RUNNING) {
        /* scancel --signal=TERM, and no KILL will follow. */
        attempt->save.delivered = false;
        if (attempt->place.spec.signal == SIGTERM) {
            attempt->got_term = false;
            save_request(attempt, CX_CAUSE_REQUESTED);
        } else {
            cx_mark_set(attempt->place.own, CX_MARK_TERMINATED);
            family_signal_child(&attempt->family, SIGTERM);
        }
        return;
    }
    attempt->term_at = attempt->inquiry_at;
    if (slurm->state == CX_SLURM_CANCELLED)
        return;
    if (slurm->preempted || slurm->state == CX_SLURM_PREEMPTED)
        save_request(attempt, CX_CAUSE_PREEMPTED);
    else
        save_request(attempt,
                     slurm->state == CX_SLURM_TIMEOUT ? CX_CAUSE_TIME_LIMIT : CX_CAUSE_REQUEUED);
}

/* One that the controller does not explain may be a preemption, so it is safer to save. */
static bool tasks_term_warns(const struct attempt *attempt)
{
    return attempt->limit.answered_at < attempt->inquiry_at ||
           (attempt->place.spec.signal == SIGTERM && !attempt->limit.slurm.preempted &&
            !cx_marked(attempt->marks, CX_MARK_TERMINATED));
}

static void answer_inquiry(struct attempt *attempt)
{
    if (attempt->inquiry_at == NEVER ||
        !limit_knows(&attempt->limit, attempt->inquiry_at, INQUIRY_MS))
        return;
    enum cx_slurm_state state = attempt->limit.slurm.state;
    if (attempt->term_unanswered)
        answer_slurms_term(attempt);
    else if (state != CX_SLURM_RUNNING && cx_wall_ms() < attempt->inquiry_at + INQUIRY_MS)
        return; /* Slurm has told the tasks, and our own TERM is on its way */
    else if (tasks_term_warns(attempt))
        save_request(attempt, CX_CAUSE_REQUESTED);
    attempt->term_unanswered = false;
    attempt->inquiry_at = NEVER;
}

/* Also where the answer came too late to keep the TERM from being taken for a warning. */
static void obey_cancel(struct attempt *attempt)
{
    if (attempt->term_at == NEVER || attempt->limit.slurm.state != CX_SLURM_CANCELLED)
        return;
    if (attempt->phase == PHASE_SAVING)
        save_abandon(attempt, "when the job was cancelled");
    else if (attempt->phase < PHASE_TERMINATING)
        terminate(attempt, CANCEL_MS);
}

static void read_marks(struct attempt *attempt)
{
    attempt->marks = cx_marks_read(attempt->place.own);
    if (cx_marked(attempt->marks, CX_MARK_RING) && attempt->term_at == NEVER)
        inquire(attempt);
}

static void watch_the_clock(struct attempt *attempt)
{
    struct schedule schedule = limit_schedule(&attempt->limit, attempt->save.due_at);
    struct save_state *save = &attempt->save;
    bool tasks_warned = cx_marked(attempt->marks, CX_MARK_WARNED);
    if (attempt->limit.slurm.preempted && attempt->limit.slurm.state == CX_SLURM_RUNNING) {
        save_request(attempt, CX_CAUSE_PREEMPTED);
    } else if (attempt->phase == PHASE_RUNNING &&
               limit_has_come(&attempt->limit, schedule.warn_at)) {
        save_request(attempt, CX_CAUSE_TIME_LIMIT);
    } else if (attempt->phase == PHASE_RUNNING && tasks_warned) {
        save_request(attempt, CX_CAUSE_REQUESTED); /* Slurm has told only the tasks */
    } else if (attempt->phase == PHASE_SEEKING && save->cause == CX_CAUSE_TIME_LIMIT &&
               attempt->term_at == NEVER && cx_wall_ms() < schedule.warn_at && !tasks_warned) {
        /* The limit was raised before anybody was warned. */
        cx_mark_clear(attempt->place.own, CX_MARK_WARN);
        attempt->phase = PHASE_RUNNING;
        *save = (struct save_state){.cause = CX_CAUSE_UNKNOWN, .due_at = NEVER};
    }
}

/* With nobody to warn, a requeue pays only if the next attempt need not start from nothing. */
static void act_unwarned(struct attempt *attempt)
{
    if (attempt->term_at != NEVER) {
        bool had_its_chance = cx_wall_ms() > attempt->term_at + LAST_CHANCE_MS &&
                              (attempt->phase == PHASE_SPENT || save_seeking_is_settled(attempt));
        if (had_its_chance || cx_wall_ms() > last_moment(attempt) - 2 * LAST_CHANCE_MS)
            terminate(attempt, NEVER);
        return;
    }
    if (!limit_has_come(&attempt->limit, last_moment(attempt)) ||
        attempt->gave_up_at == last_moment(attempt))
        return;
    attempt->gave_up_at = last_moment(attempt);
    if (!progress_measure(attempt).any) {
        cx_say("the time limit is near, and with no checkpoint or stage a requeue would only start "
               "over. The job runs until Slurm ends it.");
        return;
    }
    cx_say("the time limit is near: ending this attempt, to go on from its checkpoints or stages.");
    cx_mark_set(attempt->place.own, CX_MARK_TERMINATED);
    family_kill(&attempt->family);
    attempt->save.cause = CX_CAUSE_TIME_LIMIT;
    attempt->again = true;
    attempt->phase = PHASE_OVER;
}

static void follow_termination(struct attempt *attempt)
{
    int64_t now = cx_wall_ms();
    bool slurm_kills_soon = attempt->term_at != NEVER && now > last_moment(attempt);
    if (slurm_kills_soon || (now > attempt->kill_at && programs_linger(attempt)))
        family_kill(&attempt->family);
}

static void decide(struct attempt *attempt)
{
    answer_inquiry(attempt);
    /* Until we know, a TERM may be a cancel, which is not to be met with a warning. */
    if (attempt->term_unanswered)
        return;
    obey_cancel(attempt);
    if (attempt->phase < PHASE_TERMINATING)
        watch_the_clock(attempt);
    if (attempt->phase == PHASE_SEEKING)
        save_seek(attempt);
    if (attempt->phase == PHASE_SAVING)
        save_follow(attempt);
    /* The tasks take the missing mark as the answer, so it goes only after the others are set. */
    if (attempt->inquiry_at == NEVER && cx_marked(attempt->marks, CX_MARK_RING))
        cx_mark_clear(attempt->place.own, CX_MARK_RING);

    if (attempt->phase == PHASE_SAVING && limit_has_come(&attempt->limit, last_moment(attempt)))
        save_abandon(attempt, attempt->term_at == NEVER ? "shortly before the time limit"
                                                        : "when Slurm was about to kill the job");
    if ((attempt->phase == PHASE_SEEKING || attempt->phase == PHASE_SPENT) &&
        attempt->family.status < 0)
        act_unwarned(attempt);
    if (attempt->phase != PHASE_SAVING && attempt->phase < PHASE_TERMINATING &&
        attempt->term_at == NEVER && attempt->family.status < 0)
        stall_watch(attempt);
    if (attempt->phase == PHASE_TERMINATING)
        follow_termination(attempt);
}

static int64_t period(const struct attempt *attempt)
{
    if (attempt->phase == PHASE_SAVING || attempt->inquiry_at != NEVER || attempt->term_at != NEVER)
        return SAVE_MS;
    if (attempt->phase == PHASE_SEEKING)
        return cx_wall_ms() < attempt->save.due_at + 15000 ? SEEK_MS : STEPS_MS;
    bool attentive = cx_marked(attempt->marks, CX_MARK_STEPS) || attempt->place.spec.stall > 0 ||
                     attempt->phase == PHASE_TERMINATING;
    return attentive ? STEPS_MS : IDLE_MS;
}

static bool is_over(const struct attempt *attempt)
{
    if (attempt->phase == PHASE_OVER)
        return true;
    return attempt->family.status >= 0 && attempt->phase != PHASE_SAVING &&
           !attempt->term_unanswered;
}

void supervise(struct attempt *attempt)
{
    int64_t prune_at = attempt->place.attempt > 0 ? 0 : cx_monotonic_ms() + PRUNE_MS;
    while (!is_over(attempt)) {
        if (cx_monotonic_ms() >= prune_at) {
            progress_prune(attempt);
            prune_at = cx_monotonic_ms() + PRUNE_MS;
        }
        attend(attempt, period(attempt));
        read_marks(attempt);
        decide(attempt);
    }
}
