/* What a hold notes of its processes while they still run, for when they have ended. */
#include "os/hold.h"

#include "base/proc.h"
#include "core/programs.h"
#include "core/real_work.h"
#include "format/marks.h"
#include "node/watch.h"
#include "os/own_state.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_PLACES = 128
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

/* For a word such as /PATH or NAME=/PATH. It is looked up only later, since a file system that
 * hangs must not hold up the warning. */
static void add_place(struct hold *hold, const char *word)
{
    char path[PATH_MAX];
    if (word[0] != '/' && strchr(word, '='))
        word = strchr(word, '=') + 1;
    if (word[0] == '/' && !strchr(word, ':') && cx_path(path, CX_HOST_ROOT "%s", word) == 0 &&
        hold->places.count < MAX_PLACES && !cx_list_has(&hold->places, path))
        cx_list_add(&hold->places, path);
}

/* Only the variables that the script has set, and not those of an MPI launcher or of Lmod. */
static void add_places_of_variables(struct hold *hold, pid_t pid)
{
    struct cx_list variables = {0};
    cx_proc_variables(pid, &variables);
    for (size_t i = 0; i < variables.count; i++) {
        char name[NAME_SIZE];
        const char *entry = variables.items[i];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(entry, "="), entry);
        if (!getenv(name) && name[0] != '_' && !strstr(name, "MPI") && !strstr(name, "PMI"))
            add_place(hold, entry);
    }
    cx_list_free(&variables);
}

static void note_places(struct hold *hold, pid_t pid)
{
    char path[PATH_MAX];
    struct cx_list words = {0};
    if (process_read_link(pid, "", "cwd", path))
        add_place(hold, path);
    cx_proc_arguments(pid, &words);
    for (size_t i = 1; i < words.count; i++)
        add_place(hold, words.items[i]);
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
    member->traits = traits_at_warning(hold, member);
    if (is_warned && member->program->find_state)
        note_state_file(member);
    if (is_warned || member->duty == DUTY_FOLLOW)
        traits_note(hold, member, process);
    if (is_warned || member->duty == DUTY_SRUN)
        note_places(hold, member->pid);
    if (is_warned || member->duty == DUTY_ABOVE)
        note_program(hold, process);
}

unsigned hold_search_files(struct hold *hold, const char *attempt_dir, int ranks,
                           const struct cx_list *outputs)
{
    char marker[PATH_MAX];
    struct stat warned = {0};
    if (hold->new_files)
        return hold->new_files;
    cx_mark_path(marker, attempt_dir, CX_MARK_WARNED);
    stat(marker, &warned);
    /* $CLUSTRIX_RESULT, which comes first, lies among the marks. */
    for (size_t i = 1; outputs && i < outputs->count; i++)
        add_place(hold, outputs->items[i]);
    hold->new_files = own_state_search(
        &(struct own_state_search){&hold->places, warned.st_mtim, ranks, false, NULL});
    return hold->new_files;
}
