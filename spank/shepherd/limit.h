/* The batch shepherd's line to the controller. It never blocks: clustrix-rpc does the asking. */
#ifndef CX_LIMIT_H
#define CX_LIMIT_H

#include "shepherd/family.h"
#include "shepherd/schedule.h"
#include "support/answer.h"
#include "support/helper.h"

struct limit {
    struct family *family;
    int64_t job;
    int attempt;
    int64_t warn; /* the job's and the site's lead, as for cx_spec_lead() */
    int64_t site_warn;

    struct cx_answer slurm; /* the last real answer */
    struct cx_helper rpc;
    int64_t asked_at;    /* when the last query began; times as in schedule.h */
    int64_t heard_at;    /* when the last query that has ended began */
    int64_t answered_at; /* and the last one that got a real answer */
    int64_t wanted_at;
    int64_t period_ms;
};

/* The first query comes after two seconds, so that a short job makes none. */
void limit_begin(struct limit *limit);

/* Collects an answer, and starts a query that is due. */
void limit_update(struct limit *limit, int64_t warned_at);

/* Asks at once, and returns the moment from which to measure limit_knows(). */
int64_t limit_ask(struct limit *limit);

/* Whether a query that began at `moment` or later has ended, or has had its time. */
bool limit_knows(const struct limit *limit, int64_t moment, int64_t patience_ms);

/* Whether a moment of the schedule has come, and is not being checked right now. */
bool limit_has_come(const struct limit *limit, int64_t moment);

struct schedule limit_schedule(const struct limit *limit, int64_t warned_at);

/* When something is next due. */
int64_t limit_next_event(const struct limit *limit, int64_t warned_at);

/* Wakes the shepherds of the job's tasks. */
void limit_ring(struct limit *limit);

#endif
