#include "os/driver.h"

#include "base/directory.h"
#include "base/number.h"
#include "base/proc.h"
#include "os/trace.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static struct call read_call(pid_t thread)
{
    char text[256];
    char *rest = text;
    struct call call = {.number = -1};
    if (cx_proc_read(thread, "syscall", text, sizeof text) > 0 && text[0] != 'r')
        call.number = strtol(text, &rest, 10);
    for (size_t i = 0; call.number >= 0 && i < CX_COUNT(call.arguments); i++)
        call.arguments[i] = strtoull(rest, &rest, 16);
    return call;
}

static bool is_wait(const struct call *call)
{
    return call->number == SYS_wait4 || call->number == SYS_waitid;
}

static bool waits_for(const struct call *call, pid_t child)
{
    pid_t wanted = (pid_t)call->arguments[0];
    if (call->number == SYS_waitid)
        return call->arguments[0] != P_PID || (pid_t)call->arguments[1] == child;
    return call->number == SYS_wait4 && (wanted == child || wanted <= 0);
}

/* Returns how many threads but the first wait for a child, and sets *found to one of them. */
static int count_waiting_threads(pid_t pid, pid_t child, pid_t *found)
{
    char path[PATH_MAX];
    struct cx_list threads = {0};
    cx_path(path, CX_HOST_ROOT "/proc/%d/task", (int)pid);
    int count = cx_directory_list(path, &threads);
    for (size_t i = 0; i < threads.count && count >= 0; i++) {
        pid_t thread = (pid_t)cx_number(threads.items[i], INT32_MAX);
        struct call call = read_call(thread);
        if (thread != pid && waits_for(&call, child)) {
            *found = thread;
            count++;
        }
    }
    cx_list_free(&threads);
    return count;
}

static bool is_withheld(const struct members *members, const struct member *child,
                        const struct member *driver)
{
    return child->parent == driver - members->items &&
           (child->grip == GRIP_HOLD || child->news == NEWS_HANDED_OVER);
}

static bool has_withheld_child(const struct members *members, const struct member *driver)
{
    for (int i = 0; i < members->count; i++)
        if (is_withheld(members, &members->items[i], driver))
            return true;
    return false;
}

void driver_follow(struct members *members, struct member *driver)
{
    if (has_withheld_child(members, driver))
        trace_calls(driver);
}

static void note_signal(struct members *members, const struct member *driver)
{
    pid_t target = (pid_t)driver->call.arguments[0];
    if (driver->call.number != SYS_kill || (int)driver->call.arguments[1] == 0)
        return;
    for (struct member *child = members->items; child < members->items + members->count; child++)
        if (is_withheld(members, child, driver) && child->news == NEWS_NONE &&
            (target == child->pid || target <= 0)) {
            child->news = NEWS_AWAITED;
            trace_close_pipes(child);
        }
}

/* Returns -1 if the driver may have been left with the true status. */
static int rewrite_result(const struct call *call, struct member *child, int memory)
{
    struct cx_proc_stat stat;
    int status = W_EXITCODE(0, SIGTERM);
    siginfo_t info;
    bool is_reaped = cx_proc_stat(child->pid, &stat) < 0 || stat.start_ticks != child->start;
    if (is_reaped)
        child->news = NEWS_NONE;
    off_t place = (off_t)call->arguments[call->number == SYS_wait4 ? 1 : 2];
    if (place == 0 || (call->number == SYS_wait4 && !is_reaped))
        return 0;
    if (call->number == SYS_wait4)
        return pwrite(memory, &status, sizeof status, place) < 0 ? -1 : 0;
    if (pread(memory, &info, sizeof info, place) != sizeof info)
        return -1;
    if (info.si_pid != child->pid)
        return 0;
    info.si_code = CLD_KILLED;
    info.si_status = SIGTERM;
    return pwrite(memory, &info, sizeof info, place) < 0 ? -1 : 0;
}

static void leave_wait(struct members *members, const struct member *driver,
                       const struct call *call)
{
    char path[PATH_MAX];
    cx_path(path, CX_HOST_ROOT "/proc/%d/mem", (int)driver->pid);
    int memory = open(path, O_RDWR | O_CLOEXEC);
    for (struct member *child = members->items; child < members->items + members->count; child++)
        if (is_withheld(members, child, driver) && child->news == NEWS_HANDED_OVER &&
            rewrite_result(call, child, memory) < 0)
            member_signal(driver, SIGKILL);
    cx_fd_close(memory);
}

static void hand_over(struct member *child)
{
    trace_let_go(child);
    child->news = NEWS_HANDED_OVER;
}

/* The thread is interrupted, so that it makes its call anew and we can see it through. */
static void hand_to_thread(struct members *members, struct member *driver, struct member *child,
                           pid_t thread)
{
    if (!trace_thread_begin(driver, thread))
        return;
    struct call call = read_call(thread);
    if (waits_for(&call, child->pid)) {
        hand_over(child);
        if (trace_thread_step(thread))
            leave_wait(members, driver, &call);
        if (child->news == NEWS_HANDED_OVER)
            member_signal(driver, SIGKILL); /* its next wait would hear the true status */
    }
    trace_thread_end(driver);
}

void driver_hand_over(struct members *members, struct member *driver)
{
    for (int i = 0; driver->calls != CALLS_NONE && i < members->count; i++) {
        struct member *child = &members->items[i];
        pid_t thread = 0;
        if (!is_withheld(members, child, driver) || child->news != NEWS_AWAITED || !child->ended)
            continue;
        bool first_waits = driver->calls == CALLS_INSIDE && waits_for(&driver->call, child->pid);
        int others = count_waiting_threads(driver->pid, child->pid, &thread);
        if (first_waits && others == 0)
            hand_over(child);
        else if (!first_waits && others == 1)
            hand_to_thread(members, driver, child, thread);
    }
}

void driver_take_call(struct members *members, struct member *driver)
{
    if (driver->calls == CALLS_OUTSIDE) {
        driver->calls = CALLS_INSIDE;
        driver->call = read_call(driver->pid);
        note_signal(members, driver);
        driver_hand_over(members, driver);
        return;
    }
    if (is_wait(&driver->call))
        leave_wait(members, driver, &driver->call);
    driver->calls = has_withheld_child(members, driver) ? CALLS_OUTSIDE : CALLS_DONE;
}
