#include "os/controller.h"

#include "base/duration.h"
#include "base/number.h"
#include "format/fields.h"
#include "node/launch.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    RPC_MS = 30000,
    POLL_MS = 250,
    SWEEP_TASKS = 10, /* a site allows a user 30 queries in a row by default */
};

static int start_rpc(struct controller *controller, struct cx_helper *rpc, const char *verb,
                     enum helper role)
{
    if (cx_rpc_start(rpc, controller->slurm_conf, verb, controller->job,
                     getenv("SLURM_JOB_NODELIST")) < 0)
        return -1;
    controller->children->helpers[role] = rpc->pid;
    return 0;
}

static int64_t monotonic_time(int64_t date)
{
    return cx_monotonic_ms() + date * 1000 - cx_wall_ms();
}

static int64_t variable(const char *name)
{
    return cx_number(getenv(name), INT32_MAX * INT64_C(4));
}

void controller_begin(struct controller *controller, const struct cx_list *facts,
                      const struct cx_spec *spec)
{
    int64_t start = variable("SLURM_JOB_START_TIME");
    int64_t limit = variable("SLURM_JOB_END_TIME") - start;
    bool is_exact = cx_fields_number(facts, "tells_end") == 1 && start > 0 && limit > 0;
    if (!is_exact) {
        start = cx_fields_number(facts, "started");
        limit = later(variable(CX_LIMIT_VARIABLE), 0);
    }
    unsetenv(CX_LIMIT_VARIABLE);
    controller->slurm_conf = cx_fields_get(facts, "slurm_conf");
    controller->questions = (struct questions){
        .is_frugal = variable("SLURM_ARRAY_TASK_COUNT") >= SWEEP_TASKS,
        .is_exact = is_exact,
        .warn = spec->warn,
        .site_warn = cx_fields_number(facts, "site_warn"),
    };
    questions_begin(&controller->questions, cx_monotonic_ms(), monotonic_time(start + limit),
                    limit < CX_UNLIMITED ? limit : -1);
}

static void hear(struct controller *controller, const char *text)
{
    struct cx_answer answer = cx_answer_parse(text, controller->attempt);
    const struct controller_view *view = &controller->questions.view;
    /* Two readings of the clocks differ by a millisecond, and a deadline must not seem to move. */
    bool is_same = view->answer.state != CX_SLURM_UNASKED && answer.end == view->answer.end;
    questions_hear(&controller->questions, &answer,
                   is_same ? view->grace_end_at : monotonic_time(answer.end));
}

void controller_update(struct controller *controller, const struct schedule *schedule)
{
    struct questions *questions = &controller->questions;
    int64_t now = cx_monotonic_ms();
    if (controller->rpc.pid && controller->children->helpers[HELPER_QUERY] == 0) {
        struct cx_buffer said = {0};
        cx_helper_collect(&controller->rpc, &said);
        hear(controller, cx_buffer_text(&said));
        cx_buffer_free(&said);
    }
    if (controller->rpc.pid && now > questions->asked_at + RPC_MS)
        children_dismiss(controller->children, HELPER_QUERY);
    if (!controller->rpc.pid && now >= questions_next(questions, schedule)) {
        questions_ask(questions, now);
        if (start_rpc(controller, &controller->rpc, "query", HELPER_QUERY) < 0)
            hear(controller, "");
    }
    questions_advance(questions, now);
}

void controller_ask(struct controller *controller)
{
    controller->questions.wanted_at = cx_monotonic_ms();
}

int64_t controller_next_update(const struct controller *controller, const struct schedule *schedule)
{
    const struct questions *questions = &controller->questions;
    if (controller->rpc.pid)
        return cx_monotonic_ms() + POLL_MS;
    return earlier(questions_next(questions, schedule), questions->backstop_at);
}

void controller_wake_tasks(struct controller *controller)
{
    struct cx_helper rpc;
    if (controller->children->helpers[HELPER_WAKE])
        return;
    if (start_rpc(controller, &rpc, "wake", HELPER_WAKE) == 0)
        cx_helper_collect(&rpc, NULL);
}
