#include "slurm/messages.h"

#include "base/error.h"

#include <fnmatch.h>
#include <stdio.h>

#define LAUNCH_FAILED "error: Application launch failed: "
#define STEP_FAILED "error: Unable to * for job *: "

/* Patterns for fnmatch(), of which the first that is found anywhere in the text counts. */
static const struct {
    enum cx_speaker speaker;
    enum cx_meaning meaning;
    const char *pattern;
} messages[] = {
    {CX_BY_COMMAND, CX_MEANS_NO_PLUGIN, "option ['`]--clustrix-show'"},
    {CX_BY_COMMAND, CX_MEANS_NO_SLURM, "Could not establish a configuration source"},
    {CX_BY_COMMAND, CX_MEANS_NO_SLURM, "Unable to process configuration file"},
    {CX_BY_COMMAND, CX_MEANS_NOT_SENT, "(connect failure)"},
    {CX_BY_COMMAND, CX_MEANS_NO_REPLY, "Unable to contact slurm controller"},
    {CX_BY_COMMAND, CX_MEANS_NO_REPLY, "Socket timed out"},
    {CX_BY_COMMAND, CX_MEANS_NO_REPLY, "Zero Bytes were transmitted"},
    {CX_BY_COMMAND, CX_MEANS_NO_REPLY, "Connection refused"},
    {CX_BY_COMMAND, CX_MEANS_NO_REPLY, "Connection reset"},
    {CX_BY_COMMAND, CX_MEANS_NO_REPLY, "Connection timed out"},
    {CX_BY_COMMAND, CX_MEANS_NO_REPLY, "Communication connection failure"},
    {CX_BY_COMMAND, CX_MEANS_NO_REPLY, "Transport endpoint is not connected"},
    {CX_BY_COMMAND, CX_MEANS_NO_REPLY, "Message send failure"},
    {CX_BY_COMMAND, CX_MEANS_NO_REPLY, "Message receive failure"},
    {CX_BY_COMMAND, CX_MEANS_NO_REPLY, "Unexpected message received"},
    {CX_BY_COMMAND, CX_MEANS_NO_REPLY, "Unexpected missing socket error"},
    {CX_BY_COMMAND, CX_MEANS_NO_REPLY, "in standby mode"},
    {CX_BY_COMMAND, CX_MEANS_RETRYING, "sleeping and retrying"},
    /* Slurm names the limit: AssocMaxSubmitJobLimit, QOSGrpSubmitJobsLimit, ... */
    {CX_BY_COMMAND, CX_MEANS_QUEUE_FULL, "MaxSubmitJob"},
    {CX_BY_COMMAND, CX_MEANS_QUEUE_FULL, "GrpSubmitJob"},
    {CX_BY_COMMAND, CX_MEANS_QUEUE_FULL, "Resource temporarily unavailable"},
    {CX_BY_COMMAND, CX_MEANS_NO_SUCH_JOB, "Invalid job id"},
    {CX_BY_COMMAND, CX_MEANS_ERROR, "error:"},

    /* With their reasons, since a requeue would not cure every failed launch. */
    {CX_BY_SRUN, CX_MEANS_LOST_HOST, LAUNCH_FAILED "Communication connection failure"},
    {CX_BY_SRUN, CX_MEANS_LOST_HOST, LAUNCH_FAILED "Socket timed out"},
    {CX_BY_SRUN, CX_MEANS_LOST_HOST, LAUNCH_FAILED "Zero Bytes were transmitted"},
    {CX_BY_SRUN, CX_MEANS_LOST_HOST, LAUNCH_FAILED "Job credential expired"},
    {CX_BY_SRUN, CX_MEANS_LOST_HOST, "error: Node failure on "},
    {CX_BY_SRUN, CX_MEANS_LOST_HOST, "error: Aborting, io error and missing step on node"},
    {CX_BY_SRUN, CX_MEANS_LOST_HOST, "error: Aborting, step missing and io error on node"},
    {CX_BY_SRUN, CX_MEANS_LOST_HOST, "error: Aborting, can not test connection to node"},
    {CX_BY_SRUN, CX_MEANS_LOST_CONTROLLER, STEP_FAILED "Unable to contact slurm controller"},
    {CX_BY_SRUN, CX_MEANS_LOST_CONTROLLER, STEP_FAILED "Socket timed out"},
    {CX_BY_SRUN, CX_MEANS_LOST_CONTROLLER, STEP_FAILED "Zero Bytes were transmitted"},
    {CX_BY_SRUN, CX_MEANS_STEP_REFUSED, STEP_FAILED "Job/step already completing"},
    {CX_BY_SRUN, CX_MEANS_STEP_OOM, "error: *: task*: Out Of Memory"},
};

enum cx_meaning cx_slurm_meaning(enum cx_speaker speaker, const char *text)
{
    for (size_t i = 0; i < CX_COUNT(messages); i++) {
        char anywhere[128];
        if (messages[i].speaker != speaker)
            continue;
        snprintf(anywhere, sizeof anywhere, "*%s*", messages[i].pattern);
        if (fnmatch(anywhere, text, 0) == 0)
            return messages[i].meaning;
    }
    return CX_MEANS_NOTHING;
}
