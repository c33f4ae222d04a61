/* Which tasks an array has, from the text of --array: "0-9,12,20-40:5%3". */
#ifndef CX_SHAPE_H
#define CX_SHAPE_H

#include <stdbool.h>
#include <stdint.h>

enum {
    CX_MAX_INDEX = 4000000 /* Slurm's own limit */
};

struct cx_range {
    int64_t first;
    int64_t last; /* is one of its indices */
    int64_t step;
};

/* Reads the range at *at, and moves past it and its comma. Returns 1; 0 at the end of the text or
 * at a %N; or -1 with EINVAL. Ignores brackets. */
int cx_range_next(const char **at, struct cx_range *range);

/* What Slurm tells a task in SLURM_ARRAY_TASK_COUNT, _MIN, _MAX and _STEP. */
struct cx_shape {
    int64_t count;
    int64_t min;
    int64_t max;
    int64_t step;
};

/* Fails with EINVAL if the text names no task, or is not in the form above. */
int cx_shape_measure(const char *text, struct cx_shape *shape);

#endif
