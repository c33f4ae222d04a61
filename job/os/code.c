#include "os/code.h"

#include "base/directory.h"
#include "base/proc.h"
#include "core/programs.h"

#include <stdio.h>
#include <string.h>

enum {
    CODE_LIMIT = 32 << 20,
    SOURCE_LIMIT = 2 << 20,
    MAX_SOURCES = 200, /* beside a script */
};

/* R has its script in --file=, and an option of Python or Julia may have a value. */
static const char *find_script(const struct process *process, const struct cx_list *arguments)
{
    bool is_command = false;
    const char *file = program_option(arguments, "-f");
    if (process->program->script)
        return file ? file : process->program->script;
    for (size_t i = 1; i < arguments->count; i++) {
        const char *equals = strchr(arguments->items[i], '=');
        if (source_is_named(arguments->items[i]))
            return equals ? equals + 1 : arguments->items[i];
    }
    return cx_list_has(arguments, "-") ? NULL : program_operand(arguments, &is_command);
}

void code_find(const struct process *process, const struct cx_list *arguments, char path[PATH_MAX],
               struct cx_buffer *text)
{
    char found[PATH_MAX];
    bool is_command = false;
    const char *operand = program_operand(arguments, &is_command);
    const char *module = program_option(arguments, "-m");
    const char *script = find_script(process, arguments);
    is_command |=
        operand && operand == program_option(arguments, "-e") && kind_of(process) != KIND_SHELL;
    path[0] = '\0';
    if (!program_runs_source(process->program) && !process->program->script) {
        if (process_read_link(process->pid, "", "exe", found))
            cx_path(path, CX_HOST_ROOT "%s", found);
    } else if (is_command && operand) {
        cx_buffer_puts(text, operand);
    } else if (!script) {
        cx_path(path, CX_HOST_ROOT "/proc/%d/fd/0", (int)process->pid);
    } else if (process_read_link(process->pid, "", "cwd", found)) {
        bool is_module = module && module == operand;
        char name[PATH_MAX];
        cx_path(name, "%s", is_module ? module : script);
        for (char *dot = name; is_module && (dot = strchr(dot, '.'));)
            *dot = '/';
        cx_path(path, CX_HOST_ROOT "%s/%s%s", name[0] == '/' ? "" : found, name,
                is_module ? ".py" : "");
    }
}

/* As by `import settings` or source("settings.R"). */
static bool is_included(const struct cx_buffer *script, const char *name)
{
    static const char *const forms[] = {"import ", "from ", "from .", "require ", "use "};
    char words[NAME_MAX + 16];
    bool found = source_has_word(script->data, script->size, name);
    for (size_t i = 0; i < CX_COUNT(forms) && !found; i++) {
        snprintf(words, sizeof words, "%s%.*s", forms[i], (int)strcspn(name, "."), name);
        found = source_has_word(script->data, script->size, words);
    }
    return found;
}

void code_read(const char *path, struct cx_buffer *code)
{
    char directory[PATH_MAX];
    char other[PATH_MAX];
    struct cx_buffer own = {0};
    struct cx_list names = {0};
    int sources = 0;
    cx_path_parent(directory, path);
    cx_file_read(path, CX_FILE_FOLLOW, CODE_LIMIT, &own);
    if (own.size > SOURCE_LIMIT && !source_is_compiled(&own))
        cx_buffer_free(&own); /* it is data */
    if (own.size > 0 && !source_is_compiled(&own))
        cx_directory_list(directory, &names);
    for (size_t i = 0; i < names.count && sources < MAX_SOURCES; i++) {
        const char *name = names.items[i];
        if (!source_is_named(name) || strcmp(name, cx_path_name(path)) == 0)
            continue;
        sources++;
        cx_path(other, "%s/%s", directory, name);
        if (is_included(&own, name) && cx_file_read(other, CX_FILE_FOLLOW, SOURCE_LIMIT, code) == 0)
            cx_buffer_puts(code, "\n");
    }
    cx_buffer_add(code, cx_buffer_text(&own), own.size);
    cx_buffer_free(&own);
    cx_list_free(&names);
}
