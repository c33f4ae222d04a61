/* Whether a program's code has one rank create $CLUSTRIX_DONE for all. */
#include "core/source.h"

#include "core/parts.h"

#include <string.h>

enum {
    MAX_INDENT = 128
};

/* Ranks that go their own ways make these calls too, at their start or end. */
static const char *const meetings[] = {"MPI_Reduce",
                                       "MPI_Allreduce",
                                       "MPI_Gather",
                                       "MPI_Gatherv",
                                       "MPI_Allgather",
                                       "MPI_Recv",
                                       "MPI_Irecv",
                                       "MPI_Sendrecv",
                                       "mpi_reduce_",
                                       "mpi_allreduce_",
                                       "mpi_gather_",
                                       "mpi_recv_",
                                       "mpi_reduce_f08_",
                                       "mpi_allreduce_f08_",
                                       "PetscFinalize",
                                       "allreduce(",
                                       "Allreduce(",
                                       "all_reduce(",
                                       "comm.gather(",
                                       "comm.reduce(",
                                       "DistributedDataParallel",
                                       "MPI_Barrier",
                                       "MPI_File_open",
                                       "mpi_barrier_",
                                       "mpi_barrier_f08_",
                                       ".barrier(",
                                       ".Barrier(",
                                       NULL};

static const char *const checkpoints[] = {"CLUSTRIX_CHECKPOINT", "CLUSTRIX_RESUME", NULL};

static const char *const compiled_reads[] = {"read",
                                             "fread",
                                             "fgets",
                                             "getline",
                                             "fscanf",
                                             "__isoc99_fscanf",
                                             "__isoc23_fscanf",
                                             "access",
                                             "_gfortran_st_read",
                                             "for_read_seq",
                                             "for_read_seq_lis",
                                             "for_read_seq_fmt",
                                             "pread",
                                             "mmap",
                                             "stat",
                                             "H5Fopen",
                                             "nc_open",
                                             "MPI_File_read",
                                             "MPI_File_read_at",
                                             "MPI_File_read_all",
                                             "MPI_File_read_at_all",
                                             "libstdc++",
                                             NULL};

static bool has_one_of(const char *text, size_t size, const char *const *words)
{
    for (; *words; words++)
        if (source_has_word(text, size, *words))
            return true;
    return false;
}

/* Outside comments. */
static bool mentions(const struct cx_buffer *code, const char *const *words)
{
    const char *text = cx_buffer_text(code);
    char line[SOURCE_LINE_SIZE];
    if (source_is_compiled(code))
        return has_one_of(text, code->size, words);
    for (int indent = 0; source_next_line(&text, line, &indent);)
        if (has_one_of(line, strlen(line), words))
            return true;
    return false;
}

/* A program that looks at no file cannot resume. */
static bool reads_file(const char *line)
{
    static const char *const reads[] = {"*read[(_.lLR ]*",
                                        "*load*(*",
                                        "*exists(*",
                                        "*is*file(*",
                                        "*listdir(*",
                                        "*glob(*",
                                        "*connect(*",
                                        "*resume*",
                                        "cat [!>]*",
                                        "*(cat *",
                                        "*(<*",
                                        "*\\[ -[efs] *",
                                        NULL};
    return source_line_fits(line, reads) || (strstr(line, "open(") && !source_line_writes(line));
}

static bool asks_for_first(const char *line, const struct cx_list *ranks)
{
    static const char *const tests[] = {"*==*", "*\\[* = *", "* -eq *", "*not *", NULL};
    static const char *const firsts[] = {"*is_main*", "*is_master*", "*is_*_zero*", NULL};
    return source_line_fits(line, firsts) ||
           (source_line_fits(line, tests) && source_has_any(line, strlen(line), ranks));
}

/* Whether a line has the other ranks do something that the first does not, which may be a save. */
static bool parts_ways(const char *line, const struct cx_list *ranks, bool follows_claim)
{
    static const char *const tests[] = {"*!=*0*",     "* -ne *",        "if* > 0*", "*==[1-9]*",
                                        "*== [1-9]*", "*\\[* = [1-9]*", NULL};
    static const char *const goes_on[] = {"else*", "elif*", "} else*", "*open(*", "*>[!&]*", NULL};
    return (source_line_fits(line, tests) && source_has_any(line, strlen(line), ranks)) ||
           (follows_claim && (source_line_fits(line, goes_on) || source_line_writes(line)));
}

static struct cx_list list_of(const char *const *words)
{
    struct cx_list list = {0};
    for (; *words; words++)
        cx_list_add(&list, *words);
    return list;
}

/* Whether a line has one of the names, other than to give it a further one. */
static bool uses(const char *line, struct cx_list *names)
{
    size_t known = names->count;
    source_follow(line, names, names);
    return names->count == known && source_has_any(line, strlen(line), names);
}

/* What the lines of a source do. "All" is a line under no condition on the rank. */
struct roles {
    bool first_claims; /* creates $CLUSTRIX_DONE */
    bool all_claim;
    bool all_use_checkpoint;
    bool some_read;
    bool some_part_ways;
};

/* A block is known by its indentation. */
static struct roles read_roles(const char *text)
{
    static const char *const givers[] = {
        "rank",     "RANK",     "SLURM_PROCID", "OMPI_COMM_WORLD_RANK",
        "PMI_RANK", "Get_rank", "get_rank",     "process_index",
        NULL};
    static const char *const files[] = {"CLUSTRIX_DONE", NULL};
    static const char *const conditions[] = {"if[ (]*", "elif *", NULL};
    struct cx_list origins = list_of(givers);
    struct cx_list ranks = list_of(givers);
    struct cx_list done = list_of(files);
    struct cx_list saves = list_of(checkpoints);
    struct roles roles = {0};
    char line[SOURCE_LINE_SIZE];
    int guard = MAX_INDENT; /* of the outermost condition on the rank around this line */
    for (int indent = 0; source_next_line(&text, line, &indent);) {
        if (line[0] && indent <= guard)
            guard = MAX_INDENT;
        bool is_guarded = guard < MAX_INDENT || asks_for_first(line, &ranks);
        if (is_guarded && guard == MAX_INDENT && source_line_fits(line, conditions))
            guard = indent;
        source_follow(line, &origins, &ranks);
        bool claims = uses(line, &done);
        roles.some_part_ways |= parts_ways(line, &ranks, roles.first_claims && !is_guarded);
        roles.first_claims |= claims && is_guarded;
        roles.all_claim |= claims && !is_guarded;
        roles.all_use_checkpoint |= uses(line, &saves) && !is_guarded;
        roles.some_read |= reads_file(line);
    }
    cx_list_free(&origins);
    cx_list_free(&ranks);
    cx_list_free(&done);
    cx_list_free(&saves);
    return roles;
}

/* Compiled code does not show who does what. But if it cannot resume, nobody has saved. */
static struct roles guess_roles(const struct cx_buffer *code)
{
    bool reads = mentions(code, compiled_reads);
    return (struct roles){.first_claims = !reads || mentions(code, meetings),
                          .all_use_checkpoint = mentions(code, checkpoints),
                          .some_read = reads};
}

unsigned source_traits(const struct cx_buffer *code)
{
    struct roles roles =
        source_is_compiled(code) ? guess_roles(code) : read_roles(cx_buffer_text(code));
    bool is_united = roles.first_claims && !roles.all_claim &&
                     (!roles.some_part_ways || mentions(code, meetings)) &&
                     (!roles.some_read || roles.all_use_checkpoint);
    return (is_united ? TRAIT_UNITED : 0) | (roles.all_use_checkpoint ? TRAIT_KNOWS_CHECKPOINT : 0);
}
