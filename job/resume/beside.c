/* Where stages run side by side, the lines after them append their rows again in no order, and
 * among new ones. So each earlier row is taken out once, wherever it comes. A note beside.KEY has
 * file, end (of the earlier rows), at (where those start that have yet to be looked at), and a
 * `line` for each earlier one that has not come again so far. */
#include "resume/answers.h"

#include "base/number.h"
#include "base/text.h"
#include "format/lent.h"
#include "format/marks.h"
#include "format/stage.h"
#include "watch/watch.h"

#include <string.h>

enum {
    MAX_LINES = 20000,
    MAX_COMPARED = 50,
};

bool beside_is_stages_output(const struct rerun *rerun, const char *file)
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

static void write_note(const struct cx_kept *kept, size_t end, size_t at,
                       const struct cx_list *lines)
{
    struct cx_buffer note = {0};
    cx_fields_put(&note, "file", kept->file);
    cx_fields_put_number(&note, "end", (int64_t)end);
    cx_fields_put_number(&note, "at", (int64_t)at);
    for (size_t i = 0; i < lines->count; i++)
        if (lines->items[i][0])
            cx_fields_put(&note, "line", lines->items[i]);
    cx_carried_write(kept->dir, CX_CARRIED_BESIDE, kept->key, &note, 0);
    cx_buffer_free(&note);
}

/* `tee -a` leaves no opening. */
static size_t find_own_start(const struct rerun *rerun, const char *file)
{
    struct cx_list fields = {0};
    struct cx_list teed = {0};
    size_t start = appends_find_opening(rerun, file, 0, 0);
    first_pass_list_teed(rerun, &teed);
    if (cx_list_has(&teed, file))
        first_pass_read(rerun, &fields);
    for (struct naming naming = {0}; first_pass_next(&fields, &naming);)
        if (strcmp(naming.file, file) == 0 && (size_t)naming.size < start)
            start = (size_t)naming.size;
    if (fields.count > 0 && rerun_has_made(rerun, file))
        start = 0;
    cx_list_free(&fields);
    cx_list_free(&teed);
    return start;
}

bool beside_begin(const struct rerun *rerun, const struct cx_kept *kept, size_t end)
{
    struct cx_view bytes;
    struct cx_list lines = {0};
    if (!cx_carried_exists(rerun->dir, CX_CARRIED_JOB, CX_JOB_SIDE_BY_SIDE) ||
        beside_is_stages_output(rerun, kept->file) || rerun_stream(rerun, kept->key) ||
        amended_has_any(rerun))
        return false;
    cx_view_open(&bytes, kept->file);
    struct cx_view rest =
        cx_view_from(cx_view_part(bytes, 0, end), find_own_start(rerun, kept->file));
    bool has_lines =
        rest.size > 0 && rest.data[rest.size - 1] == '\n' && !memchr(rest.data, '\0', rest.size);
    for (struct cx_view line; has_lines && rest.size > 0 && lines.count < MAX_LINES;
         rest = cx_view_from(rest, line.size)) {
        line = cx_view_first_line(rest);
        cx_list_printf(&lines, "%.*s", (int)line.size, line.data);
    }
    if (has_lines && rest.size > 0)
        cx_object(rerun->attempt_dir,
                  "The lines after stages that run side by side would append their rows to %.500s "
                  "again, and those are more than the limit of %d. Move that file away, and retry.",
                  kept->file, MAX_LINES);
    else if (has_lines)
        write_note(kept, end, bytes.size, &lines);
    if (has_lines)
        await_note(rerun, CX_WATCH_BESIDE, "");
    cx_view_close(&bytes);
    cx_list_free(&lines);
    return has_lines;
}

static bool strike(struct cx_list *lines, struct cx_view line)
{
    for (size_t i = 0; i < lines->count; i++) {
        if (lines->items[i][0] == line.data[0] && strlen(lines->items[i]) == line.size &&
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
        write_note(&kept, (size_t)note_number(note, "end"), at + new.size, &lines);
    cx_buffer_free(&new);
    cx_list_free(&lines);
}

/* Another chain may be appending, so rows are taken out only for a command that may read them. */
static bool may_read(const struct cx_list *words, const char *file)
{
    return !cx_is_appending_tee(words->items) && interest_may_read(words->items[0], words, file);
}

void beside_settle(const struct rerun *rerun, const struct cx_list *words)
{
    struct notes notes;
    bool has_lines = false;
    notes_read(&notes, rerun->dir, CX_CARRIED_BESIDE);
    for (size_t i = 0; i < notes.count; i++) {
        const char *file = note_text(&notes.items[i], "file");
        has_lines |= cx_fields_get(&notes.items[i].fields, "line") != NULL;
        if (!words || may_read(words, file))
            take_out(rerun, &notes.items[i]);
    }
    if (notes.count > 0 && !has_lines)
        await_forget(rerun, CX_WATCH_BESIDE, "");
    notes_free(&notes);
}

/* Whether a line after a stage has given other numbers than it first did. */
static bool has_other_rows(const struct rerun *rerun, const struct note *note)
{
    struct cx_view bytes;
    struct cx_list lines = {0};
    struct cx_list fields = {0};
    const char *file = note_text(note, "file");
    size_t end = (size_t)note_number(note, "end");
    bool has = false;
    first_pass_read(rerun, &fields);
    cx_fields_get_all(&fields, "staged", &lines);
    size_t from = lines.count > 0
                      ? appends_find_opening(rerun, file, 0, cx_number(lines.items[0], INT64_MAX))
                      : end;
    cx_list_free(&fields);
    cx_list_free(&lines);
    cx_fields_get_all(&note->fields, "line", &lines);
    cx_view_open(&bytes, file);
    for (size_t i = 0; i < lines.count && i < MAX_COMPARED && !has; i++) {
        struct cx_view line = {lines.items[i], strlen(lines.items[i])};
        struct cx_view rest = cx_view_from(bytes, end);
        if (cx_view_find_line(bytes, line, from) >= end)
            continue;
        for (; rest.size > 0 && !has; rest = cx_view_from(rest, cx_view_first_line(rest).size))
            has = cx_seam_is_like(cx_view_first_line(rest), line);
    }
    cx_view_close(&bytes);
    cx_list_free(&lines);
    return has;
}

void beside_conclude(const struct rerun *rerun)
{
    struct notes notes;
    notes_read(&notes, rerun->dir, CX_CARRIED_BESIDE);
    for (const struct note *note = notes.items; note < notes.items + notes.count; note++)
        if (!skipping_is_possible(rerun) && !rerun_names_attempts(rerun) &&
            !input_is_bookkeeping(rerun, note_text(note, "file")) && has_other_rows(rerun, note))
            cx_carried_object(
                rerun->dir, rerun->attempt_dir,
                "The lines after stages that run side by side have appended other rows "
                "to %.500s than they first did, and both sets are there. Take one out, "
                "put those lines into the stages, and retry with --script.",
                note_text(note, "file"));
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
