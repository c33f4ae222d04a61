/* Checkpoints in a work directory: their names, their order, and which of them are whole. */
#ifndef CX_CHECKPOINT_H
#define CX_CHECKPOINT_H

#include "base/file.h"

#include <stdint.h>

/* ckpt.JOB.rATTEMPT, or ckpt.JOB.rATTEMPT.NUMBER. */
struct cx_checkpoint {
    char name[80];
    int64_t job;
    int attempt;
    int64_t number; /* -1 for the name without one */
    int generation; /* K for the Kth job to run in the directory; 0 if its job never did */
    bool whole;
};

struct cx_checkpoints {
    struct cx_checkpoint *items; /* oldest first: by generation, attempt and number */
    size_t count;
};

/* An attempt's $CLUSTRIX_CHECKPOINT. */
int cx_checkpoint_path(char path[PATH_MAX], const char *dir, int64_t job, int attempt);

/* Fills in what the name says. False if it is not a checkpoint's name. */
bool cx_checkpoint_parse(const char *name, struct cx_checkpoint *out);

/* Lists them as `job`, the one that now runs in `dir`, sees them. */
int cx_checkpoints_list(const char *dir, int64_t job, struct cx_checkpoints *list);
void cx_checkpoints_free(struct cx_checkpoints *list);

/* The newest whole one, or NULL. */
const struct cx_checkpoint *cx_checkpoints_newest(const struct cx_checkpoints *list);

/* Removes whole checkpoints beyond the newest `keep`. The others are never removed. */
int cx_checkpoints_prune(const char *dir, int64_t job, int64_t keep);

/* Flushes the file or directory `source`, renames it to this attempt's next numbered checkpoint,
 * which goes into `committed`, and prunes. Refuses once a later attempt has started. */
int cx_checkpoint_commit(const char *dir, int64_t job, int attempt, int64_t keep,
                         const char *source, char committed[PATH_MAX], struct cx_error *error);

#endif
