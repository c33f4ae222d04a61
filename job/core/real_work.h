/* Whether a command that has failed was the job's real work. Pure. */
#ifndef CX_REAL_WORK_H
#define CX_REAL_WORK_H

#include "base/buffer.h"
#include "base/list.h"

#include <stdint.h>

struct run {
    int status; /* a wait status */
    int64_t ms;
    const char *interpreter; /* that the file's #! line names; or NULL */
    struct cx_list
        resumed;     /* what earlier attempts have interrupted: names, or for tools all words */
    bool is_missing; /* it was named by a path, which could not be run */
};

/* Appends a command in the form that `resumed` has. */
void command_put(const struct cx_list *words, struct cx_buffer *text);

bool is_real_work(const struct cx_list *all_words, const struct run *run);

/* Whether a command's or function's status is only an answer. It may be NULL. */
bool is_chore(const char *command);

/* The signal that ended a command, also where a wrapper has passed that on as 128 + N; or 0. */
int signal_of(int status);

#endif
