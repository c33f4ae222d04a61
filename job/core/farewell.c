#include "core/farewell.h"

#include "core/programs.h"

#include <signal.h>

bool farewell_may_save(const struct process *process)
{
    return kind_of(process) == KIND_PROGRAM && process_takes(process, SIGTERM) &&
           process->standing != STANDING_ABOVE;
}

/* It ends by itself when its input does, and an EXIT trap may print to it until then. */
static bool waits_for_input(const struct process *process)
{
    return process->flow != FLOW_NONE && process->standing != STANDING_ABOVE &&
           process->standing != STANDING_WARNED && !farewell_may_save(process);
}

/* A program that acts on TERM needs its workers, and a reader needs its own. */
static bool is_needed_above(const struct tree *tree, int index)
{
    for (int i = tree->items[index].parent; i >= 0; i = tree->items[i].parent)
        if (farewell_may_save(&tree->items[i]) || waits_for_input(&tree->items[i]))
            return true;
    return false;
}

static bool has_busy_descendant(const struct tree *tree, int shell)
{
    for (int i = shell + 1; i < tree->count; i++) {
        const struct process *process = &tree->items[i];
        int parent = process->parent;
        bool needs_the_shell =
            process->flow == FLOW_FED || (parent > shell && tree->items[parent].flow == FLOW_FED);
        if (tree_is_below(tree, i, shell) && (process->told || !needs_the_shell))
            return true;
    }
    return false;
}

/* A daemon that the script has started may be of use to its EXIT trap. */
static bool is_daemon_in_use(const struct tree *tree, int index)
{
    const struct process *process = &tree->items[index];
    if (process->parent >= 0 || process->standing != STANDING_OTHER)
        return false;
    /* The shepherd's own child is listed first. */
    return index > 0 && kind_of(&tree->items[0]) == KIND_SHELL;
}

/* The nearest process above a new one that has been told to end, and has started it since; or NULL.
 */
static const struct process *cleans_up_for(const struct tree *tree, int index)
{
    bool is_new = tree->items[index].standing == STANDING_NEW;
    for (int i = tree->items[index].parent; is_new && i >= 0; i = tree->items[i].parent)
        if (tree->items[i].told)
            return &tree->items[i];
    return NULL;
}

bool farewell_stops(const struct tree *tree, int index)
{
    const struct process *process = &tree->items[index];
    return kind_of(process) == KIND_SHELL && !process->told && !waits_for_input(process) &&
           !is_needed_above(tree, index) && !cleans_up_for(tree, index);
}

bool farewell_is_due(const struct tree *tree, int index, const struct urgency *urgency)
{
    const struct process *process = &tree->items[index];
    /* A shell's trap ends by itself, but a driver may just be carrying on. */
    const struct process *starter = cleans_up_for(tree, index);
    if (starter)
        return urgency->late && kind_of(starter) != KIND_SHELL;
    /* On TERM, srun kills its tasks at once. */
    if (kind_of(process) == KIND_SRUN)
        return urgency->steps_over;
    if (waits_for_input(process)) {
        bool may_be_needed = process->writes_save || kind_of(process) == KIND_READER;
        return urgency->late && !may_be_needed;
    }
    if (urgency->late)
        return true;
    if (is_needed_above(tree, index) || is_daemon_in_use(tree, index))
        return false;
    return kind_of(process) != KIND_SHELL || !has_busy_descendant(tree, index);
}
