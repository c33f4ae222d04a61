/* Saves that the job has not declared. They do not count as progress, but they show that a warned
 * process has not finished. They are known by their names. */
#ifndef CX_OWN_STATE_H
#define CX_OWN_STATE_H

#include "base/list.h"

/* Whether a file in or below one of these directories is as new as `marker`, and has the name of a
 * checkpoint or is one rank's alone. True also if there was no time to see the nearest files.
 * `marker` was written at the warning, and so has a file server's time. */
bool own_state_has_changed(const struct cx_list *places, const char *marker, int ranks);

#endif
