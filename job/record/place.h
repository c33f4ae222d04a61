/* Where an attempt belongs, and how it takes possession of that place. Runs as the user. */
#ifndef CX_PLACE_H
#define CX_PLACE_H

#include "format/json.h"
#include "format/spec.h"
#include "format/workdir.h"

struct cx_place {
    struct cx_spec spec; /* as submitted */
    const char *cluster;
    const char *node;
    int64_t job;
    int64_t array_id; /* these three are -1 outside an array */
    int64_t array_task;
    int64_t task;
    int attempt;
    char name[48]; /* 41, or 40_7 */
    char top[PATH_MAX];
    char dir[PATH_MAX];
    char own[PATH_MAX]; /* the attempt's directory */
};

/* From slurmstepd's facts, which must outlive the place, and the value of the spec's variable.
 * The job's ids are filled in even where it fails. */
int cx_place_find(struct cx_place *place, const struct cx_list *facts, int attempt,
                  const char *packed_spec, struct cx_error *error);

/* Creates what is missing of the work directory, unless that holds something else. `script` is the
 * file to keep, or NULL. */
int cx_place_prepare(struct cx_place *place, const char *script, char *const arguments[],
                     struct cx_error *error);

/* Enters the job in the user's index. */
int cx_place_index(const struct cx_place *place);

/* The id of the job whose attempts are in the directory, or -1 if none says. */
int64_t cx_place_owner(const struct cx_place *place);

/* A start note with the attempt's identity. */
cJSON *cx_place_start_note(const struct cx_place *place, int64_t started);

/* Makes the attempt's directory appear with its start note in it, and withdraws the last result.
 * Fails if another job has the directory, or a later attempt has started. */
int cx_place_claim(const struct cx_place *place, const cJSON *start_note, struct cx_error *error);

/* Whether a later attempt has started. */
bool cx_place_is_fenced(const struct cx_place *place);

/* Reads a note or the record of any attempt, unverified; or NULL. */
cJSON *cx_place_read(const struct cx_place *place, int attempt, const char *name);

int cx_note_write(const char *directory, const char *name, const cJSON *note);

#endif
