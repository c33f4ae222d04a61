/* clustrix nodes */
#include "cli.h"

#include <time.h>

#define DEFAULT_SPAN_MS (INT64_C(30) * 86400 * 1000)

struct date {
    char text[32];
};

static struct date date_of(const cJSON *json, const char *key)
{
    struct date date = {"?"};
    struct tm local;
    if (localtime_r(&(time_t){(time_t)cx_json_number(json, key)}, &local))
        strftime(date.text, sizeof date.text, "%Y-%m-%d %H:%M", &local);
    return date;
}

static void print_nodes(const cJSON *report)
{
    const cJSON *node = NULL;
    const cJSON *failure = NULL;
    cJSON_ArrayForEach (node, cx_json_get(report, "nodes")) {
        cli_line(stdout, "%s: %lld failures of jobs that succeed elsewhere",
                 cx_json_string(node, "node"), (long long)cx_json_number(node, "failure_count"));
        cJSON_ArrayForEach (failure, cx_json_get(node, "failures"))
            cli_line(stdout, "  %s  %s  %s: %s", date_of(failure, "time").text,
                     cx_json_string(failure, "job"), cx_json_string(failure, "cause"),
                     cx_json_string(failure, "summary"));
    }
    if (cx_json_string(report, "exclude"))
        cli_line(stdout, "%s", cx_json_string(report, "exclude"));
    else
        cli_line(stdout, "No node stands out among the %lld jobs that ended since %s.",
                 (long long)cx_json_number(report, "jobs"), date_of(report, "since").text);
}

int cli_nodes(struct cli *cli)
{
    const char *since = NULL;
    const struct cli_option options[] = {
        {"--since", .value = &since}, {"--json", .flag = &cli->json}, {0}};
    int64_t span_ms = DEFAULT_SPAN_MS;
    char *text = NULL;
    int status = cli_parse(cli, options, NULL, 0, 0);
    if (status == 0)
        status = cli_parse_time(cli, "--since", since, &span_ms);
    if (status == 0)
        status = cli_check(
            cli, clustrix_suspect_nodes(cli->context, time(NULL) - span_ms / 1000, &text));
    cJSON *report = text ? cJSON_Parse(text) : NULL;
    if (report && cli->json)
        cli_print_json(report);
    else if (report)
        print_nodes(report);
    else if (status == 0)
        cli_out_of_memory();
    cJSON_Delete(report);
    clustrix_free(text);
    return status;
}
