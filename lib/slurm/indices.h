/* Numbers of tasks, in the form that --array has: "0-9,12,20-40:5%3". */
#ifndef CX_SLURM_INDICES_H
#define CX_SLURM_INDICES_H

#include "base/buffer.h"
#include "format/shape.h"

#include <stdint.h>

/* Start from {0}. A failed allocation sticks. */
struct cx_indices {
    int64_t *items;
    size_t count;
    bool failed;
};

void cx_indices_add(struct cx_indices *indices, int64_t index);
void cx_indices_free(struct cx_indices *indices);

/* Also drops repeats. */
void cx_indices_sort(struct cx_indices *indices);

/* For a sorted list. */
bool cx_indices_has(const struct cx_indices *indices, int64_t index);

/* Into an empty list, which ends up ascending and free of repeats. Ignores brackets and a %N. */
int cx_indices_parse(struct cx_indices *indices, const char *text);

/* The N of a %N, or 0. `text` may be NULL. */
int64_t cx_indices_throttle(const char *text);

/* Appends ascending numbers, each less `offset`, until the text is about `limit` bytes long.
 * Returns how many it took. */
size_t cx_indices_format(struct cx_buffer *out, const int64_t *items, size_t count, int64_t offset,
                         size_t limit);

/* Fits as many of the ascending numbers as it can, but at most `most`, into one array whose indices
 * are below `array_size`. Appends those indices and returns how many. *offset, which is taken from
 * each number, is changed if the first does not fit with it. */
size_t cx_indices_fit(struct cx_buffer *out, int64_t *offset, const int64_t *items, size_t count,
                      int64_t array_size, size_t most);

#endif
