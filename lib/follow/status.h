/* What a job's files and Slurm say, and the state that follows from it. */
#ifndef CX_FOLLOW_STATUS_H
#define CX_FOLLOW_STATUS_H

#include "clustrix.h"

#include "format/reason.h"
#include "slurm/states.h"

struct cx_files {
    bool scanned;
    enum cx_trust trust; /* of the deciding record */
    enum cx_outcome outcome;
    int attempt;   /* the latest; -1 if none has started */
    int exit_code; /* these two of a trusted record */
    int exit_signal;
    int64_t runner;    /* the job id that started in the directory, or -1 */
    int64_t changed;   /* when it ended by its record, or else when it last left a trace */
    int damage;        /* the code of a failed check of value and outputs, or 0 */
    char *explanation; /* what is wrong with the record or an output, or a failure's message */
    char *error_type;
};

enum cx_polled {
    CX_POLLED_UNASKED,
    CX_POLLED_ABSENT, /* there is none on this machine */
    CX_POLLED_FORGOT,
    CX_POLLED_PENDING,
    CX_POLLED_RUNNING,
    CX_POLLED_ENDED,
};

struct cx_slurm {
    enum cx_polled answer;
    bool silent; /* the last question got no answer, so the rest is older */
    bool ran;    /* it had nodes */
    bool ending; /* it was cancelled, or is completing, so the next answer may be its end */
    int64_t own_id;
    bool accounted; /* sacct has been asked */
    int64_t ended;  /* or when it was last seen alive; or -1 */
    enum cx_job_state state;
    char word[24]; /* for that state */
};

enum cx_submitted {
    CX_SUBMITTED,
    CX_SUBMITTING, /* perhaps, or soon */
    CX_NOT_SUBMITTED,
};

enum cx_manner {
    CX_GLANCE,  /* a missing record may yet appear */
    CX_PATIENT, /* and one that does not verify may not be all there yet */
    CX_STRICT,  /* what is there now counts, and outputs are checked too */
};

struct cx_circumstances {
    enum cx_submitted submitted;
    bool is_clustrix; /* known to have been submitted with --clustrix */
    enum cx_manner manner;
    int64_t now;
    int64_t grace; /* seconds */
};

struct cx_status {
    enum clustrix_state state;
    enum clustrix_code verdict;
    enum cx_reason reason;
    bool needs_slurm; /* only Slurm's word is missing for it to count as ended */
};

struct cx_status cx_status_decide(const struct cx_files *files, const struct cx_slurm *slurm,
                                  const struct cx_circumstances *circumstances);

static inline bool cx_state_has_ended(int state)
{
    return state >= CLUSTRIX_STATE_SUCCEEDED;
}

static inline bool cx_slurm_is_live(const struct cx_slurm *slurm)
{
    return slurm->answer == CX_POLLED_PENDING || slurm->answer == CX_POLLED_RUNNING;
}

#endif
