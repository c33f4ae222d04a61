/* What a hold notes of its processes while they still run, for when they have ended. */
#include "os/hold.h"

#include "base/proc.h"
#include "core/programs.h"
#include "core/real_work.h"
#include "format/marks.h"
#include "node/watch.h"
#include "save/own_state.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_PLACES = 32,
    ENVIRONMENT_SIZE = 65536,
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
    if (cx_path(path, CX_HOST_ROOT "%s", directory) < 0 || hold->places.count == MAX_PLACES ||
        cx_list_has(&hold->places, path))
        return;
    if (access(path, W_OK) == 0)
        cx_list_add(&hold->places, path);
}

/* For a word such as /PATH or NAME=/PATH. */
static void add_named_place(struct hold *hold, const char *word)
{
    char path[PATH_MAX];
    struct stat status;
    if (strchr(word, '='))
        word = strchr(word, '=') + 1;
    if (word[0] != '/' || strchr(word, ':') || cx_path(path, CX_HOST_ROOT "%s", word) < 0)
        return;
    bool is_directory = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    cx_path_parent(path, word);
    add_place(hold, is_directory ? word : path);
}

/* Only the variables that the script has set, and not those of an MPI launcher or of Lmod. */
static void add_places_of_variables(struct hold *hold, pid_t pid)
{
    static char text[ENVIRONMENT_SIZE];
    ssize_t size = cx_proc_read(pid, "environ", text, sizeof text);
    for (char *entry = text; entry < text + size; entry += strlen(entry) + 1) {
        char name[NAME_SIZE];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(entry, "="), entry);
        if (!getenv(name) && name[0] != '_' && !strstr(name, "MPI") && !strstr(name, "PMI"))
            add_named_place(hold, entry);
    }
}

static void note_places(struct hold *hold, pid_t pid)
{
    char path[PATH_MAX];
    struct cx_list words = {0};
    if (process_read_link(pid, "", "cwd", path))
        add_place(hold, path);
    cx_proc_arguments(pid, &words);
    for (size_t i = 1; i < words.count; i++)
        add_named_place(hold, words.items[i]);
    if (hold->children->is_batch)
        add_places_of_variables(hold, pid);
    cx_list_free(&words);
}

void hold_note_command(struct hold *hold, const struct cx_list *words)
{
    struct cx_buffer text = {0};
    command_put(words, &text);
    if (text.size > 0 && text.size < CX_WATCH_WORD_SIZE && !cx_list_has(&hold->programs, text.data))
        cx_list_add(&hold->programs, text.data);
    cx_buffer_free(&text);
}

/* A tool such as make does many things, so it is known by all its words. */
static void note_program(struct hold *hold, const struct process *process)
{
    struct cx_list words = {0};
    bool is_tool = !process->names[NAME_SCRIPT][0] &&
                   (kind_of(process) != KIND_PROGRAM || process->program->interprets);
    if (is_tool)
        cx_proc_arguments(process->pid, &words);
    else if (!process_goes_by(process, CX_SPOOLED_SCRIPT))
        cx_list_add(&words, process_name(process));
    hold_note_command(hold, &words);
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

bool hold_sees_own_state(struct hold *hold, const char *attempt_dir, int ranks)
{
    char marker[PATH_MAX];
    cx_mark_path(marker, attempt_dir, CX_MARK_WARNED);
    if (hold->own_state == OWN_STATE_UNKNOWN) {
        bool has_changed = own_state_has_changed(&hold->places, marker, ranks);
        hold->own_state = has_changed ? OWN_STATE_CHANGED : OWN_STATE_SAME;
    }
    return hold->own_state == OWN_STATE_CHANGED;
}
