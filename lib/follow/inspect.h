/* What `why` and `doctor` may know of a job's handle, beyond clustrix.h. None of it does I/O but
 * cx_job_open_record(). */
#ifndef CX_FOLLOW_INSPECT_H
#define CX_FOLLOW_INSPECT_H

#include "report.h"

#include "base/list.h"
#include "format/workdir.h"
#include "slurm/states.h"

/* The work directory; -1 and "" while there is none. */
int cx_job_path(char path[PATH_MAX], const struct clustrix_job *job);

struct cx_job_name {
    char text[CX_TOKEN_LIMIT + 32];
};

/* What to call it in a message or a command: its Slurm id; for a map, or a job that is known to be
 * on another cluster, TOKEN or TOKEN:INDEX. */
struct cx_job_name cx_job_name(const struct clustrix_job *job);

/* Verifies the deciding record of a job without tasks afresh, against who the job is. */
enum cx_trust cx_job_open_record(const struct clustrix_job *job, const struct cx_keyring *keys,
                                 struct cx_record *record, struct cx_error *error);

struct clustrix *cx_job_context(const struct clustrix_job *job);

bool cx_job_has_tasks(const struct clustrix_job *job);

/* A job's tasks, or else the job itself. */
size_t cx_leaf_count(const struct clustrix_job *job);
struct clustrix_job *cx_leaf(const struct clustrix_job *job, size_t position);

/* The job or array id, or -1 where there is none. */
int64_t cx_job_number(const struct clustrix_job *job);

/* By the last answer of Slurm. */
enum cx_job_state cx_job_slurm_state(const struct clustrix_job *job);

/* "" where it is not known. */
const char *cx_job_cluster(const struct clustrix_job *job);

/* The submission's directory, and the words that sbatch was given. NULL where there is none. */
const char *cx_job_submission(const struct clustrix_job *job);
const struct cx_list *cx_job_options(const struct clustrix_job *job);

#endif
