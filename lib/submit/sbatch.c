#include "submit/sbatch.h"

#include "base/number.h"
#include "base/text.h"
#include "format/fields.h"
#include "slurm/command.h"
#include "slurm/options.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    SUBMIT_TIMEOUT_MS = 150000
};

static int run(struct clustrix *context, struct cx_command *command, const struct cx_list *argv,
               const char *cwd, const struct cx_list *variables)
{
    struct cx_list changes = {0};
    for (size_t i = 0; variables && i < variables->count; i++)
        cx_list_add(&changes, variables->items[i]);
    if (cwd)
        cx_list_printf(&changes, "PWD=%s", cwd);
    command->argv = (const char *const *)argv->items;
    command->cwd = cwd;
    command->variables = &changes;
    int code = argv->failed || changes.failed ? cx_out_of_memory(context)
                                              : cx_command_run(context, command);
    command->variables = NULL;
    cx_list_free(&changes);
    return code;
}

static int refuse_directives(struct clustrix *context, const char *script)
{
    static const char *const unfit[] = {"wait", "test-only", "clustrix-show", "clustrix-map",
                                        "clustrix-whole"};
    struct cx_list directives = {0};
    int code = CLUSTRIX_OK;
    cx_options_add_directives(&directives, script);
    for (size_t i = 0; i < CX_COUNT(unfit); i++)
        if (cx_options_get(&directives, unfit[i]))
            code = cx_report(context, CLUSTRIX_INVALID, CX_REASON_INVALID,
                             "the script has #SBATCH --%s, which cannot be used here. Remove it.",
                             unfit[i]);
    cx_list_free(&directives);
    return code;
}

int cx_sbatch_resolve(struct clustrix *context, const struct cx_list *options, const char *script,
                      const char *cwd, const struct cx_list *variables, struct cx_spec *spec)
{
    int code = refuse_directives(context, script);
    if (code != CLUSTRIX_OK)
        return code;
    struct cx_list argv = {.failed = options->failed};
    struct cx_buffer input = {.data = (char *)script, .size = strlen(script)};
    struct cx_command command = {.input = &input};
    struct cx_error error;
    cx_list_add(&argv, "sbatch");
    cx_list_add(&argv, "--clustrix-show");
    cx_list_add(&argv, "--clustrix");
    for (size_t i = 0; i < options->count; i++)
        cx_list_add(&argv, options->items[i]);
    code = run(context, &command, &argv, cwd, variables);
    const char *settings = strstr(cx_buffer_text(&command.out), "format=");
    if (code != CLUSTRIX_OK && command.meaning == CX_MEANS_NO_PLUGIN)
        code =
            cx_report(context, CLUSTRIX_SYSTEM, CX_REASON_NO_PLUGIN,
                      "this sbatch does not know --clustrix: the plugin is not installed on this "
                      "machine, or plugstack.conf does not name it. Ask an admin, who can check "
                      "with: clustrix doctor");
    else if (code == CLUSTRIX_OK && (cx_spec_decode(spec, settings ? settings : "", &error) < 0 ||
                                     !spec->dir || spec->dir[0] != '/' || !spec->token))
        code = cx_report(context, CLUSTRIX_SYSTEM, CX_REASON_SYSTEM,
                         "cannot read what sbatch --clustrix-show printed: %.300s",
                         cx_buffer_text(&command.out));
    cx_list_free(&spec->options);
    for (size_t i = 0; i < options->count; i++)
        if (!cx_option_is(options->items[i], "clustrix-token"))
            cx_list_add(&spec->options, options->items[i]);
    cx_command_free(&command);
    cx_list_free(&argv);
    return code == CLUSTRIX_OK && spec->options.failed ? cx_out_of_memory(context) : code;
}

static void add_root(struct cx_list *argv, const char *root)
{
    struct cx_buffer option = {0};
    cx_buffer_puts(&option, "--clustrix-dir=");
    for (const char *at = root; *at; at++)
        cx_buffer_add(&option, *at == '%' ? "%%" : at, *at == '%' ? 2 : 1);
    cx_list_adopt(argv, cx_buffer_take(&option));
}

static bool is_set_for(const struct cx_call *call, const char *name)
{
    for (size_t i = call->variables ? call->variables->count : 0; i > 0; i--) {
        const char *change = call->variables->items[i - 1];
        if (cx_field_value(change, name))
            return true;
        if (strcmp(change, name) == 0)
            return false;
    }
    return getenv(name);
}

static bool chooses_cluster(const struct cx_call *call, const struct cx_list *options)
{
    return cx_options_get(options, "clusters") || cx_options_get(options, "cluster") ||
           is_set_for(call, "SBATCH_CLUSTERS") || is_set_for(call, "SLURM_CLUSTERS");
}

static void add_tasks(const struct cx_ledger *ledger, const struct cx_call *call,
                      struct cx_list *argv)
{
    const struct cx_spec *spec = &ledger->spec;
    if (spec->map >= 0)
        cx_list_printf(argv, "--clustrix-map=%" PRId64, call->offset);
    if (call->is_part && spec->map >= 0)
        cx_list_printf(argv, "--clustrix-whole=0-%zu", call->map_size - 1);
    else if (call->is_part)
        cx_list_printf(argv, "--clustrix-whole=%s", spec->array);
    if (call->indices && ledger->max_running > 0)
        cx_list_printf(argv, "--array=%s%%%" PRId64, call->indices, ledger->max_running);
    else if (call->indices)
        cx_list_printf(argv, "--array=%s", call->indices);
}

void cx_sbatch_arguments(const struct cx_ledger *ledger, const struct cx_call *call,
                         struct cx_list *argv)
{
    const struct cx_spec *spec = &ledger->spec;
    const struct cx_list *options = call->options ? call->options : &spec->options;
    struct cx_list given = {0}; /* by the script or the options */
    cx_options_add_directives(&given, call->text);
    cx_list_add(argv, "sbatch");
    cx_list_add(argv, "--parsable");
    cx_list_add(argv, "--clustrix");
    for (size_t i = 0; i < options->count; i++) {
        const char *option = options->items[i];
        cx_list_add(&given, option);
        if (!cx_option_is(option, "array") && !cx_option_is(option, "clustrix-dir") &&
            !cx_option_is(option, "clustrix") &&
            !(call->after && cx_option_is(option, "dependency")))
            cx_list_add(argv, option);
    }
    if (!call->named && ledger->name && !cx_options_get(&given, "job-name") &&
        !is_set_for(call, "SBATCH_JOB_NAME"))
        cx_list_printf(argv, "--job-name=%s", ledger->name);
    /* A directory has one cluster, which its records are held to: the one that took the first call.
     * It is not named needlessly, since --clusters fails where there is no slurmdbd. */
    if (spec->job >= 0 && spec->cluster && (call->elsewhere || chooses_cluster(call, &given)))
        cx_list_printf(argv, "--clusters=%s", spec->cluster);
    add_root(argv, spec->dir);
    cx_list_printf(argv, "--clustrix-token=%s", spec->token);
    add_tasks(ledger, call, argv);
    /* Slurm cannot mix "and" with "or"; the array before has then met the user's condition. */
    const char *own = cx_options_get(&given, "dependency");
    bool both = own && own[0] && !strchr(own, '?');
    if (call->after)
        cx_list_printf(argv, "--dependency=%s%s%s", both ? own : "", both ? "," : "", call->after);
    for (size_t i = 0; call->parts && i < call->parts->count; i++)
        cx_list_add(argv, call->parts->items[i]);
    cx_list_add(argv, call->script);
    for (size_t i = 0; i < spec->arguments.count; i++)
        cx_list_add(argv, spec->arguments.items[i]);
    argv->failed |= given.failed;
    cx_list_free(&given);
}

/* "41" or "41;cluster", on the last such line: a site's wrapper may print more. */
static int64_t parse_id(const char *text, char cluster[CX_NAME_LIMIT + 1])
{
    int64_t id = -1;
    for (const char *line = text; *line; line += strcspn(line, "\n"), line += *line == '\n') {
        int64_t number = cx_number_scan(&line, UINT32_MAX);
        size_t size = *line == ';' ? strcspn(line + 1, "\n") : 0;
        if (number <= 0 || (*line && *line != '\n' && *line != ';') || size > CX_NAME_LIMIT)
            continue;
        id = number;
        if (size > 0) {
            memcpy(cluster, line + 1, size);
            cluster[size] = '\0';
        }
    }
    return id;
}

static enum cx_reply classify(const struct cx_command *command)
{
    bool was_killed = command->ending == CX_COMMAND_KILLED;
    if (command->meaning == CX_MEANS_RETRYING)
        return was_killed ? CX_QUEUE_BUSY : CX_QUEUE_FULL;
    if (was_killed || command->meaning == CX_MEANS_NO_REPLY)
        return CX_NO_REPLY;
    return command->meaning == CX_MEANS_QUEUE_FULL ? CX_QUEUE_FULL : CX_REFUSED;
}

enum cx_reply cx_sbatch_run(struct clustrix *context, const struct cx_list *argv, const char *cwd,
                            const struct cx_list *variables, int64_t *id,
                            char cluster[CX_NAME_LIMIT + 1])
{
    struct cx_command command = {.timeout_ms = SUBMIT_TIMEOUT_MS, .give_up_on = CX_MEANS_RETRYING};
    enum cx_reply reply = CX_ACCEPTED;
    *id = -1;
    if (run(context, &command, argv, cwd, variables) != CLUSTRIX_OK) {
        reply = classify(&command);
    } else if ((*id = parse_id(cx_buffer_text(&command.out), cluster)) < 0) {
        cx_report(context, CLUSTRIX_SYSTEM, CX_REASON_SYSTEM, "sbatch printed no job id");
        reply = CX_NO_REPLY;
    } else if (command.err.size > 0) {
        const char *words = command.err.data;
        cx_log(context, CLUSTRIX_LOG_WARNING, "%s",
               words + (cx_starts_with(words, "clustrix: warning: ") ? 19 : 0));
    }
    if (reply == CX_QUEUE_FULL || reply == CX_QUEUE_BUSY)
        context->reason = CX_REASON_QUEUE_FULL;
    cx_command_free(&command);
    return reply;
}
