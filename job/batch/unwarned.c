/* A program that saves now and then may never be warned: its node may die, or it may take no
 * signal. So whenever a checkpoint has appeared, the next attempt is told who is likely to have
 * written it. */
#include "batch/attempt.h"

enum {
    NOTE_MS = 30000 /* between notes on the same programs */
};

static struct savers_place place_of(const struct attempt *attempt)
{
    const struct cx_place *place = &attempt->place;
    return (struct savers_place){place->dir, place->own, place->job, place->attempt,
                                 -1,         NULL,       false};
}

static bool has_new_checkpoint(const struct attempt *attempt, struct timespec *changed)
{
    char path[PATH_MAX];
    struct stat status;
    cx_path(path, "%s/" CX_CHECKPOINTS, attempt->place.dir);
    if (stat(path, &status) < 0)
        return false;
    *changed = status.st_mtim;
    return cx_time_is_before(attempt->unwarned.changed, status.st_mtim);
}

static bool are_all_alive(const struct savers *savers)
{
    for (int i = 0; i < savers->count; i++)
        if (!process_is_alive(savers->items[i].pid, savers->items[i].start, NULL))
            return false;
    return savers->count > 0;
}

void unwarned_look(struct attempt *attempt, int64_t now)
{
    struct unwarned_watch *watch = &attempt->unwarned;
    struct hold *hold = &attempt->hold;
    struct savers_place place = place_of(attempt);
    struct timespec changed = watch->changed;
    bool is_current = are_all_alive(&hold->savers);
    if (hold->stage != HOLD_NONE || attempt->children.status >= 0 ||
        (is_current && now < watch->noted_at + NOTE_MS))
        return;
    if (!has_new_checkpoint(attempt, &changed) && (is_current || hold->savers.count == 0))
        return;
    watch->changed = changed;
    watch->noted_at = now;
    savers_guess(hold, &place);
    savers_leave(hold, &place);
}

void unwarned_note_end(struct attempt *attempt)
{
    struct savers_place place = place_of(attempt);
    if (attempt->hold.stage == HOLD_NONE && attempt->children.status < 0)
        savers_guess(&attempt->hold, &place);
}

void savers_conclude(struct attempt *attempt)
{
    struct savers_place place = place_of(attempt);
    struct savers *savers = &attempt->hold.savers;
    /* Those that were only guessed at have ended by themselves, if the script has. */
    if (savers->are_guessed && attempt->batch.evidence.script == SCRIPT_EXITED &&
        attempt->batch.evidence.term == TERM_NONE && attempt->batch.ending.kind != CX_ENDING_AGAIN)
        savers_forget(savers);
    place.is_final = true;
    savers_leave(&attempt->hold, &place);
}
