/* A script's text cannot tell whether a test of a failure, or another try, has made it good. So a
 * shell keeps its last failure, and reports it again if it then gives up: if a function returns a
 * failure, if a subshell exits with one, or if tries end without a success.
 *
 * It is kept in the table under the shell's own pid, where the one who reaps the shell finds it. */
#include "watch/watch.h"

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

const struct command *last_failure(void)
{
    const struct command *command = command_find(getpid());
    return command && command->is_kept ? command : NULL;
}

void last_failure_forget(void)
{
    const struct command *command = last_failure();
    if (command)
        command_remove(command);
}

static void keep(const struct command *command)
{
    struct command *kept = command_add(getpid());
    if (!kept)
        return;
    *kept = *command;
    kept->is_kept = true;
}

/* Only bash shows what a function returns. */
static void report_tries(const struct shell *shell, const struct command *kept)
{
    if (kept->run > 1 && kept->exits == 0 && strncmp(kept->text, "line=", strlen("line=")) != 0)
        command_report(shell, kept, "last_try=1\t");
}

static void note_shells_end(const struct shell *shell, struct command *kept, int status)
{
    report_tries(shell, kept);
    if (status == 0 || WIFSIGNALED(status) || WEXITSTATUS(status) > 128)
        return;
    kept->exits++;
    command_report(shell, kept, "");
    keep(kept);
}

void command_end(const struct shell *shell, struct command *command, int status)
{
    if (command->is_kept) {
        note_shells_end(shell, command, status);
        return;
    }
    command->status = status;
    command->ended_ms = command_clock();
    bool is_pause = status == 0 && strstr(command->text, "word=sleep\t");
    if (!command_may_be_work(shell, command) || is_pause)
        return;
    const struct command *kept = last_failure();
    if (kept && kept->hash != command->hash)
        report_tries(shell, kept);
    if (status == 0) {
        last_failure_forget();
        return;
    }
    command_report(shell, command, "");
    keep(command);
}
