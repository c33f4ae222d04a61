/* Reading and publishing files in ways that hold on NFS, Lustre and GPFS, and that a FIFO, a link
 * or a huge file in a user's directory cannot upset. */
#ifndef CX_FILE_H
#define CX_FILE_H

#include "base/buffer.h"

#include <limits.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

/* Formats a path. One that does not fit fails with ENAMETOOLONG and leaves "", which names no
 * file, so callers may leave the check to the call that uses the path. */
int cx_path(char path[PATH_MAX], const char *format, ...) CX_PRINTF(2, 3);

/* The directory that holds `path`. */
void cx_path_parent(char parent[PATH_MAX], const char *path);

/* What follows the last slash. */
const char *cx_path_name(const char *path);

/* By their text. Only for the second may the two be the same. */
bool cx_path_is_below(const char *path, const char *directory);
bool cx_path_is_within(const char *path, const char *directory);

/* Whether anything has this name, a dangling link included. */
bool cx_file_exists(const char *path);

static inline bool cx_time_is_before(struct timespec one, struct timespec other)
{
    return one.tv_sec < other.tv_sec || (one.tv_sec == other.tv_sec && one.tv_nsec < other.tv_nsec);
}

enum cx_file_flags {
    CX_FILE_FOLLOW = 1,  /* reading: the last component may be a symbolic link */
    CX_FILE_DURABLE = 2, /* publishing: survive the loss of this node */
    CX_FILE_ONCE = 4,    /* publishing: fail with EEXIST rather than replace */
    CX_FILE_SYNCED = 8,  /* publishing: durable once the caller has synced the directory */
};

/* Opens a regular file for reading and never blocks on anything else. Fails with ELOOP for a
 * link, EISDIR for a directory, and EINVAL for other kinds. `status` may be NULL. */
int cx_file_open(const char *path, int flags, struct stat *status);

/* Appends a whole regular file. Fails with EFBIG past `limit` bytes. */
int cx_file_read(const char *path, int flags, size_t limit, struct cx_buffer *out);

/* Appends what a descriptor gives until its end. Fails with EFBIG past `limit` bytes. */
int cx_fd_read(int fd, size_t limit, struct cx_buffer *out);

/* Appends the last `limit` bytes of a regular file that lie at or after `offset`. */
int cx_file_read_tail(const char *path, off_t offset, size_t limit, struct cx_buffer *out);

/* Why a call above failed, in words that fit its use of errno. */
const char *cx_file_strerror(int number);

/* Whether this errno of link() or symlink() says that the file system has no such links. */
bool cx_lacks_links(int number);

int cx_fd_write(int fd, const void *bytes, size_t size);

/* Closes a descriptor that may be -1, and keeps errno. */
void cx_fd_close(int fd);

/* An unused name beside `path`, starting with a dot. */
int cx_path_temporary(char temporary[PATH_MAX], const char *path);

/* A file being written under a temporary name. */
struct cx_draft {
    int fd;
    char temporary[PATH_MAX];
    char path[PATH_MAX];
};

int cx_draft_begin(struct cx_draft *draft, const char *path, mode_t mode);

/* Closes the draft and gives it its name. It is gone afterwards, whatever the result. */
int cx_draft_publish(struct cx_draft *draft, int flags);

void cx_draft_discard(struct cx_draft *draft);

/* Makes the bytes appear at `path` all at once, or not at all. */
int cx_file_publish(const char *path, const void *bytes, size_t size, mode_t mode, int flags);

/* Makes a file end with these bytes from `offset` on. It stays the file that others have open. */
int cx_file_overwrite(const char *path, off_t offset, const void *bytes, size_t size);

/* Sets when a file was last written, in nanoseconds. */
int cx_file_date(const char *path, int64_t written);

/* When a file was made, in nanoseconds; -1 where its file system does not tell. */
int64_t cx_file_born(const char *path);

/* Flushes a file or directory to storage. */
int cx_file_sync(const char *path);

#endif
