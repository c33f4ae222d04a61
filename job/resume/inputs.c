/* A command such as `sed -i 1d data` changes its file again when the script runs again. So where
 * the script comes to its interrupted work, such a file has to be as it was when that work began.
 *
 * input.KEY is a note on a file that has changed since a command first named it, and original.KEY
 * has its bytes. The note has:
 *
 *   file, written, print      as this attempt found it
 *   start                     when the interrupted work began
 *   pid, command, repeats, before, size      a running command that names it, and the file's print
 *   editor, after             the last repeated command that has changed it, and its print then
 *   meant=1                   the script has made it anew, or a command knows of the rerun */
#include "resume/restore.h"

#include "base/number.h"
#include "format/fields.h"
#include "format/lent.h"
#include "format/marks.h"
#include "format/stage.h"
#include "node/launch.h"
#include "watch/watch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_INPUTS = 100,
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

static int64_t stage_began(const struct rerun *rerun, const char *stage)
{
    struct cx_stage_note note;
    cx_stage_note_read(rerun->dir, stage, &note);
    cx_stage_note_free(&note);
    return note.began;
}

/* When the last of the interrupted programs and stages began; or -1. */
static int64_t find_start(const struct rerun *rerun)
{
    struct cx_list open = {0};
    int64_t start = -1;
    cx_carried_list(rerun->dir, CX_CARRIED_OPEN, &open);
    for (size_t i = 0; i < open.count; i++) {
        int64_t began = stage_began(rerun, open.items[i]);
        start = began > start ? began : start;
    }
    cx_list_free(&open);
    for (size_t i = 0; i < rerun->programs.count; i++) {
        const struct note *note = &rerun->programs.items[i];
        if (!note_has(note, "ran") && !note_is(note, "task", "0") &&
            number_of(note, "started") > start)
            start = number_of(note, "started");
    }
    return start;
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

void inputs_forget(const struct rerun *rerun, const char *key)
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
        if (is_edited_again(input) && number_of(input, "start") == find_start(rerun) &&
            print_of(note_text(input, "file")) == number_of(input, "after"))
            put_back(rerun, input);
        inputs_forget(rerun, input->name);
    }
    notes_free(&inputs);
}

void inputs_prepare(const struct rerun *rerun, int64_t since)
{
    struct cx_list named = {0};
    size_t budget = COPY_BUDGET;
    int64_t start = find_start(rerun);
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

static bool is_repeated(const struct rerun *rerun, const struct cx_list *words, int64_t start)
{
    char field[32];
    struct cx_list named = {0};
    snprintf(field, sizeof field, "command=%u", text_hash_command(words->items));
    read_named(rerun, &named);
    bool is = cx_list_has(&named, field) && !names_later_work(rerun, words, start);
    cx_list_free(&named);
    return is;
}

static void note_command_start(const struct rerun *rerun, const struct notes *inputs,
                               struct note *input, pid_t pid, const struct cx_list *words)
{
    struct stat status = {0};
    struct cx_buffer command = {0};
    bool repeats = is_repeated(rerun, words, number_of(input, "start"));
    stat(note_text(input, "file"), &status);
    run_put(&command, words);
    cx_list_printf(&input->fields, "command=%.300s", cx_buffer_text(&command));
    cx_list_printf(&input->fields, "repeats=%d", repeats);
    cx_list_printf(&input->fields, "size=%lld", (long long)status.st_size);
    cx_list_printf(&input->fields, "before=%lld", (long long)print_of(note_text(input, "file")));
    bool is_made_anew = number_of(input, "before") != number_of(input, "print");
    if ((!repeats || is_made_anew) && !note_text(input, "editor")[0])
        cx_list_add(&input->fields, "meant=1");
    note_set(inputs, input, "pid", pid);
    await_end(rerun, pid);
    cx_buffer_free(&command);
}

void inputs_begin(const struct rerun *rerun, pid_t pid, const struct cx_list *words)
{
    struct notes inputs;
    notes_read(&inputs, rerun->dir, CX_CARRIED_INPUT);
    for (size_t i = 0; i < inputs.count; i++) {
        struct cx_kept kept;
        cx_kept_name(&kept, rerun->dir, note_text(&inputs.items[i], "file"));
        if (names(words, kept.file) && !cx_is_lent(&kept))
            note_command_start(rerun, &inputs, &inputs.items[i], pid, words);
    }
    notes_free(&inputs);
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

static void judge(const struct rerun *rerun, const struct note *input)
{
    struct cx_kept kept;
    cx_kept_name(&kept, rerun->dir, note_text(input, "file"));
    cx_lent_return(&kept, rerun->attempt_dir, CX_RETURN_LATER);
    if (print_of(kept.file) == number_of(input, "print"))
        return;
    cx_object(rerun->attempt_dir,
              "`%s` has changed %.500s for the second time, so the job would go on with other "
              "contents than it began with. %s To go on, take that command out, and retry with "
              "--script. In a new job, have it write to another file, or make it a stage: "
              "clustrix stage NAME -- COMMAND.",
              note_text(input, "editor"), kept.file,
              put_back(rerun, input) ? "That change has been taken back."
                                     : "The file was too large to keep, so undo that change.");
}

/* When an earlier attempt began this command, if it is interrupted work; or -1. */
static int64_t find_began(const struct rerun *rerun, const struct cx_list *words,
                          const char *source)
{
    char stage[CX_OWNER_LIMIT + 1];
    rerun_owner_of(words, stage);
    int64_t began = run_stage(words) ? stage_began(rerun, stage) : -1;
    for (size_t i = 0; i < rerun->programs.count; i++) {
        const struct note *note = &rerun->programs.items[i];
        if (!note_has(note, "ran") && number_of(note, "started") > began &&
            note_likeness(note, words, source, &rerun->script) == LIKE_RUN)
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
    for (size_t i = 0; i < inputs.count; i++) {
        const struct note *input = &inputs.items[i];
        if (began < number_of(input, "start"))
            continue;
        if (is_edited_again(input))
            judge(rerun, input);
        if (is_edited_again(input) || !has_lines_below)
            inputs_forget(rerun, input->name);
    }
    notes_free(&inputs);
}
