/* clustrix-shepherd [ARGUMENT...]
 *
 * The shepherd of a batch script. It runs as the user, in the script's place and with its
 * arguments, and ends as the script did; or with 85 if the script has to run again. */
#include "shepherd/attempt.h"

#include "base/duration.h"
#include "format/fields.h"
#include "support/say.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

/* As Slurm does, it reports a failed exec through errno as the exit status. */
static _Noreturn void run_script(char **argv, mode_t mask)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    umask(mask);
    execv(argv[0], argv);
    int failure = errno;
    struct cx_buffer text = {0};
    cx_file_read(argv[0], 0, 4 << 20, &text);
    const char *first_line = cx_buffer_text(&text);
    cx_say("cannot run the script: bad interpreter (%.*s): %s", (int)strcspn(first_line, "\n"),
           first_line, strerror(failure));
    _exit(failure);
}

static void start_script(struct attempt *attempt, mode_t mask)
{
    struct family *family = &attempt->family;
    family->child = fork();
    if (family->child == 0)
        run_script(attempt->arguments.items, mask);
    if (family->child < 0) {
        cx_say("cannot start job %s on node %s: %m", attempt->place.name, attempt->place.node);
        _exit(1);
    }
}

static void get_ready(struct attempt *attempt)
{
    const struct cx_spec *spec = &attempt->place.spec;
    attempt->family = (struct family){
        .status = attempt->hash_only ? 0 : -1,
        .requests = {SIGUSR1, (int)spec->signal},
        .broadcast = cx_fields_number(&attempt->facts, "broadcast") == 1,
        .is_batch = true,
    };
    attempt->limit = (struct limit){
        .family = &attempt->family,
        .job = attempt->place.job,
        .attempt = attempt->place.attempt,
        .warn = spec->warn,
        .site_warn = cx_fields_number(&attempt->facts, "site_warn"),
    };
    attempt->save = (struct save_state){.cause = CX_CAUSE_UNKNOWN, .due_at = NEVER};
    attempt->term_at = attempt->inquiry_at = attempt->kill_at = NEVER;
    limit_begin(&attempt->limit);
}

int main(int argc, char **argv)
{
    static struct attempt attempt;
    (void)argc;
    family_begin();
    mode_t mask = umask(0077);
    attempt.started_at = cx_wall_ms();
    attempt_set_up(&attempt, argv + 1);
    get_ready(&attempt);
    if (!attempt.hash_only)
        start_script(&attempt, mask);

    const struct cx_spec *spec = &attempt.place.spec;
    bool script_only = spec->target && strcmp(spec->target, "script") == 0;
    struct policy policy = {.signal = (int)spec->signal,
                            .target = script_only ? NULL : spec->target,
                            .script = script_only ? attempt.family.child : 0};
    warning_init(&attempt.warning, &attempt.family, &policy);
    if (!attempt.hash_only)
        supervise(&attempt);
    exit_as(finish(&attempt));
}
