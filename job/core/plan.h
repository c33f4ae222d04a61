/* Who gets the warning. Pure; docs/warning.md gives the rule in words. */
#ifndef CX_PLAN_H
#define CX_PLAN_H

#include "core/process.h"

struct policy {
    int signal;         /* or CX_SIGNAL_FILE */
    const char *target; /* a name, or NULL */
    pid_t script;       /* warn this process and no other; or 0 */
};

/* When to fall back on a shell that has a trap but is busy with a foreground command. It is warned
 * only if nothing below it can be, and its trap then runs when that command ends. */
enum trap_fallback {
    FALLBACK_IF_SLEEPING, /* the command is sleep */
    FALLBACK_ALWAYS,
};

enum duty {
    DUTY_NONE,
    DUTY_ABOVE,  /* a parent of one of the next four, which must not take a save for a finish */
    DUTY_SIGNAL, /* a program that takes the signal */
    DUTY_TRAP,   /* a shell that takes it, and does the rest itself */
    DUTY_POLL,   /* learns of the warning from $CLUSTRIX_STOP */
    DUTY_SRUN,
    DUTY_FOLLOW, /* below a trap, which may pass the signal on to it */
};

struct plan {
    bool listed;   /* false if the processes could not be */
    int receivers; /* SIGNAL, TRAP and POLL */
    int sruns;
    int stages; /* `clustrix stage` commands that are running */
    int others; /* programs and shells beside the receivers, which go on with their own work */
};

/* Fills in one duty for each process. */
struct plan plan_make(const struct tree *tree, const struct policy *policy,
                      enum trap_fallback fallback, enum duty *duties);

/* The signal that warns a process with DUTY_SIGNAL or DUTY_TRAP. */
int plan_signal(const struct program *program, const struct policy *policy);

#endif
