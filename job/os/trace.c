#include "os/trace.h"

#include "base/file.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

int trace_begin(struct member *member, enum grip grip)
{
    if (member->grip == GRIP_NONE && ptrace(PTRACE_SEIZE, member->pid, NULL, NULL) < 0)
        return -1;
    member->grip = grip;
    return 0;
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
    void *delivered = (void *)(intptr_t)(is_event ? 0 : signal);
    if (!is_event)
        member->signals |= SIGNAL_BIT(signal);
    if (member->grip == GRIP_LEAVING) {
        if (ptrace(PTRACE_DETACH, member->pid, NULL, delivered) == 0)
            member->grip = GRIP_NONE;
    } else if (is_event && signal != SIGTRAP) {
        ptrace(PTRACE_LISTEN, member->pid, NULL, NULL); /* it was stopped, and is to stay so */
    } else {
        ptrace(PTRACE_CONT, member->pid, NULL, delivered);
    }
}

static int wait_status(const siginfo_t *info)
{
    if (info->si_code == CLD_EXITED)
        return W_EXITCODE(info->si_status, 0);
    return W_EXITCODE(0, info->si_status);
}

static void serve(struct member *member)
{
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)member->pid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0) {
        /* Another of its threads has run exec, which ends the tracing. */
        member->grip = errno == ECHILD ? GRIP_NONE : member->grip;
        return;
    }
    if (info.si_pid == 0)
        return;
    if (info.si_code == CLD_TRAPPED || info.si_code == CLD_STOPPED) {
        resume(member, info.si_status);
        return;
    }
    member->ended = true;
    member->status = wait_status(&info);
    if (member->grip != GRIP_HOLD)
        hand_over_end(member);
}

int trace_serve(struct members *members)
{
    int traced = 0;
    for (int i = 0; i < members->count; i++) {
        struct member *member = &members->items[i];
        if (member->grip != GRIP_NONE && !member->ended)
            serve(member);
        traced += member->grip != GRIP_NONE;
    }
    return traced;
}

void trace_let_go(struct member *member)
{
    for (int i = 0; i < KEPT_PIPES; i++) {
        cx_fd_close(member->kept_pipes[i]);
        member->kept_pipes[i] = -1;
    }
    if (member->grip == GRIP_NONE)
        return;
    if (!member->ended) {
        member->grip = GRIP_LEAVING;
        serve(member);
    }
    if (member->grip != GRIP_NONE && member->ended)
        hand_over_end(member);
    else if (member->grip != GRIP_NONE)
        ptrace(PTRACE_INTERRUPT, member->pid, NULL, NULL);
}
