#include "format/exports.h"

#include "format/digest.h"
#include "format/fields.h"
#include "format/variables.h"
#include "format/workdir.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define UNKNOWN "?"
#define ANY "*"

enum {
    FILE_LIMIT = 64 << 20
};

static int name_size(const char *variable)
{
    return (int)strcspn(variable, "=");
}

/* The NAME=VALUE among `variables` that has the same name, or NULL. */
static const char *find(char *const *variables, const char *variable)
{
    size_t size = (size_t)name_size(variable);
    for (; variables && *variables; variables++)
        if (strncmp(*variables, variable, size) == 0 && (*variables)[size] == '=')
            return *variables;
    return NULL;
}

static void put(struct cx_list *exports, const char *variable, const char *value)
{
    const char *earlier = find(exports->items, variable);
    cx_list_printf(exports, "%.*s=%s", name_size(variable), variable, value);
    if (!earlier || exports->failed)
        return;
    size_t at = 0;
    while (exports->items[at] != earlier)
        at++;
    free(exports->items[at]);
    exports->count--;
    exports->items[at] = exports->items[exports->count];
    exports->items[exports->count] = NULL;
}

void cx_exports_add(struct cx_list *exports, const char *token, const char *variable)
{
    struct cx_buffer text = {0};
    cx_buffer_printf(&text, "%s %s", token, variable);
    struct cx_digest digest = cx_digest(cx_buffer_text(&text), text.size);
    put(exports, variable, cx_digest_hex(&digest).text);
    exports->failed |= text.failed;
    cx_buffer_free(&text);
}

void cx_exports_add_inherited(struct cx_list *exports, const char *token, const char *variable)
{
    if (cx_variable_kind(variable) == CX_VARIABLE_OF_WORK)
        cx_exports_add(exports, token, variable);
    else
        put(exports, variable, ANY);
}

void cx_exports_add_entry(struct cx_list *exports, const char *entry, bool known)
{
    const char *equals = strchr(entry, '=');
    put(exports, entry, known && equals ? equals + 1 : UNKNOWN);
}

void cx_exports_split(const char *text, struct cx_list *words)
{
    while (*text) {
        size_t size = 0;
        char quote = 0;
        for (; text[size] && (quote || text[size] != ','); size++) {
            if (text[size] == quote)
                quote = 0;
            else if (!quote && strchr("'\"", text[size]))
                quote = text[size];
        }
        if (size > 0)
            cx_list_adopt(words, strndup(text, size));
        text += size + (text[size] == ',');
    }
}

/* `otherwise` holds if the shell has no such variable. */
static void add_from_shell(struct cx_list *exports, const char *token, const char *otherwise,
                           char *const *shell)
{
    const char *variable = find(shell, otherwise);
    if (shell || cx_variable_kind(otherwise) != CX_VARIABLE_OF_WORK)
        cx_exports_add_inherited(exports, token, variable ? variable : otherwise);
    else
        cx_exports_add_entry(exports, otherwise, false);
}

void cx_exports_add_option(struct cx_list *exports, const char *token, const char *text,
                           char *const *shell)
{
    struct cx_list words = {0};
    size_t before_all = 0; /* sbatch lets the shell override the words before ALL */
    cx_exports_split(text, &words);
    for (size_t i = 0; i < words.count; i++)
        if (strcasecmp(words.items[i], "ALL") == 0)
            before_all = i;
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        if (strcasecmp(word, "ALL") == 0)
            cx_exports_add(exports, token, "-ALL");
        else if (strcasecmp(word, "NONE") == 0)
            cx_exports_add(exports, token, "-NONE");
        else if (strcasecmp(word, "NIL") == 0)
            cx_exports_add(exports, token, "-NIL");
        else if (i < before_all || !strchr(word, '='))
            add_from_shell(exports, token, word, shell);
        else
            cx_exports_add(exports, token, word);
    }
    exports->failed |= words.failed;
    cx_list_free(&words);
}

/* The first entry of `one` that `other` lacks, or NULL. */
static const char *first_missing(const struct cx_list *one, const struct cx_list *other)
{
    for (size_t i = 0; i < one->count; i++)
        if (!cx_list_has(other, one->items[i]))
            return one->items[i];
    return NULL;
}

static const char *first_unknown(const struct cx_list *exports)
{
    for (size_t i = 0; i < exports->count; i++)
        if (strcmp(exports->items[i] + name_size(exports->items[i]), "=" UNKNOWN) == 0)
            return exports->items[i];
    return NULL;
}

bool cx_exports_match(const struct cx_list *found, const struct cx_list *wanted,
                      struct cx_error *error)
{
    const char *unknown = first_unknown(found);
    const char *other = first_missing(wanted, found);
    if (!unknown)
        unknown = first_unknown(wanted);
    if (!other)
        other = first_missing(found, wanted);
    if (unknown)
        cx_fail(error, "a value of %.*s that cannot be compared", name_size(unknown), unknown);
    else if (other && other[0] == '-')
        cx_fail(error, "another --export");
    else if (other)
        cx_fail(error, "another exported value of %.*s", name_size(other), other);
    return !unknown && !other;
}

int cx_exports_store(const char *submission, const struct cx_list *exports,
                     const struct cx_list *files)
{
    char path[PATH_MAX];
    struct cx_buffer text = {.failed = exports->failed || (files && files->failed)};
    cx_fields_put_list(&text, CX_REQUEST_VARIABLE, exports);
    if (files)
        cx_fields_put_list(&text, CX_REQUEST_FILE, files);
    cx_path(path, "%s/" CX_REQUEST, submission);
    errno = ENOMEM;
    int result = -1;
    if (!text.failed)
        result = cx_file_publish(path, cx_buffer_text(&text), text.size, 0600, CX_FILE_SYNCED);
    cx_buffer_free(&text);
    return result;
}

int cx_exports_load(const char *submission, struct cx_list *exports, struct cx_list *files)
{
    char path[PATH_MAX];
    struct cx_list fields = {0};
    cx_path(path, "%s/" CX_REQUEST, submission);
    int result = cx_fields_read(path, FILE_LIMIT, &fields);
    for (size_t i = 0; i < fields.count && result == 0; i++) {
        const char *variable = cx_field_value(fields.items[i], CX_REQUEST_VARIABLE);
        const char *file = cx_field_value(fields.items[i], CX_REQUEST_FILE);
        if (variable)
            cx_exports_add_entry(exports, variable, true);
        if (file && files)
            cx_list_add(files, file);
    }
    cx_list_free(&fields);
    return result;
}
