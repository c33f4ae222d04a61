/* What the text of a shell script says of the outputs that its leftovers are going to write. */
#include "batch/attempt.h"

#include "base/proc.h"
#include "core/programs.h"
#include "core/shell/sequel.h"
#include "core/source.h"

#include <stdio.h>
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

/* Appends the here-documents of a script's background commands that have this name. */
static void read_here_documents(const char *script, const char *name, struct cx_buffer *out)
{
    char line[SOURCE_LINE_SIZE];
    char end[SOURCE_LINE_SIZE] = "";
    for (int indent = 0; source_next_line(&script, line, &indent);) {
        const char *sign = strstr(line, "<<");
        if (end[0] && strcmp(line, end) == 0) {
            end[0] = '\0';
        } else if (end[0]) {
            cx_buffer_printf(out, "%s\n", line);
        } else if (sign && line[strlen(line) - 1] == '&' && strstr(line, name)) {
            sign += strspn(sign, "<- '\"\\");
            snprintf(end, sizeof end, "%.*s", (int)strcspn(sign, " '\"&>"), sign);
        }
    }
}

enum prospect promised_by_program(const struct attempt *attempt, struct foresight *sight,
                                  const struct tree *tree, int index)
{
    const struct process *process = &tree->items[index];
    struct cx_buffer script = {0};
    struct cx_buffer input = {0};
    if (program_runs_source(process->program) && kind_of(process) != KIND_SHELL)
        work_read_script("/", attempt->arguments.items[0], &script);
    read_here_documents(cx_buffer_text(&script), process->names[NAME_ARGUMENT], &input);
    sight->input = input.data;
    enum prospect prospect = foresight_judge(sight, tree, index);
    sight->input = NULL;
    cx_buffer_free(&input);
    cx_buffer_free(&script);
    return prospect;
}
