/* Slurm empties the files of `srun --output=out.%t`. Only a warning has the tasks note them, so
 * after a crash they are found by that pattern. */
#include "resume/restore.h"

#include "base/text.h"
#include "node/made.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

static const char *find_option(const struct cx_list *words)
{
    bool is_sruns = false;
    for (size_t i = 0; i + 1 < words->count; i++) {
        const char *word = words->items[i];
        if (is_sruns && (strcmp(word, "-o") == 0 || strcmp(word, "--output") == 0))
            return words->items[i + 1];
        if (is_sruns && (cx_starts_with(word, "--output=") || cx_starts_with(word, "-o")))
            return word + (word[1] == '-' ? strlen("--output=") : strlen("-o"));
        is_sruns |= strcmp(cx_path_name(word), "srun") == 0;
    }
    return NULL;
}

/* False where it could match the files of another job. */
static bool make_glob(const char *pattern, struct cx_buffer *out)
{
    static const char letters[] = "jAaxu";
    static const char *const variables[] = {"SLURM_JOB_ID", "SLURM_ARRAY_JOB_ID",
                                            "SLURM_ARRAY_TASK_ID", "SLURM_JOB_NAME",
                                            "SLURM_JOB_USER"};
    bool has_tasks = false;
    for (const char *at = pattern; *at; at++) {
        if (*at != '%') {
            cx_buffer_printf(out, "\\%c", *at);
            continue;
        }
        size_t width = strspn(at + 1, "0123456789");
        at += 1 + width;
        const char *letter = *at && width == 0 ? strchr(letters, *at) : NULL;
        const char *value = letter ? getenv(variables[letter - letters]) : NULL;
        bool is_task = *at == 't' || *at == 'n';
        if (!is_task && (!value || strpbrk(value, "*?[\\")))
            return false;
        has_tasks |= is_task;
        cx_buffer_puts(out, is_task ? "[0-9]*" : value);
    }
    return has_tasks;
}

void task_files_find(const struct rerun *rerun, const struct cx_list *words, struct cx_list *files)
{
    glob_t found = {0};
    struct cx_buffer pattern = {0};
    const char *option = find_option(words);
    if (option && make_glob(option, &pattern))
        glob(cx_buffer_text(&pattern), 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char real[PATH_MAX];
        struct stat status;
        if (realpath(found.gl_pathv[i], real) && stat(real, &status) == 0 &&
            S_ISREG(status.st_mode) && cx_journal_is_earlier(&rerun->journal, &status))
            cx_list_add(files, real);
    }
    globfree(&found);
    cx_buffer_free(&pattern);
}

static bool may_change_directory(const struct cx_list *words)
{
    for (size_t i = 0; i < words->count; i++)
        if (cx_starts_with(words->items[i], "-D") || cx_starts_with(words->items[i], "-C") ||
            cx_starts_with(words->items[i], "--chd"))
            return true;
    return false;
}

/* The part of a pattern before its first %, as a path without links. */
static bool resolve_start(const char *dir, const char *pattern, char path[PATH_MAX])
{
    char start[PATH_MAX];
    cx_path(start, "%s%s%.*s_", pattern[0] == '/' ? "" : dir, pattern[0] == '/' ? "" : "/",
            (int)strcspn(pattern, "%"), pattern);
    if (!used_resolve(start, path) && cx_path(path, "%s", start) < 0)
        return false;
    path[strlen(path) - 1] = '\0';
    return true;
}

bool task_files_have_moved(const struct note *program, const struct cx_list *words,
                           const char *file, char moved[PATH_MAX])
{
    char from[PATH_MAX];
    char to[PATH_MAX];
    struct cx_list saved = {0};
    note_command(program, 0, &saved);
    const char *earlier = find_option(&saved);
    const char *option = find_option(words);
    bool is_in_place = !may_change_directory(words);
    bool is_elsewhere =
        is_in_place && cx_made_identify(".") != cx_made_identify(places_first(program));
    /* xargs may have yet to fill in the name. */
    bool have_moved = earlier && option && !strpbrk(option, "{@") &&
                      (strcmp(earlier, option) != 0 || (option[0] != '/' && is_elsewhere));
    moved[0] = '\0';
    if (have_moved && (is_in_place || option[0] == '/') &&
        strcmp(strchrnul(earlier, '%'), strchrnul(option, '%')) == 0 &&
        resolve_start(places_first(program), earlier, from) && resolve_start(".", option, to) &&
        cx_starts_with(file, from) && !strchr(option, '%') == !file[strlen(from)])
        cx_path(moved, "%s%s", to, file + strlen(from));
    cx_list_free(&saved);
    /* A new directory may have the old one's name. */
    have_moved &= strcmp(moved, file) != 0;
    return have_moved;
}
