#include "format/checkpoint.h"

#include "base/directory.h"
#include "base/number.h"
#include "base/text.h"
#include "format/workdir.h"

#include <stdio.h>
#include <stdlib.h>

#define PRUNED ".pruned."

static int remove_pruned(const char *directory)
{
    struct cx_list names = {0};
    int result = cx_directory_list(directory, &names);
    for (size_t i = 0; i < names.count; i++) {
        char path[PATH_MAX];
        cx_path(path, "%s/%s", directory, names.items[i]);
        if (cx_starts_with(names.items[i], PRUNED) && cx_tree_remove(path) < 0)
            result = -1;
    }
    cx_list_free(&names);
    return result;
}

/* A launcher such as torchrun may start a rank for each CPU of one task. */
static int64_t most_ranks(void)
{
    int64_t tasks = cx_number(getenv("SLURM_NTASKS"), INT32_MAX);
    int64_t cpus = cx_number(getenv("SLURM_CPUS_ON_NODE"), INT32_MAX);
    return tasks > cpus ? tasks : cpus;
}

/* An empty file may be a save that has failed, so it takes the place of no other. */
static bool is_surplus(const struct cx_checkpoints *list, const struct cx_checkpoint *one,
                       int64_t keep)
{
    int64_t newer = 0;
    int64_t newer_empty = 0;
    for (size_t i = (size_t)(one - list->items) + 1; i < list->count; i++) {
        const struct cx_checkpoint *at = &list->items[i];
        bool counts = at->whole && strcmp(at->owner, one->owner) == 0;
        newer += counts && !at->is_empty;
        newer_empty += counts && at->is_empty;
    }
    return one->whole && newer + (one->is_empty ? newer_empty : 0) >= keep;
}

/* A slow rank may open it only after another has saved several times. */
static bool is_being_resumed(const struct cx_checkpoints *list, const struct cx_checkpoint *one,
                             int64_t job, int running)
{
    const struct cx_checkpoint *resume = NULL;
    for (size_t i = 0; i < list->count; i++) {
        const struct cx_checkpoint *at = &list->items[i];
        if (at->whole && strcmp(at->owner, one->owner) == 0 &&
            (at->job != job || at->attempt != running))
            resume = at;
    }
    return running >= 0 && resume == one;
}

int cx_checkpoints_prune(const char *dir, int64_t job, int running, int64_t keep)
{
    char directory[PATH_MAX];
    struct cx_checkpoints list;
    cx_path(directory, "%s/" CX_CHECKPOINTS, dir);
    if (cx_checkpoints_list(dir, job, &list) < 0)
        return -1;
    /* Renamed first: a half-removed directory must not keep a whole checkpoint's name. */
    for (size_t i = 0; i < list.count && (int64_t)list.count > keep; i++) {
        char from[PATH_MAX];
        char to[PATH_MAX];
        const struct cx_checkpoint *one = &list.items[i];
        if (!is_surplus(&list, one, keep) || is_being_resumed(&list, one, job, running) ||
            cx_checkpoint_sharing(dir, job, &list, one, most_ranks()) != CX_SHARING_NONE)
            continue;
        cx_path(from, "%s/%s", directory, one->name);
        cx_path(to, "%s/" PRUNED "%s", directory, one->name);
        rename(from, to);
    }
    bool any = list.count > 0;
    cx_checkpoints_free(&list);
    return any ? remove_pruned(directory) : 0;
}
