/* Keeping a handle in step with its top directory: which tasks there are, and who runs them. */
#include "client/job.h"

#include "base/directory.h"
#include "base/text.h"
#include "client/claim.h"
#include "client/indices.h"
#include "client/ledger.h"
#include "format/index.h"
#include "format/inputs.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void assign(struct clustrix_job *job, int batch, int64_t id, int64_t array_task)
{
    if (!job || job->assigned)
        return;
    job->assigned = true;
    if (job->id != id || job->array_task != array_task || (id < 0 && job->batch != batch))
        cx_job_reset(job);
    job->batch = batch;
    job->id = id;
    job->array_task = array_task;
}

static int assign_batch(struct cx_top *top, int number)
{
    const struct cx_batch *batch = &top->ledger->batches[number];
    if (!batch->indices) {
        assign(top->is_array ? NULL : top->owner, number, batch->id, -1);
        return 0;
    }
    struct cx_indices indices = {0};
    int result = cx_indices_parse(&indices, batch->indices);
    for (size_t i = 0; i < indices.count && result == 0; i++)
        assign(cx_job_task_at(top->owner, indices.items[i] + batch->offset, false), number,
               batch->id, indices.items[i]);
    cx_indices_free(&indices);
    return result;
}

/* The ledger does not know the id that led to it. */
static bool is_foreign(const struct cx_top *top)
{
    const struct cx_ledger *ledger = top->ledger;
    return top->asked_id >= 0 && !cx_ledger_find(ledger, top->asked_id) &&
           !cx_ledger_doubt(ledger) && !ledger->repeated;
}

int cx_top_check_own(const struct cx_top *top)
{
    if (!is_foreign(top))
        return CLUSTRIX_OK;
    return cx_report(top->owner->context, CLUSTRIX_UNTRUSTED, "foreign",
                     "job %" PRId64 " leads to %s, which is another job's and is left as it is. "
                     "If you mean that job, name the directory.",
                     top->asked_id, top->path);
}

int cx_top_assign(struct cx_top *top)
{
    struct clustrix_job *owner = top->owner;
    for (size_t i = 0; i < cx_leaf_count(owner); i++)
        cx_leaf(owner, i)->assigned = false;
    /* In another job's directory the tasks keep the id that was asked for, so that its records
     * are refused. */
    bool foreign = is_foreign(top);
    for (size_t i = top->ledger->count; i > 0 && !foreign; i--)
        if (assign_batch(top, (int)i - 1) < 0)
            return -1;
    for (size_t i = 0; i < cx_leaf_count(owner); i++) {
        struct clustrix_job *leaf = cx_leaf(owner, i);
        assign(leaf, -1, foreign ? top->asked_id : -1, foreign ? leaf->index : -1);
    }
    return 0;
}

static int add_tasks(struct cx_top *top)
{
    struct cx_indices indices = {0};
    const char *array = top->ledger->spec.array;
    int64_t inputs = top->ledger->spec.map < 0 ? 0 : cx_inputs_count(top->path);
    top->is_map = top->ledger->spec.map >= 0;
    top->is_array |= top->is_map || array;
    if (inputs < 0 || inputs > CX_MAX_INDEX || (top->is_map && inputs == 0))
        return -1;
    if (!cx_job_has_tasks(top->owner))
        return 0;
    for (int64_t i = 0; i < inputs; i++)
        cx_indices_add(&indices, i);
    int result = !top->is_map && array ? cx_indices_parse(&indices, array) : -indices.failed;
    for (size_t i = 0; i < indices.count && result == 0; i++)
        result = cx_job_task_at(top->owner, indices.items[i], true) ? 0 : -1;
    cx_indices_free(&indices);
    return result;
}

static int load(struct cx_top *top, struct cx_error *error)
{
    struct cx_ledger ledger;
    struct stat file;
    cx_ledger_init(&ledger);
    if (cx_ledger_load(&ledger, top->path, &file, error) < 0) {
        bool absent = errno == ENOENT || errno == ESTALE;
        cx_ledger_free(&ledger);
        return absent ? 0 : -1;
    }
    cx_ledger_free(top->ledger);
    *top->ledger = ledger;
    if (!top->token[0] && ledger.spec.token)
        snprintf(top->token, sizeof top->token, "%s", ledger.spec.token);
    if (top->asked_id < 0 && ledger.spec.cluster &&
        cx_text_is_name(ledger.spec.cluster, CX_NAME_LIMIT))
        snprintf(top->cluster, sizeof top->cluster, "%s", ledger.spec.cluster);
    if (top->uid < 0)
        top->uid = ledger.spec.uid;
    if (add_tasks(top) < 0 || cx_top_assign(top) < 0)
        return cx_fail(error, "cannot tell which tasks %s has: its file %s is damaged or missing",
                       top->path, top->is_map ? CX_INPUTS " or " CX_SUBMISSION : CX_SUBMISSION);
    top->ledger_file = file;
    return 0;
}

/* The index may still lead to an older job that had this id. */
static void find_directory(struct cx_top *top)
{
    char path[PATH_MAX];
    struct stat status;
    struct clustrix *context = top->owner->context;
    if (top->asked_id < 0 || !top->cluster[0] ||
        cx_index_find(path, cx_context_home(context), top->cluster, top->asked_id) < 0)
        return;
    const char *token = cx_path_name(path);
    if (!cx_token_is_valid(token) || strcmp(token, top->former_token) == 0 ||
        (top->token[0] && strcmp(token, top->token) != 0) || stat(path, &status) < 0)
        return;
    top->path = strdup(path);
    memcpy(top->token, token, strlen(token) + 1);
}

int cx_top_refresh(struct cx_top *top, struct cx_error *error)
{
    if (!top->path)
        find_directory(top);
    if (!top->path || top->is_loose || top->removed)
        return 0;
    char path[PATH_MAX];
    struct stat now;
    const struct stat *before = &top->ledger_file;
    cx_directory_refresh(top->path);
    /* In this order, a claim that is gone means a ledger that is complete. */
    top->claimed = cx_claim_is_held(top->path);
    cx_path(path, "%s/" CX_SUBMISSION, top->path);
    bool same = stat(path, &now) == 0 && now.st_ino == before->st_ino &&
                now.st_size == before->st_size && now.st_mtim.tv_sec == before->st_mtim.tv_sec &&
                now.st_mtim.tv_nsec == before->st_mtim.tv_nsec;
    return same ? 0 : load(top, error);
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
