/* Finding jobs. */
#ifndef CX_FOLLOW_ATTACH_H
#define CX_FOLLOW_ATTACH_H

#include "follow/job.h"

#include "base/list.h"

/* Points a new handle at a submission's directory, or with an `index` at one of its tasks. Returns
 * a code.
 */
int cx_attach_submission(struct clustrix_job *job, const char *path, int64_t index);

/* Appends every ROOT that this user's jobs may lie in. */
void cx_attach_roots(struct clustrix *context, struct cx_list *roots);

#endif
