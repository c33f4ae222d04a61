#include "os/trace.h"

#include "base/duration.h"
#include "base/file.h"
#include "base/proc.h"
#include "core/programs.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CALL_STOP = SIGTRAP | 0x80,
    SERVE_MS = 50,
    THREAD_STOP_MS = 1000,
    NEXT_CALL_NS = 2000000,
};

/* LeakSanitizer traces its own process at the exit, and fails it if it cannot. It is known by the
 * terabytes of addresses that it reserves. */
static bool checks_for_leaks(const struct member *member)
{
    char status[4096];
    cx_proc_read(member->pid, "status", status, sizeof status);
    return member->program->kind == KIND_PROGRAM &&
           cx_proc_field(status, "VmSize:", 10) >= UINT64_C(4) << 30;
}

static long seize(pid_t pid)
{
    return ptrace(PTRACE_SEIZE, pid, NULL, (void *)(intptr_t)PTRACE_O_TRACESYSGOOD);
}

int trace_begin(struct member *member, enum grip grip)
{
    if (member->grip == GRIP_NONE && (checks_for_leaks(member) || seize(member->pid) < 0))
        return -1;
    member->grip = grip;
    return 0;
}

/* Also one that checks for leaks, since a driver's exit status says nothing of the save. */
void trace_calls(struct member *member)
{
    if (member->grip == GRIP_NONE && seize(member->pid) < 0)
        return;
    if (member->grip != GRIP_HOLD)
        member->grip = GRIP_WATCH;
    member->calls = CALLS_OUTSIDE;
}

static bool stops_at_calls(const struct member *member)
{
    return member->calls == CALLS_OUTSIDE || member->calls == CALLS_INSIDE;
}

static void hand_over_end(struct member *member)
{
    siginfo_t info;
    waitid(P_PID, (id_t)member->pid, &info, WEXITED | WNOHANG | __WALL);
    member->grip = GRIP_NONE;
}

static void resume(struct member *member, int stop)
{
    int signal = stop & 0xff;
    bool is_event = stop >> 8 == PTRACE_EVENT_STOP;
    bool is_signal = !is_event && signal != CALL_STOP;
    void *delivered = (void *)(intptr_t)(is_signal ? signal : 0);
    if (is_signal)
        member->signals |= SIGNAL_BIT(signal);
    if (member->grip == GRIP_LEAVING) {
        if (ptrace(PTRACE_DETACH, member->pid, NULL, delivered) == 0)
            member->grip = GRIP_NONE;
    } else if (is_event && signal != SIGTRAP) {
        ptrace(PTRACE_LISTEN, member->pid, NULL, NULL); /* it was stopped, and is to stay so */
    } else {
        ptrace(stops_at_calls(member) ? PTRACE_SYSCALL : PTRACE_CONT, member->pid, NULL, delivered);
    }
}

static int wait_status(const siginfo_t *info)
{
    if (info->si_code == CLD_EXITED)
        return W_EXITCODE(info->si_status, 0);
    return W_EXITCODE(0, info->si_status);
}

/* Returns the stop that it is in, or 0. */
static int look(struct member *member)
{
    siginfo_t info = {0};
    struct rusage usage = {0};
    /* The C library's waitid() leaves the last argument out. */
    if (syscall(SYS_waitid, P_PID, member->pid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL,
                &usage) < 0) {
        /* Another of its threads has run exec, which ends the tracing. */
        member->grip = errno == ECHILD ? GRIP_NONE : member->grip;
        return 0;
    }
    if (info.si_pid == 0 || info.si_code == CLD_TRAPPED || info.si_code == CLD_STOPPED)
        return info.si_status;
    member->ended = true;
    member->status = wait_status(&info);
    member->blocks = usage.ru_oublock;
    if (member->grip != GRIP_HOLD)
        hand_over_end(member);
    return 0;
}

/* Calls come too fast for a turn of the shepherd's loop to be spent on each. */
static void serve(struct members *members, struct member *member, trace_call_taker *take_call)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    int64_t until = cx_monotonic_ms() + SERVE_MS;
    bool has_taken_signal = false;
    for (int stop = look(member); stop != 0; stop = look(member)) {
        if (stop == CALL_STOP)
            take_call(members, member);
        resume(member, stop);
        if (!stops_at_calls(member) || cx_monotonic_ms() > until)
            break;
        has_taken_signal |=
            sigtimedwait(&child, NULL, &(struct timespec){.tv_nsec = NEXT_CALL_NS}) > 0;
    }
    if (has_taken_signal)
        raise(SIGCHLD); /* it may have been another's too */
}

/* Until its tracer has taken a thread's end, that of its process does not show. */
static void release_thread(struct member *member)
{
    int status = 0;
    pid_t found = waitpid(member->thread, &status, WNOHANG | __WALL);
    if (found > 0 && WIFSTOPPED(status))
        trace_thread_end(member);
    else if (found != 0)
        member->thread = 0;
}

int trace_serve(struct members *members, trace_call_taker *take_call)
{
    int traced = 0;
    for (int i = 0; i < members->count; i++) {
        struct member *member = &members->items[i];
        if (member->thread)
            release_thread(member);
        if (member->grip != GRIP_NONE && !member->ended)
            serve(members, member, take_call);
        traced += member->grip != GRIP_NONE;
    }
    return traced;
}

void trace_close_pipes(struct member *member)
{
    for (int i = 0; i < KEPT_PIPES; i++) {
        cx_fd_close(member->kept_pipes[i]);
        member->kept_pipes[i] = -1;
    }
}

void trace_let_go(struct member *member)
{
    trace_close_pipes(member);
    if (member->grip == GRIP_NONE)
        return;
    if (!member->ended) {
        member->grip = GRIP_LEAVING;
        int stop = look(member);
        if (stop != 0)
            resume(member, stop);
    }
    if (member->grip != GRIP_NONE && member->ended)
        hand_over_end(member);
    else if (member->grip != GRIP_NONE)
        ptrace(PTRACE_INTERRUPT, member->pid, NULL, NULL);
}

/* A thread that stops for a signal instead is let go with it. */
static bool thread_has_stopped(pid_t thread)
{
    int status = 0;
    for (int ms = 0; ms < THREAD_STOP_MS && waitpid(thread, &status, WNOHANG | __WALL) == 0; ms++)
        cx_sleep_ms(1);
    if (!WIFSTOPPED(status))
        return false;
    bool is_ours = WSTOPSIG(status) == CALL_STOP || status >> 16 == PTRACE_EVENT_STOP;
    if (!is_ours)
        ptrace(PTRACE_DETACH, thread, NULL, (void *)(intptr_t)WSTOPSIG(status));
    return is_ours;
}

bool trace_thread_begin(struct member *member, pid_t thread)
{
    if (member->thread || seize(thread) < 0)
        return false;
    member->thread = thread;
    ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
    return thread_has_stopped(thread) && trace_thread_step(thread);
}

bool trace_thread_step(pid_t thread)
{
    return ptrace(PTRACE_SYSCALL, thread, NULL, NULL) == 0 && thread_has_stopped(thread);
}

void trace_thread_end(struct member *member)
{
    if (ptrace(PTRACE_DETACH, member->thread, NULL, NULL) == 0)
        member->thread = 0;
}
