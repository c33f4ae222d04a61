/* A recursive-descent parser for syntax.h. It never fails: what it does not expect, it skips. */
#include "core/shell/parser.h"

#include "base/text.h"

#include <stdlib.h>

enum {
    MAX_NODES = 100000 /* 25,000 commands */
};

static void parse_command(struct parser *parser);

/* Returns the new node's index; or -1, and the rest of the text is dropped. */
static int open_node(struct parser *parser, enum node_kind kind, enum node_role role)
{
    struct syntax *syntax = parser->syntax;
    struct node *nodes = NULL;
    if (parser->depth < MAX_DEPTH && syntax->count < MAX_NODES)
        nodes = cx_array_grow(syntax->nodes, (size_t)syntax->count, sizeof *nodes);
    if (!nodes) {
        parser->at = "";
        return -1;
    }
    syntax->nodes = nodes;
    nodes[syntax->count] = (struct node){
        .kind = kind, .role = role, .parent = parser->open, .first_line = parser->line};
    parser->depth++;
    parser->open = syntax->count++;
    return parser->open;
}

static void close_node(struct parser *parser)
{
    struct node *node = node_at(parser, parser->open);
    node->end = parser->syntax->count;
    node->last_line = parser->line;
    parser->open = node->parent;
    parser->depth--;
}

static bool at_closer(const struct parser *parser)
{
    static const char *const closers[] = {"then", "do", "done", "elif", "else", "fi", "esac"};
    for (size_t i = 0; i < CX_COUNT(closers); i++)
        if (at_keyword(parser, closers[i]))
            return true;
    return !*parser->at || *parser->at == ')' || *parser->at == '}' ||
           cx_starts_with(parser->at, ";;") || cx_starts_with(parser->at, ";&") ||
           (*parser->at == '`' && parser->in_backticks);
}

static void parse_simple(struct parser *parser)
{
    int index = open_node(parser, NODE_COMMAND, ROLE_PLAIN);
    if (index < 0)
        return;
    struct cx_buffer arithmetic = {0};
    if (cx_starts_with(parser->at, "((")) {
        read_brackets(parser, &arithmetic, '(', ')');
        cx_list_add(&node_at(parser, index)->words, "((");
        cx_list_add(&node_at(parser, index)->words, cx_buffer_text(&arithmetic));
        cx_buffer_free(&arithmetic);
    }
    bool is_test = at_keyword(parser, "[[");
    read_words(parser);
    /* Between [[ and ]], operators and line ends belong to the test. */
    while (is_test && *parser->at && !cx_list_has(&node_at(parser, index)->words, "]]")) {
        take_character(parser);
        read_words(parser);
    }
    parse_argument_text(parser);
    close_node(parser);
}

static void parse_if(struct parser *parser)
{
    do {
        int condition = parser->syntax->count;
        parse_list(parser, ROLE_CONDITION);
        /* csh's `if (test) command` has no end, so all that follows would be its condition. */
        if (!take_keyword(parser, "then") && condition < parser->syntax->count)
            node_at(parser, condition)->role = ROLE_PLAIN;
        parse_list(parser, ROLE_PLAIN);
    } while (take_keyword(parser, "elif"));
    if (take_keyword(parser, "else"))
        parse_list(parser, ROLE_PLAIN);
    take_keyword(parser, "fi");
}

static void parse_loop_body(struct parser *parser)
{
    take(parser, ";");
    skip_lines(parser);
    if (!take_keyword(parser, "do"))
        return;
    parse_list(parser, ROLE_PLAIN);
    take_keyword(parser, "done");
}

static void parse_while(struct parser *parser)
{
    parse_list(parser, ROLE_CONDITION);
    parse_loop_body(parser);
}

static void parse_for(struct parser *parser)
{
    struct cx_buffer arithmetic = {0};
    skip_blanks(parser);
    if (*parser->at == '(')
        read_brackets(parser, &arithmetic, '(', ')');
    cx_buffer_free(&arithmetic);
    read_words(parser);
    parse_loop_body(parser);
}

static void parse_case(struct parser *parser)
{
    int head = open_node(parser, NODE_COMMAND, ROLE_PLAIN);
    if (head < 0)
        return;
    cx_list_add(&node_at(parser, head)->words, "case");
    skip_blanks(parser);
    add_word(parser, head);
    close_node(parser);
    skip_lines(parser);
    take_keyword(parser, "in");
    for (skip_lines(parser); *parser->at && !take_keyword(parser, "esac"); skip_lines(parser)) {
        do
            add_word(parser, -1);
        while (*parser->at && take_character(parser) != ')');
        parse_list(parser, ROLE_PLAIN);
        parser->at += strspn(parser->at, ";&");
    }
}

static void parse_braces(struct parser *parser)
{
    parse_list(parser, ROLE_PLAIN);
    take_keyword(parser, "}");
}

static void parse_subshell(struct parser *parser)
{
    parse_list(parser, ROLE_PLAIN);
    take(parser, ")");
}

static void parse_function(struct parser *parser)
{
    skip_blanks(parser);
    add_word(parser, parser->open);
    skip_blanks(parser);
    if (take(parser, "(")) {
        skip_blanks(parser);
        take(parser, ")");
    }
    skip_lines(parser);
    parse_command(parser);
}

static bool at_function(const struct parser *parser)
{
    const char *at = parser->at + strcspn(parser->at, " \t\r\n;&|()<>=$'\"`");
    if (at == parser->at)
        return false;
    at += strspn(at, " \t");
    return *at == '(' && at[1 + strspn(at + 1, " \t")] == ')';
}

static void parse_compound(struct parser *parser, enum node_kind kind,
                           void (*parse)(struct parser *))
{
    if (open_node(parser, kind, ROLE_PLAIN) < 0)
        return;
    parse(parser);
    for (skip_blanks(parser); take_redirection(parser);)
        skip_blanks(parser);
    close_node(parser);
}

static void parse_command(struct parser *parser)
{
    static const struct {
        const char *keyword;
        enum node_kind kind;
        void (*parse)(struct parser *);
    } compounds[] = {
        {"if", NODE_GROUP, parse_if},      {"case", NODE_GROUP, parse_case},
        {"{", NODE_GROUP, parse_braces},   {"while", NODE_LOOP, parse_while},
        {"until", NODE_LOOP, parse_while}, {"for", NODE_LOOP, parse_for},
        {"select", NODE_LOOP, parse_for},  {"function", NODE_FUNCTION, parse_function},
    };
    for (size_t i = 0; i < CX_COUNT(compounds); i++) {
        if (take_keyword(parser, compounds[i].keyword)) {
            parse_compound(parser, compounds[i].kind, compounds[i].parse);
            return;
        }
    }
    if (!cx_starts_with(parser->at, "((") && take(parser, "("))
        parse_compound(parser, NODE_SUBSHELL, parse_subshell);
    else if (at_function(parser))
        parse_compound(parser, NODE_FUNCTION, parse_function);
    else
        parse_simple(parser);
}

static void parse_pipeline(struct parser *parser, enum node_role role)
{
    int index = open_node(parser, NODE_PIPELINE, role);
    if (index < 0)
        return;
    if (take_keyword(parser, "time"))
        take_keyword(parser, "-p");
    node_at(parser, index)->negated = take_keyword(parser, "!");
    parse_command(parser);
    while (!cx_starts_with(parser->at, "||") && take(parser, "|")) {
        take(parser, "&");
        skip_lines(parser);
        parse_command(parser);
    }
    close_node(parser);
}

static void parse_chain(struct parser *parser)
{
    int index = open_node(parser, NODE_CHAIN, ROLE_PLAIN);
    if (index < 0)
        return;
    for (enum node_role role = ROLE_PLAIN;; skip_lines(parser)) {
        parse_pipeline(parser, role);
        if (take(parser, "&&"))
            role = ROLE_AFTER_AND;
        else if (take(parser, "||"))
            role = ROLE_AFTER_OR;
        else
            break;
    }
    if (take(parser, "&"))
        node_at(parser, index)->role = ROLE_BACKGROUND;
    close_node(parser);
}

static void parse_chains(struct parser *parser)
{
    for (skip_lines(parser); !at_closer(parser); skip_lines(parser)) {
        const char *before = parser->at;
        if (!take(parser, ";"))
            parse_chain(parser);
        if (parser->at == before)
            take_character(parser);
    }
}

void parse_list(struct parser *parser, enum node_role role)
{
    if (open_node(parser, NODE_LIST, role) < 0)
        return;
    parse_chains(parser);
    close_node(parser);
}

void syntax_parse(struct syntax *syntax, const char *text)
{
    struct parser parser = {.syntax = syntax, .at = text, .line = 1, .open = -1};
    *syntax = (struct syntax){0};
    if (open_node(&parser, NODE_LIST, ROLE_PLAIN) < 0)
        return;
    for (parse_chains(&parser); *parser.at; parse_chains(&parser)) {
        take_character(&parser); /* a closer that closes nothing */
        add_word(&parser, -1);
    }
    close_node(&parser);
    cx_list_free(&parser.delimiters);
}
