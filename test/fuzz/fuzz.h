/* What every fuzz target starts with. scripts/fuzz builds and runs them. */
#ifndef TEST_FUZZ_H
#define TEST_FUZZ_H

#include "base/buffer.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Like assert(), but no build flag turns it off. */
#define REQUIRE(condition)                                                                         \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition), abort()))

/* A copy with one NUL after it and no spare byte, so that the sanitizer sees any overrun. */
static inline char *terminated(const uint8_t *data, size_t size)
{
    char *text = malloc(size + 1);
    REQUIRE(text);
    memcpy(text, data, size);
    text[size] = '\0';
    return text;
}

static inline bool same_bytes(const struct cx_buffer *a, const struct cx_buffer *b)
{
    return a->size == b->size && memcmp(cx_buffer_text(a), cx_buffer_text(b), a->size) == 0;
}

/* "0-999999" is valid, and expanding it would take the time of thousands of other inputs. */
static inline bool has_long_range(const char *text)
{
    for (; (text = strchr(text, '-')); text++)
        if (strspn(text + 1, "0123456789") > 2)
            return true;
    return false;
}

#endif
