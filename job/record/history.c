#include "record/evidence.h"

enum {
    HISTORY_LIMIT = 1000
};

/* Copies only the known fields, since the record it comes from has not been verified. */
static void add_entry(cJSON *history, int64_t attempt, enum cx_cause cause, const cJSON *facts)
{
    cJSON *entry = cx_json_put_object(history, NULL);
    const char *node = cx_json_string(facts, "node");
    cx_json_put_number(entry, "attempt", attempt);
    cx_json_put_text(entry, "cause", cx_cause_name(cause));
    if (node)
        cx_json_printf(entry, "node", "%.*s", CX_NAME_LIMIT, node);
    cx_json_put_number(entry, "started", cx_json_number(facts, "started"));
    cx_json_put_number(entry, "ended", cx_json_number(facts, "ended"));
    if (cx_json_number(facts, "oom_kills") > 0)
        cx_json_put_number(entry, "oom_kills", cx_json_number(facts, "oom_kills"));
}

static enum cx_cause recorded_cause(const cJSON *record)
{
    enum cx_cause cause = cx_cause_parse(cx_json_string(record, "cause"));
    /* It could not reach the controller, yet Slurm ran the job again: its node was cut off. */
    if (cause == CX_CAUSE_FAILED && cx_json_equals(record, "observed.slurm_state", "unreachable"))
        return CX_CAUSE_NODE_FAILURE;
    return cause == CX_CAUSE_UNKNOWN ? CX_CAUSE_REQUEUED : cause;
}

/* Each record holds the history before it, so only the last one has to be read. */
static void inherit(struct record_evidence *evidence, const cJSON *record, int attempt)
{
    const cJSON *entry = NULL;
    const cJSON *earlier = cx_json_get(record, "history");
    int skip = cJSON_GetArraySize(earlier) - HISTORY_LIMIT;
    cJSON_ArrayForEach (entry, earlier)
        if (skip-- <= 0)
            add_entry(evidence->history, cx_json_number(entry, "attempt"),
                      cx_cause_parse(cx_json_string(entry, "cause")), entry);
    add_entry(evidence->history, attempt, recorded_cause(record), cx_json_get(record, "observed"));

    int64_t requeues = cx_json_number(record, "reported.requeues");
    int64_t idle = cx_json_number(record, "reported.idle_attempts");
    /* An attempt in between may have saved and then died with its node. */
    bool same_progress =
        cx_json_equals(record, "reported.progress", cx_json_string(evidence->start, "progress"));
    evidence->facts.requeues = requeues > 0 ? requeues : 0;
    evidence->facts.idle = idle > 0 && same_progress ? idle : 0;
}

static void add_unrecorded(struct record_evidence *evidence, int attempt)
{
    cJSON *start = cx_attempt_dir_read(evidence->directory, attempt, CX_START_NOTE);
    add_entry(evidence->history, attempt, CX_CAUSE_NODE_FAILURE, start);
    cJSON_Delete(start);
}

void history_gather(struct record_evidence *evidence)
{
    const struct cx_attempt_dir *directory = evidence->directory;
    int unrecorded[HISTORY_LIMIT];
    int count = 0;
    evidence->history = cJSON_CreateArray();
    for (int attempt = directory->attempt; attempt > 0 && count < HISTORY_LIMIT;) {
        attempt = cx_attempt_before(directory->work, attempt);
        cJSON *record = attempt < 0 ? NULL : cx_attempt_dir_read(directory, attempt, CX_RECORD);
        if (record) {
            inherit(evidence, record, attempt);
            cJSON_Delete(record);
            break;
        }
        if (attempt >= 0)
            unrecorded[count++] = attempt;
    }
    while (count > 0)
        add_unrecorded(evidence, unrecorded[--count]);
    for (int extra = cJSON_GetArraySize(evidence->history) - HISTORY_LIMIT; extra > 0; extra--)
        cJSON_DeleteItemFromArray(evidence->history, 0);

    const cJSON *entry = NULL;
    cJSON_ArrayForEach (entry, evidence->history)
        if (cx_json_get(entry, "oom_kills"))
            cx_json_printf(evidence->warnings, NULL, "A process of attempt %lld ran out of memory.",
                           (long long)cx_json_number(entry, "attempt"));
}
