/* A program may name its files after an argument, as run17.0 after `--out=run$$`. If that has
 * another value now, it would go on from its save in new files. */
#include "resume/restore.h"

#include "base/directory.h"
#include "base/text.h"
#include "format/marks.h"
#include "node/made.h"
#include "node/watch.h"

#include <ctype.h>
#include <string.h>

/* Whether another word has come in the place of one, which is not passed on in some other. */
static bool is_replaced(const struct cx_list *saved, size_t index, const struct cx_list *words)
{
    const char *word = saved->items[index];
    size_t key = (size_t)(cx_word_path(word) - word);
    bool is = false;
    for (size_t i = 1; i < words->count; i++) {
        const char *other = words->items[i];
        if (strstr(other, cx_path_name(word + key)))
            return false;
        /* xargs or a shell may have yet to fill in the name. */
        is |= !cx_list_has(saved, other) && !strpbrk(other, "{$%@") &&
              (key > 0 ? strncmp(word, other, key) == 0
                       : strcmp(saved->items[index - 1], words->items[i - 1]) == 0);
    }
    return is;
}

/* Gives a file that the program has written, and whose path begins with `stem`. */
static bool find_written(const struct rerun *rerun, const struct note *program, const char *stem,
                         char found[PATH_MAX])
{
    char dir[PATH_MAX];
    struct cx_list names = {0};
    const char *start = cx_path_name(stem);
    bool has_state = false;
    found[0] = '\0';
    cx_path_parent(dir, stem);
    cx_directory_list(dir, &names);
    for (size_t i = 0; i < names.count; i++) {
        char file[PATH_MAX];
        struct stat status;
        const char *name = names.items[i];
        if (!cx_starts_with(name, start) || isalnum((unsigned char)name[strlen(start)]) ||
            cx_path(file, "%s/%s", dir, name) < 0 || stat(file, &status) < 0 ||
            !S_ISREG(status.st_mode) || status.st_size == 0 ||
            cx_nanoseconds(status.st_mtim) < note_number(program, "started") - CX_TICK_NS ||
            !cx_journal_is_earlier(&rerun->journal, &status))
            continue;
        if (cx_is_named_as_state(name) || rerun_is_save(rerun, file))
            has_state = true;
        else if (!cx_is_named_as_transient(name) && !cx_is_value_path(file) &&
                 (!cx_is_named_as_log(name) || cx_is_scratch(file)))
            cx_path(found, "%s", file);
    }
    cx_list_free(&names);
    /* Without its own save, it starts over and writes them all. */
    return found[0] && !(has_state && note_is(program, "save", CX_SAVE_OWN));
}

void new_names_check(const struct rerun *rerun, const struct note *program,
                     const struct cx_list *words)
{
    char stem[PATH_MAX];
    char file[PATH_MAX];
    struct cx_list saved = {0};
    if (!note_has(program, "old") && !rerun_names_attempts(rerun))
        note_command(program, 0, &saved);
    /* A script that starts the program has other words. */
    if (saved.count > 0 && run_likeness(&saved, words, NULL) == LIKE_NOTHING)
        cx_list_free(&saved);
    for (size_t i = 1; i < saved.count; i++) {
        const char *path = cx_word_path(saved.items[i]);
        if (!cx_path_name(path)[0] || !is_replaced(&saved, i, words))
            continue;
        if (path[0] == '/')
            cx_path(stem, "%s", path);
        else
            cx_path(stem, "%s/%s", places_first(program), path);
        if (!rerun_is_checkpoint(rerun, stem) && find_written(rerun, program, stem, file)) {
            cx_object(rerun->attempt_dir,
                      "`%.200s` is no longer given %.300s, and would go on from its save without "
                      "%.500s. Give it the same name in every attempt, and retry with --fresh.",
                      run_program(&saved), saved.items[i], file);
            break;
        }
    }
    cx_list_free(&saved);
}
