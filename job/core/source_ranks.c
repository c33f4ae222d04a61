/* Whether a program's code has one rank create $CLUSTRIX_DONE for all. */
#include "core/source.h"

#include "core/parts.h"

#include <regex.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_INDENT = 128,
    MAX_CLAIMERS = 64,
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

static const char *const done_files[] = {"CLUSTRIX_DONE", NULL};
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

static struct cx_list list_of(const char *const *words)
{
    struct cx_list list = {0};
    for (; *words; words++)
        cx_list_add(&list, *words);
    return list;
}

/* What the lines of a source do. "All" is a line under no condition on the rank. */
struct roles {
    bool one_claims; /* creates $CLUSTRIX_DONE */
    bool all_claim;
    bool all_use_checkpoint;
    bool some_read;
    bool some_part_ways;
};

struct reading {
    struct cx_list givers; /* of the rank */
    struct cx_list ranks;  /* these three are variables */
    struct cx_list done;
    struct cx_list saves;
    struct cx_list claimers; /* functions */
    char function[SOURCE_LINE_SIZE];
    int function_indent;
    int guard; /* the indentation of the outermost condition on the rank around this line */
    bool follows_guard;
    struct roles roles;
};

/* The rank in `k == steps[rank]` or `k == 2 + rank` only says how much work there is. */
static bool has_bare_rank(const struct reading *reading, const char *line)
{
#define OPERAND "[[:alnum:]_$.{}]+"
    static const char uses[] = "\\[[^]'\" ][^]'\"]*]|[[:alnum:]_]{4}\\(" OPERAND "(, *" OPERAND
                               ")*\\)|" OPERAND "( *[+*/%] *|-| - )" OPERAND;
    char rest[SOURCE_LINE_SIZE];
    regex_t use;
    regmatch_t match;
    size_t size = (size_t)snprintf(rest, sizeof rest, "%s", line);
    if (!source_has_any(rest, size, &reading->ranks) || regcomp(&use, uses, REG_EXTENDED) != 0)
        return false;
    for (char *at = rest; regexec(&use, at, 1, &match, 0) == 0; at += match.rm_eo)
        memset(at + match.rm_so, ' ', (size_t)(match.rm_eo - match.rm_so));
    regfree(&use);
    return source_has_any(rest, size, &reading->ranks);
}

static bool tests_rank(const struct reading *reading, const char *line)
{
    static const char *const tests[] = {"if[ (]*", "* if[ (]*", "elif *",  "case *", "*unless *",
                                        "*&&*",    "*||*",      "* and *", NULL};
    static const char *const firsts[] = {"*is_main*", "*is_master*", "*is_*_zero*", NULL};
    return source_line_fits(line, tests) &&
           (source_line_fits(line, firsts) || has_bare_rank(reading, line));
}

/* Whether a line has the other ranks do something that the first does not, which may be a save. */
static bool parts_ways(const struct reading *reading, const char *line, bool is_inside)
{
    static const char *const others[] = {"*!=*0*",    "* -ne *",      "if* > 0*",
                                         "*==[1-9]*", "*== [1-9]*",   "*\\[* = [1-9]*",
                                         "if rank:*", "if not *is_*", NULL};
    static const char *const goes_on[] = {"else*", "elif*", "} else*", "*open(*", "*>[!&]*", NULL};
    if (tests_rank(reading, line))
        return source_line_fits(line, others);
    return reading->roles.one_claims && !is_inside &&
           (source_line_fits(line, goes_on) || source_line_writes(line));
}

/* Returns whether only some ranks come to this line. A block is known by its indentation. */
static bool follow_guard(struct reading *reading, const char *line, int indent)
{
    static const char *const opens[] = {"if[ (]*", "elif *", "case *", "unless *", NULL};
    static const char *const continues[] = {"else*", "elif*", "} else*", "then", NULL};
    static const char *const leaves[] = {"*return*", "*exit*", NULL};
    bool is_inside = indent > reading->guard || reading->follows_guard;
    bool tests = tests_rank(reading, line);
    reading->roles.some_part_ways |= parts_ways(reading, line, is_inside);
    if (!is_inside && !(indent == reading->guard && source_line_fits(line, continues)))
        reading->guard = MAX_INDENT;
    reading->follows_guard = false;
    if (tests && reading->guard == MAX_INDENT && source_line_fits(line, opens)) {
        reading->guard = indent;
        reading->follows_guard = strstr(line, "then") && !source_has_word(line, strlen(line), "fi");
    }
    bool is_guarded = tests || reading->guard < MAX_INDENT;
    /* After `if rank != 0: return`, the rest of the block around it is for the first alone. */
    if (is_guarded && reading->roles.some_part_ways && source_line_fits(line, leaves))
        reading->guard = (reading->guard < indent ? reading->guard : indent) - 1;
    return is_guarded;
}

static void follow_function(struct reading *reading, const char *line, int indent)
{
    static const char *const keyed[] = {"def *", "function *", "sub *", NULL};
    static const char *const bare[] = {"*() {*", "*(){*", "* <- function*", NULL};
    if (reading->function[0] && indent > reading->function_indent)
        return;
    const char *name = source_line_fits(line, keyed) ? strchr(line, ' ') + 1 : line;
    int size = name > line || source_line_fits(line, bare) ? (int)strcspn(name, " ({") : 0;
    snprintf(reading->function, sizeof reading->function, "%.*s", size, name);
    reading->function_indent = indent;
}

/* Whether a line has one of the names, other than to give it a further one. */
static bool uses(const char *line, struct cx_list *names)
{
    size_t known = names->count;
    source_follow(line, names, names);
    return names->count == known && source_has_any(line, strlen(line), names);
}

static void read_line(struct reading *reading, const char *line, int indent)
{
    static const char *const creates[] = {"*touch*", "*open*", "*create*", NULL};
    struct roles *roles = &reading->roles;
    bool is_guarded = follow_guard(reading, line, indent);
    /* As `first = rank == 0` is. */
    bool is_answer = strstr(line, "==") && !strstr(line, " if ") && has_bare_rank(reading, line);
    follow_function(reading, line, indent);
    source_follow(line, is_answer ? &reading->ranks : &reading->givers, &reading->ranks);
    bool claims = source_has_any(line, strlen(line), &reading->claimers);
    if (uses(line, &reading->done))
        claims |= source_line_writes(line) || source_line_fits(line, creates);
    if (claims && is_guarded)
        roles->one_claims = true;
    else if (claims && !reading->function[0])
        roles->all_claim = true;
    else if (claims && reading->claimers.count < MAX_CLAIMERS)
        cx_list_add(&reading->claimers, reading->function);
    roles->all_use_checkpoint |= uses(line, &reading->saves) && !is_guarded;
    roles->some_read |= reads_file(line);
}

static struct roles read_roles(const char *text)
{
    static const char *const givers[] = {
        ".rank",    "RANK",     "SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "PMI_RANK",
        "Get_rank", "get_rank", "Comm_rank",    "process_index",        NULL};
    struct reading reading = {.givers = list_of(givers),
                              .ranks = list_of(givers),
                              .done = list_of(done_files),
                              .saves = list_of(checkpoints),
                              .guard = MAX_INDENT};
    char line[SOURCE_LINE_SIZE];
    cx_list_add(&reading.ranks, "rank");
    cx_list_add(&reading.ranks, "global_rank");
    for (int indent = 0; source_next_line(&text, line, &indent);)
        if (line[0])
            read_line(&reading, line, indent);
    cx_list_free(&reading.givers);
    cx_list_free(&reading.ranks);
    cx_list_free(&reading.done);
    cx_list_free(&reading.saves);
    cx_list_free(&reading.claimers);
    return reading.roles;
}

/* Compiled code does not show who does what. But without MPI, no rank can know that the others have
 * finished. */
static struct roles guess_roles(const struct cx_buffer *code, bool meet)
{
    static const char *const starts[] = {"MPI_Init", "MPI_Init_thread", "mpi_init_",
                                         "mpi_init_f08_", NULL};
    bool knows = mentions(code, checkpoints);
    bool is_mpi = meet || mentions(code, starts);
    return (struct roles){.one_claims = meet,
                          .all_claim = !is_mpi && !knows && mentions(code, done_files),
                          .all_use_checkpoint = knows,
                          .some_read = mentions(code, compiled_reads)};
}

unsigned source_traits(const struct cx_buffer *code)
{
    bool meet = mentions(code, meetings);
    struct roles roles =
        source_is_compiled(code) ? guess_roles(code, meet) : read_roles(cx_buffer_text(code));
    unsigned traits = roles.all_use_checkpoint ? TRAIT_KNOWS_CHECKPOINT : 0;
    /* Ranks that leave a barrier together create the file at once, and may be counted as one. */
    if (roles.all_claim && !roles.one_claims && (roles.some_read || !meet))
        traits |= TRAIT_APART;
    if (roles.one_claims && !roles.all_claim && (meet || !roles.some_part_ways) &&
        (!roles.some_read || roles.all_use_checkpoint))
        traits |= TRAIT_UNITED;
    return traits;
}
