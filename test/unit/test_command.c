/* Running a command, in hosts of every habit. */
#include "unit.h"

#include "slurm/command.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define SH(text)                                                                                   \
    .argv = (const char *[])                                                                       \
    {                                                                                              \
        "sh", "-c", text, NULL                                                                     \
    }

static struct clustrix *context;

static void expect_failure(struct cx_command *command, const char *reason, const char *words)
{
    assert_int_equal(cx_command_run(context, command), CLUSTRIX_SYSTEM);
    assert_string_equal(clustrix_reason(context), reason);
    assert_non_null(strstr(clustrix_message(context), words));
    cx_command_free(command);
}

static void streams_of_any_size_and_the_directory_arrive(void **state)
{
    (void)state;
    struct cx_buffer input = {0};
    cx_buffer_printf(&input, "%01000000d", 7);
    struct cx_command command = {SH("cat; pwd >&2; echo two >&2"), .input = &input, .cwd = "/"};
    assert_int_equal(cx_command_run(context, &command), CLUSTRIX_OK);
    assert_string_equal(command.out.data, input.data);
    assert_string_equal(command.err.data, "/ two");
    cx_command_free(&command);
    cx_buffer_free(&input);
    assert_true(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
}

static void each_failure_has_its_reason(void **state)
{
    (void)state;
    expect_failure(&(struct cx_command){SH("printf 'no\\033way' >&2; exit 1")}, "refused",
                   "no\\x1bway");
    expect_failure(&(struct cx_command){SH("exit 9")}, "refused", "status 9");
    expect_failure(&(struct cx_command){SH("echo Socket timed out >&2; exit 1")}, "unreachable",
                   "Socket");
    expect_failure(&(struct cx_command){SH("true"), .cwd = "/absent"}, "system", "No such file");
    expect_failure(&(struct cx_command){.argv = (const char *[]){"absent-command", NULL}},
                   "no_slurm", "not in $PATH");
    expect_failure(&(struct cx_command){SH("sleep 600"), .timeout_ms = 50}, "unreachable",
                   "no answer");
    expect_failure(&(struct cx_command){SH("echo sleeping and retrying >&2; sleep 600"),
                                        .give_up_on = CX_MEANS_RETRYING},
                   "unreachable", "retrying");
}

static void the_status_survives_an_ignored_sigchld(void **state)
{
    (void)state;
    signal(SIGCHLD, SIG_IGN);
    expect_failure(&(struct cx_command){SH("exit 7")}, "refused", "status 7");
    signal(SIGCHLD, SIG_DFL);
}

/* A pipe that it held open would keep the host's reader from seeing the end. */
static void a_running_command_holds_nothing_of_the_hosts(void **state)
{
    (void)state;
    int ends[2];
    char byte = 0;
    assert_int_equal(pipe(ends), 0);
    struct cx_command command = {SH("sleep 600")};
    cx_command_start(context, &command);
    close(ends[1]);
    assert_int_equal(read(ends[0], &byte, 1), 0);
    assert_false(cx_command_wait(&command, 0));
    cx_command_free(&command);
    close(ends[0]);
    assert_true(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(streams_of_any_size_and_the_directory_arrive),
        cmocka_unit_test(each_failure_has_its_reason),
        cmocka_unit_test(the_status_survives_an_ignored_sigchld),
        cmocka_unit_test(a_running_command_holds_nothing_of_the_hosts),
    };
    context = clustrix_context_new();
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    clustrix_context_free(context);
    return failed;
}
