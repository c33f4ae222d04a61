/* A program with no save that was ended, and its file: see batch/cut_off.c and unended.c. */
#include "resume/restore.h"

#include "format/marks.h"

#include <string.h>
#include <unistd.h>

void half_done_prepare(const struct rerun *rerun, int64_t replaced)
{
    struct notes cut;
    notes_read(&cut, rerun->dir, CX_CARRIED_CUT);
    for (size_t i = 0; i < cut.count; i++) {
        struct note *note = &cut.items[i];
        if (rerun_noted_at(rerun, CX_CARRIED_CUT, note->name) < replaced) {
            cx_carried_remove(rerun->dir, CX_CARRIED_CUT, note->name);
        } else if (!note_has(note, "accepted")) {
            note_set(&cut, note, "written", rerun_written_at(note_text(note, "file")));
            note_set(&cut, note, "accepted", 1);
        }
        await_program(rerun, note);
    }
    notes_free(&cut);
}

/* It may have saved after all, in a file of its own, and go on from there. */
static void follow_file(const struct rerun *rerun, pid_t pid, const char *file,
                        const struct cx_list *words)
{
    char output[PATH_MAX];
    struct cx_kept kept;
    cx_kept_name(&kept, rerun->dir, file);
    bool prints_there = (cx_fd_file(STDOUT_FILENO, output) && strcmp(output, file) == 0) ||
                        strcmp(cx_path_name(words->items[0]), "tee") == 0;
    if (rerun_stream(rerun, kept.key) || rerun_is_save(rerun, file) ||
        cx_carried_exists(rerun->dir, CX_CARRIED_RUN, kept.key))
        return;
    if (!prints_there)
        reopened_note(rerun, pid, file, CX_RESTART_OLDER, false);
    else if (cx_file_exists(kept.path))
        settle_later(rerun, pid, FILE_JOIN_IF_LATER, &kept, file, 0);
}

/* The turns of a loop may have the same words, and differ in their directory or their file. The
 * end of the script shows whether that file has been written again. */
static bool may_be_other_turn(const struct rerun *rerun, const struct note *note)
{
    char cwd[PATH_MAX];
    const char *dir = note_text(note, "dir");
    const char *file = note_text(note, "file");
    if (!skipping_is_possible(rerun) || rerun_names_attempts(rerun))
        return false;
    if (file[0])
        return !strstr(file, "tmp") && note_number(note, "written") == rerun_written_at(file);
    return cx_file_exists(dir) && !strstr(dir, "tmp") && getcwd(cwd, sizeof cwd) &&
           strcmp(cwd, dir) != 0 &&
           !(rerun->attempt == 0 && strstr(cx_buffer_text(&rerun->text), "JOB"));
}

void half_done_begin(const struct rerun *rerun, pid_t pid, const char *source,
                     const struct cx_list *words)
{
    struct notes cut;
    notes_read(&cut, rerun->dir, CX_CARRIED_CUT);
    for (size_t i = 0; i < cut.count; i++) {
        const struct note *note = &cut.items[i];
        /* A temporary name is another in each attempt. */
        enum likeness least =
            strstr(note_text(note, "command"), "tmp") ? LIKE_PROGRAM : LIKE_ALTERNATIVE;
        if (!note_has(note, "accepted") || note_likeness(note, words, source, rerun) < least)
            continue;
        if (!run_stage(words) && note_text(note, "file")[0])
            follow_file(rerun, pid, note_text(note, "file"), words);
        if (!may_be_other_turn(rerun, note))
            cx_carried_remove(rerun->dir, CX_CARRIED_CUT, note->name);
    }
    notes_free(&cut);
}

void half_done_check(const struct rerun *rerun)
{
    struct notes cut;
    notes_read(&cut, rerun->dir, CX_CARRIED_CUT);
    /* Those with a file come last in the list, and have more to say. */
    for (size_t i = cut.count; i-- > 0;) {
        struct cx_list words = {0};
        struct cx_buffer command = {0};
        const char *file = note_text(&cut.items[i], "file");
        int64_t written = cx_fields_number(&cut.items[i].fields, "written");
        note_command(&cut.items[i], 0, &words);
        run_put(&command, &words);
        if (written >= 0 && rerun_written_at(file) == written)
            cx_object(
                rerun->attempt_dir,
                "The script exited 0 without running `%.500s` again, which an earlier attempt "
                "had ended while it wrote %.500s. A test such as `[ -e FILE ]` has taken "
                "that half of a file for a whole one. Remove the file, and retry. A stage "
                "needs no such test: clustrix stage NAME -- COMMAND.",
                cx_buffer_text(&command), file);
        if (!file[0] && !amended_has_any(rerun))
            cx_object(
                rerun->attempt_dir,
                "The script exited 0 without running `%.500s` again, which an earlier attempt "
                "had ended. " SKIPPED_WORK " Remove what it had begun, or put back what the "
                "script had taken away, and retry. A stage needs no such test: clustrix "
                "stage NAME -- COMMAND.",
                cx_buffer_text(&command));
        cx_list_free(&words);
        cx_buffer_free(&command);
    }
    notes_free(&cut);
}
