/* When a batch shepherd asks the controller, and when it warns. */
#include "unit.h"

#include "core/questions.h"

#include <stdio.h>

enum {
    START_MS = 1000000,
    STEP_MS = 500
};

/* Times are seconds from the start. The lead is 90 s, or half the limit. */
struct story {
    const char *name;
    const char *expected; /* each query, and the warning */
    int limit;            /* as the job knows it at its start; 0 if it does not */
    int real_limit;
    int urg_at;     /* or 0 */
    int resumed_at; /* after 600 s of suspension; or 0 */
    bool is_frugal;
    bool is_estimate;
    bool is_silent;
};

static void answer(struct questions *questions, const struct story *story)
{
    struct cx_answer said = {.state = story->is_silent ? CX_SLURM_UNREACHABLE : CX_SLURM_RUNNING,
                             .limit = story->real_limit};
    questions_hear(questions, &said, START_MS + story->real_limit * INT64_C(1000));
}

static void tell(const struct story *story, struct cx_buffer *out)
{
    struct questions questions = {.is_frugal = story->is_frugal,
                                  .is_exact = !story->is_estimate,
                                  .warn = -1,
                                  .site_warn = -1};
    questions_begin(&questions, START_MS, START_MS + story->limit * INT64_C(1000), story->limit);
    for (int64_t now = START_MS; now < START_MS + 2000000; now += STEP_MS) {
        double seconds = (double)(now - START_MS) / 1000;
        if (story->resumed_at > 0 && seconds == story->resumed_at - 600) {
            questions.suspended_at = now;
            now += 600000;
            seconds += 600;
            questions_resume(&questions, now);
        }
        if (story->urg_at > 0 && seconds == story->urg_at)
            questions_urge(&questions, now);
        struct schedule schedule =
            schedule_make(questions.view.end_at, questions.view.lead_ms, NEVER);
        if (now >= questions_next(&questions, &schedule)) {
            cx_buffer_printf(out, "%g ", seconds);
            questions_ask(&questions, now);
            answer(&questions, story);
        }
        questions_advance(&questions, now);
        if (now >= schedule_make(questions.view.end_at, questions.view.lead_ms, NEVER).warn_at) {
            cx_buffer_printf(out, "warned %g", seconds);
            return;
        }
    }
}

static void the_warning_waits_for_no_answer_and_a_sweep_asks_only_on_a_sign(void **state)
{
    (void)state;
    static const struct story stories[] = {
        {"a job", "480 505 warned 510", 600, 600, .urg_at = 480},
        {"no controller", "505 warned 510", 600, 600, .is_silent = true},
        {"no limit", "", -1, -1, .urg_at = 0},
        {"a sweep", "warned 510", 600, 600, 470, .is_frugal = true},
        {"a sweep of one minute", "warned 30", 60, 60, .is_frugal = true},
        {"a sweep, raised", "505 1105 warned 1110", 600, 1200, .is_frugal = true},
        {"a sweep, cut", "180 205 warned 210", 600, 300, 180, .is_frugal = true},
        {"a sweep, from an estimate", "470 505 warned 510", 600, 600, 470, .is_frugal = true,
         .is_estimate = true},
        {"cut, and no answer", "180 warned 184", 600, 300, 180, .is_silent = true},
        {"suspended, and no answer", "700 1105 warned 1110", 600, 600, .resumed_at = 700,
         .is_silent = true},
        {"a default limit", "0.5 505 warned 510", 0, 600, .is_estimate = true},
        {"the same, and no answer", "0.5 2.5 5 10 20 22 warned 26", 0, 60, 22, .is_silent = true},
    };
    for (size_t i = 0; i < CX_COUNT(stories); i++) {
        struct cx_buffer told = {0};
        tell(&stories[i], &told);
        if (strcmp(cx_buffer_text(&told), stories[i].expected) != 0)
            fail_msg("%s: \"%s\", not \"%s\"", stories[i].name, cx_buffer_text(&told),
                     stories[i].expected);
        cx_buffer_free(&told);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_warning_waits_for_no_answer_and_a_sweep_asks_only_on_a_sign),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
