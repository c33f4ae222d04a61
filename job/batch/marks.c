/* What this node creates in the attempt's directory wakes the shepherd at once. So an idle job has
 * to list it only for what other nodes have done. */
#include "batch/attempt.h"

#include "base/duration.h"

#include <fcntl.h>
#include <signal.h>

enum {
    EXITS_MS = 3 * CX_MARKS_IDLE_MS
};

/* Unlike inotify, this has no limit per user. */
void marks_await_file(int directory)
{
    fcntl(directory, F_SETSIG, SIGCHLD);
    fcntl(directory, F_NOTIFY, DN_CREATE | DN_RENAME);
}

void marks_begin(struct attempt *attempt)
{
    struct marks_watch *watch = &attempt->marks;
    const struct cx_attempt_dir *directory = &attempt->directory;
    *watch = (struct marks_watch){.exits = -1};
    watch->directory = open(directory->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    cx_mark_cache_open(&watch->cache, cx_mark_page_make(), directory->work, directory->job,
                       directory->attempt);
    marks_look(attempt, cx_monotonic_ms(), false);
}

int64_t marks_next_look(const struct attempt *attempt)
{
    return attempt->marks.read_at + CX_MARKS_IDLE_MS;
}

int marks_look(struct attempt *attempt, int64_t now, bool is_idle)
{
    struct marks_watch *watch = &attempt->marks;
    watch->has_news = !is_idle;
    watch->is_fresh = !is_idle || watch->marks < 0 || now >= marks_next_look(attempt);
    if (!watch->is_fresh)
        return watch->marks;
    if (watch->has_news)
        marks_await_file(watch->directory);
    watch->marks = cx_mark_cache_read(&watch->cache);
    watch->read_at = now;
    return watch->marks;
}

bool marks_exits_are_due(struct attempt *attempt, int64_t now)
{
    char path[PATH_MAX];
    struct marks_watch *watch = &attempt->marks;
    bool may_be_remote =
        cx_marked(watch->marks, CX_MARK_STEPS) && now >= watch->exits_at + EXITS_MS;
    if (!cx_marked(watch->marks, CX_MARK_EXITS))
        return true; /* that costs nothing */
    if (!watch->has_news && !may_be_remote && watch->exits >= 0)
        return false;
    cx_mark_path(path, attempt->directory.path, CX_MARK_EXITS);
    if (watch->exits < 0)
        watch->exits = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    marks_await_file(watch->exits);
    watch->exits_at = now;
    return true;
}
