/* The code that a process runs. */
#ifndef CX_CODE_H
#define CX_CODE_H

#include "core/source.h"
#include "os/tree.h"

/* Its script, the file that it has for its input, or its executable. If the code is among its
 * arguments, that is appended to `text`, and `path` is "". */
void code_find(const struct process *process, const struct cx_list *arguments, char path[PATH_MAX],
               struct cx_buffer *text);

/* Appends a file, and the sources beside it that it names. */
void code_read(const char *path, struct cx_buffer *code);

#endif
