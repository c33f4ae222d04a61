/* A job handle's life, and what can be read off it. */
#include "client/job.h"

#include "client/ledger.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void cx_job_reset(struct clustrix_job *job)
{
    free(job->files.explanation);
    free(job->files.error_type);
    job->files = (struct cx_files){.trust = CX_ABSENT, .attempt = -1, .runner = -1, .changed = -1};
    job->slurm = (struct cx_slurm){.ended = -1};
    job->status = (struct cx_status){CLUSTRIX_STATE_PENDING, CLUSTRIX_NOT_ENDED, "not_ended", true};
    job->since = ++job->context->clock;
}

static struct clustrix_job *make(struct clustrix *context, struct cx_top *top, int64_t index)
{
    struct clustrix_job *job = malloc(sizeof *job);
    if (job) {
        *job = (struct clustrix_job){.context = context,
                                     .top = top,
                                     .index = index,
                                     .id = -1,
                                     .array_task = -1,
                                     .batch = -1};
        cx_job_reset(job);
    }
    return job;
}

struct clustrix_job *cx_job_new(struct clustrix *context)
{
    struct cx_top *top = malloc(sizeof *top);
    struct cx_ledger *ledger = malloc(sizeof *ledger);
    struct clustrix_job *job = top && ledger ? make(context, top, -1) : NULL;
    if (!job) {
        free(top);
        free(ledger);
        return NULL;
    }
    cx_ledger_init(ledger);
    *top = (struct cx_top){.uid = -1, .asked_id = -1, .ledger = ledger, .owner = job};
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
    if (!job || job->top->owner != job)
        return;
    struct cx_top *top = job->top;
    destroy(job);
    cx_ledger_free(top->ledger);
    free(top->ledger);
    free(top->path);
    free(top);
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
    struct clustrix_job *task = make(job->context, job->top, index);
    if (task) {
        memmove(tasks + low + 1, tasks + low, (job->task_count++ - low) * size);
        tasks[low] = task;
    }
    return task;
}

int cx_job_path(char path[PATH_MAX], const struct clustrix_job *job)
{
    const struct cx_top *top = job->top;
    path[0] = '\0';
    if (!top->path)
        return -1;
    return job->index < 0 ? cx_path(path, "%s", top->path)
                          : cx_path(path, "%s/%" PRId64, top->path, job->index);
}

static bool format_id(struct cx_job_name *name, const struct clustrix_job *job)
{
    int64_t id = job->id;
    for (size_t i = 0; cx_job_has_tasks(job) && i < job->top->ledger->count; i++)
        if (job->top->ledger->batches[i].id >= 0)
            id = job->top->ledger->batches[i].id;
    if (job->array_task < 0)
        snprintf(name->text, sizeof name->text, "%" PRId64, id);
    else
        snprintf(name->text, sizeof name->text, "%" PRId64 "_%" PRId64, id, job->array_task);
    return id >= 0;
}

struct cx_job_name cx_job_name(const struct clustrix_job *job)
{
    const struct cx_top *top = job->top;
    struct cx_job_name name;
    /* An id is looked up on the local cluster, where it may be another job's. */
    const char *local = job->context->cluster;
    bool elsewhere =
        top->ledger->exists && local[0] && top->cluster[0] && strcmp(local, top->cluster) != 0;
    if (!top->is_map && !elsewhere && format_id(&name, job))
        return name;
    const char *token = top->token[0] || !top->path ? top->token : cx_path_name(top->path);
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
    return job->top->token[0] ? job->top->token : NULL;
}

const char *clustrix_job_directory(struct clustrix_job *job)
{
    char path[PATH_MAX];
    return cx_job_path(path, job) < 0 ? NULL : keep(&job->directory, path);
}

const char *clustrix_job_slurm_state(const struct clustrix_job *job)
{
    return job->slurm.state[0] && !cx_job_has_tasks(job) ? job->slurm.state : NULL;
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
