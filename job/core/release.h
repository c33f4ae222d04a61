/* Whether the warned processes have all come to the end of their work, so that the script may go
 * on. Pure. */
#ifndef CX_RELEASE_H
#define CX_RELEASE_H

#include "core/parts.h"

/* The files that have been written since the warning, where the job has declared no save. */
enum new_files {
    FILES_SEARCHED = 1 << 0,
    FILES_STATE = 1 << 1,       /* one is named like a checkpoint, or is a later rank's alone */
    FILES_FIRST_ALONE = 1 << 2, /* one is named for rank 0, and no other rank has its like */
    FILES_ALIKE = 1 << 3,       /* every rank has one with the same name and content */
    FILES_UNCOUNTED = 1 << 4,   /* one may lie where the kernel does not count who writes */
    FILES_ANY = 1 << 5,         /* one is no log, and not among those to be ignored */
};

/* What the warned processes did with $CLUSTRIX_DONE, and what they may have saved. */
struct claims {
    int done;       /* how often the file was created since the warning */
    bool saved;     /* a checkpoint has appeared or changed since then */
    bool declared;  /* the job has --clustrix-checkpoint */
    unsigned files; /* of enum new_files */
};

enum release {
    RELEASE_NO,
    RELEASE_UNSURE, /* until the files have been searched */
    RELEASE_YES,
};

/* With `alone`, no other process can have created $CLUSTRIX_DONE. */
enum release release_judge(const struct tally *tally, const struct claims *claims, bool alone);

#endif
