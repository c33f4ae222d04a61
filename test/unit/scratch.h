/* Files in the directory of a scratch_test(). */
#ifndef TEST_SCRATCH_H
#define TEST_SCRATCH_H

#include "unit.h"

#include <unistd.h>

struct path {
    char text[PATH_MAX];
};

static inline struct path path_in(const char *dir, const char *name)
{
    struct path path;
    assert_int_equal(cx_path(path.text, "%s/%s", dir, name), 0);
    return path;
}

/* Valid until the end of the statement that uses it. */
#define IN(dir, name) (path_in(dir, name).text)

static inline void make_directory(const char *dir, const char *name)
{
    assert_int_equal(cx_directory_make(IN(dir, name), 0700), 0);
}

static inline void make_link(const char *dir, const char *name, const char *target)
{
    assert_int_equal(symlink(target, IN(dir, name)), 0);
}

static inline void make_fifo(const char *dir, const char *name)
{
    assert_int_equal(mkfifo(IN(dir, name), 0600), 0);
}

static inline void make_sparse(const char *dir, const char *name, off_t size)
{
    write_file(dir, name, "");
    assert_int_equal(truncate(IN(dir, name), size), 0);
}

static inline void remove_file(const char *dir, const char *name)
{
    assert_int_equal(cx_tree_remove(IN(dir, name)), 0);
}

static inline void assert_file_holds(const char *dir, const char *name, const char *text)
{
    struct cx_buffer found = {0};
    assert_int_equal(cx_file_read(IN(dir, name), CX_FILE_FOLLOW, 1 << 20, &found), 0);
    assert_string_equal(found.data, text);
    cx_buffer_free(&found);
}

/* `expected` has the names in bytewise order, each followed by a space. */
static inline void assert_names(const char *directory, const char *expected)
{
    struct cx_list names = {0};
    struct cx_buffer joined = {0};
    assert_int_equal(cx_directory_list(directory, &names), 0);
    cx_list_sort(&names);
    for (size_t i = 0; i < names.count; i++)
        cx_buffer_printf(&joined, "%s ", names.items[i]);
    assert_string_equal(cx_buffer_text(&joined), expected);
    cx_buffer_free(&joined);
    cx_list_free(&names);
}

#endif
