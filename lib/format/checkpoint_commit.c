#include "format/checkpoint.h"

#include "base/directory.h"
#include "format/marks.h"
#include "format/workdir.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* The number after the highest that the owner has used in this attempt; or -1. */
static int64_t next_number(const char *directory, const struct cx_checkpoint *own)
{
    struct cx_list names = {0};
    int64_t next = cx_directory_list(directory, &names) < 0 ? -1 : 1;
    for (size_t i = 0; i < names.count && next > 0; i++) {
        struct cx_checkpoint other;
        if (cx_checkpoint_parse(names.items[i], &other) && other.job == own->job &&
            other.attempt == own->attempt && other.number >= next &&
            strcmp(other.owner, own->owner) == 0)
            next = other.number + 1;
    }
    cx_list_free(&names);
    return next;
}

/* A rename would replace what another process has just committed, and NFS has none that refuses to.
 * So a number belongs to the process that has created its claim. Returns the number, or -1. */
static int64_t claim_number(const char *directory, const struct cx_checkpoint *own,
                            char claim[PATH_MAX])
{
    int64_t number = next_number(directory, own);
    while (number > 0 && number < INT64_MAX) {
        cx_path(claim, "%s/.tmp.%s.%" PRId64 ".%d.%" PRId64, directory, own->owner, own->job,
                own->attempt, number);
        int fd = open(claim, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd < 0 && errno != EEXIST)
            return -1;
        cx_fd_close(fd);
        int64_t next = fd < 0 ? number + 1 : next_number(directory, own);
        if (next > 0 && next <= number)
            return number;
        if (fd >= 0)
            unlink(claim);
        number = next;
    }
    if (number == INT64_MAX)
        errno = EOVERFLOW;
    return -1;
}

static int check_attempt(const char *dir, int attempt, const char *source, struct cx_error *error)
{
    char path[PATH_MAX];
    char objection[PATH_MAX];
    int latest = cx_attempt_latest(dir);
    cx_attempt_path(path, dir, attempt);
    cx_mark_path(objection, path, CX_MARK_OBJECTION);
    bool is_stopped = cx_file_exists(objection);
    errno = ESTALE;
    if (latest > attempt)
        return cx_fail(error, "%s is not committed: attempt %d has taken over from attempt %d",
                       source, latest, attempt);
    return is_stopped ? cx_fail(error, "%s is not committed: the job is being stopped", source) : 0;
}

int cx_checkpoint_commit(const char *dir, const struct cx_checkpoint *own, int64_t keep,
                         const char *source, char committed[PATH_MAX], struct cx_error *error)
{
    char directory[PATH_MAX];
    char base[PATH_MAX];
    char claim[PATH_MAX];
    if (cx_tree_sync(source) < 0)
        return cx_fail(error, "cannot commit %s as a checkpoint: %m", source);
    if (cx_checkpoint_is_hollow(source)) {
        errno = EINVAL;
        return cx_fail(error, "%s is not committed: there is no file in it", source);
    }
    if (check_attempt(dir, own->attempt, source, error) < 0)
        return -1;
    cx_path(directory, "%s/" CX_CHECKPOINTS, dir);
    int64_t number = claim_number(directory, own, claim);
    if (number < 0)
        return cx_fail(error, "%s is not committed: cannot take the next number in %s: %m", source,
                       directory);
    cx_checkpoint_path(base, dir, own->owner, own->job, own->attempt);
    cx_path(committed, "%s.%" PRId64, base, number);
    int result = 0;
    if (rename(source, committed) < 0 && (errno != ENOENT || !cx_file_exists(committed)))
        result = cx_fail(error, "cannot rename %s to %s: %m%s", source, committed,
                         errno == EXDEV ? ". Write it as $CLUSTRIX_CHECKPOINT.tmp first." : "");
    int failure = errno;
    unlink(claim);
    errno = failure;
    if (result < 0)
        return -1;
    if (cx_file_sync(directory) < 0)
        return cx_fail(error, "cannot flush %s: %m", directory);
    /* An old one that stays is no reason to fail. */
    cx_checkpoints_prune(dir, own->job, own->attempt, keep);
    return 0;
}
