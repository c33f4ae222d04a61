#include "node/launch.h"

#include "format/fields.h"
#include "node/watch.h"

const char *const cx_job_variables[] = {
    "CLUSTRIX_DIR",         "CLUSTRIX_ATTEMPT", "CLUSTRIX_CHECKPOINT",
    "CLUSTRIX_RESUME",      "CLUSTRIX_OUT",     "CLUSTRIX_RESULT",
    "CLUSTRIX_ERROR",       "CLUSTRIX_DONE",    "CLUSTRIX_STOP",
    "CLUSTRIX_KEEP",        CX_STEP_VARIABLE,   CX_SRUN_VARIABLE,
    CX_WATCH_SRUN_VARIABLE, CX_AWAIT_VARIABLE,  NULL,
};

void cx_launch_preload(const char *theirs, struct cx_buffer *out)
{
    if (theirs)
        cx_buffer_printf(out, "%s:", theirs);
    cx_buffer_puts(out, CX_WATCH);
}
