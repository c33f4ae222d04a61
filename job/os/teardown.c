/* Ending a shepherd's processes, in the order that core/farewell.h gives. */
#include "os/hold.h"

#include "core/programs.h"
#include "core/writers.h"
#include "node/watch.h"
#include "os/driver.h"
#include "os/trace.h"

#include <signal.h>
#include <string.h>

enum {
    MAX_ROUNDS = 20
};

/* Returns whether there were new ones. */
static bool stop_shells(struct hold *hold, struct tree *tree)
{
    bool any = false;
    for (int i = 0; i < tree->count; i++) {
        struct member *shell =
            farewell_stops(tree, i) ? members_add(&hold->children->members, tree, i) : NULL;
        if (!shell || shell->stopped)
            continue;
        member_stop(shell);
        if (shell->standing != STANDING_WARNED)
            tree->items[i].standing = shell->standing = STANDING_ABOVE;
        any = true;
    }
    return any;
}

static bool has_driver(const struct tree *tree, int index)
{
    int parent = tree->items[index].parent;
    return parent >= 0 && kind_of(&tree->items[parent]) != KIND_SHELL;
}

static void enlist(struct hold *hold, const struct tree *tree, int index, bool had_term)
{
    const struct process *process = &tree->items[index];
    struct member *member = members_add(&hold->children->members, tree, index);
    if (!member)
        return;
    if (member->standing == STANDING_NEW)
        member->standing = STANDING_OTHER;
    if (had_term && !member->stopped) {
        member->told = true;
        member->may_save = farewell_may_save(process);
    } else if (kind_of(process) == KIND_SRUN && has_driver(tree, index)) {
        hold_process(hold, tree, index); /* its tasks end now, and may exit 0 */
    }
}

void teardown_note_term(struct hold *hold)
{
    struct tree tree;
    hold->killed |= hold_scan(hold, &tree) < 0;
    for (int i = 0; i < tree.count; i++) {
        if (!farewell_may_save(&tree.items[i]))
            continue;
        struct member *member = members_add(&hold->children->members, &tree, i);
        hold->killed |= !member;
        if (member)
            member->may_save = true;
    }
    tree_free(&tree);
}

void teardown_begin(struct hold *hold, bool had_term)
{
    struct tree tree;
    hold->stage = HOLD_TEARDOWN;
    hold->had_term = had_term;
    children_list(hold->children, &tree);
    tree_describe(&tree, SIGTERM);
    tree_read_files(&tree, &hold->files);
    hold_add_pipes(hold, &tree, false);
    tree_free(&tree);
    /* A shell can start its next command between our look and our STOP, so look again. */
    for (int round = 1;; round++) {
        hold_scan(hold, &tree);
        if (had_term || !stop_shells(hold, &tree) || round == MAX_ROUNDS)
            break;
        tree_free(&tree);
    }
    for (int i = 0; i < tree.count; i++)
        enlist(hold, &tree, i, had_term);
    tree_free(&tree);
}

static bool runs_command(const struct tree *tree, int index)
{
    for (int i = index + 1; i < tree->count; i++)
        if (tree->items[i].parent == index && tree->items[i].flow != FLOW_FED)
            return true;
    return false;
}

/* Or 0. */
static int exit_signal(const struct process *shell)
{
    if (strcmp(shell->names[NAME_FILE], "dash") == 0)
        return CX_DASH_EXIT_SIGNAL;
    return strcmp(shell->names[NAME_FILE], "zsh") == 0 ? CX_ZSH_EXIT_SIGNAL : 0;
}

static int signal_for_shell(const struct hold *hold, const struct tree *tree, int index)
{
    const struct process *shell = &tree->items[index];
    /* A trap has to wait for the command that is running, and would come after one that is being
     * put together from $(...). And Slurm's own TERM may be pending. */
    bool trap_comes_first = !runs_command(tree, index) && !shell->substitutes && !hold->had_term;
    if (trap_comes_first && shell->caught & SIGNAL_BIT(CX_RUN_TRAPS_SIGNAL))
        return CX_RUN_TRAPS_SIGNAL;
    int exits = exit_signal(shell);
    if (trap_comes_first && shell->caught & SIGNAL_BIT(exits))
        return exits;
    if (trap_comes_first && shell->caught & SIGNAL_BIT(SIGTERM) && shell->script.exits_on_term &&
        !(shell->caught & SIGNAL_BIT(CX_END_SHELL_SIGNAL)))
        return SIGTERM;
    return shell->ignored & SIGNAL_BIT(CX_END_SHELL_SIGNAL) ? SIGKILL : CX_END_SHELL_SIGNAL;
}

static bool outlives_term(const struct process *process)
{
    enum kind kind = kind_of(process);
    bool survives = (process->caught | process->ignored | process->blocked) & SIGNAL_BIT(SIGTERM);
    return survives && kind != KIND_SHELL && !kind_passes_status_on(kind);
}

static int signal_for(const struct hold *hold, const struct tree *tree, int index,
                      const struct member *member)
{
    const struct process *process = &tree->items[index];
    if (kind_of(process) == KIND_SHELL)
        return signal_for_shell(hold, tree, index);
    /* It was stopped since its child could not be traced, and would find that child's exit 0. */
    return member->stopped && outlives_term(process) ? SIGKILL : SIGTERM;
}

static void tell(struct hold *hold, const struct tree *tree, int index)
{
    const struct process *process = &tree->items[index];
    if (has_driver(tree, index))
        hold_process(hold, tree, index);
    struct member *member = members_add(&hold->children->members, tree, index);
    if (!member)
        return;
    hold->torn |=
        writers_would_tear(process) || (kind_of(process) == KIND_SRUN && process->writes_save);
    member->told = true;
    member->may_save = farewell_may_save(process);
    int signal = signal_for(hold, tree, index, member);
    if (signal == SIGTERM && outlives_term(process))
        driver_follow(&hold->children->members, member);
    bool has_term_trap = process->caught & SIGNAL_BIT(SIGTERM) && !process->script.term_is_exit;
    if (signal == exit_signal(process) && has_term_trap) {
        member_stop(member); /* so that it takes both at once */
        member_signal(member, SIGTERM);
    }
    member_signal(member, signal);
    member_continue(member);
}

/* A parent that has been told to end may learn of a child's end, unless it could take that for a
 * finish and carry on. If such a one does not give the child up, as driver.h has it, it would
 * wait for ever. So it is killed in good time. */
static void hand_over_ends(struct members *members, const struct urgency *urgency)
{
    for (int i = 0; i < members->count; i++) {
        struct member *member = &members->items[i];
        driver_hand_over(members, member);
        if (member->grip == GRIP_NONE || !member->ended || member->parent < 0)
            continue;
        const struct member *parent = &members->items[member->parent];
        enum kind kind = parent->program->kind;
        bool is_safe = member->status != 0 || kind == KIND_SHELL || kind_passes_status_on(kind);
        if (parent->told && is_safe)
            trace_let_go(member);
        else if (parent->told && urgency->late && !parent->wrote_save)
            member_signal(parent, SIGKILL);
    }
}

void teardown_continue(struct hold *hold, const struct urgency *urgency)
{
    struct tree tree;
    members_update(&hold->children->members);
    if (hold_scan(hold, &tree) == 0 || urgency->late) {
        if (!hold->had_term)
            stop_shells(hold, &tree);
        for (int i = 0; i < tree.count; i++)
            if (!tree.items[i].told && farewell_is_due(&tree, i, urgency))
                tell(hold, &tree, i);
    }
    hand_over_ends(&hold->children->members, urgency);
    tree_free(&tree);
}

void teardown_kill(struct hold *hold)
{
    struct tree tree;
    hold->stage = HOLD_TEARDOWN;
    hold->torn |= hold_scan(hold, &tree) < 0;
    for (int i = 0; i < tree.count; i++) {
        const struct process *process = &tree.items[i];
        hold->torn |= writers_would_tear(process);
        hold->killed |=
            farewell_may_save(process) || (process->told && kind_of(process) == KIND_SHELL);
    }
    tree_free(&tree);
    children_kill(hold->children);
}
