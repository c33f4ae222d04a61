#include "why/cause.h"

static const struct cx_why_info causes[CX_WHY_COUNT] = {
    [CX_WHY_UNKNOWN] = {.name = "unknown"},
    [CX_WHY_SUCCEEDED] = {.name = "succeeded"},
    [CX_WHY_APP_ERROR] = {.name = "app_error", .meaning = "The program failed"},
    [CX_WHY_COMMAND_NOT_FOUND] = {.name = "command_not_found",
                                  .environment = true,
                                  .of_node = true,
                                  .meaning = "A command was not found",
                                  .advice = "Load its module or environment in the job script, or "
                                            "give its full path."},
    [CX_WHY_MISSING_LIBRARY] = {.name = "missing_library",
                                .environment = true,
                                .of_node = true,
                                .meaning = "A shared library is missing or too old",
                                .advice = "Load the modules that the program was built with, or "
                                          "rebuild it on a compute node."},
    [CX_WHY_WRONG_ARCHITECTURE] = {.name = "wrong_architecture",
                                   .of_node = true,
                                   .meaning = "The program was built for another kind of machine",
                                   .advice = "Rebuild it on a compute node, or choose matching "
                                             "nodes with --constraint."},
    [CX_WHY_LINE_ENDINGS] = {.name = "line_endings",
                             .environment = true,
                             .meaning = "A script has Windows line endings",
                             .advice = "Remove the carriage returns, and have your editor save "
                                       "with LF."},
    [CX_WHY_MODULE_MISSING] = {.name = "module_missing",
                               .environment = true,
                               .of_node = true,
                               .meaning = "A module could not be loaded",
                               .advice = "A script goes on after a failed `module load`; "
                                         "`module load NAME || exit` stops it there."},
    [CX_WHY_PYTHON_ENVIRONMENT] = {.name = "python_environment",
                                   .environment = true,
                                   .meaning = "The Python environment is not the one that the "
                                              "program needs",
                                   .advice = "Activate the environment in the job script, or call "
                                             "its python by its full path."},
    [CX_WHY_PATH_MISSING] = {.name = "path_missing",
                             .environment = true,
                             .of_node = true,
                             .meaning = "A file or directory is missing",
                             .advice = "If it exists here, the compute nodes do not see it: each "
                                       "node has its own /tmp, and may lack some mounts."},
    [CX_WHY_OOM_CPU] = {.name = "oom_cpu", .meaning = "The job ran out of memory"},
    [CX_WHY_OOM_GPU] = {.name = "oom_gpu",
                        .meaning = "A GPU ran out of memory",
                        .advice = "--mem does not help here: use a smaller batch or model, or a "
                                  "GPU with more memory."},
    [CX_WHY_KILLED] = {.name = "killed",
                       .meaning = "A process was killed with SIGKILL",
                       .advice = "Slurm saw no out-of-memory kill. Look for `kill -9`, `timeout "
                                 "-s KILL`, a ulimit on CPU time, or a site's watchdog."},
    [CX_WHY_DISK_FULL] = {.name = "disk_full",
                          .of_node = true,
                          .meaning = "A disk or quota is full",
                          .advice = "Free space or write elsewhere. A limit on the number of "
                                    "files gives the same message."},
    [CX_WHY_SHM_FULL] = {.name = "shm_full",
                         .of_node = true,
                         .meaning = "/dev/shm is full",
                         .advice = "Use fewer data-loader workers or smaller batches, or avoid the "
                                   "node if other jobs left files there."},
    [CX_WHY_GPU_HARDWARE] = {.name = "gpu_hardware",
                             .of_node = true,
                             .meaning = "A GPU failed",
                             .advice = "This is not the program's fault: tell the admins which "
                                       "node it was."},
    [CX_WHY_PEER_FAILURE] = {.name = "peer_failure",
                             .of_node = true,
                             .meaning = "Communication between ranks failed",
                             .advice = "The log shows no earlier cause. A rank died without a "
                                       "message, the ranks made different "
                                       "calls, or the network failed. `srun --label` shows which "
                                       "rank says what; NCCL_DEBUG=INFO shows more."},
    [CX_WHY_TIME_LIMIT] = {.name = "time_limit", .meaning = "The job reached its time limit"},
    [CX_WHY_NO_PROGRESS] = {.name = "no_progress"},
    [CX_WHY_RESTART_LIMIT] = {.name = "restart_limit"},
    [CX_WHY_UNFINISHED] = {.name = "unfinished"},
    [CX_WHY_STALLED] = {.name = "stalled", .of_node = true},
    [CX_WHY_CANCELLED] = {.name = "cancelled", .meaning = "The job was cancelled"},
    [CX_WHY_PREEMPTED] = {.name = "preempted", .meaning = "The job was preempted"},
    [CX_WHY_NODE_FAILURE] = {.name = "node_failure", .of_node = true, .meaning = "A node failed"},
    [CX_WHY_LOG_UNWRITABLE] = {.name = "log_unwritable",
                               .of_node = true,
                               .meaning = "A log file could not be opened",
                               .advice = "Its directory must exist before the job starts, and "
                                         "compute nodes must be able to write there."},
    [CX_WHY_WORKDIR_UNUSABLE] = {.name = "workdir_unusable",
                                 .of_node = true,
                                 .meaning = "clustrix could not set the job up",
                                 .advice = "--clustrix-dir chooses where work directories go; "
                                           "compute nodes must be able to write there."},
    [CX_WHY_UNTRUSTED_RECORD] = {.name = "untrusted_record"},
    [CX_WHY_WORKING] = {.name = "working"},
    [CX_WHY_SILENT] = {.name = "silent"},
    [CX_WHY_DEADLOCK] = {.name = "deadlock"},
    [CX_WHY_PENDING_WAITING] = {.name = "pending_waiting"},
    [CX_WHY_PENDING_NEVER] = {.name = "pending_never"},
    [CX_WHY_PENDING_HELD] = {.name = "pending_held"},
    [CX_WHY_PENDING_POWERING_UP] = {.name = "pending_powering_up"},
    [CX_WHY_CONTROLLER_UNREACHABLE] = {.name = "controller_unreachable"},
};

const struct cx_why_info *cx_why_info(enum cx_why cause)
{
    return &causes[cause];
}
