/* Finding a job's log, and the part of it that one attempt wrote. */
#include "follow/notes.h"

#include "follow/poll.h"
#include "slurm/log_name.h"

#include <stdlib.h>
#include <string.h>

/* Where an attempt's part starts, and in which file; the caller frees that. */
static char *log_of(const struct clustrix_job *job, int stream, int attempt, int64_t *offset)
{
    cJSON *reported = attempt < 0 ? NULL : cx_notes_reported(job, attempt);
    bool errors = stream == CLUSTRIX_STDERR && cx_json_get(reported, "log.stderr");
    char *path = cx_json_name(reported, errors ? "log.stderr" : "log.stdout");
    *offset = cx_json_number(reported, errors ? "log.stderr_offset" : "log.stdout_offset");
    *offset = *offset < 0 ? 0 : *offset;
    cJSON_Delete(reported);
    return path;
}

/* For a job that failed before it had a directory, or that is not clustrix's. */
static int ask_slurm(struct clustrix_job *job, int stream, char **path)
{
    struct cx_list argv = {0};
    struct cx_list strings = {0};
    struct cx_slurm_facts slurm = {0};
    char name[PATH_MAX];
    cx_list_add(&argv, "scontrol");
    cx_queue_name_cluster(job->context, job->submission->cluster, &argv);
    cx_list_add(&argv, "show");
    cx_list_add(&argv, "job");
    cx_list_add(&argv, clustrix_job_id(job));
    struct cx_command command = {.argv = (const char *const *)argv.items};
    int code =
        argv.failed ? cx_out_of_memory(job->context) : cx_command_run(job->context, &command);
    if (code == CLUSTRIX_OK && command.out.data)
        cx_parse_scontrol_job(&slurm, &strings, command.out.data);
    if (cx_log_name(&slurm, stream == CLUSTRIX_STDERR, name))
        *path = strdup(name);
    cx_list_free(&strings);
    cx_command_free(&command);
    cx_list_free(&argv);
    return code;
}

static int find_without_notes(struct clustrix_job *job, int stream, int attempt, char **path)
{
    int code = clustrix_job_update(job);
    if (code != CLUSTRIX_OK)
        return code;
    bool started = job->slurm.answer == CX_POLLED_RUNNING || job->slurm.answer == CX_POLLED_ENDED;
    if (attempt < 0 && job->id >= 0 && started && job->slurm.ran)
        code = ask_slurm(job, stream, path);
    if (code != CLUSTRIX_OK || *path)
        return code;
    bool ended = cx_state_has_ended(job->status.state);
    code = ended ? CLUSTRIX_MISSING : CLUSTRIX_NOT_ENDED;
    if (attempt >= 0)
        return cx_report(job->context, code, CX_REASON_NO_LOG, "job %s has no log of an attempt %d",
                         cx_job_name(job).text, attempt);
    return cx_report(job->context, code, CX_REASON_NO_LOG, "job %s has no log%s",
                     cx_job_name(job).text,
                     ended ? " that clustrix or Slurm knows of" : " yet: it has not started");
}

int clustrix_job_find_log(struct clustrix_job *job, int stream, int attempt, char **path,
                          int64_t *start, int64_t *end)
{
    char dir[PATH_MAX];
    *path = NULL;
    *start = 0;
    *end = -1;
    cx_scan_ledgers(&(struct cx_jobs){job->context, &job, 1});
    if (cx_job_has_tasks(job))
        return cx_report(job->context, CLUSTRIX_INVALID, CX_REASON_INVALID,
                         "job %s has %zu tasks, each with its own log. Name one, such as %s.",
                         cx_job_name(job).text, job->task_count,
                         cx_job_name(job->task_count ? job->tasks[0] : job).text);
    if (stream != CLUSTRIX_STDOUT && stream != CLUSTRIX_STDERR)
        return cx_report(job->context, CLUSTRIX_INVALID, CX_REASON_INVALID, "there is no stream %d",
                         stream);
    int latest = cx_job_path(dir, job) < 0 ? -1 : cx_attempt_latest(dir);
    int64_t offset = 0;
    if (attempt >= 0)
        *path = log_of(job, stream, attempt, start);
    for (int n = latest; n >= 0 && n > attempt; n = cx_attempt_before(dir, n)) {
        char *later = log_of(job, stream, n, &offset);
        if (attempt < 0 && later) {
            *path = later;
            break;
        }
        /* A smaller offset means that the log was truncated, and this part with it. */
        if (later && *path && strcmp(later, *path) == 0)
            *end = offset < *start ? *start : offset;
        free(later);
    }
    return *path ? CLUSTRIX_OK : find_without_notes(job, stream, attempt, path);
}
