#include "core/batch_turn.h"

#include <assert.h>

enum {
    BEFORE_KILL_MS = 1500, /* to write the notes before Slurm's KILL */
    LEAST_TEARDOWN_MS = 1000,
    STEPS_MS = 1000, /* between looks where tasks may have something to tell */
    SEEK_MS = 250,
    EAGER_SEEK_MS = 15000,
    DRAIN_MS = 20,
};

void batch_init(struct batch *batch, const struct batch_settings *settings, int64_t now)
{
    *batch = (struct batch){
        .settings = *settings,
        .started_at = now,
        .phase_at = now,
        .inquiry_at = NEVER,
        .warning = {.due_at = NEVER},
        .writer_lost_at = NEVER,
        .tasks_over_at = NEVER,
        .gone_at = NEVER,
        .evidence = {.cause = CX_CAUSE_UNKNOWN, .lacked_rank = settings->lacked_rank},
    };
}

struct schedule batch_schedule(const struct batch *batch, const struct controller_view *slurm)
{
    if (!term_ends_job(batch->evidence.term))
        return schedule_make(slurm->end_at, slurm->lead_ms, batch->warning.due_at);
    int64_t kill_wait_ms = batch->settings.kill_wait_ms;
    int64_t kill_at = batch->term_at + kill_wait_ms - BEFORE_KILL_MS;
    return (struct schedule){batch->term_at, kill_at - later(LEAST_TEARDOWN_MS, kill_wait_ms / 8),
                             kill_at};
}

static unsigned looks_while_running(const struct turn *turn)
{
    unsigned looks = LOOK_WORK;
    if (turn->batch->settings.watches_stall)
        looks |= LOOK_STALL;
    return looks;
}

static unsigned choose_looks(const struct turn *turn)
{
    switch (turn->batch->phase) {
    case BATCH_RUNNING:
        return looks_while_running(turn);
    case BATCH_SEEKING:
        return looks_while_running(turn) | LOOK_PLAN | LOOK_REPORTS;
    case BATCH_HOLDING:
        return LOOK_PLAN | LOOK_WORK;
    case BATCH_SAVING:
        return LOOK_PARTS | LOOK_REPORTS | LOOK_CHANGES | LOOK_CLAIMS;
    case BATCH_RELEASED:
        return looks_while_running(turn) | LOOK_REPORTS;
    case BATCH_CLOSING:
        return LOOK_PARTS | LOOK_REPORTS;
    case BATCH_DRAINING:
        return LOOK_LEFTOVERS | LOOK_WORK;
    case BATCH_GATHERING:
        return LOOK_PARTS | LOOK_REPORTS | LOOK_END;
    default:
        return 0;
    }
}

static int64_t choose_period(const struct turn *turn)
{
    const struct batch *batch = turn->batch;
    bool attentive = is_marked(turn, CX_MARK_STEPS) || batch->settings.watches_stall;
    int64_t sought_ms = turn->observed->now - batch->warning.due_at;
    if (batch->inquiry_at != NEVER || batch->evidence.term == TERM_ASKING ||
        term_ends_job(batch->evidence.term))
        return BUSY_MS;
    switch (batch->phase) {
    case BATCH_RUNNING:
    case BATCH_RELEASED:
        return attentive ? STEPS_MS : IDLE_MS;
    case BATCH_SEEKING:
        if (sought_ms >= EAGER_SEEK_MS)
            return STEPS_MS;
        return is_marked(turn, CX_MARK_WARN) || turn->actions.set_marks
                   ? eager_wait(sought_ms, SEEK_MS)
                   : SEEK_MS;
    case BATCH_DRAINING:
        return later(DRAIN_MS, earlier(time_in_phase(turn) / 8, STEPS_MS));
    case BATCH_HASHING:
        return STEPS_MS;
    case BATCH_CONCLUDED:
    case BATCH_FENCED:
        return IDLE_MS;
    default:
        return BUSY_MS;
    }
}

static int64_t choose_wait(const struct turn *turn, enum batch_phase phase_before)
{
    if (turn->batch->phase != phase_before)
        return 0;
    int64_t wait_ms = choose_period(turn);
    struct schedule schedule = schedule_of(turn);
    const int64_t moments[] = {schedule.warn_at, schedule.give_up_at, schedule.kill_at};
    for (size_t i = 0; i < CX_COUNT(moments); i++)
        if (moments[i] > turn->observed->now)
            wait_ms = earlier(wait_ms, moments[i] - turn->observed->now);
    return wait_ms;
}

/* What fails once Slurm has begun to end the job is Slurm's doing, but may have been saving. */
static void note_work(const struct turn *turn)
{
    struct evidence *evidence = &turn->batch->evidence;
    const struct observation *observed = turn->observed;
    bool is_ending =
        observed->term || evidence->term == TERM_ASKING || term_ends_job(evidence->term);
    if (!has_seen(turn, LOOK_WORK) || evidence->work > WORK_SOUND)
        return;
    if (!is_ending || observed->work == WORK_SOUND)
        evidence->work = observed->work;
    else if (observed->term || !turn->batch->settings.broadcast)
        evidence->unjudged = true;
}

static bool is_idle(const struct batch *batch)
{
    bool is_running = batch->phase == BATCH_RUNNING || batch->phase == BATCH_RELEASED;
    return is_running && batch->inquiry_at == NEVER && batch->evidence.term == TERM_NONE;
}

struct actions batch_step(struct batch *batch, const struct observation *observation)
{
    struct turn turn = {batch, observation, {0}};
    enum batch_phase phase_before = batch->phase;
    assert(phase_before != BATCH_OVER);
    note_work(&turn);
    if (observation->fenced && batch->phase != BATCH_FENCED) {
        end_by_fence(&turn);
    } else {
        term_follow(&turn);
        if (batch->phase >= BATCH_CLOSING)
            end_step(&turn);
        else if (batch->evidence.term != TERM_ASKING) /* a cancel is not met with a warning */
            warning_step(&turn);
    }
    turn.actions.looks |= choose_looks(&turn);
    turn.actions.wait_ms = choose_wait(&turn, phase_before);
    turn.actions.is_idle = is_idle(batch) && batch->phase == phase_before;
    return turn.actions;
}
