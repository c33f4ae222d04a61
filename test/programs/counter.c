/* A program that works until it is warned, saves, and finishes once it resumes from enough saves.
 *
 * Each rank saves the number of saves so far in $CLUSTRIX_CHECKPOINT/RANK, and prints lines that
 * start with "rank R": "is ready", "is saving", "saved after N signal(s)", "resumed", "finished".
 *
 *   --saves=N      finish after this many saves (1)
 *   --signal=N     the signal to save on (USR1); 0 polls $CLUSTRIX_STOP
 *   --sigwait      take it with sigwait(), not with a handler
 *   --gate=FILE    stay in the middle of the save until FILE exists
 *   --exit=N       the exit status after a save (0)
 *   --done         create $CLUSTRIX_DONE in place of a save
 *   --workers      keep two forked workers and one exec'd one; none may be lost before the save
 *   --then=PROGRAM run it after the save, and carry on until killed */
#include <getopt.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t signals;
static const char *rank = "0";

static struct {
    long saves, signal, status;
    bool sigwait, done, workers;
    const char *gate, *then;
} options = {.saves = 1, .signal = SIGUSR1};

static void on_signal(int number)
{
    (void)number;
    signals++;
}

static void say(const char *what)
{
    printf("rank %s %s\n", rank, what);
    fflush(stdout);
}

static void nap(long ms)
{
    usleep((useconds_t)ms * 1000);
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    if (!value) {
        fprintf(stderr, "counter: %s is not set\n", name);
        exit(2);
    }
    return value;
}

static FILE *open_state(const char *directory, const char *mode)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", directory, rank);
    FILE *file = fopen(path, mode);
    if (!file) {
        perror(path);
        exit(2);
    }
    return file;
}

static long resume(void)
{
    char line[32] = "";
    char *end = line;
    if (!getenv("CLUSTRIX_RESUME"))
        return 0;
    FILE *file = open_state(variable("CLUSTRIX_RESUME"), "r");
    long saves = fgets(line, sizeof line, file) ? strtol(line, &end, 10) : 0;
    fclose(file);
    if (*end != '\n') {
        say("found a torn checkpoint");
        exit(3);
    }
    say("resumed");
    return saves;
}

static void save(long saves)
{
    char line[64];
    mkdir(variable("CLUSTRIX_CHECKPOINT"), 0700);
    FILE *file = open_state(variable("CLUSTRIX_CHECKPOINT"), "w");
    fprintf(file, "%ld", saves);
    fflush(file);
    say("is saving");
    while (options.gate && access(options.gate, F_OK) < 0)
        nap(100);
    nap(500); /* leaves time for a second signal to show, and for a script to run ahead */
    fputs("\n", file);
    fclose(file);
    if (options.workers && waitpid(-1, NULL, WNOHANG) != 0)
        say("lost a worker");
    snprintf(line, sizeof line, "saved after %d signal(s)", (int)signals);
    say(line);
}

static void start_workers(void)
{
    for (int i = 0; i < 3; i++) {
        if (fork() != 0)
            continue;
        if (i == 0)
            execlp("sleep", "sleep", "600", NULL);
        while (!signals)
            nap(100);
        say("has a worker that saves");
        _exit(0);
    }
}

static void wait_for_warning(void)
{
    sigset_t set;
    int number = 0;
    sigemptyset(&set);
    if (options.sigwait) {
        sigaddset(&set, (int)options.signal);
        sigprocmask(SIG_BLOCK, &set, NULL);
    } else if (options.signal) {
        signal((int)options.signal, on_signal);
    }
    if (options.workers)
        start_workers();
    say("is ready");
    if (options.sigwait && sigwait(&set, &number) == 0)
        signals++;
    while (!signals && (options.signal || access(variable("CLUSTRIX_STOP"), F_OK) < 0))
        nap(100);
}

static void parse(int argc, char **argv)
{
    static const struct option known[] = {
        {"saves", 1, NULL, 'n'}, {"signal", 1, NULL, 's'},  {"sigwait", 0, NULL, 'w'},
        {"gate", 1, NULL, 'g'},  {"exit", 1, NULL, 'x'},    {"done", 0, NULL, 'd'},
        {"then", 1, NULL, 't'},  {"workers", 0, NULL, 'k'}, {0},
    };
    for (int option = 0; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        long number = optarg ? strtol(optarg, NULL, 10) : 0;
        if (option == '?')
            exit(2);
        options.saves = option == 'n' ? number : options.saves;
        options.signal = option == 's' ? number : options.signal;
        options.status = option == 'x' ? number : options.status;
        options.gate = option == 'g' ? optarg : options.gate;
        options.then = option == 't' ? optarg : options.then;
        options.sigwait |= option == 'w';
        options.done |= option == 'd';
        options.workers |= option == 'k';
    }
    static const char *const ranks[] = {"SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "RANK"};
    for (size_t i = 0; i < sizeof ranks / sizeof *ranks; i++)
        if (getenv(ranks[i]))
            rank = getenv(ranks[i]);
}

int main(int argc, char **argv)
{
    parse(argc, argv);
    long saves = resume();
    if (saves < options.saves)
        wait_for_warning();
    if (saves >= options.saves || options.done) {
        FILE *done = options.done ? fopen(variable("CLUSTRIX_DONE"), "w") : NULL;
        if (done)
            fclose(done);
        say("finished");
        return 0;
    }
    save(saves + 1);
    if (options.then && fork() == 0)
        execl(options.then, options.then, NULL);
    while (options.then)
        pause();
    return (int)options.status;
}
