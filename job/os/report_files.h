/* The files of core/reports.h. `attempt` is the attempt's directory. */
#ifndef CX_REPORT_FILES_H
#define CX_REPORT_FILES_H

#include "base/file.h"
#include "core/reports.h"

struct report_file {
    struct report report;
    char path[PATH_MAX]; /* "" until it has been made */
};

/* Gives the file the name that its report now has. With a `text`, which says who was warned or what
 * is being written, it is written anew. */
int report_file_update(struct report_file *file, const char *attempt, const char *text);

/* Whether the batch shepherd has removed it. */
bool report_file_is_gone(const struct report_file *file);

/* The note of a step's first failed rank, in lines of format/fields.h. */
int failed_rank_path(char path[PATH_MAX], const char *attempt, const char *srun);

/* Returns -1 if they cannot be listed. */
int report_files_count(const char *attempt, const struct cx_list *sruns, struct reports *reports);

/* Appends texts until there are `most`: those of the warned tasks, or else the outputs that the
 * tasks of the sruns in `writers_of` are writing. */
void report_files_read(const char *attempt, const struct cx_list *writers_of, struct cx_list *texts,
                       size_t most);

/* Removes the reports of the tasks whose programs have exited 0. */
void report_files_dismiss(const char *attempt);

#endif
