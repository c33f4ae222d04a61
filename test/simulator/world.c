/* The clock: it goes from one moment at which something happens to the next. */
#include "world.h"

enum {
    WORK_MS = 9000,
    STAGGER_MS = 700, /* between the ends of programs */
    LAUNCH_MS = 150,  /* between the starts of tasks */
    FIRST_LOOK_MS = 1000,
    MAX_TURNS = 200,
};

static int64_t work_ms(const struct job *job, int64_t place)
{
    return job->endless ? NEVER / 2 : WORK_MS + place * STAGGER_MS;
}

static int64_t alert_at(const struct world *world)
{
    return world->slurm.end_at - LEAD_MS;
}

static void begin_rank(struct world *world, int index)
{
    const struct job *job = world->job;
    struct rank *rank = &world->ranks[index];
    rank->start_at = world->now + (int64_t)(index + 1) * LAUNCH_MS;
    rank->site.wake_at = rank->start_at;
    rank->alive = true;
    rank->report = (struct report){.srun = "7-1", .task = index, .tasks = world->tasks};
    rank->task.settings = (struct task_settings){.signal = warning_signal(world),
                                                 .broadcast = job->broadcast,
                                                 .kill_wait_ms = KILL_WAIT_MS,
                                                 .alert_at = alert_at(world)};
    worker_begin(world, &rank->site.workers[0], job->ranks[index],
                 work_ms(job, MAX_WORKERS + index));
}

void world_begin(struct world *world, const struct job *job)
{
    *world = (struct world){.job = job, .now = START_MS, .hashed_at = NEVER};
    while (world->tasks < MAX_TASKS && job->ranks[world->tasks] != HABIT_ABSENT)
        world->tasks++;
    slurm_begin(world);
    for (int i = 0; i < MAX_WORKERS; i++)
        worker_begin(world, &world->site.workers[i], job->local[i], work_ms(job, i));
    for (int i = 0; i < world->tasks; i++)
        begin_rank(world, i);
    world->script = (struct runner){.alive = true, .status = -1, .end_at = NEVER};
    world->srun = (struct runner){.alive = world->tasks > 0, .status = -1, .end_at = NEVER};
    world->site.wake_at = world->now + FIRST_LOOK_MS;

    struct batch_settings settings = {.signal = warning_signal(world),
                                      .broadcast = job->broadcast,
                                      .kill_wait_ms = KILL_WAIT_MS,
                                      .requeueable = true,
                                      .is_frugal = job->frugal,
                                      .alert_at = alert_at(world),
                                      .one_node = world->tasks == 0,
                                      .script.launches = world->tasks > 0};
    batch_init(&world->batch, &settings, world->now);
}

static int64_t next_moment(const struct world *world)
{
    int64_t next = earlier(slurm_next(world), earlier(world->script.end_at, world->srun.end_at));
    next = earlier(next, earlier(world->site.wake_at, workers_next(&world->site)));
    for (int i = 0; i < world->tasks; i++) {
        const struct rank *rank = &world->ranks[i];
        if (rank->alive)
            next = earlier(next, later(rank->start_at, rank->site.wake_at));
        next = earlier(next, workers_next(&rank->site));
    }
    return later(next, world->now);
}

/* When the batch step has ended, Slurm kills what is left and runs the notary. */
static void end_attempt(struct world *world)
{
    site_kill(world, &world->site);
    for (int i = 0; i < world->tasks; i++)
        task_kill(world, &world->ranks[i]);
    notary_run(world);
    world->over = true;
}

static void advance(struct world *world)
{
    workers_advance(world, &world->site);
    for (int i = 0; i < world->tasks; i++)
        workers_advance(world, &world->ranks[i].site);
    script_advance(world);
    slurm_advance(world);
    if (world->now >= world->site.wake_at)
        batch_turn(world);
    for (int i = 0; i < world->tasks; i++) {
        struct rank *rank = &world->ranks[i];
        if (rank->alive && world->now >= later(rank->start_at, rank->site.wake_at))
            task_turn(world, rank);
    }
    script_advance(world);
}

void world_run(struct world *world, int64_t until)
{
    while (!world->over) {
        int64_t next = next_moment(world);
        world->turns = next > world->now ? 0 : world->turns + 1;
        world->now = earlier(next, until);
        /* An event comes before all else that is due at its moment. */
        if (next >= until)
            return;
        world->truth.overran = world->now >= world->slurm.kill_at || world->turns > MAX_TURNS;
        if (!world->truth.overran)
            advance(world);
        if (world->truth.overran || world->batch.phase == BATCH_OVER)
            end_attempt(world);
    }
}

void world_finish(struct world *world)
{
    world_run(world, NEVER);
}
