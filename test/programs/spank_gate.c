/* A SPANK plugin that is slow or fails to set up a task. If the job's variable TEST_GATE names a
 * file, the task says so, and waits until that exists. If it is "never", the task fails. */
#include <slurm/spank.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

SPANK_PLUGIN(gate, 1)

int slurm_spank_task_init(spank_t spank, int count, char **arguments)
{
    (void)count, (void)arguments;
    char gate[4096];
    if (spank_getenv(spank, "TEST_GATE", gate, sizeof gate) != ESPANK_SUCCESS)
        return 0;
    if (strcmp(gate, "never") == 0)
        return -1;
    dprintf(STDOUT_FILENO, "at the gate\n");
    while (access(gate, F_OK) < 0)
        usleep(100000);
    return 0;
}
