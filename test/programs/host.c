/* A host of libclustrix. Its first argument names a scenario, which asserts as it goes. */
#include <clustrix.h>

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static _Thread_local struct clustrix *context;

static void check(int holds, const char *what, int line)
{
    if (holds)
        return;
    fprintf(stderr, "line %d: not so: %s (%s: %s)\n", line, what, clustrix_reason(context),
            clustrix_message(context));
    _exit(1);
}

#define CHECK(condition) check(!!(condition), #condition, __LINE__)
#define OK(call) CHECK((call) == CLUSTRIX_OK)
#define SAME(a, b) CHECK(same(a, b))

static int same(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

static struct clustrix_request *request_for(const char *commands)
{
    struct clustrix_request *request = clustrix_request_new(context);
    char script[1024];
    snprintf(script, sizeof script, "#!/bin/bash\n%s\n", commands);
    OK(clustrix_request_set_script_text(request, script));
    return request;
}

static struct clustrix_job *submit(struct clustrix_request *request)
{
    struct clustrix_job *job = NULL;
    OK(clustrix_submit(request, &job));
    clustrix_request_free(request);
    return job;
}

static void expect_value(struct clustrix_job *job, const char *expected, size_t expected_size)
{
    char *value = NULL;
    size_t size = 0;
    OK(clustrix_job_read_value(job, &value, &size));
    CHECK(size == expected_size && memcmp(value, expected, size) == 0 && !value[size]);
    clustrix_free(value);
}

static void touch(const char *path)
{
    FILE *file = fopen(path, "w");
    CHECK(file && fclose(file) == 0);
}

static void round_trip(void)
{
    struct clustrix_job *job = NULL;
    struct clustrix_request *request = request_for("printf done >$CLUSTRIX_RESULT");
    OK(clustrix_request_add_option(request, "--partition", "nowhere"));
    CHECK(clustrix_submit(request, &job) == CLUSTRIX_SYSTEM && !job);
    CHECK(strstr(clustrix_message(context), "Invalid partition name"));
    OK(clustrix_request_add_option(request, "-pmain", NULL));
    job = submit(request);
    OK(clustrix_job_wait(job, -1));
    expect_value(job, "done", 4);
    clustrix_job_free(job);
}

static void reap(int signal)
{
    int saved = errno;
    while (waitpid(-1, NULL, WNOHANG) > 0 && signal)
        continue;
    errno = saved;
}

static void reaping(void)
{
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = reap}, NULL);
    round_trip();
}

static void ignoring(void)
{
    signal(SIGCHLD, SIG_IGN);
    round_trip();
}

static void closed_streams(void)
{
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    round_trip();
}

static void payload(void)
{
    struct clustrix_request *request =
        request_for("cd $CLUSTRIX_DIR/files; { cat bytes copy; printf '%s' \"$1/$ADDED/${HOME-}/\";"
                    "basename \"$OLDPWD\"; } >$CLUSTRIX_RESULT");
    OK(clustrix_request_add_bytes(request, "bytes", "old", 3));
    OK(clustrix_request_add_bytes(request, "bytes", "a\0b", 3));
    OK(clustrix_request_add_file(request, "copy", "source"));
    CHECK(clustrix_request_add_bytes(request, "../job.sh", "", 0) == CLUSTRIX_INVALID);
    CHECK(clustrix_request_add_file(request, "other", "absent") == CLUSTRIX_INVALID);
    OK(clustrix_request_add_argument(request, "$(one word)"));
    OK(clustrix_request_set_variable(request, "ADDED", "yes"));
    OK(clustrix_request_set_variable(request, "HOME", NULL));
    OK(clustrix_request_set_cwd(request, "elsewhere"));
    struct clustrix_job *job = submit(request);
    CHECK(!getenv("ADDED") && getenv("HOME"));
    OK(clustrix_job_wait(job, -1));
    static const char expected[] = "a\0bfile$(one word)/yes//elsewhere\n";
    expect_value(job, expected, sizeof expected - 1);
    clustrix_job_free(job);
}

static void record_of_a_failure(void)
{
    struct clustrix_job *job =
        submit(request_for("[ $CLUSTRIX_ATTEMPT = 0 ] && exit 85; exec \"$HOST\" report_errors"));
    struct clustrix_record *record = NULL;
    char *value = NULL;
    size_t size = 0;
    OK(clustrix_job_set_cleanup_on_success(job, CLUSTRIX_CLEANUP_ALWAYS));
    CHECK(clustrix_job_wait(job, -1) == CLUSTRIX_FAILED);
    SAME(clustrix_reason(context), "failed");
    CHECK(clustrix_job_read_value(job, &value, &size) == CLUSTRIX_FAILED && !value);
    OK(clustrix_job_read_record(job, &record));
    SAME(clustrix_record_text(record, "error.type"), "First");
    CHECK(strstr(clustrix_record_text(record, "error.traceback"), "the end"));
    SAME(clustrix_record_text(record, "history.0.cause"), "requested");
    CHECK(clustrix_record_number(record, "exit.code") == 7);
    CHECK(clustrix_record_count(record, "history") == 1);
    CHECK(!clustrix_record_text(record, "history.1.cause"));
    CHECK(clustrix_record_number(record, "outcome.nothing") == -1);
    CHECK(strlen(clustrix_record_json(record, &size)) == size);
    CHECK(strlen(clustrix_record_key(record)) == 16);
    clustrix_record_free(record);
    clustrix_job_free(job);
}

static void report_errors(void)
{
    static char traceback[2 << 20];
    struct clustrix_self *self = NULL;
    memset(traceback, '\1', sizeof traceback - 8);
    memcpy(traceback + sizeof traceback - 8, "the end", 8);
    OK(clustrix_self_open(context, &self));
    OK(clustrix_self_report_error(self, "First", "it broke", traceback));
    OK(clustrix_self_report_error(self, "Second", "so did this", NULL));
    _exit(7);
}

static void cleanup(void)
{
    static const struct {
        const char *commands;
        int cleanup;
        int stays;
    } cases[] = {
        {":", CLUSTRIX_CLEANUP_NEVER, 1},
        {":", CLUSTRIX_CLEANUP_IF_EMPTY, 0},
        {"touch $CLUSTRIX_OUT/x", CLUSTRIX_CLEANUP_IF_EMPTY, 1},
        {"touch $CLUSTRIX_CHECKPOINT.1", CLUSTRIX_CLEANUP_IF_EMPTY, 1},
        {"touch $CLUSTRIX_OUT/x", CLUSTRIX_CLEANUP_ALWAYS, 0},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct clustrix_job *job = submit(request_for(cases[i].commands));
        OK(clustrix_job_set_cleanup_on_success(job, cases[i].cleanup));
        OK(clustrix_job_wait(job, -1));
        CHECK(access(clustrix_job_directory(job), F_OK) == 0);
        expect_value(job, "", 0);
        CHECK((access(clustrix_job_directory(job), F_OK) == 0) == cases[i].stays);
        OK(clustrix_job_wait(job, 0));
        clustrix_job_free(job);
    }
}

static long milliseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void tasks_one_by_one(void)
{
    struct clustrix_request *request = clustrix_request_new(context);
    OK(clustrix_request_set_program(request, "bash"));
    OK(clustrix_request_add_argument(request, "-c"));
    OK(clustrix_request_add_argument(
        request, "until [ -e $0 ]; do sleep 0.2; done; printf $0 >$CLUSTRIX_RESULT"));
    OK(clustrix_request_add_input(request, "a"));
    OK(clustrix_request_add_input(request, "b"));
    OK(clustrix_request_add_input(request, "c"));
    struct clustrix_job *map = submit(request);
    struct clustrix_job *ended = NULL;
    struct clustrix_waiter *waiter = clustrix_waiter_new(context);
    OK(clustrix_job_set_cleanup_on_success(map, CLUSTRIX_CLEANUP_IF_EMPTY));
    for (size_t i = 0; i < clustrix_job_task_count(map); i++)
        OK(clustrix_waiter_add(waiter, clustrix_job_task(map, i)));
    CHECK(clustrix_waiter_next(waiter, 0, &ended) == CLUSTRIX_NOT_ENDED && !ended);
    long before = milliseconds(CLOCK_MONOTONIC);
    CHECK(clustrix_waiter_all(waiter, 300) == CLUSTRIX_NOT_ENDED);
    CHECK(milliseconds(CLOCK_MONOTONIC) - before >= 299);
    for (const char *name = "cab"; *name; name++) {
        CHECK(access(clustrix_job_directory(map), F_OK) == 0);
        touch((char[]){*name, '\0'});
        OK(clustrix_waiter_next(waiter, -1, &ended));
        CHECK(clustrix_job_index(ended) == *name - 'a');
        expect_value(ended, name, 1);
    }
    CHECK(access(clustrix_job_directory(map), F_OK) < 0);
    CHECK(clustrix_job_state(map) == CLUSTRIX_STATE_SUCCEEDED);
    CHECK(clustrix_waiter_delay(waiter) == -1);
    CHECK(clustrix_waiter_next(waiter, -1, &ended) == CLUSTRIX_INVALID);
    clustrix_job_free(map);
    clustrix_waiter_free(waiter);
}

/* The test's squeue hangs until the file "answer" exists, which only a host that is not blocked
 * can create. */
static void never_blocks(void)
{
    struct clustrix_job *job = submit(request_for("exit 3"));
    struct clustrix_job *ended = NULL;
    struct clustrix_waiter *waiter = clustrix_waiter_new(context);
    OK(clustrix_waiter_add(waiter, job));
    while (clustrix_waiter_next(waiter, 0, &ended) == CLUSTRIX_NOT_ENDED) {
        if (access("asked", F_OK) == 0)
            touch("answer");
        usleep(1000 * (useconds_t)clustrix_waiter_delay(waiter));
    }
    CHECK(ended == job && clustrix_job_verdict(job) == CLUSTRIX_FAILED);
    clustrix_waiter_free(waiter);
    clustrix_job_free(job);
}

static void count_line(void *data, int level, const char *line)
{
    *(int *)data += level == CLUSTRIX_LOG_DEBUG && strstr(line, "sbatch");
}

static void *one_thread(void *map_name)
{
    int lines = 0;
    struct clustrix_job *map = NULL;
    context = clustrix_context_new();
    clustrix_set_logger(context, CLUSTRIX_LOG_DEBUG, count_line, &lines);
    round_trip();
    CHECK(lines == 4);
    OK(clustrix_attach(context, map_name, &map));
    OK(clustrix_job_wait(map, -1));
    OK(clustrix_job_verify(map));
    clustrix_job_free(map);
    clustrix_context_free(context);
    return NULL;
}

static void threads(void)
{
    pthread_t all[4];
    for (size_t i = 0; i < 4; i++)
        CHECK(pthread_create(&all[i], NULL, one_thread, getenv("MAP")) == 0);
    for (size_t i = 0; i < 4; i++)
        pthread_join(all[i], NULL);
}

/* Saves when asked to, with no signal handler; and after that, finishes although it is asked. */
static void listen_for_stop(void)
{
    struct clustrix_self *self = NULL;
    char *draft = NULL;
    char *committed = NULL;
    char *latest = NULL;
    OK(clustrix_self_open(context, &self));
    CHECK(!clustrix_self_stop_requested(self));
    printf("listening\n");
    fflush(stdout);
    while (!clustrix_self_stop_requested(self))
        usleep(50000);
    if (clustrix_self_resume_path(self)) {
        const char *name = strrchr(clustrix_self_resume_path(self), '/') + 1;
        OK(clustrix_self_set_value(self, name, strlen(name)));
        OK(clustrix_self_done(self));
    } else {
        CHECK(clustrix_self_latest_checkpoint(self, &latest) == CLUSTRIX_MISSING);
        OK(clustrix_self_draft_checkpoint(self, &draft));
        touch(draft);
        OK(clustrix_self_commit_checkpoint(self, draft, &committed));
        OK(clustrix_self_latest_checkpoint(self, &latest));
        SAME(latest, committed);
    }
    clustrix_free(draft);
    clustrix_free(committed);
    clustrix_free(latest);
    clustrix_self_free(self);
}

int main(int argc, char **argv)
{
#define SCENARIO(name)                                                                             \
    {                                                                                              \
#name, name                                                                                \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        SCENARIO(reaping),       SCENARIO(ignoring),        SCENARIO(closed_streams),
        SCENARIO(payload),       SCENARIO(cleanup),         SCENARIO(record_of_a_failure),
        SCENARIO(report_errors), SCENARIO(threads),         SCENARIO(tasks_one_by_one),
        SCENARIO(never_blocks),  SCENARIO(listen_for_stop),
    };
    context = clustrix_context_new();
    for (size_t i = 0; argc == 2 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(scenarios[i].name, argv[1]) == 0) {
            scenarios[i].run();
            clustrix_context_free(context);
            return 0;
        }
    }
    return 2;
}
