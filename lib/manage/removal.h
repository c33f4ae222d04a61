/* Removing work directories. */
#ifndef CX_MANAGE_REMOVAL_H
#define CX_MANAGE_REMOVAL_H

#include "follow/job.h"

/* Notes that a successful job's value was read, and cleans up if that was asked for. */
void cx_removal_after_value(struct clustrix_job *job);

#endif
