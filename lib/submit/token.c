#include "submit/token.h"

#include "base/text.h"
#include "follow/ledger.h"
#include "format/digest.h"
#include "format/exports.h"
#include "format/fields.h"
#include "format/inputs.h"
#include "slurm/environment.h"
#include "slurm/options.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define EXPORT_FILE "--export-file"

/* The script runs in the first component of a heterogeneous job, so later ones do not count. */
static void add_directives(struct cx_list *options, const char *script)
{
    const char *end = script;
    while (*end) {
        const char *word = cx_starts_with(end, "#SBATCH") ? end + strlen("#SBATCH") : "";
        word += strspn(word, " \t");
        if (cx_starts_with(word, "hetjob") || cx_starts_with(word, "packjob"))
            break;
        end += strcspn(end, "\n");
        end += *end == '\n';
    }
    char *first = strndup(script, (size_t)(end - script));
    options->failed |= !first;
    cx_options_add_directives(options, first ? first : "");
    free(first);
}

/* Appends the job's options in the order in which sbatch lets them override each other. */
static void list_options(const struct cx_spec *spec, const char *script,
                         const struct cx_list *shell, struct cx_list *options)
{
    const char *preset = shell ? cx_fields_get(shell, "SBATCH_EXPORT") : NULL;
    struct cx_list words = {0};
    cx_list_add(options, "--export=ALL");
    cx_list_add(options, "--chdir=.");
    add_directives(options, script);
    if (preset && preset[0])
        cx_list_printf(options, "--export=%s", preset);
    for (size_t i = 0; i < spec->options.count && strcmp(spec->options.items[i], ":") != 0; i++)
        cx_list_add(&words, spec->options.items[i]);
    cx_options_add_words(options, &words);
    options->failed |= words.failed;
    cx_list_free(&words);
}

static void resolve(char path[PATH_MAX], const char *cwd, const char *name)
{
    if (name[0] == '/' || !cwd)
        cx_path(path, "%s", name);
    else
        cx_path(path, "%s/%s", cwd, name);
}

/* What comes through a descriptor or a pipe can be read only once, and that is for sbatch. */
static void add_export_file(struct cx_list *exports, const struct cx_spec *spec, const char *name)
{
    char path[PATH_MAX];
    struct cx_buffer text = {0};
    resolve(path, spec->cwd, name);
    bool is_descriptor = strspn(name, "0123456789") == strlen(name);
    if (is_descriptor || cx_file_read(path, CX_FILE_FOLLOW, CX_SCRIPT_LIMIT, &text) < 0)
        cx_exports_add_entry(exports, EXPORT_FILE, false);
    for (size_t at = 0; at < text.size; at += strlen(text.data + at) + 1)
        if (strchr(text.data + at, '='))
            cx_exports_add(exports, spec->token, text.data + at);
    cx_buffer_free(&text);
}

int cx_token_exports(const struct clustrix_request *request, const struct cx_spec *spec,
                     struct cx_list *exports)
{
    struct cx_list shell = {0};
    struct cx_list options = {0};
    cx_environment_for("sbatch", environ, &request->variables, &shell);
    list_options(spec, cx_request_script(request), &shell, &options);
    for (size_t i = 0; i < request->variables.count; i++)
        cx_exports_add_inherited(exports, spec->token, request->variables.items[i]);
    const char *file = cx_options_get(&options, "export-file");
    if (file)
        add_export_file(exports, spec, file);
    char *const none[] = {NULL};
    if (!options.failed)
        cx_exports_add_option(exports, spec->token, cx_options_get(&options, "export"),
                              shell.items ? shell.items : none);
    bool failed = exports->failed || shell.failed || options.failed;
    cx_list_free(&shell);
    cx_list_free(&options);
    return failed ? cx_out_of_memory(request->context) : CLUSTRIX_OK;
}

int cx_token_note(const struct clustrix_request *request, const struct cx_list *exports,
                  const char *submission)
{
    struct cx_list files = {0};
    for (size_t i = 0; i < request->attachment_count; i++)
        cx_list_add(&files, request->attachments[i].name);
    int result = cx_exports_store(submission, exports, &files);
    cx_list_free(&files);
    return result;
}

/* Where nothing was noted, the job's options say what they can. */
static void load_exports(const struct cx_submission *submission, const struct cx_list *options,
                         struct cx_list *exports, struct cx_list *files)
{
    int loaded = cx_exports_load(submission->path, exports, files);
    if (loaded < 0 && errno != ENOENT)
        cx_exports_add_entry(exports, "--export", false);
    if (loaded == 0 || options->failed)
        return;
    cx_exports_add_option(exports, submission->token, cx_options_get(options, "export"), NULL);
    if (cx_options_get(options, "export-file"))
        cx_exports_add_entry(exports, EXPORT_FILE, false);
}

static bool is_same_directory(const char *one, const char *other)
{
    struct stat a;
    struct stat b;
    if (strcmp(one, other) == 0)
        return true;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

/* A job sees both where it runs and, as $SLURM_SUBMIT_DIR, where it was submitted. */
static bool directories_match(const struct cx_spec *found, const struct cx_list *found_options,
                              const struct cx_spec *wanted, const struct cx_list *wanted_options,
                              struct cx_error *other)
{
    char found_path[PATH_MAX];
    char wanted_path[PATH_MAX];
    if (found->cwd && !is_same_directory(found->cwd, wanted->cwd ? wanted->cwd : "")) {
        cx_fail(other, "another directory (it was submitted from %s)", found->cwd);
        return false;
    }
    resolve(found_path, found->cwd, cx_options_get(found_options, "chdir"));
    resolve(wanted_path, wanted->cwd, cx_options_get(wanted_options, "chdir"));
    if (!is_same_directory(found_path, wanted_path)) {
        cx_fail(other, "another directory (--chdir=%s)", cx_options_get(found_options, "chdir"));
        return false;
    }
    return true;
}

static bool has_moved_a_task(const struct cx_ledger *ledger)
{
    for (size_t i = 0; i < ledger->task_options.count; i++) {
        const char *option = strstr(ledger->task_options.items[i], " --");
        if (option && cx_option_is(option + 1, "chdir"))
            return true;
    }
    return false;
}

/* For a request with the job's script. */
static bool surroundings_match(const char *script, const struct cx_spec *wanted,
                               const struct cx_list *exports,
                               const struct cx_submission *submission, struct cx_error *other)
{
    const struct cx_spec *found = &submission->ledger->spec;
    struct cx_list found_options = {0};
    struct cx_list wanted_options = {0};
    struct cx_list found_exports = {0};
    list_options(found, script, NULL, &found_options);
    list_options(wanted, script, NULL, &wanted_options);
    load_exports(submission, &found_options, &found_exports, NULL);
    bool same = false;
    if (found_options.failed || wanted_options.failed || found_exports.failed)
        cx_fail(other, "options that there is no memory to compare");
    else
        same = directories_match(found, &found_options, wanted, &wanted_options, other) &&
               cx_exports_match(&found_exports, exports, other);
    cx_list_free(&found_options);
    cx_list_free(&wanted_options);
    cx_list_free(&found_exports);
    return same;
}

static bool lists_are_equal(const struct cx_list *a, const struct cx_list *b)
{
    for (size_t i = 0; i < a->count && i < b->count; i++)
        if (strcmp(a->items[i], b->items[i]) != 0)
            return false;
    return a->count == b->count;
}

static bool has_inputs(const char *submission, const struct cx_list *inputs)
{
    bool same = cx_inputs_count(submission) == (inputs->count ? (int64_t)inputs->count : -1);
    for (size_t i = 0; i < inputs->count && same; i++) {
        struct cx_buffer line = {0};
        same = cx_inputs_line(submission, (int64_t)i, &line) == 0 &&
               strcmp(cx_buffer_text(&line), inputs->items[i]) == 0;
        cx_buffer_free(&line);
    }
    return same;
}

static bool digest_file(const char *path, struct cx_digest *digest)
{
    int fd = cx_file_open(path, CX_FILE_FOLLOW, NULL);
    bool done = fd >= 0 && cx_digest_fd(fd, INT64_MAX, digest) >= 0;
    cx_fd_close(fd);
    return done;
}

/* Others may lie beside them, since the job can write there too. */
static bool has_files(const char *submission, const struct clustrix_request *request)
{
    for (size_t i = 0; i < request->attachment_count; i++) {
        const struct cx_attachment *file = &request->attachments[i];
        char path[PATH_MAX];
        struct cx_digest found;
        struct cx_digest wanted = cx_digest(cx_buffer_text(&file->bytes), file->bytes.size);
        cx_path(path, "%s/" CX_FILES "/%s", submission, file->name);
        if ((file->path && !digest_file(file->path, &wanted)) || !digest_file(path, &found) ||
            memcmp(&wanted, &found, sizeof found) != 0)
            return false;
    }
    return true;
}

int cx_token_check(const struct clustrix_request *request, const struct cx_spec *wanted,
                   const struct cx_list *exports, const struct cx_submission *submission)
{
    char path[PATH_MAX];
    struct cx_buffer script = {0};
    struct cx_error difference;
    const struct cx_spec *found = &submission->ledger->spec;
    cx_path(path, "%s/" CX_SCRIPT, submission->path);
    cx_file_read(path, 0, CX_SCRIPT_LIMIT, &script);
    const char *other = NULL;
    if (strcmp(cx_buffer_text(&script), cx_request_script(request)) != 0)
        other = "another script";
    else if (submission->ledger->task_scripts.count > 0)
        other = "another script for a retried task";
    else if (has_moved_a_task(submission->ledger))
        other = "another directory for a retried task";
    else if (!lists_are_equal(&wanted->arguments, &found->arguments))
        other = "other arguments";
    else if (strcmp(wanted->array ? wanted->array : "", found->array ? found->array : "") != 0)
        other = "another --array";
    else if (!has_inputs(submission->path, &request->inputs))
        other = "other inputs";
    else if (!surroundings_match(cx_buffer_text(&script), wanted, exports, submission, &difference))
        other = difference.message;
    else if (!has_files(submission->path, request))
        other = "other files";
    cx_buffer_free(&script);
    if (!other)
        return CLUSTRIX_OK;
    return cx_report(
        request->context, CLUSTRIX_INVALID, CX_REASON_EXISTS,
        "the token %s is taken by a job with %s, in %s. Choose another token, or remove "
        "that job with: clustrix clean %s",
        wanted->token, other, submission->path, wanted->token);
}
