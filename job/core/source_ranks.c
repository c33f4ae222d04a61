/* Whether a program's code has one rank create $CLUSTRIX_DONE for all. */
#include "core/source.h"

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

static const char *const checkpoints[] = {"CLUSTRIX_CHECKPOINT", NULL};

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
static bool reads_files(const struct cx_buffer *code)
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
    const char *text = cx_buffer_text(code);
    char line[SOURCE_LINE_SIZE];
    if (source_is_compiled(code))
        return mentions(code, compiled_reads);
    for (int indent = 0; source_next_line(&text, line, &indent);)
        if (source_line_fits(line, reads) || (strstr(line, "open(") && !source_line_writes(line)))
            return true;
    return false;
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

/* A block is known by its indentation. */
static bool only_one_rank_claims(const char *text)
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
    char line[SOURCE_LINE_SIZE];
    int guard = MAX_INDENT; /* of the outermost condition on the rank around this line */
    bool has_claimed = false;
    bool is_refuted = false;
    for (int indent = 0; !is_refuted && source_next_line(&text, line, &indent);) {
        size_t names = done.count;
        if (line[0] && indent <= guard)
            guard = MAX_INDENT;
        bool is_guarded = guard < MAX_INDENT || asks_for_first(line, &ranks);
        if (is_guarded && guard == MAX_INDENT && source_line_fits(line, conditions))
            guard = indent;
        source_follow(line, &origins, &ranks);
        source_follow(line, &done, &done);
        bool claims = done.count == names && source_has_any(line, strlen(line), &done);
        is_refuted =
            (claims && !is_guarded) || parts_ways(line, &ranks, has_claimed && !is_guarded);
        has_claimed |= claims;
    }
    cx_list_free(&origins);
    cx_list_free(&ranks);
    cx_list_free(&done);
    return has_claimed && !is_refuted;
}

bool source_unites_ranks(const struct cx_buffer *code)
{
    bool reads = reads_files(code);
    if (reads && !mentions(code, checkpoints))
        return false;
    /* Compiled code does not show who creates the file. But if it cannot resume, nobody saved. */
    return mentions(code, meetings) ||
           (source_is_compiled(code) ? !reads : only_one_rank_claims(cx_buffer_text(code)));
}
