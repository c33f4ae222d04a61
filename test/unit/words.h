/* Lists of words as one string with | between them, so that a table can hold them. */
#ifndef TEST_WORDS_H
#define TEST_WORDS_H

#include "unit.h"

static inline struct cx_list words_of(const char *text)
{
    struct cx_list words = {0};
    for (const char *at = text; *at; at += strcspn(at, "|"), at += *at == '|')
        cx_list_printf(&words, "%.*s", (int)strcspn(at, "|"), at);
    return words;
}

/* Frees `words`. */
static inline void assert_words(struct cx_list *words, const char *expected)
{
    struct cx_buffer joined = {0};
    for (size_t i = 0; i < words->count; i++)
        cx_buffer_printf(&joined, "%s%s", i ? "|" : "", words->items[i]);
    assert_string_equal(cx_buffer_text(&joined), expected);
    cx_buffer_free(&joined);
    cx_list_free(words);
}

#endif
