/* One line of a log, taken apart. */
#ifndef CX_WHY_LINE_H
#define CX_WHY_LINE_H

#include "why/messages.h"

enum {
    CX_NODE_SIZE = 65,
    CX_SUBJECT_SIZE = 512
};

struct cx_line {
    const char *text; /* after any rank prefix; ends in NUL, and holds none */
    size_t size;
    int64_t rank; /* -1 without a prefix */
    int64_t number;
    int64_t offset;
};

/* Removes NULs and terminal escapes in place, and sets `text`, `size` and `rank`. Without its NULs,
 * UTF-16 reads as ASCII. It writes to bytes[size]. */
void cx_line_clean(struct cx_line *line, char *bytes, size_t size);

/* Whether Slurm, clustrix or a stack dump wrote it, so that it shows no progress of the program. */
bool cx_line_is_noise(const struct cx_line *line);

/* Whether it has the form of the last line of a Python traceback. */
bool cx_line_is_exception(const struct cx_line *line);

/* Fills in the node and rank where the line itself names them. */
void cx_line_place(const struct cx_line *line, char node[CX_NODE_SIZE], int64_t *rank);

/* The file, command or module of a message that matched at `where`; or "". */
void cx_line_subject(const struct cx_line *line, const struct cx_message *message,
                     const char *where, char subject[CX_SUBJECT_SIZE]);

#endif
