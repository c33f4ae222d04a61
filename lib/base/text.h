/* Users' text on its way into JSON, to a terminal, or into a command that they will paste. */
#ifndef CX_TEXT_H
#define CX_TEXT_H

#include "base/buffer.h"

#include <stdarg.h>
#include <string.h>

static inline bool cx_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool cx_ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

/* Whether the bytes are UTF-8 with no NUL. */
bool cx_text_is_utf8(const char *bytes, size_t size);

/* Appends the bytes, with U+FFFD for NUL and for each byte that is not UTF-8. */
void cx_text_repair(struct cx_buffer *out, const char *bytes, size_t size);

/* Appends the bytes so that a terminal can only show them: controls (newline too), direction
 * overrides and bytes that are not UTF-8 become \xNN. */
void cx_text_printable(struct cx_buffer *out, const char *bytes, size_t size);

/* The same for the text that a format gives. */
CX_PRINTF(2, 0)
void cx_text_format_printable(struct cx_buffer *out, const char *format, va_list args);

/* Appends `text` as one printable word that bash reads back as exactly `text`. */
void cx_text_quote(struct cx_buffer *out, const char *text);

/* Appends two lower-case hex digits for each byte. */
void cx_text_hex(struct cx_buffer *out, const void *bytes, size_t size);

/* The byte that the two hex digits at `text` spell, or -1. */
int cx_text_hex_byte(const char *text);

/* Whether `text` is 1 to `max` of A-Z a-z 0-9 . _ - and starts with neither . nor -, which makes
 * it safe as a file name, an argument and a word of a log line. */
bool cx_text_is_name(const char *text, size_t max);

#endif
