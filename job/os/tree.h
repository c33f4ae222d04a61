/* Reading the processes below a shepherd from /proc. */
#ifndef CX_TREE_H
#define CX_TREE_H

#include "base/buffer.h"
#include "base/file.h"
#include "base/list.h"
#include "core/process.h"

/* Lists the living descendants of this process, but for the `skipped` children and theirs. Returns
 * -1 if some may be missing; the tree is to be freed all the same. */
int tree_list(struct tree *tree, const pid_t *skipped, size_t skipped_count);

/* The same for another process, in one pass. */
void tree_list_below(struct tree *tree, pid_t root);

/* describe.c: reads what the plan needs to know about each. */
void tree_describe(struct tree *tree, int signal);

/* Appends the text that an interpreter with these arguments is running. */
void process_read_script(pid_t pid, const struct cx_list *arguments, struct cx_buffer *text);

/* The files whose writers matter. */
struct watched_files {
    char save[NAME_MAX + 16];      /* part of the checkpoints' path, which a container keeps */
    const struct cx_list *outputs; /* real paths of files and directories; or NULL */
};

/* open_files.c: reads which of those files, and which pipes, each has open. */
int tree_read_files(struct tree *tree, const struct watched_files *files);

/* Whether a real path is one of `outputs`, or below one. They may be NULL. */
bool path_is_output(const char *path, const struct cx_list *outputs);

/* The output that tree_read_files() has found a process writing. False if there is none. */
bool process_output(const struct process *process, char path[PATH_MAX]);

void tree_free(struct tree *tree);

/* Calls `visit` for each child of this process that has ended and has not been reaped. */
void tree_visit_own_zombies(void (*visit)(void *data, pid_t pid), void *data);

/* Whether it still runs. If not, and it is a zombie, sets *status; `status` may be NULL. */
bool process_is_alive(pid_t pid, int64_t start, int *status);

/* Of a process with this `start`. */
int64_t process_age_ns(int64_t start);

/* Whether one of its threads is in one of these states of proc(5), such as "RS". */
bool process_has_thread_in(pid_t pid, const char *states);

/* Reads the link /proc/PID/DIRECTORYNAME. */
bool process_read_link(pid_t pid, const char *directory, const char *name, char target[PATH_MAX]);

#endif
