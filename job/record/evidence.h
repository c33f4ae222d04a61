/* Everything that an attempt left behind, read as its owner. Any of it may be missing or junk. */
#ifndef CX_RECORD_EVIDENCE_H
#define CX_RECORD_EVIDENCE_H

#include "format/statement.h"
#include "record/attempt_dir.h"
#include "record/outcome.h"

struct record_evidence {
    const struct cx_attempt_dir *directory;
    cJSON *start; /* the shepherd's notes, or NULL */
    cJSON *end;
    cJSON *reported; /* both notes' "reported", and what is found here */
    cJSON *error;
    cJSON *warnings;
    cJSON *history;
    struct outcome_facts facts;
};

/* What came of asking the controller, and of a wish for a requeue. */
struct hearing {
    struct cx_answer slurm;
    bool asked;        /* for a requeue */
    char refusal[128]; /* Slurm's words, if it refused */
};

/* Fills in all of `facts` that is not from slurmstepd or the controller. */
void evidence_gather(struct record_evidence *evidence, const struct cx_attempt_dir *directory,
                     int64_t site_max_restarts);

/* history.c: the earlier attempts, and the counts that they hand on. */
void history_gather(struct record_evidence *evidence);

/* compose.c: appends the record, and the sentence that explains it. */
void compose_record(const struct record_evidence *evidence, const struct decision *decision,
                    const struct hearing *hearing, const struct cx_statement *statement,
                    int64_t started, struct cx_buffer *record, struct cx_buffer *message);

#endif
