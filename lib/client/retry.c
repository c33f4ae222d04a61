/* Submitting again what has ended without success. */
#include "client/launch.h"

#include "client/claim.h"
#include "client/notes.h"
#include "client/options.h"
#include "client/request.h"
#include "client/survey.h"

#include "base/duration.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define INVALID(job, ...) cx_report((job)->context, CLUSTRIX_INVALID, "invalid", __VA_ARGS__)

enum {
    LET_GO_MS = 20000 /* for Slurm to be done with a job whose record is there */
};

static int check_changes(struct clustrix_job *job, const struct clustrix_request *changes)
{
    static const char *const fixed[] = {"array", "clustrix-dir", "clusters", "cluster"};
    for (size_t i = 0; changes && i < CX_COUNT(fixed); i++)
        if (cx_options_get(&changes->options, fixed[i]))
            return INVALID(job, "a retry cannot change --%s", fixed[i]);
    if (changes && (changes->token || changes->program || changes->arguments.count ||
                    changes->inputs.count || changes->attachment_count))
        return INVALID(job, "a retry keeps its token, program, arguments, inputs and files");
    return CLUSTRIX_OK;
}

static bool is_leaving(const struct clustrix_job *job)
{
    bool some = false;
    for (size_t i = 0; i < cx_leaf_count(job); i++) {
        const struct clustrix_job *leaf = cx_leaf(job, i);
        some |= leaf->status.needs_slurm && leaf->slurm.answer == CX_SLURM_RUNNING;
    }
    return some;
}

/* It has ended without success, or was never submitted. */
static bool is_due(const struct clustrix_job *leaf)
{
    if (leaf->status.state == CLUSTRIX_STATE_SUCCEEDED || cx_slurm_is_live(&leaf->slurm))
        return false;
    return cx_state_has_ended(leaf->status.state) || leaf->batch < 0;
}

static int choose(struct cx_launch *launch)
{
    struct clustrix_job *job = launch->job;
    int64_t deadline = cx_monotonic_ms() + LET_GO_MS;
    int code = CLUSTRIX_OK;
    /* The whole map is asked about, since a limit on running tasks concerns all of it. */
    struct cx_jobs jobs = {job->context, &job->top->owner, 1};
    for (int64_t pause = 500; (code = cx_survey_now(&jobs, CX_GLANCE, false)) == CLUSTRIX_OK &&
                              is_leaving(job) && cx_monotonic_ms() + pause < deadline;
         pause *= 2)
        cx_sleep_ms(pause);
    if (code != CLUSTRIX_OK)
        return code;
    size_t succeeded = clustrix_job_count(job, CLUSTRIX_STATE_SUCCEEDED);
    for (size_t i = 0; i < cx_leaf_count(job); i++) {
        const struct clustrix_job *leaf = cx_leaf(job, i);
        /* A record that this machine cannot check may well be that of a success. */
        if (leaf->files.trust == CX_UNKNOWN_KEY && cx_context_keys(job->context)->count == 0)
            return clustrix_job_verdict(leaf);
        if (is_due(leaf))
            cx_indices_add(&launch->wanted, leaf->index);
    }
    if (launch->wanted.failed)
        return cx_out_of_memory(job->context);
    if (launch->wanted.count > 0)
        return CLUSTRIX_OK;
    if (succeeded == cx_leaf_count(job))
        return cx_report(job->context, CLUSTRIX_INVALID, "success",
                         "job %s succeeded, so there is nothing to retry", cx_job_name(job).text);
    return cx_report(job->context, CLUSTRIX_NOT_ENDED, "not_ended",
                     "job %s has not ended, and nothing of it has failed so far",
                     cx_job_name(job).text);
}

/* The first task that has started, or NULL. */
static const struct clustrix_job *find_started(const struct clustrix_job *job)
{
    for (size_t i = 0; i < cx_leaf_count(job); i++)
        if (cx_leaf(job, i)->files.attempt >= 0)
            return cx_leaf(job, i);
    return NULL;
}

static void merge_options(const struct cx_top *top, const struct clustrix_request *changes,
                          struct cx_list *options)
{
    static const char *const once[] = {"hold",         "quiet",          "parsable",
                                       "wait",         "wrap",           "array",
                                       "clustrix-dir", "clustrix-token", "clustrix-map"};
    cx_options_add_words(options, &top->ledger->spec.options);
    for (size_t i = 0; i < CX_COUNT(once); i++)
        cx_options_drop(options, once[i]);
    /* Conditions for starting were met, and Slurm may have forgotten the jobs that they name. */
    if (find_started(top->owner)) {
        cx_options_drop(options, "dependency");
        cx_options_drop(options, "begin");
    }
    for (size_t i = 0; changes && i < changes->options.count; i++)
        cx_options_override(options, changes->options.items[i]);
}

static void swap(char **a, char **b)
{
    char *held = *a;
    *a = *b;
    *b = held;
}

/* Slurm would otherwise name a job from plain sbatch after the saved script. */
static void recover_name(struct cx_top *top)
{
    const struct clustrix_job *started = top->ledger->name ? NULL : find_started(top->owner);
    cJSON *reported = started ? cx_notes_reported(started, started->files.attempt) : NULL;
    if (cx_json_string(reported, "name"))
        top->ledger->name = strdup(cx_json_string(reported, "name"));
    cJSON_Delete(reported);
}

/* Changes the ledger in memory only. */
static int revise(struct cx_launch *launch, const struct clustrix_request *changes)
{
    struct clustrix_job *job = launch->job;
    struct cx_ledger *ledger = job->top->ledger;
    struct cx_list options = {0};
    struct cx_spec spec;
    char root[PATH_MAX];
    const char *cwd = changes && changes->cwd ? changes->cwd : ledger->spec.cwd;
    if (cwd && access(cwd, X_OK) < 0)
        return cx_report(job->context, CLUSTRIX_SYSTEM, "system",
                         "cannot enter %s, where job %s was submitted: %m", cwd,
                         cx_job_name(job).text);
    cx_spec_init(&spec);
    merge_options(job->top, changes, &options);
    int code =
        cx_sbatch_resolve(job->context, &options, launch->text, cwd, launch->variables, &spec);
    if (code == CLUSTRIX_OK && spec.array && !ledger->spec.array)
        code = INVALID(job, "a retry cannot add --array=%s", spec.array);
    cx_path_parent(root, job->top->path);
    free(spec.dir);
    if (!(spec.dir = strdup(root)) && code == CLUSTRIX_OK)
        code = cx_out_of_memory(job->context);
    if (code == CLUSTRIX_OK) {
        struct cx_spec old = ledger->spec;
        swap(&spec.token, &old.token);
        swap(&spec.array, &old.array);
        swap(&spec.cluster, &old.cluster);
        spec.arguments = old.arguments;
        old.arguments = (struct cx_list){0};
        spec.job = old.job;
        spec.uid = old.uid;
        spec.map = old.map;
        ledger->spec = spec;
        spec = old;
        if (changes && changes->max_running >= 0)
            ledger->max_running = changes->max_running;
        else if (ledger->max_running < 0)
            ledger->max_running = cx_indices_throttle(ledger->spec.array);
        recover_name(job->top);
    }
    cx_spec_free(&spec);
    cx_list_free(&options);
    return code;
}

/* The old script stays beside the new one, as job.sh.N. */
static int launch_with_new_script(struct cx_launch *launch, const struct cx_buffer *old)
{
    struct cx_top *top = launch->job->top;
    char path[PATH_MAX];
    char kept[PATH_MAX];
    cx_path(path, "%s/" CX_SCRIPT, top->path);
    cx_path(kept, "%s.%zu", path, top->ledger->count);
    if (cx_file_publish(kept, old->data, old->size, 0600, CX_FILE_DURABLE) < 0 ||
        cx_file_publish(path, launch->text, strlen(launch->text), 0700, CX_FILE_DURABLE) < 0)
        return cx_report(launch->job->context, CLUSTRIX_SYSTEM, "system", "cannot replace %s: %m",
                         path);
    int code = cx_launch(launch);
    if (launch->submitted == 0 && !cx_ledger_doubt(top->ledger))
        rename(kept, path);
    return code;
}

static int retry_claimed(struct cx_launch *launch, const struct clustrix_request *changes)
{
    struct clustrix_job *job = launch->job;
    struct cx_top *top = job->top;
    struct cx_buffer script = {0};
    struct cx_buffer before = {0};
    char path[PATH_MAX];
    bool new_script = changes && changes->name;
    bool found = false;
    cx_path(path, "%s/" CX_SCRIPT, top->path);
    int code = cx_launch_settle(job, &found);
    if (code == CLUSTRIX_OK && (code = choose(launch)) != CLUSTRIX_OK && found &&
        code != CLUSTRIX_SYSTEM && code != CLUSTRIX_UNTRUSTED)
        return CLUSTRIX_OK; /* the job that was in doubt is there */
    if (code == CLUSTRIX_OK && cx_file_read(path, 0, CX_SCRIPT_LIMIT, &script) < 0 && !new_script)
        code = cx_report(job->context, CLUSTRIX_SYSTEM, "system", "cannot read %s: %s", path,
                         cx_file_strerror(errno));
    launch->text = new_script ? cx_request_script(changes) : script.data;
    cx_ledger_encode(top->ledger, &before);
    if (code == CLUSTRIX_OK && (code = revise(launch, changes)) == CLUSTRIX_OK) {
        code = new_script ? launch_with_new_script(launch, &script) : cx_launch(launch);
        /* Options that Slurm refused must not stick to the job. */
        if (launch->submitted == 0 && !cx_ledger_doubt(top->ledger) && !before.failed) {
            if (top->ledger->repeated)
                cx_buffer_puts(&before, "repeated=1\n");
            cx_path(path, "%s/" CX_SUBMISSION, top->path);
            cx_file_publish(path, before.data, before.size, 0600, CX_FILE_DURABLE);
            top->ledger_file.st_ino = 0;
        }
    }
    cx_buffer_free(&before);
    cx_buffer_free(&script);
    return code;
}

int clustrix_job_retry(struct clustrix_job *job, const struct clustrix_request *changes,
                       unsigned flags, size_t *count)
{
    struct cx_top *top = job->top;
    struct cx_launch launch = {.job = job,
                               .variables = changes ? &changes->variables : NULL,
                               .fresh = flags & CLUSTRIX_RETRY_FRESH};
    if (count)
        *count = 0;
    int code = flags & ~(unsigned)CLUSTRIX_RETRY_FRESH ? INVALID(job, "unknown flags")
                                                       : check_changes(job, changes);
    if (code != CLUSTRIX_OK)
        return code;
    cx_look_at_ledgers(&(struct cx_jobs){job->context, &job, 1});
    const char *token = top->ledger->spec.token;
    if (!top->ledger->exists || top->removed || !token)
        return cx_report(
            job->context, CLUSTRIX_MISSING, "no_directory",
            "job %s has no saved script: it never started, or is not a --clustrix job. "
            "Submit it anew.",
            cx_job_name(job).text);
    if ((code = cx_top_check_own(top)) != CLUSTRIX_OK)
        return code;
    if (strcmp(cx_path_name(top->path), token) != 0)
        return INVALID(job, "%s cannot be retried under this name. Rename it to %s.", top->path,
                       token);
    if (cx_claim_take(top->path) < 0)
        return cx_report(job->context, CLUSTRIX_SYSTEM, "system", "cannot take over %s: %m",
                         top->path);
    code = retry_claimed(&launch, changes);
    cx_claim_release(top->path);
    top->claimed = false;
    if (count)
        *count = launch.submitted;
    cx_indices_free(&launch.wanted);
    return code;
}
