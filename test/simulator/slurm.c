/* The controller, its signals, and the batch shepherd's line to it as os/controller.c keeps it. */
#include "world.h"

#include <signal.h>

enum {
    LIMIT_MS = 45000,
    REPLY_MS = 30,
    GIVE_UP_MS = 9000, /* on a controller that is silent */
};

void slurm_begin(struct world *world)
{
    world->slurm = (struct slurm){
        .answer = {.state = CX_SLURM_RUNNING, .limit = LIMIT_MS / 1000},
        .end_at = world->now + LIMIT_MS,
        .kill_at = NEVER,
        .questions = {.is_frugal = world->job->frugal, .is_exact = true, .warn = LEAD_MS / 1000},
        .reply_at = NEVER,
        .wake_at = NEVER,
    };
    questions_begin(&world->slurm.questions, world->now, world->slurm.end_at, LIMIT_MS / 1000);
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
    struct schedule schedule = {NEVER, NEVER, NEVER};
    if (!term_ends_job(world->batch.evidence.term))
        schedule = batch_schedule(&world->batch, &slurm->questions.view);
    return questions_next(&slurm->questions, &schedule);
}

/* The answer is that of the query's start, so it can be out of date when it comes. */
static void ask(struct world *world)
{
    struct slurm *slurm = &world->slurm;
    questions_ask(&slurm->questions, world->now);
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
    slurm->reply_at = NEVER;
    world->site.wake_at = world->now;
    questions_hear(&slurm->questions, &slurm->reply, earlier(slurm->reply.end, NEVER / 2));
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
    if (world->now >= slurm->questions.backstop_at)
        world->site.wake_at = world->now;
    questions_advance(&slurm->questions, world->now);
}

int64_t slurm_next(const struct world *world)
{
    const struct slurm *slurm = &world->slurm;
    int64_t line_at = slurm->reply_at == NEVER ? next_query(world) : slurm->reply_at;
    line_at = earlier(line_at, slurm->questions.backstop_at);
    return earlier(earlier(slurm->end_at, slurm->kill_at), earlier(slurm->wake_at, line_at));
}
