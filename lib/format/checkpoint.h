/* Checkpoints in a work directory: their names, their owners, their order, and which are whole. */
#ifndef CX_CHECKPOINT_H
#define CX_CHECKPOINT_H

#include "base/file.h"

#include <stdint.h>
#include <time.h>

#define CX_CHECKPOINT_STEM "ckpt."

enum {
    CX_OWNER_LIMIT = 190 /* so that a checkpoint's name fits NAME_MAX */
};

/* [OWNER.]ckpt.JOB.rATTEMPT[.NUMBER] */
struct cx_checkpoint {
    char name[NAME_MAX + 1];
    char owner[CX_OWNER_LIMIT + 1]; /* a stage or a call; "" for the script itself */
    int64_t job;
    int attempt;
    int64_t number; /* -1 for the name without one */
    int generation; /* K for the Kth job to run in the directory; 0 if its job never did */
    bool whole;
    bool is_empty;
    struct timespec written;
};

struct cx_checkpoints {
    struct cx_checkpoint *items; /* oldest first: by generation, attempt and number */
    size_t count;
};

/* An owner's $CLUSTRIX_CHECKPOINT in an attempt. */
int cx_checkpoint_path(char path[PATH_MAX], const char *dir, const char *owner, int64_t job,
                       int attempt);

/* Fills in what the name says. False if it is not a checkpoint's name. */
bool cx_checkpoint_parse(const char *name, struct cx_checkpoint *out);

/* Lists those of all owners as `job`, the one that now runs in `dir`, sees them. */
int cx_checkpoints_list(const char *dir, int64_t job, struct cx_checkpoints *list);
void cx_checkpoints_free(struct cx_checkpoints *list);

/* An owner's newest whole one, or NULL. With no `owner`, that of any. */
const struct cx_checkpoint *cx_checkpoints_newest(const struct cx_checkpoints *list,
                                                  const char *owner);

/* The directory of the attempt that wrote it. Fails with ENOENT if its job never ran in `dir`. */
int cx_checkpoint_attempt(char path[PATH_MAX], const char *dir, int64_t job,
                          const struct cx_checkpoint *checkpoint);

/* checkpoint_ranks.c: how far one of a list looks like the save of one rank among several, as
 * $CLUSTRIX_CHECKPOINT.$SLURM_PROCID is. The job has at most `ranks` of them. */
enum cx_sharing {
    CX_SHARING_NONE,
    CX_SHARING_POSSIBLE,
    CX_SHARING_LIKELY,
};
enum cx_sharing cx_checkpoint_sharing(const char *dir, int64_t job,
                                      const struct cx_checkpoints *list,
                                      const struct cx_checkpoint *checkpoint, int64_t ranks);

/* checkpoint_prune.c: removes each owner's whole checkpoints beyond its newest `keep`. Those that
 * are not whole, or may be the saves of other ranks, are never removed. Nor are those that the
 * attempt `running` has resumed from; that is -1 once it has ended. */
int cx_checkpoints_prune(const char *dir, int64_t job, int running, int64_t keep);

/* checkpoint_commit.c: flushes the file or directory `source`, renames it to the next numbered
 * checkpoint after the unnumbered `own`, which goes into `committed`, and prunes. Several processes
 * may do so at once. Refuses an empty directory, and an attempt that no longer counts. */
int cx_checkpoint_commit(const char *dir, const struct cx_checkpoint *own, int64_t keep,
                         const char *source, char committed[PATH_MAX], struct cx_error *error);

/* Whether it is a directory with no file below it, or a link to nothing. */
bool cx_checkpoint_is_hollow(const char *path);

#endif
