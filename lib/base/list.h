/* Strings that the list owns. Start from {0}. A failed allocation sticks. */
#ifndef CX_LIST_H
#define CX_LIST_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

struct cx_list {
    char **items; /* ends in NULL, so it serves as an argv; NULL while the list is empty */
    size_t count;
    bool failed;
};

void cx_list_add(struct cx_list *list, const char *text);
void cx_list_printf(struct cx_list *list, const char *format, ...) CX_PRINTF(2, 3);

/* Adds an allocated string and owns it from then on. NULL counts as a failed allocation. */
void cx_list_adopt(struct cx_list *list, char *text);

bool cx_list_has(const struct cx_list *list, const char *text);

/* The index of `name`, which may be NULL, in a table of names; or else `unknown`. */
int cx_name_index(const char *const *names, size_t count, const char *name, int unknown);

/* Bytewise, whatever the locale. */
void cx_list_sort(struct cx_list *list);

/* Keeps errno, and leaves the list ready for reuse. */
void cx_list_free(struct cx_list *list);

#endif
