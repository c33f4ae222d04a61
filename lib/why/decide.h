/* From facts to a diagnosis. Nothing here reads a file or asks Slurm. */
#ifndef CX_WHY_DECIDE_H
#define CX_WHY_DECIDE_H

#include "why/diagnosis.h"
#include "why/facts.h"

/* Begins the diagnosis, and fills it. */
void cx_why_decide(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis);

/* Its parts. */
void cx_decide_pending(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis);
void cx_decide_running(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis);
void cx_decide_ended(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis);

/* For a job whose script failed, or of which there is only a log. */
void cx_decide_failure(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis);

/* The line of the logs that shows the first cause, if any does. `code` is the script's exit
 * status, or -1. */
struct cx_lead {
    const struct cx_log *log;
    const struct cx_hit *hit;
    enum cx_weight weight;
};

struct cx_lead cx_lead_find(const struct cx_facts *facts, int64_t code);

/* Evidence from a log: one line, with its traceback if it has one; the lead and what else the logs
 * show; and how they end. */
void cx_cite(struct clustrix_diagnosis *diagnosis, const struct cx_log *log,
             const struct cx_hit *hit, const char *remark);
void cx_cite_logs(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis,
                  struct cx_lead lead);
void cx_cite_last_lines(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis);

/* Evidence from the record, the work directory, Slurm's account of the end, and a probe's report.
 */
void cx_cite_record(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis);
void cx_cite_files(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis);
void cx_cite_slurm(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis);
void cx_cite_probe(const cJSON *report, struct clustrix_diagnosis *diagnosis);

/* Offers to submit the job again, with one more option unless that is NULL. */
void cx_offer_retry(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis,
                    const char *option);
void cx_offer_other_nodes(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis,
                          const char *nodes);
void cx_offer_more_memory(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis);
void cx_offer_more_time(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis);

/* What to do about the cause that a failure was given. `hit` may be NULL. */
void cx_offer_remedy(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis,
                     const struct cx_hit *hit);

/* What the job used, against what it was given. */
void cx_advise_resources(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis);

#endif
