/* Whether a step of this attempt failed because a host was out of reach, or never started.
 *
 * The controller takes minutes to notice a dead node, and starts jobs on it meanwhile. Their srun
 * fails, and a script that checks no status goes on to exit 0. No shepherd of ours lives on such a
 * node, so srun's words in the log are the only evidence. */
#ifndef CX_STEPS_H
#define CX_STEPS_H

#include "base/buffer.h"

#include <stdint.h>

struct step_trouble {
    bool any;       /* srun has reported an error of whatever kind */
    bool lost_host; /* a node or the controller */
    bool refused;   /* since the job's time is over */
};

/* Pure. */
struct step_trouble steps_judge(const struct cx_buffer *log, int64_t job);

#endif
