#include "format/fields.h"

#include "base/file.h"
#include "base/number.h"
#include "base/text.h"

#include <errno.h>

void cx_fields_put(struct cx_buffer *out, const char *key, const char *value)
{
    if (!value)
        return;
    cx_buffer_printf(out, "%s=", key);
    for (; *value; value++) {
        if (*value >= ' ' && *value <= '~' && *value != '%') {
            cx_buffer_add(out, value, 1);
        } else {
            cx_buffer_puts(out, "%");
            cx_text_hex(out, value, 1);
        }
    }
    cx_buffer_puts(out, "\n");
}

void cx_fields_put_number(struct cx_buffer *out, const char *key, int64_t value)
{
    if (value >= 0)
        cx_buffer_printf(out, "%s=%lld\n", key, (long long)value);
}

void cx_fields_put_list(struct cx_buffer *out, const char *key, const struct cx_list *values)
{
    for (size_t i = 0; i < values->count; i++)
        cx_fields_put(out, key, values->items[i]);
}

/* Returns the start of the next line, or NULL. A line without its end was cut short. */
static const char *decode_line(const char *at, struct cx_buffer *line)
{
    size_t key = strspn(at, "abcdefghijklmnopqrstuvwxyz0123456789_-");
    if (key == 0 || at[key] != '=')
        return NULL;
    while (*at != '\n') {
        int byte = *at == '%' ? cx_text_hex_byte(at + 1) : (unsigned char)*at;
        if (byte <= 0)
            return NULL;
        cx_buffer_add(line, &(unsigned char){(unsigned char)byte}, 1);
        at += *at == '%' ? 3 : 1;
    }
    return at + 1;
}

int cx_fields_parse(const char *text, struct cx_list *fields)
{
    while (*text) {
        struct cx_buffer line = {0};
        text = decode_line(text, &line);
        if (!text) {
            cx_buffer_free(&line);
            errno = EINVAL;
            return -1;
        }
        cx_list_adopt(fields, cx_buffer_take(&line));
    }
    return fields->failed ? -1 : 0;
}

int cx_fields_check_whole(const struct cx_buffer *text)
{
    if (strlen(cx_buffer_text(text)) == text->size)
        return 0;
    errno = EINVAL;
    return -1;
}

int cx_fields_read(const char *path, size_t limit, struct cx_list *fields)
{
    struct cx_buffer text = {0};
    int result = cx_file_read(path, 0, limit, &text);
    if (result == 0)
        result = cx_fields_check_whole(&text);
    if (result == 0)
        result = cx_fields_parse(text.data, fields);
    cx_buffer_free(&text);
    return result;
}

const char *cx_field_value(const char *field, const char *key)
{
    size_t size = strlen(key);
    return strncmp(field, key, size) == 0 && field[size] == '=' ? field + size + 1 : NULL;
}

const char *cx_fields_get(const struct cx_list *fields, const char *key)
{
    const char *value = NULL;
    for (size_t i = fields->count; i > 0 && !value; i--)
        value = cx_field_value(fields->items[i - 1], key);
    return value;
}

int64_t cx_fields_number(const struct cx_list *fields, const char *key)
{
    return cx_number(cx_fields_get(fields, key), INT64_MAX);
}

bool cx_fields_have_key_of(const struct cx_list *fields, size_t from, const char *field)
{
    size_t size = strcspn(field, "=");
    for (size_t i = from; fields && i < fields->count; i++)
        if (strcspn(fields->items[i], "=") == size && strncmp(fields->items[i], field, size) == 0)
            return true;
    return false;
}

void cx_fields_get_all(const struct cx_list *fields, const char *key, struct cx_list *values)
{
    for (size_t i = 0; i < fields->count; i++)
        if (cx_field_value(fields->items[i], key))
            cx_list_add(values, cx_field_value(fields->items[i], key));
}

void cx_fields_put_all(struct cx_buffer *out, const struct cx_list *fields)
{
    for (size_t i = 0; i < fields->count; i++) {
        const char *field = fields->items[i];
        size_t size = strcspn(field, "=");
        cx_buffer_add(out, field, size);
        cx_fields_put(out, "", field + size + (field[size] == '='));
    }
}

static void swap(struct cx_buffer *text, char from, char to)
{
    for (size_t i = 0; i < text->size; i++)
        if (text->data[i] == from)
            text->data[i] = to;
}

void cx_fields_pack(struct cx_buffer *lines)
{
    swap(lines, '\n', '\t');
}

void cx_fields_unpack(const char *value, struct cx_buffer *lines)
{
    cx_buffer_puts(lines, value);
    swap(lines, '\t', '\n');
}

int cx_fields_parse_packed(const char *value, struct cx_list *fields)
{
    struct cx_buffer lines = {0};
    cx_fields_unpack(value, &lines);
    int result = lines.failed ? -1 : cx_fields_parse(lines.data, fields);
    cx_buffer_free(&lines);
    return result;
}
