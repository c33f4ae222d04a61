#include "save/done_owner.h"

#include "base/alias.h"
#include "base/directory.h"
#include "base/number.h"
#include "format/digest.h"
#include "format/ending.h"
#include "format/index.h"
#include "format/marks.h"
#include "node/answer.h"
#include "node/helper.h"
#include "node/launch.h"
#include "node/pattern.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    QUERY_MS = 20000
};

enum done_naming done_owner_judge_name(const char *pattern, int64_t tasks, int64_t offset)
{
    bool has_array = cx_pattern_has(pattern, 'A');
    bool has_index = cx_pattern_has(pattern, 'a');
    if (cx_pattern_has(pattern, 'j'))
        return DONE_NAME_UNIQUE;
    if (tasks > 1 && !has_index)
        return DONE_NAME_SHARED;
    if (has_array)
        return DONE_NAME_UNIQUE;
    /* The indices start again in each array of a map. */
    return offset > 0 ? DONE_NAME_SHARED : DONE_NAME_REUSABLE;
}

static enum done_naming judge_name(const struct cx_attempt_dir *directory)
{
    int64_t tasks = 1;
    if (directory->array_id >= 0)
        tasks = cx_number(getenv("SLURM_ARRAY_TASK_COUNT"), INT32_MAX);
    return done_owner_judge_name(directory->spec.done, tasks, directory->spec.map);
}

static bool exists(const char *path)
{
    char parent[PATH_MAX];
    cx_path_parent(parent, path);
    cx_directory_refresh(parent);
    return cx_file_exists(path);
}

/* An attempt that died with its node has left no note, and may well have made the file. */
static bool may_be_of_last_attempt(const struct cx_attempt_dir *directory)
{
    int last = cx_attempt_before(directory->work, directory->attempt);
    if (last < 0)
        return false;
    cJSON *note = cx_attempt_dir_read(directory, last, CX_END_NOTE);
    bool is_denied = cx_json_is_true(note, "done_missing") ||
                     cx_json_equals(note, "ending", cx_ending_name(CX_ENDING_SETUP_FAILED));
    cJSON_Delete(note);
    return !is_denied;
}

/* While an attempt runs, a link with this name holds its job's id. */
static int find_claim(char claim[PATH_MAX], const struct cx_attempt_dir *directory,
                      const char *path)
{
    char home[PATH_MAX];
    char parent[PATH_MAX];
    char real[PATH_MAX];
    char key[PATH_MAX];
    if (judge_name(directory) != DONE_NAME_REUSABLE || cx_index_home(home) < 0)
        return -1;
    cx_path_parent(parent, path);
    cx_path(key, "%s %s/%s", directory->cluster, realpath(parent, real) ? real : parent,
            cx_path_name(path));
    struct cx_digest digest = cx_digest(key, strlen(key));
    return cx_path(claim, "%s/" CX_DONE_CLAIMS "/%.32s", home, cx_digest_hex(&digest).text);
}

static int64_t read_claim(const char *claim)
{
    char id[PATH_MAX];
    return cx_pointer_read(id, claim) < 0 ? -1 : cx_number(id, UINT32_MAX);
}

/* A controller that does not answer has not said that the job is gone. */
static bool may_be_running(const struct cx_attempt_dir *directory, int64_t job)
{
    struct cx_helper rpc;
    struct cx_buffer said = {0};
    if (cx_rpc_start(&rpc, directory->slurm_conf, "query", job, NULL) == 0)
        cx_helper_finish(&rpc, QUERY_MS, &said);
    enum cx_slurm_state state = cx_answer_parse(cx_buffer_text(&said), CX_MAX_ATTEMPT).state;
    cx_buffer_free(&said);
    return state == CX_SLURM_RUNNING || state == CX_SLURM_UNREACHABLE;
}

/* A script that has submitted itself may still be saving when its successor starts. */
static bool has_handed_over(const struct cx_attempt_dir *directory, int64_t job)
{
    char home[PATH_MAX];
    char submission[PATH_MAX];
    char attempt[PATH_MAX];
    if (cx_index_home(home) < 0 || cx_index_find(submission, home, directory->cluster, job) < 0)
        return false;
    cx_attempt_path(attempt, submission, cx_attempt_latest(submission));
    return cx_marks_successor(cx_marks_read(attempt)) != CX_SUCCESSOR_NONE;
}

/* Returns the id of another job that has the path, or else -1. A home that cannot be written is no
 * reason to stop. */
static int64_t take_claim(const struct cx_attempt_dir *directory, const char *path)
{
    char claim[PATH_MAX];
    char parent[PATH_MAX];
    char id[24];
    if (find_claim(claim, directory, path) < 0)
        return -1;
    cx_path_parent(parent, claim);
    cx_directory_make(parent, 0700);
    snprintf(id, sizeof id, "%" PRId64, directory->job);
    for (int tries = 0; tries < 3 && cx_pointer_make(id, claim) < 0 && errno == EEXIST; tries++) {
        int64_t holder = read_claim(claim);
        if (holder == directory->job)
            break;
        if (holder >= 0 && !has_handed_over(directory, holder) && may_be_running(directory, holder))
            return holder;
        if (read_claim(claim) == holder)
            unlink(claim);
    }
    return -1;
}

static void release_claim(const struct cx_attempt_dir *directory, const char *path)
{
    char claim[PATH_MAX];
    if (find_claim(claim, directory, path) == 0 && read_claim(claim) == directory->job)
        unlink(claim);
}

int done_owner_begin(const struct cx_attempt_dir *directory, const char *path,
                     struct cx_error *error)
{
    if (!directory->spec.done)
        return 0;
    if (judge_name(directory) == DONE_NAME_SHARED)
        return cx_fail(error,
                       "%s, given to --clustrix-done, is the same file for other tasks, so the "
                       "first to finish would speak for all. Put %%j into its name.",
                       path);
    int64_t holder = take_claim(directory, path);
    if (holder >= 0)
        return cx_fail(error,
                       "%s, given to --clustrix-done, is the same file for job %" PRId64
                       ", so the first to finish would speak for both. Put %%j into its name.",
                       path, holder);
    if (!exists(path) || may_be_of_last_attempt(directory))
        return 0;
    release_claim(directory, path);
    return cx_fail(error,
                   "%s, given to --clustrix-done, exists already, so unfinished work would "
                   "pass for finished. Remove it, or put %%j into its name.",
                   path);
}

void done_owner_end(const struct cx_attempt_dir *directory, const char *path, cJSON *end_note)
{
    if (!directory->spec.done)
        return;
    cx_json_put_bool(end_note, "done_missing", !exists(path));
    release_claim(directory, path);
}
