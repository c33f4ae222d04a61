/* Whether a command's failure is the job's: whether the command was real work, and whether the
 * script left its failure unhandled. Pure, but for the reader that it is given. */
#ifndef CX_FAILURE_H
#define CX_FAILURE_H

#include "core/levels.h"

#include <stdint.h>

struct failure {
    int status; /* a wait status */
    int line;   /* in the batch script; 0 if it is not known */
    int64_t pid;
    char command[200]; /* as it ran */
    char inner[200];   /* "line N of FILE", where that is another script; or "" */
};

/* `report` has the decoded lines that node/watch.h describes. */
bool failure_is_unhandled(const struct cx_list *report, script_reader *read,
                          struct failure *failure);

#endif
