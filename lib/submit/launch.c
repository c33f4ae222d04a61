#include "submit/launch.h"

#include "base/directory.h"
#include "base/duration.h"
#include "follow/claim.h"
#include "follow/poll.h"
#include "format/index.h"
#include "format/inputs.h"
#include "format/variables.h"
#include "slurm/environment.h"
#include "slurm/site.h"
#include "submit/revision.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_CALLS = 3,       /* for the same tasks, where sbatch gives no reply */
    MAX_QUESTIONS = 3,   /* about one such call */
    IN_FLIGHT_MS = 3000, /* how long a request may still lie in the controller after its sbatch */
    LANDED_S = 300,      /* a call that began this long ago is no longer in flight */
};

static int store(struct cx_submission *submission)
{
    char path[PATH_MAX];
    cx_path(path, "%s/" CX_SUBMISSION, submission->path);
    if (cx_ledger_store(submission->ledger, submission->path) < 0 ||
        stat(path, &submission->ledger_file) < 0)
        return cx_report(submission->owner->context, CLUSTRIX_SYSTEM, CX_REASON_SYSTEM,
                         "cannot write %s: %m", path);
    return CLUSTRIX_OK;
}

static int reassign(struct cx_submission *submission)
{
    return cx_submission_assign(submission) < 0 ? cx_out_of_memory(submission->owner->context)
                                                : CLUSTRIX_OK;
}

/* The job exists now, so nothing that fails here is an error. */
static void note_accepted(struct cx_submission *submission, int64_t id)
{
    struct clustrix *context = submission->owner->context;
    struct cx_ledger *ledger = submission->ledger;
    ledger->entries[ledger->count - 1].id = id;
    if (ledger->spec.job < 0)
        ledger->spec.job = id;
    if (submission->cluster[0]) {
        free(ledger->spec.cluster);
        ledger->spec.cluster = strdup(submission->cluster);
    }
    if (store(submission) != CLUSTRIX_OK || reassign(submission) != CLUSTRIX_OK)
        cx_log(context, CLUSTRIX_LOG_WARNING, "%s", clustrix_message(context));
    if (submission->cluster[0] &&
        cx_index_add(cx_context_home(context), submission->cluster, id, submission->path) < 0)
        cx_log(context, CLUSTRIX_LOG_WARNING,
               "cannot add job %" PRId64 " to %s/" CX_INDEX ": %m. Name it by its directory, %s.",
               id, cx_context_home(context), submission->path);
    context->recent_until = 0;
    cx_log(context, CLUSTRIX_LOG_INFO, "submitted job %" PRId64 ": %s", id, submission->path);
}

/* Sets *id, to -1 if Slurm has no such job. */
static int trace(struct cx_submission *submission, int64_t patience_ms, int64_t *id)
{
    struct clustrix *context = submission->owner->context;
    int64_t until = cx_monotonic_ms() + patience_ms;
    for (int failures = 0;;) {
        struct cx_queue queue;
        bool last = cx_monotonic_ms() >= until;
        cx_claim_renew(submission->path);
        int code = cx_queue_ask(
            context, &(struct cx_question){submission->cluster, submission->uid, NULL, false},
            &queue);
        *id = code == CLUSTRIX_OK ? cx_poll_trace_doubt(submission, &queue) : -1;
        cx_queue_free(&queue);
        if (code == CLUSTRIX_OK && (*id >= 0 || last))
            return CLUSTRIX_OK;
        if (code != CLUSTRIX_OK && ++failures == MAX_QUESTIONS)
            return cx_report(context, CLUSTRIX_SYSTEM, CX_REASON_IN_DOUBT,
                             "sbatch gave no reply, and Slurm cannot say whether it took the job: "
                             "%s. Once it is back, this submits what is missing and nothing twice: "
                             "clustrix retry %s",
                             clustrix_message(context), submission->token);
        cx_sleep_ms(code == CLUSTRIX_OK ? patience_ms : 1000);
    }
}

static int withdraw_call(struct cx_submission *submission)
{
    cx_ledger_drop_last(submission->ledger);
    int code = store(submission);
    return code == CLUSTRIX_OK ? reassign(submission) : code;
}

int cx_launch_settle(struct clustrix_job *job, bool *found)
{
    struct cx_submission *submission = job->submission;
    struct cx_error error;
    if (found)
        *found = false;
    submission->ledger_file.st_ino = 0; /* what was only traced in memory is not on disk */
    if (cx_submission_refresh(submission, &error) < 0)
        return cx_report(job->context, CLUSTRIX_SYSTEM, CX_REASON_SYSTEM, "%s", error.message);
    submission->claimed = false; /* the claim is the caller's own */
    const struct cx_ledger_entry *doubt = cx_ledger_doubt(submission->ledger);
    if (!doubt)
        return CLUSTRIX_OK;
    int64_t id = -1;
    int code =
        trace(submission, cx_wall_ms() / 1000 - doubt->time < LANDED_S ? IN_FLIGHT_MS : 0, &id);
    if (code != CLUSTRIX_OK)
        return code;
    if (id >= 0) {
        note_accepted(submission, id);
        if (found)
            *found = true;
        return CLUSTRIX_OK;
    }
    submission->ledger->repeated = true;
    return withdraw_call(submission);
}

size_t cx_launch_plan(const struct clustrix *context, const struct cx_ledger *ledger,
                      const struct cx_indices *wanted, size_t from, size_t most,
                      struct cx_buffer *indices, struct cx_call *call)
{
    const char *array = ledger->spec.array;
    size_t count = wanted->count - from;
    bool is_map = ledger->spec.map >= 0;
    call->indices = NULL;
    if (wanted->items[from] < 0)
        return 1;
    if (is_map && (size_t)context->array_tasks < most)
        most = (size_t)context->array_tasks;
    /* An array's first call keeps its form, since a job can see the step and the bounds. */
    if (!is_map && ledger->count == 0)
        cx_buffer_add(indices, array, strcspn(array, "%"));
    else
        count = cx_indices_fit(indices, &call->offset, wanted->items + from, count,
                               is_map ? context->array_size : INT32_MAX, most);
    call->indices = cx_buffer_text(indices);
    if (call->map_size == 0)
        call->map_size = wanted->count;
    call->is_part = is_map ? count < call->map_size : ledger->count > 0;
    return count;
}

/* A limit holds for one array only, so each array waits for those that are still alive. */
static void wait_for_earlier(const struct cx_submission *submission, struct cx_buffer *after)
{
    int last = -1;
    for (size_t i = 0; submission->ledger->max_running > 0 && i < cx_leaf_count(submission->owner);
         i++) {
        const struct clustrix_job *leaf = cx_leaf(submission->owner, i);
        if (cx_slurm_is_live(&leaf->slurm) && leaf->id >= 0 && leaf->entry > last)
            last = leaf->entry;
    }
    if (last >= 0)
        cx_buffer_printf(after, "afterany:%" PRId64, submission->ledger->entries[last].id);
}

static int call_sbatch(struct cx_launch *launch, const struct cx_list *argv,
                       const struct cx_call *call, enum cx_reply *reply)
{
    struct cx_submission *submission = launch->job->submission;
    struct clustrix *context = launch->job->context;
    struct cx_ledger *ledger = submission->ledger;
    int64_t id = -1;
    *reply = CX_REFUSED;
    cx_claim_renew(submission->path);
    if (cx_ledger_append(ledger, -1, cx_wall_ms() / 1000, call->offset, call->indices) < 0)
        return cx_out_of_memory(context);
    if (store(submission) != CLUSTRIX_OK) {
        cx_ledger_drop_last(ledger);
        return CLUSTRIX_SYSTEM;
    }
    *reply =
        cx_sbatch_run(context, argv, ledger->spec.cwd, launch->variables, &id, submission->cluster);
    enum cx_reason reason = context->reason;
    char *words = strdup(clustrix_message(context));
    int code = CLUSTRIX_OK;
    if (*reply == CX_NO_REPLY || *reply == CX_QUEUE_BUSY) {
        if (*reply == CX_NO_REPLY)
            cx_log(context, CLUSTRIX_LOG_WARNING, "%s; asking Slurm whether it has the job",
                   clustrix_message(context));
        if ((code = reassign(submission)) == CLUSTRIX_OK)
            code = trace(submission, *reply == CX_NO_REPLY ? IN_FLIGHT_MS : 0, &id);
        ledger->repeated |= code == CLUSTRIX_OK && id < 0 && *reply == CX_NO_REPLY;
    }
    if (id >= 0) {
        *reply = CX_ACCEPTED;
        note_accepted(submission, id);
    } else if (code == CLUSTRIX_OK && (code = withdraw_call(submission)) == CLUSTRIX_OK) {
        code = cx_report(context, CLUSTRIX_SYSTEM, reason, "%s", words ? words : "sbatch failed");
    }
    free(words);
    return code;
}

static struct clustrix_job *wanted_job(const struct cx_launch *launch, size_t position)
{
    struct clustrix_job *owner = launch->job->submission->owner;
    int64_t index = launch->wanted.items[position];
    return index < 0 ? owner : cx_job_task_at(owner, index, false);
}

/* The offset of the array that the task has been in, or -1. */
static int64_t earlier_offset(const struct cx_launch *launch, size_t position)
{
    const struct clustrix_job *job = wanted_job(launch, position);
    return job->entry < 0 ? -1 : job->submission->ledger->entries[job->entry].offset;
}

/* A task keeps its array index, so only those with the same offset go together. Sets call->offset,
 * and returns how many tasks share it. */
static size_t keep_offset(const struct cx_launch *launch, size_t most, struct cx_call *call)
{
    size_t first = launch->submitted;
    int64_t offset = earlier_offset(launch, first);
    size_t count = 1;
    while (count < most && first + count < launch->wanted.count &&
           earlier_offset(launch, first + count) == offset)
        count++;
    call->offset = offset < 0 ? 0 : offset;
    return count;
}

/* A task's directory holds the script that it runs, which the node would take from the submission.
 */
static int place_own_script(const struct cx_launch *launch, char path[PATH_MAX])
{
    char dir[PATH_MAX];
    cx_job_path(dir, wanted_job(launch, 0));
    cx_path(path, "%s/" CX_SCRIPT, dir);
    if (cx_directory_make(dir, 0700) < 0 ||
        cx_file_publish(path, launch->text, strlen(launch->text), 0700, CX_FILE_DURABLE) < 0)
        return cx_report(launch->job->context, CLUSTRIX_SYSTEM, CX_REASON_SYSTEM,
                         "cannot write %s: %m", path);
    return CLUSTRIX_OK;
}

/* Submits the next `count` tasks, or leaves them as they were. */
static int submit_entry(struct cx_launch *launch, const struct cx_call *call, size_t count,
                        enum cx_reply *reply)
{
    struct clustrix *context = launch->job->context;
    struct cx_submission *submission = launch->job->submission;
    struct cx_list argv = {0};
    struct cx_list archives = {0};
    char placed[PATH_MAX] = "";
    int code = CLUSTRIX_OK;
    *reply = CX_REFUSED;
    cx_sbatch_arguments(submission->ledger, call, &argv);
    for (size_t i = 0; i < count && code == CLUSTRIX_OK; i++) {
        struct clustrix_job *job = wanted_job(launch, launch->submitted + i);
        if (job->entry >= 0 || job->files.attempt >= 0)
            code = cx_archive_put(job, &launch->archiving, launch->text, &archives);
    }
    if (code == CLUSTRIX_OK && launch->own_script)
        code = place_own_script(launch, placed);
    if (code == CLUSTRIX_OK)
        code = call_sbatch(launch, &argv, call, reply);
    if (*reply == CX_ACCEPTED) {
        for (size_t i = 0; i < count; i++)
            wanted_job(launch, launch->submitted + i)->slurm.answer = CX_POLLED_PENDING;
        launch->submitted += count;
    } else if (context->reason != CX_REASON_IN_DOUBT) {
        if (placed[0])
            unlink(placed);
        cx_archive_take_back(&archives);
    }
    cx_list_free(&archives);
    cx_list_free(&argv);
    return code;
}

static int report_rest(const struct cx_launch *launch)
{
    struct clustrix *context = launch->job->context;
    struct cx_buffer rest = {0};
    size_t count = launch->wanted.count - launch->submitted;
    size_t shown = cx_indices_format(&rest, launch->wanted.items + launch->submitted, count, 0, 60);
    cx_report(context, CLUSTRIX_SYSTEM, context->reason,
              "%zu of %zu tasks were not submitted (%s%s)%s: %s. To submit them later: clustrix "
              "retry %s",
              count, launch->wanted.count, cx_buffer_text(&rest), shown < count ? ",..." : "",
              context->reason == CX_REASON_QUEUE_FULL ? ", because the queue is full" : "",
              clustrix_message(context), launch->job->submission->token);
    cx_buffer_free(&rest);
    return CLUSTRIX_SYSTEM;
}

int cx_launch_as_given(struct cx_launch *launch)
{
    struct clustrix *context = launch->job->context;
    struct cx_submission *submission = launch->job->submission;
    char saved[PATH_MAX];
    if (launch->own_script)
        cx_path(saved, "%s", launch->own_script);
    else
        cx_path(saved, "%s/" CX_SCRIPT, submission->path);
    int code = submission->is_map ? cx_site_array_limits(context) : CLUSTRIX_OK;
    size_t most = SIZE_MAX;
    int64_t inputs =
        submission->is_map ? cx_inputs_count(submission->path) : 0; /* a task's handle has one */
    for (int calls = 0; code == CLUSTRIX_OK && launch->submitted < launch->wanted.count;) {
        struct cx_buffer indices = {0};
        struct cx_buffer after = {0};
        struct cx_call call = {.script = launch->original ? launch->original : saved,
                               .text = launch->text,
                               .named = launch->original,
                               .elsewhere = cx_site_is_elsewhere(context, submission->cluster),
                               .map_size = inputs > 0 ? (size_t)inputs : 0,
                               .options = launch->options,
                               .parts = launch->parts,
                               .variables = launch->variables};
        enum cx_reply reply = CX_REFUSED;
        size_t alike = keep_offset(launch, most, &call);
        size_t count = cx_launch_plan(context, submission->ledger, &launch->wanted,
                                      launch->submitted, alike, &indices, &call);
        bool divisible = count > 1 && (submission->is_map || submission->ledger->count > 0);
        wait_for_earlier(submission, &after);
        call.after = after.data;
        code = indices.failed || after.failed ? cx_out_of_memory(context)
                                              : submit_entry(launch, &call, count, &reply);
        calls = reply == CX_NO_REPLY ? calls + 1 : 0;
        bool full = reply == CX_QUEUE_FULL || reply == CX_QUEUE_BUSY;
        /* Slurm does not say how much room there is, so halving finds out. */
        if (!cx_ledger_doubt(submission->ledger) &&
            ((full && divisible) || (calls && calls < MAX_CALLS))) {
            most = full ? count / 2 : most;
            code = CLUSTRIX_OK;
        }
        cx_buffer_free(&indices);
        cx_buffer_free(&after);
    }
    submission->claimed = false;
    for (size_t i = 0; i < launch->wanted.count; i++)
        cx_scan_decide(wanted_job(launch, i), CX_GLANCE);
    bool partly =
        launch->submitted > 0 || (submission->is_map && context->reason == CX_REASON_QUEUE_FULL);
    return code != CLUSTRIX_OK && partly && !cx_ledger_doubt(submission->ledger)
               ? report_rest(launch)
               : code;
}

static int save_variables(const struct cx_launch *launch)
{
    const char *submission = launch->job->submission->path;
    struct cx_list all = {0};
    struct cx_variables variables = {0};
    cx_environment_for("sbatch", environ, launch->variables, &all);
    cx_variables_collect(&variables, all.items);
    variables.common.failed |= all.failed;
    /* The ledger is stored next, and that syncs the directory. */
    int code = CLUSTRIX_OK;
    if (cx_variables_store(&variables, submission, CX_FILE_SYNCED) < 0)
        code = cx_report(launch->job->context, CLUSTRIX_SYSTEM, CX_REASON_SYSTEM,
                         "cannot write %s/" CX_VARIABLES ": %m", submission);
    cx_variables_free(&variables);
    cx_list_free(&all);
    return code;
}

static int launch_with_saved_variables(struct cx_launch *launch)
{
    const char *submission = launch->job->submission->path;
    struct cx_variables saved = {0};
    if (cx_variables_load(&saved, submission) < 0)
        return cx_report(launch->job->context, CLUSTRIX_SYSTEM, CX_REASON_SYSTEM,
                         "cannot read %s/" CX_VARIABLES ": %s", submission,
                         errno == EINVAL ? "it is damaged" : cx_file_strerror(errno));
    const struct cx_list *given = launch->variables;
    struct cx_list changes = {0};
    for (size_t i = 0; given && i < given->count; i++)
        if (cx_variable_kind(given->items[i]) == CX_VARIABLE_OF_SESSION)
            cx_list_add(&changes, given->items[i]);
    cx_revision_restore(&saved.common, environ, &changes);
    launch->variables = &changes;
    int code = changes.failed ? cx_out_of_memory(launch->job->context) : cx_launch_as_given(launch);
    launch->variables = given;
    cx_list_free(&changes);
    cx_variables_free(&saved);
    return code;
}

int cx_launch(struct cx_launch *launch)
{
    if (cx_variables_are_saved(launch->job->submission->path))
        return launch_with_saved_variables(launch);
    int code = save_variables(launch);
    return code == CLUSTRIX_OK ? cx_launch_as_given(launch) : code;
}
