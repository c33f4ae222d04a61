/* What a program's code shows of its ranks: who creates $CLUSTRIX_DONE, and where they save. */
#include "core/source.h"

#include "core/parts.h"
#include "core/roles.h"

#include <string.h>

/* Calls in which ranks hear of each other. Those that go their own ways may make one at the end. */
static const char *const meetings[] = {"MPI_Reduce",
                                       "MPI_Allreduce",
                                       "MPI_Gather",
                                       "MPI_Gatherv",
                                       "MPI_Allgather",
                                       "MPI_Allgatherv",
                                       "MPI_Alltoall",
                                       "MPI_Alltoallv",
                                       "MPI_Recv",
                                       "MPI_Irecv",
                                       "MPI_Sendrecv",
                                       "mpi_reduce_",
                                       "mpi_allreduce_",
                                       "mpi_gather_",
                                       "mpi_recv_",
                                       "mpi_irecv_",
                                       "mpi_sendrecv_",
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

/* Compiled code does not show who does what. But ranks that never meet cannot know of each other's
 * end, least of all if each can read a share of its own. */
static struct roles guess_roles(const struct cx_buffer *code, bool meet)
{
    static const char *const starts[] = {"MPI_Init", "MPI_Init_thread", "mpi_init_",
                                         "mpi_init_f08_", NULL};
    bool knows = mentions(code, checkpoint_variables);
    bool reads = mentions(code, compiled_reads);
    bool go_alone = !meet && (reads || !mentions(code, starts));
    return (struct roles){.one_claims = meet,
                          .all_claim = go_alone && !knows && mentions(code, done_variables),
                          .all_use_checkpoint = knows,
                          .some_read = reads};
}

unsigned source_traits(const struct cx_buffer *code)
{
    bool meet = mentions(code, meetings);
    struct roles roles =
        source_is_compiled(code) ? guess_roles(code, meet) : roles_read(cx_buffer_text(code));
    unsigned traits = roles.all_use_checkpoint ? TRAIT_KNOWS_CHECKPOINT : 0;
    /* Ranks that leave a barrier together create the file at once, and may be counted as one. */
    if (roles.all_claim && !roles.one_claims && (roles.some_read || !meet))
        traits |= TRAIT_APART;
    if (roles.one_claims && !roles.all_claim && (meet || !roles.some_part_ways) &&
        (!roles.some_read || roles.all_use_checkpoint))
        traits |= TRAIT_UNITED;
    return traits;
}
