/* The patterns by which a script chooses the inputs of its work, as in `for f in *.dat`. Pure. */
#ifndef CX_PATTERNS_H
#define CX_PATTERNS_H

#include "core/shell/syntax.h"

/* Each list is for fnmatch() on a file's name, and may match more than the shell would. */
struct patterns {
    int line;        /* of their command or loop */
    bool may_repeat; /* there are several, or a loop or a function may run it again */
    bool
        takes_saves; /* it copies or moves files, and has to find all that a program goes on from */
    bool reads;      /* and does not only copy or pack them */
    struct cx_list inputs;
    struct cx_list outputs; /* that it writes with > or -o */
};

/* Finds those that a shell expands at a line, which is 0 if it does not tell. False if there are
 * none, or if they may be there to find out how far the job has come. */
bool patterns_find(const struct syntax *script, int line, struct patterns *patterns);

/* The same for a command such as `find`, whose `inputs` stay empty. */
bool patterns_of_lister(const struct syntax *script, int index, struct patterns *patterns);

void patterns_free(struct patterns *patterns);

#endif
