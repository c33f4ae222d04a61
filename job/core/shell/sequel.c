#include "core/shell/sequel.h"

#include "base/buffer.h"
#include "base/file.h"
#include "core/real_work.h"
#include "core/source.h"
#include "node/watch.h"

#include <stdio.h>
#include <string.h>

enum {
    MAX_CALLS = 3,
    MAX_EXPANSIONS = 20, /* in one word */
    MAX_COMMANDS = 1000,
};

struct reading {
    const struct syntax *syntax;
    variable_reader *read;
    struct sequel *sequel;
    int commands;
};

/* The last value before the node at *index, or else any. Moves *index to where it is set. */
static const char *value_at(const struct reading *reading, int *index, struct variable variable)
{
    const struct syntax *syntax = reading->syntax;
    char name[64];
    for (int step = 1; step < syntax->count; step++) {
        int other = (*index - step + syntax->count) % syntax->count;
        const char *value = syntax_value(&syntax->nodes[other], variable.name, variable.size);
        if (value) {
            *index = other;
            return value;
        }
    }
    snprintf(name, sizeof name, "%.*s", (int)variable.size, variable.name);
    return reading->read(name);
}

/* Returns false if it has ended in a *. */
static bool expand(const struct reading *reading, int index, const char *word, int *budget,
                   struct cx_buffer *out)
{
    for (;;) {
        size_t size = strcspn(word, (char[]){EXPANSION, '\0'});
        cx_buffer_add(out, word, size);
        if (!word[size])
            return true;
        char fallback[PATH_MAX];
        int set_at = index;
        struct variable variable = word_variable(word + size);
        bool may_look = variable.size > 0 && --*budget > 0;
        const char *value = may_look ? value_at(reading, &set_at, variable) : NULL;
        if (may_look && !value && variable.fallback) {
            snprintf(fallback, sizeof fallback, "%.*s", (int)variable.fallback_size,
                     variable.fallback);
            value = fallback;
        }
        if (!value)
            cx_buffer_puts(out, "*");
        if (!value || !expand(reading, set_at, value, budget, out))
            return false;
        word = variable.rest;
    }
}

static void add_path(struct reading *reading, int index, const char *word, struct cx_list *paths)
{
    struct cx_buffer path = {0};
    int budget = MAX_EXPANSIONS;
    expand(reading, index, word, &budget, &path);
    cx_list_add(paths, cx_buffer_text(&path));
    cx_buffer_free(&path);
}

static void add_arguments(struct reading *reading, int index)
{
    static const char *const copiers[] = {"cp", "mv", "ln", "rsync", "install", NULL};
    static const char *const makers[] = {"tee", "touch", NULL};
    static const char *const lookers[] = {"[", "[[", "echo", "printf", "cat", "head", "wc", NULL};
    const struct node *node = &reading->syntax->nodes[index];
    const char *name = cx_path_name(syntax_name(node));
    if (!name[0] || is_chore(name) || word_is_one_of(name, lookers))
        return;
    if (strchr(syntax_name(node), '/'))
        add_path(reading, index, syntax_name(node), &reading->sequel->run);
    for (size_t i = syntax_skip_prefix(node) + 1; i < node->words.count; i++) {
        const char *word = node->words.items[i];
        bool is_copy = word_is_one_of(name, copiers);
        if (is_copy ? i + 1 == node->words.count : word_is_one_of(name, makers) && word[0] != '-')
            add_path(reading, index, word, &reading->sequel->written);
        if (is_copy || word_is_one_of(name, makers))
            continue;
        add_path(reading, index, word, &reading->sequel->named);
        if (source_is_named(word) || cx_is_shell(node->words.items[i - 1]))
            add_path(reading, index, word, &reading->sequel->run);
    }
}

static void add_nodes(struct reading *reading, int first, int end, int calls)
{
    const struct syntax *syntax = reading->syntax;
    for (int i = first; i < end && reading->commands < MAX_COMMANDS; i++) {
        const struct node *node = &syntax->nodes[i];
        reading->commands += node->kind == NODE_COMMAND;
        for (size_t k = 0; k < node->written.count; k++)
            add_path(reading, i, node->written.items[k], &reading->sequel->written);
        add_arguments(reading, i);
        int function = calls < MAX_CALLS ? syntax_function(syntax, syntax_name(node)) : -1;
        if (function >= 0)
            add_nodes(reading, function, syntax->nodes[function].end, calls + 1);
    }
}

/* Adds what follows a command, up to the & or the function around it, which it returns; or 0. */
static int add_what_follows(struct reading *reading, int index)
{
    const struct node *nodes = reading->syntax->nodes;
    while (index > 0 && nodes[index].role != ROLE_BACKGROUND &&
           nodes[index].kind != NODE_FUNCTION) {
        int parent = nodes[index].parent;
        bool is_sequence = nodes[parent].kind == NODE_LIST || nodes[parent].kind == NODE_CHAIN ||
                           nodes[index].role == ROLE_CONDITION;
        if (nodes[parent].kind == NODE_LOOP)
            add_nodes(reading, parent + 1, nodes[parent].end, 0);
        else if (is_sequence)
            add_nodes(reading, nodes[index].end, nodes[parent].end, 0);
        index = parent;
    }
    return index;
}

void sequel_read(struct sequel *sequel, const struct syntax *syntax, struct wanted running,
                 variable_reader *read)
{
    struct reading reading = {.syntax = syntax, .read = read, .sequel = sequel};
    *sequel = (struct sequel){0};
    for (int calls = 0; calls <= MAX_CALLS; calls++) {
        int command = locate_command(syntax, &running);
        if (command < 0)
            break;
        int scope = add_what_follows(&reading, command);
        if (syntax->nodes[scope].kind != NODE_FUNCTION) {
            sequel->scope = scope == 0 ? SEQUEL_OF_SCRIPT : SEQUEL_OF_SUBSHELL;
            break;
        }
        running.function = syntax->nodes[scope].words.items[0];
        running.line = 0;
    }
    if (sequel->scope == SEQUEL_UNKNOWN)
        sequel_free(sequel);
}

void sequel_free(struct sequel *sequel)
{
    cx_list_free(&sequel->written);
    cx_list_free(&sequel->named);
    cx_list_free(&sequel->run);
}
