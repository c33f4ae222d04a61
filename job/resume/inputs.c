/* A command such as `sed -i 1d data` changes its file again when the script runs again. So where
 * the script comes to its interrupted work, such a file has to be as it was when that work began.
 *
 * input.KEY is a note on a file that has changed since a command first named it, and original.KEY
 * has its bytes. The note has:
 *
 *   file, written, print      as this attempt found it
 *   start                     when the interrupted work began
 *   pid, command, repeats, before, size      a running command that names it, and the file's print
 *   more=1                    that command may name more files than are seen
 *   editor, after             the last repeated command that has changed it, and its print then
 *   meant=1                   the script has made it anew, or a command knows of the rerun */
#include "resume/restore.h"

#include "base/number.h"
#include "core/readers.h"
#include "format/fields.h"
#include "format/lent.h"
#include "format/marks.h"
#include "format/stage.h"
#include "node/launch.h"
#include "watch/watch.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_INPUTS = 50,
    COPY_BUDGET = 256 << 20,
    SAMPLE_SIZE = 1 << 20, /* of each end of a file that is too large to copy */
};

static int64_t print_of_bytes(struct cx_view bytes)
{
    uint64_t print = bytes.size;
    if (bytes.size <= CX_COPY_LIMIT)
        print += cx_fingerprint(bytes);
    else
        print += cx_fingerprint(cx_view_part(bytes, 0, SAMPLE_SIZE)) * 3 +
                 cx_fingerprint(cx_view_from(bytes, bytes.size - SAMPLE_SIZE));
    return (int64_t)(print >> 1);
}

/* Through a mapping, which inotify does not count as reading. */
static int64_t print_of(const char *file)
{
    struct cx_view bytes;
    cx_view_open(&bytes, file);
    int64_t print = print_of_bytes(bytes);
    cx_view_close(&bytes);
    return print;
}

static int64_t number_of(const struct note *note, const char *key)
{
    return cx_fields_number(&note->fields, key);
}

/* Appends the fields of all its lines. */
static void read_named(const struct rerun *rerun, struct cx_list *fields)
{
    char path[PATH_MAX];
    struct cx_buffer text = {0};
    cx_path(path, "%s/" CX_WATCH_NAMED, rerun->attempt_dir);
    if (cx_file_read(path, 0, 2 * (size_t)CX_WATCH_NOTES_LIMIT, &text) == 0)
        cx_launch_parse(cx_buffer_text(&text), fields);
    cx_buffer_free(&text);
}

static void forget(const struct rerun *rerun, const char *key)
{
    cx_carried_remove(rerun->dir, CX_CARRIED_ORIGINAL, key);
    cx_carried_remove(rerun->dir, CX_CARRIED_INPUT, key);
}

static bool put_back(const struct rerun *rerun, const struct note *input)
{
    char path[PATH_MAX];
    struct cx_view bytes;
    const char *file = note_text(input, "file");
    cx_carried_path(path, rerun->dir, CX_CARRIED_ORIGINAL, input->name);
    bool is_back = cx_view_open(&bytes, path) == 0 &&
                   cx_file_overwrite(file, 0, bytes.data, bytes.size) == 0 &&
                   cx_file_date(file, number_of(input, "written")) == 0;
    cx_view_close(&bytes);
    return is_back;
}

static bool is_edited_again(const struct note *input)
{
    return note_text(input, "editor")[0] && !note_has(input, "meant") &&
           number_of(input, "after") != number_of(input, "print");
}

static void note_input(const struct rerun *rerun, const struct cx_kept *kept, int64_t start,
                       size_t *budget)
{
    struct cx_view bytes;
    struct cx_buffer note = {0};
    cx_view_open(&bytes, kept->file);
    if (bytes.size <= CX_COPY_LIMIT && bytes.size <= *budget) {
        cx_carried_store(rerun->dir, CX_CARRIED_ORIGINAL, kept->key, bytes.data, bytes.size);
        *budget -= bytes.size;
    }
    cx_fields_put(&note, "file", kept->file);
    cx_fields_put_number(&note, "written", rerun_written_at(kept->file));
    cx_fields_put_number(&note, "print", print_of_bytes(bytes));
    cx_fields_put_number(&note, "start", start);
    cx_carried_write(rerun->dir, CX_CARRIED_INPUT, kept->key, &note, 0);
    await_name(rerun, cx_path_name(kept->file));
    await_name(rerun, kept->file);
    await_name(rerun, "stage");
    cx_buffer_free(&note);
    cx_view_close(&bytes);
}

/* The last attempt may have ended between such a command and the work. */
static void take_back_unjudged(const struct rerun *rerun)
{
    struct notes inputs;
    notes_read(&inputs, rerun->dir, CX_CARRIED_INPUT);
    for (size_t i = 0; i < inputs.count; i++) {
        const struct note *input = &inputs.items[i];
        if (is_edited_again(input) && number_of(input, "start") == rerun_last_start(rerun) &&
            print_of(note_text(input, "file")) == number_of(input, "after"))
            put_back(rerun, input);
        forget(rerun, input->name);
    }
    notes_free(&inputs);
}

void inputs_prepare(const struct rerun *rerun, int64_t since)
{
    struct cx_list named = {0};
    size_t budget = COPY_BUDGET;
    int64_t start = rerun_last_start(rerun);
    take_back_unjudged(rerun);
    read_named(rerun, &named);
    for (size_t i = 1, count = 0; i < named.count && count < MAX_INPUTS; i++) {
        struct cx_kept kept;
        const char *file = cx_field_value(named.items[i], "file");
        int64_t written = file ? rerun_written_at(file) : -1;
        if (written < since || written > start + CX_TICK_NS ||
            written == cx_number(cx_field_value(named.items[i - 1], "written"), INT64_MAX))
            continue;
        cx_kept_name(&kept, rerun->dir, file);
        if (cx_is_named_as_log(file) || rerun_is_save(rerun, file) ||
            rerun_stream(rerun, kept.key) ||
            cx_carried_exists(rerun->dir, CX_CARRIED_INPUT, kept.key))
            continue;
        note_input(rerun, &kept, start, &budget);
        count++;
    }
    cx_list_free(&named);
}

static bool resolve_word(const struct cx_list *words, size_t index, char file[PATH_MAX])
{
    return realpath(cx_word_path(words->items[index]), file);
}

static bool names(const struct cx_list *words, const char *file)
{
    char real[PATH_MAX];
    for (size_t i = 1; i < words->count; i++)
        if (resolve_word(words, i, real) && strcmp(real, file) == 0)
            return true;
    return false;
}

/* As `cp CONTCAR POSCAR` does. */
static bool names_later_work(const struct rerun *rerun, const struct cx_list *words, int64_t start)
{
    char file[PATH_MAX];
    for (size_t i = 1; i < words->count; i++) {
        struct stat status;
        if (resolve_word(words, i, file) && stat(file, &status) == 0 && S_ISREG(status.st_mode) &&
            cx_nanoseconds(status.st_mtim) > start + CX_TICK_NS &&
            cx_nanoseconds(status.st_mtim) < rerun->journal.until)
            return true;
    }
    return false;
}

/* Its words do not tell all that it does. */
static bool may_know_of_rerun(const struct rerun *rerun, const char *path,
                              const struct cx_list *words)
{
    char cwd[PATH_MAX];
    struct reader reader = {.words = *words, .path = (char *)path, .source = ""};
    for (size_t i = 1; i < words->count; i++)
        if (strstr(words->items[i], "ENV{") || strstr(words->items[i], "ENVIRON["))
            return true;
    reader.cwd = getcwd(cwd, sizeof cwd);
    interest_judge(rerun, &reader);
    return reader.knows_resume;
}

static bool is_repeated(const struct rerun *rerun, const char *path, const struct cx_list *words)
{
    char field[32];
    struct cx_list named = {0};
    snprintf(field, sizeof field, "command=%u", text_hash_command(words->items));
    read_named(rerun, &named);
    bool is = cx_list_has(&named, field) &&
              !names_later_work(rerun, words, rerun_last_start(rerun)) &&
              !may_know_of_rerun(rerun, path, words);
    cx_list_free(&named);
    return is;
}

static void add_command(struct note *input, const struct cx_list *words, bool repeats,
                        bool prints_there)
{
    struct stat status = {0};
    struct cx_buffer command = {0};
    int64_t before = print_of(note_text(input, "file"));
    stat(note_text(input, "file"), &status);
    run_put(&command, words);
    cx_list_printf(&input->fields, "command=%.300s", cx_buffer_text(&command));
    cx_list_printf(&input->fields, "repeats=%d", repeats);
    cx_list_printf(&input->fields, "size=%lld", (long long)status.st_size);
    cx_list_printf(&input->fields, "before=%lld", (long long)before);
    bool is_made_anew = before != number_of(input, "print") && !prints_there;
    if ((!repeats || is_made_anew) && !note_text(input, "editor")[0])
        cx_list_add(&input->fields, "meant=1");
    if (words->count >= CX_WATCH_WORDS)
        cx_list_add(&input->fields, "more=1");
    cx_buffer_free(&command);
}

void inputs_begin(const struct rerun *rerun, pid_t pid, const char *path,
                  const struct cx_list *words)
{
    char output[PATH_MAX] = "";
    struct notes inputs;
    int repeats = -1; /* until it is needed */
    notes_read(&inputs, rerun->dir, CX_CARRIED_INPUT);
    /* What the script appends is dealt with in appends.c. */
    if (inputs.count > 0 && !(fcntl(STDOUT_FILENO, F_GETFL) & O_APPEND))
        cx_fd_file(STDOUT_FILENO, output);
    for (size_t i = 0; i < inputs.count; i++) {
        struct cx_kept kept;
        cx_kept_name(&kept, rerun->dir, note_text(&inputs.items[i], "file"));
        bool prints_there = strcmp(output, kept.file) == 0;
        if (!(prints_there || names(words, kept.file)) || cx_is_lent(&kept))
            continue;
        repeats = repeats < 0 ? is_repeated(rerun, path, words) : repeats;
        add_command(&inputs.items[i], words, repeats, prints_there);
        note_set(&inputs, &inputs.items[i], "pid", pid);
        await_end(rerun, pid);
    }
    notes_free(&inputs);
}

void inputs_note_emptying(const struct rerun *rerun, const struct cx_kept *kept)
{
    if (!await_was_read(rerun, kept->file))
        forget(rerun, kept->key);
}

/* Whether a command has added what the file ended with already, at `size`. */
static bool has_end_twice(const char *file, size_t size)
{
    struct cx_view bytes;
    cx_view_open(&bytes, file);
    struct cx_view added = cx_view_from(bytes, size);
    bool has = added.size > 0 && added.size <= size &&
               cx_view_starts_with(cx_view_from(bytes, size - added.size), added);
    cx_view_close(&bytes);
    return has;
}

void inputs_end(const struct rerun *rerun, pid_t pid)
{
    struct notes inputs;
    notes_read(&inputs, rerun->dir, CX_CARRIED_INPUT);
    for (size_t i = 0; i < inputs.count; i++) {
        struct note *input = &inputs.items[i];
        const char *file = note_text(input, "file");
        int64_t after = number_of(input, "pid") == pid ? print_of(file) : -1;
        if (after < 0 || after == number_of(input, "before"))
            continue;
        if (!note_has(input, "repeats"))
            note_set(&inputs, input, "meant", 1);
        else if (await_was_read(rerun, file) ||
                 has_end_twice(file, (size_t)number_of(input, "size")))
            cx_list_printf(&input->fields, "editor=%s", note_text(input, "command"));
        note_set(&inputs, input, "after", after);
    }
    notes_free(&inputs);
}

static bool has_changed(const struct rerun *rerun, const struct note *input)
{
    struct cx_kept kept;
    cx_kept_name(&kept, rerun->dir, note_text(input, "file"));
    cx_lent_return(&kept, rerun->attempt_dir, CX_RETURN_LATER);
    return print_of(kept.file) != number_of(input, "print");
}

static void object(const struct rerun *rerun, const struct note *input, bool are_all_back)
{
    cx_object(rerun->attempt_dir,
              "`%s` has changed %.500s for the second time, so the job would go on with other "
              "contents than it had. %s In a new job, make that command a stage: clustrix stage "
              "NAME -- COMMAND. If the edit is meant for every attempt, put $CLUSTRIX_ATTEMPT into "
              "its words.",
              note_text(input, "editor"), note_text(input, "file"),
              are_all_back ? "The second edit has been taken back, so take that command out, and "
                             "retry with --script."
                           : "Its files were too many or too large to keep, so restore them from "
                             "your own copies.");
}

/* When an earlier attempt began this command, if it is interrupted work; or -1. */
static int64_t find_began(const struct rerun *rerun, const struct cx_list *words,
                          const char *source)
{
    char stage[CX_OWNER_LIMIT + 1];
    rerun_owner_of(words, stage);
    bool is_stage = run_stage(words);
    if (is_stage && !cx_carried_exists(rerun->dir, CX_CARRIED_OPEN, stage))
        return -1;
    int64_t began = is_stage ? rerun_stage_began(rerun, stage) : -1;
    for (size_t i = 0; i < rerun->programs.count; i++) {
        const struct note *note = &rerun->programs.items[i];
        const char *owner = note_text(note, "stage");
        bool is_its = is_stage ? cx_stage_is_within(owner, stage)
                               : strcmp(owner, stage) == 0 &&
                                     note_likeness(note, words, source, &rerun->script) == LIKE_RUN;
        if (is_its && number_of(note, "started") > began)
            began = number_of(note, "started");
    }
    return began;
}

void inputs_check(const struct rerun *rerun, const char *path, const char *source,
                  const struct cx_list *words)
{
    struct notes inputs;
    notes_read(&inputs, rerun->dir, CX_CARRIED_INPUT);
    int64_t began = inputs.count > 0 ? find_began(rerun, words, source) : -1;
    bool has_lines_below = run_stage(words) || cx_leads_to_shell(path, words->items);
    const struct note *spoilt = NULL;
    bool are_all_back = inputs.count < MAX_INPUTS;
    for (size_t i = 0; i < inputs.count; i++) {
        const struct note *input = &inputs.items[i];
        if (began < number_of(input, "start"))
            continue;
        if (is_edited_again(input) && has_changed(rerun, input)) {
            spoilt = input;
            are_all_back &= put_back(rerun, input) && !note_has(input, "more");
        }
        if (is_edited_again(input) || !has_lines_below)
            forget(rerun, input->name);
    }
    if (spoilt)
        object(rerun, spoilt, are_all_back);
    notes_free(&inputs);
}
