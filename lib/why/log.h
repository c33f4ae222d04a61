/* Reads a bounded part of a log: the start of an attempt, where its set-up fails, and the end. */
#ifndef CX_WHY_LOG_H
#define CX_WHY_LOG_H

#include "why/findings.h"

#include <limits.h>

enum {
    CX_LOG_HEAD = 1 << 20,
    CX_LOG_TAIL = 3 << 20
};

struct cx_log {
    /* Set by the caller. */
    char path[PATH_MAX];
    int64_t start; /* of the attempt's part */
    char job[48];  /* these two as in struct cx_scan */
    bool restarted;

    bool read;
    bool from_record; /* the file is gone or rewritten, and the record's copy of its end was read */
    int error;        /* errno, where the file could not be read */
    int64_t modified;
    int64_t skipped; /* bytes */
    bool disk_full;  /* now */
    struct cx_findings findings;
};

/* Reads the regular file at log->path. */
int cx_log_read(struct cx_log *log);

/* Reads a pipe to its end, and keeps the same parts. */
int cx_log_read_stream(struct cx_log *log, int fd);

/* Reads text in place of the file. */
int cx_log_read_text(struct cx_log *log, const char *text, size_t size);

#endif
