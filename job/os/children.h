/* A shepherd as a parent: it collects signals in one place, passes on those that are not meant for
 * it, reaps, and ends as its child did. */
#ifndef CX_CHILDREN_H
#define CX_CHILDREN_H

#include "os/members.h"
#include "os/tree.h"

/* The shepherd's own children, which are no part of the job. */
enum helper {
    HELPER_QUERY,
    HELPER_WAKE,
    HELPER_PRUNER,
    HELPER_HASHER,
    HELPER_PROBE,
    HELPER_RESTORE,
    HELPERS
};

struct orphan {
    pid_t pid; /* 0 if there is none */
    int status;
    char name[32];
};

struct children {
    pid_t child;
    int status;             /* the child's wait status; -1 while it runs */
    pid_t helpers[HELPERS]; /* 0 when not running */
    int helper_status[HELPERS];
    bool childless;
    struct members members;
    int failed_orphans;    /* that were reaped with a status other than 0, and were no members */
    int64_t orphan_blocks; /* that all which were no members have written to storage */
    struct orphan crashed; /* of those, the first that crashed */
    struct orphan writer;  /* the owner sets its pid; its status is noted if it fails */
    /* Hears of the end of an orphan or the child, and returns whether it is accounted for. It may
     * be NULL. */
    bool (*note_orphan)(const struct children *children, pid_t pid, int status);

    int requests[2]; /* the signals that mean "warn now" */
    bool broadcast;  /* Slurm sends the step's signals to every process, not to us alone */
    bool is_batch;
};

struct events {
    bool term; /* from Slurm */
    bool request;
    bool woken;     /* by URG */
    bool suspended; /* Slurm sends TSTP, and stops the job 2 s later */
    bool resumed;
    bool any; /* signal at all */
};

/* Blocks every signal, and adopts orphans from now on. */
void children_begin(void);

/* Returns after the first signal or child that ends, or when the time is up. */
struct events children_wait(struct children *children, int64_t timeout_ms);

/* Takes note of the children that have ended. */
void children_reap(struct children *children);

/* The processes of the job, as tree_list() gives them. */
int children_list(const struct children *children, struct tree *tree);

void children_signal_child(const struct children *children, int signal);

/* KILLs every process of the job, and waits a moment for them to go. */
void children_kill(struct children *children);

/* Forks a helper. Returns 0 in it, and -1 if there is none. */
pid_t children_fork(struct children *children, enum helper helper);

void children_dismiss(struct children *children, enum helper helper);

/* Ends this process with a wait status. */
_Noreturn void exit_as(int status);

#endif
