/* A job's state as JSON. docs/command.md lists the fields. */
#include "follow/notes.h"

#include "follow/ledger.h"
#include "format/inputs.h"
#include "slurm/indices.h"
#include "slurm/options.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_GROUPS = 100
};

/* Tasks that ended badly in the same way. */
struct group {
    const struct clustrix_job *first;
    struct cx_indices tasks;
};

static void put_input(cJSON *json, const struct clustrix_job *job)
{
    struct cx_buffer line = {0};
    if (job->submission->is_map && job->index >= 0 &&
        cx_inputs_line(job->submission->path, job->index, &line) == 0)
        cx_json_put_name(json, "input", cx_buffer_text(&line));
    cx_buffer_free(&line);
}

static void put_ending(cJSON *json, const struct clustrix_job *job)
{
    struct cx_buffer message = {0};
    bool is_signed = job->files.trust == CX_TRUSTED && cx_state_has_ended(job->status.state);
    cx_job_explain(job, &message);
    cx_json_put_text(json, "reason", cx_reason_name(job->status.reason));
    cx_json_put_text(json, "message", cx_buffer_text(&message));
    cx_json_put_bool(json, "signed", is_signed && job->status.verdict != CLUSTRIX_UNTRUSTED);
    if (is_signed) {
        cx_json_put_text(json, "outcome", cx_outcome_name(job->files.outcome));
        cJSON *exit = cx_json_put_object(json, "exit");
        cx_json_put_number(exit, "code", job->files.exit_code);
        cx_json_put_number(exit, "signal", job->files.exit_signal);
        cx_json_put_text(json, "error_type", job->files.error_type);
    }
    cx_json_put_text(json, "slurm_state", clustrix_job_slurm_state(job));
    put_input(json, job);
    cx_buffer_free(&message);
}

static bool same_text(const char *a, const char *b)
{
    return strcmp(a ? a : "", b ? b : "") == 0;
}

static bool ended_alike(const struct clustrix_job *a, const struct clustrix_job *b, bool roughly)
{
    if (a->status.state != b->status.state || a->status.reason != b->status.reason)
        return false;
    if (roughly)
        return true;
    if (a->status.state == CLUSTRIX_STATE_LOST)
        return same_text(a->slurm.word, b->slurm.word);
    return a->files.exit_code == b->files.exit_code &&
           a->files.exit_signal == b->files.exit_signal &&
           same_text(a->files.error_type, b->files.error_type);
}

static int larger_first(const void *left, const void *right)
{
    const struct group *a = left;
    const struct group *b = right;
    if (a->tasks.count != b->tasks.count)
        return a->tasks.count > b->tasks.count ? -1 : 1;
    return a->first->index < b->first->index ? -1 : 1;
}

static void put_group(cJSON *failures, const struct group *group)
{
    struct cx_buffer tasks = {0};
    cJSON *entry = cx_json_put_object(failures, NULL);
    cx_indices_format(&tasks, group->tasks.items, group->tasks.count, 0, SIZE_MAX);
    cx_json_put_number(entry, "count", (int64_t)group->tasks.count);
    cx_json_put(entry, "tasks",
                tasks.failed || group->tasks.failed ? NULL
                                                    : cJSON_CreateString(cx_buffer_text(&tasks)));
    cx_json_put_text(entry, "state", clustrix_state_name(group->first->status.state));
    cx_json_put_text(entry, "job", cx_job_name(group->first).text);
    put_ending(entry, group->first);
    cx_buffer_free(&tasks);
}

static void put_failures(cJSON *json, const struct clustrix_job *job)
{
    /* Past MAX_GROUPS only the reason counts, and there are fewer reasons than that. */
    struct group groups[2 * MAX_GROUPS] = {{0}};
    size_t count = 0;
    for (size_t i = 0; i < job->task_count; i++) {
        const struct clustrix_job *task = job->tasks[i];
        if (task->status.verdict == CLUSTRIX_OK || task->status.verdict == CLUSTRIX_NOT_ENDED)
            continue;
        size_t at = 0;
        while (at < count && !ended_alike(groups[at].first, task, at >= MAX_GROUPS))
            at++;
        if (at == count)
            groups[count++].first = task;
        cx_indices_add(&groups[at].tasks, task->index);
    }
    qsort(groups, count, sizeof *groups, larger_first);
    cJSON *failures = cx_json_put_array(json, "failures");
    for (size_t i = 0; i < count; i++) {
        put_group(failures, &groups[i]);
        cx_indices_free(&groups[i].tasks);
    }
}

static void put_tasks(cJSON *json, const struct clustrix_job *job)
{
    cJSON *tasks = cx_json_put_object(json, "tasks");
    cx_json_put_number(tasks, "total", (int64_t)job->task_count);
    for (int state = CLUSTRIX_STATE_PENDING; state <= CLUSTRIX_STATE_LOST; state++)
        cx_json_put_number(tasks, clustrix_state_name(state),
                           (int64_t)clustrix_job_count(job, state));
    put_failures(json, job);
}

/* The name that Slurm gave it is known only once it has started. */
static void put_name(cJSON *json, const struct clustrix_job *job)
{
    const struct cx_ledger *ledger = job->submission->ledger;
    const struct clustrix_job *first = cx_leaf_count(job) ? cx_leaf(job, 0) : job;
    cJSON *reported =
        first->files.attempt < 0 ? NULL : cx_notes_reported(first, first->files.attempt);
    struct cx_list options = {0};
    cx_options_add_words(&options, &ledger->spec.options);
    const char *name = cx_json_string(reported, "name");
    if (!name)
        name = cx_options_get(&options, "job-name");
    cx_json_put_text(json, "name", name ? name : ledger->name);
    cx_list_free(&options);
    cJSON_Delete(reported);
}

static void put_times(cJSON *json, const struct clustrix_job *job)
{
    const struct cx_ledger *ledger = job->submission->ledger;
    int64_t ended = -1;
    for (size_t i = 0; i < cx_leaf_count(job); i++) {
        const struct clustrix_job *leaf = cx_leaf(job, i);
        int64_t own =
            leaf->slurm.ended > leaf->files.changed ? leaf->slurm.ended : leaf->files.changed;
        ended = own > ended ? own : ended;
    }
    cx_json_put_number(json, "created", ledger->count ? ledger->entries[0].time : -1);
    cx_json_put_number(json, "ended", cx_state_has_ended(clustrix_job_state(job)) ? ended : -1);
}

int clustrix_job_describe(struct clustrix_job *job, unsigned flags, char **json)
{
    struct cx_buffer text = {0};
    *json = NULL;
    if (flags & ~(unsigned)CLUSTRIX_DESCRIBE_ATTEMPTS)
        return cx_report(job->context, CLUSTRIX_INVALID, CX_REASON_INVALID, "unknown flags");
    cJSON *object = cJSON_CreateObject();
    cx_json_put_text(object, "job", cx_job_name(job).text);
    cx_json_put_text(object, "state", clustrix_state_name(clustrix_job_state(job)));
    cx_json_put_number(object, "verdict", cx_job_worst(job)->status.verdict);
    cx_json_put_text(object, "id", clustrix_job_id(job));
    cx_json_put_text(object, "token", clustrix_job_token(job));
    cx_json_put_number(object, "index", job->index);
    cx_json_put_text(object, "cluster",
                     job->submission->cluster[0] ? job->submission->cluster : NULL);
    cx_json_put_name(object, "directory", clustrix_job_directory(job));
    put_name(object, job);
    put_times(object, job);
    if (cx_job_has_tasks(job)) {
        put_tasks(object, job);
    } else {
        put_ending(object, job);
        cx_json_put_number(object, "attempt", job->files.attempt);
        if (flags & CLUSTRIX_DESCRIBE_ATTEMPTS)
            cx_notes_timeline(job, cx_json_put_array(object, "attempts"));
    }
    cx_json_print(object, false, &text);
    cJSON_Delete(object);
    return cx_hand_over(job->context, &text, json);
}
