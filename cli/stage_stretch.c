/* The script's lines between one stage and the next: see format/lent.h. */
#include "stage.h"

#include "base/text.h"
#include "format/fields.h"
#include "format/lent.h"
#include "format/workdir.h"
#include "node/journal.h"

#include <stdio.h>
#include <unistd.h>

void stretch_end(const struct stage *stage, bool runs_again)
{
    char path[PATH_MAX];
    cx_stretch_path(path, stage->attempt_dir, stage->scripts_checkpoint);
    unlink(path);
    cx_lent_return_all(stage->dir, stage->attempt_dir,
                       runs_again ? CX_RETURN_IF_UNCHANGED : CX_RETURN_LATER);
}

static bool is_around(const char *outer, const char *inner)
{
    return cx_starts_with(inner, outer) && inner[strlen(outer)] == CX_STAGE_JOINT;
}

/* When the next stage first began; INT64_MAX if none has, and 0 if stages run side by side. */
static int64_t find_next_stage(const struct stage *stage, int64_t finished)
{
    struct cx_list names = {0};
    int64_t next = INT64_MAX;
    cx_carried_list(stage->dir, CX_CARRIED_STAGE, &names);
    for (size_t i = 0; i < names.count && next > 0; i++) {
        struct cx_stage_note note;
        const char *name = names.items[i];
        cx_stage_note_read(stage->dir, name, &note);
        cx_stage_note_free(&note);
        bool is_later = note.first_began > finished;
        if (is_later && note.first_began < next)
            next = note.first_began;
        bool is_open = cx_carried_exists(stage->dir, CX_CARRIED_OPEN, name);
        bool is_beside = is_later ? cx_stage_is_claimed(stage->attempt_dir, name)
                                  : is_open || cx_stage_finished_at(stage->dir, name) > finished;
        if (is_beside && !is_around(name, stage->own.owner))
            next = 0;
    }
    cx_list_free(&names);
    return next;
}

/* A saving program outside the stages ends those lines too. */
static int64_t find_end(const struct stage *stage, int64_t finished)
{
    struct cx_list names = {0};
    int64_t end = find_next_stage(stage, finished);
    cx_carried_list(stage->dir, CX_CARRIED_PROGRAM, &names);
    for (size_t i = 0; i < names.count; i++) {
        struct cx_list fields = {0};
        cx_carried_read(stage->dir, CX_CARRIED_PROGRAM, names.items[i], &fields);
        const char *owner = cx_fields_get(&fields, "stage");
        int64_t started = cx_fields_number(&fields, "started") + CX_TICK_NS;
        if (owner && (!owner[0] || is_around(owner, stage->own.owner)) && started > finished &&
            started < end)
            end = started;
        cx_list_free(&fields);
    }
    cx_list_free(&names);
    return end == INT64_MAX ? 0 : end;
}

static void lend(const struct stage *stage, const struct cx_list *names, int64_t end,
                 int64_t attempt_began)
{
    for (size_t i = 0; i < names->count; i++) {
        struct cx_used used;
        if (cx_used_read(&used, stage->dir, names->items[i]) == 0 &&
            !files_may_be_readers(stage, used.kept.file))
            cx_lend(&used, end, attempt_began);
    }
}

void stretch_begin(const struct stage *stage, bool is_skipped)
{
    char path[PATH_MAX];
    struct stat start = {0};
    struct cx_journal journal;
    struct cx_list names = {0};
    struct cx_stretch stretch = {.finished = cx_stage_finished_at(stage->dir, stage->own.owner)};
    stretch.began = stage->note.began;
    stretch.latest = is_skipped ? stretch.finished : INT64_MAX;
    snprintf(stretch.stage, sizeof stretch.stage, "%s", stage->own.owner);
    cx_path(path, "%s/" CX_START_NOTE, stage->attempt_dir);
    stat(path, &start);
    bool is_rerun = cx_journal_find(&journal, stage->attempt_dir);
    stretch.since = is_rerun ? journal.since : cx_nanoseconds(start.st_mtim);
    if (is_rerun)
        cx_used_list(stage->dir, stage->own.owner, &names);
    for (size_t i = 0; i < names.count && !is_skipped; i++)
        cx_carried_remove(stage->dir, CX_CARRIED_USED, names.items[i]);
    stretch.end = is_skipped && names.count > 0 ? find_end(stage, stretch.finished) : 0;
    cx_stretch_path(path, stage->attempt_dir, stage->scripts_checkpoint);
    if (cx_file_publish(path, &stretch, sizeof stretch, 0600, 0) == 0 && stretch.end > 0)
        lend(stage, &names, stretch.end, journal.until);
    cx_list_free(&names);
}
