/* What a shepherd remembers about the processes that a warning or a teardown has met. */
#ifndef CX_MEMBERS_H
#define CX_MEMBERS_H

#include "core/plan.h"

#include <time.h>

/* How it is traced. */
enum grip {
    GRIP_NONE,
    GRIP_HOLD,    /* its parent does not learn that it has ended */
    GRIP_WATCH,   /* only to see its signals and its status */
    GRIP_LEAVING, /* it is let go at its next stop */
};

/* How far the system calls of a driver are followed: see driver.h. */
enum calls {
    CALLS_NONE,
    CALLS_OUTSIDE,
    CALLS_INSIDE,
    CALLS_DONE,
};

struct call {
    long number; /* -1 if it is not known */
    uint64_t arguments[3];
};

/* How far such a driver is from hearing that a held child has ended. */
enum news {
    NEWS_NONE,
    NEWS_AWAITED, /* it has signalled the child */
    NEWS_HANDED_OVER,
};

enum {
    KEPT_PIPES = 2
};

struct member {
    pid_t pid;
    int64_t start;
    char name[NAME_SIZE];
    const struct program *program;
    int parent; /* an index; -1 for the shepherd's own children */
    enum standing standing;
    enum duty duty;

    enum grip grip;
    int kept_pipes[KEPT_PIPES]; /* keep an end of file from its parent; or -1 */
    bool stopped;               /* by us */
    uint64_t signals;           /* that it was seen to get; all, where that cannot be seen */
    bool told;                  /* to end */
    bool may_save;              /* when it was told */
    bool wrote_save;
    bool lends_save; /* it has the save open only for a warned child */
    bool ended;
    int status; /* -1 while unknown */

    enum calls calls;
    struct call call; /* that it is inside of */
    pid_t thread;     /* another of its threads that is traced for a moment; or 0 */
    enum news news;

    unsigned traits;       /* those that are known at the warning */
    bool is_later_rank;    /* than rank 0 */
    int64_t blocks_before; /* that it had written to storage at the warning */
    int64_t blocks;        /* and at its end; -1 while unknown */

    char *state_file; /* where a known program saves; or NULL */
    struct timespec state_time;
};

struct members {
    struct member *items;
    int count;
};

/* The member for a process of a tree, which is added if it is new; NULL without memory. It is valid
 * until the next is added. */
struct member *members_add(struct members *members, const struct tree *tree, int index);

/* These return NULL if there is none. */
struct member *members_find(const struct members *members, const struct process *process);
struct member *members_find_living(const struct members *members, pid_t pid);
struct member *members_find_held(const struct members *members, pid_t pid);

/* Notes which of those that are not traced have ended, and how, if they are still zombies. */
void members_update(struct members *members);

/* Sends nothing to a later process with the same pid. */
void member_signal(const struct member *member, int signal);

void member_stop(struct member *member);
void member_continue(struct member *member);
void members_stop_again(const struct members *members);

#endif
