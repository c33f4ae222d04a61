/* Marks the outputs that are left from a script which `retry --script` has replaced. They stay
 * where the job goes on from earlier work, or where they lie outside the work directory. */
#include "batch/attempt.h"

#include "base/directory.h"
#include "node/say.h"

#include <stdlib.h>

enum {
    PATHS_KEPT = 100
};

struct search {
    struct timespec replaced_at;
    struct cx_list paths; /* the first few */
    int64_t count;
};

/* By the file system's clock, with which the outputs' times are compared. */
static bool find_replacement(const struct cx_attempt_dir *directory, struct timespec *when)
{
    struct cx_retried *earlier = NULL;
    bool found = false;
    for (int i = cx_retried_list(directory->work, &earlier); i > 0 && !found; i--) {
        char holder[PATH_MAX];
        char path[PATH_MAX];
        struct stat status = {0};
        cx_retried_path(holder, directory->work, &earlier[i - 1]);
        cx_path(path, "%s/" CX_REPLACED, holder);
        found = lstat(path, &status) == 0;
        *when = status.st_mtim;
    }
    free(earlier);
    return found;
}

/* The time of the last change is one that `cp -p` and tar cannot set back. */
static int note_if_older(const char *path, const struct stat *status, void *data)
{
    struct search *search = data;
    if (!status || S_ISDIR(status->st_mode))
        return 0;
    const struct timespec *changed = &status->st_ctim;
    const struct timespec *replaced = &search->replaced_at;
    bool is_newer = changed->tv_sec > replaced->tv_sec ||
                    (changed->tv_sec == replaced->tv_sec && changed->tv_nsec > replaced->tv_nsec);
    if (is_newer)
        return 0;
    search->count++;
    if (search->paths.count < PATHS_KEPT)
        cx_list_add(&search->paths, path);
    return 0;
}

void replaced_mark_outputs(struct attempt *attempt)
{
    struct search search = {0};
    struct cx_list outputs = {0};
    if (!find_replacement(&attempt->directory, &search.replaced_at))
        return;
    outputs_list_paths(attempt, &outputs);
    for (size_t i = 0; i < outputs.count; i++)
        cx_tree_walk(outputs.items[i], note_if_older, &search);
    if (search.paths.count > 0) {
        cJSON *mark = cx_json_put_object(notes_reported(attempt), "of_replaced_script");
        cx_json_put_number(mark, "count", search.count);
        cJSON *paths = cx_json_put_array(mark, "paths");
        for (size_t i = 0; i < search.paths.count; i++)
            cx_json_put_text(paths, NULL, search.paths.items[i]);
        cx_say("the record marks outputs that are left from the replaced script: %lld, such as %s",
               (long long)search.count, search.paths.items[0]);
    }
    cx_list_free(&search.paths);
    cx_list_free(&outputs);
}
