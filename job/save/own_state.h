/* Saves that the job has not declared. They do not count as progress, but they show that a warned
 * process has not finished. They are known by their names. */
#ifndef CX_OWN_STATE_H
#define CX_OWN_STATE_H

#include "base/list.h"

/* Whether a file with a checkpoint's name, in one of these directories or a little below, is as new
 * as `marker`. That was written at the warning, and so has a file server's time. */
bool own_state_has_changed(const struct cx_list *places, const char *marker);

#endif
