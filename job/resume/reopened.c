/* A program that opens its file anew for each row is not seen to write it. It appends some rows
 * again if it goes back to an older save, had gone on after its last one, or starts over after a
 * failure. A note reopened.KEY has file, node, pid, at (the file's size when the program started
 * again), tail (a fingerprint of its end then) unsure, and restart. */
#include "resume/inputs.h"

#include "core/readers.h"

#include <sys/param.h>

void reopened_note(const struct rerun *rerun, pid_t pid, const char *file, enum cx_restart restart,
                   bool is_sure)
{
    struct cx_kept kept;
    struct cx_view bytes;
    struct cx_buffer note = {0};
    cx_kept_name(&kept, rerun->dir, file);
    cx_view_open(&bytes, file);
    cx_fields_put(&note, "file", file);
    cx_fields_put(&note, "node", rerun_own_node());
    cx_fields_put_number(&note, "pid", pid);
    cx_fields_put_number(&note, "at", (int64_t)bytes.size);
    cx_fields_put_number(&note, "tail", cx_fingerprint_tail(bytes));
    cx_fields_put_number(&note, "unsure", !is_sure);
    cx_fields_put_number(&note, "restart", restart);
    cx_carried_write(rerun->dir, CX_CARRIED_REOPENED, kept.key, &note, 0);
    await_end(rerun, pid);
    cx_view_close(&bytes);
    cx_buffer_free(&note);
}

/* The program may empty it as it starts, to write a header. */
static void keep_if_numbered(const struct rerun *rerun, pid_t pid, const struct cx_kept *kept)
{
    struct cx_view bytes;
    cx_view_open(&bytes, kept->file);
    struct cx_view start = bytes;
    for (int i = 0; i < 2; i++)
        start.size -= cx_view_last_line(start).size;
    bool is_numbered = cx_seam_starts_later(bytes, cx_view_from(bytes, start.size));
    cx_view_close(&bytes);
    if (!is_numbered || cx_file_exists(kept->path) || cx_kept_make(kept, CX_KEEP_IF_SMALL) < 0)
        return;
    cx_kept_note_writer(kept, pid);
    settle_later(rerun, pid, FILE_JOIN_IF_LATER, kept, kept->file, 0);
}

void reopened_begin(const struct rerun *rerun, pid_t pid, const char *path,
                    const struct cx_list *words)
{
    struct cx_list saves = {0};
    struct reader reader = {.words = *words, .path = (char *)path, .cwd = (char *)"."};
    bool is_periodic = false;
    int64_t saved = rerun_owners_save(rerun, words, &is_periodic);
    if (saved >= 0 || interest_appends(&reader))
        cx_carried_read(rerun->dir, CX_CARRIED_JOB, CX_JOB_SAVES, &saves);
    for (size_t i = 0; i < saves.count; i++) {
        struct cx_kept kept;
        const char *file = cx_field_value(saves.items[i], "file");
        file = file ? file : cx_field_value(saves.items[i], "early");
        int64_t written = file ? rerun_written_at(file) : -1;
        if (written < 0 || written >= rerun->journal.until)
            continue;
        cx_kept_name(&kept, rerun->dir, file);
        if (cx_is_named_as_log(file) || rerun_is_save(rerun, file) ||
            rerun_stream(rerun, kept.key) ||
            cx_carried_exists(rerun->dir, CX_CARRIED_RUN, kept.key) ||
            rerun_is_for_stage(rerun, &kept) || await_has(rerun, CX_WATCH_PART, file) ||
            !(rerun_is_named(words, file) || interest_has_name(&reader, cx_path_name(file))))
            continue;
        /* What a shell appends is left to appends.c. */
        bool is_late =
            written >= MAX(saved, rerun_last_start(rerun)) && !appends_was_opened(rerun, file, 0);
        if (is_periodic ? written >= saved : is_late) {
            if (neighbours_may_share(rerun, &reader, file))
                neighbours_note_table(rerun, file);
            read_back_note(rerun, words, file);
            reopened_note(rerun, pid, file, is_periodic ? CX_RESTART_OLDER : CX_RESTART_LATE, true);
        }
        if (saved >= 0)
            keep_if_numbered(rerun, pid, &kept);
    }
    cx_list_free(&saves);
}

void reopened_end(const struct rerun *rerun, pid_t pid)
{
    struct notes notes;
    notes_read(&notes, rerun->dir, CX_CARRIED_REOPENED);
    for (size_t i = 0; i < notes.count; i++) {
        struct cx_kept kept;
        struct cx_view bytes;
        const struct note *note = &notes.items[i];
        size_t at = (size_t)note_number(note, "at");
        if (pid > 0 &&
            (note_number(note, "pid") != pid || !note_is(note, "node", rerun_own_node())))
            continue;
        cx_kept_name(&kept, rerun->dir, note_text(note, "file"));
        cx_view_open(&bytes, kept.file);
        bool has_grown = bytes.size > at && cx_fingerprint_tail(cx_view_part(bytes, 0, at)) ==
                                                note_number(note, "tail");
        cx_view_close(&bytes);
        enum cx_restart restart = (enum cx_restart)note_number(note, "restart");
        if (has_grown && restart == CX_RESTART_UNEVEN)
            repeats_remove_of_ranks(rerun, kept.file, at, !note_has(note, "unsure"));
        else if (has_grown)
            repeats_remove(rerun, &kept, NULL, at,
                           restart == CX_RESTART_LATE ? restart : CX_RESTART_OLDER,
                           !note_has(note, "unsure"));
        cx_carried_remove(rerun->dir, CX_CARRIED_REOPENED, note->name);
    }
    notes_free(&notes);
}
