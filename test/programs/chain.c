/* chain STEPS [OPTION...]: a slow computation with a known answer, whose saves are easy to tear.
 *
 * Each rank takes STEPS steps of a linear congruential generator, ten a second. However it stops,
 * it writes its value to $ANSWER.RANK and exits 0, as a training run writes its model. So a script
 * that goes on too early reports a wrong answer. A checkpoint is a directory with a file for each
 * rank; resuming from one that lacks a byte prints "TORN" and fails.
 *
 *   --signal=N   save to $CLUSTRIX_CHECKPOINT and stop on this signal (USR1); 0 polls
 *                $CLUSTRIX_STOP, and -1 takes no warning
 *   --every=N    also save to $CLUSTRIX_CHECKPOINT.K after every N steps */
#include <getopt.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    STEP_US = 100000,
    SAVE_US = 400000
};

struct chain {
    long rank, ranks;
    uint64_t step, value;
};

static volatile sig_atomic_t warned;

static void on_signal(int number)
{
    (void)number;
    warned = 1;
}

static const char *variable(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value ? value : otherwise;
}

__attribute__((format(printf, 2, 3))) static char *path_of(char *path, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, PATH_MAX, format, arguments);
    va_end(arguments);
    return path;
}

static FILE *create(const char *path)
{
    FILE *file = fopen(path, "w");
    if (!file) {
        perror(path);
        exit(2);
    }
    return file;
}

static bool load(const char *directory, struct chain *chain)
{
    char path[PATH_MAX];
    char line[64] = "";
    char *end = line;
    FILE *file = fopen(path_of(path, "%s/%ld", directory, chain->rank), "r");
    if (!file)
        return false;
    if (fgets(line, sizeof line, file)) {
        chain->step = strtoull(line, &end, 10);
        chain->value = strtoull(end, &end, 10);
    }
    fclose(file);
    return *end == '\n';
}

static bool is_whole(const char *directory, long ranks)
{
    for (long rank = 0; rank < ranks; rank++)
        if (!load(directory, &(struct chain){.rank = rank}))
            return false;
    return true;
}

static void save(const char *directory, const struct chain *chain)
{
    char path[PATH_MAX];
    mkdir(directory, 0700);
    FILE *file = create(path_of(path, "%s/%ld", directory, chain->rank));
    fprintf(file, "%" PRIu64, chain->step);
    fflush(file);
    usleep(SAVE_US);
    fprintf(file, " %" PRIu64 "\n", chain->value);
    fclose(file);
}

/* The last rank to write its part gives the checkpoint its name. */
static void save_numbered(const char *checkpoint, uint64_t number, const struct chain *chain)
{
    char draft[PATH_MAX];
    char path[PATH_MAX];
    save(path_of(draft, "%s.draft%" PRIu64, checkpoint, number), chain);
    if (is_whole(draft, chain->ranks))
        rename(draft, path_of(path, "%s.%" PRIu64, checkpoint, number));
}

static void resume(struct chain *chain)
{
    const char *from = getenv("CLUSTRIX_RESUME");
    if (from && !(is_whole(from, chain->ranks) && load(from, chain))) {
        printf("rank %ld found a TORN checkpoint: %s\n", chain->rank, from);
        exit(3);
    }
    printf("rank %ld starts at step %" PRIu64 "\n", chain->rank, chain->step);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    static const struct option known[] = {{"signal", 1, NULL, 's'}, {"every", 1, NULL, 'e'}, {0}};
    long warning = SIGUSR1;
    uint64_t every = 0;
    for (int option = 0; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        if (option == 's')
            warning = strtol(optarg, NULL, 10);
        else if (option == 'e')
            every = strtoull(optarg, NULL, 10);
        else
            return 2;
    }
    if (optind != argc - 1)
        return 2;
    if (warning > 0)
        signal((int)warning, on_signal);

    const char *checkpoint = variable("CLUSTRIX_CHECKPOINT", "checkpoint");
    uint64_t steps = strtoull(argv[optind], NULL, 10);
    struct chain chain = {.rank = strtol(variable("SLURM_PROCID", "0"), NULL, 10),
                          .ranks = strtol(variable("SLURM_STEP_NUM_TASKS", "1"), NULL, 10)};
    chain.value = (uint64_t)chain.rank;
    resume(&chain);
    for (uint64_t taken = 1; chain.step < steps && !warned; taken++) {
        usleep(STEP_US);
        chain.step++;
        chain.value = chain.value * 6364136223846793005U + 1442695040888963407U;
        if (every && taken % every == 0)
            save_numbered(checkpoint, taken / every, &chain);
        if (warning == 0 && access(variable("CLUSTRIX_STOP", ""), F_OK) == 0)
            warned = 1;
    }
    /* Also at its end, since another rank may be warned a moment later. */
    save(checkpoint, &chain);

    char path[PATH_MAX];
    FILE *answer = create(path_of(path, "%s.%ld", variable("ANSWER", "answer"), chain.rank));
    fprintf(answer, "%" PRIu64 "\n", chain.value);
    printf("rank %ld stops at step %" PRIu64 "\n", chain.rank, chain.step);
    return fclose(answer) == 0 ? 0 : 2;
}
