/* clustrix wait, verify and result: the commands whose exit status is a job's verdict. */
#include "progress.h"

#include "base/duration.h"

enum {
    REDRAW_MS = 500,
    MOST_EXPLAINED = 5 /* each costs questions to Slurm */
};

static int trust_keys(struct cli *cli, const struct cx_list *keys)
{
    int status = 0;
    for (size_t i = 0; i < keys->count && status == 0; i++)
        status = cli_check(cli, clustrix_trust_key(cli->context, keys->items[i]));
    return status;
}

static int report(struct cli *cli, const struct selection *selection, int explanations)
{
    int status = selection->status;
    for (size_t i = 0; i < selection->count; i++) {
        struct clustrix_job *job = selection->jobs[i];
        cJSON *json = selection_describe(cli, job, 0);
        if (!cli->json)
            cli_print_headline(json);
        int verdict = clustrix_job_verdict(job);
        if (!cli->json && cJSON_GetArraySize(cx_json_get(json, "failures")) > 0)
            cli_print_failures(stderr, json);
        else if (!cli->json)
            cli_check(cli, verdict);
        if ((verdict == CLUSTRIX_FAILED || verdict == CLUSTRIX_MISSING) && explanations-- > 0)
            cli_explain_failure(cli, job, json);
        if (cli->json)
            cli_print_json(json);
        status = clustrix_worse(status, verdict);
        cJSON_Delete(json);
    }
    return status;
}

static void wait_for_all(const struct selection *selection, int64_t timeout_ms)
{
    struct progress progress = {0};
    int64_t deadline = timeout_ms < 0 ? INT64_MAX : cx_monotonic_ms() + timeout_ms;
    for (int64_t left = 0; (left = deadline - cx_monotonic_ms()) > 0;) {
        if (clustrix_waiter_all(selection->waiter, left < REDRAW_MS ? left : REDRAW_MS) !=
            CLUSTRIX_NOT_ENDED)
            break;
        progress_show(&progress, selection);
    }
    progress_end(&progress);
}

int cli_wait(struct cli *cli)
{
    const char *timeout = NULL;
    const char *grace = NULL;
    int64_t timeout_ms = -1;
    int64_t grace_ms = -1;
    struct cx_list keys = {0};
    struct cx_list names = {0};
    const struct cli_option options[] = {{"--timeout", .value = &timeout},
                                         {"--grace", .value = &grace},
                                         {"--key", .values = &keys},
                                         {"--json", .flag = &cli->json},
                                         {0}};
    int status = cli_parse(cli, options, &names, 1, SIZE_MAX);
    if (status == 0 && (status = cli_parse_time(cli, "--timeout", timeout, &timeout_ms)) == 0 &&
        (status = cli_parse_time(cli, "--grace", grace, &grace_ms)) == 0 &&
        (status = trust_keys(cli, &keys)) == 0) {
        struct selection selection;
        clustrix_set_grace(cli->context, grace_ms);
        selection_open(cli, &selection, &names);
        if (timeout_ms == 0)
            cli_check(cli, clustrix_waiter_update(selection.waiter));
        wait_for_all(&selection, timeout_ms);
        status = report(cli, &selection, MOST_EXPLAINED);
        selection_close(&selection);
    }
    cx_list_free(&keys);
    cx_list_free(&names);
    return status;
}

int cli_verify(struct cli *cli)
{
    struct cx_list keys = {0};
    struct cx_list names = {0};
    const struct cli_option options[] = {
        {"--key", .values = &keys}, {"--json", .flag = &cli->json}, {0}};
    int status = cli_parse(cli, options, &names, 1, SIZE_MAX);
    if (status == 0 && (status = trust_keys(cli, &keys)) == 0) {
        struct selection selection;
        selection_open(cli, &selection, &names);
        status = cli_check(cli, clustrix_waiter_verify(selection.waiter));
        status = clustrix_worse(status, report(cli, &selection, 0));
        selection_close(&selection);
    }
    cx_list_free(&keys);
    cx_list_free(&names);
    return status;
}

static int print_value(struct cli *cli, struct clustrix_job *job)
{
    char *value = NULL;
    size_t size = 0;
    int status = cli_check(cli, clustrix_job_read_value(job, &value, &size));
    if (status == 0)
        cli_print_bytes(value, size);
    clustrix_free(value);
    return status;
}

/* Nothing is printed unless all have succeeded, so that a part cannot pass for the whole. */
static int print_values(struct cli *cli, struct clustrix_job *job)
{
    int status = cli_check(cli, clustrix_job_verify(job));
    for (size_t i = 0; i < clustrix_job_task_count(job) && status == 0; i++)
        status = print_value(cli, clustrix_job_task(job, i));
    return status;
}

int cli_result(struct cli *cli)
{
    struct cx_list keys = {0};
    struct clustrix_job *job = NULL;
    const struct cli_option options[] = {{"--key", .values = &keys}, {0}};
    int status = selection_parse_one(cli, options, &job);
    if (status == 0 && (status = trust_keys(cli, &keys)) == 0)
        status = clustrix_job_task_count(job) ? print_values(cli, job) : print_value(cli, job);
    clustrix_job_free(job);
    cx_list_free(&keys);
    return status;
}
