#include "core/source.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_NAMES = 64
};

bool source_is_named(const char *file)
{
    static const char *const patterns[] = {"*.py", "*.[Rr]", "*.jl", "*.pl", "*.js", "*.jar", NULL};
    return source_line_fits(file, patterns);
}

bool source_is_compiled(const struct cx_buffer *code)
{
    return strlen(cx_buffer_text(code)) < code->size;
}

bool source_next_line(const char **text, char line[SOURCE_LINE_SIZE], int *indent)
{
    if (!**text)
        return false;
    *indent = (int)strspn(*text, " \t");
    const char *start = *text + *indent;
    size_t size = strcspn(start, "\r\n");
    snprintf(line, SOURCE_LINE_SIZE, "%.*s", start[0] == '#' ? 0 : (int)size, start);
    *text = start + size + strspn(start + size, "\r\n");
    return true;
}

bool source_line_fits(const char *line, const char *const *patterns)
{
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, line, 0) == 0)
            return true;
    return false;
}

static bool is_of_name(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

bool source_has_word(const char *text, size_t size, const char *word)
{
    size_t length = strlen(word);
    for (size_t at = 0; length > 0; at++) {
        const char *found = memmem(text + at, size - at, word, length);
        if (!found)
            return false;
        at = (size_t)(found - text);
        bool goes_before = at > 0 && is_of_name(word[0]) && is_of_name(found[-1]);
        bool goes_after =
            at + length < size && is_of_name(word[length - 1]) && is_of_name(found[length]);
        if (!goes_before && !goes_after)
            break;
    }
    return true;
}

bool source_has_any(const char *text, size_t size, const struct cx_list *words)
{
    for (size_t i = 0; i < words->count; i++)
        if (source_has_word(text, size, words->items[i]))
            return true;
    return false;
}

static void follow_statement(const char *statement, const struct cx_list *from, struct cx_list *to)
{
    /* What these give is no longer what they were given. */
    static const char *const reads[] = {"*read*(*", "*load*(*", "*open(*", "*list*(*",  "*glob(*",
                                        "*size*(*", "*stat(*",  "*walk(*", "*exists(*", NULL};
    const char *sign = strstr(statement, "<-") ? strstr(statement, "<-") : strchr(statement, '=');
    bool is_test =
        sign && (sign[1] == '=' || memmem(statement, (size_t)(sign - statement), "[ ", 2));
    if (!sign || is_test || source_line_fits(sign, reads) ||
        !source_has_any(sign, strlen(sign), from))
        return;
    const char *type = strstr(statement, ": "); /* as in `x: str = ...` */
    bool has_type = type && type < sign && !memchr(statement, ' ', (size_t)(type - statement));
    const char *end = has_type ? type : sign;
    while (end > statement && end[-1] == ' ')
        end--;
    const char *start = end;
    while (start > statement && is_of_name(start[-1]))
        start--;
    char name[SOURCE_LINE_SIZE];
    snprintf(name, sizeof name, "%.*s", (int)(end - start), start);
    if (name[0] && to->count < MAX_NAMES && !cx_list_has(to, name))
        cx_list_add(to, name);
}

void source_follow(const char *line, const struct cx_list *from, struct cx_list *to)
{
    for (size_t size = 0; *line; line += size + strspn(line + size, "; ")) {
        char statement[SOURCE_LINE_SIZE];
        size = strcspn(line, ";");
        snprintf(statement, sizeof statement, "%.*s", (int)size, line);
        follow_statement(statement, from, to);
    }
}
