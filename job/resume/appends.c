/* Until the script comes to where it was interrupted, what it appends with >> it has appended
 * before, also with a builtin such as echo. A note appends.KEY has file, at (where the lines start
 * that have yet to be looked at), from and end (the earlier lines that they may repeat), and tail
 * (a fingerprint of the last of those). It has since, held and shared for a struct sifting, and
 * prints=1 if the last command has had the file as its output, even if that was a skipped stage. */
#include "resume/answers.h"

#include "base/duration.h"
#include "base/proc.h"
#include "base/text.h"
#include "core/readers.h"
#include "format/lent.h"
#include "format/marks.h"
#include "format/stage.h"
#include "node/sieve.h"
#include "watch/watch.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_OPENINGS = 200, /* that are tried for some bytes */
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

void appends_prepare(const struct rerun *rerun)
{
    struct cx_list files = {0};
    first_pass_list_opened(rerun, &files);
    first_pass_list_teed(rerun, &files);
    for (size_t i = 0; i < files.count; i++) {
        struct cx_view bytes;
        struct cx_buffer found = {0};
        if (cx_is_named_as_log(files.items[i]) || cx_view_open(&bytes, files.items[i]) < 0)
            continue;
        cx_fields_put_number(&found, "size", (int64_t)bytes.size);
        cx_fields_put_number(&found, "tail", cx_fingerprint_tail(bytes));
        await_append(rerun, CX_WATCH_FOUND, files.items[i], &found);
        await_name(rerun, files.items[i]);
        cx_buffer_free(&found);
        cx_view_close(&bytes);
    }
    cx_list_free(&files);
}

/* The size that this attempt found a file with, if it has only been appended to since; or 0. */
static size_t find_start_size(const struct rerun *rerun, const char *file)
{
    struct cx_view bytes;
    struct cx_list found = {0};
    await_read(rerun, CX_WATCH_FOUND, file, &found);
    size_t size = (size_t)cx_fields_number(&found, "size");
    cx_view_open(&bytes, file);
    bool has_grown = size < bytes.size && cx_fingerprint_tail(cx_view_part(bytes, 0, size)) ==
                                              cx_fields_number(&found, "tail");
    cx_view_close(&bytes);
    cx_list_free(&found);
    return has_grown ? size : 0;
}

static bool is_written_in_break(const struct rerun *rerun, const struct stat *status)
{
    struct cx_list breaks = {0};
    cx_carried_read(rerun->dir, CX_CARRIED_JOB, CX_JOB_BREAKS, &breaks);
    bool is = amended_is_in_break(&breaks, cx_nanoseconds(status->st_mtim));
    cx_list_free(&breaks);
    return is;
}

void appends_begin(const struct rerun *rerun, const char *file)
{
    struct cx_kept kept;
    struct stat status;
    cx_kept_name(&kept, rerun->dir, file);
    if (cx_is_lent(&kept))
        return;
    await_note(rerun, CX_WATCH_SEEN, file);
    if (stat(file, &status) < 0 || cx_is_named_as_log(file) || rerun_is_save(rerun, file))
        return;
    bool is_earlier = cx_journal_is_earlier(&rerun->journal, &status);
    size_t size = is_earlier ? (size_t)status.st_size : find_start_size(rerun, file);
    if (size == 0)
        return;
    int64_t disputed = rerun_noted_at(rerun, CX_CARRIED_DISPUTED, kept.key);
    if (is_earlier && disputed >= 0 && cx_nanoseconds(status.st_mtim) > disputed)
        await_note(rerun, CX_WATCH_TIDIED, file);
    await_name(rerun, cx_path_name(file));
    if (beside_begin(rerun, &kept) ||
        cx_carried_exists(rerun->dir, CX_CARRIED_JOB, CX_JOB_CAUGHT_UP))
        return;
    size_t end = repeats_note_end(rerun, &kept, size);
    bool is_shared = !is_earlier || is_written_in_break(rerun, &status);
    if (disputed >= 0 || !diverted_begin(rerun, &kept, end))
        write_note(&kept, NULL, 0, end, is_shared, -1);
    await_name(rerun, "stage");
}

size_t appends_find_opening_until(const struct rerun *rerun, const char *file, size_t offset,
                                  int64_t since, int64_t until)
{
    char path[PATH_MAX];
    struct stat status;
    struct cx_view bytes;
    size_t first = SIZE_MAX;
    if (stat(file, &status) < 0)
        return first;
    cx_path(path, "%s/" CX_WATCH_OPENINGS, rerun->attempt_dir);
    cx_view_open(&bytes, path);
    for (size_t at = 0; at + sizeof(struct cx_opening) <= bytes.size;
         at += sizeof(struct cx_opening)) {
        struct cx_opening one;
        memcpy(&one, bytes.data + at, sizeof one);
        if (one.inode == status.st_ino && one.size >= offset && one.size < first &&
            one.when > since && one.when < until)
            first = one.size;
    }
    cx_view_close(&bytes);
    return first;
}

size_t appends_find_opening(const struct rerun *rerun, const char *file, size_t offset,
                            int64_t since)
{
    return appends_find_opening_until(rerun, file, offset, since, rerun->journal.until);
}

bool appends_was_opened(const struct rerun *rerun, const char *file, int64_t since)
{
    return appends_find_opening_until(rerun, file, 0, since, INT64_MAX) != SIZE_MAX;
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

size_t appends_find_whole(const struct rerun *rerun, const char *file, struct cx_view earlier,
                          size_t from, struct cx_view later)
{
    bool is_text = later.size == 0 ||
                   (later.data[later.size - 1] == '\n' && !memchr(later.data, '\0', later.size));
    /* The rest of a line that another command has begun. */
    if (later.size > 0 && from > 0 && from < earlier.size && earlier.data[from - 1] != '\n' &&
        cx_view_starts_with(cx_view_from(earlier, from), later))
        return from + later.size;
    for (int tries = 0; !is_text && tries < MAX_OPENINGS && from < earlier.size; tries++) {
        if (cx_view_starts_with(cx_view_from(earlier, from), later))
            return from + later.size;
        from = appends_find_opening(rerun, file, from + 1, 0);
    }
    return 0;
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

static bool may_be_sorted(const struct rerun *rerun, const char *file)
{
    const struct syntax *script = &rerun->script;
    for (const struct node *node = script->nodes; node < script->nodes + script->count; node++)
        for (size_t i = 1; i < node->words.count && strcmp(syntax_name(node), "sort") == 0; i++)
            if (strchr(node->words.items[i], EXPANSION) ||
                strcmp(cx_path_name(node->words.items[i]), cx_path_name(file)) == 0)
                return true;
    return false;
}

/* Leaves the lines that `earlier` does not have at all. */
static void sift_in_any_order(struct cx_view earlier, struct cx_buffer *lines)
{
    struct cx_sieve sieve;
    struct cx_buffer new = {0};
    cx_sieve_open(&sieve, earlier);
    cx_sieve_pass(&sieve, (struct cx_view){lines->data, lines->size}, &new);
    cx_sieve_close(&sieve);
    cx_buffer_free(lines);
    *lines = new;
}

static bool has_rows_of_these_lines(const struct rerun *rerun, const char *file, size_t size)
{
    struct lines lines;
    lines_find(rerun, &lines);
    return appends_find_opening_until(rerun, file, 0, lines.from, lines.to) < size &&
           !await_has(rerun, CX_WATCH_TIDIED, file);
}

static void check_new_lines(const struct rerun *rerun, const char *file,
                            const struct cx_buffer *new)
{
    struct cx_buffer command = {0};
    if (first_answers_find_astray(rerun, &command))
        cx_carried_object(
            rerun->dir, rerun->attempt_dir,
            "`%.300s` has run again and given another answer, so %.500s has new "
            "lines at its end. Make that command a stage too, and retry with --fresh.",
            cx_buffer_text(&command), file);
    else if (memchr(new->data, '\0', new->size))
        cx_carried_object(rerun->dir, rerun->attempt_dir,
                          "The script has appended to %.500s for the second time, and other bytes "
                          "than before. Make that command a stage too, take this job's parts out "
                          "of that file, and retry with --fresh.",
                          file);
    cx_buffer_free(&command);
}

/* Returns whether it has stopped the job, for new rows that ought to replace the earlier ones. */
static bool check_amended(const struct rerun *rerun, const struct cx_kept *kept,
                          struct cx_view earlier, size_t from, struct cx_view later)
{
    struct cx_buffer command = {0};
    const char *file = kept->file;
    /* A command that had failed may now print more. */
    bool goes_on = cx_carried_exists(rerun->dir, CX_CARRIED_JOB, CX_JOB_LAST_COMMAND) &&
                   (cx_view_starts_with(later, cx_view_from(earlier, from)) ||
                    await_has(rerun, CX_WATCH_MENDED, file));
    bool is_in_doubt = later.size > 0 && !goes_on && !input_is_bookkeeping(file) &&
                       !rerun_names_attempts(rerun) && amended_find_in_lines(rerun, &command) &&
                       !memmem(earlier.data, earlier.size, later.data, later.size) &&
                       has_rows_of_these_lines(rerun, file, earlier.size);
    if (is_in_doubt)
        cx_object(rerun->attempt_dir,
                  "The retry has changed %s, and the script now gives other rows than it had "
                  "appended to %.500s. Move that file away, or take this job's rows out of it, and "
                  "retry. Finished stages do not run again for that.",
                  cx_buffer_text(&command), file);
    if (is_in_doubt)
        cx_carried_write(rerun->dir, CX_CARRIED_DISPUTED, kept->key, &(struct cx_buffer){0}, 0);
    cx_buffer_free(&command);
    return is_in_doubt;
}

static void object_to_mixed_rows(const struct rerun *rerun, const char *file)
{
    cx_carried_object(
        rerun->dir, rerun->attempt_dir,
        "A command has appended to %.500s for the second time. Its new rows cannot be taken "
        "out from among those of other jobs, so both sets are there. Take the later one out, make "
        "that command a stage, "
        "and retry with --script.",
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
    cx_kept_name(&kept, rerun->dir, note_text(note, "file"));
    if (cx_is_lent(&kept) || cx_carried_exists(rerun->dir, CX_CARRIED_RUN, kept.key) ||
        cx_view_open(&bytes, kept.file) < 0)
        return true;
    size_t size = bytes.size;
    struct cx_view earlier = cx_view_part(bytes, 0, end);
    struct cx_view later = cx_view_from(bytes, at);
    bool is_intact = size >= at && cx_fingerprint_tail(earlier) == note_number(note, "tail");
    size_t ending = is_intact && !is_sure ? match_ending(rerun, &kept, earlier, from, later) : 0;
    bool is_amended = is_intact && check_amended(rerun, &kept, earlier, from, later);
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
    if (is_intact && is_sure && new.size > 0 && may_be_sorted(rerun, kept.file))
        sift_in_any_order(earlier, &new);
    if (ending > 0) {
        cx_buffer_add(&new, later.data + ending, later.size - ending);
        from = end;
    }
    cx_view_close(&bytes);
    bool is_judged = is_intact && (is_sure || ending > 0 || is_amended);
    if (is_judged && at + new.size < size && !repeats_replace_end(kept.file, size, at, &new) &&
        rerun_size_of(kept.file) != (int64_t)size) {
        cx_buffer_free(&new);
        return false;
    }
    if (is_intact && follows_skip && new.size > 0)
        check_new_lines(rerun, kept.file, &new);
    if (is_judged)
        write_note(&kept, words, from, end, sifting.is_shared, note_number(note, "holder"));
    if (!is_intact)
        cx_carried_remove(rerun->dir, CX_CARRIED_APPENDS, note->name);
    cx_buffer_free(&new);
    return true;
}

static bool has_spool(const struct note *note)
{
    return note_text(note, "spool")[0];
}

static void settle_spool(const struct rerun *rerun, const struct note *note,
                         const struct cx_list *words, bool is_sure, bool follows_skip)
{
    struct lines lines;
    struct cx_buffer new = {0};
    const char *file = note_text(note, "file");
    lines_find(rerun, &lines);
    struct sifting sifting = {.rerun = rerun,
                              .file = file,
                              .from = (size_t)note_number(note, "from"),
                              .is_certain = is_sure && !lines.were_cut,
                              .may_differ = follows_skip};
    bool is_last =
        !words || run_stage(words) || rerun_is_named(words, file) || !rerun_is_repeating(rerun);
    diverted_settle(rerun, note, is_last, &sifting, &new);
    if (follows_skip && new.size > 0)
        check_new_lines(rerun, file, &new);
    cx_buffer_free(&new);
}

/* With `is_sure`, an earlier attempt has run all the lines so far. With `follows_skip`, they have
 * timed or counted something after a skipped stage, which only their first run had right. */
static void take_out_repeated(const struct rerun *rerun, const struct note *note,
                              const struct cx_list *words, bool is_sure, bool follows_skip)
{
    if (has_spool(note)) {
        settle_spool(rerun, note, words, is_sure, follows_skip);
        return;
    }
    bool is_done = false;
    int lock = repeats_lock(rerun, note_text(note, "file"));
    for (int tries = 0; tries < MAX_TRIES && !is_done; tries++)
        is_done = try_to_take_out(rerun, note, words, is_sure, follows_skip);
    cx_fd_close(lock);
    if (!is_done)
        object_to_mixed_rows(rerun, note_text(note, "file"));
}

void appends_settle(const struct rerun *rerun, const struct cx_list *words)
{
    char owner[CX_OWNER_LIMIT + 1];
    struct notes notes;
    struct cx_stage_note began;
    rerun_owner_of(words, owner);
    cx_stage_note_read(rerun->dir, owner, &began);
    bool is_stage = run_stage(words);
    /* xargs has yet to fill in the name. */
    bool is_named = is_stage && (began.first_began > 0 || !run_is_runner(words->items[0]) ||
                                 !rerun_has_stages_ahead(rerun));
    bool was_reached =
        !is_named || (began.first_began > 0 && began.first_began < rerun->journal.until);
    bool is_behind = is_named ? cx_stage_state(rerun->dir, owner) == CX_STAGE_FINISHED
                              : rerun_has_stages_ahead(rerun);
    cx_stage_note_free(&began);
    if (!is_behind)
        cx_carried_write(rerun->dir, CX_CARRIED_JOB, CX_JOB_CAUGHT_UP, &(struct cx_buffer){0}, 0);
    notes_read(&notes, rerun->dir, CX_CARRIED_APPENDS);
    for (size_t i = 0; i < notes.count; i++) {
        const char *key = notes.items[i].name;
        const char *file = note_text(&notes.items[i], "file");
        struct reader next = {.words = *words, .path = words->items[0], .cwd = (char *)"."};
        bool follows_skip = is_stage && used_is_repeating(rerun) && !rerun_names_attempts(rerun) &&
                            !rerun_is_named(words, file) &&
                            !interest_has_name(&next, cx_path_name(file));
        take_out_repeated(rerun, &notes.items[i], words, was_reached, follows_skip);
        if (!has_spool(&notes.items[i]) && (!is_behind || (!is_stage && rerun_stream(rerun, key))))
            cx_carried_remove(rerun->dir, CX_CARRIED_APPENDS, key);
    }
    notes_free(&notes);
}

/* Whether an earlier attempt has come to this command, on its way to the first work. */
static bool is_above_work(const struct rerun *rerun, const struct cx_list *words)
{
    struct cx_list fields = {0};
    first_pass_read(rerun, &fields);
    bool is =
        lines_lead_to_work(rerun) && (strcmp(words->items[0], "<") == 0 ||
                                      first_pass_count(&fields, text_hash_command(words->items), 0,
                                                       rerun_last_start(rerun) + CX_TICK_NS) > 0);
    cx_list_free(&fields);
    return is;
}

void appends_settle_named(const struct rerun *rerun, const struct cx_list *words)
{
    struct notes notes;
    notes_read(&notes, rerun->dir, CX_CARRIED_APPENDS);
    bool is_above = words && notes.count > 0 && is_above_work(rerun, words);
    for (size_t i = 0; i < notes.count; i++) {
        struct stat status;
        const char *file = note_text(&notes.items[i], "file");
        const char *name = cx_path_name(file);
        bool is_named = !words;
        for (size_t k = 1; words && k < words->count; k++)
            is_named |= strcmp(cx_path_name(words->items[k]), name) == 0;
        bool follows_skip = words && used_is_repeating(rerun);
        if (is_named || is_above || follows_skip || has_spool(&notes.items[i]))
            take_out_repeated(rerun, &notes.items[i], words, follows_skip || is_above,
                              follows_skip && !rerun_names_attempts(rerun));
        /* Otherwise other jobs write there too. */
        if (is_named && follows_skip && stat(file, &status) == 0 &&
            status.st_size == note_number(&notes.items[i], "end"))
            used_lend_start(rerun, words, file);
    }
    notes_free(&notes);
}

void appends_settle_spools(const struct rerun *rerun)
{
    struct notes notes;
    int lock = await_lock(rerun);
    notes_read(&notes, rerun->dir, CX_CARRIED_APPENDS);
    bool follows_skip = notes.count > 0 && used_is_repeating(rerun);
    for (size_t i = 0; i < notes.count; i++)
        if (has_spool(&notes.items[i]))
            settle_spool(rerun, &notes.items[i], NULL, follows_skip,
                         follows_skip && !rerun_names_attempts(rerun));
    notes_free(&notes);
    cx_fd_close(lock);
}

void appends_stop_diverting(const struct rerun *rerun, const char *file)
{
    if (!await_has(rerun, CX_WATCH_DIVERTED, file))
        return;
    appends_settle_spools(rerun);
    await_forget(rerun, CX_WATCH_DIVERTED, file);
}

void appends_begin_direct(const struct rerun *rerun, const char *file, const struct cx_list *words)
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
    if (has_spool(&note) && rename(paths[0], paths[1]) == 0)
        write_note(&kept, words, (size_t)note_number(&note, "from"),
                   (size_t)note_number(&note, "end"), false, -1);
    cx_fd_close(lock);
    cx_list_free(&note.fields);
}
