#include "why/log.h"

#include "base/file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

struct reader {
    struct cx_scan scan;
    int64_t line; /* the number of the next one, or 0 if that is not known */
    char bytes[CX_LOG_HEAD + CX_LOG_TAIL + 1];
};

static struct reader *begin(struct cx_log *log)
{
    struct reader *reader = malloc(sizeof *reader);
    if (reader) {
        cx_scan_begin(&reader->scan, &log->findings, log->job, log->restarted);
        reader->line = 1;
    }
    return reader;
}

static int end(struct cx_log *log, struct reader *reader, int result)
{
    log->error = result < 0 ? errno : 0;
    log->read = result == 0;
    free(reader);
    errno = log->error;
    return result;
}

/* A carriage return ends a progress bar's line, unless a shell is quoting it in a name. */
static char *end_of_line(char *at, char *end)
{
    for (; at < end; at++) {
        if (*at == '\n' || (*at == '\r' && (at + 1 == end || (at[1] != ':' && at[1] != ')'))))
            break;
    }
    return at;
}

/* Overwrites the bytes, and the one after them. */
static void scan_bytes(struct reader *reader, char *bytes, size_t size, int64_t offset)
{
    for (char *at = bytes, *end = bytes + size; at < end;) {
        char *stop = end_of_line(at, end);
        struct cx_line line = {.number = reader->line, .offset = offset + (at - bytes)};
        if (reader->line > 0 && stop < end && *stop == '\n')
            reader->line++;
        if (stop > at) {
            cx_line_clean(&line, at, (size_t)(stop - at));
            cx_scan_line(&reader->scan, &line);
        }
        at = stop + 1;
    }
}

static void skip(struct cx_log *log, struct reader *reader, int64_t size)
{
    log->skipped = size;
    reader->line = 0;
    cx_scan_skip(&reader->scan);
}

/* Reads until `size` bytes or the end. A negative offset reads a stream. */
static ssize_t fill(int fd, char *bytes, size_t size, int64_t offset)
{
    size_t done = 0;
    while (done < size) {
        ssize_t got = offset < 0 ? read(fd, bytes + done, size - done)
                                 : pread(fd, bytes + done, size - done, offset + (int64_t)done);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return -1;
        done += got > 0 ? (size_t)got : 0;
    }
    return (ssize_t)done;
}

static int scan_part(struct reader *reader, int fd, int64_t offset, int64_t size)
{
    ssize_t got = fill(fd, reader->bytes, (size_t)size, offset);
    if (got < 0)
        return -1;
    scan_bytes(reader, reader->bytes, (size_t)got, offset);
    return 0;
}

/* Earlier attempts are read only to number the lines, and only if they are short. */
static int64_t first_line(struct reader *reader, int fd, int64_t start)
{
    if (start > CX_LOG_TAIL || fill(fd, reader->bytes, (size_t)start, 0) != start)
        return 0;
    int64_t line = 1;
    for (int64_t at = 0; at < start; at++)
        line += reader->bytes[at] == '\n';
    return line;
}

static int scan_file(struct cx_log *log, struct reader *reader, int fd, int64_t whole)
{
    int64_t start = log->start > 0 && log->start <= whole ? log->start : 0;
    int64_t size = whole - start;
    reader->line = first_line(reader, fd, start);
    if (size <= CX_LOG_HEAD + CX_LOG_TAIL)
        return scan_part(reader, fd, start, size);
    if (scan_part(reader, fd, start, CX_LOG_HEAD) < 0)
        return -1;
    skip(log, reader, size - CX_LOG_HEAD - CX_LOG_TAIL);
    return scan_part(reader, fd, whole - CX_LOG_TAIL, CX_LOG_TAIL);
}

int cx_log_read(struct cx_log *log)
{
    struct stat status;
    struct statvfs disk;
    struct reader *reader = begin(log);
    int fd = reader ? cx_file_open(log->path, CX_FILE_FOLLOW, &status) : -1;
    if (fd < 0)
        return end(log, reader, -1);
    log->modified = status.st_mtime;
    log->disk_full = fstatvfs(fd, &disk) == 0 && disk.f_blocks > 0 && disk.f_bavail == 0 &&
                     !(disk.f_flag & ST_RDONLY);
    int result = scan_file(log, reader, fd, status.st_size);
    cx_fd_close(fd);
    return end(log, reader, result);
}

int cx_log_read_stream(struct cx_log *log, int fd)
{
    struct reader *reader = begin(log);
    if (!reader)
        return end(log, reader, -1);
    /* When the buffer is full, the older half of the tail makes room. */
    char *tail = reader->bytes + CX_LOG_HEAD;
    size_t held = 0;
    int64_t dropped = 0;
    for (;;) {
        ssize_t got = fill(fd, reader->bytes + held, CX_LOG_HEAD + CX_LOG_TAIL - held, -1);
        if (got < 0)
            return end(log, reader, -1);
        held += (size_t)got;
        if (held < CX_LOG_HEAD + CX_LOG_TAIL)
            break;
        memmove(tail, tail + CX_LOG_TAIL / 2, CX_LOG_TAIL / 2);
        held -= CX_LOG_TAIL / 2;
        dropped += CX_LOG_TAIL / 2;
    }
    scan_bytes(reader, reader->bytes, dropped ? CX_LOG_HEAD - 1 : held, 0);
    if (dropped) {
        skip(log, reader, dropped);
        scan_bytes(reader, tail, held - CX_LOG_HEAD, CX_LOG_HEAD + dropped);
    }
    return end(log, reader, 0);
}

int cx_log_read_text(struct cx_log *log, const char *text, size_t size)
{
    struct reader *reader = begin(log);
    if (!reader)
        return end(log, reader, -1);
    size_t kept = size < CX_LOG_TAIL ? size : CX_LOG_TAIL;
    memcpy(reader->bytes, text + size - kept, kept);
    scan_bytes(reader, reader->bytes, kept, 0);
    return end(log, reader, 0);
}
