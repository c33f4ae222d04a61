/* A spawner is a child that runs one command and reports its end over a socket. A host that reaps
 * all children or ignores SIGCHLD would otherwise lose the exit status, and the command's pid could
 * be reused before it was killed. */
#ifndef CX_SLURM_SPAWN_H
#define CX_SLURM_SPAWN_H

#include <sys/types.h>

struct cx_spawn_report {
    int error; /* an errno if the command never started, or 0 */
    int wait_status;
};

/* Starts `path` with `files` as its standard streams, in `cwd` unless that is NULL. Returns the
 * spawner's pid, or -1. One report arrives on *channel. Shutting that down for writing, or the
 * host's death, kills the command's process group. */
pid_t cx_spawn(const char *path, char *const *argv, char *const *environment, const char *cwd,
               const int files[3], int *channel);

#endif
