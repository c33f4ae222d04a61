/* Looking at jobs' files, and deciding their states. */
#ifndef CX_FOLLOW_SCAN_H
#define CX_FOLLOW_SCAN_H

#include "follow/job.h"

/* Jobs that are looked at together. Each may have tasks. */
struct cx_jobs {
    struct clustrix *context;
    struct clustrix_job **items;
    size_t count;
};

enum cx_reach {
    CX_SCAN_NEW,     /* at those whose facts are out of date */
    CX_SCAN_UNENDED, /* also at those that have not ended */
    CX_SCAN_UNSUCCESSFUL,
    CX_SCAN_ALL,
};

/* Reads the ledgers that have changed. A damaged one is a warning, and the last good one stands. */
void cx_scan_ledgers(const struct cx_jobs *jobs);

/* Looks at files, and decides the state of each job that it reaches. Returns how many changed. */
size_t cx_scan(const struct cx_jobs *jobs, enum cx_reach reach, enum cx_manner manner);

/* Decides anew from the facts that a job without tasks has. */
void cx_scan_decide(struct clustrix_job *job, enum cx_manner manner);

#endif
