/* Saves that the job has not declared. They do not count as progress, but they show that a warned
 * process has not finished. */
#ifndef CX_OS_OWN_STATE_H
#define CX_OS_OWN_STATE_H

#include "base/list.h"
#include "core/release.h"

struct own_state_search {
    const struct cx_list *places; /* absolute paths, each of a directory or of a file in one */
    struct timespec since;        /* the warning, by the clock of those directories' server */
    int ranks;
    bool enters_hidden;            /* directories; those of a home have other jobs' checkpoints */
    const struct cx_list *ignored; /* names; only with these is FILES_ANY looked for */
};

/* What kinds of new file are in or below those directories, as bits of enum new_files. If there is
 * no time to see the nearest files, they count as FILES_STATE. */
unsigned own_state_search(const struct own_state_search *wanted);

/* The same for the places on this node where writes are not counted, whatever the program names. */
unsigned own_state_search_scratch(struct timespec since);

#endif
