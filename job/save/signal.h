/* Having programs save by a signal. The other way, $CLUSTRIX_STOP, is only a mark. */
#ifndef CX_SAVE_SIGNAL_H
#define CX_SAVE_SIGNAL_H

#include "os/hold.h"

/* Sends each receiver of a hold its signal. The attempt must be marked as warned first. */
void save_by_signal(const struct hold *hold);

/* Appends "NAME (pid N)" for each receiver, with its signal where that is not the job's. */
void save_name_receivers(const struct hold *hold, struct cx_list *names);

#endif
