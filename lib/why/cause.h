/* The causes that `why` can name, and what is known of each. */
#ifndef CX_WHY_CAUSE_H
#define CX_WHY_CAUSE_H

#include <stdbool.h>

enum cx_why {
    CX_WHY_UNKNOWN,
    CX_WHY_SUCCEEDED,
    CX_WHY_APP_ERROR,
    CX_WHY_COMMAND_NOT_FOUND,
    CX_WHY_MISSING_LIBRARY,
    CX_WHY_WRONG_ARCHITECTURE,
    CX_WHY_LINE_ENDINGS,
    CX_WHY_MODULE_MISSING,
    CX_WHY_PYTHON_ENVIRONMENT,
    CX_WHY_PATH_MISSING,
    CX_WHY_OOM_CPU,
    CX_WHY_OOM_GPU,
    CX_WHY_KILLED,
    CX_WHY_DISK_FULL,
    CX_WHY_SHM_FULL,
    CX_WHY_GPU_HARDWARE,
    CX_WHY_PEER_FAILURE,
    CX_WHY_TIME_LIMIT,
    CX_WHY_NO_PROGRESS,
    CX_WHY_RESTART_LIMIT,
    CX_WHY_UNFINISHED,
    CX_WHY_STALLED,
    CX_WHY_CANCELLED,
    CX_WHY_PREEMPTED,
    CX_WHY_NODE_FAILURE,
    CX_WHY_LOG_UNWRITABLE,
    CX_WHY_WORKDIR_UNUSABLE,
    CX_WHY_UNTRUSTED_RECORD,
    CX_WHY_WORKING,
    CX_WHY_SILENT,
    CX_WHY_DEADLOCK,
    CX_WHY_PENDING_WAITING,
    CX_WHY_PENDING_NEVER,
    CX_WHY_PENDING_HELD,
    CX_WHY_PENDING_POWERING_UP,
    CX_WHY_CONTROLLER_UNREACHABLE,
    CX_WHY_COUNT
};

struct cx_why_info {
    const char *name;
    bool environment;    /* what a failed `module load` or `cd` leads to */
    bool of_node;        /* one bad node can cause it */
    const char *meaning; /* how a summary starts, where a log line shows the cause */
    const char *advice;
};

const struct cx_why_info *cx_why_info(enum cx_why cause);

#endif
