/* All that was learned about one job: plain data, from which cx_why_decide() works.
 * A string that is not known is NULL, and such a number is 0. */
#ifndef CX_WHY_FACTS_H
#define CX_WHY_FACTS_H

#include "base/list.h"
#include "format/ending.h"
#include "format/record.h"
#include "slurm/job_info.h"
#include "slurm/states.h"
#include "why/log.h"

enum {
    CX_NODE_GROUPS = 256
};

struct cx_facts {
    const char *name;       /* "41_7"; NULL for a bare log */
    const char *slurm_name; /* differs for a task of a map */
    const char *retry_name; /* what `clustrix retry` takes; NULL where it cannot be used */
    int64_t now;

    const char *directory; /* NULL for a job that has no work directory */
    const char *distrust;  /* why the record that is there does not count */
    const cJSON *record;   /* verified */
    const cJSON *start;    /* the latest attempt's note, which nobody has signed */
    int64_t attempts;
    const char *checkpoint; /* the name of the newest whole one */
    const char *resumed;    /* the one that the failed work was given, if it left no newer */
    const char *fallback;   /* its owner's whole one before that */
    bool directory_full;
    bool asked_memory_per_cpu;
    const char *excluded; /* by the submission */

    struct cx_slurm_facts slurm;
    const char *limit;       /* the one that a pending reason is about */
    const char *limit_owner; /* "QOS small" */
    struct cx_node_group groups[CX_NODE_GROUPS];
    size_t group_count;

    struct cx_log logs[2];    /* standard error, then standard output if that is another file */
    const char *log_obstacle; /* what keeps this user from creating the log, seen from here */
    const char *log_blocked;  /* the log that it is about */
    const char *crlf_script;  /* a file that the log complains of, with a #! line ending in CR */

    const cJSON *probe;
    const char *probe_trouble;
    int64_t watched;    /* seconds */
    int64_t log_growth; /* bytes, in that time */
    bool files_grew;    /* checkpoints or outputs */
    int64_t last_write; /* to any of these */

    struct cx_list strings; /* owns what the others point at */
};

/* A copy that lasts as long as the facts; NULL for NULL, or if memory is short. */
const char *cx_facts_keep(struct cx_facts *facts, const char *text);
const char *cx_facts_printf(struct cx_facts *facts, const char *format, ...) CX_PRINTF(2, 3);

enum cx_job_state cx_facts_state(const struct cx_facts *facts);

/* The record's. Without one, CX_OUTCOME_UNKNOWN and CX_CAUSE_UNKNOWN. */
enum cx_outcome cx_facts_outcome(const struct cx_facts *facts);
enum cx_cause cx_facts_cause(const struct cx_facts *facts);

/* CX_PHASE_ENDED also where nobody knows. */
enum cx_phase cx_facts_phase(const struct cx_facts *facts);

/* These take the record's word, or else Slurm's. */
const char *cx_facts_node(const struct cx_facts *facts); /* where the script ran */
const char *cx_facts_nodes(const struct cx_facts *facts);
const char *cx_facts_cwd(const struct cx_facts *facts);
int64_t cx_facts_elapsed(const struct cx_facts *facts);
int64_t cx_facts_time_limit(const struct cx_facts *facts);
int64_t cx_facts_memory(const struct cx_facts *facts); /* allowed on a node */

#endif
