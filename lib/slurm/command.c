#include "slurm/command.h"

#include "base/duration.h"
#include "base/text.h"
#include "slurm/environment.h"
#include "slurm/spawn.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    OUT_LIMIT = 512 << 20,
    ERR_LIMIT = 4096,
    PEEK_MS = 100,
    KILL_MS = 5000
};

void cx_command_quote(struct cx_buffer *out, const char *const *argv)
{
    for (const char *const *word = argv; *word; word++) {
        cx_buffer_puts(out, word == argv ? "" : " ");
        cx_text_quote(out, *word);
    }
}

/* The path is absolute, since the command may start in another directory. */
static bool find_program(char path[PATH_MAX], const char *name)
{
    const char *search = strchr(name, '/') ? "" : getenv("PATH");
    for (const char *at = search ? search : "/usr/local/bin:/usr/bin:/bin";; at++) {
        char here[PATH_MAX] = "";
        struct stat status;
        int size = (int)strcspn(at, ":");
        if (*at != '/' && name[0] != '/' && !getcwd(here, sizeof here))
            here[0] = '\0';
        cx_path(path, "%s%s%.*s/%s", here, here[0] ? "/" : "", size, at, name);
        if (access(path, X_OK) == 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode))
            return true;
        at += size;
        if (!*at)
            return false;
    }
}

/* Files rather than pipes: nobody has to drain them while the host does other work. */
static int open_files(struct cx_command *command)
{
    for (int i = 0; i < 3; i++)
        if ((command->files[i] = memfd_create("clustrix-command", MFD_CLOEXEC)) < 0)
            return -1;
    const struct cx_buffer *input = command->input;
    if (input && cx_fd_write(command->files[0], input->data, input->size) < 0)
        return -1;
    return lseek(command->files[0], 0, SEEK_SET) < 0 ? -1 : 0;
}

static void close_files(struct cx_command *command)
{
    for (int i = 0; i < 3; i++)
        cx_fd_close(command->files[i]);
}

static void fail_to_start(struct cx_command *command, int number)
{
    command->ending = CX_COMMAND_NOT_STARTED;
    cx_buffer_printf(&command->err, "cannot run %s: %s", command->name, strerror(number));
}

void cx_command_start(struct clustrix *context, struct cx_command *command)
{
    char path[PATH_MAX];
    struct cx_list environment = {0};
    if (cx_is_logged(context, CLUSTRIX_LOG_DEBUG)) {
        struct cx_buffer line = {0};
        cx_command_quote(&line, command->argv);
        cx_log(context, CLUSTRIX_LOG_DEBUG, "running %s", cx_buffer_text(&line));
        cx_buffer_free(&line);
    }
    snprintf(command->name, sizeof command->name, "%s", cx_path_name(command->argv[0]));
    command->status = command->files[0] = command->files[1] = command->files[2] = -1;
    if (command->timeout_ms <= 0)
        command->timeout_ms = CX_COMMAND_TIMEOUT_MS;
    command->deadline = cx_monotonic_ms() + command->timeout_ms;
    if (!find_program(path, command->argv[0])) {
        command->ending = CX_COMMAND_NOT_FOUND;
        cx_buffer_printf(&command->err, "cannot run %s: it is not in $PATH", command->name);
        return;
    }
    cx_environment_for(command->name, environ, command->variables, &environment);
    errno = ENOMEM;
    if (!environment.failed && open_files(command) == 0)
        command->spawner = cx_spawn(path, (char *const *)command->argv, environment.items,
                                    command->cwd, command->files, &command->channel);
    if (command->spawner <= 0) {
        fail_to_start(command, errno);
        close_files(command);
    }
    cx_list_free(&environment);
}

static size_t read_errors(const struct cx_command *command, char text[ERR_LIMIT + 1])
{
    struct stat status;
    off_t size = fstat(command->files[2], &status) < 0 ? 0 : status.st_size;
    ssize_t got =
        pread(command->files[2], text, ERR_LIMIT, size > ERR_LIMIT ? size - ERR_LIMIT : 0);
    text[got < 0 ? 0 : got] = '\0';
    return strlen(text);
}

static void collect_errors(struct cx_command *command)
{
    char text[ERR_LIMIT + 1];
    char *rest = NULL;
    read_errors(command, text);
    for (char *line = strtok_r(text, "\r\n", &rest); line; line = strtok_r(NULL, "\r\n", &rest))
        cx_buffer_printf(&command->err, "%s%s", command->err.size ? " " : "", line);
}

static bool is_readable(int fd, int64_t ms)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, (int)ms) > 0;
}

/* With `now`, kills the command first. It may still turn out to have ended by itself. */
static void finish(struct cx_command *command, bool now)
{
    struct cx_spawn_report report;
    int64_t deadline = cx_monotonic_ms() + KILL_MS;
    if (now)
        shutdown(command->channel, SHUT_WR);
    while (!is_readable(command->channel, PEEK_MS) && cx_monotonic_ms() < deadline)
        continue;
    ssize_t got = recv(command->channel, &report, sizeof report, MSG_DONTWAIT);
    close(command->channel);
    /* Fails where the host was quicker. A command stuck in the kernel is left behind. */
    TEMP_FAILURE_RETRY(waitpid(command->spawner, NULL, got < 0 ? WNOHANG : 0));
    command->spawner = 0;

    collect_errors(command);
    command->meaning = cx_slurm_meaning(CX_BY_COMMAND, cx_buffer_text(&command->err));
    bool reported = got == sizeof report;
    bool whole = lseek(command->files[1], 0, SEEK_SET) == 0 &&
                 cx_fd_read(command->files[1], OUT_LIMIT, &command->out) == 0;
    if (reported && report.error) {
        fail_to_start(command, report.error);
    } else if (reported && WIFEXITED(report.wait_status) && whole) {
        command->ending = CX_COMMAND_EXITED;
        command->status = WEXITSTATUS(report.wait_status);
    } else {
        command->ending = CX_COMMAND_KILLED;
        if (cx_monotonic_ms() >= command->deadline)
            cx_buffer_printf(&command->err, "%s%s gave no answer within %s",
                             command->err.size ? " " : "", command->name,
                             cx_duration((command->timeout_ms + 999) / 1000).text);
        else if (!command->err.size)
            cx_buffer_printf(&command->err, "%s was killed", command->name);
    }
    close_files(command);
}

static bool should_give_up(const struct cx_command *command)
{
    char text[ERR_LIMIT + 1];
    if (cx_monotonic_ms() >= command->deadline)
        return true;
    if (command->give_up_on == CX_MEANS_NOTHING)
        return false;
    read_errors(command, text);
    return cx_slurm_meaning(CX_BY_COMMAND, text) == command->give_up_on;
}

bool cx_command_wait(struct cx_command *command, int64_t ms)
{
    int64_t until = ms < 0 ? INT64_MAX : cx_monotonic_ms() + ms;
    while (command->spawner > 0) {
        int64_t left = until - cx_monotonic_ms();
        if (is_readable(command->channel, left < 0 ? 0 : left < PEEK_MS ? left : PEEK_MS))
            finish(command, false);
        else if (should_give_up(command))
            finish(command, true);
        else if (left <= PEEK_MS)
            return false;
    }
    return true;
}

static enum cx_reason reason_of(const struct cx_command *command)
{
    /* Whoever names a configuration expects a Slurm. */
    bool has_none = command->meaning == CX_MEANS_NO_SLURM && !getenv("SLURM_CONF");
    if (has_none || command->ending == CX_COMMAND_NOT_FOUND)
        return CX_REASON_NO_SLURM;
    if (command->meaning == CX_MEANS_NOT_SENT || command->meaning == CX_MEANS_NO_REPLY ||
        command->ending == CX_COMMAND_KILLED)
        return CX_REASON_UNREACHABLE;
    return command->ending == CX_COMMAND_NOT_STARTED ? CX_REASON_SYSTEM : CX_REASON_REFUSED;
}

int cx_command_result(struct clustrix *context, const struct cx_command *command)
{
    if (command->status == 0)
        return CLUSTRIX_OK;
    const char *words = cx_buffer_text(&command->err);
    enum cx_reason reason = reason_of(command);
    if (words[0])
        return cx_report(context, CLUSTRIX_SYSTEM, reason, "%s", words);
    return cx_report(context, CLUSTRIX_SYSTEM, reason, "%s exited with status %d", command->name,
                     command->status);
}

int cx_command_run(struct clustrix *context, struct cx_command *command)
{
    cx_command_start(context, command);
    cx_command_wait(command, -1);
    return cx_command_result(context, command);
}

void cx_command_free(struct cx_command *command)
{
    if (command->spawner > 0)
        finish(command, true);
    cx_buffer_free(&command->out);
    cx_buffer_free(&command->err);
}
