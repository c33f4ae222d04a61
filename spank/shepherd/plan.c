#include "shepherd/plan.h"

#include "format/spec.h"
#include "shepherd/programs.h"

#include <signal.h>

#define BIT(signal) ((signal) > 0 ? UINT64_C(1) << ((signal)-1) : 0) /* none for a file */

/* Nobody handles all of these on purpose. Go's runtime does, and so does bash with an EXIT trap. */
#define EVERYTHING (BIT(SIGUSR1) | BIT(SIGUSR2) | BIT(SIGALRM) | BIT(SIGVTALRM) | BIT(SIGXFSZ))

struct planner {
    const struct tree *tree;
    const struct policy *policy;
    enum resort resort;
    enum action *actions;
    struct plan plan;
};

static bool handles(const struct process *process, int signal)
{
    return (process->caught | process->blocked) & BIT(signal);
}

/* A full blocked mask means an init-like wrapper, or the instant of a fork or thread creation. */
static bool handles_on_purpose(const struct process *process, int signal)
{
    if (!handles(process, signal) || (process->caught & EVERYTHING) == EVERYTHING)
        return false;
    return process->caught & BIT(signal) || (process->blocked & EVERYTHING) != EVERYTHING;
}

static bool has_trap(const struct process *shell, int signal)
{
    if (!(shell->caught & BIT(signal)))
        return false;
    /* The mask alone also shows a trap from a sourced file; but shells catch others unasked. */
    bool users_own = signal == SIGUSR1 || signal == SIGUSR2;
    return shell->script.traps || (users_own && handles_on_purpose(shell, signal));
}

/* A script starts its background commands with QUIT ignored; srun undoes that. */
static bool is_in_foreground(const struct process *child, const struct process *shell)
{
    if (kind_of(child) == KIND_SRUN)
        return shell->script.srun_foreground;
    return !((child->ignored | child->caught) & BIT(SIGQUIT));
}

static bool is_waiting(const struct tree *tree, int shell)
{
    for (int i = shell + 1; i < tree->count; i++)
        if (tree->items[i].parent == shell &&
            is_in_foreground(&tree->items[i], &tree->items[shell]))
            return false;
    return tree->items[shell].script.waits;
}

static bool only_sleeps(const struct tree *tree, int shell)
{
    for (int i = shell + 1; i < tree->count; i++)
        if (tree->items[i].parent == shell && !process_goes_by(&tree->items[i], "sleep"))
            return false;
    return true;
}

static enum action choose_named(const struct process *process, int signal)
{
    if (!handles(process, signal))
        return signal == CX_SIGNAL_FILE || process->listens ? ACTION_WATCH : ACTION_NONE;
    return kind_of(process) == KIND_SHELL ? ACTION_TRAP : ACTION_SIGNAL;
}

/* What to do with a process, before looking at what is below it. */
static enum action choose(const struct planner *planner, int index)
{
    const struct process *process = &planner->tree->items[index];
    const struct policy *policy = planner->policy;
    enum kind kind = kind_of(process);
    if (policy->script)
        return process->pid == policy->script ? choose_named(process, policy->signal) : ACTION_NONE;
    if (kind == KIND_SRUN)
        return ACTION_CARRY;
    if (policy->target)
        return process_goes_by(process, policy->target) ? choose_named(process, policy->signal)
                                                        : ACTION_NONE;
    if (kind == KIND_SHELL && policy->signal == CX_SIGNAL_FILE)
        return process->script.polls ? ACTION_WATCH : ACTION_NONE;
    if (kind == KIND_SHELL)
        return has_trap(process, policy->signal) && is_waiting(planner->tree, index) ? ACTION_TRAP
                                                                                     : ACTION_NONE;
    if (kind == KIND_PROGRAM && handles_on_purpose(process, policy->signal))
        return ACTION_SIGNAL;
    bool by_file = kind == KIND_PROGRAM && policy->signal == CX_SIGNAL_FILE;
    return by_file || process->listens ? ACTION_WATCH : ACTION_NONE;
}

static void follow_below(struct planner *planner, int parent)
{
    for (int i = parent + 1; i < planner->tree->count; i++) {
        const struct process *process = &planner->tree->items[i];
        if (process->parent != parent || kind_of(process) == KIND_SRUN)
            continue;
        if (kind_of(process) == KIND_PROGRAM &&
            handles_on_purpose(process, planner->policy->signal))
            planner->actions[i] = ACTION_FOLLOW;
        else
            follow_below(planner, i);
    }
}

static bool is_last_resort(const struct planner *planner, int shell)
{
    const struct policy *policy = planner->policy;
    return !policy->target && !policy->script && planner->resort != RESORT_NEVER &&
           has_trap(&planner->tree->items[shell], policy->signal) &&
           (planner->resort == RESORT_ALWAYS || only_sleeps(planner->tree, shell));
}

static void visit(struct planner *planner, int index)
{
    const struct tree *tree = planner->tree;
    enum action action = choose(planner, index);
    if (action == ACTION_NONE) {
        struct plan before = planner->plan;
        for (int i = index + 1; i < tree->count; i++)
            if (tree->items[i].parent == index)
                visit(planner, i);
        bool takers = planner->plan.takers > before.takers;
        bool carriers = planner->plan.carriers > before.carriers;
        if (kind_of(&tree->items[index]) != KIND_SHELL)
            return;
        if (!takers && is_last_resort(planner, index))
            action = ACTION_TRAP;
        else if (takers || carriers)
            action = ACTION_STOP;
    } else if (action == ACTION_TRAP) {
        follow_below(planner, index);
    }
    planner->actions[index] = action;
    planner->plan.takers +=
        action == ACTION_SIGNAL || action == ACTION_TRAP || action == ACTION_WATCH;
    planner->plan.carriers += action == ACTION_CARRY;
}

struct plan plan_make(const struct tree *tree, const struct policy *policy, enum resort resort,
                      enum action *actions)
{
    struct planner planner = {tree, policy, resort, actions, {0}};
    for (int i = 0; i < tree->count; i++)
        actions[i] = ACTION_NONE;
    for (int i = 0; i < tree->count; i++)
        if (tree->items[i].parent < 0)
            visit(&planner, i);
    return planner.plan;
}
