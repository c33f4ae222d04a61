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

bool task_files_have_moved(const struct note *program, const struct cx_list *words)
{
    struct cx_list saved = {0};
    note_command(program, 0, &saved);
    const char *earlier = find_option(&saved);
    const char *option = find_option(words);
    bool is_elsewhere = cx_made_identify(".") != cx_made_identify(places_first(program)) &&
                        !may_change_directory(words);
    /* xargs may have yet to fill in the name. */
    bool have_moved = earlier && option && !strpbrk(option, "{@") &&
                      (strcmp(earlier, option) != 0 || (option[0] != '/' && is_elsewhere));
    cx_list_free(&saved);
    return have_moved;
}
