#include "follow/notes.h"

#include "base/directory.h"
#include "base/number.h"
#include "slurm/indices.h"

#include <stdlib.h>

static cJSON *read_note(const char *holder, int attempt, const char *name)
{
    char path[PATH_MAX];
    cx_path(path, "%s/" CX_ATTEMPTS "/%d/%s", holder, attempt, name);
    return cx_json_read(path, CX_RECORD_LIMIT, NULL);
}

cJSON *cx_notes_reported(const struct clustrix_job *job, int attempt)
{
    static const char *const names[] = {CX_START_NOTE, CX_RECORD};
    char dir[PATH_MAX];
    cJSON *reported = NULL;
    for (size_t i = 0; i < CX_COUNT(names) && !reported && cx_job_path(dir, job) == 0; i++) {
        cJSON *note = read_note(dir, attempt, names[i]);
        reported = cJSON_DetachItemFromObjectCaseSensitive(note, "reported");
        cJSON_Delete(note);
    }
    return reported;
}

static void put_facts(cJSON *entry, const cJSON *facts)
{
    cx_json_put_text(entry, "node", cx_json_string(facts, "node"));
    cx_json_put_number(entry, "started", cx_json_number(facts, "started"));
    cx_json_put_number(entry, "ended", cx_json_number(facts, "ended"));
}

/* An attempt that died with its node has no record, but a later one's history speaks of it. */
static void take_history(cJSON *first, const cJSON *record)
{
    const cJSON *said = NULL;
    cJSON *entry = first;
    cJSON_ArrayForEach (said, cx_json_get(record, "history")) {
        while (entry && cx_json_number(entry, "attempt") < cx_json_number(said, "attempt"))
            entry = entry->next;
        if (entry && cx_json_number(entry, "attempt") == cx_json_number(said, "attempt"))
            cx_json_put_text(entry, "cause", cx_json_string(said, "cause"));
    }
}

static void add_attempts(const struct clustrix_job *job, const char *holder, cJSON *attempts)
{
    const struct cx_submission *submission = job->submission;
    const struct cx_identity wanted = {submission->token[0] ? submission->token : NULL, NULL,
                                       job->index, -1, submission->uid};
    char path[PATH_MAX];
    struct cx_list names = {0};
    struct cx_indices numbers = {0};
    cx_path(path, "%s/" CX_ATTEMPTS, holder);
    cx_directory_list(path, &names);
    for (size_t i = 0; i < names.count; i++)
        if (cx_number(names.items[i], CX_MAX_ATTEMPT) >= 0)
            cx_indices_add(&numbers, cx_number(names.items[i], CX_MAX_ATTEMPT));
    cx_indices_sort(&numbers);

    cJSON *first = NULL;
    for (size_t i = 0; i < numbers.count; i++) {
        struct cx_record record;
        int attempt = (int)numbers.items[i];
        cJSON *entry = cx_json_put_object(attempts, NULL);
        first = first ? first : entry;
        cx_path(path, "%s/" CX_ATTEMPTS "/%d/" CX_RECORD, holder, attempt);
        cx_record_open(&record, path, cx_context_keys(job->context), &wanted, NULL);
        cJSON *note = record.json ? NULL : read_note(holder, attempt, CX_START_NOTE);
        cx_json_put_number(entry, "job",
                           record.json ? record.statement.job : cx_json_number(note, "job"));
        cx_json_put_number(entry, "attempt", attempt);
        put_facts(entry, record.json ? cx_json_get(record.json, "observed") : note);
        cx_json_put_text(entry, "outcome", cx_json_string(record.json, "outcome"));
        cx_json_put_text(entry, "cause", cx_json_string(record.json, "cause"));
        cx_json_put_text(entry, "resumed_from",
                         cx_json_string(record.json ? record.json : note, "reported.resumed_from"));
        cx_json_put_bool(entry, "signed", record.json);
        take_history(first, record.json);
        cJSON_Delete(note);
        cx_record_free(&record);
    }
    cx_indices_free(&numbers);
    cx_list_free(&names);
}

void cx_notes_timeline(const struct clustrix_job *job, cJSON *attempts)
{
    char dir[PATH_MAX];
    char holder[PATH_MAX];
    struct cx_retried *retried = NULL;
    if (cx_job_path(dir, job) < 0)
        return;
    int count = cx_retried_list(dir, &retried);
    for (int i = 0; i < count; i++)
        if (cx_retried_path(holder, dir, &retried[i]) == 0)
            add_attempts(job, holder, attempts);
    add_attempts(job, dir, attempts);
    free(retried);
}
