/* Each warned process is a part of the save, and answers for itself. Pure. */
#ifndef CX_PARTS_H
#define CX_PARTS_H

#include "core/plan.h"

enum part {
    PART_UNKNOWN, /* it has ended, but nobody has said how */
    PART_NONE,    /* it was not warned */
    PART_SAVING,  /* it has not ended */
    PART_EXITED,  /* with 0: it has saved, or finished */
    PART_SAVED,   /* with a status that says so */
    PART_STOPPED, /* it went on running, and ended on our TERM */
    PART_FAILED,
    PART_STATES
};

/* The state of all of a shepherd's processes together. From GONE on it is final. */
enum rest {
    REST_UNKNOWN,
    REST_WRITING, /* a process may still write the save, or a trap is running */
    REST_ORPHANS, /* a part has left children behind, and they seem idle */
    REST_IDLE,
    REST_GONE,
    REST_OBEYED, /* gone, and a program that may have saved on our TERM has ended in order */
    REST_CUT,    /* gone, but such a program has not */
    REST_TORN,   /* gone, but one that was writing the save failed or was ended */
    REST_STATES
};

static inline bool rest_is_final(enum rest rest)
{
    return rest >= REST_GONE;
}

enum trait {
    /* Of the ranks after the first, once they have ended. */
    TRAIT_WROTE = 1 << 0,            /* to storage, since the warning; or that is not known */
    TRAIT_DECLARES = 1 << 1,         /* their program has been given one of the job's checkpoints */
    TRAIT_UNITED = 1 << 2,           /* its code has one rank create $CLUSTRIX_DONE for all */
    TRAIT_KNOWS_CHECKPOINT = 1 << 3, /* its code has them use $CLUSTRIX_CHECKPOINT */
    TRAIT_UNCOUNTED = 1 << 4,        /* their node may have a file that no count shows */
    TRAIT_APART = 1 << 5,            /* its code has each rank create $CLUSTRIX_DONE for itself */
    TRAIT_PRESENT = 1 << 6,          /* such a rank was warned */
    TRAIT_READ = 1 << 7,             /* and so was rank 1, whose code is read for all */

    /* Of a step or a launcher. */
    TRAIT_ABSENT = 1 << 8, /* a rank is still running, and was not warned with the others */
    TRAIT_YOUNG = 1 << 9,  /* a warned one had started so lately that others may be starting */
    TRAIT_MIXED = 1 << 10, /* it was told to run different programs */
};

/* The parts of one shepherd, or of all of them. */
struct tally {
    int parts[PART_STATES];
    int rests[REST_STATES];
    int programs; /* the ranks of one step or launcher count as one, or as two if they differ */
    int traps;    /* among the parts */
    int traps_running; /* among those that are saving */
    bool uneven;       /* of one program's ranks, some ended by themselves and some were stopped */
    bool progressed;   /* a known program has renewed its own checkpoint */
    unsigned traits;
};

/* How a warned process has ended, as far as its shepherd knows. */
struct part_end {
    enum duty duty;
    const struct program *program;
    int signal;    /* that warned it */
    int status;    /* a wait status, or -1 */
    bool told;     /* it has had our TERM */
    bool requeues; /* a trap whose own requeue makes Slurm send it TERM */
};

enum part part_judge(const struct part_end *end);

/* Adds one program, given the number of its ranks in each state. */
void tally_add_program(struct tally *tally, const int ranks[PART_STATES]);

void tally_add(struct tally *tally, const struct tally *more);

/* The number of parts that were warned. */
int tally_warned(const struct tally *tally);

/* One state for all of a task's parts. */
enum part tally_summary(const struct tally *tally);

/* Whether every shepherd's processes are gone. */
bool tally_is_final(const struct tally *tally);

#endif
