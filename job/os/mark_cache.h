/* The attempt's marks, as the shepherds of one step on one node share them. One of them reads the
 * work directory for all, so the load on the file server grows with nodes and not with tasks. */
#ifndef CX_MARK_CACHE_H
#define CX_MARK_CACHE_H

#include "format/marks.h"

#include <stdatomic.h>
#include <stdint.h>

/* Lives in a shared page that starts as zeros. Times are on the monotonic clock. */
struct mark_cache {
    _Atomic int64_t claimed_ms; /* when somebody last set out to read */
    _Atomic int64_t read_ms;    /* when the reading that is shown began */
    _Atomic int marks;
    _Atomic bool fenced;
};

/* Reads the work directory unless somebody has set out to do so since `since_ms`. */
void mark_cache_refresh(struct mark_cache *cache, const char *dir, int attempt, int64_t since_ms);

#endif
