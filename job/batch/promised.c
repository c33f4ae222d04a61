/* Outputs that a leftover shell is going to write, after the command that it is running. */
#include "batch/attempt.h"

#include "base/proc.h"
#include "core/programs.h"
#include "core/shell/sequel.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_PLACES = 4 /* in a script, at which the same command may stand */
};

static bool writes_output(struct foresight *sight, const struct sequel *sequel)
{
    for (size_t i = 0; i < sequel->written.count; i++)
        if (foresight_names_output(sight, sequel->written.items[i]))
            return true;
    for (size_t i = 0; i < sequel->run.count; i++)
        if (foresight_file_writes(sight, sequel->run.items[i]))
            return true;
    return foresight_names_new_output(sight, &sequel->named, 0);
}

/* Where the command fits several places, it counts only if a write follows each. The batch script
 * has ended, so what is left of it is a subshell. */
static bool shell_writes(struct foresight *sight, const struct process *shell,
                         struct wanted running)
{
    struct cx_list arguments = {0};
    struct cx_buffer text = {0};
    struct syntax syntax;
    int places[SEQUEL_OF_SUBSHELL + 1] = {0};
    int writers[SEQUEL_OF_SUBSHELL + 1] = {0};
    cx_proc_arguments(shell->pid, &arguments);
    process_read_script(shell->pid, &arguments, &text);
    level_append_sourced(work_read_script, &(struct level){.cwd = sight->cwd}, &text);
    syntax_parse(&syntax, cx_buffer_text(&text));
    for (running.run = 1; running.run <= MAX_PLACES; running.run++) {
        struct sequel sequel;
        sequel_read(&sequel, &syntax, running, getenv);
        places[sequel.scope]++;
        writers[sequel.scope] += writes_output(sight, &sequel);
        sequel_free(&sequel);
    }
    syntax_free(&syntax);
    cx_buffer_free(&text);
    cx_list_free(&arguments);
    bool is_subshell = places[SEQUEL_OF_SUBSHELL] > 0 || process_goes_by(shell, CX_SPOOLED_SCRIPT);
    int scope = is_subshell ? SEQUEL_OF_SUBSHELL : SEQUEL_OF_SCRIPT;
    return places[scope] > 0 && writers[scope] == places[scope];
}

static bool has_child(const struct tree *tree, int index)
{
    for (int i = index + 1; i < tree->count; i++)
        if (tree->items[i].parent == index)
            return true;
    return false;
}

static bool is_followed_by_write(struct foresight *sight, const struct tree *tree, int index,
                                 const struct cx_list *words)
{
    const struct process *process = &tree->items[index];
    const struct process *parent = process->parent < 0 ? NULL : &tree->items[process->parent];
    bool is_shell = kind_of(process) == KIND_SHELL;
    /* In ksh, sleep is a builtin. */
    if (is_shell && !has_child(tree, index) && strstr(process->names[NAME_FILE], "ksh"))
        return shell_writes(sight, process, (struct wanted){.words = words, .function = "sleep"});
    if (!parent || kind_of(parent) != KIND_SHELL ||
        (is_shell && strcmp(process->names[NAME_SCRIPT], parent->names[NAME_SCRIPT]) == 0))
        return false;
    struct wanted running = {.words = words, .line = commands_find_line(process->pid)};
    if (shell_writes(sight, parent, running))
        return true;
    /* A script that is run by its #! line has its interpreter before the words of its command. */
    struct cx_list rest = *words;
    for (; rest.count > 0 && process->names[NAME_SCRIPT][0]; rest.count--, rest.items++) {
        running.words = &rest;
        if (strcmp(cx_path_name(rest.items[0]), process->names[NAME_SCRIPT]) == 0)
            return shell_writes(sight, parent, running);
    }
    return false;
}

bool promised_by_shell(struct foresight *sight, const struct tree *tree, int index)
{
    struct cx_list words = {0};
    cx_proc_arguments(tree->items[index].pid, &words);
    bool writes = is_followed_by_write(sight, tree, index, &words);
    cx_list_free(&words);
    return writes;
}
