/* The variables that a job gets. */
#include "batch/attempt.h"

#include "base/duration.h"
#include "base/number.h"
#include "base/text.h"
#include "format/checkpoint.h"
#include "format/fields.h"
#include "format/kept.h"
#include "format/marks.h"
#include "node/launch.h"
#include "node/made.h"
#include "node/watch.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void list_variables(const struct attempt *attempt, const char *resume, struct cx_list *out)
{
    const struct cx_attempt_dir *directory = &attempt->directory;
    char path[PATH_MAX];
    cx_list_printf(out, "CLUSTRIX_DIR=%s", directory->work);
    cx_list_printf(out, "CLUSTRIX_ATTEMPT=%d", directory->attempt);
    cx_checkpoint_path(path, directory->work, "", directory->job, directory->attempt);
    cx_list_printf(out, "CLUSTRIX_CHECKPOINT=%s", path);
    if (resume)
        cx_list_printf(out, "CLUSTRIX_RESUME=%s", resume);
    cx_list_printf(out, "CLUSTRIX_OUT=%s/" CX_OUT, directory->work);
    cx_list_printf(out, "CLUSTRIX_RESULT=%s/" CX_VALUE, directory->path);
    cx_list_printf(out, "CLUSTRIX_ERROR=%s/" CX_REPORTED_ERROR, directory->path);
    cx_list_printf(out, "CLUSTRIX_DONE=%s", attempt->done.path);
    cx_mark_path(path, directory->path, CX_MARK_STOP);
    cx_list_printf(out, "CLUSTRIX_STOP=%s", path);
    if (directory->spec.keep == CX_KEEP_ALL)
        cx_list_add(out, "CLUSTRIX_KEEP=all");
    else
        cx_list_printf(out, "CLUSTRIX_KEEP=%lld", (long long)directory->spec.keep);
}

static void describe_for_steps(const struct attempt *attempt, const struct cx_list *variables,
                               struct cx_buffer *out)
{
    const struct cx_attempt_dir *directory = &attempt->directory;
    const char *target = directory->spec.target;
    char real[PATH_MAX];
    cx_fields_put_number(out, "job", directory->job);
    /* The other components of a heterogeneous job have ids of their own. */
    for (char **entry = environ; *entry; entry++)
        if (cx_starts_with(*entry, "SLURM_JOB_ID_HET_GROUP_") && strchr(*entry, '='))
            cx_fields_put_number(out, "job", cx_number(strchr(*entry, '=') + 1, UINT32_MAX));
    /* Without links, which a shepherd in a container would follow to the wrong root. */
    cx_fields_put(out, "dir", realpath(directory->work, real) ? real : directory->work);
    cx_fields_put_number(out, "attempt", directory->attempt);
    cx_fields_put_number(out, "signal", directory->spec.signal);
    cx_fields_put(out, "target", target && strcmp(target, "script") != 0 ? target : NULL);
    cx_fields_put_number(out, "kill_wait", cx_fields_number(&attempt->facts, "kill_wait"));
    cx_fields_put_number(out, "unsignalled", attempt->left == LEFT_UNSIGNALLED);
    if (attempt->alert_at != NEVER)
        cx_fields_put_number(out, "alert", cx_wall_ms() + attempt->alert_at - cx_monotonic_ms());
    cx_fields_put_list(out, "variable", variables);
    cx_fields_pack(out);
}

int environment_export(const struct attempt *attempt, const char *resume)
{
    struct cx_list variables = {0};
    struct cx_buffer steps = {0};
    list_variables(attempt, resume, &variables);
    describe_for_steps(attempt, &variables, &steps);
    for (const char *const *name = cx_job_variables; *name; name++)
        unsetenv(*name);
    unsetenv(CX_TASK_VARIABLE);
    int result = variables.failed || steps.failed ? -1 : setenv(CX_STEP_VARIABLE, steps.data, 1);
    for (size_t i = 0; i < variables.count && result == 0; i++) {
        char *equals = strchr(variables.items[i], '=');
        *equals = '\0';
        result = setenv(variables.items[i], equals + 1, 1);
    }
    cx_list_free(&variables);
    cx_buffer_free(&steps);
    return result;
}

/* A token may be used again, for a new directory of the same name. */
static uint32_t choose_seed(const char *dir)
{
    char text[PATH_MAX];
    cx_path(text, "%" PRId64 "%s", cx_made_identify(dir), dir);
    uint64_t print = cx_fingerprint((struct cx_view){text, strlen(text)});
    return (uint32_t)(print ^ print >> 32);
}

static void list_watch_variables(const struct attempt *attempt, struct cx_list *out)
{
    struct cx_buffer preload = {0};
    struct cx_buffer lines = {0};
    cx_launch_preload(getenv("LD_PRELOAD"), &preload);
    cx_list_printf(out, "LD_PRELOAD=%s", cx_buffer_text(&preload));
    cx_list_printf(out, CX_WATCH_DIR_VARIABLE "=%s/" CX_EXITS, attempt->directory.path);
    cx_fields_put_list(&lines, "resumed", &attempt->programs);
    cx_fields_pack(&lines);
    if (lines.size > 0)
        cx_list_printf(out, CX_WATCH_CALLERS_VARIABLE "=%s", lines.data);
    if (attempt->commands[0])
        cx_list_printf(out, CX_WATCH_TABLE_VARIABLE "=%s", attempt->commands);
    if (attempt->script.draws)
        cx_list_printf(out, CX_WATCH_SEED_VARIABLE "=%" PRIu32,
                       choose_seed(attempt->directory.work));
    cx_buffer_free(&lines);
    cx_buffer_free(&preload);
}

void environment_of_script(const struct attempt *attempt, struct cx_list *envp)
{
    struct cx_list ours = {0};
    if (cx_starts_shell(attempt->arguments.items[0]))
        list_watch_variables(attempt, &ours);
    for (size_t i = 0; i < ours.count; i++)
        cx_list_add(envp, ours.items[i]);
    for (char **entry = environ; *entry; entry++)
        if (!cx_fields_have_key_of(&ours, 0, *entry))
            cx_list_add(envp, *entry);
    envp->failed |= ours.failed;
    cx_list_free(&ours);
}
