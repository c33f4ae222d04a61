/* From Slurm's answers and a job's files to its state. */
#include "unit.h"

#include "follow/pace.h"
#include "follow/status.h"
#include "slurm/queue.h"

#include <stdio.h>

#define SUCCESS .trust = CX_TRUSTED, .outcome = CX_OUTCOME_SUCCESS
#define FAILURE .trust = CX_TRUSTED, .outcome = CX_OUTCOME_TIMEOUT
#define STARTED .trust = CX_ABSENT
#define NOTHING .trust = CX_ABSENT, .attempt = -1
#define ENDED(word, ago)                                                                           \
    .answer = CX_POLLED_ENDED, .state = CX_STATE_##word, .ran = true, .ended = NOW - (ago)
#define SAYS(what) .answer = CX_POLLED_##what, .ended = -1

enum {
    NOW = 100000
};

static void the_state_follows_from_files_and_slurm(void **state)
{
    (void)state;
    static const struct {
        struct cx_files files;
        struct cx_slurm slurm;
        enum cx_manner manner;
        enum cx_submitted submitted;
        const char *expected; /* state, verdict, reason, and whether it is worth asking Slurm */
    } cases[] = {
        {{SUCCESS}, {SAYS(UNASKED)}, 0, 0, "succeeded 0 success"},
        {{SUCCESS}, {ENDED(CANCELLED, 0)}, 0, 0, "succeeded 0 success"},
        {{SUCCESS, .damage = 3}, {SAYS(UNASKED)}, CX_STRICT, 0, "lost 3 changed_output"},
        {{SUCCESS, .damage = 5}, {SAYS(UNASKED)}, CX_STRICT, 0, "succeeded 5 system"},

        {{FAILURE}, {SAYS(UNASKED)}, CX_STRICT, 0, "running 4 not_ended ask"},
        {{FAILURE}, {SAYS(PENDING)}, 0, 0, "pending 4 not_ended"},
        {{FAILURE}, {SAYS(RUNNING)}, 0, 0, "running 4 not_ended ask"},
        {{FAILURE}, {ENDED(COMPLETED, 0)}, 0, 0, "failed 1 timeout"},
        {{FAILURE}, {SAYS(FORGOT)}, 0, 0, "failed 1 timeout"},
        {{FAILURE}, {SAYS(ABSENT)}, 0, 0, "failed 1 timeout"},

        {{NOTHING}, {SAYS(UNASKED)}, 0, 0, "pending 4 not_ended ask"},
        {{STARTED}, {SAYS(PENDING)}, 0, 0, "pending 4 not_ended"},
        {{STARTED}, {SAYS(RUNNING), .ending = true}, 0, 0, "running 4 not_ended ask"},
        {{NOTHING}, {SAYS(FORGOT)}, 0, CX_SUBMITTING, "pending 4 not_ended"},
        {{NOTHING}, {SAYS(UNASKED)}, 0, CX_NOT_SUBMITTED, "lost 6 not_submitted"},
        {{STARTED}, {SAYS(RUNNING)}, 0, CX_NOT_SUBMITTED, "running 4 not_ended"},

        {{STARTED}, {ENDED(COMPLETED, 69)}, 0, 0, "running 4 not_ended"},
        {{NOTHING}, {ENDED(COMPLETED, 69)}, 0, 0, "running 4 not_ended"},
        {{STARTED}, {ENDED(COMPLETED, 70)}, 0, 0, "lost 6 no_record"},
        {{STARTED}, {ENDED(COMPLETED, 0)}, CX_STRICT, 0, "lost 6 no_record"},
        {{STARTED}, {ENDED(COMPLETED, -3600)}, 0, 0, "lost 6 no_record"},
        {{STARTED}, {ENDED(NODE_FAIL, 0)}, 0, 0, "lost 6 no_record"},
        {{NOTHING}, {ENDED(FAILED, 4)}, 0, 0, "running 4 not_ended"},
        {{NOTHING}, {ENDED(FAILED, 5)}, 0, 0, "lost 6 no_record"},
        {{NOTHING},
         {CX_POLLED_ENDED, .state = CX_STATE_CANCELLED, .ended = NOW},
         0,
         0,
         "lost 6 no_record"},
        {{STARTED, .changed = NOW - 9}, {SAYS(FORGOT)}, 0, 0, "running 4 not_ended"},
        {{STARTED, .changed = NOW - 99}, {SAYS(FORGOT)}, 0, 0, "lost 6 no_record"},

        {{FAILURE}, {SAYS(PENDING), .state = CX_STATE_REQUEUE_HOLD}, 0, 0, "failed 1 timeout"},
        {{STARTED}, {SAYS(PENDING), .state = CX_STATE_REQUEUE_HOLD}, 0, 0, "pending 4 not_ended"},

        {{.trust = CX_CHANGED}, {ENDED(COMPLETED, 9)}, CX_PATIENT, 0, "running 4 not_ended"},
        {{.trust = CX_CHANGED}, {ENDED(COMPLETED, 99)}, CX_PATIENT, 0, "lost 3 bad_signature"},
        {{.trust = CX_UNSIGNED}, {ENDED(COMPLETED, 9)}, CX_GLANCE, 0, "lost 3 unsigned"},
        {{.trust = CX_FOREIGN}, {ENDED(COMPLETED, 0)}, CX_PATIENT, 0, "lost 3 foreign"},
        {{.trust = CX_UNSIGNED}, {SAYS(RUNNING)}, CX_PATIENT, 0, "running 4 not_ended ask"},
        {{.trust = CX_UNSIGNED}, {SAYS(RUNNING)}, CX_STRICT, 0, "lost 3 unsigned"},
        {{.trust = CX_STALE}, {SAYS(RUNNING)}, CX_STRICT, 0, "running 4 not_ended ask"},
        {{.trust = CX_UNREADABLE}, {ENDED(COMPLETED, 99)}, 0, 0, "lost 5 system"},
    };
    for (size_t i = 0; i < CX_COUNT(cases); i++) {
        char found[80];
        struct cx_circumstances circumstances = {cases[i].submitted, true, cases[i].manner, NOW,
                                                 70};
        struct cx_status status =
            cx_status_decide(&cases[i].files, &cases[i].slurm, &circumstances);
        snprintf(found, sizeof found, "%s %d %s%s", clustrix_state_name(status.state),
                 status.verdict, cx_reason_name(status.reason), status.needs_slurm ? " ask" : "");
        if (strcmp(found, cases[i].expected) != 0)
            fail_msg("case %zu gives \"%s\", not \"%s\"", i, found, cases[i].expected);
    }
}

static void squeues_rows_are_found_and_told_from_later_jobs(void **state)
{
    (void)state;
    struct cx_queue queue;
    char *text = strdup("CLUSTER: lab\n"
                        "9|N/A|9|1000|5000|N/A|0|PENDING|n/a|two|parts\nof a comment|\n"
                        "4|2|6|1000|100|200|1|COMPLETING|n1|clustrix:job_1|\n"
                        "4|0-1%1|4|1000|100|150|0|CANCELLED|n/a|clustrix:job_1|\n"
                        "7|N/A|7|1000|5000|0|2|A_LATER_STATE|n2|(null)|\n");
    assert_int_equal(cx_queue_parse(&queue, text, false), 0);
    assert_int_equal(queue.count, 5);
    assert_null(cx_queue_find(&queue, 4, -1));
    assert_null(cx_queue_first(&queue, 5));
    assert_ptr_equal(cx_queue_find_own(&queue, 6), cx_queue_find(&queue, 4, 2));
    assert_false(cx_row_has_ended(cx_queue_find(&queue, 4, 2)));
    assert_true(cx_row_has_ended(cx_queue_find(&queue, 4, 1)));
    assert_false(cx_queue_find(&queue, 4, 1)->ran);
    assert_false(cx_row_has_ended(cx_queue_find(&queue, 7, -1)));

    assert_true(cx_row_is_of(cx_queue_first(&queue, 4), "job_1", 1000, 1));
    assert_false(cx_row_is_of(cx_queue_first(&queue, 4), "job_2", 1000, 100));
    assert_false(cx_row_is_of(cx_queue_first(&queue, 4), "job_1", 1001, 100));
    assert_true(cx_row_is_of(cx_queue_first(&queue, 9), "job_1", 1000, 4900));
    assert_false(cx_row_is_of(cx_queue_first(&queue, 9), "job_1", 1000, 100));
    /* A requeue moves the time of submission. */
    assert_true(cx_row_is_of(cx_queue_first(&queue, 7), "job_1", 1000, 100));
    cx_queue_free(&queue);
}

static void of_a_federations_copies_the_latest_counts(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"0|REVOKED", "0|RUNNING", "RUNNING"},   {"0|REVOKED", "0|COMPLETED", "COMPLETED"},
        {"0|PENDING", "0|RUNNING", "RUNNING"},   {"1|COMPLETING", "0|CANCELLED", "COMPLETING"},
        {"1|REVOKED", "0|CANCELLED", "REVOKED"}, {"1|PENDING", "1|CANCELLED", "PENDING"},
    };
    for (size_t i = 0; i < 2 * CX_COUNT(cases); i++) {
        struct cx_queue queue;
        struct cx_buffer text = {0};
        for (size_t k = 0; k < 2; k++)
            cx_buffer_printf(&text, "67108866|N/A|67108866|1000|1|2|%s|n3||\n",
                             cases[i / 2][(i + k) % 2]);
        assert_int_equal(cx_queue_parse(&queue, cx_buffer_take(&text), false), 0);
        assert_int_equal(queue.count, 1);
        assert_string_equal(queue.rows[0].word, cases[i / 2][2]);
        cx_queue_free(&queue);
    }
}

static void saccts_rows_are_read(void **state)
{
    (void)state;
    struct cx_queue queue;
    char *text = strdup("4_[1-3%2]|4|1000|150|CANCELLED by 1000|None assigned\n"
                        "4_0|5|1000|160|NODE_FAIL|n[1-2]\n");
    assert_int_equal(cx_queue_parse(&queue, text, true), 0);
    assert_int_equal(queue.count, 4);
    assert_int_equal(cx_queue_find(&queue, 4, 3)->state, CX_STATE_CANCELLED);
    assert_false(cx_queue_find(&queue, 4, 3)->ran);
    assert_int_equal(cx_queue_find(&queue, 4, 0)->ended, 160);
    cx_queue_free(&queue);
}

static int questions_in(int64_t ms, bool urgent)
{
    int count = 0;
    for (int64_t now = 0; now < ms; count++)
        now += cx_pace_slurm(now, urgent ? now : -1) * 3 / 4; /* the worst jitter */
    return count;
}

static bool is_between(int64_t count, int least, int most)
{
    return count >= least && count <= most;
}

static void slurm_is_asked_ever_less_often(void **state)
{
    (void)state;
    assert_true(is_between(questions_in(60000, false), 5, 10));
    assert_true(is_between(questions_in(3600000, false), 80, 90));
    assert_true(is_between(questions_in(3600000, true), 80, 95));
    assert_true(cx_pace_slurm(3600000, 0) * 3 / 4 >= 1000);
    assert_int_equal(cx_pace_files(3600000, 1), 2000);
    assert_int_equal(cx_pace_files(0, 1000), 4000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_state_follows_from_files_and_slurm),
        cmocka_unit_test(squeues_rows_are_found_and_told_from_later_jobs),
        cmocka_unit_test(of_a_federations_copies_the_latest_counts),
        cmocka_unit_test(saccts_rows_are_read),
        cmocka_unit_test(slurm_is_asked_ever_less_often),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
