/* A shepherd as a parent: it collects signals in one place, passes on those that are not meant for
 * it, reaps, and ends as its child did. */
#ifndef CX_FAMILY_H
#define CX_FAMILY_H

#include "shepherd/tree.h"

/* The shepherd's own children, which are no part of the job. */
enum helper {
    HELPER_QUERY,
    HELPER_RING,
    HELPER_PRUNER,
    HELPER_HASHER,
    HELPER_PROBE,
    HELPERS
};

struct family {
    pid_t child;
    int status;             /* the child's wait status; -1 while it runs */
    pid_t helpers[HELPERS]; /* 0 when not running */
    int helper_status[HELPERS];
    bool childless;
    bool child_held; /* we have stopped it, so no CONT is passed on */

    int requests[2]; /* the signals that mean "warn now" */
    bool broadcast;  /* Slurm sends the step's signals to every process, not to us alone */
    bool is_batch;

    void (*on_reap)(void *data, pid_t pid, int status);
    void *data;
};

struct events {
    bool term; /* from Slurm */
    int request;
    bool doorbell;
    bool resumed; /* CONT, which may have reached the shells that we stopped */
};

/* Blocks every signal, and adopts orphans from now on. */
void family_begin(void);

/* Returns after the first signal or child that ends, or when the time is up. */
struct events family_wait(struct family *family, int64_t timeout_ms);

/* The processes of the job. */
void family_list(const struct family *family, struct tree *tree);

void family_signal_child(const struct family *family, int signal);

/* Whether any process of the job is left. */
bool family_has_members(const struct family *family);

/* KILLs every process of the job, and waits a moment for them to go. */
void family_kill(struct family *family);

/* Forks a helper. Returns 0 in it, and -1 if there is none. */
pid_t family_fork(struct family *family, enum helper helper);

void family_dismiss(struct family *family, enum helper helper);

/* Ends this process with a wait status. */
_Noreturn void exit_as(int status);

#endif
