#include "submit/archive.h"

#include "base/directory.h"
#include "follow/ledger.h"
#include "format/checkpoint.h"
#include "format/marks.h"
#include "submit/request.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    NAMES_SHOWN = 300 /* bytes */
};

enum when {
    ALWAYS,
    OF_TASK,
    IF_FRESH,
    IF_STARTING_OVER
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
    {CX_CARRIED, IF_STARTING_OVER},
    {CX_OUT, IF_STARTING_OVER},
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

/* A task has the script that it ran, which an earlier retry may have replaced for all. */
static bool ran_another_script(const char *dir, const char *script)
{
    char path[PATH_MAX];
    struct cx_buffer text = {0};
    cx_path(path, "%s/" CX_SCRIPT, dir);
    bool differs = cx_file_read(path, CX_FILE_FOLLOW, CX_SCRIPT_LIMIT, &text) == 0 &&
                   strcmp(text.data, script) != 0;
    cx_buffer_free(&text);
    return differs;
}

static bool may_hold_any(const char *dir, const char *name)
{
    char path[PATH_MAX];
    struct cx_list names = {0};
    cx_path(path, "%s/%s", dir, name);
    bool any = cx_directory_list(path, &names) < 0 ? errno != ENOENT : names.count > 0;
    cx_list_free(&names);
    return any;
}

/* A resumed program and a skipped stage do not write their outputs again. */
static bool may_go_on(const struct clustrix_job *job, const char *dir)
{
    const struct cx_spec *spec = &job->submission->ledger->spec;
    char first[PATH_MAX];
    cx_attempt_path(first, dir, 0);
    bool saves_by_itself = spec->checkpoints.count > 0 || spec->done;
    bool was_interrupted =
        cx_attempt_latest(dir) > 0 || cx_marked(cx_marks_read(first), CX_MARK_WARNED);
    return saves_by_itself || was_interrupted || may_hold_any(dir, CX_CHECKPOINTS) ||
           may_hold_any(dir, CX_STAGES);
}

static int mark_as_replaced(const char *archive)
{
    char path[PATH_MAX];
    cx_path(path, "%s/" CX_REPLACED, archive);
    return cx_file_publish(path, "", 0, 0600, 0);
}

static const struct cx_checkpoint *find_whole(const struct cx_checkpoints *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].whole && strcmp(list->items[i].name, name) == 0)
            return &list->items[i];
    return NULL;
}

int cx_archive_check_from(const struct clustrix_job *job, const char *from)
{
    char dir[PATH_MAX];
    struct cx_checkpoints list;
    struct cx_buffer whole = {0};
    cx_job_path(dir, job);
    if (cx_checkpoints_list(dir, cx_directory_runner(dir, NULL), &list) < 0)
        return cx_report(job->context, CLUSTRIX_SYSTEM, CX_REASON_SYSTEM,
                         "cannot list %s/" CX_CHECKPOINTS ": %m", dir);
    for (size_t i = list.count; i > 0 && whole.size < NAMES_SHOWN; i--)
        if (list.items[i - 1].whole)
            cx_buffer_printf(&whole, " %s", list.items[i - 1].name);
    int code = CLUSTRIX_OK;
    if (!find_whole(&list, from))
        code = cx_report(job->context, CLUSTRIX_INVALID, CX_REASON_INVALID,
                         "%.300s is not a whole checkpoint of job %s. %s%s", from,
                         cx_job_name(job).text, whole.size > 0 ? "Its newest are:" : "It has none.",
                         cx_buffer_text(&whole));
    cx_buffer_free(&whole);
    cx_checkpoints_free(&list);
    return code;
}

/* The last job's attempts are in the archive by now, which is where the list looks for them. */
static int skip_newer(const char *dir, const char *archive, const char *from)
{
    char checkpoints[PATH_MAX];
    char skipped[PATH_MAX];
    struct cx_checkpoints list;
    cx_path(checkpoints, "%s/" CX_CHECKPOINTS, dir);
    cx_path(skipped, "%s/" CX_SKIPPED, archive);
    if (cx_checkpoints_list(dir, -1, &list) < 0)
        return -1;
    const struct cx_checkpoint *start = find_whole(&list, from);
    errno = ENOENT;
    int result = start ? cx_directory_make(skipped, 0700) : -1;
    for (size_t i = list.count; result == 0 && &list.items[i - 1] != start; i--) {
        const struct cx_checkpoint *newer = &list.items[i - 1];
        if (newer->whole && strcmp(newer->owner, start->owner) == 0)
            result = move(checkpoints, skipped, newer->name);
    }
    cx_checkpoints_free(&list);
    return result;
}

static void take_back_skipped(const char *archive, const char *dir)
{
    char checkpoints[PATH_MAX];
    char skipped[PATH_MAX];
    struct cx_list names = {0};
    cx_path(checkpoints, "%s/" CX_CHECKPOINTS, dir);
    cx_path(skipped, "%s/" CX_SKIPPED, archive);
    cx_directory_list(skipped, &names);
    for (size_t i = 0; i < names.count; i++)
        move(skipped, checkpoints, names.items[i]);
    rmdir(skipped);
    cx_list_free(&names);
}

int cx_archive_put(struct clustrix_job *job, const struct cx_archiving *archiving,
                   const char *script, struct cx_list *archives)
{
    char dir[PATH_MAX];
    char path[PATH_MAX];
    cx_job_path(dir, job);
    cx_directory_refresh(dir);
    bool is_replaced =
        archiving->is_new_script || (job->index >= 0 && ran_another_script(dir, script));
    const bool moves[] = {
        [ALWAYS] = true,
        [OF_TASK] = job->index >= 0,
        [IF_FRESH] = archiving->fresh,
        [IF_STARTING_OVER] = archiving->fresh || (is_replaced && !may_go_on(job, dir)),
    };
    /* The last job may never have started, and so have left nothing to move. */
    cx_path(path, "%s/" CX_RETRIED, dir);
    bool any = archiving->from || (is_replaced && cx_file_exists(path));
    for (size_t i = 0; i < CX_COUNT(parts) && !any; i++)
        any = moves[parts[i].when] && cx_path(path, "%s/%s", dir, parts[i].name) == 0 &&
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
        cx_list_add(archives, path);
    for (size_t i = 0; i < CX_COUNT(parts) && result == 0; i++)
        result = moves[parts[i].when] ? move(dir, path, parts[i].name) : 0;
    if (result == 0 && is_replaced)
        result = mark_as_replaced(path);
    if (result == 0 && archiving->from)
        result = skip_newer(dir, path, archiving->from);
    if (result < 0)
        return cx_report(job->context, CLUSTRIX_SYSTEM, CX_REASON_SYSTEM,
                         "cannot move the last job's files in %s to " CX_RETRIED "/: %m", dir);
    return CLUSTRIX_OK;
}

void cx_archive_take_back(const struct cx_list *archives)
{
    for (size_t k = 0; k < archives->count; k++) {
        char retried[PATH_MAX];
        char mark[PATH_MAX];
        char dir[PATH_MAX];
        cx_path_parent(retried, archives->items[k]);
        cx_path_parent(dir, retried);
        for (size_t i = CX_COUNT(parts); i > 0; i--)
            move(archives->items[k], dir, parts[i - 1].name);
        take_back_skipped(archives->items[k], dir);
        cx_path(mark, "%s/" CX_REPLACED, archives->items[k]);
        unlink(mark);
        rmdir(archives->items[k]);
        rmdir(retried);
    }
}
