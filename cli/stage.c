/* clustrix stage */
#include "stage.h"

#include "format/kept.h"
#include "format/marks.h"
#include "format/workdir.h"
#include "node/journal.h"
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
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND = 127
};

static int spawn(const struct stage *stage, char **argv, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    const char *preload = getenv(CX_WATCH_STAGE_VARIABLE);
    if (preload)
        setenv("LD_PRELOAD", preload, 1);
    unsetenv(CX_WATCH_STAGE_VARIABLE);
    posix_spawn_file_actions_init(&actions);
    if (stage->output >= 0)
        posix_spawn_file_actions_adddup2(&actions, stage->output, STDOUT_FILENO);
    if (stage->output >= 0 && stage->shares_errors)
        posix_spawn_file_actions_adddup2(&actions, stage->output, STDERR_FILENO);
    int error = posix_spawnp(pid, argv[0], &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    cx_fd_close(stage->output);
    return error;
}

/* This process catches no signal, so that the warning passes through it as through a shell. */
static int run_child(const struct stage *stage, char **argv)
{
    pid_t pid = 0;
    int status = 0;
    signal(SIGCHLD, SIG_DFL); /* were it ignored, the status would be lost */
    int error = spawn(stage, argv, &pid);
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

static void note_failed_run(const struct stage *stage, int wait_status)
{
    const char *owner = stage->own.owner;
    if (wait_status == W_EXITCODE(CX_EXIT_AGAIN, 0))
        cx_stage_note_stop(
            stage->dir, &stage->own,
            (struct cx_stage_stop){.save = CX_SAVE_OWN, .warned = stage->note.began});
    else if (!cx_marks_interrupted(cx_marks_read(stage->attempt_dir)))
        cx_carried_remove(stage->dir, CX_CARRIED_OPEN, owner);
    cx_stage_release(stage->attempt_dir, owner); /* the script may try again */
}

/* What opens the script's $CLUSTRIX_RESUME meanwhile may be the stage's command. */
static void tell_journal(const struct stage *stage, const char *key, bool is_running)
{
    char line[PATH_MAX];
    struct cx_journal journal;
    cx_journal_find(&journal, stage->attempt_dir);
    cx_path(line, "%s=%s\trunning=%d\t\n", key, stage->own.owner, is_running);
    cx_journal_write(journal.path, line, false);
}

/* What a driver has read so far is judged by the lines that it is in, which are about to end. */
static void await_journal(const struct stage *stage)
{
    struct cx_journal journal;
    cx_journal_find(&journal, stage->attempt_dir);
    cx_journal_write(journal.path, "\n", true);
}

/* Returns whether the job is to go on. */
static bool call_restore(const struct stage *stage, const char *verb, const char *subject)
{
    pid_t pid = 0;
    struct cx_list words = {0};
    const char *restore = CX_RESTORE;
    const char *start[] = {restore,    verb,    stage->attempt_dir, "0", subject, "",
                           "clustrix", "stage", stage->name,        "--"};
    for (size_t i = 0; i < CX_COUNT(start); i++)
        cx_list_add(&words, start[i]);
    for (int i = 0; stage->words[i] && i < CX_WATCH_WORDS; i++)
        cx_list_add(&words, stage->words[i]);
    if (!words.failed && posix_spawn(&pid, restore, NULL, NULL, words.items, environ) == 0)
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    cx_list_free(&words);
    return pid == 0 || !cx_marked(cx_marks_read(stage->attempt_dir), CX_MARK_OBJECTION);
}

/* No watched shell may have started us. */
static bool check_inputs(const struct stage *stage)
{
    struct cx_list inputs = {0};
    if (stage->note.began > 0)
        cx_carried_list(stage->dir, CX_CARRIED_INPUT, &inputs);
    bool goes_on = inputs.count == 0 || call_restore(stage, "check", "");
    cx_list_free(&inputs);
    return goes_on;
}

/* What the script had made of a stage that now has another command. */
static bool take_back_sequel(const struct stage *stage)
{
    char since[PATH_MAX];
    cx_path(since, "%lld", (long long)cx_stage_finished_at(stage->dir, stage->own.owner));
    return call_restore(stage, "void", since);
}

static int run(struct cli *cli, struct clustrix_self *self, struct stage *stage, int64_t began)
{
    struct cx_list words = {0};
    if (!check_inputs(stage))
        return CLUSTRIX_FAILED;
    stage->note.began = began;
    stage->note.next[0] = '\0';
    if (stage->note.first_began <= 0)
        stage->note.first_began = began;
    value_begin(stage);
    bool is_ready = resume_prepare(stage, &words) == 0 && output_begin(stage) == 0;
    tell_journal(stage, "stage", true);
    int wait_status = is_ready ? run_child(stage, words.items) : 0;
    tell_journal(stage, "stage", false);
    cx_list_free(&words);
    if (!is_ready)
        return CLUSTRIX_FAILED;
    bool is_interrupted = cx_marks_interrupted(cx_marks_read(stage->attempt_dir));
    bool has_finished = wait_status == 0 && !is_interrupted;
    output_end(stage, has_finished);
    if (has_finished) {
        value_end(stage);
        stale_note_command(stage);
        cx_stage_note_write(stage->dir, stage->own.owner, &stage->note);
    }
    /* The marks may have changed since, and its output has not been kept. */
    int code = wait_status == 0 && is_interrupted
                   ? CLUSTRIX_NOT_ENDED
                   : clustrix_self_end_stage(self, stage->name, wait_status);
    if (wait_status != 0) {
        note_failed_run(stage, wait_status);
        return mirror(wait_status);
    }
    if (code == 0)
        stretch_begin(stage, false);
    if (code != CLUSTRIX_NOT_ENDED)
        return cli_check(cli, code);
    /* `stage && next` must not go on from half-done work. */
    output_say(stage, "stage %s was interrupted, and will run again", stage->name);
    return CX_EXIT_AGAIN;
}

static int skip(struct stage *stage)
{
    output_say(stage, "stage %s has finished before, and is skipped", stage->name);
    if (output_replay(stage) < 0)
        return CLUSTRIX_FAILED;
    stretch_begin(stage, true);
    tell_journal(stage, "skipped", false);
    return 0;
}

static int refuse_second_use(const struct stage *stage)
{
    const char *ranks = getenv("SLURM_STEP_NUM_TASKS");
    bool is_in_step = ranks && strcmp(ranks, "1") != 0;
    cx_object(stage->attempt_dir,
              "The stage name %s is used twice, so one of its commands would be taken for the "
              "other. %s",
              stage->name,
              is_in_step ? "Put srun inside the stage: clustrix stage NAME -- srun COMMAND."
                         : "Give each its own name, as with `clustrix stage \"NAME-$i\"` in a "
                           "loop.");
    output_say(stage, "the stage name %s is used twice", stage->name);
    return CLUSTRIX_INVALID;
}

static int run_or_skip(struct cli *cli, struct clustrix_self *self, struct stage *stage)
{
    int finished = 0;
    struct cx_error error;
    stage->dir = getenv("CLUSTRIX_DIR");
    cx_path(stage->scripts_checkpoint, "%s", getenv("CLUSTRIX_CHECKPOINT"));
    stage->scripts_resume = getenv("CLUSTRIX_RESUME");
    cx_checkpoint_parse(cx_path_name(getenv("CLUSTRIX_CHECKPOINT")), &stage->own);
    cx_attempt_path(stage->attempt_dir, stage->dir, stage->own.attempt);
    if (cx_stage_enter(&stage->own, stage->name, &error) < 0) {
        cli_complain("%s", error.message);
        return CLUSTRIX_INVALID;
    }
    await_journal(stage);
    output_examine(stage);
    int64_t began = cx_stage_claim(stage->attempt_dir, stage->own.owner);
    if (began < 0 && errno == EEXIST)
        return refuse_second_use(stage);
    if (began < 0) {
        cli_complain("cannot note in %s that stage %s starts: %m", stage->attempt_dir, stage->name);
        return CLUSTRIX_SYSTEM;
    }
    cx_stage_note_read(stage->dir, stage->own.owner, &stage->note);
    int status = cli_check(cli, clustrix_self_stage_finished(self, stage->name, &finished));
    if (status != 0)
        return status;
    stretch_end(stage, finished && stale_is_likely(stage));
    bool is_changed = finished && stale_has_new_command(stage);
    if (is_changed && !take_back_sequel(stage))
        return CLUSTRIX_FAILED;
    if (finished && !is_changed)
        files_put_back(stage);
    if (finished && !stale_take_back(stage))
        return skip(stage);
    /* The library now has to begin it. */
    if (finished && cli_check(cli, clustrix_self_stage_finished(self, stage->name, &finished)) != 0)
        return CLUSTRIX_SYSTEM;
    return run(cli, self, stage, began);
}

int cli_stage(struct cli *cli)
{
    struct clustrix_self *self = NULL;
    int status = cli_parse_options(cli, NULL, NULL);
    char **words = cli->words;
    if (status != 0)
        return status;
    if (!words[0] || !words[1] || strcmp(words[1], "--") != 0 || !words[2])
        return cli_usage_error(cli, "give a name, then --, then a command");
    if (cli_check(cli, clustrix_self_open(cli->context, &self)) != 0)
        return CLUSTRIX_INVALID;
    struct stage stage = {.name = words[0], .words = words + 2, .relay = -1, .output = -1};
    status = run_or_skip(cli, self, &stage);
    cx_stage_note_free(&stage.note);
    clustrix_self_free(self);
    return status;
}
