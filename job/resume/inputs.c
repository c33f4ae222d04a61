/* A command such as `sed -i 1d data` changes its file again when the script runs again. So where
 * the script comes to its interrupted work, such a file has to be as it was when that work began.
 *
 * input.KEY is a note on a file that the job had changed before that work, and original.KEY has
 * its bytes. The note has:
 *
 *   file, written, mode, print, found (its size)    as this attempt found it
 *   start                     when the interrupted work began
 *   data=1                    it is older than the job, or was written during or after a stage
 *   counter=1                 it holds just a number
 *   left                      with stages side by side: how many commands are yet to name it again
 *   pid, command, repeats, before, size      a running command that names it, and the file's print
 *   more=1                    more files may have been edited than are kept
 *   editor, after             the last repeated command that has changed it, and its print then
 *   doubt=1                   that may have been another job's doing
 *   meant=1                   the script has made it anew, or a command knows of the rerun */
#include "resume/inputs.h"

#include "core/shell/feedback.h"
#include "core/shell/locate.h"
#include "format/fields.h"
#include "format/lent.h"
#include "format/marks.h"
#include "format/stage.h"
#include "format/workdir.h"
#include "watch/watch.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ATTEMPT "CLUSTRIX_ATTEMPT"

static bool resolve_word(const struct cx_list *words, size_t index, char file[PATH_MAX])
{
    return realpath(cx_word_path(words->items[index]), file);
}

static bool is_input(const struct rerun *rerun, const char *file)
{
    struct cx_kept kept;
    cx_kept_name(&kept, rerun->dir, file);
    return cx_carried_exists(rerun->dir, CX_CARRIED_INPUT, kept.key);
}

/* As `cp CONTCAR POSCAR` does. */
static bool names_later_work(const struct rerun *rerun, const struct cx_list *words, int64_t start)
{
    char file[PATH_MAX];
    for (size_t i = 1; i < words->count; i++) {
        struct stat status;
        if (resolve_word(words, i, file) && stat(file, &status) == 0 && S_ISREG(status.st_mode) &&
            cx_nanoseconds(status.st_mtim) > start + CX_TICK_NS &&
            cx_nanoseconds(status.st_mtim) < rerun->journal.until && !is_input(rerun, file))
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
    return reader.knows_resume && rerun->resume_path;
}

static bool line_names_attempts(const struct rerun *rerun, const struct cx_list *words)
{
    struct cx_view line = rerun_line_of(rerun, words);
    return memmem(line.data, line.size, ATTEMPT, strlen(ATTEMPT));
}

/* Its words differ only because the file has been edited before. */
static bool feeds_on_its_file(const struct rerun *rerun, const struct cx_list *words)
{
    int index = locate_command(&rerun->script, &(struct wanted){.words = words});
    return index >= 0 && !rerun_names_attempts(rerun) && !input_has_looked_at_save(rerun) &&
           feedback_edits(&rerun->script, index);
}

bool inputs_is_repeated(const struct rerun *rerun, const char *path, const struct cx_list *words)
{
    struct cx_list named = {0};
    first_pass_read(rerun, &named);
    bool is = (first_pass_has(&named, text_hash_command(words->items)) ||
               feeds_on_its_file(rerun, words)) &&
              !names_later_work(rerun, words, rerun_last_start(rerun)) &&
              !may_know_of_rerun(rerun, path, words) && !line_names_attempts(rerun, words);
    cx_list_free(&named);
    return is;
}

static void add_command(const struct rerun *rerun, struct note *input, const struct cx_list *words,
                        bool repeats, bool prints_there)
{
    struct stat status = {0};
    struct cx_buffer command = {0};
    int64_t before = original_print(note_text(input, "file"));
    stat(note_text(input, "file"), &status);
    run_put(&command, words);
    cx_list_printf(&input->fields, "command=%.300s", cx_buffer_text(&command));
    cx_list_printf(&input->fields, "repeats=%d", repeats);
    cx_list_printf(&input->fields, "size=%lld", (long long)status.st_size);
    cx_list_printf(&input->fields, "before=%lld", (long long)before);
    bool is_made_anew = before != note_number(input, "print") && !prints_there;
    if (!prints_there && note_number(input, "left") >= 0)
        cx_list_printf(&input->fields, "left=%lld", (long long)(note_number(input, "left") - 1));
    if ((!repeats || is_made_anew) && !note_text(input, "editor")[0] &&
        !await_has(rerun, CX_WATCH_EDITOR, note_text(input, "file")))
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
        /* The shell has emptied it already. */
        bool prints_there = strcmp(output, kept.file) == 0 && note_has(&inputs.items[i], "data") &&
                            !note_has(&inputs.items[i], "counter");
        bool is_appended = cx_is_appending_tee(words->items);
        if (!(prints_there || rerun_is_named(words, kept.file)) || cx_is_lent(&kept) || is_appended)
            continue;
        repeats = repeats < 0 ? inputs_is_repeated(rerun, path, words) : repeats;
        add_command(rerun, &inputs.items[i], words, repeats, prints_there);
        note_set(&inputs, &inputs.items[i], "pid", pid);
        await_end(rerun, pid);
    }
    notes_free(&inputs);
}

void inputs_note_emptying(const struct rerun *rerun, const struct cx_kept *kept)
{
    if (!cx_carried_exists(rerun->dir, CX_CARRIED_INPUT, kept->key))
        return;
    cx_journal_write(rerun->journal.path, "\n", true); /* the shell itself may just have read it */
    if (await_has(rerun, CX_WATCH_READ, kept->file))
        await_note_editor(rerun, kept->file, "");
    else
        original_forget(rerun, kept->key);
}

static bool has_changed(const struct rerun *rerun, const struct note *input)
{
    struct cx_kept kept;
    cx_kept_name(&kept, rerun->dir, note_text(input, "file"));
    cx_lent_return(&kept, rerun->attempt_dir, CX_RETURN_LATER);
    return original_print(kept.file) != note_number(input, "print");
}

static void object(const struct rerun *rerun, const struct note *input, bool are_all_back)
{
    bool is_shell = note_is(input, "editor", BY_SHELL);
    cx_object(rerun->attempt_dir,
              "%s%s%s has changed %.500s for the second time, so the job would go on with other "
              "contents than it had. %s In a new job, make that command a stage: clustrix stage "
              "NAME -- COMMAND. If the edit is meant for every attempt, end its line with "
              "`# every $" ATTEMPT "`.",
              is_shell ? "" : "`", note_text(input, "editor"), is_shell ? "" : "`",
              note_text(input, "file"),
              are_all_back
                  ? "The second edit has been taken back, so take that command out, or in a loop "
                    "its turns that are done, and retry with --script."
                  : "Its files were too many or too large to keep, so restore them from "
                    "your own copies.");
}

static void note_change(const struct rerun *rerun, const struct notes *inputs, struct note *input,
                        int64_t after)
{
    const char *file = note_text(input, "file");
    bool was_read = await_has(rerun, CX_WATCH_READ, file);
    bool has_end_twice = input_has_end_twice(file, (size_t)note_number(input, "size"));
    bool is_repetition = has_end_twice && !was_read &&
                         note_number(input, "before") == note_number(input, "print") &&
                         input_has_only_grown(rerun, input);
    if (!note_has(input, "repeats"))
        note_set(inputs, input, "meant", 1);
    else if (is_repetition && original_put_back(rerun, input))
        return;
    else if (was_read || has_end_twice)
        cx_list_printf(&input->fields, "editor=%s", note_text(input, "command"));
    note_set(inputs, input, "after", after);
}

void inputs_end(const struct rerun *rerun, pid_t pid)
{
    struct notes inputs;
    notes_read(&inputs, rerun->dir, CX_CARRIED_INPUT);
    for (size_t i = 0; i < inputs.count; i++) {
        struct note *input = &inputs.items[i];
        const char *file = note_text(input, "file");
        int64_t after = note_number(input, "pid") == pid ? original_print(file) : -1;
        if (after >= 0 && after != note_number(input, "before"))
            note_change(rerun, &inputs, input, after);
        /* Beside the interrupted work, the lines do not wait for it to start. */
        if (after >= 0 && note_number(input, "left") == 0 && input_is_edited_again(input) &&
            has_changed(rerun, input)) {
            object(rerun, input, original_put_back(rerun, input));
            original_forget(rerun, input->name);
        }
    }
    notes_free(&inputs);
}

/* When an earlier attempt began this command, if it is interrupted work; or -1. */
static int64_t find_began(const struct rerun *rerun, const struct cx_list *words,
                          const char *source)
{
    char stage[CX_OWNER_LIMIT + 1];
    rerun_owner_of(words, stage);
    bool is_stage = run_stage(words);
    struct cx_list interrupted = {0};
    rerun_list_interrupted(rerun, &interrupted);
    bool is_other_stage = is_stage && !cx_list_has(&interrupted, stage);
    cx_list_free(&interrupted);
    if (is_other_stage)
        return -1;
    int64_t began = is_stage ? rerun_stage_began(rerun, stage) : -1;
    for (size_t i = 0; i < rerun->programs.count; i++) {
        const struct note *note = &rerun->programs.items[i];
        const char *owner = note_text(note, "stage");
        bool is_its = is_stage ? cx_stage_is_within(owner, stage)
                               : strcmp(owner, stage) == 0 &&
                                     note_likeness(note, words, source, rerun) == LIKE_RUN;
        if (is_its && note_number(note, "started") > began)
            began = note_number(note, "started");
    }
    return began;
}

void inputs_conclude(const struct rerun *rerun)
{
    struct notes inputs;
    notes_read(&inputs, rerun->dir, CX_CARRIED_INPUT);
    for (size_t i = 0; i < inputs.count; i++)
        input_note_unnamed_edit(rerun, &inputs, &inputs.items[i], NULL, NULL);
    notes_free(&inputs);
}

static void check(const struct rerun *rerun, const char *path, const struct cx_list *words,
                  int64_t began)
{
    struct notes inputs;
    notes_read(&inputs, rerun->dir, CX_CARRIED_INPUT);
    bool has_lines_below = words && (run_stage(words) || cx_leads_to_shell(path, words->items));
    const struct note *spoilt = NULL;
    bool are_all_back = true;
    if (began >= 0 && inputs.count > 0)
        cx_journal_write(rerun->journal.path, "\n", true);
    for (size_t i = 0; i < inputs.count; i++) {
        struct note *input = &inputs.items[i];
        if (began < note_number(input, "start") || note_number(input, "left") > 0)
            continue;
        input_take_back_repetition(rerun, input);
        input_note_unnamed_edit(rerun, &inputs, input, path, words);
        if (input_is_edited_again(input) && input_has_gained_save(rerun, input))
            note_set(&inputs, input, "meant", 1);
        bool is_spoilt = input_is_edited_again(input) && has_changed(rerun, input);
        if (is_spoilt && note_has(input, "doubt")) {
            original_object_to_doubt(rerun, input);
        } else if (is_spoilt) {
            spoilt = input;
            are_all_back &= original_put_back(rerun, input) && !note_has(input, "more");
        }
        if (input_is_edited_again(input) || !has_lines_below)
            original_forget(rerun, input->name);
    }
    if (spoilt)
        object(rerun, spoilt, are_all_back);
    notes_free(&inputs);
}

void inputs_check(const struct rerun *rerun, const char *path, const char *source,
                  const struct cx_list *words)
{
    check(rerun, path, words, find_began(rerun, words, source));
}

void inputs_check_last(const struct rerun *rerun, const char *path, const struct cx_list *words)
{
    check(rerun, path, words, rerun_last_start(rerun));
}
