#include "slurm/spawn.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The spawner is a fork of a host that may have threads: it allocates nothing and takes no lock. */

enum {
    CHANNEL = 3
};

static void close_from(int first)
{
#ifdef SYS_close_range
    if (syscall(SYS_close_range, first, ~0U, 0) == 0)
        return;
#endif
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    for (rlim_t fd = (rlim_t)first; fd < limit.rlim_cur && fd < 65536; fd++)
        close((int)fd);
}

/* Gives the descriptors the numbers 0 to CHANNEL, and closes the host's. */
static int arrange(const int files[3], int channel)
{
    int moved[] = {files[0], files[1], files[2], channel};
    for (int i = 0; i <= CHANNEL; i++)
        if ((moved[i] = fcntl(moved[i], F_DUPFD, CHANNEL + 1)) < 0)
            return -1;
    for (int i = 0; i <= CHANNEL; i++)
        if (dup2(moved[i], i) < 0)
            return -1;
    close_from(CHANNEL + 1);
    return fcntl(CHANNEL, F_SETFD, FD_CLOEXEC);
}

static int see_out(pid_t pid, int children)
{
    struct pollfd watched[] = {{.fd = children, .events = POLLIN},
                               {.fd = CHANNEL, .events = POLLIN}};
    int status = 0;
    while (waitpid(pid, &status, WNOHANG) == 0) {
        struct signalfd_siginfo unused;
        if (poll(watched, 2, -1) > 0 && watched[1].revents) {
            kill(-pid, SIGKILL);
            watched[1].fd = -1;
        }
        while (read(children, &unused, sizeof unused) > 0)
            continue;
    }
    return status;
}

static void keep(const char *path, char *const *argv, char *const *environment, const char *cwd,
                 const posix_spawnattr_t *attributes)
{
    struct cx_spawn_report report = {0};
    sigset_t only_children;
    sigemptyset(&only_children);
    sigaddset(&only_children, SIGCHLD);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    int children = signalfd(-1, &only_children, SFD_CLOEXEC | SFD_NONBLOCK);
    pid_t pid = 0;
    if (children < 0 || (cwd && chdir(cwd) < 0))
        report.error = errno;
    else
        report.error = posix_spawn(&pid, path, NULL, attributes, argv, environment);
    if (pid > 0 && !report.error)
        report.wait_status = see_out(pid, children);
    send(CHANNEL, &report, sizeof report, MSG_NOSIGNAL);
}

pid_t cx_spawn(const char *path, char *const *argv, char *const *environment, const char *cwd,
               const int files[3], int *channel)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    sigset_t all;
    sigset_t none;
    sigset_t before;
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              POSIX_SPAWN_SETPGROUP);

    /* The host's handlers must never run in the spawner. */
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t spawner = fork();
    if (spawner == 0) {
        if (arrange(files, ends[1]) == 0)
            keep(path, argv, environment, cwd, &attributes);
        _exit(0);
    }
    int failure = errno;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    posix_spawnattr_destroy(&attributes);
    close(ends[1]);
    if (spawner < 0)
        close(ends[0]);
    *channel = spawner < 0 ? -1 : ends[0];
    errno = failure;
    return spawner;
}
