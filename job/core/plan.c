#include "core/plan.h"

#include "core/programs.h"
#include "format/spec.h"

#include <signal.h>

struct planner {
    const struct tree *tree;
    const struct policy *policy;
    enum trap_fallback fallback;
    enum duty *duties;
    struct plan plan;
};

int plan_signal(const struct program *program, const struct policy *policy)
{
    return program->save_signal ? program->save_signal : policy->signal;
}

static bool saves_on_signal(const struct process *process, const struct policy *policy)
{
    int signal = plan_signal(process->program, policy);
    return kind_of(process) == KIND_PROGRAM && process_takes(process, signal) &&
           !(process->program->own_signals & SIGNAL_BIT(signal));
}

static bool has_trap(const struct process *shell, int signal)
{
    if (!(shell->caught & SIGNAL_BIT(signal)))
        return false;
    /* The mask alone also shows a trap from a sourced file; but shells catch others unasked. */
    bool users_own = signal == SIGUSR1 || signal == SIGUSR2;
    return shell->script.traps || (users_own && process_takes(shell, signal));
}

/* A script starts its background commands with QUIT ignored; srun undoes that. */
static bool is_in_foreground(const struct process *child, const struct process *shell)
{
    if (kind_of(child) == KIND_SRUN)
        return shell->script.srun_foreground;
    return !((child->ignored | child->caught) & SIGNAL_BIT(SIGQUIT));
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

/* Whether it leaves the polling of $CLUSTRIX_STOP to another program that it has started. */
static bool is_driver(const struct tree *tree, int index)
{
    const struct process *process = &tree->items[index];
    for (int i = index + 1; process->drives && i < tree->count; i++)
        if (tree->items[i].parent == index && kind_of(&tree->items[i]) != KIND_CHORE &&
            !(tree->items[i].drives && process_goes_by(&tree->items[i], process_name(process))))
            return true;
    return false;
}

static enum duty choose_named(const struct process *process, const struct policy *policy)
{
    int signal = plan_signal(process->program, policy);
    if ((process->caught | process->blocked) & SIGNAL_BIT(signal))
        return kind_of(process) == KIND_SHELL ? DUTY_TRAP : DUTY_SIGNAL;
    return signal == CX_SIGNAL_FILE || process->listens ? DUTY_POLL : DUTY_NONE;
}

static enum duty choose_shell(const struct planner *planner, int index)
{
    const struct process *shell = &planner->tree->items[index];
    if (planner->policy->signal == CX_SIGNAL_FILE)
        return shell->script.polls ? DUTY_POLL : DUTY_NONE;
    /* Such a script would go on to its next line after the save, so we do the trap's work. */
    if (shell->script.only_forwards)
        return DUTY_NONE;
    if (has_trap(shell, planner->policy->signal) && is_waiting(planner->tree, index))
        return DUTY_TRAP;
    return DUTY_NONE;
}

/* What to do with a process, before looking at what is below it. */
static enum duty choose(const struct planner *planner, int index)
{
    const struct process *process = &planner->tree->items[index];
    const struct policy *policy = planner->policy;
    if (policy->script)
        return process->pid == policy->script ? choose_named(process, policy) : DUTY_NONE;
    if (kind_of(process) == KIND_SRUN)
        return DUTY_SRUN;
    if (policy->target)
        return process_goes_by(process, policy->target) ? choose_named(process, policy) : DUTY_NONE;
    if (kind_of(process) == KIND_SHELL)
        return choose_shell(planner, index);
    if (saves_on_signal(process, policy))
        return DUTY_SIGNAL;
    bool by_file = kind_of(process) == KIND_PROGRAM && policy->signal == CX_SIGNAL_FILE &&
                   !(process->program->filters && process->drives) &&
                   !is_driver(planner->tree, index);
    return by_file || process->listens ? DUTY_POLL : DUTY_NONE;
}

static void follow_below(struct planner *planner, int parent)
{
    for (int i = parent + 1; i < planner->tree->count; i++) {
        const struct process *process = &planner->tree->items[i];
        if (process->parent != parent || kind_of(process) == KIND_SRUN)
            continue;
        if (saves_on_signal(process, planner->policy))
            planner->duties[i] = DUTY_FOLLOW;
        else
            follow_below(planner, i);
    }
}

static bool is_fallback(const struct planner *planner, int index)
{
    const struct policy *policy = planner->policy;
    const struct process *process = &planner->tree->items[index];
    if (policy->target || policy->script || kind_of(process) != KIND_SHELL)
        return false;
    return has_trap(process, policy->signal) &&
           (planner->fallback == FALLBACK_ALWAYS || only_sleeps(planner->tree, index));
}

static void visit(struct planner *planner, int index)
{
    const struct tree *tree = planner->tree;
    const struct process *process = &tree->items[index];
    struct plan *plan = &planner->plan;
    enum duty duty = choose(planner, index);
    if (duty == DUTY_NONE) {
        struct plan before = *plan;
        for (int i = index + 1; i < tree->count; i++)
            if (tree->items[i].parent == index)
                visit(planner, i);
        if (plan->receivers == before.receivers && is_fallback(planner, index))
            duty = DUTY_TRAP;
        else if (plan->receivers > before.receivers || plan->sruns > before.sruns)
            duty = DUTY_ABOVE;
    } else if (duty == DUTY_TRAP) {
        follow_below(planner, index);
    }
    planner->duties[index] = duty;
    plan->receivers += duty == DUTY_SIGNAL || duty == DUTY_TRAP || duty == DUTY_POLL;
    plan->sruns += duty == DUTY_SRUN;
    plan->stages += process_goes_by(process, "clustrix") && process_goes_by(process, "stage");
    plan->others +=
        duty == DUTY_NONE && (kind_of(process) == KIND_PROGRAM || kind_of(process) == KIND_SHELL);
}

struct plan plan_make(const struct tree *tree, const struct policy *policy,
                      enum trap_fallback fallback, enum duty *duties)
{
    struct planner planner = {tree, policy, fallback, duties, {.listed = true}};
    for (int i = 0; i < tree->count; i++)
        duties[i] = DUTY_NONE;
    for (int i = 0; i < tree->count; i++)
        if (tree->items[i].parent < 0)
            visit(&planner, i);
    return planner.plan;
}
