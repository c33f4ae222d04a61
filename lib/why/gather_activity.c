/* Watches a running job for a few seconds: its files from here, and its processes by the probe. */
#include "why/gather.h"

#include "base/directory.h"
#include "base/duration.h"
#include "probe/probe.h"
#include "slurm/command.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum {
    MOST_FILES = 20000,
    PROBE_LIMIT_MS = 40000
};

struct measure {
    int64_t log_size;
    uint64_t files; /* changes when any of them does */
    int64_t newest;
    int count;
};

static int add_file(const char *path, const struct stat *status, void *data)
{
    struct measure *measure = data;
    (void)path;
    if (!status)
        return 0;
    measure->files += (uint64_t)status->st_size + (uint64_t)status->st_mtim.tv_nsec +
                      (uint64_t)status->st_mtime + 1;
    if (S_ISREG(status->st_mode) && status->st_mtime > measure->newest)
        measure->newest = status->st_mtime;
    return ++measure->count >= MOST_FILES;
}

static struct measure measure_files(const struct cx_facts *facts)
{
    static const char *const places[] = {CX_CHECKPOINTS, CX_OUT, CX_STAGES};
    struct measure measure = {0};
    for (const struct cx_log *log = facts->logs; log < facts->logs + 2; log++) {
        struct stat status;
        /* Opening it makes an NFS client ask the server for the size. */
        int fd = cx_file_open(log->path, CX_FILE_FOLLOW, &status);
        if (fd < 0)
            continue;
        close(fd);
        measure.log_size += status.st_size;
        measure.newest = status.st_mtime > measure.newest ? status.st_mtime : measure.newest;
    }
    for (size_t i = 0; facts->directory && i < CX_COUNT(places); i++) {
        char path[PATH_MAX];
        cx_path(path, "%s/%s", facts->directory, places[i]);
        measure.count = 0;
        cx_tree_walk(path, add_file, &measure);
    }
    return measure;
}

static void run_probe(struct cx_inquiry *inquiry)
{
    struct cx_facts *facts = &inquiry->facts;
    char id[24];
    snprintf(id, sizeof id, "%lld", (long long)facts->slurm.id);
    const char *const argv[] = {CX_PROBE, "--gather", id, NULL};
    struct cx_command command = {.argv = argv, .timeout_ms = PROBE_LIMIT_MS};
    if (cx_command_run(inquiry->context, &command) != CLUSTRIX_OK)
        facts->probe_trouble = cx_facts_keep(facts, clustrix_message(inquiry->context));
    else if (!(inquiry->probe =
                   cx_json_parse(cx_buffer_text(&command.out), command.out.size, NULL)))
        facts->probe_trouble = "The probe's answer is not JSON.";
    facts->probe = inquiry->probe;
    cx_command_free(&command);
}

void cx_gather_activity(struct cx_inquiry *inquiry, bool probe)
{
    struct cx_facts *facts = &inquiry->facts;
    struct measure before = measure_files(facts);
    facts->last_write = before.newest;
    if (!probe)
        return;
    int64_t start = cx_monotonic_ms();
    run_probe(inquiry);
    /* Another user's job cannot be probed, but its log may be readable. */
    if (cx_monotonic_ms() < start + CX_PROBE_INTERVAL_MS)
        cx_sleep_ms(start + CX_PROBE_INTERVAL_MS - cx_monotonic_ms());
    struct measure after = measure_files(facts);
    facts->watched = (cx_monotonic_ms() - start) / 1000;
    facts->log_growth = after.log_size - before.log_size;
    facts->files_grew = after.files != before.files;
    facts->last_write = after.newest;
    facts->now = time(NULL);
}
