/* Our lines in the job's log, and on sbatch's terminal. */
#ifndef CX_SAY_H
#define CX_SAY_H

#include "base/error.h"

/* Writes "clustrix: ..." to standard error as one printable line, and keeps errno. */
void cx_say(const char *format, ...) CX_PRINTF(1, 2);

#endif
