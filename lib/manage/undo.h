/* Replacing files so that they can be put back, as a retry that Slurm refuses has to. */
#ifndef CX_MANAGE_UNDO_H
#define CX_MANAGE_UNDO_H

#include "base/file.h"

/* Start from {0}. */
struct cx_undo {
    struct cx_undo_file *files;
    size_t count;
};

/* Remembers a file as it is, or that there is none, before the caller changes it. */
int cx_undo_remember(struct cx_undo *undo, const char *path);

/* The same, and then writes it. */
int cx_undo_write(struct cx_undo *undo, const char *path, const char *text, mode_t mode);

/* Puts back all that it can, the last first. */
void cx_undo_roll_back(const struct cx_undo *undo);

void cx_undo_free(struct cx_undo *undo);

#endif
