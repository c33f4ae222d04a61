#include "manage/removal.h"

#include "base/directory.h"
#include "base/duration.h"
#include "follow/claim.h"
#include "follow/ledger.h"
#include "follow/poll.h"
#include "format/contents.h"
#include "format/index.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LET_GO_MS = 20000, /* for Slurm to be done with a job whose record is there */
    FRESH_MS = 2000,   /* for which its answer holds */
    TRIES = 5
};

static void forget_id(const struct cx_submission *submission, int64_t id)
{
    char target[PATH_MAX];
    char link[PATH_MAX];
    char ledger_path[PATH_MAX];
    const char *home = cx_context_home(submission->owner->context);
    if (id < 0 || !submission->cluster[0] ||
        cx_index_find_entry(target, link, home, submission->cluster, id) < 0)
        return;
    cx_path(ledger_path, "%s/" CX_SUBMISSION, target);
    bool leads_here = strcmp(cx_path_name(target), cx_path_name(submission->path)) == 0;
    if (leads_here && !cx_file_exists(ledger_path))
        unlink(link);
}

static void note_removed(struct cx_submission *submission)
{
    submission->removed = true;
    for (size_t i = 0; i < submission->ledger->count; i++)
        forget_id(submission, submission->ledger->entries[i].id);
    for (size_t i = 0; i < submission->owner->task_count; i++)
        forget_id(submission, submission->owner->tasks[i]->files.runner);
}

static int remove_tree(const struct cx_submission *submission, const char *path)
{
    /* The node may still be tidying up in there. */
    for (int try = 1; cx_tree_remove(path) < 0; try++) {
        if (try == TRIES || (errno != ENOTEMPTY && errno != EBUSY))
            return cx_report(
                submission->owner->context, CLUSTRIX_SYSTEM, CX_REASON_SYSTEM,
                "cannot remove all of %s: %s. The rest is in %s.", submission->path,
                errno == EXDEV ? "another file system is mounted in it" : strerror(errno), path);
        cx_sleep_ms(100);
    }
    return CLUSTRIX_OK;
}

static int remove_whole(struct cx_submission *submission)
{
    struct clustrix *context = submission->owner->context;
    char doomed[PATH_MAX];
    /* Renamed first: half a directory must not pass for a job. */
    if (cx_path_temporary(doomed, submission->path) < 0 || rename(submission->path, doomed) < 0)
        return cx_report(context, CLUSTRIX_SYSTEM, CX_REASON_SYSTEM, "cannot remove %s: %m",
                         submission->path);
    note_removed(submission);
    int code = remove_tree(submission, doomed);
    if (code == CLUSTRIX_OK)
        cx_log(context, CLUSTRIX_LOG_INFO, "removed %s", submission->path);
    return code;
}

/* If removal is cut short, it must leave no success without its outputs, and can be repeated. */
enum turn {
    RESULTS,
    THE_REST,
    THE_REQUEST,
    THE_SUBMISSION
};

static enum turn turn_of(const char *relative)
{
    if (strcmp(relative, CX_SUBMISSION) == 0)
        return THE_SUBMISSION;
    if (strcmp(relative, CX_REQUEST) == 0)
        return THE_REQUEST;
    const char *name = cx_path_name(relative);
    return strcmp(name, CX_RESULT) == 0 || strcmp(name, CX_ATTEMPTS) == 0 ? RESULTS : THE_REST;
}

/* The user's files stay where they are. */
static int remove_ours(struct cx_submission *submission, const struct cx_contents *contents)
{
    char path[PATH_MAX];
    for (enum turn turn = RESULTS; turn <= THE_SUBMISSION; turn++) {
        for (size_t i = 0; i < contents->ours.count; i++) {
            if (turn_of(contents->ours.items[i]) != turn)
                continue;
            cx_path(path, "%s/%s", submission->path, contents->ours.items[i]);
            int code = remove_tree(submission, path);
            if (code != CLUSTRIX_OK)
                return code;
        }
    }
    for (size_t i = 0; i < contents->holders.count; i++) {
        cx_path(path, "%s/%s", submission->path, contents->holders.items[i]);
        rmdir(path);
    }
    note_removed(submission);
    cx_log(submission->owner->context, CLUSTRIX_LOG_INFO,
           "removed the job from %s, and kept what clustrix did not make, such as %s",
           submission->path, contents->theirs.items[0]);
    return CLUSTRIX_OK;
}

/* With `only_whole`, a directory that has files of the user's is left as it is. */
static int remove_top(struct cx_submission *submission, bool only_whole)
{
    struct clustrix *context = submission->owner->context;
    struct cx_contents contents = {0};
    struct stat status;
    if (lstat(submission->path, &status) == 0 && !S_ISDIR(status.st_mode))
        return cx_report(context, CLUSTRIX_INVALID, CX_REASON_INVALID,
                         "%s is a symbolic link, which is not followed. Name the directory itself.",
                         submission->path);
    int code = CLUSTRIX_OK;
    if (cx_contents_list(submission->path, &contents) < 0)
        code = cx_report(context, CLUSTRIX_SYSTEM, CX_REASON_SYSTEM,
                         "%s is kept: cannot list all that is in it: %m", submission->path);
    else if (contents.theirs.count == 0)
        code = remove_whole(submission);
    else if (only_whole)
        cx_log(context, CLUSTRIX_LOG_INFO, "kept %s, which holds %s", submission->path,
               contents.theirs.items[0]);
    else
        code = remove_ours(submission, &contents);
    cx_contents_free(&contents);
    return code;
}

enum liveness {
    GONE,
    LEAVING, /* it has its record, but Slurm has not let go of it */
    UNKNOWN,
    ALIVE
};

static enum liveness liveness_of(const struct clustrix_job *job)
{
    enum liveness most = GONE;
    for (size_t i = 0; i < cx_leaf_count(job); i++) {
        const struct clustrix_job *leaf = cx_leaf(job, i);
        bool trusted = leaf->files.trust == CX_TRUSTED;
        enum liveness own = GONE;
        if (leaf->slurm.answer == CX_POLLED_RUNNING && trusted)
            own = LEAVING;
        else if (cx_slurm_is_live(&leaf->slurm) || !cx_state_has_ended(leaf->status.state))
            own = ALIVE;
        else if (leaf->slurm.answer == CX_POLLED_UNASKED ||
                 (leaf->slurm.answer == CX_POLLED_ABSENT && !trusted))
            own = UNKNOWN;
        most = own > most ? own : most;
    }
    return most;
}

static bool is_known_gone(struct clustrix_job *job)
{
    cx_scan_ledgers(&(struct cx_jobs){job->context, &job, 1});
    return liveness_of(job) == GONE && cx_monotonic_ms() - job->submission->answered_ms < FRESH_MS;
}

static int make_sure_it_is_gone(struct clustrix_job *job)
{
    if (is_known_gone(job))
        return CLUSTRIX_OK;
    /* The answer serves for the others in its waiter too. */
    struct cx_jobs jobs =
        job->waiter ? *cx_waiter_jobs(job->waiter) : (struct cx_jobs){job->context, &job, 1};
    int64_t deadline = cx_monotonic_ms() + LET_GO_MS;
    for (int64_t pause = 500;; pause *= 2) {
        int code = cx_poll_now(&jobs, CX_GLANCE, true);
        if (code != CLUSTRIX_OK)
            return code;
        enum liveness liveness = liveness_of(job);
        if (liveness == GONE)
            return CLUSTRIX_OK;
        if (liveness == UNKNOWN)
            return cx_report(job->context, CLUSTRIX_SYSTEM, CX_REASON_NO_SLURM,
                             "job %s is kept: it has no record, and there is no Slurm here to ask "
                             "whether it has ended",
                             cx_job_name(job).text);
        if (liveness == ALIVE || cx_monotonic_ms() + pause > deadline)
            return cx_report(job->context, CLUSTRIX_NOT_ENDED, CX_REASON_NOT_ENDED,
                             "job %s is kept, because it has not ended%s", cx_job_name(job).text,
                             clustrix_job_state(job) == CLUSTRIX_STATE_FAILED
                                 ? " for Slurm, which holds it. Cancel it first."
                                 : "");
        cx_sleep_ms(pause);
    }
}

int clustrix_job_remove(struct clustrix_job *job)
{
    struct cx_submission *submission = job->submission;
    if (job->index >= 0)
        return cx_report(job->context, CLUSTRIX_INVALID, CX_REASON_INVALID,
                         "job %s is one task, and only a whole array or map can be removed",
                         cx_job_name(job).text);
    if (submission->removed)
        return CLUSTRIX_OK;
    int code = make_sure_it_is_gone(job);
    if (code != CLUSTRIX_OK || !submission->path)
        return code;
    if (!submission->ledger->exists)
        return cx_report(job->context, CLUSTRIX_INVALID, CX_REASON_INVALID,
                         "%s is kept: with no file " CX_SUBMISSION " it may not be a job's",
                         submission->path);
    if ((code = cx_submission_check_own(submission)) != CLUSTRIX_OK)
        return code;
    if (cx_claim_is_held(submission->path))
        return cx_report(job->context, CLUSTRIX_NOT_ENDED, CX_REASON_NOT_ENDED,
                         "job %s is kept, because it is being submitted", cx_job_name(job).text);
    return remove_top(submission, false);
}

static bool holds_work(const char *dir)
{
    static const char *const names[] = {CX_OUT, CX_CHECKPOINTS};
    struct cx_list found = {0};
    struct cx_retried *retried = NULL;
    int count = cx_retried_list(dir, &retried);
    bool unsure = count < 0;
    for (int k = -1; k < count; k++) {
        char holder[PATH_MAX];
        if (k < 0)
            cx_path(holder, "%s", dir);
        else
            cx_retried_path(holder, dir, &retried[k]);
        for (size_t i = 0; i < CX_COUNT(names); i++) {
            char path[PATH_MAX];
            cx_path(path, "%s/%s", holder, names[i]);
            unsure |= cx_directory_list(path, &found) < 0 && errno != ENOENT;
        }
    }
    bool any = unsure || found.count > 0;
    cx_list_free(&found);
    free(retried);
    return any;
}

static void clean_up_if_due(struct cx_submission *submission)
{
    struct clustrix_job *owner = submission->owner;
    struct clustrix *context = owner->context;
    if (submission->removed || submission->values_read == 0 ||
        submission->cleanup == CLUSTRIX_CLEANUP_NEVER || !submission->ledger->exists ||
        submission->values_read < cx_leaf_count(owner))
        return;
    bool if_empty = submission->cleanup == CLUSTRIX_CLEANUP_IF_EMPTY;
    for (size_t i = 0; if_empty && i < cx_leaf_count(owner); i++) {
        char dir[PATH_MAX];
        if (cx_job_path(dir, cx_leaf(owner, i)) < 0 || holds_work(dir))
            return;
    }
    /* The handle goes on saying that it succeeded. */
    cx_scan(&(struct cx_jobs){context, &owner, 1}, CX_SCAN_UNSUCCESSFUL, CX_GLANCE);
    if (clustrix_job_state(owner) == CLUSTRIX_STATE_SUCCEEDED &&
        remove_top(submission, if_empty) != CLUSTRIX_OK)
        cx_log(context, CLUSTRIX_LOG_WARNING, "%s", clustrix_message(context));
}

void cx_removal_after_value(struct clustrix_job *job)
{
    job->submission->values_read += !job->value_read;
    job->value_read = true;
    clean_up_if_due(job->submission);
}

int clustrix_job_set_cleanup_on_success(struct clustrix_job *job, int cleanup)
{
    if (cleanup < CLUSTRIX_CLEANUP_NEVER || cleanup > CLUSTRIX_CLEANUP_ALWAYS || job->index >= 0)
        return cx_report(
            job->context, CLUSTRIX_INVALID, CX_REASON_INVALID,
            "cleaning up takes an enum clustrix_cleanup, and a whole job, array or map");
    job->submission->cleanup = cleanup;
    clean_up_if_due(job->submission);
    return CLUSTRIX_OK;
}
