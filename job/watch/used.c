/* In every attempt: has clustrix-restore note the files that the lines after a stage name. See
 * format/lent.h. */
#include "watch/watch.h"

#include "node/journal.h"

#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

struct seen {
    struct cx_stretch stretch;
    uint64_t inodes[CX_WATCH_USED];
};

static bool is_new(int fd, struct seen *seen, size_t *count, const char *path, const char *program)
{
    struct stat status;
    int file = (int)syscall(SYS_openat, AT_FDCWD, path, O_PATH | O_CLOEXEC, 0);
    bool exists = file >= 0 && cx_journal_examine(file, &status);
    if (file >= 0)
        close(file);
    if (!exists ||
        !(S_ISREG(status.st_mode) || (cx_takes_trees(program) && S_ISDIR(status.st_mode))))
        return false;
    int64_t written = status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec;
    uint64_t inode = status.st_ino ^ (uint64_t)text_hash(program) << 32;
    if (!cx_stretch_covers(&seen->stretch, program, written))
        return false;
    for (size_t i = 0; i < *count; i++)
        if (seen->inodes[i] == inode)
            return false;
    seen->inodes[(*count)++] = inode;
    syscall(SYS_write, fd, &inode, sizeof inode);
    return true;
}

bool used_has_new(const char *stretch, char *const words[])
{
    struct seen seen;
    bool has_new = false;
    if (is_named(words[0], "clustrix") || is_named(words[0], "rm") || is_named(words[0], "tee"))
        return false;
    int fd = (int)syscall(SYS_openat, AT_FDCWD, stretch, O_RDWR | O_APPEND | O_CLOEXEC, 0);
    if (fd < 0)
        return false;
    long size = syscall(SYS_read, fd, &seen, sizeof seen) - (long)sizeof seen.stretch;
    size_t count = size < 0 ? CX_WATCH_USED : (size_t)size / sizeof *seen.inodes;
    for (int i = 1; words[i] && i < CX_WATCH_WORDS && count < CX_WATCH_USED; i++)
        has_new |= is_new(fd, &seen, &count, cx_word_path(words[i]), words[0]);
    close(fd);
    return has_new;
}
