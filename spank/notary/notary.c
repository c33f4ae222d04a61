/* clustrix-notary check|sign KEY=VALUE...
 *
 * The root parent. The arguments are slurmstepd's facts. Standard output goes to slurmd's log. */
#include "notary/notary.h"

#include "base/duration.h"
#include "format/fields.h"
#include "format/sitekey.h"
#include "node/helper.h"
#include "node/say.h"

#include <poll.h>
#include <signal.h>
#include <slurm/slurm_version.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum {
    CONFIRM_MS = 5000 /* a success does not wait longer for a silent controller */
};

/* Shares, in percent, of the time after which the plugin kills us. */
enum {
    CONTROLLER_SHARE = 45,
    WRITER_SHARE = 40,
    APOLOGY_SHARE = 5
};

static int64_t share(const struct cx_list *facts, int percent)
{
    return cx_fields_number(facts, "bound_ms") * percent / 100;
}

/* Prints why no record could be signed, if that is so. */
static int check(const struct cx_list *facts)
{
    struct cx_error error;
    struct cx_secret_key *key = cx_site_key_load(cx_fields_get(facts, "key"), &error);
    if (!key) {
        fputs(error.message, stdout);
        return EXIT_FAILURE;
    }
    sodium_free(key);
    return EXIT_SUCCESS;
}

/* Standard input has the spec, which is left for the writer, and then the script. */
static int hash_script(const struct cx_list *facts, struct cx_statement *statement)
{
    struct cx_digest digest;
    off_t start = cx_fields_number(facts, "spec_size");
    if (lseek(STDIN_FILENO, start, SEEK_SET) < 0 ||
        cx_digest_fd(STDIN_FILENO, INT32_MAX, &digest) < 0 || ftruncate(STDIN_FILENO, start) < 0 ||
        lseek(STDIN_FILENO, 0, SEEK_SET) < 0)
        return -1;
    snprintf(statement->script, sizeof statement->script, "%s", cx_digest_hex(&digest).text);
    return 0;
}

static void copy_fact(char *to, size_t size, const struct cx_list *facts, const char *key)
{
    const char *value = cx_fields_get(facts, key);
    snprintf(to, size, "%s", value ? value : "_");
}

static struct cx_statement make_statement(const struct cx_list *facts)
{
    struct cx_statement statement = {
        .job = cx_fields_number(facts, "job"),
        .array_id = cx_fields_number(facts, "array_id"),
        .array_task = cx_fields_number(facts, "array_task"),
        .attempt = cx_fields_number(facts, "attempt"),
        .uid = cx_fields_number(facts, "uid"),
        .time = time(NULL),
        .status = cx_fields_number(facts, "status"),
        .oom_kills = cx_fields_number(facts, "oom_kills"),
    };
    copy_fact(statement.cluster, sizeof statement.cluster, facts, "cluster");
    copy_fact(statement.node, sizeof statement.node, facts, "node");
    return statement;
}

struct writer {
    pid_t pid;
    int socket;
    int64_t patience_ms; /* what is left of its time */
};

static int receive(struct writer *writer, void *message, size_t size, struct cx_error *error)
{
    int64_t start = cx_monotonic_ms();
    struct pollfd wait = {.fd = writer->socket, .events = POLLIN};
    int ready = writer->patience_ms > 0 ? poll(&wait, 1, (int)writer->patience_ms) : 0;
    writer->patience_ms -= cx_monotonic_ms() - start;
    if (ready <= 0)
        return cx_fail(error, "its writer was stopped, or the file system did not answer");
    if (recv(writer->socket, message, size, MSG_DONTWAIT | MSG_TRUNC) != (ssize_t)size)
        return cx_fail(error, "its writer was killed");
    return 0;
}

/* A writer that has gone shows at the next receive, or in its wait status. */
static void reply(const struct writer *writer, const void *message, size_t size)
{
    send(writer->socket, message, size, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* The key is loaded only now, so the writer's memory has never held it. */
static int sign(const struct writer *writer, const char *key_path,
                const struct cx_statement *statement, const struct cx_digest *digest,
                struct cx_error *error)
{
    struct cx_secret_key *key = cx_site_key_load(key_path, error);
    if (!key)
        return -1;
    char comment[CX_COMMENT_SIZE];
    struct cx_signature signature = {0};
    cx_statement_format(statement, comment);
    cx_signature_make(&signature, key, digest, comment);
    sodium_free(key);
    printf("signed record=%s key=%s: %s\n", cx_digest_hex(digest).text,
           cx_key_name(&signature.id).text, comment);
    fflush(stdout);
    reply(writer, &signature, sizeof signature);
    return 0;
}

static int serve(struct writer *writer, const struct cx_list *facts,
                 const struct cx_statement *statement, struct hearing *hearing,
                 int64_t controller_ms, struct cx_error *error)
{
    char wish = 0;
    struct cx_digest digest;
    if (receive(writer, &wish, sizeof wish, error) < 0)
        return -1;
    if (wish != WISH_SIGN && wish != WISH_CONFIRM && wish != WISH_REQUEUE)
        return 0;
    int64_t confirm_ms = controller_ms < CONFIRM_MS ? controller_ms : CONFIRM_MS;
    if (wish == WISH_CONFIRM)
        hearing->slurm =
            controller_query(statement->job, statement->attempt, cx_monotonic_ms() + confirm_ms);
    if (wish == WISH_REQUEUE && hearing->slurm.state == CX_SLURM_RUNNING)
        controller_requeue(hearing, statement->job, statement->attempt,
                           cx_monotonic_ms() + controller_ms);
    reply(writer, hearing, sizeof *hearing);
    if (receive(writer, &digest, sizeof digest, error) < 0)
        return -1;
    return sign(writer, cx_fields_get(facts, "key"), statement, &digest, error);
}

/* Even this line is written to the job's log as the user. */
static void apologise(const struct cx_list *facts, int64_t job, const char *why)
{
    printf("job %lld may have no record: %s\n", (long long)job, why);
    fflush(stdout);
    pid_t pid = fork_as_owner(facts);
    if (pid == 0) {
        cx_say("this attempt may have no record: %s.", why);
        _exit(EXIT_SUCCESS);
    }
    if (pid > 0)
        cx_child_wait(pid, share(facts, APOLOGY_SHARE));
}

static int work_with_writer(const struct cx_list *facts, const struct cx_statement *statement,
                            struct hearing *hearing, int64_t controller_ms, struct cx_error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return cx_fail(error, "cannot start its writer: %m");
    struct writer writer = {
        .pid = fork_as_owner(facts), .socket = ends[0], .patience_ms = share(facts, WRITER_SHARE)};
    if (writer.pid == 0) {
        close(ends[0]);
        _exit(writer_run(ends[1], facts, statement, &hearing->slurm));
    }
    close(ends[1]);
    int result = writer.pid < 0 ? cx_fail(error, "cannot start its writer: %m")
                                : serve(&writer, facts, statement, hearing, controller_ms, error);
    close(ends[0]);
    int status =
        writer.pid < 0 ? 0 : cx_child_wait(writer.pid, result < 0 ? 0 : writer.patience_ms);
    if (result == 0 && status != 0)
        return cx_fail(error,
                       "its writer was killed or stopped, or the file system did not answer");
    return result;
}

static int notarise(const struct cx_list *facts)
{
    struct cx_statement statement = make_statement(facts);
    struct hearing hearing = {0};
    struct cx_error error;
    int64_t deadline = cx_monotonic_ms() + share(facts, CONTROLLER_SHARE);
    /* A success mostly needs no word from the controller. Of a task that never started, only the
     * controller knows which attempt it was. */
    bool ran = statement.attempt >= 0;
    if (statement.status != 0 || statement.oom_kills > 0)
        hearing.slurm =
            controller_query(statement.job, ran ? statement.attempt : CX_MAX_ATTEMPT, deadline);
    if (!ran && hearing.slurm.state != CX_SLURM_RUNNING)
        return EXIT_SUCCESS;
    if (!ran)
        statement.attempt = hearing.slurm.restarts;
    if (hash_script(facts, &statement) < 0)
        apologise(facts, statement.job, "its script could not be hashed");
    else if (work_with_writer(facts, &statement, &hearing, deadline - cx_monotonic_ms(), &error) <
             0)
        apologise(facts, statement.job, error.message);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--version") == 0) {
        printf("clustrix " PACKAGE_VERSION " for Slurm %d.%02d\n",
               SLURM_VERSION_MAJOR(SLURM_VERSION_NUMBER),
               SLURM_VERSION_MINOR(SLURM_VERSION_NUMBER));
        return EXIT_SUCCESS;
    }
    struct cx_list facts = {.items = argv + 2, .count = argc > 2 ? (size_t)argc - 2 : 0};
    bool checks = argc > 2 && strcmp(argv[1], "check") == 0;
    if (!cx_fields_get(&facts, "key") || (!checks && strcmp(argv[1], "sign") != 0)) {
        fputs("clustrix-notary is run by the clustrix plugin of Slurm.\n", stderr);
        return EXIT_FAILURE;
    }
    /* slurmstepd's descriptors, directory and mask are not for us, let alone for our child. */
    cx_close_from(STDERR_FILENO + 1);
    umask(0077);
    /* proctrack/linuxproc kills all that is below slurmstepd and has another name. */
    if (cx_fields_number(&facts, "broadcast") == 1)
        prctl(PR_SET_NAME, "slurmstepd");
    if (chdir("/") < 0 || sodium_init() < 0)
        return EXIT_FAILURE;
    return checks ? check(&facts) : notarise(&facts);
}
