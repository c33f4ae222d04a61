/* Carrying out a plan on one node: stopping shells, signalling, and following the save. */
#ifndef CX_WARNING_H
#define CX_WARNING_H

#include "base/list.h"
#include "shepherd/family.h"
#include "shepherd/plan.h"

struct member {
    pid_t pid;
    int64_t start;
    enum action action; /* NONE for one that is only another's witness */
    int witness;        /* whose exit status speaks for this one's if that is lost; an index */
    int handle;         /* a pidfd, or -1 */
    bool ended;
    int status; /* -1 while unknown */
    char name[NAME_SIZE];
};

struct warning {
    struct policy policy;
    struct family *family;
    struct member *members;
    int count;
    bool has_launched_shell; /* a stopped shell has a parent that is still running */
    bool trap_requeues;      /* so Slurm's TERM may kill it, although it has done its work */
};

/* From best to worst. */
enum save {
    SAVE_ORDERLY,
    SAVE_UNSURE,
    SAVE_FAILED
};

void warning_init(struct warning *warning, struct family *family, const struct policy *policy);

/* Only looks. */
struct plan warning_survey(const struct warning *warning, enum resort resort);

/* Stops the shells, and takes note of everybody that the plan names. */
struct plan warning_hold(struct warning *warning, enum resort resort);

/* Sends the signal. The attempt must be marked as warned first. */
void warning_deliver(const struct warning *warning);

/* Counts the child as warned: Slurm's own signal has reached it, and it has ended already. */
void warning_presume(struct warning *warning);

/* Sends a signal to the shells that were stopped. */
void warning_signal_shells(const struct warning *warning, int signal);

/* Ends them so that none runs its next line. Where the save spans nodes, this can take a second. */
void warning_kill_shells(const struct warning *warning, bool spans_nodes);

/* Lets the shells go on, and forgets everybody. */
void warning_release(struct warning *warning);

int warning_count(const struct warning *warning, enum action action);

/* Whether all that were warned have ended. */
bool warning_has_ended(struct warning *warning);

/* Of those that were warned; or, with `carriers`, of each srun and what launched it. */
enum save warning_result(struct warning *warning, bool carriers);

/* Appends "NAME (pid N)" for each that was warned. */
void warning_names(const struct warning *warning, struct cx_list *names);

#endif
