/* Finding, in a script's text, the command that ran. Pure. */
#ifndef CX_LOCATE_H
#define CX_LOCATE_H

#include "core/shell/syntax.h"

struct wanted {
    const struct cx_list *words; /* the program's arguments, as it got them */
    const char *function; /* look for a call of this; "" or "source" for a sourcing; or NULL */
    int line;             /* as the shell gave it; or 0 */
    int run;              /* how often the same words have run from there, this time included */
    bool is_input;        /* it was another shell's, so the likes of "$@" in this one are not it */
};

/* The index of the command that fits best, or -1. Of several that fit as well, the Nth is taken
 * for the Nth run. */
int locate_command(const struct syntax *syntax, const struct wanted *wanted);

bool is_source_command(const struct node *node);

#endif
