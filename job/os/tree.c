#include "os/tree.h"

#include "base/directory.h"
#include "base/number.h"
#include "base/proc.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_ROUNDS = 20
};

struct listing {
    struct tree *tree; /* NULL where only our own children are counted */
    pid_t root;        /* 0 for this process */
    const pid_t *skipped;
    size_t skipped_count;
    void (*visit_zombie)(void *data, pid_t pid); /* or NULL */
    void *data;
    int children;             /* our own, living or not */
    struct cx_proc_stat *all; /* of the node, once they are needed */
    size_t all_count;
    bool failed;
};

static bool has_ended(const struct cx_proc_stat *stat)
{
    /* A process whose first thread has exited looks like a zombie while the others work on. */
    return (stat->state == 'Z' && stat->threads <= 1) || stat->state == 'X';
}

/* With hidepid, /proc does not show a process that is setuid or has made itself undumpable. */
static bool lives_unseen(pid_t pid)
{
    struct pollfd end = {.fd = (int)syscall(SYS_pidfd_open, pid, 0), .events = POLLIN};
    bool lives = getpgid(pid) >= 0 && poll(&end, 1, 0) == 0;
    cx_fd_close(end.fd);
    return lives;
}

bool process_is_alive(pid_t pid, int64_t start, int *status)
{
    struct cx_proc_stat stat;
    if (start == START_HIDDEN)
        return lives_unseen(pid);
    if (cx_proc_stat(pid, &stat) < 0 || stat.start_ticks != start)
        return false;
    if (has_ended(&stat) && status)
        *status = stat.wait_status;
    return !has_ended(&stat);
}

int64_t process_age_ns(int64_t start)
{
    struct timespec up;
    clock_gettime(CLOCK_BOOTTIME, &up);
    return up.tv_sec * INT64_C(1000000000) + up.tv_nsec -
           start * (1000000000 / sysconf(_SC_CLK_TCK));
}

bool process_has_thread_in(pid_t pid, const char *states)
{
    char path[PATH_MAX];
    struct cx_list threads = {0};
    bool found = false;
    cx_path(path, CX_HOST_ROOT "/proc/%d/task", (int)pid);
    cx_directory_list(path, &threads);
    for (size_t i = 0; i < threads.count && !found; i++) {
        struct cx_proc_stat stat;
        found = cx_proc_stat((pid_t)cx_number(threads.items[i], INT32_MAX), &stat) == 0 &&
                strchr(states, stat.state);
    }
    cx_list_free(&threads);
    return found;
}

static void add(struct listing *listing, const struct cx_proc_stat *stat, int parent)
{
    struct tree *tree = listing->tree;
    listing->children += parent < 0;
    if (parent < 0 && listing->visit_zombie && has_ended(stat))
        listing->visit_zombie(listing->data, stat->pid);
    if (!tree)
        return;
    for (size_t i = 0; parent < 0 && i < listing->skipped_count; i++)
        if (listing->skipped[i] == stat->pid)
            return;
    if (has_ended(stat))
        return;
    struct process *items = cx_array_grow(tree->items, (size_t)tree->count, sizeof *items);
    listing->failed |= !items;
    if (items) {
        items[tree->count++] =
            (struct process){.pid = stat->pid, .start = stat->start_ticks, .parent = parent};
        tree->items = items;
    }
}

static pid_t pid_at(const struct listing *listing, int index)
{
    if (index >= 0)
        return listing->tree->items[index].pid;
    return listing->root ? listing->root : getpid();
}

static int listed(const struct listing *listing)
{
    return listing->tree ? listing->tree->count : 0;
}

/* A process that has just ended, or is hidden from us, is no failure of the listing. */
static void note_failure(struct listing *listing, int parent)
{
    listing->failed |= parent < 0 || errno == ENOMEM || errno == EMFILE || errno == ENFILE;
}

static void add_hidden(struct listing *listing, pid_t pid, int parent)
{
    struct cx_proc_stat stat = {.pid = pid, .start_ticks = START_HIDDEN};
    stat.state = lives_unseen(pid) ? 'S' : 'Z';
    if (getpgid(pid) >= 0)
        add(listing, &stat, parent);
}

static void add_children(struct listing *listing, int parent)
{
    char path[PATH_MAX];
    struct cx_list threads = {0};
    pid_t pid = pid_at(listing, parent);
    cx_path(path, CX_HOST_ROOT "/proc/%d/task", (int)pid);
    if (cx_directory_list(path, &threads) < 0)
        note_failure(listing, parent);
    for (size_t i = 0; i < threads.count; i++) {
        struct cx_buffer text = {0};
        cx_path(path, CX_HOST_ROOT "/proc/%d/task/%s/children", (int)pid, threads.items[i]);
        if (cx_file_read(path, 0, 1 << 20, &text) < 0)
            note_failure(listing, parent);
        int64_t child = 0;
        for (const char *at = cx_buffer_text(&text); (child = cx_number_scan(&at, INT32_MAX)) > 0;
             at += *at == ' ') {
            struct cx_proc_stat stat;
            if (cx_proc_stat((pid_t)child, &stat) < 0)
                add_hidden(listing, (pid_t)child, parent);
            else if (stat.parent == pid)
                add(listing, &stat, parent);
        }
        cx_buffer_free(&text);
    }
    cx_list_free(&threads);
}

static void read_all(struct listing *listing)
{
    struct cx_list names = {0};
    if (listing->all)
        return;
    int listed_all = cx_directory_list(CX_HOST_ROOT "/proc", &names);
    listing->all = calloc(names.count + 1, sizeof *listing->all);
    listing->failed |= listed_all < 0 || !listing->all;
    for (size_t i = 0; listing->all && i < names.count; i++) {
        int64_t pid = cx_number(names.items[i], INT32_MAX);
        if (pid > 0 && cx_proc_stat((pid_t)pid, &listing->all[listing->all_count]) == 0)
            listing->all_count++;
    }
    cx_list_free(&names);
}

static bool is_listed(const struct listing *listing, pid_t pid)
{
    for (int i = 0; i < listed(listing); i++)
        if (pid_at(listing, i) == pid)
            return true;
    return false;
}

/* Nothing shows the parent of a hidden process. One that another hidden process has started, as
 * sudo does, is known only by their process group. */
static bool is_hidden_below(const struct listing *listing, pid_t pid, int parent)
{
    struct cx_proc_stat stat;
    pid_t group = getpgid(pid_at(listing, parent));
    return pid > 1 && cx_proc_stat(pid, &stat) < 0 && group > 0 && getpgid(pid) == group &&
           !is_listed(listing, pid);
}

/* For a process that is hidden, and for kernels without the "children" files. */
static void add_by_scanning(struct listing *listing, int parent, bool is_hidden)
{
    pid_t pid = pid_at(listing, parent);
    read_all(listing);
    for (size_t i = 0; i < listing->all_count; i++) {
        const struct cx_proc_stat *stat = &listing->all[i];
        if (stat->parent == pid)
            add(listing, stat, parent);
        else if (is_hidden && stat->pid != getpid() &&
                 is_hidden_below(listing, stat->parent, parent))
            add_hidden(listing, stat->parent, parent);
    }
}

/* Returns the number of our own children, or -1. */
static int list_once(struct listing listing)
{
    bool has_children_files = cx_file_exists(CX_HOST_ROOT "/proc/thread-self/children");
    for (int parent = -1; parent < listed(&listing); parent++) {
        bool is_hidden = parent >= 0 && listing.tree->items[parent].start == START_HIDDEN;
        if (has_children_files && !is_hidden)
            add_children(&listing, parent);
        else
            add_by_scanning(&listing, parent, is_hidden);
    }
    free(listing.all);
    return listing.failed ? -1 : listing.children;
}

int tree_list(struct tree *tree, const pid_t *skipped, size_t skipped_count)
{
    /* A process is missed if its parent dies during the listing. It is our own child by then, and
     * we reap none meanwhile, so their number shows whether that has happened. */
    *tree = (struct tree){0};
    for (int round = 0; round < MAX_ROUNDS; round++) {
        tree_free(tree);
        int children = list_once(
            (struct listing){.tree = tree, .skipped = skipped, .skipped_count = skipped_count});
        if (children < 0)
            return -1;
        if (list_once((struct listing){0}) == children)
            return 0;
    }
    return -1;
}

void tree_list_below(struct tree *tree, pid_t root)
{
    *tree = (struct tree){0};
    list_once((struct listing){.tree = tree, .root = root});
}

void tree_visit_own_zombies(void (*visit)(void *data, pid_t pid), void *data)
{
    list_once((struct listing){.visit_zombie = visit, .data = data});
}

void tree_free(struct tree *tree)
{
    free(tree->items);
    free(tree->ends);
    *tree = (struct tree){0};
}
