/* clustrix-rpc query|requeue|wake JOBID [NODES]
 *
 * The only part of clustrix that links libslurm, and so the one place where Slurm's releases
 * differ. It is a program of its own because libslurm is large, blocks while the controller is
 * down, and exits on errors. */

/* From 26.05 on, this keeps the calls that take a job id as an integer. */
#define SLURM_BACKWARD_COMPAT

#include "base/duration.h"
#include "base/number.h"
#include "format/workdir.h"
#include "node/answer.h"

#include <errno.h>
#include <signal.h>
#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>
#include <stdio.h>
#include <string.h>

enum {
    SIBLING_LOOKS = 16,
    SIBLING_LOOK_MS = 500
};

static uint32_t id_of(const slurm_job_info_t *job)
{
#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(26, 5, 0)
    return job->step_id.job_id;
#else
    return job->job_id;
#endif
}

static enum cx_slurm_state state_of(const slurm_job_info_t *job)
{
    switch (job->job_state & JOB_STATE_BASE) {
    case JOB_RUNNING:
    case JOB_SUSPENDED:
        return CX_SLURM_RUNNING;
    case JOB_PENDING:
        return CX_SLURM_PENDING;
    case JOB_CANCELLED:
        return CX_SLURM_CANCELLED;
    case JOB_TIMEOUT:
    case JOB_DEADLINE:
        return CX_SLURM_TIMEOUT;
    case JOB_PREEMPTED:
        return CX_SLURM_PREEMPTED;
    case JOB_NODE_FAIL:
        return CX_SLURM_NODE_FAILURE;
    default:
        return CX_SLURM_ENDED;
    }
}

/* Prints why a call failed, and tells a refusal from what is worth another try. */
static int report_failure(void)
{
    int number = errno;
    printf("%s", slurm_strerror(number));
    bool refused = number == ESLURM_DISABLED || number == ESLURM_ACCESS_DENIED ||
                   number == ESLURM_INVALID_JOB_ID || number == ESLURM_JOB_PENDING ||
                   number == ESLURM_BATCH_ONLY || number == ESLURM_NOT_SUPPORTED ||
                   number == ESLURM_ALREADY_DONE;
    return refused ? CX_RPC_REFUSED : CX_RPC_UNREACHABLE;
}

/* The controller shows a requeue after a node's failure like any other. */
static bool any_is_down(const char *names)
{
    node_info_msg_t *reply = NULL;
    bool found = false;
    void *nodes = slurm_hostlist_create(names); /* its type differs between releases */
    if (!nodes)
        return false;
    if (slurm_load_node(0, &reply, SHOW_ALL | SHOW_LOCAL) == SLURM_SUCCESS) {
        for (uint32_t i = 0; i < reply->record_count; i++) {
            const node_info_t *node = &reply->node_array[i];
            found |= node->name && (node->node_state & NODE_STATE_BASE) == NODE_STATE_DOWN &&
                     slurm_hostlist_find(nodes, node->name) >= 0;
        }
        slurm_free_node_info_msg(reply);
    }
    slurm_hostlist_destroy(nodes);
    return found;
}

static bool is_revoked(const slurm_job_info_t *job)
{
    return job->job_state & JOB_REVOKED;
}

/* The id of an array's last task is also the array's, and brings all of its tasks. In a federation
 * each cluster may have a copy. The one that ran a requeued job shows it as cancelled, so that with
 * the most restarts counts. */
static const slurm_job_info_t *choose_copy(const job_info_msg_t *reply, uint32_t id)
{
    const slurm_job_info_t *best = NULL;
    for (uint32_t i = 0; reply && i < reply->record_count; i++) {
        const slurm_job_info_t *job = &reply->job_array[i];
        if (id_of(job) != id)
            continue;
        bool is_better_copy = best && job->restart_cnt == best->restart_cnt && !is_revoked(job) &&
                              (is_revoked(best) || state_of(job) == CX_SLURM_RUNNING);
        if (!best || job->restart_cnt > best->restart_cnt || is_better_copy)
            best = job;
    }
    return best;
}

static struct cx_answer answer_of(const job_info_msg_t *reply, const slurm_job_info_t *job)
{
    bool limited = job->time_limit != INFINITE && job->time_limit != NO_VAL;
    struct cx_answer answer = {
        .state = state_of(job),
        .restarts = job->restart_cnt,
        .end = job->end_time,
        .limit = limited ? (int64_t)job->time_limit * 60 : -1,
    };
    for (uint32_t i = 0; i < reply->record_count; i++) {
        const slurm_job_info_t *copy = &reply->job_array[i];
        if (id_of(copy) == id_of(job) && (copy == job || answer.state == CX_SLURM_PENDING))
            answer.preempted |=
                cx_preemption_applies(&answer, copy->start_time, copy->preempt_time);
    }
    return answer;
}

static int query(uint32_t id, const char *nodes)
{
    job_info_msg_t *reply = NULL;
    struct cx_answer answer = {.state = CX_SLURM_ENDED, .limit = -1};
    /* Without SHOW_LOCAL, libslurm first asks whether there is a federation. */
    uint16_t reach = cx_id_is_federated(id) ? SHOW_FEDERATION | SHOW_SIBLING : SHOW_LOCAL;
    if (slurm_load_job(&reply, id, SHOW_ALL | reach) != SLURM_SUCCESS &&
        errno != ESLURM_INVALID_JOB_ID)
        return report_failure();
    const slurm_job_info_t *job = choose_copy(reply, id);
    if (job)
        answer = answer_of(reply, job);
    /* Only the origin has answered, which does not know how the job fares on another cluster. */
    bool is_unheard = job && is_revoked(job) && reply->record_count == 1;
    slurm_free_job_info_msg(reply);
    if (is_unheard)
        return CX_RPC_UNREACHABLE;
    if (nodes && answer.state == CX_SLURM_PENDING && !answer.preempted)
        answer.node_down = any_is_down(nodes);
    struct cx_buffer text = {0};
    cx_answer_format(&answer, &text);
    fputs(cx_buffer_text(&text), stdout);
    cx_buffer_free(&text);
    return CX_RPC_DONE;
}

static bool runs_here_for_sibling(uint32_t id)
{
    job_info_msg_t *reply = NULL;
    if (!cx_id_is_federated(id) ||
        slurm_load_job(&reply, id, SHOW_ALL | SHOW_LOCAL) != SLURM_SUCCESS)
        return false;
    const slurm_job_info_t *job = choose_copy(reply, id);
    bool runs = job && state_of(job) == CX_SLURM_RUNNING && job->cluster && job->fed_origin_str &&
                strcmp(job->cluster, job->fed_origin_str) != 0;
    slurm_free_job_info_msg(reply);
    return runs;
}

/* By number, since the same id as a string would mean a whole array. JOB_RUNNING keeps it from
 * reviving a job that was cancelled meanwhile. But the request goes to the job's origin, where a
 * job that another cluster runs is pending; and the origin tells that cluster only a moment later.
 */
static int requeue(uint32_t id, const char *nodes)
{
    (void)nodes;
    bool is_for_sibling = runs_here_for_sibling(id);
    if (slurm_requeue(id, is_for_sibling ? 0 : JOB_RUNNING) != SLURM_SUCCESS)
        return report_failure();
    for (int i = 0; is_for_sibling && i < SIBLING_LOOKS && runs_here_for_sibling(id); i++)
        cx_sleep_ms(SIBLING_LOOK_MS);
    return CX_RPC_DONE;
}

/* Wakes the shepherds of the job's tasks. URG is ignored by default, so it is harmless even where
 * Slurm sends it to every process of a step. */
static int wake(uint32_t id, const char *nodes)
{
    (void)nodes;
    return slurm_kill_job(id, SIGURG, KILL_STEPS_ONLY) == SLURM_SUCCESS ? CX_RPC_DONE
                                                                        : report_failure();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(uint32_t id, const char *nodes);
    } verbs[] = {{"query", query}, {"requeue", requeue}, {"wake", wake}};

    int64_t id = argc == 3 || argc == 4 ? cx_number(argv[2], UINT32_MAX) : -1;
    for (size_t i = 0; id > 0 && i < CX_COUNT(verbs); i++) {
        if (strcmp(argv[1], verbs[i].name) == 0) {
            slurm_init(NULL);
            return verbs[i].run((uint32_t)id, argv[3]);
        }
    }
    fputs("usage: clustrix-rpc query|requeue|wake JOBID [NODES]\n", stderr);
    return CX_RPC_REFUSED;
}
