#include "save/checkpoint.h"

#include "base/directory.h"
#include "base/duration.h"
#include "core/schedule.h"
#include "format/checkpoint.h"
#include "save/progress.h"

#include <errno.h>
#include <unistd.h>

enum {
    LOOK_MS = 400,
    REST_FACTOR = 10,
};

/* Appends the paths of this attempt's unnumbered checkpoints, of which each owner may have one. */
static int find(const struct cx_attempt_dir *directory, struct cx_list *paths)
{
    char parent[PATH_MAX];
    struct cx_list names = {0};
    cx_path(parent, "%s/" CX_CHECKPOINTS, directory->work);
    int result = cx_directory_list(parent, &names) < 0 && errno != ENOENT ? -1 : 0;
    for (size_t i = 0; i < names.count; i++) {
        struct cx_checkpoint found;
        if (cx_checkpoint_parse(names.items[i], &found) && found.job == directory->job &&
            found.attempt == directory->attempt && found.number < 0)
            cx_list_printf(paths, "%s/%s", parent, found.name);
    }
    cx_list_free(&names);
    return paths->failed ? -1 : result;
}

struct look {
    uint64_t fingerprint;
    bool has_directory;
};

static struct look look_at(const struct cx_attempt_dir *directory)
{
    struct cx_list paths = {0};
    struct look look = {0};
    find(directory, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        struct stat status;
        look.fingerprint += progress_fingerprint(paths.items[i]);
        look.has_directory |= stat(paths.items[i], &status) == 0 && S_ISDIR(status.st_mode);
    }
    cx_list_free(&paths);
    return look;
}

/* -1 unless it is a directory. */
static int count_entries(const char *path)
{
    struct cx_list names = {0};
    int count = cx_directory_list(path, &names) < 0 ? -1 : (int)names.count;
    cx_list_free(&names);
    return count;
}

int checkpoint_count_if_fewer(const struct cx_attempt_dir *directory)
{
    char path[PATH_MAX];
    struct cx_checkpoints list;
    struct cx_list paths = {0};
    int fewer = 0;
    if (cx_checkpoints_list(directory->work, directory->job, &list) < 0)
        return 0;
    find(directory, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        struct cx_checkpoint own;
        cx_checkpoint_parse(cx_path_name(paths.items[i]), &own);
        const struct cx_checkpoint *last = cx_checkpoints_newest(&list, own.owner);
        int count = last && last->number < 0 ? count_entries(paths.items[i]) : -1;
        if (count > 0 &&
            cx_path(path, "%s/" CX_CHECKPOINTS "/%s", directory->work, last->name) == 0 &&
            count < count_entries(path))
            fewer = count;
    }
    cx_list_free(&paths);
    cx_checkpoints_free(&list);
    return fewer;
}

void checkpoint_watch_begin(struct checkpoint_watch *watch, const struct cx_attempt_dir *directory)
{
    *watch = (struct checkpoint_watch){.fingerprint = look_at(directory).fingerprint};
}

bool checkpoint_watch_look(struct checkpoint_watch *watch, const struct cx_attempt_dir *directory,
                           bool now_or_never)
{
    int64_t began_at = cx_monotonic_ms();
    if (began_at < watch->next_look_at && !now_or_never)
        return false;
    struct look look = look_at(directory);
    int64_t now = cx_monotonic_ms();
    bool changed = look.fingerprint != watch->fingerprint;
    watch->fingerprint = look.fingerprint;
    watch->next_look_at = now + later(LOOK_MS, (now - began_at) * REST_FACTOR);
    watch->changes.looked_at = now;
    if (changed) {
        watch->changes.last_at = now;
        watch->changes.is_directory = look.has_directory;
    }
    if (changed && watch->changes.first_at == 0)
        watch->changes.first_at = now;
    return changed;
}

int checkpoint_confirm(const struct cx_attempt_dir *directory)
{
    struct cx_list paths = {0};
    int result = find(directory, &paths);
    for (size_t i = 0; i < paths.count && result == 0; i++)
        result = cx_tree_sync(paths.items[i]);
    if (result == 0 && paths.count > 0)
        result = cx_mark_set(directory->path, CX_MARK_ORDERLY);
    cx_list_free(&paths);
    return result;
}

void checkpoints_prune(const struct cx_attempt_dir *directory, struct children *children,
                       bool has_ended)
{
    struct cx_checkpoints list;
    if (children->helpers[HELPER_PRUNER] || directory->spec.keep == CX_KEEP_ALL ||
        cx_checkpoints_list(directory->work, directory->job, &list) < 0)
        return;
    int64_t whole = 0;
    for (size_t i = 0; i < list.count; i++)
        whole += list.items[i].whole;
    cx_checkpoints_free(&list);
    if (whole > directory->spec.keep && children_fork(children, HELPER_PRUNER) == 0)
        _exit(cx_checkpoints_prune(directory->work, directory->job,
                                   has_ended ? -1 : directory->attempt, directory->spec.keep) < 0);
}
