#include "client/survey.h"

#include "base/duration.h"
#include "client/ledger.h"
#include "client/site.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_ACCOUNTED_IDS = 500
};

int cx_survey_discover(struct clustrix_job *job, const struct cx_queue *queue)
{
    struct cx_top *top = job->top;
    const struct cx_row *row = top->ledger->exists ? NULL : cx_queue_first(queue, top->asked_id);
    if (!row || !cx_row_is_of(row, top->token, top->uid, -1))
        return 0;
    top->uid = row->uid;
    top->is_array |= row->task >= 0;
    if (row->token)
        snprintf(top->token, sizeof top->token, "%s", row->token);
    const struct cx_row *end = queue->rows + queue->count;
    for (; cx_job_has_tasks(top->owner) && row < end && row->id == top->asked_id; row++) {
        struct clustrix_job *task = cx_job_task_at(top->owner, row->task, true);
        if (!task)
            return -1;
        if (task->id < 0)
            task->since = 0;
        task->id = row->id;
        task->array_task = row->task;
    }
    return 0;
}

int64_t cx_survey_trace_doubt(struct cx_top *top, const struct cx_queue *queue)
{
    for (size_t i = 0; i < queue->count; i++) {
        const struct cx_row *row = &queue->rows[i];
        if (row->token && cx_row_is_of(row, top->token, top->uid, -1) &&
            cx_row_answer(row) != CX_SLURM_ENDED && !cx_ledger_find(top->ledger, row->id))
            return row->id;
    }
    /* It has ended, or has a comment of the user's: then only a task that started can tell. */
    for (size_t i = 0; i < cx_leaf_count(top->owner); i++) {
        char dir[PATH_MAX];
        int64_t array_id = -1;
        const struct clustrix_job *leaf = cx_leaf(top->owner, i);
        if (leaf->batch != (int)top->ledger->count - 1 || cx_job_path(dir, leaf) < 0)
            continue;
        int64_t runner = cx_directory_runner(dir, &array_id);
        if (runner < 0)
            continue;
        const struct cx_row *row = cx_queue_find_own(queue, runner);
        top->ledger->repeated |= !row && array_id < 0 && top->is_array;
        return row ? row->id : array_id >= 0 ? array_id : runner;
    }
    return -1;
}

static void settle_doubt(struct cx_top *top, const struct cx_queue *queue)
{
    struct cx_batch *batch = cx_ledger_doubt(top->ledger);
    if (!batch || (batch->id = cx_survey_trace_doubt(top, queue)) < 0)
        return;
    for (size_t i = 0; i < cx_leaf_count(top->owner); i++)
        if (cx_leaf(top->owner, i)->batch == (int)top->ledger->count - 1)
            cx_leaf(top->owner, i)->id = batch->id;
}

static const struct cx_row *row_of(const struct clustrix_job *job, const struct cx_queue *queue)
{
    const struct cx_top *top = job->top;
    int64_t time = top->ledger->exists ? top->ledger_file.st_mtime
                   : top->is_loose     ? job->files.changed
                                       : -1;
    const struct cx_row *row = cx_queue_find(queue, job->id, job->array_task);
    if (row && !cx_row_is_of(row, top->token, top->uid, time))
        row = NULL;
    /* Of two jobs for one directory, the one that started there counts. */
    if (job->files.runner >= 0 && (top->ledger->repeated || job->id < 0) &&
        (!row || row->own_id != job->files.runner)) {
        const struct cx_row *other = cx_queue_find_own(queue, job->files.runner);
        if (other && cx_row_is_of(other, top->token, top->uid, time))
            return other;
    }
    return row;
}

static void take_row(struct cx_slurm *slurm, const struct cx_row *row)
{
    slurm->ran = row->ran;
    slurm->ended = cx_row_answer(row) == CX_SLURM_ENDED ? row->ended : -1;
    snprintf(slurm->state, sizeof slurm->state, "%s", row->state);
}

static void take_answer(struct clustrix_job *job, const struct cx_queue *queue)
{
    struct cx_slurm *slurm = &job->slurm;
    const struct cx_row *row = row_of(job, queue);
    if (row) {
        *slurm = (struct cx_slurm){.answer = cx_row_answer(row),
                                   .own_id = row->own_id,
                                   .ending = strcmp(row->state, "COMPLETING") == 0};
        take_row(slurm, row);
    } else if (cx_slurm_is_live(slurm)) {
        *slurm = (struct cx_slurm){.answer = CX_SLURM_FORGOT, .ended = cx_wall_ms() / 1000};
    } else {
        slurm->answer = CX_SLURM_FORGOT;
        slurm->silent = false;
    }
}

static void take_failure(struct clustrix_job *job, const char *reason, bool elsewhere)
{
    /* A directory that was copied from another site names a cluster that this Slurm cannot ask. */
    if (strcmp(reason, "no_slurm") == 0 && job->slurm.answer == CX_SLURM_UNASKED)
        job->slurm.answer = CX_SLURM_ABSENT;
    else if (elsewhere && strcmp(reason, "refused") == 0 && job->files.trust != CX_ABSENT)
        job->slurm = (struct cx_slurm){.answer = CX_SLURM_ABSENT, .ended = -1};
    else if (job->slurm.answer != CX_SLURM_ABSENT)
        job->slurm.silent = true;
}

static bool is_asked(const struct cx_survey *survey, const struct clustrix_job *job)
{
    return strcmp(job->top->cluster, survey->clusters.items[survey->position]) == 0 &&
           !job->top->removed;
}

/* `queue` is NULL if squeue failed. */
static void take_queue(struct cx_survey *survey, const struct cx_jobs *jobs,
                       const struct cx_queue *queue)
{
    struct clustrix *context = jobs->context;
    const char *reason = context->reason;
    bool elsewhere =
        !queue && cx_site_is_elsewhere(context, survey->clusters.items[survey->position]);
    bool silent = false;
    cx_look_at_ledgers(jobs); /* somebody may have retried meanwhile */
    uint64_t tick = ++context->clock;
    for (size_t i = 0; i < jobs->count; i++) {
        struct clustrix_job *job = jobs->items[i];
        if (!is_asked(survey, job))
            continue;
        if (queue && job->top->refreshed != tick) {
            job->top->refreshed = tick;
            cx_survey_discover(job, queue);
            settle_doubt(job->top, queue);
            if (job == job->top->owner)
                job->top->answered_ms = cx_monotonic_ms();
        }
        for (size_t k = 0; k < cx_leaf_count(job); k++) {
            struct clustrix_job *leaf = cx_leaf(job, k);
            if (leaf->since > survey->tick)
                continue;
            bool was_live = cx_slurm_is_live(&leaf->slurm);
            if (queue)
                take_answer(leaf, queue);
            else
                take_failure(leaf, reason, elsewhere);
            silent |= leaf->slurm.silent;
            /* The record may have come between the last look and the job's end. It may replace that
             * of an earlier attempt. */
            if (queue && !cx_slurm_is_live(&leaf->slurm) &&
                (was_live || leaf->files.trust != CX_TRUSTED))
                leaf->files.looked = false;
            else if (leaf->files.looked)
                cx_look_decide(leaf, survey->manner);
        }
    }
    if (silent) {
        survey->failure = reason;
        cx_buffer_free(&survey->message);
        cx_buffer_puts(&survey->message, clustrix_message(context));
    }
    cx_look(jobs, CX_LOOK_NEW, survey->manner);
}

static bool needs_accounts(const struct clustrix_job *job)
{
    return job->id >= 0 && job->slurm.answer == CX_SLURM_FORGOT && !job->slurm.accounted &&
           !job->slurm.state[0] && job->files.trust == CX_ABSENT;
}

static void take_accounts(const struct cx_survey *survey, const struct cx_jobs *jobs,
                          const struct cx_queue *queue)
{
    for (size_t i = 0; i < jobs->count; i++) {
        for (size_t k = 0; is_asked(survey, jobs->items[i]) && k < cx_leaf_count(jobs->items[i]);
             k++) {
            struct clustrix_job *leaf = cx_leaf(jobs->items[i], k);
            if (!needs_accounts(leaf) || leaf->since > survey->tick)
                continue;
            const struct cx_row *row = row_of(leaf, queue);
            leaf->slurm.accounted = true;
            if (row && cx_row_answer(row) == CX_SLURM_ENDED)
                take_row(&leaf->slurm, row);
            cx_look_decide(leaf, survey->manner);
        }
    }
}

static bool ask_accounts(struct cx_survey *survey, const struct cx_jobs *jobs)
{
    struct cx_buffer ids = {0};
    size_t count = 0;
    int64_t last = -1;
    for (size_t i = 0; i < jobs->count; i++) {
        for (size_t k = 0; is_asked(survey, jobs->items[i]) && k < cx_leaf_count(jobs->items[i]);
             k++) {
            const struct clustrix_job *leaf = cx_leaf(jobs->items[i], k);
            if (needs_accounts(leaf) && leaf->id != last && count < MAX_ACCOUNTED_IDS)
                cx_buffer_printf(&ids, "%s%" PRId64, count++ ? "," : "", last = leaf->id);
        }
    }
    const struct cx_question question = {survey->clusters.items[survey->position], -1, ids.data,
                                         true};
    survey->in_accounts = count > 0 && !ids.failed;
    if (survey->in_accounts)
        cx_queue_start(jobs->context, &survey->command, &question);
    cx_buffer_free(&ids);
    return survey->in_accounts;
}

static void ask_queue(struct cx_survey *survey, const struct cx_jobs *jobs)
{
    survey->in_accounts = false;
    survey->running = survey->position < survey->clusters.count;
    if (!survey->running)
        return;
    /* For one user, the controller sends only that user's jobs. */
    struct cx_question question = {.cluster = survey->clusters.items[survey->position], .uid = -1};
    bool first = true;
    for (size_t i = 0; i < jobs->count; i++) {
        if (!is_asked(survey, jobs->items[i]))
            continue;
        int64_t uid = jobs->items[i]->top->uid;
        question.uid = first || uid == question.uid ? uid : -1;
        first = false;
    }
    survey->tick = ++jobs->context->clock;
    cx_queue_start(jobs->context, &survey->command, &question);
}

static bool is_open(const struct clustrix_job *job, enum cx_manner manner)
{
    for (size_t i = 0; i < cx_leaf_count(job); i++) {
        const struct clustrix_job *leaf = cx_leaf(job, i);
        bool by_files = leaf->files.trust == CX_TRUSTED
                            ? leaf->files.outcome == CX_OUTCOME_SUCCESS
                            : manner == CX_STRICT && leaf->status.verdict == CLUSTRIX_UNTRUSTED;
        if (manner == CX_PATIENT ? !cx_state_has_ended(leaf->status.state) : !by_files)
            return true;
    }
    return false;
}

void cx_survey_begin(struct cx_survey *survey, const struct cx_jobs *jobs, enum cx_manner manner,
                     bool all)
{
    cx_survey_free(survey);
    survey->manner = manner;
    for (size_t i = 0; i < jobs->count; i++) {
        const struct cx_top *top = jobs->items[i]->top;
        if (!top->removed && !cx_list_has(&survey->clusters, top->cluster) &&
            (all || is_open(jobs->items[i], manner)))
            cx_list_add(&survey->clusters, top->cluster);
    }
    ask_queue(survey, jobs);
}

bool cx_survey_advance(struct cx_survey *survey, const struct cx_jobs *jobs, int64_t ms)
{
    while (survey->running && cx_command_wait(&survey->command, ms)) {
        struct cx_queue queue;
        int code = cx_queue_finish(jobs->context, &survey->command, &queue);
        if (survey->in_accounts) /* most sites that keep none say so by failing */
            take_accounts(survey, jobs, &queue);
        else
            take_queue(survey, jobs, code == CLUSTRIX_OK ? &queue : NULL);
        cx_queue_free(&queue);
        if (survey->in_accounts || !ask_accounts(survey, jobs)) {
            survey->position++;
            ask_queue(survey, jobs);
        }
        ms = ms < 0 ? ms : 0;
    }
    return !survey->running;
}

void cx_survey_free(struct cx_survey *survey)
{
    cx_command_free(&survey->command);
    cx_list_free(&survey->clusters);
    cx_buffer_free(&survey->message);
    *survey = (struct cx_survey){0};
}

int cx_survey_now(const struct cx_jobs *jobs, enum cx_manner manner, bool all)
{
    struct cx_survey survey = {0};
    cx_look_at_ledgers(jobs);
    cx_look(jobs, manner == CX_STRICT ? CX_LOOK_ALL : CX_LOOK_UNSUCCESSFUL, manner);
    cx_survey_begin(&survey, jobs, manner, all);
    cx_survey_advance(&survey, jobs, -1);
    int code = CLUSTRIX_OK;
    if (survey.failure)
        code = cx_report(jobs->context, CLUSTRIX_SYSTEM, survey.failure, "cannot ask Slurm: %s",
                         cx_buffer_text(&survey.message));
    cx_survey_free(&survey);
    return code;
}
