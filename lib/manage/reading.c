/* Handing verified records and values to the caller. */
#include "manage/removal.h"

#include "base/number.h"
#include "follow/poll.h"
#include "format/outputs.h"

#include <stdlib.h>
#include <string.h>

struct clustrix_record {
    struct cx_record record;
    struct cx_key_name key;
};

static int open_record(struct clustrix_job *job, struct cx_record *record)
{
    struct clustrix *context = job->context;
    struct cx_error error;
    struct cx_jobs jobs = {context, &job, 1};
    *record = (struct cx_record){0};
    if (job->submission->removed)
        return cx_report(context, CLUSTRIX_MISSING, CX_REASON_NO_SUCH_JOB,
                         "the work directory of job %s was removed", cx_job_name(job).text);
    /* A failure that is known to be final needs no second question to Slurm. */
    cx_scan_ledgers(&jobs);
    bool settled = job->status.verdict <= CLUSTRIX_FAILED;
    int attempt = job->files.attempt;
    int code = CLUSTRIX_OK;
    for (int round = 0; !cx_job_has_tasks(job); round++) {
        enum cx_trust trust = cx_job_open_record(job, cx_context_keys(context), record, &error);
        if (trust == CX_TRUSTED && (record->outcome == CX_OUTCOME_SUCCESS ||
                                    (settled && record->statement.attempt == attempt)))
            return CLUSTRIX_OK;
        cx_record_free(record);
        if (round > 1)
            return cx_report(context, CLUSTRIX_NOT_ENDED, CX_REASON_NOT_ENDED,
                             "the record of job %s keeps changing", cx_job_name(job).text);
        if ((code = clustrix_job_verify(job)) > CLUSTRIX_FAILED && !cx_job_has_tasks(job))
            return code;
        settled = true;
        attempt = job->files.attempt;
    }
    return cx_report(context, CLUSTRIX_INVALID, CX_REASON_INVALID,
                     "job %s has %zu tasks, each with its own record and value. Name one, such as "
                     "%s.",
                     cx_job_name(job).text, job->task_count,
                     cx_job_name(job->task_count ? job->tasks[0] : job).text);
}

int clustrix_job_read_record(struct clustrix_job *job, struct clustrix_record **record)
{
    *record = malloc(sizeof **record);
    if (!*record)
        return cx_out_of_memory(job->context);
    int code = open_record(job, &(*record)->record);
    (*record)->key = cx_key_name(&(*record)->record.key);
    if (code != CLUSTRIX_OK) {
        free(*record);
        *record = NULL;
    }
    return code;
}

int clustrix_job_read_value(struct clustrix_job *job, char **value, size_t *size)
{
    char dir[PATH_MAX];
    struct cx_record record;
    struct cx_error error;
    struct cx_buffer bytes = {0};
    *value = NULL;
    *size = 0;
    int code = open_record(job, &record);
    if (code != CLUSTRIX_OK)
        return code;
    cx_job_path(dir, job);
    bool success = record.outcome == CX_OUTCOME_SUCCESS;
    enum cx_outputs_state state =
        success ? cx_outputs_read_value(record.json, dir, &bytes, &error) : CX_OUTPUTS_MATCH;
    size_t got = bytes.size;
    if (!success)
        code = clustrix_job_verdict(job);
    else if (state == CX_OUTPUTS_MATCH)
        code = cx_hand_over(job->context, &bytes, value);
    else
        code = cx_report(job->context,
                         state == CX_OUTPUTS_DIFFER ? CLUSTRIX_UNTRUSTED : CLUSTRIX_SYSTEM,
                         state == CX_OUTPUTS_DIFFER ? CX_REASON_CHANGED_OUTPUT : CX_REASON_SYSTEM,
                         "job %s: %s", cx_job_name(job).text, error.message);
    cx_buffer_free(&bytes);
    cx_record_free(&record);
    if (code == CLUSTRIX_OK) {
        *size = got;
        cx_removal_after_value(job);
    }
    return code;
}

void clustrix_record_free(struct clustrix_record *record)
{
    if (record)
        cx_record_free(&record->record);
    free(record);
}

const char *clustrix_record_json(const struct clustrix_record *record, size_t *size)
{
    if (size)
        *size = record->record.bytes.size;
    return record->record.bytes.data;
}

const char *clustrix_record_key(const struct clustrix_record *record)
{
    return record->key.text;
}

static const cJSON *find(const struct clustrix_record *record, const char *path)
{
    const cJSON *item = record->record.json;
    for (const char *at = path; item; at++) {
        size_t size = strcspn(at, ".");
        const char *end = at;
        int64_t position = cJSON_IsArray(item) ? cx_number_scan(&end, INT32_MAX) : -1;
        if (cJSON_IsArray(item)) {
            item =
                position >= 0 && end == at + size ? cJSON_GetArrayItem(item, (int)position) : NULL;
        } else {
            for (item = item->child; item; item = item->next)
                if (strncmp(item->string, at, size) == 0 && !item->string[size])
                    break;
        }
        at += size;
        if (!*at)
            break;
    }
    return item;
}

const char *clustrix_record_text(const struct clustrix_record *record, const char *path)
{
    return cJSON_GetStringValue(find(record, path));
}

int64_t clustrix_record_number(const struct clustrix_record *record, const char *path)
{
    const cJSON *item = find(record, path);
    if (cJSON_IsBool(item))
        return cJSON_IsTrue(item) ? 1 : 0;
    bool fits = cJSON_IsNumber(item) && item->valuedouble >= 0 &&
                item->valuedouble <= (double)CX_JSON_MAX_INTEGER;
    return fits ? (int64_t)item->valuedouble : -1;
}

size_t clustrix_record_count(const struct clustrix_record *record, const char *path)
{
    const cJSON *item = find(record, path);
    return cJSON_IsArray(item) ? (size_t)cJSON_GetArraySize(item) : 0;
}
