/* A resumed task's files on its node's own disk: see resume/local_files.c. */
#ifndef CX_TASK_LOCAL_RUNS_H
#define CX_TASK_LOCAL_RUNS_H

#include <sys/types.h>

/* Once the task has ended: has them joined with their earlier parts, where its shell has not. */
void local_runs_settle(const char *attempt_dir, pid_t child);

#endif
