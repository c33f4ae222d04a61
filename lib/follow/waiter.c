/* Waiting: files are looked at often, and Slurm is asked seldom. */
#include "follow/poll.h"

#include "base/duration.h"
#include "follow/pace.h"

#include <stdlib.h>
#include <string.h>

enum {
    ANSWER_POLL_MS = 20,
    WHOLE = 1000 /* cx_jitter() of this is a fraction */
};

/* Times are monotonic. */
struct clustrix_waiter {
    struct cx_jobs jobs;
    bool borrowed; /* clustrix_job_wait()'s, which the job does not count as being in */
    struct cx_poll poll;
    size_t cursor;
    bool unscanned; /* some job may have ended unnoticed */
    bool warned;
    int64_t began;
    int64_t changed;
    int64_t next_scan;
    int64_t asked;  /* or -1 */
    int64_t urgent; /* since when; or -1 */
    int64_t jitter;
};

struct clustrix_waiter *clustrix_waiter_new(struct clustrix *context)
{
    struct clustrix_waiter *waiter = malloc(sizeof *waiter);
    if (waiter)
        *waiter = (struct clustrix_waiter){
            .jobs.context = context, .asked = -1, .urgent = -1, .jitter = cx_jitter(WHOLE)};
    return waiter;
}

void clustrix_waiter_free(struct clustrix_waiter *waiter)
{
    if (!waiter)
        return;
    for (size_t i = 0; i < waiter->jobs.count && !waiter->borrowed; i++)
        waiter->jobs.items[i]->waiter = NULL;
    cx_poll_free(&waiter->poll);
    free(waiter->jobs.items);
    free(waiter);
}

static int append(struct clustrix_waiter *waiter, struct clustrix_job *job)
{
    struct cx_jobs *jobs = &waiter->jobs;
    struct clustrix_job **items =
        cx_array_grow(jobs->items, jobs->count, sizeof(struct clustrix_job *));
    if (!items)
        return cx_out_of_memory(jobs->context);
    jobs->items = items;
    int64_t now = cx_monotonic_ms();
    if (jobs->count == 0)
        waiter->began = waiter->next_scan = now;
    else if (waiter->next_scan > now + cx_pace_files(0, 0))
        waiter->next_scan = now + cx_pace_files(0, 0);
    waiter->changed = now;
    waiter->unscanned = true;
    jobs->items[jobs->count++] = job;
    /* A question that is under way may not cover it. */
    for (size_t i = 0; waiter->poll.running && i < cx_leaf_count(job); i++)
        cx_leaf(job, i)->since = ++jobs->context->clock;
    return CLUSTRIX_OK;
}

int clustrix_waiter_add(struct clustrix_waiter *waiter, struct clustrix_job *job)
{
    if (job->waiter == waiter)
        return CLUSTRIX_OK;
    if (job->waiter || job->context != waiter->jobs.context)
        return cx_report(waiter->jobs.context, CLUSTRIX_INVALID, CX_REASON_INVALID,
                         "job %s belongs to another waiter or context", cx_job_name(job).text);
    int code = append(waiter, job);
    if (code == CLUSTRIX_OK) {
        job->waiter = waiter;
        job->slot = waiter->jobs.count - 1;
    }
    return code;
}

void clustrix_waiter_remove(struct clustrix_waiter *waiter, struct clustrix_job *job)
{
    if (job->waiter != waiter)
        return;
    struct clustrix_job *last = waiter->jobs.items[--waiter->jobs.count];
    waiter->jobs.items[job->slot] = last;
    last->slot = job->slot;
    job->waiter = NULL;
    if (waiter->jobs.count == 0)
        cx_poll_free(&waiter->poll);
}

size_t clustrix_waiter_count(const struct clustrix_waiter *waiter)
{
    return waiter->jobs.count;
}

const struct cx_jobs *cx_waiter_jobs(const struct clustrix_waiter *waiter)
{
    return &waiter->jobs;
}

static int poll_now(struct clustrix_waiter *waiter, enum cx_manner manner)
{
    cx_poll_free(&waiter->poll); /* its answer would be the older one */
    waiter->unscanned = true;
    return cx_poll_now(&waiter->jobs, manner, false);
}

int clustrix_waiter_update(struct clustrix_waiter *waiter)
{
    return poll_now(waiter, CX_GLANCE);
}

int clustrix_waiter_verify(struct clustrix_waiter *waiter)
{
    return poll_now(waiter, CX_STRICT);
}

static bool has_ended(const struct clustrix_job *job)
{
    for (size_t i = cx_leaf_count(job); i > 0; i--)
        if (!cx_state_has_ended(cx_leaf(job, i - 1)->status.state))
            return false;
    return cx_leaf_count(job) > 0;
}

/* Slurm is worth asking early if a job's state is not known at all, or if its answer could end a
 * whole job. A few failed tasks of a large map can wait. */
static bool is_urgent(const struct clustrix_job *job)
{
    bool some = false;
    bool all = true;
    for (size_t i = 0; i < cx_leaf_count(job); i++) {
        const struct clustrix_job *leaf = cx_leaf(job, i);
        if (leaf->status.needs_slurm && leaf->slurm.answer == CX_POLLED_UNASKED)
            return true;
        some |= leaf->status.needs_slurm;
        all &= leaf->status.needs_slurm || cx_state_has_ended(leaf->status.state);
    }
    return some && all;
}

static void note_urgency(struct clustrix_waiter *waiter)
{
    bool urgent = false;
    for (size_t i = 0; i < waiter->jobs.count && !urgent; i++)
        urgent = is_urgent(waiter->jobs.items[i]);
    if (!urgent)
        waiter->urgent = -1;
    else if (waiter->urgent < 0)
        waiter->urgent = cx_monotonic_ms();
    waiter->unscanned = true;
}

static int64_t next_question(const struct clustrix_waiter *waiter)
{
    if (waiter->urgent >= 0 && waiter->asked < 0)
        return 0;
    int64_t last =
        waiter->asked > waiter->began || waiter->urgent >= 0 ? waiter->asked : waiter->began;
    int64_t urgent = waiter->urgent < 0 ? -1 : last > waiter->urgent ? last - waiter->urgent : 0;
    return last + cx_pace_slurm(last - waiter->began, urgent) * waiter->jitter / WHOLE;
}

static void scan(struct clustrix_waiter *waiter)
{
    int64_t start = cx_monotonic_ms();
    cx_scan_ledgers(&waiter->jobs);
    size_t changes = cx_scan(&waiter->jobs, CX_SCAN_UNENDED, CX_PATIENT);
    int64_t now = cx_monotonic_ms();
    if (changes > 0)
        waiter->changed = now;
    waiter->next_scan = now + cx_jitter(cx_pace_files(now - waiter->changed, now - start));
    note_urgency(waiter);
}

static void hear_answer(struct clustrix_waiter *waiter, int64_t ms)
{
    waiter->unscanned = true;
    if (!cx_poll_advance(&waiter->poll, &waiter->jobs, ms))
        return;
    if (waiter->poll.failure && !waiter->warned)
        cx_log(waiter->jobs.context, CLUSTRIX_LOG_WARNING,
               "still waiting, but cannot ask Slurm: %s", cx_buffer_text(&waiter->poll.message));
    waiter->warned = waiter->poll.failure != CX_REASON_NONE;
    waiter->asked = cx_monotonic_ms();
    waiter->jitter = cx_jitter(WHOLE);
    note_urgency(waiter);
}

/* Does what is due, without blocking. */
static void step(struct clustrix_waiter *waiter)
{
    if (cx_monotonic_ms() >= waiter->next_scan)
        scan(waiter);
    if (!waiter->poll.running) {
        if (cx_monotonic_ms() < next_question(waiter))
            return;
        cx_poll_begin(&waiter->poll, &waiter->jobs, CX_PATIENT, false);
    }
    hear_answer(waiter, 0);
}

static int64_t time_to_next_step(const struct clustrix_waiter *waiter)
{
    int64_t due = waiter->poll.running ? INT64_MAX : next_question(waiter);
    return cx_clamp((due < waiter->next_scan ? due : waiter->next_scan) - cx_monotonic_ms(), 0,
                    INT32_MAX);
}

/* Returns false once the deadline has passed. */
static bool rest(struct clustrix_waiter *waiter, int64_t deadline)
{
    int64_t left = deadline - cx_monotonic_ms();
    int64_t pause = cx_clamp(left, 0, time_to_next_step(waiter));
    if (left <= 0)
        return false;
    if (waiter->poll.running)
        hear_answer(waiter, pause);
    else
        cx_sleep_ms(pause);
    return true;
}

int64_t clustrix_waiter_delay(const struct clustrix_waiter *waiter)
{
    if (waiter->jobs.count == 0)
        return -1;
    if (waiter->poll.running)
        return cx_clamp(time_to_next_step(waiter), 0, ANSWER_POLL_MS);
    return waiter->unscanned ? 0 : time_to_next_step(waiter);
}

/* Goes on where it left off, so that taking out n jobs costs n steps and not n * n. */
static struct clustrix_job *find_ended(struct clustrix_waiter *waiter)
{
    for (size_t i = 0; waiter->unscanned && i < waiter->jobs.count; i++, waiter->cursor++) {
        waiter->cursor %= waiter->jobs.count;
        struct clustrix_job *job = waiter->jobs.items[waiter->cursor];
        /* sacct may be about to say how a lost one ended. */
        if (has_ended(job) &&
            !(waiter->poll.in_accounts && clustrix_job_count(job, CLUSTRIX_STATE_LOST)))
            return job;
    }
    waiter->unscanned = false;
    return NULL;
}

static int64_t deadline_after(int64_t timeout_ms)
{
    return timeout_ms < 0 || timeout_ms > INT64_MAX / 2 ? INT64_MAX
                                                        : cx_monotonic_ms() + timeout_ms;
}

static int time_out(const struct clustrix_waiter *waiter)
{
    const struct clustrix_job *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < waiter->jobs.count; i++)
        if (!has_ended(waiter->jobs.items[i]) && count++ == 0)
            first = waiter->jobs.items[i];
    if (count == 1)
        return cx_report(waiter->jobs.context, CLUSTRIX_NOT_ENDED, CX_REASON_NOT_ENDED,
                         "job %s has not ended yet", cx_job_name(first).text);
    return cx_report(waiter->jobs.context, CLUSTRIX_NOT_ENDED, CX_REASON_NOT_ENDED,
                     "%zu jobs have not ended yet", count);
}

int clustrix_waiter_next(struct clustrix_waiter *waiter, int64_t timeout_ms,
                         struct clustrix_job **job)
{
    int64_t deadline = deadline_after(timeout_ms);
    *job = NULL;
    if (waiter->jobs.count == 0)
        return cx_report(waiter->jobs.context, CLUSTRIX_INVALID, CX_REASON_INVALID,
                         "the waiter is empty");
    do {
        step(waiter);
        if ((*job = find_ended(waiter))) {
            clustrix_waiter_remove(waiter, *job);
            return CLUSTRIX_OK;
        }
    } while (rest(waiter, deadline));
    return time_out(waiter);
}

static bool all_have_ended(const struct clustrix_waiter *waiter)
{
    for (size_t i = 0; i < waiter->jobs.count; i++)
        if (!has_ended(waiter->jobs.items[i]))
            return false;
    return !waiter->poll.in_accounts;
}

int clustrix_waiter_all(struct clustrix_waiter *waiter, int64_t timeout_ms)
{
    int64_t deadline = deadline_after(timeout_ms);
    while (step(waiter), !all_have_ended(waiter))
        if (!rest(waiter, deadline))
            return time_out(waiter);
    cx_poll_free(&waiter->poll);
    const struct clustrix_job *worst = NULL;
    int code = CLUSTRIX_OK;
    for (size_t i = 0; i < waiter->jobs.count; i++) {
        int verdict = clustrix_job_verdict(waiter->jobs.items[i]);
        if (clustrix_worse(code, verdict) != code) {
            code = verdict;
            worst = waiter->jobs.items[i];
        }
    }
    return worst ? clustrix_job_verdict(worst) : CLUSTRIX_OK;
}

/* The job keeps its waiter, so that many short waits ask Slurm no more than one long one. */
int clustrix_job_wait(struct clustrix_job *job, int64_t timeout_ms)
{
    if (!job->own_waiter && !(job->own_waiter = clustrix_waiter_new(job->context)))
        return cx_out_of_memory(job->context);
    struct clustrix_waiter *waiter = job->own_waiter;
    waiter->borrowed = true;
    int code = waiter->jobs.count ? CLUSTRIX_OK : append(waiter, job);
    if (code == CLUSTRIX_OK &&
        (code = clustrix_waiter_all(waiter, timeout_ms)) != CLUSTRIX_NOT_ENDED)
        waiter->jobs.count = 0;
    return code;
}

int clustrix_job_update(struct clustrix_job *job)
{
    return cx_poll_now(&(struct cx_jobs){job->context, &job, 1}, CX_GLANCE, false);
}

int clustrix_job_verify(struct clustrix_job *job)
{
    if (job->submission->removed)
        return cx_report(job->context, CLUSTRIX_MISSING, CX_REASON_NO_SUCH_JOB,
                         "the work directory of job %s was removed", cx_job_name(job).text);
    int code = cx_poll_now(&(struct cx_jobs){job->context, &job, 1}, CX_STRICT, false);
    int verdict = cx_job_worst(job)->status.verdict;
    return code == CLUSTRIX_OK || verdict == CLUSTRIX_UNTRUSTED ? clustrix_job_verdict(job) : code;
}
