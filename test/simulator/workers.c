/* The job's programs. They keep the truth about their work and about the checkpoint. */
#include "world.h"

#include <signal.h>
#include <sys/wait.h>

enum {
    SAVE_MS = 900,
    FLUSH_MS = 2600, /* for the reader of a pipe, after the program has exited */
};

int warning_signal(const struct world *world)
{
    return world->job->warns_by_term ? SIGTERM : SIGUSR1;
}

void worker_begin(struct world *world, struct worker *worker, enum habit habit, int64_t work_ms)
{
    *worker = (struct worker){.habit = habit, .next_at = NEVER, .status = -1};
    if (habit == HABIT_ABSENT)
        return;
    worker->activity = ACTIVITY_WORKING;
    worker->next_at = world->now + work_ms;
}

bool worker_is_alive(const struct worker *worker)
{
    return worker->activity != ACTIVITY_NONE && worker->activity != ACTIVITY_ENDED;
}

bool worker_takes(const struct world *world, const struct worker *worker, int signal)
{
    bool is_handled =
        signal == warning_signal(world) || (signal == SIGTERM && world->job->saves_on_term);
    return is_handled && worker_is_alive(worker) && worker->habit < HABIT_DEAF;
}

bool worker_writes(const struct worker *worker)
{
    return worker->activity == ACTIVITY_SAVING || worker->writer_end_at > 0;
}

static void tear(struct world *world, const struct site *site)
{
    if (site != &world->site && site->stage == STAGE_NONE)
        world->truth.torn_by_step = true;
    else
        world->truth.torn = true;
}

static void end(struct world *world, struct site *site, struct worker *worker, int status)
{
    if (worker->activity == ACTIVITY_SAVING && !worker->has_saved) {
        tear(world, site);
        /* A hold also follows the writers that are no parts. */
        site->torn |= site->stage != STAGE_NONE && !worker->is_part && !worker->told;
    }
    if (worker->writer_end_at > 0 && worker->habit != HABIT_CLOGS)
        worker->writer_end_at = world->now + FLUSH_MS;
    worker->activity = ACTIVITY_ENDED;
    worker->next_at = NEVER;
    worker->status = status;
    if (site != &world->site || worker->is_part || !world->script.alive)
        site->wake_at = world->now;
}

static void begin_save(struct world *world, struct worker *worker)
{
    worker->activity = ACTIVITY_SAVING;
    worker->next_at = worker->habit == HABIT_HANGS ? NEVER : world->now + SAVE_MS;
    if (worker->habit == HABIT_PIPES || worker->habit == HABIT_CLOGS)
        worker->writer_end_at = NEVER;
    world->truth.written_at = world->now;
}

void worker_signal(struct world *world, struct site *site, struct worker *worker, int signal)
{
    bool works_on = worker->habit == HABIT_FINISHES || worker->habit == HABIT_FOLLOWS;
    if (!worker_is_alive(worker))
        return;
    if (!worker_takes(world, worker, signal))
        end(world, site, worker, signal);
    else if (worker->activity == ACTIVITY_WORKING && !works_on)
        begin_save(world, worker);
}

/* To every process, so also to the readers of pipes. */
void workers_signal(struct world *world, struct site *site, int signal)
{
    for (struct worker *worker = site->workers; worker < site->workers + MAX_WORKERS; worker++) {
        if (worker_writes(worker))
            world->truth.written_at = world->now;
        if (worker->writer_end_at > 0) {
            worker->writer_end_at = 0;
            tear(world, site);
            site->torn |= site->stage != STAGE_NONE; /* a hold sees how a writer ends */
            site->orphan_failed |= !worker_is_alive(worker);
            if (worker_is_alive(worker))
                end(world, site, worker, SIGPIPE);
        }
        worker_signal(world, site, worker, signal);
    }
}

static void end_work(struct world *world, struct site *site, struct worker *worker)
{
    worker->has_finished = worker->habit != HABIT_CRASHES;
    if (worker->has_finished && worker->habit != HABIT_FOLLOWS) {
        world->done_is_new = true;
        world->done_here += site == &world->site;
    }
    end(world, site, worker, W_EXITCODE(worker->has_finished ? 0 : 1, 0));
}

static void end_save(struct world *world, struct site *site, struct worker *worker)
{
    worker->has_saved = worker->habit != HABIT_FAILS;
    if (worker->habit == HABIT_LINGERS) {
        worker->activity = ACTIVITY_LINGERING;
        worker->next_at = NEVER;
    } else if (worker->habit == HABIT_SAYS_SO) {
        end(world, site, worker, W_EXITCODE(CX_EXIT_AGAIN, 0));
    } else {
        end(world, site, worker, W_EXITCODE(worker->has_saved ? 0 : 1, 0));
    }
}

bool worker_hurry(struct world *world, struct worker *worker)
{
    if (worker->next_at == NEVER || !worker_is_alive(worker))
        return false;
    /* A shepherd gets one look at a save that fails, even where both have Slurm's signal at once.
     */
    worker->next_at = earlier(worker->next_at, world->now + (worker->habit == HABIT_FAILS));
    return true;
}

void workers_advance(struct world *world, struct site *site)
{
    for (struct worker *worker = site->workers; worker < site->workers + MAX_WORKERS; worker++) {
        if (worker_writes(worker))
            world->truth.written_at = world->now;
        if (worker->writer_end_at > 0 && world->now >= worker->writer_end_at) {
            worker->writer_end_at = 0;
            site->wake_at = world->now;
        }
        if (world->now < worker->next_at)
            continue;
        if (worker->activity == ACTIVITY_WORKING)
            end_work(world, site, worker);
        else if (worker->activity == ACTIVITY_SAVING)
            end_save(world, site, worker);
    }
}

int64_t workers_next(const struct site *site)
{
    int64_t next = NEVER;
    for (int i = 0; i < MAX_WORKERS; i++) {
        if (worker_is_alive(&site->workers[i]))
            next = earlier(next, site->workers[i].next_at);
        if (site->workers[i].writer_end_at > 0)
            next = earlier(next, site->workers[i].writer_end_at);
    }
    return next;
}

bool workers_are_gone(const struct site *site)
{
    for (int i = 0; i < MAX_WORKERS; i++)
        if (worker_is_alive(&site->workers[i]) || worker_writes(&site->workers[i]))
            return false;
    return true;
}
