#include "format/checkpoint.h"

#include "base/directory.h"
#include "base/number.h"
#include "base/text.h"
#include "format/marks.h"
#include "format/workdir.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define PREFIX "ckpt."
#define PRUNED ".pruned."

int cx_checkpoint_path(char path[PATH_MAX], const char *dir, int64_t job, int attempt)
{
    return cx_path(path, "%s/" CX_CHECKPOINTS "/" PREFIX "%" PRId64 ".r%d", dir, job, attempt);
}

bool cx_checkpoint_parse(const char *name, struct cx_checkpoint *out)
{
    *out = (struct cx_checkpoint){.number = -1};
    if (!cx_starts_with(name, PREFIX) || strlen(name) >= sizeof out->name)
        return false;
    memcpy(out->name, name, strlen(name));
    const char *at = name + strlen(PREFIX);
    out->job = cx_number_scan(&at, UINT32_MAX);
    if (out->job < 0 || !cx_starts_with(at, ".r"))
        return false;
    at += 2;
    out->attempt = (int)cx_number_scan(&at, CX_MAX_ATTEMPT);
    if (*at == '.')
        out->number = cx_number(at + 1, INT64_MAX - 1);
    return out->attempt >= 0 && (*at == '\0' || out->number >= 0);
}

static int order(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int oldest_first(const void *one, const void *other)
{
    const struct cx_checkpoint *a = one;
    const struct cx_checkpoint *b = other;
    if (a->generation != b->generation)
        return a->generation - b->generation;
    if (a->job != b->job)
        return order((uint64_t)a->job, (uint64_t)b->job);
    if (a->attempt != b->attempt)
        return a->attempt - b->attempt;
    /* The name without a number is an attempt's last: its -1 becomes the highest. */
    return order((uint64_t)a->number, (uint64_t)b->number);
}

static bool ended_in_order(const char *holder, int attempt)
{
    char path[PATH_MAX];
    cx_attempt_path(path, holder, attempt);
    return cx_marked(cx_marks_read(path), CX_MARK_ORDERLY);
}

static void judge(struct cx_checkpoint *checkpoint, const char *dir, int64_t job,
                  const struct cx_retried *retried, int count)
{
    char holder[PATH_MAX] = ""; /* where the attempts of the checkpoint's job are */
    for (int i = 0; i < count; i++) {
        if (retried[i].job == checkpoint->job) {
            checkpoint->generation = i + 1;
            cx_retried_path(holder, dir, &retried[i]);
        }
    }
    if (checkpoint->job == job) {
        checkpoint->generation = count + 1;
        cx_path(holder, "%s", dir);
    }
    checkpoint->whole =
        checkpoint->number >= 0 || (holder[0] && ended_in_order(holder, checkpoint->attempt));
}

int cx_checkpoints_list(const char *dir, int64_t job, struct cx_checkpoints *list)
{
    char path[PATH_MAX];
    struct cx_list names = {0};
    struct cx_retried *retried = NULL;
    *list = (struct cx_checkpoints){0};
    cx_path(path, "%s/" CX_CHECKPOINTS, dir);
    int count = cx_directory_list(path, &names) < 0 && errno != ENOENT ? -1 : 0;
    if (count == 0 && names.count > 0)
        count = cx_retried_list(dir, &retried);
    if (count >= 0)
        list->items = calloc(names.count + 1, sizeof *list->items);
    if (list->items) {
        for (size_t i = 0; i < names.count; i++)
            if (cx_checkpoint_parse(names.items[i], &list->items[list->count]))
                judge(&list->items[list->count++], dir, job, retried, count);
        qsort(list->items, list->count, sizeof *list->items, oldest_first);
    }
    free(retried);
    cx_list_free(&names);
    return list->items ? 0 : -1;
}

void cx_checkpoints_free(struct cx_checkpoints *list)
{
    free(list->items);
    *list = (struct cx_checkpoints){0};
}

const struct cx_checkpoint *cx_checkpoints_newest(const struct cx_checkpoints *list)
{
    for (size_t i = list->count; i > 0; i--)
        if (list->items[i - 1].whole)
            return &list->items[i - 1];
    return NULL;
}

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

int cx_checkpoints_prune(const char *dir, int64_t job, int64_t keep)
{
    char directory[PATH_MAX];
    struct cx_checkpoints list;
    cx_path(directory, "%s/" CX_CHECKPOINTS, dir);
    if (cx_checkpoints_list(dir, job, &list) < 0)
        return -1;
    /* Renamed first: a half-removed directory must not keep a whole checkpoint's name. */
    for (size_t i = list.count; i > 0; i--) {
        char from[PATH_MAX];
        char to[PATH_MAX];
        if (!list.items[i - 1].whole || keep-- > 0)
            continue;
        cx_path(from, "%s/%s", directory, list.items[i - 1].name);
        cx_path(to, "%s/" PRUNED "%s", directory, list.items[i - 1].name);
        rename(from, to);
    }
    bool any = list.count > 0;
    cx_checkpoints_free(&list);
    return any ? remove_pruned(directory) : 0;
}

static int64_t next_number(const char *dir, int64_t job, int attempt)
{
    struct cx_checkpoints list;
    if (cx_checkpoints_list(dir, job, &list) < 0)
        return -1;
    int64_t next = 1;
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i].job == job && list.items[i].attempt == attempt &&
            list.items[i].number >= next)
            next = list.items[i].number + 1;
    cx_checkpoints_free(&list);
    return next;
}

int cx_checkpoint_commit(const char *dir, int64_t job, int attempt, int64_t keep,
                         const char *source, char committed[PATH_MAX], struct cx_error *error)
{
    char base[PATH_MAX];
    if (cx_tree_sync(source) < 0)
        return cx_fail(error, "cannot commit %s as a checkpoint: %m", source);
    int latest = cx_attempt_latest(dir);
    if (latest > attempt) {
        errno = ESTALE;
        return cx_fail(error, "%s is not committed: attempt %d has taken over from attempt %d",
                       source, latest, attempt);
    }
    int64_t number = next_number(dir, job, attempt);
    if (number < 0)
        return cx_fail(error, "cannot list the checkpoints in %s: %m", dir);
    if (number == INT64_MAX) {
        errno = EOVERFLOW;
        return cx_fail(error, "%s is not committed: attempt %d has used the highest number", source,
                       attempt);
    }
    cx_checkpoint_path(base, dir, job, attempt);
    cx_path(committed, "%s.%" PRId64, base, number);
    if (rename(source, committed) < 0 && (errno != ENOENT || !cx_file_exists(committed)))
        return cx_fail(error, "cannot rename %s to %s: %m%s", source, committed,
                       errno == EXDEV ? ". Write it as $CLUSTRIX_CHECKPOINT.tmp first." : "");
    cx_path_parent(base, committed);
    if (cx_file_sync(base) < 0)
        return cx_fail(error, "cannot flush %s: %m", base);
    cx_checkpoints_prune(dir, job, keep); /* an old one that stays is no reason to fail */
    return 0;
}
