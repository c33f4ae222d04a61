#include "unit.h"

#include "core/schedule.h"
#include "format/spec.h"
#include "node/oom.h"

static void the_lead_is_the_users_or_at_most_half_the_limit(void **state)
{
    (void)state;
    assert_int_equal(cx_spec_lead(-1, -1, 3600), 90);
    assert_int_equal(cx_spec_lead(-1, -1, 60), 30);
    assert_int_equal(cx_spec_lead(-1, 300, 3600), 300);
    assert_int_equal(cx_spec_lead(50, 300, 60), 50);
    assert_int_equal(cx_spec_lead(60, -1, 60), 30);
}

static void a_save_is_given_up_shortly_before_the_end(void **state)
{
    (void)state;
    static const struct {
        int64_t lead, warned_at, warn_at, give_up_at;
    } examples[] = {
        {50000, NEVER, 10000, 50000}, {50000, 10050, 10000, 50000}, {8000, NEVER, 52000, 56000},
        {50000, 3000, 10000, 50000},  {50000, 54000, 10000, 57000}, {50000, 70000, 10000, 72000},
    };
    for (size_t i = 0; i < CX_COUNT(examples); i++) {
        struct schedule schedule = schedule_make(60000, examples[i].lead, examples[i].warned_at);
        assert_int_equal(schedule.warn_at, examples[i].warn_at);
        assert_int_equal(schedule.give_up_at, examples[i].give_up_at);
    }
    assert_int_equal(schedule_make(NEVER, 90000, NEVER).warn_at, NEVER);
}

static void oom_kills_are_counted_in_the_steps_own_cgroup(void **state)
{
    const char *mount = *state;
    struct cx_step_cgroup cgroup;
    write_file(mount, "memory/s/job_4/step_batch/memory.oom_control",
               "oom_kill_disable 1\noom_kill 1\n");
    write_file(mount, "memory/s/job_4/step_batch/task_0/memory.oom_control", "oom_kill 2\n");
    write_file(mount, "memory/s/memory.oom_control", "oom_kill 9\n");
    write_file(mount, "s/sABC/step_0/user/memory.events", "oom 7\noom_kill 4\noom_group_kill 1\n");

    cx_step_cgroup_parse(&cgroup, "4:memory:/s/job_4/step_batch/task_0\n0::/\n", mount);
    assert_int_equal(cx_oom_kills(&cgroup), 3);
    cx_step_cgroup_parse(&cgroup, "0::/s/sABC/step_0/user/task_0\n", mount);
    assert_int_equal(cx_oom_kills(&cgroup), 4);
    /* Without a memory cgroup of its own, the step shares slurmd's with other jobs. */
    cx_step_cgroup_parse(&cgroup, "4:memory:/s\n3:freezer:/s/job_4/step_batch\n", mount);
    assert_int_equal(cx_oom_kills(&cgroup), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_lead_is_the_users_or_at_most_half_the_limit),
        cmocka_unit_test(a_save_is_given_up_shortly_before_the_end),
        scratch_test(oom_kills_are_counted_in_the_steps_own_cgroup),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
