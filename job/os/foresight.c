#include "os/foresight.h"

#include "base/directory.h"
#include "base/proc.h"
#include "base/text.h"
#include "core/programs.h"
#include "os/code.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    STARTING_MS = 5000, /* a monitor too is busy while it starts */
    BUSY_PERCENT = 30,
    NAMING_WORDS = 3, /* as in `python3 tool.py monitor` */
    SETTINGS_LIMIT = 1 << 20,
};

bool foresight_begin(struct foresight *sight, pid_t pid, const struct cx_list *outputs)
{
    *sight = (struct foresight){.outputs = outputs, .pid = pid};
    return process_read_link(pid, "", "cwd", sight->cwd);
}

bool foresight_names_output(struct foresight *sight, const char *word)
{
    char given[PATH_MAX];
    char parent[PATH_MAX];
    char real[PATH_MAX];
    cx_path(given, "%s/%s", word[0] == '/' ? "" : sight->cwd, word);
    cx_path_parent(parent, given);
    if (realpath(given, real))
        cx_path(given, "%s", real);
    else if (realpath(parent, real))
        cx_path(given, "%s/%s", real, cx_path_name(word));
    else
        cx_path(given, "%s", word);
    bool is_output = path_is_output(given, sight->outputs);
    if (is_output)
        cx_path(sight->path, "%s", given);
    return is_output;
}

/* For an argument or a variable, such as PATH or NAME=PATH. */
static bool gives_output(struct foresight *sight, const char *text)
{
    const char *word = strchr(text, '=') ? strchr(text, '=') + 1 : text;
    bool is_among_outputs = path_is_output(sight->cwd, sight->outputs);
    bool may_be_no_path = (word[0] != '/' && is_among_outputs) || strpbrk(word, "*? ");
    return word[0] && !may_be_no_path && foresight_names_output(sight, word);
}

bool foresight_names_new_output(struct foresight *sight, const struct cx_list *words, size_t first)
{
    for (size_t i = first; i < words->count; i++)
        if (gives_output(sight, words->items[i]) && !cx_file_exists(sight->path))
            return true;
    return false;
}

static bool is_given_output(struct foresight *sight, const struct cx_list *arguments)
{
    for (size_t i = 1; i < arguments->count; i++)
        if (gives_output(sight, arguments->items[i]))
            return true;
    return false;
}

/* Raises *most to what the code does with the output that it would know by `names`. */
static void weigh(const struct cx_buffer *code, struct cx_list *names, const char *output,
                  enum source_use *most, char path[PATH_MAX])
{
    enum source_use use = source_use_of(code, names);
    if (use > *most) {
        *most = use;
        cx_path(path, "%s", output);
    }
    cx_list_free(names);
}

static enum source_use use_by_name(struct foresight *sight, const struct cx_buffer *code)
{
    static const char *const openings[] = {"\"", "'", "=", "= ", ": "};
    enum source_use most = SOURCE_IGNORES;
    char path[PATH_MAX] = "";
    struct cx_list variables = {0};
    struct cx_list names = {0};
    cx_proc_variables(sight->pid, &variables);
    for (size_t i = 0; i < variables.count; i++) {
        const char *entry = variables.items[i];
        if (!strchr(entry, '/') || strchr(entry, ':') || !gives_output(sight, entry))
            continue;
        cx_list_printf(&names, "%.*s", (int)strcspn(entry, "="), entry);
        weigh(code, &names, sight->path, &most, path);
    }
    for (size_t i = 0; i < sight->outputs->count; i++) {
        const char *output = sight->outputs->items[i];
        bool is_near = cx_starts_with(output, sight->cwd) && output[strlen(sight->cwd)] == '/';
        const char *name = output + (is_near ? strlen(sight->cwd) + 1 : 0);
        cx_list_add(&names, output);
        for (size_t k = 0; k < CX_COUNT(openings); k++)
            cx_list_printf(&names, "%s%s", openings[k], name);
        cx_list_printf(&names, "%s/", name);
        weigh(code, &names, output, &most, path);
    }
    cx_path(sight->path, "%s", path);
    cx_list_free(&variables);
    return most;
}

static bool is_configured(struct foresight *sight, const struct cx_list *arguments)
{
    static const char *const settings[] = {"*.json", "*.y*ml", "*.toml", "*.ini", "*.c*f*", "*.in",
                                           "*.inp",  "*.nml",  "*.par*", "*.xml", NULL};
    bool found = false;
    for (size_t i = 1; i < arguments->count && !found; i++) {
        char path[PATH_MAX];
        struct cx_buffer text = {0};
        const char *equals = strchr(arguments->items[i], '=');
        const char *name = equals ? equals + 1 : arguments->items[i];
        cx_path(path, CX_HOST_ROOT "%s/%s", name[0] == '/' ? "" : sight->cwd, name);
        found = source_line_fits(name, settings) &&
                cx_file_read(path, CX_FILE_FOLLOW, SETTINGS_LIMIT, &text) == 0 &&
                use_by_name(sight, &text) != SOURCE_IGNORES;
        cx_buffer_free(&text);
    }
    return found;
}

/* Also where the code does not name the output, but is handed it. */
static enum source_use use_of(struct foresight *sight, const struct cx_buffer *code,
                              const struct cx_list *arguments)
{
    static const char *const argument_lists[] = {"argv", "ARGV", "ARGS", "commandArgs",
                                                 "parse_args"};
    char path[PATH_MAX];
    struct cx_list names = {0};
    enum source_use most = use_by_name(sight, code);
    cx_path(path, "%s", sight->path);
    if (foresight_names_output(sight, sight->cwd) || is_configured(sight, arguments))
        cx_list_add(&names, "");
    else if (is_given_output(sight, arguments))
        for (size_t i = 0; i < CX_COUNT(argument_lists); i++)
            cx_list_add(&names, argument_lists[i]);
    if (names.count > 0 && most == SOURCE_IGNORES) {
        most = SOURCE_NAMES;
        cx_path(path, "%s", sight->path);
    }
    if (!source_is_compiled(code))
        weigh(code, &names, sight->path, &most, path);
    cx_path(sight->path, "%s", path);
    cx_list_free(&names);
    return most;
}

bool foresight_file_writes(struct foresight *sight, const char *file)
{
    char path[PATH_MAX];
    struct cx_buffer code = {0};
    cx_path(path, CX_HOST_ROOT "%s/%s", file[0] == '/' ? "" : sight->cwd, file);
    code_read(path, &code);
    bool writes = code.size > 0 && use_of(sight, &code, &(struct cx_list){0}) == SOURCE_WRITES;
    cx_buffer_free(&code);
    return writes;
}

/* Time in the run queue counts, so that a crowded node makes no difference. */
static bool is_busy(pid_t pid)
{
    char text[128];
    char *waited = NULL;
    struct cx_proc_stat stat;
    if (cx_proc_stat(pid, &stat) < 0)
        return false;
    int64_t ticks = sysconf(_SC_CLK_TCK);
    int64_t age_ms = process_age_ns(stat.start_ticks) / 1000000;
    cx_proc_read(pid, "schedstat", text, sizeof text);
    strtoll(text, &waited, 10);
    int64_t busy_ms = stat.cpu_ticks * 1000 / ticks + strtoll(waited, NULL, 10) / 1000000;
    return age_ms >= STARTING_MS && busy_ms * 100 >= age_ms * BUSY_PERCENT &&
           process_has_thread_in(pid, "RD");
}

static bool is_computing(const struct tree *tree, int index)
{
    for (int i = index; i < tree->count; i++)
        if (tree_is_below(tree, i, index) && is_busy(tree->items[i].pid))
            return true;
    return false;
}

static enum source_use use_of_process(struct foresight *sight, const struct process *process,
                                      const struct cx_list *arguments)
{
    char path[PATH_MAX];
    struct cx_buffer code = {0};
    code_find(process, arguments, path, &code);
    code_read(path, &code);
    if (code.size == 0 && sight->input)
        cx_buffer_puts(&code, sight->input);
    enum source_use use = use_of(sight, &code, arguments);
    /* Compiled code does not show its loops. But a monitor has written to its log by now. */
    char counts[512];
    cx_proc_read(process->pid, "io", counts, sizeof counts);
    if (use == SOURCE_WRITES && source_is_compiled(&code) &&
        cx_proc_field(counts, "syscw:", 10) > 0)
        use = SOURCE_NAMES;
    cx_buffer_free(&code);
    return use;
}

/* One tool may be both the job's program and, in another mode, its monitor. */
static bool is_called_monitor(const struct cx_list *arguments)
{
    static const char *const names[] = {"*monitor*", "mon",         "mon.*", "*watch*", "*serve*",
                                        "*daemon*",  "*heartbeat*", "hb",    "hb.*",    "status",
                                        "idle",      "*backup*",    NULL};
    for (size_t i = 0; i < arguments->count && i < NAMING_WORDS; i++)
        if (!strchr(arguments->items[i], ' ') &&
            source_line_fits(cx_path_name(arguments->items[i]), names))
            return true;
    return false;
}

static int stop_at_file(const char *path, const struct stat *status, void *data)
{
    (void)path;
    (void)data;
    return status && S_ISREG(status->st_mode);
}

static bool has_any_output(const struct cx_list *outputs)
{
    bool found = false;
    for (size_t i = 0; i < outputs->count && !found; i++)
        found = cx_tree_walk(outputs->items[i], stop_at_file, NULL) > 0;
    return found;
}

enum prospect foresight_judge(struct foresight *sight, const struct tree *tree, int index)
{
    const struct process *process = &tree->items[index];
    const struct program *program = process->program;
    struct cx_proc_stat stat = {0};
    struct cx_list arguments = {0};
    enum source_use use = SOURCE_IGNORES;
    bool has_own_code = program->kind == KIND_PROGRAM || program->interprets || program->script;
    cx_proc_arguments(process->pid, &arguments);
    bool is_monitor = is_called_monitor(&arguments);
    bool is_told_to =
        program->kind != KIND_CHORE && foresight_names_new_output(sight, &arguments, 1);
    if (is_told_to)
        use = SOURCE_WRITES;
    else if (program->kind == KIND_SHELL ? sight->judges_shells : has_own_code)
        use = use_of_process(sight, process, &arguments);
    cx_list_free(&arguments);
    if (use == SOURCE_IGNORES)
        return PROSPECT_NONE;
    /* A forked worker has all of its parent's code, whatever it is there for. */
    cx_proc_stat(process->pid, &stat);
    bool will_write = is_told_to || (use == SOURCE_WRITES && stat.has_run_exec);
    /* If the job has no output at all, then nobody else has done this one's work. */
    if (!is_monitor && (will_write || !has_any_output(sight->outputs)))
        return PROSPECT_WRITE;
    return is_computing(tree, index) ? PROSPECT_WRITE : PROSPECT_DOUBT;
}
