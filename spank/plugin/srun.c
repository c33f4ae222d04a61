/* An srun of one of our jobs reports on itself. Runs as the user.
 *
 * The controller takes minutes to notice a dead node, and starts steps on it meanwhile. No shepherd
 * lives there, and srun's exit status does not tell that from any other failure; it may even be 0.
 * Only its own messages do. They go through the C library's stderr, while the tasks' output goes
 * straight to the descriptor, so no program can print them. */
#include "plugin/plugin.h"

#include "base/proc.h"
#include "format/fields.h"
#include "format/marks.h"
#include "format/workdir.h"
#include "node/launch.h"
#include "node/watch.h"
#include "slurm/messages.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static struct {
    pid_t pid; /* 0 outside our jobs */
    char attempt[PATH_MAX];
} srun;

static ssize_t pass_message_on(void *cookie, const char *bytes, size_t size)
{
    (void)cookie;
    char message[512];
    snprintf(message, sizeof message, "%.*s", (int)size, bytes);
    enum cx_meaning meaning = cx_slurm_meaning(CX_BY_SRUN, message);
    if (meaning == CX_MEANS_LOST_CONTROLLER)
        cx_mark_set(srun.attempt, CX_MARK_LOST_CONTROLLER);
    if (meaning == CX_MEANS_LOST_HOST || meaning == CX_MEANS_LOST_CONTROLLER)
        cx_mark_set(srun.attempt, CX_MARK_LOST_HOST);
    else if (meaning == CX_MEANS_STEP_REFUSED)
        cx_mark_set(srun.attempt, CX_MARK_STEP_REFUSED);
    else if (meaning ==
             CX_MEANS_STEP_OOM) /* a step that is killed whole has no shepherd to say so */
        cx_mark_set(srun.attempt, CX_MARK_STEP_OOM);
    return write(STDERR_FILENO, bytes, size);
}

static void listen_to_messages(void)
{
    FILE *stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = pass_message_on});
    if (!stream)
        return;
    stream->_fileno = STDERR_FILENO; /* Slurm prints to no stream that lacks a descriptor */
    setvbuf(stream, NULL, _IONBF, 0);
    stderr = stream;
}

static void put_words(struct cx_buffer *fields, const char *key, pid_t pid)
{
    struct cx_list words = {0};
    cx_proc_arguments(pid, &words);
    cx_fields_put_list(fields, key, &words);
    cx_list_free(&words);
}

/* For a shell that the watch is not in: a report as node/watch.h describes it. */
static void report_failure(int code, void *data)
{
    (void)data;
    char path[PATH_MAX];
    struct cx_buffer fields = {0};
    struct timespec now;
    if (code == 0 || getpid() != srun.pid)
        return;
    cx_path(path, "/proc/%d/cwd", (int)getppid());
    char *cwd = realpath(path, NULL);
    cx_fields_put(&fields, "shell", cwd ? cwd : "/");
    put_words(&fields, "argument", getppid());
    put_words(&fields, "word", getpid());
    cx_fields_put_number(&fields, "status", W_EXITCODE(code & 0xff, 0));
    cx_fields_put_number(&fields, "pid", srun.pid);
    cx_fields_put_number(&fields, "unwatched", 1);
    cx_path(path, "%s/" CX_EXITS, srun.attempt);
    mkdir(path, 0700);
    clock_gettime(CLOCK_REALTIME, &now);
    cx_path(path, "%s/" CX_EXITS "/%lld%09ld-%d", srun.attempt, (long long)now.tv_sec, now.tv_nsec,
            (int)srun.pid);
    cx_file_publish(path, fields.data, fields.size, 0600, 0);
    cx_buffer_free(&fields);
    free(cwd);
}

static bool parent_is_shell(void)
{
    struct cx_list words = {0};
    cx_proc_arguments(getppid(), &words);
    bool is_shell = words.count > 0 && cx_is_shell(words.items[0]);
    cx_list_free(&words);
    return is_shell;
}

/* The step of an EXIT trap is not to be torn down with the others, so it gets no shepherds. */
static bool attempt_is_closed(void)
{
    char path[PATH_MAX];
    cx_mark_path(path, srun.attempt, CX_MARK_CLOSED);
    return cx_file_exists(path);
}

void srun_begin(void)
{
    char dir[PATH_MAX];
    char name[48];
    struct cx_proc_stat self = {0};
    /* This is called once for each part of a heterogeneous step. */
    if (srun.pid || !inside_attempt(srun.attempt, dir))
        return;
    if (attempt_is_closed()) {
        unsetenv(CX_STEP_VARIABLE);
        return;
    }
    srun.pid = getpid();
    cx_proc_stat(srun.pid, &self);
    snprintf(name, sizeof name, CX_SRUN_NAME, (int)srun.pid, (long long)self.start_ticks);
    setenv(CX_SRUN_VARIABLE, name, 1);
    setenv(CX_AWAIT_VARIABLE, host_option_is_set("wait-for-children") ? "1" : "0", 1);
    listen_to_messages();
    if (!getenv(CX_WATCH_SRUN_VARIABLE) && parent_is_shell())
        on_exit(report_failure, NULL);
}
