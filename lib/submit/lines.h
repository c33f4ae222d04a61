/* Reading the inputs of a map from a text file, however it was saved. */
#ifndef CX_SUBMIT_LINES_H
#define CX_SUBMIT_LINES_H

#include "base/buffer.h"
#include "base/list.h"

enum {
    CX_MAX_INPUTS = 1000000,
    CX_INPUTS_FILE_LIMIT = 256 << 20
};

/* Appends the lines that are not blank. The message starts "it ..." or "line ...". */
int cx_lines_split(const char *bytes, size_t size, struct cx_list *lines, struct cx_error *error);

/* Opens a file or pipe. /dev/stdin works also where the pipe is another user's, as after su. */
int cx_lines_open(const char *path);

/* cx_lines_split() for a file or pipe. */
int cx_lines_read(const char *path, struct cx_list *lines, struct cx_error *error);

#endif
