#include "format/outputs.h"

#include "base/directory.h"
#include "base/text.h"
#include "format/digest.h"
#include "format/workdir.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    BATCH = 512,
    MAX_WARNINGS = 20
};

/* A sparse file can claim any size for free, and would keep the job hashing zeros for days. */
#define SPARSE_LIMIT (INT64_C(64) << 30)

struct listing {
    const char *dir;
    char attempt[PATH_MAX];
    const char *left_out; /* a directory whose contents are passed over, or NULL */
    struct stat log;      /* of standard error */
    cJSON *warnings;
    int64_t skipped;

    struct cx_list paths; /* waiting to be hashed */
    struct cx_file_digest files[BATCH];

    cJSON *entries;           /* NULL once they have become too many */
    struct cx_buffer lines;   /* not yet written to the manifest */
    struct cx_draft manifest; /* begun when `entries` becomes NULL */
    int64_t count;
};

static void skip(struct listing *listing, const char *path, const char *why)
{
    if (listing->skipped++ < MAX_WARNINGS)
        cx_json_printf(listing->warnings, NULL, "%s is not listed in the result: %s.", path, why);
}

static bool is_log(const struct listing *listing, const struct stat *status)
{
    return S_ISREG(listing->log.st_mode) && listing->log.st_dev == status->st_dev &&
           listing->log.st_ino == status->st_ino;
}

static void put_digest(cJSON *entry, const struct cx_file_digest *file)
{
    cx_json_put_number(entry, "size", file->size);
    cx_json_put_text(entry, "blake2b", cx_digest_hex(&file->digest).text);
}

static int64_t size_limit(const struct stat *status)
{
    bool mostly_holes = status->st_size / 1024 > status->st_blocks * 512;
    return mostly_holes ? SPARSE_LIMIT : CX_JSON_MAX_INTEGER;
}

static const char *why_unread(int error)
{
    return error == EFBIG ? "It is over 64 GiB and almost all holes" : cx_file_strerror(error);
}

static cJSON *describe(struct listing *listing, const char *path, const struct cx_file_digest *file)
{
    char target[PATH_MAX];
    ssize_t link = file->error == ELOOP ? readlink(path, target, sizeof target - 1) : -1;
    if (file->error && link < 0) {
        skip(listing, path, why_unread(file->error));
        return NULL;
    }
    cJSON *entry = cJSON_CreateObject();
    listing->lines.failed |= !entry;
    cx_json_put_name(entry, "path",
                     cx_path_is_below(path, listing->dir) ? path + strlen(listing->dir) + 1 : path);
    if (link < 0) {
        put_digest(entry, file);
    } else {
        target[link] = '\0';
        cx_json_put_name(entry, "link", target);
    }
    return entry;
}

static int spill(struct listing *listing)
{
    if (listing->entries) {
        if (listing->count <= CX_OUTPUTS_INLINE && listing->lines.size <= CX_OUTPUTS_INLINE_BYTES)
            return 0;
        char path[PATH_MAX];
        cx_path(path, "%s/" CX_MANIFEST, listing->attempt);
        if (cx_draft_begin(&listing->manifest, path, 0600) < 0)
            return -1;
        cJSON_Delete(listing->entries);
        listing->entries = NULL;
    }
    int result = cx_fd_write(listing->manifest.fd, listing->lines.data, listing->lines.size);
    cx_buffer_free(&listing->lines);
    return result;
}

static int flush(struct listing *listing)
{
    cx_digest_files(listing->files, listing->paths.count);
    for (size_t i = 0; i < listing->paths.count; i++) {
        cJSON *entry = describe(listing, listing->paths.items[i], &listing->files[i]);
        if (entry) {
            listing->count++;
            cx_json_print(entry, false, &listing->lines);
            cx_json_put(listing->entries, NULL, entry);
        }
    }
    cx_list_free(&listing->paths);
    errno = ENOMEM;
    return listing->lines.failed ? -1 : spill(listing);
}

static int visit(const char *path, const struct stat *status, void *data)
{
    struct listing *listing = data;
    if (listing->left_out && cx_path_is_below(path, listing->left_out))
        return 0;
    if (!status) {
        skip(listing, path, strerror(errno));
    } else if (is_log(listing, status)) {
        skip(listing, path, "It is the job's log, which is still being written");
    } else if (S_ISREG(status->st_mode) || S_ISLNK(status->st_mode)) {
        size_t slot = listing->paths.count;
        cx_list_add(&listing->paths, path);
        if (listing->paths.failed)
            return -1;
        listing->files[slot] = (struct cx_file_digest){.path = listing->paths.items[slot],
                                                       .limit = size_limit(status)};
    } else if (!S_ISDIR(status->st_mode)) {
        skip(listing, path, cx_file_strerror(EINVAL));
    }
    return listing->paths.count == BATCH ? flush(listing) : 0;
}

/* Adds {"size", "blake2b"} of a file in the attempt's directory. */
static cJSON *put_own_file(cJSON *note, const char *key, const char *path)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return NULL;
    struct cx_file_digest file = {.path = path, .limit = size_limit(&status)};
    cx_digest_files(&file, 1);
    errno = file.error;
    if (file.error)
        return NULL;
    cJSON *entry = cx_json_put_object(note, key);
    put_digest(entry, &file);
    return entry;
}

static int list_trees(struct listing *listing, const struct cx_list *others)
{
    char path[PATH_MAX];
    cx_path(path, "%s/" CX_OUT, listing->dir);
    int result = cx_tree_walk(path, visit, listing);
    char real_dir[PATH_MAX];
    const char *dir = realpath(listing->dir, real_dir) ? real_dir : listing->dir;
    for (size_t i = 0; i < others->count && result == 0; i++) {
        /* A path that the user named is followed if it is a link; links below it are not. */
        const char *tree = realpath(others->items[i], path) ? path : others->items[i];
        /* It may hold the work directory, whose notes and old checkpoints are about to go. */
        listing->left_out = cx_path_is_below(tree, dir) ? NULL : dir;
        result = cx_tree_walk(tree, visit, listing);
        listing->left_out = NULL;
    }
    return result == 0 ? flush(listing) : -1;
}

static int put_value(cJSON *note, const struct listing *listing, struct cx_error *error)
{
    char path[PATH_MAX];
    cx_path(path, "%s/" CX_VALUE, listing->attempt);
    if (put_own_file(note, "value", path) || errno == ENOENT)
        return 0;
    return cx_fail(error, "$CLUSTRIX_RESULT cannot be its value: %s. Write or copy the value there",
                   why_unread(errno));
}

static int fill(cJSON *note, struct listing *listing, const struct cx_list *others)
{
    if (list_trees(listing, others) < 0)
        return -1;
    if (listing->skipped > MAX_WARNINGS)
        cx_json_printf(listing->warnings, NULL, "%lld more outputs are not listed either.",
                       (long long)(listing->skipped - MAX_WARNINGS));
    if (listing->entries) {
        cx_json_put(note, "outputs", listing->entries);
        listing->entries = NULL;
        return 0;
    }
    cx_json_put_array(note, "outputs");
    if (cx_draft_publish(&listing->manifest, CX_FILE_DURABLE) < 0)
        return -1;
    cJSON *manifest = put_own_file(note, "outputs_manifest", listing->manifest.path);
    cx_json_put_number(manifest, "count", listing->count);
    return manifest ? 0 : -1;
}

int cx_outputs_list(cJSON *note, const char *dir, int attempt, const struct cx_list *others,
                    struct cx_error *error)
{
    struct listing *listing = calloc(1, sizeof *listing);
    cJSON *entries = listing ? cJSON_CreateArray() : NULL;
    if (!entries) {
        free(listing);
        return cx_fail(error, "its outputs in %s cannot be listed: %m", dir);
    }
    listing->dir = dir;
    listing->entries = entries;
    listing->manifest.fd = -1;
    fstat(STDERR_FILENO, &listing->log);
    listing->warnings = cx_json_get(note, "warnings");
    if (!listing->warnings)
        listing->warnings = cx_json_put_array(note, "warnings");
    cx_attempt_path(listing->attempt, dir, attempt);

    int result = put_value(note, listing, error);
    if (result == 0 && fill(note, listing, others) < 0)
        result = cx_fail(error, "its outputs in %s cannot be listed: %m", dir);
    if (listing->manifest.fd >= 0)
        cx_draft_discard(&listing->manifest);
    cJSON_Delete(listing->entries);
    cx_buffer_free(&listing->lines);
    cx_list_free(&listing->paths);
    free(listing);
    return result;
}
