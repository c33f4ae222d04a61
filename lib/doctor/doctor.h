/* Checking a site: what is seen from here, what follows from it, and what real jobs then prove. */
#ifndef CX_DOCTOR_H
#define CX_DOCTOR_H

#include "base/list.h"
#include "format/json.h"
#include "report.h"

enum cx_grade {
    CX_GRADE_OK,
    CX_GRADE_NOTE,    /* worth knowing, or could not be checked */
    CX_GRADE_WARNING, /* jobs run, but can lose work */
    CX_GRADE_FAILURE, /* jobs fail, or their records prove nothing */
};

/* Appends {"check", "status", "text", "mend"}. `mend` may be NULL. */
void cx_finding(cJSON *findings, const char *check, enum cx_grade grade, const char *mend,
                const char *format, ...) CX_PRINTF(5, 6);

/* A string that is not known is NULL; one that says what is wrong is NULL if nothing is. */
struct cx_site_facts {
    const char *config; /* as scontrol prints these two */
    const char *partitions;
    const char *qos; /* lines of NAME|GRACE|MODE|PREEMPTS */
    const char *slurm_trouble;

    const char *plugstack;
    const char *plugin_trouble;
    const char *built_for; /* "22.05" */

    const char *key_path;
    bool key_absent;
    bool key_on_network;
    const char *key_trouble;
    const char *untrusted_key; /* the id of a site key that is not in trusted/ */
    size_t trusted_keys;
    const char *trusted_trouble;

    const char *root;
    const char *root_trouble;
    const char *root_options; /* with which its file system is mounted here */
    bool root_lacks_links;

    const char *federation; /* as scontrol prints it */
    bool has_pyxis;
    bool hides_processes;
    int64_t ptrace_scope;

    struct cx_list strings; /* owns the above */
};

/* `options` are words for sbatch, and end in NULL. */
void cx_site_examine(struct clustrix *context, const char *const *options,
                     struct cx_site_facts *facts);

void cx_site_judge(const struct cx_site_facts *facts, cJSON *findings);

/* Whether a setting has this word in it, in any case. */
bool cx_site_has(const struct cx_site_facts *facts, const char *key, const char *word);

/* quirks.c: the settings that only some sites have. Each is listed only where it is found. */
void cx_site_judge_quirks(const struct cx_site_facts *facts, cJSON *findings);

struct cx_trial {
    struct clustrix *context;
    const char *const *options;
    int64_t timeout_ms;
    cJSON *findings;
};

/* Each submits a job, adds a finding, and returns whether the job proved what it should. */
bool cx_trial_round_trip(const struct cx_trial *trial);
bool cx_trial_drill(const struct cx_trial *trial);

#endif
