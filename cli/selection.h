/* The jobs that a command was given. */
#ifndef CLI_SELECTION_H
#define CLI_SELECTION_H

#include "cli.h"

struct selection {
    struct clustrix_job **jobs;
    size_t count;
    struct clustrix_waiter *waiter; /* holds them all */
    int status;                     /* the worst of the names that led to no job */
};

/* Attaches to each name, and complains of those that fail. */
void selection_open(struct cli *cli, struct selection *selection, const struct cx_list *names);

/* Attaches to all of the user's jobs. */
void selection_open_all(struct cli *cli, struct selection *selection);

void selection_close(struct selection *selection);

/* Reads the command's options and its one JOB. */
int selection_parse_one(struct cli *cli, const struct cli_option *options,
                        struct clustrix_job **job);

/* clustrix_job_describe(), parsed. The caller frees it. */
cJSON *selection_describe(struct cli *cli, struct clustrix_job *job, unsigned flags);

#endif
