/* When to warn, and when to give up on a save. Pure. All times are
 * milliseconds on the monotonic clock. */
#ifndef CX_SCHEDULE_H
#define CX_SCHEDULE_H

#include <stdint.h>

#define NEVER INT64_MAX

static inline int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* The wait for something that may come any moment: short at first, and then ever longer. */
static inline int64_t eager_wait(int64_t waited_ms, int64_t longest_ms)
{
    return earlier(later(waited_ms / 4, 10), longest_ms);
}

struct schedule {
    int64_t warn_at;
    int64_t give_up_at; /* when the job's processes get their TERM */
    int64_t kill_at;    /* the last moment from which the job can still be requeued in time */
};

/* `end` is NEVER for no limit. `warned_at` is when the warning began, or NEVER. */
struct schedule schedule_make(int64_t end, int64_t lead_ms, int64_t warned_at);

#endif
