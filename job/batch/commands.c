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

void commands_note_held(struct attempt *attempt)
{
    const struct members *members = &attempt->children.members;
    for (const struct member *at = members->items; at && at < members->items + members->count;
         at++) {
        const struct command *command = command_find(at->pid);
        bool is_held = at->standing == STANDING_WARNED || at->duty == DUTY_ABOVE;
        if (!is_held || !command || command->is_kept)
            continue;
        struct cx_list fields = {0};
        struct cx_list words = {0};
        cx_launch_parse(command->text, &fields);
        cx_fields_get_all(&fields, "word", &words);
        savers_add_command(&attempt->hold.savers, at->pid, &words);
        hold_note_command(&attempt->hold, &words);
        cx_list_free(&words);
        cx_list_free(&fields);
    }
}
