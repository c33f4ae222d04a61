/* What every unit test starts with. */
#ifndef TEST_UNIT_H
#define TEST_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/directory.h"

#include <stdlib.h>
#include <string.h>

/* A cmocka set-up and tear-down: *state is the path of an empty directory. */
static inline int make_scratch(void **state)
{
    char path[PATH_MAX];
    const char *parent = getenv("TMPDIR");
    cx_path(path, "%s/clustrix-unit.XXXXXX", parent ? parent : "/tmp");
    *state = mkdtemp(path) ? strdup(path) : NULL;
    return *state ? 0 : -1;
}

static inline int remove_scratch(void **state)
{
    int result = cx_tree_remove(*state);
    free(*state);
    return result;
}

#define scratch_test(test) cmocka_unit_test_setup_teardown(test, make_scratch, remove_scratch)

/* Writes dir/name, with the directories above it. */
static inline void write_file(const char *dir, const char *name, const char *text)
{
    char path[PATH_MAX];
    char parent[PATH_MAX];
    cx_path(path, "%s/%s", dir, name);
    cx_path_parent(parent, path);
    assert_int_equal(cx_directory_make(parent, 0700), 0);
    assert_int_equal(cx_file_publish(path, text, strlen(text), 0600, 0), 0);
}

static inline bool file_is_there(const char *dir, const char *name)
{
    char path[PATH_MAX];
    cx_path(path, "%s/%s", dir, name);
    return cx_file_exists(path);
}

#endif
