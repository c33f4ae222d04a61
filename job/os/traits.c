/* What shows whether a warned rank may have saved although it has not said so, and whether the
 * save may lack a rank. */
#include "os/hold.h"

#include "base/proc.h"
#include "core/programs.h"
#include "format/fields.h"
#include "os/code.h"
#include "os/own_state.h"

#include <stdlib.h>
#include <string.h>

enum {
    BLOCK_SIZE = 512,
    YOUNG_MS = 10 * 60 * 1000,
};

/* The innermost launcher's variable comes first. RANK alone may be the user's own. */
static int64_t read_rank(const struct cx_list *variables)
{
    static const char *const names[] = {"OMPI_COMM_WORLD_RANK", "RANK", "PMI_RANK", "PMIX_RANK",
                                        "SLURM_PROCID"};
    int64_t rank = -1;
    for (size_t i = 0; i < CX_COUNT(names) && rank < 0; i++)
        if (strcmp(names[i], "RANK") != 0 || cx_fields_get(variables, "WORLD_SIZE"))
            rank = cx_fields_number(variables, names[i]);
    return rank;
}

static void note_program(struct hold *hold, const struct process *process)
{
    struct cx_list arguments = {0};
    cx_proc_arguments(process->pid, &arguments);
    code_find(process, &arguments, hold->ranks.path, &hold->ranks.code);
    hold->ranks.is_unread = true;
    bool declares = process->listens;
    for (size_t i = 1; i < arguments.count; i++)
        declares |= strstr(arguments.items[i], hold->files.save) != NULL;
    hold->ranks.traits = TRAIT_READ | (declares ? TRAIT_DECLARES : 0);
    cx_list_free(&arguments);
}

void traits_note(struct hold *hold, struct member *member, const struct process *process)
{
    char text[512];
    struct cx_list variables = {0};
    cx_proc_variables(member->pid, &variables);
    int64_t rank = read_rank(&variables);
    member->is_later_rank = rank > 0;
    cx_proc_read(member->pid, "io", text, sizeof text);
    member->blocks_before = (int64_t)(cx_proc_field(text, "write_bytes:", 10) / BLOCK_SIZE);
    /* One rank stands for all, since they are of one program. */
    if (rank == 1 && !hold->ranks.is_unread)
        note_program(hold, process);
    cx_list_free(&variables);
}

/* A launcher's own helpers have no rank from it. */
static bool is_rank_of_launcher(const struct hold *hold, const struct member *member)
{
    static const char *const names[] = {"OMPI_COMM_WORLD_RANK", "LOCAL_RANK", "PMI_RANK"};
    const struct member *members = hold->children->members.items;
    struct cx_list variables = {0};
    bool is_rank = false;
    if (member->parent >= 0 && members[member->parent].program->kind == KIND_LAUNCHER)
        cx_proc_variables(member->pid, &variables);
    for (size_t i = 0; i < CX_COUNT(names); i++)
        is_rank |= cx_fields_get(&variables, names[i]) != NULL;
    cx_list_free(&variables);
    return is_rank;
}

static bool runs_several_programs(pid_t launcher)
{
    struct cx_list words = {0};
    cx_proc_arguments(launcher, &words);
    bool does = cx_list_has(&words, "--multi-prog") || cx_list_has(&words, "--app") ||
                cx_list_has(&words, ":");
    cx_list_free(&words);
    return does;
}

unsigned traits_at_warning(const struct hold *hold, const struct member *member)
{
    if (member->standing == STANDING_WARNED || member->duty == DUTY_FOLLOW)
        return process_age_ns(member->start) / 1000000 < YOUNG_MS ? TRAIT_YOUNG : 0;
    if (member->duty == DUTY_SRUN || member->program->kind == KIND_LAUNCHER)
        return runs_several_programs(member->pid) ? TRAIT_MIXED : 0;
    return member->standing == STANDING_OTHER && is_rank_of_launcher(hold, member) ? TRAIT_ABSENT
                                                                                   : 0;
}

/* Where the kernel does not count, any new file of the user's may be this rank's. */
static unsigned traits_of_writes(struct hold *hold, const struct member *member)
{
    if (member->blocks < 0 || member->blocks > member->blocks_before ||
        hold->children->orphan_blocks > hold->orphan_blocks_before)
        return TRAIT_WROTE;
    if (!hold->new_scratch_files)
        hold->new_scratch_files = own_state_search_scratch(hold->began);
    return hold->new_scratch_files & (FILES_STATE | FILES_UNCOUNTED) ? TRAIT_UNCOUNTED : 0;
}

unsigned traits_of(struct hold *hold, const struct member *member)
{
    if (!member->ended || !member->is_later_rank)
        return 0;
    /* Only now, since reading a large program would have delayed the warning. */
    if (hold->ranks.is_unread) {
        struct cx_buffer *code = &hold->ranks.code;
        code_read(hold->ranks.path, code);
        hold->ranks.traits |= source_traits(code);
        hold->ranks.is_unread = false;
        cx_buffer_free(code);
    }
    return TRAIT_PRESENT | hold->ranks.traits | traits_of_writes(hold, member);
}
