/* Before the script runs again: keeps what interrupted programs and stages have printed. */
#include "resume/restore.h"

#include "base/text.h"
#include "format/marks.h"
#include "format/stage.h"
#include "format/workdir.h"

static bool has_earlier_note(const struct rerun *rerun, const struct note *stream,
                             const struct cx_kept *kept)
{
    for (const struct note *one = rerun->streams.items; one < stream; one++)
        if (cx_starts_with(one->name, kept->key) &&
            note_is(one, "program", note_text(stream, "program")))
            return true;
    return false;
}

static void measure(const struct rerun *rerun, struct note *stream, const struct cx_kept *kept)
{
    struct cx_view bytes;
    if (cx_fields_get(&stream->fields, "size"))
        return;
    if (cx_view_open(&bytes, kept->path) < 0)
        cx_view_open(&bytes, note_text(stream, "file"));
    note_set(&rerun->streams, stream, "written", rerun_written_at(note_text(stream, "file")));
    struct cx_view last;
    /* What is kept may be of an attempt that had come further, before the program started over. */
    bool is_older = cx_view_open(&last, note_text(stream, "file")) == 0 && last.size < bytes.size &&
                    !note_has(stream, "guessed") && cx_view_starts_with(bytes, last) &&
                    !has_earlier_note(rerun, stream, kept);
    note_set(&rerun->streams, stream, "size",
             (int64_t)(is_older ? last.size : rerun_own_part(rerun, stream, kept, bytes).size));
    if (is_older)
        note_set(&rerun->streams, stream, "lines", (int64_t)cx_view_count_lines(last));
    cx_view_close(&last);
    if (note_has(stream, "taken") && bytes.size <= CX_COPY_LIMIT)
        note_set(&rerun->streams, stream, "print", (int64_t)cx_fingerprint(bytes));
    cx_view_close(&bytes);
}

static void secure(const struct rerun *rerun, const char *file, struct cx_kept *kept)
{
    cx_kept_name(kept, rerun->dir, file);
    if (cx_kept_make(kept, CX_KEEP_IF_SMALL) < 0)
        cx_object(rerun->attempt_dir, "The script may empty %s, which cannot be kept in %s: %m.",
                  file, rerun->dir);
    rerun_name_kept(rerun, file, kept);
    await_name(rerun, kept->file);
}

/* A later stage has written a file anew, and ended before anybody had seen that. */
static void drop_stale_streams(struct rerun *rerun)
{
    int64_t start = rerun_last_start(rerun);
    for (size_t i = 0; i < rerun->streams.count; i++) {
        struct note *stream = &rerun->streams.items[i];
        const char *stage = note_text(stream, "stage");
        int64_t finished = stage[0] ? cx_stage_finished_at(rerun->dir, stage) : -1;
        if (note_is(stream, "kind", CX_STREAM_OWN) && finished >= 0 && finished <= start &&
            rerun_written_at(note_text(stream, "file")) > start && note_has(stream, "guessed")) {
            struct cx_kept kept;
            cx_kept_name(&kept, rerun->dir, note_text(stream, "file"));
            cx_kept_drop(&kept);
            cx_carried_remove(rerun->dir, CX_CARRIED_STREAM, stream->name);
            cx_list_add(&stream->fields, "accepted=0");
        }
    }
    notes_drop_late(&rerun->streams);
}

/* What is kept of a stage's file from before that stage is no part of what it has written. */
static void drop_foreign_copy(const struct rerun *rerun, const struct note *stream)
{
    struct cx_kept kept;
    struct cx_kept noted;
    struct cx_stage_note stage;
    int64_t written = 0;
    cx_kept_name(&kept, rerun->dir, note_text(stream, "file"));
    cx_stage_note_read(rerun->dir, note_text(stream, "stage"), &stage);
    cx_stage_note_free(&stage);
    if (note_is(stream, "kind", CX_STREAM_OWN) &&
        cx_kept_read(&noted, rerun->dir, kept.key, &written) == 0 && written < stage.first_began &&
        rerun_written_at(kept.file) >= stage.first_began)
        cx_kept_drop(&kept);
}

static void secure_streams(struct rerun *rerun)
{
    for (size_t i = 0; i < rerun->streams.count; i++) {
        struct cx_kept kept;
        struct note *stream = &rerun->streams.items[i];
        const char *stage = note_text(stream, "stage");
        if (stage[0] && cx_stage_state(rerun->dir, stage) != CX_STAGE_UNFINISHED)
            continue;
        await_program(rerun, stream);
        if (note_has(stream, "apart"))
            cx_mark_set(rerun->attempt_dir, CX_MARK_LOCAL);
        if (!note_is(stream, "kind", CX_STREAM_SPENT)) {
            drop_foreign_copy(rerun, stream);
            secure(rerun, note_text(stream, "file"), &kept);
            measure(rerun, stream, &kept);
        } else if (!note_has(stream, "old") && rerun_resumes(rerun, stream)) {
            rerun_object_to_spent(rerun, stream);
        }
    }
}

static void secure_stages(const struct rerun *rerun)
{
    struct cx_list stages = {0};
    cx_carried_list(rerun->dir, CX_CARRIED_STAGE, &stages);
    for (size_t i = 0; i < stages.count; i++) {
        struct cx_stage_note note;
        struct cx_kept kept;
        cx_stage_note_read(rerun->dir, stages.items[i], &note);
        if (note.way == CX_OUTPUT_IN_FILE)
            secure(rerun, note.file, &kept);
        if (note.way == CX_OUTPUT_IN_FILE && note.end < 0 && !cx_file_exists(note.file) &&
            !cx_file_exists(kept.path)) {
            note.way = CX_OUTPUT_COPIED; /* with no copy, it is known to be lost */
            cx_carried_remove(rerun->dir, CX_CARRIED_OUTPUT, stages.items[i]);
            cx_stage_note_write(rerun->dir, stages.items[i], &note);
        }
        cx_stage_note_free(&note);
    }
    cx_list_free(&stages);
}

/* A file may have been emptied, and what is kept of it not yet put back. */
static void await_kept(const struct rerun *rerun)
{
    struct cx_list keys = {0};
    cx_carried_list(rerun->dir, CX_CARRIED_KEPT_NOTE, &keys);
    for (size_t i = 0; i < keys.count; i++) {
        struct cx_kept kept;
        int64_t written = 0;
        if (cx_kept_read(&kept, rerun->dir, keys.items[i], &written) == 0)
            await_name(rerun, kept.file);
    }
    cx_list_free(&keys);
}

void secure_all(struct rerun *rerun, const char *last)
{
    char path[PATH_MAX];
    struct cx_kept kept;
    await_kept(rerun);
    drop_stale_streams(rerun);
    secure_streams(rerun);
    secure_stages(rerun);
    cx_path(path, "%s/" CX_VALUE, last);
    if (last[0] && cx_file_exists(path))
        secure(rerun, path, &kept);
}
