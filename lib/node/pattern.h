/* The paths that users give to flags, and the user whom they are expanded for. */
#ifndef CX_PATTERN_H
#define CX_PATTERN_H

#include "base/buffer.h"

#include <stdint.h>

struct cx_pattern_values {
    const char *cwd;
    int64_t job;
    int64_t array_id; /* both -1 outside an array */
    int64_t array_task;
};

/* Expands %j, %A, %a, %u and %% as sbatch does, and a leading ~/ since no shell does so after an
 * equals sign; and makes the path absolute. The caller frees it. NULL if that cannot be done. */
char *cx_pattern_expand(const char *pattern, const struct cx_pattern_values *values);

/* Whether the pattern expands this letter. */
bool cx_pattern_has(const char *pattern, char letter);

#endif
