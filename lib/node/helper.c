#include "node/helper.h"

#include "base/duration.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434 /* on every architecture that Slurm runs on */
#endif

enum {
    OUTPUT_LIMIT = 4 << 20,
    DYING_MS = 500
};

int cx_memory_file(const void *bytes, size_t size)
{
    int fd = memfd_create("clustrix", MFD_CLOEXEC);
    if (fd >= 0 && cx_fd_write(fd, bytes, size) == 0 && lseek(fd, 0, SEEK_SET) == 0)
        return fd;
    cx_fd_close(fd);
    return -1;
}

static int redirect(posix_spawn_file_actions_t *actions, int from, int to)
{
    return from < 0 ? posix_spawn_file_actions_addopen(actions, to, "/dev/null", O_RDWR, 0)
                    : posix_spawn_file_actions_adddup2(actions, from, to);
}

int cx_helper_start(struct cx_helper *helper, char *const argv[], char *const envp[], int input,
                    int errors)
{
    *helper = (struct cx_helper){.output = cx_memory_file("", 0)};
    if (helper->output < 0)
        return -1;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t signals;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    int failure = ENOMEM;
    if (redirect(&actions, input, STDIN_FILENO) == 0 &&
        redirect(&actions, helper->output, STDOUT_FILENO) == 0 &&
        redirect(&actions, errors, STDERR_FILENO) == 0)
        failure = posix_spawn(&helper->pid, argv[0], &actions, &attributes, argv, envp);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (failure == 0)
        return 0;
    cx_helper_collect(helper, NULL);
    errno = failure;
    return -1;
}

void cx_helper_collect(struct cx_helper *helper, struct cx_buffer *output)
{
    if (output && lseek(helper->output, 0, SEEK_SET) == 0)
        cx_fd_read(helper->output, OUTPUT_LIMIT, output);
    cx_fd_close(helper->output);
    *helper = (struct cx_helper){.output = -1};
}

/* slurmstepd's signal handling is not ours to change, so this waits on a descriptor. Before Linux
 * 5.3 there is none, and poll() only pauses. */
static pid_t reap_within(pid_t pid, int64_t timeout_ms, int *status)
{
    int64_t start = cx_monotonic_ms();
    struct pollfd end = {.fd = (int)syscall(SYS_pidfd_open, pid, 0), .events = POLLIN};
    pid_t reaped = 0;
    for (int64_t waited = 0; (reaped = waitpid(pid, status, WNOHANG)) == 0 && waited < timeout_ms;
         waited = cx_monotonic_ms() - start)
        poll(&end, 1, end.fd < 0 && waited < 400 ? 1 + (int)waited / 4 : 100);
    cx_fd_close(end.fd);
    return reaped;
}

int cx_child_wait(pid_t pid, int64_t timeout_ms)
{
    int status = 0;
    pid_t reaped = reap_within(pid, timeout_ms, &status);
    if (reaped == 0) {
        kill(pid, SIGKILL);
        reap_within(pid, DYING_MS, &status);
        errno = ETIMEDOUT;
    }
    return reaped == pid ? status : -1;
}

int cx_helper_finish(struct cx_helper *helper, int64_t timeout_ms, struct cx_buffer *output)
{
    int status = cx_child_wait(helper->pid, timeout_ms);
    cx_helper_collect(helper, output);
    return status;
}

void cx_close_from(int first)
{
#ifdef SYS_close_range
    if (syscall(SYS_close_range, first, ~0U, 0) == 0)
        return;
#endif
    long limit = sysconf(_SC_OPEN_MAX);
    for (int fd = first; fd < limit && fd < 65536; fd++)
        close(fd);
}
