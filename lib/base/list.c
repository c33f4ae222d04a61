#include "base/list.h"

#include "base/buffer.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void cx_list_adopt(struct cx_list *list, char *text)
{
    char **items = text ? cx_array_grow(list->items, list->count + 1, sizeof *items) : NULL;
    if (!items) {
        free(text);
        list->failed = true;
        return;
    }
    items[list->count++] = text;
    items[list->count] = NULL;
    list->items = items;
}

void cx_list_add(struct cx_list *list, const char *text)
{
    cx_list_adopt(list, strdup(text));
}

void cx_list_printf(struct cx_list *list, const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int size = vasprintf(&text, format, args);
    va_end(args);
    cx_list_adopt(list, size < 0 ? NULL : text);
}

bool cx_list_has(const struct cx_list *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    return false;
}

static int compare(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void cx_list_sort(struct cx_list *list)
{
    if (list->count > 1)
        qsort(list->items, list->count, sizeof *list->items, compare);
}

void cx_list_free(struct cx_list *list)
{
    int saved = errno;
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct cx_list){0};
    errno = saved;
}

int cx_name_index(const char *const *names, size_t count, const char *name, int unknown)
{
    for (size_t i = 0; name && i < count; i++)
        if (strcmp(names[i], name) == 0)
            return (int)i;
    return unknown;
}
