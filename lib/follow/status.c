#include "follow/status.h"

/* Seconds to wait for a record that nothing speaks for. */
enum {
    SHORT_GRACE = 5
};

static struct cx_status alive(enum clustrix_state state, bool needs_slurm)
{
    return (struct cx_status){state, CLUSTRIX_NOT_ENDED, CX_REASON_NOT_ENDED, needs_slurm};
}

static struct cx_status lost(enum clustrix_code verdict, enum cx_reason reason)
{
    return (struct cx_status){CLUSTRIX_STATE_LOST, verdict, reason, false};
}

static struct cx_status without_record(enum cx_trust trust)
{
    return lost(trust == CX_ABSENT       ? CLUSTRIX_MISSING
                : trust == CX_UNREADABLE ? CLUSTRIX_SYSTEM
                                         : CLUSTRIX_UNTRUSTED,
                cx_reason_of_trust(trust));
}

static struct cx_status by_record(const struct cx_files *files)
{
    if (files->damage == CLUSTRIX_UNTRUSTED)
        return lost(CLUSTRIX_UNTRUSTED, CX_REASON_CHANGED_OUTPUT);
    bool success = files->outcome == CX_OUTCOME_SUCCESS;
    struct cx_status status = {success ? CLUSTRIX_STATE_SUCCEEDED : CLUSTRIX_STATE_FAILED,
                               success ? CLUSTRIX_OK : CLUSTRIX_FAILED,
                               cx_reason_of_outcome(files->outcome), false};
    if (files->damage) {
        status.verdict = CLUSTRIX_SYSTEM;
        status.reason = CX_REASON_SYSTEM;
    }
    return status;
}

/* For how many seconds after the job's end the file system may still come up with a record. */
static int64_t grace_for(const struct cx_files *files, const struct cx_slurm *slurm,
                         const struct cx_circumstances *circumstances)
{
    int64_t grace = circumstances->grace;
    switch (files->trust) {
    case CX_ABSENT:
        break;
    case CX_UNREADABLE:
    case CX_UNSIGNED:
    case CX_MALFORMED_SIGNATURE:
    case CX_CHANGED:
    case CX_STALE:
        return circumstances->manner == CX_PATIENT ? grace : 0;
    default:
        return 0;
    }
    bool unwritten =
        slurm->state == CX_STATE_NODE_FAIL || (slurm->state != CX_STATE_NONE && !slurm->ran);
    if (slurm->answer == CX_POLLED_ABSENT || unwritten)
        return 0;
    bool expected =
        files->attempt >= 0 || (circumstances->is_clustrix && slurm->state == CX_STATE_COMPLETED);
    return expected || grace < SHORT_GRACE ? grace : SHORT_GRACE;
}

struct cx_status cx_status_decide(const struct cx_files *files, const struct cx_slurm *slurm,
                                  const struct cx_circumstances *circumstances)
{
    bool trusted = files->trust == CX_TRUSTED;
    bool strict = circumstances->manner == CX_STRICT;
    if (trusted && files->outcome == CX_OUTCOME_SUCCESS)
        return by_record(files);
    if (strict && !trusted && files->trust != CX_ABSENT && files->trust != CX_STALE)
        return without_record(files->trust);

    bool begun = files->trust != CX_ABSENT || files->attempt >= 0;
    if (circumstances->submitted == CX_SUBMITTING && !begun)
        return alive(CLUSTRIX_STATE_PENDING, false);
    if (circumstances->submitted == CX_NOT_SUBMITTED && !begun)
        return lost(CLUSTRIX_MISSING, CX_REASON_NOT_SUBMITTED);
    if (slurm->answer == CX_POLLED_UNASKED)
        return alive(begun ? CLUSTRIX_STATE_RUNNING : CLUSTRIX_STATE_PENDING, true);
    if (trusted && cx_job_state_is_parked(slurm->state))
        return by_record(files);
    if (slurm->answer == CX_POLLED_PENDING)
        return alive(CLUSTRIX_STATE_PENDING, slurm->ending);
    if (slurm->answer == CX_POLLED_RUNNING)
        return alive(CLUSTRIX_STATE_RUNNING, slurm->ending || files->trust != CX_ABSENT);
    if (trusted)
        return by_record(files);

    int64_t grace = strict ? 0 : grace_for(files, slurm, circumstances);
    int64_t ended = slurm->ended >= 0 ? slurm->ended : files->changed;
    /* A date in the future comes from a wrong clock, and must not make the wait endless. */
    if (grace > 0 && circumstances->now < ended + grace && ended < circumstances->now + grace)
        return alive(begun || slurm->ran ? CLUSTRIX_STATE_RUNNING : CLUSTRIX_STATE_PENDING, false);
    return without_record(files->trust);
}
