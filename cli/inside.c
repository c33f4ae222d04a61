/* clustrix checkpoint, and clustrix stage: the commands for a job's own script. */
#include "cli.h"

#include "node/watch.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    EXIT_AGAIN = 85,
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND = 127
};

static int open_self(struct cli *cli, struct clustrix_self **self)
{
    return cli_check(cli, clustrix_self_open(cli->context, self)) ? CLUSTRIX_INVALID : 0;
}

int cli_checkpoint(struct cli *cli)
{
    struct cx_list words = {0};
    struct clustrix_self *self = NULL;
    char *path = NULL;
    int status = cli_parse(cli, NULL, &words, 1, 2);
    bool commit = status == 0 && words.count == 2 && strcmp(words.items[0], "commit") == 0;
    if (status == 0 && !commit && (words.count != 1 || strcmp(words.items[0], "latest") != 0))
        status = cli_usage_error(cli, "say commit PATH, or latest");
    if (status == 0)
        status = open_self(cli, &self);
    if (status == 0 && commit) {
        status = cli_check(cli, clustrix_self_commit_checkpoint(self, words.items[1], NULL));
    } else if (status == 0) {
        /* That there is none is an answer, and no news for the log. */
        status = clustrix_self_latest_checkpoint(self, &path);
        if (status == CLUSTRIX_OK) {
            cli_print_bytes(path, strlen(path));
            putchar('\n');
        } else if (status != CLUSTRIX_MISSING) {
            cli_check(cli, status);
        }
    }
    clustrix_free(path);
    clustrix_self_free(self);
    cx_list_free(&words);
    return status;
}

/* This process catches no signal, so that the warning passes through it as through a shell. */
static int run_child(char **argv)
{
    pid_t pid = 0;
    int status = 0;
    signal(SIGCHLD, SIG_DFL); /* were it ignored, the status would be lost */
    const char *preload = getenv(CX_WATCH_STAGE_VARIABLE);
    if (preload)
        setenv("LD_PRELOAD", preload, 1);
    unsetenv(CX_WATCH_STAGE_VARIABLE);
    int error = posix_spawnp(&pid, argv[0], NULL, NULL, argv, environ);
    if (error) {
        cli_complain("cannot run %s: %s", argv[0],
                     error == ENOENT ? "command not found" : strerror(error));
        return W_EXITCODE(error == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE, 0);
    }
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return W_EXITCODE(CLUSTRIX_SYSTEM, 0);
    return status;
}

static int mirror(int status)
{
    if (WIFSIGNALED(status)) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0}); /* ours would replace the program's */
        signal(WTERMSIG(status), SIG_DFL);
        raise(WTERMSIG(status));
        return 128 + WTERMSIG(status);
    }
    return WEXITSTATUS(status);
}

static int run_stage(struct cli *cli, struct clustrix_self *self, const char *name)
{
    int finished = 0;
    int status = cli_check(cli, clustrix_self_stage_finished(self, name, &finished));
    if (finished)
        cli_complain("stage %s has finished before, and is skipped", name);
    if (status != 0 || finished)
        return status;
    int wait_status = run_child(cli->words);
    int code = clustrix_self_end_stage(self, name, wait_status);
    if (wait_status != 0)
        return mirror(wait_status);
    /* `stage && next` must not go on from half-done work. */
    return cli_check(cli, code) == CLUSTRIX_NOT_ENDED ? EXIT_AGAIN : code;
}

int cli_stage(struct cli *cli)
{
    struct clustrix_self *self = NULL;
    int status = cli_parse_options(cli, NULL, NULL);
    char **words = cli->words;
    if (status == 0 && (!words[0] || !words[1] || strcmp(words[1], "--") != 0 || !words[2]))
        status = cli_usage_error(cli, "give a name, then --, then a command");
    if (status == 0 && (status = open_self(cli, &self)) == 0) {
        cli->words += 2;
        status = run_stage(cli, self, words[0]);
    }
    clustrix_self_free(self);
    return status;
}
