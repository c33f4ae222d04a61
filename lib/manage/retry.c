/* Submitting again what has ended without success. */
#include "manage/relaunch.h"

#include "follow/claim.h"
#include "follow/poll.h"
#include "slurm/options.h"

#include "base/duration.h"
#include "manage/cancel.h"

#include <string.h>

#define INVALID(job, ...)                                                                          \
    cx_report((job)->context, CLUSTRIX_INVALID, CX_REASON_INVALID, __VA_ARGS__)

enum {
    LET_GO_MS = 20000 /* for Slurm to be done with a job whose record is there */
};

static int check_changes(struct clustrix_job *job, const struct clustrix_request *changes,
                         unsigned flags)
{
    static const char *const fixed[] = {"array", "clustrix-dir", "clusters", "cluster"};
    for (size_t i = 0; i < CX_COUNT(fixed); i++)
        if (cx_options_get(&changes->options, fixed[i]))
            return INVALID(job, "a retry cannot change --%s", fixed[i]);
    if (changes->token || changes->program || changes->arguments.count || changes->inputs.count ||
        changes->attachment_count)
        return INVALID(job, "a retry keeps its token, program, arguments, inputs and files");
    if (changes->checkpoint && flags & CLUSTRIX_RETRY_FRESH)
        return INVALID(job, "a retry cannot both start afresh and go on from a checkpoint");
    if (changes->checkpoint && cx_job_has_tasks(job))
        return INVALID(job, "a checkpoint belongs to one task. Name that task: %s:INDEX",
                       job->submission->token);
    if (changes->cwd && job->index >= 0)
        return INVALID(job,
                       "one task cannot be submitted from another directory. Give it --chdir.");
    return CLUSTRIX_OK;
}

static bool is_leaving(const struct clustrix_job *job)
{
    bool some = false;
    for (size_t i = 0; i < cx_leaf_count(job); i++) {
        const struct clustrix_job *leaf = cx_leaf(job, i);
        some |= leaf->status.needs_slurm && leaf->slurm.answer == CX_POLLED_RUNNING;
    }
    return some;
}

/* It has ended without success, or was never submitted. */
static bool is_due(const struct clustrix_job *leaf)
{
    if (leaf->status.state == CLUSTRIX_STATE_SUCCEEDED || cx_slurm_is_live(&leaf->slurm))
        return false;
    return cx_state_has_ended(leaf->status.state) || leaf->entry < 0;
}

static int choose(struct cx_launch *launch)
{
    struct clustrix_job *job = launch->job;
    int64_t deadline = cx_monotonic_ms() + LET_GO_MS;
    int code = CLUSTRIX_OK;
    /* The whole map is asked about, since a limit on running tasks concerns all of it. */
    struct cx_jobs jobs = {job->context, &job->submission->owner, 1};
    for (int64_t pause = 500; (code = cx_poll_now(&jobs, CX_GLANCE, false)) == CLUSTRIX_OK &&
                              is_leaving(job) && cx_monotonic_ms() + pause < deadline;
         pause *= 2)
        cx_sleep_ms(pause);
    if (code == CLUSTRIX_OK)
        code = cx_cancel_parked(job);
    if (code != CLUSTRIX_OK)
        return code;
    /* A success whose outputs are lost counts as lost too, but finding that out takes long. */
    if (launch->archiving.fresh)
        cx_scan(&(struct cx_jobs){job->context, &job, 1}, CX_SCAN_ALL, CX_STRICT);
    size_t succeeded = clustrix_job_count(job, CLUSTRIX_STATE_SUCCEEDED);
    for (size_t i = 0; i < cx_leaf_count(job); i++) {
        const struct clustrix_job *leaf = cx_leaf(job, i);
        /* A record that this machine cannot check may well be that of a success. */
        if (leaf->files.trust == CX_UNKNOWN_KEY && cx_context_keys(job->context)->count == 0)
            return clustrix_job_verdict(leaf);
        if (is_due(leaf))
            cx_indices_add(&launch->wanted, leaf->index);
    }
    if (launch->wanted.failed)
        return cx_out_of_memory(job->context);
    if (launch->wanted.count > 0)
        return CLUSTRIX_OK;
    if (succeeded == cx_leaf_count(job))
        return cx_report(job->context, CLUSTRIX_INVALID, CX_REASON_SUCCESS,
                         "job %s succeeded, so there is nothing to retry%s", cx_job_name(job).text,
                         launch->archiving.fresh ? ": its value and outputs are intact"
                                                 : ". If its outputs are lost, add --fresh.");
    return cx_report(job->context, CLUSTRIX_NOT_ENDED, CX_REASON_NOT_ENDED,
                     "job %s has not ended, and nothing of it has failed so far",
                     cx_job_name(job).text);
}

static int retry_claimed(struct cx_launch *launch, const struct clustrix_request *changes)
{
    bool found = false;
    int code = cx_launch_settle(launch->job, &found);
    if (code != CLUSTRIX_OK)
        return code;
    code = choose(launch);
    if (code == CLUSTRIX_OK && changes->checkpoint) {
        launch->archiving.from = cx_path_name(changes->checkpoint);
        code = cx_archive_check_from(launch->job, launch->archiving.from);
    }
    if (code == CLUSTRIX_OK)
        return cx_relaunch(launch, changes);
    bool has_found_the_job_in_doubt =
        found && code != CLUSTRIX_SYSTEM && code != CLUSTRIX_UNTRUSTED;
    return has_found_the_job_in_doubt ? CLUSTRIX_OK : code;
}

int clustrix_job_retry(struct clustrix_job *job, const struct clustrix_request *changes,
                       unsigned flags, size_t *count)
{
    struct cx_submission *submission = job->submission;
    const struct clustrix_request none = {.context = job->context, .max_running = -1};
    if (!changes)
        changes = &none;
    struct cx_launch launch = {.job = job, .archiving.fresh = flags & CLUSTRIX_RETRY_FRESH};
    if (count)
        *count = 0;
    int code = flags & ~(unsigned)CLUSTRIX_RETRY_FRESH ? INVALID(job, "unknown flags")
                                                       : check_changes(job, changes, flags);
    if (code != CLUSTRIX_OK)
        return code;
    cx_scan_ledgers(&(struct cx_jobs){job->context, &job, 1});
    const char *token = submission->ledger->spec.token;
    if (!submission->ledger->exists || submission->removed || !token)
        return cx_report(
            job->context, CLUSTRIX_MISSING, CX_REASON_NO_DIRECTORY,
            "job %s has no saved script: it never started, or is not a --clustrix job. "
            "Submit it anew.",
            cx_job_name(job).text);
    if ((code = cx_submission_check_own(submission)) != CLUSTRIX_OK)
        return code;
    if (strcmp(cx_path_name(submission->path), token) != 0)
        return INVALID(job, "%s cannot be retried under this name. Rename it to %s.",
                       submission->path, token);
    if (cx_claim_take(submission->path) < 0)
        return cx_report(job->context, CLUSTRIX_SYSTEM, CX_REASON_SYSTEM, "cannot take over %s: %m",
                         submission->path);
    code = retry_claimed(&launch, changes);
    cx_claim_release(submission->path);
    submission->claimed = false;
    if (count)
        *count = launch.submitted;
    cx_indices_free(&launch.wanted);
    return code;
}
