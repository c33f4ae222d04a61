/* A program that resumes does not write its earlier files again. They have to be in the directory
 * that it now works in, which `cd $(mktemp -d)` or another node's /tmp makes a new one. */
#include "resume/restore.h"

#include "base/text.h"
#include "core/shell/locate.h"
#include "format/marks.h"
#include "node/made.h"

#include <stdlib.h>
#include <string.h>

/* One of a program's note, with the fields that follow it. */
struct place {
    const char *dir;
    int64_t identity;
    bool is_local;
    bool is_used_later; /* by the script, so a copy elsewhere does not do */
    struct cx_list made;
};

/* The program will make it, as it has made one of that name before. */
static bool find_unmade(const struct note *program, const char *word, char dir[PATH_MAX])
{
    if (!word[0] || cx_file_exists(word) ||
        (!used_resolve(word, dir) && (word[0] != '/' || cx_path(dir, "%s", word) < 0)))
        return false;
    for (size_t i = 0; i < program->fields.count; i++) {
        const char *place = cx_field_value(program->fields.items[i], "place");
        if (place && strcmp(cx_path_name(place), cx_path_name(dir)) == 0)
            return true;
    }
    return false;
}

static void list_directories(const struct rerun *rerun, const struct note *program,
                             const struct cx_list *words, struct cx_list *directories)
{
    for (size_t i = 0; i < words->count; i++) {
        char dir[PATH_MAX];
        char inside[PATH_MAX];
        cx_path(inside, "%s/.", i == 0 ? "." : cx_word_path(words->items[i]));
        bool is_there =
            words->items[i][0] && realpath(inside, dir) && !rerun_is_checkpoint(rerun, dir);
        if (is_there || (i > 0 && find_unmade(program, cx_word_path(words->items[i]), dir)))
            cx_list_add(directories, dir);
        else if (i > 0 && strchr(words->items[i], '/') &&
                 used_resolve(cx_word_path(words->items[i]), inside)) {
            cx_path_parent(dir, inside);
            cx_list_add(directories, dir);
        }
    }
}

/* Whether one of `directories` has come in its place. */
static bool is_replaced(const struct note *program, const struct place *place,
                        const struct cx_list *directories)
{
    char field[PATH_MAX];
    if (cx_list_has(directories, place->dir))
        return cx_made_identify(place->dir) != place->identity;
    for (size_t i = 0; i < directories->count; i++) {
        cx_path(field, "place=%s", directories->items[i]);
        if (!cx_list_has(&program->fields, field))
            return true;
    }
    return false;
}

/* What the script has opened for it is put back, under any name. */
static bool is_printed(const struct rerun *rerun, const struct note *program, const char *file)
{
    char field[PATH_MAX];
    struct cx_kept kept;
    cx_kept_name(&kept, rerun->dir, file);
    cx_path(field, "downstream=%s", cx_path_name(file));
    const struct note *stream = rerun_stream(rerun, kept.key);
    return (stream && (!note_is(stream, "kind", CX_STREAM_OWN) || note_has(stream, "log") ||
                       note_has(stream, "apart") || note_number(stream, "task") > 0)) ||
           cx_list_has(&program->fields, field) || rerun_is_for_stage(rerun, &kept);
}

/* Whether the script has more than copying and tidying to do after a program. */
static bool goes_on_after(const struct rerun *rerun, const struct cx_list *words)
{
    static const char *const plain[] = {"",   "echo",  "printf", "date", "cp",   "mv",   "rsync",
                                        "rm", "rmdir", "mkdir",  "cd",   "exit", "wait", NULL};
    const struct syntax *script = &rerun->script;
    int own = locate_command(script, &(struct wanted){.words = words});
    int pipeline = own < 0 ? -1 : syntax_around(script, own, NODE_PIPELINE);
    for (int i = pipeline < 0 ? script->count : script->nodes[pipeline].end; i < script->count; i++)
        if (!word_is_one_of(syntax_name(&script->nodes[i]), plain))
            return true;
    return false;
}

/* As by a trap. */
static bool was_copied_away(const struct rerun *rerun, const char *file)
{
    char path[PATH_MAX];
    struct cx_list saves = {0};
    cx_path(path, "%s/%s", getenv("CLUSTRIX_OUT") ? getenv("CLUSTRIX_OUT") : "",
            cx_path_name(file));
    bool was = cx_file_exists(path);
    cx_carried_read(rerun->dir, CX_CARRIED_JOB, CX_JOB_SAVES, &saves);
    for (size_t i = 0; i < saves.count && !was; i++) {
        const char *other = cx_field_value(saves.items[i], "file");
        was = other && strcmp(other, file) != 0 &&
              strcmp(cx_path_name(other), cx_path_name(file)) == 0;
    }
    cx_list_free(&saves);
    struct cx_kept kept;
    cx_kept_name(&kept, rerun->dir, file);
    /* The next copy would replace one of a file that it goes on writing. */
    return was && strstr(cx_buffer_text(&rerun->text), "trap ") &&
           (!rerun_stream(rerun, kept.key) || strstr(cx_buffer_text(&rerun->text), ">>"));
}

/* The job's own directory may have a trap's copy, which the program does not go on with. */
static bool is_in_any(const struct rerun *rerun, const struct note *program,
                      const struct place *place, const struct cx_list *directories,
                      const char *name)
{
    char path[PATH_MAX];
    for (size_t i = 0; i < directories->count; i++) {
        const char *dir = directories->items[i];
        bool is_its = strcmp(dir, place->dir) == 0 || note_has(program, "old") ||
                      rerun_made_at(dir) >= rerun->journal.since;
        if (is_its && cx_path(path, "%s/%s", dir, name) >= 0 && cx_file_exists(path))
            return true;
    }
    return false;
}

static bool find_missing(const struct rerun *rerun, const struct note *program,
                         const struct place *place, const struct cx_list *directories,
                         char missing[PATH_MAX])
{
    missing[0] = '\0';
    for (size_t i = 0; i < place->made.count; i++) {
        char file[PATH_MAX];
        const char *name = place->made.items[i];
        if (is_in_any(rerun, program, place, directories, name) ||
            (cx_is_named_as_log(cx_path_name(name)) && !local_files_is_in_script(rerun, name)))
            continue;
        /* Without its own save, it starts over and writes them all. */
        if (cx_is_named_as_state(cx_path_name(name)) && note_is(program, "save", CX_SAVE_OWN))
            return false;
        cx_path(file, "%s/%s", place->dir, name);
        if (!is_printed(rerun, program, file) &&
            (!was_copied_away(rerun, file) || place->is_used_later) &&
            (!cx_is_named_as_state(cx_path_name(name)) || strcasestr(name, "snap")))
            cx_path(missing, "%s", file);
    }
    return missing[0];
}

/* As after `./train --out run || mv run failed`. A trap may have seen to it that nothing is lost.
 */
static bool was_taken_away(const struct rerun *rerun, const struct note *program,
                           const struct place *place, bool lacks_files)
{
    struct cx_list fields = {0};
    first_pass_read(rerun, &fields);
    bool was = first_pass_find_removal(&fields, place->dir,
                                       note_number(program, "started") + CX_TICK_NS) >= 0;
    cx_list_free(&fields);
    return was && (lacks_files || !note_has(program, "ran") || note_has(program, "old")) &&
           !amended_has_in_tree(rerun, place->dir) &&
           !strstr(cx_buffer_text(&rerun->text), "trap ");
}

static bool next_place(const struct cx_list *fields, size_t *at, struct place *place)
{
    cx_list_free(&place->made);
    place->dir = NULL;
    place->is_local = false;
    for (; *at < fields->count; ++*at) {
        const char *field = fields->items[*at];
        if (cx_field_value(field, "place") && place->dir)
            break;
        if (cx_field_value(field, "place"))
            place->dir = cx_field_value(field, "place");
        else if (cx_field_value(field, "identity"))
            place->identity = strtoll(cx_field_value(field, "identity"), NULL, 10);
        else if (cx_field_value(field, "local"))
            place->is_local = strcmp(cx_field_value(field, "local"), "1") == 0;
        else if (cx_field_value(field, "made"))
            cx_list_add(&place->made, cx_field_value(field, "made"));
    }
    return place->dir;
}

bool places_have(const struct rerun *rerun, const char *file)
{
    char dir[PATH_MAX];
    char field[PATH_MAX];
    cx_path_parent(dir, file);
    cx_path(field, "place=%s", dir);
    for (size_t i = 0; i < rerun->programs.count; i++)
        if (cx_list_has(&rerun->programs.items[i].fields, field))
            return true;
    return false;
}

const char *places_first(const struct note *program)
{
    for (size_t i = 0; i < program->fields.count; i++)
        if (cx_field_value(program->fields.items[i], "place"))
            return cx_field_value(program->fields.items[i], "place");
    return ".";
}

/* One that it had open may have been empty until the save. */
static void add_open_files(const struct rerun *rerun, const struct note *program,
                           struct place *place)
{
    const struct notes *streams = &rerun->streams;
    for (const struct note *at = streams->items; at < streams->items + streams->count; at++) {
        const char *file = note_text(at, "file");
        if (note_is(at, "kind", CX_STREAM_OWN) && note_number(at, "size") > 0 &&
            note_is(at, "job", note_text(program, "job")) &&
            note_is(at, "attempt", note_text(program, "attempt")) &&
            note_is(at, "stage", note_text(program, "stage")) &&
            (note_number(program, "task") < 0 || note_is(at, "task", note_text(program, "task"))) &&
            cx_path_is_below(file, place->dir) && !rerun_is_checkpoint(rerun, file) &&
            !cx_is_named_as_temporary(cx_path_name(file)))
            cx_list_add(&place->made, file + strlen(place->dir) + 1);
    }
}

bool places_find_local(const struct rerun *rerun, const struct note *rank, bool is_apart,
                       char file[PATH_MAX])
{
    struct place place = {0};
    bool is_found = false;
    for (size_t at = 0; !is_found && next_place(&rank->fields, &at, &place);) {
        const struct cx_list seen = {.items = (char **)&place.dir, .count = !is_apart};
        is_found = place.is_local && find_missing(rerun, rank, &place, &seen, file);
    }
    cx_list_free(&place.made);
    return is_found;
}

void places_check(const struct rerun *rerun, const struct note *program,
                  const struct cx_list *words)
{
    char missing[PATH_MAX];
    struct place place = {0};
    struct cx_list saved = {0};
    struct cx_list directories = {0};
    note_command(program, 0, &saved);
    /* A script that starts the program has other words, and may change its directory. */
    bool is_checked =
        run_likeness(&saved, words, NULL) != LIKE_NOTHING && !rerun_names_attempts(rerun);
    list_directories(rerun, program, words, &directories);
    for (size_t at = 0; is_checked && next_place(&program->fields, &at, &place);) {
        if (!is_replaced(program, &place, &directories))
            continue;
        add_open_files(rerun, program, &place);
        place.is_used_later = goes_on_after(rerun, words);
        bool lacks_files = find_missing(rerun, program, &place, &directories, missing);
        if (was_taken_away(rerun, program, &place, lacks_files))
            cx_object(
                rerun->attempt_dir,
                "`%.200s` would go on from its save, but the script has since moved or removed "
                "its directory %.500s. Copy its files back and retry, or add --fresh.",
                run_program(&saved), place.dir);
        else if (lacks_files)
            cx_object(rerun->attempt_dir,
                      "`%.200s` would go on from its save in a new directory, without the files "
                      "that it had written before, such as %.500s. Give it one that has the same "
                      "name in every attempt and that all nodes see, such as $CLUSTRIX_DIR/run. "
                      "Then copy those files there and retry with --script, or add --fresh.",
                      run_program(&saved), missing);
    }
    cx_list_free(&directories);
    cx_list_free(&saved);
}
