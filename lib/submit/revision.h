/* The options and variables of a retry: those of the first run, with what retries have changed.
 * Nothing here reads or writes a file. */
#ifndef CX_SUBMIT_REVISION_H
#define CX_SUBMIT_REVISION_H

#include "base/list.h"

/* Drops the options that were meant for one call of sbatch. Once the job has started, its
 * conditions for starting go too: they were met, and Slurm may have forgotten the jobs they name.
 */
void cx_revision_drop_spent(struct cx_list *options, bool has_started);

/* Applies new options. `script` and `variables` are searched for an --export that they add to. */
void cx_revision_apply_options(struct cx_list *options, const struct cx_list *changes,
                               const char *script, const struct cx_list *variables);

/* Appends the changes of variables that the --export options among `options` take from `shell`:
 * NAME takes that one, and ALL by itself replaces all of `saved`. Fails if `shell` lacks a NAME. */
int cx_revision_take_exports(const struct cx_list *options, const struct cx_list *saved,
                             char *const *shell, struct cx_list *changes, struct cx_error *error);

/* NAME=VALUE sets a variable, and NAME removes it. */
void cx_revision_apply_variables(struct cx_list *variables, const struct cx_list *changes);

/* Appends the changes that turn the environment `shell` into the saved one, apart from what has to
 * come from the new session. */
void cx_revision_restore(const struct cx_list *saved, char *const *shell, struct cx_list *changes);

#endif
