/* Takes a program's earlier lines out of its later output, where several ranks print in no order
 * and so there is no seam. Pure. */
#ifndef CX_SIEVE_H
#define CX_SIEVE_H

#include "base/buffer.h"
#include "base/view.h"

#include <stdint.h>

struct cx_sieve {
    struct cx_sieve_line *lines; /* the different ones, in the order of their fingerprints */
    size_t count;
    size_t total;   /* of the earlier lines */
    size_t matched; /* how many of them have come again */
    struct cx_view earlier;
    struct cx_buffer first_new; /* of the lines that have passed */
    int64_t room;               /* for more of those */
    bool has_bare_match;        /* of a line with no letter */
    bool has_excess_match;      /* of a line that has come more often than before */
    bool failed;
};

/* What a user is told when the sieve is not sure, after the name of the program or stage. */
#define CX_SIEVE_DOUBT                                                                             \
    "has printed lines that its ranks had printed before the interruption, and it is not clear "   \
    "which of them are repeated. Give each rank a file of its own, as with `srun -o out.%%t`, "    \
    "and retry with --fresh."

/* With `starts_over`, some rank has, and its rows may come again with other numbers in them.
 * `earlier` must stay valid. */
void cx_sieve_open(struct cx_sieve *sieve, struct cx_view earlier, bool starts_over);
void cx_sieve_close(struct cx_sieve *sieve);

/* Appends the new lines of `later`, which must end where a line does. */
void cx_sieve_pass(struct cx_sieve *sieve, struct cx_view later, struct cx_buffer *new);

/* Whether what has been taken out was a repetition, and not the same line from another rank. */
bool cx_sieve_is_sure(const struct cx_sieve *sieve);

/* All of the above, in one go. */
bool cx_sieve_all(struct cx_view earlier, struct cx_view later, bool starts_over,
                  struct cx_buffer *new);

#endif
