/* What a job's attempts say of themselves. This serves to show and to find things, and decides no
 * verdict. */
#ifndef CX_FOLLOW_NOTES_H
#define CX_FOLLOW_NOTES_H

#include "follow/job.h"

/* The "reported" of an attempt, from its note or its record, unverified; or NULL. The caller frees
 * it. */
cJSON *cx_notes_reported(const struct clustrix_job *job, int attempt);

/* Appends an object for each attempt of a job without tasks, those of retried jobs first. */
void cx_notes_timeline(const struct clustrix_job *job, cJSON *attempts);

#endif
