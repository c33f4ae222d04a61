/* The value of --export on a retry. It changes what it names, and leaves the rest as it was. */
#ifndef CX_SUBMIT_EXPORT_OPTION_H
#define CX_SUBMIT_EXPORT_OPTION_H

#include "base/buffer.h"
#include "base/list.h"

/* Whether an item is the name of a variable, without a value. */
bool cx_export_is_name(const char *item);

/* Appends the value that results when a retry gives `change` to a job that had `before`, which is
 * NULL for Slurm's default. */
void cx_export_merge(const char *before, const char *change, struct cx_buffer *out);

#endif
