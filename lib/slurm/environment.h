/* The environment in which Slurm's commands run. */
#ifndef CX_SLURM_ENVIRONMENT_H
#define CX_SLURM_ENVIRONMENT_H

#include "base/list.h"

/* Appends what `program` gets of `inherited`, with `changes` applied: NAME=VALUE sets a variable,
 * and NAME removes it. `changes` may be NULL. */
void cx_environment_for(const char *program, char *const *inherited, const struct cx_list *changes,
                        struct cx_list *out);

#endif
