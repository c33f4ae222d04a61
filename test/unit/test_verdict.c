#include "unit.h"

#include "notary/verdict.h"

#include <signal.h>

#define EXIT(code) .status = ((code) << 8)
#define SAVED(why) EXIT(85), .again = true, .cause = CX_CAUSE_##why
#define SLURM(what) .slurm.state = CX_SLURM_##what

static void each_ending_has_its_outcome_and_cause(void **state)
{
    (void)state;
    static const struct {
        struct ending ending;
        const char *outcome;
        const char *cause;
        bool wants_requeue;
    } examples[] = {
        {{EXIT(0), .finished = true}, "success", "failed", false},
        {{EXIT(0), .finished = true, .step_oom = true}, "success", "failed", false},
        {{EXIT(0)}, "failed", "failed", false},
        {{EXIT(0), .finished = true, .oom_kills = 1}, "out_of_memory", "failed", false},
        {{EXIT(0), .finished = true, .again = true, .cause = CX_CAUSE_UNKNOWN},
         "unfinished",
         "requested",
         true},
        {{EXIT(1), .finished = true, SLURM(RUNNING)}, "failed", "failed", false},
        {{EXIT(1), .step_oom = true, SLURM(RUNNING)}, "out_of_memory", "failed", false},
        {{EXIT(1), .stalled = true, SLURM(RUNNING)}, "stalled", "failed", false},
        {{EXIT(1), .setup_failed = true}, "setup_failed", "failed", false},
        {{.status = -1, .unlaunched = true, SLURM(RUNNING)}, "setup_failed", "failed", false},
        {{EXIT(1), .unlaunched = true, SLURM(RUNNING)}, "setup_failed", "failed", false},
        {{.status = SIGUSR1, .unlaunched = true, SLURM(RUNNING)}, "unfinished", "requested", true},
        {{.status = SIGUSR1, SLURM(RUNNING)}, "failed", "failed", false},
        {{.status = SIGTERM, .unlaunched = true, SLURM(CANCELLED)}, "cancelled", "failed", false},
        {{.status = 15, SLURM(TIMEOUT)}, "timeout", "time_limit", false},
        {{.status = 15, SLURM(PENDING)}, "requeued", "requeued", false},
        {{.status = 15, SLURM(PENDING), .node_failure = true}, "requeued", "node_failure", false},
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
        struct ending ending = examples[i].ending;
        ending.max_idle = 3;
        ending.max_restarts = 5;
        struct verdict verdict = verdict_decide(&ending);
        if (strcmp(cx_outcome_name(verdict.outcome), examples[i].outcome) != 0 ||
            strcmp(cx_cause_name(verdict.cause), examples[i].cause) != 0 ||
            verdict.wants_requeue != examples[i].wants_requeue)
            fail_msg("row %zu: %s, %s, %d", i, cx_outcome_name(verdict.outcome),
                     cx_cause_name(verdict.cause), verdict.wants_requeue);
    }
}

static void only_our_own_requeues_count_toward_the_cap(void **state)
{
    (void)state;
    struct ending ending = {SAVED(TIME_LIMIT), SLURM(PENDING), .requeues = 4};
    assert_int_equal(verdict_decide(&ending).requeues, 4);
    ending.requeue_tried = true;
    assert_int_equal(verdict_decide(&ending).requeues, 5);
}

static void another_attempts_node_failure_is_not_this_ones(void **state)
{
    (void)state;
    static const struct {
        const char *log;
        bool node_failure;
    } examples[] = {
        {"", false},
        {"a\nerror: *** JOB 4 ON n1 CANCELLED AT 12:00 DUE TO NODE FAILURE, SEE LOG ***\nb", true},
        {"error: *** STEP 4.0 ON n2 CANCELLED AT 12:00 DUE TO NODE FAILURE, SEE LOG ***", true},
        {"error: *** JOB 4 ON n10 CANCELLED AT 12:00 DUE TO NODE FAILURE, SEE LOG ***\n"
         "error: *** JOB 4 ON n1 CANCELLED AT 12:01 DUE TO JOB REQUEUE ***\n",
         false},
    };
    for (size_t i = 0; i < CX_COUNT(examples); i++) {
        struct ending ending = {0};
        struct cx_buffer log = {0};
        cx_buffer_puts(&log, examples[i].log);
        verdict_read_log(&ending, &log, "n1");
        assert_int_equal(ending.node_failure, examples[i].node_failure);
        cx_buffer_free(&log);
    }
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
        cmocka_unit_test(another_attempts_node_failure_is_not_this_ones),
        cmocka_unit_test(an_old_attempt_is_never_told_that_it_runs),
        cmocka_unit_test(a_preempt_time_left_from_an_earlier_run_does_not_apply),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
