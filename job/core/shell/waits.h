/* Which `wait` of a script is for which of its background commands. Pure. */
#ifndef CX_WAITS_H
#define CX_WAITS_H

#include "core/shell/syntax.h"

enum wait_kind {
    WAIT_NONE,
    WAIT_FOR_END, /* as one of several, so that its status is lost */
    WAIT_FOR_STATUS,
};

/* What the node at `index` is to a chain that ends in &. In doubt, a wait is for it. */
enum wait_kind wait_for_chain(const struct syntax *syntax, int index, int chain);

#endif
