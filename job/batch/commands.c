/* The commands that the script's own shell has started, which its watch shares with us. They matter
 * once no shell is left to wait for them. */
#include "batch/attempt.h"

#include "base/proc.h"
#include "base/text.h"
#include "core/programs.h"
#include "core/shell/sequel.h"
#include "node/launch.h"
#include "watch/watch.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void commands_share(struct attempt *attempt)
{
    int fd = memfd_create("clustrix-commands", MFD_CLOEXEC);
    if (fd >= 0 && commands_create(fd))
        cx_path(attempt->commands, "/proc/%d/fd/%d", (int)getpid(), fd);
}

bool commands_note_end(const struct children *children, pid_t pid, int status)
{
    struct command *command = command_find(pid);
    if (!command)
        return false;
    command->status = status;
    command->ended_ms = command_clock();
    bool is_leftover = children->status >= 0 && status == SIGKILL; /* those we kill ourselves */
    if (status != 0 && !is_leftover && command_may_be_work(commands_shell(), command))
        command_report(commands_shell(), command, "");
    command_remove(command);
    return true;
}

static void read_sequel(const struct command *command, struct sequel *sequel)
{
    struct cx_buffer lines = {0};
    struct cx_buffer text = {0};
    struct cx_list fields = {0};
    int count = 0;
    cx_buffer_printf(&lines, "%.*s%.*s", SHELL_TEXT_SIZE, commands_shell()->lines,
                     COMMAND_TEXT_SIZE, command->text);
    cx_launch_parse(cx_buffer_text(&lines), &fields);
    struct level *level = levels_read(&fields, &count);
    if (count > 0 && level_read_script(work_read_script, level, &text) == 0) {
        struct wanted running = {
            .words = &level->words, .line = level->frames[0].line, .run = level->run};
        level_append_sourced(work_read_script, level, &text);
        sequel_read(sequel, cx_buffer_text(&text), running, getenv);
    }
    levels_free(level, count);
    cx_list_free(&fields);
    cx_buffer_free(&text);
    cx_buffer_free(&lines);
}

/* Whether a word is the path of an output, and sets `path` to that. Its file need not exist. */
static bool names_output(const struct cx_list *outputs, const char *cwd, const char *word,
                         char path[PATH_MAX])
{
    char given[PATH_MAX];
    char parent[PATH_MAX];
    cx_path(given, "%s/%s", word[0] == '/' ? "" : cwd, word);
    if (realpath(given, path))
        return path_is_output(path, outputs);
    cx_path_parent(parent, given);
    if (!realpath(parent, path))
        return path_is_output(word, outputs) && cx_path(path, "%s", word) == 0;
    cx_path(parent, "%s/%s", path, cx_path_name(given));
    cx_path(path, "%s", parent);
    return path_is_output(path, outputs);
}

/* An argument that names an output may be an input. But not if there is no such file yet. */
static bool names_new_output(const struct cx_list *outputs, const char *cwd, const char *word,
                             char path[PATH_MAX])
{
    if (strchr(word, '='))
        word = strchr(word, '=') + 1;
    bool may_be_any_word = word[0] != '/' && path_is_output(cwd, outputs);
    return !may_be_any_word && !strpbrk(word, "*? ") && names_output(outputs, cwd, word, path) &&
           !cx_file_exists(path);
}

enum leftovers commands_find_output(const struct tree *tree, int index,
                                    const struct cx_list *outputs, char path[PATH_MAX])
{
    const struct process *process = &tree->items[index];
    const struct command *command = command_find(process->pid);
    struct sequel sequel = {0};
    struct cx_list arguments = {0};
    char cwd[PATH_MAX];
    bool found = false;
    if (!process_read_link(process->pid, "", "cwd", cwd))
        return LEFTOVERS_IDLE;
    if (command && process->parent >= 0)
        read_sequel(command, &sequel);
    if (kind_of(process) != KIND_CHORE && !process_goes_by(process, CX_SPOOLED_SCRIPT))
        cx_proc_arguments(process->pid, &arguments);
    for (size_t i = 1; i < arguments.count; i++)
        cx_list_add(&sequel.named, arguments.items[i]);
    for (size_t i = 0; i < sequel.written.count && !found; i++)
        found = names_output(outputs, cwd, sequel.written.items[i], path);
    for (size_t i = 0; i < sequel.named.count && !found; i++)
        found = names_new_output(outputs, cwd, sequel.named.items[i], path);
    cx_list_free(&arguments);
    sequel_free(&sequel);
    if (!found)
        return LEFTOVERS_IDLE;
    return sequel.in_background || writers_in_background(tree, index) ? LEFTOVERS_WRITING
                                                                      : LEFTOVERS_FORKED;
}
