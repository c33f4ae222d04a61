#include "core/roles.h"

#include "core/source.h"

#include <regex.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_INDENT = 128,
    MAX_CLAIMERS = 64,
    MAX_PASSES = 5,
};

const char *const done_variables[] = {"CLUSTRIX_DONE", NULL};
const char *const checkpoint_variables[] = {"CLUSTRIX_CHECKPOINT", "CLUSTRIX_RESUME", NULL};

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

struct reading {
    struct cx_list givers; /* of the rank */
    struct cx_list ranks;  /* these three are variables */
    struct cx_list done;
    struct cx_list saves;
    struct cx_list *claimers; /* functions */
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
static bool parts_ways(const struct reading *reading, const char *line, bool tests, bool is_inside)
{
    static const char *const others[] = {"*!=*0*",    "* -ne *",      "if* > 0*",
                                         "*==[1-9]*", "*== [1-9]*",   "*\\[* = [1-9]*",
                                         "if rank:*", "if not *is_*", NULL};
    static const char *const goes_on[] = {"else*", "elif*", "} else*", "*open(*", "*>[!&]*", NULL};
    if (tests)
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
    reading->roles.some_part_ways |= parts_ways(reading, line, tests, is_inside);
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
    static const char *const creates[] = {"*touch*", "*open*", "*create*", "*>*", NULL};
    struct roles *roles = &reading->roles;
    bool is_guarded = follow_guard(reading, line, indent);
    /* As `first = rank == 0` is. */
    bool is_answer = strstr(line, "==") && !strstr(line, " if ") && has_bare_rank(reading, line);
    follow_function(reading, line, indent);
    source_follow(line, is_answer ? &reading->ranks : &reading->givers, &reading->ranks);
    bool claims = source_has_any(line, strlen(line), reading->claimers);
    if (uses(line, &reading->done))
        claims |= source_line_writes(line) || source_line_fits(line, creates);
    if (claims && is_guarded)
        roles->one_claims = true;
    else if (claims && !reading->function[0])
        roles->all_claim = true;
    else if (claims && reading->claimers->count < MAX_CLAIMERS &&
             !cx_list_has(reading->claimers, reading->function))
        cx_list_add(reading->claimers, reading->function);
    roles->all_use_checkpoint |= uses(line, &reading->saves) && !is_guarded;
    roles->some_read |= reads_file(line);
}

static struct roles read_once(const char *text, struct cx_list *claimers)
{
    static const char *const givers[] = {
        ".rank",    "RANK",     "SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "PMI_RANK",
        "Get_rank", "get_rank", "Comm_rank",    "process_index",        NULL};
    struct reading reading = {.givers = list_of(givers),
                              .ranks = list_of(givers),
                              .done = list_of(done_variables),
                              .saves = list_of(checkpoint_variables),
                              .claimers = claimers,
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
    return reading.roles;
}

/* A function may stand above those that it calls. */
struct roles roles_read(const char *text)
{
    struct cx_list claimers = {0};
    struct roles roles = read_once(text, &claimers);
    for (size_t known = 0, pass = 1; claimers.count > known && pass < MAX_PASSES; pass++) {
        known = claimers.count;
        roles = read_once(text, &claimers);
    }
    cx_list_free(&claimers);
    return roles;
}
