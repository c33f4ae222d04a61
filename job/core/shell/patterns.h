/* The patterns by which a script chooses the inputs of its work, as in `for f in *.dat`. Pure. */
#ifndef CX_PATTERNS_H
#define CX_PATTERNS_H

#include "core/shell/syntax.h"

/* Appends the last parts of those that a shell expands at this line, which is 0 if it does not
 * tell. Returns the line of their command; or 0 if there are none, or if they may be there to find
 * what an earlier attempt has saved. */
int patterns_of_inputs(const struct syntax *script, int line, struct cx_list *patterns);

#endif
