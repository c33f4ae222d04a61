/* The file `inputs` of a map: one line for each task, after a table that lets a task find its own
 * line with two small reads.
 *
 *   clustrix inputs 1 COUNT\n      COUNT in ten digits
 *   OFFSET\n                       COUNT + 1 times, in ten digits: where each line starts
 *   LINE\n                         COUNT times */
#ifndef CX_INPUTS_H
#define CX_INPUTS_H

#include "base/buffer.h"
#include "base/list.h"

#include <stdint.h>

/* Of one line, in bytes; Linux allows 128 KiB for an argument. */
enum {
    CX_INPUT_LIMIT = 100000
};

int cx_inputs_store(const char *submission, const struct cx_list *lines);

/* The number of lines, or -1. */
int64_t cx_inputs_count(const char *submission);

/* Appends line `index`, counted from 0. ERANGE: there is none. EINVAL: the file is damaged. */
int cx_inputs_line(const char *submission, int64_t index, struct cx_buffer *line);

#endif
