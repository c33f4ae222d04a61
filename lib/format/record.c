#include "format/record.h"

#include "base/list.h"

#include <string.h>
#include <sys/wait.h>

static const char *const outcomes[] = {
    [CX_OUTCOME_SUCCESS] = "success",
    [CX_OUTCOME_FAILED] = "failed",
    [CX_OUTCOME_OUT_OF_MEMORY] = "out_of_memory",
    [CX_OUTCOME_TIMEOUT] = "timeout",
    [CX_OUTCOME_CANCELLED] = "cancelled",
    [CX_OUTCOME_PREEMPTED] = "preempted",
    [CX_OUTCOME_STALLED] = "stalled",
    [CX_OUTCOME_UNFINISHED] = "unfinished",
    [CX_OUTCOME_NO_PROGRESS] = "no_progress",
    [CX_OUTCOME_RESTART_LIMIT] = "restart_limit",
    [CX_OUTCOME_SETUP_FAILED] = "setup_failed",
    [CX_OUTCOME_HANDED_OVER] = "handed_over",
    [CX_OUTCOME_REQUEUED] = "requeued",
    [CX_OUTCOME_UNKNOWN] = "unknown",
};

const char *cx_outcome_name(enum cx_outcome outcome)
{
    return outcomes[outcome];
}

enum cx_outcome cx_outcome_parse(const char *name)
{
    return (enum cx_outcome)cx_name_index(outcomes, CX_COUNT(outcomes), name, CX_OUTCOME_UNKNOWN);
}

static int64_t exit_code(int64_t status)
{
    return status < 0 ? -1 : WIFEXITED(status) ? WEXITSTATUS(status) : 0;
}

static int64_t exit_signal(int64_t status)
{
    return status < 0 ? -1 : WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

cJSON *cx_record_begin(const struct cx_statement *statement, enum cx_outcome outcome)
{
    cJSON *record = cJSON_CreateObject();
    cx_json_put_number(record, "format", CX_RECORD_FORMAT);
    cx_json_put_text(record, "outcome", cx_outcome_name(outcome));
    cx_json_put_number(record, "attempt", statement->attempt);

    cJSON *job = cx_json_put_object(record, "job");
    cx_json_put_text(job, "cluster", statement->cluster);
    cx_json_put_number(job, "id", statement->job);
    cx_json_put_number(job, "array_id", statement->array_id);
    cx_json_put_number(job, "array_task", statement->array_task);
    cx_json_put_number(job, "uid", statement->uid);

    cJSON *exit = cx_json_put_object(record, "exit");
    cx_json_put_number(exit, "code", exit_code(statement->status));
    cx_json_put_number(exit, "signal", exit_signal(statement->status));

    cJSON *observed = cx_json_put_object(record, "observed");
    cx_json_put_text(observed, "node", statement->node);
    cx_json_put_number(observed, "ended", statement->time);
    cx_json_put_number(observed, "oom_kills", statement->oom_kills);
    cx_json_put_text(observed, "script_blake2b", statement->script);
    return record;
}

/* A number that the statement does not have must be left out. */
static bool number_agrees(const cJSON *json, const char *path, int64_t said)
{
    return said < 0 ? !cx_json_get(json, path) : cx_json_number(json, path) == said;
}

/* The first field that says something else than the statement, or NULL. */
static const char *find_disagreement(const struct cx_record *record)
{
    const struct cx_statement *said = &record->statement;
    const struct {
        const char *path;
        const char *text;
        int64_t number;
    } facts[] = {
        {"attempt", NULL, said->attempt},
        {"job.cluster", said->cluster, 0},
        {"job.id", NULL, said->job},
        {"job.array_id", NULL, said->array_id},
        {"job.array_task", NULL, said->array_task},
        {"job.uid", NULL, said->uid},
        {"exit.code", NULL, exit_code(said->status)},
        {"exit.signal", NULL, exit_signal(said->status)},
        {"observed.node", said->node, 0},
        {"observed.ended", NULL, said->time},
        {"observed.oom_kills", NULL, said->oom_kills},
        {"observed.script_blake2b", said->script, 0},
    };
    for (size_t i = 0; i < CX_COUNT(facts); i++)
        if (facts[i].text ? !cx_json_equals(record->json, facts[i].path, facts[i].text)
                          : !number_agrees(record->json, facts[i].path, facts[i].number))
            return facts[i].path;
    bool clean = said->status == 0 && said->oom_kills == 0;
    if (!cx_json_string(record->json, "outcome") ||
        (record->outcome == CX_OUTCOME_SUCCESS && !clean))
        return "outcome";
    return NULL;
}

static bool is_wanted(const struct cx_record *record, const struct cx_identity *wanted)
{
    const struct cx_statement *said = &record->statement;
    return (!wanted->token || cx_json_equals(record->json, "job.token", wanted->token)) &&
           (!wanted->cluster || cx_id_is_federated(said->job) ||
            strcmp(wanted->cluster, said->cluster) == 0) &&
           wanted->task == cx_json_number(record->json, "job.task") &&
           (wanted->job < 0 || wanted->job == said->job || wanted->job == said->array_id) &&
           (wanted->uid < 0 || wanted->uid == said->uid);
}

static enum cx_trust refuse_foreign(const struct cx_record *record, struct cx_error *error)
{
    const char *token = cx_json_string(record->json, "job.token");
    int64_t task = cx_json_number(record->json, "job.task");
    struct cx_buffer name = {0};
    cx_buffer_printf(&name, task < 0 ? "%.100s" : "%.100s:%lld", token ? token : "no token",
                     (long long)task);
    cx_fail(error, "it belongs to another job: %lld of uid %lld on %s (%s)",
            (long long)record->statement.job, (long long)record->statement.uid,
            record->statement.cluster, cx_buffer_text(&name));
    cx_buffer_free(&name);
    return CX_FOREIGN;
}

static enum cx_trust check_signature(struct cx_record *record, const struct cx_buffer *text,
                                     const struct cx_keyring *ring, struct cx_error *error)
{
    struct cx_signature signature;
    if (cx_signature_parse(cx_buffer_text(text), text->size, &signature) < 0) {
        cx_fail(error, "its signature file is incomplete or damaged");
        return CX_MALFORMED_SIGNATURE;
    }
    record->key = signature.id;
    const struct cx_public_key *key = cx_keyring_find(ring, &signature.id);
    if (!key) {
        cx_fail(error,
                "it is signed with the unknown key %s, which was revoked or is another site's",
                cx_key_name(&signature.id).text);
        return CX_UNKNOWN_KEY;
    }
    struct cx_digest digest = cx_digest(record->bytes.data, record->bytes.size);
    if (!cx_signature_covers_digest(&signature, key, &digest)) {
        cx_fail(error, "it has a bad signature: the record was changed after it was signed");
        return CX_CHANGED;
    }
    if (!cx_signature_covers_comment(&signature, key)) {
        cx_fail(error, "it has a bad signature: the trusted comment was changed after signing");
        return CX_CHANGED;
    }
    if (cx_statement_parse(signature.comment, &record->statement) < 0) {
        cx_fail(error, "it is signed, but not by a clustrix notary");
        return CX_MALFORMED;
    }
    return CX_TRUSTED;
}

enum cx_trust cx_record_verify(struct cx_record *record, const struct cx_buffer *signature,
                               const struct cx_keyring *ring, const struct cx_identity *wanted,
                               struct cx_error *error)
{
    enum cx_trust trust = check_signature(record, signature, ring, error);
    if (trust != CX_TRUSTED)
        return trust;
    record->json = cx_json_parse(cx_buffer_text(&record->bytes), record->bytes.size, error);
    if (!record->json)
        return CX_MALFORMED;
    int64_t format = cx_json_number(record->json, "format");
    if (format > CX_RECORD_FORMAT) {
        cx_fail(error, "it has format %lld, which needs a newer clustrix", (long long)format);
        return CX_TOO_NEW;
    }
    record->outcome = cx_outcome_parse(cx_json_string(record->json, "outcome"));
    const char *field = format < 1 ? "format" : find_disagreement(record);
    if (field) {
        cx_fail(error, "its field %s disagrees with what the node signed", field);
        return CX_MALFORMED;
    }
    return is_wanted(record, wanted) ? CX_TRUSTED : refuse_foreign(record, error);
}

void cx_record_free(struct cx_record *record)
{
    cx_buffer_free(&record->bytes);
    cJSON_Delete(record->json);
    *record = (struct cx_record){.outcome = CX_OUTCOME_UNKNOWN};
}
