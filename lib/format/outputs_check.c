#include "format/outputs.h"

#include "format/digest.h"
#include "format/workdir.h"

#include <errno.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    BATCH = 512,
    LINE_LIMIT = 16 * PATH_MAX + 1024
};

static enum cx_outputs_state judge(const char *what, const cJSON *entry,
                                   const struct cx_file_digest *file, struct cx_error *error)
{
    if (!file->error && file->size == cx_json_number(entry, "size") &&
        cx_json_equals(entry, "blake2b", cx_digest_hex(&file->digest).text))
        return CX_OUTPUTS_MATCH;
    switch (file->error) {
    case ENOENT:
    case ENOTDIR:
        cx_fail(error, "the %s %s is missing", what, file->path);
        return CX_OUTPUTS_DIFFER;
    case 0:
    case EFBIG:
    case EINVAL:
    case EISDIR:
    case ELOOP:
        cx_fail(error, "the %s %s has changed since the job ended", what, file->path);
        return CX_OUTPUTS_DIFFER;
    default:
        cx_fail(error, "cannot read the %s %s: %s", what, file->path, strerror(file->error));
        return CX_OUTPUTS_UNREADABLE;
    }
}

static enum cx_outputs_state judge_link(const char *path, const cJSON *entry,
                                        struct cx_error *error)
{
    char target[PATH_MAX];
    ssize_t size = readlink(path, target, sizeof target - 1);
    struct cx_file_digest file = {.path = path, .error = size < 0 ? errno : ELOOP};
    target[size < 0 ? 0 : size] = '\0';
    char *expected = cx_json_name(entry, "link");
    bool same = expected && size >= 0 && strcmp(expected, target) == 0;
    free(expected);
    return same ? CX_OUTPUTS_MATCH : judge("output", entry, &file, error);
}

/* Checks up to BATCH entries from *next on, and moves past them. */
static enum cx_outputs_state check_batch(const cJSON **next, const char *dir,
                                         struct cx_error *error)
{
    const cJSON *first = *next;
    struct cx_list paths = {0};
    struct cx_file_digest *files = calloc(BATCH, sizeof *files);
    for (; files && *next && paths.count < BATCH && !paths.failed; *next = (*next)->next) {
        size_t slot = paths.count;
        char *name = cx_json_name(*next, "path");
        bool absolute = name && name[0] == '/';
        cx_list_printf(&paths, "%s%s%s", absolute ? "" : dir, absolute ? "" : "/",
                       name ? name : "");
        free(name);
        if (!paths.failed && !cx_json_get(*next, "link"))
            files[slot] = (struct cx_file_digest){.path = paths.items[slot],
                                                  .limit = cx_json_number(*next, "size")};
    }
    enum cx_outputs_state judged = CX_OUTPUTS_MATCH;
    if (files && !paths.failed) {
        cx_digest_files(files, paths.count);
        for (size_t i = 0; first && i < paths.count && judged == CX_OUTPUTS_MATCH;
             i++, first = first->next)
            judged = files[i].path ? judge("output", first, &files[i], error)
                                   : judge_link(paths.items[i], first, error);
    } else {
        cx_fail(error, "out of memory");
        judged = CX_OUTPUTS_UNREADABLE;
    }
    cx_list_free(&paths);
    free(files);
    return judged;
}

static enum cx_outputs_state check_entries(const cJSON *entries, const char *dir,
                                           struct cx_error *error)
{
    enum cx_outputs_state judged = CX_OUTPUTS_MATCH;
    for (const cJSON *next = entries ? entries->child : NULL; next && judged == CX_OUTPUTS_MATCH;)
        judged = check_batch(&next, dir, error);
    return judged;
}

/* Hashes the lines as it goes, so that the entries checked are the ones that the digest covers. */
static enum cx_outputs_state check_lines(FILE *stream, char *line, struct cx_file_digest *seen,
                                         const char *dir, struct cx_error *error)
{
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, sizeof seen->digest.bytes);
    enum cx_outputs_state judged = CX_OUTPUTS_MATCH;
    while (judged == CX_OUTPUTS_MATCH && !seen->error && !feof(stream)) {
        cJSON *entries = cJSON_CreateArray();
        for (int i = 0; i < BATCH && !seen->error && fgets(line, LINE_LIMIT, stream); i++) {
            size_t size = strlen(line);
            crypto_generichash_update(&state, (unsigned char *)line, size);
            seen->size += (int64_t)size;
            if (!cx_json_put(entries, NULL, cx_json_parse(line, size, NULL)))
                seen->error = EINVAL;
        }
        if (ferror(stream))
            seen->error = EIO;
        if (!seen->error)
            judged = check_entries(entries, dir, error);
        cJSON_Delete(entries);
    }
    crypto_generichash_final(&state, seen->digest.bytes, sizeof seen->digest.bytes);
    return judged;
}

static void own_path(char path[PATH_MAX], const cJSON *record, const char *dir, const char *name)
{
    char attempt[PATH_MAX];
    cx_attempt_path(attempt, dir, (int)cx_json_number(record, "attempt"));
    cx_path(path, "%s/%s", attempt, name);
}

static enum cx_outputs_state check_own_file(const char *what, const cJSON *entry, const char *path,
                                            struct cx_error *error)
{
    struct cx_file_digest file = {.path = path, .limit = cx_json_number(entry, "size")};
    cx_digest_files(&file, 1);
    return judge(what, entry, &file, error);
}

static enum cx_outputs_state check_manifest(const cJSON *entry, const char *path, const char *dir,
                                            struct cx_error *error)
{
    enum cx_outputs_state judged = check_own_file("list of outputs", entry, path, error);
    if (judged != CX_OUTPUTS_MATCH)
        return judged;
    char *line = malloc(LINE_LIMIT);
    int fd = line ? cx_file_open(path, 0, NULL) : -1;
    FILE *stream = fd < 0 ? NULL : fdopen(fd, "r");
    struct cx_file_digest seen = {.path = path, .error = stream ? 0 : errno};
    if (stream) {
        judged = check_lines(stream, line, &seen, dir, error);
        fclose(stream);
    } else {
        cx_fd_close(fd);
    }
    free(line);
    return judged == CX_OUTPUTS_MATCH ? judge("list of outputs", entry, &seen, error) : judged;
}

enum cx_outputs_state cx_outputs_check(const cJSON *record, const char *dir, struct cx_error *error)
{
    char path[PATH_MAX];
    const cJSON *value = cx_json_get(record, "value");
    const cJSON *manifest = cx_json_get(record, "outputs_manifest");
    enum cx_outputs_state judged = CX_OUTPUTS_MATCH;
    if (value) {
        own_path(path, record, dir, CX_VALUE);
        judged = check_own_file("value", value, path, error);
    }
    if (manifest && judged == CX_OUTPUTS_MATCH) {
        own_path(path, record, dir, CX_MANIFEST);
        judged = check_manifest(manifest, path, dir, error);
    }
    return judged == CX_OUTPUTS_MATCH ? check_entries(cx_json_get(record, "outputs"), dir, error)
                                      : judged;
}

enum cx_outputs_state cx_outputs_read_value(const cJSON *record, const char *dir,
                                            struct cx_buffer *value, struct cx_error *error)
{
    const cJSON *entry = cx_json_get(record, "value");
    if (!entry)
        return CX_OUTPUTS_MATCH;
    char path[PATH_MAX];
    own_path(path, record, dir, CX_VALUE);
    struct cx_file_digest file = {.path = path};
    int64_t size = cx_json_number(entry, "size");
    size_t before = value->size;
    if (cx_file_read(path, 0, size < 0 ? 0 : (size_t)size, value) < 0) {
        file.error = errno;
    } else {
        file.size = (int64_t)(value->size - before);
        file.digest = cx_digest(value->data + before, value->size - before);
    }
    return judge("value", entry, &file, error);
}
