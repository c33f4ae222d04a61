/* How the members of a hold stand. */
#include "os/hold.h"

#include "base/directory.h"
#include "core/programs.h"
#include "core/writers.h"
#include "node/launch.h"
#include "watch/watch.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

static bool is_part(const struct hold *hold, const struct member *member)
{
    if (member->duty == DUTY_FOLLOW)
        return member->signals & SIGNAL_BIT(hold->policy.signal) ||
               (member->ended && !member->told);
    return member->standing == STANDING_WARNED;
}

/* The topmost launcher above a process, of whose program it is a rank; or else itself. */
static int launcher_of(const struct members *members, int index)
{
    int top = index;
    for (int i = members->items[index].parent; i >= 0; i = members->items[i].parent)
        if (members->items[i].program->kind == KIND_LAUNCHER)
            top = i;
    return top;
}

/* Untraced, a rank is reaped by its launcher before we can see how it ended. But the launcher's
 * parent is stopped, or is us, so the launcher's status is not lost. */
static int status_of(const struct members *members, int index)
{
    const struct member *member = &members->items[index];
    while (member->status < 0 && member->ended && member->parent >= 0) {
        member = &members->items[member->parent];
        if (member->program->kind != KIND_LAUNCHER && member->duty != DUTY_TRAP)
            return -1;
    }
    return member->told && member != &members->items[index] ? -1 : member->status;
}

static enum part part_of(const struct hold *hold, int index)
{
    const struct members *members = &hold->children->members;
    const struct member *member = &members->items[index];
    if (!member->ended)
        return PART_SAVING;
    return part_judge(&(struct part_end){.duty = member->duty,
                                         .program = member->program,
                                         .signal = hold->policy.signal,
                                         .status = status_of(members, index),
                                         .told = member->told,
                                         .requeues = hold->trap_requeues});
}

static bool has_renewed_state(const struct member *member)
{
    char parent[PATH_MAX];
    struct stat status;
    if (!member->state_file || !member->ended)
        return false;
    cx_path_parent(parent, member->state_file);
    cx_directory_refresh(parent);
    return stat(member->state_file, &status) == 0 &&
           memcmp(&status.st_mtim, &member->state_time, sizeof status.st_mtim) != 0;
}

static unsigned traits_of_launcher(const struct members *members, int top)
{
    unsigned traits = 0;
    bool may_be_warned = false;
    for (int i = top; i < members->count; i++) {
        const struct member *member = &members->items[i];
        if (launcher_of(members, i) != top)
            continue;
        may_be_warned |= member->standing == STANDING_WARNED || member->duty == DUTY_SRUN;
        traits |= member->traits & (member->ended ? ~(unsigned)TRAIT_ABSENT : ~0U);
    }
    return may_be_warned ? traits : 0;
}

static void tally_program(const struct hold *hold, int top, struct tally *tally)
{
    const struct members *members = &hold->children->members;
    int ranks[PART_STATES] = {0};
    const char *name = NULL;
    bool is_mixed = false;
    bool is_launcher = members->items[top].program->kind == KIND_LAUNCHER;
    for (int i = is_launcher ? 0 : top; i < (is_launcher ? members->count : top + 1); i++) {
        const struct member *member = &members->items[i];
        if (!is_part(hold, member) || launcher_of(members, i) != top)
            continue;
        ranks[part_of(hold, i)]++;
        is_mixed |= name && strcmp(name, member->name) != 0;
        name = member->name;
        tally->traps += member->duty == DUTY_TRAP;
        tally->traps_running += member->duty == DUTY_TRAP && !member->ended;
        tally->progressed |= has_renewed_state(member);
    }
    tally_add_program(tally, ranks);
    tally->programs += is_mixed;
    tally->traits |= is_launcher ? traits_of_launcher(members, top) : members->items[top].traits;
}

static bool writer_has_failed(const struct member *member)
{
    bool has_failed = member->ended && member->status > 0 && member->status != SIGPIPE;
    return member->wrote_save && has_failed && member->standing != STANDING_WARNED && !member->told;
}

static enum rest final_rest(const struct hold *hold)
{
    const struct members *members = &hold->children->members;
    enum rest rest = hold->killed ? REST_CUT : REST_GONE;
    for (int i = 0; i < members->count; i++) {
        const struct member *member = &members->items[i];
        struct part_end end = {.program = member->program, .status = member->status, .told = true};
        if (writer_has_failed(member))
            return REST_TORN;
        if (member->may_save && rest != REST_CUT)
            rest = part_judge(&end) == PART_STOPPED ? REST_OBEYED : REST_CUT;
    }
    return hold->torn ? REST_TORN : rest;
}

static enum rest rest_in_teardown(const struct tree *tree)
{
    for (int i = 0; i < tree->count; i++) {
        const struct process *process = &tree->items[i];
        bool is_in_trap = process->told && kind_of(process) == KIND_SHELL;
        if (is_in_trap || (writers_would_tear(process) && !process->told))
            return REST_WRITING;
    }
    return REST_IDLE;
}

static bool all_have_ended(const struct members *members)
{
    for (int i = 0; i < members->count; i++)
        if (!members->items[i].ended)
            return false;
    return true;
}

int hold_tally(struct hold *hold, struct tally *tally)
{
    struct members *members = &hold->children->members;
    struct tree tree;
    /* In this order, no part can be seen to have ended while its children are missed. */
    members_update(members);
    *tally = (struct tally){0};
    for (int i = 0; i < members->count; i++)
        if (launcher_of(members, i) == i)
            tally_program(hold, i, tally);
    int result = hold_scan(hold, &tree);
    /* An orphan that has come and gone since the warning may have been forked to write the save. */
    if (hold->stage == HOLD_SAVING && hold->children->failed_orphans > hold->orphans_before)
        hold->torn = true;
    if (result < 0) {
        tally->rests[REST_UNKNOWN]++;
    } else if (tree.count > 0) {
        tally->rests[hold->stage == HOLD_SAVING ? writers_of_save(&tree)
                                                : rest_in_teardown(&tree)]++;
    } else {
        /* The last of them may have ended since they were counted. */
        bool is_settled = all_have_ended(members);
        tally->rests[is_settled ? final_rest(hold) : REST_WRITING]++;
    }
    bool is_quiet = tally->parts[PART_SAVING] == 0 && tally->rests[REST_WRITING] == 0;
    for (int i = 0; i < members->count && is_quiet; i++)
        if (is_part(hold, &members->items[i]))
            tally->traits |= traits_of(hold, &members->items[i]);
    tree_free(&tree);
    return result;
}

bool hold_sruns(const struct hold *hold, struct cx_list *names)
{
    const struct members *members = &hold->children->members;
    bool all_exited_0 = true;
    for (int i = 0; i < members->count; i++) {
        const struct member *member = &members->items[i];
        if (member->duty != DUTY_SRUN)
            continue;
        cx_list_printf(names, CX_SRUN_NAME, (int)member->pid, (long long)member->start);
        all_exited_0 &= status_of(members, i) == 0 && !member->told;
    }
    return all_exited_0 && names->count > 0;
}

bool hold_has_running_srun(const struct hold *hold)
{
    const struct members *members = &hold->children->members;
    for (int i = 0; i < members->count; i++)
        if (members->items[i].duty == DUTY_SRUN && !members->items[i].ended)
            return true;
    return false;
}

bool hold_has_warned(const struct hold *hold, pid_t pid)
{
    const struct members *members = &hold->children->members;
    for (const struct member *at = members->items; at && at < members->items + members->count; at++)
        if (at->pid == pid && at->duty == DUTY_FOLLOW)
            return at->signals & (SIGNAL_BIT(hold->policy.signal) | SIGNAL_BIT(SIGTERM)) &&
                   is_part(hold, at);
    return true;
}

int64_t hold_program(const struct hold *hold)
{
    const struct members *members = &hold->children->members;
    for (int i = 0; i < members->count; i++)
        if (members->items[i].standing == STANDING_WARNED)
            return text_hash(members->items[i].name);
    return 0;
}

bool hold_sruns_are_joined(const struct hold *hold)
{
    const struct members *members = &hold->children->members;
    int joined = 0;
    for (int i = 0; i < members->count; i++) {
        struct tally here = {0};
        if (members->items[i].duty == DUTY_SRUN && launcher_of(members, i) != i)
            tally_program(hold, launcher_of(members, i), &here);
        joined += here.programs > 0;
    }
    return joined > 0 && joined == hold_count(hold, DUTY_SRUN);
}

int hold_count(const struct hold *hold, enum duty duty)
{
    const struct members *members = &hold->children->members;
    int count = 0;
    for (int i = 0; i < members->count; i++)
        count += members->items[i].duty == duty;
    return count;
}
