/* Who gets the warning. Pure; docs/warning.md gives the rule in words. */
#ifndef CX_PLAN_H
#define CX_PLAN_H

#include "shepherd/tree.h"

struct policy {
    int signal;         /* or CX_SIGNAL_FILE */
    const char *target; /* a name, or NULL */
    pid_t script;       /* warn this process and no other; or 0 */
};

/* How far to go for a shell that has a trap but is busy with a foreground command. It is warned
 * only if nothing below it can be, and its trap then runs when that command ends. */
enum resort {
    RESORT_NEVER,
    RESORT_IF_SLEEPING, /* the command is sleep */
    RESORT_ALWAYS,
};

enum action {
    ACTION_NONE,
    ACTION_STOP,   /* a shell above one of the next four */
    ACTION_SIGNAL, /* a program that takes the signal */
    ACTION_TRAP,   /* a shell that takes it, and does the rest itself */
    ACTION_WATCH,  /* learns of the warning from $CLUSTRIX_STOP */
    ACTION_CARRY,  /* srun */
    ACTION_FOLLOW, /* below a trap, which may pass the signal on to it */
};

struct plan {
    int takers;   /* SIGNAL, TRAP and WATCH */
    int carriers; /* CARRY */
};

/* Fills in one action for each process. */
struct plan plan_make(const struct tree *tree, const struct policy *policy, enum resort resort,
                      enum action *actions);

#endif
