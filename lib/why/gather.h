/* Gathering the facts about a job. What cannot be learned is left out, or noted in the facts. */
#ifndef CX_WHY_GATHER_H
#define CX_WHY_GATHER_H

#include "follow/inspect.h"
#include "why/diagnosis.h"
#include "why/facts.h"

/* The facts, and what they point into. Too large for a small stack. */
struct cx_inquiry {
    struct clustrix *context;
    struct cx_facts facts;
    struct cx_record record;
    cJSON *start;
    cJSON *probe;
};

/* NULL if memory is short. */
struct cx_inquiry *cx_inquiry_new(struct clustrix *context);
void cx_inquiry_free(struct cx_inquiry *inquiry);

/* The names, record and work directory of a job without tasks. */
void cx_gather_files(struct cx_inquiry *inquiry, const struct clustrix_job *job);

/* The record alone. */
void cx_gather_record(struct cx_inquiry *inquiry, const struct clustrix_job *job);

/* What the controller, or else the accounts, say of the job named facts.slurm_name. */
void cx_gather_slurm(struct cx_inquiry *inquiry);

/* The limit behind a pending reason, and the nodes that the job could use or has used. Comes after
 * the logs, which may show that it needs more memory. */
void cx_gather_limits(struct cx_inquiry *inquiry);

/* Finds the logs of the deciding attempt by the facts so far, and reads them. */
void cx_gather_logs(struct cx_inquiry *inquiry);

/* Samples a running job. Without `probe`, only notes when it last wrote. */
void cx_gather_activity(struct cx_inquiry *inquiry, bool probe);

/* Adds "report" to a diagnosis. `job` may be NULL. */
void cx_gather_report(struct cx_inquiry *inquiry, const struct clustrix_job *job, cJSON *json);

#endif
