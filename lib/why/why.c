/* The public calls that explain a job: gather, decide, hand over. */
#include "why/decide.h"
#include "why/gather.h"

#include "slurm/site.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    KNOWN_FLAGS = CLUSTRIX_WHY_NO_PROBE | CLUSTRIX_WHY_REPORT
};

static int hand_over(struct cx_inquiry *inquiry, struct clustrix_diagnosis *made,
                     struct clustrix_diagnosis **diagnosis)
{
    struct cx_buffer text = {0};
    struct clustrix *context = inquiry->context;
    cx_json_print(made->json, false, &text);
    made->printed = inquiry->facts.strings.failed ? NULL : cx_buffer_take(&text);
    cx_buffer_free(&text);
    cx_inquiry_free(inquiry);
    if (made->printed && (*diagnosis = malloc(sizeof **diagnosis))) {
        **diagnosis = *made;
        return CLUSTRIX_OK;
    }
    cJSON_Delete(made->json);
    free(made->printed);
    return cx_out_of_memory(context);
}

static int check_flags(struct clustrix *context, unsigned flags)
{
    if (flags & ~(unsigned)KNOWN_FLAGS)
        return cx_report(context, CLUSTRIX_INVALID, CX_REASON_INVALID, "unknown flags: %#x", flags);
    return CLUSTRIX_OK;
}

/* How much a task needs explaining. */
enum urgency {
    SUCCEEDED,
    PENDING,
    RUNNING,
    CANCELLED,
    FAILED,
    URGENCIES
};

/* The library counts no job without a record as a success, not even one that is not clustrix's. */
static enum urgency urgency(const struct clustrix_job *task)
{
    int state = clustrix_job_state(task);
    enum cx_job_state booked = cx_job_slurm_state(task);
    if (state == CLUSTRIX_STATE_SUCCEEDED ||
        (!cx_job_submission(task) && booked == CX_STATE_COMPLETED))
        return SUCCEEDED;
    if (state > CLUSTRIX_STATE_SUCCEEDED || cx_job_state_phase(booked) == CX_PHASE_ENDED)
        return booked == CX_STATE_CANCELLED ? CANCELLED : FAILED;
    return state == CLUSTRIX_STATE_RUNNING ? RUNNING : PENDING;
}

static const struct clustrix_job *choose_task(const struct clustrix_job *job,
                                              size_t counts[URGENCIES])
{
    const struct clustrix_job *chosen = NULL;
    for (size_t i = 0; i < cx_leaf_count(job); i++) {
        const struct clustrix_job *task = cx_leaf(job, i);
        counts[urgency(task)]++;
        if (!chosen || urgency(task) > urgency(chosen))
            chosen = task;
    }
    return chosen;
}

/* `silence` is what a command has just said of the controller, so that none waits for it again. */
static void gather(struct cx_inquiry *inquiry, const struct clustrix_job *job, unsigned flags,
                   const char *silence)
{
    struct cx_facts *facts = &inquiry->facts;
    facts->slurm.unreachable = silence;
    cx_gather_files(inquiry, job);
    bool asks_slurm = !silence && facts->slurm_name &&
                      !cx_site_is_elsewhere(inquiry->context, cx_job_cluster(job));
    if (asks_slurm) {
        cx_gather_slurm(inquiry);
        /* It may have ended between the two looks. */
        if (!facts->record && !facts->distrust && cx_facts_phase(facts) == CX_PHASE_ENDED)
            cx_gather_record(inquiry, job);
    }
    enum cx_phase phase = cx_facts_phase(facts);
    if (phase != CX_PHASE_PENDING)
        cx_gather_logs(inquiry);
    if (asks_slurm)
        cx_gather_limits(inquiry);
    if (phase == CX_PHASE_RUNNING || (facts->slurm.unreachable && !facts->record))
        cx_gather_activity(inquiry, cx_facts_state(facts) == CX_STATE_RUNNING &&
                                        !(flags & CLUSTRIX_WHY_NO_PROBE));
}

static void tell_of_tasks(struct clustrix_diagnosis *diagnosis, const struct clustrix_job *job,
                          const struct clustrix_job *task, const size_t counts[URGENCIES])
{
    cx_evidence(diagnosis, cx_job_submission(job) ? "files" : "slurm",
                "Of %zu tasks, %zu succeeded, %zu did not, %zu run and %zu wait. This is %s.",
                clustrix_job_task_count(job), counts[SUCCEEDED], counts[CANCELLED] + counts[FAILED],
                counts[RUNNING], counts[PENDING], cx_job_name(task).text);
}

static int explain(struct clustrix_job *job, unsigned flags, bool silent,
                   struct clustrix_diagnosis **diagnosis)
{
    struct clustrix *context = cx_job_context(job);
    if (!silent && (cx_job_has_tasks(job) || cx_job_number(job) < 0 ||
                    (!cx_job_submission(job) && clustrix_job_token(job))))
        silent = clustrix_job_update(job) != CLUSTRIX_OK &&
                 cx_last_reason(context) == CX_REASON_UNREACHABLE;
    size_t counts[URGENCIES] = {0};
    const struct clustrix_job *task = choose_task(job, counts);
    struct cx_inquiry *inquiry = cx_inquiry_new(context);
    if (!inquiry)
        return cx_out_of_memory(context);
    struct cx_facts *facts = &inquiry->facts;
    gather(inquiry, task ? task : job, flags,
           silent ? cx_facts_keep(facts, clustrix_message(context)) : NULL);
    if (facts->retry_name && task != job)
        facts->retry_name = cx_facts_keep(facts, cx_job_name(job).text);

    struct clustrix_diagnosis made;
    cx_why_decide(facts, &made);
    if (task && task != job)
        tell_of_tasks(&made, job, task, counts);
    if (flags & CLUSTRIX_WHY_REPORT)
        cx_gather_report(inquiry, job, made.json);
    return hand_over(inquiry, &made, diagnosis);
}

int clustrix_job_why(struct clustrix_job *job, unsigned flags,
                     struct clustrix_diagnosis **diagnosis)
{
    *diagnosis = NULL;
    int code = check_flags(cx_job_context(job), flags);
    return code == CLUSTRIX_OK ? explain(job, flags, false, diagnosis) : code;
}

int clustrix_why(struct clustrix *context, const char *name, unsigned flags,
                 struct clustrix_diagnosis **diagnosis)
{
    struct clustrix_job *job = NULL;
    *diagnosis = NULL;
    int code = check_flags(context, flags);
    /* Attaching succeeds without the controller, and only the last error then tells of that. */
    if (code == CLUSTRIX_OK) {
        cx_forget_reason(context);
        code = clustrix_attach(context, name, &job);
    }
    if (code == CLUSTRIX_OK)
        code = explain(job, flags, cx_last_reason(context) == CX_REASON_UNREACHABLE, diagnosis);
    clustrix_job_free(job);
    return code;
}

static int read_any(struct cx_log *log)
{
    struct stat status;
    if (stat(log->path, &status) < 0 || !(S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))
        return cx_log_read(log);
    /* A socket, or a pipe that another user made, as under sudo, cannot be opened again by name. */
    if (strcmp(log->path, "/dev/stdin") == 0)
        return cx_log_read_stream(log, STDIN_FILENO);
    int fd = open(log->path, O_RDONLY | O_CLOEXEC);
    int result = fd < 0 ? -1 : cx_log_read_stream(log, fd);
    cx_fd_close(fd);
    return result;
}

static int refuse_log(struct clustrix *context, const char *path, int error)
{
    int code = CLUSTRIX_SYSTEM;
    enum cx_reason reason = CX_REASON_SYSTEM;
    if (error == ENOENT) {
        code = CLUSTRIX_MISSING;
        reason = CX_REASON_NO_LOG;
    } else if (error == EISDIR || error == EINVAL || error == ENAMETOOLONG) {
        code = CLUSTRIX_INVALID;
        reason = CX_REASON_INVALID;
    }
    return cx_report(context, code, reason, "cannot read the log %s: %s", path,
                     cx_file_strerror(error));
}

int clustrix_why_log(struct clustrix *context, const char *path, unsigned flags,
                     struct clustrix_diagnosis **diagnosis)
{
    *diagnosis = NULL;
    int code = check_flags(context, flags);
    if (code != CLUSTRIX_OK)
        return code;
    struct cx_inquiry *inquiry = cx_inquiry_new(context);
    if (!inquiry)
        return cx_out_of_memory(context);
    struct cx_log *log = &inquiry->facts.logs[0];
    if (cx_path(log->path, "%s", path) < 0 || read_any(log) < 0) {
        int error = errno;
        cx_inquiry_free(inquiry);
        return refuse_log(context, path, error);
    }
    struct clustrix_diagnosis made;
    cx_why_decide(&inquiry->facts, &made);
    if (flags & CLUSTRIX_WHY_REPORT)
        cx_gather_report(inquiry, NULL, made.json);
    return hand_over(inquiry, &made, diagnosis);
}
