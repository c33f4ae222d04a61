#undef _FORTIFY_SOURCE /* the watch names no version of the C library */
#include "node/journal.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    LOCK_TRIES = 200 /* a warning may have stopped the shell that has the lock */
};

void cx_journal_find(int fd, char path[CX_JOURNAL_PATH_SIZE])
{
    char text[CX_JOURNAL_PATH_SIZE] = "";
    char target[CX_JOURNAL_PATH_SIZE] = "";
    char *name = pread(fd, text, sizeof text - 1, 0) > 0 ? strchr(text, ' ') : NULL;
    path[0] = '\0';
    if (!name)
        return;
    *name++ = '\0';
    syscall(SYS_readlinkat, AT_FDCWD, text, target, sizeof target - 1);
    if (strstr(target, name))
        memcpy(path, text, strlen(text) + 1);
}

/* With a close after each write, and one writer at a time, the kernel merges no two events. */
void cx_journal_write(const char *path, const char *line)
{
    int fd =
        path[0] ? (int)syscall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    for (int i = 0; i < LOCK_TRIES && flock(fd, LOCK_EX | LOCK_NB) < 0; i++)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    syscall(SYS_write, fd, line, strlen(line));
    close(fd);
}
