/* The names that a script makes anew in each attempt, as in.$$ or $(mktemp). It goes by the text,
 * since they may as well stand in a quoted command or a here-document. Pure. */
#ifndef CX_NAMES_H
#define CX_NAMES_H

#include <stdbool.h>

bool names_may_change(const char *text);

/* Those that this attempt has given out. */
struct pids {
    long first;
    long last;
};

/* Whether two paths differ in just such a part. Where the text does not spell out the name around a
 * pid, that of `now` has to be among `pids`. */
bool names_are_twins(const char *text, const char *other, const char *now, struct pids pids);

struct name_uses {
    bool is_read;    /* it stands somewhere other than in an assignment, after > or after rm */
    bool is_printed; /* after > or tee */
};

/* How the script uses a file's name, if it would have another one now; or else not at all.
 * `left_node` is the node that the job has moved away from; or NULL. */
struct name_uses names_find_uses(const char *text, const char *name, const char *left_node);

#endif
