#include "slurm/indices.h"

#include "base/number.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* An array's indices travel twice in the job's settings, which have a limit. */
enum {
    ARRAY_TEXT_LIMIT = 8192
};

void cx_indices_add(struct cx_indices *indices, int64_t index)
{
    int64_t *items = cx_array_grow(indices->items, indices->count, sizeof *items);
    if (items) {
        items[indices->count++] = index;
        indices->items = items;
    } else {
        indices->failed = true;
    }
}

void cx_indices_free(struct cx_indices *indices)
{
    free(indices->items);
    *indices = (struct cx_indices){0};
}

static int ascending(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

void cx_indices_sort(struct cx_indices *indices)
{
    size_t kept = 0;
    if (indices->count > 1)
        qsort(indices->items, indices->count, sizeof *indices->items, ascending);
    for (size_t i = 0; i < indices->count; i++)
        if (kept == 0 || indices->items[kept - 1] != indices->items[i])
            indices->items[kept++] = indices->items[i];
    indices->count = kept;
}

bool cx_indices_has(const struct cx_indices *indices, int64_t index)
{
    return indices->count > 0 &&
           bsearch(&index, indices->items, indices->count, sizeof index, ascending);
}

int cx_indices_parse(struct cx_indices *indices, const char *text)
{
    struct cx_range range;
    int found = 0;
    while ((found = cx_range_next(&text, &range)) > 0 && indices->count <= CX_MAX_INDEX)
        for (int64_t index = range.first; index <= range.last; index += range.step)
            cx_indices_add(indices, index);
    if (indices->failed)
        return -1;
    errno = EINVAL;
    if (found != 0 || indices->count == 0)
        return -1;
    cx_indices_sort(indices);
    return 0;
}

int64_t cx_indices_throttle(const char *text)
{
    const char *at = text ? strchr(text, '%') : NULL;
    if (!at)
        return 0;
    at++;
    int64_t throttle = cx_number_scan(&at, CX_MAX_INDEX);
    return throttle < 0 ? 0 : throttle;
}

size_t cx_indices_format(struct cx_buffer *out, const int64_t *items, size_t count, int64_t offset,
                         size_t limit)
{
    size_t start = out->size;
    size_t taken = 0;
    while (taken < count && out->size - start < limit) {
        size_t last = taken;
        while (last + 1 < count && items[last + 1] == items[last] + 1)
            last++;
        cx_buffer_printf(out, "%s%" PRId64, taken ? "," : "", items[taken] - offset);
        if (last > taken)
            cx_buffer_printf(out, "-%" PRId64, items[last] - offset);
        taken = last + 1;
    }
    return taken;
}

size_t cx_indices_fit(struct cx_buffer *out, int64_t *offset, const int64_t *items, size_t count,
                      int64_t array_size, size_t most)
{
    if (items[0] < *offset || items[0] - *offset >= array_size)
        *offset = items[0];
    size_t fitting = 0;
    while (fitting < count && fitting < most && items[fitting] - *offset < array_size)
        fitting++;
    return cx_indices_format(out, items, fitting, *offset, ARRAY_TEXT_LIMIT);
}
