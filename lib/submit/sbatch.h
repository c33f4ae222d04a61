/* Calling sbatch. */
#ifndef CX_SUBMIT_SBATCH_H
#define CX_SUBMIT_SBATCH_H

#include "context.h"
#include "follow/ledger.h"

/* Has sbatch check `options` and the script's #SBATCH lines, without submitting, and gives the
 * settings that result to the initialised `spec`. `cwd` and `variables` may be NULL. */
int cx_sbatch_resolve(struct clustrix *context, const struct cx_list *options, const char *script,
                      const char *cwd, const struct cx_list *variables, struct cx_spec *spec);

/* One call: which tasks, and how they wait for each other. */
struct cx_call {
    const char *script;  /* a path */
    const char *text;    /* what is in it */
    bool named;          /* the path gives the job the right name */
    const char *indices; /* NULL outside an array */
    int64_t offset;
    const char *after; /* "afterany:ID", or NULL */
    bool elsewhere;    /* the job's cluster is not the local one */
    bool is_part;      /* of its array or map */
    size_t map_size;
    const struct cx_list *options;   /* in place of the ledger's; these three may be NULL */
    const struct cx_list *parts;     /* from cx_options_add_parts() */
    const struct cx_list *variables; /* as for cx_sbatch_run() */
};

/* Appends the whole command. */
void cx_sbatch_arguments(const struct cx_ledger *ledger, const struct cx_call *call,
                         struct cx_list *argv);

enum cx_reply {
    CX_ACCEPTED,
    CX_REFUSED,
    CX_QUEUE_FULL,
    CX_QUEUE_BUSY, /* full, and sbatch was stopped while it waited to try again */
    CX_NO_REPLY,   /* the job may or may not exist */
};

/* Runs it. Sets *id, and `cluster` if sbatch names one; or else reports the error. */
enum cx_reply cx_sbatch_run(struct clustrix *context, const struct cx_list *argv, const char *cwd,
                            const struct cx_list *variables, int64_t *id,
                            char cluster[CX_NAME_LIMIT + 1]);

#endif
