/* series K [OPTION...]: adds up K, 2K, ... 6K and prints the sum. For scripts/equivalence.
 *
 * On USR1 it saves to $CLUSTRIX_CHECKPOINT and exits 0, and it resumes from $CLUSTRIX_RESUME,
 * whoever wrote that. Only rank 0 prints; any other rank leaves its sum in the file rank.K.RANK.
 *
 *   --rows             print a row for each term in place of the sum
 *   --out FILE         write the sum there at the end, and do not print it
 *   --stop-file        take $CLUSTRIX_STOP for the warning
 *   --exit-85          exit with that status after a save
 * Where it saves; only rank 0 does, unless in a directory:
 *   --directory        in a directory, with a file for each rank
 *   --save-to PATH     there; and it resumes from --resume PATH
 *   --state FILE       in a file of its own, which it removes at the end, unless --keep-state
 *   --commit           through `clustrix checkpoint commit`, also half-way
 *   --rename           to $CLUSTRIX_CHECKPOINT.N, also half-way
 *   --periodic         the same after every term, and it takes no warning
 *   --never            nowhere, and it takes no warning
 *
 * If $SERIES_PAUSES/ATTEMPT.K holds a number, it waits for the warning once it has that many terms,
 * and says so by creating $SERIES_PAUSES/reached.ATTEMPT.K.RANK. */
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef CHECKPOINT
#define CHECKPOINT getenv("CLUSTRIX_CHECKPOINT")
#define RESUME getenv("CLUSTRIX_RESUME")
#endif

enum {
    TERMS = 6,
    HALF_WAY = 3,
    POLL_MICROSECONDS = 200000
};

static volatile sig_atomic_t signalled;
static char **arguments;
static long k, rank, attempt, terms, sum;

/* The word after NAME, "" if there is none, or NULL without NAME. */
static const char *option(const char *name)
{
    for (char **word = arguments; *word; word++)
        if (strcmp(*word, name) == 0)
            return word[1] ? word[1] : "";
    return NULL;
}

static long number(const char *text)
{
    return text ? strtol(text, NULL, 10) : 0;
}

static void say(const char *what)
{
    fprintf(stderr, "series %ld of rank %ld %s, with %ld terms\n", k, rank, what, terms);
}

static _Noreturn void fail(const char *what)
{
    say(what);
    exit(2);
}

static FILE *create(const char *path)
{
    FILE *file = fopen(path, "w");
    if (!file)
        fail("cannot create a file");
    return file;
}

static bool read_line(const char *path, char *line, int size)
{
    FILE *file = fopen(path, "r");
    if (!file)
        return false;
    if (!fgets(line, size, file))
        line[0] = '\0';
    fclose(file);
    return true;
}

static void resume(void)
{
    char part[PATH_MAX];
    char line[64];
    char *end = line;
    const char *path = option("--save-to") ? option("--resume") : RESUME;
    if (option("--state"))
        path = option("--state");
    if (!path)
        return;
    snprintf(part, sizeof part, "%s/%ld", path, rank);
    if (!read_line(part, line, sizeof line) && !read_line(path, line, sizeof line)) {
        if (option("--state"))
            return;
        fail("cannot open its checkpoint");
    }
    terms = strtol(line, &end, 10);
    sum = strtol(end, &end, 10);
    if (*end != '\n')
        fail("found a torn checkpoint");
    say("has resumed");
}

static void write_state(const char *path)
{
    FILE *file = create(path);
    fprintf(file, "%ld %ld\n", terms, sum);
    fclose(file);
}

static void save_as(const char *base, const char *path)
{
    char draft[PATH_MAX];
    snprintf(draft, sizeof draft, "%s.tmp%ld", base, k);
    write_state(draft);
    if (rename(draft, path) < 0)
        fail("cannot rename its save");
}

static void commit(const char *base)
{
    char draft[PATH_MAX];
    snprintf(draft, sizeof draft, "%s.tmp%ld", base, k);
    write_state(draft);
    setenv("DRAFT", draft, 1);
    if (system("exec clustrix checkpoint commit \"$DRAFT\"") != 0) /* NOLINT(cert-env33-c) */
        fail("cannot commit its save");
}

static void save(void)
{
    char path[PATH_MAX];
    const char *base = option("--save-to") ? option("--save-to") : CHECKPOINT;
    if (rank > 0 && !option("--directory"))
        return;
    if (option("--state")) {
        save_as(option("--state"), option("--state"));
    } else if (!base) {
        fail("has nowhere to save");
    } else if (option("--directory")) {
        mkdir(base, 0700);
        snprintf(path, sizeof path, "%s/%ld", base, rank);
        write_state(path);
    } else if (option("--commit")) {
        commit(base);
    } else if (option("--rename") || option("--periodic")) {
        snprintf(path, sizeof path, "%s.%ld", base, terms + 1);
        save_as(base, path);
    } else {
        write_state(base);
    }
    say("has saved");
}

static void on_warning(int signal_number)
{
    (void)signal_number;
    signalled = 1;
}

static bool is_warned(void)
{
    const char *stop = option("--stop-file") ? getenv("CLUSTRIX_STOP") : NULL;
    return signalled || (stop && access(stop, F_OK) == 0);
}

static void pause_if_asked(void)
{
    char path[PATH_MAX];
    char line[64];
    const char *pauses = getenv("SERIES_PAUSES");
    if (!pauses)
        return;
    snprintf(path, sizeof path, "%s/%ld.%ld", pauses, attempt, k);
    if (!read_line(path, line, sizeof line) || terms < number(line))
        return;
    snprintf(path, sizeof path, "%s/reached.%ld.%ld.%ld", pauses, attempt, k, rank);
    fclose(create(path));
    while (!is_warned())
        usleep(POLL_MICROSECONDS);
}

static void add_term(void)
{
    sum += ++terms * k;
    if (rank == 0 && option("--rows"))
        printf("%ld %ld %ld\n", k, terms, sum);
    fflush(stdout);
    if (terms == HALF_WAY && (option("--commit") || option("--rename")))
        save();
}

static void print_sum(FILE *file)
{
    fprintf(file, "%ld sum %ld\n", k, sum);
    fclose(file);
}

static void finish(void)
{
    char path[PATH_MAX];
    const char *state = option("--state");
    if (rank > 0) {
        snprintf(path, sizeof path, "rank.%ld.%ld", k, rank);
        print_sum(create(path));
        return;
    }
    if (option("--out"))
        print_sum(create(option("--out")));
    else if (!option("--rows"))
        print_sum(stdout);
    if (option("--keep-state"))
        save();
    else if (state)
        unlink(state);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fprintf(stderr, "usage: series K [OPTION...]\n");
        return 2;
    }
    arguments = argv + 2;
    k = number(argv[1]);
    rank = number(getenv("SLURM_PROCID"));
    attempt = number(getenv("SLURM_RESTART_COUNT"));
    bool saves = !option("--never");
    if (saves && !option("--periodic") && !option("--stop-file"))
        signal(SIGUSR1, on_warning);
    if (saves)
        resume();
    for (;;) {
        if (option("--periodic"))
            save();
        pause_if_asked();
        if (saves && is_warned()) {
            save();
            return option("--exit-85") ? 85 : 0;
        }
        if (terms >= TERMS)
            break;
        add_term();
    }
    finish();
    return 0;
}
