/* The statement is what root vouches for: the trusted comment of a record's signature. It holds
 * facts that slurmstepd saw, and no text that a user wrote. */
#ifndef CX_STATEMENT_H
#define CX_STATEMENT_H

#include "format/minisign.h"
#include "format/workdir.h"

struct cx_statement {
    char cluster[CX_NAME_LIMIT + 1];
    char node[CX_NAME_LIMIT + 1];
    int64_t job;
    int64_t array_id; /* both -1 outside an array */
    int64_t array_task;
    int64_t attempt;
    int64_t uid;
    int64_t time;   /* when the attempt ended */
    int64_t status; /* the batch task's wait status; -1 if it never started */
    int64_t oom_kills;
    char script[CX_DIGEST_HEX + 1];
};

void cx_statement_format(const struct cx_statement *statement, char text[CX_COMMENT_SIZE]);

/* Fields that a later version appends are skipped. */
int cx_statement_parse(const char *text, struct cx_statement *statement);

#endif
