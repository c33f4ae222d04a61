#include "core/release.h"

/* For ranks that have not each created $CLUSTRIX_DONE. What they wrote counts as a save, unless
 * there is reason to take it for their results. */
static bool ranks_may_have_saved(const struct tally *tally, const struct claims *claims)
{
    bool saves_elsewhere = claims->declared || tally->traits & TRAIT_DECLARES;
    bool end_together = tally->traits & TRAIT_MPI;
    bool is_known = saves_elsewhere || end_together;
    if (claims->files & FILES_FIRST_ALONE && !is_known)
        return true;
    /* With MPI-IO, all ranks write one file. */
    if (!(tally->traits & TRAIT_WROTE) || (saves_elsewhere && end_together))
        return false;
    return !(claims->files & (is_known ? FILES_SET : FILES_RESULTS));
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
