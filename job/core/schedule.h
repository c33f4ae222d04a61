/* When to warn, when to give up on a save, and when to ask the controller. Pure. All times are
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

struct schedule {
    int64_t warn_at;
    int64_t give_up_at; /* when the job's processes get their TERM */
    int64_t kill_at;    /* the last moment from which the job can still be requeued in time */
};

/* `end` is NEVER for no limit. `warned_at` is when the warning began, or NEVER. */
struct schedule schedule_make(int64_t end, int64_t lead_ms, int64_t warned_at);

/* A limit can change at any time, so it is checked shortly before each of the two moments, and
 * otherwise after `period_ms`. */
int64_t schedule_next_query(const struct schedule *schedule, int64_t last_query, int64_t period_ms);

#endif
