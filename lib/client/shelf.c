#include "client/shelf.h"

#include "base/directory.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum when {
    ALWAYS,
    OF_TASK,
    IF_FRESH
};

/* A record goes before its signature and comes back after it, so no reader finds it unsigned. */
static const struct {
    const char *name;
    enum when when;
} parts[] = {
    {CX_RESULT, ALWAYS},
    {CX_ERROR, ALWAYS},
    {CX_RESULT CX_SIGNATURE_SUFFIX, ALWAYS},
    {CX_ERROR CX_SIGNATURE_SUFFIX, ALWAYS},
    {CX_CHECKPOINTS, IF_FRESH},
    {CX_STAGES, IF_FRESH},
    {CX_OUT, IF_FRESH},
    {CX_SCRIPT, OF_TASK},
    {CX_ATTEMPTS, ALWAYS},
};

static int move(const char *from_dir, const char *to_dir, const char *name)
{
    char from[PATH_MAX];
    char to[PATH_MAX];
    if (cx_path(from, "%s/%s", from_dir, name) < 0 || cx_path(to, "%s/%s", to_dir, name) < 0)
        return -1;
    return rename(from, to) < 0 && errno != ENOENT ? -1 : 0;
}

static bool moves(size_t part, const struct clustrix_job *job, bool fresh)
{
    return parts[part].when == ALWAYS || (parts[part].when == IF_FRESH ? fresh : job->index >= 0);
}

int cx_shelf_put(struct clustrix_job *job, bool fresh, struct cx_list *shelves)
{
    char dir[PATH_MAX];
    char path[PATH_MAX];
    bool any = false;
    cx_job_path(dir, job);
    cx_directory_refresh(dir);
    for (size_t i = 0; i < CX_COUNT(parts) && !any; i++)
        any = moves(i, job, fresh) && cx_path(path, "%s/%s", dir, parts[i].name) == 0 &&
              cx_file_exists(path);
    if (!any)
        return CLUSTRIX_OK;

    /* Checkpoints bear the id of the task itself, not that of its array. */
    int64_t runner = cx_directory_runner(dir, NULL);
    if (runner < 0)
        runner = job->id < 0 ? 0 : job->id;
    struct cx_retried *earlier = NULL;
    int count = cx_retried_list(dir, &earlier);
    struct cx_retried next = {count > 0 ? earlier[count - 1].number + 1 : 1, runner};
    free(earlier);
    int result =
        count < 0 || cx_retried_path(path, dir, &next) < 0 ? -1 : cx_directory_make(path, 0700);
    if (result == 0)
        cx_list_add(shelves, path);
    for (size_t i = 0; i < CX_COUNT(parts) && result == 0; i++)
        result = moves(i, job, fresh) ? move(dir, path, parts[i].name) : 0;
    if (result < 0)
        return cx_report(job->context, CLUSTRIX_SYSTEM, "system",
                         "cannot move the last job's files in %s to " CX_RETRIED "/: %m", dir);
    return CLUSTRIX_OK;
}

void cx_shelf_take_back(const struct cx_list *shelves)
{
    for (size_t k = 0; k < shelves->count; k++) {
        char retried[PATH_MAX];
        char dir[PATH_MAX];
        cx_path_parent(retried, shelves->items[k]);
        cx_path_parent(dir, retried);
        for (size_t i = CX_COUNT(parts); i > 0; i--)
            move(shelves->items[k], dir, parts[i - 1].name);
        rmdir(shelves->items[k]);
        rmdir(retried);
    }
}
