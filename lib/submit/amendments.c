#include "submit/amendments.h"

#include "base/number.h"
#include "slurm/indices.h"

#include <inttypes.h>

/* Returns the index, or -1 for a damaged entry, and moves *entry on to the change. */
static int64_t split(const char **entry)
{
    int64_t index = cx_number_scan(entry, CX_MAX_INDEX);
    if (index < 0 || **entry != ' ')
        return -1;
    ++*entry;
    return index;
}

void cx_amendments_list_tasks(const struct cx_list *amendments, struct cx_indices *tasks)
{
    for (size_t i = 0; i < amendments->count; i++) {
        const char *entry = amendments->items[i];
        int64_t index = split(&entry);
        if (index >= 0)
            cx_indices_add(tasks, index);
    }
    cx_indices_sort(tasks);
}

void cx_amendments_add(struct cx_list *amendments, int64_t index, const struct cx_list *changes)
{
    struct cx_indices tasks = {0};
    if (index < 0)
        cx_amendments_list_tasks(amendments, &tasks);
    else
        cx_indices_add(&tasks, index);
    for (size_t i = 0; i < tasks.count; i++)
        for (size_t k = 0; k < changes->count; k++)
            cx_list_printf(amendments, "%" PRId64 " %s", tasks.items[i], changes->items[k]);
    amendments->failed |= tasks.failed || changes->failed;
    cx_indices_free(&tasks);
}

void cx_amendments_get(const struct cx_list *amendments, int64_t index, struct cx_list *changes)
{
    for (size_t i = 0; i < amendments->count && index >= 0; i++) {
        const char *entry = amendments->items[i];
        if (split(&entry) == index)
            cx_list_add(changes, entry);
    }
    changes->failed |= amendments->failed;
}
