/* clustrix path, cancel and clean */
#include "selection.h"

#include "base/duration.h"
#include "format/contents.h"

#include <string.h>

int cli_path(struct cli *cli)
{
    const struct cli_option options[] = {{"--json", .flag = &cli->json}, {0}};
    struct clustrix_job *job = NULL;
    int status = selection_parse_one(cli, options, &job);
    if (status == 0 && !clustrix_job_directory(job))
        status = cli_check(cli, clustrix_job_update(job));
    const char *directory = status == 0 ? clustrix_job_directory(job) : NULL;
    if (directory && cli->json) {
        cJSON *json = cJSON_CreateObject();
        cx_json_put_name(json, "directory", directory);
        cli_print_json(json);
        cJSON_Delete(json);
    } else if (directory) {
        cli_print_bytes(directory, strlen(directory));
        putchar('\n');
    } else if (status == 0) {
        bool ended = clustrix_job_state(job) >= CLUSTRIX_STATE_SUCCEEDED;
        cli_complain("job %s has no work directory%s", clustrix_job_id(job),
                     ended ? "" : " yet: a job from sbatch --clustrix gets it when it starts");
        status = ended ? CLUSTRIX_MISSING : CLUSTRIX_NOT_ENDED;
    }
    clustrix_job_free(job);
    return status;
}

int cli_cancel(struct cli *cli)
{
    struct cx_list names = {0};
    struct selection selection = {0};
    int status = cli_parse(cli, NULL, &names, 1, SIZE_MAX);
    if (status == 0) {
        selection_open(cli, &selection, &names);
        status = selection.status;
    }
    for (size_t i = 0; i < selection.count; i++)
        status = clustrix_worse(status, cli_check(cli, clustrix_job_cancel(selection.jobs[i])));
    selection_close(&selection);
    cx_list_free(&names);
    return status;
}

struct cleaning {
    bool succeeded;
    bool dry_run;
    int64_t older_than_ms;
};

static void tell_of_removal(const struct cleaning *cleaning, const char *directory,
                            const struct cx_list *kept)
{
    const char *verb = cleaning->dry_run ? "would remove" : "removed";
    if (kept->count == 0) {
        cli_line(stdout, "%s %s", verb, directory);
        return;
    }
    cli_line(stdout, "%s the job from %s", verb, directory);
    for (size_t i = 0; i < kept->count; i++)
        cli_line(stdout, "%s %s/%s, which clustrix did not make",
                 cleaning->dry_run ? "would keep" : "kept", directory, kept->items[i]);
}

static int clean(struct cli *cli, const struct cleaning *cleaning, struct clustrix_job *job)
{
    cJSON *json = selection_describe(cli, job, 0);
    const char *directory = clustrix_job_directory(job);
    int state = clustrix_job_state(job);
    int64_t ended = cx_json_number(json, "ended");
    bool filtered = cleaning->succeeded || cleaning->older_than_ms >= 0;
    bool chosen = (!cleaning->succeeded || state == CLUSTRIX_STATE_SUCCEEDED) &&
                  (cleaning->older_than_ms < 0 ||
                   (ended >= 0 && ended * 1000 <= cx_wall_ms() - cleaning->older_than_ms));
    int status = 0;
    struct cx_contents contents = {0};
    if (chosen && directory && !cli->json)
        cx_contents_list(directory, &contents); /* the removal reports what cannot be listed */
    if (!cleaning->dry_run && chosen)
        status = cli_check(cli, clustrix_job_remove(job));
    else if (!filtered && state < CLUSTRIX_STATE_SUCCEEDED)
        status = cli_check(cli, clustrix_job_verdict(job)) ? CLUSTRIX_NOT_ENDED : 0;
    if (chosen && status == 0 && directory && cli->json)
        cli_print_json(json);
    else if (chosen && status == 0 && directory)
        tell_of_removal(cleaning, directory, &contents.theirs);
    cx_contents_free(&contents);
    cJSON_Delete(json);
    return status;
}

int cli_clean(struct cli *cli)
{
    struct cleaning cleaning = {.older_than_ms = -1};
    const char *older_than = NULL;
    const struct cli_option options[] = {{"--succeeded", .flag = &cleaning.succeeded},
                                         {"--older-than", .value = &older_than},
                                         {"--dry-run", .flag = &cleaning.dry_run},
                                         {"--json", .flag = &cli->json},
                                         {0}};
    struct cx_list names = {0};
    struct selection selection = {0};
    int status = cli_parse(cli, options, &names, 0, SIZE_MAX);
    if (status == 0)
        status = cli_parse_time(cli, "--older-than", older_than, &cleaning.older_than_ms);
    if (status == 0 && !names.count && !cleaning.succeeded && !older_than)
        status = cli_usage_error(cli, "nothing was removed. Name jobs, or choose them with "
                                      "--succeeded or --older-than.");
    if (status == 0) {
        if (names.count)
            selection_open(cli, &selection, &names);
        else
            selection_open_all(cli, &selection);
        status = cli_check(cli, clustrix_waiter_update(selection.waiter));
    }
    bool informed = status == 0;
    for (size_t i = 0; informed && i < selection.count; i++)
        status = clustrix_worse(status, clean(cli, &cleaning, selection.jobs[i]));
    status = clustrix_worse(status, selection.status);
    selection_close(&selection);
    cx_list_free(&names);
    return status;
}
