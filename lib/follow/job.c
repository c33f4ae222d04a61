/* A job handle's life, and what can be read off it. */
#include "follow/job.h"

#include "follow/ledger.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool cx_job_has_tasks(const struct clustrix_job *job)
{
    return job->submission->is_array && job->index < 0;
}

size_t cx_leaf_count(const struct clustrix_job *job)
{
    return cx_job_has_tasks(job) ? job->task_count : 1;
}

struct clustrix_job *cx_leaf(const struct clustrix_job *job, size_t position)
{
    return cx_job_has_tasks(job) ? job->tasks[position] : (struct clustrix_job *)job;
}

struct clustrix *cx_job_context(const struct clustrix_job *job)
{
    return job->context;
}

int64_t cx_job_number(const struct clustrix_job *job)
{
    return job->id;
}

enum cx_job_state cx_job_slurm_state(const struct clustrix_job *job)
{
    return job->slurm.state;
}

const char *cx_job_cluster(const struct clustrix_job *job)
{
    return job->submission->cluster;
}

const char *cx_job_submission(const struct clustrix_job *job)
{
    return job->submission->path;
}

const struct cx_list *cx_job_options(const struct clustrix_job *job)
{
    const struct cx_ledger *ledger = job->submission->ledger;
    return ledger->exists ? &ledger->spec.options : NULL;
}

void cx_job_reset(struct clustrix_job *job)
{
    free(job->files.explanation);
    free(job->files.error_type);
    job->files = (struct cx_files){.trust = CX_ABSENT, .attempt = -1, .runner = -1, .changed = -1};
    job->slurm = (struct cx_slurm){.ended = -1};
    job->status =
        (struct cx_status){CLUSTRIX_STATE_PENDING, CLUSTRIX_NOT_ENDED, CX_REASON_NOT_ENDED, true};
    job->since = ++job->context->clock;
}

static struct clustrix_job *make(struct clustrix *context, struct cx_submission *submission,
                                 int64_t index)
{
    struct clustrix_job *job = malloc(sizeof *job);
    if (job) {
        *job = (struct clustrix_job){.context = context,
                                     .submission = submission,
                                     .index = index,
                                     .id = -1,
                                     .array_task = -1,
                                     .entry = -1};
        cx_job_reset(job);
    }
    return job;
}

struct clustrix_job *cx_job_new(struct clustrix *context)
{
    struct cx_submission *submission = malloc(sizeof *submission);
    struct cx_ledger *ledger = malloc(sizeof *ledger);
    struct clustrix_job *job = submission && ledger ? make(context, submission, -1) : NULL;
    if (!job) {
        free(submission);
        free(ledger);
        return NULL;
    }
    cx_ledger_init(ledger);
    *submission = (struct cx_submission){.uid = -1, .asked_id = -1, .ledger = ledger, .owner = job};
    return job;
}

static void destroy(struct clustrix_job *job)
{
    if (job->waiter)
        clustrix_waiter_remove(job->waiter, job);
    clustrix_waiter_free(job->own_waiter);
    for (size_t i = 0; i < job->task_count; i++)
        destroy(job->tasks[i]);
    cx_job_reset(job);
    free(job->tasks);
    free(job->id_text);
    free(job->directory);
    free(job);
}

void clustrix_job_free(struct clustrix_job *job)
{
    if (!job || job->submission->owner != job)
        return;
    struct cx_submission *submission = job->submission;
    destroy(job);
    cx_ledger_free(submission->ledger);
    free(submission->ledger);
    free(submission->path);
    free(submission);
}

struct clustrix_job *cx_job_task_at(struct clustrix_job *job, int64_t index, bool add)
{
    if (!cx_job_has_tasks(job))
        return job->index == index ? job : NULL;
    size_t low = 0;
    for (size_t high = job->task_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (job->tasks[middle]->index < index)
            low = middle + 1;
        else
            high = middle;
    }
    if (low < job->task_count && job->tasks[low]->index == index)
        return job->tasks[low];
    const size_t size = sizeof(struct clustrix_job *);
    struct clustrix_job **tasks = add ? cx_array_grow(job->tasks, job->task_count, size) : NULL;
    if (!tasks)
        return NULL;
    job->tasks = tasks;
    struct clustrix_job *task = make(job->context, job->submission, index);
    if (task) {
        memmove(tasks + low + 1, tasks + low, (job->task_count++ - low) * size);
        tasks[low] = task;
    }
    return task;
}

int cx_job_path(char path[PATH_MAX], const struct clustrix_job *job)
{
    const struct cx_submission *submission = job->submission;
    path[0] = '\0';
    if (!submission->path)
        return -1;
    return job->index < 0 ? cx_path(path, "%s", submission->path)
                          : cx_path(path, "%s/%" PRId64, submission->path, job->index);
}

static bool format_id(struct cx_job_name *name, const struct clustrix_job *job)
{
    int64_t id = job->id;
    for (size_t i = 0; cx_job_has_tasks(job) && i < job->submission->ledger->count; i++)
        if (job->submission->ledger->entries[i].id >= 0)
            id = job->submission->ledger->entries[i].id;
    if (job->array_task < 0)
        snprintf(name->text, sizeof name->text, "%" PRId64, id);
    else
        snprintf(name->text, sizeof name->text, "%" PRId64 "_%" PRId64, id, job->array_task);
    return id >= 0;
}

struct cx_job_name cx_job_name(const struct clustrix_job *job)
{
    const struct cx_submission *submission = job->submission;
    struct cx_job_name name;
    /* An id is looked up on the local cluster, where it may be another job's. */
    const char *local = job->context->cluster;
    bool elsewhere = submission->ledger->exists && !cx_id_is_federated(job->id) && local[0] &&
                     submission->cluster[0] && strcmp(local, submission->cluster) != 0;
    if (!submission->is_map && !elsewhere && format_id(&name, job))
        return name;
    const char *token = submission->token[0] || !submission->path ? submission->token
                                                                  : cx_path_name(submission->path);
    if (job->index < 0)
        snprintf(name.text, sizeof name.text, "%.100s", token);
    else
        snprintf(name.text, sizeof name.text, "%.100s:%" PRId64, token, job->index);
    return name;
}

/* Leaves an unchanged string where it is, for callers that still hold it. */
static const char *keep(char **kept, const char *text)
{
    if (!*kept || strcmp(*kept, text) != 0) {
        free(*kept);
        *kept = strdup(text);
    }
    return *kept;
}

const char *clustrix_job_id(struct clustrix_job *job)
{
    struct cx_job_name name;
    return format_id(&name, job) ? keep(&job->id_text, name.text) : NULL;
}

const char *clustrix_job_token(const struct clustrix_job *job)
{
    return job->submission->token[0] ? job->submission->token : NULL;
}

const char *clustrix_job_directory(struct clustrix_job *job)
{
    char path[PATH_MAX];
    return cx_job_path(path, job) < 0 ? NULL : keep(&job->directory, path);
}

const char *clustrix_job_slurm_state(const struct clustrix_job *job)
{
    return job->slurm.word[0] && !cx_job_has_tasks(job) ? job->slurm.word : NULL;
}

int64_t clustrix_job_index(const struct clustrix_job *job)
{
    return job->index;
}

size_t clustrix_job_task_count(const struct clustrix_job *job)
{
    return job->task_count;
}

struct clustrix_job *clustrix_job_task(const struct clustrix_job *job, size_t position)
{
    return position < job->task_count ? job->tasks[position] : NULL;
}

size_t clustrix_job_count(const struct clustrix_job *job, int state)
{
    size_t count = 0;
    for (size_t i = 0; i < cx_leaf_count(job); i++)
        count += (int)cx_leaf(job, i)->status.state == state;
    return count;
}

int clustrix_job_state(const struct clustrix_job *job)
{
    size_t counts[CLUSTRIX_STATE_LOST + 1] = {0};
    for (size_t i = 0; i < cx_leaf_count(job); i++)
        counts[cx_leaf(job, i)->status.state]++;
    if (counts[CLUSTRIX_STATE_PENDING] == cx_leaf_count(job))
        return CLUSTRIX_STATE_PENDING;
    if (counts[CLUSTRIX_STATE_PENDING] || counts[CLUSTRIX_STATE_RUNNING])
        return CLUSTRIX_STATE_RUNNING;
    if (counts[CLUSTRIX_STATE_LOST])
        return CLUSTRIX_STATE_LOST;
    return counts[CLUSTRIX_STATE_FAILED] ? CLUSTRIX_STATE_FAILED : CLUSTRIX_STATE_SUCCEEDED;
}

const char *clustrix_state_name(int state)
{
    static const char *const names[] = {"pending", "running", "succeeded", "failed", "lost"};
    return state >= 0 && state < (int)CX_COUNT(names) ? names[state] : "unknown";
}
