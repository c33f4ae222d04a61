#include "shepherd/warning.h"

#include "base/duration.h"
#include "base/file.h"
#include "format/record.h"
#include "shepherd/programs.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_ROUNDS = 20,
    OTHER_NODES_MS = 1000,
};

/* From Linux 6.15 on, a pidfd remembers the exit status of a process that its parent has reaped. */
struct exit_info {
    uint64_t mask;
    uint64_t cgroup;
    uint32_t ids[11];
    int32_t status;
};
#define GET_EXIT_INFO _IOWR(0xFF, 11, struct exit_info)
#define HAS_EXIT_STATUS (1U << 3)

static int open_handle(pid_t pid)
{
#ifdef SYS_pidfd_open
    return (int)syscall(SYS_pidfd_open, pid, 0);
#else
    (void)pid;
    return -1;
#endif
}

static void note_exit(void *data, pid_t pid, int status)
{
    struct warning *warning = data;
    for (int i = 0; i < warning->count; i++) {
        struct member *member = &warning->members[i];
        if (member->pid == pid && member->status < 0) {
            member->ended = true;
            member->status = status;
        }
    }
}

void warning_init(struct warning *warning, struct family *family, const struct policy *policy)
{
    *warning = (struct warning){.policy = *policy, .family = family};
    family->on_reap = note_exit;
    family->data = warning;
}

/* Returns the actions, which the caller frees along with the tree. */
static enum action *look(const struct warning *warning, enum resort resort, struct tree *tree,
                         struct plan *plan)
{
    family_list(warning->family, tree);
    enum action *actions = calloc((size_t)tree->count + 1, sizeof *actions);
    if (!actions)
        tree->count = 0;
    tree_describe(tree, warning->policy.signal);
    *plan = plan_make(tree, &warning->policy, resort, actions);
    return actions;
}

struct plan warning_survey(const struct warning *warning, enum resort resort)
{
    struct tree tree;
    struct plan plan;
    free(look(warning, resort, &tree, &plan));
    tree_free(&tree);
    return plan;
}

static int find(const struct warning *warning, pid_t pid)
{
    for (int i = 0; i < warning->count; i++)
        if (warning->members[i].pid == pid)
            return i;
    return -1;
}

static int enlist(struct warning *warning, const struct process *process, enum action action)
{
    int index = find(warning, process->pid);
    if (index >= 0)
        return index;
    struct member *members =
        cx_array_grow(warning->members, (size_t)warning->count, sizeof *members);
    if (!members)
        return -1;
    warning->members = members;
    struct member *member = &members[warning->count];
    *member = (struct member){
        .pid = process->pid,
        .start = process->start,
        .action = action,
        .witness = warning->count,
        .handle = action == ACTION_STOP ? -1 : open_handle(process->pid),
        .status = -1,
    };
    snprintf(member->name, sizeof member->name, "%s", process_name(process));
    return warning->count++;
}

/* A launcher reaps its workers before we can see how they ended. But the topmost launcher's own
 * parent is a stopped shell, or we, so that one's status is not lost. */
static void enlist_with_witness(struct warning *warning, const struct tree *tree,
                                const enum action *actions, int index)
{
    int top = index;
    while (tree->items[top].parent >= 0 && actions[tree->items[top].parent] != ACTION_STOP)
        top = tree->items[top].parent;
    int member = enlist(warning, &tree->items[index], actions[index]);
    int witness = enlist(warning, &tree->items[top], actions[top]);
    if (member >= 0 && witness >= 0)
        warning->members[member].witness = witness;
}

static void send(const struct member *member, int signal)
{
    if (!member->ended && process_is_alive(member->pid, member->start, NULL))
        kill(member->pid, signal);
}

/* Returns whether there were new ones. */
static bool stop_shells(struct warning *warning, const struct tree *tree,
                        const enum action *actions)
{
    int before = warning->count;
    for (int i = 0; i < tree->count; i++) {
        const struct process *shell = &tree->items[i];
        if (actions[i] != ACTION_STOP || enlist(warning, shell, ACTION_STOP) < before)
            continue;
        kill(shell->pid, SIGSTOP);
        warning->family->child_held |= shell->pid == warning->family->child;
        warning->has_launched_shell |= shell->parent >= 0 && actions[shell->parent] != ACTION_STOP;
    }
    return warning->count > before;
}

static void enlist_planned(struct warning *warning, const struct tree *tree,
                           const enum action *actions)
{
    for (int i = 0; i < tree->count; i++) {
        int index = find(warning, tree->items[i].pid);
        /* It was stopped in an earlier round, and has since run exec or lost its program. */
        if (index >= 0 && warning->members[index].action == ACTION_STOP &&
            actions[i] != ACTION_STOP) {
            kill(tree->items[i].pid, SIGCONT);
            warning->family->child_held &= tree->items[i].pid != warning->family->child;
            warning->members[index].pid = 0;
            warning->members[index].action = ACTION_NONE;
        }
        if (actions[i] != ACTION_NONE && actions[i] != ACTION_STOP)
            enlist_with_witness(warning, tree, actions, i);
    }
}

struct plan warning_hold(struct warning *warning, enum resort resort)
{
    /* A shell can start its next command between our look and our STOP, so look again. */
    for (int round = 1;; round++) {
        struct tree tree;
        struct plan plan;
        enum action *actions = look(warning, resort, &tree, &plan);
        bool settled = !stop_shells(warning, &tree, actions) || round == MAX_ROUNDS;
        if (settled)
            enlist_planned(warning, &tree, actions);
        free(actions);
        tree_free(&tree);
        if (settled)
            return plan;
    }
}

void warning_deliver(const struct warning *warning)
{
    for (int i = 0; i < warning->count; i++)
        if (warning->members[i].action == ACTION_SIGNAL ||
            warning->members[i].action == ACTION_TRAP)
            send(&warning->members[i], warning->policy.signal);
}

void warning_presume(struct warning *warning)
{
    struct process child = {.pid = warning->family->child, .names[NAME_TITLE] = "the program"};
    enlist(warning, &child, ACTION_WATCH);
    note_exit(warning, child.pid, warning->family->status);
}

void warning_signal_shells(const struct warning *warning, int signal)
{
    for (int i = 0; i < warning->count; i++)
        if (warning->members[i].action == ACTION_STOP)
            send(&warning->members[i], signal);
}

void warning_kill_shells(const struct warning *warning, bool spans_nodes)
{
    /* A launcher that loses one shell ends its others, and Open MPI's sends them CONT first. A
     * signal that no shell catches stays pending while they are stopped, and kills them if they
     * wake. Every node gets time to send that before the first shell dies. */
    warning_signal_shells(warning, SIGRTMIN);
    if (spans_nodes && warning->has_launched_shell)
        cx_sleep_ms(OTHER_NODES_MS);
    warning_signal_shells(warning, SIGKILL);
}

void warning_release(struct warning *warning)
{
    warning_signal_shells(warning, SIGCONT);
    warning->family->child_held = warning->has_launched_shell = false;
    for (int i = 0; i < warning->count; i++)
        cx_fd_close(warning->members[i].handle);
    free(warning->members);
    warning->members = NULL;
    warning->count = 0;
}

int warning_count(const struct warning *warning, enum action action)
{
    int count = 0;
    for (int i = 0; i < warning->count; i++)
        count += warning->members[i].action == action;
    return count;
}

static bool was_warned(const struct member *member)
{
    return member->action != ACTION_NONE && member->action != ACTION_STOP &&
           member->action != ACTION_CARRY;
}

static void update(struct member *member)
{
    struct exit_info info = {.mask = HAS_EXIT_STATUS};
    if (!member->ended)
        member->ended = !process_is_alive(member->pid, member->start, &member->status);
    if (member->ended && member->status < 0 && member->handle >= 0 &&
        ioctl(member->handle, GET_EXIT_INFO, &info) == 0 && info.mask & HAS_EXIT_STATUS)
        member->status = info.status;
}

bool warning_has_ended(struct warning *warning)
{
    bool all = true;
    for (int i = 0; i < warning->count; i++) {
        if (was_warned(&warning->members[i])) {
            update(&warning->members[i]);
            all &= warning->members[i].ended;
        }
    }
    return all;
}

static enum save judge(struct warning *warning, struct member *member)
{
    update(member);
    if (member->status < 0)
        return SAVE_UNSURE;
    int code = WIFEXITED(member->status) ? WEXITSTATUS(member->status) : -1;
    /* A script that ends with the `wait` that our signal interrupted has that one's status. */
    bool interrupted_wait = member->action == ACTION_TRAP && code == 128 + warning->policy.signal;
    bool requeued = member->action == ACTION_TRAP && warning->trap_requeues &&
                    (code == 128 + SIGTERM || (code < 0 && WTERMSIG(member->status) == SIGTERM));
    return code == 0 || code == CX_EXIT_AGAIN || interrupted_wait || requeued ? SAVE_ORDERLY
                                                                              : SAVE_FAILED;
}

enum save warning_result(struct warning *warning, bool carriers)
{
    enum save worst = SAVE_ORDERLY;
    for (int i = 0; i < warning->count; i++) {
        struct member *member = &warning->members[i];
        if (carriers ? member->action != ACTION_CARRY : !was_warned(member))
            continue;
        enum save save = carriers ? SAVE_UNSURE : judge(warning, member);
        if (save == SAVE_UNSURE)
            save = judge(warning, &warning->members[member->witness]);
        if (!carriers && !member->ended)
            save = SAVE_FAILED;
        worst = save > worst ? save : worst;
    }
    return worst;
}

void warning_names(const struct warning *warning, struct cx_list *names)
{
    for (int i = 0; i < warning->count; i++)
        if (was_warned(&warning->members[i]) && warning->members[i].action != ACTION_FOLLOW)
            cx_list_printf(names, "%s (pid %d)", warning->members[i].name,
                           (int)warning->members[i].pid);
}
