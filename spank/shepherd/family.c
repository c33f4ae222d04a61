#include "shepherd/family.h"

#include "base/duration.h"
#include "base/proc.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    KILL_MS = 2000,
    BROADCAST_LAG_MS = 30
};

void family_begin(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

static void reap(struct family *family)
{
    int status = 0;
    pid_t pid = 0;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        if (pid == family->child && family->status < 0)
            family->status = status;
        for (int i = 0; i < HELPERS; i++) {
            if (family->helpers[i] == pid) {
                family->helpers[i] = 0;
                family->helper_status[i] = status;
            }
        }
        if (family->on_reap)
            family->on_reap(family->data, pid, status);
    }
    family->childless = pid < 0 && errno == ECHILD;
}

void family_signal_child(const struct family *family, int signal)
{
    if (family->child > 0 && family->status < 0)
        kill(family->child, signal);
}

/* A sender that has gone was most likely the job's own `kill`. */
static bool is_of_the_job(pid_t pid)
{
    struct cx_proc_stat stat;
    for (int depth = 0; pid > 1 && pid != getpid() && depth < 1000; depth++, pid = stat.parent)
        if (cx_proc_stat(pid, &stat) < 0)
            return true;
    return pid == getpid();
}

static void take(const struct family *family, const siginfo_t *info, struct events *events)
{
    int signal = info->si_signo;
    if (signal == SIGCHLD || signal == SIGPIPE)
        return;
    /* The terminal's signals go to the whole group, but for a hang-up; as do those of `kill 0`. */
    if (info->si_code == SI_KERNEL) {
        if (signal == SIGHUP)
            family_signal_child(family, signal);
        return;
    }
    bool from_slurm = info->si_pid == getppid();
    if (!from_slurm && is_of_the_job(info->si_pid) && signal != SIGUSR1)
        return;
    events->resumed |= signal == SIGCONT;
    if (signal == SIGCONT && family->child_held)
        return;
    if (signal == SIGTERM && from_slurm)
        events->term = true;
    else if (signal == SIGURG)
        events->doorbell = true;
    else if (signal == family->requests[0] || signal == family->requests[1])
        events->request = signal;
    else if (!family->broadcast || !from_slurm || (family->is_batch && signal != SIGCONT))
        family_signal_child(family, signal);
}

static void collect(const struct family *family, int64_t timeout_ms, struct events *events)
{
    sigset_t all;
    siginfo_t info;
    sigfillset(&all);
    struct timespec timeout = {.tv_sec = timeout_ms / 1000, .tv_nsec = timeout_ms % 1000 * 1000000};
    for (; sigtimedwait(&all, &info, &timeout) > 0; timeout = (struct timespec){0})
        take(family, &info, events);
}

struct events family_wait(struct family *family, int64_t timeout_ms)
{
    struct events events = {0};
    bool was_running = family->status < 0;
    collect(family, timeout_ms < 0 ? 0 : timeout_ms, &events);
    reap(family);
    if (was_running && family->status >= 0) {
        /* Where Slurm signals processes one by one, the child may act on its own before we get
         * ours; and its exit 0 must not pass for a finish. */
        if (family->broadcast)
            cx_sleep_ms(BROADCAST_LAG_MS);
        collect(family, 0, &events);
        reap(family);
    }
    return events;
}

void family_list(const struct family *family, struct tree *tree)
{
    tree_list(tree, family->helpers, HELPERS);
}

bool family_has_members(const struct family *family)
{
    if (family->childless)
        return false;
    struct tree tree;
    family_list(family, &tree);
    bool any = tree.count > 0;
    tree_free(&tree);
    return any;
}

void family_kill(struct family *family)
{
    int64_t give_up = cx_monotonic_ms() + KILL_MS;
    for (int count = 1; count > 0 && !family->childless && cx_monotonic_ms() < give_up;) {
        struct tree tree;
        family_list(family, &tree);
        /* Parents first, so that none lives to react to its child's death. */
        for (int i = 0; i < tree.count; i++)
            kill(tree.items[i].pid, SIGKILL);
        count = tree.count;
        tree_free(&tree);
        if (count > 0)
            cx_sleep_ms(5);
        reap(family);
    }
}

pid_t family_fork(struct family *family, enum helper helper)
{
    pid_t pid = fork();
    if (pid > 0)
        family->helpers[helper] = pid;
    return pid;
}

void family_dismiss(struct family *family, enum helper helper)
{
    if (family->helpers[helper] > 0)
        kill(family->helpers[helper], SIGKILL);
}

void exit_as(int status)
{
    if (WIFSIGNALED(status)) {
        /* The child has dumped its core already, and ours would overwrite it. */
        sigset_t one;
        sigemptyset(&one);
        sigaddset(&one, WTERMSIG(status));
        prctl(PR_SET_DUMPABLE, 0);
        signal(WTERMSIG(status), SIG_DFL);
        raise(WTERMSIG(status));
        sigprocmask(SIG_UNBLOCK, &one, NULL);
    }
    _exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}
