/* Which --export values are the same work. */
#include "unit.h"

#include "format/exports.h"
#include "format/workdir.h"

static char *const seed_1[] = {"SEED=1", "SSH_TTY=/dev/pts/1", NULL};
static char *const seed_1_later[] = {"SSH_TTY=/dev/pts/7", "SEED=1", "NEW=x", NULL};
static char *const seed_2[] = {"SEED=2", NULL};
static char *const seed_empty[] = {"SEED=", NULL};
static char *const no_seed[] = {"SEEDS=1", NULL};

static void only_what_is_named_counts(void **state)
{
    (void)state;
    static const struct {
        const char *first;
        char *const *first_shell;
        const char *second;
        char *const *second_shell;
        const char *difference;
    } cases[] = {
        {"ALL", seed_1, "all", seed_2, NULL},
        {"ALL,SEED", seed_1, "ALL,SEED", seed_1_later, NULL},
        {"SEED,SSH_TTY", seed_1, "SEED,SSH_TTY", seed_1_later, NULL},
        {"SEED", seed_1, "SEED=1", seed_2, NULL},
        {"A=1,B=2", seed_1, "B=2,A=0,A=1", seed_1, NULL},
        {"ALL,SEED=5", NULL, "ALL,SEED=5", seed_2, NULL},
        {"A='x,SEED'", seed_1, "A='x,SEED'", seed_2, NULL},
        {"SEED=1", seed_1, "SEED=2", seed_1, "another exported value of SEED"},
        {"SEED", seed_1, "SEED", seed_2, "another exported value of SEED"},
        {"SEED", seed_empty, "SEED", no_seed, "another exported value of SEED"},
        {"SEED=5,ALL", seed_1, "SEED=5,ALL", seed_2, "another exported value of SEED"},
        {"ALL,SEED=1", seed_1, "ALL", no_seed, "another exported value of SEED"},
        {"ALL", seed_1, "NONE", seed_1, "another --export"},
        {"ALL,A=1", seed_1, "A=1", seed_1, "another --export"},
        {"SEED", NULL, "SEED", seed_1, "a value of SEED that cannot be compared"},
    };
    for (size_t i = 0; i < CX_COUNT(cases); i++) {
        struct cx_list first = {0};
        struct cx_list second = {0};
        struct cx_error error = {""};
        cx_exports_add_option(&first, "t", cases[i].first, cases[i].first_shell);
        cx_exports_add_option(&second, "t", cases[i].second, cases[i].second_shell);
        assert_int_equal(cx_exports_match(&first, &second, &error), !cases[i].difference);
        assert_string_equal(error.message, cases[i].difference ? cases[i].difference : "");
        cx_list_free(&first);
        cx_list_free(&second);
    }
}

static void the_file_holds_no_value(void **state)
{
    char path[PATH_MAX];
    struct cx_list stored = {0};
    struct cx_list loaded = {0};
    struct cx_buffer text = {0};
    cx_exports_add(&stored, "t", "KEY=hunter2");
    assert_int_equal(cx_exports_store(*state, &stored, NULL), 0);
    assert_int_equal(cx_exports_load(*state, &loaded, NULL), 0);
    assert_true(cx_exports_match(&loaded, &stored, NULL));
    cx_path(path, "%s/" CX_REQUEST, (char *)*state);
    assert_int_equal(cx_file_read(path, 0, 4096, &text), 0);
    assert_null(strstr(text.data, "hunter2"));
    cx_buffer_free(&text);
    cx_list_free(&stored);
    cx_list_free(&loaded);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_is_named_counts),
        scratch_test(the_file_holds_no_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
