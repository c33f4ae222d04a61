#include "submit/revision.h"

#include "format/exports.h"
#include "format/fields.h"
#include "format/variables.h"
#include "slurm/options.h"
#include "submit/export_option.h"

#include <string.h>
#include <strings.h>

void cx_revision_drop_spent(struct cx_list *options, bool has_started)
{
    static const char *const once[] = {
        "hold",  "quiet",        "parsable",       "wait",         "wrap",
        "array", "clustrix-dir", "clustrix-token", "clustrix-map", "clustrix-whole"};
    for (size_t i = 0; i < CX_COUNT(once); i++)
        cx_options_drop(options, once[i]);
    if (has_started) {
        cx_options_drop(options, "dependency");
        cx_options_drop(options, "begin");
    }
}

static void add_to_export(struct cx_list *options, const char *change, const char *script,
                          const struct cx_list *variables)
{
    struct cx_list directives = {0};
    struct cx_buffer value = {0};
    cx_options_add_directives(&directives, script);
    const char *before = cx_options_get(options, "export");
    if (!before)
        before = cx_fields_get(variables, "SBATCH_EXPORT");
    if (!before)
        before = cx_options_get(&directives, "export");
    cx_export_merge(before, change, &value);
    if (strcmp(cx_buffer_text(&value), before ? before : "ALL") != 0) {
        cx_options_drop(options, "export");
        cx_list_printf(options, "--export=%s", value.size > 0 ? value.data : "NONE");
    }
    options->failed |= directives.failed || value.failed;
    cx_buffer_free(&value);
    cx_list_free(&directives);
}

void cx_revision_apply_options(struct cx_list *options, const struct cx_list *changes,
                               const char *script, const struct cx_list *variables)
{
    for (size_t i = 0; i < changes->count; i++) {
        const char *option = changes->items[i];
        if (cx_option_is(option, "export"))
            add_to_export(options, cx_option_value(option), script, variables);
        else
            cx_options_override(options, option);
    }
    options->failed |= changes->failed;
}

/* The NAME=VALUE of `shell` with the name that `variable` has, or NULL. */
static const char *find(char *const *shell, const char *variable)
{
    size_t size = strcspn(variable, "=");
    for (char *const *at = shell; at && *at; at++)
        if (strncmp(*at, variable, size) == 0 && (*at)[size] == '=')
            return *at;
    return NULL;
}

static void add_removal(struct cx_list *changes, const char *variable)
{
    cx_list_printf(changes, "%.*s", (int)strcspn(variable, "="), variable);
}

static void take_all(const struct cx_list *saved, char *const *shell, struct cx_list *changes)
{
    for (size_t i = 0; i < saved->count; i++)
        if (!find(shell, saved->items[i]))
            add_removal(changes, saved->items[i]);
    for (char *const *at = shell; at && *at; at++)
        if (strchr(*at, '=') && cx_variable_kind(*at) != CX_VARIABLE_OF_SESSION)
            cx_list_add(changes, *at);
}

static int take_named(const char *value, char *const *shell, struct cx_list *changes,
                      struct cx_error *error)
{
    struct cx_list items = {0};
    int result = 0;
    cx_exports_split(value, &items);
    for (size_t i = 0; i < items.count && result == 0; i++) {
        const char *name = items.items[i];
        if (!cx_export_is_name(name))
            continue;
        if (find(shell, name))
            cx_list_add(changes, find(shell, name));
        else
            result = cx_fail(error,
                             "--export names %.200s, which this shell does not export. Set it, or "
                             "give its value: --export=%.200s=VALUE",
                             name, name);
    }
    changes->failed |= items.failed;
    cx_list_free(&items);
    return result;
}

int cx_revision_take_exports(const struct cx_list *options, const struct cx_list *saved,
                             char *const *shell, struct cx_list *changes, struct cx_error *error)
{
    for (size_t i = 0; i < options->count; i++) {
        const char *value = cx_option_value(options->items[i]);
        if (!cx_option_is(options->items[i], "export"))
            continue;
        if (strcasecmp(value, "ALL") == 0)
            take_all(saved, shell, changes);
        else if (take_named(value, shell, changes, error) < 0)
            return -1;
    }
    return 0;
}

void cx_revision_apply_variables(struct cx_list *variables, const struct cx_list *changes)
{
    struct cx_list result = {.failed = variables->failed || changes->failed};
    for (size_t i = 0; i < variables->count; i++)
        if (!cx_fields_have_key_of(changes, 0, variables->items[i]))
            cx_list_add(&result, variables->items[i]);
    for (size_t i = 0; i < changes->count; i++) {
        const char *change = changes->items[i];
        if (strchr(change, '=') && !cx_fields_have_key_of(changes, i + 1, change))
            cx_list_add(&result, change);
    }
    cx_list_free(variables);
    *variables = result;
}

void cx_revision_restore(const struct cx_list *saved, char *const *shell, struct cx_list *changes)
{
    for (char *const *at = shell; at && *at; at++)
        if (cx_variable_kind(*at) == CX_VARIABLE_OF_WORK && !cx_fields_have_key_of(saved, 0, *at))
            add_removal(changes, *at);
    for (size_t i = 0; i < saved->count; i++) {
        enum cx_variable_kind kind = cx_variable_kind(saved->items[i]);
        bool is_last_resort = kind == CX_VARIABLE_RENEWABLE && !find(shell, saved->items[i]);
        if (kind == CX_VARIABLE_OF_WORK || is_last_resort)
            cx_list_add(changes, saved->items[i]);
    }
    changes->failed |= saved->failed;
}
