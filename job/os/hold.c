#include "os/hold.h"

#include "base/duration.h"
#include "base/proc.h"
#include "core/programs.h"
#include "core/writers.h"
#include "format/workdir.h"
#include "os/trace.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

enum {
    MAX_ROUNDS = 20,
    SPARE_DESCRIPTORS = 64,
    STOP_MS = 2000,
    UNSEEN_STOP_MS = 50,
};

void hold_init(struct hold *hold, struct children *children, const struct policy *policy,
               const char *dir)
{
    *hold = (struct hold){.children = children, .policy = *policy};
    snprintf(hold->files.save, sizeof hold->files.save, "/%s/" CX_CHECKPOINTS "/",
             cx_path_name(dir));
    cx_list_add(&hold->places, dir);
}

/* Returns the duties, which the caller frees along with the tree; or NULL. */
static enum duty *make_plan(const struct hold *hold, enum trap_fallback fallback, struct tree *tree,
                            struct plan *plan)
{
    int listed = children_list(hold->children, tree);
    enum duty *duties = listed < 0 ? NULL : calloc((size_t)tree->count + 1, sizeof *duties);
    *plan = (struct plan){0};
    if (!duties)
        return NULL;
    tree_describe(tree, hold->policy.signal);
    *plan = plan_make(tree, &hold->policy, fallback, duties);
    return duties;
}

int hold_survey(const struct hold *hold, enum trap_fallback fallback, struct plan *plan)
{
    struct tree tree;
    enum duty *duties = make_plan(hold, fallback, &tree, plan);
    int result = duties ? 0 : -1;
    free(duties);
    tree_free(&tree);
    return result;
}

/* Returns whether there were new ones. */
static bool stop_shells(struct hold *hold, const struct tree *tree, const enum duty *duties)
{
    bool any = false;
    for (int i = 0; i < tree->count; i++) {
        if (duties[i] != DUTY_ABOVE || kind_of(&tree->items[i]) != KIND_SHELL)
            continue;
        struct member *shell = members_add(&hold->children->members, tree, i);
        any |= shell && !shell->stopped;
        if (shell)
            member_stop(shell);
    }
    return any;
}

/* A launcher has to go on serving its ranks, so the one above it is stopped in its place. */
static void stop_ancestors(struct hold *hold, const struct tree *tree, int index)
{
    int64_t give_up_at = cx_monotonic_ms() + STOP_MS;
    for (int i = tree->items[index].parent; i >= 0; i = tree->items[i].parent) {
        struct member *ancestor = members_add(&hold->children->members, tree, i);
        if (!ancestor || kind_of(&tree->items[i]) == KIND_LAUNCHER || ancestor->told)
            continue;
        member_stop(ancestor);
        /* Until the STOP has taken effect, a parent in wait() can still reap a child. */
        if (ancestor->start == START_HIDDEN)
            cx_sleep_ms(UNSEEN_STOP_MS);
        while (cx_monotonic_ms() < give_up_at && process_has_thread_in(ancestor->pid, "RS"))
            cx_sleep_ms(1);
    }
}

static bool is_read_by_driver(const struct tree *tree, const struct pipe_end *written)
{
    for (int i = 0; i < tree->end_count; i++) {
        const struct pipe_end *end = &tree->ends[i];
        enum kind kind = kind_of(&tree->items[end->process]);
        if (end->pipe == written->pipe && !end->writes && end->process != written->process &&
            tree_is_below(tree, written->process, end->process))
            return kind != KIND_SHELL && !kind_passes_status_on(kind);
    }
    return false;
}

static int open_spare(const char *path)
{
    struct rlimit limit;
    int fd = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || getrlimit(RLIMIT_NOFILE, &limit) < 0 ||
        (rlim_t)fd + SPARE_DESCRIPTORS < limit.rlim_cur)
        return fd;
    cx_fd_close(fd);
    return -1;
}

/* A driver may take the end of its child's output for the child's end. So we become a second
 * writer of that pipe. Returns -1 if that cannot be done. */
static int keep_pipes(struct member *member, const struct tree *tree, int index)
{
    int kept = 0;
    ino_t last = 0;
    for (int i = 0; i < tree->end_count && kept < KEPT_PIPES; i++) {
        const struct pipe_end *end = &tree->ends[i];
        if (end->process != index || !end->writes || end->pipe == last ||
            !is_read_by_driver(tree, end))
            continue;
        char path[PATH_MAX];
        cx_path(path, CX_HOST_ROOT "/proc/%d/fd/%d", (int)member->pid, end->fd);
        last = end->pipe;
        member->kept_pipes[kept] = open_spare(path);
        if (member->kept_pipes[kept++] < 0)
            return -1;
    }
    return 0;
}

void hold_process(struct hold *hold, const struct tree *tree, int index)
{
    struct member *member = members_add(&hold->children->members, tree, index);
    if (!member || tree->items[index].parent < 0 || member->grip == GRIP_HOLD)
        return;
    if (trace_begin(member, GRIP_HOLD) < 0 || keep_pipes(member, tree, index) < 0)
        stop_ancestors(hold, tree, index);
}

static enum standing standing_of(const struct tree *tree, const enum duty *duties, int index)
{
    int parent = tree->items[index].parent;
    if (duties[index] == DUTY_ABOVE || duties[index] == DUTY_SRUN)
        return STANDING_ABOVE;
    if (duties[index] != DUTY_NONE)
        return STANDING_WARNED;
    if (parent >= 0 && tree->items[parent].standing >= STANDING_WARNED)
        return STANDING_OF_PART;
    return STANDING_OTHER;
}

static bool lends_save(const struct tree *tree, const enum duty *duties, int index)
{
    for (int i = index + 1; duties[index] == DUTY_ABOVE && i < tree->count; i++)
        if (tree->items[i].parent == index && duties[i] != DUTY_NONE && tree->items[i].writes_save)
            return true;
    return false;
}

static void enlist(struct hold *hold, struct tree *tree, const enum duty *duties, int index)
{
    struct process *process = &tree->items[index];
    struct member *member = members_add(&hold->children->members, tree, index);
    process->standing = standing_of(tree, duties, index);
    if (!member)
        return;
    member->standing = process->standing;
    member->duty = duties[index];
    member->lends_save = lends_save(tree, duties, index);
    member->wrote_save = writers_would_tear(process) && !member->lends_save;
    /* It was stopped in an earlier round, and has since run exec or lost its program. */
    if (member->duty != DUTY_ABOVE || kind_of(process) != KIND_SHELL)
        member_continue(member);
    hold_note_member(hold, member, process);
    if (member->duty == DUTY_FOLLOW) {
        /* Its trap waits for it. A signal that is taken with sigwait() does not show. */
        bool is_seen = trace_begin(member, GRIP_WATCH) == 0;
        if (!is_seen || process->blocked & SIGNAL_BIT(hold->policy.signal))
            member->signals = ~UINT64_C(0);
    } else if (member->standing == STANDING_WARNED || member->duty == DUTY_SRUN ||
               (member->duty == DUTY_ABOVE && kind_passes_status_on(kind_of(process)))) {
        hold_process(hold, tree, index);
    }
}

static int by_inode(const void *one, const void *other)
{
    ino_t a = *(const ino_t *)one;
    ino_t b = *(const ino_t *)other;
    return (a > b) - (a < b);
}

void hold_add_pipes(struct hold *hold, struct tree *tree, bool after_parts)
{
    writers_keep_inputs(tree, after_parts);
    for (int i = 0; i < tree->end_count; i++) {
        ino_t *pipes = cx_array_grow(hold->pipes, hold->pipe_count, sizeof *pipes);
        hold->torn |= !pipes;
        if (!pipes)
            break;
        pipes[hold->pipe_count++] = tree->ends[i].pipe;
        hold->pipes = pipes;
    }
    if (hold->pipe_count > 0)
        qsort(hold->pipes, hold->pipe_count, sizeof *hold->pipes, by_inode);
}

struct plan hold_begin(struct hold *hold, enum trap_fallback fallback)
{
    hold->stage = HOLD_SAVING;
    hold->new_files = 0;
    hold->new_scratch_files = 0;
    clock_gettime(CLOCK_REALTIME_COARSE, &hold->began); /* by which files are dated */
    hold->orphan_blocks_before = hold->children->orphan_blocks;
    hold->orphans_before = hold->children->failed_orphans;
    /* A shell can start its next command between our look and our STOP, so look again. */
    for (int round = 1;; round++) {
        struct tree tree;
        struct plan plan;
        enum duty *duties = make_plan(hold, fallback, &tree, &plan);
        bool settled = (duties && !stop_shells(hold, &tree, duties)) || round == MAX_ROUNDS;
        if (settled && duties) {
            tree_read_files(&tree, &hold->files);
            for (int i = 0; i < tree.count; i++)
                enlist(hold, &tree, duties, i);
            savers_note(hold, &tree);
            hold_add_pipes(hold, &tree, true);
        }
        free(duties);
        tree_free(&tree);
        if (settled)
            return plan;
    }
}

void hold_presume(struct hold *hold)
{
    struct children *children = hold->children;
    struct process child = {
        .pid = children->child, .parent = -1, .names[NAME_TITLE] = "the program"};
    struct cx_proc_stat stat;
    if (cx_proc_stat(child.pid, &stat) == 0)
        child.start = stat.start_ticks;
    child.program = program_named("");
    struct member *member =
        members_add(&hold->children->members, &(struct tree){.items = &child, .count = 1}, 0);
    hold->stage = HOLD_SAVING;
    if (!member)
        return;
    member->standing = STANDING_WARNED;
    member->duty = DUTY_POLL;
    member->ended = children->status >= 0;
    member->status = children->status;
}

void hold_let_go(struct hold *hold)
{
    struct members *members = &hold->children->members;
    int kept = 0;
    for (int i = 0; i < members->count; i++)
        trace_let_go(&members->items[i]);
    for (int i = 0; i < members->count; i++) {
        struct member member = members->items[i];
        member_continue(&member);
        free(member.state_file);
        /* It can be let go only when it next stops for us. */
        if (member.grip != GRIP_NONE)
            members->items[kept++] = (struct member){.pid = member.pid,
                                                     .start = member.start,
                                                     .program = member.program,
                                                     .parent = -1,
                                                     .grip = member.grip,
                                                     .kept_pipes = {-1, -1},
                                                     .status = -1};
    }
    members->count = kept;
    free(hold->pipes);
    hold->pipes = NULL;
    hold->pipe_count = 0;
    savers_forget(&hold->savers);
    hold->stage = HOLD_NONE;
    hold->torn = false;
}

static void keep_followed_pipes(const struct hold *hold, struct tree *tree)
{
    int kept = 0;
    for (int i = 0; i < tree->end_count && hold->pipe_count > 0; i++)
        if (bsearch(&tree->ends[i].pipe, hold->pipes, hold->pipe_count, sizeof(ino_t), by_inode))
            tree->ends[kept++] = tree->ends[i];
    tree->end_count = kept;
}

int hold_scan(struct hold *hold, struct tree *tree)
{
    int result = children_list(hold->children, tree);
    tree_describe(tree, SIGTERM);
    if (tree_read_files(tree, &hold->files) < 0)
        result = -1;
    keep_followed_pipes(hold, tree);
    writers_trace(tree);
    for (int i = 0; i < tree->count; i++) {
        struct process *process = &tree->items[i];
        struct member *member = members_find(&hold->children->members, process);
        /* A new process is remembered only if it matters how it ends. */
        if (!member && process->writes_save)
            member = members_add(&hold->children->members, tree, i);
        if (!member)
            continue;
        if (member->duty == DUTY_SRUN)
            process->program = member->program; /* it has no name while it exits */
        process->standing = member->standing;
        process->told = member->told;
        process->writes_save &= !member->lends_save;
        member->wrote_save |= writers_would_tear(process);
    }
    return result;
}
