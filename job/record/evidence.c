#include "record/evidence.h"

#include "base/directory.h"
#include "format/fields.h"
#include "format/marks.h"
#include "node/usage.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

enum {
    LOG_TAIL = 4096,
    FIELD_LIMIT = 65536,
    SMALL_FILE = 4096
};

static void merge(cJSON *into, const cJSON *note)
{
    const cJSON *part = cx_json_get(note, "reported");
    if (!cJSON_IsObject(part))
        return;
    /* Writing replaces keys, which is quadratic; an honest note has a dozen. */
    int room = 64;
    for (const cJSON *item = part->child; item && room-- > 0; item = item->next)
        cx_json_put_copy(into, item->string, item);
}

static void gather_error(struct record_evidence *evidence)
{
    static const char *const keys[] = {"type", "message", "traceback", "data"};
    char path[PATH_MAX];
    struct cx_error why;
    cx_path(path, "%s/" CX_REPORTED_ERROR, evidence->directory->path);
    cJSON *said = cx_json_read(path, CX_ERROR_LIMIT, &why);
    if (!said) {
        if (errno != ENOENT)
            cx_json_printf(evidence->warnings, NULL, "$CLUSTRIX_ERROR was ignored: %s.",
                           why.message);
        return;
    }
    evidence->error = cJSON_CreateObject();
    for (size_t i = 0; i < CX_COUNT(keys); i++)
        cx_json_put_abridged(evidence->error, keys[i], cx_json_string(said, keys[i]), FIELD_LIMIT);
    cJSON_Delete(said);
}

static void put_numbers(cJSON *object, const struct cx_list *fields, const char *const *keys)
{
    for (; *keys; keys++)
        cx_json_put_number(object, *keys, cx_fields_number(fields, *keys));
}

static cJSON *reported_array(struct record_evidence *evidence, const char *key)
{
    cJSON *array = cx_json_get(evidence->reported, key);
    return cJSON_IsArray(array) ? array : cx_json_put_array(evidence->reported, key);
}

static void add_failure(struct record_evidence *evidence, const struct cx_list *fields)
{
    cJSON *failure = cx_json_put_object(reported_array(evidence, "failures"), NULL);
    int64_t status = cx_fields_number(fields, "status");
    put_numbers(failure, fields, (const char *[]){"step", "task", "oom_kills", "time", NULL});
    cx_json_put_text(failure, "stage", cx_fields_get(fields, "stage"));
    cx_json_put_text(failure, "node", cx_fields_get(fields, "node"));
    if (status >= 0) {
        cx_json_put_number(failure, "code", WIFEXITED(status) ? WEXITSTATUS(status) : 0);
        cx_json_put_number(failure, "signal", WIFSIGNALED(status) ? WTERMSIG(status) : 0);
    }
    if (status == 0 && cx_fields_number(fields, "oom_kills") == 0)
        cx_json_printf(evidence->warnings, NULL,
                       "Task %lld of step %lld exited 0 after it was sent TERM, and may not have "
                       "finished its work.",
                       (long long)cx_fields_number(fields, "task"),
                       (long long)cx_fields_number(fields, "step"));
    if (cx_fields_number(fields, "oom_kills") > 0 && !evidence->facts.step_oom) {
        evidence->facts.step_oom = true;
        cx_json_printf(evidence->warnings, NULL, "A process of step %lld ran out of memory on %s.",
                       (long long)cx_fields_number(fields, "step"),
                       cx_fields_get(fields, "node") ? cx_fields_get(fields, "node") : "its node");
    }
}

static void gather_steps(struct record_evidence *evidence)
{
    char path[PATH_MAX];
    struct cx_list fields = {0};
    for (int i = 0; i < CX_FAILURES_KEPT; i++, cx_list_free(&fields)) {
        cx_failure_path(path, evidence->directory->path, i);
        if (cx_fields_read(path, SMALL_FILE, &fields) < 0)
            break;
        add_failure(evidence, &fields);
    }
    cx_list_free(&fields);
    for (int step = 0; step < CX_USAGE_STEPS; step++, cx_list_free(&fields)) {
        cx_usage_path(path, evidence->directory->path, step);
        if (cx_fields_read(path, SMALL_FILE, &fields) == 0)
            put_numbers(cx_json_put_object(reported_array(evidence, "steps"), NULL), &fields,
                        (const char *[]){"step", "tasks", "cpus", "wall_ms", "cpu_ms",
                                         "peak_memory", NULL});
    }
}

static void gather_log(struct record_evidence *evidence)
{
    struct cx_buffer text = {0};
    char *path = cx_json_name(evidence->reported, "log.stderr");
    int64_t offset = cx_json_number(evidence->reported, "log.stderr_offset");
    if (path && cx_file_read_tail(path, offset, LOG_TAIL, &text) == 0)
        cx_json_put_bytes(evidence->reported, "log_tail", cx_buffer_text(&text), text.size);
    free(path);
    cx_buffer_free(&text);
}

static enum cx_ending read_ending(const cJSON *end, int marks)
{
    const char *name = cx_json_string(end, "ending");
    bool has_outputs = cJSON_IsArray(cx_json_get(end, "outputs"));
    if (name) {
        enum cx_ending ending = cx_ending_parse(name);
        return ending == CX_ENDING_FINISHED && !has_outputs ? CX_ENDING_UNKNOWN : ending;
    }
    /* A shepherd that was killed has left no note, but a warning is an order to run again. */
    bool was_warned = cx_marked(marks, CX_MARK_WARNED) && !cx_marked(marks, CX_MARK_RELEASED);
    if (was_warned || cx_json_is_true(end, "again"))
        return CX_ENDING_AGAIN;
    /* In a note of format 1, from a job that was running at an upgrade, this is the ending. */
    return has_outputs && cx_json_get(end, "again") ? CX_ENDING_FINISHED : CX_ENDING_UNKNOWN;
}

static void read_notes(struct record_evidence *evidence)
{
    const struct cx_attempt_dir *directory = evidence->directory;
    struct outcome_facts *facts = &evidence->facts;
    int marks = cx_marks_read(directory->path);
    evidence->start = cx_attempt_dir_read(directory, directory->attempt, CX_START_NOTE);
    evidence->end = cx_attempt_dir_read(directory, directory->attempt, CX_END_NOTE);
    merge(evidence->reported, evidence->start);
    merge(evidence->reported, evidence->end);
    const cJSON *warning = NULL;
    cJSON_ArrayForEach (warning, cx_json_get(evidence->end, "warnings"))
        cx_json_put_text(evidence->warnings, NULL, cJSON_GetStringValue(warning));

    facts->ending = read_ending(evidence->end, marks);
    facts->cause = cx_cause_parse(cx_json_string(evidence->end, "cause"));
    facts->unconfirmed = cx_json_is_true(evidence->end, "unconfirmed");
    facts->lost_node = cx_json_is_true(evidence->end, "lost_node");
    facts->may_have_finished = cx_json_is_true(evidence->end, "may_have_finished");
    facts->unsignalled = cx_json_is_true(evidence->reported, "unsignalled");
    facts->oom_only_in_save = cx_json_number(evidence->end, "oom_kills_at_warning") == 0;
    facts->progressed = cx_json_is_true(evidence->reported, "progressed");
    if (cx_marked(marks, CX_MARK_STEPS) || facts->ending != CX_ENDING_FINISHED)
        gather_steps(evidence);
    facts->step_oom |= cx_marked(marks, CX_MARK_STEP_OOM);
}

void evidence_gather(struct record_evidence *evidence, const struct cx_attempt_dir *directory,
                     int64_t site_max_restarts)
{
    evidence->directory = directory;
    evidence->reported = cJSON_CreateObject();
    evidence->warnings = cJSON_CreateArray();
    evidence->facts.max_idle = directory->spec.max_idle;
    evidence->facts.max_restarts = directory->spec.max_restarts;
    if (site_max_restarts >= 0 && site_max_restarts < directory->spec.max_restarts)
        evidence->facts.max_restarts = site_max_restarts;
    read_notes(evidence);
    gather_error(evidence);
    if (evidence->facts.status != 0 || evidence->facts.oom_kills > 0)
        gather_log(evidence);
    history_gather(evidence);
}
