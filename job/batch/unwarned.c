/* A program that saves now and then may never be warned: it may crash or finish, its node may die,
 * or it may take no signal. So whenever a checkpoint has appeared, the next attempt is told who is
 * likely to have written it. */
#include "batch/attempt.h"

#include <fcntl.h>

enum {
    LOOK_MS = 1000,
    MAX_MISSES = 20,
    SEARCH_MS = 30000 /* between searches, while the programs that were found still run */
};

static struct savers_place place_of(const struct attempt *attempt)
{
    const struct cx_attempt_dir *directory = &attempt->directory;
    return (struct savers_place){.dir = directory->work,
                                 .attempt_dir = directory->path,
                                 .job = directory->job,
                                 .attempt = directory->attempt,
                                 .task = -1};
}

void unwarned_begin(struct attempt *attempt)
{
    char path[PATH_MAX];
    struct stat status = {0};
    struct unwarned_watch *watch = &attempt->unwarned;
    cx_path(path, "%s/" CX_CHECKPOINTS, attempt->directory.work);
    watch->directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    fstat(watch->directory, &status);
    watch->changed = status.st_mtim;
    marks_await_file(watch->directory);
}

static bool has_new_checkpoint(struct unwarned_watch *watch)
{
    struct statx status;
    /* An NFS client would answer from its cache for up to a minute. */
    if (statx(watch->directory, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_MTIME, &status) < 0)
        return false;
    struct timespec changed = {status.stx_mtime.tv_sec, status.stx_mtime.tv_nsec};
    if (!cx_time_is_before(watch->changed, changed))
        return false;
    watch->changed = changed;
    return true;
}

void unwarned_look(struct attempt *attempt, int64_t now)
{
    struct unwarned_watch *watch = &attempt->unwarned;
    struct hold *hold = &attempt->hold;
    struct savers_place place = place_of(attempt);
    if (hold->stage != HOLD_NONE || attempt->children.status >= 0)
        return;
    bool have_ended = savers_retire(hold, &place, true);
    bool is_known = hold->savers.count > 0;
    watch->is_due |= attempt->marks.is_fresh;
    if (is_known && now < watch->looked_at + LOOK_MS)
        return;
    /* A script that writes its checkpoints by itself must not be searched for each of them. */
    bool is_worth_waking = watch->misses < MAX_MISSES || now > watch->searched_at + SEARCH_MS;
    if (watch->is_due && is_worth_waking)
        marks_await_file(watch->directory);
    watch->looked_at = now;
    bool has_new = watch->is_due && has_new_checkpoint(watch);
    watch->is_due = false;
    if (!has_new && !have_ended)
        return;
    if (!is_known || now > watch->searched_at + SEARCH_MS) {
        savers_guess(hold, &place);
        watch->searched_at = now;
        watch->misses = hold->savers.count > 0 ? 0 : watch->misses + 1;
    }
    savers_leave(hold, &place);
}

void unwarned_before_end(struct attempt *attempt, bool is_teardown)
{
    struct savers_place place = place_of(attempt);
    if (attempt->hold.stage != HOLD_NONE)
        return;
    savers_retire(&attempt->hold, &place, attempt->children.status < 0);
    if (is_teardown && attempt->children.status < 0)
        savers_guess(&attempt->hold, &place);
}

void savers_conclude(struct attempt *attempt)
{
    struct savers_place place = place_of(attempt);
    place.is_final = true;
    if (attempt->hold.stage == HOLD_NONE)
        savers_retire(&attempt->hold, &place, false);
    savers_leave(&attempt->hold, &place);
}
