/* The batch shepherd's line to the controller. It never blocks: clustrix-rpc does the asking.
 * Times are as in core/schedule.h. */
#ifndef CX_CONTROLLER_H
#define CX_CONTROLLER_H

#include "core/questions.h"
#include "format/spec.h"
#include "node/helper.h"
#include "os/children.h"

struct controller {
    struct children *children;
    int64_t job;
    int attempt;
    const char *slurm_conf; /* slurmstepd's; or NULL */

    struct questions questions;
    struct cx_helper rpc;
};

/* Learns the job's end from slurmstepd's `facts` and the environment. */
void controller_begin(struct controller *controller, const struct cx_list *facts,
                      const struct cx_spec *spec);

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
