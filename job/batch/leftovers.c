/* What a script has left running at its end, and whether that still writes an output. */
#include "batch/attempt.h"

#include "core/programs.h"
#include "format/fields.h"
#include "node/launch.h"
#include "node/watch.h"
#include "os/report_files.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LOOK_MS = 300
};

static int scan(struct attempt *attempt, struct tree *tree)
{
    struct cx_list *paths = &attempt->leftovers.paths;
    int result = children_list(&attempt->children, tree);
    if (tree->count == 0)
        return result;
    if (paths->count == 0)
        outputs_list_paths(attempt, paths);
    struct watched_files files = attempt->hold.files;
    files.outputs = paths;
    tree_describe(tree, SIGTERM);
    if (tree_read_files(tree, &files) < 0)
        result = -1;
    writers_trace(tree);
    return result;
}

/* A loop that appends to an output has it open only for moments, so its changes are watched too. */
static void watch_outputs(struct leftover_watch *watch, const struct tree *tree, int64_t now)
{
    int roots = 0;
    for (int i = 0; i < tree->count; i++)
        roots += tree->items[i].parent < 0;
    if (now < watch->next_look_at && roots == watch->roots)
        return;
    if (roots != watch->roots)
        watch->changed_at = 0; /* a leftover that has ended may have made the changes */
    if (!watch->fingerprints)
        watch->fingerprints = calloc(watch->paths.count, sizeof *watch->fingerprints);
    for (size_t i = 0; watch->fingerprints && i < watch->paths.count; i++) {
        uint64_t fingerprint = progress_fingerprint(watch->paths.items[i]);
        if (roots == watch->roots && fingerprint != watch->fingerprints[i]) {
            watch->changed_at = now;
            watch->changed = watch->paths.items[i];
        }
        watch->fingerprints[i] = fingerprint;
    }
    watch->roots = roots;
    watch->next_look_at = now + LOOK_MS;
}

static void explain(struct attempt *attempt, const char *writer, const char *path)
{
    if (strcmp(path, attempt->leftovers.paths.items[0]) == 0)
        path = "$CLUSTRIX_RESULT";
    if (attempt->work != WORK_FAILED)
        cx_fail(&attempt->problem,
                "The script ended while %s, which it had left in the background, had not finished "
                "writing %s. Before the script's end, `wait` for it or, if it is a monitor, `kill` "
                "it.",
                writer, path);
}

static void explain_process(struct attempt *attempt, const struct process *process,
                            const char *path)
{
    char writer[NAME_SIZE + 32];
    const char *name =
        process_goes_by(process, CX_SPOOLED_SCRIPT) ? "a subshell" : process_name(process);
    snprintf(writer, sizeof writer, "%s (pid %d)", name, (int)process->pid);
    explain(attempt, writer, path);
}

/* Returns whether a process is to write an output that it has not opened. */
static bool look_ahead(struct attempt *attempt, const struct tree *tree, int index,
                       struct observation *observed)
{
    struct leftover_watch *watch = &attempt->leftovers;
    const struct process *process = &tree->items[index];
    struct foresight sight;
    char key[NAME_SIZE + 32];
    snprintf(key, sizeof key, "%d %s", (int)process->pid, process->names[NAME_ARGUMENT]);
    bool is_background = writers_in_background(tree, index);
    /* What the script's own output goes through is waited for as a reader. */
    if (cx_list_has(&watch->idle, key) || (process->flow == FLOW_FED && !is_background) ||
        !foresight_begin(&sight, process->pid, &watch->paths))
        return false;
    bool is_promised = promised_by_shell(&sight, tree, index);
    enum prospect prospect =
        is_promised ? PROSPECT_WRITE : promised_by_program(attempt, &sight, tree, index);
    if (prospect == PROSPECT_NONE && kind_of(process) != KIND_SHELL)
        cx_list_add(&watch->idle, key);
    observed->may_write_output |= prospect == PROSPECT_DOUBT;
    if (prospect != PROSPECT_WRITE)
        return false;
    if (process->flow == FLOW_DRY && !is_background)
        observed->leftovers = LEFTOVERS_FLUSHING;
    else
        observed->leftovers = is_promised || is_background ? LEFTOVERS_WRITING : LEFTOVERS_FORKED;
    bool is_below_shell = process->parent >= 0 && kind_of(process) == KIND_CHORE;
    explain_process(attempt, &tree->items[is_below_shell ? process->parent : index], sight.path);
    return true;
}

/* `writer` is the process that is most in the way. */
static void look_at_processes(struct attempt *attempt, const struct tree *tree, int writer,
                              struct observation *observed)
{
    struct leftover_watch *watch = &attempt->leftovers;
    char path[PATH_MAX];
    for (int i = 0; observed->leftovers <= LEFTOVERS_SAVING && i < tree->count; i++)
        if (look_ahead(attempt, tree, i, observed))
            return;
    if (process_output(&tree->items[writer], path))
        explain_process(attempt, &tree->items[writer], path);
    else
        explain_process(attempt, &tree->items[writer],
                        watch->changed_at > 0 ? watch->changed : "an output");
}

static void look_at_steps(struct attempt *attempt, const struct tree *tree,
                          struct observation *observed)
{
    struct cx_list sruns = {0};
    struct cx_list paths = {0};
    struct reports reports = {0};
    for (const struct process *at = tree->items; at < tree->items + tree->count; at++)
        if (kind_of(at) == KIND_SRUN &&
            (at->parent < 0 || kind_of(&tree->items[at->parent]) != KIND_SRUN))
            cx_list_printf(&sruns, CX_SRUN_NAME, (int)at->pid, (long long)at->start);
    observed->steps_unheard = sruns.count > 0;
    if (sruns.count > 0 && cx_marked(observed->marks, CX_MARK_ENDED)) {
        int listed = report_files_count(attempt->directory.path, &sruns, &reports);
        observed->steps_unheard = listed < 0 || reports.short_of > 0;
    }
    observed->may_write_output |= reports.tally.rests[REST_ORPHANS] > 0;
    if (reports.tally.rests[REST_WRITING] > 0)
        report_files_read(attempt->directory.path, &sruns, &paths, 1);
    if (paths.count > 0) {
        observed->leftovers = LEFTOVERS_WRITING;
        explain(attempt, "an srun step", paths.items[0]);
    }
    cx_list_free(&paths);
    cx_list_free(&sruns);
}

int leftovers_look(struct attempt *attempt, struct observation *observed)
{
    struct tree tree;
    int writer = 0;
    int result = scan(attempt, &tree);
    observed->leftovers = writers_left(&tree, attempt->script.redirects_itself, &writer);
    bool is_awaited =
        observed->leftovers == LEFTOVERS_FLUSHING || observed->leftovers == LEFTOVERS_FORKED;
    if (is_awaited && attempt->children.writer.status == 0)
        attempt->children.writer.pid = tree.items[writer].pid;
    if (tree.count > 0) {
        watch_outputs(&attempt->leftovers, &tree, observed->now);
        look_at_processes(attempt, &tree, writer, observed);
        look_at_steps(attempt, &tree, observed);
    }
    observed->outputs_changed_at = attempt->leftovers.changed_at;
    tree_free(&tree);
    return result;
}

void leftovers_ask_tasks(struct attempt *attempt)
{
    char path[PATH_MAX];
    struct cx_buffer fields = {0};
    cx_fields_put_list(&fields, "output", &attempt->leftovers.paths);
    cx_mark_path(path, attempt->directory.path, CX_MARK_ENDED);
    if (cx_file_publish(path, fields.data, fields.size, 0600, 0) == 0)
        controller_wake_tasks(&attempt->controller);
    cx_buffer_free(&fields);
}

void leftovers_kill_feeders(struct attempt *attempt)
{
    struct tree tree;
    scan(attempt, &tree);
    for (int i = 0; i < tree.count; i++) {
        int root = i;
        while (tree.items[root].parent >= 0 && tree.items[root].flow == FLOW_NONE)
            root = tree.items[root].parent;
        if (tree.items[root].flow == FLOW_NONE)
            kill(tree.items[i].pid, SIGKILL);
    }
    tree_free(&tree);
}
