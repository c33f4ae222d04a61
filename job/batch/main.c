/* clustrix-shepherd [ARGUMENT...]
 *
 * The shepherd of a batch script. It runs as the user, in the script's place and with its
 * arguments, and ends with 0 only if the job has finished or handed over. */
#include "batch/attempt.h"

#include "base/duration.h"
#include "base/number.h"
#include "format/fields.h"
#include "node/say.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    FIRST_LOOK_MS = 1000
};

static void say_bad_interpreter(const char *script, int failure)
{
    struct cx_buffer text = {0};
    cx_file_read(script, 0, 4 << 20, &text);
    const char *first_line = cx_buffer_text(&text);
    cx_say("cannot run the script: bad interpreter (%.*s): %s", (int)strcspn(first_line, "\n"),
           first_line, strerror(failure));
    cx_buffer_free(&text);
}

/* As Slurm does, it reports a failed exec through errno as the exit status. fork() would cost a
 * short job 1% more, and posix_spawn() would leave it with two signals ignored. */
static pid_t run_script(char *const argv[], char *const envp[], mode_t mask)
{
    static volatile int failure;
    sigset_t none;
    sigemptyset(&none);
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork) */
    pid_t pid = vfork();
    if (pid == 0) {
        sigprocmask(SIG_SETMASK, &none, NULL);
        umask(mask);
        execve(argv[0], argv, envp);
        failure = errno;
        _exit(failure);
    }
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork) */
    if (failure != 0)
        say_bad_interpreter(argv[0], failure);
    return pid;
}

static void start_script(struct attempt *attempt)
{
    struct children *children = &attempt->children;
    *children = (struct children){
        .status = -1,
        .requests = {SIGUSR1, (int)attempt->directory.spec.signal},
        .broadcast = cx_fields_number(&attempt->facts, "broadcast") == 1,
        .is_batch = true,
        .note_orphan = commands_note_end,
    };
    if (attempt->left >= LEFT_HASHING || !rerun_begin(attempt)) {
        children->status = attempt->left == LEFT_HASHING ? 0 : W_EXITCODE(CX_EXIT_AGAIN, 0);
        return;
    }
    commands_share(attempt);
    unwarned_begin(attempt);
    struct cx_list envp = {0};
    environment_of_script(attempt, &envp);
    children->child =
        envp.failed ? -1 : run_script(attempt->arguments.items, envp.items, attempt->umask);
    cx_list_free(&envp);
    if (children->child < 0) {
        cx_say("cannot start job %s on node %s: %m", attempt->directory.name,
               attempt->directory.node);
        _exit(EXIT_FAILURE);
    }
}

static void get_ready(struct attempt *attempt)
{
    const struct cx_spec *spec = &attempt->directory.spec;
    struct policy policy = {.signal = (int)spec->signal, .target = spec->target};
    if (spec->target && strcmp(spec->target, "script") == 0)
        policy = (struct policy){.signal = policy.signal, .script = attempt->children.child};
    char real[PATH_MAX];
    hold_init(&attempt->hold, &attempt->children, &policy,
              realpath(attempt->directory.work, real) ? real : attempt->directory.work);

    struct batch_settings settings = {
        .signal = policy.signal,
        .broadcast = attempt->children.broadcast,
        .kill_wait_ms = cx_fields_number(&attempt->facts, "kill_wait") * 1000,
        .unsignalled = attempt->left == LEFT_UNSIGNALLED,
        .lacked_rank = attempt->lacked_rank,
        .requeueable = spec->no_requeue != 1,
        .one_node = cx_number(getenv("SLURM_JOB_NUM_NODES"), 1) == 1,
        .watches_stall = spec->stall > 0,
        .is_frugal = attempt->controller.questions.is_frugal,
        .alert_at = attempt->alert_at,
        .script = attempt->script,
    };
    batch_init(&attempt->batch, &settings, cx_monotonic_ms());
    cut_off_begin(attempt, cx_monotonic_ms());
}

int main(int argc, char **argv)
{
    static struct attempt attempt;
    (void)argc;
    children_begin();
    attempt.umask = umask(0077);
    attempt_set_up(&attempt, argv + 1);
    marks_begin(&attempt);
    start_script(&attempt);
    get_ready(&attempt);

    struct actions actions = {.looks = LOOK_WORK,
                              .wait_ms = attempt.children.status < 0 ? FIRST_LOOK_MS : 0};
    while (attempt.batch.phase != BATCH_OVER) {
        struct observation observed = attempt_observe(&attempt, &actions);
        actions = batch_step(&attempt.batch, &observed);
        attempt_act(&attempt, &actions, &observed);
    }
    exit_as(attempt.batch.ending.status);
}
