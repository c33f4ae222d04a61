#include "refusal.h"
#include "scratch.h"

#include "format/outputs.h"

#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>

/* RFC 7693, appendix A. */
#define DIGEST_OF_ABC                                                                              \
    "ba80a53f981c4d0d6a2797b69f12f6e94c212f14685ac4b74b12bb6fdbffa2d1"                             \
    "7d87c5392aab792dc252d5de4533cc9518d38aa8dbf1925ab92386edd4009923"

/* What attempt 0's record would say, after its trip through JSON. `other` may be NULL. */
static cJSON *list(const char *dir, const char *other)
{
    struct cx_list others = {0};
    struct cx_buffer text = {0};
    if (other)
        cx_list_add(&others, other);
    make_directory(dir, "attempts/0");
    make_directory(dir, "out");
    cJSON *note = cJSON_CreateObject();
    cx_json_put_number(note, "attempt", 0);
    assert_int_equal(cx_outputs_list(note, dir, 0, &others, NULL), 0);
    cx_json_print(note, false, &text);
    cJSON_Delete(note);
    note = cx_json_parse(text.data, text.size, NULL);
    assert_non_null(note);
    assert_int_equal(cx_outputs_check(note, dir, NULL), CX_OUTPUTS_MATCH);
    cx_buffer_free(&text);
    cx_list_free(&others);
    return note;
}

static const cJSON *item(const cJSON *note, const char *array, int index)
{
    return cJSON_GetArrayItem(cx_json_get(note, array), index);
}

static int count(const cJSON *note, const char *array)
{
    return cJSON_GetArraySize(cx_json_get(note, array));
}

static void assert_differs(const cJSON *note, const char *dir, const char *why)
{
    struct cx_error error;
    assert_int_equal(cx_outputs_check(note, dir, &error), CX_OUTPUTS_DIFFER);
    assert_says(error, why);
}

static void files_are_hashed_and_links_only_read(void **state)
{
    const char *dir = *state;
    write_file(dir, "work/out/a/b", "abc");
    write_file(dir, "work/out/odd \"\n\xff", "");
    make_link(dir, "work/out/link", "/nowhere");
    write_file(dir, "work-beside/model", "abc");
    make_link(dir, "named", "work-beside");
    cJSON *note = list(IN(dir, "work"), IN(dir, "named"));
    assert_int_equal(count(note, "outputs"), 4);
    assert_int_equal(count(note, "warnings"), 0);
    assert_null(cx_json_get(note, "value"));
    assert_string_equal(cx_json_string(item(note, "outputs", 0), "path"), "out/a/b");
    assert_string_equal(cx_json_string(item(note, "outputs", 0), "blake2b"), DIGEST_OF_ABC);
    assert_int_equal(cx_json_number(item(note, "outputs", 0), "size"), 3);
    assert_string_equal(cx_json_string(item(note, "outputs", 1), "link"), "/nowhere");
    assert_non_null(cx_json_string(item(note, "outputs", 2), "path_hex"));
    assert_int_equal(cx_json_string(item(note, "outputs", 3), "path")[0], '/');

    assert_int_equal(rename(IN(dir, "work"), IN(dir, "moved")), 0);
    assert_int_equal(cx_outputs_check(note, IN(dir, "moved"), NULL), CX_OUTPUTS_MATCH);
    cJSON_Delete(note);
}

static void every_kind_of_change_is_seen(void **state)
{
    const char *dir = *state;
    write_file(dir, "out/file", "abc");
    write_file(dir, "copy", "abc");
    make_link(dir, "out/link", "file");
    cJSON *note = list(dir, NULL);
    static const char *const others[] = {"abd", "ab", "abcd", ""};
    for (size_t i = 0; i < CX_COUNT(others); i++) {
        write_file(dir, "out/file", others[i]);
        assert_differs(note, dir, "out/file has changed");
    }
    make_sparse(dir, "out/file", INT64_C(1) << 40);
    assert_differs(note, dir, "out/file has changed");
    remove_file(dir, "out/file");
    assert_differs(note, dir, "out/file is missing");
    make_fifo(dir, "out/file");
    assert_differs(note, dir, "out/file has changed");
    remove_file(dir, "out/file");
    make_link(dir, "out/file", "../copy");
    assert_differs(note, dir, "out/file has changed");

    write_file(dir, "out/file", "abc");
    remove_file(dir, "out/link");
    assert_differs(note, dir, "out/link is missing");
    make_link(dir, "out/link", "../copy");
    assert_differs(note, dir, "out/link has changed");
    write_file(dir, "out/link", "abc");
    assert_differs(note, dir, "out/link has changed");
    cJSON_Delete(note);
}

static void the_value_is_checked_as_it_is_read(void **state)
{
    const char *dir = *state;
    struct cx_buffer value = {0};
    write_file(dir, "attempts/0/value", "abc");
    cJSON *note = list(dir, NULL);
    assert_int_equal(cx_outputs_read_value(note, dir, &value, NULL), CX_OUTPUTS_MATCH);
    assert_string_equal(value.data, "abc");
    write_file(dir, "attempts/0/value", "abd");
    assert_int_equal(cx_outputs_read_value(note, dir, &value, NULL), CX_OUTPUTS_DIFFER);
    assert_differs(note, dir, "value has changed");
    cx_buffer_free(&value);
    cJSON_Delete(note);
}

static void a_value_that_cannot_be_read_is_an_error(void **state)
{
    const char *dir = *state;
    struct cx_error error;
    make_directory(dir, "attempts/0");
    make_directory(dir, "out");
    make_fifo(dir, "attempts/0/value");
    cJSON *note = cJSON_CreateObject();
    assert_int_equal(cx_outputs_list(note, dir, 0, &(struct cx_list){0}, &error), -1);
    assert_non_null(strstr(error.message, "$CLUSTRIX_RESULT"));
    cJSON_Delete(note);
}

static void what_cannot_be_hashed_is_a_warning(void **state)
{
    const char *dir = *state;
    make_directory(dir, "out");
    make_sparse(dir, "out/huge", INT64_C(1) << 40);
    make_fifo(dir, "out/fifo");
    cJSON *note = list(dir, IN(dir, "none"));
    static const char *const reasons[] = {"out/fifo", "No such file", "holes"};
    assert_int_equal(count(note, "outputs"), 0);
    assert_int_equal(count(note, "warnings"), CX_COUNT(reasons));
    for (int i = 0; i < (int)CX_COUNT(reasons); i++)
        assert_non_null(strstr(item(note, "warnings", i)->valuestring, reasons[i]));
    cJSON_Delete(note);
}

static void a_named_directory_may_hold_the_work_directory(void **state)
{
    const char *dir = *state;
    write_file(dir, "model", "abc");
    write_file(dir, "jobs/work/out/a", "abc");
    write_file(dir, "jobs/work/attempts/0/start.json", "{}");
    make_link(dir, "root", "jobs");
    cJSON *note = list(IN(dir, "root/work"), dir);
    assert_int_equal(count(note, "outputs"), 3); /* out/a, model and the link */
    remove_file(dir, "jobs/work/attempts/0/start.json");
    assert_int_equal(cx_outputs_check(note, IN(dir, "root/work"), NULL), CX_OUTPUTS_MATCH);
    cJSON_Delete(note);

    write_file(dir, "jobs/work/own", "abc");
    note = list(IN(dir, "root/work"), IN(dir, "root/work/own"));
    assert_int_equal(count(note, "outputs"), 2);
    cJSON_Delete(note);
}

static void the_log_among_the_outputs_is_a_warning(void **state)
{
    const char *dir = *state;
    write_file(dir, "results/model", "abc");
    write_file(dir, "results/log", "");
    int saved = dup(STDERR_FILENO);
    int log = open(IN(dir, "results/log"), O_WRONLY | O_CLOEXEC);
    assert_int_equal(dup2(log, STDERR_FILENO), STDERR_FILENO);
    cJSON *note = list(IN(dir, "work"), IN(dir, "results"));
    dup2(saved, STDERR_FILENO);
    cx_fd_close(saved);
    assert_int_equal(cx_fd_write(log, "The job succeeded.", 18), 0);
    cx_fd_close(log);
    assert_int_equal(cx_outputs_check(note, IN(dir, "work"), NULL), CX_OUTPUTS_MATCH);
    assert_int_equal(count(note, "outputs"), 1);
    assert_non_null(strstr(item(note, "warnings", 0)->valuestring, "results/log is not listed"));
    cJSON_Delete(note);
}

static void warnings_are_capped(void **state)
{
    make_directory(*state, "out");
    for (int i = 0; i < 25; i++) {
        char name[PATH_MAX];
        cx_path(name, "out/%d", i);
        make_fifo(*state, name);
    }
    cJSON *note = list(*state, NULL);
    assert_int_equal(count(note, "warnings"), 21);
    assert_string_equal(item(note, "warnings", 20)->valuestring,
                        "5 more outputs are not listed either.");
    cJSON_Delete(note);
}

static void one_output_too_many_moves_them_all_into_a_manifest(void **state)
{
    const char *dir = *state;
    write_file(dir, "out/0", "abc");
    for (int i = 1; i < CX_OUTPUTS_INLINE; i++) {
        char path[PATH_MAX];
        cx_path(path, "%s/out/%d", dir, i);
        assert_int_equal(link(IN(dir, "out/0"), path), 0);
    }
    cJSON *note = list(dir, NULL);
    assert_int_equal(count(note, "outputs"), CX_OUTPUTS_INLINE);
    assert_names(IN(dir, "attempts/0"), "");
    cJSON_Delete(note);

    write_file(dir, "out/last", "abc");
    note = list(dir, NULL);
    assert_int_equal(count(note, "outputs"), 0);
    assert_int_equal(cx_json_number(note, "outputs_manifest.count"), CX_OUTPUTS_INLINE + 1);
    write_file(dir, "out/last", "abd");
    assert_differs(note, dir, "out/last has changed");
    write_file(dir, "attempts/0/outputs.jsonl", "");
    assert_differs(note, dir, "outputs.jsonl has changed");
    cJSON_Delete(note);
}

/* Each byte of these names takes eight in an entry, which makes the longest lines there can be. */
static void long_names_also_move_outputs_into_a_manifest(void **state)
{
    char name[PATH_MAX] = "out/\xff";
    char target[PATH_MAX] = "\xff";
    size_t room = PATH_MAX - strlen(*state) - 16;
    for (size_t at = strlen(name); at < room; at++)
        name[at] = at % 200 == 0 && at + 1 < room ? '/' : '\x01';
    memset(target + 1, '\x01', 1000);
    make_directory(*state, name);
    for (int i = 0; i < 120; i++) {
        char path[PATH_MAX];
        cx_path(path, "%s/%d", name, i);
        make_link(*state, path, target);
    }
    cJSON *note = list(*state, NULL);
    assert_int_equal(cx_json_number(note, "outputs_manifest.count"), 120);
    cJSON_Delete(note);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(files_are_hashed_and_links_only_read),
        scratch_test(every_kind_of_change_is_seen),
        scratch_test(the_value_is_checked_as_it_is_read),
        scratch_test(a_value_that_cannot_be_read_is_an_error),
        scratch_test(what_cannot_be_hashed_is_a_warning),
        scratch_test(a_named_directory_may_hold_the_work_directory),
        scratch_test(the_log_among_the_outputs_is_a_warning),
        scratch_test(warnings_are_capped),
        scratch_test(one_output_too_many_moves_them_all_into_a_manifest),
        scratch_test(long_names_also_move_outputs_into_a_manifest),
    };
    return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
