/* work K [rows] [OPTION...]: adds up K, 2K, ... 10K and prints the sum, or with "rows" each term.
 *
 * In a job's first attempt it says "is ready" half-way, and waits there. On USR1 it saves to
 * $CLUSTRIX_CHECKPOINT and exits 0. It says "has resumed" if it goes on from $CLUSTRIX_RESUME. All
 * that it says goes to standard error.
 *
 *   --out=FILE         print the sum there
 *   --seconds=N        wait half-way in every attempt, but no longer than this
 *   --signal=N         the signal to take for the warning
 * Where it saves; only rank 0 does, unless they are --apart:
 *   --apart            in a directory, with a file for each K and rank
 *   --state=FILE       in a file of its own, from which it also resumes
 *   --to=FILE          there, for somebody else to pass on
 *   --from=FILE        and resumes from there
 *   --through=COMMAND  into the input of a command, which it does not wait for
 * How it saves:
 *   --slow=N           with a pause of N seconds in the middle
 *   --late=N           after a pause of N seconds
 *   --fork             in a child, which it does not wait for; with --setsid, in a new session
 *   --exit=N           with this exit status
 *   --stay             and then sleeps; with --polite, until it exits 0 on TERM
 * What it does in place of a save:
 *   --quit             exits
 *   --finish           goes on to the end
 *   --done[=RANK]      the same, and creates $CLUSTRIX_DONE, if it is that rank
 * What it does in place of the second half:
 *   --crash=N          raises this signal
 *   --fail=N           exits with this status */
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    TERMS = 10,
    HALF_WAY = 5
};

static volatile sig_atomic_t warned;
static char **arguments;
static long k, rank, terms, sum;

/* The value of --NAME=VALUE, "" for a bare --NAME, or NULL. */
static const char *option(const char *name)
{
    size_t length = strlen(name);
    for (char **word = arguments; *word; word++)
        if (strncmp(*word, name, length) == 0 && strchr("=", (*word)[length]))
            return *word + length + ((*word)[length] == '=');
    return NULL;
}

static long number(const char *text, long otherwise)
{
    return text && *text ? strtol(text, NULL, 10) : otherwise;
}

static void say(const char *what)
{
    fprintf(stderr, "work %ld of rank %ld %s\n", k, rank, what);
}

static FILE *create(const char *path)
{
    FILE *file = path ? fopen(path, "w") : NULL;
    if (!file) {
        say("cannot create a file");
        exit(2);
    }
    return file;
}

static void on_warning(int signal_number)
{
    (void)signal_number;
    warned = 1;
}

static void on_term(int signal_number)
{
    (void)signal_number;
    _exit(0);
}

static void pause_for(const char *name)
{
    for (unsigned left = (unsigned)number(option(name), 0); left > 0;)
        left = sleep(left);
}

static const char *state_path(const char *variable)
{
    static char path[4096];
    const char *checkpoint = getenv(variable);
    if (option("--state"))
        return option("--state");
    if (!checkpoint || !option("--apart"))
        return checkpoint;
    mkdir(checkpoint, 0700);
    snprintf(path, sizeof path, "%s/%ld.%ld", checkpoint, k, rank);
    return path;
}

static void resume(void)
{
    char line[64] = "";
    char *end = line;
    const char *path = option("--from") ? option("--from") : state_path("CLUSTRIX_RESUME");
    FILE *file = path ? fopen(path, "r") : NULL;
    if (!file)
        return;
    if (fgets(line, sizeof line, file)) {
        terms = strtol(line, &end, 10);
        sum = strtol(end, &end, 10);
    }
    fclose(file);
    if (*end != '\n') {
        say("found a torn checkpoint");
        exit(3);
    }
    say("has resumed");
}

static void save(void)
{
    if (option("--fork") && fork() != 0)
        return;
    if (option("--setsid"))
        setsid();
    pause_for("--late");
    const char *command = option("--through");
    const char *path = option("--to") ? option("--to") : state_path("CLUSTRIX_CHECKPOINT");
    FILE *file = command ? popen(command, "w") : create(path); /* NOLINT(cert-env33-c) */
    if (!file)
        exit(2);
    fprintf(file, "%ld ", terms);
    fflush(file);
    pause_for("--slow");
    fprintf(file, "%ld\n", sum);
    fflush(file);
    if (!command)
        fclose(file);
    say("has saved");
}

static void wait_half_way(void)
{
    bool is_first = number(getenv("CLUSTRIX_ATTEMPT"), 0) == 0;
    long seconds = number(option("--seconds"), is_first ? 600 : 0);
    if (seconds > 0)
        say("is ready");
    while (!warned && seconds-- > 0)
        sleep(1);
}

static void fail_if_asked(void)
{
    if (option("--crash")) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        raise((int)number(option("--crash"), SIGSEGV));
    }
    if (option("--fail"))
        exit((int)number(option("--fail"), 1));
}

static int stop(void)
{
    if (option("--polite"))
        signal(SIGTERM, on_term);
    if (!option("--quit") && (rank == 0 || option("--apart")))
        save();
    while (option("--stay"))
        pause();
    return (int)number(option("--exit"), 0);
}

static void add_up_to(long last)
{
    while (terms < last) {
        sum += ++terms * k;
        if (option("rows"))
            printf("%ld\n", terms * k);
    }
    fflush(stdout);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fprintf(stderr, "usage: work K [rows] [OPTION...]\n");
        return 2;
    }
    arguments = argv + 2;
    k = number(argv[1], 1);
    rank = number(getenv("RANK"),
                  number(getenv("OMPI_COMM_WORLD_RANK"), number(getenv("SLURM_PROCID"), 0)));
    signal((int)number(option("--signal"), SIGUSR1), on_warning);
    resume();
    if (terms == 0) {
        add_up_to(HALF_WAY);
        wait_half_way();
    }
    if (warned && !option("--finish") && !option("--done"))
        return stop();
    fail_if_asked();
    add_up_to(TERMS);
    if (!option("rows"))
        fprintf(option("--out") ? create(option("--out")) : stdout, "%ld\n", sum);
    if (warned && option("--done") && number(option("--done"), rank) == rank) {
        /* Two creations in the same instant may count as one. */
        flock(open(".", O_RDONLY | O_CLOEXEC), LOCK_EX);
        fclose(create(getenv("CLUSTRIX_DONE")));
    }
    return 0;
}
