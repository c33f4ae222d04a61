/* Slurm's entry points, which only dispatch.
 *
 * In slurmstepd, an error from any hook but task_init drains the node, and an optional plugin's
 * errors are dropped. So every hook returns 0, and a job that cannot run fails in its shepherd. */
#include "plugin/plugin.h"

#include <slurm/slurm.h>

SPANK_PLUGIN(clustrix, 1)

int slurm_spank_init(spank_t spank, int count, char **arguments)
{
    (void)count, (void)arguments;
    spank_context_t context = spank_context();
    if (context == S_CTX_ALLOCATOR || context == S_CTX_LOCAL || context == S_CTX_REMOTE)
        if (options_register(spank) < 0)
            slurm_error("clustrix: cannot register its options. Is the plugin listed twice?");
    if (context == S_CTX_ALLOCATOR)
        successor_begin();
    return 0;
}

int slurm_spank_init_post_opt(spank_t spank, int count, char **arguments)
{
    uint32_t step = 0;
    if (spank_context() == S_CTX_ALLOCATOR)
        submit_prepare(spank, count, arguments);
    else if (spank_context() == S_CTX_LOCAL)
        submit_check_srun();
    else if (!spank_remote(spank) || spank_get_item(spank, S_JOB_STEPID, &step) != ESPANK_SUCCESS)
        return 0;
    else if (step == SLURM_BATCH_SCRIPT)
        batch_begin(spank, count, arguments);
    else if (step <= SLURM_MAX_NORMAL_STEP_ID)
        step_begin(spank);
    return 0;
}

int slurm_spank_task_post_fork(spank_t spank, int count, char **arguments)
{
    (void)count, (void)arguments;
    batch_task_forked(spank);
    return 0;
}

int slurm_spank_task_init(spank_t spank, int count, char **arguments)
{
    (void)count, (void)arguments;
    batch_task_start(spank);
    step_task_start(spank);
    return 0;
}

int slurm_spank_task_exit(spank_t spank, int count, char **arguments)
{
    (void)count, (void)arguments;
    batch_task_ended(spank);
    return 0;
}

int slurm_spank_exit(spank_t spank, int count, char **arguments)
{
    (void)spank, (void)count, (void)arguments;
    batch_end();
    step_end();
    cx_spec_free(&options_request()->spec);
    return 0;
}
