/* What a job asked of clustrix: the --clustrix-* flags, and what sbatch knew at submission.
 * It travels to the node in the job's environment and is kept as the file `submission`. A user can
 * forge it, so whoever decodes it checks every value again, and root never decodes it. */
#ifndef CX_SPEC_H
#define CX_SPEC_H

#include "base/buffer.h"
#include "base/list.h"

#include <stdint.h>

enum {
    CX_SPEC_FORMAT = 2,
    CX_SPEC_LIMIT = 65536,  /* bytes, encoded */
    CX_ROOT_LIMIT = 3072,   /* bytes; leaves room for every name below it */
    CX_SIGNAL_FILE = 0,     /* --clustrix-signal=file */
    CX_KEEP_ALL = INT32_MAX /* --clustrix-keep=all */
};

/* What is not set is NULL or -1. */
struct cx_spec {
    char *dir; /* ROOT; absolute once it has left sbatch */
    char *token;
    char *target;
    char *done;
    struct cx_list checkpoints;
    struct cx_list outputs;
    int64_t warn; /* seconds */
    int64_t signal;
    int64_t keep;
    int64_t max_restarts;
    int64_t max_idle;
    int64_t stall; /* seconds */
    int64_t map;   /* added to the array index to give the number of the input line */
    char *whole;   /* the tasks of the array or map, where this submission has only some of them */

    char *cwd;              /* sbatch's */
    char *array;            /* as given to --array */
    struct cx_list options; /* sbatch's command line before the script, without --wrap */
    struct cx_list parts;   /* of a heterogeneous job: the command line from its first ":" on */
    int64_t root_seen;      /* 1: ROOT existed at submission */
    int64_t no_requeue;     /* 1: the user said --no-requeue */

    /* Only in the file. */
    struct cx_list arguments; /* the script's */
    char *cluster;
    int64_t job; /* an array's own id */
    int64_t uid;
};

/* One --clustrix-NAME flag. */
struct cx_flag {
    const char *name;
    const char *argument; /* "TIME" */
    const char *help;
};

/* Flag number `index`, or NULL past the last. */
const struct cx_flag *cx_spec_flag(size_t index);

void cx_spec_init(struct cx_spec *spec);
void cx_spec_free(struct cx_spec *spec);

/* Applies --clustrix-NAME=VALUE. A refusal shows the right form. */
int cx_spec_set(struct cx_spec *spec, const char *name, const char *value, struct cx_error *error);

/* Gives signal, keep, max_restarts and max_idle their defaults where they are not set. */
void cx_spec_apply_defaults(struct cx_spec *spec);

/* Seconds between the warning and the time limit. Any of the three may be -1. */
int64_t cx_spec_lead(int64_t warn, int64_t site_warn, int64_t limit);

void cx_spec_encode(const struct cx_spec *spec, struct cx_buffer *out);

/* Into an initialised spec. Skips unknown keys, and refuses a higher format. */
int cx_spec_decode(struct cx_spec *spec, const char *text, struct cx_error *error);

/* Writes `submission` in a job's submission's directory. `flags` are those of cx_file_publish(). */
int cx_spec_store(const struct cx_spec *spec, const char *submission, int flags);

enum {
    CX_URG_AHEAD = 10 /* Slurm is asked for its URG so many seconds before the warning */
};

#endif
