#include "refusal.h"
#include "scratch.h"

#include "base/proc.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>

static void a_path_that_does_not_fit_names_nothing(void **state)
{
    (void)state;
    char path[PATH_MAX];
    assert_int_equal(cx_path(path, "%*s", PATH_MAX - 1, "x"), 0);
    assert_fails(cx_path(path, "%*s", PATH_MAX, "x"), ENAMETOOLONG);
    assert_string_equal(path, "");
    assert_fails(cx_file_publish(path, "x", 1, 0600, 0), ENAMETOOLONG);

    static const char *const cases[][3] = {
        {"/a/b", "/a", "b"}, {"/a", "/", "a"}, {"a", ".", "a"}, {"/", "/", ""}};
    for (size_t i = 0; i < CX_COUNT(cases); i++) {
        cx_path_parent(path, cases[i][0]);
        assert_string_equal(path, cases[i][1]);
        assert_string_equal(cx_path_name(cases[i][0]), cases[i][2]);
    }
}

static void only_regular_files_within_the_limit_are_read(void **state)
{
    const char *dir = *state;
    struct cx_buffer text = {0};
    write_file(dir, "file", "12345");
    make_link(dir, "link", "file");
    make_fifo(dir, "fifo");
    make_sparse(dir, "huge", INT64_C(1) << 40);
    assert_fails(cx_file_read(IN(dir, "link"), 0, 5, &text), ELOOP);
    assert_fails(cx_file_read(IN(dir, "fifo"), CX_FILE_FOLLOW, 5, &text), EINVAL);
    assert_fails(cx_file_read(dir, 0, 5, &text), EISDIR);
    assert_fails(cx_file_read(IN(dir, "huge"), 0, 5, &text), EFBIG);
    assert_fails(cx_file_read(IN(dir, "file"), 0, 4, &text), EFBIG);
    assert_fails(cx_file_read(IN(dir, "none"), 0, 5, &text), ENOENT);
    assert_int_equal(text.size, 0);
    assert_int_equal(cx_file_read(IN(dir, "link"), CX_FILE_FOLLOW, 5, &text), 0);
    assert_int_equal(cx_file_read(IN(dir, "file"), 0, SIZE_MAX, &text), 0);
    assert_string_equal(text.data, "1234512345");
    cx_buffer_free(&text);

    /* Its size is given as 0, so only reading it shows that it is too long. */
    assert_fails(cx_file_read("/proc/self/status", 0, 10, &text), EFBIG);
    cx_buffer_free(&text);
}

static void a_tail_starts_no_earlier_than_its_offset(void **state)
{
    static const struct {
        off_t offset;
        size_t limit;
        const char *tail;
    } cases[] = {{0, 3, "789"}, {8, 3, "89"}, {10, 3, ""}, {11, 3, "789"}, {-1, 99, "0123456789"}};
    write_file(*state, "log", "0123456789");
    for (size_t i = 0; i < CX_COUNT(cases); i++) {
        struct cx_buffer tail = {0};
        assert_int_equal(
            cx_file_read_tail(IN(*state, "log"), cases[i].offset, cases[i].limit, &tail), 0);
        assert_string_equal(tail.data, cases[i].tail);
        cx_buffer_free(&tail);
    }
}

static void publishing_replaces_a_name_and_never_writes_through_it(void **state)
{
    const char *dir = *state;
    write_file(dir, "other", "kept");
    make_link(dir, "link", "other");
    make_fifo(dir, "fifo");
    assert_fails(cx_file_publish(IN(dir, "link"), "a", 1, 0600, CX_FILE_ONCE), EEXIST);
    assert_int_equal(cx_file_publish(IN(dir, "link"), "b", 1, 0600, CX_FILE_DURABLE), 0);
    assert_int_equal(cx_file_publish(IN(dir, "fifo"), "c", 1, 0600, 0), 0);
    assert_int_equal(cx_file_publish(IN(dir, "once"), "d", 1, 0600, CX_FILE_ONCE), 0);
    assert_file_holds(dir, "other", "kept");
    assert_file_holds(dir, "link", "b");
    assert_file_holds(dir, "fifo", "c");
    assert_file_holds(dir, "once", "d");
    assert_names(dir, "fifo link once other ");
}

static void a_failed_publication_leaves_the_old_file_and_nothing_else(void **state)
{
    const char *dir = *state;
    write_file(dir, "file", "old");
    write_file(dir, "directory/x", "");
    assert_fails(cx_file_publish(IN(dir, "directory"), "a", 1, 0600, 0), EISDIR);

    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, before.rlim_max});
    int result = cx_file_publish(IN(dir, "file"), "too long", 8, 0600, 0);
    int failure = errno;
    setrlimit(RLIMIT_FSIZE, &before);
    assert_int_equal(result, -1);
    assert_int_equal(failure, EFBIG);
    assert_file_holds(dir, "file", "old");
    assert_names(dir, "directory file ");
}

static void directories_are_made_with_their_parents(void **state)
{
    const char *dir = *state;
    struct stat status;
    assert_int_equal(cx_directory_make(IN(dir, "a//b/c/"), 0700), 0);
    assert_int_equal(cx_directory_make(IN(dir, "a/b"), 0755), 0);
    assert_int_equal(stat(IN(dir, "a/b"), &status), 0);
    assert_int_equal(status.st_mode & 0777, 0700);
    write_file(dir, "file", "");
    assert_fails(cx_directory_make(IN(dir, "file"), 0700), ENOTDIR);
    assert_fails(cx_directory_make(IN(dir, "file/x/y"), 0700), ENOTDIR);
    assert_fails(cx_directory_make("", 0700), ENOENT);
}

static int note_name(const char *path, const struct stat *status, void *data)
{
    cx_buffer_printf(data, "%s%s ", cx_path_name(path), status ? "" : "?");
    return strcmp(cx_path_name(path), "stop") == 0 ? 7 : 0;
}

static void a_walk_is_in_order_and_follows_no_link(void **state)
{
    const char *dir = *state;
    struct cx_buffer seen = {0};
    write_file(dir, "tree/b/x", "");
    write_file(dir, "tree/B", "");
    write_file(dir, "tree/stop", "");
    write_file(dir, "tree/z", "");
    make_link(dir, "tree/loop", ".");
    assert_int_equal(cx_tree_walk(IN(dir, "tree"), note_name, &seen), 7);
    assert_int_equal(cx_tree_walk(IN(dir, "none"), note_name, &seen), 0);
    assert_string_equal(seen.data, "tree B b x loop stop none? ");
    cx_buffer_free(&seen);
}

static void a_tree_deeper_than_any_path_is_reported_and_can_be_removed(void **state)
{
    char name[201] = "";
    memset(name, 'd', sizeof name - 1);
    int fd = open(*state, O_RDONLY | O_DIRECTORY);
    for (int depth = 0; depth < 30; depth++) {
        assert_int_equal(mkdirat(fd, name, 0700), 0);
        int below = openat(fd, name, O_RDONLY | O_DIRECTORY);
        close(fd);
        fd = below;
    }
    close(fd);
    assert_fails(cx_tree_sync(*state), ENAMETOOLONG);
    remove_file(*state, name);
    assert_names(*state, "");
}

static void removal_stays_inside_its_tree(void **state)
{
    const char *dir = *state;
    write_file(dir, "outside/file", "kept");
    write_file(dir, "tree/locked/file", "");
    make_link(dir, "tree/link", "../outside");
    make_link(dir, "link", "outside");
    make_link(dir, "slashed", "outside");
    make_fifo(dir, "tree/fifo");
    assert_int_equal(chmod(IN(dir, "tree/locked"), 0), 0);
    remove_file(dir, "tree");
    remove_file(dir, "link");
    remove_file(dir, "slashed/");
    remove_file(dir, "none");
    assert_names(dir, "outside ");
    assert_file_holds(dir, "outside/file", "kept");
}

static void a_list_serves_as_an_argv_at_every_length(void **state)
{
    (void)state;
    struct cx_list list = {0};
    for (size_t i = 0; i < 70; i++) {
        cx_list_printf(&list, "%zu", i);
        assert_int_equal(list.count, i + 1);
        assert_null(list.items[i + 1]);
    }
    assert_true(cx_list_has(&list, "69"));
    assert_false(cx_list_has(&list, "70"));
    cx_list_adopt(&list, NULL);
    assert_true(list.failed);
    cx_list_free(&list);
}

static void a_failed_buffer_gives_nothing(void **state)
{
    (void)state;
    struct cx_buffer buffer = {0};
    cx_buffer_puts(&buffer, "start");
    cx_buffer_add(&buffer, "", SIZE_MAX);
    cx_buffer_puts(&buffer, "end");
    assert_null(cx_buffer_take(&buffer));
    assert_int_equal(errno, ENOMEM);
}

static void a_process_cannot_hide_behind_its_name(void **state)
{
    (void)state;
    struct cx_proc_stat process;
    const char *text = "7 (a) Z 9 (b) S 3 7 7 0 -1 4 1 0 0 0 20 30 0 0 20 0 4 0 99";
    assert_int_equal(cx_proc_parse_stat(text, &process), 0);
    assert_string_equal(process.name, "a) Z 9 (b");
    assert_int_equal(process.state, 'S');
    assert_int_equal(process.parent, 3);
    assert_int_equal(process.cpu_ticks, 50);
    assert_int_equal(process.threads, 4);
    assert_int_equal(process.start_ticks, 99);
    assert_fails(cx_proc_parse_stat("7 (a)", &process), EINVAL);
    assert_int_equal(cx_proc_stat(getpid(), &process), 0);
    assert_int_equal(process.parent, getppid());
    assert_int_equal(cx_proc_field("oom_kill_disable 1\noom_kill 2\n", "oom_kill ", 10), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_path_that_does_not_fit_names_nothing),
        scratch_test(only_regular_files_within_the_limit_are_read),
        scratch_test(a_tail_starts_no_earlier_than_its_offset),
        scratch_test(publishing_replaces_a_name_and_never_writes_through_it),
        scratch_test(a_failed_publication_leaves_the_old_file_and_nothing_else),
        scratch_test(directories_are_made_with_their_parents),
        scratch_test(a_walk_is_in_order_and_follows_no_link),
        scratch_test(a_tree_deeper_than_any_path_is_reported_and_can_be_removed),
        scratch_test(removal_stays_inside_its_tree),
        cmocka_unit_test(a_list_serves_as_an_argv_at_every_length),
        cmocka_unit_test(a_failed_buffer_gives_nothing),
        cmocka_unit_test(a_process_cannot_hide_behind_its_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
