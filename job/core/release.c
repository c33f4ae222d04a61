#include "core/release.h"

/* For ranks that have not each created $CLUSTRIX_DONE. A rank's save and its result look the same,
 * so what it wrote counts as a save unless the program shows otherwise. */
static bool ranks_may_have_saved(const struct tally *tally, const struct claims *claims)
{
    /* Ranks of which one has ended before the warning go their own ways too. */
    if (tally->traits & TRAIT_APART ||
        (tally->traits & (TRAIT_PRESENT | TRAIT_READ)) == TRAIT_PRESENT)
        return true; /* or have stopped, with what they had written before the warning */
    if (claims->declared || tally->traits & (TRAIT_DECLARES | TRAIT_UNITED))
        return false;
    if (claims->files & FILES_FIRST_ALONE)
        return true;
    /* Ranks with unequal shares can save equal counts, so equal files are not enough. */
    if (tally->traits & TRAIT_KNOWS_CHECKPOINT)
        return tally->traits & TRAIT_WROTE && !(claims->files & FILES_ALIKE);
    return tally->traits & (TRAIT_WROTE | TRAIT_UNCOUNTED) || claims->files & FILES_UNCOUNTED;
}

enum release release_judge(const struct tally *tally, const struct claims *claims, bool alone)
{
    int warned = tally_warned(tally);
    if (warned == 0 || tally->parts[PART_EXITED] != warned || claims->done == 0)
        return RELEASE_NO;
    /* A trap only passes the warning on to the programs below it. */
    int passers = warned > tally->traps ? tally->traps : 0;
    int speakers = warned - passers;
    bool each_has_claimed = claims->done >= speakers;
    if (speakers == 1 && alone)
        return RELEASE_YES;
    /* One rank may speak for the others of its program, but no program for another. */
    if (claims->saved || (!each_has_claimed && tally->programs - passers > 1))
        return RELEASE_NO;
    if (each_has_claimed && speakers > 1)
        return RELEASE_YES;
    /* A child that a rank has forked may be about to save. */
    if (!each_has_claimed && tally->rests[REST_WRITING] > 0)
        return RELEASE_NO;
    if (!(claims->files & FILES_SEARCHED))
        return RELEASE_UNSURE;
    if (claims->files & FILES_STATE || (!each_has_claimed && ranks_may_have_saved(tally, claims)))
        return RELEASE_NO;
    return RELEASE_YES;
}
