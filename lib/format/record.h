/* A record: how an attempt ended, as signed JSON. docs/records.md lists its fields. */
#ifndef CX_RECORD_H
#define CX_RECORD_H

#include "format/ending.h"
#include "format/json.h"
#include "format/keyring.h"
#include "format/statement.h"

enum {
    CX_RECORD_FORMAT = 1,
    CX_RECORD_LIMIT = 16 << 20, /* bytes */
    CX_NOTE_LIMIT = 6 << 20,    /* of a shepherd's note */
    CX_ERROR_LIMIT = 1 << 20,   /* of $CLUSTRIX_ERROR */
};

enum cx_outcome {
    CX_OUTCOME_SUCCESS,
    CX_OUTCOME_FAILED,
    CX_OUTCOME_OUT_OF_MEMORY,
    CX_OUTCOME_TIMEOUT,
    CX_OUTCOME_CANCELLED,
    CX_OUTCOME_PREEMPTED,
    CX_OUTCOME_STALLED,
    CX_OUTCOME_UNFINISHED,
    CX_OUTCOME_NO_PROGRESS,
    CX_OUTCOME_RESTART_LIMIT,
    CX_OUTCOME_SETUP_FAILED,
    CX_OUTCOME_HANDED_OVER,
    CX_OUTCOME_REQUEUED,
    CX_OUTCOME_UNKNOWN, /* a later version's */
};

/* The parser takes NULL. */
const char *cx_outcome_name(enum cx_outcome outcome);
enum cx_outcome cx_outcome_parse(const char *name);

/* A new record, with all that the statement says. */
cJSON *cx_record_begin(const struct cx_statement *statement, enum cx_outcome outcome);

/* The job that was asked for. What is NULL or -1 is not compared, except for `task`. */
struct cx_identity {
    const char *token;
    const char *cluster;
    int64_t task; /* the directory's number below the token; -1 outside an array */
    int64_t job;  /* the task's own id, or its array's */
    int64_t uid;
};

enum cx_trust {
    CX_TRUSTED,
    CX_ABSENT,
    CX_UNREADABLE, /* an I/O error, which says nothing about the record */
    CX_UNSIGNED,
    CX_MALFORMED_SIGNATURE, /* or not all there yet */
    CX_UNKNOWN_KEY,
    CX_CHANGED,   /* or not all there yet */
    CX_MALFORMED, /* signed, but not a record that agrees with its statement and its name */
    CX_TOO_NEW,
    CX_FOREIGN, /* another job's */
    CX_STALE,   /* an attempt's that is not the latest */
};

struct cx_record {
    struct cx_buffer bytes; /* the very bytes that were verified */
    cJSON *json;
    struct cx_statement statement;
    struct cx_key_id key;
    enum cx_outcome outcome;
};

/* Verifies `record->bytes`, then parses them into the rest. The message says "it ..." */
enum cx_trust cx_record_verify(struct cx_record *record, const struct cx_buffer *signature,
                               const struct cx_keyring *ring, const struct cx_identity *wanted,
                               struct cx_error *error);

/* Reads and verifies the record at `path`. Unless it is trusted, `record` is left empty. */
enum cx_trust cx_record_open(struct cx_record *record, const char *path,
                             const struct cx_keyring *ring, const struct cx_identity *wanted,
                             struct cx_error *error);

/* The same for the record that decides in a work directory: result.json or error.json. */
enum cx_trust cx_record_open_deciding(struct cx_record *record, const char *dir,
                                      const struct cx_keyring *ring,
                                      const struct cx_identity *wanted, struct cx_error *error);

void cx_record_free(struct cx_record *record);

#endif
