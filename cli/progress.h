/* How far a wait for many jobs or tasks has come: a bar on a terminal, and elsewhere a line now and
 * then. Both go to standard error. Start from {0}. */
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

#include "selection.h"

struct progress {
    size_t counts[CLUSTRIX_STATE_LOST + 1];
    int64_t began;
    int64_t printed;
    bool drawn;
};

void progress_show(struct progress *progress, const struct selection *selection);

/* Takes the bar away. */
void progress_end(struct progress *progress);

#endif
