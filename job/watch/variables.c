/* The variables by which the watch gets into a shell, and on into the next. */
#include "watch/watch.h"

#include <string.h>

#define PRELOAD "LD_PRELOAD"

static char *value_of(char *entry, const char *name)
{
    size_t size = strlen(name);
    return strncmp(entry, name, size) == 0 && entry[size] == '=' ? entry + size + 1 : NULL;
}

const char *variables_take(char **environment, struct shell *shell, bool hands_on)
{
    const char *table = NULL;
    char **kept = environment;
    for (char **entry = environment; *entry; entry++) {
        char *preload = value_of(*entry, PRELOAD);
        char *ours = preload ? strstr(preload, CX_WATCH) : NULL;
        if (value_of(*entry, CX_WATCH_DIR_VARIABLE))
            text_add(&(struct text){shell->dir, 0, sizeof shell->dir},
                     value_of(*entry, CX_WATCH_DIR_VARIABLE));
        else if (value_of(*entry, CX_WATCH_CALLERS_VARIABLE))
            text_add(&(struct text){shell->lines, 0, sizeof shell->lines},
                     value_of(*entry, CX_WATCH_CALLERS_VARIABLE));
        else if (!hands_on && value_of(*entry, CX_WATCH_TABLE_VARIABLE))
            table = value_of(*entry, CX_WATCH_TABLE_VARIABLE);
        else if (!hands_on && value_of(*entry, CX_WATCH_SEED_VARIABLE))
            bash_take_seed(value_of(*entry, CX_WATCH_SEED_VARIABLE));
        else if (!ours || ours != preload)
            *kept++ = *entry;
        if (ours && ours != preload)
            ours[-1] = '\0';
    }
    while (*kept)
        *kept++ = NULL;
    return table;
}

int run_with_callers(const struct shell *shell, const struct start *start, const char *command,
                     bool is_shell)
{
    char buffers[2][2 * PATH_MAX];
    char lines[SHELL_TEXT_SIZE / 2 + COMMAND_TEXT_SIZE + 64];
    struct text preload = {buffers[0], 0, sizeof buffers[0]};
    struct text dir = {buffers[1], 0, sizeof buffers[1]};
    struct text callers = {lines, 0, sizeof lines};
    char *const *environment = start->environment;
    size_t count = 0;
    while (environment[count])
        count++;
    char **entries = __builtin_alloca((count + 4) * sizeof *entries);
    char **end = entries;
    text_add(&preload,
             is_named(start->path, "clustrix") ? CX_WATCH_STAGE_VARIABLE "=" : PRELOAD "=");
    for (size_t i = 0; i < count; i++) {
        const char *theirs = is_shell ? value_of(environment[i], PRELOAD) : NULL;
        if (theirs && strlen(theirs) > PATH_MAX)
            return start->run(start->path, start->arguments, environment);
        if (theirs) {
            text_add(&preload, theirs);
            text_add(&preload, ":");
        } else if (!value_of(environment[i], CX_WATCH_SRUN_VARIABLE)) {
            *end++ = environment[i];
        }
    }
    text_add(&preload, CX_WATCH);
    text_add(&dir, CX_WATCH_DIR_VARIABLE "=");
    text_add(&dir, shell->dir);
    text_add(&callers, is_shell ? CX_WATCH_CALLERS_VARIABLE "=" : CX_WATCH_SRUN_VARIABLE "=");
    text_add(&callers, shell->lines);
    text_add(&callers, command);
    *end++ = callers.data;
    if (is_shell) {
        *end++ = preload.data;
        *end++ = dir.data;
    }
    *end = NULL;
    return start->run(start->path, start->arguments, entries);
}
