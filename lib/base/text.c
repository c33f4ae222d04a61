#include "base/text.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

/* The length of the character at `bytes`, or 0 for NUL and for what is not UTF-8. */
static size_t decode(const char *bytes, size_t size, uint32_t *point)
{
    static const uint32_t least[] = {0, 1, 0x80, 0x800, 0x10000};
    const unsigned char *at = (const unsigned char *)bytes;
    size_t length = at[0] < 0x80 ? 1 : at[0] < 0xc0 ? 0 : at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : 4;
    if (length == 0 || length > size || at[0] > 0xf4)
        return 0;
    uint32_t value = length == 1 ? at[0] : at[0] & (0xffU >> (length + 1));
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (at[i] & 0x3f);
    }
    if (value < least[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *point = value;
    return length;
}

/* The length of the character at `bytes` if a terminal would merely show it, or else 0. */
static size_t harmless(const char *bytes, size_t size)
{
    uint32_t c = 0;
    size_t length = decode(bytes, size, &c);
    bool control = c < 0x20 || (c >= 0x7f && c <= 0x9f);
    bool reorders = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
    return control || reorders ? 0 : length;
}

bool cx_text_is_utf8(const char *bytes, size_t size)
{
    uint32_t point = 0;
    for (size_t at = 0; at < size;) {
        size_t length = (signed char)bytes[at] > 0 ? 1 : decode(bytes + at, size - at, &point);
        if (length == 0)
            return false;
        at += length;
    }
    return true;
}

void cx_text_repair(struct cx_buffer *out, const char *bytes, size_t size)
{
    uint32_t point = 0;
    for (size_t at = 0; at < size;) {
        size_t length = decode(bytes + at, size - at, &point);
        if (length > 0)
            cx_buffer_add(out, bytes + at, length);
        else
            cx_buffer_puts(out, "\xef\xbf\xbd");
        at += length > 0 ? length : 1;
    }
}

static void escape(struct cx_buffer *out, const char *bytes, size_t size, const char *also)
{
    for (size_t at = 0; at < size;) {
        size_t length = harmless(bytes + at, size - at);
        if (length > 0 && !strchr(also, bytes[at])) {
            cx_buffer_add(out, bytes + at, length);
            at += length;
        } else {
            cx_buffer_puts(out, "\\x");
            cx_text_hex(out, bytes + at++, 1);
        }
    }
}

void cx_text_printable(struct cx_buffer *out, const char *bytes, size_t size)
{
    escape(out, bytes, size, "");
}

static bool is_printable(const char *text, size_t size)
{
    for (size_t at = 0, length = 0; at < size; at += length) {
        length = harmless(text + at, size - at);
        if (length == 0)
            return false;
    }
    return true;
}

void cx_text_quote(struct cx_buffer *out, const char *text)
{
    size_t size = strlen(text);
    if (size > 0 && strspn(text, ALPHANUMERIC "%+,-./:=@_") == size) {
        cx_buffer_puts(out, text);
    } else if (is_printable(text, size) && !strchr(text, '\'')) {
        cx_buffer_printf(out, "'%s'", text);
    } else {
        cx_buffer_puts(out, "$'");
        escape(out, text, size, "'\\");
        cx_buffer_puts(out, "'");
    }
}

void cx_text_hex(struct cx_buffer *out, const void *bytes, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    for (const unsigned char *at = bytes; size > 0; at++, size--)
        cx_buffer_add(out, (char[]){digits[*at >> 4], digits[*at & 15]}, 2);
}

static int hex_digit(char c)
{
    if (c >= '0' && c <= '9')
        return c - '0';
    if (c >= 'a' && c <= 'f')
        return c - 'a' + 10;
    return c >= 'A' && c <= 'F' ? c - 'A' + 10 : -1;
}

int cx_text_hex_byte(const char *text)
{
    int high = hex_digit(text[0]);
    int low = high < 0 ? -1 : hex_digit(text[1]);
    return low < 0 ? -1 : high * 16 + low;
}

bool cx_text_is_name(const char *text, size_t max)
{
    size_t size = strlen(text);
    return size > 0 && size <= max && text[0] != '.' && text[0] != '-' &&
           strspn(text, ALPHANUMERIC "._-") == size;
}

void cx_text_format_printable(struct cx_buffer *out, const char *format, va_list args)
{
    char *text = NULL;
    int size = vasprintf(&text, format, args);
    if (size < 0) {
        out->failed = true;
        return;
    }
    cx_text_printable(out, text, (size_t)size);
    free(text);
}
