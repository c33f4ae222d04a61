#include "follow/poll.h"

#include "base/duration.h"
#include "follow/ledger.h"
#include "slurm/site.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_ACCOUNTED_IDS = 500
};

int cx_poll_discover(struct clustrix_job *job, const struct cx_queue *queue)
{
    struct cx_submission *submission = job->submission;
    const struct cx_row *row =
        submission->ledger->exists ? NULL : cx_queue_first(queue, submission->asked_id);
    if (!row || !cx_row_is_of(row, submission->token, submission->uid, -1))
        return 0;
    submission->uid = row->uid;
    submission->is_array |= row->task >= 0;
    if (row->token)
        snprintf(submission->token, sizeof submission->token, "%s", row->token);
    const struct cx_row *end = queue->rows + queue->count;
    for (; cx_job_has_tasks(submission->owner) && row < end && row->id == submission->asked_id;
         row++) {
        struct clustrix_job *task = cx_job_task_at(submission->owner, row->task, true);
        if (!task)
            return -1;
        if (task->id < 0)
            task->since = 0;
        task->id = row->id;
        task->array_task = row->task;
    }
    return 0;
}

int64_t cx_poll_trace_doubt(struct cx_submission *submission, const struct cx_queue *queue)
{
    for (size_t i = 0; i < queue->count; i++) {
        const struct cx_row *row = &queue->rows[i];
        if (row->token && cx_row_is_of(row, submission->token, submission->uid, -1) &&
            !cx_row_has_ended(row) && !cx_ledger_find(submission->ledger, row->id))
            return row->id;
    }
    /* It has ended, or has a comment of the user's: then only a task that started can tell. */
    for (size_t i = 0; i < cx_leaf_count(submission->owner); i++) {
        char dir[PATH_MAX];
        int64_t array_id = -1;
        const struct clustrix_job *leaf = cx_leaf(submission->owner, i);
        if (leaf->entry != (int)submission->ledger->count - 1 || cx_job_path(dir, leaf) < 0)
            continue;
        int64_t runner = cx_directory_runner(dir, &array_id);
        if (runner < 0)
            continue;
        const struct cx_row *row = cx_queue_find_own(queue, runner);
        submission->ledger->repeated |= !row && array_id < 0 && submission->is_array;
        return row ? row->id : array_id >= 0 ? array_id : runner;
    }
    return -1;
}

static void settle_doubt(struct cx_submission *submission, const struct cx_queue *queue)
{
    struct cx_ledger_entry *entry = cx_ledger_doubt(submission->ledger);
    if (!entry || (entry->id = cx_poll_trace_doubt(submission, queue)) < 0)
        return;
    for (size_t i = 0; i < cx_leaf_count(submission->owner); i++)
        if (cx_leaf(submission->owner, i)->entry == (int)submission->ledger->count - 1)
            cx_leaf(submission->owner, i)->id = entry->id;
}

static const struct cx_row *row_of(const struct clustrix_job *job, const struct cx_queue *queue)
{
    const struct cx_submission *submission = job->submission;
    int64_t time = submission->ledger->exists ? submission->ledger_file.st_mtime
                   : submission->is_loose     ? job->files.changed
                                              : -1;
    const struct cx_row *row = cx_queue_find(queue, job->id, job->array_task);
    if (row && !cx_row_is_of(row, submission->token, submission->uid, time))
        row = NULL;
    /* Of two jobs for one directory, the one that started there counts. */
    if (job->files.runner >= 0 && (submission->ledger->repeated || job->id < 0) &&
        (!row || row->own_id != job->files.runner)) {
        const struct cx_row *other = cx_queue_find_own(queue, job->files.runner);
        if (other && cx_row_is_of(other, submission->token, submission->uid, time))
            return other;
    }
    return row;
}

static void take_row(struct cx_slurm *slurm, const struct cx_row *row)
{
    slurm->ran = row->ran;
    slurm->ended = cx_row_has_ended(row) ? row->ended : -1;
    slurm->state = row->state;
    snprintf(slurm->word, sizeof slurm->word, "%s", row->word);
}

static enum cx_polled answer_of(const struct cx_row *row)
{
    if (cx_row_has_ended(row))
        return CX_POLLED_ENDED;
    return cx_job_state_phase(row->state) == CX_PHASE_PENDING ? CX_POLLED_PENDING
                                                              : CX_POLLED_RUNNING;
}

static void take_answer(struct clustrix_job *job, const struct cx_queue *queue)
{
    struct cx_slurm *slurm = &job->slurm;
    const struct cx_row *row = row_of(job, queue);
    if (row) {
        *slurm = (struct cx_slurm){.answer = answer_of(row),
                                   .own_id = row->own_id,
                                   .ending = row->state == CX_STATE_COMPLETING};
        take_row(slurm, row);
    } else if (cx_slurm_is_live(slurm)) {
        *slurm = (struct cx_slurm){.answer = CX_POLLED_FORGOT, .ended = cx_wall_ms() / 1000};
    } else {
        slurm->answer = CX_POLLED_FORGOT;
        slurm->silent = false;
    }
}

static void take_failure(struct clustrix_job *job, enum cx_reason reason, bool elsewhere)
{
    /* A directory that was copied from another site names a cluster that this Slurm cannot ask. */
    if (reason == CX_REASON_NO_SLURM && job->slurm.answer == CX_POLLED_UNASKED)
        job->slurm.answer = CX_POLLED_ABSENT;
    else if (elsewhere && reason == CX_REASON_REFUSED && job->files.trust != CX_ABSENT)
        job->slurm = (struct cx_slurm){.answer = CX_POLLED_ABSENT, .ended = -1};
    else if (job->slurm.answer != CX_POLLED_ABSENT)
        job->slurm.silent = true;
}

static bool is_asked(const struct cx_poll *poll, const struct clustrix_job *job)
{
    return strcmp(job->submission->cluster, poll->clusters.items[poll->position]) == 0 &&
           !job->submission->removed;
}

/* `queue` is NULL if squeue failed. */
static void take_queue(struct cx_poll *poll, const struct cx_jobs *jobs,
                       const struct cx_queue *queue)
{
    struct clustrix *context = jobs->context;
    enum cx_reason reason = context->reason;
    bool elsewhere = !queue && cx_site_is_elsewhere(context, poll->clusters.items[poll->position]);
    bool silent = false;
    cx_scan_ledgers(jobs); /* somebody may have retried meanwhile */
    uint64_t tick = ++context->clock;
    for (size_t i = 0; i < jobs->count; i++) {
        struct clustrix_job *job = jobs->items[i];
        if (!is_asked(poll, job))
            continue;
        if (queue && job->submission->refreshed != tick) {
            job->submission->refreshed = tick;
            cx_poll_discover(job, queue);
            settle_doubt(job->submission, queue);
            if (job == job->submission->owner)
                job->submission->answered_ms = cx_monotonic_ms();
        }
        for (size_t k = 0; k < cx_leaf_count(job); k++) {
            struct clustrix_job *leaf = cx_leaf(job, k);
            if (leaf->since > poll->tick)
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
                leaf->files.scanned = false;
            else if (leaf->files.scanned)
                cx_scan_decide(leaf, poll->manner);
        }
    }
    if (silent) {
        poll->failure = reason;
        cx_buffer_free(&poll->message);
        cx_buffer_puts(&poll->message, clustrix_message(context));
    }
    cx_scan(jobs, CX_SCAN_NEW, poll->manner);
}

static bool needs_accounts(const struct clustrix_job *job)
{
    return job->id >= 0 && job->slurm.answer == CX_POLLED_FORGOT && !job->slurm.accounted &&
           job->slurm.state == CX_STATE_NONE && job->files.trust == CX_ABSENT;
}

static void take_accounts(const struct cx_poll *poll, const struct cx_jobs *jobs,
                          const struct cx_queue *queue)
{
    for (size_t i = 0; i < jobs->count; i++) {
        for (size_t k = 0; is_asked(poll, jobs->items[i]) && k < cx_leaf_count(jobs->items[i]);
             k++) {
            struct clustrix_job *leaf = cx_leaf(jobs->items[i], k);
            if (!needs_accounts(leaf) || leaf->since > poll->tick)
                continue;
            const struct cx_row *row = row_of(leaf, queue);
            leaf->slurm.accounted = true;
            if (row && cx_row_has_ended(row))
                take_row(&leaf->slurm, row);
            cx_scan_decide(leaf, poll->manner);
        }
    }
}

static bool ask_accounts(struct cx_poll *poll, const struct cx_jobs *jobs)
{
    struct cx_buffer ids = {0};
    size_t count = 0;
    int64_t last = -1;
    for (size_t i = 0; i < jobs->count; i++) {
        for (size_t k = 0; is_asked(poll, jobs->items[i]) && k < cx_leaf_count(jobs->items[i]);
             k++) {
            const struct clustrix_job *leaf = cx_leaf(jobs->items[i], k);
            if (needs_accounts(leaf) && leaf->id != last && count < MAX_ACCOUNTED_IDS)
                cx_buffer_printf(&ids, "%s%" PRId64, count++ ? "," : "", last = leaf->id);
        }
    }
    const struct cx_question question = {poll->clusters.items[poll->position], -1, ids.data, true};
    poll->in_accounts = count > 0 && !ids.failed;
    if (poll->in_accounts)
        cx_queue_start(jobs->context, &poll->command, &question);
    cx_buffer_free(&ids);
    return poll->in_accounts;
}

static void ask_queue(struct cx_poll *poll, const struct cx_jobs *jobs)
{
    poll->in_accounts = false;
    poll->running = poll->position < poll->clusters.count;
    if (!poll->running)
        return;
    /* For one user, the controller sends only that user's jobs. */
    struct cx_question question = {.cluster = poll->clusters.items[poll->position], .uid = -1};
    bool first = true;
    for (size_t i = 0; i < jobs->count; i++) {
        if (!is_asked(poll, jobs->items[i]))
            continue;
        int64_t uid = jobs->items[i]->submission->uid;
        question.uid = first || uid == question.uid ? uid : -1;
        first = false;
    }
    poll->tick = ++jobs->context->clock;
    cx_queue_start(jobs->context, &poll->command, &question);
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

void cx_poll_begin(struct cx_poll *poll, const struct cx_jobs *jobs, enum cx_manner manner,
                   bool all)
{
    cx_poll_free(poll);
    poll->manner = manner;
    for (size_t i = 0; i < jobs->count; i++) {
        const struct cx_submission *submission = jobs->items[i]->submission;
        if (!submission->removed && !cx_list_has(&poll->clusters, submission->cluster) &&
            (all || is_open(jobs->items[i], manner)))
            cx_list_add(&poll->clusters, submission->cluster);
    }
    ask_queue(poll, jobs);
}

bool cx_poll_advance(struct cx_poll *poll, const struct cx_jobs *jobs, int64_t ms)
{
    while (poll->running && cx_command_wait(&poll->command, ms)) {
        struct cx_queue queue;
        int code = cx_queue_finish(jobs->context, &poll->command, &queue);
        if (poll->in_accounts) /* most sites that keep none say so by failing */
            take_accounts(poll, jobs, &queue);
        else
            take_queue(poll, jobs, code == CLUSTRIX_OK ? &queue : NULL);
        cx_queue_free(&queue);
        if (poll->in_accounts || !ask_accounts(poll, jobs)) {
            poll->position++;
            ask_queue(poll, jobs);
        }
        ms = ms < 0 ? ms : 0;
    }
    return !poll->running;
}

void cx_poll_free(struct cx_poll *poll)
{
    cx_command_free(&poll->command);
    cx_list_free(&poll->clusters);
    cx_buffer_free(&poll->message);
    *poll = (struct cx_poll){0};
}

int cx_poll_now(const struct cx_jobs *jobs, enum cx_manner manner, bool all)
{
    struct cx_poll poll = {0};
    cx_scan_ledgers(jobs);
    cx_scan(jobs, manner == CX_STRICT ? CX_SCAN_ALL : CX_SCAN_UNSUCCESSFUL, manner);
    cx_poll_begin(&poll, jobs, manner, all);
    cx_poll_advance(&poll, jobs, -1);
    int code = CLUSTRIX_OK;
    if (poll.failure)
        code = cx_report(jobs->context, CLUSTRIX_SYSTEM, poll.failure, "cannot ask Slurm: %s",
                         cx_buffer_text(&poll.message));
    cx_poll_free(&poll);
    return code;
}
