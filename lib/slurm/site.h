/* What the library has to know of Slurm's configuration. A context asks at most once. */
#ifndef CX_SLURM_SITE_H
#define CX_SLURM_SITE_H

#include "report.h"

/* The name of the cluster that Slurm's commands talk to, or NULL where there is none. */
const char *cx_site_cluster(struct clustrix *context);

/* Whether `cluster`, which may be NULL or "", is known to be one that Slurm's commands must be told
 * to ask. One of the same federation is not. */
bool cx_site_is_elsewhere(struct clustrix *context, const char *cluster);

/* Once it has been told of a federated job, questions go to all clusters of the federation. */
void cx_site_note_id(struct clustrix *context, int64_t id);

/* Sets context->array_size, which bounds an array's indices, and context->array_tasks, which bounds
 * their number. Returns a code. */
int cx_site_array_limits(struct clustrix *context);

#endif
