/* What the commands share. They reach jobs and Slurm through clustrix.h alone. */
#ifndef CLI_H
#define CLI_H

#include "clustrix.h"

#include "base/buffer.h"
#include "base/list.h"
#include "format/json.h"

#include <stdio.h>

struct cli;

struct cli_command {
    const char *name;
    int (*run)(struct cli *cli); /* returns the exit status */
    const char *usage;           /* what follows the name */
    const char *summary;
    const char *options; /* lines for --help, or NULL */
};

struct cli {
    struct clustrix *context;
    const struct cli_command *command;
    char **words; /* those not yet read; ends in NULL */
    int verbosity;
    bool json;
    bool wrapped; /* --wrap was among the options for sbatch */
};

/* One of a command's own options, which has either a flag to set or a value. A list of them ends
 * in {0}. -v and --help are everywhere. */
struct cli_option {
    const char *name; /* "--timeout" */
    bool *flag;
    const char **value;
    struct cx_list *values; /* for one that may be repeated */
};

/* The functions that return an int return an exit status, and have printed why unless it is 0. */

/* Reads all the words: options wherever they stand, and the rest into `operands`, of which there
 * must be between `least` and `most`. */
int cli_parse(struct cli *cli, const struct cli_option *options, struct cx_list *operands,
              size_t least, size_t most);

/* Reads options up to the next operand. Unless `request` is NULL, it gets those that are sbatch's.
 */
int cli_parse_options(struct cli *cli, const struct cli_option *options,
                      struct clustrix_request *request);

/* Reads the value of a TIME option into *ms. A NULL `text` leaves it as it is. */
int cli_parse_time(struct cli *cli, const char *option, const char *text, int64_t *ms);

/* Prints what is wrong and the command's usage, and returns CLUSTRIX_INVALID. */
int cli_usage_error(const struct cli *cli, const char *format, ...) CX_PRINTF(2, 3);

void cli_print_help(const struct cli_command *command);

/* Prints the library's last error unless `code` is CLUSTRIX_OK, and returns `code`. */
int cli_check(const struct cli *cli, int code);

/* Prints one line, in which no byte can act on a terminal. cli_complain() prints it to standard
 * error after "clustrix: ". */
void cli_line(FILE *stream, const char *format, ...) CX_PRINTF(2, 3);
void cli_complain(const char *format, ...) CX_PRINTF(1, 2);

/* Prints JSON on one line of standard output. */
void cli_print_json(const cJSON *json);

/* Writes a job's bytes to standard output: as they are, unless that is a terminal. */
void cli_print_bytes(const char *bytes, size_t size);

_Noreturn void cli_out_of_memory(void);

/* These take what clustrix_job_describe() gives. */
void cli_print_headline(const cJSON *job);
void cli_print_failures(FILE *stream, const cJSON *job);

/* Tells why a job did not succeed: on standard error, or with --json as "why" in `json`. */
void cli_explain_failure(const struct cli *cli, struct clustrix_job *job, cJSON *json);

/* Warns if a retry with these words of the command line is bound to fail as the job did. */
void cli_warn_of_recurrence(struct clustrix_job *job, char *const *words);

/* Applies the value of --max-running, unless that is NULL. */
int cli_set_max_running(struct cli *cli, struct clustrix_request *request, const char *text);

int cli_cancel(struct cli *cli);
int cli_checkpoint(struct cli *cli);
int cli_clean(struct cli *cli);
int cli_doctor(struct cli *cli);
int cli_keygen(struct cli *cli);
int cli_logs(struct cli *cli);
int cli_ls(struct cli *cli);
int cli_map(struct cli *cli);
int cli_nodes(struct cli *cli);
int cli_path(struct cli *cli);
int cli_result(struct cli *cli);
int cli_retry(struct cli *cli);
int cli_stage(struct cli *cli);
int cli_status(struct cli *cli);
int cli_submit(struct cli *cli);
int cli_verify(struct cli *cli);
int cli_wait(struct cli *cli);
int cli_why(struct cli *cli);

#endif
