/* The code that a process runs. */
#ifndef CX_CODE_H
#define CX_CODE_H

#include "core/source.h"
#include "os/tree.h"

/* Its script or executable; or "" where an interpreter has no file. */
void code_find(const struct process *process, const struct cx_list *arguments, char path[PATH_MAX]);

/* Appends that file, and the sources beside it that it names. */
void code_read(const char *path, struct cx_buffer *code);

#endif
