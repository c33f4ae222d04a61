/* clustrix status, and clustrix ls */
#include "selection.h"

#include "base/duration.h"
#include "format/ending.h"
#include "format/reason.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

enum {
    BAR = 20,
    GROUPS_SHOWN = 10
};

static const char *text_or(const cJSON *json, const char *path, const char *otherwise)
{
    const char *text = cx_json_string(json, path);
    return text ? text : otherwise;
}

struct date {
    char text[32];
};

static struct date date_of(int64_t seconds)
{
    struct date date = {"-"};
    struct tm local;
    if (seconds >= 0 && localtime_r(&(time_t){seconds}, &local))
        strftime(date.text, sizeof date.text, "%Y-%m-%d %H:%M:%S", &local);
    return date;
}

static bool is_running(const cJSON *job, const cJSON *attempt)
{
    return !attempt->next && !cx_json_get(attempt, "outcome") &&
           cx_json_equals(job, "state", "running");
}

/* Or -1: nobody knows when an attempt that left no record ended. */
static int64_t end_of(const cJSON *job, const cJSON *attempt)
{
    return is_running(job, attempt) ? (int64_t)time(NULL) : cx_json_number(attempt, "ended");
}

static void draw_bar(char bar[BAR + 1], int64_t from, int64_t to, int64_t span)
{
    int64_t first = span ? from * (BAR - 1) / span : 0;
    int64_t last = to < from ? first : span ? to * (BAR - 1) / span : BAR - 1;
    for (int64_t i = 0; i < BAR; i++)
        bar[i] = (char)(from < 0 || i < first || i > last ? '.' : to < from ? '?' : '#');
    bar[BAR] = '\0';
}

static void print_attempt(const cJSON *job, const cJSON *attempt, int64_t begin, int64_t span)
{
    char bar[BAR + 1];
    int64_t started = cx_json_number(attempt, "started");
    int64_t ended = end_of(job, attempt);
    const char *outcome =
        text_or(attempt, "outcome", is_running(job, attempt) ? "running" : "no record");
    const char *cause = text_or(attempt, "cause", outcome);
    const char *resumed = text_or(attempt, "resumed_from", "");
    bool adds = strcmp(cause, outcome) != 0 && cx_cause_parse(cause) != CX_CAUSE_FAILED;
    draw_bar(bar, started < 0 ? -1 : started - begin, ended - begin, span);
    cli_line(stdout, "  %" PRId64 ".r%-3" PRId64 " %-8s %s %8s  %s  %s%s%s%s%s",
             cx_json_number(attempt, "job") < 0 ? 0 : cx_json_number(attempt, "job"),
             cx_json_number(attempt, "attempt"), text_or(attempt, "node", "-"),
             date_of(started).text,
             started < 0 || ended < 0 ? "-" : cx_duration(ended - started).text, bar, outcome,
             adds ? ": " : "", adds ? cause : "", resumed[0] ? "; resumed from " : "", resumed);
}

static void print_timeline(const cJSON *job)
{
    const cJSON *attempt = NULL;
    int64_t begin = INT64_MAX;
    int64_t end = 0;
    cJSON_ArrayForEach (attempt, cx_json_get(job, "attempts")) {
        int64_t started = cx_json_number(attempt, "started");
        begin = started >= 0 && started < begin ? started : begin;
        end = started > end ? started : end;
        end = end_of(job, attempt) > end ? end_of(job, attempt) : end;
    }
    begin = begin < end ? begin : end;
    cJSON_ArrayForEach (attempt, cx_json_get(job, "attempts"))
        print_attempt(job, attempt, begin, end - begin);
}

static void format_counts(struct cx_buffer *out, const cJSON *job)
{
    static const char *const order[] = {"succeeded", "failed", "lost", "running", "pending"};
    const cJSON *tasks = cx_json_get(job, "tasks");
    const char *separator = ": ";
    cx_buffer_printf(out, "%" PRId64 " tasks", cx_json_number(tasks, "total"));
    for (size_t i = 0; i < CX_COUNT(order); i++) {
        if (cx_json_number(tasks, order[i]) > 0) {
            cx_buffer_printf(out, "%s%" PRId64 " %s", separator, cx_json_number(tasks, order[i]),
                             order[i]);
            separator = ", ";
        }
    }
}

/* A few words on how a job, or a group of tasks, ended. */
static void format_ending(struct cx_buffer *out, const cJSON *json)
{
    const char *word = text_or(json, "reason", "");
    enum cx_reason reason = cx_reason_parse(word);
    if (reason == CX_REASON_FAILED && cx_json_number(json, "exit.signal") > 0)
        cx_buffer_printf(out, "signal %" PRId64, cx_json_number(json, "exit.signal"));
    else if (reason == CX_REASON_FAILED)
        cx_buffer_printf(out, "exit %" PRId64, cx_json_number(json, "exit.code"));
    else if (reason != CX_REASON_SUCCESS && reason != CX_REASON_NOT_ENDED)
        cx_buffer_puts(out, word);
    if (cx_json_string(json, "error_type"))
        cx_buffer_printf(out, ", %s", cx_json_string(json, "error_type"));
    if (reason == CX_REASON_NO_RECORD && cx_json_string(json, "slurm_state"))
        cx_buffer_printf(out, ", Slurm says %s (unsigned)", cx_json_string(json, "slurm_state"));
}

void cli_print_failures(FILE *stream, const cJSON *job)
{
    const cJSON *group = NULL;
    int shown = 0;
    cJSON_ArrayForEach (group, cx_json_get(job, "failures")) {
        if (shown++ == GROUPS_SHOWN) {
            cli_line(stream, "  and more, which --json lists");
            break;
        }
        struct cx_buffer ending = {0};
        const char *tasks = text_or(group, "tasks", "");
        int size = strlen(tasks) > 60 ? 40 + (int)strcspn(tasks + 40, ",") : 60;
        format_ending(&ending, group);
        cli_line(stream, "  %" PRId64 " %s (%s): %s %.*s%s", cx_json_number(group, "count"),
                 text_or(group, "state", ""), cx_buffer_text(&ending),
                 cx_json_number(group, "count") == 1 ? "task" : "tasks", size, tasks,
                 strlen(tasks) > (size_t)size ? ",..." : "");
        if (cx_json_string(group, "input"))
            cli_line(stream, "    first input: %.200s", cx_json_string(group, "input"));
        cli_line(stream, "    %s", text_or(group, "message", ""));
        cx_buffer_free(&ending);
    }
}

static void format_details(struct cx_buffer *out, const cJSON *job)
{
    if (cx_json_get(job, "tasks"))
        format_counts(out, job);
    else
        format_ending(out, job);
}

void cli_print_headline(const cJSON *job)
{
    struct cx_buffer details = {0};
    format_details(&details, job);
    cli_line(stdout, "%s %s%s%s%s", text_or(job, "job", ""), text_or(job, "state", ""),
             details.size ? " (" : "", cx_buffer_text(&details), details.size ? ")" : "");
    cx_buffer_free(&details);
}

static void print_status(const cJSON *job)
{
    cli_print_headline(job);
    cli_print_failures(stdout, job);
    print_timeline(job);
    int64_t verdict = cx_json_number(job, "verdict");
    if (cx_json_string(job, "message") && verdict != CLUSTRIX_OK && verdict != CLUSTRIX_NOT_ENDED)
        cli_line(stdout, "  %s", cx_json_string(job, "message"));
}

int cli_status(struct cli *cli)
{
    const struct cli_option options[] = {{"--json", .flag = &cli->json}, {0}};
    struct cx_list names = {0};
    struct selection selection = {0};
    int status = cli_parse(cli, options, &names, 1, SIZE_MAX);
    if (status == 0) {
        selection_open(cli, &selection, &names);
        status = clustrix_worse(selection.status,
                                cli_check(cli, clustrix_waiter_update(selection.waiter)));
    }
    for (size_t i = 0; i < selection.count; i++) {
        cJSON *job = selection_describe(cli, selection.jobs[i], CLUSTRIX_DESCRIBE_ATTEMPTS);
        (cli->json ? cli_print_json : print_status)(job);
        cJSON_Delete(job);
    }
    selection_close(&selection);
    cx_list_free(&names);
    return status;
}

static void print_row(const cJSON *job)
{
    struct cx_buffer details = {0};
    format_details(&details, job);
    cli_line(stdout, "%-9s %-10s %-19s  %-31s %-16s%s%s", text_or(job, "id", "-"),
             text_or(job, "state", ""), date_of(cx_json_number(job, "created")).text,
             text_or(job, "token", "-"), text_or(job, "name", "-"), details.size ? " " : "",
             cx_buffer_text(&details));
    cx_buffer_free(&details);
}

int cli_ls(struct cli *cli)
{
    const struct cli_option options[] = {{"--json", .flag = &cli->json}, {0}};
    struct selection selection = {0};
    int status = cli_parse(cli, options, NULL, 0, 0);
    if (status != 0)
        return status;
    selection_open_all(cli, &selection);
    status =
        clustrix_worse(selection.status, cli_check(cli, clustrix_waiter_update(selection.waiter)));
    if (!cli->json && selection.count > 0)
        printf("%-9s %-10s %-19s  %-31s %-16s %s\n", "ID", "STATE", "CREATED", "TOKEN", "NAME",
               "DETAILS");
    for (size_t i = 0; i < selection.count; i++) {
        cJSON *job = selection_describe(cli, selection.jobs[i], 0);
        (cli->json ? cli_print_json : print_row)(job);
        cJSON_Delete(job);
    }
    selection_close(&selection);
    return status;
}
