/* Takes repeated lines out of a file that a rerun appends to with no spool. The note of appends.c
 * then has at (where the lines start that have yet to be looked at) and tail (a fingerprint of the
 * last earlier line); since, held and shared for a struct sifting; holder, the last command to have
 * had it open; and prints=1 if the last command has, even if that was a skipped stage. */
#include "resume/answers.h"

#include "base/duration.h"
#include "base/proc.h"
#include "format/lent.h"
#include "format/marks.h"
#include "node/sieve.h"
#include "watch/watch.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_PARENTS = 6,
    MAX_TRIES = 20, /* to take lines out while other jobs append */
};

/* Whether a shell above the command's own has the file open, as after `done >>FILE`. */
static bool is_held_above(const char *file)
{
    struct cx_proc_stat process = {.parent = getppid()};
    for (int i = 0; i < MAX_PARENTS && cx_proc_stat(process.parent, &process) == 0; i++)
        if (i > 0 && cx_proc_writes_to(process.pid, file))
            return true;
    return false;
}

/* `words` is the command that is about to run; or NULL. `holder` is the last one to have had the
 * file open, which may be of the same pipeline. */
static void write_note(const struct cx_kept *kept, const struct cx_list *words, size_t from,
                       size_t end, bool is_shared, int64_t holder)
{
    char output[PATH_MAX];
    struct cx_view bytes;
    struct cx_buffer note = {0};
    cx_view_open(&bytes, kept->file);
    cx_fields_put(&note, "file", kept->file);
    cx_fields_put_number(&note, "at", (int64_t)bytes.size);
    cx_fields_put_number(&note, "tail", cx_fingerprint_tail(cx_view_part(bytes, 0, end)));
    cx_view_close(&bytes);
    cx_fields_put_number(&note, "from", (int64_t)from);
    cx_fields_put_number(&note, "end", (int64_t)end);
    bool prints = cx_fd_file(STDOUT_FILENO, output) && strcmp(output, kept->file) == 0;
    cx_fields_put_number(&note, "since", cx_wall_ms() * 1000000);
    bool is_held = (prints && words && !run_stage(words)) || is_held_above(kept->file) ||
                   (words && is_named(words->items[0], "tee") && rerun_is_named(words, kept->file));
    if (is_held)
        holder = getppid();
    is_held |= holder > 0 && kill((pid_t)holder, 0) == 0;
    cx_fields_put_number(&note, "holder", holder);
    cx_fields_put_number(&note, "prints", prints || is_held);
    cx_fields_put_number(&note, "held", is_held);
    cx_fields_put_number(&note, "shared", is_shared);
    cx_carried_write(kept->dir, CX_CARRIED_APPENDS, kept->key, &note, 0);
    cx_buffer_free(&note);
}

/* Whether this job has opened the file for each of these lines, which are at `offset` in it. */
static bool are_own(const struct rerun *rerun, const char *file, struct cx_view lines,
                    size_t offset)
{
    for (size_t at = 0; at < lines.size; at += cx_view_first_line(cx_view_from(lines, at)).size)
        if (appends_find_opening(rerun, file, offset + at, 0) != offset + at)
            return false;
    return true;
}

/* An earlier attempt may have ended among these lines, so only its last ones can be repeated. That
 * is not to be told from the rows of a program that resumes. A few equal lines may be another
 * job's. */
static size_t match_ending(const struct rerun *rerun, const struct cx_kept *kept,
                           struct cx_view whole, size_t from, struct cx_view later)
{
    if (rerun->resume_path || rerun_is_blind(rerun) || rerun_stream(rerun, kept->key))
        return 0;
    if (from == 0 && restarted_has_same_rows(rerun, kept, whole, later))
        return later.size;
    struct cx_view earlier = cx_view_from(whole, from);
    struct cx_view same = cx_seam_appended_again(earlier, later, CX_RESTART_OVER, true);
    bool is_telling = cx_seam_appended_again(earlier, later, CX_RESTART_OVER, false).size > 0;
    return same.size > 0 && (is_telling || are_own(rerun, kept->file, same, whole.size - same.size))
               ? same.size
               : 0;
}

/* Leaves the lines that `earlier` does not have at all. */
static void sift_in_any_order(struct cx_view earlier, struct cx_buffer *lines)
{
    struct cx_sieve sieve;
    struct cx_buffer new = {0};
    cx_sieve_open(&sieve, earlier, false);
    cx_sieve_pass(&sieve, (struct cx_view){lines->data, lines->size}, &new);
    cx_sieve_close(&sieve);
    cx_buffer_free(lines);
    *lines = new;
}

static void object_to_mixed_rows(const struct rerun *rerun, const char *file)
{
    cx_carried_object(rerun->dir, rerun->attempt_dir,
                      "A command has appended to %.500s for the second time. Its new rows cannot "
                      "be taken out from among those of other jobs, so both sets are there. Take "
                      "the later one out, make that command a stage, and retry with --script.",
                      file);
}

/* Returns false if the file has grown meanwhile. */
static bool try_to_take_out(const struct rerun *rerun, const struct note *note,
                            const struct cx_list *words, bool is_sure, bool follows_skip)
{
    struct cx_kept kept;
    struct cx_view bytes;
    struct cx_buffer new = {0};
    size_t at = (size_t)note_number(note, "at");
    size_t from = (size_t)note_number(note, "from");
    size_t end = (size_t)note_number(note, "end");
    size_t turn = skipping_find_start(rerun, note_text(note, "file"), end);
    from = turn > from ? turn : from;
    cx_kept_name(&kept, rerun->dir, note_text(note, "file"));
    if (cx_is_lent(&kept) || cx_carried_exists(rerun->dir, CX_CARRIED_RUN, kept.key) ||
        cx_view_open(&bytes, kept.file) < 0)
        return true;
    size_t size = bytes.size;
    struct cx_view earlier = cx_view_part(bytes, 0, end);
    struct cx_view later = cx_view_from(bytes, at);
    bool is_intact = size >= at && cx_fingerprint_tail(earlier) == note_number(note, "tail");
    size_t ending = is_intact && !is_sure ? match_ending(rerun, &kept, earlier, from, later) : 0;
    bool is_amended = is_intact && appends_check_amended(rerun, &kept, earlier, from, later);
    size_t whole =
        is_intact && is_sure ? appends_find_whole(rerun, kept.file, earlier, from, later) : 0;
    struct sifting sifting = {
        .rerun = rerun,
        .file = kept.file,
        .earlier = earlier,
        .from = whole > 0 ? whole : from,
        .since = note_number(note, "since"),
        .is_held = note_has(note, "held"),
        .may_differ = follows_skip && !await_has(rerun, CX_WATCH_TIDIED, kept.file),
    };
    sifting.is_shared = note_has(note, "shared") || (later.size > 0 && !note_has(note, "prints") &&
                                                     !sift_starts_with_own(&sifting, later));
    if (whole == 0 && is_intact && is_sure && !is_amended && !sift(&sifting, later, &new))
        object_to_mixed_rows(rerun, kept.file);
    from = sifting.from;
    if (is_intact && is_sure && new.size > 0 && appends_may_be_sorted(rerun, kept.file))
        sift_in_any_order(earlier, &new);
    if (ending > 0) {
        cx_buffer_add(&new, later.data + ending, later.size - ending);
        from = end;
    }
    cx_view_close(&bytes);
    bool is_judged = is_intact && (is_sure || ending > 0 || is_amended);
    if (is_judged && at + new.size < size &&
        !repeats_replace_end(rerun, kept.file, size, at, &new) &&
        rerun_size_of(kept.file) != (int64_t)size) {
        cx_buffer_free(&new);
        return false;
    }
    if (is_intact && follows_skip && new.size > 0)
        appends_check_new_lines(rerun, kept.file, &new);
    if (is_judged)
        write_note(&kept, words, from, end, sifting.is_shared, note_number(note, "holder"));
    if (!is_intact)
        cx_carried_remove(rerun->dir, CX_CARRIED_APPENDS, note->name);
    cx_buffer_free(&new);
    return true;
}

void direct_settle(const struct rerun *rerun, const struct note *note, const struct cx_list *words,
                   bool is_sure, bool follows_skip)
{
    bool is_done = false;
    int lock = repeats_lock(rerun, note_text(note, "file"));
    for (int tries = 0; tries < MAX_TRIES && !is_done; tries++)
        is_done = try_to_take_out(rerun, note, words, is_sure, follows_skip);
    cx_fd_close(lock);
    if (!is_done)
        object_to_mixed_rows(rerun, note_text(note, "file"));
}

void direct_begin(const struct cx_kept *kept, size_t end, bool is_shared)
{
    write_note(kept, NULL, 0, end, is_shared, -1);
}

void direct_take_over(const struct rerun *rerun, const char *file, const struct cx_list *words)
{
    char name[PATH_MAX];
    char paths[2][PATH_MAX];
    struct cx_kept kept;
    struct note note = {0};
    cx_kept_name(&kept, rerun->dir, file);
    cx_path(name, "%s.spool", kept.key);
    cx_carried_path(paths[0], rerun->dir, CX_CARRIED_APPENDS, kept.key);
    cx_carried_path(paths[1], rerun->dir, CX_CARRIED_APPENDS, name);
    int lock = await_lock(rerun);
    cx_carried_read(rerun->dir, CX_CARRIED_APPENDS, kept.key, &note.fields);
    if (note_text(&note, "spool")[0] && rename(paths[0], paths[1]) == 0)
        write_note(&kept, words, (size_t)note_number(&note, "from"),
                   (size_t)note_number(&note, "end"), false, -1);
    cx_fd_close(lock);
    cx_list_free(&note.fields);
}
