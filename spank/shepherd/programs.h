/* What clustrix knows about particular programs. */
#ifndef CX_PROGRAMS_H
#define CX_PROGRAMS_H

#include "shepherd/tree.h"

enum kind {
    KIND_PROGRAM,
    KIND_SHELL,     /* would run its next command on half-done work */
    KIND_SRUN,      /* its tasks have shepherds of their own */
    KIND_BYSTANDER, /* a handler in it does not mean that it saves */
};

enum kind kind_of(const struct process *process);

/* Whether its first argument names the real program. */
bool is_interpreter(const struct process *process);

bool process_goes_by(const struct process *process, const char *name);

#endif
