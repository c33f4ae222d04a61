/* What must hold at the end of every run: what the product has said, against the truth. */
#include "world.h"

static bool has_finished(const struct site *site)
{
    for (int i = 0; i < MAX_WORKERS; i++)
        if (site->workers[i].habit != HABIT_ABSENT && !site->workers[i].has_finished)
            return false;
    return true;
}

/* Slurm's exit status counts as much as the record, since afterok goes by it. */
static bool success_is_true(const struct world *world)
{
    bool exits_0 = world->said.conclusions > 0 && world->batch.ending.status == 0;
    bool all_finished = world->truth.script_finished && has_finished(&world->site);
    for (int i = 0; i < world->tasks; i++)
        all_finished &= has_finished(&world->ranks[i].site);
    if (world->said.outcome != CX_OUTCOME_SUCCESS && !exits_0)
        return true;
    return all_finished && !world->said.on_unknown;
}

/* A writer that was alive at the conclusion has since been killed, and so has torn the save. A
 * step that failed in a save of its own, unwarned, has to stop the job. */
static bool whole_is_true(const struct world *world)
{
    if (!world->said.whole)
        return true;
    if (world->truth.torn_by_step && world->batch.ending.kind != CX_ENDING_FAILED)
        return false;
    return !world->truth.torn && world->truth.written_at <= world->said.whole_at;
}

static bool cancel_stands(const struct world *world)
{
    if (!world->truth.cancelled)
        return true;
    if (world->said.asked_requeue)
        return false;
    if (world->said.outcome == CX_OUTCOME_SUCCESS)
        return !world->truth.cancelled_early;
    return world->said.outcome == CX_OUTCOME_CANCELLED || !world->said.heard;
}

static bool requeue_is_single(const struct world *world)
{
    return world->truth.requeues <= 1 && world->said.conclusions <= 1;
}

/* By itself, and before Slurm's KILL, which would leave no end note. */
static bool run_has_ended(const struct world *world)
{
    return !world->truth.overran && world->said.conclusions > 0;
}

const char *broken_rule(const struct world *world)
{
    static const struct {
        const char *name;
        bool (*holds)(const struct world *world);
    } rules[] = {
        {"no success while any part is unknown or saved", success_is_true},
        {"no checkpoint is whole while anything may still write it", whole_is_true},
        {"a cancelled job stays cancelled", cancel_stands},
        {"at most one requeue", requeue_is_single},
        {"every run ends", run_has_ended},
    };
    for (size_t i = 0; i < CX_COUNT(rules); i++)
        if (!rules[i].holds(world))
            return rules[i].name;
    return NULL;
}
