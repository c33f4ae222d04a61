/* This attempt's $CLUSTRIX_CHECKPOINT: when it changes, and making it count. */
#ifndef CX_SAVE_CHECKPOINT_H
#define CX_SAVE_CHECKPOINT_H

#include "core/ending.h"
#include "os/children.h"
#include "record/attempt_dir.h"

struct checkpoint_watch {
    uint64_t fingerprint;
    int64_t next_look_at;
    struct changes changes;
};

/* Takes the checkpoint as it is now for unchanged. */
void checkpoint_watch_begin(struct checkpoint_watch *watch, const struct cx_attempt_dir *directory);

/* Without `now_or_never`, it looks the less often the larger the checkpoint is. Returns whether it
 * has seen a change. */
bool checkpoint_watch_look(struct checkpoint_watch *watch, const struct cx_attempt_dir *directory,
                           bool now_or_never);

/* The entries of a directory that has fewer than the save before it; or 0. */
int checkpoint_count_if_fewer(const struct cx_attempt_dir *directory);

/* Flushes it, if there is one, and marks it as whole. */
int checkpoint_confirm(const struct cx_attempt_dir *directory);

/* Starts a helper that removes old ones, since that takes long and a warning must not wait. */
void checkpoints_prune(const struct cx_attempt_dir *directory, struct children *children,
                       bool has_ended);

#endif
