/* The roll call of a warning. Each task that hears of it keeps one file,
 * tasks/STEP.TASK.TASKS.STATE, and renames it as it goes, so that the batch shepherd learns all it
 * needs from one listing. */
#ifndef CX_ROLL_H
#define CX_ROLL_H

#include "base/file.h"
#include "base/list.h"

#include <stdint.h>

enum task_state {
    TASK_NONE, /* has found nobody to warn, so far */
    TASK_SAVING,
    TASK_SAVED,
    TASK_UNSURE, /* its programs have ended, but only their launcher knows how */
    TASK_FAILED,
    TASK_STATES
};

struct roll_entry {
    int64_t step;
    int64_t task;
    int64_t tasks;
    char path[PATH_MAX]; /* "" until it has answered */
};

/* With a `text`, which says who was warned, the file is written anew. */
int roll_answer(struct roll_entry *entry, const char *attempt, enum task_state state,
                const char *text);

struct roll {
    int counts[TASK_STATES];
    int steps;
    int full_steps; /* in which every task has answered */
};

/* Counts file names, which it sorts. Pure. */
struct roll roll_count(struct cx_list *names);

/* Also appends the texts of up to `most` warned tasks, unless `texts` is NULL. */
struct roll roll_call(const char *attempt, struct cx_list *texts, size_t most);

static inline int roll_warned(const struct roll *roll)
{
    return roll->counts[TASK_SAVING] + roll->counts[TASK_SAVED] + roll->counts[TASK_UNSURE] +
           roll->counts[TASK_FAILED];
}

#endif
