#include "task/local_runs.h"

#include "base/proc.h"
#include "node/launch.h"
#include "node/watch.h"

#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void local_runs_settle(const char *attempt_dir, int64_t task, pid_t child)
{
    char path[PATH_MAX];
    char pid[24];
    char in_task[] = CX_TASK_VARIABLE "=1";
    cx_path(path, "%s/" CX_WATCH_AWAITED "/" CX_WATCH_TASK "%lld", attempt_dir, (long long)task);
    if (!cx_file_exists(path))
        return;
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
