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

#define OWNER_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-+"

int cx_checkpoint_path(char path[PATH_MAX], const char *dir, const char *owner, int64_t job,
                       int attempt)
{
    return cx_path(path, "%s/" CX_CHECKPOINTS "/%s%s" CX_CHECKPOINT_STEM "%" PRId64 ".r%d", dir,
                   owner, owner[0] ? "." : "", job, attempt);
}

/* Returns what follows the prefix; or NULL. An owner's name may have the prefix in it too. */
static const char *take_owner(const char *name, struct cx_checkpoint *out)
{
    const char *prefix = NULL;
    for (const char *at = name; (at = strstr(at, CX_CHECKPOINT_STEM)); at++)
        prefix = at;
    if (!prefix || prefix == name)
        return prefix ? prefix + strlen(CX_CHECKPOINT_STEM) : NULL;
    size_t size = (size_t)(prefix - name) - 1;
    if (name[0] == '.' || name[size] != '.' || size > CX_OWNER_LIMIT ||
        strspn(name, OWNER_BYTES) < size)
        return NULL;
    memcpy(out->owner, name, size);
    return prefix + strlen(CX_CHECKPOINT_STEM);
}

bool cx_checkpoint_parse(const char *name, struct cx_checkpoint *out)
{
    *out = (struct cx_checkpoint){.number = -1};
    const char *at = take_owner(name, out);
    if (!at || strlen(name) >= sizeof out->name)
        return false;
    memcpy(out->name, name, strlen(name));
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

static int stop_at_file(const char *path, const struct stat *status, void *data)
{
    (void)path;
    (void)data;
    return !status || !S_ISDIR(status->st_mode);
}

bool cx_checkpoint_is_hollow(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return errno == ENOENT;
    return S_ISDIR(status.st_mode) && cx_tree_walk(path, stop_at_file, NULL) == 0;
}

static void examine(struct cx_checkpoint *checkpoint, const char *dir)
{
    char path[PATH_MAX];
    struct stat status = {0};
    cx_path(path, "%s/" CX_CHECKPOINTS "/%s", dir, checkpoint->name);
    bool is_file = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    bool is_hollow = !is_file && cx_checkpoint_is_hollow(path);
    checkpoint->written = status.st_mtim;
    checkpoint->is_empty = is_hollow || (is_file && status.st_size == 0);
    checkpoint->whole &= !is_hollow;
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
    examine(checkpoint, dir);
}

int cx_checkpoint_attempt(char path[PATH_MAX], const char *dir, int64_t job,
                          const struct cx_checkpoint *checkpoint)
{
    char holder[PATH_MAX] = "";
    struct cx_retried *retried = NULL;
    int count = checkpoint->job == job ? 0 : cx_retried_list(dir, &retried);
    if (checkpoint->job == job)
        cx_path(holder, "%s", dir);
    for (int i = 0; i < count; i++)
        if (retried[i].job == checkpoint->job)
            cx_retried_path(holder, dir, &retried[i]);
    free(retried);
    path[0] = '\0';
    errno = ENOENT;
    return holder[0] ? cx_attempt_path(path, holder, checkpoint->attempt) : -1;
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

const struct cx_checkpoint *cx_checkpoints_newest(const struct cx_checkpoints *list,
                                                  const char *owner)
{
    for (size_t i = list->count; i > 0; i--)
        if (list->items[i - 1].whole && (!owner || strcmp(list->items[i - 1].owner, owner) == 0))
            return &list->items[i - 1];
    return NULL;
}
