/* Slurm's lists of nodes, such as "n[01-03,7],gpu5". */
#ifndef CX_SLURM_HOSTLIST_H
#define CX_SLURM_HOSTLIST_H

#include "base/list.h"

enum {
    CX_HOSTLIST_MOST = 65536
};

/* Appends each name, up to CX_HOSTLIST_MOST. `text` may be NULL. What is malformed, or is no name,
 * such as "(null)", adds nothing. */
void cx_hostlist_expand(const char *text, struct cx_list *names);

/* Whether the list is a plain name. `text` may be NULL. */
bool cx_hostlist_is_one(const char *text);

#endif
