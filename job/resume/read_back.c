/* A program may read its own file at its end, to count or average the rows. If some were there
 * twice by then, it is too late to take them out. Its code shows whether it may have. */
#include "resume/restore.h"

#include "format/workdir.h"

#include <string.h>

enum {
    CODE_WORDS = 12
};

/* What follows the first of these words; or an empty view. */
static struct cx_view after_first(struct cx_view code, const char *const *words)
{
    size_t first = code.size;
    for (; *words; words++) {
        const char *found = memmem(code.data, first, *words, strlen(*words));
        first = found ? (size_t)(found - code.data) : first;
    }
    return cx_view_from(code, first);
}

static bool reads_after_appending(const char *path, const char *name)
{
    static const char *const appends[] = {"'a'",      "\"a\"",      "'ab'", "\"ab\"",
                                          "append=T", "append = T", NULL};
    char plain[PATH_MAX];
    char single[PATH_MAX];
    struct cx_view code;
    cx_path(plain, "%s\")", name);
    cx_path(single, "%s')", name);
    const char *const reads[] = {plain,         single,       "getsize(",   "loadtxt(",
                                 "genfromtxt(", "fromfile(",  "read_csv(",  "read.csv(",
                                 "read.table(", "readlines(", "readLines(", NULL};
    cx_view_open(&code, path);
    bool does = code.size <= CX_PARSED_SCRIPT_LIMIT && !memchr(code.data, '\0', code.size) &&
                after_first(after_first(code, appends), reads).size > 0;
    cx_view_close(&code);
    return does;
}

void read_back_note(const struct rerun *rerun, const struct cx_list *words, const char *file)
{
    for (size_t i = 0; i < words->count && i < CODE_WORDS; i++)
        if (reads_after_appending(words->items[i], cx_path_name(file)))
            await_note(rerun, CX_WATCH_READ_BACK, file);
}

void read_back_check(const struct rerun *rerun, const char *file)
{
    if (await_has(rerun, CX_WATCH_READ_BACK, file))
        cx_carried_object(
            rerun->dir, rerun->attempt_dir,
            "A program has appended some rows to %.500s for the second time, and seems "
            "to read that file again. They have been taken out, but it may have counted "
            "them. Have it cut the file back to its save when it starts, or read it in "
            "a later command, and retry with --fresh.",
            file);
}
