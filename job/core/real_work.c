#include "core/real_work.h"

#include "base/file.h"
#include "base/text.h"
#include "core/programs.h"
#include "core/shell/syntax.h"
#include "core/source.h"
#include "node/watch.h"

#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

enum {
    XARGS_CHILD_KILLED = 125,
    PROC_NAME_SIZE = 16,
};

int signal_of(int status)
{
    if (WIFSIGNALED(status))
        return WTERMSIG(status);
    int code = WEXITSTATUS(status);
    return code > 128 && code <= 128 + SIGSYS ? code - 128 : 0;
}

/* An uncaught exception is how such a program crashes, and it can come at once. */
static bool runs_source_file(const struct cx_list *words)
{
    bool interprets = program_runs_source(program_named(cx_path_name(words->items[0])));
    bool is_command = false;
    const char *operand = interprets ? program_operand(words, &is_command) : NULL;
    bool is_python = fnmatch("python*", cx_path_name(words->items[0]), 0) == 0;
    if (is_python && !is_command && operand)
        return strcmp(operand, "pip") != 0;
    if (is_python && !is_command)
        return words->count == 1 || cx_list_has(words, "-"); /* from its input */
    for (size_t k = 0; !is_command && k < (interprets ? words->count : 1); k++)
        if (source_is_named(words->items[k]))
            return true;
    return false;
}

bool is_chore(const char *command)
{
    return command && program_named(cx_path_name(command))->kind == KIND_CHORE;
}

/* As `pip show` and `conda list` do. */
static bool only_asks(const struct cx_list *words)
{
    static const char *const managers[] = {"pip", "pip3", "conda", "mamba", "micromamba", NULL};
    static const char *const questions[] = {"show", "list", "freeze", "check", "info", NULL};
    for (size_t i = 0; i < 3 && i + 1 < words->count; i++)
        if (word_is_one_of(cx_path_name(words->items[i]), managers))
            return word_is_one_of(words->items[i + 1], questions);
    return false;
}

/* Many programs exit with a failure after that. */
static bool asks_for_help(const struct cx_list *words)
{
    static const char *const options[] = {"--help", "--version", "-version", NULL};
    return word_is_one_of(words->items[words->count - 1], options);
}

static bool is_wrappers_own(const struct cx_list *words, size_t index)
{
    static const char *const valued[] = {"-s", "--signal", "-u", "-o", NULL};
    const char *word = words->items[index];
    return word_assigns(word) || strspn(word, "-0123456789") > 0 ||
           word_is_one_of(words->items[index - 1], valued);
}

/* The command itself, without the wrappers that only run it. */
static struct cx_list unwrapped(const struct cx_list *words)
{
    static const char *const wrappers[] = {"env",    "time",   "timeout", "nice",    "nohup",
                                           "stdbuf", "setsid", "numactl", "taskset", NULL};
    size_t first = 0;
    while (first + 1 < words->count && word_is_one_of(cx_path_name(words->items[first]), wrappers))
        do
            first++;
        while (first + 1 < words->count && is_wrappers_own(words, first));
    return (struct cx_list){.items = words->items + first, .count = words->count - first};
}

/* A tool that is installed, such as pip, may be a script too. The job's own are named by a path. */
static bool is_own_script(const struct cx_list *words, const struct run *run)
{
    if (!run->interpreter || !strchr(words->items[0], '/'))
        return false;
    const struct program *program = program_named(run->interpreter);
    return program->kind != KIND_SHELL && program_runs_source(program);
}

void command_put(const struct cx_list *words, struct cx_buffer *text)
{
    if (words->count > 0)
        cx_buffer_puts(text, cx_path_name(words->items[0]));
    for (size_t i = 1; i < words->count; i++)
        cx_buffer_printf(text, " %s", words->items[i]);
}

/* It fails at once if it cannot go on from where it was. */
static bool is_resumed(const struct cx_list *words, const struct cx_list *resumed)
{
    struct cx_buffer whole = {0};
    char title[PROC_NAME_SIZE];
    bool is_command = false;
    const char *name = cx_path_name(words->items[0]);
    const char *script =
        program_named(name)->interprets ? program_operand(words, &is_command) : NULL;
    snprintf(title, sizeof title, "%s", name);
    command_put(words, &whole);
    bool is_own = program_named(name)->kind == KIND_PROGRAM && !program_named(name)->interprets;
    bool found = cx_list_has(resumed, cx_buffer_text(&whole)) ||
                 (is_own && (cx_list_has(resumed, name) || cx_list_has(resumed, title))) ||
                 (script && !is_command && cx_list_has(resumed, cx_path_name(script)));
    cx_buffer_free(&whole);
    return found;
}

bool is_real_work(const struct cx_list *all_words, const struct run *run)
{
    int status = run->status;
    if (all_words->count == 0)
        return false;
    struct cx_list words = unwrapped(all_words);
    if (is_chore(words.items[0]) || signal_of(status) == SIGPIPE)
        return false;
    const char *command = cx_path_name(words.items[0]);
    const struct program *program = program_named(command);
    bool is_stage = strcmp(command, "clustrix") == 0 && cx_list_has(&words, "stage");
    bool is_known = program->kind == KIND_SRUN || program->kind == KIND_LAUNCHER ||
                    program->save_signal != 0 || is_stage || program->is_work;
    bool has_crashed = signal_of(status) != 0 || (strcmp(command, "xargs") == 0 &&
                                                  status == W_EXITCODE(XARGS_CHILD_KILLED, 0));
    if (!has_crashed && run->ms < CX_WORK_MS && asks_for_help(&words))
        return false;
    if (is_known || has_crashed || run->is_missing || is_resumed(&words, &run->resumed))
        return true;
    return !only_asks(&words) &&
           (run->ms >= CX_WORK_MS || runs_source_file(&words) || is_own_script(&words, run));
}
