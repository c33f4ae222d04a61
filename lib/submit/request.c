#include "submit/request.h"

#include "base/text.h"
#include "format/inputs.h"
#include "slurm/indices.h"
#include "slurm/options.h"
#include "submit/lines.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define INVALID(request, ...)                                                                      \
    cx_report((request)->context, CLUSTRIX_INVALID, CX_REASON_INVALID, __VA_ARGS__)

static const struct {
    const char *name;
    const char *why; /* NULL: it is left out, since the library has to read sbatch's answer */
} unfit_options[] = {
    {"parsable", NULL},
    {"quiet", NULL},
    {"wait", "use clustrix wait, which also follows requeues"},
    {"test-only", "it submits nothing"},
    {"help", "it submits nothing"},
    {"usage", "it submits nothing"},
    {"version", "it submits nothing"},
    {"clustrix-show", "it submits nothing"},
    {"clustrix-map", "a map sets it by itself"},
    {"clustrix-whole", "a map or a retry sets it by itself"},
};

struct clustrix_request *clustrix_request_new(struct clustrix *context)
{
    struct clustrix_request *request = calloc(1, sizeof *request);
    if (request)
        *request = (struct clustrix_request){.context = context, .max_running = -1};
    return request;
}

static void forget_script(struct clustrix_request *request)
{
    cx_buffer_free(&request->script);
    free(request->script_path);
    free(request->program);
    free(request->name);
    request->script_path = request->program = request->name = NULL;
}

static void free_attachment(struct cx_attachment *attachment)
{
    free(attachment->name);
    free(attachment->path);
    cx_buffer_free(&attachment->bytes);
}

void clustrix_request_free(struct clustrix_request *request)
{
    if (!request)
        return;
    forget_script(request);
    free(request->token);
    free(request->cwd);
    free(request->checkpoint);
    cx_list_free(&request->arguments);
    cx_list_free(&request->options);
    cx_list_free(&request->variables);
    cx_list_free(&request->inputs);
    for (size_t i = 0; i < request->attachment_count; i++)
        free_attachment(&request->attachments[i]);
    free(request->attachments);
    free(request);
}

static int replace(struct clustrix_request *request, char **member, const char *text)
{
    free(*member);
    *member = NULL;
    return text ? cx_hand_over_copy(request->context, text, member) : CLUSTRIX_OK;
}

static int check_list(struct clustrix_request *request, const struct cx_list *list)
{
    return list->failed ? cx_out_of_memory(request->context) : CLUSTRIX_OK;
}

/* Takes over `script`. */
static int set_script(struct clustrix_request *request, struct cx_buffer *script, const char *name)
{
    forget_script(request);
    request->script = *script;
    return script->failed ? cx_out_of_memory(request->context)
                          : replace(request, &request->name, name);
}

/* Keeps links, so that Slurm shows the path that the user knows. */
static void make_absolute(char absolute[PATH_MAX], const char *path)
{
    char here[PATH_MAX];
    if (path[0] == '/' || !getcwd(here, sizeof here))
        cx_path(absolute, "%s", path);
    else
        cx_path(absolute, "%s/%s", here, path);
}

int clustrix_request_set_script(struct clustrix_request *request, const char *path)
{
    struct cx_buffer script = {0};
    struct stat status = {0};
    int code = CLUSTRIX_OK;
    int fd = cx_lines_open(path);
    if (fd < 0 || fstat(fd, &status) < 0 || cx_fd_read(fd, CX_SCRIPT_LIMIT, &script) < 0)
        code = INVALID(request, "cannot read the script %s: %m", path);
    else if (script.size == 0)
        code = INVALID(request, "the script %s is empty", path);
    else if (strlen(script.data) != script.size)
        code = INVALID(request,
                       "%s is not a script, but binary or UTF-16. To run a program, call "
                       "it from a script, or use --wrap.",
                       path);
    cx_fd_close(fd);
    if (code != CLUSTRIX_OK) {
        cx_buffer_free(&script);
        return code;
    }
    char absolute[PATH_MAX];
    make_absolute(absolute, path);
    bool lasting = S_ISREG(status.st_mode) && !cx_starts_with(absolute, "/dev/") &&
                   !cx_starts_with(absolute, "/proc/");
    code = set_script(request, &script, cx_path_name(path));
    return code == CLUSTRIX_OK && lasting ? replace(request, &request->script_path, absolute)
                                          : code;
}

int clustrix_request_set_script_text(struct clustrix_request *request, const char *text)
{
    struct cx_buffer script = {0};
    if (!text[0])
        return INVALID(request, "the script is empty");
    cx_buffer_puts(&script, text);
    return set_script(request, &script, "sbatch");
}

int clustrix_request_set_program(struct clustrix_request *request, const char *program)
{
    if (!cx_path_name(program)[0] || program[0] == '-')
        return INVALID(request, "'%s' is not the name of a program", program);
    int code = set_script(request, &(struct cx_buffer){0}, cx_path_name(program));
    return code == CLUSTRIX_OK ? replace(request, &request->program, program) : code;
}

const char *cx_request_script(const struct clustrix_request *request)
{
    if (!request->program)
        return cx_buffer_text(&request->script);
    return request->inputs.count ? "#!/bin/sh\nclustrix_input=$1\nshift\n"
                                   "exec \"$@\" \"$clustrix_input\"\n"
                                 : "#!/bin/sh\nexec \"$@\"\n";
}

void cx_request_arguments(const struct clustrix_request *request, struct cx_list *arguments)
{
    if (request->program)
        cx_list_add(arguments, request->program);
    for (size_t i = 0; i < request->arguments.count; i++)
        cx_list_add(arguments, request->arguments.items[i]);
}

int clustrix_request_add_argument(struct clustrix_request *request, const char *argument)
{
    cx_list_add(&request->arguments, argument);
    return check_list(request, &request->arguments);
}

static int take_option(struct clustrix_request *request, const char *option)
{
    for (size_t i = 0; i < CX_COUNT(unfit_options); i++)
        if (cx_option_is(option, unfit_options[i].name))
            return unfit_options[i].why ? INVALID(request, "--%s cannot be used here: %s",
                                                  unfit_options[i].name, unfit_options[i].why)
                                        : CLUSTRIX_OK;
    if (cx_option_is(option, "clustrix-token"))
        return clustrix_request_set_token(request, cx_option_value(option));
    if (cx_option_is(option, "wrap")) {
        struct cx_buffer script = {0};
        cx_buffer_printf(&script, "#!/bin/sh\n:\n%s\n", cx_option_value(option));
        return set_script(request, &script, "wrap");
    }
    cx_list_add(&request->options, option);
    return check_list(request, &request->options);
}

int clustrix_request_add_option(struct clustrix_request *request, const char *option,
                                const char *value)
{
    struct cx_list options = {0};
    int code = CLUSTRIX_OK;
    if (value && cx_starts_with(option, "--") && option[2] && !strchr(option, '='))
        cx_list_printf(&options, "%s=%s", option, value);
    else if (cx_options_add(&options, option, value) != (value ? 2 : 1))
        code = INVALID(request, "%s is not an option of sbatch, or %s", option,
                       value ? "takes no further value" : "lacks its value");
    for (size_t i = 0; i < options.count && code == CLUSTRIX_OK; i++)
        code = take_option(request, options.items[i]);
    if (code == CLUSTRIX_OK)
        code = check_list(request, &options);
    cx_list_free(&options);
    return code;
}

int clustrix_request_set_token(struct clustrix_request *request, const char *token)
{
    if (token && !cx_token_is_valid(token))
        return INVALID(request,
                       "'%.200s' cannot be a token. It takes up to 100 letters, digits and . _ -, "
                       "starting with a letter.",
                       token);
    return replace(request, &request->token, token);
}

int clustrix_request_set_cwd(struct clustrix_request *request, const char *path)
{
    char absolute[PATH_MAX];
    char inside[PATH_MAX];
    make_absolute(absolute, path);
    cx_path(inside, "%s/.", path[0] ? absolute : "/dev/null");
    if (access(inside, X_OK) < 0)
        return INVALID(request, "cannot submit from %s: %m", path);
    return replace(request, &request->cwd, absolute);
}

int clustrix_request_set_checkpoint(struct clustrix_request *request, const char *name)
{
    int code = replace(request, &request->checkpoint, name);
    char *kept = request->checkpoint;
    /* A shell completes the name of a directory with a slash. */
    for (size_t size = kept ? strlen(kept) : 0; size > 0 && kept[size - 1] == '/'; size--)
        kept[size - 1] = '\0';
    return code;
}

int clustrix_request_set_variable(struct clustrix_request *request, const char *name,
                                  const char *value)
{
    if (!name[0] || strchr(name, '='))
        return INVALID(request, "'%.200s' cannot be the name of a variable", name);
    cx_list_printf(&request->variables, "%s%s%s", name, value ? "=" : "", value ? value : "");
    return check_list(request, &request->variables);
}

/* Takes over the attachment's path and bytes. */
static int attach(struct clustrix_request *request, const char *name, struct cx_attachment new)
{
    size_t at = 0;
    while (at < request->attachment_count && strcmp(request->attachments[at].name, name) != 0)
        at++;
    struct cx_attachment *all = request->attachments;
    if (at == request->attachment_count && (all = cx_array_grow(all, at, sizeof *all)))
        request->attachments = all;
    new.name = strdup(name);
    bool fit = cx_text_is_name(name, NAME_MAX);
    if (!fit || !all || !new.name || new.bytes.failed) {
        free_attachment(&new);
        return fit ? cx_out_of_memory(request->context)
                   : INVALID(request,
                             "'%.200s' cannot name a file of the job. Use letters, digits "
                             "and . _ -, and start with neither . nor -.",
                             name);
    }
    if (at < request->attachment_count)
        free_attachment(&all[at]);
    else
        request->attachment_count++;
    all[at] = new;
    return CLUSTRIX_OK;
}

int clustrix_request_add_bytes(struct clustrix_request *request, const char *name,
                               const void *bytes, size_t size)
{
    struct cx_attachment attachment = {0};
    cx_buffer_add(&attachment.bytes, size ? bytes : "", size);
    return attach(request, name, attachment);
}

int clustrix_request_add_file(struct clustrix_request *request, const char *name, const char *path)
{
    char absolute[PATH_MAX];
    make_absolute(absolute, path);
    int fd = cx_file_open(absolute, CX_FILE_FOLLOW, NULL);
    if (fd < 0)
        return INVALID(request, "cannot read %s: %s", path, cx_file_strerror(errno));
    close(fd);
    struct cx_attachment attachment = {.path = strdup(absolute)};
    return attachment.path ? attach(request, name, attachment) : cx_out_of_memory(request->context);
}

int clustrix_request_add_input(struct clustrix_request *request, const char *input)
{
    if (strchr(input, '\n') || strlen(input) > CX_INPUT_LIMIT)
        return INVALID(request, "input %zu has a newline, or more than %d bytes",
                       request->inputs.count, CX_INPUT_LIMIT);
    if (request->inputs.count >= CX_MAX_INPUTS)
        return INVALID(request, "a map has at most %d inputs", CX_MAX_INPUTS);
    cx_list_add(&request->inputs, input);
    return check_list(request, &request->inputs);
}

/* They may be part of a name, but are more often a slip that nobody can see. */
static void warn_of_trailing_spaces(struct clustrix *context, const char *path,
                                    const struct cx_list *lines)
{
    const char *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < lines->count; i++)
        if (strchr(" \t", lines->items[i][strlen(lines->items[i]) - 1]) && count++ == 0)
            first = lines->items[i];
    if (first)
        cx_log(context, CLUSTRIX_LOG_WARNING,
               "%zu of the lines in %s end in a space or tab, which their tasks get too. The first "
               "is '%.200s'.",
               count, path, first);
}

int clustrix_request_read_inputs(struct clustrix_request *request, const char *path)
{
    struct cx_list lines = {0};
    struct cx_error error;
    int code = CLUSTRIX_OK;
    if (cx_lines_read(path, &lines, &error) < 0)
        code = INVALID(request, "cannot take inputs from %s: %s", path, error.message);
    else if (request->inputs.count + lines.count > CX_MAX_INPUTS)
        code = INVALID(request, "a map has at most %d inputs", CX_MAX_INPUTS);
    else
        warn_of_trailing_spaces(request->context, path, &lines);
    for (size_t i = 0; i < lines.count && code == CLUSTRIX_OK; i++) {
        cx_list_adopt(&request->inputs, lines.items[i]);
        lines.items[i] = NULL;
        code = check_list(request, &request->inputs);
    }
    cx_list_free(&lines);
    return code;
}

int clustrix_request_set_max_running(struct clustrix_request *request, int64_t count)
{
    if (count < 0 || count > CX_MAX_INDEX)
        return INVALID(request, "the limit on running tasks must be from 0 to %d", CX_MAX_INDEX);
    request->max_running = count;
    return CLUSTRIX_OK;
}

const char *const *cx_request_options(const struct clustrix_request *request)
{
    static const char *const none[] = {NULL};
    return request && request->options.count ? (const char *const *)request->options.items : none;
}
