#include "node/answer.h"

#include "base/file.h"
#include "format/fields.h"
#include "node/launch.h"

#include <stdio.h>
#include <string.h>

static const char *const names[] = {
    [CX_SLURM_UNASKED] = NULL,          [CX_SLURM_UNREACHABLE] = "unreachable",
    [CX_SLURM_RUNNING] = "running",     [CX_SLURM_PENDING] = "pending",
    [CX_SLURM_CANCELLED] = "cancelled", [CX_SLURM_TIMEOUT] = "timeout",
    [CX_SLURM_PREEMPTED] = "preempted", [CX_SLURM_NODE_FAILURE] = "node_failure",
    [CX_SLURM_ENDED] = "ended",
};

int cx_rpc_start(struct cx_helper *rpc, const char *slurm_conf, const char *verb, int64_t job,
                 const char *nodes)
{
    char id[24];
    char variable[PATH_MAX];
    snprintf(id, sizeof id, "%lld", (long long)job);
    cx_path(variable, "SLURM_CONF=%s", slurm_conf ? slurm_conf : "");
    char program[] = CX_RPC;
    char *argv[] = {program, (char *)verb, id, (char *)nodes, NULL};
    return cx_helper_start(rpc, argv, (char *[]){slurm_conf ? variable : NULL, NULL}, -1, -1);
}

const char *cx_slurm_state_name(enum cx_slurm_state state)
{
    return names[state];
}

/* Slurm keeps the PreemptTime of a job whose node went down while the job was being requeued. If
 * the next run has the old end time too, Slurm soon preempts it again. But backfill sets a new end,
 * and the job then has its whole time. */
bool cx_preemption_applies(const struct cx_answer *answer, int64_t start, int64_t preempt_time)
{
    if (preempt_time == 0)
        return false;
    if (answer->state == CX_SLURM_PENDING || answer->end <= start)
        return true;
    if (preempt_time != start)
        return preempt_time > start;
    return answer->end - start < (answer->limit < 0 ? CX_UNLIMITED : answer->limit);
}

void cx_answer_format(const struct cx_answer *answer, struct cx_buffer *out)
{
    cx_fields_put(out, "state", names[answer->state]);
    cx_fields_put_number(out, "preempted", answer->preempted);
    cx_fields_put_number(out, "node_down", answer->node_down);
    cx_fields_put_number(out, "restarts", answer->restarts);
    cx_fields_put_number(out, "end", answer->end);
    cx_fields_put_number(out, "limit", answer->limit);
}

struct cx_answer cx_answer_parse(const char *text, int64_t attempt)
{
    struct cx_list fields = {0};
    const char *state =
        cx_fields_parse(text, &fields) == 0 ? cx_fields_get(&fields, "state") : NULL;
    struct cx_answer answer = {
        .state = CX_SLURM_UNREACHABLE,
        .preempted = cx_fields_number(&fields, "preempted") == 1,
        .node_down = cx_fields_number(&fields, "node_down") == 1,
        .restarts = cx_fields_number(&fields, "restarts"),
        .end = cx_fields_number(&fields, "end"),
        .limit = cx_fields_number(&fields, "limit"),
    };
    for (size_t i = CX_SLURM_RUNNING; state && i < CX_COUNT(names); i++)
        if (strcmp(state, names[i]) == 0)
            answer.state = (enum cx_slurm_state)i;
    cx_list_free(&fields);
    if (answer.state == CX_SLURM_RUNNING && answer.restarts > attempt)
        return (struct cx_answer){.state = CX_SLURM_PENDING, .superseded = true, .limit = -1};
    return answer;
}
