#include "slurm/environment.h"

#include "base/text.h"
#include "format/fields.h"

/* Each is the start of NAME=VALUE. */

/* These would filter or reshape an answer, or make scancel ask questions. */
static const char *const preferences[] = {
    "SQUEUE_",           "SACCT_",          "SCANCEL_", "SINFO_", "SCONTROL_", "SLURM_TIME_FORMAT=",
    "SLURM_BITSTR_LEN=", "SLURM_CLUSTERS=",
};

/* Slurm sets these in a job only where they apply, so a job submitted from it would keep the old
 * values: its srun would bind to CPUs it does not have, or it would take itself for requeued. */
static const char *const of_parent_job[] = {
    "SLURM_CPU_BIND",    "SLURM_MEM_BIND",  "SLURM_RESTART_COUNT=", "SLURM_ARRAY_",
    "SLURM_MEM_PER_",    "SLURM_CPUS_PER_", "SLURM_TRES_PER_TASK=", "SLURM_NTASKS",
    "SLURM_NPROCS=",     "SLURM_GPUS",      "SLURM_DISTRIBUTION=",  "SLURM_THREADS_PER_CORE=",
    "SLURM_STEP",        "SLURM_SRUN_COMM", "SLURM_HET_",           "SLURM_JOB_GPUS=",
    "SLURM_EXPORT_ENV=",
};

static bool matches(const char *variable, const char *const *starts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (cx_starts_with(variable, starts[i]))
            return true;
    return false;
}

void cx_environment_for(const char *program, char *const *inherited, const struct cx_list *changes,
                        struct cx_list *out)
{
    bool submits = strcmp(program, "sbatch") == 0;
    bool in_job = false;
    for (char *const *at = inherited; at && *at; at++)
        in_job |= cx_starts_with(*at, "SLURM_JOB_ID=");
    for (char *const *at = inherited; at && *at; at++) {
        bool unfit = submits ? in_job && matches(*at, of_parent_job, CX_COUNT(of_parent_job))
                             : matches(*at, preferences, CX_COUNT(preferences));
        if (!unfit && !cx_starts_with(*at, "SBATCH_WAIT=") &&
            !cx_fields_have_key_of(changes, 0, *at))
            cx_list_add(out, *at);
    }
    for (size_t i = 0; changes && i < changes->count; i++)
        if (strchr(changes->items[i], '=') &&
            !cx_fields_have_key_of(changes, i + 1, changes->items[i]))
            cx_list_add(out, changes->items[i]);
    if (!submits) {
        cx_list_add(out, "SLURM_TIME_FORMAT=%s");
        cx_list_add(out, "SLURM_BITSTR_LEN=0");
    }
}
