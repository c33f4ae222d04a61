/* clustrix retry */
#include "selection.h"

#include <string.h>

static int retry(struct cli *cli, const char *name, struct clustrix_request *changes, bool fresh,
                 char *const *words)
{
    struct clustrix_job *job = NULL;
    size_t count = 0;
    int status = cli_check(cli, clustrix_attach(cli->context, name, &job));
    if (status != 0)
        return status;
    cli_warn_of_recurrence(job, words);
    status =
        cli_check(cli, clustrix_job_retry(job, changes, fresh ? CLUSTRIX_RETRY_FRESH : 0, &count));
    if (status == 0 || count > 0) {
        cJSON *json = selection_describe(cli, job, 0);
        cx_json_put_number(json, "retried", (int64_t)count);
        if (clustrix_job_task_count(job) > 0 && !cli->json)
            cli_complain("submitted %zu of %zu tasks", count, clustrix_job_task_count(job));
        if (cli->json)
            cli_print_json(json);
        else
            cli_line(stdout, "%s", cx_json_string(json, "job"));
        cJSON_Delete(json);
    }
    clustrix_job_free(job);
    return status;
}

int cli_retry(struct cli *cli)
{
    char *const *words = cli->words;
    bool fresh = false;
    const char *script = NULL;
    const char *from = NULL;
    const char *max_running = NULL;
    const struct cli_option options[] = {
        {"--fresh", .flag = &fresh},    {"--script", .value = &script},
        {"--from", .value = &from},     {"--max-running", .value = &max_running},
        {"--json", .flag = &cli->json}, {0}};
    struct clustrix_request *changes = clustrix_request_new(cli->context);
    if (!changes)
        cli_out_of_memory();
    int status = cli_parse_options(cli, options, changes);
    const char *name = cli->words[0];
    cli->words += name != NULL;
    if (status == 0)
        status =
            name ? cli_parse_options(cli, options, changes) : cli_usage_error(cli, "name a job");
    if (status == 0 && cli->words[0])
        status = cli_usage_error(cli, "one argument too many: %s", cli->words[0]);
    if (status == 0)
        status = cli_set_max_running(cli, changes, max_running);
    if (status == 0 && script)
        status = cli_check(cli, clustrix_request_set_script(changes, script));
    if (status == 0 && from)
        status = cli_check(cli, clustrix_request_set_checkpoint(changes, from));
    if (status == 0)
        status = retry(cli, name, changes, fresh, words);
    clustrix_request_free(changes);
    return status;
}
