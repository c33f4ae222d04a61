/* A file that a program with no save was writing when it was ended: see batch/cut_off.c. */
#include "resume/restore.h"

#include "format/marks.h"

void half_done_prepare(const struct rerun *rerun, int64_t replaced)
{
    struct notes cut;
    notes_read(&cut, rerun->dir, CX_CARRIED_CUT);
    for (size_t i = 0; i < cut.count; i++) {
        struct note *note = &cut.items[i];
        if (rerun_noted_at(rerun, CX_CARRIED_CUT, note->name) < replaced)
            cx_carried_remove(rerun->dir, CX_CARRIED_CUT, note->name);
        else if (!cx_fields_get(&note->fields, "written"))
            note_set(&cut, note, "written", rerun_written_at(note_text(note, "file")));
        await_program(rerun, note);
    }
    notes_free(&cut);
}

void half_done_begin(const struct rerun *rerun, const char *source, const struct cx_list *words)
{
    struct notes cut;
    notes_read(&cut, rerun->dir, CX_CARRIED_CUT);
    for (size_t i = 0; i < cut.count; i++)
        if (note_likeness(&cut.items[i], words, source, &rerun->script) >= LIKE_ALTERNATIVE)
            cx_carried_remove(rerun->dir, CX_CARRIED_CUT, cut.items[i].name);
    notes_free(&cut);
}

void half_done_check(const struct rerun *rerun)
{
    struct notes cut;
    notes_read(&cut, rerun->dir, CX_CARRIED_CUT);
    for (size_t i = 0; i < cut.count; i++) {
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
        cx_list_free(&words);
        cx_buffer_free(&command);
    }
    notes_free(&cut);
}
