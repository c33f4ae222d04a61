/* Which ranks come to which lines of a source, in any language. Pure. */
#ifndef CX_ROLES_H
#define CX_ROLES_H

#include <stdbool.h>

/* Both end in NULL. */
extern const char *const done_variables[];
extern const char *const checkpoint_variables[];

/* What the lines of a source do. "All" is a line under no condition on the rank. */
struct roles {
    bool one_claims; /* creates $CLUSTRIX_DONE */
    bool all_claim;
    bool all_use_checkpoint;
    bool some_read;
    bool some_part_ways;
};

struct roles roles_read(const char *text);

#endif
