#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

int cx_path(char path[PATH_MAX], const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int size = vsnprintf(path, PATH_MAX, format, args);
    va_end(args);
    if (size >= 0 && size < PATH_MAX)
        return 0;
    path[0] = '\0';
    errno = ENAMETOOLONG;
    return -1;
}

void cx_path_parent(char parent[PATH_MAX], const char *path)
{
    const char *slash = strrchr(path, '/');
    if (slash)
        cx_path(parent, "%.*s", slash == path ? 1 : (int)(slash - path), path);
    else
        cx_path(parent, ".");
}

const char *cx_path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool cx_path_is_below(const char *path, const char *directory)
{
    size_t size = strlen(directory);
    return strncmp(path, directory, size) == 0 && path[size] == '/';
}

bool cx_path_is_within(const char *path, const char *directory)
{
    return strcmp(path, directory) == 0 || cx_path_is_below(path, directory);
}

bool cx_file_exists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

void cx_fd_close(int fd)
{
    int saved = errno;
    if (fd >= 0)
        close(fd);
    errno = saved;
}

int cx_file_open(const char *path, int flags, struct stat *status)
{
    struct stat own;
    if (!status)
        status = &own;
    int follow = flags & CX_FILE_FOLLOW ? 0 : O_NOFOLLOW;
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC | follow);
    if (fd < 0)
        return -1;
    if (fstat(fd, status) == 0) {
        if (S_ISREG(status->st_mode))
            return fd;
        errno = S_ISDIR(status->st_mode) ? EISDIR : EINVAL;
    }
    cx_fd_close(fd);
    return -1;
}

const char *cx_file_strerror(int number)
{
    switch (number) {
    case ELOOP:
        return "It is a symbolic link";
    case EINVAL:
        return "It is not a regular file";
    default:
        return strerror(number);
    }
}

/* Appends up to `most` bytes, and returns how many there were. */
static ssize_t read_up_to(int fd, size_t most, struct cx_buffer *out)
{
    char block[16384];
    size_t total = 0;
    cx_buffer_add(out, "", 0);
    while (total < most && !out->failed) {
        ssize_t got = read(fd, block, most - total < sizeof block ? most - total : sizeof block);
        if (got == 0)
            break;
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return -1;
        cx_buffer_add(out, block, (size_t)got);
        total += (size_t)got;
    }
    if (out->failed)
        errno = ENOMEM;
    return out->failed ? -1 : (ssize_t)total;
}

int cx_fd_read(int fd, size_t limit, struct cx_buffer *out)
{
    ssize_t got = read_up_to(fd, limit < SIZE_MAX ? limit + 1 : limit, out);
    if (got >= 0 && (size_t)got <= limit)
        return 0;
    if (got >= 0)
        errno = EFBIG;
    return -1;
}

int cx_file_read(const char *path, int flags, size_t limit, struct cx_buffer *out)
{
    struct stat status;
    int fd = cx_file_open(path, flags, &status);
    if (fd < 0)
        return -1;
    errno = EFBIG;
    int result = (uint64_t)status.st_size > limit ? -1 : cx_fd_read(fd, limit, out);
    cx_fd_close(fd);
    return result;
}

int cx_file_read_tail(const char *path, off_t offset, size_t limit, struct cx_buffer *out)
{
    struct stat status;
    int fd = cx_file_open(path, CX_FILE_FOLLOW, &status);
    if (fd < 0)
        return -1;
    if (offset < 0 || offset > status.st_size) /* truncated since */
        offset = 0;
    if (status.st_size - offset > (off_t)limit)
        offset = status.st_size - (off_t)limit;
    int result = lseek(fd, offset, SEEK_SET) < 0 || read_up_to(fd, limit, out) < 0 ? -1 : 0;
    cx_fd_close(fd);
    return result;
}

int cx_fd_write(int fd, const void *bytes, size_t size)
{
    for (const char *at = bytes; size > 0;) {
        ssize_t wrote = write(fd, at, size);
        if (wrote < 0 && errno == EINTR)
            continue;
        if (wrote < 0)
            return -1;
        at += wrote;
        size -= (size_t)wrote;
    }
    return 0;
}

int cx_file_overwrite(const char *path, off_t offset, const void *bytes, size_t size)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0666);
    if (fd < 0)
        return -1;
    if (lseek(fd, offset, SEEK_SET) < 0 || cx_fd_write(fd, bytes, size) < 0 ||
        ftruncate(fd, offset + (off_t)size) < 0) {
        cx_fd_close(fd);
        return -1;
    }
    return close(fd);
}

int cx_file_date(const char *path, int64_t written)
{
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT},
                                     {written / 1000000000, written % 1000000000}};
    return utimensat(AT_FDCWD, path, times, 0);
}

int64_t cx_file_born(const char *path)
{
    struct statx status;
    bool is_known =
        statx(AT_FDCWD, path, 0, STATX_BTIME, &status) == 0 && status.stx_mask & STATX_BTIME;
    return is_known ? status.stx_btime.tv_sec * 1000000000 + status.stx_btime.tv_nsec : -1;
}

int cx_file_sync(const char *path)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    int result = fsync(fd) < 0 && errno != EINVAL ? -1 : 0;
    cx_fd_close(fd);
    return result;
}

int cx_path_temporary(char temporary[PATH_MAX], const char *path)
{
    uint64_t unique = 0;
    if (getrandom(&unique, sizeof unique, 0) < 0)
        return -1;
    char parent[PATH_MAX];
    cx_path_parent(parent, path);
    return cx_path(temporary, "%s/.tmp.%016" PRIx64, parent, unique);
}

int cx_draft_begin(struct cx_draft *draft, const char *path, mode_t mode)
{
    draft->fd = -1;
    errno = ENAMETOOLONG;
    if (!path[0] || cx_path(draft->path, "%s", path) < 0 ||
        cx_path_temporary(draft->temporary, path) < 0)
        return -1;
    draft->fd = open(draft->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return draft->fd < 0 ? -1 : 0;
}

void cx_draft_discard(struct cx_draft *draft)
{
    int saved = errno;
    cx_fd_close(draft->fd);
    draft->fd = -1;
    unlink(draft->temporary);
    errno = saved;
}

bool cx_lacks_links(int number)
{
    return number == EPERM || number == EOPNOTSUPP || number == ENOSYS;
}

/* NFS can report the failure of a link or rename that took place, so errors are checked. */
static int give_name(const struct cx_draft *draft, const struct stat *own, int flags)
{
    bool once = flags & CX_FILE_ONCE;
    if ((once ? link : rename)(draft->temporary, draft->path) == 0)
        return 0;
    int failure = errno;
    struct stat found;
    bool taken = lstat(draft->path, &found) == 0;
    if (taken && found.st_dev == own->st_dev && found.st_ino == own->st_ino)
        return 0;
    if (once && cx_lacks_links(failure) && !taken)
        return rename(draft->temporary, draft->path);
    errno = once && taken ? EEXIST : failure;
    return -1;
}

int cx_draft_publish(struct cx_draft *draft, int flags)
{
    struct stat own;
    bool durable = flags & CX_FILE_DURABLE;
    bool synced = durable || flags & CX_FILE_SYNCED;
    int result = fstat(draft->fd, &own);
    if (result == 0 && synced && fsync(draft->fd) < 0 && errno != EINVAL)
        result = -1;
    if (result == 0) {
        result = close(draft->fd); /* where NFS reports a full disk or quota */
        draft->fd = -1;
    }
    if (result == 0)
        result = give_name(draft, &own, flags);
    if (result < 0 || flags & CX_FILE_ONCE)
        cx_draft_discard(draft);
    if (result == 0 && durable) {
        char parent[PATH_MAX];
        cx_path_parent(parent, draft->path);
        cx_file_sync(parent); /* the file is there for all to see: too late to report a failure */
    }
    return result;
}

int cx_file_publish(const char *path, const void *bytes, size_t size, mode_t mode, int flags)
{
    struct cx_draft draft;
    if (cx_draft_begin(&draft, path, mode) < 0)
        return -1;
    if (cx_fd_write(draft.fd, bytes, size) == 0)
        return cx_draft_publish(&draft, flags);
    cx_draft_discard(&draft);
    return -1;
}
