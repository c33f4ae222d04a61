/* What scontrol, sacct and sinfo say of one job and its nodes. A string that is not known is NULL,
 * and such a number is 0. The parsers write into the text, and keep their strings in `strings`. */
#ifndef CX_SLURM_JOB_INFO_H
#define CX_SLURM_JOB_INFO_H

#include "base/list.h"

#include <limits.h>
#include <stdint.h>

/* By scontrol, or by sacct. Times are seconds, and sizes bytes. */
struct cx_slurm_facts {
    const char *unreachable; /* the words of a command that got no answer */
    bool accounted;          /* the controller has forgotten the job, and this is from sacct */
    const char *state;       /* NULL if Slurm does not know the job */
    const char *reason;
    const char *name;
    const char *user;
    const char *partition;
    const char *qos;
    const char *account;
    const char *nodes;
    const char *batch_host;
    const char *wanted_nodes;
    const char *excluded;
    const char *dependency;
    const char *features;
    const char *resources; /* "cpu=8,mem=16G,node=1" */
    const char *script;
    const char *cwd;
    const char *out;
    const char *err;
    const char *cancelled_by;
    const char *oom_step;
    int64_t id; /* a task's own */
    int64_t array_id;
    int64_t array_task;
    int64_t code;
    int64_t signal;
    int64_t restarts;
    int64_t submitted;
    int64_t started; /* of a pending job, the estimate */
    int64_t ended;
    int64_t elapsed;
    int64_t time_limit;
    int64_t cpus;
    int64_t node_count;
    int64_t tasks;
    int64_t tasks_per_node;
    int64_t memory_per_node;
    int64_t memory_per_cpu;
    int64_t cpu_ms;
    int64_t peak_memory;
};

/* Nodes of the job's partition that sinfo shows in one line. */
struct cx_node_group {
    const char *names;
    const char *state; /* with sinfo's mark, such as "idle~" */
    const char *reason;
    int64_t count;
    int64_t cpus;
    int64_t memory;
    int64_t time_limit;
};

#define CX_SEPARATOR "\x1f"
#define CX_SACCT_FIELDS                                                                            \
    "JobID,JobIDRaw,State,ExitCode,Submit,Start,End,ElapsedRaw,TimelimitRaw,AllocCPUS,NNodes,"     \
    "NodeList,ReqMem,TotalCPU,MaxRSS,Partition,User,WorkDir,JobName"
#define CX_SINFO_FORMAT "%N|%T|%D|%c|%m|%l|%E"

void cx_parse_scontrol_job(struct cx_slurm_facts *slurm, struct cx_list *strings, char *text);

/* What the controller said stands; the accounts add what it does not keep. */
void cx_parse_sacct(struct cx_slurm_facts *slurm, struct cx_list *strings, char *text);

/* Returns how many groups it has filled in. */
size_t cx_parse_sinfo(struct cx_node_group *groups, size_t most, struct cx_list *strings,
                      char *text);

#endif
