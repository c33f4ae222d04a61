#include "shepherd/limit.h"

#include "base/duration.h"
#include "format/spec.h"
#include "support/launch.h"

#include <stdio.h>
#include <unistd.h>

enum {
    FIRST_MS = 2000,
    FIRST_RETRY_MS = 2000,
    PERIOD_MS = 400000, /* less its jitter, at least five minutes */
    RPC_MS = 30000,
    CHECK_MS = 2500,
};

static int start_rpc(struct limit *limit, struct cx_helper *rpc, const char *verb, enum helper role)
{
    char id[24];
    snprintf(id, sizeof id, "%lld", (long long)limit->job);
    if (cx_helper_start(rpc, (char *[]){CX_RPC, (char *)verb, id, NULL}, environ, -1, -1) < 0)
        return -1;
    limit->family->helpers[role] = rpc->pid;
    return 0;
}

void limit_begin(struct limit *limit)
{
    limit->slurm = (struct cx_answer){.limit = -1};
    limit->asked_at = cx_wall_ms();
    limit->wanted_at = limit->asked_at + FIRST_MS;
    limit->period_ms = FIRST_RETRY_MS;
}

struct schedule limit_schedule(const struct limit *limit, int64_t warned_at)
{
    const struct cx_answer *slurm = &limit->slurm;
    /* In its grace time a job's end is Slurm's to enforce, and its requeue Slurm's to decide. */
    bool limited = slurm->state == CX_SLURM_RUNNING && slurm->limit > 0 && !slurm->preempted;
    return schedule_make(limited ? slurm->end * 1000 : NEVER,
                         cx_spec_lead(limit->warn, limit->site_warn, slurm->limit) * 1000,
                         warned_at);
}

static int64_t next_query(const struct limit *limit, int64_t warned_at)
{
    struct schedule schedule = limit_schedule(limit, warned_at);
    if (limit->wanted_at != NEVER)
        return limit->wanted_at;
    return schedule_next_query(&schedule, limit->asked_at, limit->period_ms);
}

static void hear(struct limit *limit, const char *text)
{
    struct cx_answer answer = cx_answer_parse(text, limit->attempt);
    if (answer.state != CX_SLURM_UNREACHABLE) {
        limit->slurm = answer;
        limit->answered_at = limit->asked_at;
    }
    limit->heard_at = limit->asked_at;
    bool never_heard = limit->slurm.state == CX_SLURM_UNASKED;
    limit->period_ms = cx_jitter(never_heard && limit->period_ms < PERIOD_MS / 8
                                     ? 2 * limit->period_ms
                                     : PERIOD_MS / (never_heard ? 8 : 1));
}

void limit_update(struct limit *limit, int64_t warned_at)
{
    int64_t now = cx_wall_ms();
    if (limit->rpc.pid && limit->family->helpers[HELPER_QUERY] == 0) {
        struct cx_buffer said = {0};
        cx_helper_collect(&limit->rpc, &said);
        hear(limit, cx_buffer_text(&said));
        cx_buffer_free(&said);
    }
    if (limit->rpc.pid && now > limit->asked_at + RPC_MS)
        family_dismiss(limit->family, HELPER_QUERY);
    if (limit->rpc.pid || now < next_query(limit, warned_at))
        return;
    limit->asked_at = now;
    limit->wanted_at = NEVER;
    if (start_rpc(limit, &limit->rpc, "query", HELPER_QUERY) < 0)
        hear(limit, "");
}

int64_t limit_ask(struct limit *limit)
{
    limit->wanted_at = cx_wall_ms();
    return limit->wanted_at;
}

bool limit_knows(const struct limit *limit, int64_t moment, int64_t patience_ms)
{
    return (limit->heard_at >= moment && limit->wanted_at > moment) ||
           cx_wall_ms() > moment + patience_ms;
}

bool limit_has_come(const struct limit *limit, int64_t moment)
{
    int64_t now = cx_wall_ms();
    return now >= moment && (!limit->rpc.pid || now > limit->asked_at + CHECK_MS);
}

int64_t limit_next_event(const struct limit *limit, int64_t warned_at)
{
    int64_t now = cx_wall_ms();
    struct schedule schedule = limit_schedule(limit, warned_at);
    int64_t next = limit->rpc.pid ? now + 250 : next_query(limit, warned_at);
    if (schedule.warn_at > now && schedule.warn_at < next)
        next = schedule.warn_at;
    return schedule.give_up_at > now && schedule.give_up_at < next ? schedule.give_up_at : next;
}

void limit_ring(struct limit *limit)
{
    struct cx_helper rpc;
    if (!limit->family->helpers[HELPER_RING] && start_rpc(limit, &rpc, "ring", HELPER_RING) == 0)
        cx_helper_collect(&rpc, NULL);
}
