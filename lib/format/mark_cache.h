/* An attempt's marks, as its processes on one node share them. One reads the work directory for
 * all, so the load on the file server grows with nodes, and not with steps or tasks.
 *
 * The cache is a page of memory. To find it, a process connects to an abstract socket that is named
 * after the attempt, and opens the page through /proc of whoever listens there. Nothing is sent. */
#ifndef CX_FORMAT_MARK_CACHE_H
#define CX_FORMAT_MARK_CACHE_H

#include "format/marks.h"

#include <stdatomic.h>
#include <stdint.h>

enum {
    /* How old the marks of an idle job get. The fence depends on it. */
    CX_MARKS_IDLE_MS = 7000
};

/* Starts as zeros. Times are on the monotonic clock. */
struct cx_mark_page {
    _Atomic int64_t claimed_ms; /* when somebody last set out to read */
    _Atomic int64_t read_ms;    /* when the reading that is shown began */
    _Atomic int64_t fence_ms;   /* the same for `fenced` */
    _Atomic int marks;
    _Atomic bool fenced;
};

struct cx_mark_cache {
    struct cx_mark_page *page; /* never NULL */
    struct cx_mark_page private_page;
    int fd;       /* of the page; or -1 */
    int listener; /* or -1 */
    char name[96];
    const char *dir;
    int attempt;
};

/* A new page, as a descriptor; or -1. */
int cx_mark_page_make(void);

/* Starts with the page of `fd`, which it takes over and which may be -1. `dir` is the work
 * directory, and must last. */
void cx_mark_cache_open(struct cx_mark_cache *cache, int fd, const char *dir, int64_t job,
                        int attempt);

/* Changes to the page of the process that listens. Returns whether there is one. */
bool cx_mark_cache_follow(struct cx_mark_cache *cache);

/* Reads the work directory, and returns what cx_marks_read() does. */
int cx_mark_cache_read(struct cx_mark_cache *cache);

/* Does so unless somebody has set out to since `since_ms`. */
void cx_mark_cache_refresh(struct cx_mark_cache *cache, int64_t since_ms);

void cx_mark_cache_close(struct cx_mark_cache *cache);

#endif
