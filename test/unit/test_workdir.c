#include "refusal.h"
#include "scratch.h"

#include "format/index.h"
#include "format/inputs.h"
#include "format/marks.h"
#include "format/workdir.h"

static void new_tokens_are_valid_and_differ(void **state)
{
    (void)state;
    struct cx_token first;
    struct cx_token second;
    assert_int_equal(cx_token_make(&first), 0);
    assert_int_equal(cx_token_make(&second), 0);
    assert_true(cx_token_is_valid(first.text));
    assert_string_not_equal(first.text, second.text);
}

static void the_highest_attempt_is_found_by_number(void **state)
{
    const char *dir = *state;
    assert_fails(cx_attempt_latest(dir), ENOENT);
    make_directory(dir, "attempts/9");
    make_directory(dir, "attempts/10");
    make_directory(dir, "attempts/11.bak");
    make_directory(dir, "attempts/65536");
    assert_int_equal(cx_attempt_latest(dir), 10);
    assert_int_equal(cx_attempt_before(dir, 10), 9);
    assert_fails(cx_attempt_before(dir, 9), ENOENT);
}

static void one_record_decides_at_a_time(void **state)
{
    const char *dir = *state;
    write_file(dir, "attempts/0/record.json", "0");
    write_file(dir, "attempts/0/record.json.minisig", "s0");
    write_file(dir, "attempts/1/record.json", "1");
    write_file(dir, "attempts/1/record.json.minisig", "s1");
    assert_int_equal(cx_workdir_conclude(dir, 0, false), 0);
    assert_names(dir, "attempts error.json error.json.minisig ");
    assert_int_equal(cx_workdir_conclude(dir, 1, true), 0);
    assert_names(dir, "attempts result.json result.json.minisig ");
    assert_file_holds(dir, "result.json", "1");
    assert_file_holds(dir, "result.json.minisig", "s1");
    assert_int_equal(cx_workdir_withdraw(dir), 0);
    assert_names(dir, "attempts ");
    assert_file_holds(dir, "attempts/0/record.json", "0");
}

static void an_attempt_without_a_record_cannot_decide(void **state)
{
    make_directory(*state, "attempts/0");
    assert_fails(cx_workdir_conclude(*state, 0, true), ENOENT);
    assert_names(*state, "attempts ");
}

static void exit_0_proves_nothing_once_an_attempt_is_marked(void **state)
{
    const char *dir = *state;
    assert_false(cx_marks_interrupted(cx_marks_read(dir)));
    assert_true(cx_marks_interrupted(cx_marks_read(IN(dir, "gone"))));
    assert_int_equal(cx_mark_set(dir, CX_MARK_WARNED), 0);
    assert_int_equal(cx_mark_set(dir, CX_MARK_WARNED), 0);
    assert_true(cx_marks_interrupted(cx_marks_read(dir)));
    assert_int_equal(cx_mark_set(dir, CX_MARK_RELEASED), 0);
    assert_false(cx_marks_interrupted(cx_marks_read(dir)));
    assert_int_equal(cx_mark_set(dir, CX_MARK_TERMINATED), 0);
    assert_true(cx_marks_interrupted(cx_marks_read(dir)));
}

static void the_first_failures_are_kept_in_order(void **state)
{
    for (int i = 0; i < CX_FAILURES_KEPT + 2; i++) {
        struct cx_buffer fields = {0};
        cx_buffer_printf(&fields, "task=%d\n", i);
        assert_int_equal(cx_failure_add(*state, &fields), 0);
        cx_buffer_free(&fields);
    }
    assert_file_holds(*state, "failures/0", "task=0\n");
    assert_file_holds(*state, "failures/15", "task=15\n");
    assert_false(file_is_there(*state, "failures/16"));
}

static void assert_leads_to(const char *home, int64_t job, const char *expected)
{
    char top[PATH_MAX];
    assert_int_equal(cx_index_find(top, home, "lab", job), 0);
    assert_string_equal(top, expected);
}

static void a_reused_id_leads_to_the_newer_job_and_keeps_the_older_root(void **state)
{
    const char *home = *state;
    char top[PATH_MAX];
    struct cx_list roots = {0};
    assert_int_equal(cx_index_roots(home, &roots), 0);
    assert_int_equal(cx_index_add(home, "lab", 1041, "/old/job_1"), 0);
    assert_int_equal(cx_index_add(home, "lab", 1042, "/old/job_2"), 0);
    assert_int_equal(cx_index_add(home, "lab", 1041, "/new/job_3"), 0);
    assert_leads_to(home, 1041, "/new/job_3");
    assert_names(IN(home, ".clustrix/index/lab/1"), "1041 1042 ");
    assert_fails(cx_index_find(top, home, "other", 1041), ENOENT);
    assert_int_equal(cx_index_roots(home, &roots), 0);
    assert_int_equal(roots.count, 2);
    assert_true(cx_list_has(&roots, "/old") && cx_list_has(&roots, "/new"));
    cx_list_free(&roots);
}

static void a_task_is_found_by_its_own_id(void **state)
{
    const char *home = *state;
    assert_int_equal(cx_index_add(home, "lab", 999, "/root/job_1"), 0);
    assert_int_equal(cx_index_add_task(home, "lab", 999, 999), 0);
    assert_int_equal(cx_index_add_task(home, "lab", 999, 1000), 0);
    assert_int_equal(cx_index_add_task(home, "lab", 999, 1000), 0);
    assert_names(IN(home, ".clustrix/index/lab/1"), "1000 ");
    assert_int_equal(cx_index_add(home, "lab", 999, "/root/job_2"), 0);
    assert_leads_to(home, 1000, "/root/job_1");
}

static void each_task_reads_its_own_input(void **state)
{
    struct cx_list lines = {0};
    struct cx_buffer line = {0};
    cx_list_add(&lines, "");
    cx_list_add(&lines, "two words \xff\r");
    cx_list_printf(&lines, "%*s", CX_INPUT_LIMIT, "longest");
    assert_int_equal(cx_inputs_store(*state, &lines), 0);
    assert_int_equal(cx_inputs_count(*state), 3);
    for (int i = 0; i < 3; i++) {
        assert_int_equal(cx_inputs_line(*state, i, &line), 0);
        assert_string_equal(cx_buffer_text(&line), lines.items[i]);
        cx_buffer_free(&line);
    }
    assert_fails(cx_inputs_line(*state, 3, &line), ERANGE);
    assert_fails(cx_inputs_line(*state, -1, &line), ERANGE);
    cx_list_free(&lines);
}

static void inputs_cut_short_anywhere_give_no_last_line(void **state)
{
    struct cx_list lines = {0};
    struct cx_buffer line = {0};
    struct stat status;
    cx_list_add(&lines, "first");
    cx_list_add(&lines, "last");
    assert_int_equal(cx_inputs_store(*state, &lines), 0);
    assert_int_equal(stat(IN(*state, "inputs"), &status), 0);
    for (off_t size = status.st_size - 1; size >= 0; size--) {
        assert_int_equal(truncate(IN(*state, "inputs"), size), 0);
        assert_fails(cx_inputs_line(*state, 1, &line), EINVAL);
    }
    assert_int_equal(line.size, 0);
    cx_list_free(&lines);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(new_tokens_are_valid_and_differ),
        scratch_test(the_highest_attempt_is_found_by_number),
        scratch_test(one_record_decides_at_a_time),
        scratch_test(an_attempt_without_a_record_cannot_decide),
        scratch_test(exit_0_proves_nothing_once_an_attempt_is_marked),
        scratch_test(the_first_failures_are_kept_in_order),
        scratch_test(a_reused_id_leads_to_the_newer_job_and_keeps_the_older_root),
        scratch_test(a_task_is_found_by_its_own_id),
        scratch_test(each_task_reads_its_own_input),
        scratch_test(inputs_cut_short_anywhere_give_no_last_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
