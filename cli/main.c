/* The clustrix command: its table of commands, and the way to one of them. */
#include "cli.h"

#include <errno.h>
#include <string.h>

#define JSON "  --json            Print a line of JSON for each job.\n"
#define KEY "  --key FILE        Trust this public key, or directory of keys, and not the site's.\n"
#define DRY_RUN "  --dry-run         Show the sbatch command, and submit nothing.\n"
#define MAX_RUNNING "  --max-running N   Run at most N tasks at once.\n"

static const struct cli_command commands[] = {
    {"submit", cli_submit, "[SBATCH OPTION...] {SCRIPT | -- PROGRAM} [ARG...]",
     "Submit a job, and print its id.", DRY_RUN JSON},
    {"map", cli_map, "INPUTS [SBATCH OPTION...] {SCRIPT | -- PROGRAM} [ARG...]",
     "Submit one task for each line of INPUTS, and print a token.", MAX_RUNNING DRY_RUN JSON},
    {"wait", cli_wait, "JOB... [--timeout TIME]", "Wait for jobs to end; exit 0 if all succeeded.",
     "  --timeout TIME    Give up after this long (90s, 5m, 1h30m), and exit 4.\n"
     "  --grace TIME      How long a record may take to appear after the end (70s).\n" KEY JSON},
    {"status", cli_status, "JOB...", "Show a job's attempts, or the tasks of an array or map.",
     JSON},
    {"ls", cli_ls, "[--json]", "List your jobs.", JSON},
    {"verify", cli_verify, "JOB... [--key FILE]",
     "Check the signed record, the value and the outputs.", KEY JSON},
    {"result", cli_result, "JOB", "Print the verified value.", KEY},
    {"path", cli_path, "JOB", "Print the work directory.", JSON},
    {"logs", cli_logs, "JOB [--follow] [--attempt N] [--stderr]", "Print the log.",
     "  --follow, -f      Go on until the job has ended.\n"
     "  --attempt N       Only what attempt N wrote; the first is 0.\n"
     "  --stderr          Standard error, where that has a file of its own.\n"},
    {"cancel", cli_cancel, "JOB...", "Cancel jobs, with all of their tasks.", NULL},
    {"why", cli_why, "{JOB | --log FILE} [--report] [--no-probe]",
     "Say why a job failed, hangs or does not start, and what to do.",
     "  --log FILE        Read only this log; - is standard input.\n"
     "  --report          Add what a bug report needs.\n"
     "  --no-probe        Start no step in a running job.\n" JSON},
    {"retry", cli_retry, "JOB [--script FILE] [--from NAME | --fresh] [SBATCH OPTION...]",
     "Submit again what has not succeeded, from its newest checkpoint.",
     "  --script FILE     Run this in place of the saved script.\n"
     "  --export A=1,B    Set A, take B from this shell, and keep the other variables.\n"
     "  --from NAME       Go on from this checkpoint, and set newer ones aside.\n"
     "  --fresh           Set checkpoints, stages and outputs aside, and start over.\n" MAX_RUNNING
         JSON},
    {"clean", cli_clean, "[--succeeded] [--older-than TIME] [--dry-run] [JOB...]",
     "Remove the work directories of jobs that have ended.",
     "  --succeeded       Only those that succeeded.\n"
     "  --older-than TIME Only those that ended at least this long ago (12h, 30d).\n"
     "  --dry-run         Show what would be removed.\n" JSON},
    {"checkpoint", cli_checkpoint, "{commit PATH | latest}",
     "In a job: make PATH the newest whole checkpoint, or print the newest.", NULL},
    {"stage", cli_stage, "NAME -- COMMAND [ARG...]",
     "In a job: run COMMAND unless an earlier attempt finished it.", NULL},
    {"nodes", cli_nodes, "[--since TIME]", "List nodes where jobs fail that succeed elsewhere.",
     "  --since TIME      How far back to look (30d).\n"
     "  --json            Print JSON.\n"},
    {"doctor", cli_doctor, "[--drill | --no-job] [--timeout TIME] [SBATCH OPTION...]",
     "Check the site, and say how to mend what is wrong.",
     "  --drill           Also have a job warned, requeued, resumed and verified.\n"
     "  --no-job          Check only what can be seen from here.\n"
     "  --timeout TIME    How long to wait for each job (2m; 15m with --drill).\n"
     "  --json            Print JSON.\n"},
    {"keygen", cli_keygen, "[--rotate] [--directory DIR]", "Make the site's signing key.",
     "  --rotate          Replace the key; what the old one signed still verifies.\n"
     "  --directory DIR   Write there, not in " CX_CONFIG_DIR ".\n"},
};

static void print_overview(FILE *stream)
{
    fputs("usage: clustrix [-v] COMMAND [ARGUMENT...]\n\n", stream);
    for (size_t i = 0; i < CX_COUNT(commands); i++)
        fprintf(stream, "  %-12s%s\n", commands[i].name, commands[i].summary);
    fputs("\nJOB is a Slurm id (41, 41_7), a token, TOKEN:INDEX, or a work directory.\n"
          "More: clustrix COMMAND --help, and man clustrix.\n",
          stream);
}

void cli_print_help(const struct cli_command *command)
{
    printf("usage: clustrix %s %s\n\n%s\n\n%s", command->name, command->usage, command->summary,
           command->options ? command->options : "");
    puts("  -v, -vv           Log jobs and directories; then also each Slurm command.");
}

static const struct cli_command *find_command(const char *name)
{
    for (size_t i = 0; i < CX_COUNT(commands); i++)
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
    cli_complain("there is no command %s. For a list: clustrix --help", name);
    return NULL;
}

static int dispatch(struct cli *cli)
{
    const char *word = *cli->words++;
    for (; word && (strcmp(word, "-v") == 0 || strcmp(word, "-vv") == 0); word = *cli->words++)
        cli->verbosity += (int)strlen(word) - 1;
    if (!word) {
        print_overview(stderr);
        return CLUSTRIX_INVALID;
    }
    if (strcmp(word, "--version") == 0 || strcmp(word, "-V") == 0) {
        printf("clustrix %s\n", clustrix_version());
        return 0;
    }
    bool help = strcmp(word, "help") == 0 || strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
    if (help && !cli->words[0]) {
        print_overview(stdout);
        return 0;
    }
    cli->command = find_command(help ? cli->words[0] : word);
    if (!cli->command)
        return CLUSTRIX_INVALID;
    if (!help)
        return cli->command->run(cli);
    cli_print_help(cli->command);
    return 0;
}

int main(int argc, char **argv)
{
    struct cli cli = {.context = clustrix_context_new(), .words = argv + (argc > 0)};
    if (!cli.context)
        cli_out_of_memory();
    int status = dispatch(&cli);
    clustrix_context_free(cli.context);
    /* A value that did not reach its file must not pass for one that did. */
    if (fflush(stdout) != 0 || ferror(stdout)) {
        cli_complain("cannot write to standard output: %s", strerror(errno));
        return clustrix_worse(status, CLUSTRIX_SYSTEM);
    }
    return status;
}
