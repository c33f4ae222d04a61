#include "batch/attempt.h"

#include "base/number.h"
#include "base/text.h"
#include "format/checkpoint.h"
#include "format/fields.h"
#include "format/inputs.h"
#include "format/marks.h"
#include "format/stage.h"
#include "node/launch.h"
#include "node/pattern.h"
#include "node/say.h"
#include "save/done_owner.h"
#include "save/own_names.h"

#include <errno.h>
#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static _Noreturn void refuse(const struct attempt *attempt, bool claimed, const char *why)
{
    cx_say("cannot start job %s on node %s: %s", attempt->directory.name, attempt->directory.node,
           why);
    if (claimed) {
        cx_json_put_text(attempt->end_note, "ending", cx_ending_name(CX_ENDING_SETUP_FAILED));
        cx_json_put_text(attempt->end_note, "problem", why);
        notes_write_end(attempt);
    }
    _exit(EXIT_FAILURE);
}

static void find_place(struct attempt *attempt)
{
    const char *launch = getenv(CX_LAUNCH_VARIABLE);
    struct cx_list *facts = &attempt->facts;
    if (!launch || cx_fields_parse_packed(launch, facts) < 0 ||
        !cx_fields_get(facts, "script_path") || !cx_fields_get(facts, "cluster") ||
        !cx_fields_get(facts, "node")) {
        cx_say("clustrix-shepherd is run by the clustrix plugin of Slurm.");
        _exit(EXIT_FAILURE);
    }
    struct cx_error error;
    int64_t restarts = cx_number(getenv("SLURM_RESTART_COUNT"), CX_MAX_ATTEMPT);
    if (cx_attempt_dir_find(&attempt->directory, facts, restarts < 0 ? 0 : (int)restarts,
                            getenv(CX_SPEC_VARIABLE), &error) < 0)
        refuse(attempt, false, error.message);
    unsetenv(CX_LAUNCH_VARIABLE);
    unsetenv(CX_SPEC_VARIABLE);
}

/* Slurm can run a job again that has succeeded: after a late requeue, or a node's failure. */
static bool has_succeeded(const struct cx_attempt_dir *directory)
{
    if (directory->attempt == 0 || !cx_workdir_may_have_result(directory->work))
        return false;
    struct cx_keyring ring = {0};
    struct cx_record record;
    struct cx_error error;
    struct cx_identity self = {directory->spec.token, directory->cluster, directory->task,
                               directory->job, getuid()};
    char result[PATH_MAX];
    cx_path(result, "%s/" CX_RESULT, directory->work);
    cx_keyring_add_directory(&ring, CX_TRUSTED_DIR, NULL);
    enum cx_trust trust = cx_record_open_deciding(&record, directory->work, &ring, &self, &error);
    bool succeeded = trust == CX_TRUSTED && record.outcome == CX_OUTCOME_SUCCESS;
    if (succeeded)
        cx_say("attempt %d of job %s has nothing to do: attempt %d succeeded.", directory->attempt,
               directory->name, (int)record.statement.attempt);
    else if (trust != CX_TRUSTED && cx_file_exists(result))
        cx_say("%s.", error.message);
    cx_record_free(&record);
    cx_keyring_free(&ring);
    return succeeded;
}

static void expand_all(const struct cx_list *patterns, const struct cx_pattern_values *values,
                       struct cx_list *paths)
{
    for (size_t i = 0; i < patterns->count; i++)
        cx_list_adopt(paths, cx_pattern_expand(patterns->items[i], values));
}

/* The directory's own name is no part of a glob. */
static char *escape_for_glob(const char *text)
{
    struct cx_buffer out = {0};
    for (; text && *text; text++)
        cx_buffer_printf(&out, strchr("*?[\\", *text) ? "\\%c" : "%c", *text);
    return text ? cx_buffer_take(&out) : NULL;
}

static int expand_paths(struct attempt *attempt, struct cx_error *error)
{
    const struct cx_attempt_dir *directory = &attempt->directory;
    char *cwd = getcwd(NULL, 0);
    char *escaped = escape_for_glob(cwd);
    struct cx_pattern_values values = {cwd, directory->job, directory->array_id,
                                       directory->array_task};
    expand_all(&directory->spec.outputs, &values, &attempt->outputs);
    char *done = directory->spec.done ? cx_pattern_expand(directory->spec.done, &values) : NULL;
    if (done)
        cx_path(attempt->done.path, "%s", done);
    else if (!directory->spec.done)
        cx_mark_path(attempt->done.path, directory->path, CX_MARK_DONE);
    values.cwd = escaped;
    expand_all(&directory->spec.checkpoints, &values, &attempt->globs);
    free(done);
    free(escaped);
    free(cwd);
    if (attempt->outputs.failed || attempt->globs.failed || !attempt->done.path[0])
        return cx_fail(error, "cannot make absolute paths of those given to --clustrix flags: %m");
    return 0;
}

/* Work that goes on does not write again what it has put into its outputs. */
static int take_over_names(const struct attempt *attempt, struct cx_error *error)
{
    const struct cx_attempt_dir *directory = &attempt->directory;
    const struct cx_spec *spec = &directory->spec;
    bool may_go_on = attempt->progress.any || spec->checkpoints.count > 0;
    if (!may_go_on)
        return 0;
    char cwd[PATH_MAX];
    char *escaped = escape_for_glob(getcwd(cwd, sizeof cwd));
    struct cx_pattern_values values = {escaped, directory->job, directory->array_id,
                                       directory->array_task};
    int result = own_names_take_over(directory, &spec->checkpoints, &values, error);
    if (result == 0)
        result = own_names_take_over(directory, &spec->outputs, &values, error);
    free(escaped);
    return result;
}

/* These act on files outside the attempt's directory, so they come after the claim. */
static int take_over_files(const struct attempt *attempt, struct cx_error *error)
{
    if (take_over_names(attempt, error) < 0)
        return -1;
    return done_owner_begin(&attempt->directory, attempt->done.path, error);
}

static int gather_arguments(struct attempt *attempt, char **given, struct cx_buffer *input,
                            struct cx_error *error)
{
    const struct cx_attempt_dir *directory = &attempt->directory;
    cx_list_add(&attempt->arguments, cx_fields_get(&attempt->facts, "script_path"));
    if (directory->spec.map >= 0) {
        if (cx_inputs_line(directory->submission, directory->task, input) < 0)
            return cx_fail(error, "cannot read line %" PRId64 " of %s/" CX_INPUTS ": %m",
                           directory->task, directory->submission);
        cx_list_add(&attempt->arguments, cx_buffer_text(input));
    }
    for (; *given; given++)
        cx_list_add(&attempt->arguments, *given);
    return attempt->arguments.failed ? cx_fail(error, "out of memory") : 0;
}

static void tell_of_torn(const struct cx_attempt_dir *directory, const struct cx_checkpoints *list,
                         size_t index)
{
    const struct cx_checkpoint *torn = &list->items[index];
    int64_t unused = 1;
    for (size_t i = 0; i < index; i++)
        if (list->items[i].job == torn->job && list->items[i].attempt == torn->attempt &&
            list->items[i].number >= unused)
            unused = list->items[i].number + 1;
    char path[PATH_MAX];
    struct cx_buffer quoted = {0};
    cx_path(path, "%s/" CX_CHECKPOINTS "/%s", directory->work, torn->name);
    cx_text_quote(&quoted, path);
    cx_say(
        "passing over %s: its attempt did not end in order, so it may be torn. To use it anyway: "
        "mv %s{,.%" PRId64 "}",
        torn->name, cx_buffer_text(&quoted), unused);
    cx_buffer_free(&quoted);
}

static void tell_of_resume(const struct cx_attempt_dir *directory,
                           const struct cx_checkpoints *list, const char *resume)
{
    const struct cx_checkpoint *newest = cx_checkpoints_newest(list, NULL);
    for (size_t i = newest ? (size_t)(newest - list->items) + 1 : 0; i < list->count; i++)
        if (!list->items[i].is_empty)
            tell_of_torn(directory, list, i);
    if (resume &&
        cx_starts_with(cx_path_name(resume), CX_CHECKPOINT_STEM)) /* a stage tells of its own */
        cx_say("resuming from %s", resume);
    else if (!newest && directory->attempt > 0 && directory->spec.checkpoints.count == 0)
        cx_say("there is no whole checkpoint in the work directory to resume from.");
}

static void read_script(struct attempt *attempt)
{
    struct cx_buffer text = {0};
    cx_file_read(attempt->arguments.items[0], 0, 4 << 20, &text);
    attempt->script = script_read(cx_buffer_text(&text), (int)attempt->directory.spec.signal);
    cx_buffer_free(&text);
}

/* A fault in the user's settings is reported only after the claim, so that it gets a record. */
static void claim(struct attempt *attempt, char **arguments)
{
    struct cx_attempt_dir *directory = &attempt->directory;
    struct cx_error fault = {""};
    struct cx_error error;
    struct cx_buffer input = {0};
    struct cx_checkpoints list = {0};
    char path[PATH_MAX];
    if (cx_fields_get(&attempt->facts, "error"))
        cx_fail(&fault, "%s", cx_fields_get(&attempt->facts, "error"));
    else if (expand_paths(attempt, &fault) == 0 &&
             first_run_restore_shape(directory, &fault) == 0 &&
             gather_arguments(attempt, arguments, &input, &fault) == 0 &&
             cx_checkpoints_list(directory->work, directory->job, &list) < 0)
        cx_fail(&fault, "cannot list %s/" CX_CHECKPOINTS ": %m", directory->work);
    const struct cx_checkpoint *newest = cx_resume_choose(
        directory->work, &list,
        &(struct cx_checkpoint){.job = directory->job, .attempt = directory->attempt});
    cx_path(path, "%s/" CX_CHECKPOINTS "/%s", directory->work, newest ? newest->name : "");
    const char *resume = newest ? path : NULL;
    attempt->progress = progress_measure(directory, &attempt->globs);

    const struct cx_checkpoint *resumed = cx_resume_of_job(directory->work, &list, newest);
    cJSON *note = notes_start(attempt, resumed ? resumed->name : NULL, input.data);
    cx_json_put_number(note, "array_id", directory->array_id);
    inherit_plan(attempt, note);
    if (cx_attempt_dir_claim(directory, note, &error) < 0)
        refuse(attempt, false, error.message);
    if (cx_attempt_dir_index(directory) < 0)
        cx_say("warning: cannot enter the job in ~/.clustrix/index: %m. Name it by its directory.");
    cx_say("attempt %d of job %s starts on %s, with the work directory %s", directory->attempt,
           directory->name, directory->node, directory->work);
    if (first_run_save_variables(directory, attempt->umask, &error) < 0)
        refuse(attempt, true, error.message);
    if (fault.message[0] || take_over_files(attempt, &fault) < 0)
        refuse(attempt, true, fault.message);
    if (environment_export(attempt, resume) < 0)
        refuse(attempt, true, "cannot set the job's variables");
    inherit_take_over(attempt, note);
    if (attempt->left < LEFT_HASHING)
        tell_of_resume(directory, &list, resume);
    cJSON_Delete(note);
    cx_checkpoints_free(&list);
    cx_buffer_free(&input);
}

static void learn_limit(struct attempt *attempt)
{
    const struct controller_view *view = &attempt->controller.questions.view;
    attempt->controller = (struct controller){.children = &attempt->children,
                                              .job = attempt->directory.job,
                                              .attempt = attempt->directory.attempt};
    controller_begin(&attempt->controller, &attempt->facts, &attempt->directory.spec);
    attempt->alert_at = schedule_make(view->end_at, view->lead_ms, NEVER).warn_at;
}

void attempt_set_up(struct attempt *attempt, char **arguments)
{
    struct cx_error error;
    find_place(attempt);
    attempt->end_note = cJSON_CreateObject();
    if (sodium_init() < 0)
        refuse(attempt, false, "cannot initialise libsodium");
    if (cx_attempt_dir_prepare(&attempt->directory, cx_fields_get(&attempt->facts, "script_path"),
                               arguments, &error) < 0)
        refuse(attempt, false, error.message);
    cx_spec_apply_defaults(&attempt->directory.spec);
    if (has_succeeded(&attempt->directory))
        _exit(EXIT_SUCCESS);
    learn_limit(attempt);
    claim(attempt, arguments);
    read_script(attempt);
}
