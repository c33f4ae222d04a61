#include "unit.h"

#include "record/outcome.h"

#include <signal.h>

#define EXIT(code) .status = ((code) << 8)
#define ENDING(kind) .ending = CX_ENDING_##kind
#define FINISHED .ending = CX_ENDING_FINISHED, .cause = CX_CAUSE_UNKNOWN
#define SAVED(why) EXIT(85), ENDING(AGAIN), .cause = CX_CAUSE_##why
#define SLURM(what) .slurm.state = CX_SLURM_##what

static void each_ending_has_its_outcome_and_cause(void **state)
{
    (void)state;
    static const struct {
        struct outcome_facts facts;
        const char *outcome;
        const char *cause;
        bool wants_requeue;
    } examples[] = {
        {{EXIT(0), FINISHED}, "success", "failed", false},
        {{EXIT(0), FINISHED, .step_oom = true}, "success", "failed", false},
        {{EXIT(0)}, "failed", "failed", false},
        {{EXIT(0), FINISHED, .oom_kills = 1}, "out_of_memory", "failed", false},
        {{EXIT(0), ENDING(AGAIN), .cause = CX_CAUSE_UNKNOWN}, "unfinished", "requested", true},
        {{EXIT(0), ENDING(HANDED_OVER), .cause = CX_CAUSE_UNKNOWN}, "handed_over", "failed", false},
        {{EXIT(1), FINISHED, SLURM(RUNNING)}, "failed", "failed", false},
        {{EXIT(1), .step_oom = true, SLURM(RUNNING)}, "out_of_memory", "failed", false},
        {{EXIT(1), ENDING(STALLED), SLURM(RUNNING)}, "stalled", "failed", false},
        {{EXIT(1), ENDING(SETUP_FAILED)}, "setup_failed", "failed", false},
        {{.status = -1, .unlaunched = true, SLURM(RUNNING)}, "setup_failed", "failed", false},
        {{EXIT(1), .unlaunched = true, SLURM(RUNNING)}, "setup_failed", "failed", false},
        {{.status = SIGUSR1, .unlaunched = true, SLURM(RUNNING)}, "unfinished", "requested", true},
        {{.status = SIGUSR1, SLURM(RUNNING)}, "failed", "failed", false},
        {{.status = SIGTERM, .unlaunched = true, SLURM(CANCELLED)}, "cancelled", "failed", false},
        {{.status = 15, SLURM(TIMEOUT)}, "timeout", "time_limit", false},
        {{.status = 15, SLURM(PENDING)}, "requeued", "requeued", false},
        {{.status = 15, SLURM(PENDING), .lost_node = true}, "requeued", "node_failure", false},
        {{SAVED(TIME_LIMIT), SLURM(RUNNING)}, "unfinished", "time_limit", true},
        {{SAVED(TIME_LIMIT), SLURM(PENDING)}, "requeued", "time_limit", false},
        {{SAVED(TIME_LIMIT), SLURM(CANCELLED)}, "cancelled", "time_limit", false},
        {{SAVED(TIME_LIMIT), SLURM(RUNNING), .requeue_tried = true},
         "unfinished",
         "time_limit",
         false},
        {{SAVED(REQUEUED), SLURM(PENDING), .slurm.preempted = true},
         "requeued",
         "preempted",
         false},
        {{SAVED(PREEMPTED), SLURM(PREEMPTED)}, "preempted", "preempted", false},
        {{SAVED(REQUESTED), .oom_kills = 1}, "out_of_memory", "requested", false},
        {{SAVED(REQUESTED), .oom_kills = 1, .oom_only_in_save = true},
         "unfinished",
         "requested",
         true},
        {{SAVED(REQUESTED), .idle = 2}, "no_progress", "requested", false},
        {{SAVED(REQUESTED), .idle = 2, .progressed = true}, "unfinished", "requested", true},
        {{SAVED(PREEMPTED), .idle = 2}, "unfinished", "preempted", true},
        {{SAVED(REQUESTED), .requeues = 5}, "restart_limit", "requested", false},
    };
    for (size_t i = 0; i < CX_COUNT(examples); i++) {
        struct outcome_facts facts = examples[i].facts;
        facts.max_idle = 3;
        facts.max_restarts = 5;
        struct decision decision = outcome_decide(&facts);
        if (strcmp(cx_outcome_name(decision.outcome), examples[i].outcome) != 0 ||
            strcmp(cx_cause_name(decision.cause), examples[i].cause) != 0 ||
            decision.wants_requeue != examples[i].wants_requeue)
            fail_msg("row %zu: %s, %s, %d", i, cx_outcome_name(decision.outcome),
                     cx_cause_name(decision.cause), decision.wants_requeue);
    }
}

static void only_our_own_requeues_count_toward_the_cap(void **state)
{
    (void)state;
    struct outcome_facts facts = {SAVED(TIME_LIMIT), SLURM(PENDING), .requeues = 4};
    assert_int_equal(outcome_decide(&facts).requeues, 4);
    facts.requeue_tried = true;
    assert_int_equal(outcome_decide(&facts).requeues, 5);
}

/* Takes the next digit, in base `count`, of a number that stands for one set of facts. */
static int digit(int *number, int count)
{
    int value = *number % count;
    *number /= count;
    return value;
}

/* Returns false once the numbers have run out. */
static bool make_facts(int number, struct outcome_facts *facts)
{
    static const int statuses[] = {-1, 0, 1 << 8, CX_EXIT_AGAIN << 8, SIGUSR1, SIGKILL};
    *facts = (struct outcome_facts){.max_idle = 3, .max_restarts = 5};
    facts->ending = (enum cx_ending)digit(&number, CX_ENDING_FINISHED + 1);
    facts->status = statuses[digit(&number, CX_COUNT(statuses))];
    facts->slurm.state = (enum cx_slurm_state)digit(&number, CX_SLURM_ENDED + 1);
    facts->cause = digit(&number, 2) ? CX_CAUSE_TIME_LIMIT : CX_CAUSE_UNKNOWN;
    facts->oom_kills = digit(&number, 2);
    facts->idle = digit(&number, 2) ? 2 : 0;
    facts->requeues = digit(&number, 2) ? 5 : 0;
    bool *flags[] = {&facts->slurm.preempted, &facts->requeue_tried, &facts->oom_only_in_save,
                     &facts->lost_node,       &facts->progressed,    &facts->may_have_finished,
                     &facts->unsignalled,     &facts->step_oom};
    for (size_t i = 0; i < CX_COUNT(flags); i++)
        *flags[i] = digit(&number, 2);
    return number == 0;
}

static void the_notary_never_raises_an_ending(void **state)
{
    (void)state;
    struct outcome_facts facts;
    for (int number = 0; make_facts(number, &facts); number++) {
        struct decision decision = outcome_decide(&facts);
        bool has_finished = facts.ending == CX_ENDING_FINISHED && facts.status == 0;
        bool may_requeue = facts.ending == CX_ENDING_AGAIN && !facts.requeue_tried &&
                           facts.slurm.state != CX_SLURM_CANCELLED &&
                           facts.slurm.state != CX_SLURM_PENDING &&
                           facts.requeues < facts.max_restarts;
        bool is_raised =
            (decision.outcome == CX_OUTCOME_SUCCESS && (!has_finished || facts.oom_kills > 0)) ||
            (decision.outcome == CX_OUTCOME_HANDED_OVER && facts.ending != CX_ENDING_HANDED_OVER) ||
            (decision.outcome == CX_OUTCOME_UNFINISHED && facts.ending != CX_ENDING_AGAIN) ||
            (decision.wants_requeue && !may_requeue);
        if (is_raised)
            fail_msg("facts %d: %s became %s", number, cx_ending_name(facts.ending),
                     cx_outcome_name(decision.outcome));
    }
}

static void a_program_that_may_have_finished_gets_one_attempt_with_no_signal(void **state)
{
    (void)state;
    struct outcome_facts facts = {SAVED(TIME_LIMIT), SLURM(RUNNING), .may_have_finished = true,
                                  .idle = 1,         .max_idle = 3,  .max_restarts = 5};
    assert_false(outcome_decide(&facts).next_unsignalled);
    facts.idle = 2;
    assert_true(outcome_decide(&facts).next_unsignalled);
    assert_true(outcome_decide(&facts).wants_requeue);

    facts.idle = 3;
    facts.unsignalled = true;
    assert_int_equal(outcome_decide(&facts).outcome, CX_OUTCOME_NO_PROGRESS);
    facts.slurm.state = CX_SLURM_TIMEOUT;
    assert_int_equal(outcome_decide(&facts).outcome, CX_OUTCOME_NO_PROGRESS);
    /* A last attempt that was preempted has shown nothing. */
    facts.slurm = (struct cx_answer){.state = CX_SLURM_PENDING, .preempted = true};
    assert_true(outcome_decide(&facts).next_unsignalled);
}

static void an_old_attempt_is_never_told_that_it_runs(void **state)
{
    (void)state;
    const char *text = "state=running\npreempted=0\nrestarts=2\nend=100\nlimit=60\n";
    assert_int_equal(cx_answer_parse(text, 2).state, CX_SLURM_RUNNING);
    assert_int_equal(cx_answer_parse(text, 1).state, CX_SLURM_PENDING);
    assert_true(cx_answer_parse(text, 1).superseded);
    assert_int_equal(cx_answer_parse("state=runn", 1).state, CX_SLURM_UNREACHABLE);
}

static void a_preempt_time_left_from_an_earlier_run_does_not_apply(void **state)
{
    (void)state;
    enum {
        START = 1000,
        YEAR = 365 * 24 * 60 * 60
    };
    const struct {
        int64_t preempt_time, end, limit;
        enum cx_slurm_state state;
        bool applies;
    } cases[] = {
        {0, START + 600, 600, CX_SLURM_RUNNING, false},
        {START + 5, START + 15, 600, CX_SLURM_RUNNING, true},
        {START + 595, START + 600, 600, CX_SLURM_RUNNING, true},
        {START - 1, START + 600, 600, CX_SLURM_RUNNING, false},
        {START - 1, START + 30, 600, CX_SLURM_CANCELLED, false},
        /* With the old end time. */
        {START - 1, START - 1, 600, CX_SLURM_RUNNING, true},
        /* A pending job's start is a forecast. */
        {START - 1, START + 600, 600, CX_SLURM_PENDING, true},
        /* In the second of the start, only a shortened time tells them apart. */
        {START, START + 10, 600, CX_SLURM_RUNNING, true},
        {START, START + 600, 600, CX_SLURM_RUNNING, false},
        {START, START + 10, -1, CX_SLURM_RUNNING, true},
        {START, START + YEAR, -1, CX_SLURM_RUNNING, false},
    };
    for (size_t i = 0; i < CX_COUNT(cases); i++) {
        struct cx_answer answer = {
            .state = cases[i].state, .end = cases[i].end, .limit = cases[i].limit};
        if (cx_preemption_applies(&answer, START, cases[i].preempt_time) != cases[i].applies)
            fail_msg("case %zu", i);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_ending_has_its_outcome_and_cause),
        cmocka_unit_test(only_our_own_requeues_count_toward_the_cap),
        cmocka_unit_test(the_notary_never_raises_an_ending),
        cmocka_unit_test(a_program_that_may_have_finished_gets_one_attempt_with_no_signal),
        cmocka_unit_test(an_old_attempt_is_never_told_that_it_runs),
        cmocka_unit_test(a_preempt_time_left_from_an_earlier_run_does_not_apply),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
