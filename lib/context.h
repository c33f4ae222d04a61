/* The context: settings, what was learned about the site, and the last error. */
#ifndef CX_CONTEXT_H
#define CX_CONTEXT_H

#include "report.h"

#include "base/file.h"
#include "format/keyring.h"
#include "format/workdir.h"

struct cx_queue;

struct clustrix {
    struct cx_buffer message; /* printable */
    enum cx_reason reason;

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
    bool is_federated;  /* the id of a federated job has been seen */
    char *siblings;     /* as scontrol lists them */
    int64_t array_size; /* 0 until asked for */
    int64_t array_tasks;

    struct cx_queue *recent; /* see cx_queue_recent() */
    void (*free_recent)(struct cx_queue *queue);
    enum cx_reason recent_failure;
    int64_t recent_until;
};

#endif
