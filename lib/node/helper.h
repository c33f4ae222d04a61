/* Running one of our own programs, with a bound on the wait. Safe in a threaded host. */
#ifndef CX_HELPER_H
#define CX_HELPER_H

#include "base/buffer.h"

#include <stdint.h>
#include <sys/types.h>

struct cx_helper {
    pid_t pid;  /* 0 when none runs */
    int output; /* a memory file: its standard output */
};

/* `argv[0]` is an absolute path. `input` and `errors` become its standard input and error; -1
 * gives /dev/null. It starts with TERM blocked, since Slurm may send that to all of a job just
 * when the helper is needed most. */
int cx_helper_start(struct cx_helper *helper, char *const argv[], char *const envp[], int input,
                    int errors);

/* Once it has been reaped: appends what it printed. `output` may be NULL. */
void cx_helper_collect(struct cx_helper *helper, struct cx_buffer *output);

/* Waits for it and collects. Returns its wait status, or -1. */
int cx_helper_finish(struct cx_helper *helper, int64_t timeout_ms, struct cx_buffer *output);

/* Returns a child's wait status; or, when the time is up, kills it and returns -1. It does not
 * wait for a child that a hung file system keeps from dying. */
int cx_child_wait(pid_t pid, int64_t timeout_ms);

/* A memory file that holds the bytes, ready to be read. */
int cx_memory_file(const void *bytes, size_t size);

/* Closes every descriptor from `first` up. */
void cx_close_from(int first);

#endif
