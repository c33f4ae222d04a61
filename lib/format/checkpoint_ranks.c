/* The number after a checkpoint's name means "the next save". Where each rank puts its own number
 * there, only the times of the files can tell. */
#include "format/checkpoint.h"

#include "format/marks.h"
#include "format/workdir.h"

#include <string.h>

enum {
    TOGETHER_S = 60, /* within which ranks write their saves */
    COMPARED_SIZE = 1 << 20,
};

/* One owner's numbered checkpoints of one attempt. */
struct series {
    const struct cx_checkpoint *first;
    const struct cx_checkpoint *last;
    int64_t count;
    int64_t after_warning;
    bool is_out_of_order;
};

static struct series series_of(const struct cx_checkpoints *list, const struct cx_checkpoint *one,
                               const struct stat *warned)
{
    struct series series = {0};
    for (const struct cx_checkpoint *at = list->items; at && at < list->items + list->count; at++) {
        if (at->number < 0 || at->job != one->job || at->attempt != one->attempt ||
            strcmp(at->owner, one->owner) != 0)
            continue;
        series.is_out_of_order |=
            series.last && cx_time_is_before(at->written, series.last->written);
        series.after_warning += warned && !cx_time_is_before(at->written, warned->st_mtim);
        series.first = series.first ? series.first : at;
        series.last = at;
        series.count++;
    }
    return series;
}

/* Ranks that hold the same state may all resume from one copy of it. */
static bool are_copies(const char *dir, const struct series *series)
{
    char path[PATH_MAX];
    struct cx_buffer first = {0};
    struct cx_buffer last = {0};
    cx_path(path, "%s/" CX_CHECKPOINTS "/%s", dir, series->first->name);
    bool are_read = cx_file_read(path, CX_FILE_FOLLOW, COMPARED_SIZE, &first) == 0;
    cx_path(path, "%s/" CX_CHECKPOINTS "/%s", dir, series->last->name);
    are_read &= cx_file_read(path, CX_FILE_FOLLOW, COMPARED_SIZE, &last) == 0;
    bool are_same = are_read && first.size == last.size &&
                    memcmp(cx_buffer_text(&first), cx_buffer_text(&last), first.size) == 0;
    cx_buffer_free(&first);
    cx_buffer_free(&last);
    return are_same;
}

enum cx_sharing cx_checkpoint_sharing(const char *dir, int64_t job,
                                      const struct cx_checkpoints *list,
                                      const struct cx_checkpoint *checkpoint, int64_t ranks)
{
    char attempt[PATH_MAX];
    char mark[PATH_MAX];
    struct stat warned;
    bool was_warned = cx_checkpoint_attempt(attempt, dir, job, checkpoint) == 0 &&
                      cx_mark_path(mark, attempt, CX_MARK_WARNED) == 0 && stat(mark, &warned) == 0;
    struct series series = series_of(list, checkpoint, was_warned ? &warned : NULL);
    if (checkpoint->number < 0 || series.count < 2)
        return CX_SHARING_NONE;
    bool all_on_warning = series.after_warning == series.count;
    bool has_no_gap = series.last->number - series.first->number + 1 == series.count;
    bool fits_ranks = series.first->number == 0 && series.last->number < ranks;
    /* Ranks that commit their saves get the numbers from 1. */
    if (all_on_warning && has_no_gap && series.first->number <= 1 && series.count <= ranks &&
        (series.first->number == 0 || !are_copies(dir, &series)))
        return CX_SHARING_LIKELY;
    if (fits_ranks && series.is_out_of_order)
        return CX_SHARING_LIKELY;
    bool are_together = series.last->written.tv_sec - series.first->written.tv_sec < TOGETHER_S;
    return all_on_warning || (fits_ranks && are_together) ? CX_SHARING_POSSIBLE : CX_SHARING_NONE;
}
