/* What the shepherd tells the notary: start.json and end.json. */
#include "shepherd/attempt.h"

#include "base/number.h"
#include "support/usage.h"

#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    NEARLY_FULL = 95, /* percent */
    LOG_SEARCH = 1 << 20,
};

static void put_log(cJSON *log, int fd, const char *key, const char *offset_key)
{
    char link[PATH_MAX];
    char target[PATH_MAX];
    struct stat status;
    cx_path(link, "/proc/self/fd/%d", fd);
    ssize_t size = readlink(link, target, sizeof target - 1);
    if (size <= 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return;
    target[size] = '\0';
    cx_json_put_name(log, key, target);
    cx_json_put_number(log, offset_key, status.st_size);
}

static int64_t variable(const char *name)
{
    return cx_number(getenv(name), INT32_MAX);
}

static void put_allocation(cJSON *reported)
{
    int64_t cpus = variable("SLURM_CPUS_ON_NODE");
    int64_t megabytes = variable("SLURM_MEM_PER_NODE");
    if (megabytes < 0 && cpus > 0 && cpus < 1 << 16 && variable("SLURM_MEM_PER_CPU") < 1 << 24)
        megabytes = cpus * variable("SLURM_MEM_PER_CPU");
    cx_json_put_text(reported, "name", getenv("SLURM_JOB_NAME"));
    cx_json_put_text(reported, "partition", getenv("SLURM_JOB_PARTITION"));
    cx_json_put_text(reported, "nodes", getenv("SLURM_JOB_NODELIST"));
    cx_json_put_number(reported, "cpus", cpus);
    cx_json_put_number(reported, "memory_limit", megabytes > 0 ? megabytes << 20 : -1);
}

cJSON *notes_start(const struct attempt *attempt, const char *resume, const char *input)
{
    char cwd[PATH_MAX];
    cJSON *note = cx_place_start_note(&attempt->place, attempt->started_at / 1000);
    cx_json_put_text(note, "progress", attempt->progress.text);
    cJSON *reported = cx_json_put_object(note, "reported");
    put_allocation(reported);
    cx_json_put_name(reported, "cwd", getcwd(cwd, sizeof cwd));
    cx_json_put_name(reported, "input", input);
    cx_json_put_text(reported, "resumed_from", resume ? cx_path_name(resume) : NULL);
    cJSON *log = cx_json_put_object(reported, "log");
    put_log(log, STDOUT_FILENO, "stdout", "stdout_offset");
    put_log(log, STDERR_FILENO, "stderr", "stderr_offset");
    return note;
}

/* Reads the end of this attempt's standard error, from where the start note says that it begins. */
struct step_trouble notes_review_log(const struct attempt *attempt)
{
    const struct cx_place *place = &attempt->place;
    struct cx_buffer log = {0};
    cJSON *start = cx_place_read(place, place->attempt, CX_START_NOTE);
    char *path = cx_json_name(start, "reported.log.stderr");
    if (path)
        cx_file_read_tail(path, cx_json_number(start, "reported.log.stderr_offset"), LOG_SEARCH,
                          &log);
    struct step_trouble trouble = steps_judge(&log, place->job);
    free(path);
    cJSON_Delete(start);
    cx_buffer_free(&log);
    return trouble;
}

cJSON *notes_reported(const struct attempt *attempt)
{
    cJSON *reported = cx_json_get(attempt->end_note, "reported");
    return reported ? reported : cx_json_put_object(attempt->end_note, "reported");
}

static int percent_used(uint64_t total, uint64_t unused, uint64_t available)
{
    uint64_t used = total - unused;
    return used + available == 0 ? 0 : (int)((double)used * 100 / (double)(used + available));
}

static void put_full_filesystems(const struct attempt *attempt)
{
    const char *paths[] = {"/tmp", "/dev/shm", attempt->place.dir};
    cJSON *list = NULL;
    for (size_t i = 0; i < CX_COUNT(paths); i++) {
        struct statvfs disk;
        if (statvfs(paths[i], &disk) < 0)
            continue;
        int blocks = percent_used(disk.f_blocks, disk.f_bfree, disk.f_bavail);
        int inodes = percent_used(disk.f_files, disk.f_ffree, disk.f_favail);
        if (blocks < NEARLY_FULL && inodes < NEARLY_FULL)
            continue;
        if (!list)
            list = cx_json_put_array(notes_reported(attempt), "full_filesystems");
        cJSON *entry = cx_json_put_object(list, NULL);
        cx_json_put_name(entry, "path", paths[i]);
        cx_json_put_number(entry, "percent", blocks > inodes ? blocks : inodes);
    }
}

void notes_close(struct attempt *attempt, bool failed)
{
    cJSON *reported = notes_reported(attempt);
    struct cx_usage usage = cx_usage_of_children();
    struct progress progress = progress_measure(attempt);
    bool just_finished = cx_json_number(attempt->end_note, "finished_in") == attempt->place.attempt;
    cx_json_put_number(reported, "time_limit", attempt->limit.slurm.limit);
    cx_json_put_number(reported, "cpu_ms", usage.cpu_ms);
    cx_json_put_number(reported, "peak_memory", usage.peak_memory);
    cx_json_put_bool(reported, "progressed",
                     just_finished || strcmp(progress.text, attempt->progress.text) != 0);
    cx_json_put_text(reported, "progress", progress.any ? progress.text : attempt->progress.text);
    cx_json_put_bool(attempt->end_note, "again", attempt->again);
    cx_json_put_text(attempt->end_note, "cause", cx_cause_name(attempt->save.cause));
    if (failed)
        put_full_filesystems(attempt);
}

int notes_write_end(const struct attempt *attempt)
{
    return cx_note_write(attempt->place.own, CX_END_NOTE, attempt->end_note);
}
