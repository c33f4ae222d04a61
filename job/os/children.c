#include "os/children.h"

#include "base/duration.h"
#include "base/proc.h"
#include "core/programs.h"
#include "core/real_work.h"
#include "os/driver.h"
#include "os/trace.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    KILL_MS = 2000,
    BROADCAST_LAG_MS = 30
};

void children_begin(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

static void note_orphan(struct children *children, pid_t pid, int status, const char *name)
{
    struct orphan orphan = {.pid = pid, .status = status};
    bool is_accounted_for = children->note_orphan && children->note_orphan(children, pid, status);
    if (status == 0 || program_named(name)->kind == KIND_CHORE)
        return;
    int signal = signal_of(status);
    bool has_crashed = signal == SIGSEGV || signal == SIGBUS || signal == SIGABRT ||
                       signal == SIGFPE || signal == SIGILL;
    snprintf(orphan.name, sizeof orphan.name, "%s", name);
    children->failed_orphans++;
    if (pid == children->writer.pid && (has_crashed || signal == 0))
        children->writer = orphan;
    if (has_crashed && !is_accounted_for && !children->crashed.pid)
        children->crashed = orphan;
}

static void note_end(struct children *children, pid_t pid, int status, const char *name,
                     int64_t blocks)
{
    bool is_ours = pid == children->child;
    if (is_ours && children->note_orphan)
        children->note_orphan(children, pid, 0); /* its own status is not lost */
    if (is_ours && children->status < 0)
        children->status = status;
    for (int i = 0; i < HELPERS; i++) {
        if (children->helpers[i] == pid) {
            children->helpers[i] = 0;
            children->helper_status[i] = status;
            is_ours = true;
        }
    }
    struct member *member = members_find_living(&children->members, pid);
    if (member) {
        member->ended = true;
        member->status = status;
        member->blocks = blocks;
    } else if (!is_ours) {
        children->orphan_blocks += blocks;
        note_orphan(children, pid, status, name);
    }
}

static void reap_one(struct children *children, pid_t pid)
{
    struct cx_proc_stat stat = {0};
    struct rusage usage;
    int status = 0;
    if (pid != children->child)
        cx_proc_stat(pid, &stat);
    if (wait4(pid, &status, WNOHANG, &usage) == pid)
        note_end(children, pid, status, stat.name, usage.ru_oublock);
}

static void reap_zombie(void *data, pid_t pid)
{
    struct children *children = data;
    struct member *member = members_find_held(&children->members, pid);
    if (member)
        trace_let_go(member); /* its parent has died, and left it to us */
    else
        reap_one(children, pid);
}

/* Our own child is traced only as a driver, and is then reaped by trace_serve(). */
static void note_traced_child(struct children *children)
{
    for (int i = 0; i < children->members.count && children->status < 0; i++) {
        const struct member *member = &children->members.items[i];
        if (member->pid == children->child && member->calls != CALLS_NONE)
            children->status = member->status;
    }
}

void children_reap(struct children *children)
{
    int traced = trace_serve(&children->members, driver_take_call);
    note_traced_child(children);
    /* A wait for any child would also take the end of a held process, and so give it away. */
    if (traced > 0) {
        tree_visit_own_zombies(reap_zombie, children);
        return;
    }
    for (;;) {
        siginfo_t info = {0};
        int result = waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT);
        children->childless = result < 0 && errno == ECHILD;
        if (result < 0 || info.si_pid == 0)
            return;
        reap_one(children, info.si_pid);
    }
}

static bool is_held(const struct children *children)
{
    const struct member *child = members_find_living(&children->members, children->child);
    return child && child->stopped;
}

void children_signal_child(const struct children *children, int signal)
{
    if (children->child > 0 && children->status < 0)
        kill(children->child, signal);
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

static void take(const struct children *children, const siginfo_t *info, struct events *events)
{
    int signal = info->si_signo;
    events->any = true;
    if (signal == SIGCHLD || signal == SIGPIPE)
        return;
    /* The terminal's signals go to the whole group, but for a hang-up; as do those of `kill 0`. */
    if (info->si_code == SI_KERNEL) {
        if (signal == SIGHUP)
            children_signal_child(children, signal);
        return;
    }
    bool from_slurm = info->si_pid == getppid();
    if (!from_slurm && is_of_the_job(info->si_pid) && signal != SIGUSR1)
        return;
    events->suspended |= signal == SIGTSTP && from_slurm;
    events->resumed |= signal == SIGCONT && from_slurm;
    if (signal == SIGCONT)
        members_stop_again(&children->members); /* it may have reached them too */
    if (signal == SIGCONT && is_held(children))
        return;
    if (signal == SIGTERM && from_slurm)
        events->term = true;
    else if (signal == SIGURG)
        events->woken = true;
    else if (signal == children->requests[0] || signal == children->requests[1])
        events->request = true;
    else if (!children->broadcast || !from_slurm || (children->is_batch && signal != SIGCONT))
        children_signal_child(children, signal);
}

static void collect(const struct children *children, int64_t timeout_ms, struct events *events)
{
    sigset_t all;
    siginfo_t info;
    sigfillset(&all);
    struct timespec timeout = {.tv_sec = timeout_ms / 1000, .tv_nsec = timeout_ms % 1000 * 1000000};
    for (; sigtimedwait(&all, &info, &timeout) > 0; timeout = (struct timespec){0})
        take(children, &info, events);
}

struct events children_wait(struct children *children, int64_t timeout_ms)
{
    struct events events = {0};
    bool was_running = children->status < 0;
    collect(children, timeout_ms < 0 ? 0 : timeout_ms, &events);
    children_reap(children);
    if (was_running && children->status >= 0) {
        /* Where Slurm signals processes one by one, the child may act on its own before we get
         * ours; and its exit 0 must not pass for a finish. */
        if (children->broadcast)
            cx_sleep_ms(BROADCAST_LAG_MS);
        collect(children, 0, &events);
        children_reap(children);
    }
    return events;
}

int children_list(const struct children *children, struct tree *tree)
{
    *tree = (struct tree){0};
    return children->childless ? 0 : tree_list(tree, children->helpers, HELPERS);
}

void children_kill(struct children *children)
{
    int64_t give_up = cx_monotonic_ms() + KILL_MS;
    for (bool any = true; any && cx_monotonic_ms() < give_up;) {
        struct tree tree;
        any = children_list(children, &tree) < 0 || tree.count > 0;
        /* Parents first, so that none lives to react to its child's death. */
        for (int i = 0; i < tree.count; i++)
            kill(tree.items[i].pid, SIGKILL);
        tree_free(&tree);
        if (any)
            cx_sleep_ms(5);
        children_reap(children);
    }
}

pid_t children_fork(struct children *children, enum helper helper)
{
    pid_t pid = fork();
    if (pid > 0)
        children->helpers[helper] = pid;
    return pid;
}

void children_dismiss(struct children *children, enum helper helper)
{
    if (children->helpers[helper] > 0)
        kill(children->helpers[helper], SIGKILL);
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
