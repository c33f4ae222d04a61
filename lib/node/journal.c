#undef _FORTIFY_SOURCE /* the watch names no version of the C library */
#include "node/journal.h"

#include "node/watch.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    FIRST_PAUSE_NS = 20000,
    LAST_PAUSE_NS = 900000000, /* some five seconds in all */
    LOCK_TRIES = 200           /* a warning may have stopped the shell that has the lock */
};

bool cx_journal_examine(int fd, struct stat *status)
{
    return syscall(SYS_fstat, fd, status) == 0;
}

bool cx_journal_is_earlier(const struct cx_journal *journal, const struct stat *file)
{
    int64_t written = (int64_t)file->st_mtim.tv_sec * 1000000000 + file->st_mtim.tv_nsec;
    return file->st_size > 0 && written >= journal->since && written < journal->until;
}

static void take_path(struct cx_journal *journal, char *path)
{
    char target[CX_JOURNAL_PATH_SIZE] = "";
    char *name = strchr(path, ' ');
    if (!name)
        return;
    *name++ = '\0';
    syscall(SYS_readlinkat, AT_FDCWD, path, target, sizeof target - 1);
    if (strstr(target, name))
        memcpy(journal->path, path, strlen(path) + 1);
}

bool cx_journal_find(struct cx_journal *journal, const char *attempt_dir)
{
    static const char name[] = "/" CX_WATCH_AWAITED "/" CX_WATCH_SINCE;
    char path[PATH_MAX + sizeof name];
    char text[CX_JOURNAL_PATH_SIZE] = "";
    struct stat status;
    size_t size = strnlen(attempt_dir, PATH_MAX);
    *journal = (struct cx_journal){0};
    memcpy(path, attempt_dir, size); /* NOLINT(bugprone-not-null-terminated-result) */
    memcpy(path + size, name, sizeof name);
    int fd = (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool is_read = pread(fd, text, sizeof text - 1, 0) > 0 && cx_journal_examine(fd, &status);
    close(fd);
    if (!is_read)
        return false;
    char *at = text;
    for (; *at >= '0' && *at <= '9'; at++)
        journal->since = journal->since * 10 + (*at - '0');
    journal->until = (int64_t)status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec;
    take_path(journal, at + (*at == ' '));
    return true;
}

static void await_hearing(int fd, int64_t offset)
{
    struct cx_journal_head head = {0};
    for (long pause = FIRST_PAUSE_NS; pause < LAST_PAUSE_NS; pause += pause / 4) {
        if (pread(fd, &head, sizeof head, 0) != sizeof head || head.heard < 0 ||
            head.heard >= offset)
            return;
        nanosleep(&(struct timespec){.tv_nsec = pause}, NULL);
    }
}

/* With a close after each write, and one writer at a time, the kernel merges no two events. */
void cx_journal_write(const char *path, const char *line, bool waits)
{
    int fd =
        path[0] ? (int)syscall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    for (int i = 0; i < LOCK_TRIES && flock(fd, LOCK_EX | LOCK_NB) < 0; i++)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    syscall(SYS_write, fd, line, strlen(line));
    int64_t offset = lseek(fd, 0, SEEK_CUR);
    close(fd);
    fd = waits ? (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    await_hearing(fd, offset);
    close(fd);
}
