/* A SPANK plugin that, like pyxis, moves the tasks of a step into another root: the directory in
 * the job's variable TEST_ROOT. It does so before every plugin's task_init. */
#include <slurm/spank.h>
#include <unistd.h>

SPANK_PLUGIN(chroot, 1)

int slurm_spank_task_init_privileged(spank_t spank, int count, char **arguments)
{
    (void)count, (void)arguments;
    char root[4096];
    if (spank_getenv(spank, "TEST_ROOT", root, sizeof root) != ESPANK_SUCCESS)
        return 0;
    return chroot(root) == 0 && chdir("/") == 0 ? 0 : -1;
}
