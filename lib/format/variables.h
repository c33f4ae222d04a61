/* The file `variables` in a submission's directory: the environment of the job's first run, which a
 * retry submits again. It may hold secrets, so nothing quotes it, and it goes once the job has
 * succeeded.
 *
 *   variable=NAME=VALUE       for each variable
 *   task=INDEX NAME[=VALUE]   a retry of that task alone has set or removed it */
#ifndef CX_VARIABLES_H
#define CX_VARIABLES_H

#include "base/list.h"

enum cx_variable_kind {
    CX_VARIABLE_OF_WORK,    /* saved, and the same in every retry */
    CX_VARIABLE_RENEWABLE,  /* saved, but the retrying shell's is newer if it has one */
    CX_VARIABLE_OF_SESSION, /* of one login or one allocation, and never saved */
};

/* `variable` is NAME or NAME=VALUE. */
enum cx_variable_kind cx_variable_kind(const char *variable);

/* Start from {0}. */
struct cx_variables {
    struct cx_list common;
    struct cx_list of_tasks;
};

/* Appends to `common` those of an environment that are saved. `environment` may be NULL. */
void cx_variables_collect(struct cx_variables *variables, char *const *environment);

void cx_variables_free(struct cx_variables *variables);

/* Fails with ENOENT if none are saved, and with EINVAL if the file is damaged. */
int cx_variables_load(struct cx_variables *variables, const char *submission);

/* `flags` are those of cx_file_publish(). */
int cx_variables_store(const struct cx_variables *variables, const char *submission, int flags);

bool cx_variables_are_saved(const char *submission);
void cx_variables_remove(const char *submission);

#endif
