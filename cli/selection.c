#include "selection.h"

#include <stdlib.h>
#include <string.h>

static void add(struct cli *cli, struct selection *selection, const char *name, bool may_be_gone)
{
    struct clustrix_job *job = NULL;
    int code = clustrix_attach(cli->context, name, &job);
    if (code == CLUSTRIX_MISSING && may_be_gone)
        return;
    if (code == CLUSTRIX_OK && (code = clustrix_waiter_add(selection->waiter, job)) == CLUSTRIX_OK)
        selection->jobs[selection->count++] = job;
    else
        clustrix_job_free(job);
    selection->status = clustrix_worse(selection->status, cli_check(cli, code));
}

static void open_names(struct cli *cli, struct selection *selection, char *const *names,
                       bool may_be_gone)
{
    size_t count = 0;
    while (names && names[count])
        count++;
    *selection = (struct selection){.jobs = calloc(count + 1, sizeof(struct clustrix_job *)),
                                    .waiter = clustrix_waiter_new(cli->context)};
    if (!selection->jobs || !selection->waiter)
        cli_out_of_memory();
    for (size_t i = 0; i < count; i++)
        add(cli, selection, names[i], may_be_gone);
}

void selection_open(struct cli *cli, struct selection *selection, const struct cx_list *names)
{
    if (names->failed)
        cli_out_of_memory();
    open_names(cli, selection, names->items, false);
}

void selection_open_all(struct cli *cli, struct selection *selection)
{
    char **names = NULL;
    int code = cli_check(cli, clustrix_list(cli->context, &names));
    open_names(cli, selection, names, true);
    selection->status = clustrix_worse(selection->status, code);
    clustrix_free(names);
}

void selection_close(struct selection *selection)
{
    clustrix_waiter_free(selection->waiter);
    for (size_t i = 0; i < selection->count; i++)
        clustrix_job_free(selection->jobs[i]);
    free(selection->jobs);
    *selection = (struct selection){0};
}

int selection_parse_one(struct cli *cli, const struct cli_option *options,
                        struct clustrix_job **job)
{
    struct cx_list names = {0};
    int status = cli_parse(cli, options, &names, 1, 1);
    *job = NULL;
    if (status == 0)
        status = cli_check(cli, clustrix_attach(cli->context, names.items[0], job));
    cx_list_free(&names);
    return status;
}

cJSON *selection_describe(struct cli *cli, struct clustrix_job *job, unsigned flags)
{
    char *text = NULL;
    cli_check(cli, clustrix_job_describe(job, flags, &text));
    cJSON *json = text ? cJSON_Parse(text) : NULL;
    clustrix_free(text);
    if (!json)
        cli_out_of_memory();
    return json;
}
