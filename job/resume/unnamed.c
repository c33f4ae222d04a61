/* Edits by a command that does not name its file, and what tells an edit that is meant. */
#include "resume/inputs.h"

#include "core/shell/feedback.h"
#include "format/marks.h"
#include "format/workdir.h"

#include <string.h>
#include <unistd.h>

/* What a job on another node does is not heard. */
enum doer input_doer(const struct rerun *rerun, const struct note *input)
{
    struct cx_buffer editor = {0};
    const char *file = note_text(input, "file");
    bool is_shells = await_find_editor(rerun, file, &editor) && editor.size == 0;
    cx_buffer_free(&editor);
    if (is_shells || note_number(input, "pid") > 0 || await_has(rerun, CX_WATCH_SEEN, file))
        return DOER_JOB;
    if (await_has(rerun, CX_WATCH_SHARED, file))
        return await_has(rerun, CX_WATCH_CHANGED, file) ? DOER_EITHER : DOER_NEIGHBOUR;
    return await_has(rerun, CX_WATCH_CHANGED, file) || await_has(rerun, CX_WATCH_CHANGED, "")
               ? DOER_JOB
               : DOER_NEIGHBOUR;
}

static void name_kind(const char *file, char kind[PATH_MAX])
{
    const char *ending = strrchr(cx_path_name(file), '.');
    cx_path(kind, "*%s", ending ? ending : "");
}

void input_note_own_kind(const struct rerun *rerun, const char *file)
{
    char kind[PATH_MAX];
    name_kind(file, kind);
    await_note(rerun, CX_WATCH_CHANGED, kind);
}

bool input_has_own_kind(const struct rerun *rerun, const char *file)
{
    char kind[PATH_MAX];
    name_kind(file, kind);
    char other[PATH_MAX];
    struct cx_list fields = {0};
    bool has = await_has(rerun, CX_WATCH_CHANGED, kind);
    first_pass_read(rerun, &fields);
    for (struct naming naming = {0}; !has && first_pass_next(&fields, &naming);) {
        name_kind(naming.file, other);
        has = strcmp(other, kind) == 0 && strcmp(naming.file, file) != 0 &&
              naming.written >= rerun->journal.since;
    }
    cx_list_free(&fields);
    return has;
}

bool input_is_removed_by_job(const struct rerun *rerun, const struct note *input)
{
    if (cx_file_exists(note_text(input, "file")))
        return false;
    cx_journal_write(rerun->journal.path, "\n", true);
    return input_doer(rerun, input) != DOER_NEIGHBOUR;
}

/* What the script does may then follow from how far the job has come. */
bool input_has_looked_at_save(const struct rerun *rerun)
{
    return cx_marked(cx_marks_read(rerun->attempt_dir), CX_MARK_OPENED) ||
           await_has(rerun, CX_WATCH_READ, CX_JOB_SAVES);
}

/* Whether a command has added what the file ended with already, at `size`. */
bool input_has_end_twice(const char *file, size_t size)
{
    struct cx_view bytes;
    cx_view_open(&bytes, file);
    struct cx_view added = cx_view_from(bytes, size);
    bool has = added.size > 0 && added.size <= size &&
               cx_view_starts_with(cx_view_from(bytes, size - added.size), added);
    cx_view_close(&bytes);
    return has;
}

/* An edit by a command that does not name its file, or by the shell. Tools do that to their own
 * bookkeeping as well, so it counts only if the file is seen to matter. */
void input_note_unnamed_edit(const struct rerun *rerun, const struct notes *inputs,
                             struct note *input, const char *path, const struct cx_list *work)
{
    struct cx_buffer editor = {0};
    const char *file = note_text(input, "file");
    bool is_edited = !note_text(input, "editor")[0] && !note_has(input, "meant") &&
                     await_find_editor(rerun, file, &editor) &&
                     !await_has(rerun, CX_WATCH_SEEN, file) && !input_has_looked_at_save(rerun) &&
                     !rerun_names_attempts(rerun);
    if (is_edited && input_doer(rerun, input) != DOER_JOB) {
        is_edited = (work && rerun_is_named(work, file)) || !input_has_own_kind(rerun, file);
        cx_list_add(&input->fields, "doubt=1");
    }
    bool is_data =
        is_edited && (note_has(input, "counter")
                          ? feedback_has_counter(&rerun->script, cx_path_name(file))
                          : note_has(input, "data") || await_has(rerun, CX_WATCH_SPELT, file));
    if (is_data || (is_edited && work &&
                    (note_has(input, "counter") ? rerun_is_named(work, file)
                                                : interest_may_read(path, work, file)))) {
        cx_list_printf(&input->fields, "editor=%.300s",
                       editor.size > 0 ? cx_buffer_text(&editor) : BY_SHELL);
        note_set(inputs, input, "after", original_print(file));
    }
    cx_buffer_free(&editor);
}

/* Whether the edit has put in the name of something to resume from. */
bool input_has_gained_save(const struct rerun *rerun, const struct note *input)
{
    char path[PATH_MAX];
    struct cx_view now;
    struct cx_view before;
    struct cx_list saves = {0};
    bool has = false;
    cx_carried_read(rerun->dir, CX_CARRIED_JOB, CX_JOB_SAVES, &saves);
    if (rerun->resume_path)
        cx_list_printf(&saves, "file=%s", rerun->resume_path);
    cx_carried_path(path, rerun->dir, CX_CARRIED_ORIGINAL, input->name);
    cx_view_open(&before, path);
    cx_view_open(&now, note_text(input, "file"));
    for (size_t i = 0; i < saves.count && now.size <= CX_PARSED_SCRIPT_LIMIT && !has; i++) {
        const char *file = cx_field_value(saves.items[i], "file");
        const char *name = file ? cx_path_name(file) : "";
        has = strlen(name) > 3 && memmem(now.data, now.size, name, strlen(name)) &&
              !memmem(before.data, before.size, name, strlen(name));
    }
    cx_view_close(&now);
    cx_view_close(&before);
    cx_list_free(&saves);
    return has;
}

bool input_has_only_grown(const struct rerun *rerun, const struct note *input)
{
    char path[PATH_MAX];
    struct cx_view now;
    struct cx_view before;
    cx_carried_path(path, rerun->dir, CX_CARRIED_ORIGINAL, input->name);
    cx_view_open(&before, path);
    cx_view_open(&now, note_text(input, "file"));
    bool has = before.size > 0 && now.size > before.size && cx_view_starts_with(now, before);
    cx_view_close(&now);
    cx_view_close(&before);
    return has;
}

void input_object_to_appending(const struct rerun *rerun, const char *command, const char *file)
{
    cx_carried_object(rerun->dir, rerun->attempt_dir,
                      "`%.300s` has appended to %.500s for the second time, and other rows than "
                      "before. Take one set out, and make it a stage: clustrix stage NAME -- "
                      "COMMAND. If each attempt is to add rows, name the file like run.log.",
                      command, file);
}

/* A program has appended to it by itself once more. Other rows than before may be another job's,
 * so they are not taken out. */
void input_take_back_repetition(const struct rerun *rerun, const struct note *input)
{
    const char *file = note_text(input, "file");
    if (note_text(input, "editor")[0] || note_has(input, "meant") ||
        await_has(rerun, CX_WATCH_SEEN, file) || !input_has_only_grown(rerun, input) ||
        input_doer(rerun, input) == DOER_NEIGHBOUR)
        return;
    bool has_end_twice = input_has_end_twice(file, (size_t)note_number(input, "found"));
    if (has_end_twice && input_doer(rerun, input) == DOER_JOB)
        original_put_back(rerun, input);
    else if (has_end_twice && !input_has_own_kind(rerun, file))
        original_object_to_doubt(rerun, input);
    else if (note_has(input, "repeats") && note_number(input, "after") >= 0)
        input_object_to_appending(rerun, note_text(input, "command"), file);
}
