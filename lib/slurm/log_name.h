/* The names of a batch script's logs. */
#ifndef CX_SLURM_LOG_NAME_H
#define CX_SLURM_LOG_NAME_H

#include "slurm/job_info.h"

/* Expands the % patterns of --output as Slurm does for a batch script. */
void cx_expand_log_name(const struct cx_slurm_facts *slurm, const char *pattern,
                        char path[PATH_MAX]);

/* The path of its standard output or error. False if Slurm has not said. */
bool cx_log_name(const struct cx_slurm_facts *slurm, bool errors, char path[PATH_MAX]);

#endif
