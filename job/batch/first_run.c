/* What a retried job has in common with its first run: the variables, and the array's shape. */
#include "batch/attempt.h"

#include "format/shape.h"
#include "format/variables.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int first_run_save_variables(const struct cx_attempt_dir *directory, mode_t mask,
                             struct cx_error *error)
{
    if (cx_variables_are_saved(directory->submission))
        return 0;
    struct cx_variables variables = {0};
    cx_variables_collect(&variables, environ);
    cx_list_printf(&variables.common, "SLURM_UMASK=0%03o", (unsigned)mask);
    int result = cx_variables_store(&variables, directory->submission, CX_FILE_ONCE);
    if (result < 0 && errno == EEXIST) /* another task came first */
        result = 0;
    if (result < 0)
        cx_fail(error, "cannot write %s/" CX_VARIABLES ": %m", directory->submission);
    cx_variables_free(&variables);
    return result;
}

static int set_number(const char *name, int64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, value);
    return setenv(name, text, 1);
}

/* Slurm sets these for the batch script alone, and srun passes them on under any --export. */
int first_run_restore_shape(const struct cx_attempt_dir *directory, struct cx_error *error)
{
    struct cx_shape shape;
    if (!directory->spec.whole || directory->array_id < 0)
        return 0;
    if (cx_shape_measure(directory->spec.whole, &shape) < 0 ||
        set_number("SLURM_ARRAY_TASK_COUNT", shape.count) < 0 ||
        set_number("SLURM_ARRAY_TASK_MIN", shape.min) < 0 ||
        set_number("SLURM_ARRAY_TASK_MAX", shape.max) < 0 ||
        set_number("SLURM_ARRAY_TASK_STEP", shape.step) < 0)
        return cx_fail(error, "cannot give it the shape of its whole array: %m");
    return 0;
}
