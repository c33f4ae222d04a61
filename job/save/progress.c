#include "save/progress.h"

#include "base/directory.h"
#include "format/checkpoint.h"
#include "format/digest.h"

#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct fingerprint {
    uint64_t sum; /* of the entries' hashes, so that their order does not matter */
    int64_t entries;
};

static void add(struct fingerprint *fingerprint, const char *name, const struct stat *status)
{
    char entry[PATH_MAX + 64];
    uint64_t hash = 0;
    int size = snprintf(entry, sizeof entry, "%s %lld %lld.%ld", name, (long long)status->st_size,
                        (long long)status->st_mtim.tv_sec, status->st_mtim.tv_nsec);
    memcpy(&hash, cx_digest(entry, (size_t)size).bytes, sizeof hash);
    fingerprint->sum += hash;
    fingerprint->entries++;
}

static int add_file(const char *path, const struct stat *status, void *data)
{
    if (status && !S_ISDIR(status->st_mode))
        add(data, path, status);
    return 0;
}

static void add_part(struct fingerprint *fingerprint, const struct cx_attempt_dir *directory,
                     const char *name)
{
    char path[PATH_MAX];
    cx_path(path, "%s/%s", directory->work, name);
    cx_tree_walk(path, add_file, fingerprint);
}

static void add_own_checkpoints(struct fingerprint *fingerprint, const struct cx_list *globs)
{
    for (size_t i = 0; i < globs->count; i++) {
        glob_t found = {0};
        glob(globs->items[i], GLOB_NOSORT, NULL, &found);
        for (size_t k = 0; k < found.gl_pathc; k++)
            cx_tree_walk(found.gl_pathv[k], add_file, fingerprint);
        globfree(&found);
    }
}

struct progress progress_measure(const struct cx_attempt_dir *directory,
                                 const struct cx_list *globs)
{
    struct fingerprint fingerprint = {0};
    struct cx_checkpoints list;
    cx_checkpoints_list(directory->work, directory->job, &list);
    for (const struct cx_checkpoint *at = list.items; at && at < list.items + list.count; at++)
        if (at->whole && at == cx_checkpoints_newest(&list, at->owner))
            add(&fingerprint, at->name, &(struct stat){0});
    cx_checkpoints_free(&list);
    add_part(&fingerprint, directory, CX_STAGES);
    add_own_checkpoints(&fingerprint, globs);
    struct progress progress = {.any = fingerprint.entries > 0};
    snprintf(progress.text, sizeof progress.text, "%016" PRIx64, fingerprint.sum);
    return progress;
}

uint64_t progress_activity(const struct cx_attempt_dir *directory, const struct cx_list *globs,
                           const struct cx_list *outputs)
{
    struct fingerprint fingerprint = {0};
    struct stat log;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (fstat(fd, &log) == 0 && S_ISREG(log.st_mode))
            add(&fingerprint, "log", &log);
    add_part(&fingerprint, directory, CX_CHECKPOINTS);
    add_part(&fingerprint, directory, CX_OUT);
    add_part(&fingerprint, directory, CX_STAGES);
    add_own_checkpoints(&fingerprint, globs);
    for (size_t i = 0; i < outputs->count; i++)
        cx_tree_walk(outputs->items[i], add_file, &fingerprint);
    return fingerprint.sum;
}

struct log_filter {
    struct fingerprint fingerprint;
    struct stat logs[2];
};

static int add_unless_log(const char *path, const struct stat *status, void *data)
{
    struct log_filter *filter = data;
    for (size_t i = 0; status && i < CX_COUNT(filter->logs); i++)
        if (status->st_dev == filter->logs[i].st_dev && status->st_ino == filter->logs[i].st_ino)
            return 0;
    return add_file(path, status, &filter->fingerprint);
}

uint64_t progress_fingerprint(const char *path)
{
    struct log_filter filter = {0};
    fstat(STDOUT_FILENO, &filter.logs[0]);
    fstat(STDERR_FILENO, &filter.logs[1]);
    cx_tree_walk(path, add_unless_log, &filter);
    return filter.fingerprint.sum;
}
