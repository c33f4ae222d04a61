/* What a file held when this attempt began. It is there as an input's original, or has been kept
 * when the script emptied the file. A note rewritten.KEY has `written`, the file's time, and
 * `first`, when the same line first wrote it. */
#include "resume/answers.h"

#include "format/marks.h"

#include <string.h>

int64_t earlier_first_written(const struct cx_kept *kept, int64_t written)
{
    struct cx_list fields = {0};
    cx_carried_read(kept->dir, CX_CARRIED_REWRITTEN, kept->key, &fields);
    if (cx_fields_number(&fields, "written") == written)
        written = cx_fields_number(&fields, "first");
    cx_list_free(&fields);
    return written;
}

void earlier_note_rewriting(const struct earlier *earlier)
{
    struct cx_buffer note = {0};
    int64_t written = rerun_written_at(earlier->kept.file);
    cx_fields_put_number(&note, "written", written);
    cx_fields_put_number(&note, "first", earlier->written);
    if (written >= 0 && written != earlier->written)
        cx_carried_write(earlier->kept.dir, CX_CARRIED_REWRITTEN, earlier->kept.key, &note, 0);
    cx_buffer_free(&note);
}

static bool is_input(const struct earlier *earlier)
{
    return earlier->input.fields.count > 0;
}

bool earlier_find(const struct rerun *rerun, const char *file, struct earlier *earlier)
{
    struct cx_kept noted;
    struct cx_kept *kept = &earlier->kept;
    *earlier = (struct earlier){.written = -1};
    cx_kept_name(kept, rerun->dir, file);
    if (rerun_stream(rerun, kept->key) || cx_is_value_path(file))
        return false;
    memcpy(earlier->input.name, kept->key, sizeof kept->key);
    cx_carried_read(rerun->dir, CX_CARRIED_INPUT, kept->key, &earlier->input.fields);
    cx_carried_path(earlier->copy, rerun->dir,
                    is_input(earlier) ? CX_CARRIED_ORIGINAL : CX_CARRIED_KEPT, kept->key);
    if (is_input(earlier))
        earlier->written = note_number(&earlier->input, "written");
    else if (cx_kept_read(&noted, rerun->dir, kept->key, &earlier->written) < 0)
        return false;
    earlier->written = earlier_first_written(kept, earlier->written);
    return true;
}

void earlier_free(struct earlier *earlier)
{
    cx_list_free(&earlier->input.fields);
}

void earlier_list(const struct rerun *rerun, struct cx_list *files)
{
    static const char *const kinds[] = {CX_CARRIED_INPUT, CX_CARRIED_KEPT_NOTE};
    for (size_t k = 0; k < CX_COUNT(kinds); k++) {
        struct notes notes;
        notes_read(&notes, rerun->dir, kinds[k]);
        for (size_t i = 0; i < notes.count; i++)
            if (k == 0 || !cx_carried_exists(rerun->dir, kinds[0], notes.items[i].name))
                cx_list_add(files, note_text(&notes.items[i], "file"));
        notes_free(&notes);
    }
}

enum doer earlier_doer(const struct rerun *rerun, const struct earlier *earlier)
{
    if (!is_input(earlier))
        return DOER_JOB;
    cx_journal_write(rerun->journal.path, "\n", true);
    return input_doer(rerun, &earlier->input);
}

bool earlier_differs(const struct earlier *earlier)
{
    return original_print(earlier->kept.file) != (is_input(earlier)
                                                      ? note_number(&earlier->input, "print")
                                                      : original_print(earlier->copy));
}

bool earlier_has_grown(const struct rerun *rerun, const struct earlier *earlier)
{
    return is_input(earlier) && input_has_only_grown(rerun, &earlier->input);
}

/* The copy stays, since a command of the same pipeline may still be writing the file. */
static bool put_kept_back(const struct earlier *earlier)
{
    struct cx_view bytes;
    const char *file = earlier->kept.file;
    bool is_small = cx_view_open(&bytes, earlier->copy) == 0 && bytes.size <= CX_COPY_LIMIT;
    bool is_back = (is_small && cx_file_overwrite(file, 0, bytes.data, bytes.size) == 0) ||
                   cx_kept_put_back(&earlier->kept) == 0;
    cx_view_close(&bytes);
    if (is_back)
        cx_file_date(file, earlier->written);
    return is_back;
}

void earlier_put_back(const struct rerun *rerun, const struct earlier *earlier)
{
    const struct note *input = &earlier->input;
    if (!(is_input(earlier) ? original_put_back(rerun, input) && !note_has(input, "more")
                            : put_kept_back(earlier)))
        cx_object(rerun->attempt_dir,
                  "%.500s now has other contents than the job had gone on with, and its files were "
                  "too many or too large to keep. Make the command that writes it a stage, and "
                  "retry with --fresh.",
                  earlier->kept.file);
    repeats_seek_end(earlier->kept.file);
}

bool earlier_put_rows_back(const struct rerun *rerun, const struct earlier *earlier)
{
    struct cx_view before;
    struct cx_view now;
    struct cx_buffer rows = {0};
    cx_view_open(&before, earlier->copy);
    cx_view_open(&now, earlier->kept.file);
    struct cx_view old = before;
    struct cx_view new = now;
    while (old.size > 0 && new.size > 0 &&
           cx_seam_is_like(cx_view_first_line(old), cx_view_first_line(new))) {
        old = cx_view_from(old, cx_view_first_line(old).size);
        new = cx_view_from(new, cx_view_first_line(new).size);
    }
    struct cx_view first = cx_view_part(before, 0, before.size - old.size);
    bool is_due = (old.size == 0 || new.size == 0) && !cx_view_starts_with(now, first) &&
                  !memchr(first.data, '\0', first.size);
    if (is_due) {
        cx_buffer_add(&rows, first.data, first.size);
        cx_buffer_add(&rows, new.data, new.size);
    }
    size_t size = now.size;
    cx_view_close(&now);
    cx_view_close(&before);
    is_due = is_due && repeats_replace_end(rerun, earlier->kept.file, size, 0, &rows);
    cx_buffer_free(&rows);
    return is_due;
}
