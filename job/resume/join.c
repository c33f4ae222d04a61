/* Puts the part of a file from before an interruption in front of the part from after it. */
#include "resume/settle.h"

#include "node/say.h"
#include "resume/inputs.h"

#include <string.h>
#include <unistd.h>

struct cx_view join_up_to_save(const struct rerun *rerun, const struct note *stream,
                               struct cx_view earlier)
{
    bool is_at_save = stream && note_is_of(stream, rerun_resume(rerun)) && !note_has(stream, "log");
    int64_t size = is_at_save ? note_number(stream, "size") : -1;
    if (size >= 0)
        return cx_view_part(earlier, 0, (size_t)size);
    struct cx_view rest = earlier;
    int64_t lines = stream && !note_has(stream, "log") ? note_number(stream, "lines") : -1;
    for (int64_t i = 0; i < lines; i++)
        rest = cx_view_from(rest, cx_view_first_line(rest).size);
    return lines < 0 ? earlier : cx_view_part(earlier, 0, earlier.size - rest.size);
}

int join_ending(const struct rerun *rerun, const struct note *stream, const struct cx_kept *kept,
                const char *file, size_t at)
{
    struct cx_view whole;
    struct cx_view now;
    struct cx_buffer later = {0};
    cx_view_open(&whole, kept->path);
    cx_view_open(&now, file);
    struct cx_view printed = cx_view_from(now, at);
    struct cx_view before = cx_seam_before_ending(
        cx_seam_after(rerun_own_part(rerun, stream, kept, whole), cx_view_part(now, 0, at)),
        &printed);
    cx_buffer_add(&later, printed.data, printed.size);
    cx_view_close(&now);
    int result = later.failed || cx_file_overwrite(file, (off_t)at, before.data, before.size) < 0
                     ? -1
                     : cx_file_overwrite(file, (off_t)(at + before.size), cx_buffer_text(&later),
                                         later.size);
    cx_view_close(&whole);
    cx_buffer_free(&later);
    repeats_seek_end(file);
    return result;
}

/* Appends the later part to what is kept, and notes where in that the file's own start ends. */
static int join_in_kept(const struct rerun *rerun, const struct notes *runs, struct note *run,
                        const struct cx_kept *kept, struct cx_view file)
{
    struct cx_view whole;
    struct cx_buffer new = {0};
    struct cx_buffer messages = {0};
    const struct note *stream = settle_stream_of(rerun, run, kept);
    size_t at = (size_t)note_number(run, "at");
    int64_t size = note_number(run, "size");
    if (cx_view_open(&whole, kept->path) < 0)
        return -1;
    struct cx_view earlier =
        size < 0 ? join_up_to_save(rerun, stream, whole) : cx_view_part(whole, 0, (size_t)size);
    /* The script has gone on after a crash, as with `echo end >>FILE`. */
    if (size < 0 && rerun->resume_path && !settle_is_log(stream, kept->file))
        earlier = cx_view_part(
            earlier, 0, appends_find_opening(rerun, kept->file, at + 1, rerun_saved_at(rerun)));
    struct cx_view missing = cx_seam_after(earlier, cx_view_part(file, 0, at));
    struct cx_view later = cx_view_from(file, at);
    enum cx_restart restart = rerun_restart(rerun, stream);
    int64_t repeated =
        stream && note_has(stream, "log") ? 0 : cx_seam_repeated(missing, later, true, restart);
    bool is_data = !settle_is_log(stream, kept->file);
    size_t replaced = (size_t)cx_seam_replaced(missing, later, repeated, CX_LATER_ALL, restart,
                                               is_data ? NULL : &messages);
    if (is_data && repeated >= 0 && missing.size > 0)
        repeats_check_seam(
            rerun, kept, stream,
            &(struct cx_seam){missing, later, (size_t)repeated, replaced, .restart = restart});
    earlier.size -= replaced;
    missing.size -= replaced;
    if (repeated != CX_SEAM_SHUFFLED)
        later = cx_view_from(later, (size_t)repeated);
    else if (repeats_sieve(rerun, stream, kept->file, missing, later, &new))
        later = (struct cx_view){cx_buffer_text(&new), new.size};
    size = (int64_t)earlier.size;
    int64_t from = size - (int64_t)missing.size;
    cx_view_close(&whole);
    note_set(runs, run, "size", size);
    int result = cx_file_overwrite(kept->path, size, cx_buffer_text(&messages), messages.size);
    if (result == 0)
        result = cx_file_overwrite(kept->path, size + (off_t)messages.size, later.data, later.size);
    cx_buffer_free(&messages);
    cx_buffer_free(&new);
    if (result < 0 || cx_file_sync(kept->path) < 0)
        return -1;
    note_set(runs, run, "from", from);
    return 0;
}

/* In two steps, so that it can be done again from wherever a dying node leaves it. */
int join_parts(const struct rerun *rerun, const struct notes *runs, struct note *run,
               const struct cx_kept *source)
{
    struct cx_view bytes;
    struct cx_kept target = *source;
    int64_t at = note_number(run, "at");
    cx_path(target.file, "%s", note_text(run, "file"));
    cx_view_open(&bytes, target.file);
    int result =
        cx_fields_get(&run->fields, "from") ? 0 : join_in_kept(rerun, runs, run, source, bytes);
    cx_view_close(&bytes);
    if (result < 0 || cx_view_open(&bytes, source->path) < 0)
        return -1;
    bool may_move = at == 0 && bytes.size > CX_COPY_LIMIT && !repeats_seek_end(target.file);
    struct cx_view joined = cx_view_from(bytes, (size_t)note_number(run, "from"));
    if (!may_move || cx_kept_move_back(&target) < 0)
        result = cx_file_overwrite(target.file, at, joined.data, joined.size);
    cx_view_close(&bytes);
    repeats_seek_end(target.file);
    return result < 0 ? -1 : cx_file_sync(target.file);
}

/* Not every file system tells when a file was made. */
static bool is_older_than_job(const struct rerun *rerun, const struct note *stream,
                              const char *file)
{
    int64_t born = cx_file_born(file);
    if (born >= 0)
        return born < rerun->journal.since;
    return stream && note_is(stream, "kind", CX_STREAM_PRINTED) &&
           appends_find_opening(rerun, file, 0, 0) != 0;
}

static void clear_old_name(const struct rerun *rerun, const struct note *stream, const char *file,
                           const char *successor)
{
    int64_t written = rerun_written_at(file);
    bool has_other_rows =
        (!stream || note_has(stream, "append")) &&
        (is_older_than_job(rerun, stream, file) || neighbours_may_share(rerun, NULL, file));
    bool is_put_back = stream && note_is(stream, "kind", CX_STREAM_OWN);
    if (written < 0 || (written >= rerun->journal.until && !is_put_back) ||
        (stream && note_has(stream, "old")) || has_other_rows)
        return;
    cx_say(CX_ROWS_HAVE_MOVED, file, successor);
    /* The script may read it by that name. */
    if (strstr(cx_buffer_text(&rerun->text), cx_path_name(file)))
        cx_file_overwrite(file, 0, "", 0);
    else
        unlink(file);
}

/* Whether a stream's file is the one that a later attempt had moved the first one's rows to. */
static bool is_between(const struct note *one, const struct note *first, struct cx_view joined)
{
    struct cx_view bytes = {0};
    bool is = note_is(one, "program", note_text(first, "program")) &&
              note_is(one, "task", note_text(first, "task")) &&
              note_number(one, "warned") > note_number(first, "warned") &&
              cx_view_open(&bytes, note_text(one, "file")) == 0 && bytes.size > 0 &&
              cx_view_starts_with(joined, bytes);
    cx_view_close(&bytes);
    return is;
}

void join_clear_old_names(const struct rerun *rerun, const struct note *stream,
                          const struct cx_kept *kept, const char *file)
{
    struct cx_view joined;
    const struct notes *streams = &rerun->streams;
    cx_view_open(&joined, file);
    clear_old_name(rerun, stream, kept->file, file);
    for (const struct note *at = streams->items; stream && at < streams->items + streams->count;
         at++)
        if (!note_is(at, "file", file) && is_between(at, stream, joined))
            clear_old_name(rerun, at, note_text(at, "file"), file);
    cx_view_close(&joined);
}

void join_log(const struct cx_kept *kept)
{
    struct cx_view earlier;
    struct cx_view now;
    cx_view_open(&earlier, kept->path);
    cx_view_open(&now, kept->file);
    off_t size = (off_t)earlier.size;
    cx_view_close(&earlier);
    int result = cx_file_overwrite(kept->path, size, now.data, now.size);
    cx_view_close(&now);
    if (result == 0 && cx_view_open(&earlier, kept->path) == 0)
        cx_file_overwrite(kept->file, 0, earlier.data, earlier.size);
    cx_view_close(&earlier);
    repeats_seek_end(kept->file);
}
