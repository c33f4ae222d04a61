#include "notary/notary.h"

#include "base/duration.h"
#include "node/helper.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

enum {
    PAUSE_MS = 2000
};

/* Returns the exit status of the last try, and what that one printed. */
static int call(const char *verb, int64_t job, int64_t deadline, struct cx_buffer *said)
{
    while (cx_monotonic_ms() < deadline) {
        struct cx_helper rpc;
        int status = -1;
        cx_buffer_free(said);
        if (cx_rpc_start(&rpc, getenv("SLURM_CONF"), verb, job, NULL) == 0)
            status = cx_helper_finish(&rpc, deadline - cx_monotonic_ms(), said);
        if (status >= 0 && WIFEXITED(status) && WEXITSTATUS(status) != CX_RPC_UNREACHABLE)
            return WEXITSTATUS(status);
        if (cx_monotonic_ms() + PAUSE_MS >= deadline)
            break;
        cx_sleep_ms(cx_jitter(PAUSE_MS));
    }
    return CX_RPC_UNREACHABLE;
}

struct cx_answer controller_query(int64_t job, int64_t attempt, int64_t deadline)
{
    struct cx_buffer said = {0};
    bool answered = call("query", job, deadline, &said) == CX_RPC_DONE;
    struct cx_answer answer = cx_answer_parse(answered ? cx_buffer_text(&said) : "", attempt);
    cx_buffer_free(&said);
    return answer;
}

void controller_requeue(struct hearing *hearing, int64_t job, int64_t attempt, int64_t deadline)
{
    struct cx_buffer said = {0};
    bool was_left_alone = hearing->slurm.state == CX_SLURM_RUNNING && !hearing->slurm.preempted;
    int result = call("requeue", job, deadline, &said);
    hearing->asked = true;
    if (result != CX_RPC_DONE)
        snprintf(hearing->refusal, sizeof hearing->refusal, "%s", cx_buffer_text(&said));
    cx_buffer_free(&said);

    /* Slurm also answers "done" for a job that was cancelled a moment ago, and does nothing. */
    hearing->slurm = controller_query(job, attempt, deadline);
    if (result == CX_RPC_DONE && hearing->slurm.state == CX_SLURM_UNREACHABLE)
        hearing->slurm.state = CX_SLURM_PENDING;
    /* Once the job is pending, an earlier run's PreemptTime looks like this one's. */
    if (result == CX_RPC_DONE && was_left_alone)
        hearing->slurm.preempted = false;
}
