#include "format/json.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <stdlib.h>

#define DIGITS "0123456789"

/* These return the first byte after the token, or NULL. */

static const char *skip_string(const char *at)
{
    for (at++; *at != '"'; at++) {
        if ((unsigned char)*at < ' ')
            return NULL;
        if (*at != '\\')
            continue;
        if (*++at == '\0')
            return NULL;
        if (*at == 'u' && (cx_text_hex_byte(at + 1) < 0 || cx_text_hex_byte(at + 3) < 0 ||
                           cx_starts_with(at, "u0000")))
            return NULL;
    }
    return at + 1;
}

static const char *skip_digits(const char *at)
{
    size_t count = strspn(at, DIGITS);
    return count > 0 ? at + count : NULL;
}

static const char *skip_number(const char *at)
{
    at += *at == '-';
    at = *at == '0' ? at + 1 : skip_digits(at);
    if (at && *at == '.')
        at = skip_digits(at + 1);
    if (at && (*at == 'e' || *at == 'E'))
        at = skip_digits(at + 1 + (at[1] == '+' || at[1] == '-'));
    return at && (*at == '\0' || !strchr(DIGITS ".eE+-", *at)) ? at : NULL;
}

/* Checks the tokens and the depth, and leaves the grammar to cJSON. */
static const char *find_fault(const char *at)
{
    int depth = 0;
    while (at && *at) {
        if (*at == '"') {
            at = skip_string(at);
        } else if (*at == '-' || (*at >= '0' && *at <= '9')) {
            at = skip_number(at);
        } else {
            depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
            if (depth > CX_JSON_DEPTH)
                return "it is nested more than 32 deep";
            at = strchr(" \n:,{}[]\t\rtruefalsn", *at) ? at + 1 : NULL;
        }
    }
    return at ? NULL : "it is not valid JSON";
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool keys_are_unique(const cJSON *parent)
{
    size_t count = 0;
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, parent) {
        if (item->child && !keys_are_unique(item))
            return false;
        count++;
    }
    if (!cJSON_IsObject(parent) || count < 2)
        return true;
    const char **keys = malloc(count * sizeof *keys);
    if (!keys)
        return false;
    count = 0;
    cJSON_ArrayForEach (item, parent)
        keys[count++] = item->string;
    qsort(keys, count, sizeof *keys, compare_keys);
    bool unique = true;
    for (size_t i = 1; i < count && unique; i++)
        unique = strcmp(keys[i - 1], keys[i]) != 0;
    free(keys);
    return unique;
}

cJSON *cx_json_parse(const char *text, size_t size, struct cx_error *error)
{
    cJSON *json = NULL;
    const char *end = NULL;
    const char *fault = cx_text_is_utf8(text, size) ? find_fault(text) : "it is not UTF-8 text";
    if (!fault) {
        json = cJSON_ParseWithLengthOpts(text, size + 1, &end, true);
        if (!cJSON_IsObject(json))
            fault = json ? "it is not a JSON object" : "it is not valid JSON";
        else if (!keys_are_unique(json))
            fault = "it has the same key twice";
    }
    if (!fault)
        return json;
    cJSON_Delete(json);
    errno = EBADMSG;
    cx_fail(error, "%s", fault);
    return NULL;
}

cJSON *cx_json_read(const char *path, size_t limit, struct cx_error *error)
{
    struct cx_buffer text = {0};
    cJSON *json = NULL;
    if (cx_file_read(path, 0, limit, &text) == 0)
        json = cx_json_parse(text.data, text.size, error);
    else if (errno == EFBIG)
        cx_fail(error, "it is larger than %zu bytes", limit);
    else
        cx_fail(error, "%s", cx_file_strerror(errno));
    cx_buffer_free(&text);
    return json;
}
