/* The batch script and its srun. Like a real one, it goes on whatever its programs exit with. */
#include "world.h"

#include <signal.h>
#include <sys/wait.h>

enum {
    LAST_COMMAND_MS = 400,
    SRUN_EXIT_MS = 50,
};

static void end(struct world *world, struct runner *runner, int status)
{
    runner->alive = false;
    runner->status = status;
    runner->end_at = NEVER;
    if (runner == &world->script || runner->is_member || !world->script.alive)
        world->site.wake_at = world->now;
}

void script_signal(struct world *world, int signal)
{
    if (world->script.alive && !(signal == SIGTERM && world->job->shrugs))
        end(world, &world->script, signal);
}

/* Its tasks outlive it, until Slurm kills them. */
void srun_kill(struct world *world)
{
    if (world->srun.alive)
        end(world, &world->srun, SIGKILL);
}

static void advance_srun(struct world *world)
{
    int status = 0;
    for (int i = 0; i < world->tasks; i++) {
        if (world->ranks[i].alive)
            return;
        if (world->ranks[i].task.status != 0)
            status = W_EXITCODE(1, 0);
    }
    world->srun.end_at = earlier(world->srun.end_at, world->now + SRUN_EXIT_MS);
    if (world->now >= world->srun.end_at)
        end(world, &world->srun, status);
}

/* The watch reports each failure that the script reaps. Returns whether nothing is left. */
static bool reap(struct world *world)
{
    bool is_idle = !world->srun.alive;
    world->failure_reported |= world->srun.status > 0;
    for (int i = 0; i < MAX_WORKERS; i++) {
        const struct worker *worker = &world->site.workers[i];
        is_idle &= !worker_is_alive(worker);
        world->failure_reported |= worker->status > 0;
    }
    if (world->failure_reported)
        world->marks |= 1 << CX_MARK_EXITS;
    return is_idle;
}

void script_advance(struct world *world)
{
    struct runner *script = &world->script;
    if (world->srun.alive)
        advance_srun(world);
    if (!script->alive || script->is_member || !reap(world)) {
        script->end_at = NEVER;
        return;
    }
    script->end_at = earlier(script->end_at, world->now + LAST_COMMAND_MS);
    if (world->now >= script->end_at) {
        world->truth.script_finished = true;
        end(world, script, 0);
    }
}
