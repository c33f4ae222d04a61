#include "save/done_file.h"

#include "base/directory.h"

#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

void done_file_begin(struct done_file *done)
{
    char parent[PATH_MAX];
    if (lstat(done->path, &done->before) < 0)
        done->before = (struct stat){0};
    if (done->events > 0)
        close(done->events);
    done->count = 0;
    done->events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    cx_path_parent(parent, done->path);
    /* With the opens between them, the kernel does not merge two closes into one event. */
    inotify_add_watch(done->events, parent, IN_OPEN | IN_CLOSE | IN_ATTRIB | IN_MOVED_TO);
}

/* touch opens the file, sets its time and closes it; others do only one of those. */
static void take_event(struct done_file *done, const struct inotify_event *event)
{
    if (event->len == 0 || strcmp(event->name, cx_path_name(done->path)) != 0)
        return;
    bool is_touched = event->mask & IN_ATTRIB && !done->is_open;
    if (is_touched || event->mask & (IN_CLOSE_WRITE | IN_MOVED_TO))
        done->count++;
    if (event->mask & (IN_OPEN | IN_CLOSE))
        done->is_open = event->mask & IN_OPEN;
}

static void take_events(struct done_file *done)
{
    _Alignas(struct inotify_event) char buffer[4096];
    ssize_t size = 0;
    while (done->events > 0 && (size = read(done->events, buffer, sizeof buffer)) > 0) {
        for (char *at = buffer; at < buffer + size;) {
            const struct inotify_event *event = (const void *)at;
            take_event(done, event);
            at += sizeof *event + event->len;
        }
    }
}

bool done_file_exists(const struct done_file *done)
{
    char parent[PATH_MAX];
    cx_path_parent(parent, done->path);
    cx_directory_refresh(parent);
    return cx_file_exists(done->path);
}

int done_file_count(struct done_file *done)
{
    struct stat now;
    take_events(done);
    if (!done_file_exists(done) || lstat(done->path, &now) < 0)
        return 0;
    bool is_new = now.st_ino != done->before.st_ino || now.st_size != done->before.st_size ||
                  memcmp(&now.st_mtim, &done->before.st_mtim, sizeof now.st_mtim) != 0;
    return done->count > 0 ? done->count : is_new;
}
