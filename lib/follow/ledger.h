/* The file `submission` as the library sees it: the job's settings, and after them one line for
 * each sbatch call, which says what Slurm job runs which tasks. A line is written before its call,
 * and gets the job id after it, so that a crash in between leaves a doubt and not a second job. */
#ifndef CX_FOLLOW_LEDGER_H
#define CX_FOLLOW_LEDGER_H

#include "format/spec.h"

#include <sys/stat.h>

struct cx_ledger_entry {
    int64_t id;     /* -1 while in doubt, which only the last can be */
    int64_t time;   /* of the call */
    int64_t offset; /* an array index plus this is the task's number */
    char *indices;  /* NULL outside an array */
};

struct cx_ledger {
    bool exists;
    struct cx_spec spec;
    char *name;          /* the job's, where neither script nor options give one */
    int64_t max_running; /* or -1 */
    bool repeated;       /* a call in doubt was made again, so an unlisted job may have run */
    struct cx_list task_options;     /* these two are lists of submit/amendments.h */
    struct cx_list task_scripts;     /* by their names in the submission's directory */
    struct cx_ledger_entry *entries; /* a later one takes tasks over from an earlier one */
    size_t count;
};

void cx_ledger_init(struct cx_ledger *ledger);
void cx_ledger_free(struct cx_ledger *ledger);

/* Into an initialised ledger. A job from plain sbatch gets one entry, dated `time`. */
int cx_ledger_decode(struct cx_ledger *ledger, const char *text, int64_t time,
                     struct cx_error *error);
void cx_ledger_encode(const struct cx_ledger *ledger, struct cx_buffer *out);

/* `file` is set to describe the file that was read. */
int cx_ledger_load(struct cx_ledger *ledger, const char *submission, struct stat *file,
                   struct cx_error *error);
int cx_ledger_store(const struct cx_ledger *ledger, const char *submission);

int cx_ledger_append(struct cx_ledger *ledger, int64_t id, int64_t time, int64_t offset,
                     const char *indices);
void cx_ledger_drop_last(struct cx_ledger *ledger);

/* The entry with this id, or NULL. */
const struct cx_ledger_entry *cx_ledger_find(const struct cx_ledger *ledger, int64_t id);

/* The entry that is in doubt, or NULL. */
struct cx_ledger_entry *cx_ledger_doubt(const struct cx_ledger *ledger);

#endif
