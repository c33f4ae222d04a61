/* Whether a command that has failed was the job's real work. Pure. */
#ifndef CX_REAL_WORK_H
#define CX_REAL_WORK_H

#include "base/list.h"

#include <stdint.h>

/* `status` is a wait status, and `ms` how long it ran. */
bool is_real_work(const struct cx_list *all_words, int status, int64_t ms);

/* Whether a command's or function's status is only an answer. It may be NULL. */
bool is_chore(const char *command);

/* The signal that ended a command, also where a wrapper has passed that on as 128 + N; or 0. */
int signal_of(int status);

#endif
