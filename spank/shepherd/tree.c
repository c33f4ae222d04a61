#include "shepherd/tree.h"

#include "base/directory.h"
#include "base/number.h"
#include "base/proc.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_ROUNDS = 20
};

struct listing {
    struct tree *tree; /* NULL where only our own children are counted */
    const pid_t *skipped;
    size_t skipped_count;
    int children; /* our own, living or not */
};

static bool has_ended(const struct cx_proc_stat *stat)
{
    /* A process whose first thread has exited looks like a zombie while the others work on. */
    return (stat->state == 'Z' && stat->threads <= 1) || stat->state == 'X';
}

bool process_is_alive(pid_t pid, int64_t start, int *status)
{
    struct cx_proc_stat stat;
    if (cx_proc_stat(pid, &stat) < 0 || stat.start_ticks != start)
        return false;
    if (has_ended(&stat) && status)
        *status = stat.wait_status;
    return !has_ended(&stat);
}

static void add(struct listing *listing, const struct cx_proc_stat *stat, int parent)
{
    struct tree *tree = listing->tree;
    listing->children += parent < 0;
    if (!tree)
        return;
    for (size_t i = 0; parent < 0 && i < listing->skipped_count; i++)
        if (listing->skipped[i] == stat->pid)
            return;
    struct process *items =
        has_ended(stat) ? NULL : cx_array_grow(tree->items, (size_t)tree->count, sizeof *items);
    if (items) {
        items[tree->count++] =
            (struct process){.pid = stat->pid, .start = stat->start_ticks, .parent = parent};
        tree->items = items;
    }
}

static pid_t pid_at(const struct tree *tree, int index)
{
    return index < 0 ? getpid() : tree->items[index].pid;
}

static int listed(const struct listing *listing)
{
    return listing->tree ? listing->tree->count : 0;
}

static void add_children(struct listing *listing, int parent)
{
    char path[PATH_MAX];
    struct cx_list threads = {0};
    pid_t pid = pid_at(listing->tree, parent);
    cx_path(path, CX_HOST_ROOT "/proc/%d/task", (int)pid);
    cx_directory_list(path, &threads);
    for (size_t i = 0; i < threads.count; i++) {
        struct cx_buffer text = {0};
        cx_path(path, CX_HOST_ROOT "/proc/%d/task/%s/children", (int)pid, threads.items[i]);
        cx_file_read(path, 0, 1 << 20, &text);
        int64_t child = 0;
        for (const char *at = cx_buffer_text(&text); (child = cx_number_scan(&at, INT32_MAX)) > 0;
             at += *at == ' ') {
            struct cx_proc_stat stat;
            if (cx_proc_stat((pid_t)child, &stat) == 0 && stat.parent == pid)
                add(listing, &stat, parent);
        }
        cx_buffer_free(&text);
    }
    cx_list_free(&threads);
}

/* For kernels without the "children" files: reads every process of the node. */
static void list_by_scanning(struct listing *listing)
{
    struct cx_list names = {0};
    cx_directory_list(CX_HOST_ROOT "/proc", &names);
    struct cx_proc_stat *all = calloc(names.count + 1, sizeof *all);
    size_t count = 0;
    for (size_t i = 0; all && i < names.count; i++) {
        int64_t pid = cx_number(names.items[i], INT32_MAX);
        if (pid > 0 && cx_proc_stat((pid_t)pid, &all[count]) == 0)
            count++;
    }
    for (int parent = -1; parent < listed(listing); parent++) {
        pid_t pid = pid_at(listing->tree, parent);
        for (size_t i = 0; i < count; i++)
            if (all[i].parent == pid)
                add(listing, &all[i], parent);
    }
    free(all);
    cx_list_free(&names);
}

/* Returns the number of our own children. */
static int list_once(struct listing listing)
{
    if (!cx_file_exists(CX_HOST_ROOT "/proc/thread-self/children"))
        list_by_scanning(&listing);
    else
        for (int parent = -1; parent < listed(&listing); parent++)
            add_children(&listing, parent);
    return listing.children;
}

void tree_list(struct tree *tree, const pid_t *skipped, size_t skipped_count)
{
    /* A process is missed if its parent dies during the listing. It is our own child by then, and
     * we reap none meanwhile, so their number shows whether that has happened. */
    *tree = (struct tree){0};
    for (int round = 0; round < MAX_ROUNDS; round++) {
        tree_free(tree);
        int children = list_once((struct listing){tree, skipped, skipped_count, 0});
        if (list_once((struct listing){0}) == children)
            return;
    }
}

void tree_free(struct tree *tree)
{
    free(tree->items);
    *tree = (struct tree){0};
}
