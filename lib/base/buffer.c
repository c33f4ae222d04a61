#include "base/buffer.h"

#include <errno.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool reserve(struct cx_buffer *buffer, size_t more)
{
    if (buffer->failed || more > SIZE_MAX / 4 - buffer->size) {
        buffer->failed = true;
        return false;
    }
    size_t needed = buffer->size + more + 1;
    if (buffer->data && needed <= buffer->capacity)
        return true;
    size_t capacity = needed + buffer->capacity + 64;
    char *data = realloc(buffer->data, capacity);
    if (!data) {
        buffer->failed = true;
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void cx_buffer_add(struct cx_buffer *buffer, const void *bytes, size_t size)
{
    if (!reserve(buffer, size))
        return;
    if (size > 0)
        memcpy(buffer->data + buffer->size, bytes, size);
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
}

void cx_buffer_puts(struct cx_buffer *buffer, const char *text)
{
    cx_buffer_add(buffer, text, strlen(text));
}

void cx_buffer_printf(struct cx_buffer *buffer, const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int size = vasprintf(&text, format, args);
    va_end(args);
    if (size < 0) {
        buffer->failed = true;
        return;
    }
    cx_buffer_add(buffer, text, (size_t)size);
    free(text);
}

const char *cx_buffer_text(const struct cx_buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

char *cx_buffer_take(struct cx_buffer *buffer)
{
    cx_buffer_add(buffer, "", 0);
    if (buffer->failed) {
        cx_buffer_free(buffer);
        errno = ENOMEM;
        return NULL;
    }
    char *data = buffer->data;
    *buffer = (struct cx_buffer){0};
    return data;
}

void cx_buffer_free(struct cx_buffer *buffer)
{
    int saved = errno;
    free(buffer->data);
    *buffer = (struct cx_buffer){0};
    errno = saved;
}

void *cx_array_grow(void *array, size_t count, size_t element_size)
{
    /* The capacity is implied: it doubles whenever the count reaches a power of two. */
    bool full = (count & (count - 1)) == 0;
    return full ? reallocarray(array, count ? 2 * count : 1, element_size) : array;
}
