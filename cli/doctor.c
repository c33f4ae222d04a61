/* clustrix doctor */
#include "cli.h"

enum {
    JOB_TIMEOUT_MS = 2 * 60 * 1000,
    DRILL_TIMEOUT_MS = 15 * 60 * 1000 /* Slurm holds a requeued job back for two minutes */
};

static void print_findings(const cJSON *report)
{
    const cJSON *finding = NULL;
    cJSON_ArrayForEach (finding, cx_json_get(report, "findings")) {
        cli_line(stdout, "%-9s%-18s%s", cx_json_string(finding, "status"),
                 cx_json_string(finding, "check"), cx_json_string(finding, "text"));
        if (cx_json_string(finding, "mend"))
            cli_line(stdout, "%-27s%s", "", cx_json_string(finding, "mend"));
    }
}

static int check_site(struct cli *cli, const struct clustrix_request *like, unsigned flags,
                      int64_t timeout_ms)
{
    char *text = NULL;
    int status = clustrix_doctor(cli->context, like, flags, timeout_ms, &text);
    cJSON *report = text ? cJSON_Parse(text) : NULL;
    if (text && !report)
        cli_out_of_memory();
    if (report)
        (cli->json ? cli_print_json : print_findings)(report);
    cJSON_Delete(report);
    clustrix_free(text);
    return cli_check(cli, status);
}

int cli_doctor(struct cli *cli)
{
    bool drill = false;
    bool no_job = false;
    const char *timeout = NULL;
    const struct cli_option options[] = {{"--drill", .flag = &drill},
                                         {"--no-job", .flag = &no_job},
                                         {"--timeout", .value = &timeout},
                                         {"--json", .flag = &cli->json},
                                         {0}};
    struct clustrix_request *like = clustrix_request_new(cli->context);
    if (!like)
        cli_out_of_memory();
    int status = cli_parse_options(cli, options, like);
    int64_t timeout_ms = drill ? DRILL_TIMEOUT_MS : JOB_TIMEOUT_MS;
    if (status == 0 && cli->words[0])
        status = cli_usage_error(cli, "one argument too many: %s", cli->words[0]);
    if (status == 0 && drill && no_job)
        status = cli_usage_error(cli, "a drill needs a job");
    if (status == 0)
        status = cli_parse_time(cli, "--timeout", timeout, &timeout_ms);
    if (status == 0)
        status = check_site(cli, like,
                            drill    ? CLUSTRIX_DOCTOR_DRILL
                            : no_job ? CLUSTRIX_DOCTOR_NO_JOB
                                     : 0,
                            timeout_ms);
    clustrix_request_free(like);
    return status;
}
