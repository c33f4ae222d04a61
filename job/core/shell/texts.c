/* The parser's reading of text that a script has run as commands. */
#include "core/shell/parser.h"

#include "base/text.h"
#include "node/watch.h"

#include <limits.h>
#include <stdio.h>

enum {
    MAX_TEXT_DEPTH = 30,
    MAX_LOOK_BACK = 4000, /* nodes, for the value of a variable or an alias */
};

static void parse_text(struct parser *parser, const char *text, int line)
{
    struct parser inner = {.syntax = parser->syntax,
                           .at = text,
                           .line = line,
                           .open = parser->open,
                           .depth = parser->depth};
    parse_list(&inner, ROLE_TEXT);
    cx_list_free(&inner.delimiters);
}

/* Whether the open command is followed by the likes of `| bash`. */
static bool is_piped_to_shell(const struct parser *parser)
{
    char name[NAME_MAX];
    const char *at = parser->at + strcspn(parser->at, "|;&\n");
    if (at[0] != '|' || at[1] == '|')
        return false;
    at += 1 + strspn(at + 1, " \t");
    snprintf(name, sizeof name, "%.*s", (int)strcspn(at, " \t\r\n;&|)>"), at);
    return cx_is_shell(name);
}

void parse_shells_input(struct parser *parser)
{
    const struct cx_list *words = &node_at(parser, parser->open)->words;
    bool is_for_shell = is_piped_to_shell(parser);
    for (size_t i = 0; i < words->count; i++)
        is_for_shell |= cx_is_shell(words->items[i]);
    if (!is_for_shell || parser->delimiters.count != 1 || parser->depth > MAX_TEXT_DEPTH)
        return;
    struct parser ahead = {.at = parser->at + strcspn(parser->at, "\n")};
    struct cx_buffer text = {0};
    const char *start = ahead.at;
    take_character(&ahead);
    cx_list_add(&ahead.delimiters, parser->delimiters.items[0]);
    skip_here_documents(&ahead);
    const char *end = ahead.at > start ? ahead.at - 1 : start;
    while (end > start && end[-1] != '\n')
        end--; /* to the start of the delimiter's line */
    for (const char *at = start; at < end; at++)
        if (!cx_starts_with(at, "\\$"))
            cx_buffer_add(&text, at, 1);
    parse_text(parser, cx_buffer_text(&text), parser->line);
    cx_buffer_free(&text);
}

/* The value that a command with the name `setter` last gave to `name`; or NULL. */
static const char *last_value(const struct parser *parser, const char *setter, const char *name,
                              size_t size)
{
    if (parser->depth > MAX_TEXT_DEPTH || size == 0)
        return NULL;
    for (int i = parser->open - 1; i >= 0 && i > parser->open - MAX_LOOK_BACK; i--) {
        const struct node *node = node_at(parser, i);
        const char *value = syntax_value(node, name, size);
        if (value && (!setter || strcmp(syntax_name(node), setter) == 0))
            return value;
    }
    return NULL;
}

static void put_arguments(const struct parser *parser, struct cx_buffer *text)
{
    const struct node *node = node_at(parser, parser->open);
    for (size_t i = syntax_skip_prefix(node) + 1; i < node->words.count; i++) {
        struct variable variable = word_variable(node->words.items[i]);
        const char *value = last_value(parser, NULL, variable.name, variable.size);
        /* Which of several values it has is not known. That matters only if one is no plain
         * command, since the variable itself fits any of those. */
        if (value && !variable.rest[0] && strpbrk(value, "|&;"))
            cx_buffer_printf(text, "%s ", value);
        else if (strcmp(node->words.items[i], "--") != 0)
            cx_buffer_printf(text, "%s ", node->words.items[i]);
    }
}

void parse_argument_text(struct parser *parser)
{
    const struct node *node = node_at(parser, parser->open);
    const char *name = syntax_name(node);
    const char *alias =
        parser->has_aliases ? last_value(parser, "alias", name, strlen(name)) : NULL;
    struct cx_buffer text = {0};
    parser->has_aliases |= strcmp(name, "alias") == 0;
    if (alias)
        cx_buffer_printf(&text, "%s ", alias);
    bool prints_commands = strcmp(name, "echo") == 0 && is_piped_to_shell(parser);
    if (alias || prints_commands || strcmp(name, "eval") == 0)
        put_arguments(parser, &text);
    size_t action = syntax_trap_action(node);
    if (action > 0)
        cx_buffer_puts(&text, node->words.items[action]);
    if (text.size > 0)
        parse_text(parser, cx_buffer_text(&text), node->first_line);
    cx_buffer_free(&text);
}
