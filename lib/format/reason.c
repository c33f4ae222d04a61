#include "format/reason.h"

#include <string.h>

static const char *const names[CX_REASON_SUCCESS] = {
    [CX_REASON_NONE] = "",
    [CX_REASON_INVALID] = "invalid",
    [CX_REASON_EXISTS] = "exists",
    [CX_REASON_AMBIGUOUS] = "ambiguous",
    [CX_REASON_NO_CHECKPOINT] = "no_checkpoint",
    [CX_REASON_NOT_IN_JOB] = "not_in_job",
    [CX_REASON_NOT_ENDED] = "not_ended",
    [CX_REASON_SYSTEM] = "system",
    [CX_REASON_NO_SLURM] = "no_slurm",
    [CX_REASON_NO_PLUGIN] = "no_plugin",
    [CX_REASON_UNREACHABLE] = "unreachable",
    [CX_REASON_REFUSED] = "refused",
    [CX_REASON_QUEUE_FULL] = "queue_full",
    [CX_REASON_IN_DOUBT] = "in_doubt",
    [CX_REASON_SUPERSEDED] = "superseded",
    [CX_REASON_NO_RECORD] = "no_record",
    [CX_REASON_NOT_SUBMITTED] = "not_submitted",
    [CX_REASON_NO_SUCH_JOB] = "no_such_job",
    [CX_REASON_NO_DIRECTORY] = "no_directory",
    [CX_REASON_NO_LOG] = "no_log",
    [CX_REASON_UNSIGNED] = "unsigned",
    [CX_REASON_INCOMPLETE] = "incomplete",
    [CX_REASON_UNKNOWN_KEY] = "unknown_key",
    [CX_REASON_BAD_SIGNATURE] = "bad_signature",
    [CX_REASON_MALFORMED] = "malformed",
    [CX_REASON_TOO_NEW] = "too_new",
    [CX_REASON_FOREIGN] = "foreign",
    [CX_REASON_STALE] = "stale",
    [CX_REASON_CHANGED_OUTPUT] = "changed_output",
};

enum cx_reason cx_reason_of_outcome(enum cx_outcome outcome)
{
    return (enum cx_reason)(CX_REASON_SUCCESS + (int)outcome);
}

enum cx_reason cx_reason_of_trust(enum cx_trust trust)
{
    static const enum cx_reason reasons[] = {
        [CX_TRUSTED] = CX_REASON_NONE,
        [CX_ABSENT] = CX_REASON_NO_RECORD,
        [CX_UNREADABLE] = CX_REASON_SYSTEM,
        [CX_UNSIGNED] = CX_REASON_UNSIGNED,
        [CX_MALFORMED_SIGNATURE] = CX_REASON_INCOMPLETE,
        [CX_UNKNOWN_KEY] = CX_REASON_UNKNOWN_KEY,
        [CX_CHANGED] = CX_REASON_BAD_SIGNATURE,
        [CX_MALFORMED] = CX_REASON_MALFORMED,
        [CX_TOO_NEW] = CX_REASON_TOO_NEW,
        [CX_FOREIGN] = CX_REASON_FOREIGN,
        [CX_STALE] = CX_REASON_STALE,
    };
    return reasons[trust];
}

const char *cx_reason_name(enum cx_reason reason)
{
    if (reason < CX_REASON_SUCCESS)
        return names[reason];
    return cx_outcome_name((enum cx_outcome)(reason - CX_REASON_SUCCESS));
}

enum cx_reason cx_reason_parse(const char *name)
{
    for (enum cx_reason reason = CX_REASON_NONE; name && reason <= CX_REASON_LAST; reason++)
        if (strcmp(name, cx_reason_name(reason)) == 0)
            return reason;
    return CX_REASON_NONE;
}
