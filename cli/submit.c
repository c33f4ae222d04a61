/* clustrix submit, and clustrix map */
#include "selection.h"

#include "base/number.h"

#include <string.h>

int cli_set_max_running(struct cli *cli, struct clustrix_request *request, const char *text)
{
    if (text && cx_number(text, INT32_MAX) < 0)
        return cli_usage_error(cli, "--max-running=%s is not valid. It takes a whole number.",
                               text);
    return text ? cli_check(cli,
                            clustrix_request_set_max_running(request, cx_number(text, INT32_MAX)))
                : 0;
}

/* SCRIPT [ARG...], or -- PROGRAM [ARG...]; nothing after --wrap. */
static int take_work(struct cli *cli, struct clustrix_request *request)
{
    const char *word = cli->words[0];
    bool program = word && strcmp(word, "--") == 0;
    cli->words += program;
    if (cli->wrapped)
        return cli->words[0] ? cli_usage_error(cli, "--wrap takes the place of a script") : 0;
    if (!cli->words[0])
        return cli_usage_error(cli, "name a script, or a program after --");
    word = *cli->words++;
    int code = program
                   ? clustrix_request_set_program(request, word)
                   : clustrix_request_set_script(request, strcmp(word, "-") ? word : "/dev/stdin");
    while (code == CLUSTRIX_OK && cli->words[0])
        code = clustrix_request_add_argument(request, *cli->words++);
    return cli_check(cli, code);
}

static int preview(struct cli *cli, struct clustrix_request *request)
{
    char *text = NULL;
    int status = cli_check(cli, clustrix_request_preview(request, &text));
    if (text)
        fputs(text, stdout);
    clustrix_free(text);
    return status;
}

static int submit(struct cli *cli, struct clustrix_request *request)
{
    struct clustrix_job *job = NULL;
    int status = cli_check(cli, clustrix_submit(request, &job));
    cJSON *json = job ? selection_describe(cli, job, 0) : NULL;
    if (json && cli->json)
        cli_print_json(json);
    else if (json)
        cli_line(stdout, "%s", cx_json_string(json, "job"));
    cJSON_Delete(json);
    clustrix_job_free(job);
    return status;
}

static int run(struct cli *cli, bool is_map)
{
    bool dry_run = false;
    const char *max_running = NULL;
    const char *inputs = NULL;
    const struct cli_option options[] = {{"--dry-run", .flag = &dry_run},
                                         {"--json", .flag = &cli->json},
                                         {is_map ? "--max-running" : NULL, .value = &max_running},
                                         {0}};
    struct clustrix_request *request = clustrix_request_new(cli->context);
    if (!request)
        cli_out_of_memory();
    int status = cli_parse_options(cli, options, request);
    if (status == 0 && is_map) {
        inputs = cli->words[0];
        cli->words += inputs != NULL;
        status = inputs && strcmp(inputs, "--") != 0
                     ? cli_parse_options(cli, options, request)
                     : cli_usage_error(cli, "name a file of inputs, or - for standard input");
    }
    if (status == 0)
        status = cli_set_max_running(cli, request, max_running);
    if (status == 0)
        status = take_work(cli, request);
    if (status == 0 && inputs)
        status = cli_check(cli, clustrix_request_read_inputs(
                                    request, strcmp(inputs, "-") ? inputs : "/dev/stdin"));
    if (status == 0)
        status = dry_run ? preview(cli, request) : submit(cli, request);
    clustrix_request_free(request);
    return status;
}

int cli_submit(struct cli *cli)
{
    return run(cli, false);
}

int cli_map(struct cli *cli)
{
    return run(cli, true);
}
