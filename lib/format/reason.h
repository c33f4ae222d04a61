/* The reasons of errors and verdicts, whose words clustrix_reason() and `status --json` give. */
#ifndef CX_FORMAT_REASON_H
#define CX_FORMAT_REASON_H

#include "format/record.h"

enum cx_reason {
    CX_REASON_NONE,
    CX_REASON_INVALID,
    CX_REASON_EXISTS,
    CX_REASON_AMBIGUOUS,
    CX_REASON_NO_CHECKPOINT,
    CX_REASON_NOT_IN_JOB,
    CX_REASON_NOT_ENDED,
    CX_REASON_SYSTEM,
    CX_REASON_NO_SLURM,
    CX_REASON_NO_PLUGIN,
    CX_REASON_UNREACHABLE,
    CX_REASON_REFUSED,
    CX_REASON_QUEUE_FULL,
    CX_REASON_IN_DOUBT,
    CX_REASON_SUPERSEDED,
    CX_REASON_NO_RECORD,
    CX_REASON_NOT_SUBMITTED,
    CX_REASON_NO_SUCH_JOB,
    CX_REASON_NO_DIRECTORY,
    CX_REASON_NO_LOG,
    CX_REASON_UNSIGNED,
    CX_REASON_INCOMPLETE,
    CX_REASON_UNKNOWN_KEY,
    CX_REASON_BAD_SIGNATURE,
    CX_REASON_MALFORMED,
    CX_REASON_TOO_NEW,
    CX_REASON_FOREIGN,
    CX_REASON_STALE,
    CX_REASON_CHANGED_OUTPUT,

    /* From here on, each outcome of a record is a reason. */
    CX_REASON_SUCCESS,
    CX_REASON_FAILED = CX_REASON_SUCCESS + CX_OUTCOME_FAILED,
    CX_REASON_LAST = CX_REASON_SUCCESS + CX_OUTCOME_UNKNOWN,
};

enum cx_reason cx_reason_of_outcome(enum cx_outcome outcome);

/* For a record that is not trusted. */
enum cx_reason cx_reason_of_trust(enum cx_trust trust);

const char *cx_reason_name(enum cx_reason reason);

/* CX_REASON_NONE for NULL and for any other word. */
enum cx_reason cx_reason_parse(const char *name);

#endif
