/* The processes below a shepherd, as plain data. A shepherd is a subreaper, so whatever its child
 * starts stays below it, also in another session or after its parent has ended. */
#ifndef CX_TREE_H
#define CX_TREE_H

#include "shepherd/script.h"

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    NAME_SIZE = 128
};

/* The names that a process goes by. Any may be "". */
enum name {
    NAME_FILE,
    NAME_ARGUMENT,
    NAME_TITLE,
    NAME_SCRIPT,
    NAME_KINDS
};

struct process {
    pid_t pid;
    int parent;    /* an index; -1 for the shepherd's own children */
    int64_t start; /* tells it from a later process with the same pid */

    /* These only after tree_describe(). Bit N-1 of a mask is signal N. */
    char names[NAME_KINDS][NAME_SIZE];
    uint64_t caught;
    uint64_t blocked; /* or waited for */
    uint64_t ignored;
    bool listens; /* polls $CLUSTRIX_STOP through libclustrix */
    struct script script;
};

struct tree {
    struct process *items; /* each parent before its children */
    int count;
};

/* Lists the living descendants of this process, but for the `skipped` children and theirs. */
void tree_list(struct tree *tree, const pid_t *skipped, size_t skipped_count);

/* Reads what the plan needs to know about each. */
void tree_describe(struct tree *tree, int signal);

void tree_free(struct tree *tree);

/* The name that a user would know it by. */
const char *process_name(const struct process *process);

/* Whether it still runs. If not, and it is a zombie, sets *status; `status` may be NULL. */
bool process_is_alive(pid_t pid, int64_t start, int *status);

#endif
