/* The context: settings, what was learned about the site, and the last error. */
#ifndef CX_CONTEXT_H
#define CX_CONTEXT_H

#include "clustrix.h"

#include "base/file.h"
#include "format/keyring.h"
#include "format/workdir.h"

struct cx_queue;

struct clustrix {
    struct cx_buffer message; /* printable */
    const char *reason;       /* a literal */

    clustrix_logger *logger;
    void *logger_data;
    int log_level;

    int64_t grace_ms;
    uint64_t clock; /* ticks to order events: looks at files, questions to Slurm, new job ids */

    struct cx_keyring keys;
    bool keys_chosen; /* by clustrix_trust_key() */
    struct timespec keys_changed;

    char *home;
    char cluster[CX_NAME_LIMIT + 1];
    bool cluster_sought;
    int64_t array_size; /* 0 until asked for */
    int64_t array_tasks;

    struct cx_queue *recent; /* see cx_queue_recent() */
    const char *recent_failure;
    int64_t recent_until;
};

/* Sets the last error and returns `code`. `reason` must be a literal. The format may use %m, and
 * the arguments may hold users' text and the previous message. */
int cx_report(struct clustrix *context, int code, const char *reason, const char *format, ...)
    CX_PRINTF(4, 5);

int cx_out_of_memory(struct clustrix *context);

void cx_log(struct clustrix *context, int level, const char *format, ...) CX_PRINTF(3, 4);

/* The keys that count now. The site's are read again when their directory has changed. */
const struct cx_keyring *cx_context_keys(struct clustrix *context);

/* The user's home, where the index is; "" if there is none. */
const char *cx_context_home(struct clustrix *context);

/* Hands a buffer's contents to the caller of a public function, or reports that memory ran out. */
int cx_hand_over(struct clustrix *context, struct cx_buffer *text, char **out);
int cx_hand_over_copy(struct clustrix *context, const char *text, char **out);

#endif
