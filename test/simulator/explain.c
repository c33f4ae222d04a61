#include "explain.h"

#include <stdio.h>

/* Runs a world's events again, but for one; -1 for none. The others keep their moments. */
static struct world replay(const struct world *original, int skipped, bool traces)
{
    struct world world;
    int owed_ms = 0;
    world_begin(&world, original->job);
    world.traces = traces;
    for (int i = 0; i < original->events; i++) {
        struct happening happening = original->history[i];
        happening.after_ms += owed_ms;
        owed_ms = i == skipped ? happening.after_ms : 0;
        if (i != skipped)
            world_undergo(&world, happening);
    }
    world_finish(&world);
    return world;
}

static struct world shorten(struct world world)
{
    for (int i = 0; i < world.events; i++) {
        struct world shorter = replay(&world, i, false);
        if (broken_rule(&shorter) == broken_rule(&world)) {
            world = shorter;
            i = -1;
        }
    }
    return world;
}

void explain(const struct world *world)
{
    struct world shortest = shorten(*world);
    const struct ending *ending = &shortest.batch.ending;
    job_print(world->job);
    for (int i = 0; i < shortest.events; i++) {
        const struct happening *happening = &shortest.history[i];
        printf("  after %d ms: %s", happening->after_ms, event_name(happening->event));
        if (happening->lasts_ms > 0)
            printf(", for %d ms", happening->lasts_ms);
        printf("\n");
    }
    replay(&shortest, -1, true);
    printf("The ending: kind %d, reason %d, save %d; the outcome: %d.\n", ending->kind,
           ending->reason, ending->save, shortest.said.outcome);
    fflush(stdout);
}
