/* Everything that an attempt left behind, read as its owner. Any of it may be missing or junk. */
#ifndef CX_DOSSIER_H
#define CX_DOSSIER_H

#include "notary/notary.h"
#include "notary/verdict.h"
#include "support/place.h"

struct dossier {
    const struct cx_place *place;
    cJSON *start; /* the shepherd's notes, or NULL */
    cJSON *end;
    cJSON *reported; /* both notes' "reported", and what is found here */
    cJSON *error;
    cJSON *warnings;
    cJSON *history;
    struct ending ending;
};

/* Fills in all of `ending` that is not from slurmstepd or the controller. */
void dossier_gather(struct dossier *dossier, const struct cx_place *place,
                    int64_t site_max_restarts);

/* history.c: the earlier attempts, and the counts that they hand on. */
void history_gather(struct dossier *dossier);

/* compose.c: appends the record, and the sentence that explains it. */
void compose_record(const struct dossier *dossier, const struct verdict *verdict,
                    const struct hearing *hearing, const struct cx_statement *statement,
                    int64_t started, struct cx_buffer *record, struct cx_buffer *message);

#endif
