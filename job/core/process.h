/* The processes below a shepherd, as plain data. A shepherd is a subreaper, so whatever its child
 * starts stays below it, also in another session or after its parent has ended. */
#ifndef CX_PROCESS_H
#define CX_PROCESS_H

#include "core/shell/script.h"

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* A signal's bit in the masks of /proc; none for CX_SIGNAL_FILE. */
#define SIGNAL_BIT(signal) ((signal) > 0 ? UINT64_C(1) << ((signal)-1) : 0)

enum {
    NAME_SIZE = 128,
    START_HIDDEN = -1, /* as the start of a process that /proc does not show */
};

/* The names that a process goes by. Any may be "". */
enum name {
    NAME_FILE,
    NAME_ARGUMENT,
    NAME_TITLE,
    NAME_SCRIPT,
    NAME_KINDS
};

/* What it is to the pipes that it reads. */
enum flow {
    FLOW_NONE,
    FLOW_FED, /* another process of the job may still write to it */
    FLOW_DRY, /* it, or a process above or before it, is reading the last of its input */
};

/* What the shepherd has had to do with it. */
enum standing {
    STANDING_NEW,     /* it has started since the warning, or since the teardown began */
    STANDING_OTHER,   /* none of the following */
    STANDING_ABOVE,   /* above a warned process; or an srun */
    STANDING_WARNED,  /* see parts.h */
    STANDING_OF_PART, /* below a warned process when that was warned */
};

struct process {
    pid_t pid;
    int parent;    /* an index; -1 for the shepherd's own children */
    int64_t start; /* tells it from a later process with the same pid */

    /* From tree_describe(). */
    char names[NAME_KINDS][NAME_SIZE];
    const struct program *program; /* its row in programs.c */
    uint64_t caught;
    uint64_t blocked; /* or waited for */
    uint64_t ignored;
    bool listens; /* polls $CLUSTRIX_STOP through libclustrix */
    bool drives;  /* an interpreter or filter that does not mention $CLUSTRIX_STOP */
    struct script script;

    /* From tree_read_files() and writers_trace(). */
    bool writes_save;
    bool writes_output;
    bool prints_to_output; /* its standard output or error is a listed output */
    int output_fd;
    bool substitutes; /* it reads a pipe other than its standard input, as for $(...) */
    bool after_part;  /* what a warned process writes reaches it through pipes */
    enum flow flow;

    /* From the shepherd's own notes. */
    enum standing standing;
    bool told; /* to end, by the teardown */
};

struct pipe_end {
    ino_t pipe;
    int process; /* an index */
    int fd;
    bool writes;
};

struct tree {
    struct process *items; /* each parent before its children */
    int count;
    struct pipe_end *ends; /* sorted by pipe */
    int end_count;
};

static inline bool tree_is_below(const struct tree *tree, int index, int ancestor)
{
    while (index > ancestor)
        index = tree->items[index].parent;
    return index == ancestor;
}

#endif
