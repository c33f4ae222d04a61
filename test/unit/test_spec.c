#include "refusal.h"
#include "scratch.h"

#include "format/fields.h"
#include "format/spec.h"

#include <signal.h>

static void fields_carry_every_byte(void **state)
{
    (void)state;
    char value[256] = "";
    for (int i = 1; i < 256; i++)
        value[i - 1] = (char)i;
    struct cx_buffer text = {0};
    struct cx_list fields = {0};
    cx_fields_put(&text, "a", "first");
    cx_fields_put(&text, "a", value);
    cx_fields_put(&text, "ab", NULL);
    cx_fields_put_number(&text, "n", 0);
    cx_fields_put_number(&text, "none", -1);
    for (const char *at = text.data; *at; at++)
        assert_true(*at == '\n' || (*at >= ' ' && *at <= '~'));
    assert_int_equal(cx_fields_parse(text.data, &fields), 0);
    assert_int_equal(fields.count, 3);
    assert_string_equal(cx_fields_get(&fields, "a"), value);
    assert_int_equal(cx_fields_number(&fields, "n"), 0);
    assert_int_equal(cx_fields_number(&fields, "none"), -1);
    cx_list_free(&fields);
    cx_buffer_free(&text);
}

static void damaged_fields_are_refused(void **state)
{
    (void)state;
    static const char *const bad[] = {"a=1",    "\n",     "=1\n",    "a\n",     "A=1\n",
                                      "a =1\n", "a=%\n",  "a=%4\n",  "a=%zz\n", "a=%00\n",
                                      "a=%",    "a=1\nb", "a=1\n\n", "%61=1\n"};
    for (size_t i = 0; i < CX_COUNT(bad); i++) {
        struct cx_list fields = {0};
        assert_fails(cx_fields_parse(bad[i], &fields), EINVAL);
        cx_list_free(&fields);
    }
}

static void good_values_are_kept_in_one_spelling(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"dir", "/scratch/%u", "/scratch/%25u"},
        {"warn", "90s", "1m30s"},
        {"signal", "sigusr2", "USR2"},
        {"signal", "15", "TERM"},
        {"signal", "file", "file"},
        {"target", "my prog", "my prog"},
        {"checkpoint", "ck.%A.%a.*", "ck.%25A.%25a.*"},
        {"done", "100%%", "100%25%25"},
        {"output", "a\nb", "a%0ab"},
        {"keep", "007", "7"},
        {"keep", "all", "all"},
        {"keep", "4000000000", "all"},
        {"max-restarts", "0", "0"},
        {"max-idle", "1", "1"},
        {"stall", "48h", "2d"},
        {"token", "run-1.a_b", "run-1.a_b"},
    };
    for (size_t i = 0; i < CX_COUNT(cases); i++) {
        struct cx_spec spec;
        struct cx_buffer text = {0};
        char expected[PATH_MAX];
        cx_spec_init(&spec);
        assert_int_equal(cx_spec_set(&spec, cases[i][0], cases[i][1], NULL), 0);
        cx_spec_encode(&spec, &text);
        cx_path(expected, "format=2\n%s=%s\n", cases[i][0], cases[i][2]);
        assert_string_equal(text.data, expected);
        cx_buffer_free(&text);
        cx_spec_free(&spec);
    }
}

/* As a flag, and again where a user has forged what travels to the node. */
static void assert_refused(const char *name, const char *value)
{
    struct cx_spec spec;
    struct cx_error error;
    struct cx_buffer forged = {0};
    cx_spec_init(&spec);
    assert_fails(cx_spec_set(&spec, name, value, &error), EINVAL);
    assert_says(error, name);
    assert_says(error, "It takes ");
    cx_buffer_puts(&forged, "format=1\n");
    cx_fields_put(&forged, name, value);
    assert_fails(cx_spec_decode(&spec, forged.data, &error), EINVAL);
    assert_says(error, name);
    cx_buffer_free(&forged);
    cx_spec_free(&spec);
}

static void a_root_is_a_pattern_only_until_sbatch_has_expanded_it(void **state)
{
    (void)state;
    struct cx_spec spec;
    cx_spec_init(&spec);
    assert_fails(cx_spec_set(&spec, "dir", "/a/%j", NULL), EINVAL);
    assert_fails(cx_spec_set(&spec, "dir", "/a/%", NULL), EINVAL);
    assert_int_equal(cx_spec_decode(&spec, "format=1\ndir=/a/100%25\n", NULL), 0);
    assert_string_equal(spec.dir, "/a/100%");
    cx_spec_free(&spec);
}

static void bad_values_are_refused_with_the_right_form(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"warn", "90"},
        {"warn", "0s"},
        {"warn", "1:30"},
        {"warn", "99999999999999999999s"},
        {"signal", "KILL"},
        {"signal", "9"},
        {"signal", "STOP"},
        {"signal", "CONT"},
        {"signal", "0"},
        {"signal", "999"},
        {"signal", "32"},
        {"signal", "USR1 "},
        {"checkpoint", "%x"},
        {"done", "%n"},
        {"output", "%s%s"},
        {"keep", "0"},
        {"keep", "-1"},
        {"keep", "ALL"},
        {"max-restarts", "-1"},
        {"max-restarts", "1e3"},
        {"max-restarts", "4294967296"},
        {"max-idle", "0"},
        {"stall", "5"},
        {"token", "41"},
        {"token", ".."},
        {"token", "a/b"},
        {"token", "-a"},
        {"token", "a:1"},
        {"token", "a\n"},
        {"map", "-1"},
    };
    for (size_t i = 0; i < CX_COUNT(cases); i++)
        assert_refused(cases[i][0], cases[i][1]);
    for (size_t i = 0; cx_spec_flag(i); i++)
        assert_refused(cx_spec_flag(i)->name, "");
}

static void lengths_stop_at_their_limits(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        size_t limit;
    } cases[] = {{"dir", CX_ROOT_LIMIT}, {"output", PATH_MAX - 1}, {"token", 100}};
    for (size_t i = 0; i < CX_COUNT(cases); i++) {
        char value[PATH_MAX + 1] = "";
        struct cx_spec spec;
        cx_spec_init(&spec);
        memset(value, 'a', cases[i].limit);
        assert_int_equal(cx_spec_set(&spec, cases[i].name, value, NULL), 0);
        value[cases[i].limit] = 'a';
        assert_refused(cases[i].name, value);
        cx_spec_free(&spec);
    }
}

static void what_sbatch_notes_is_not_a_flag(void **state)
{
    (void)state;
    struct cx_spec spec;
    struct cx_error error;
    cx_spec_init(&spec);
    assert_fails(cx_spec_set(&spec, "uid", "0", &error), EINVAL);
    assert_says(error, "there is no flag --clustrix-uid");
}

static void a_submission_comes_back_as_it_was_stored(void **state)
{
    struct cx_spec spec;
    cx_spec_init(&spec);
    cx_spec_set(&spec, "output", "a", NULL);
    cx_spec_set(&spec, "output", "a", NULL);
    cx_spec_set(&spec, "max-restarts", "0", NULL);
    cx_list_add(&spec.arguments, "");
    cx_list_add(&spec.arguments, "x\nuid=0");
    cx_list_add(&spec.arguments, "x\nuid=0");
    assert_int_equal(cx_spec_store(&spec, *state, 0), 0);
    cx_spec_free(&spec);

    struct cx_buffer text = {0};
    assert_int_equal(cx_file_read(IN(*state, "submission"), 0, CX_SPEC_LIMIT, &text), 0);
    assert_int_equal(cx_spec_decode(&spec, text.data, NULL), 0);
    cx_buffer_free(&text);
    cx_spec_apply_defaults(&spec);
    assert_int_equal(spec.outputs.count, 1);
    assert_int_equal(spec.arguments.count, 3);
    assert_string_equal(spec.arguments.items[2], "x\nuid=0");
    assert_int_equal(spec.uid, -1);
    assert_int_equal(spec.max_restarts, 0);
    assert_int_equal(spec.signal, SIGUSR1);
    assert_int_equal(spec.keep, 3);
    assert_int_equal(spec.max_idle, 3);
    cx_spec_free(&spec);
}

static void later_keys_are_skipped_but_a_later_format_is_refused(void **state)
{
    (void)state;
    struct cx_spec spec;
    struct cx_error error;
    cx_spec_init(&spec);
    assert_int_equal(cx_spec_decode(&spec, "format=1\ncolour=red\nkeep=2\n", NULL), 0);
    assert_int_equal(spec.keep, 2);
    assert_int_equal(cx_spec_decode(&spec, "format=3\n", &error), -1);
    assert_says(error, "needs a newer clustrix");
    assert_int_equal(cx_spec_decode(&spec, "keep=2\n", &error), -1);
    assert_says(error, "no format");
}

/* A crash can leave a file that has its full length, and zeros in place of its end. */
static void a_submission_that_ends_in_zeros_is_not_taken_for_a_short_one(void **state)
{
    struct cx_list fields = {0};
    write_file(*state, "submission", "format=1\n");
    assert_int_equal(truncate(IN(*state, "submission"), 100), 0);
    assert_fails(cx_fields_read(IN(*state, "submission"), 100, &fields), EINVAL);
    cx_list_free(&fields);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_carry_every_byte),
        cmocka_unit_test(damaged_fields_are_refused),
        cmocka_unit_test(good_values_are_kept_in_one_spelling),
        cmocka_unit_test(a_root_is_a_pattern_only_until_sbatch_has_expanded_it),
        cmocka_unit_test(bad_values_are_refused_with_the_right_form),
        cmocka_unit_test(lengths_stop_at_their_limits),
        cmocka_unit_test(what_sbatch_notes_is_not_a_flag),
        scratch_test(a_submission_comes_back_as_it_was_stored),
        cmocka_unit_test(later_keys_are_skipped_but_a_later_format_is_refused),
        scratch_test(a_submission_that_ends_in_zeros_is_not_taken_for_a_short_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
