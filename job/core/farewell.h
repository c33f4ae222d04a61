/* The order in which a teardown ends a shepherd's processes. Programs get their TERM first, while
 * the shells above them stand still. Each shell is ended when nothing below it is left, so that its
 * EXIT trap finds the programs' files complete. What the traps may need goes last. Pure. */
#ifndef CX_FAREWELL_H
#define CX_FAREWELL_H

#include "core/process.h"

struct urgency {
    bool late;       /* nobody waits for anybody any more */
    bool steps_over; /* every task has ended, so an srun has nothing left to lose */
};

/* Whether a process is a shell that has to stand still until its turn. */
bool farewell_stops(const struct tree *tree, int index);

/* Whether a program has a handler for TERM, in which it may save. */
bool farewell_may_save(const struct process *process);

/* Whether it is now the turn of a process that has not been told to end. */
bool farewell_is_due(const struct tree *tree, int index, const struct urgency *urgency);

#endif
