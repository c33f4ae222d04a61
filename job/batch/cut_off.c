/* A program that does not save leaves half a file when its attempt is ended. The notes on those are
 * described in resume/notes.h. */
#include "batch/attempt.h"

#include "base/proc.h"
#include "core/programs.h"
#include "format/carried.h"
#include "format/fields.h"
#include "format/kept.h"
#include "node/seam.h"
#include "node/watch.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_PROCESSES = 200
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

static void note_process(const struct attempt *attempt, const struct tree *tree, int index)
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
    snprintf(name, sizeof name, "%" PRId64 ".%d.%d", attempt->place.job, attempt->place.attempt,
             (int)process->pid);
    cx_carried_write(attempt->place.dir, CX_CARRIED_CUT, name, &note, 0);
    cx_buffer_free(&note);
}

void cut_off_note(const struct attempt *attempt)
{
    struct tree tree;
    if (attempt->children.status >= 0 || attempt->batch.evidence.term == TERM_CANCEL)
        return;
    children_list(&attempt->children, &tree);
    tree_describe(&tree, SIGTERM);
    for (int i = 0; i < tree.count && i < MAX_PROCESSES; i++)
        note_process(attempt, &tree, i);
    tree_free(&tree);
}
