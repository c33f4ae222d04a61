/* The commands that the script's own shell has started, which its watch shares with us. They matter
 * once no shell is left to wait for them. */
#include "batch/attempt.h"

#include "base/text.h"
#include "format/fields.h"
#include "node/launch.h"
#include "watch/watch.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

void commands_share(struct attempt *attempt)
{
    int fd = memfd_create("clustrix-commands", MFD_CLOEXEC);
    if (fd >= 0 && commands_create(fd))
        snprintf(attempt->commands, sizeof attempt->commands, "%d", fd);
}

bool commands_note_end(const struct children *children, pid_t pid, int status)
{
    struct command *command = command_find(pid);
    if (!command)
        return false;
    bool is_leftover = children->status >= 0 && status == SIGKILL; /* as we end leftovers */
    if (!is_leftover)
        command_end(commands_shell(), command, status);
    last_failure_forget(); /* we are no shell */
    command_remove(command);
    return true;
}

int commands_find_line(pid_t pid)
{
    const struct command *command = command_find(pid);
    if (!command || !cx_starts_with(command->text, "line="))
        return 0;
    return (int)strtol(command->text + strlen("line="), NULL, 10);
}

/* Appends the words with which the script has started a process, if it has. */
static bool find_words(pid_t pid, struct cx_list *words)
{
    struct cx_list fields = {0};
    const struct command *command = command_find(pid);
    if (!command || command->is_kept)
        return false;
    cx_fields_parse_packed(command->text, &fields);
    cx_fields_get_all(&fields, "word", words);
    cx_list_free(&fields);
    return true;
}

void commands_note_held(struct attempt *attempt)
{
    const struct members *members = &attempt->children.members;
    struct savers *savers = &attempt->hold.savers;
    for (int i = 0; i < savers->count; i++) {
        struct cx_list words = {0};
        if (find_words(savers->items[i].top, &words))
            savers_add_command(savers, i, &words);
        cx_list_free(&words);
    }
    for (int i = 0; i < members->count; i++) {
        struct cx_list words = {0};
        const struct member *member = &members->items[i];
        bool is_held = member->standing == STANDING_WARNED || member->duty == DUTY_ABOVE;
        if (is_held && find_words(member->pid, &words))
            hold_note_command(&attempt->hold, &words);
        cx_list_free(&words);
    }
}
