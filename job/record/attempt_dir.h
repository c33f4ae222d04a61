/* An attempt's directory: where it is, whose, and how the attempt takes it. Runs as the user. */
#ifndef CX_RECORD_ATTEMPT_DIR_H
#define CX_RECORD_ATTEMPT_DIR_H

#include "format/json.h"
#include "format/spec.h"
#include "format/workdir.h"

struct cx_attempt_dir {
    struct cx_spec spec; /* as submitted */
    const char *cluster;
    const char *node;
    const char *slurm_conf; /* slurmstepd's; or NULL */
    int64_t job;
    int64_t array_id; /* these three are -1 outside an array */
    int64_t array_task;
    int64_t task;
    int attempt;
    char name[48]; /* 41, or 40_7 */
    char submission[PATH_MAX];
    char work[PATH_MAX]; /* $CLUSTRIX_DIR */
    char path[PATH_MAX]; /* its own */
};

/* From slurmstepd's facts, which must outlive `directory`, and the value of the spec's variable.
 * The job's ids are filled in even where it fails. */
int cx_attempt_dir_find(struct cx_attempt_dir *directory, const struct cx_list *facts, int attempt,
                        const char *packed_spec, struct cx_error *error);

/* Creates what is missing of the work directory, unless that holds something else. `script` is the
 * file to keep, or NULL. */
int cx_attempt_dir_prepare(struct cx_attempt_dir *directory, const char *script,
                           char *const arguments[], struct cx_error *error);

/* Enters the job in the user's index. */
int cx_attempt_dir_index(const struct cx_attempt_dir *directory);

/* The id of the job whose attempts are in the directory, or -1 if none says. */
int64_t cx_attempt_dir_owner(const struct cx_attempt_dir *directory);

/* A start note with the attempt's identity. */
cJSON *cx_attempt_dir_start_note(const struct cx_attempt_dir *directory, int64_t started);

/* Makes the attempt's directory appear with its start note in it, and withdraws the last result.
 * Fails if another job has the directory, or a later attempt has started. */
int cx_attempt_dir_claim(const struct cx_attempt_dir *directory, const cJSON *start_note,
                         struct cx_error *error);

/* Whether a later attempt has started. */
bool cx_attempt_dir_is_fenced(const struct cx_attempt_dir *directory);

/* Reads a note or the record of any attempt, unverified; or NULL. */
cJSON *cx_attempt_dir_read(const struct cx_attempt_dir *directory, int attempt, const char *name);

int cx_note_write(const char *parent, const char *name, const cJSON *note);

#endif
