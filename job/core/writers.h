/* Who may still write a save or an output, also through a pipe or as a forked child. Pure. */
#ifndef CX_WRITERS_H
#define CX_WRITERS_H

#include "core/parts.h"

/* Sets each process's `flow` from the pipes' ends, and `writes_save` for those that feed a writer
 * of the save. */
void writers_trace(struct tree *tree);

/* Drops the ends of all pipes but those that feed one process from another; with `after_parts`,
 * of those that lead away from a warned process. When such a pipe runs dry, its reader has work
 * to finish. */
void writers_keep_inputs(struct tree *tree, bool after_parts);

/* Whether ending it now could tear the save. */
bool writers_would_tear(const struct process *process);

/* The state of a shepherd's processes after a warning: WRITING, ORPHANS, IDLE or GONE. */
enum rest writers_of_save(const struct tree *tree);

/* Whether its signals show a process to be below an &. Those of a bash function do not. */
bool writers_in_background(const struct tree *tree, int index);

/* What a script has left running at its end, from least to most in the way. */
enum leftovers {
    LEFTOVERS_UNKNOWN,
    LEFTOVERS_NONE,
    LEFTOVERS_IDLE,
    LEFTOVERS_FED,      /* they would end with the others, and pass the script's own output on */
    LEFTOVERS_DRAINING, /* reading the last of a pipe */
    LEFTOVERS_SAVING,   /* a background process has the save open */
    LEFTOVERS_FORKED,   /* a child that a program has left behind has an output open */
    LEFTOVERS_FLUSHING, /* reading the last of a pipe, into an output or the save */
    LEFTOVERS_WRITING,  /* a background process has an output open, or is to write one */
};

/* With `shared_output`, the script has redirected its own output, which all its children inherit.
 * Sets *writer to the index of the process that is most in the way. */
enum leftovers writers_left(const struct tree *tree, bool shared_output, int *writer);

#endif
