#include "format/json.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    KEY_SIZE = 128
};

void cx_json_print(const cJSON *json, bool indented, struct cx_buffer *out)
{
    char *text = indented ? cJSON_Print(json) : cJSON_PrintUnformatted(json);
    if (text) {
        cx_buffer_puts(out, text);
        cx_buffer_puts(out, "\n");
    } else {
        out->failed = true;
    }
    cJSON_free(text);
}

cJSON *cx_json_get(const cJSON *object, const char *path)
{
    size_t size = strcspn(path, ".");
    cJSON *item = object && cJSON_IsObject(object) ? object->child : NULL;
    while (item && (strncmp(item->string, path, size) != 0 || item->string[size] != '\0'))
        item = item->next;
    return path[size] == '.' ? cx_json_get(item, path + size + 1) : item;
}

const char *cx_json_string(const cJSON *object, const char *path)
{
    return cJSON_GetStringValue(cx_json_get(object, path));
}

int64_t cx_json_number(const cJSON *object, const char *path)
{
    const cJSON *item = cx_json_get(object, path);
    if (!cJSON_IsNumber(item) || !(item->valuedouble >= 0) ||
        item->valuedouble > (double)CX_JSON_MAX_INTEGER)
        return -1;
    int64_t value = (int64_t)item->valuedouble;
    return (double)value == item->valuedouble ? value : -1;
}

bool cx_json_is_true(const cJSON *object, const char *path)
{
    return cJSON_IsTrue(cx_json_get(object, path));
}

bool cx_json_equals(const cJSON *object, const char *path, const char *text)
{
    const char *found = cx_json_string(object, path);
    return found && text && strcmp(found, text) == 0;
}

char *cx_json_name(const cJSON *object, const char *path)
{
    char hex_path[KEY_SIZE];
    snprintf(hex_path, sizeof hex_path, "%s_hex", path);
    const char *hex = cx_json_string(object, hex_path);
    if (!hex) {
        const char *text = cx_json_string(object, path);
        return text ? strdup(text) : NULL;
    }
    struct cx_buffer name = {0};
    for (int byte = 0; (byte = cx_text_hex_byte(hex)) > 0; hex += 2)
        cx_buffer_add(&name, &(unsigned char){(unsigned char)byte}, 1);
    name.failed |= *hex != '\0';
    return cx_buffer_take(&name);
}

cJSON *cx_json_put(cJSON *parent, const char *key, cJSON *item)
{
    if (key)
        cJSON_DeleteItemFromObjectCaseSensitive(parent, key);
    bool fits = key ? cJSON_IsObject(parent) : cJSON_IsArray(parent);
    if (fits &&
        (key ? cJSON_AddItemToObject(parent, key, item) : cJSON_AddItemToArray(parent, item)))
        return item;
    cJSON_Delete(item);
    if (fits)
        parent->type = cJSON_Invalid; /* which cJSON refuses to print */
    return NULL;
}

cJSON *cx_json_put_object(cJSON *parent, const char *key)
{
    return cx_json_put(parent, key, cJSON_CreateObject());
}

cJSON *cx_json_put_array(cJSON *parent, const char *key)
{
    return cx_json_put(parent, key, cJSON_CreateArray());
}

void cx_json_put_copy(cJSON *parent, const char *key, const cJSON *item)
{
    if (item)
        cx_json_put(parent, key, cJSON_Duplicate(item, true));
}

void cx_json_put_number(cJSON *parent, const char *key, int64_t value)
{
    if (value >= 0 && value <= CX_JSON_MAX_INTEGER)
        cx_json_put(parent, key, cJSON_CreateNumber((double)value));
}

void cx_json_put_bool(cJSON *parent, const char *key, bool value)
{
    cx_json_put(parent, key, cJSON_CreateBool(value));
}

/* Empties `text`. */
static void put_buffer(cJSON *parent, const char *key, struct cx_buffer *text)
{
    cx_json_put(parent, key, text->failed ? NULL : cJSON_CreateString(cx_buffer_text(text)));
    cx_buffer_free(text);
}

void cx_json_put_bytes(cJSON *parent, const char *key, const char *bytes, size_t size)
{
    struct cx_buffer text = {0};
    cx_text_repair(&text, bytes, size);
    put_buffer(parent, key, &text);
}

void cx_json_put_text(cJSON *parent, const char *key, const char *text)
{
    if (text)
        cx_json_put_bytes(parent, key, text, strlen(text));
}

void cx_json_printf(cJSON *parent, const char *key, const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int size = vasprintf(&text, format, args);
    va_end(args);
    if (size < 0) {
        cx_json_put(parent, key, NULL);
        return;
    }
    cx_json_put_text(parent, key, text);
    free(text);
}

void cx_json_put_abridged(cJSON *parent, const char *key, const char *text, int limit)
{
    size_t size = text ? strlen(text) : 0;
    int half = limit / 2 - 16; /* with room for the gap, and for a character cut at each side */
    if (size <= (size_t)limit)
        cx_json_put_text(parent, key, text);
    else
        cx_json_printf(parent, key, "%.*s\n[...]\n%s", half, text, text + size - half);
}

void cx_json_put_name(cJSON *parent, const char *key, const char *text)
{
    cx_json_put_text(parent, key, text);
    if (!text || cx_text_is_utf8(text, strlen(text)))
        return;
    char hex_key[KEY_SIZE];
    struct cx_buffer hex = {0};
    snprintf(hex_key, sizeof hex_key, "%s_hex", key);
    cx_text_hex(&hex, text, strlen(text));
    put_buffer(parent, hex_key, &hex);
}
