#include "core/schedule.h"

enum {
    MARGIN_MS = 10000,
    LEAST_SAVE_MS = 2000,
    LEAST_TEARDOWN_MS = 2000,
    REQUEUE_MS = 2500
};

struct schedule schedule_make(int64_t end, int64_t lead_ms, int64_t warned_at)
{
    if (end == NEVER)
        return (struct schedule){NEVER, NEVER, NEVER};
    int64_t warn_at = end - lead_ms;
    /* A warning can come late, after the limit was cut; the save still gets half of what is left.
     */
    int64_t start = warned_at != NEVER && warned_at > warn_at ? warned_at : warn_at;
    int64_t give_up_at = end - earlier(MARGIN_MS, (end - start) / 2);
    if (start > warn_at && give_up_at < start + LEAST_SAVE_MS)
        give_up_at = start + LEAST_SAVE_MS;
    return (struct schedule){warn_at, give_up_at,
                             later(end - REQUEUE_MS, give_up_at + LEAST_TEARDOWN_MS)};
}
