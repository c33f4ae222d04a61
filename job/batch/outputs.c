/* Checking and hashing the outputs of a script that has finished. */
#include "batch/attempt.h"

#include "base/directory.h"
#include "format/outputs.h"
#include "node/say.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    SMALL_VALUE = 16 << 20
};

static int check_named_outputs(struct attempt *attempt)
{
    for (size_t i = 0; i < attempt->outputs.count; i++) {
        char parent[PATH_MAX];
        struct stat status;
        const char *path = attempt->outputs.items[i];
        cx_path_parent(parent, path);
        cx_directory_refresh(parent);
        if (stat(path, &status) < 0)
            return cx_fail(&attempt->problem,
                           "The script exited 0, but its output %s is missing: %m. Write it, or "
                           "leave that --clustrix-output out.",
                           path);
    }
    return 0;
}

static bool has_little_to_hash(const struct attempt *attempt)
{
    char path[PATH_MAX];
    struct stat value = {0};
    struct cx_list names = {0};
    cx_path(path, "%s/" CX_VALUE, attempt->directory.path);
    lstat(path, &value);
    cx_path(path, "%s/" CX_OUT, attempt->directory.work);
    cx_directory_list(path, &names);
    bool little = attempt->outputs.count == 0 && names.count == 0 && value.st_size < SMALL_VALUE;
    cx_list_free(&names);
    return little;
}

/* Returns what is to be added to the end note, which may be a "problem". */
static cJSON *list_outputs(const struct attempt *attempt)
{
    const struct cx_attempt_dir *directory = &attempt->directory;
    struct cx_error error;
    cJSON *listing = cJSON_CreateObject();
    if (cx_outputs_list(listing, directory->work, directory->attempt, &attempt->outputs, &error) ==
        0)
        return listing;
    cJSON_Delete(listing);
    listing = cJSON_CreateObject();
    cx_json_printf(listing, "problem", "The script exited 0, but %s.", error.message);
    return listing;
}

static enum outputs take_listing(struct attempt *attempt, cJSON *listing)
{
    const char *problem = cx_json_string(listing, "problem");
    const cJSON *warning = NULL;
    bool is_whole = cJSON_IsArray(cx_json_get(listing, "outputs"));
    if (!is_whole)
        cx_fail(&attempt->problem, "%s",
                problem ? problem : "The script exited 0, but its outputs could not be listed.");
    cJSON_ArrayForEach (warning, cx_json_get(listing, "warnings"))
        cx_say("warning: %s", cJSON_GetStringValue(warning));
    while (is_whole && listing->child) {
        cJSON *item = cJSON_DetachItemViaPointer(listing, listing->child);
        cx_json_put(attempt->end_note, item->string, item);
    }
    cJSON_Delete(listing);
    return is_whole ? OUTPUTS_LISTED : OUTPUTS_UNFIT;
}

static _Noreturn void hash_in_helper(const struct attempt *attempt)
{
    struct cx_buffer text = {0};
    cx_json_print(list_outputs(attempt), false, &text);
    _exit(text.failed || cx_fd_write(attempt->hashed, text.data, text.size) < 0);
}

static void add_real_path(struct cx_list *paths, const char *path)
{
    char real[PATH_MAX];
    cx_list_add(paths, realpath(path, real) ? real : path);
}

void outputs_list_paths(const struct attempt *attempt, struct cx_list *paths)
{
    char path[PATH_MAX];
    cx_list_printf(paths, "%s/" CX_VALUE,
                   realpath(attempt->directory.path, path) ? path : attempt->directory.path);
    cx_path(path, "%s/" CX_OUT, attempt->directory.work);
    add_real_path(paths, path);
    for (size_t i = 0; i < attempt->outputs.count; i++)
        add_real_path(paths, attempt->outputs.items[i]);
}

void outputs_begin_hashing(struct attempt *attempt)
{
    if (check_named_outputs(attempt) < 0) {
        attempt->outputs_state = OUTPUTS_UNFIT;
        return;
    }
    replaced_mark_outputs(attempt);
    attempt->hashed = has_little_to_hash(attempt) ? -1 : cx_memory_file("", 0);
    pid_t hasher = attempt->hashed < 0 ? -1 : children_fork(&attempt->children, HELPER_HASHER);
    if (hasher == 0)
        hash_in_helper(attempt);
    if (hasher < 0)
        attempt->outputs_state = take_listing(attempt, list_outputs(attempt));
}

enum outputs outputs_look(struct attempt *attempt)
{
    bool has_just_ended = attempt->batch.phase == BATCH_HASHING &&
                          attempt->outputs_state == OUTPUTS_UNKNOWN &&
                          !attempt->children.helpers[HELPER_HASHER];
    if (has_just_ended) {
        struct cx_buffer text = {0};
        if (lseek(attempt->hashed, 0, SEEK_SET) == 0)
            cx_fd_read(attempt->hashed, CX_NOTE_LIMIT, &text);
        cJSON *listing = cx_json_parse(cx_buffer_text(&text), text.size, NULL);
        attempt->outputs_state = take_listing(attempt, listing);
        cx_buffer_free(&text);
    }
    return attempt->outputs_state;
}
