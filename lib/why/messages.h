/* The log messages that `why` knows. To add one, add a row, and a line to its unit test. */
#ifndef CX_WHY_MESSAGES_H
#define CX_WHY_MESSAGES_H

#include "why/cause.h"

#include <stddef.h>
#include <stdint.h>

/* What a message proves, the strongest first. */
enum cx_weight {
    CX_FATAL,   /* a specific cause, which few programs survive */
    CX_CRASH,   /* the program's own error */
    CX_SOFT,    /* one command failed, and the script may have gone on */
    CX_KILL,    /* SIGKILL, for a reason that another line may give */
    CX_SYMPTOM, /* what the other ranks say when one has failed */
    CX_SETUP,   /* harmless by itself, but the cause of a missing command or file later on */
    CX_ENDING,  /* Slurm ended the job */
    CX_WEIGHTS,
};

/* Where a message names the file, command or module that it is about. */
enum cx_subject {
    CX_NO_SUBJECT,
    CX_NEARBY,      /* in quotes after the text, or else in the field before it */
    CX_FIRST_FIELD, /* the script that a shell was reading */
};

struct cx_message {
    const char *text; /* at least four bytes */
    enum cx_why cause;
    enum cx_weight weight;
    enum cx_subject subject;
    const char *also;    /* must be on the same line */
    const char *meaning; /* these two replace the cause's */
    const char *advice;
};

enum {
    CX_MESSAGE_BUCKETS = 4096,
    CX_MESSAGES_MOST = 255
};

/* Finds the rows that start with four given bytes, so that a line is read once for all rows. */
struct cx_message_index {
    uint8_t first[CX_MESSAGE_BUCKETS]; /* a row's number plus one */
    uint8_t next[CX_MESSAGES_MOST];
};

void cx_message_index_init(struct cx_message_index *index);

/* The first row that a NUL-terminated line matches, and in *where its text; or NULL. A line that
 * says the program carries on matches nothing. */
const struct cx_message *cx_message_match(const struct cx_message_index *index, const char *line,
                                          size_t size, const char **where);

/* Row number `number`, or NULL past the last. */
const struct cx_message *cx_message_row(size_t number);

#endif
