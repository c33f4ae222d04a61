/* Other jobs of the user may run on this node, in the same directory. The kernel does not say who
 * has changed a file, so there it is this job's doing only if a command leads to its name. */
#include "resume/inputs.h"

#include "base/directory.h"
#include "base/number.h"
#include "base/proc.h"
#include "core/programs.h"
#include "node/watch.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DIGITS "0123456789"

static void add_place(struct cx_list *places, const char *path)
{
    char real[PATH_MAX];
    if (path && realpath(path, real) && !cx_list_has(places, real))
        cx_list_add(places, real);
}

/* The parts of a heterogeneous job have ids of their own. */
static bool is_of_other_job(const struct rerun *rerun, const struct cx_list *variables)
{
    const char *dir = cx_fields_get(variables, "CLUSTRIX_DIR");
    const char *job = cx_fields_get(variables, "SLURM_JOB_ID");
    return job && cx_number(job, INT64_MAX) != rerun->job && !(dir && strcmp(dir, rerun->dir) == 0);
}

void neighbours_find(const struct rerun *rerun, struct cx_list *places)
{
    char path[PATH_MAX];
    struct cx_list pids = {0};
    cx_directory_list("/proc", &pids);
    for (size_t i = 0; i < pids.count; i++) {
        struct stat status;
        struct cx_list variables = {0};
        int64_t pid = cx_number(pids.items[i], INT32_MAX);
        cx_path(path, "/proc/%s/cwd", pids.items[i]);
        if (pid > 0 && lstat(path, &status) == 0 && status.st_uid == getuid())
            cx_proc_variables((pid_t)pid, &variables);
        if (is_of_other_job(rerun, &variables)) {
            add_place(places, path);
            add_place(places, cx_fields_get(&variables, "SLURM_SUBMIT_DIR"));
        }
        cx_list_free(&variables);
    }
    cx_list_free(&pids);
    /* A site may hide each job's processes from the others. */
    if (getenv("SLURM_ARRAY_TASK_ID"))
        add_place(places, ".");
}

/* A neighbour that works further up than `home` is taken to keep out of it. */
static bool is_shared(const struct cx_list *places, const char *home, const char *file)
{
    for (size_t i = 0; i < places->count; i++)
        if (cx_path_is_within(file, places->items[i]) && !cx_path_is_below(home, places->items[i]))
            return true;
    return false;
}

static bool has_number(const char *text, long long number)
{
    for (char *end = NULL; text && (text = strpbrk(text, DIGITS)); text = end)
        if (strtoll(text, &end, 10) == number)
            return true;
    return false;
}

static bool knows_number(const struct reader *command, long long number)
{
    bool knows = has_number(getenv("SLURM_ARRAY_TASK_ID"), number) ||
                 has_number(getenv("SLURM_ARRAY_JOB_ID"), number) ||
                 has_number(getenv("SLURM_JOB_ID"), number);
    for (size_t i = 1; i < command->words.count && !knows; i++)
        knows = has_number(command->words.items[i], number);
    return knows;
}

static bool knows_word(const struct reader *command, const char *start, size_t size)
{
    char word[PATH_MAX];
    cx_path(word, "%.*s", (int)size, start);
    for (size_t i = 1; i < command->words.count; i++)
        if (strstr(command->words.items[i], word))
            return true;
    return interest_has_name(command, word);
}

/* Whether it has a name whole, or all of its words and numbers, as for f"run_{task}". */
static bool knows_name(const struct reader *command, const char *name, size_t size)
{
    bool is_number = strspn(name, DIGITS) >= size;
    if (!is_number && knows_word(command, name, size))
        return true;
    for (size_t at = 0, run = 0; at<size; at += run> 0 ? run : 1) {
        for (run = 0; isalpha((unsigned char)name[at + run]);)
            run++;
        if (run > 0 && !knows_word(command, name + at, run))
            return false;
        if (run == 0 && (run = strspn(name + at, DIGITS)) > 0 &&
            !knows_number(command, strtoll(name + at, NULL, 10)))
            return false;
    }
    return true;
}

/* Whether it knows each name on the way from its directory. */
static bool leads_to(const struct reader *command, const char *file)
{
    char part[PATH_MAX];
    for (const char *name = file + 1; name[-1]; name += strcspn(name, "/") + 1) {
        size_t size = strcspn(name, "/");
        cx_path(part, "%.*s", (int)(name + size - file), file);
        if (!cx_path_is_within(command->cwd, part) && !knows_name(command, name, size))
            return false;
    }
    return true;
}

static bool may_find_files(const struct reader *command)
{
    const char *program = command->words.items[0];
    return cx_is_find(program) || program_named(cx_path_name(program))->kind != KIND_CHORE;
}

enum doer neighbours_judge(const struct rerun *rerun, const struct cx_list *places,
                           const struct reader *command, const char *file)
{
    char top[PATH_MAX] = "/";
    char own[PATH_MAX];
    bool is_below_top = realpath(".", top) && command && cx_path_is_below(command->cwd, top);
    bool is_around = command && cx_path_is_within(file, command->cwd);
    if (!is_shared(places, is_below_top && is_around ? command->cwd : top, file) ||
        (realpath(rerun->dir, own) && cx_path_is_within(file, own)) ||
        (command && leads_to(command, file)))
        return DOER_JOB;
    bool may_reach = command && (is_around || !is_below_top) && may_find_files(command);
    return may_reach ? DOER_EITHER : DOER_NEIGHBOUR;
}
