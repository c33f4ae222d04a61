/* The index under a user's home, which finds a work directory wherever its ROOT is:
 *
 *   .clustrix/index/CLUSTER/THOUSANDS/ID   a pointer to the submission of job or array ID
 *   .clustrix/roots/HASH                   a pointer to each ROOT that was ever used
 *
 * When Slurm reuses an id the newer job takes the entry; the older one is still found by token. */
#ifndef CX_INDEX_H
#define CX_INDEX_H

#include "base/file.h"
#include "base/list.h"
#include "format/workdir.h"

#include <stdint.h>

#define CX_INDEX CX_HOME "/index"
#define CX_ROOTS CX_HOME "/roots"
#define CX_DONE_CLAIMS CX_HOME "/done" /* which running job has which file of --clustrix-done */

/* The home that holds .clustrix: $HOME if it has one already, and otherwise the account's own, so
 * that a job which was submitted with another $HOME is still found. "" if there is neither. */
int cx_index_home(char home[PATH_MAX]);

int cx_index_path(char path[PATH_MAX], const char *home, const char *cluster, int64_t job);

/* Also notes the ROOT that `submission` lies in. */
int cx_index_add(const char *home, const char *cluster, int64_t job, const char *submission);

/* Lets the own job id of an array's task lead to the array's submission too. */
int cx_index_add_task(const char *home, const char *cluster, int64_t array, int64_t job);

/* The id of a federated job is found under any cluster. */
int cx_index_find(char submission[PATH_MAX], const char *home, const char *cluster, int64_t job);

/* The same, and sets `path` to the entry. */
int cx_index_find_entry(char submission[PATH_MAX], char path[PATH_MAX], const char *home,
                        const char *cluster, int64_t job);

int cx_index_add_root(const char *home, const char *root);

/* Appends every ROOT. */
int cx_index_roots(const char *home, struct cx_list *roots);

#endif
