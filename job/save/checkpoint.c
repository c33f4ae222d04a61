#include "save/checkpoint.h"

#include "base/directory.h"
#include "base/duration.h"
#include "core/schedule.h"
#include "format/checkpoint.h"
#include "save/progress.h"

#include <unistd.h>

enum {
    LOOK_MS = 400,
    REST_FACTOR = 10,
};

static void find(char path[PATH_MAX], const struct cx_place *place)
{
    cx_path(path, "%s/" CX_CHECKPOINTS, place->dir);
    cx_directory_refresh(path);
    cx_checkpoint_path(path, place->dir, place->job, place->attempt);
}

void checkpoint_watch_begin(struct checkpoint_watch *watch, const struct cx_place *place)
{
    char path[PATH_MAX];
    find(path, place);
    *watch = (struct checkpoint_watch){.fingerprint = progress_fingerprint(path)};
}

bool checkpoint_watch_look(struct checkpoint_watch *watch, const struct cx_place *place,
                           bool now_or_never)
{
    char path[PATH_MAX];
    int64_t began_at = cx_monotonic_ms();
    if (began_at < watch->next_look_at && !now_or_never)
        return false;
    find(path, place);
    uint64_t fingerprint = progress_fingerprint(path);
    int64_t now = cx_monotonic_ms();
    bool changed = fingerprint != watch->fingerprint;
    watch->fingerprint = fingerprint;
    watch->next_look_at = now + later(LOOK_MS, (now - began_at) * REST_FACTOR);
    watch->changes.looked_at = now;
    if (changed) {
        struct stat status;
        watch->changes.last_at = now;
        watch->changes.is_directory = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    }
    if (changed && watch->changes.first_at == 0)
        watch->changes.first_at = now;
    return changed;
}

int checkpoint_confirm(const struct cx_place *place)
{
    char path[PATH_MAX];
    find(path, place);
    if (!cx_file_exists(path))
        return 0;
    return cx_tree_sync(path) < 0 ? -1 : cx_mark_set(place->own, CX_MARK_ORDERLY);
}

void checkpoints_prune(const struct cx_place *place, struct children *children)
{
    struct cx_checkpoints list;
    if (children->helpers[HELPER_PRUNER] || place->spec.keep == CX_KEEP_ALL ||
        cx_checkpoints_list(place->dir, place->job, &list) < 0)
        return;
    int64_t whole = 0;
    for (size_t i = 0; i < list.count; i++)
        whole += list.items[i].whole;
    cx_checkpoints_free(&list);
    if (whole > place->spec.keep && children_fork(children, HELPER_PRUNER) == 0)
        _exit(cx_checkpoints_prune(place->dir, place->job, place->spec.keep) < 0);
}
