/* What /proc says about processes and threads. */
#ifndef CX_PROC_H
#define CX_PROC_H

#include "base/list.h"

#include <stdint.h>
#include <sys/types.h>

/* A task's shepherd may be inside a container, and reaches the host through its directory. */
#ifndef CX_HOST_ROOT
#define CX_HOST_ROOT ""
#endif

struct cx_proc_stat {
    pid_t pid;
    pid_t parent;
    char name[32];
    char state;        /* R, S, D, T, Z, ... */
    bool has_run_exec; /* since it was forked */
    int threads;
    int64_t cpu_ticks;
    int64_t start_ticks; /* with the pid, names a process even after the pid is reused */
    int wait_status;     /* of a zombie */
};

/* Parses the text of a stat file, a process's or a thread's. */
int cx_proc_parse_stat(const char *text, struct cx_proc_stat *out);

int cx_proc_stat(pid_t pid, struct cx_proc_stat *out);

/* Reads the start of /proc/PID/NAME as a string, and returns its length. */
ssize_t cx_proc_read(pid_t pid, const char *name, char *text, size_t size);

/* The number after `key` at the start of a line, as in status, io and cgroup files; or 0. */
uint64_t cx_proc_field(const char *text, const char *key, int base);

/* Appends the first arguments of a process, as many as a few kilobytes hold. */
void cx_proc_arguments(pid_t pid, struct cx_list *arguments);

/* Appends the environment that a process was started with, as NAME=VALUE. */
void cx_proc_variables(pid_t pid, struct cx_list *variables);

/* Whether it has a file open for writing. */
bool cx_proc_writes_to(pid_t pid, const char *file);

#endif
