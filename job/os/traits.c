/* What shows whether a warned rank may have saved, although it has not said so. */
#include "os/hold.h"

#include "base/proc.h"
#include "format/fields.h"
#include "os/code.h"

#include <stdlib.h>
#include <string.h>

enum {
    BLOCK_SIZE = 512,
    MAPS_LIMIT = 16 << 20,
};

/* The innermost launcher's variable comes first. RANK alone may be the user's own. */
static int64_t read_rank(pid_t pid)
{
    static const char *const names[] = {"OMPI_COMM_WORLD_RANK", "RANK", "PMI_RANK", "PMIX_RANK",
                                        "SLURM_PROCID"};
    struct cx_list variables = {0};
    int64_t rank = -1;
    cx_proc_variables(pid, &variables);
    for (size_t i = 0; i < CX_COUNT(names) && rank < 0; i++)
        if (strcmp(names[i], "RANK") != 0 || cx_fields_get(&variables, "WORLD_SIZE"))
            rank = cx_fields_number(&variables, names[i]);
    cx_list_free(&variables);
    return rank;
}

static bool uses_mpi(pid_t pid)
{
    char path[PATH_MAX];
    struct cx_buffer maps = {0};
    cx_path(path, CX_HOST_ROOT "/proc/%d/maps", (int)pid);
    cx_file_read(path, 0, MAPS_LIMIT, &maps);
    bool found = strstr(cx_buffer_text(&maps), "/libmpi");
    cx_buffer_free(&maps);
    return found;
}

/* One rank stands for all, since they are of one program. */
static void note_program(const struct hold *hold, struct member *member,
                         const struct process *process)
{
    char path[PATH_MAX];
    struct cx_list arguments = {0};
    cx_proc_arguments(member->pid, &arguments);
    code_find(process, &arguments, path);
    member->code = strdup(path);
    member->traits =
        (uses_mpi(member->pid) ? TRAIT_MPI : 0) | (process->listens ? TRAIT_DECLARES : 0);
    for (size_t i = 1; i < arguments.count; i++)
        if (strstr(arguments.items[i], hold->files.save))
            member->traits |= TRAIT_DECLARES;
    cx_list_free(&arguments);
}

void traits_note(const struct hold *hold, struct member *member, const struct process *process)
{
    char text[512];
    int64_t rank = read_rank(member->pid);
    member->is_later_rank = rank > 0;
    cx_proc_read(member->pid, "io", text, sizeof text);
    member->blocks_before = (int64_t)(cx_proc_field(text, "write_bytes:", 10) / BLOCK_SIZE);
    if (rank == 1 && !member->code)
        note_program(hold, member, process);
}

unsigned traits_of(const struct hold *hold, struct member *member)
{
    bool orphans_wrote = hold->children->orphan_blocks > hold->orphan_blocks_before;
    bool wrote = member->blocks < 0 || member->blocks > member->blocks_before || orphans_wrote;
    if (!member->ended || !member->is_later_rank)
        return 0;
    /* Only now, since reading a large program would have delayed the warning. */
    if (member->code) {
        struct cx_buffer code = {0};
        code_read(member->code, &code);
        if (source_has_word(&code, "CLUSTRIX_CHECKPOINT"))
            member->traits |= TRAIT_DECLARES;
        cx_buffer_free(&code);
        free(member->code);
        member->code = NULL;
    }
    return member->traits | (wrote ? TRAIT_WROTE : 0);
}
