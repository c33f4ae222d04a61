#include "format/shape.h"

#include "base/number.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static int64_t scan_after(const char **at, char mark, int64_t otherwise)
{
    if (**at != mark)
        return otherwise;
    ++*at;
    return cx_number_scan(at, CX_MAX_INDEX);
}

static bool is_at_end(const char *at)
{
    return *at == '\0' || *at == '%' || *at == ']';
}

int cx_range_next(const char **at, struct cx_range *range)
{
    *at += strspn(*at, "[ ");
    if (is_at_end(*at))
        return 0;
    range->first = cx_number_scan(at, CX_MAX_INDEX);
    range->last = scan_after(at, '-', range->first);
    range->step = scan_after(at, ':', 1);
    bool is_valid = range->first >= 0 && range->last >= range->first && range->step >= 1;
    if (!is_valid || (**at != ',' && !is_at_end(*at))) {
        errno = EINVAL;
        return -1;
    }
    range->last -= (range->last - range->first) % range->step;
    if (**at == ',')
        ++*at;
    return 1;
}

/* Ranges may overlap, so each index is ticked off in `seen`. */
static void add_range(struct cx_shape *shape, const struct cx_range *range, bool *seen)
{
    for (int64_t index = range->first; index <= range->last; index += range->step) {
        if (!seen[index])
            shape->count++;
        seen[index] = true;
    }
    if (range->first < shape->min)
        shape->min = range->first;
    if (range->last > shape->max)
        shape->max = range->last;
}

int cx_shape_measure(const char *text, struct cx_shape *shape)
{
    /* Slurm takes the first step in the text for that of the whole array. */
    const char *colon = strchr(text, ':');
    *shape = (struct cx_shape){.min = CX_MAX_INDEX, .step = 1};
    if (colon)
        shape->step = scan_after(&colon, ':', 1);
    bool *seen = calloc(CX_MAX_INDEX + 1, sizeof *seen);
    if (!seen)
        return -1;
    struct cx_range range;
    int found = 0;
    while ((found = cx_range_next(&text, &range)) > 0)
        add_range(shape, &range, seen);
    free(seen);
    errno = EINVAL;
    return found < 0 || shape->count == 0 ? -1 : 0;
}
