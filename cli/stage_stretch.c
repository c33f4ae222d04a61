/* The script's lines between one stage and the next: see format/lent.h. */
#include "stage.h"

#include "base/text.h"
#include "format/fields.h"
#include "format/lent.h"
#include "format/workdir.h"
#include "node/journal.h"
#include "node/made.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define SIDE_BY_SIDE "+" /* as the next stage */

enum {
    SHORT_WORK_S = 60
};

static void note_next(const char *dir, const char *stage, const char *next)
{
    struct cx_stage_note note;
    cx_stage_note_read(dir, stage, &note);
    if (!note.next[0]) {
        snprintf(note.next, sizeof note.next, "%s", next);
        cx_stage_note_write(dir, stage, &note);
    }
    cx_stage_note_free(&note);
}

/* Whether a subshell has started it in the background, in a job that was interrupted among such
 * stages. A shell has those ignore QUIT. Their lines run in no order, so none is lent a file. */
static bool is_in_branch(const struct stage *stage)
{
    struct sigaction quit;
    return sigaction(SIGQUIT, NULL, &quit) == 0 && quit.sa_handler == SIG_IGN &&
           cx_carried_exists(stage->dir, CX_CARRIED_JOB, CX_JOB_SIDE_BY_SIDE);
}

void stretch_end(const struct stage *stage, bool runs_again)
{
    char path[PATH_MAX];
    struct cx_stretch stretch;
    if (is_in_branch(stage))
        return;
    cx_stretch_path(path, stage->attempt_dir, stage->scripts_checkpoint);
    if (cx_stretch_read(path, &stretch) && unlink(path) == 0)
        note_next(stage->dir, stretch.stage, stage->own.owner);
    cx_lent_return_all(stage->dir, stage->attempt_dir,
                       runs_again ? CX_RETURN_IF_UNCHANGED : CX_RETURN_LATER);
}

static bool has_stage_beside(const struct stage *stage)
{
    struct cx_list open = {0};
    bool has = false;
    cx_carried_list(stage->dir, CX_CARRIED_OPEN, &open);
    for (size_t i = 0; i < open.count && !has; i++)
        has = !cx_stage_is_within(stage->own.owner, open.items[i]) &&
              cx_stage_is_claimed(stage->attempt_dir, open.items[i]);
    cx_list_free(&open);
    return has;
}

/* When the next stage, or a saving program outside the stages, first began; or 0. */
static int64_t find_end(const struct stage *stage, int64_t finished)
{
    struct cx_stage_note next;
    struct cx_list names = {0};
    cx_stage_note_read(stage->dir, stage->note.next, &next);
    cx_stage_note_free(&next);
    int64_t end = next.first_began > finished ? next.first_began : INT64_MAX;
    cx_carried_list(stage->dir, CX_CARRIED_PROGRAM, &names);
    for (size_t i = 0; i < names.count; i++) {
        struct cx_list fields = {0};
        cx_carried_read(stage->dir, CX_CARRIED_PROGRAM, names.items[i], &fields);
        const char *owner = cx_fields_get(&fields, "stage");
        int64_t started = cx_fields_number(&fields, "started") + CX_TICK_NS;
        if (owner &&
            (!owner[0] || (cx_stage_is_within(stage->own.owner, owner) &&
                           strcmp(owner, stage->own.owner) != 0)) &&
            started > finished && started < end)
            end = started;
        cx_list_free(&fields);
    }
    cx_list_free(&names);
    return end == INT64_MAX ? 0 : end;
}

/* Where the lines had not come to an end, a file may be the state of a program that nobody has seen
 * save. So it goes back only if it is gone, or if little work has gone into it. */
static bool may_go_back(const struct stage *stage, const struct cx_used *used)
{
    struct stat status;
    if (stat(used->kept.file, &status) < 0)
        return true;
    return !stage->scripts_resume &&
           cx_nanoseconds(status.st_mtim) - used->noted < SHORT_WORK_S * INT64_C(1000000000);
}

/* The stage had not touched it, and this attempt's earlier lines have written it as they did then.
 * In an attempt that is astray they may not have. */
static bool is_made_again(const struct stage *stage, const struct cx_used *used,
                          int64_t attempt_began)
{
    struct stat status;
    return used->written < stage->note.first_began && stat(used->kept.file, &status) == 0 &&
           cx_nanoseconds(status.st_mtim) >= attempt_began &&
           (!cx_carried_exists(stage->dir, CX_CARRIED_JOB, CX_JOB_ASTRAY) ||
            cx_names_this_node(used->kept.file));
}

static void lend(const struct stage *stage, const struct cx_list *names, int64_t end,
                 int64_t attempt_began)
{
    for (size_t i = 0; i < names->count; i++) {
        struct cx_used used;
        if (cx_used_read(&used, stage->dir, names->items[i]) == 0 &&
            !is_made_again(stage, &used, attempt_began) &&
            !files_may_be_readers(stage, used.kept.file) && (end > 0 || may_go_back(stage, &used)))
            cx_lend(&used, end > 0 ? end : INT64_MAX, attempt_began);
    }
}

void stretch_begin(const struct stage *stage, bool is_skipped)
{
    char path[PATH_MAX];
    struct stat start = {0};
    struct cx_journal journal;
    struct cx_list names = {0};
    struct cx_stretch stretch = {.began = stage->note.began,
                                 .finished = cx_stage_finished_at(stage->dir, stage->own.owner),
                                 .latest = INT64_MAX};
    snprintf(stretch.stage, sizeof stretch.stage, "%s", stage->own.owner);
    cx_path(path, "%s/" CX_START_NOTE, stage->attempt_dir);
    stat(path, &start);
    bool is_rerun = cx_journal_find(&journal, stage->attempt_dir);
    stretch.since = is_rerun ? journal.since : cx_nanoseconds(start.st_mtim);
    if (is_rerun)
        cx_used_list(stage->dir, stage->own.owner, &names);
    for (size_t i = 0; i < names.count && !is_skipped; i++)
        cx_carried_remove(stage->dir, CX_CARRIED_USED, names.items[i]);
    if (is_skipped) {
        stretch.end = find_end(stage, stretch.finished);
        stretch.latest = stretch.end > 0 ? 0 : stretch.finished;
    }
    const char *next = stage->note.next;
    bool is_beside = has_stage_beside(stage) || is_in_branch(stage) ||
                     strcmp(next, SIDE_BY_SIDE) == 0 ||
                     (next[0] && cx_stage_is_claimed(stage->attempt_dir, next));
    cx_stretch_path(path, stage->attempt_dir, stage->scripts_checkpoint);
    if (is_beside)
        note_next(stage->dir, stage->own.owner, SIDE_BY_SIDE);
    else if (cx_file_publish(path, &stretch, sizeof stretch, 0600, 0) == 0 && is_skipped)
        lend(stage, &names, stretch.end, journal.until);
    cx_list_free(&names);
}
