/* A file whose parts nothing can join, as when its own program has emptied it. */
#include "resume/settle.h"

#include "format/marks.h"
#include "format/stage.h"
#include "resume/inputs.h"

#include <string.h>

/* Nothing has printed there in this attempt, so its program has been given another file. Of a
 * driver's files, only a temporary one is known to be read. */
static bool is_left_behind(const struct rerun *rerun, const struct cx_kept *kept,
                           const struct note *stream)
{
    if (!stream || note_has(stream, "taken") ||
        rerun_written_at(kept->file) >= rerun->journal.until)
        return false;
    if (note_has(stream, "driven"))
        return strstr(cx_path_name(kept->file), "tmp");
    return !note_has(stream, "settled") && !note_has(stream, "finished") &&
           !note_has(stream, "old") && !rerun_names_attempts(rerun);
}

void losses_object_to_new_name(const struct rerun *rerun, const struct note *stream,
                               const struct cx_kept *kept)
{
    cx_object(rerun->attempt_dir,
              "Before the interruption, `%.300s` wrote to %.500s. It now has another file, which "
              "lacks that part. The part is kept as %.500s. Give the file the same name in every "
              "attempt, as in $CLUSTRIX_DIR, and retry with --fresh.",
              note_text(stream, "program"), kept->file,
              cx_file_exists(kept->path) ? kept->path : kept->file);
}

/* All goes back to where the interruption had left it, so that a mended script can go on. */
static void object_to_loss(const struct rerun *rerun, const struct cx_kept *kept,
                           const struct note *stream)
{
    const char *stage = stream ? note_text(stream, "stage") : "";
    /* Such a state cannot be taken back, so a retry would lack the rows of this attempt. */
    if (stream && note_is(stream, "save", CX_SAVE_OWN) && !is_left_behind(rerun, kept, stream) &&
        cx_file_exists(kept->file)) {
        cx_carried_object(
            rerun->dir, rerun->attempt_dir,
            "%.500s has lost the part that `%.300s` wrote before the interruption, which is kept "
            "as %.500s. Join the two, have the program append when it resumes, and retry with "
            "--script. For a file from each attempt, put $CLUSTRIX_ATTEMPT into its name.",
            kept->file, note_text(stream, "program"), kept->path);
        return;
    }
    if (is_left_behind(rerun, kept, stream) && !note_has(stream, "driven"))
        losses_object_to_new_name(rerun, stream, kept);
    else
        cx_object(
            rerun->attempt_dir,
            "%.500s has lost the part that %s%.300s%s wrote before the interruption, which is kept "
            "as %.500s. When the job resumes, append to that file, and do not empty it. Under make "
            "or another driver, make the program a stage, inside its rule.",
            kept->file, stream ? "`" : "", stream ? note_text(stream, "program") : "the job",
            stream ? "`" : "", kept->path);
    cx_carried_write(rerun->dir, CX_CARRIED_LOST, kept->key, &(struct cx_buffer){0},
                     CX_FILE_DURABLE);
    if (stage[0])
        cx_stage_reopen(rerun->dir, stage);
    cx_checkpoints_void(rerun->dir, stage, rerun->journal.until);
}

/* Whether a trap has copied a program's first rows to the file that held these bytes. */
static bool is_copy_of_taken(const struct rerun *rerun, struct cx_view bytes)
{
    for (size_t i = 0; i < rerun->streams.count; i++) {
        const struct note *stream = &rerun->streams.items[i];
        if (note_has(stream, "taken") && !note_has(stream, "log") && !note_has(stream, "settled") &&
            note_number(stream, "print") == (int64_t)cx_fingerprint(bytes))
            return true;
    }
    return false;
}

static bool has_lost_part(const struct rerun *rerun, const struct cx_kept *kept,
                          const struct note *stream)
{
    struct cx_view whole;
    struct cx_view now;
    cx_view_open(&whole, kept->path);
    bool exists = cx_view_open(&now, is_left_behind(rerun, kept, stream) ? "" : kept->file) == 0;
    bool is_printed =
        stream ? note_is(stream, "kind", CX_STREAM_PRINTED) : is_copy_of_taken(rerun, whole);
    /* A program that starts its log anew does not write it again. */
    bool is_own_log =
        stream && cx_is_named_as_log(kept->file) && whole.size > 0 && !strchr("{[<", whole.data[0]);
    bool is_lost =
        cx_seam_is_lost(join_up_to_save(rerun, stream, whole), now, is_printed || is_own_log);
    cx_view_close(&whole);
    cx_view_close(&now);
    /* The script may have used up a file that it has not seen printed, or a trap taken it away. */
    return is_lost && (exists || (stream && is_printed && !note_has(stream, "taken")) ||
                       (stream && note_has(stream, "apart") && local_files_is_data(rerun, stream)));
}

void losses_check(struct rerun *rerun, const struct cx_kept *kept)
{
    const struct note *stream = rerun_stream(rerun, kept->key);
    bool starts_over = stream && !rerun_resumes(rerun, stream);
    if (cx_file_exists(kept->path) && !starts_over && has_lost_part(rerun, kept, stream)) {
        bool is_left = is_left_behind(rerun, kept, stream);
        if (!settle_is_log(stream, kept->file) || (is_left && local_files_is_staged(stream))) {
            object_to_loss(rerun, kept, stream);
            return;
        }
        if (stream && !is_left && cx_file_exists(kept->file))
            join_log(kept);
    }
    settle_note_done(rerun, kept);
}

bool losses_has_skipped_rows(const struct rerun *rerun, const struct cx_kept *kept)
{
    struct cx_view earlier;
    struct cx_view now;
    struct cx_list fields = {0};
    int64_t start = rerun_last_start(rerun);
    bool has = false;
    if (input_is_bookkeeping(rerun, kept->file) || rerun_names_attempts(rerun) ||
        amended_has_any(rerun) || rerun_size_of(kept->file) == 0)
        return false;
    cx_view_open(&earlier, kept->path);
    cx_view_open(&now, kept->file);
    first_pass_read(rerun, &fields);
    for (struct turn turn = {0}; !has && first_pass_next_turn(&fields, &turn);) {
        if (turn.after > start + CX_TICK_NS || await_has_command(rerun, turn.command))
            continue;
        size_t at = appends_find_opening_until(rerun, kept->file, 0, turn.before, turn.after);
        struct cx_view row = cx_view_first_line(cx_view_from(earlier, at));
        has = row.size > 0 && cx_view_find_line(now, row, 0) == now.size;
    }
    cx_list_free(&fields);
    cx_view_close(&earlier);
    cx_view_close(&now);
    if (has)
        cx_carried_object(rerun->dir, rerun->attempt_dir,
                          "The script has emptied %.500s, and then left out work that was done, so "
                          "the rows of that are missing. They are kept in %.500s. Make each turn's "
                          "work a stage, in place of the test that skips it, and retry with "
                          "--script.",
                          kept->file, kept->path);
    return has;
}
