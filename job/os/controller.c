#include "os/controller.h"

#include "base/duration.h"
#include "format/spec.h"
#include "node/launch.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    FIRST_MS = 2000,
    FIRST_RETRY_MS = 2000,
    PERIOD_MS = 400000, /* less its jitter, at least five minutes */
    RPC_MS = 30000,
    CHECK_MS = 2500,
    POLL_MS = 250,
};

static int start_rpc(struct controller *controller, struct cx_helper *rpc, const char *verb,
                     enum helper role)
{
    char id[24];
    snprintf(id, sizeof id, "%lld", (long long)controller->job);
    char program[] = CX_RPC;
    char *argv[] = {program, (char *)verb, id, getenv("SLURM_JOB_NODELIST"), NULL};
    if (cx_helper_start(rpc, argv, environ, -1, -1) < 0)
        return -1;
    controller->children->helpers[role] = rpc->pid;
    return 0;
}

static void derive_times(struct controller *controller)
{
    struct controller_view *view = &controller->view;
    const struct cx_answer *answer = &view->answer;
    /* In its grace time a job's end is Slurm's to enforce, and its requeue Slurm's to decide. */
    bool limited = answer->state == CX_SLURM_RUNNING && answer->limit > 0 && !answer->preempted;
    view->grace_end_at = cx_monotonic_ms() + answer->end * 1000 - cx_wall_ms();
    view->end_at = limited ? view->grace_end_at : NEVER;
    view->lead_ms = cx_spec_lead(controller->warn, controller->site_warn, answer->limit) * 1000;
}

void controller_begin(struct controller *controller)
{
    controller->view = (struct controller_view){.answer.limit = -1};
    derive_times(controller);
    controller->asked_at = cx_monotonic_ms();
    controller->wanted_at = controller->asked_at + FIRST_MS;
    controller->period_ms = FIRST_RETRY_MS;
}

static int64_t next_query(const struct controller *controller, const struct schedule *schedule)
{
    if (controller->wanted_at != NEVER)
        return controller->wanted_at;
    return schedule_next_query(schedule, controller->asked_at, controller->period_ms);
}

static void hear(struct controller *controller, const char *text)
{
    struct controller_view *view = &controller->view;
    struct cx_answer answer = cx_answer_parse(text, controller->attempt);
    if (answer.state != CX_SLURM_UNREACHABLE) {
        bool is_news = answer.end != view->answer.end || answer.state != view->answer.state ||
                       answer.limit != view->answer.limit ||
                       answer.preempted != view->answer.preempted;
        view->answer = answer;
        view->answered_at = controller->asked_at;
        if (is_news)
            derive_times(controller);
    }
    view->heard_at = controller->asked_at;
    int64_t period_ms = PERIOD_MS;
    if (view->answer.state == CX_SLURM_UNASKED)
        period_ms = earlier(2 * controller->period_ms, PERIOD_MS / 8);
    controller->period_ms = cx_jitter(period_ms);
}

void controller_update(struct controller *controller, const struct schedule *schedule)
{
    int64_t now = cx_monotonic_ms();
    if (controller->rpc.pid && controller->children->helpers[HELPER_QUERY] == 0) {
        struct cx_buffer said = {0};
        cx_helper_collect(&controller->rpc, &said);
        hear(controller, cx_buffer_text(&said));
        cx_buffer_free(&said);
    }
    if (controller->rpc.pid && now > controller->asked_at + RPC_MS)
        children_dismiss(controller->children, HELPER_QUERY);
    if (!controller->rpc.pid && now >= next_query(controller, schedule)) {
        controller->asked_at = now;
        controller->wanted_at = NEVER;
        if (start_rpc(controller, &controller->rpc, "query", HELPER_QUERY) < 0)
            hear(controller, "");
    }
    controller->view.checking = controller->rpc.pid && now <= controller->asked_at + CHECK_MS;
}

void controller_ask(struct controller *controller)
{
    controller->wanted_at = cx_monotonic_ms();
}

int64_t controller_next_update(const struct controller *controller, const struct schedule *schedule)
{
    return controller->rpc.pid ? cx_monotonic_ms() + POLL_MS : next_query(controller, schedule);
}

void controller_wake_tasks(struct controller *controller)
{
    struct cx_helper rpc;
    if (controller->children->helpers[HELPER_WAKE])
        return;
    if (start_rpc(controller, &rpc, "wake", HELPER_WAKE) == 0)
        cx_helper_collect(&rpc, NULL);
}
