/* Where in a file the job's shells have begun to append: CX_WATCH_OPENINGS. */
#include "resume/answers.h"

#include <string.h>

enum {
    MAX_OPENINGS = 200 /* that are tried for some bytes */
};

size_t appends_find_opening_until(const struct rerun *rerun, const char *file, size_t offset,
                                  int64_t since, int64_t until)
{
    char path[PATH_MAX];
    struct stat status;
    struct cx_view bytes;
    size_t first = SIZE_MAX;
    if (stat(file, &status) < 0)
        return first;
    cx_path(path, "%s/" CX_WATCH_OPENINGS, rerun->attempt_dir);
    cx_view_open(&bytes, path);
    for (size_t at = 0; at + sizeof(struct cx_opening) <= bytes.size;
         at += sizeof(struct cx_opening)) {
        struct cx_opening one;
        memcpy(&one, bytes.data + at, sizeof one);
        if (one.inode == status.st_ino && one.size >= offset && one.size < first &&
            one.when > since && one.when < until)
            first = one.size;
    }
    cx_view_close(&bytes);
    return first;
}

size_t appends_find_opening(const struct rerun *rerun, const char *file, size_t offset,
                            int64_t since)
{
    return appends_find_opening_until(rerun, file, offset, since, rerun->journal.until);
}

bool appends_was_opened(const struct rerun *rerun, const char *file, int64_t since)
{
    return appends_find_opening_until(rerun, file, 0, since, INT64_MAX) != SIZE_MAX;
}

size_t appends_find_whole(const struct rerun *rerun, const char *file, struct cx_view earlier,
                          size_t from, struct cx_view later)
{
    bool is_text = later.size == 0 ||
                   (later.data[later.size - 1] == '\n' && !memchr(later.data, '\0', later.size));
    /* The rest of a line that another command has begun. */
    if (later.size > 0 && from > 0 && from < earlier.size && earlier.data[from - 1] != '\n' &&
        cx_view_starts_with(cx_view_from(earlier, from), later))
        return from + later.size;
    for (int tries = 0; !is_text && tries < MAX_OPENINGS && from < earlier.size; tries++) {
        if (cx_view_starts_with(cx_view_from(earlier, from), later))
            return from + later.size;
        from = appends_find_opening(rerun, file, from + 1, 0);
    }
    return 0;
}
