/* Saves that the job has not declared. They do not count as progress, but they show that a warned
 * process has not finished. */
#ifndef CX_OWN_STATE_H
#define CX_OWN_STATE_H

#include "base/list.h"
#include "core/release.h"

struct own_state_search {
    const struct cx_list *places; /* absolute paths, each of a directory or of a file in one */
    const char *marker;           /* was written at the warning, and so has a file server's time */
    int ranks;
};

/* What kinds of file in or below those directories are as new as the marker, as bits of enum
 * new_files. If there is no time to see the nearest files, they count as FILES_STATE. */
unsigned own_state_search(const struct own_state_search *wanted);

#endif
