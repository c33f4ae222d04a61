/* clustrix why, and what `wait` and `retry` borrow from it. */
#include "cli.h"

#include "base/text.h"

#include <stdlib.h>

enum {
    INDENT = 10
};

static void describe_place(struct cx_buffer *out, const cJSON *entry)
{
    const char *path = cx_json_string(entry, "path");
    const char *const words[] = {cx_json_string(entry, "node"), cx_json_string(entry, "remark")};
    const char *slash = path ? strrchr(path, '/') : NULL;
    if (path && cx_json_number(entry, "line") > 0)
        cx_buffer_printf(out, "%s:%lld", slash ? slash + 1 : path,
                         (long long)cx_json_number(entry, "line"));
    else if (path)
        cx_buffer_printf(out, "%s, byte %lld", slash ? slash + 1 : path,
                         (long long)cx_json_number(entry, "offset"));
    if (cx_json_number(entry, "rank") >= 0)
        cx_buffer_printf(out, "%srank %lld", out->size ? ", " : "",
                         (long long)cx_json_number(entry, "rank"));
    for (size_t i = 0; i < CX_COUNT(words); i++)
        if (words[i])
            cx_buffer_printf(out, "%s%s", out->size ? ", " : "", words[i]);
}

static void print_evidence(const cJSON *entry)
{
    struct cx_buffer place = {0};
    const char *source = cx_json_string(entry, "source");
    const char *text = cx_json_string(entry, "text");
    describe_place(&place, entry);
    if (!strchr(text, '\n')) {
        cli_line(stdout, "  %-*s%s%s%s%s", INDENT - 2, source, place.size ? "[" : "",
                 cx_buffer_text(&place), place.size ? "] " : "", text);
    } else {
        cli_line(stdout, "  %-*s[%s]", INDENT - 2, source,
                 place.size ? cx_buffer_text(&place) : "traceback");
        for (const char *at = text; *at; at += strcspn(at, "\n"), at += *at == '\n')
            cli_line(stdout, "%*s%.*s", INDENT + 2, "", (int)strcspn(at, "\n"), at);
    }
    cx_buffer_free(&place);
}

static void print_list(const cJSON *json, const char *key, const char *title)
{
    const cJSON *item = NULL;
    if (cJSON_GetArraySize(cx_json_get(json, key)) > 0)
        printf("\n%s\n", title);
    cJSON_ArrayForEach (item, cx_json_get(json, key)) {
        if (cJSON_IsString(item))
            cli_line(stdout, "  %s", item->valuestring);
        else
            print_evidence(item);
    }
}

static void print_report(const cJSON *report)
{
    const cJSON *item = NULL;
    puts("\nReport");
    cJSON_ArrayForEach (item, report) {
        char *text = cJSON_PrintUnformatted(item);
        cli_line(stdout, "  %s: %s", item->string, text ? text : "?");
        free(text);
    }
    cli_complain("the report holds no values of variables, but it quotes the log and names paths. "
                 "Read it before you post it.");
}

static void print_diagnosis(const struct cli *cli, const struct clustrix_diagnosis *diagnosis)
{
    cJSON *json = cJSON_Parse(clustrix_diagnosis_json(diagnosis));
    if (!json)
        cli_out_of_memory();
    if (cli->json) {
        cli_print_json(json);
    } else {
        const char *job = cx_json_string(json, "job");
        cli_line(stdout, "%s%s%s%s", job ? "Job " : "", job ? job : "", job ? ": " : "",
                 clustrix_diagnosis_cause(diagnosis));
        cli_line(stdout, "%s", clustrix_diagnosis_summary(diagnosis));
        print_list(json, "evidence", "Evidence");
        print_list(json, "advice", "Advice");
        print_list(json, "next", "Next");
        if (cx_json_get(json, "report"))
            print_report(cx_json_get(json, "report"));
    }
    cJSON_Delete(json);
}

int cli_why(struct cli *cli)
{
    const char *log = NULL;
    bool report = false;
    bool no_probe = false;
    const struct cli_option options[] = {{"--log", .value = &log},
                                         {"--json", .flag = &cli->json},
                                         {"--report", .flag = &report},
                                         {"--no-probe", .flag = &no_probe},
                                         {0}};
    struct cx_list jobs = {0};
    struct clustrix_diagnosis *diagnosis = NULL;
    int status = cli_parse(cli, options, &jobs, 0, 1);
    unsigned flags = (report ? CLUSTRIX_WHY_REPORT : 0) | (no_probe ? CLUSTRIX_WHY_NO_PROBE : 0);
    if (status == 0 && !log == !jobs.count)
        status = cli_usage_error(cli, "name either a job or a log");
    else if (status == 0 && log)
        status =
            cli_check(cli, clustrix_why_log(cli->context, strcmp(log, "-") ? log : "/dev/stdin",
                                            flags, &diagnosis));
    else if (status == 0)
        status = cli_check(cli, clustrix_why(cli->context, jobs.items[0], flags, &diagnosis));
    if (status == 0)
        print_diagnosis(cli, diagnosis);
    clustrix_diagnosis_free(diagnosis);
    cx_list_free(&jobs);
    return status;
}

static void print_gist(const struct clustrix_diagnosis *diagnosis)
{
    const char *command = NULL;
    cli_complain("%s: %s", clustrix_diagnosis_cause(diagnosis),
                 clustrix_diagnosis_summary(diagnosis));
    for (size_t i = 0; (command = clustrix_diagnosis_next(diagnosis, i)); i++)
        cli_complain("next: %s", command);
}

void cli_explain_failure(const struct cli *cli, struct clustrix_job *job, cJSON *json)
{
    struct clustrix_diagnosis *diagnosis = NULL;
    if (clustrix_job_why(job, CLUSTRIX_WHY_NO_PROBE, &diagnosis) != CLUSTRIX_OK)
        return;
    const char *cause = clustrix_diagnosis_cause(diagnosis);
    if (cli->json)
        cx_json_put(json, "why", cJSON_Parse(clustrix_diagnosis_json(diagnosis)));
    else if (strcmp(cause, "unknown") != 0 && strcmp(cause, "succeeded") != 0 &&
             strcmp(cause, "untrusted_record") != 0)
        print_gist(diagnosis);
    clustrix_diagnosis_free(diagnosis);
}

static bool has_option(char *const *words, const char *option)
{
    bool is_short = option[1] != '-';
    for (; *words; words++)
        if (cx_starts_with(*words, option) && (is_short || strchr("=", (*words)[strlen(option)])))
            return true;
    return false;
}

void cli_warn_of_recurrence(struct clustrix_job *job, char *const *words)
{
    struct clustrix_diagnosis *diagnosis = NULL;
    if (has_option(words, "--script") ||
        clustrix_job_why(job, CLUSTRIX_WHY_NO_PROBE, &diagnosis) != CLUSTRIX_OK)
        return;
    const char *option = NULL;
    bool recurs = clustrix_diagnosis_must_change(diagnosis, 0);
    for (size_t i = 0; (option = clustrix_diagnosis_must_change(diagnosis, i)); i++)
        recurs &= !has_option(words, option);
    if (recurs) {
        cli_complain("warning: with %s unchanged, this will fail again unless the program or its "
                     "input has changed.",
                     clustrix_diagnosis_must_change(diagnosis, 0));
        cli_complain("last time: %s", clustrix_diagnosis_summary(diagnosis));
    }
    clustrix_diagnosis_free(diagnosis);
}
