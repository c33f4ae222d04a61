/* Keeping a handle in step with its submission's directory: which tasks there are, and who runs
 * them. */
#include "follow/job.h"

#include "base/directory.h"
#include "base/text.h"
#include "follow/claim.h"
#include "follow/ledger.h"
#include "format/index.h"
#include "format/inputs.h"
#include "slurm/indices.h"
#include "slurm/site.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void assign(struct clustrix_job *job, int entry, int64_t id, int64_t array_task)
{
    if (!job || job->assigned)
        return;
    job->assigned = true;
    if (job->id != id || job->array_task != array_task || (id < 0 && job->entry != entry))
        cx_job_reset(job);
    job->entry = entry;
    job->id = id;
    cx_site_note_id(job->context, id);
    job->array_task = array_task;
}

static int assign_entry(struct cx_submission *submission, int number)
{
    const struct cx_ledger_entry *entry = &submission->ledger->entries[number];
    if (!entry->indices) {
        assign(submission->is_array ? NULL : submission->owner, number, entry->id, -1);
        return 0;
    }
    struct cx_indices indices = {0};
    int result = cx_indices_parse(&indices, entry->indices);
    for (size_t i = 0; i < indices.count && result == 0; i++)
        assign(cx_job_task_at(submission->owner, indices.items[i] + entry->offset, false), number,
               entry->id, indices.items[i]);
    cx_indices_free(&indices);
    return result;
}

/* The ledger does not know the id that led to it. */
static bool is_foreign(const struct cx_submission *submission)
{
    const struct cx_ledger *ledger = submission->ledger;
    return submission->asked_id >= 0 && !cx_ledger_find(ledger, submission->asked_id) &&
           !cx_ledger_doubt(ledger) && !ledger->repeated;
}

int cx_submission_check_own(const struct cx_submission *submission)
{
    if (!is_foreign(submission))
        return CLUSTRIX_OK;
    return cx_report(submission->owner->context, CLUSTRIX_UNTRUSTED, CX_REASON_FOREIGN,
                     "job %" PRId64 " leads to %s, which is another job's and is left as it is. "
                     "If you mean that job, name the directory.",
                     submission->asked_id, submission->path);
}

int cx_submission_assign(struct cx_submission *submission)
{
    struct clustrix_job *owner = submission->owner;
    for (size_t i = 0; i < cx_leaf_count(owner); i++)
        cx_leaf(owner, i)->assigned = false;
    /* In another job's directory the tasks keep the id that was asked for, so that its records
     * are refused. */
    bool foreign = is_foreign(submission);
    for (size_t i = submission->ledger->count; i > 0 && !foreign; i--)
        if (assign_entry(submission, (int)i - 1) < 0)
            return -1;
    for (size_t i = 0; i < cx_leaf_count(owner); i++) {
        struct clustrix_job *leaf = cx_leaf(owner, i);
        assign(leaf, -1, foreign ? submission->asked_id : -1, foreign ? leaf->index : -1);
    }
    return 0;
}

static int add_tasks(struct cx_submission *submission)
{
    struct cx_indices indices = {0};
    const char *array = submission->ledger->spec.array;
    int64_t inputs = submission->ledger->spec.map < 0 ? 0 : cx_inputs_count(submission->path);
    submission->is_map = submission->ledger->spec.map >= 0;
    submission->is_array |= submission->is_map || array;
    if (inputs < 0 || inputs > CX_MAX_INDEX || (submission->is_map && inputs == 0))
        return -1;
    if (!cx_job_has_tasks(submission->owner))
        return 0;
    for (int64_t i = 0; i < inputs; i++)
        cx_indices_add(&indices, i);
    int result = !submission->is_map && array ? cx_indices_parse(&indices, array) : -indices.failed;
    for (size_t i = 0; i < indices.count && result == 0; i++)
        result = cx_job_task_at(submission->owner, indices.items[i], true) ? 0 : -1;
    cx_indices_free(&indices);
    return result;
}

static int load(struct cx_submission *submission, struct cx_error *error)
{
    struct cx_ledger ledger;
    struct stat file;
    cx_ledger_init(&ledger);
    if (cx_ledger_load(&ledger, submission->path, &file, error) < 0) {
        bool absent = errno == ENOENT || errno == ESTALE;
        cx_ledger_free(&ledger);
        return absent ? 0 : -1;
    }
    cx_ledger_free(submission->ledger);
    *submission->ledger = ledger;
    if (!submission->token[0] && ledger.spec.token)
        snprintf(submission->token, sizeof submission->token, "%s", ledger.spec.token);
    if (submission->asked_id < 0 && ledger.spec.cluster &&
        cx_text_is_name(ledger.spec.cluster, CX_NAME_LIMIT))
        snprintf(submission->cluster, sizeof submission->cluster, "%s", ledger.spec.cluster);
    if (submission->uid < 0)
        submission->uid = ledger.spec.uid;
    if (add_tasks(submission) < 0 || cx_submission_assign(submission) < 0)
        return cx_fail(error, "cannot tell which tasks %s has: its file %s is damaged or missing",
                       submission->path,
                       submission->is_map ? CX_INPUTS " or " CX_SUBMISSION : CX_SUBMISSION);
    submission->ledger_file = file;
    return 0;
}

/* The index may still lead to an older job that had this id. */
static void find_directory(struct cx_submission *submission)
{
    char path[PATH_MAX];
    struct stat status;
    struct clustrix *context = submission->owner->context;
    if (submission->asked_id < 0 || !submission->cluster[0] ||
        cx_index_find(path, cx_context_home(context), submission->cluster, submission->asked_id) <
            0)
        return;
    const char *token = cx_path_name(path);
    if (!cx_token_is_valid(token) || strcmp(token, submission->former_token) == 0 ||
        (submission->token[0] && strcmp(token, submission->token) != 0) || stat(path, &status) < 0)
        return;
    submission->path = strdup(path);
    memcpy(submission->token, token, strlen(token) + 1);
}

int cx_submission_refresh(struct cx_submission *submission, struct cx_error *error)
{
    if (!submission->path)
        find_directory(submission);
    if (!submission->path || submission->is_loose || submission->removed)
        return 0;
    char path[PATH_MAX];
    struct stat now;
    const struct stat *before = &submission->ledger_file;
    cx_directory_refresh(submission->path);
    /* In this order, a claim that is gone means a ledger that is complete. */
    submission->claimed = cx_claim_is_held(submission->path);
    cx_path(path, "%s/" CX_SUBMISSION, submission->path);
    bool same = stat(path, &now) == 0 && now.st_ino == before->st_ino &&
                now.st_size == before->st_size && now.st_mtim.tv_sec == before->st_mtim.tv_sec &&
                now.st_mtim.tv_nsec == before->st_mtim.tv_nsec;
    return same ? 0 : load(submission, error);
}

int64_t cx_directory_runner(const char *dir, int64_t *array_id)
{
    int64_t runner = -1;
    for (int n = cx_attempt_latest(dir); n >= 0 && runner < 0; n = cx_attempt_before(dir, n)) {
        char attempt[PATH_MAX];
        char path[PATH_MAX];
        cx_attempt_path(attempt, dir, n);
        cx_path(path, "%s/" CX_RECORD, attempt);
        cJSON *json = cx_json_read(path, CX_RECORD_LIMIT, NULL);
        runner = cx_json_number(json, "job.id");
        if (array_id)
            *array_id = cx_json_number(json, "job.array_id");
        cJSON_Delete(json);
        if (runner >= 0)
            break;
        cx_path(path, "%s/" CX_START_NOTE, attempt);
        json = cx_json_read(path, CX_NOTE_LIMIT, NULL);
        runner = cx_json_number(json, "job");
        cJSON_Delete(json);
    }
    return runner;
}
