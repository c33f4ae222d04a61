/* A job's state in words. */
#include "follow/job.h"

static void explain_unended(const struct clustrix_job *job, struct cx_buffer *out)
{
    const struct cx_slurm *slurm = &job->slurm;
    if (slurm->silent && job->files.trust == CX_TRUSTED)
        cx_buffer_printf(out,
                         "has a record that says %s, but Slurm does not answer, and may yet "
                         "run it again",
                         cx_outcome_name(job->files.outcome));
    else if (slurm->silent)
        cx_buffer_puts(out, "has no record yet, and Slurm does not answer");
    else if (slurm->answer == CX_POLLED_ENDED || slurm->answer == CX_POLLED_FORGOT)
        cx_buffer_puts(out, job->id < 0
                                ? "is being submitted"
                                : "has ended, but the file system does not show its record yet");
    else
        cx_buffer_printf(out, "has not ended yet: it is %s",
                         clustrix_state_name(job->status.state));
}

static void explain_missing(const struct clustrix_job *job, struct cx_buffer *out)
{
    const struct cx_slurm *slurm = &job->slurm;
    if (job->status.reason == CX_REASON_NOT_SUBMITTED)
        cx_buffer_printf(out, "was never submitted. To submit it: clustrix retry %s",
                         job->submission->token);
    else if (slurm->answer == CX_POLLED_ABSENT)
        cx_buffer_puts(out,
                       "has no record, and there is no Slurm here to ask whether it has ended");
    else if (slurm->state != CX_STATE_NONE)
        cx_buffer_printf(out, "ended with no record%s. Slurm says %s (unsigned)%s",
                         job->submission->token[0] ? ""
                                                   : ", and may not have been a --clustrix job",
                         slurm->word, slurm->ran ? "" : ", before it started");
    else
        cx_buffer_puts(out, "has no record, and Slurm no longer knows it");
}

void cx_job_explain(const struct clustrix_job *job, struct cx_buffer *out)
{
    const struct cx_files *files = &job->files;
    cx_buffer_printf(out, "job %s", cx_job_name(job).text);
    switch (job->status.verdict) {
    case CLUSTRIX_OK:
        cx_buffer_puts(out, " succeeded");
        return;
    case CLUSTRIX_NOT_ENDED:
        cx_buffer_puts(out, " ");
        explain_unended(job, out);
        return;
    case CLUSTRIX_MISSING:
        cx_buffer_puts(out, " ");
        explain_missing(job, out);
        return;
    case CLUSTRIX_FAILED:
        cx_buffer_puts(out, " failed");
        if (files->outcome != CX_OUTCOME_FAILED)
            cx_buffer_printf(out, " (%s)", cx_outcome_name(files->outcome));
        break;
    default:
        break;
    }
    if (files->explanation)
        cx_buffer_printf(out, ": %s", files->explanation);
    if (cx_job_is_parked(job))
        cx_buffer_printf(out, " (Slurm holds it as %s)", job->slurm.word);
}

const struct clustrix_job *cx_job_worst(const struct clustrix_job *job)
{
    const struct clustrix_job *worst = cx_leaf_count(job) ? cx_leaf(job, 0) : job;
    for (size_t i = 1; i < cx_leaf_count(job); i++) {
        int verdict = (int)worst->status.verdict;
        if (clustrix_worse(verdict, (int)cx_leaf(job, i)->status.verdict) != verdict)
            worst = cx_leaf(job, i);
    }
    return worst;
}

int clustrix_job_verdict(const struct clustrix_job *job)
{
    const struct clustrix_job *worst = cx_job_worst(job);
    struct cx_buffer text = {0};
    size_t succeeded = 0;
    for (size_t i = 0; i < job->task_count; i++)
        succeeded += job->tasks[i]->status.verdict == CLUSTRIX_OK;
    if (job->task_count > 0)
        cx_buffer_printf(&text, "%zu of %zu tasks succeeded%s", succeeded, job->task_count,
                         succeeded < job->task_count ? "; " : "");
    if (job->task_count == 0 || succeeded < job->task_count)
        cx_job_explain(worst, &text);
    int code = cx_report(job->context, (int)worst->status.verdict, worst->status.reason, "%s",
                         cx_buffer_text(&text));
    cx_buffer_free(&text);
    return code;
}
