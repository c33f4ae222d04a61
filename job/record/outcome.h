/* A record's outcome and cause, and whether to ask for a requeue. The shepherd has said how the
 * attempt ended. What slurmstepd and the controller know may lower that, and never raises it. Pure.
 */
#ifndef CX_OUTCOME_H
#define CX_OUTCOME_H

#include "format/record.h"
#include "node/answer.h"

struct outcome_facts {
    /* From slurmstepd and the controller. */
    int64_t status;  /* -1 if the task never started */
    bool unlaunched; /* it ended before the shepherd could start */
    int64_t oom_kills;
    struct cx_answer slurm;
    bool requeue_tried;

    /* From the work directory. */
    enum cx_ending ending;
    enum cx_cause cause;
    bool unconfirmed; /* a finish that Slurm's word has yet to confirm */
    bool oom_only_in_save;
    bool step_oom;
    bool lost_node;
    bool progressed;
    bool may_have_finished; /* the warned programs may never have meant to save */
    bool unsignalled;       /* nobody was warned, to find that out */

    /* Before this attempt. */
    int64_t requeues;
    int64_t idle;
    int64_t max_restarts;
    int64_t max_idle;
};

struct decision {
    enum cx_outcome outcome; /* UNFINISHED for as long as a requeue is only wanted */
    enum cx_cause cause;
    bool wants_requeue;
    bool next_unsignalled;
    int64_t requeues; /* with this attempt */
    int64_t idle;
};

struct decision outcome_decide(const struct outcome_facts *facts);

#endif
