/* Nothing in /proc says whether a command has written to its pipe. So each such pipe gets a watch
 * of inotify that goes away with the first write, and the shepherd looks whether it is still there.
 *
 * The last process to close an instance that was just in use waits some 15 ms. So a shell that runs
 * many others lends them its own. */
#include "watch/watch.h"

#include <fcntl.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/syscall.h>
#include <unistd.h>

static long control(int fd, int command, int argument)
{
    return syscall(SYS_fcntl, fd, command, argument);
}

static void set_inherited(bool is_inherited)
{
    char target[PATH_MAX];
    if (control(CX_WATCH_PIPES_FD, F_GETFD, 0) < 0)
        return;
    read_link("/proc/self/fd/", CX_WATCH_PIPES_FD, target);
    if (strcmp(target, "anon_inode:inotify") == 0)
        control(CX_WATCH_PIPES_FD, F_SETFD, is_inherited ? 0 : FD_CLOEXEC);
}

void pipes_take_over(void)
{
    set_inherited(false);
}

void pipes_begin(void)
{
    int fd = control(CX_WATCH_PIPES_FD, F_GETFD, 0) < 0 ? inotify_init1(IN_NONBLOCK) : -1;
    if (fd < 0)
        return;
    control(fd, F_DUPFD_CLOEXEC, CX_WATCH_PIPES_FD);
    close(fd);
}

void pipes_lend(const char *path)
{
    if (is_named(path, "xargs") || cx_is_find(path))
        pipes_begin();
    set_inherited(true);
}

int pipes_watch_output(void)
{
    if (control(STDOUT_FILENO, F_GETPIPE_SZ, 0) < 0)
        return 0;
    return inotify_add_watch(CX_WATCH_PIPES_FD, "/proc/self/fd/1", IN_MODIFY | IN_ONESHOT);
}

void pipes_note_end(const struct command *command)
{
    static int shells;
    char events[256];
    if (command->is_shell && ++shells == 2)
        pipes_begin();
    if (command->pipe_watch <= 0)
        return;
    inotify_rm_watch(CX_WATCH_PIPES_FD, command->pipe_watch);
    syscall(SYS_read, CX_WATCH_PIPES_FD, events, sizeof events);
}
