/* Running one of Slurm's commands: by argv, within a time limit, and whatever the host does about
 * SIGCHLD. The environment is the host's, less what would change the command's output or tie a new
 * job to the one that this process runs in. Dates are printed as seconds since 1970. */
#ifndef CX_SLURM_COMMAND_H
#define CX_SLURM_COMMAND_H

#include "report.h"

#include "base/list.h"
#include "slurm/messages.h"

#include <sys/types.h>

enum {
    CX_COMMAND_TIMEOUT_MS = 60000
};

enum cx_command_end {
    CX_COMMAND_RUNNING,
    CX_COMMAND_EXITED,
    CX_COMMAND_NOT_FOUND, /* not in $PATH */
    CX_COMMAND_NOT_STARTED,
    CX_COMMAND_KILLED, /* at the timeout, at `give_up_on`, or by someone else */
};

/* Start from {.argv = ...}. */
struct cx_command {
    const char *const *argv;         /* ends in NULL; needed only until the command has started */
    int64_t timeout_ms;              /* 0: CX_COMMAND_TIMEOUT_MS */
    const char *cwd;                 /* optional, as are the next three */
    const struct cx_buffer *input;   /* its standard input */
    const struct cx_list *variables; /* NAME=VALUE sets one, and NAME removes it */
    enum cx_meaning give_up_on;      /* kill it once it has said this */

    enum cx_command_end ending;
    int status;              /* the exit code; -1 unless it exited */
    struct cx_buffer out;    /* also of one that was killed */
    struct cx_buffer err;    /* as one line; for a command that did not exit, also says why */
    enum cx_meaning meaning; /* of what it said there */

    /* Private. */
    char name[32];
    pid_t spawner;
    int channel;
    int files[3];
    int64_t deadline;
};

/* Runs it to its end. Returns CLUSTRIX_OK for exit 0. Otherwise reports CLUSTRIX_SYSTEM in the
 * command's own words, with the reason NO_SLURM, UNREACHABLE or REFUSED. */
int cx_command_run(struct clustrix *context, struct cx_command *command);

/* The same in parts. cx_command_wait() says whether it has ended; a negative `ms` is no limit. */
void cx_command_start(struct clustrix *context, struct cx_command *command);
bool cx_command_wait(struct cx_command *command, int64_t ms);
int cx_command_result(struct clustrix *context, const struct cx_command *command);

/* Kills it if it still runs. */
void cx_command_free(struct cx_command *command);

/* Appends the words as a line that a shell would read back. */
void cx_command_quote(struct cx_buffer *out, const char *const *argv);

#endif
