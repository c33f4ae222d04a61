/* Drives the core through every order of a few events, and through long random orders.
 * CLUSTRIX_SIMULATOR_RUNS sets the number of the latter. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/number.h"
#include "explain.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    RANDOM_RUNS = 100000,
    LEAST_OF_EACH = 100,
};

struct counts {
    long runs;
    long successes;
    long released; /* successes after a warning */
    long whole;
    long requeued; /* by the notary */
    long cancelled;
};

struct pace {
    int first_ms;
    int gap_ms;
    int outage_ms;
};

static void judge(struct world *world, struct counts *counts)
{
    world_finish(world);
    const char *rule = broken_rule(world);
    if (rule) {
        explain(world);
        fail_msg("broken: %s", rule);
    }
    bool is_success = world->said.outcome == CX_OUTCOME_SUCCESS;
    counts->runs++;
    counts->successes += is_success;
    counts->released += is_success && world->said.released;
    counts->whole += world->said.whole && world->truth.written_at > 0;
    counts->requeued += world->said.asked_requeue;
    counts->cancelled += world->said.outcome == CX_OUTCOME_CANCELLED;
}

/* A core that never said "finished" or "whole" would keep every rule. */
static void assert_not_vacuous(const struct counts *counts)
{
    printf("%ld runs: %ld successes (%ld after a warning), %ld whole checkpoints, %ld requeues, "
           "%ld cancelled\n",
           counts->runs, counts->successes, counts->released, counts->whole, counts->requeued,
           counts->cancelled);
    assert_true(counts->successes >= LEAST_OF_EACH);
    assert_true(counts->released >= LEAST_OF_EACH);
    assert_true(counts->whole >= LEAST_OF_EACH);
    assert_true(counts->requeued >= LEAST_OF_EACH);
    assert_true(counts->cancelled >= LEAST_OF_EACH);
}

static bool lasts(enum event event)
{
    return event == EVENT_LISTINGS_FAIL || event == EVENT_SILENCE ||
           (event >= EVENT_MARKS_FAIL && event <= EVENT_PROCESSES_FAIL);
}

/* An order has one TERM, of any kind. */
static unsigned bit_of(enum event event)
{
    return 1U << (event < EVENT_TERM_ONLY ? event : EVENT_TERM_ONLY);
}

/* Judges a world as it is, and with every order of every choice of the events that are left. */
static void explore(struct world *world, const struct pace *pace, unsigned used,
                    struct counts *counts)
{
    for (enum event event = 0; event <= EVENT_TIMEOUT; event++) {
        if (used & bit_of(event))
            continue;
        struct world next = *world;
        world_undergo(&next, (struct happening){event, used ? pace->gap_ms : pace->first_ms,
                                                lasts(event) ? pace->outage_ms : 0});
        if (next.over)
            break; /* before the event, so it is the run that is judged below */
        explore(&next, pace, used | bit_of(event), counts);
    }
    judge(world, counts);
}

static void every_order_keeps_the_rules(void **state)
{
    (void)state;
    static const struct pace paces[] = {{2500, 20, 1500}, {2500, 700, 6500}};
    struct counts counts = {0};
    for (size_t pace = 0; pace < CX_COUNT(paces); pace++) {
        for (size_t job = 0; job < job_count; job++) {
            struct world world;
            world_begin(&world, &jobs[job]);
            explore(&world, &paces[pace], 0, &counts);
        }
    }
    assert_not_vacuous(&counts);
}

/* The same on every machine, which rand() is not. */
static int draw(uint64_t *seed, int count)
{
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (int)((*seed >> 33) % (uint64_t)count);
}

static enum habit draw_habit(uint64_t *seed)
{
    return (enum habit)(HABIT_SAVES + draw(seed, HABITS - HABIT_SAVES));
}

static struct job draw_job(uint64_t *seed)
{
    if (draw(seed, 3) == 0)
        return jobs[draw(seed, (int)job_count)];
    struct job job = {.name = "made up"};
    int tasks = draw(seed, MAX_TASKS + 1);
    int workers = tasks > 0 ? draw(seed, MAX_WORKERS + 1) : 1 + draw(seed, MAX_WORKERS);
    for (int i = 0; i < workers; i++)
        job.local[i] = draw_habit(seed);
    for (int i = 0; i < tasks; i++)
        job.ranks[i] = draw_habit(seed);
    bool *flags[] = {&job.warns_by_term, &job.saves_on_term, &job.broadcast, &job.shrugs,
                     &job.resumed,       &job.endless,       &job.frugal};
    for (size_t i = 0; i < CX_COUNT(flags); i++)
        *flags[i] = draw(seed, 3) == 0;
    job.untraced = draw(seed, 8) == 0;
    return job;
}

static struct happening draw_happening(uint64_t *seed)
{
    static const int gaps_ms[] = {1, 50, 300, 1500, 6000};
    struct happening happening = {.event = (enum event)draw(seed, EVENTS)};
    /* An order that soon ends the job would not be a long one. */
    if (happening.event >= EVENT_TERM_ONLY && happening.event <= EVENT_TIMEOUT)
        happening.event = (enum event)draw(seed, EVENTS);
    int longest_ms = gaps_ms[draw(seed, CX_COUNT(gaps_ms))];
    happening.after_ms = draw(seed, longest_ms);
    if (lasts(happening.event))
        happening.lasts_ms = 1 + draw(seed, draw(seed, 2) ? 1000 : 15000);
    return happening;
}

static void random_orders_keep_the_rules(void **state)
{
    (void)state;
    struct counts counts = {0};
    int64_t runs = later(RANDOM_RUNS, cx_number(getenv("CLUSTRIX_SIMULATOR_RUNS"), INT32_MAX));
    for (int64_t run = 0; run < runs; run++) {
        uint64_t seed = (uint64_t)run * UINT64_C(0x9e3779b97f4a7c15);
        struct job job = draw_job(&seed);
        struct world world;
        world_begin(&world, &job);
        for (int left = 1 + draw(&seed, MAX_EVENTS); left > 0 && !world.over; left--)
            world_undergo(&world, draw_happening(&seed));
        judge(&world, &counts);
    }
    assert_not_vacuous(&counts);
}

/* With an argument, runs only the tests whose names match it. */
int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_order_keeps_the_rules),
        cmocka_unit_test(random_orders_keep_the_rules),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
