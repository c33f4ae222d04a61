#include "os/mark_cache.h"

#include "base/duration.h"
#include "format/workdir.h"

void mark_cache_refresh(struct mark_cache *cache, const char *dir, int attempt, int64_t since_ms)
{
    int64_t claimed = cache->claimed_ms;
    int64_t now = cx_monotonic_ms();
    if (claimed > since_ms || !atomic_compare_exchange_strong(&cache->claimed_ms, &claimed, now))
        return;
    char own[PATH_MAX];
    cx_attempt_path(own, dir, attempt);
    if (cx_attempt_latest(dir) > attempt)
        cache->fenced = true;
    int marks = cx_marks_read(own);
    if (marks >= 0 && now >= cache->read_ms) {
        cache->marks = marks;
        cache->read_ms = now;
    }
}
