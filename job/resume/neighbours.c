/* Other jobs of the user may run in the same directory. The kernel does not say who
 * has changed a file, so there it is this job's doing only if a command leads to its name. */
#include "resume/inputs.h"

#include "base/directory.h"
#include "base/number.h"
#include "base/proc.h"
#include "base/text.h"
#include "core/programs.h"
#include "format/workdir.h"
#include "node/watch.h"

#include <ctype.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DIGITS "0123456789"

enum {
    MAX_LOGS = 200,
    CODE_LIMIT = 64 << 20,
    SWEEP_S = 60, /* within which the jobs of one start */
};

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
    const char *own = getenv("SLURM_JOB_ID");
    return job && cx_number(job, INT64_MAX) != (own ? cx_number(own, INT64_MAX) : rerun->job) &&
           !(dir && strcmp(dir, rerun->dir) == 0);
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
}

/* Whether another job's log lies beside `log`, and has been written since that time. */
static bool has_other_log(const struct rerun *rerun, const char *log, int64_t since)
{
    char id[32];
    char pattern[PATH_MAX];
    glob_t found = {0};
    bool has = false;
    snprintf(id, sizeof id, "%lld", (long long)rerun->job);
    const char *at = strstr(cx_path_name(log), id);
    if (!at)
        return false;
    cx_path(pattern, "%.*s[0-9]*%s", (int)(at - log), log, at + strlen(id));
    glob(pattern, 0, NULL, &found);
    for (size_t i = found.gl_pathc; i > 0 && found.gl_pathc - i < MAX_LOGS && !has; i--)
        has = strcmp(found.gl_pathv[i - 1], log) != 0 &&
              rerun_written_at(found.gl_pathv[i - 1]) >= since;
    globfree(&found);
    return has;
}

static void look_for_logs(const struct rerun *rerun, int64_t first_start)
{
    char log[PATH_MAX];
    char top[PATH_MAX];
    char first[PATH_MAX];
    char start[PATH_MAX];
    cx_attempt_path(first, rerun->dir, 0);
    cx_path(start, "%s/" CX_START_NOTE, first);
    /* Just before a retry, the job that it goes on from has written its log. */
    int64_t began = rerun_written_at(start);
    int64_t since = began - (began <= first_start ? SWEEP_S * INT64_C(1000000000) : 0);
    bool has_log = cx_fd_file(STDERR_FILENO, log);
    if (realpath(".", top) &&
        (getenv("SLURM_ARRAY_TASK_ID") || (has_log && cx_path_is_below(log, top) && began >= 0 &&
                                           has_other_log(rerun, log, since)))) {
        struct cx_buffer line = {0};
        cx_fields_put(&line, "top", top);
        cx_fields_put(&line, "log", has_log ? log : NULL);
        await_append(rerun, CX_WATCH_SHARED, "", &line);
        cx_buffer_free(&line);
    }
}

static bool differ_in_numbers_only(const char *one, const char *other)
{
    while (*one &&
           (*one == *other || (isdigit((unsigned char)*one) && isdigit((unsigned char)*other)))) {
        bool is_number = isdigit((unsigned char)*one);
        one += is_number ? strspn(one, DIGITS) : 1;
        other += is_number ? strspn(other, DIGITS) : 1;
    }
    return *one == *other;
}

bool neighbours_may_log_to(const struct rerun *rerun, const char *file)
{
    struct cx_list fields = {0};
    await_read(rerun, CX_WATCH_SHARED, "", &fields);
    const char *log = cx_fields_get(&fields, "log");
    bool may = log && differ_in_numbers_only(log, file);
    cx_list_free(&fields);
    return may;
}

void neighbours_list_known(const struct rerun *rerun, struct cx_list *places)
{
    struct cx_list fields = {0};
    await_read(rerun, CX_WATCH_SHARED, "", &fields);
    add_place(places, cx_fields_get(&fields, "top"));
    cx_list_free(&fields);
}

/* A neighbour that works further up than `home` is taken to keep out of it. */
static bool is_shared(const struct cx_list *places, const char *home, const char *file)
{
    for (size_t i = 0; i < places->count; i++)
        if (cx_path_is_within(file, places->items[i]) && !cx_path_is_below(home, places->items[i]))
            return true;
    return false;
}

bool neighbours_work_by(const struct cx_list *places, const char *file)
{
    char home[PATH_MAX];
    return !realpath(".", home) || is_shared(places, home, file);
}

/* What a command may build a name from: its arguments, then the variables that its code names. */
struct parts {
    const struct reader *command;
    struct cx_buffer arguments;
    struct cx_buffer values;
};

static void find_parts(struct parts *parts)
{
    char name[PATH_MAX];
    struct cx_list variables = {0};
    for (size_t i = 1; i < parts->command->words.count; i++)
        cx_buffer_printf(&parts->arguments, "%s ", parts->command->words.items[i]);
    cx_proc_variables((pid_t)parts->command->pid, &variables);
    if (variables.count == 0) /* it has ended */
        cx_proc_variables(getpid(), &variables);
    for (size_t i = 0; i < variables.count; i++) {
        size_t size = strcspn(variables.items[i], "=");
        cx_path(name, "%.*s", (int)size, variables.items[i]);
        if (size > 1 && !cx_starts_with(name, "CLUSTRIX_") &&
            interest_has_name(parts->command, name))
            cx_buffer_printf(&parts->values, "%s ", variables.items[i] + size);
    }
    cx_list_free(&variables);
}

/* Reads 007 or 0.5, and goes on behind it. */
static double take_number(const char **at)
{
    char text[64];
    size_t size = strspn(*at, DIGITS);
    if ((*at)[size] == '.' && isdigit((unsigned char)(*at)[size + 1]))
        size += 1 + strspn(*at + size + 1, DIGITS);
    snprintf(text, sizeof text, "%.*s", (int)size, *at);
    *at += size;
    return strtod(text, NULL);
}

/* What follows the number in a text; or NULL. */
static const char *find_number(const char *text, double number)
{
    while ((text = strpbrk(text, DIGITS)))
        if (take_number(&text) == number)
            return text;
    return NULL;
}

static bool has_word(const char *text, const char *word)
{
    for (const char *at = text; (at = strstr(at, word)); at++)
        if ((at == text || !isalpha((unsigned char)at[-1])) &&
            !isalpha((unsigned char)at[strlen(word)]))
            return true;
    return false;
}

/* A letter or two stand in any code, so at the start of a name they have to start a string too. */
static bool starts_string(const struct reader *command, const char *word, char next)
{
    char text[PATH_MAX];
    const char ends[] = {'{', '%', '$', '"', '\'', next, '\0'};
    for (const char *quote = "\"'/"; *quote; quote++)
        for (const char *end = ends; *end; end++)
            if (cx_path(text, "%c%s%c", *quote, word, *end) >= 0 &&
                interest_has_name(command, text))
                return true;
    return false;
}

/* `start` is in a path. */
static bool knows_word(const struct parts *parts, const char *start, size_t size)
{
    char word[PATH_MAX];
    cx_path(word, "%.*s", (int)size, start);
    if (has_word(cx_buffer_text(&parts->arguments), word) ||
        has_word(cx_buffer_text(&parts->values), word))
        return true;
    return size <= 2 && start[-1] == '/' ? starts_string(parts->command, word, start[size])
                                         : interest_has_name(parts->command, word);
}

/* A name with no ending may stand in any program by chance, and any name in an interpreter. */
static bool is_compiled_in(const struct reader *command, const char *name, size_t size)
{
    char path[PATH_MAX];
    struct cx_view code;
    cx_path(path, "%s/%s", command->path[0] == '/' ? "" : command->cwd, command->path);
    if (!memchr(name, '.', size) || program_named(cx_path_name(path))->interprets ||
        cx_view_open(&code, path) < 0)
        return false;
    bool is = code.size <= CODE_LIMIT && memmem(code.data, code.size, name, size);
    cx_view_close(&code);
    return is;
}

/* Whether it has a name whole, or all of its words and numbers, as for f"run_{task}". The numbers
 * of its arguments have to come in their order, since run_1_2 and run_2_1 may both be there. */
static bool knows_name(const struct parts *parts, const char *name, size_t size)
{
    const char *arguments = cx_buffer_text(&parts->arguments);
    if (strspn(name, DIGITS) < size &&
        (knows_word(parts, name, size) || is_compiled_in(parts->command, name, size)))
        return true;
    for (const char *at = name; at < name + size;) {
        const char *start = at;
        size_t run = 0;
        while (isalnum((unsigned char)at[run]))
            run++;
        bool is_whole = at[run] != '.' || !isdigit((unsigned char)at[run + 1]);
        if (isalpha((unsigned char)*at) && is_whole && knows_word(parts, at, run)) {
            at += run;
            continue;
        }
        if (isdigit((unsigned char)*at)) {
            double number = take_number(&at);
            const char *rest = find_number(arguments, number);
            if (!rest && !find_number(cx_buffer_text(&parts->values), number))
                return false;
            arguments = rest ? rest : arguments;
            continue;
        }
        while (isalpha((unsigned char)*at))
            at++;
        if (at > start && !knows_word(parts, start, (size_t)(at - start)))
            return false;
        at += at == start;
    }
    return true;
}

bool neighbours_leads_to(const struct reader *command, const char *file)
{
    char part[PATH_MAX];
    struct parts parts = {.command = command};
    bool does = true;
    find_parts(&parts);
    for (const char *name = file + 1; does && name[-1]; name += strcspn(name, "/") + 1) {
        size_t size = strcspn(name, "/");
        cx_path(part, "%.*s", (int)(name + size - file), file);
        does = cx_path_is_within(command->cwd, part) || knows_name(&parts, name, size);
    }
    cx_buffer_free(&parts.arguments);
    cx_buffer_free(&parts.values);
    return does;
}

bool neighbours_may_share(const struct rerun *rerun, const struct reader *command, const char *file)
{
    char name[PATH_MAX];
    struct cx_list place = {0};
    await_read(rerun, CX_WATCH_SHARED, "", &place);
    const char *top = cx_fields_get(&place, "top");
    char own[PATH_MAX];
    bool may = top && !(realpath(rerun->dir, own) && cx_path_is_within(file, own));
    const char *at =
        may && cx_path_is_below(file, top) ? file + strlen(top) + 1 : cx_path_name(file);
    for (; may && at[-1]; at += strcspn(at, "/") + 1) {
        cx_path(name, "%.*s", (int)strcspn(at, "/"), at);
        may = strstr(cx_buffer_text(&rerun->text), name) ||
              (command &&
               (interest_has_name(command, name) || is_compiled_in(command, name, strlen(name))));
    }
    cx_list_free(&place);
    return may;
}

void neighbours_note_table(const struct rerun *rerun, const char *file)
{
    struct cx_kept kept;
    cx_kept_name(&kept, rerun->dir, file);
    cx_carried_write(rerun->dir, CX_CARRIED_COMMON, kept.key, &(struct cx_buffer){0}, 0);
}

void neighbours_prepare(const struct rerun *rerun, int64_t since, int64_t ended)
{
    struct cx_list files = {0};
    look_for_logs(rerun, since);
    first_pass_list_opened(rerun, &files);
    first_pass_list_teed(rerun, &files);
    for (size_t i = 0; i < files.count; i++) {
        /* Before a retry, that is most likely the user's own doing. */
        bool has_changed_meanwhile =
            rerun->attempt > 0 && ended > 0 && rerun_written_at(files.items[i]) > ended;
        if (has_changed_meanwhile || neighbours_may_share(rerun, NULL, files.items[i]))
            neighbours_note_table(rerun, files.items[i]);
    }
    cx_list_free(&files);
}

bool neighbours_may_append(const struct rerun *rerun, const char *file)
{
    struct cx_kept kept;
    cx_kept_name(&kept, rerun->dir, file);
    return cx_carried_exists(rerun->dir, CX_CARRIED_COMMON, kept.key);
}

/* Whether a path has the number of another task of the array, and not that of this one. */
static bool names_other_task(const char *path)
{
    int64_t own = cx_number(getenv("SLURM_ARRAY_TASK_ID"), INT32_MAX);
    double least = (double)cx_number(getenv("SLURM_ARRAY_TASK_MIN"), INT32_MAX);
    double most = (double)cx_number(getenv("SLURM_ARRAY_TASK_MAX"), INT32_MAX);
    bool does = false;
    for (const char *at = own < 0 ? NULL : path; !does && at && (at = strpbrk(at, DIGITS));) {
        double number = take_number(&at);
        does = number >= least && number <= most;
    }
    return does && !find_number(path, (double)own);
}

static bool may_find_files(const struct reader *command)
{
    const char *program = command->words.items[0];
    const struct program *known = program_named(cx_path_name(program));
    return cx_is_find(program) ||
           (known->kind != KIND_CHORE && !known->filters && !known->moves_files);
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
        (command && neighbours_leads_to(command, file)))
        return DOER_JOB;
    bool may_reach = command && (is_around || !is_below_top) && may_find_files(command);
    if (cx_path_is_below(file, top) && names_other_task(file + strlen(top)))
        return DOER_NEIGHBOUR;
    return may_reach ? DOER_EITHER : DOER_NEIGHBOUR;
}
