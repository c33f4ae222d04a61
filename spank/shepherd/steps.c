#include "shepherd/steps.h"

#include <stdio.h>
#include <string.h>

/* With their reasons, since a requeue would not cure every failed launch. */
static const char *const lost_node[] = {
    "error: Application launch failed: Communication connection failure",
    "error: Application launch failed: Socket timed out",
    "error: Application launch failed: Zero Bytes were transmitted",
    "error: Application launch failed: Job credential expired",
    "error: Node failure on ",
    "error: Aborting, io error and missing step on node",
    "error: Aborting, step missing and io error on node",
    "error: Aborting, can not test connection to node",
};

/* These follow "for job N: ". */
static const char *const lost_controller[] = {
    "Unable to contact slurm controller",
    "Socket timed out",
    "Zero Bytes were transmitted",
};

static bool says(const struct cx_buffer *log, const char *text)
{
    return log->size > 0 && memmem(log->data, log->size, text, strlen(text));
}

static bool says_of_job(const struct cx_buffer *log, const char *what, int64_t job, const char *why)
{
    char text[128];
    snprintf(text, sizeof text, "%sfor job %lld: %s", what, (long long)job, why);
    return says(log, text);
}

struct step_trouble steps_judge(const struct cx_buffer *log, int64_t job)
{
    struct step_trouble trouble = {
        .any = says(log, "srun: error: "),
        /* Slurm starts no step once a job's end time has passed, though it ends the job only later.
         * A job that was preempted while its node failed can even start with that time behind it.
         */
        .refused = says_of_job(log, "Unable to create step ", job, "Job/step already completing"),
    };
    for (size_t i = 0; i < CX_COUNT(lost_node); i++)
        trouble.lost_host |= says(log, lost_node[i]);
    for (size_t i = 0; i < CX_COUNT(lost_controller); i++)
        trouble.lost_host |= says_of_job(log, "", job, lost_controller[i]);
    return trouble;
}
