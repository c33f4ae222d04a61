/* What the plugin and the shepherds pass to each other in a job's environment. Each variable holds
 * the lines of format/fields.h, joined by tabs. The names start with SLURM_ because Slurm carries
 * those through any --export. */
#ifndef CX_LAUNCH_H
#define CX_LAUNCH_H

#include "base/buffer.h"
#include "base/list.h"
#include "format/fields.h"

/* The spec, from sbatch to slurmstepd and on to the batch shepherd. sbatch adds the prefix. */
#define CX_SPEC_CONTROL "CLUSTRIX_SPEC"
#define CX_SPEC_VARIABLE "SLURM_SPANK_" CX_SPEC_CONTROL

/* The seconds of --time, in the same way. Before 23.02, a job is not told when it ends. */
#define CX_LIMIT_CONTROL "CLUSTRIX_LIMIT"
#define CX_LIMIT_VARIABLE "SLURM_SPANK_" CX_LIMIT_CONTROL

/* From slurmstepd to the batch shepherd: its facts about the job and the site. */
#define CX_LAUNCH_VARIABLE "SLURM_CLUSTRIX_LAUNCH"

/* From the batch shepherd, through srun, to the shepherds of its tasks. */
#define CX_STEP_VARIABLE "SLURM_CLUSTRIX_STEP"

/* From an srun to its tasks: its name, made of its pid and its start time. */
#define CX_SRUN_VARIABLE "SLURM_CLUSTRIX_SRUN"
#define CX_SRUN_NAME "%d-%lld"

/* The same way: 1 if it has --wait-for-children, and otherwise 0. */
#define CX_AWAIT_VARIABLE "SLURM_CLUSTRIX_AWAIT"

#define CX_SHEPHERD CX_LIBEXEC_DIR "/clustrix-shepherd"
#define CX_TASK_SHEPHERD CX_LIBEXEC_DIR "/clustrix-shepherd-task"
#define CX_NOTARY CX_LIBEXEC_DIR "/clustrix-notary"
#define CX_RPC CX_LIBEXEC_DIR "/clustrix-rpc"
#define CX_PROBE CX_LIBEXEC_DIR "/clustrix-probe"

/* Every variable that a job gets from clustrix; ends in NULL. */
extern const char *const cx_job_variables[];

/* Appends the value of LD_PRELOAD that adds the watch to `theirs`, which may be NULL. */
void cx_launch_preload(const char *theirs, struct cx_buffer *out);

#endif
