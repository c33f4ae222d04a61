#include "os/code.h"

#include "base/directory.h"
#include "base/proc.h"
#include "core/programs.h"

#include <stdio.h>
#include <string.h>

enum {
    CODE_LIMIT = 32 << 20,
    MAX_SOURCES = 200, /* beside a script */
};

/* R has its script in --file=, and an option of Python or Julia may have a value. */
static const char *find_script(const struct cx_list *arguments)
{
    bool is_command = false;
    const char *operand = program_operand(arguments, &is_command);
    for (size_t i = 1; !is_command && i < arguments->count; i++) {
        const char *equals = strchr(arguments->items[i], '=');
        if (source_is_named(arguments->items[i]))
            return equals ? equals + 1 : arguments->items[i];
    }
    return is_command ? NULL : operand;
}

void code_find(const struct process *process, const struct cx_list *arguments, char path[PATH_MAX])
{
    char found[PATH_MAX];
    const char *script = find_script(arguments);
    path[0] = '\0';
    if (!program_runs_source(process->program)) {
        if (process_read_link(process->pid, "", "exe", found))
            cx_path(path, CX_HOST_ROOT "%s", found);
    } else if (script && process_read_link(process->pid, "", "cwd", found)) {
        bool is_module = cx_list_has(arguments, "-m") && !source_is_named(script);
        cx_path(path, CX_HOST_ROOT "%s/%s%s", script[0] == '/' ? "" : found, script,
                is_module ? ".py" : "");
        for (size_t i = 0; is_module && path[0] && script[i]; i++)
            if (script[i] == '.')
                path[strlen(path) - strlen(script + i) - strlen(".py")] = '/';
    }
}

/* As by `import settings` or source("settings.R"). */
static bool is_included(const struct cx_buffer *script, const char *name)
{
    static const char *const forms[] = {"import ", "from ", "from .", "require ", "use "};
    char words[NAME_MAX + 16];
    bool found = source_has_word(script, name);
    for (size_t i = 0; i < CX_COUNT(forms) && !found; i++) {
        snprintf(words, sizeof words, "%s%.*s", forms[i], (int)strcspn(name, "."), name);
        found = source_has_word(script, words);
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
    if (own.size > 0 && strlen(own.data) == own.size)
        cx_directory_list(directory, &names);
    for (size_t i = 0; i < names.count && sources < MAX_SOURCES; i++) {
        const char *name = names.items[i];
        if (!source_is_named(name) || strcmp(name, cx_path_name(path)) == 0)
            continue;
        sources++;
        cx_path(other, "%s/%s", directory, name);
        if (is_included(&own, name) && cx_file_read(other, CX_FILE_FOLLOW, CODE_LIMIT, code) == 0)
            cx_buffer_puts(code, "\n");
    }
    cx_buffer_add(code, cx_buffer_text(&own), own.size);
    cx_buffer_free(&own);
    cx_list_free(&names);
}
