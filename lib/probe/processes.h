/* The processes of one job on this node, and the counters of their threads, at one moment. */
#ifndef CX_PROBE_PROCESSES_H
#define CX_PROBE_PROCESSES_H

#include "base/proc.h"

/* Which task of which step a process belongs to, by its environment. -1 or "" where it has none. */
struct cx_membership {
    int64_t step; /* -1 also for the batch script */
    int64_t task;
    int64_t worker; /* $RANK, which launchers such as torchrun give each worker of a task */
    int64_t step_tasks;
    char step_nodes[256];
    char tasks_here[1024];
};

struct cx_process {
    struct cx_proc_stat stat;
    bool of_job;
    bool names_job; /* its environment has a SLURM_JOB_ID, so it does not go by its ancestors */
    struct cx_membership membership;
    int64_t memory;
};

struct cx_thread {
    pid_t id;
    size_t process;
    char state;
    int64_t cpu_ticks;
    int64_t switches;
    int64_t io_bytes;
    int64_t stored_bytes;
};

struct cx_snapshot {
    struct cx_process *processes; /* all of this user's, by pid */
    size_t process_count;
    struct cx_thread *threads; /* of the job's program alone, by id */
    size_t thread_count;
};

int cx_snapshot_take(struct cx_snapshot *snapshot, int64_t job);
const struct cx_thread *cx_snapshot_find(const struct cx_snapshot *snapshot, pid_t thread);
void cx_snapshot_free(struct cx_snapshot *snapshot);

#endif
