/* What the controller says of a job, as clustrix-rpc prints it. */
#ifndef CX_ANSWER_H
#define CX_ANSWER_H

#include "base/buffer.h"
#include "node/helper.h"

#include <stdint.h>

enum cx_slurm_state {
    CX_SLURM_UNASKED,
    CX_SLURM_UNREACHABLE,
    CX_SLURM_RUNNING, /* or suspended */
    CX_SLURM_PENDING, /* requeued */
    CX_SLURM_CANCELLED,
    CX_SLURM_TIMEOUT,
    CX_SLURM_PREEMPTED,
    CX_SLURM_NODE_FAILURE,
    CX_SLURM_ENDED, /* in any other way, or forgotten */
};

enum {
    CX_UNLIMITED = 365 * 24 * 60 * 60 /* how far off Slurm puts the end of a job with no limit */
};

/* Exit statuses of clustrix-rpc. */
enum {
    CX_RPC_DONE,
    CX_RPC_UNREACHABLE,
    CX_RPC_REFUSED
};

struct cx_answer {
    enum cx_slurm_state state;
    bool preempted;  /* in its grace time, or requeued for it */
    bool node_down;  /* it no longer runs, and one of its nodes is down */
    bool superseded; /* a later attempt has started; `state` is then PENDING */
    int64_t restarts;
    int64_t end;   /* seconds since 1970 */
    int64_t limit; /* seconds; -1 for none */
};

/* Starts clustrix-rpc with nothing of the job's environment, where a stale SLURM_JWT or SLURM_CONF
 * would keep it from the controller. `slurm_conf` and `nodes` may be NULL. */
int cx_rpc_start(struct cx_helper *rpc, const char *slurm_conf, const char *verb, int64_t job,
                 const char *nodes);

const char *cx_slurm_state_name(enum cx_slurm_state state);

/* Whether Slurm's PreemptTime is about the job's present run, which began at `start`. */
bool cx_preemption_applies(const struct cx_answer *answer, int64_t start, int64_t preempt_time);

void cx_answer_format(const struct cx_answer *answer, struct cx_buffer *out);

/* As attempt number `attempt` must understand it. What cannot be read is UNREACHABLE. */
struct cx_answer cx_answer_parse(const char *text, int64_t attempt);

#endif
