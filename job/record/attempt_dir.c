#include "record/attempt_dir.h"

#include "base/alias.h"
#include "base/directory.h"
#include "format/contents.h"
#include "format/exports.h"
#include "format/fields.h"
#include "format/index.h"
#include "format/record.h"
#include "node/launch.h"
#include "record/old_chunk.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHOOSE_ANOTHER "Choose a directory that compute nodes can write with --clustrix-dir."

enum {
    SCRIPT_LIMIT = 512 << 20
}; /* the most that Slurm can be set to accept */

static int decode_spec(struct cx_spec *spec, const char *packed, struct cx_error *error)
{
    if (!packed || !packed[0])
        return cx_fail(error, "a clustrix option was set, but not through sbatch. Submit the job "
                              "with sbatch --clustrix.");
    struct cx_buffer lines = {0};
    cx_fields_unpack(packed, &lines);
    int result = lines.size > CX_SPEC_LIMIT ? cx_fail(error, "the settings are too long")
                                            : cx_spec_decode(spec, cx_buffer_text(&lines), error);
    cx_buffer_free(&lines);
    if (result == 0 && (!spec->token || !spec->dir || spec->dir[0] != '/'))
        result = cx_fail(error, "the settings name no token, or no absolute directory ");
    return result < 0
               ? cx_fail(error, CX_SPEC_VARIABLE " is not as sbatch sets it: %s", error->message)
               : 0;
}

int cx_attempt_dir_find(struct cx_attempt_dir *directory, const struct cx_list *facts, int attempt,
                        const char *packed_spec, struct cx_error *error)
{
    *directory = (struct cx_attempt_dir){
        .cluster = cx_fields_get(facts, "cluster"),
        .node = cx_fields_get(facts, "node"),
        .slurm_conf = cx_fields_get(facts, "slurm_conf"),
        .job = cx_fields_number(facts, "job"),
        .array_id = cx_fields_number(facts, "array_id"),
        .array_task = cx_fields_number(facts, "array_task"),
        .task = -1,
        .attempt = attempt,
    };
    bool in_array = directory->array_id >= 0;
    snprintf(directory->name, sizeof directory->name,
             in_array ? "%" PRId64 "_%" PRId64 : "%" PRId64,
             in_array ? directory->array_id : directory->job, directory->array_task);
    cx_spec_init(&directory->spec);
    if (decode_spec(&directory->spec, packed_spec, error) < 0)
        return -1;
    if (in_array)
        directory->task =
            directory->array_task + (directory->spec.map > 0 ? directory->spec.map : 0);
    cx_path(directory->submission, "%s/%s", directory->spec.dir, directory->spec.token);
    cx_path(directory->work, in_array ? "%s/%" PRId64 : "%s", directory->submission,
            directory->task);
    return cx_attempt_path(directory->path, directory->work, attempt);
}

static int refuse_directory(const char *path, struct cx_error *error)
{
    return cx_fail(error, "cannot create %s: %m. " CHOOSE_ANOTHER, path);
}

static int make_root(const struct cx_spec *spec, struct cx_error *error)
{
    if (spec->root_seen == 1 && !cx_file_exists(spec->dir)) {
        char parent[PATH_MAX];
        cx_path_parent(parent, spec->dir);
        cx_directory_refresh(parent);
        /* Making it here would hide the results on this node's own disk. */
        if (!cx_file_exists(spec->dir))
            return cx_fail(error, "%s existed at submission but is not visible here: %m. %s",
                           spec->dir, CHOOSE_ANOTHER);
    }
    return cx_directory_make(spec->dir, 0700) < 0 ? refuse_directory(spec->dir, error) : 0;
}

/* Others may be able to write to ROOT, so what is there already has to be our own. */
static int make_private(const struct cx_attempt_dir *directory, const char *path,
                        int (*check_contents)(const char *, struct cx_error *),
                        struct cx_error *error)
{
    struct stat status;
    if (mkdir(path, 0700) == 0)
        return 0;
    if (errno != EEXIST || lstat(path, &status) < 0)
        return refuse_directory(path, error);
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        return cx_fail(error, "%s is a link, a file or another user's directory. Remove it.", path);
    if (check_contents(path, error) == 0)
        return 0;
    /* A job that has damaged its own directory still goes on in it. */
    return cx_attempt_dir_owner(directory) == directory->job ? 0 : -1;
}

static int keep_script(const struct cx_attempt_dir *directory, const char *script)
{
    char kept[PATH_MAX];
    char copy[PATH_MAX];
    cx_path(kept, "%s/" CX_SCRIPT, directory->submission);
    cx_path(copy, "%s/" CX_SCRIPT, directory->work);
    if (!cx_file_exists(kept)) {
        struct cx_buffer text = {0};
        int result = cx_file_read(script, 0, SCRIPT_LIMIT, &text);
        if (result == 0)
            result = cx_file_publish(kept, text.data, text.size, 0700, CX_FILE_ONCE);
        cx_buffer_free(&text);
        if (result < 0 && errno != EEXIST)
            return -1;
    }
    if (directory->task >= 0 && cx_alias_make(kept, "../" CX_SCRIPT, copy) < 0 && errno != EEXIST)
        return -1;
    return 0;
}

static int64_t submitted_id(const struct cx_attempt_dir *directory)
{
    return directory->array_id >= 0 ? directory->array_id : directory->job;
}

/* sbatch sets this variable for --export, and the job has the values that it took. */
static int keep_exports(const struct cx_attempt_dir *directory)
{
    const char *option = getenv("SLURM_EXPORT_ENV");
    if (!option)
        return 0;
    struct cx_list exports = {0};
    cx_exports_add_option(&exports, directory->spec.token, option, environ);
    int result = cx_exports_store(directory->submission, &exports, NULL);
    cx_list_free(&exports);
    return result;
}

static int keep_submission(struct cx_attempt_dir *directory, char *const arguments[])
{
    char path[PATH_MAX];
    cx_path(path, "%s/" CX_SUBMISSION, directory->submission);
    if (cx_file_exists(path))
        return 0;
    struct cx_spec *spec = &directory->spec;
    bool in_job = arguments != NULL; /* the notary has neither those nor the job's variables */
    cx_list_free(&spec->arguments);
    for (; arguments && *arguments; arguments++)
        cx_list_add(&spec->arguments, *arguments);
    free(spec->cluster);
    spec->cluster = strdup(directory->cluster);
    spec->job = submitted_id(directory);
    spec->uid = geteuid();
    if (cx_spec_store(spec, directory->submission, CX_FILE_ONCE | CX_FILE_DURABLE) < 0)
        return errno == EEXIST ? 0 : -1;
    return in_job ? keep_exports(directory) : 0;
}

int cx_attempt_dir_prepare(struct cx_attempt_dir *directory, const char *script,
                           char *const arguments[], struct cx_error *error)
{
    static const char *const parts[] = {CX_ATTEMPTS, CX_CHECKPOINTS, CX_OUT};
    if (make_root(&directory->spec, error) < 0 ||
        make_private(directory, directory->submission, cx_contents_check_submission, error) < 0)
        return -1;
    /* This comes first, since it tells the other tasks of an array that the rest is ours. */
    if (keep_submission(directory, arguments) < 0)
        return cx_fail(error, "cannot write to %s: %m. " CHOOSE_ANOTHER, directory->submission);
    if (directory->task >= 0 &&
        make_private(directory, directory->work, cx_contents_check_task, error) < 0)
        return -1;
    for (size_t i = 0; i < CX_COUNT(parts); i++) {
        char path[PATH_MAX];
        cx_path(path, "%s/%s", directory->work, parts[i]);
        if (cx_directory_make(path, 0700) < 0)
            return refuse_directory(path, error);
    }
    if (directory->spec.map >= 0 && old_chunk_set_aside(directory->submission, directory->work) < 0)
        return cx_fail(error, "cannot set aside the checkpoints that calls have shared in %s: %m",
                       directory->work);
    if (script && keep_script(directory, script) < 0)
        return cx_fail(error, "cannot write to %s: %m. " CHOOSE_ANOTHER, directory->submission);
    return 0;
}

int cx_attempt_dir_index(const struct cx_attempt_dir *directory)
{
    char home[PATH_MAX];
    if (cx_index_home(home) < 0 ||
        cx_index_add(home, directory->cluster, submitted_id(directory), directory->submission) < 0)
        return -1;
    cx_index_add_task(home, directory->cluster, submitted_id(directory),
                      directory->job); /* a convenience */
    return 0;
}

cJSON *cx_attempt_dir_read(const struct cx_attempt_dir *directory, int attempt, const char *name)
{
    char parent[PATH_MAX];
    char path[PATH_MAX];
    cx_attempt_path(parent, directory->work, attempt);
    cx_path(path, "%s/%s", parent, name);
    return cx_json_read(path, strcmp(name, CX_RECORD) == 0 ? CX_RECORD_LIMIT : CX_NOTE_LIMIT, NULL);
}

int64_t cx_attempt_dir_owner(const struct cx_attempt_dir *directory)
{
    int attempt = cx_attempt_latest(directory->work);
    if (attempt < 0)
        return -1;
    cJSON *note = cx_attempt_dir_read(directory, attempt, CX_START_NOTE);
    cJSON *record = note ? NULL : cx_attempt_dir_read(directory, attempt, CX_RECORD);
    int64_t owner = note ? cx_json_number(note, "job") : cx_json_number(record, "job.id");
    cJSON_Delete(note);
    cJSON_Delete(record);
    return owner;
}

bool cx_attempt_dir_is_fenced(const struct cx_attempt_dir *directory)
{
    return cx_attempt_latest(directory->work) > directory->attempt;
}

cJSON *cx_attempt_dir_start_note(const struct cx_attempt_dir *directory, int64_t started)
{
    cJSON *note = cJSON_CreateObject();
    cx_json_put_number(note, "format", CX_SPEC_FORMAT); /* first: see CX_START_NOTE_OPENING */
    cx_json_put_number(note, "job", directory->job);
    cx_json_put_text(note, "node", directory->node);
    cx_json_put_number(note, "started", started);
    return note;
}

int cx_note_write(const char *parent, const char *name, const cJSON *note)
{
    char path[PATH_MAX];
    struct cx_buffer text = {0};
    cx_path(path, "%s/%s", parent, name);
    cx_json_print(note, false, &text);
    errno = ENOMEM;
    int result = text.failed ? -1 : cx_file_publish(path, text.data, text.size, 0600, 0);
    cx_buffer_free(&text);
    return result;
}

/* Renaming onto a directory that holds anything fails, so of two jobs only one gets through. */
static int appear(const struct cx_attempt_dir *directory, const cJSON *start_note)
{
    char draft[PATH_MAX];
    if (cx_path_temporary(draft, directory->path) < 0 || mkdir(draft, 0700) < 0)
        return -1;
    if (cx_note_write(draft, CX_START_NOTE, start_note) == 0 &&
        (rename(draft, directory->path) == 0 ||
         (errno == ENOENT && cx_file_exists(directory->path))))
        return 0;
    int failure = errno;
    cx_tree_remove(draft);
    errno = failure;
    return -1;
}

int cx_attempt_dir_claim(const struct cx_attempt_dir *directory, const cJSON *start_note,
                         struct cx_error *error)
{
    int64_t owner = cx_attempt_dir_owner(directory);
    bool taken = (owner >= 0 && owner != directory->job) || cx_attempt_dir_is_fenced(directory);
    if (!taken && appear(directory, start_note) == 0 && cx_workdir_withdraw(directory->work) == 0)
        return 0;
    if (!taken && errno != EEXIST && errno != ENOTEMPTY)
        return cx_fail(error, "cannot write to %s: %m. " CHOOSE_ANOTHER, directory->work);
    return cx_fail(error,
                   "%s is already in use by job %" PRId64 ", and a token runs only once. To run it "
                   "again: clustrix retry %s",
                   directory->work, cx_attempt_dir_owner(directory), directory->spec.token);
}
