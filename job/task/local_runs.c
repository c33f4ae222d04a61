#include "task/local_runs.h"

#include "base/proc.h"
#include "node/launch.h"
#include "node/watch.h"

#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void local_runs_settle(const char *attempt_dir, pid_t child)
{
    char pid[24];
    char in_task[] = CX_TASK_VARIABLE "=1";
    snprintf(pid, sizeof pid, "%d", (int)child);
    pid_t helper = fork();
    if (helper == 0) {
        execle(CX_RESTORE, CX_RESTORE, "local", attempt_dir + strlen(CX_HOST_ROOT), pid, "",
               (char *)NULL, (char *[]){in_task, NULL});
        _exit(1);
    }
    if (helper > 0)
        waitpid(helper, NULL, 0);
}
