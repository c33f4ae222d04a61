/* Listing a user's jobs: the directories in every ROOT, and queued jobs that have none yet. */
#include "follow/attach.h"

#include "base/directory.h"
#include "slurm/queue.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Each entry is a date of this many digits, which sorts, and then the name. */
enum {
    DATE = 20
};

static void list_root(struct clustrix *context, const char *root, struct cx_list *entries,
                      struct cx_list *tokens)
{
    struct cx_list names = {0};
    if (cx_directory_list(root, &names) < 0 && errno != ENOENT)
        cx_log(context, CLUSTRIX_LOG_WARNING, "cannot list the jobs in %s: %m", root);
    for (size_t i = 0; i < names.count; i++) {
        char path[PATH_MAX];
        struct stat status;
        cx_path(path, "%s/%s", root, names.items[i]);
        if (!cx_token_is_valid(names.items[i]) || lstat(path, &status) < 0 ||
            !S_ISDIR(status.st_mode) || status.st_uid != geteuid())
            continue;
        cx_path(path, "%s/%s/" CX_SUBMISSION, root, names.items[i]);
        if (lstat(path, &status) < 0)
            continue;
        cx_list_printf(entries, "%011lld%09ld%s/%s", (long long)status.st_mtim.tv_sec,
                       status.st_mtim.tv_nsec, root, names.items[i]);
        cx_list_add(tokens, names.items[i]);
    }
    cx_list_free(&names);
}

static int compare_with_item(const void *token, const void *item)
{
    return strcmp(token, *(char *const *)item);
}

static void list_queued(struct clustrix *context, struct cx_list *entries, struct cx_list *tokens)
{
    context->recent_until = 0;
    const struct cx_queue *queue = cx_queue_recent(context);
    int64_t last = -1;
    cx_list_sort(tokens);
    for (size_t i = 0; queue && i < queue->count; i++) {
        const struct cx_row *row = &queue->rows[i];
        if (row->id == last || !row->token || cx_row_has_ended(row) ||
            (tokens->count &&
             bsearch(row->token, tokens->items, tokens->count, sizeof(char *), compare_with_item)))
            continue;
        last = row->id;
        cx_list_printf(entries, "%011" PRId64 "%09d%" PRId64, row->submitted, 0, row->id);
    }
}

static char **pack(const struct cx_list *entries)
{
    size_t size = (entries->count + 1) * sizeof(char *);
    for (size_t i = 0; i < entries->count; i++)
        size += strlen(entries->items[i] + DATE) + 1;
    char **names = entries->failed ? NULL : malloc(size);
    if (!names)
        return NULL;
    char *next = (char *)(names + entries->count + 1);
    for (size_t i = 0; i < entries->count; i++) {
        names[i] = next;
        next = stpcpy(next, entries->items[i] + DATE) + 1;
    }
    names[entries->count] = NULL;
    return names;
}

int clustrix_list(struct clustrix *context, char ***names)
{
    struct cx_list roots = {0};
    struct cx_list seen = {0};
    struct cx_list entries = {0};
    struct cx_list tokens = {0};
    cx_attach_roots(context, &roots);
    for (size_t i = 0; i < roots.count; i++) {
        char real[PATH_MAX];
        if (realpath(roots.items[i], real) && !cx_list_has(&seen, real)) {
            cx_list_add(&seen, real);
            list_root(context, real, &entries, &tokens);
        }
    }
    list_queued(context, &entries, &tokens);
    cx_list_sort(&entries);
    *names = roots.failed || seen.failed || tokens.failed ? NULL : pack(&entries);
    cx_list_free(&roots);
    cx_list_free(&seen);
    cx_list_free(&entries);
    cx_list_free(&tokens);
    return *names ? CLUSTRIX_OK : cx_out_of_memory(context);
}
