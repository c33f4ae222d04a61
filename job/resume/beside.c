/* Beside an interrupted stage, the lines after a finished one run again in no order with the rest.
 * A note beside.KEY has file, at (where the lines start that have yet to be looked at), and a
 * `line` for each that such lines had appended, and have not repeated so far. */
#include "resume/restore.h"

#include "base/text.h"
#include "format/lent.h"
#include "format/marks.h"
#include "format/stage.h"
#include "watch/watch.h"

#include <string.h>

enum {
    MAX_LINES = 1000
};

static bool is_printed_to_by_stage(const struct rerun *rerun, const char *file)
{
    struct cx_list stages = {0};
    bool is = false;
    cx_carried_list(rerun->dir, CX_CARRIED_STAGE, &stages);
    for (size_t i = 0; i < stages.count && !is; i++) {
        struct cx_stage_note note;
        cx_stage_note_read(rerun->dir, stages.items[i], &note);
        is = strcmp(note.file, file) == 0;
        cx_stage_note_free(&note);
    }
    cx_list_free(&stages);
    return is;
}

static void write_note(const struct cx_kept *kept, size_t at, const struct cx_list *lines)
{
    struct cx_buffer note = {0};
    cx_fields_put(&note, "file", kept->file);
    cx_fields_put_number(&note, "at", (int64_t)at);
    for (size_t i = 0; i < lines->count; i++)
        if (lines->items[i][0])
            cx_fields_put(&note, "line", lines->items[i]);
    cx_carried_write(kept->dir, CX_CARRIED_BESIDE, kept->key, &note, 0);
    cx_buffer_free(&note);
}

bool beside_begin(const struct rerun *rerun, const struct cx_kept *kept)
{
    struct cx_view bytes;
    struct cx_list lines = {0};
    int64_t since = rerun_side_by_side_since(rerun);
    if (since < 0 || is_printed_to_by_stage(rerun, kept->file) || rerun_stream(rerun, kept->key))
        return false;
    cx_view_open(&bytes, kept->file);
    for (size_t at = 0; lines.count < MAX_LINES &&
                        (at = appends_find_opening(rerun, kept->file, at, since)) < bytes.size;
         at++) {
        struct cx_view line = cx_view_first_line(cx_view_from(bytes, at));
        cx_list_printf(&lines, "%.*s", (int)line.size, line.data);
    }
    bool has_lines = lines.count > 0;
    if (has_lines)
        write_note(kept, bytes.size, &lines);
    cx_view_close(&bytes);
    cx_list_free(&lines);
    return has_lines;
}

static bool strike(struct cx_list *lines, struct cx_view line)
{
    for (size_t i = 0; i < lines->count; i++) {
        if (strlen(lines->items[i]) == line.size &&
            memcmp(lines->items[i], line.data, line.size) == 0) {
            lines->items[i][0] = '\0';
            return true;
        }
    }
    return false;
}

static void take_out(const struct rerun *rerun, const struct note *note)
{
    struct cx_kept kept;
    struct cx_view bytes;
    struct cx_list lines = {0};
    struct cx_buffer new = {0};
    size_t at = (size_t)note_number(note, "at");
    cx_kept_name(&kept, rerun->dir, note_text(note, "file"));
    cx_fields_get_all(&note->fields, "line", &lines);
    cx_view_open(&bytes, kept.file);
    for (struct cx_view rest = cx_view_from(bytes, at); rest.size > 0;) {
        struct cx_view line = cx_view_first_line(rest);
        if (!strike(&lines, line))
            cx_buffer_add(&new, line.data, line.size);
        rest = cx_view_from(rest, line.size);
    }
    size_t size = bytes.size;
    cx_view_close(&bytes);
    if (at + new.size == size ||
        (at + new.size < size &&repeats_replace_end(rerun, kept.file, size, at, &new)))
        write_note(&kept, at + new.size, &lines);
    cx_buffer_free(&new);
    cx_list_free(&lines);
}

void beside_settle(const struct rerun *rerun, const struct cx_list *words)
{
    struct notes notes;
    notes_read(&notes, rerun->dir, CX_CARRIED_BESIDE);
    for (size_t i = 0; i < notes.count; i++) {
        const char *file = note_text(&notes.items[i], "file");
        if (!words || rerun_is_named(words, file))
            take_out(rerun, &notes.items[i]);
    }
    notes_free(&notes);
}

void beside_check(const struct rerun *rerun, const struct cx_list *words)
{
    struct cx_list fields = {0};
    struct cx_buffer command = {0};
    if (!cx_carried_exists(rerun->dir, CX_CARRIED_JOB, CX_JOB_SIDE_BY_SIDE) ||
        used_only_shows(rerun, words))
        return;
    first_pass_read(rerun, &fields);
    for (struct naming naming = {0}; command.size == 0 && first_pass_next(&fields, &naming);) {
        struct cx_kept kept;
        if (naming.appends || naming.command != text_hash_command(words->items) ||
            naming.when > rerun->journal.until || !rerun_is_named(words, naming.file))
            continue;
        cx_kept_name(&kept, rerun->dir, naming.file);
        const struct note *stream = rerun_stream(rerun, kept.key);
        const char *stage = stream ? note_text(stream, "stage") : "";
        if (!stage[0] || cx_stage_is_claimed(rerun->attempt_dir, stage) ||
            rerun_stage_began(rerun, stage) + CX_TICK_NS < naming.when || cx_is_lent(&kept) ||
            cx_is_named_as_log(kept.file) || !rerun_is_of_finished_stage(rerun, naming.written))
            continue;
        run_put(&command, words);
        cx_object(
            rerun->attempt_dir,
            "`%.300s` would run again on %.500s, which stage %s has since written. Beside "
            "other stages, that cannot be put back. Move the command into the stage before it, "
            "or give each stage a file of its own, and retry with --fresh.",
            cx_buffer_text(&command), kept.file, stage);
    }
    cx_buffer_free(&command);
    cx_list_free(&fields);
}
