/* Questions about a parsed script. */
#include "core/shell/syntax.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_CALL_DEPTH = 3
};

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"

void syntax_free(struct syntax *syntax)
{
    for (int i = 0; i < syntax->count; i++) {
        cx_list_free(&syntax->nodes[i].words);
        cx_list_free(&syntax->nodes[i].written);
        cx_list_free(&syntax->nodes[i].read);
    }
    free(syntax->nodes);
    *syntax = (struct syntax){0};
}

int syntax_next(const struct syntax *syntax, int index)
{
    const struct node *node = &syntax->nodes[index];
    if (node->parent < 0 || node->end >= syntax->nodes[node->parent].end)
        return -1;
    return node->end;
}

bool word_is_one_of(const char *word, const char *const *choices)
{
    for (; *choices; choices++)
        if (strcmp(word, *choices) == 0)
            return true;
    return false;
}

size_t word_assigns(const char *word)
{
    size_t size = strspn(word, NAME_CHARACTERS);
    const char *rest = word + size;
    if (*rest == '[' && strchr(rest, ']'))
        rest = strchr(rest, ']') + 1;
    if (*rest == '+')
        rest++;
    return *rest == '=' ? size : 0;
}

static const char *closing_brace(const char *at)
{
    for (int depth = 1; *at; at++)
        if ((depth += (*at == '{') - (*at == '}')) == 0)
            return at;
    return NULL;
}

struct variable word_variable(const char *word)
{
    struct variable none = {.name = word, .rest = word};
    if (word[0] != EXPANSION)
        return none;
    const char *name = word + 1 + (word[1] == '{');
    struct variable variable = {.name = name, .size = strspn(name, NAME_CHARACTERS)};
    variable.rest = name + variable.size;
    if (word[1] != '{')
        return variable;
    const char *end = closing_brace(variable.rest);
    const char *sign = variable.rest + (*variable.rest == ':');
    if (!end || !strchr("}-=?", *sign))
        return none;
    if (*sign == '-' || *sign == '=') {
        variable.fallback = sign + 1;
        variable.fallback_size = (size_t)(end - variable.fallback);
    }
    variable.rest = end + 1;
    return variable;
}

const char *syntax_value(const struct node *node, const char *name, size_t size)
{
    for (size_t i = 0; i < node->words.count; i++)
        if (strncmp(node->words.items[i], name, size) == 0 && node->words.items[i][size] == '=')
            return node->words.items[i] + size + 1;
    return NULL;
}

size_t syntax_trap_action(const struct node *node)
{
    size_t action = syntax_skip_prefix(node) + 1;
    if (action < node->words.count && strcmp(node->words.items[action], "--") == 0)
        action++;
    return strcmp(syntax_name(node), "trap") == 0 && action < node->words.count ? action : 0;
}

int syntax_around(const struct syntax *syntax, int index, enum node_kind kind)
{
    while (index > 0 && syntax->nodes[index].kind != NODE_FUNCTION) {
        index = syntax->nodes[index].parent;
        if (syntax->nodes[index].kind == kind)
            return index;
    }
    return -1;
}

size_t syntax_skip_prefix(const struct node *node)
{
    static const char *const prefixes[] = {"exec", "command", "builtin", NULL};
    size_t count = 0;
    for (; count < node->words.count; count++) {
        const char *word = node->words.items[count];
        if (!word_assigns(word) && !word_is_one_of(word, prefixes))
            break;
    }
    return count;
}

const char *syntax_name(const struct node *node)
{
    size_t first = syntax_skip_prefix(node);
    if (node->kind != NODE_COMMAND || first == node->words.count)
        return "";
    return node->words.items[first];
}

int syntax_function(const struct syntax *syntax, const char *name)
{
    for (int i = 0; name[0] && i < syntax->count; i++) {
        const struct node *node = &syntax->nodes[i];
        if (node->kind == NODE_FUNCTION && cx_list_has(&node->words, name))
            return i;
    }
    return -1;
}

/* `budget` bounds the search in scripts whose functions call each other many times. */
static bool runs(const struct syntax *syntax, int index, const char *const *names, int depth,
                 int *budget)
{
    int end = syntax->nodes[index].end;
    for (int i = index; i < end && *budget != 0; i++) {
        const char *name = syntax_name(&syntax->nodes[i]);
        if (!name[0])
            continue;
        if (word_is_one_of(name, names))
            return true;
        --*budget;
        int function = depth < MAX_CALL_DEPTH ? syntax_function(syntax, name) : -1;
        if (function >= 0 && runs(syntax, function, names, depth + 1, budget))
            return true;
    }
    return false;
}

bool syntax_runs(const struct syntax *syntax, int index, const char *const *names)
{
    int budget = 1000;
    return runs(syntax, index, names, 0, &budget);
}
