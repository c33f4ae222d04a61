/* What is done to a job from outside. */
#include "world.h"

#include <assert.h>
#include <signal.h>
#include <stdio.h>

enum {
    CUT_LIMIT_MS = 12000,
    RAISE_MS = 40000,
    GRACE_MS = 12000,
};

const char *event_name(enum event event)
{
    static const char *const names[EVENTS] = {
        [EVENT_WARNING] = "a warning",
        [EVENT_PART_ENDS] = "the first part ends",
        [EVENT_LISTINGS_FAIL] = "all listings fail",
        [EVENT_SILENCE] = "the controller is silent",
        [EVENT_DEADLINE] = "the limit is cut",
        [EVENT_TERM_ONLY] = "just TERM",
        [EVENT_CANCEL] = "a cancel",
        [EVENT_REQUEUE] = "a requeue",
        [EVENT_PREEMPTION] = "a preemption",
        [EVENT_TIMEOUT] = "a timeout",
        [EVENT_STEP_WARNING] = "a warning to the step",
        [EVENT_STEP_TERM] = "just TERM to the step",
        [EVENT_LAST_PART_ENDS] = "the last part ends",
        [EVENT_MARKS_FAIL] = "listings of marks fail",
        [EVENT_REPORTS_FAIL] = "listings of reports fail",
        [EVENT_PROCESSES_FAIL] = "listings of processes fail",
        [EVENT_LIMIT_RAISED] = "the limit is raised",
        [EVENT_TASK_LOST] = "the last task is killed",
    };
    return names[event];
}

static void end_a_part(struct world *world, bool from_last)
{
    struct worker *workers[] = {&world->site.workers[0], &world->site.workers[1],
                                &world->ranks[0].site.workers[0], &world->ranks[1].site.workers[0]};
    for (size_t i = 0; i < CX_COUNT(workers); i++)
        if (worker_hurry(world, workers[from_last ? CX_COUNT(workers) - 1 - i : i]))
            return;
}

static bool runs_freely(const struct world *world)
{
    return world->slurm.answer.state == CX_SLURM_RUNNING && !world->slurm.answer.preempted;
}

static void move_limit(struct world *world, int64_t end_at)
{
    if (!runs_freely(world))
        return;
    world->slurm.end_at = end_at;
    world->slurm.questions.wanted_at = world->now; /* as if the next query were due */
}

/* In the grace time only the steps have TERM. */
static void preempt(struct world *world)
{
    if (!runs_freely(world))
        return;
    world->slurm.answer.preempted = true;
    world->slurm.end_at = world->now + GRACE_MS;
    slurm_signal_step(world, SIGTERM);
}

static void cancel(struct world *world)
{
    enum cx_slurm_state state = world->slurm.answer.state;
    if (state != CX_SLURM_RUNNING && state != CX_SLURM_PENDING)
        return;
    world->truth.cancelled = true;
    world->truth.cancelled_early = state == CX_SLURM_RUNNING && world->script.alive;
    slurm_end_job(world, CX_SLURM_CANCELLED);
    world->slurm.answer.state = CX_SLURM_CANCELLED;
}

/* Nobody can know what a task was doing whose shepherd is killed before the script is held. */
static void lose_task(struct world *world)
{
    struct truth before = world->truth;
    if (world->tasks == 0)
        return;
    task_kill(world, &world->ranks[world->tasks - 1]);
    if (!world->srun.is_member) {
        world->truth.torn = before.torn;
        world->truth.torn_by_step = before.torn_by_step;
    }
}

static void fail_listings(struct world *world, enum event event, int64_t until)
{
    if (event == EVENT_LISTINGS_FAIL || event == EVENT_MARKS_FAIL)
        world->marks_fail_until = until;
    if (event == EVENT_LISTINGS_FAIL || event == EVENT_REPORTS_FAIL)
        world->reports_fail_until = until;
    if (event == EVENT_LISTINGS_FAIL || event == EVENT_PROCESSES_FAIL)
        world->processes_fail_until = until;
}

/* Slurm signals only a job that is running. */
static void send_signal(struct world *world, enum event event)
{
    bool is_term = event == EVENT_TERM_ONLY || event == EVENT_STEP_TERM;
    int signal = is_term ? SIGTERM : warning_signal(world);
    if (world->slurm.answer.state != CX_SLURM_RUNNING)
        return;
    if (event == EVENT_STEP_WARNING || event == EVENT_STEP_TERM) {
        slurm_signal_step(world, signal);
        return;
    }
    /* scancel --batch reaches the shepherd alone, in every release. */
    world->site.term |= is_term;
    world->site.request |= !is_term;
    world->site.wake_at = world->now;
}

static void happen(struct world *world, struct happening happening)
{
    switch (happening.event) {
    case EVENT_WARNING:
    case EVENT_TERM_ONLY:
    case EVENT_STEP_WARNING:
    case EVENT_STEP_TERM:
        send_signal(world, happening.event);
        break;
    case EVENT_PART_ENDS:
    case EVENT_LAST_PART_ENDS:
        end_a_part(world, happening.event == EVENT_LAST_PART_ENDS);
        break;
    case EVENT_SILENCE:
        world->slurm.silent_until = world->now + happening.lasts_ms;
        break;
    case EVENT_DEADLINE:
        move_limit(world, earlier(world->slurm.end_at, world->now + CUT_LIMIT_MS));
        break;
    case EVENT_LIMIT_RAISED:
        move_limit(world, earlier(world->slurm.end_at, NEVER - RAISE_MS) + RAISE_MS);
        break;
    case EVENT_CANCEL:
        cancel(world);
        break;
    case EVENT_REQUEUE:
        slurm_end_job(world, CX_SLURM_PENDING);
        break;
    case EVENT_TIMEOUT:
        slurm_end_job(world, CX_SLURM_TIMEOUT);
        break;
    case EVENT_PREEMPTION:
        preempt(world);
        break;
    case EVENT_TASK_LOST:
        lose_task(world);
        break;
    default:
        fail_listings(world, happening.event, world->now + happening.lasts_ms);
    }
}

void world_undergo(struct world *world, struct happening happening)
{
    assert(world->events < MAX_EVENTS);
    world_run(world, world->now + happening.after_ms);
    if (world->over)
        return;
    if (world->traces)
        printf("%7lld %s\n", (long long)world->now, event_name(happening.event));
    world->history[world->events++] = happening;
    happen(world, happening);
    script_advance(world);
}
