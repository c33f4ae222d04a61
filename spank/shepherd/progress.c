/* Whether a job gets anywhere: fingerprints of what it has saved, and of all that it writes. */
#include "shepherd/attempt.h"

#include "base/directory.h"
#include "format/checkpoint.h"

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

static void add_part(struct fingerprint *fingerprint, const struct attempt *attempt,
                     const char *name)
{
    char path[PATH_MAX];
    cx_path(path, "%s/%s", attempt->place.dir, name);
    cx_tree_walk(path, add_file, fingerprint);
}

static void add_own_checkpoints(struct fingerprint *fingerprint, const struct attempt *attempt)
{
    for (size_t i = 0; i < attempt->globs.count; i++) {
        glob_t found = {0};
        glob(attempt->globs.items[i], GLOB_NOSORT, NULL, &found);
        for (size_t k = 0; k < found.gl_pathc; k++)
            cx_tree_walk(found.gl_pathv[k], add_file, fingerprint);
        globfree(&found);
    }
}

struct progress progress_measure(const struct attempt *attempt)
{
    struct fingerprint fingerprint = {0};
    struct cx_checkpoints list;
    cx_checkpoints_list(attempt->place.dir, attempt->place.job, &list);
    if (cx_checkpoints_newest(&list))
        add(&fingerprint, cx_checkpoints_newest(&list)->name, &(struct stat){0});
    cx_checkpoints_free(&list);
    add_part(&fingerprint, attempt, CX_STAGES);
    add_own_checkpoints(&fingerprint, attempt);
    struct progress progress = {.any = fingerprint.entries > 0};
    snprintf(progress.text, sizeof progress.text, "%016" PRIx64, fingerprint.sum);
    return progress;
}

uint64_t progress_activity(const struct attempt *attempt)
{
    struct fingerprint fingerprint = {0};
    struct stat log;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (fstat(fd, &log) == 0 && S_ISREG(log.st_mode))
            add(&fingerprint, "log", &log);
    add_part(&fingerprint, attempt, CX_CHECKPOINTS);
    add_part(&fingerprint, attempt, CX_OUT);
    add_part(&fingerprint, attempt, CX_STAGES);
    add_own_checkpoints(&fingerprint, attempt);
    for (size_t i = 0; i < attempt->outputs.count; i++)
        cx_tree_walk(attempt->outputs.items[i], add_file, &fingerprint);
    return fingerprint.sum;
}

/* Removing a large checkpoint takes long, and a warning must not wait for it. */
void progress_prune(struct attempt *attempt)
{
    const struct cx_place *place = &attempt->place;
    struct cx_checkpoints list;
    if (attempt->family.helpers[HELPER_PRUNER] || place->spec.keep == CX_KEEP_ALL ||
        cx_checkpoints_list(place->dir, place->job, &list) < 0)
        return;
    int64_t whole = 0;
    for (size_t i = 0; i < list.count; i++)
        whole += list.items[i].whole;
    cx_checkpoints_free(&list);
    if (whole > place->spec.keep && family_fork(&attempt->family, HELPER_PRUNER) == 0)
        _exit(cx_checkpoints_prune(place->dir, place->job, place->spec.keep) < 0);
}
