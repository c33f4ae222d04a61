#include "follow/scan.h"

#include "base/directory.h"
#include "base/duration.h"
#include "base/number.h"
#include "base/parallel.h"
#include "follow/ledger.h"
#include "format/outputs.h"
#include "slurm/indices.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LISTING_PAYS_FROM = 8, /* tasks; below that, each is looked for by name */
    JOBS_PER_THREAD = 64,
    EXPLANATION_LIMIT = 1000
};

/* The directory of a copied task does not say which task it is. */
static int64_t task_by_own_account(const char *dir)
{
    static const char *const names[] = {CX_RESULT, CX_ERROR};
    int64_t task = -1;
    for (size_t i = 0; i < CX_COUNT(names) && task < 0; i++) {
        char path[PATH_MAX];
        struct cx_buffer text = {0};
        cx_path(path, "%s/%s", dir, names[i]);
        cJSON *json = cx_file_read(path, CX_FILE_FOLLOW, CX_RECORD_LIMIT, &text) < 0
                          ? NULL
                          : cx_json_parse(text.data, text.size, NULL);
        task = cx_json_number(json, "job.task");
        cJSON_Delete(json);
        cx_buffer_free(&text);
    }
    return task;
}

enum cx_trust cx_job_open_record(const struct clustrix_job *job, const struct cx_keyring *keys,
                                 struct cx_record *record, struct cx_error *error)
{
    char dir[PATH_MAX];
    const struct cx_submission *submission = job->submission;
    *record = (struct cx_record){0};
    if (cx_job_path(dir, job) < 0) {
        cx_fail(error, "job %s has no work directory", cx_job_name(job).text);
        return CX_ABSENT;
    }
    const struct cx_identity wanted = {
        .token = submission->token[0] ? submission->token : NULL,
        .cluster = submission->cluster[0] && job->id >= 0 ? submission->cluster : NULL,
        .task = submission->is_loose ? task_by_own_account(dir) : job->index,
        .job = submission->ledger->repeated ? -1 : job->id,
        .uid = submission->uid,
    };
    enum cx_trust trust = cx_record_open_deciding(record, dir, keys, &wanted, error);
    if (trust == CX_UNKNOWN_KEY && keys->count == 0)
        cx_fail(error, "%s. This machine trusts no key at all: " CX_TRUSTED_DIR " has none",
                error->message);
    return trust;
}

static char *copy_or_null(const char *text)
{
    return text ? strndup(text, EXPLANATION_LIMIT) : NULL;
}

static void take_record(struct clustrix_job *job, const struct cx_record *record, bool with_outputs)
{
    struct cx_files *files = &job->files;
    const struct cx_statement *statement = &record->statement;
    files->outcome = record->outcome;
    files->attempt = (int)statement->attempt;
    files->runner = statement->job;
    files->changed = statement->time;
    files->exit_code = (int)cx_json_number(record->json, "exit.code");
    files->exit_signal = (int)cx_json_number(record->json, "exit.signal");
    if (job->submission->is_loose) {
        job->id = statement->array_id < 0 ? statement->job : statement->array_id;
        job->array_task = statement->array_task;
        job->submission->uid = statement->uid;
        memcpy(job->submission->cluster, statement->cluster, sizeof job->submission->cluster);
        if (cx_json_string(record->json, "job.token"))
            snprintf(job->submission->token, sizeof job->submission->token, "%s",
                     cx_json_string(record->json, "job.token"));
    }
    char dir[PATH_MAX];
    struct cx_error error;
    enum cx_outputs_state state = with_outputs && cx_job_path(dir, job) == 0
                                      ? cx_outputs_check(record->json, dir, &error)
                                      : CX_OUTPUTS_MATCH;
    if (state != CX_OUTPUTS_MATCH) {
        files->damage = state == CX_OUTPUTS_DIFFER ? CLUSTRIX_UNTRUSTED : CLUSTRIX_SYSTEM;
        files->explanation = strdup(error.message);
    } else if (record->outcome != CX_OUTCOME_SUCCESS) {
        files->explanation = copy_or_null(cx_json_string(record->json, "message"));
        files->error_type = copy_or_null(cx_json_string(record->json, "error.type"));
    }
}

static void take_directory(struct clustrix_job *job)
{
    char dir[PATH_MAX];
    struct stat status;
    if (cx_job_path(dir, job) < 0 || (job->files.attempt = cx_attempt_latest(dir)) < 0)
        return;
    char attempt[PATH_MAX];
    if (cx_attempt_path(attempt, dir, job->files.attempt) == 0 && stat(attempt, &status) == 0)
        job->files.changed = status.st_mtime;
    if (job->id < 0 || job->submission->ledger->repeated)
        job->files.runner = cx_directory_runner(dir, NULL);
}

struct pass {
    struct clustrix_job **jobs;
    size_t count;
    const struct cx_keyring *keys;
    uint64_t tick;
    bool with_outputs;
};

/* Runs in several threads, and so touches nothing that jobs share. */
static void scan_one(size_t position, void *data)
{
    const struct pass *pass = data;
    struct clustrix_job *job = pass->jobs[position];
    struct cx_files before = job->files;
    free(before.explanation);
    free(before.error_type);
    job->files = (struct cx_files){.scanned = true,
                                   .trust = CX_ABSENT,
                                   .attempt = -1,
                                   .runner = -1,
                                   .changed = job->submission->ledger_file.st_mtime};
    if (job->submission->listed == pass->tick && job->listed != pass->tick)
        return;
    struct cx_record record;
    struct cx_error error;
    job->files.trust = cx_job_open_record(job, pass->keys, &record, &error);
    if (job->files.trust == CX_TRUSTED)
        take_record(job, &record, pass->with_outputs);
    else
        take_directory(job);
    if (job->files.trust != CX_TRUSTED && job->files.trust != CX_ABSENT)
        job->files.explanation = strdup(error.message);
    cx_record_free(&record);

    /* A new attempt is later news than Slurm's last answer. */
    if (job->files.attempt > before.attempt && job->slurm.answer == CX_POLLED_PENDING)
        job->slurm = (struct cx_slurm){.answer = CX_POLLED_RUNNING, .ended = -1};
    else if (before.attempt >= 0 && job->files.attempt > before.attempt &&
             !cx_slurm_is_live(&job->slurm))
        job->slurm = (struct cx_slurm){.ended = -1};
}

/* One listing shows which of an array's tasks have no directory yet. */
static void list_tasks(struct cx_submission *submission, uint64_t tick)
{
    struct cx_list names = {0};
    if (cx_directory_list(submission->path, &names) == 0)
        submission->listed = tick;
    for (size_t i = 0; i < names.count; i++) {
        int64_t index = cx_number(names.items[i], CX_MAX_INDEX);
        struct clustrix_job *task =
            index < 0 ? NULL : cx_job_task_at(submission->owner, index, false);
        if (task)
            task->listed = tick;
    }
    cx_list_free(&names);
}

void cx_scan_ledgers(const struct cx_jobs *jobs)
{
    uint64_t tick = ++jobs->context->clock;
    for (size_t i = 0; i < jobs->count; i++) {
        struct cx_submission *submission = jobs->items[i]->submission;
        struct cx_error error;
        if (submission->refreshed != tick && cx_submission_refresh(submission, &error) < 0)
            cx_log(jobs->context, CLUSTRIX_LOG_WARNING, "%s", error.message);
        submission->refreshed = tick;
    }
}

void cx_scan_decide(struct clustrix_job *job, enum cx_manner manner)
{
    const struct cx_submission *submission = job->submission;
    struct cx_circumstances circumstances = {
        .submitted = CX_SUBMITTED,
        .is_clustrix = submission->token[0],
        .manner = manner,
        .now = cx_wall_ms() / 1000,
        .grace = (job->context->grace_ms + 999) / 1000,
    };
    bool doubt_is_open = job->entry >= 0 && job->slurm.answer != CX_POLLED_FORGOT;
    if (job->id < 0 && submission->ledger->exists && (submission->claimed || !doubt_is_open))
        circumstances.submitted = submission->claimed ? CX_SUBMITTING : CX_NOT_SUBMITTED;
    job->status = cx_status_decide(&job->files, &job->slurm, &circumstances);
}

static bool is_reached(const struct clustrix_job *job, enum cx_reach reach)
{
    if (job->submission->removed)
        return false;
    return !job->files.scanned || reach == CX_SCAN_ALL ||
           (reach == CX_SCAN_UNSUCCESSFUL && job->status.state != CLUSTRIX_STATE_SUCCEEDED) ||
           (reach == CX_SCAN_UNENDED && !cx_state_has_ended(job->status.state));
}

/* Takes jobs in blocks, so that a look needs no memory that could be short. */
static size_t flush(struct pass *pass, enum cx_manner manner)
{
    size_t changes = 0;
    cx_parallel(pass->count, 1 + pass->count / JOBS_PER_THREAD, scan_one, pass);
    for (size_t i = 0; i < pass->count; i++) {
        struct cx_status before = pass->jobs[i]->status;
        cx_scan_decide(pass->jobs[i], manner);
        changes += before.state != pass->jobs[i]->status.state;
    }
    pass->count = 0;
    return changes;
}

size_t cx_scan(const struct cx_jobs *jobs, enum cx_reach reach, enum cx_manner manner)
{
    struct clustrix_job *block[2048];
    struct pass pass = {.jobs = block,
                        .keys = cx_context_keys(jobs->context),
                        .tick = ++jobs->context->clock,
                        .with_outputs = manner == CX_STRICT};
    size_t changes = 0;
    for (size_t i = 0; i < jobs->count; i++) {
        struct clustrix_job *job = jobs->items[i];
        struct cx_submission *submission = job->submission;
        for (size_t k = 0; k < cx_leaf_count(job); k++) {
            struct clustrix_job *leaf = cx_leaf(job, k);
            if (!is_reached(leaf, reach) || leaf->queued == pass.tick)
                continue;
            if (submission->path && submission->owner->task_count > 0 &&
                jobs->count + job->task_count > LISTING_PAYS_FROM && submission->tried != pass.tick)
                list_tasks(submission, submission->tried = pass.tick);
            leaf->queued = pass.tick; /* it may be here both by itself and through its array */
            block[pass.count++] = leaf;
            if (pass.count == CX_COUNT(block))
                changes += flush(&pass, manner);
        }
    }
    return changes + flush(&pass, manner);
}
