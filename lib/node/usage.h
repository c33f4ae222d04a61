/* What a shepherd's children used. The first task of each of an attempt's first steps leaves it in
 * usage/STEP, as lines of format/fields.h, which is enough for advice at the cost of a few files.
 */
#ifndef CX_USAGE_H
#define CX_USAGE_H

#include "base/file.h"
#include "format/workdir.h"

#include <stdint.h>
#include <sys/resource.h>

enum {
    CX_USAGE_STEPS = 16
};

struct cx_usage {
    int64_t cpu_ms;
    int64_t peak_memory; /* bytes resident in the largest process */
};

static inline int cx_usage_path(char path[PATH_MAX], const char *attempt, int step)
{
    return cx_path(path, "%s/" CX_USAGE "/%d", attempt, step);
}

static inline struct cx_usage cx_usage_of_children(void)
{
    struct rusage used = {0};
    getrusage(RUSAGE_CHILDREN, &used);
    return (struct cx_usage){
        .cpu_ms = (int64_t)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1000 +
                  (used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1000,
        .peak_memory = (int64_t)used.ru_maxrss * 1024,
    };
}

#endif
