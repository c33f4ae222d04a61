/* Whether a step of this attempt failed because a node was out of reach, or never started.
 *
 * The controller takes minutes to notice a dead node, and starts jobs on it meanwhile. Their srun
 * fails, and a script that checks no status goes on to exit 0. No shepherd of ours lives on such a
 * node, so srun's words in the log are the only evidence. */
#include "shepherd/attempt.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LOG_SEARCH = 1 << 20
};

/* With their reasons, since a requeue would not cure every failed launch. */
static const char *const messages[] = {
    "error: Application launch failed: Communication connection failure",
    "error: Application launch failed: Socket timed out",
    "error: Application launch failed: Zero Bytes were transmitted",
    "error: Application launch failed: Job credential expired",
    "error: Node failure on ",
    "error: Aborting, io error and missing step on node",
    "error: Aborting, step missing and io error on node",
    "error: Aborting, can not test connection to node",
};

static bool log_has_any(const struct attempt *attempt, const char *const *texts, size_t count)
{
    struct cx_buffer log = {0};
    cJSON *start = cx_place_read(&attempt->place, attempt->place.attempt, CX_START_NOTE);
    char *path = cx_json_name(start, "reported.log.stderr");
    bool found = false;
    if (path)
        cx_file_read_tail(path, cx_json_number(start, "reported.log.stderr_offset"), LOG_SEARCH,
                          &log);
    for (size_t i = 0; log.size > 0 && i < count; i++)
        found |= memmem(log.data, log.size, texts[i], strlen(texts[i])) != NULL;
    free(path);
    cJSON_Delete(start);
    cx_buffer_free(&log);
    return found;
}

bool steps_lost_a_node(const struct attempt *attempt)
{
    /* The same where it is the controller that srun could not reach. */
    char unreached[2][128];
    snprintf(unreached[0], sizeof unreached[0], "for job %lld: Unable to contact slurm controller",
             (long long)attempt->place.job);
    snprintf(unreached[1], sizeof unreached[1], "for job %lld: Socket timed out",
             (long long)attempt->place.job);
    return log_has_any(attempt, messages, CX_COUNT(messages)) ||
           log_has_any(attempt, (const char *[]){unreached[0], unreached[1]}, 2);
}

bool steps_complained(const struct attempt *attempt)
{
    return log_has_any(attempt, (const char *[]){"srun: error: "}, 1);
}

/* Slurm starts no step once a job's end time has passed, though it ends the job only later. A job
 * that was preempted while its node failed can even start with that time behind it. */
bool steps_were_refused(const struct attempt *attempt)
{
    char text[128];
    snprintf(text, sizeof text, "Unable to create step for job %lld: Job/step already completing",
             (long long)attempt->place.job);
    return log_has_any(attempt, (const char *[]){text}, 1);
}
