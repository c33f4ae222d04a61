/* Checkpoints and outputs that a program names after its job's id. A retry has another id, so they
 * are given the names under which the program will look for them. The old names still lead there.
 */
#ifndef CX_OWN_NAMES_H
#define CX_OWN_NAMES_H

#include "node/pattern.h"
#include "record/attempt_dir.h"

/* For patterns of the job's flags. `values` are the job's own, with a directory that is fit for a
 * glob. Fails if the job that was retried has left files that the program would not find. */
int own_names_take_over(const struct cx_attempt_dir *directory, const struct cx_list *patterns,
                        const struct cx_pattern_values *values, struct cx_error *error);

#endif
