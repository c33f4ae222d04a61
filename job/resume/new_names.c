/* A program may name its files after an argument or a variable, as run17.0 after `--out=run$$`. If
 * that has another value now, it would go on from its save in new files. */
#include "resume/begin.h"

#include "base/directory.h"
#include "base/text.h"
#include "format/marks.h"
#include "node/made.h"
#include "node/watch.h"

#include <ctype.h>
#include <fnmatch.h>
#include <glob.h>
#include <string.h>

#define OF_MKTEMP "tmp.??????????"

/* The word that has come in the place of one, unless that is passed on in some other; or NULL. */
static const char *find_successor(const struct cx_list *saved, size_t index,
                                  const struct cx_list *words)
{
    const char *word = saved->items[index];
    size_t key = (size_t)(cx_word_path(word) - word);
    const char *found = NULL;
    for (size_t i = 1; i < words->count; i++) {
        const char *other = words->items[i];
        bool is_in_place = key > 0 ? strncmp(word, other, key) == 0
                                   : strcmp(saved->items[index - 1], words->items[i - 1]) == 0;
        /* xargs or a shell may have yet to fill in the name. */
        if (is_in_place && !cx_list_has(saved, other) && !strpbrk(other, "{$%@"))
            found = other + key;
        else if (strstr(other, cx_path_name(word + key)))
            return NULL;
    }
    return found;
}

void new_names_list_written(const struct rerun *rerun, const struct note *program, const char *stem,
                            struct cx_list *files)
{
    char dir[PATH_MAX];
    struct cx_list names = {0};
    const char *start = cx_path_name(stem);
    bool has_state = false;
    cx_path(dir, "%.*s", (int)(start - stem - 1), stem);
    cx_directory_list(dir, &names);
    for (size_t i = 0; i < names.count; i++) {
        char file[PATH_MAX];
        struct stat status;
        struct cx_kept kept;
        const char *name = names.items[i];
        if (!cx_starts_with(name, start) ||
            (start[0] && isalnum((unsigned char)name[strlen(start)])) ||
            cx_path(file, "%s/%s", dir, name) < 0 || stat(file, &status) < 0 ||
            !S_ISREG(status.st_mode) || status.st_size == 0 ||
            cx_nanoseconds(status.st_mtim) < note_number(program, "started") - CX_TICK_NS)
            continue;
        cx_kept_name(&kept, rerun->dir, file);
        if (!cx_journal_is_earlier(&rerun->journal, &status) && !rerun_stream(rerun, kept.key))
            continue;
        if (cx_is_named_as_state(name) || rerun_is_save(rerun, file))
            has_state = true;
        else if (!cx_is_named_as_transient(name) && !cx_is_value_path(file))
            cx_list_add(files, file);
    }
    cx_list_free(&names);
    /* Without its own save, it starts over and writes them all. */
    if (has_state && note_is(program, "save", CX_SAVE_OWN))
        cx_list_free(files);
}

bool new_names_may_be_input(const struct rerun *rerun, const struct note *program,
                            const struct cx_kept *kept)
{
    return !rerun_stream(rerun, kept->key) &&
           rerun_written_at(kept->file) <= note_number(program, "started") + CX_TICK_NS;
}

/* A log's earlier part goes to its new name. Any other file may be of a form that cannot be joined.
 */
static void follow_stem(const struct start *start, const struct note *program, const char *stem,
                        const char *successor)
{
    char moved[PATH_MAX];
    struct cx_kept kept;
    struct cx_list files = {0};
    const struct rerun *rerun = start->rerun;
    new_names_list_written(rerun, program, stem, &files);
    for (size_t i = 0; i < files.count; i++) {
        cx_kept_name(&kept, rerun->dir, files.items[i]);
        cx_path(moved, "%s%s", successor, kept.file + strlen(stem));
        if (new_names_may_be_input(rerun, program, &kept) && rerun_size_of(moved) > 0)
            continue;
        /* places.c looks at one that is only in another directory. */
        if (!cx_is_named_as_log(kept.file) &&
            strcmp(cx_path_name(stem), cx_path_name(successor)) != 0)
            cx_object(rerun->attempt_dir,
                      "`%.200s` is now given %.300s, and would go on from its save without "
                      "%.500s. Give it the same name in every attempt, and retry with --fresh. If "
                      "the script joins the parts, number them with $CLUSTRIX_ATTEMPT.",
                      run_program(start->words), successor, kept.file);
        else if (cx_is_named_as_log(kept.file) && cx_kept_make(&kept, CX_KEEP_IF_SMALL) == 0)
            settle_later(rerun, start->pid, FILE_JOIN, &kept, moved, rerun_size_of(moved));
    }
    cx_list_free(&files);
}

void new_names_begin(const struct start *start, const struct note *program)
{
    char path[PATH_MAX];
    char stem[PATH_MAX];
    struct cx_list saved = {0};
    if (!note_has(program, "old") && !rerun_names_attempts(start->rerun))
        note_command(program, 0, &saved);
    /* A script that starts the program has other words. */
    if (saved.count > 0 && run_likeness(&saved, start->words, NULL) == LIKE_NOTHING)
        cx_list_free(&saved);
    for (size_t i = 1; i < saved.count; i++) {
        const char *word = cx_word_path(saved.items[i]);
        const char *next = cx_path_name(word)[0] ? find_successor(&saved, i, start->words) : NULL;
        cx_path(path, "%s/%s", word[0] == '/' ? "" : places_first(program), word);
        if (next && used_resolve(path, stem) && !rerun_is_checkpoint(start->rerun, stem) &&
            used_resolve(next, path) && strcmp(stem, path) != 0)
            follow_stem(start, program, stem, path);
    }
    cx_list_free(&saved);
}

/* Whether the script builds this name with a `$`, and this attempt has made one that differs from
 * it only in its digits. `rest` is what follows it in the path. */
static bool has_new_twin(const struct rerun *rerun, const char *file, const char *name,
                         const char *rest)
{
    char start[PATH_MAX];
    glob_t found = {0};
    struct cx_buffer pattern = {0};
    bool has = false;
    cx_path(start, "%.*s$", (int)strcspn(name, "0123456789/"), name);
    for (const char *at = file; *at; at++)
        if (at < name || at >= rest || !isdigit((unsigned char)*at))
            cx_buffer_printf(&pattern, *at == '/' ? "%c" : "\\%c", *at);
        else if (!isdigit((unsigned char)at[1]))
            cx_buffer_puts(&pattern, "[0-9]*");
    if (strstr(cx_buffer_text(&rerun->text), start))
        glob(cx_buffer_text(&pattern), GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && !has; i++)
        has = strcmp(found.gl_pathv[i], file) != 0 &&
              rerun_made_at(found.gl_pathv[i]) >= rerun->journal.until;
    globfree(&found);
    cx_buffer_free(&pattern);
    return has;
}

bool new_names_has_successor(const struct rerun *rerun, const struct note *stream)
{
    const char *file = note_text(stream, "file");
    const char *name = cx_path_name(file);
    const char *dir = name - 1;
    while (dir > file && dir[-1] != '/')
        dir--;
    if (note_has(stream, "old") || rerun_names_attempts(rerun) || cx_is_named_as_log(file) ||
        cx_is_named_as_state(name) || cx_is_named_as_transient(name))
        return false;
    bool is_in_place = places_have(rerun, file);
    /* In a directory from mktemp, a name with a count in it may be the program's own choice. */
    bool is_plain = fnmatch("*[0-9][0-9]*", name, 0) != 0 && !strstr(name, "tmp");
    bool is_temporary = fnmatch(OF_MKTEMP "*", name, 0) == 0 ||
                        (is_plain && !is_in_place && fnmatch(OF_MKTEMP "/*", dir, 0) == 0);
    return (is_temporary && strstr(cx_buffer_text(&rerun->text), "mktemp")) ||
           has_new_twin(rerun, file, name, name + strlen(name)) ||
           (!is_in_place && has_new_twin(rerun, file, dir, name));
}
