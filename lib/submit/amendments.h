/* What retries of single tasks have changed for those tasks alone. Each entry of such a list is
 * "INDEX CHANGE", and a task's changes apply in their order, after what all tasks share. */
#ifndef CX_SUBMIT_AMENDMENTS_H
#define CX_SUBMIT_AMENDMENTS_H

#include "base/list.h"

#include <stdint.h>

/* Notes changes for a task. Those for the whole job, whose index is -1, are noted for each task
 * that has amendments already, so that the later change wins there too. */
void cx_amendments_add(struct cx_list *amendments, int64_t index, const struct cx_list *changes);

/* Appends the changes of one task. */
void cx_amendments_get(const struct cx_list *amendments, int64_t index, struct cx_list *changes);

struct cx_indices;

/* Appends the tasks that have any. */
void cx_amendments_list_tasks(const struct cx_list *amendments, struct cx_indices *tasks);

#endif
