/* A program may get the name of a file from a variable, from its settings or from a shell that is
 * not watched. Only the script then shows that the name is another in each attempt. */
#include "resume/begin.h"

#include "base/directory.h"
#include "core/programs.h"
#include "core/shell/names.h"
#include "format/marks.h"
#include "format/workdir.h"
#include "resume/settle.h"

#include <string.h>
#include <unistd.h>

/* Shells below a launcher are not watched. Gives the word that may be such a one's script; or NULL.
 */
static const char *find_unwatched_shell(const struct cx_list *words)
{
    bool is_launched = false;
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        if (is_launched && cx_starts_shell(word))
            return !cx_is_shell(word) ? word : i + 1 < words->count ? words->items[i + 1] : "";
        is_launched |= program_named(cx_path_name(word))->kind == KIND_LAUNCHER;
    }
    return NULL;
}

static void list_files(const struct rerun *rerun, const struct note *program, struct cx_list *files)
{
    char stem[PATH_MAX];
    const struct notes *streams = &rerun->streams;
    for (size_t i = 0; i < program->fields.count; i++) {
        struct cx_list written = {0};
        const char *dir = cx_field_value(program->fields.items[i], "place");
        if (dir && cx_path(stem, "%s/", dir) >= 0)
            new_names_list_written(rerun, program, stem, &written);
        for (size_t k = 0; k < written.count; k++)
            if (!parts_have(rerun, written.items[k]))
                cx_list_add(files, written.items[k]);
        cx_list_free(&written);
    }
    for (const struct note *at = streams->items; at < streams->items + streams->count; at++)
        if (note_is(at, "job", note_text(program, "job")) &&
            note_is(at, "attempt", note_text(program, "attempt")) &&
            note_is(at, "stage", note_text(program, "stage")) && note_number(at, "size") > 0 &&
            settle_is_log(at, note_text(at, "file")) && !cx_list_has(files, note_text(at, "file")))
            cx_list_add(files, note_text(at, "file"));
}

/* Gives the file that a variable now names in its place. */
static bool find_in_variables(const char *text, const char *file, char successor[PATH_MAX])
{
    struct pids any = {1, getpid()};
    for (char **entry = environ; *entry; entry++) {
        const char *value = strchr(*entry, '=');
        if (value && strlen(value) < PATH_MAX &&
            names_are_twins(text, cx_path_name(file), cx_path_name(value + 1), any) &&
            used_resolve(value + 1, successor) && names_are_twins(text, file, successor, any))
            return true;
    }
    return false;
}

static bool is_made_again(const char *text, const char *file)
{
    char dir[PATH_MAX];
    char other[PATH_MAX];
    struct cx_list names = {0};
    bool is = false;
    cx_path_parent(dir, file);
    cx_directory_list(dir, &names);
    for (size_t i = 0; i < names.count && !is; i++)
        is =
            names_are_twins(text, cx_path_name(file), names.items[i], (struct pids){1, getpid()}) &&
            cx_path(other, "%s/%s", dir, names.items[i]) >= 0 && rerun_size_of(other) > 0;
    cx_list_free(&names);
    return is;
}

static bool is_to_be_joined(const struct cx_kept *kept)
{
    struct cx_list run = {0};
    cx_carried_read(kept->dir, CX_CARRIED_RUN, kept->key, &run);
    bool is = cx_fields_number(&run, "duty") == FILE_JOIN;
    cx_list_free(&run);
    return is;
}

static void follow_file(const struct start *start, const struct note *program, const char *text,
                        const char *file)
{
    char successor[PATH_MAX];
    struct cx_kept kept;
    const struct rerun *rerun = start->rerun;
    const char *node =
        note_is(program, "node", rerun_own_node()) ? NULL : note_text(program, "node");
    struct name_uses uses = names_find_uses(text, cx_path_name(file), node);
    cx_kept_name(&kept, rerun->dir, file);
    const struct note *stream = rerun_stream(rerun, kept.key);
    bool is_own = stream ? note_is(stream, "kind", CX_STREAM_OWN) : !uses.is_printed;
    bool is_unwatched =
        stream && note_is(stream, "kind", CX_STREAM_PRINTED) && find_unwatched_shell(start->words);
    bool is_anothers =
        stream && !start_is_writer(start, stream) && !start_is_step_of(start, stream);
    if ((!is_own && !is_unwatched) || is_anothers || (stream && note_has(stream, "moved")) ||
        is_to_be_joined(&kept) ||
        (new_names_may_be_input(rerun, program, &kept) && is_made_again(text, file)))
        return;
    if (is_own && cx_is_named_as_log(file) && (stream || uses.is_read) &&
        find_in_variables(text, file, successor) && cx_kept_make(&kept, CX_KEEP_IF_SMALL) == 0)
        settle_later(rerun, start->pid, FILE_JOIN, &kept, successor, rerun_size_of(successor));
    else if (uses.is_read)
        cx_object(rerun->attempt_dir,
                  "`%.200s` would go on from its save in another file than %.500s, since the "
                  "script makes a new name in each attempt. The script reads that file, and would "
                  "miss the earlier part. Give it the same name in every attempt, and retry with "
                  "--fresh.",
                  run_program(start->words), file);
}

void script_names_begin(const struct start *start, const struct note *program)
{
    struct cx_buffer text = {0};
    struct cx_list files = {0};
    const char *script = find_unwatched_shell(start->words);
    /* A shell that is watched comes to us again for its program. */
    bool is_passed_on = !script && (start_has_watched_shells(start) ||
                                    cx_leads_to_shell(start->path, start->words->items));
    if (is_passed_on || note_has(program, "old") || rerun_names_attempts(start->rerun))
        return;
    cx_buffer_printf(&text, "%s\n", cx_buffer_text(&start->rerun->text));
    cx_file_read(script ? script : start->source, CX_FILE_FOLLOW, CX_PARSED_SCRIPT_LIMIT, &text);
    if (names_may_change(cx_buffer_text(&text)))
        list_files(start->rerun, program, &files);
    for (size_t i = 0; i < files.count; i++)
        follow_file(start, program, cx_buffer_text(&text), files.items[i]);
    cx_list_free(&files);
    cx_buffer_free(&text);
}
