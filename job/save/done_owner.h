/* Whose the file of --clustrix-done is. It says that the work has finished, so one that another run
 * or another task has made, or could make, must not count. */
#ifndef CX_DONE_OWNER_H
#define CX_DONE_OWNER_H

#include "record/attempt_dir.h"

enum done_naming {
    DONE_NAME_UNIQUE,   /* it has the job's id */
    DONE_NAME_REUSABLE, /* another job may have the same */
    DONE_NAME_SHARED,   /* other tasks of this array or map have the same */
};

/* `tasks` is how many the array has, and `offset` that of a map's array. */
enum done_naming done_owner_judge_name(const char *pattern, int64_t tasks, int64_t offset);

/* Before the script starts: fails unless only this job can have made `path`, and can make it while
 * the attempt runs. These do nothing for a job without the flag. */
int done_owner_begin(const struct cx_attempt_dir *directory, const char *path,
                     struct cx_error *error);

/* When the attempt ends: tells the next one, in the end note, whether the file was there. */
void done_owner_end(const struct cx_attempt_dir *directory, const char *path, cJSON *end_note);

#endif
