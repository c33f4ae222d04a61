#include "format/mark_cache.h"

#include "base/duration.h"
#include "format/workdir.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    OFFERED_FD = 200, /* where the process that listens has its page */
    SEALS = F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL,
    BACKLOG = 4096,
    FENCE_MS = 1000,
};

int cx_mark_page_make(void)
{
    int fd = memfd_create("clustrix-marks", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0 && ftruncate(fd, sizeof(struct cx_mark_page)) == 0 &&
        fcntl(fd, F_ADD_SEALS, SEALS) == 0)
        return fd;
    cx_fd_close(fd);
    return -1;
}

static void drop_page(struct cx_mark_cache *cache)
{
    if (cache->fd >= 0)
        munmap(cache->page, sizeof *cache->page);
    cx_fd_close(cache->fd);
    cache->fd = -1;
    cache->page = &cache->private_page;
}

static bool take_page(struct cx_mark_cache *cache, int fd)
{
    void *page = MAP_FAILED;
    if (fd >= 0 && (fcntl(fd, F_GET_SEALS) & SEALS) == SEALS)
        page = mmap(NULL, sizeof *cache->page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED) {
        cx_fd_close(fd);
        return false;
    }
    drop_page(cache);
    cache->fd = fd;
    cache->page = page;
    return true;
}

void cx_mark_cache_open(struct cx_mark_cache *cache, int fd, const char *dir, int64_t job,
                        int attempt)
{
    struct stat status = {0};
    *cache = (struct cx_mark_cache){.fd = -1, .listener = -1, .dir = dir, .attempt = attempt};
    cache->page = &cache->private_page;
    take_page(cache, fd);
    stat(dir, &status); /* two clusters may share a machine and a job id */
    snprintf(cache->name, sizeof cache->name, "clustrix.%u.%lld.%d.%llu", (unsigned)geteuid(),
             (long long)job, attempt, (unsigned long long)status.st_ino);
}

static int make_socket(const struct cx_mark_cache *cache, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(address->sun_path + 1, cache->name, strlen(cache->name));
    return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

bool cx_mark_cache_follow(struct cx_mark_cache *cache)
{
    char path[PATH_MAX];
    struct sockaddr_un address;
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    int fd = make_socket(cache, &address);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    cx_fd_close(fd);
    /* Anybody can take the name. */
    if (peer.pid <= 0 || peer.uid != geteuid())
        return false;
    cx_path(path, "/proc/%d/fd/%d", (int)peer.pid, OFFERED_FD);
    return take_page(cache, open(path, O_RDWR | O_CLOEXEC));
}

static void offer(struct cx_mark_cache *cache)
{
    struct sockaddr_un address;
    int moved = cache->fd == OFFERED_FD ? cache->fd : fcntl(cache->fd, F_DUPFD_CLOEXEC, OFFERED_FD);
    if (moved >= 0 && moved != cache->fd) {
        close(cache->fd);
        cache->fd = moved;
    }
    if (moved != OFFERED_FD)
        return;
    int fd = make_socket(cache, &address);
    if (bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, BACKLOG) == 0)
        cache->listener = fd;
    else
        cx_fd_close(fd);
}

/* The process that listens may have ended, so this comes before each reading. */
static void meet_others(struct cx_mark_cache *cache)
{
    if (cache->listener < 0 && !cx_mark_cache_follow(cache))
        offer(cache);
}

static void make_room_for_others(const struct cx_mark_cache *cache)
{
    for (int i = 0; i < BACKLOG && cache->listener >= 0; i++) {
        int fd = accept4(cache->listener, NULL, NULL, SOCK_CLOEXEC);
        if (fd < 0)
            return;
        close(fd);
    }
}

static int read_into_page(struct cx_mark_cache *cache, int64_t now)
{
    char path[PATH_MAX];
    struct cx_mark_page *page = cache->page;
    make_room_for_others(cache);
    if (now >= page->fence_ms + FENCE_MS) {
        page->fence_ms = now;
        if (cx_attempt_latest(cache->dir) > cache->attempt)
            page->fenced = true;
    }
    cx_attempt_path(path, cache->dir, cache->attempt);
    int marks = cx_marks_read(path);
    if (marks >= 0 && now >= page->read_ms) {
        page->marks = marks;
        page->read_ms = now;
    }
    return marks;
}

int cx_mark_cache_read(struct cx_mark_cache *cache)
{
    meet_others(cache);
    int64_t now = cx_monotonic_ms();
    cache->page->claimed_ms = now;
    return read_into_page(cache, now);
}

void cx_mark_cache_refresh(struct cx_mark_cache *cache, int64_t since_ms)
{
    if (cache->page->claimed_ms <= since_ms)
        meet_others(cache);
    int64_t claimed = cache->page->claimed_ms;
    int64_t now = cx_monotonic_ms();
    if (claimed <= since_ms &&
        atomic_compare_exchange_strong(&cache->page->claimed_ms, &claimed, now))
        read_into_page(cache, now);
}

void cx_mark_cache_close(struct cx_mark_cache *cache)
{
    drop_page(cache);
    cx_fd_close(cache->listener);
    cache->listener = -1;
}
