/* Submitting the chosen tasks of a job again, each with the script, options and variables that it
 * had. The caller holds the directory's claim. */
#ifndef CX_MANAGE_RELAUNCH_H
#define CX_MANAGE_RELAUNCH_H

#include "submit/launch.h"
#include "submit/request.h"

/* `launch` names the job, the tasks and what is set aside; its `submitted` is set. `changes` are
 * for the one task if the job is one, and are kept only if Slurm takes something. Returns a code.
 */
int cx_relaunch(struct cx_launch *launch, const struct clustrix_request *changes);

#endif
