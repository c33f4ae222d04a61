/* From a request to a submission's directory, and from there to Slurm. */
#include "submit/launch.h"

#include "base/directory.h"
#include "base/text.h"
#include "follow/attach.h"
#include "follow/claim.h"
#include "format/contents.h"
#include "format/index.h"
#include "format/inputs.h"
#include "slurm/command.h"
#include "slurm/options.h"
#include "slurm/site.h"
#include "submit/request.h"
#include "submit/token.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int complete(const struct clustrix_request *request, struct cx_ledger *ledger)
{
    struct clustrix *context = request->context;
    struct cx_spec *spec = &ledger->spec;
    const char *cluster = cx_options_get(&spec->options, "clusters");
    if (!cluster || !cx_text_is_name(cluster, CX_NAME_LIMIT))
        cluster = cx_site_cluster(context);
    cx_request_arguments(request, &spec->arguments);
    spec->cluster = cluster ? strdup(cluster) : NULL;
    spec->uid = geteuid();
    spec->map = request->inputs.count ? 0 : -1;
    ledger->name = strdup(request->name);
    ledger->max_running =
        request->max_running >= 0 ? request->max_running : cx_indices_throttle(spec->array);
    if (!ledger->name || spec->arguments.failed || request->inputs.failed)
        return cx_out_of_memory(context);
    if (spec->map >= 0 && spec->array)
        return cx_report(context, CLUSTRIX_INVALID, CX_REASON_INVALID,
                         "a map makes its own arrays. Remove --array=%s from the options or the "
                         "script; --max-running limits how many tasks run at once.",
                         spec->array);
    return spec->map < 0 ? CLUSTRIX_OK : cx_site_array_limits(context);
}

/* Learns from sbatch where the job will live, and fills in a ledger that has no calls yet. */
static int prepare(const struct clustrix_request *request, struct cx_ledger *ledger)
{
    struct clustrix *context = request->context;
    struct cx_list options = {.failed = request->options.failed || request->variables.failed};
    if (!request->name)
        return cx_report(context, CLUSTRIX_INVALID, CX_REASON_INVALID,
                         "the request has nothing to run");
    if (request->checkpoint)
        return cx_report(context, CLUSTRIX_INVALID, CX_REASON_INVALID,
                         "only a retry takes a checkpoint");
    for (size_t i = 0; i < request->options.count; i++)
        cx_list_add(&options, request->options.items[i]);
    if (request->token)
        cx_list_printf(&options, "--clustrix-token=%s", request->token);
    int code = cx_sbatch_resolve(context, &options, cx_request_script(request), request->cwd,
                                 &request->variables, &ledger->spec);
    cx_list_free(&options);
    return code == CLUSTRIX_OK ? complete(request, ledger) : code;
}

/* sbatch gets the user's own path if that still holds the same script, so that Slurm shows it. */
static const char *original_path(const struct clustrix_request *request)
{
    struct cx_buffer now = {0};
    bool same = request->script_path && request->inputs.count == 0 &&
                cx_file_read(request->script_path, CX_FILE_FOLLOW, CX_SCRIPT_LIMIT, &now) == 0 &&
                strcmp(now.data, request->script.data) == 0;
    cx_buffer_free(&now);
    return same ? request->script_path : NULL;
}

static int list_tasks(const struct clustrix_request *request, const struct cx_spec *spec,
                      struct cx_indices *tasks)
{
    if (spec->array && cx_indices_parse(tasks, spec->array) < 0)
        return cx_report(
            request->context, CLUSTRIX_INVALID, CX_REASON_INVALID,
            "--array=%s is not valid. It takes indices such as 0-9, 1,3,5 or 0-99:2%%4.",
            spec->array);
    for (size_t i = 0; i < request->inputs.count; i++)
        cx_indices_add(tasks, (int64_t)i);
    if (tasks->count == 0)
        cx_indices_add(tasks, -1);
    return tasks->failed ? cx_out_of_memory(request->context) : CLUSTRIX_OK;
}

int clustrix_request_preview(struct clustrix_request *request, char **text)
{
    struct cx_ledger ledger;
    struct cx_indices tasks = {0};
    struct cx_buffer lines = {0};
    char saved[PATH_MAX] = "";
    *text = NULL;
    cx_ledger_init(&ledger);
    int code = prepare(request, &ledger);
    if (code == CLUSTRIX_OK) {
        code = list_tasks(request, &ledger.spec, &tasks);
        cx_path(saved, "%s/%s/" CX_SCRIPT, ledger.spec.dir, ledger.spec.token);
    }
    const char *original = original_path(request);
    for (size_t from = 0; code == CLUSTRIX_OK && from < tasks.count;) {
        struct cx_buffer indices = {0};
        struct cx_list argv = {0};
        struct cx_call call = {.script = original ? original : saved,
                               .text = cx_request_script(request),
                               .named = original,
                               .after =
                                   from && ledger.max_running > 0 ? "afterany:PREVIOUS" : NULL};
        from += cx_launch_plan(request->context, &ledger, &tasks, from, SIZE_MAX, &indices, &call);
        cx_sbatch_arguments(&ledger, &call, &argv);
        lines.failed |= argv.failed || indices.failed;
        if (!lines.failed)
            cx_command_quote(&lines, (const char *const *)argv.items);
        cx_buffer_puts(&lines, "\n");
        cx_list_free(&argv);
        cx_buffer_free(&indices);
    }
    if (code == CLUSTRIX_OK)
        code = cx_hand_over(request->context, &lines, text);
    cx_buffer_free(&lines);
    cx_indices_free(&tasks);
    cx_ledger_free(&ledger);
    return code;
}

static int copy_file(const char *from, const char *to)
{
    struct cx_draft draft;
    struct stat status;
    char block[32768];
    ssize_t got = -1;
    int fd = cx_file_open(from, CX_FILE_FOLLOW, &status);
    if (fd < 0 || cx_draft_begin(&draft, to, 0600 | (status.st_mode & S_IXUSR)) < 0) {
        cx_fd_close(fd);
        return -1;
    }
    while ((got = TEMP_FAILURE_RETRY(read(fd, block, sizeof block))) > 0 &&
           cx_fd_write(draft.fd, block, (size_t)got) == 0)
        continue;
    cx_fd_close(fd);
    if (got == 0)
        return cx_draft_publish(&draft, CX_FILE_DURABLE);
    cx_draft_discard(&draft);
    return -1;
}

static int fill(const struct clustrix_request *request, const struct cx_ledger *ledger,
                const struct cx_list *exports, const char *draft, const char **culprit)
{
    char path[PATH_MAX];
    const char *script = cx_request_script(request);
    cx_path(path, "%s/" CX_SCRIPT, draft);
    if (cx_file_publish(path, script, strlen(script), 0700, CX_FILE_DURABLE) < 0 ||
        (request->inputs.count && cx_inputs_store(draft, &request->inputs) < 0))
        return -1;
    cx_path(path, "%s/" CX_FILES, draft);
    if (request->attachment_count && mkdir(path, 0700) < 0)
        return -1;
    for (size_t i = 0; i < request->attachment_count; i++) {
        const struct cx_attachment *file = &request->attachments[i];
        cx_path(path, "%s/" CX_FILES "/%s", draft, file->name);
        if ((file->path ? copy_file(file->path, path)
                        : cx_file_publish(path, file->bytes.data, file->bytes.size, 0600,
                                          CX_FILE_DURABLE)) < 0) {
            *culprit = file->path;
            return -1;
        }
    }
    if (cx_token_note(request, exports, draft) < 0 || cx_ledger_store(ledger, draft) < 0)
        return -1;
    return cx_claim_take(draft);
}

/* The directory appears whole and claimed, and of two submitters with one token only one makes it.
 */
static int create(const struct clustrix_request *request, const struct cx_ledger *ledger,
                  const struct cx_list *exports, const char *submission, bool *created)
{
    char draft[PATH_MAX] = "";
    char marker[PATH_MAX];
    const char *culprit = NULL;
    struct cx_error error;
    cx_path(marker, "%s/" CX_SUBMISSION, submission);
    cx_directory_refresh(ledger->spec.dir);
    if (cx_contents_check_submission(submission, &error) < 0)
        return cx_report(request->context, CLUSTRIX_INVALID, CX_REASON_EXISTS, "%s", error.message);
    *created = !cx_file_exists(marker) && cx_directory_make(ledger->spec.dir, 0700) == 0 &&
               cx_path_temporary(draft, submission) == 0 && mkdir(draft, 0700) == 0 &&
               fill(request, ledger, exports, draft, &culprit) == 0 &&
               rename(draft, submission) == 0;
    int failure = errno;
    if (*created)
        cx_file_sync(ledger->spec.dir);
    else if (draft[0])
        cx_tree_remove(draft);
    if (*created || cx_file_exists(marker))
        return CLUSTRIX_OK;
    errno = failure;
    if (culprit)
        return cx_report(request->context, CLUSTRIX_SYSTEM, CX_REASON_SYSTEM,
                         "cannot copy %s to %s: %m", culprit, submission);
    return cx_report(request->context, CLUSTRIX_SYSTEM, CX_REASON_SYSTEM,
                     "cannot create the work directory %s: %m. Choose another place with "
                     "--clustrix-dir.",
                     submission);
}

static int launch_missing(const struct clustrix_request *request, struct clustrix_job *job)
{
    struct cx_launch launch = {.job = job,
                               .text = cx_request_script(request),
                               .original = original_path(request),
                               .variables = &request->variables};
    for (size_t i = 0; i < cx_leaf_count(job); i++)
        if (cx_leaf(job, i)->entry < 0)
            cx_indices_add(&launch.wanted, cx_leaf(job, i)->index);
    int code = launch.wanted.failed ? cx_out_of_memory(job->context) : CLUSTRIX_OK;
    /* Under a limit on running tasks, the rest has to wait for earlier arrays that are alive. */
    const struct cx_ledger *ledger = job->submission->ledger;
    if (code == CLUSTRIX_OK && launch.wanted.count > 0 && ledger->count > 0 &&
        ledger->max_running > 0)
        code = clustrix_job_update(job);
    if (code == CLUSTRIX_OK && launch.wanted.count > 0)
        code = cx_launch(&launch);
    else if (code == CLUSTRIX_OK)
        cx_log(job->context, CLUSTRIX_LOG_INFO, "%s was submitted before, as job %s",
               job->submission->token, cx_job_name(job).text);
    cx_indices_free(&launch.wanted);
    return code;
}

static int submit_into(const struct clustrix_request *request, const struct cx_ledger *ledger,
                       const struct cx_list *exports, const char *path, struct clustrix_job *job,
                       bool *worth_following)
{
    struct clustrix *context = request->context;
    bool created = false;
    int code = create(request, ledger, exports, path, &created);
    if (code != CLUSTRIX_OK)
        return code;
    if (!created && cx_claim_take(path) < 0)
        return cx_report(context, CLUSTRIX_SYSTEM, CX_REASON_SYSTEM, "cannot take over %s: %m",
                         path);
    cx_index_add_root(cx_context_home(context), ledger->spec.dir);
    snprintf(job->submission->token, sizeof job->submission->token, "%s", ledger->spec.token);
    job->submission->uid = geteuid();
    code = cx_attach_submission(job, path, -1);
    if (code == CLUSTRIX_OK && !created)
        code = cx_token_check(request, &ledger->spec, exports, job->submission);
    if (code == CLUSTRIX_OK) {
        if (!created)
            code = cx_launch_settle(job, NULL);
        if (code == CLUSTRIX_OK)
            code = launch_missing(request, job);
        const struct cx_ledger *now = job->submission->ledger;
        *worth_following = now->count > 0 || now->repeated ||
                           (job->submission->is_map && context->reason == CX_REASON_QUEUE_FULL);
    }
    job->submission->claimed = false;
    if (code != CLUSTRIX_OK && created && !*worth_following)
        cx_tree_remove(path);
    else
        cx_claim_release(path);
    return code;
}

int clustrix_submit(struct clustrix_request *request, struct clustrix_job **job)
{
    struct cx_ledger ledger;
    struct cx_indices tasks = {0};
    struct cx_list exports = {0};
    char path[PATH_MAX];
    bool worth_following = false;
    *job = NULL;
    cx_ledger_init(&ledger);
    int code = prepare(request, &ledger);
    if (code == CLUSTRIX_OK)
        code = list_tasks(request, &ledger.spec, &tasks);
    if (code == CLUSTRIX_OK)
        code = cx_token_exports(request, &ledger.spec, &exports);
    if (code == CLUSTRIX_OK) {
        cx_path(path, "%s/%s", ledger.spec.dir, ledger.spec.token);
        *job = cx_job_new(request->context);
        code = *job ? submit_into(request, &ledger, &exports, path, *job, &worth_following)
                    : cx_out_of_memory(request->context);
    }
    if (code != CLUSTRIX_OK && !worth_following) {
        clustrix_job_free(*job);
        *job = NULL;
    }
    cx_list_free(&exports);
    cx_indices_free(&tasks);
    cx_ledger_free(&ledger);
    return code;
}
