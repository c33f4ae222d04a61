/* The notary's two decisions, before and after it has asked for a requeue. The real one asks only
 * for a job that it has seen running. This one does whatever outcome_decide() wishes. */
#include "world.h"

#include "record/outcome.h"

#include <signal.h>

enum {
    MAX_WISHES = 3
};

static void requeue(struct world *world, struct outcome_facts *facts)
{
    facts->requeue_tried = true;
    if (!world->said.heard)
        return;
    world->said.asked_requeue = true;
    world->truth.requeues++;
    world->slurm.answer.state = CX_SLURM_PENDING;
    facts->slurm = world->slurm.answer;
}

void notary_run(struct world *world)
{
    const struct ending *ending = &world->batch.ending;
    struct outcome_facts facts = {
        .status = world->truth.overran ? SIGKILL : ending->status,
        .slurm.state = CX_SLURM_UNREACHABLE,
        .ending = ending->kind,
        .cause = world->said.conclusions > 0 ? ending->cause : CX_CAUSE_UNKNOWN,
        .progressed = world->said.whole && world->truth.written_at > 0,
        .may_have_finished = ending->may_have_finished,
        .unconfirmed = ending->is_unconfirmed,
        .max_restarts = 10,
        .max_idle = 3,
    };
    world->said.heard = !slurm_is_silent(world);
    if (world->said.heard)
        facts.slurm = world->slurm.answer;
    struct decision decision = outcome_decide(&facts);
    for (int i = 0; decision.wants_requeue && i < MAX_WISHES; i++) {
        requeue(world, &facts);
        decision = outcome_decide(&facts);
    }
    world->said.outcome = decision.outcome;
}
