#include "os/members.h"

#include "base/buffer.h"
#include "core/programs.h"
#include "os/tree.h"

#include <signal.h>
#include <stdio.h>

struct member *members_find(const struct members *members, const struct process *process)
{
    for (int i = 0; i < members->count; i++)
        if (members->items[i].pid == process->pid && members->items[i].start == process->start)
            return &members->items[i];
    return NULL;
}

struct member *members_find_living(const struct members *members, pid_t pid)
{
    for (int i = members->count - 1; i >= 0; i--)
        if (members->items[i].pid == pid && members->items[i].status < 0)
            return &members->items[i];
    return NULL;
}

struct member *members_find_held(const struct members *members, pid_t pid)
{
    for (int i = 0; i < members->count; i++)
        if (members->items[i].pid == pid && members->items[i].grip != GRIP_NONE)
            return &members->items[i];
    return NULL;
}

struct member *members_add(struct members *members, const struct tree *tree, int index)
{
    const struct process *process = &tree->items[index];
    struct member *member = members_find(members, process);
    if (!member) {
        struct member *items = cx_array_grow(members->items, (size_t)members->count, sizeof *items);
        if (!items)
            return NULL;
        members->items = items;
        member = &items[members->count++];
        *member = (struct member){.pid = process->pid,
                                  .start = process->start,
                                  .kept_pipes = {-1, -1},
                                  .status = -1,
                                  .blocks = -1};
    }
    /* It may have run exec, or lost its parent. A part stays what it was when it was warned. */
    if (member->standing != STANDING_WARNED) {
        member->program = process->program;
        snprintf(member->name, sizeof member->name, "%s", process_name(process));
    }
    const struct member *parent =
        process->parent < 0 ? NULL : members_find(members, &tree->items[process->parent]);
    member->parent = parent ? (int)(parent - members->items) : -1;
    return member;
}

void members_update(struct members *members)
{
    for (int i = 0; i < members->count; i++) {
        struct member *member = &members->items[i];
        if (!member->ended && member->grip == GRIP_NONE)
            member->ended = !process_is_alive(member->pid, member->start, &member->status);
    }
}

void member_signal(const struct member *member, int signal)
{
    if (!member->ended && process_is_alive(member->pid, member->start, NULL))
        kill(member->pid, signal);
}

void member_stop(struct member *member)
{
    if (!member->stopped)
        member_signal(member, SIGSTOP);
    member->stopped = true;
}

void member_continue(struct member *member)
{
    if (member->stopped)
        member_signal(member, SIGCONT);
    member->stopped = false;
}

void members_stop_again(const struct members *members)
{
    for (int i = 0; i < members->count; i++)
        if (members->items[i].stopped)
            member_signal(&members->items[i], SIGSTOP);
}
