/* The layout of a work directory; docs/work-directory.md draws it.
 *
 * `submission` is the directory ROOT/TOKEN. `dir` is what a job sees as $CLUSTRIX_DIR: the same, or
 * ROOT/TOKEN/TASK for a task of an array. */
#ifndef CX_WORKDIR_H
#define CX_WORKDIR_H

#include "base/file.h"

#include <stdint.h>

/* In `submission`. */
#define CX_SUBMISSION "submission"
#define CX_INPUTS "inputs"
#define CX_FILES "files"
#define CX_PYTHON_CALL CX_FILES "/call"
#define CX_CLAIM ".claim"
#define CX_REQUEST ".request" /* lines of format/fields.h, with the next two keys */
#define CX_REQUEST_FILE "file"
#define CX_REQUEST_VARIABLE "variable"
#define CX_VARIABLES ".variables"
#define CX_TASK_SCRIPT "job.sh.task." /* and a number: what a retry of one task was given */

/* In `dir`; the script also in `submission`. */
#define CX_SCRIPT "job.sh"
#define CX_CHECKPOINTS "checkpoints"
#define CX_OUT "out"
#define CX_STAGES "stages"   /* a file for each finished stage */
#define CX_CARRIED "carried" /* what one attempt leaves for the next: see format/carried.h */
#define CX_ATTEMPTS "attempts"
#define CX_RETRIED "retried" /* K.JOBID/attempts: those of the Kth job that was retried, from 1 */
#define CX_RESULT "result.json"
#define CX_ERROR "error.json"
#define CX_SIGNATURE_SUFFIX ".minisig"

/* In a directory below CX_RETRIED, beside what has moved there. */
#define CX_REPLACED "replaced" /* an empty file: the next job has another script */
#define CX_SKIPPED "skipped"   /* checkpoints newer than the one that the next job starts from */

/* In an attempt's directory, beside its marks. */
#define CX_RECORD "record.json"
#define CX_START_NOTE "start.json"
#define CX_START_NOTE_OPENING "{\"format\":" /* in every format but 1 */
#define CX_END_NOTE "end.json"
#define CX_VALUE "value"
#define CX_REPORTED_ERROR "error"
#define CX_MANIFEST "outputs.jsonl"
#define CX_FAILURES "failures"
#define CX_TASKS "tasks"
#define CX_EXITS "exits"
#define CX_USAGE "usage"
#define CX_OBJECTION "objection" /* these two are the marks that the watch looks at */
#define CX_CLOSED "closed"
#define CX_FAILED_RANK_SUFFIX ".failed" /* in tasks/, after the name of an srun */

/* Below the home directory. */
#define CX_HOME ".clustrix"
#define CX_DEFAULT_ROOT CX_HOME "/jobs"

enum {
    CX_TOKEN_LIMIT = 100,
    CX_PARSED_SCRIPT_LIMIT = 4 << 20, /* of a script whose text is looked at */
    CX_NAME_LIMIT = 128,              /* of a cluster, node or stage */
    CX_MAX_ATTEMPT = 65535            /* Slurm counts restarts in 16 bits */
};

/* A federation puts the number of a job's first cluster into its id. Any of its clusters may run
 * the job, and each attempt may be on another. */
static inline bool cx_id_is_federated(int64_t job)
{
    return job >= INT64_C(1) << 26;
}

struct cx_token {
    char text[CX_TOKEN_LIMIT + 1];
};

/* A new job_EPOCH_RANDOM. */
int cx_token_make(struct cx_token *token);

/* A token starts with a letter, so that it is never taken for a job id. */
bool cx_token_is_valid(const char *text);

int cx_attempt_path(char path[PATH_MAX], const char *dir, int attempt);

/* The highest attempt below `limit` that has a directory. -1 with ENOENT if there is none. */
int cx_attempt_before(const char *dir, int limit);

static inline int cx_attempt_latest(const char *dir)
{
    return cx_attempt_before(dir, CX_MAX_ATTEMPT + 1);
}

/* One earlier job that ran in a directory and was retried. */
struct cx_retried {
    int number;
    int64_t job;
};

/* Sets *list, which the caller frees, oldest first; and returns the count. */
int cx_retried_list(const char *dir, struct cx_retried **list);

int cx_retried_path(char path[PATH_MAX], const char *dir, const struct cx_retried *retried);

enum cx_entry_place {
    CX_IN_SUBMISSION = 1 << 0,
    CX_IN_MAP = 1 << 1, /* the submission's directory of a map */
    CX_IN_DIR = 1 << 2,
    CX_IN_WAITING_TASK = 1 << 3, /* the directory of a task that has never started */
    CX_IN_RETRIED = 1 << 4,      /* retried/K.JOBID */
};

enum cx_entry_kind {
    CX_ENTRY_FILE,
    CX_ENTRY_SETTING, /* a private file whose name a user's file may well have had first */
    CX_ENTRY_TREE,    /* a directory with all that is in it */
    CX_ENTRY_FILES,
    CX_ENTRY_RETRIED,
};

/* Something that clustrix makes in a work directory. Nothing else is ever removed from one, so each
 * new name above needs a row in the table of workdir.c. */
struct cx_entry {
    const char *name; /* one that ends in a dot is followed by a number */
    unsigned places;
    enum cx_entry_kind kind;
};

/* The entry of this name in one of these places, or NULL. */
const struct cx_entry *cx_workdir_entry(const char *name, unsigned places);

/* This and the next list the directory, and look up no name that is absent. An NFS client would
 * remember that absence, and hide the result from a dependent job on this node. */
bool cx_workdir_may_have_result(const char *dir);

/* Removes result.json, error.json and their signatures. The attempts keep their records. */
int cx_workdir_withdraw(const char *dir);

/* Makes an attempt's record the one that decides, as result.json or as error.json. */
int cx_workdir_conclude(const char *dir, int attempt, bool success);

#endif
