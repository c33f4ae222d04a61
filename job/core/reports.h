/* The tasks' reports on a warning. Each task that hears of one keeps a file in tasks/, and renames
 * it as it goes, so that the batch shepherd learns all that it needs from one listing:
 *
 *   SRUN.TASK.TASKS.PART.REST.PROGRESSED.TRAITS.PROGRAM
 *
 * SRUN is the name that an srun gives to all parts of its step: PID-START. SRUN.failed says that a
 * rank failed before any warning. Pure. */
#ifndef CX_REPORTS_H
#define CX_REPORTS_H

#include "base/buffer.h"
#include "base/list.h"
#include "core/parts.h"
#include "format/workdir.h"

enum {
    SRUN_NAME_SIZE = 48
};

struct report {
    char srun[SRUN_NAME_SIZE];
    int64_t task;
    int64_t tasks;
    enum part part;
    enum rest rest;
    bool progressed;
    unsigned traits;
    int64_t program; /* a hash of the name of what it has warned; or 0 */
};

/* Appends the file's name. */
void report_format(const struct report *report, struct cx_buffer *name);

/* False for a stray file. */
bool report_parse(const char *name, struct report *report);

struct reports {
    struct tally tally;
    int64_t program; /* of any one warned task; or 0 */
    int steps;
    int tasks;       /* of those steps, whether they have reported or not */
    int passed_over; /* steps with a running task, but with no warned one */
    int short_of;    /* running sruns and reporting steps of which some task has not reported */
    char failed[SRUN_NAME_SIZE]; /* such an srun with a rank that failed unwarned; or "" */
};

/* Counts file names, which it sorts. `sruns` names those that were running at the warning. */
struct reports reports_count(struct cx_list *names, const struct cx_list *sruns);

#endif
