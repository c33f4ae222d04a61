/* Whether a job gets anywhere: fingerprints of what it has saved, and of what it writes. */
#ifndef CX_PROGRESS_H
#define CX_PROGRESS_H

#include "record/attempt_dir.h"

struct progress {
    bool any;      /* there is a checkpoint or stage to resume from */
    char text[17]; /* changes with each new one */
};

/* `globs` are those of --clustrix-checkpoint, expanded and absolute. */
struct progress progress_measure(const struct cx_attempt_dir *directory,
                                 const struct cx_list *globs);

/* Changes with any checkpoint, stage, output or line of the log. */
uint64_t progress_activity(const struct cx_attempt_dir *directory, const struct cx_list *globs,
                           const struct cx_list *outputs);

/* Changes with any file of a tree, but for the job's log; 0 if there is none. */
uint64_t progress_fingerprint(const char *path);

#endif
