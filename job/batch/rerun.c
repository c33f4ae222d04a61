/* An attempt that follows another: clustrix-restore checks and mends what the script does again. */
#include "batch/attempt.h"

#include "base/duration.h"
#include "format/fields.h"
#include "format/kept.h"
#include "format/notes.h"
#include "node/say.h"
#include "node/watch.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    FENCE_MS = 10000, /* within which an old attempt has seen ours, and killed its programs */
    SIGNALS_MS = 100,
};

static _Noreturn void become_restore(const struct attempt *attempt, const char *verb,
                                     const char *subject)
{
    char job[24];
    snprintf(job, sizeof job, "%lld", (long long)attempt->directory.job);
    execl(CX_RESTORE, CX_RESTORE, verb, attempt->directory.path, job, subject, (char *)NULL);
    cx_object(attempt->directory.path, "The job cannot resume: cannot run " CX_RESTORE ": %m.");
    _exit(1);
}

static bool follows_another(const struct cx_attempt_dir *directory)
{
    char path[PATH_MAX];
    cx_path(path, "%s/" CX_RETRIED, directory->work);
    return directory->attempt > 0 || cx_file_exists(path);
}

static void await_helper(struct attempt *attempt, enum helper helper)
{
    struct children *children = &attempt->children;
    int *status = &children->helper_status[helper];
    if (children->helpers[helper] > 0 && waitpid(children->helpers[helper], status, 0) < 0)
        *status = -1;
    children->helpers[helper] = 0;
    if (*status != 0)
        cx_object(attempt->directory.path, "What the script did again could not be checked, since "
                                           "clustrix-restore has failed or was killed.");
}

static void note_globs(const struct attempt *attempt)
{
    struct cx_buffer note = {0};
    cx_fields_put_list(&note, "glob", &attempt->globs);
    if (note.size > 0)
        cx_carried_write(attempt->directory.work, CX_CARRIED_JOB, CX_JOB_GLOBS, &note, 0);
    cx_buffer_free(&note);
}

/* Until then they may write to the job's files, and their srun may end a step of ours, since Slurm
 * numbers the steps of each attempt from 0. */
static void await_fence(void)
{
    sigset_t pending;
    int64_t until = cx_monotonic_ms() + FENCE_MS;
    cx_say("Slurm lost touch with the last attempt, so the script starts in %d s, when that has "
           "ended for sure.",
           FENCE_MS / 1000);
    while (cx_monotonic_ms() < until && sigpending(&pending) == 0 &&
           !sigismember(&pending, SIGTERM))
        cx_sleep_ms(SIGNALS_MS);
}

bool rerun_begin(struct attempt *attempt)
{
    int ready[2];
    char byte = 0;
    attempt->is_rerun = follows_another(&attempt->directory);
    if (!attempt->is_rerun)
        return true;
    if (attempt->follows_lost_node)
        await_fence();
    note_globs(attempt);
    pid_t pid =
        pipe2(ready, O_CLOEXEC) < 0 ? -1 : children_fork(&attempt->children, HELPER_RESTORE);
    if (pid == 0) {
        dup2(ready[1], STDIN_FILENO);
        become_restore(attempt, "follow", attempt->directory.submission);
    }
    if (pid < 0) {
        cx_object(attempt->directory.path, "The job cannot resume: cannot start a process: %m.");
        return false;
    }
    close(ready[1]);
    while (read(ready[0], &byte, 1) > 0)
        continue;
    close(ready[0]);
    return !cx_marked(cx_marks_read(attempt->directory.path), CX_MARK_OBJECTION);
}

void rerun_conclude(struct attempt *attempt, bool has_finished)
{
    struct children *children = &attempt->children;
    if (!attempt->is_rerun)
        return;
    attempt->is_rerun = false;
    if (children->helpers[HELPER_RESTORE] > 0)
        kill(children->helpers[HELPER_RESTORE], CX_RESTORE_END_SIGNAL);
    await_helper(attempt, HELPER_RESTORE);
    pid_t pid = children_fork(children, HELPER_RESTORE);
    if (pid == 0)
        become_restore(attempt, "conclude", has_finished ? "finished" : "no");
    children->helper_status[HELPER_RESTORE] = -1;
    await_helper(attempt, HELPER_RESTORE);
}

void rerun_note_failure(const struct attempt *attempt, const char *report, bool is_stage)
{
    struct stat status;
    struct cx_buffer note = {0};
    if (stat(report, &status) < 0)
        return;
    cx_fields_put_number(&note, "failed", cx_nanoseconds(status.st_mtim));
    cx_fields_put_number(&note, "stage", is_stage);
    cx_carried_write(attempt->directory.work, CX_CARRIED_JOB, CX_JOB_FAILURE, &note, CX_FILE_ONCE);
    cx_buffer_free(&note);
}

void rerun_leave_notes(struct attempt *attempt)
{
    const struct cx_attempt_dir *directory = &attempt->directory;
    const struct ending *ending = &attempt->batch.ending;
    rerun_conclude(attempt, false);
    if (ending->kind == CX_ENDING_FINISHED && !ending->is_unconfirmed) {
        cx_carried_clear(directory->work);
        return;
    }
    if (ending->reason == REASON_EXIT_AGAIN || ending->reason == REASON_NOT_DONE)
        cx_mark_set(directory->path, CX_MARK_OWN_STOP);
    savers_conclude(attempt);
    cut_off_conclude(attempt);
}
