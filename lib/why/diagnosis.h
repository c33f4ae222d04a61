/* A diagnosis in the making. Text becomes printable as it goes in, so none can act on a terminal.
 */
#ifndef CX_WHY_DIAGNOSIS_H
#define CX_WHY_DIAGNOSIS_H

#include "format/json.h"
#include "why/cause.h"

struct clustrix_diagnosis {
    enum cx_why cause;
    cJSON *json;
    char *printed; /* once it is finished */
};

enum cx_why cx_diagnosis_cause(const struct clustrix_diagnosis *diagnosis);

/* `job` may be NULL. */
void cx_diagnosis_begin(struct clustrix_diagnosis *diagnosis, const char *job);

/* Sets the cause and the summary, which gets a full stop. */
void cx_conclude(struct clustrix_diagnosis *diagnosis, enum cx_why cause, const char *format, ...)
    CX_PRINTF(3, 4);

/* Where the trouble started. `node` may be NULL or "", and `rank` -1. Also takes evidence. */
void cx_locate(cJSON *json, const char *node, int64_t rank);

/* Returns the new entry, for more fields. */
cJSON *cx_evidence(struct clustrix_diagnosis *diagnosis, const char *source, const char *format,
                   ...) CX_PRINTF(3, 4);

/* The same for text that keeps its line breaks. Of a long one it keeps the end. */
cJSON *cx_evidence_lines(struct clustrix_diagnosis *diagnosis, const char *source,
                         const char *lines);

void cx_advise(struct clustrix_diagnosis *diagnosis, const char *format, ...) CX_PRINTF(2, 3);

/* Adds a command. Each %s of the format is quoted as one word, and nothing else is expanded. */
void cx_next(struct clustrix_diagnosis *diagnosis, const char *format, ...) CX_PRINTF(2, 3);

/* `options` are separated by spaces. */
void cx_must_change(struct clustrix_diagnosis *diagnosis, const char *options);

/* Stores printable text. */
void cx_put_printable(cJSON *json, const char *key, const char *format, ...) CX_PRINTF(3, 4);

#endif
