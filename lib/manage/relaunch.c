#include "manage/relaunch.h"

#include "base/text.h"
#include "follow/notes.h"
#include "format/exports.h"
#include "format/variables.h"
#include "manage/undo.h"
#include "slurm/options.h"
#include "submit/amendments.h"
#include "submit/export_option.h"
#include "submit/revision.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#define SYSTEM(job, ...) cx_report((job)->context, CLUSTRIX_SYSTEM, CX_REASON_SYSTEM, __VA_ARGS__)

struct relaunch {
    struct clustrix_job *job; /* a whole handle, or one task */
    const struct clustrix_request *changes;
    bool has_started; /* any task of the job */
    struct cx_variables saved;
    bool saved_changed;
    struct cx_list new_variables; /* the changes of this retry */
    struct cx_undo undo;
};

/* What one task is submitted with; or, for the index -1, every task that has no amendments. */
struct settings {
    char script[PATH_MAX];
    bool is_own_script;
    struct cx_buffer text;
    struct cx_list options;
    struct cx_list parts;     /* the options of a heterogeneous job's other components */
    struct cx_list variables; /* as changes to this process's environment */
};

static void settings_free(struct settings *settings)
{
    cx_buffer_free(&settings->text);
    cx_list_free(&settings->options);
    cx_list_free(&settings->parts);
    cx_list_free(&settings->variables);
}

/* Returns whether the task has a script of its own. */
static bool find_script(char path[PATH_MAX], const struct cx_submission *submission, int64_t index)
{
    struct cx_list names = {0};
    cx_amendments_get(&submission->ledger->task_scripts, index, &names);
    bool is_own = names.count > 0 && cx_text_is_name(names.items[names.count - 1], NAME_MAX);
    cx_path(path, "%s/%s", submission->path, is_own ? names.items[names.count - 1] : CX_SCRIPT);
    cx_list_free(&names);
    return is_own;
}

static void list_saved_variables(const struct relaunch *relaunch, int64_t index,
                                 struct cx_list *variables)
{
    struct cx_list amended = {0};
    cx_amendments_get(&relaunch->saved.of_tasks, index, &amended);
    cx_revision_apply_variables(variables, &relaunch->saved.common);
    cx_revision_apply_variables(variables, &amended);
    cx_list_free(&amended);
}

static void list_variables(const struct relaunch *relaunch, int64_t index, struct cx_list *changes)
{
    struct cx_list saved = {0};
    list_saved_variables(relaunch, index, &saved);
    cx_revision_restore(&saved, environ, changes);
    for (size_t i = 0; i < relaunch->new_variables.count; i++)
        cx_list_add(changes, relaunch->new_variables.items[i]);
    cx_list_free(&saved);
}

static int gather_settings(const struct relaunch *relaunch, int64_t index,
                           struct settings *settings)
{
    struct clustrix_job *job = relaunch->job;
    const struct cx_ledger *ledger = job->submission->ledger;
    *settings = (struct settings){0};
    settings->is_own_script = find_script(settings->script, job->submission, index);
    if (cx_file_read(settings->script, 0, CX_SCRIPT_LIMIT, &settings->text) < 0)
        return SYSTEM(job, "cannot read %s: %s", settings->script, cx_file_strerror(errno));
    list_variables(relaunch, index, &settings->variables);

    struct cx_list changes = {0};
    cx_amendments_get(&ledger->task_options, index, &changes);
    cx_options_add_words(&changes, &relaunch->changes->options);
    cx_options_add_words(&settings->options, &ledger->spec.options);
    cx_revision_apply_options(&settings->options, &changes, settings->text.data,
                              &settings->variables);
    cx_list_free(&changes);
    cx_options_add_parts(&settings->parts, &ledger->spec.parts, ledger->spec.arguments.count);
    cx_revision_drop_spent(&settings->parts, relaunch->has_started);
    if (settings->options.failed || settings->parts.failed || settings->variables.failed)
        return cx_out_of_memory(job->context);
    return CLUSTRIX_OK;
}

static bool takes_whole_shell(const struct clustrix_request *changes)
{
    const char *value = cx_options_get(&changes->options, "export");
    return value && strcasecmp(value, "ALL") == 0;
}

static int load_variables(struct relaunch *relaunch)
{
    struct clustrix_job *job = relaunch->job;
    bool is_wanted = takes_whole_shell(relaunch->changes);
    if (cx_variables_load(&relaunch->saved, job->submission->path) == 0)
        return CLUSTRIX_OK;
    /* One task must not decide what the others get. */
    if (errno != ENOENT && (!is_wanted || job->index >= 0))
        return SYSTEM(job,
                      "cannot read the first run's variables in %s/" CX_VARIABLES
                      ": %s. To use those of this shell: clustrix retry %s --export=ALL",
                      job->submission->path,
                      errno == EINVAL ? "it is damaged" : cx_file_strerror(errno),
                      job->submission->token);
    if (!is_wanted)
        cx_log(job->context, CLUSTRIX_LOG_WARNING,
               "job %s has no saved variables, so it gets those of this shell.",
               cx_job_name(job).text);
    cx_variables_collect(&relaunch->saved, environ);
    relaunch->saved_changed = true;
    return CLUSTRIX_OK;
}

static int gather_new_variables(struct relaunch *relaunch)
{
    const struct clustrix_request *changes = relaunch->changes;
    struct cx_list saved = {0};
    struct cx_error error;
    list_saved_variables(relaunch, relaunch->job->index, &saved);
    int result = cx_revision_take_exports(&changes->options, &saved, environ,
                                          &relaunch->new_variables, &error);
    cx_list_free(&saved);
    if (result < 0)
        return cx_report(relaunch->job->context, CLUSTRIX_INVALID, CX_REASON_INVALID, "%s",
                         error.message);
    for (size_t i = 0; i < changes->variables.count; i++)
        cx_list_add(&relaunch->new_variables, changes->variables.items[i]);
    return CLUSTRIX_OK;
}

static int revise_variables(struct relaunch *relaunch)
{
    struct clustrix_job *job = relaunch->job;
    struct cx_list lasting = {0};
    char path[PATH_MAX];
    for (size_t i = 0; i < relaunch->new_variables.count; i++)
        if (cx_variable_kind(relaunch->new_variables.items[i]) != CX_VARIABLE_OF_SESSION)
            cx_list_add(&lasting, relaunch->new_variables.items[i]);
    if (job->index < 0)
        cx_revision_apply_variables(&relaunch->saved.common, &lasting);
    cx_amendments_add(&relaunch->saved.of_tasks, job->index, &lasting);
    relaunch->saved_changed |= lasting.count > 0;
    cx_list_free(&lasting);
    if (relaunch->new_variables.failed)
        return cx_out_of_memory(job->context);
    if (!relaunch->saved_changed)
        return CLUSTRIX_OK;
    cx_path(path, "%s/" CX_VARIABLES, job->submission->path);
    if (cx_undo_remember(&relaunch->undo, path) < 0 ||
        cx_variables_store(&relaunch->saved, job->submission->path, CX_FILE_DURABLE) < 0)
        return SYSTEM(job, "cannot write %s: %m", path);
    return CLUSTRIX_OK;
}

/* Appends the variables that the retry sets by name, as NAME=VALUE, or removes, as NAME. */
static void list_named_variables(const struct clustrix_request *changes, struct cx_list *named)
{
    struct cx_list words = {0};
    for (size_t i = 0; i < changes->options.count; i++)
        if (cx_option_is(changes->options.items[i], "export"))
            cx_exports_split(cx_option_value(changes->options.items[i]), &words);
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        if (strchr(word, '='))
            cx_list_add(named, word);
        else if (cx_export_is_name(word) && getenv(word))
            cx_list_printf(named, "%s=%s", word, getenv(word));
    }
    for (size_t i = 0; i < changes->variables.count; i++)
        cx_list_add(named, changes->variables.items[i]);
    named->failed |= words.failed;
    cx_list_free(&words);
}

/* The token then stands for the new values; or for none, if the tasks no longer agree. */
static int revise_token(struct relaunch *relaunch)
{
    struct clustrix_job *job = relaunch->job;
    struct cx_list named = {0};
    struct cx_list exports = {0};
    struct cx_list files = {0};
    char path[PATH_MAX];
    int code = CLUSTRIX_OK;
    list_named_variables(relaunch->changes, &named);
    if (named.count > 0) {
        bool are_noted = cx_exports_load(job->submission->path, &exports, &files) == 0;
        for (size_t i = 0; i < named.count; i++) {
            if (job->index < 0 && are_noted)
                cx_exports_add(&exports, job->submission->token, named.items[i]);
            else
                cx_exports_add_entry(&exports, named.items[i], false);
        }
        exports.failed |= named.failed;
        cx_path(path, "%s/" CX_REQUEST, job->submission->path);
        if (cx_undo_remember(&relaunch->undo, path) < 0 ||
            cx_exports_store(job->submission->path, &exports, &files) < 0)
            code = SYSTEM(job, "cannot write %s: %m", path);
    }
    cx_list_free(&named);
    cx_list_free(&exports);
    cx_list_free(&files);
    return code;
}

/* The old script stays beside the new one, as job.sh.N. */
static int replace_common_script(struct relaunch *relaunch, const char *old, const char *new)
{
    struct cx_submission *submission = relaunch->job->submission;
    char path[PATH_MAX];
    char kept[PATH_MAX];
    cx_path(path, "%s/" CX_SCRIPT, submission->path);
    cx_path(kept, "%s.%zu", path, submission->ledger->count);
    cx_list_free(&submission->ledger->task_scripts);
    if (cx_undo_write(&relaunch->undo, kept, old, 0600) < 0 ||
        cx_undo_write(&relaunch->undo, path, new, 0700) < 0)
        return SYSTEM(relaunch->job, "cannot replace %s: %m", path);
    return CLUSTRIX_OK;
}

static int give_task_script(struct relaunch *relaunch, const char *text)
{
    struct clustrix_job *job = relaunch->job;
    struct cx_ledger *ledger = job->submission->ledger;
    char path[PATH_MAX];
    cx_path(path, "%s/" CX_TASK_SCRIPT "%zu", job->submission->path, ledger->count);
    if (cx_undo_write(&relaunch->undo, path, text, 0700) < 0)
        return SYSTEM(job, "cannot write %s: %m", path);
    struct cx_list name = {0};
    cx_list_add(&name, cx_path_name(path));
    cx_amendments_add(&ledger->task_scripts, job->index, &name);
    cx_list_free(&name);
    return CLUSTRIX_OK;
}

static int revise_script(struct relaunch *relaunch, struct cx_archiving *archiving)
{
    struct clustrix_job *job = relaunch->job;
    if (!relaunch->changes->name)
        return CLUSTRIX_OK;
    const char *new = cx_request_script(relaunch->changes);
    struct cx_buffer old = {0};
    char path[PATH_MAX];
    find_script(path, job->submission, job->index);
    cx_file_read(path, 0, CX_SCRIPT_LIMIT, &old);
    archiving->is_new_script = strcmp(cx_buffer_text(&old), new) != 0;
    int code = job->index < 0 ? replace_common_script(relaunch, cx_buffer_text(&old), new)
                              : give_task_script(relaunch, new);
    cx_buffer_free(&old);
    return code;
}

/* The first task that has started, or NULL. */
static const struct clustrix_job *find_started(const struct clustrix_job *job)
{
    for (size_t i = 0; i < cx_leaf_count(job); i++)
        if (cx_leaf(job, i)->files.attempt >= 0)
            return cx_leaf(job, i);
    return NULL;
}

/* Slurm would otherwise name a job from plain sbatch after the saved script. */
static void recover_name(struct cx_submission *submission)
{
    const struct clustrix_job *started =
        submission->ledger->name ? NULL : find_started(submission->owner);
    cJSON *reported = started ? cx_notes_reported(started, started->files.attempt) : NULL;
    if (cx_json_string(reported, "name"))
        submission->ledger->name = strdup(cx_json_string(reported, "name"));
    cJSON_Delete(reported);
}

/* The ledger of a job from plain sbatch has the words as they were typed. */
static void tidy_options(const struct relaunch *relaunch)
{
    struct cx_spec *spec = &relaunch->job->submission->ledger->spec;
    struct cx_list options = {0};
    cx_options_add_words(&options, &spec->options);
    cx_revision_drop_spent(&options, relaunch->has_started);
    cx_list_free(&spec->options);
    spec->options = options;
}

static void amend_options(const struct relaunch *relaunch)
{
    struct cx_list lasting = {0};
    cx_options_add_words(&lasting, &relaunch->changes->options);
    cx_revision_drop_spent(&lasting, true);
    cx_amendments_add(&relaunch->job->submission->ledger->task_options, relaunch->job->index,
                      &lasting);
    cx_list_free(&lasting);
}

static void swap_texts(char **a, char **b)
{
    char *held = *a;
    *a = *b;
    *b = held;
}

static void swap_lists(struct cx_list *a, struct cx_list *b)
{
    struct cx_list held = *a;
    *a = *b;
    *b = held;
}

/* Makes `spec` the job's, apart from what no retry changes, and leaves the rest of the old in it.
 */
static void adopt_spec(struct cx_ledger *ledger, struct cx_spec *spec)
{
    struct cx_spec old = ledger->spec;
    swap_texts(&spec->token, &old.token);
    swap_texts(&spec->array, &old.array);
    swap_texts(&spec->cluster, &old.cluster);
    swap_lists(&spec->arguments, &old.arguments);
    swap_lists(&spec->parts, &old.parts);
    spec->job = old.job;
    spec->uid = old.uid;
    spec->map = old.map;
    ledger->spec = *spec;
    *spec = old;
}

/* Has sbatch check the changes, and makes those for the whole job the saved options. */
static int revise_options(struct relaunch *relaunch)
{
    struct clustrix_job *job = relaunch->job;
    struct cx_ledger *ledger = job->submission->ledger;
    const char *cwd = relaunch->changes->cwd ? relaunch->changes->cwd : ledger->spec.cwd;
    if (cwd && access(cwd, X_OK) < 0)
        return SYSTEM(job, "cannot enter %s, where job %s was submitted: %m", cwd,
                      cx_job_name(job).text);
    struct settings settings;
    struct cx_spec spec;
    cx_spec_init(&spec);
    tidy_options(relaunch);
    amend_options(relaunch);
    int code = gather_settings(relaunch, job->index, &settings);
    if (code == CLUSTRIX_OK)
        code = cx_sbatch_resolve(job->context, &settings.options, settings.text.data, cwd,
                                 &settings.variables, &spec);
    if (code == CLUSTRIX_OK && spec.array && !ledger->spec.array)
        code = cx_report(job->context, CLUSTRIX_INVALID, CX_REASON_INVALID,
                         "a retry cannot add --array=%s", spec.array);
    if (code == CLUSTRIX_OK && job->index < 0)
        adopt_spec(ledger, &spec);
    cx_spec_free(&spec);
    settings_free(&settings);
    return code;
}

/* Changes the ledger in memory only. */
static int revise_ledger(struct relaunch *relaunch)
{
    struct cx_submission *submission = relaunch->job->submission;
    struct cx_ledger *ledger = submission->ledger;
    char root[PATH_MAX];
    int code = revise_options(relaunch);
    if (code != CLUSTRIX_OK)
        return code;
    if (relaunch->changes->max_running >= 0)
        ledger->max_running = relaunch->changes->max_running;
    else if (ledger->max_running < 0)
        ledger->max_running = cx_indices_throttle(ledger->spec.array);
    recover_name(submission);
    cx_path_parent(root, submission->path);
    free(ledger->spec.dir);
    ledger->spec.dir = strdup(root);
    bool is_whole = ledger->spec.dir && !ledger->spec.options.failed &&
                    !ledger->task_options.failed && !ledger->task_scripts.failed;
    return is_whole ? CLUSTRIX_OK : cx_out_of_memory(relaunch->job->context);
}

/* Submits `tasks`, which all have the settings of the task `index`. */
static int launch_alike(const struct relaunch *relaunch, struct cx_launch *whole, int64_t index,
                        struct cx_indices tasks)
{
    struct settings settings;
    int code = gather_settings(relaunch, index, &settings);
    struct cx_launch part = {.job = whole->job,
                             .wanted = tasks,
                             .text = settings.text.data,
                             .own_script = settings.is_own_script ? settings.script : NULL,
                             .options = &settings.options,
                             .parts = &settings.parts,
                             .variables = &settings.variables,
                             .archiving = whole->archiving};
    if (code == CLUSTRIX_OK)
        code = cx_launch_as_given(&part);
    whole->submitted += part.submitted;
    settings_free(&settings);
    return code;
}

/* The tasks without amendments go together, and each of the others by itself. */
static int launch_all(const struct relaunch *relaunch, struct cx_launch *launch)
{
    const struct cx_ledger *ledger = launch->job->submission->ledger;
    struct cx_indices amended = {0};
    struct cx_indices plain = {0};
    struct cx_indices apart = {0};
    cx_amendments_list_tasks(&ledger->task_options, &amended);
    cx_amendments_list_tasks(&ledger->task_scripts, &amended);
    cx_amendments_list_tasks(&relaunch->saved.of_tasks, &amended);
    for (size_t i = 0; i < launch->wanted.count; i++) {
        int64_t index = launch->wanted.items[i];
        cx_indices_add(cx_indices_has(&amended, index) ? &apart : &plain, index);
    }
    int code = CLUSTRIX_OK;
    if (amended.failed || plain.failed || apart.failed)
        code = cx_out_of_memory(launch->job->context);
    if (code == CLUSTRIX_OK && plain.count > 0)
        code = launch_alike(relaunch, launch, -1, plain);
    for (size_t i = 0; i < apart.count && code == CLUSTRIX_OK; i++)
        code = launch_alike(relaunch, launch, apart.items[i],
                            (struct cx_indices){.items = &apart.items[i], .count = 1});
    cx_indices_free(&amended);
    cx_indices_free(&plain);
    cx_indices_free(&apart);
    return code;
}

static int revise_and_launch(struct relaunch *relaunch, struct cx_launch *launch)
{
    int code = load_variables(relaunch);
    if (code == CLUSTRIX_OK)
        code = gather_new_variables(relaunch);
    if (code == CLUSTRIX_OK)
        code = revise_variables(relaunch);
    if (code == CLUSTRIX_OK)
        code = revise_token(relaunch);
    if (code == CLUSTRIX_OK)
        code = revise_script(relaunch, &launch->archiving);
    if (code == CLUSTRIX_OK)
        code = revise_ledger(relaunch);
    if (code == CLUSTRIX_OK)
        code = launch_all(relaunch, launch);
    return code;
}

/* `before` is the ledger as it was. That a call was repeated is a fact, and stays. */
static void take_back(struct relaunch *relaunch, struct cx_buffer *before)
{
    struct cx_submission *submission = relaunch->job->submission;
    char path[PATH_MAX];
    if (submission->ledger->repeated)
        cx_buffer_puts(before, "repeated=1\n");
    cx_path(path, "%s/" CX_SUBMISSION, submission->path);
    if (!before->failed)
        cx_file_publish(path, before->data, before->size, 0600, CX_FILE_DURABLE);
    submission->ledger_file.st_ino = 0;
    cx_undo_roll_back(&relaunch->undo);
}

int cx_relaunch(struct cx_launch *launch, const struct clustrix_request *changes)
{
    struct cx_submission *submission = launch->job->submission;
    struct relaunch relaunch = {
        .job = launch->job, .changes = changes, .has_started = find_started(submission->owner)};
    struct cx_buffer before = {0};
    cx_ledger_encode(submission->ledger, &before);
    int code = revise_and_launch(&relaunch, launch);
    if (launch->submitted == 0 && !cx_ledger_doubt(submission->ledger))
        take_back(&relaunch, &before);
    cx_buffer_free(&before);
    cx_variables_free(&relaunch.saved);
    cx_list_free(&relaunch.new_variables);
    cx_undo_free(&relaunch.undo);
    return code;
}
