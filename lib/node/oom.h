/* Counting the kernel's out-of-memory kills in a job step. Slurm counts them too, but tells no
 * plugin, and leaves the wait status alone. */
#ifndef CX_OOM_H
#define CX_OOM_H

#include "base/file.h"

#include <stdint.h>

struct cx_step_cgroup {
    char path[PATH_MAX]; /* "" if the step has no memory cgroup of its own */
    bool unified;
};

/* From the text of /proc/PID/cgroup. `mount` is where cgroups are mounted. */
void cx_step_cgroup_parse(struct cx_step_cgroup *cgroup, const char *text, const char *mount);

/* Of the step that a process belongs to. */
void cx_step_cgroup_find(struct cx_step_cgroup *cgroup, pid_t pid);

/* 0 where it cannot be known. */
int64_t cx_oom_kills(const struct cx_step_cgroup *cgroup);

/* The same for the step of this process. */
int64_t cx_own_oom_kills(void);

#endif
