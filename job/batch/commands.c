/* The commands that the script's own shell has started, which its watch shares with us. They matter
 * once no shell is left to wait for them. */
#include "batch/attempt.h"

#include "base/text.h"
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
    bool is_leftover = children->status >= 0 && status == SIGKILL; /* those we kill ourselves */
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
