/* The batch shepherd's line to the controller. It never blocks: clustrix-rpc does the asking.
 * Times are as in core/schedule.h. */
#ifndef CX_CONTROLLER_H
#define CX_CONTROLLER_H

#include "core/batch.h"
#include "node/helper.h"
#include "os/children.h"

struct controller {
    struct children *children;
    int64_t job;
    int attempt;
    int64_t warn; /* the job's and the site's lead, as for cx_spec_lead() */
    int64_t site_warn;

    struct controller_view view;
    struct cx_helper rpc;
    int64_t asked_at;  /* when the last query began */
    int64_t wanted_at; /* or NEVER */
    int64_t period_ms;
};

/* The first query comes after two seconds, so that a short job makes none. */
void controller_begin(struct controller *controller);

/* Collects an answer, and starts a query that is due. */
void controller_update(struct controller *controller, const struct schedule *schedule);

/* Has the next update ask at once. */
void controller_ask(struct controller *controller);

/* When an update is next due. */
int64_t controller_next_update(const struct controller *controller,
                               const struct schedule *schedule);

/* Wakes the shepherds of the job's tasks. */
void controller_wake_tasks(struct controller *controller);

#endif
