/* The controller, its signals, and the batch shepherd's line to it as os/controller.c keeps it. */
#include "world.h"

#include <signal.h>

enum {
    LIMIT_MS = 45000,
    FIRST_QUERY_MS = 2000,
    RETRY_MS = 4000,
    PERIOD_MS = 400000,
    REPLY_MS = 30,
    GIVE_UP_MS = 9000, /* on a controller that is silent */
    CHECK_MS = 2500,
};

void slurm_begin(struct world *world)
{
    world->slurm = (struct slurm){
        .answer = {.state = CX_SLURM_RUNNING, .limit = LIMIT_MS / 1000},
        .end_at = world->now + LIMIT_MS,
        .kill_at = NEVER,
        .view = {.answer.limit = -1, .end_at = NEVER, .lead_ms = LEAD_MS},
        .wanted_at = world->now + FIRST_QUERY_MS,
        .reply_at = NEVER,
        .wake_at = NEVER,
    };
}

bool slurm_is_silent(const struct world *world)
{
    return world->now < world->slurm.silent_until;
}

static void signal_site(struct world *world, struct site *site, int signal)
{
    site->term |= signal == SIGTERM;
    site->request |= signal == SIGUSR1;
    site->woken |= signal == SIGURG;
    site->wake_at = world->now;
    if (world->job->broadcast && signal != SIGURG)
        workers_signal(world, site, signal);
}

static void signal_batch(struct world *world, int signal)
{
    signal_site(world, &world->site, signal);
    if (world->job->broadcast)
        script_signal(world, signal);
}

void slurm_signal_step(struct world *world, int signal)
{
    for (int i = 0; i < world->tasks; i++)
        if (world->ranks[i].alive)
            signal_site(world, &world->ranks[i].site, signal);
}

void slurm_end_job(struct world *world, enum cx_slurm_state state)
{
    if (world->slurm.answer.state != CX_SLURM_RUNNING)
        return;
    world->slurm.answer.state = state;
    world->slurm.end_at = NEVER;
    world->slurm.kill_at = world->now + KILL_WAIT_MS;
    world->truth.requeues += state == CX_SLURM_PENDING;
    slurm_signal_step(world, SIGTERM);
    signal_batch(world, SIGTERM);
}

static int64_t next_query(const struct world *world)
{
    const struct slurm *slurm = &world->slurm;
    if (slurm->wanted_at != NEVER)
        return slurm->wanted_at;
    struct schedule schedule = {NEVER, NEVER, NEVER};
    if (!term_ends_job(world->batch.evidence.term))
        schedule = batch_schedule(&world->batch, &slurm->view);
    bool never_answered = slurm->view.answer.state == CX_SLURM_UNASKED;
    return schedule_next_query(&schedule, slurm->asked_at, never_answered ? RETRY_MS : PERIOD_MS);
}

/* The answer is that of the query's start, so it can be out of date when it comes. */
static void ask(struct world *world)
{
    struct slurm *slurm = &world->slurm;
    slurm->asked_at = world->now;
    slurm->wanted_at = NEVER;
    slurm->reply = slurm->answer;
    slurm->reply.end = slurm->end_at;
    slurm->reply_at = world->now + REPLY_MS;
    if (slurm_is_silent(world)) {
        slurm->reply.state = CX_SLURM_UNREACHABLE;
        slurm->reply_at = earlier(slurm->silent_until, world->now + GIVE_UP_MS);
    }
}

static void hear(struct world *world)
{
    struct slurm *slurm = &world->slurm;
    struct controller_view *view = &slurm->view;
    slurm->reply_at = NEVER;
    view->heard_at = slurm->asked_at;
    world->site.wake_at = world->now;
    if (slurm->reply.state == CX_SLURM_UNREACHABLE)
        return;
    bool is_limited = slurm->reply.state == CX_SLURM_RUNNING && !slurm->reply.preempted;
    view->answer = slurm->reply;
    view->answered_at = slurm->asked_at;
    view->grace_end_at = earlier(slurm->reply.end, NEVER / 2);
    view->end_at = is_limited ? slurm->reply.end : NEVER;
}

void slurm_advance(struct world *world)
{
    struct slurm *slurm = &world->slurm;
    if (world->now >= slurm->end_at)
        slurm_end_job(world, slurm->answer.preempted ? CX_SLURM_PENDING : CX_SLURM_TIMEOUT);
    if (world->now >= slurm->wake_at) {
        slurm->wake_at = NEVER;
        if (!slurm_is_silent(world) && slurm->answer.state == CX_SLURM_RUNNING)
            slurm_signal_step(world, SIGURG);
    }
    if (world->now >= slurm->reply_at)
        hear(world);
    if (slurm->reply_at == NEVER && world->now >= next_query(world))
        ask(world);
    slurm->view.checking = slurm->reply_at != NEVER && world->now <= slurm->asked_at + CHECK_MS;
}

int64_t slurm_next(const struct world *world)
{
    const struct slurm *slurm = &world->slurm;
    int64_t line_at = slurm->reply_at == NEVER ? next_query(world) : slurm->reply_at;
    return earlier(earlier(slurm->end_at, slurm->kill_at), earlier(slurm->wake_at, line_at));
}
