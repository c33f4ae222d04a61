#include "core/writers.h"

#include "core/programs.h"
#include "node/watch.h"

#include <signal.h>

/* The ends of one pipe. */
struct pipe {
    const struct pipe_end *first;
    const struct pipe_end *after;
};

static bool next_pipe(const struct tree *tree, struct pipe *pipe)
{
    if (!tree->ends)
        return false;
    const struct pipe_end *last = tree->ends + tree->end_count;
    pipe->first = pipe->after ? pipe->after : tree->ends;
    for (pipe->after = pipe->first; pipe->after < last; pipe->after++)
        if (pipe->after->pipe != pipe->first->pipe)
            break;
    return pipe->first < last;
}

static bool raise_flow(struct process *process, enum flow flow)
{
    bool raised = flow > process->flow;
    if (raised)
        process->flow = flow;
    return raised;
}

/* A pipe from a process's own child, or to itself, is no input of the kind that ends it. */
static enum flow flow_into(const struct tree *tree, const struct pipe *pipe, int reader)
{
    enum flow flow = FLOW_DRY;
    for (const struct pipe_end *end = pipe->first; end < pipe->after; end++) {
        if (end->writes && tree_is_below(tree, end->process, reader))
            return FLOW_NONE;
        if (end->writes && tree->items[end->process].flow != FLOW_DRY)
            flow = FLOW_FED;
    }
    return flow;
}

/* Returns whether anything has changed. */
static bool trace_pipe(struct tree *tree, const struct pipe *pipe)
{
    bool changed = false;
    bool leads_to_save = false;
    for (const struct pipe_end *end = pipe->first; end < pipe->after; end++) {
        struct process *reader = &tree->items[end->process];
        if (end->writes)
            continue;
        enum flow flow = flow_into(tree, pipe, end->process);
        changed |= raise_flow(reader, flow);
        leads_to_save |= reader->writes_save && flow != FLOW_NONE;
    }
    for (const struct pipe_end *end = pipe->first; leads_to_save && end < pipe->after; end++) {
        struct process *writer = &tree->items[end->process];
        changed |= end->writes && !writer->writes_save;
        writer->writes_save |= end->writes;
    }
    return changed;
}

void writers_trace(struct tree *tree)
{
    for (bool changed = true; changed;) {
        changed = false;
        for (struct pipe pipe = {0}; next_pipe(tree, &pipe);)
            changed |= trace_pipe(tree, &pipe);
        for (int i = 0; i < tree->count; i++) {
            int parent = tree->items[i].parent;
            if (parent >= 0 && tree->items[parent].flow == FLOW_DRY)
                changed |= raise_flow(&tree->items[i], FLOW_DRY);
        }
    }
}

static bool is_input(const struct tree *tree, const struct pipe *pipe, bool after_parts)
{
    bool feeds = false;
    bool from_part = !after_parts;
    for (const struct pipe_end *end = pipe->first; end < pipe->after; end++) {
        const struct process *process = &tree->items[end->process];
        if (end->writes)
            from_part |= process->standing > STANDING_OTHER || process->after_part;
        else
            feeds |= flow_into(tree, pipe, end->process) == FLOW_FED;
    }
    return feeds && from_part;
}

static bool mark_readers_after_parts(struct tree *tree)
{
    bool changed = false;
    for (struct pipe pipe = {0}; next_pipe(tree, &pipe);) {
        if (!is_input(tree, &pipe, true))
            continue;
        for (const struct pipe_end *end = pipe.first; end < pipe.after; end++) {
            changed |= !end->writes && !tree->items[end->process].after_part;
            tree->items[end->process].after_part |= !end->writes;
        }
    }
    return changed;
}

void writers_keep_inputs(struct tree *tree, bool after_parts)
{
    int kept = 0;
    while (after_parts && mark_readers_after_parts(tree))
        continue;
    for (struct pipe pipe = {0}; next_pipe(tree, &pipe);) {
        if (!is_input(tree, &pipe, after_parts))
            continue;
        for (const struct pipe_end *end = pipe.first; end < pipe.after; end++)
            tree->ends[kept++] = *end;
    }
    tree->end_count = kept;
}

/* A shell or a wrapper has the file open only for the command that it waits for. */
static bool only_holds_files(const struct process *process)
{
    enum kind kind = kind_of(process);
    bool waits = kind == KIND_SHELL || kind == KIND_SRUN || kind_passes_status_on(kind);
    return waits && process->standing == STANDING_ABOVE;
}

bool writers_would_tear(const struct process *process)
{
    return process->writes_save && !only_holds_files(process);
}

static enum rest state_of(const struct process *process)
{
    /* A reader of what a stopped shell holds open can end only after that shell. */
    if (writers_would_tear(process) &&
        (process->flow != FLOW_FED || process->standing == STANDING_WARNED))
        return REST_WRITING;
    if (process->standing == STANDING_ABOVE || process->standing == STANDING_WARNED)
        return REST_IDLE;
    if (process->flow == FLOW_DRY)
        return REST_WRITING;
    if (process->parent >= 0 || kind_of(process) == KIND_CHORE || kind_of(process) == KIND_SRUN)
        return REST_IDLE;
    /* An orphan that has started since the warning was most likely forked to write the save. */
    if (process->standing == STANDING_NEW)
        return REST_WRITING;
    return process->standing == STANDING_OF_PART ? REST_ORPHANS : REST_IDLE;
}

enum rest writers_of_save(const struct tree *tree)
{
    enum rest rest = REST_GONE;
    for (int i = 0; i < tree->count; i++) {
        enum rest state = state_of(&tree->items[i]);
        if (state < rest)
            rest = state;
    }
    return rest;
}

/* A script starts its background commands with INT and QUIT ignored. */
bool writers_in_background(const struct tree *tree, int index)
{
    for (int i = index; i >= 0; i = tree->items[i].parent) {
        const struct process *process = &tree->items[i];
        bool quit_is_harmless = (process->ignored | process->caught) & SIGNAL_BIT(SIGQUIT);
        bool is_substituted = process->ignored & SIGNAL_BIT(CX_SUBSTITUTION_SIGNAL);
        if (kind_of(process) == KIND_SRUN ||
            (process->ignored & SIGNAL_BIT(SIGINT) && quit_is_harmless && !is_substituted))
            return true;
    }
    return false;
}

static enum leftovers kind_of_leftover(const struct tree *tree, int index, bool shared_output)
{
    const struct process *process = &tree->items[index];
    bool has_output = process->writes_output || process->prints_to_output;
    bool has_own_output = shared_output ? process->writes_output : has_output;
    bool passes_output_on = shared_output && process->flow != FLOW_NONE;
    if (has_own_output && !passes_output_on && writers_in_background(tree, index))
        return LEFTOVERS_WRITING;
    if (process->flow == FLOW_DRY)
        return has_output || process->writes_save ? LEFTOVERS_FLUSHING : LEFTOVERS_DRAINING;
    if (passes_output_on)
        return LEFTOVERS_FED;
    if (has_own_output)
        return LEFTOVERS_FORKED;
    return process->writes_save ? LEFTOVERS_SAVING : LEFTOVERS_IDLE;
}

enum leftovers writers_left(const struct tree *tree, bool shared_output, int *writer)
{
    enum leftovers most = LEFTOVERS_NONE;
    for (int i = 0; i < tree->count; i++) {
        enum leftovers kind = kind_of_leftover(tree, i, shared_output);
        if (kind > most) {
            most = kind;
            *writer = i;
        }
    }
    return most;
}
