/* How long a waiter lets pass between two looks at files, and between two questions to Slurm.
 * Neither the number of jobs nor what happens to them can make it ask more than once a second. */
#ifndef CX_FOLLOW_PACE_H
#define CX_FOLLOW_PACE_H

#include <stdint.h>

static inline int64_t cx_clamp(int64_t value, int64_t least, int64_t most)
{
    return value < least ? least : value > most ? most : value;
}

/* `quiet` is the time since anything changed, and `cost` what the last look took. */
static inline int64_t cx_pace_files(int64_t quiet, int64_t cost)
{
    int64_t pause = cx_clamp(quiet / 8, 50, 2000);
    return pause < 4 * cost ? 4 * cost : pause;
}

/* `waited` is the time since the wait began, and `urgent` for how long some job has needed only
 * Slurm's word to have ended, or -1. Jitter takes up to a quarter off. */
static inline int64_t cx_pace_slurm(int64_t waited, int64_t urgent)
{
    int64_t routine = cx_clamp(waited / 2, 4000, 60000);
    int64_t hurried = cx_clamp(urgent / 2, 1334, 60000);
    return urgent >= 0 && hurried < routine ? hurried : routine;
}

#endif
