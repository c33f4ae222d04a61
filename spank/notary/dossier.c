#include "notary/dossier.h"

#include "base/directory.h"
#include "format/fields.h"
#include "format/marks.h"
#include "support/usage.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

enum {
    LOG_TAIL = 4096,
    LOG_SEARCH = 65536,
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

static void gather_error(struct dossier *dossier)
{
    static const char *const keys[] = {"type", "message", "traceback", "data"};
    char path[PATH_MAX];
    struct cx_error why;
    cx_path(path, "%s/" CX_REPORTED_ERROR, dossier->place->own);
    cJSON *said = cx_json_read(path, CX_ERROR_LIMIT, &why);
    if (!said) {
        if (errno != ENOENT)
            cx_json_printf(dossier->warnings, NULL, "$CLUSTRIX_ERROR was ignored: %s.",
                           why.message);
        return;
    }
    dossier->error = cJSON_CreateObject();
    for (size_t i = 0; i < CX_COUNT(keys); i++)
        cx_json_put_abridged(dossier->error, keys[i], cx_json_string(said, keys[i]), FIELD_LIMIT);
    cJSON_Delete(said);
}

static void put_numbers(cJSON *object, const struct cx_list *fields, const char *const *keys)
{
    for (; *keys; keys++)
        cx_json_put_number(object, *keys, cx_fields_number(fields, *keys));
}

static cJSON *reported_array(struct dossier *dossier, const char *key)
{
    cJSON *array = cx_json_get(dossier->reported, key);
    return cJSON_IsArray(array) ? array : cx_json_put_array(dossier->reported, key);
}

static void add_failure(struct dossier *dossier, const struct cx_list *fields)
{
    cJSON *failure = cx_json_put_object(reported_array(dossier, "failures"), NULL);
    int64_t status = cx_fields_number(fields, "status");
    put_numbers(failure, fields, (const char *[]){"step", "task", "oom_kills", "time", NULL});
    cx_json_put_text(failure, "stage", cx_fields_get(fields, "stage"));
    cx_json_put_text(failure, "node", cx_fields_get(fields, "node"));
    if (status >= 0) {
        cx_json_put_number(failure, "code", WIFEXITED(status) ? WEXITSTATUS(status) : 0);
        cx_json_put_number(failure, "signal", WIFSIGNALED(status) ? WTERMSIG(status) : 0);
    }
    if (status == 0 && cx_fields_number(fields, "oom_kills") == 0)
        cx_json_printf(dossier->warnings, NULL,
                       "Task %lld of step %lld exited 0 after it was sent TERM, and may not have "
                       "finished its work.",
                       (long long)cx_fields_number(fields, "task"),
                       (long long)cx_fields_number(fields, "step"));
    if (cx_fields_number(fields, "oom_kills") > 0 && !dossier->ending.step_oom) {
        dossier->ending.step_oom = true;
        cx_json_printf(dossier->warnings, NULL, "A process of step %lld ran out of memory on %s.",
                       (long long)cx_fields_number(fields, "step"),
                       cx_fields_get(fields, "node") ? cx_fields_get(fields, "node") : "its node");
    }
}

static void gather_steps(struct dossier *dossier)
{
    char path[PATH_MAX];
    struct cx_list fields = {0};
    for (int i = 0; i < CX_FAILURES_KEPT; i++, cx_list_free(&fields)) {
        cx_failure_path(path, dossier->place->own, i);
        if (cx_fields_read(path, SMALL_FILE, &fields) < 0)
            break;
        add_failure(dossier, &fields);
    }
    cx_list_free(&fields);
    for (int step = 0; step < CX_USAGE_STEPS; step++, cx_list_free(&fields)) {
        cx_usage_path(path, dossier->place->own, step);
        if (cx_fields_read(path, SMALL_FILE, &fields) == 0)
            put_numbers(cx_json_put_object(reported_array(dossier, "steps"), NULL), &fields,
                        (const char *[]){"step", "tasks", "cpus", "wall_ms", "cpu_ms",
                                         "peak_memory", NULL});
    }
}

static void gather_log(struct dossier *dossier)
{
    struct cx_buffer text = {0};
    char *path = cx_json_name(dossier->reported, "log.stderr");
    if (path && cx_file_read_tail(path, cx_json_number(dossier->reported, "log.stderr_offset"),
                                  LOG_SEARCH, &text) == 0) {
        size_t skip = text.size > LOG_TAIL ? text.size - LOG_TAIL : 0;
        verdict_read_log(&dossier->ending, &text, dossier->place->node);
        cx_json_put_bytes(dossier->reported, "log_tail", text.data + skip, text.size - skip);
    }
    free(path);
    cx_buffer_free(&text);
}

static void read_notes(struct dossier *dossier)
{
    const struct cx_place *place = dossier->place;
    struct ending *ending = &dossier->ending;
    int marks = cx_marks_read(place->own);
    dossier->start = cx_place_read(place, place->attempt, CX_START_NOTE);
    dossier->end = cx_place_read(place, place->attempt, CX_END_NOTE);
    merge(dossier->reported, dossier->start);
    merge(dossier->reported, dossier->end);
    const cJSON *warning = NULL;
    cJSON_ArrayForEach (warning, cx_json_get(dossier->end, "warnings"))
        cx_json_put_text(dossier->warnings, NULL, cJSON_GetStringValue(warning));

    bool warned = cx_marked(marks, CX_MARK_WARNED) && !cx_marked(marks, CX_MARK_RELEASED);
    ending->again = warned || cx_json_is_true(dossier->end, "again");
    ending->cause = cx_cause_parse(cx_json_string(dossier->end, "cause"));
    ending->finished = cJSON_IsArray(cx_json_get(dossier->end, "outputs"));
    ending->setup_failed = cx_json_string(dossier->end, "setup_error");
    ending->stalled = cx_json_get(dossier->reported, "stall");
    ending->oom_only_in_save = cx_json_number(dossier->end, "oom_kills_at_warning") == 0;
    ending->progressed = cx_json_is_true(dossier->reported, "progressed");
    if (cx_marked(marks, CX_MARK_STEPS) || !ending->finished)
        gather_steps(dossier);
}

void dossier_gather(struct dossier *dossier, const struct cx_place *place,
                    int64_t site_max_restarts)
{
    dossier->place = place;
    dossier->reported = cJSON_CreateObject();
    dossier->warnings = cJSON_CreateArray();
    dossier->ending.max_idle = place->spec.max_idle;
    dossier->ending.max_restarts = place->spec.max_restarts;
    if (site_max_restarts >= 0 && site_max_restarts < place->spec.max_restarts)
        dossier->ending.max_restarts = site_max_restarts;
    read_notes(dossier);
    gather_error(dossier);
    if (dossier->ending.status != 0 || dossier->ending.oom_kills > 0)
        gather_log(dossier);
    history_gather(dossier);
}
