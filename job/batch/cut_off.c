/* A program that does not save leaves half a file when its attempt is ended. A node dies without a
 * word, so they are noted while they run. The notes are described in format/notes.h. */
#include "batch/attempt.h"

#include "base/directory.h"
#include "base/proc.h"
#include "core/programs.h"
#include "format/carried.h"
#include "format/fields.h"
#include "format/kept.h"
#include "format/workdir.h"
#include "node/seam.h"
#include "node/watch.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_PROCESSES = 200,
    LOOK_MS = 900,
    FIRST_LOOKS = 4,
    LOOKS_AT_ONE_TREE = 3, /* a program may take its time to open its file */
};

/* `path` leads through /proc. */
static bool find_written(pid_t pid, const char *path, char file[PATH_MAX])
{
    char log[PATH_MAX];
    char errors[PATH_MAX];
    struct stat status;
    if (!realpath(path, file) || stat(file, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    cx_path(log, "/proc/%d/fd/%d", (int)pid, STDERR_FILENO);
    bool is_log = (realpath(log, errors) && strcmp(file, errors) == 0) ||
                  (cx_fd_file(STDOUT_FILENO, log) && strcmp(file, log) == 0) ||
                  cx_is_named_as_log(file);
    return !is_log && !cx_is_value_path(file) && cx_proc_writes_to(pid, file);
}

/* Its standard output, or else a file that it is given. */
static bool find_output(pid_t pid, char file[PATH_MAX])
{
    char path[PATH_MAX];
    struct cx_list words = {0};
    cx_path(path, "/proc/%d/fd/%d", (int)pid, STDOUT_FILENO);
    bool is_found = find_written(pid, path, file);
    cx_proc_arguments(pid, &words);
    for (size_t i = 1; i < words.count && i < CX_WATCH_WORDS && !is_found; i++) {
        const char *name = cx_word_path(words.items[i]);
        cx_path(path, "/proc/%d/%s/%s", (int)pid, name[0] == '/' ? "root" : "cwd", name);
        is_found = find_written(pid, path, file);
    }
    cx_list_free(&words);
    return is_found;
}

static void note_process(struct attempt *attempt, const struct tree *tree, int index)
{
    char file[PATH_MAX];
    char name[64];
    struct cx_buffer note = {0};
    const struct process *process = &tree->items[index];
    enum kind kind = kind_of(process);
    if ((kind != KIND_PROGRAM && kind != KIND_SRUN && kind != KIND_READER) ||
        !find_output(process->pid, file) || savers_is_in_stage(process->pid) ||
        process_goes_by(process, "clustrix"))
        return;
    savers_put_commands(&note, tree, index);
    cx_fields_put(&note, "file", file);
    snprintf(name, sizeof name, "%" PRId64 ".%d.%d", attempt->directory.job,
             attempt->directory.attempt, (int)process->pid);
    cx_carried_write(attempt->directory.work, CX_CARRIED_CUT, name, &note, CX_FILE_DURABLE);
    if (!cx_list_has(&attempt->cut_off.notes, name))
        cx_list_add(&attempt->cut_off.notes, name);
    cx_buffer_free(&note);
}

/* Removes the notes but for those of these processes, which are given by their pids. */
static void drop_notes(struct attempt *attempt, const struct cx_list *staying)
{
    struct cx_list kept = {0};
    struct cx_list *notes = &attempt->cut_off.notes;
    for (size_t i = 0; i < notes->count; i++) {
        if (cx_list_has(staying, strrchr(notes->items[i], '.') + 1))
            cx_list_add(&kept, notes->items[i]);
        else
            cx_carried_remove(attempt->directory.work, CX_CARRIED_CUT, notes->items[i]);
    }
    cx_list_free(notes);
    *notes = kept;
}

static void note_tree(struct attempt *attempt, struct tree *tree)
{
    tree_describe(tree, SIGTERM);
    for (int i = 0; i < tree->count && i < MAX_PROCESSES; i++)
        note_process(attempt, tree, i);
}

void cut_off_begin(struct attempt *attempt, int64_t now)
{
    attempt->cut_off = (struct cut_off_watch){.looked_at = now, .wake_at = now + LOOK_MS};
}

void cut_off_look(struct attempt *attempt, int64_t now)
{
    struct tree tree;
    struct cx_list pids = {0};
    struct cut_off_watch *watch = &attempt->cut_off;
    if (now >= watch->wake_at)
        watch->wake_at = ++watch->wakings < FIRST_LOOKS ? now + LOOK_MS : NEVER;
    if (attempt->children.status >= 0 || attempt->batch.phase != BATCH_RUNNING ||
        now < watch->looked_at + LOOK_MS)
        return;
    watch->looked_at = now;
    children_list(&attempt->children, &tree);
    uint64_t print = 0;
    for (int i = 0; i < tree.count && i < MAX_PROCESSES; i++) {
        cx_list_printf(&pids, "%d", (int)tree.items[i].pid);
        print = print * 31 + (uint64_t)tree.items[i].pid;
    }
    watch->looks = print == watch->print ? watch->looks + 1 : 0;
    watch->print = print;
    drop_notes(attempt, &pids);
    if (watch->looks < LOOKS_AT_ONE_TREE)
        note_tree(attempt, &tree);
    cx_list_free(&pids);
    tree_free(&tree);
}

void cut_off_note(struct attempt *attempt)
{
    struct tree tree;
    if (attempt->children.status >= 0 || attempt->batch.evidence.term == TERM_CANCEL)
        return;
    drop_notes(attempt, &(struct cx_list){0});
    children_list(&attempt->children, &tree);
    note_tree(attempt, &tree);
    tree_free(&tree);
    cx_list_free(&attempt->cut_off.notes); /* these stand */
}

void cut_off_conclude(struct attempt *attempt)
{
    char path[PATH_MAX];
    struct cx_list reports = {0};
    struct cx_list failed = {0};
    cx_path(path, "%s/" CX_EXITS, attempt->directory.path);
    if (attempt->cut_off.notes.count > 0 && attempt->children.status != 0)
        cx_directory_list(path, &reports);
    for (size_t i = 0; i < reports.count; i++)
        if (strrchr(reports.items[i], '-'))
            cx_list_add(&failed, strrchr(reports.items[i], '-') + 1);
    drop_notes(attempt, &failed);
    cx_list_free(&reports);
    cx_list_free(&failed);
}
