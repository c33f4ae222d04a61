/* What an attempt's end means: its outcome, its cause, and whether to ask for a requeue. Pure. */
#ifndef CX_VERDICT_H
#define CX_VERDICT_H

#include "format/record.h"
#include "support/answer.h"

struct ending {
    /* From slurmstepd and the controller. */
    int64_t status;  /* -1 if the task never started */
    bool unlaunched; /* it ended before the shepherd could start */
    int64_t oom_kills;
    struct cx_answer slurm;
    bool requeue_tried;

    /* From the work directory and the log. */
    bool finished;       /* the script ran to its end, and its outputs are hashed */
    bool again;          /* it was warned, or asked to be run again */
    enum cx_cause cause; /* of that */
    bool setup_failed;
    bool stalled;
    bool oom_only_in_save;
    bool step_oom;
    bool node_failure;
    bool progressed;

    /* Before this attempt. */
    int64_t requeues;
    int64_t idle;
    int64_t max_restarts;
    int64_t max_idle;
};

struct verdict {
    enum cx_outcome outcome; /* UNFINISHED for as long as a requeue is only wanted */
    enum cx_cause cause;
    bool wants_requeue;
    int64_t requeues; /* with this attempt */
    int64_t idle;
};

/* The controller shows a requeue after a node failure like any other, and a step that is killed
 * whole for its memory has no shepherd left to say so. But Slurm writes both into the log. */
void verdict_read_log(struct ending *ending, const struct cx_buffer *log, const char *node);

struct verdict verdict_decide(const struct ending *ending);

#endif
