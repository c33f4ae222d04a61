/* The attempt's awaited/, which node/watch.h describes. */
#include "resume/restore.h"

#include "watch/watch.h"

#include <fcntl.h>
#include <unistd.h>

static void create(const struct rerun *rerun, const char *prefix, int64_t number)
{
    char path[PATH_MAX];
    cx_path(path, "%s/" CX_WATCH_AWAITED "/%s%lld", rerun->attempt_dir, prefix, (long long)number);
    cx_fd_close(open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
}

void await_name(const struct rerun *rerun, const char *name)
{
    create(rerun, "", text_hash(name));
}

void await_end(const struct rerun *rerun, pid_t pid)
{
    create(rerun, CX_WATCH_PID, pid);
}

int await_begin(const struct rerun *rerun, int64_t since, int journal, const char *journal_name)
{
    char path[PATH_MAX];
    struct cx_buffer text = {0};
    if (journal >= 0)
        cx_buffer_printf(&text, "/proc/%d/fd/%d %s", (int)getpid(), journal, journal_name);
    cx_path(path, "%s/" CX_WATCH_AWAITED "/" CX_WATCH_SINCE, rerun->attempt_dir);
    int result = cx_file_publish(path, cx_buffer_text(&text), text.size, 0600, 0);
    cx_buffer_free(&text);
    return result < 0 ? -1 : cx_file_date(path, since);
}

int64_t await_since(const struct rerun *rerun)
{
    char path[PATH_MAX];
    struct stat status;
    cx_path(path, "%s/" CX_WATCH_AWAITED "/" CX_WATCH_SINCE, rerun->attempt_dir);
    return stat(path, &status) == 0 ? cx_nanoseconds(status.st_mtim) : 0;
}
