/* Bytes that grow. Start from {0}. A failed allocation sticks, so only the end needs a check. */
#ifndef CX_BUFFER_H
#define CX_BUFFER_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

struct cx_buffer {
    char *data; /* followed by a NUL; NULL until something is added */
    size_t size;
    size_t capacity;
    bool failed;
};

void cx_buffer_add(struct cx_buffer *buffer, const void *bytes, size_t size);
void cx_buffer_puts(struct cx_buffer *buffer, const char *text);
void cx_buffer_printf(struct cx_buffer *buffer, const char *format, ...) CX_PRINTF(2, 3);

/* The contents as a string that the buffer still owns; never NULL. */
const char *cx_buffer_text(const struct cx_buffer *buffer);

/* Hands the contents over and empties the buffer. NULL if an allocation failed. */
char *cx_buffer_take(struct cx_buffer *buffer);

/* Keeps errno, and leaves the buffer ready for reuse. */
void cx_buffer_free(struct cx_buffer *buffer);

/* Makes room for element number `count` in an array that only this function has allocated.
 * Returns the array, which may have moved, or NULL with the old one untouched. */
void *cx_array_grow(void *array, size_t count, size_t element_size);

#endif
