/* clustrix logs */
#include "selection.h"

#include "base/file.h"
#include "base/number.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    FOLLOW_MS = 300
};

struct reading {
    int stream;
    int attempt;
    char *path;
    int64_t position;
    int64_t end;
};

/* How much of `bytes` ends at a character's end, so that a terminal is not shown half of one. */
static size_t whole_characters(const char *bytes, size_t size)
{
    size_t start = size;
    while (start > 0 && size - start < 3 && (bytes[start - 1] & 0xc0) == 0x80)
        start--;
    return start > 1 && (bytes[start - 1] & 0xc0) == 0xc0 ? start - 1 : size;
}

/* Opens the file anew each time, which makes NFS show what was added. */
static int print_more(struct reading *reading)
{
    char block[65536];
    struct stat status;
    int fd = cx_file_open(reading->path, CX_FILE_FOLLOW, &status);
    if (fd < 0)
        return -1;
    if (status.st_size < reading->position && reading->attempt < 0) /* truncated by a new attempt */
        reading->position = 0;
    ssize_t got = 0;
    do {
        int64_t left = reading->end < 0 ? INT64_MAX : reading->end - reading->position;
        size_t most = left < 0 ? 0 : left < (int64_t)sizeof block ? (size_t)left : sizeof block;
        got = pread(fd, block, most, reading->position);
        size_t size = got == sizeof block ? whole_characters(block, sizeof block)
                      : got < 0           ? 0
                                          : (size_t)got;
        cli_print_bytes(block, size);
        reading->position += (int64_t)size;
    } while (got > 0 && !ferror(stdout));
    cx_fd_close(fd);
    fflush(stdout);
    return got < 0 ? -1 : 0;
}

static int locate(struct clustrix_job *job, struct reading *reading)
{
    char *path = NULL;
    int64_t start = 0;
    int code =
        clustrix_job_find_log(job, reading->stream, reading->attempt, &path, &start, &reading->end);
    if (code != CLUSTRIX_OK)
        return code;
    if (!reading->path || strcmp(reading->path, path) != 0)
        reading->position = start;
    clustrix_free(reading->path);
    reading->path = path;
    return CLUSTRIX_OK;
}

static int print_once(struct cli *cli, struct clustrix_job *job, struct reading *reading)
{
    int status = cli_check(cli, locate(job, reading));
    if (status != 0 || print_more(reading) == 0)
        return status;
    status = errno == ENOENT ? CLUSTRIX_MISSING : CLUSTRIX_SYSTEM;
    cli_complain("cannot read the log %s: %s", reading->path, cx_file_strerror(errno));
    return status;
}

/* Looking for the log asks Slurm unless an attempt has left a note, so it waits for one. */
static bool is_worth_locating(struct cli *cli, struct clustrix_job *job,
                              const struct reading *reading)
{
    if (!clustrix_job_token(job))
        return !reading->path && clustrix_job_state(job) != CLUSTRIX_STATE_PENDING;
    cJSON *json = selection_describe(cli, job, 0);
    int64_t attempt = cx_json_number(json, "attempt");
    cJSON_Delete(json);
    return attempt >= 0 && attempt >= reading->attempt;
}

static int follow(struct cli *cli, struct clustrix_job *job, struct reading *reading)
{
    clustrix_set_grace(cli->context, 0);
    while (!clustrix_job_task_count(job) && reading->end < 0 && !ferror(stdout) &&
           clustrix_job_wait(job, FOLLOW_MS) == CLUSTRIX_NOT_ENDED) {
        if (is_worth_locating(cli, job, reading))
            locate(job, reading);
        if (reading->path)
            print_more(reading);
    }
    return print_once(cli, job, reading);
}

int cli_logs(struct cli *cli)
{
    bool following = false;
    bool errors = false;
    const char *attempt = NULL;
    const struct cli_option options[] = {{"--follow", .flag = &following},
                                         {"-f", .flag = &following},
                                         {"--stderr", .flag = &errors},
                                         {"--attempt", .value = &attempt},
                                         {0}};
    struct clustrix_job *job = NULL;
    int status = selection_parse_one(cli, options, &job);
    struct reading reading = {.stream = errors ? CLUSTRIX_STDERR : CLUSTRIX_STDOUT,
                              .attempt = (int)cx_number(attempt, UINT16_MAX),
                              .end = -1};
    if (status == 0 && attempt && reading.attempt < 0)
        status = cli_usage_error(cli, "--attempt=%s is not valid. Attempts count from 0.", attempt);
    if (status == 0)
        status = (following ? follow : print_once)(cli, job, &reading);
    clustrix_free(reading.path);
    clustrix_job_free(job);
    return status;
}
