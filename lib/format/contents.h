/* Which entries of a work directory are clustrix's, and which are the user's. */
#ifndef CX_CONTENTS_H
#define CX_CONTENTS_H

#include "base/list.h"

/* Fails with ENOTEMPTY, and says so in `error`, if `submission` holds something and is no job's
 * directory. One that is missing or empty is free to take. */
int cx_contents_check_submission(const char *submission, struct cx_error *error);

/* The same for the directory of a task, below a `submission` that is a job's. */
int cx_contents_check_task(const char *dir, struct cx_error *error);

/* Paths relative to the submission's directory. Start from {0}. */
struct cx_contents {
    struct cx_list ours;    /* to remove with all that is in them */
    struct cx_list holders; /* our directories, which may hold both kinds; the deepest first */
    struct cx_list theirs;
};

/* Sorts all that is in a job's submission's directory. What may be either counts as the user's. */
int cx_contents_list(const char *submission, struct cx_contents *contents);
void cx_contents_free(struct cx_contents *contents);

#endif
