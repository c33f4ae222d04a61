/* Until the script comes to where it was interrupted, what it appends with >> it has appended
 * before, also with a builtin such as echo. A note appends.KEY on each such file has file, and from
 * and end: the earlier lines that may yet come again. The rest is as diverted.c or direct.c says.
 */
#include "resume/answers.h"

#include "base/text.h"
#include "core/readers.h"
#include "format/lent.h"
#include "format/marks.h"
#include "format/stage.h"
#include "watch/watch.h"

#include <string.h>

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

#define IN_STAGE "stage"

static bool awaits_program_of_stage(const struct rerun *rerun)
{
    for (size_t i = 0; i < rerun->programs.count; i++)
        if (note_text(&rerun->programs.items[i], "stage")[0] &&
            rerun_finish_of(rerun, &rerun->programs.items[i]) < 0)
            return !await_has(rerun, CX_WATCH_REACHED, IN_STAGE);
    return false;
}

/* Of chains that run side by side, one may have caught up while another still repeats itself. */
static bool has_chain_behind(const struct rerun *rerun, const char *own)
{
    struct cx_list open = {0};
    bool has = false;
    if (cx_carried_exists(rerun->dir, CX_CARRIED_JOB, CX_JOB_SIDE_BY_SIDE))
        cx_carried_list(rerun->dir, CX_CARRIED_OPEN, &open);
    for (size_t i = 0; i < open.count && !has; i++)
        has = strcmp(open.items[i], own) != 0 && !strchr(open.items[i], CX_STAGE_JOINT) &&
              !cx_stage_is_claimed(rerun->attempt_dir, open.items[i]);
    cx_list_free(&open);
    return has;
}

static void begin(const struct rerun *rerun, const char *file)
{
    struct cx_kept kept;
    struct stat status;
    cx_kept_name(&kept, rerun->dir, file);
    if (stat(file, &status) < 0 || cx_is_named_as_log(file) || rerun_is_save(rerun, file) ||
        parts_have(rerun, file))
        return;
    bool is_earlier = cx_journal_is_earlier(&rerun->journal, &status);
    size_t size = is_earlier ? (size_t)status.st_size : find_start_size(rerun, file);
    if (size == 0)
        return;
    int64_t disputed = rerun_noted_at(rerun, CX_CARRIED_DISPUTED, kept.key);
    if (is_earlier && disputed >= 0 && cx_nanoseconds(status.st_mtim) > disputed)
        await_note(rerun, CX_WATCH_TIDIED, file);
    await_name(rerun, cx_path_name(file));
    bool is_caught_up = !rerun_is_repeating(rerun);
    if (beside_begin(rerun, &kept, size) ||
        (is_caught_up &&
         !(is_earlier && (awaits_program_of_stage(rerun) || has_chain_behind(rerun, "")))))
        return;
    size_t end = repeats_note_end(rerun, &kept, size);
    bool is_shared = !is_earlier || is_written_in_break(rerun, &status);
    bool must_be_direct =
        (disputed >= 0 || amended_has_any(rerun)) && !neighbours_may_append(rerun, file);
    if (is_caught_up || must_be_direct || !diverted_begin(rerun, &kept, end))
        direct_begin(&kept, end, is_shared);
    await_name(rerun, "stage");
}

/* A shell that finds the file seen appends at once, so that comes last. */
void appends_begin(const struct rerun *rerun, const char *file)
{
    struct cx_kept kept;
    cx_kept_name(&kept, rerun->dir, file);
    int lock = await_lock(rerun);
    if (!cx_is_lent(&kept) && !await_has(rerun, CX_WATCH_SEEN, file)) {
        begin(rerun, file);
        await_note(rerun, CX_WATCH_SEEN, file);
    }
    cx_fd_close(lock);
}

bool appends_may_be_sorted(const struct rerun *rerun, const char *file)
{
    const struct syntax *script = &rerun->script;
    for (const struct node *node = script->nodes; node < script->nodes + script->count; node++)
        for (size_t i = 1; i < node->words.count && strcmp(syntax_name(node), "sort") == 0; i++)
            if (strchr(node->words.items[i], EXPANSION) ||
                strcmp(cx_path_name(node->words.items[i]), cx_path_name(file)) == 0)
                return true;
    return false;
}

void appends_check_new_lines(const struct rerun *rerun, const char *file,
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

static bool has_rows_of_these_lines(const struct rerun *rerun, const char *file, size_t size)
{
    struct lines lines;
    lines_find(rerun, &lines);
    return appends_find_opening_until(rerun, file, 0, lines.from, lines.to) < size &&
           !await_has(rerun, CX_WATCH_TIDIED, file);
}

bool appends_check_amended(const struct rerun *rerun, const struct cx_kept *kept,
                           struct cx_view earlier, size_t from, struct cx_view later)
{
    struct cx_buffer command = {0};
    const char *file = kept->file;
    /* A command that had failed may now print more. */
    bool goes_on = cx_carried_exists(rerun->dir, CX_CARRIED_JOB, CX_JOB_LAST_COMMAND) &&
                   (cx_view_starts_with(later, cx_view_from(earlier, from)) ||
                    await_has(rerun, CX_WATCH_MENDED, file));
    bool is_in_doubt = later.size > 0 && !goes_on && !input_is_bookkeeping(rerun, file) &&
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
    size_t from = (size_t)note_number(note, "from");
    size_t turn = skipping_find_start(rerun, file, (size_t)note_number(note, "end"));
    bool is_misled =
        is_sure && await_has(rerun, CX_WATCH_MISLED, "") && !rerun_names_attempts(rerun);
    struct sifting sifting = {.rerun = rerun,
                              .file = file,
                              .from = turn > from ? turn : from,
                              .is_certain = is_sure && !lines.were_cut && turn == 0,
                              .may_be_sorted = appends_may_be_sorted(rerun, file),
                              .may_differ = (follows_skip || is_misled) &&
                                            !await_has(rerun, CX_WATCH_TIDIED, file)};
    bool is_last =
        !words || run_stage(words) || rerun_is_named(words, file) || !rerun_is_repeating(rerun);
    diverted_settle(rerun, note, is_last, &sifting, &new);
    if (follows_skip && new.size > 0)
        appends_check_new_lines(rerun, file, &new);
    cx_buffer_free(&new);
}

/* With `is_sure`, an earlier attempt has run all the lines so far. With `follows_skip`, they have
 * timed or counted something after a skipped stage, which only their first run had right. */
static void take_out_repeated(const struct rerun *rerun, const struct note *note,
                              const struct cx_list *words, bool is_sure, bool follows_skip)
{
    if (has_spool(note))
        settle_spool(rerun, note, words, is_sure, follows_skip);
    else
        direct_settle(rerun, note, words, is_sure, follows_skip);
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
        cx_carried_write(rerun->dir, CX_CARRIED_JOB, CX_JOB_CAUGHT_UP, &(struct cx_buffer){0},
                         CX_FILE_ONCE);
    notes_read(&notes, rerun->dir, CX_CARRIED_APPENDS);
    for (size_t i = 0; i < notes.count; i++) {
        const char *key = notes.items[i].name;
        const char *file = note_text(&notes.items[i], "file");
        struct reader next = {.words = *words, .path = words->items[0], .cwd = (char *)"."};
        bool follows_skip = is_stage && used_is_repeating(rerun) && !rerun_names_attempts(rerun) &&
                            !rerun_is_named(words, file) &&
                            !interest_has_name(&next, cx_path_name(file));
        take_out_repeated(rerun, &notes.items[i], words, was_reached, follows_skip);
        if (!has_spool(&notes.items[i]) && !has_chain_behind(rerun, owner) &&
            (!is_behind || (!is_stage && rerun_stream(rerun, key))))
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
        /* What it makes of the rows of later turns is not what it first gave. */
        if (is_named && is_above && !used_only_shows(rerun, words))
            await_note(rerun, CX_WATCH_MISLED, "");
        /* Otherwise other jobs write there too. */
        if (is_named && follows_skip && stat(file, &status) == 0 &&
            status.st_size == note_number(&notes.items[i], "end"))
            used_lend_start(rerun, words, file);
    }
    notes_free(&notes);
}

void appends_settle_in_stage(const struct rerun *rerun, const struct cx_list *words)
{
    struct notes notes;
    await_note(rerun, CX_WATCH_REACHED, IN_STAGE);
    notes_read(&notes, rerun->dir, CX_CARRIED_APPENDS);
    for (size_t i = 0; i < notes.count; i++) {
        if (has_spool(&notes.items[i]))
            continue;
        direct_settle(rerun, &notes.items[i], words, true, false);
        cx_carried_remove(rerun->dir, CX_CARRIED_APPENDS, notes.items[i].name);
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
