/* From a name to a handle. */
#include "follow/attach.h"

#include "base/directory.h"
#include "base/number.h"
#include "base/text.h"
#include "follow/ledger.h"
#include "follow/poll.h"
#include "format/index.h"
#include "format/inputs.h"
#include "slurm/indices.h"
#include "slurm/site.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define NO_SUCH_JOB(job, ...)                                                                      \
    cx_report((job)->context, CLUSTRIX_MISSING, CX_REASON_NO_SUCH_JOB, __VA_ARGS__)

static bool holds(const char *directory, const char *name)
{
    char path[PATH_MAX];
    cx_path(path, "%s/%s", directory, name);
    return cx_file_exists(path);
}

static void set_token(struct cx_submission *submission, const char *token)
{
    snprintf(submission->token, sizeof submission->token, "%.100s", token ? token : "");
}

static int refresh(struct clustrix_job *job)
{
    struct cx_error error;
    if (cx_submission_refresh(job->submission, &error) < 0)
        return cx_report(job->context, CLUSTRIX_SYSTEM, CX_REASON_SYSTEM, "%s", error.message);
    return CLUSTRIX_OK;
}

static bool has_task(const struct cx_submission *submission, const struct clustrix_job *job)
{
    const struct cx_spec *spec = &submission->ledger->spec;
    if (!submission->ledger->exists || job->entry >= 0)
        return true;
    if (submission->is_map)
        return job->index < cx_inputs_count(submission->path);
    struct cx_indices indices = {0};
    bool found = false;
    if (spec->array && cx_indices_parse(&indices, spec->array) == 0)
        for (size_t i = 0; i < indices.count; i++)
            found |= indices.items[i] == job->index;
    cx_indices_free(&indices);
    return found;
}

int cx_attach_submission(struct clustrix_job *job, const char *path, int64_t index)
{
    struct cx_submission *submission = job->submission;
    job->index = index;
    submission->is_array = index >= 0;
    free(submission->path);
    if (!(submission->path = strdup(path)))
        return cx_out_of_memory(job->context);
    int code = refresh(job);
    if (code == CLUSTRIX_OK && index >= 0 && !has_task(submission, job))
        return NO_SUCH_JOB(job, "%s has no task %" PRId64, path, index);
    return code;
}

/* A name that clustrix made up says whose directory it is. Any other may be that of a copy. */
static bool is_generated(const char *name)
{
    const char *at = cx_starts_with(name, "job_") ? name + 4 : "";
    return cx_number_scan(&at, INT64_MAX) >= 0 && *at++ == '_' && strlen(at) == 16 &&
           strspn(at, "0123456789abcdef") == 16;
}

static int by_directory(struct clustrix_job *job, const char *name)
{
    char path[PATH_MAX];
    char parent[PATH_MAX];
    if (!realpath(name, path))
        return errno == EACCES ? cx_report(job->context, CLUSTRIX_SYSTEM, CX_REASON_SYSTEM,
                                           "cannot enter %s: %m", name)
                               : NO_SUCH_JOB(job, "cannot find the work directory %s: %m", name);
    if (access(path, R_OK) < 0)
        return cx_report(job->context, CLUSTRIX_SYSTEM, CX_REASON_SYSTEM, "cannot read %s: %m",
                         name);
    cx_directory_refresh(path);
    cx_path_parent(parent, path);
    int64_t index = cx_number(cx_path_name(path), CX_MAX_INDEX);
    if (holds(path, CX_SUBMISSION) || !holds(parent, CX_SUBMISSION))
        index = -1;
    const char *submission = index < 0 ? path : parent;
    if (is_generated(cx_path_name(submission)))
        set_token(job->submission, cx_path_name(submission));
    job->submission->is_loose = !holds(submission, CX_SUBMISSION);
    if (job->submission->is_loose && !holds(path, CX_RESULT) && !holds(path, CX_ERROR) &&
        !holds(path, CX_ATTEMPTS))
        return NO_SUCH_JOB(job, "%s is not a work directory: it has no %s", name, CX_SUBMISSION);
    return cx_attach_submission(job, submission, index);
}

/* Where there is no Slurm to name the cluster, the only one that had this id will do. */
static bool find_in_index(struct clustrix_job *job, int64_t id, char path[PATH_MAX])
{
    struct cx_submission *submission = job->submission;
    const char *home = cx_context_home(job->context);
    if (submission->cluster[0])
        return cx_index_find(path, home, submission->cluster, id) == 0;
    struct cx_list clusters = {0};
    const char *only = NULL;
    size_t found = 0;
    cx_path(path, "%s/" CX_INDEX, home);
    cx_directory_list(path, &clusters);
    for (size_t i = 0; i < clusters.count; i++)
        if (cx_index_find(path, home, clusters.items[i], id) == 0 && found++ == 0)
            only = clusters.items[i];
    if (found == 1)
        snprintf(submission->cluster, sizeof submission->cluster, "%s", only);
    cx_list_free(&clusters);
    return found == 1 && cx_index_find(path, home, submission->cluster, id) == 0;
}

static bool has_run_in(const char *dir, int64_t id)
{
    struct cx_retried *retried = NULL;
    bool found = cx_directory_runner(dir, NULL) == id;
    for (int i = cx_retried_list(dir, &retried); i > 0; i--)
        found |= retried[i - 1].job == id;
    free(retried);
    return found;
}

/* Finds the task that has `id` as its own job id, or had it before a retry. */
static int64_t find_by_own_id(const char *submission, int64_t id)
{
    struct cx_list names = {0};
    int64_t index = -1;
    cx_directory_list(submission, &names);
    for (size_t i = 0; i < names.count && index < 0; i++) {
        char dir[PATH_MAX];
        cx_path(dir, "%s/%s", submission, names.items[i]);
        if (cx_number(names.items[i], CX_MAX_INDEX) >= 0 && has_run_in(dir, id))
            index = cx_number(names.items[i], CX_MAX_INDEX);
    }
    cx_list_free(&names);
    return index;
}

/* Returns CLUSTRIX_NOT_ENDED if the directory is not that of the job which has the id now. */
static int by_indexed_id(struct clustrix_job *job, const char *path, int64_t task,
                         const struct cx_row *row)
{
    struct cx_submission *submission = job->submission;
    struct cx_ledger ledger;
    struct cx_error error;
    struct stat file = {.st_mtime = -1};
    cx_ledger_init(&ledger);
    cx_ledger_load(&ledger, path, &file, &error);
    const struct cx_ledger_entry *entry = cx_ledger_find(&ledger, submission->asked_id);
    int64_t index = task >= 0 && entry ? task + entry->offset : task;
    bool own_id = task < 0 && !entry && (ledger.spec.array || ledger.spec.map >= 0);
    cx_ledger_free(&ledger);
    if (row && !cx_row_is_of(row, cx_path_name(path), -1, file.st_mtime)) {
        snprintf(submission->former_token, sizeof submission->former_token, "%.100s",
                 cx_path_name(path));
        return CLUSTRIX_NOT_ENDED;
    }
    if (own_id && (index = find_by_own_id(path, submission->asked_id)) >= 0)
        submission->asked_id = -1;
    set_token(submission, cx_path_name(path));
    submission->uid = geteuid();
    return cx_attach_submission(job, path, index);
}

static int by_row(struct clustrix_job *job, const struct cx_queue *queue, const struct cx_row *row,
                  int64_t task)
{
    struct cx_submission *submission = job->submission;
    if (task >= 0 && !cx_queue_find(queue, row->id, task))
        return NO_SUCH_JOB(job, "job %" PRId64 " has no task %" PRId64, row->id, task);
    job->id = submission->asked_id = row->id;
    job->index = job->array_task = task;
    submission->is_array = row->task >= 0;
    submission->uid = row->uid;
    set_token(submission, row->token);
    return cx_poll_discover(job, queue) < 0 ? cx_out_of_memory(job->context) : CLUSTRIX_OK;
}

/* An array's own id is also that of one of its tasks, but means the array. */
static const struct cx_row *find_row(const struct cx_queue *queue, int64_t id, int64_t *task)
{
    const struct cx_row *row = cx_queue_first(queue, id);
    if (!row && *task < 0 && (row = cx_queue_find_own(queue, id)))
        *task = row->task;
    return row;
}

/* For a job that is another user's, has only just been submitted, or is only in the accounts. */
static int by_asking(struct clustrix_job *job, int64_t id, int64_t task, const char *removed)
{
    char ids[24];
    snprintf(ids, sizeof ids, "%" PRId64, id);
    for (int accounts = 0; accounts <= 1; accounts++) {
        struct cx_queue queue;
        int code = cx_queue_ask(job->context,
                                &(struct cx_question){.uid = -1, .ids = ids, .accounts = accounts},
                                &queue);
        const struct cx_row *row = code == CLUSTRIX_OK ? find_row(&queue, id, &task) : NULL;
        bool found = row && (!removed || !cx_row_has_ended(row));
        if (found)
            code = by_row(job, &queue, row, task);
        cx_queue_free(&queue);
        if (found)
            return code;
    }
    if (removed)
        return NO_SUCH_JOB(job, "the work directory of job %s is gone: %s", ids, removed);
    return NO_SUCH_JOB(
        job, "there is no job %s: Slurm does not know it, and %s/" CX_INDEX " has no entry for it",
        ids, cx_context_home(job->context));
}

static int by_id(struct clustrix_job *job, int64_t id, int64_t task)
{
    struct cx_submission *submission = job->submission;
    const char *cluster = cx_site_cluster(job->context);
    cx_site_note_id(job->context, id);
    snprintf(submission->cluster, sizeof submission->cluster, "%s", cluster ? cluster : "");
    /* Ids are reused, and a job that has not started is in no index, so Slurm has to be asked. */
    const struct cx_queue *queue = cx_queue_recent(job->context);
    bool silent = !queue && job->context->reason != CX_REASON_NO_SLURM;
    const struct cx_row *row = queue ? find_row(queue, id, &task) : NULL;
    submission->asked_id = row ? row->id : id;

    char path[PATH_MAX];
    struct stat status;
    bool indexed = find_in_index(job, submission->asked_id, path);
    bool removed = indexed && stat(path, &status) < 0 && errno == ENOENT;
    int code = indexed && !removed ? by_indexed_id(job, path, task, row) : CLUSTRIX_NOT_ENDED;
    if (code != CLUSTRIX_NOT_ENDED)
        return code;
    if (row && (!removed || !cx_row_has_ended(row)) &&
        (task < 0 || cx_queue_find(queue, row->id, task)))
        return by_row(job, queue, row, task);
    if (!silent)
        return by_asking(job, id, task, removed ? path : NULL);
    /* Whether there is such a job will show when the controller is back. */
    job->id = id;
    job->index = job->array_task = task;
    submission->is_array = task >= 0;
    return CLUSTRIX_OK;
}

void cx_attach_roots(struct clustrix *context, struct cx_list *roots)
{
    const char *home = cx_context_home(context);
    cx_list_printf(roots, "%s/" CX_DEFAULT_ROOT, home);
    cx_index_roots(home, roots);
}

/* Appends each directory of this name, once however many ways lead to it. */
static void find_submissions(struct clustrix *context, const char *token,
                             struct cx_list *submissions)
{
    struct cx_list roots = {0};
    struct cx_list seen = {0};
    cx_attach_roots(context, &roots);
    for (size_t i = 0; i < roots.count; i++) {
        char path[PATH_MAX];
        char real[PATH_MAX];
        cx_directory_refresh(roots.items[i]);
        cx_path(path, "%s/%s", roots.items[i], token);
        if (realpath(path, real) && !cx_list_has(&seen, real)) {
            cx_list_add(&seen, real);
            cx_list_add(submissions, path);
        }
    }
    cx_list_free(&seen);
    cx_list_free(&roots);
}

static int by_comment(struct clustrix_job *job, const char *token, int64_t index)
{
    const struct cx_queue *queue = cx_queue_recent(job->context);
    if (!queue && job->context->reason != CX_REASON_NO_SLURM)
        return cx_report(job->context, CLUSTRIX_SYSTEM, job->context->reason,
                         "%s has no work directory, and Slurm cannot say whether it is queued: %s",
                         token, clustrix_message(job->context));
    for (size_t i = 0; queue && i < queue->count; i++) {
        const struct cx_row *row = &queue->rows[i];
        if (row->token && strcmp(row->token, token) == 0 && !cx_row_has_ended(row))
            return by_id(job, row->id, index);
    }
    return NO_SUCH_JOB(job, "there is no job %s: it has no work directory, and is not queued",
                       token);
}

static int by_token(struct clustrix_job *job, const char *token, int64_t index)
{
    struct cx_list submissions = {0};
    struct stat status;
    int code = CLUSTRIX_OK;
    find_submissions(job->context, token, &submissions);
    if (submissions.count > 1) {
        code = cx_report(job->context, CLUSTRIX_INVALID, CX_REASON_AMBIGUOUS,
                         "%s could mean %s or %s. Name the directory.", token, submissions.items[0],
                         submissions.items[1]);
    } else if (submissions.count == 1) {
        set_token(job->submission, token);
        job->submission->uid = geteuid();
        code = cx_attach_submission(job, submissions.items[0], index);
    } else if (index < 0 && stat(token, &status) == 0 && S_ISDIR(status.st_mode)) {
        code = by_directory(job, token);
    } else {
        job->context->recent_until = 0;
        code = by_comment(job, token, index);
    }
    cx_list_free(&submissions);
    return code;
}

static int resolve(struct clustrix_job *job, const char *name)
{
    const char *at = name;
    int64_t id = cx_number_scan(&at, UINT32_MAX);
    int64_t task = id >= 0 && *at == '_' ? cx_number(at + 1, CX_MAX_INDEX) : -1;
    if (id > 0 && (!*at || task >= 0))
        return by_id(job, id, task);

    struct cx_token token = {""};
    size_t size = strcspn(name, ":");
    int64_t index = name[size] ? cx_number(name + size + 1, CX_MAX_INDEX) : -1;
    if (size <= CX_TOKEN_LIMIT)
        memcpy(token.text, name, size);
    if (cx_token_is_valid(token.text) && (!name[size] || index >= 0))
        return by_token(job, token.text, index);
    if (strchr(name, '/') || cx_file_exists(name))
        return by_directory(job, name);
    return cx_report(job->context, CLUSTRIX_INVALID, CX_REASON_INVALID,
                     "'%.200s' names no job. Give a Slurm id (41, 41_7), a token, TOKEN:INDEX, or "
                     "a work directory.",
                     name);
}

int clustrix_attach(struct clustrix *context, const char *name, struct clustrix_job **job)
{
    *job = cx_job_new(context);
    int code = *job ? resolve(*job, name) : cx_out_of_memory(context);
    if (code == CLUSTRIX_OK) {
        const char *directory = clustrix_job_directory(*job);
        cx_log(context, CLUSTRIX_LOG_INFO, "job %s: %s", cx_job_name(*job).text,
               directory ? directory : "no work directory");
    } else {
        clustrix_job_free(*job);
        *job = NULL;
    }
    return code;
}
