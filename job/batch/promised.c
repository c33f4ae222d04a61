/* Outputs that a leftover has not opened yet, but is going to write. */
#include "batch/attempt.h"

#include "base/proc.h"
#include "core/programs.h"
#include "core/shell/sequel.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_PLACES = 4 /* in a script, at which the same command may stand */
};

/* Where paths are looked up, and the last one that was. */
struct search {
    const struct cx_list *outputs;
    char cwd[PATH_MAX];
    char *path;
};

/* Its file need not exist. */
static bool names_output(struct search *search, const char *word)
{
    char given[PATH_MAX];
    char parent[PATH_MAX];
    char real[PATH_MAX];
    cx_path(given, "%s/%s", word[0] == '/' ? "" : search->cwd, word);
    cx_path_parent(parent, given);
    if (realpath(given, real))
        cx_path(search->path, "%s", real);
    else if (realpath(parent, real))
        cx_path(search->path, "%s/%s", real, cx_path_name(given));
    else
        cx_path(search->path, "%s", word);
    return path_is_output(search->path, search->outputs);
}

/* An argument that names an output may be an input. But not if there is no such file yet. */
static bool name_new_output(struct search *search, const struct cx_list *words, size_t first)
{
    bool is_among_outputs = path_is_output(search->cwd, search->outputs);
    for (size_t i = first; i < words->count; i++) {
        const char *equals = strchr(words->items[i], '=');
        const char *word = equals ? equals + 1 : words->items[i];
        bool may_be_no_path = (word[0] != '/' && is_among_outputs) || strpbrk(word, "*? ");
        if (!may_be_no_path && names_output(search, word) && !cx_file_exists(search->path))
            return true;
    }
    return false;
}

static bool writes_output(struct search *search, const struct sequel *sequel)
{
    for (size_t i = 0; i < sequel->written.count; i++)
        if (names_output(search, sequel->written.items[i]))
            return true;
    return name_new_output(search, &sequel->named, 0);
}

/* Where the command fits several places, it counts only if a write follows each. The batch script
 * has ended, so what is left of it is a subshell. */
static bool shell_writes(struct search *search, const struct process *shell, struct wanted running)
{
    struct cx_list arguments = {0};
    struct cx_buffer text = {0};
    int places[SEQUEL_OF_SUBSHELL + 1] = {0};
    int writers[SEQUEL_OF_SUBSHELL + 1] = {0};
    cx_proc_arguments(shell->pid, &arguments);
    process_read_script(shell->pid, &arguments, &text);
    level_append_sourced(work_read_script, &(struct level){.cwd = search->cwd}, &text);
    for (running.run = 1; running.run <= MAX_PLACES; running.run++) {
        struct sequel sequel;
        sequel_read(&sequel, cx_buffer_text(&text), running, getenv);
        places[sequel.scope]++;
        writers[sequel.scope] += writes_output(search, &sequel);
        sequel_free(&sequel);
    }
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

static bool is_followed_by_write(struct search *search, const struct tree *tree, int index,
                                 const struct cx_list *words)
{
    const struct process *process = &tree->items[index];
    const struct process *parent = process->parent < 0 ? NULL : &tree->items[process->parent];
    bool is_shell = kind_of(process) == KIND_SHELL;
    /* In ksh, sleep is a builtin. */
    if (is_shell && !has_child(tree, index) && strstr(process->names[NAME_FILE], "ksh"))
        return shell_writes(search, process, (struct wanted){.words = words, .function = "sleep"});
    if (!parent || kind_of(parent) != KIND_SHELL ||
        (is_shell && strcmp(process->names[NAME_SCRIPT], parent->names[NAME_SCRIPT]) == 0))
        return false;
    struct wanted running = {.words = words, .line = commands_find_line(process->pid)};
    if (shell_writes(search, parent, running))
        return true;
    /* A script that is run by its #! line has its interpreter before the words of its command. */
    struct cx_list rest = *words;
    for (; rest.count > 0 && process->names[NAME_SCRIPT][0]; rest.count--, rest.items++) {
        running.words = &rest;
        if (strcmp(cx_path_name(rest.items[0]), process->names[NAME_SCRIPT]) == 0)
            return shell_writes(search, parent, running);
    }
    return false;
}

enum leftovers promised_output(const struct tree *tree, int index, const struct cx_list *outputs,
                               char path[PATH_MAX])
{
    const struct process *process = &tree->items[index];
    struct search search = {.outputs = outputs, .path = path};
    struct cx_list words = {0};
    enum leftovers kind = LEFTOVERS_IDLE;
    if (process->flow != FLOW_NONE || !process_read_link(process->pid, "", "cwd", search.cwd))
        return kind;
    cx_proc_arguments(process->pid, &words);
    if (is_followed_by_write(&search, tree, index, &words))
        kind = LEFTOVERS_WRITING;
    else if (kind_of(process) != KIND_CHORE && name_new_output(&search, &words, 1))
        kind = writers_in_background(tree, index) ? LEFTOVERS_WRITING : LEFTOVERS_FORKED;
    cx_list_free(&words);
    return kind;
}
