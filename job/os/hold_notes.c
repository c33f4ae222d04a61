/* What a hold notes of its processes while they still run, for when they have ended. */
#include "os/hold.h"

#include "base/proc.h"
#include "core/programs.h"
#include "node/watch.h"

#include <string.h>

enum {
    MAX_PLACES = 32
};

static void note_state_file(struct member *member)
{
    char cwd[PATH_MAX];
    char path[PATH_MAX];
    struct cx_list arguments = {0};
    struct cx_buffer name = {0};
    struct stat status = {0};
    cx_proc_arguments(member->pid, &arguments);
    member->program->find_state(&arguments, &name);
    if (name.size > 0 && process_read_link(member->pid, "", "cwd", cwd)) {
        cx_path(path, CX_HOST_ROOT "%s/%s", name.data[0] == '/' ? "" : cwd, name.data);
        stat(path, &status);
        member->state_file = strdup(path);
        member->state_time = status.st_mtim;
    }
    cx_buffer_free(&name);
    cx_list_free(&arguments);
}

static void add_place(struct hold *hold, const char *directory)
{
    char path[PATH_MAX];
    if (cx_path(path, CX_HOST_ROOT "%s", directory) == 0 && hold->places.count < MAX_PLACES &&
        !cx_list_has(&hold->places, path))
        cx_list_add(&hold->places, path);
}

/* Its directory, and those that its arguments name. */
static void note_places(struct hold *hold, pid_t pid)
{
    char path[PATH_MAX];
    struct stat status;
    struct cx_list words = {0};
    if (process_read_link(pid, "", "cwd", path))
        add_place(hold, path);
    cx_proc_arguments(pid, &words);
    for (size_t i = 1; i < words.count; i++) {
        const char *word =
            strchr(words.items[i], '=') ? strchr(words.items[i], '=') + 1 : words.items[i];
        if (word[0] != '/' || cx_path(path, CX_HOST_ROOT "%s", word) < 0)
            continue;
        bool is_directory = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
        cx_path_parent(path, word);
        add_place(hold, is_directory ? word : path);
    }
    cx_list_free(&words);
}

/* A tool such as make does many things, so it is known by all its words. */
static void note_program(struct hold *hold, const struct process *process)
{
    struct cx_list words = {0};
    struct cx_buffer text = {0};
    bool is_tool = !process->names[NAME_SCRIPT][0] &&
                   (kind_of(process) != KIND_PROGRAM || process->program->interprets);
    if (is_tool)
        cx_proc_arguments(process->pid, &words);
    cx_buffer_puts(&text, words.count > 0 ? cx_path_name(words.items[0]) : process_name(process));
    for (size_t i = 1; i < words.count; i++)
        cx_buffer_printf(&text, " %s", words.items[i]);
    bool is_new =
        text.size < CX_WATCH_WORD_SIZE && !cx_list_has(&hold->programs, cx_buffer_text(&text));
    if (is_new && !process_goes_by(process, CX_SPOOLED_SCRIPT))
        cx_list_add(&hold->programs, cx_buffer_text(&text));
    cx_buffer_free(&text);
    cx_list_free(&words);
}

void hold_note_member(struct hold *hold, struct member *member, const struct process *process)
{
    bool is_warned = member->standing == STANDING_WARNED;
    if (is_warned && member->program->find_state)
        note_state_file(member);
    if (is_warned || member->duty == DUTY_SRUN)
        note_places(hold, member->pid);
    if (is_warned || member->duty == DUTY_ABOVE)
        note_program(hold, process);
}
