/* Removes a job's saved variables once nothing of it is left to retry. Runs as the user. */
#include "notary/notary.h"

#include "base/directory.h"
#include "base/duration.h"
#include "format/shape.h"
#include "format/variables.h"

#include <inttypes.h>

enum {
    SEARCH_MS = 5000 /* of the writer's time; past it, the file stays as long as the directory */
};

static bool has_succeeded(const char *submission, int64_t task)
{
    char dir[PATH_MAX];
    char result[PATH_MAX];
    cx_path(dir, "%s/%" PRId64, submission, task);
    cx_path(result, "%s/" CX_RESULT, dir);
    if (cx_file_exists(result))
        return true;
    cx_directory_refresh(submission);
    cx_directory_refresh(dir);
    return cx_file_exists(result);
}

/* Tasks start in ascending order, so from the top the first look mostly settles it. */
static bool have_all_succeeded(const char *submission, const char *tasks)
{
    int64_t deadline = cx_monotonic_ms() + SEARCH_MS;
    struct cx_range range;
    int found = 0;
    while ((found = cx_range_next(&tasks, &range)) > 0)
        for (int64_t task = range.last; task >= range.first; task -= range.step)
            if (!has_succeeded(submission, task) || cx_monotonic_ms() > deadline)
                return false;
    return found == 0;
}

void secrets_remove(const struct cx_attempt_dir *directory)
{
    const char *tasks = directory->spec.whole ? directory->spec.whole : directory->spec.array;
    if (directory->task < 0 || (tasks && have_all_succeeded(directory->submission, tasks)))
        cx_variables_remove(directory->submission);
}
