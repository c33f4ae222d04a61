/* A recursive-descent parser for syntax.h. It never fails: what it does not expect, it skips. */
#include "core/shell/syntax.h"

#include "base/text.h"
#include "node/watch.h"

#include <stdlib.h>

enum {
    MAX_DEPTH = 200,
    MAX_INPUT_DEPTH = 30,
    MAX_NODES = 100000, /* 25,000 commands */
};

struct parser {
    struct syntax *syntax;
    const char *at;
    int line;
    int open; /* the innermost node that has not been closed */
    int depth;
    bool in_backticks;
    struct cx_list delimiters; /* of here-documents that start on the next line */
};

static void parse_list(struct parser *parser, enum node_role role);
static void parse_command(struct parser *parser);
static void read_quoted_piece(struct parser *parser, struct cx_buffer *word);

static struct node *node_at(const struct parser *parser, int index)
{
    return &parser->syntax->nodes[index];
}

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

static char take_character(struct parser *parser)
{
    char character = *parser->at;
    if (character)
        parser->at++;
    if (character == '\n')
        parser->line++;
    return character;
}

static bool take(struct parser *parser, const char *text)
{
    if (!cx_starts_with(parser->at, text))
        return false;
    while (*text++)
        take_character(parser);
    return true;
}

static void skip_blanks(struct parser *parser)
{
    do
        parser->at += strspn(parser->at, " \t\r");
    while (take(parser, "\\\n"));
    if (*parser->at == '#')
        parser->at += strcspn(parser->at, "\n");
}

static void skip_here_documents(struct parser *parser)
{
    for (size_t i = 0; i < parser->delimiters.count; i++) {
        const char *delimiter = parser->delimiters.items[i];
        for (bool found = false; *parser->at && !found; take_character(parser)) {
            parser->at += strspn(parser->at, "\t");
            size_t size = strcspn(parser->at, "\n");
            found = size == strlen(delimiter) && cx_starts_with(parser->at, delimiter);
            parser->at += size;
        }
    }
    cx_list_free(&parser->delimiters);
}

static void skip_lines(struct parser *parser)
{
    for (skip_blanks(parser); take(parser, "\n"); skip_blanks(parser))
        skip_here_documents(parser);
}

static bool ends_word(const struct parser *parser, char character)
{
    return strchr(" \t\r\n;&|()<>", character) || (character == '`' && parser->in_backticks);
}

static bool at_keyword(const struct parser *parser, const char *keyword)
{
    return cx_starts_with(parser->at, keyword) && ends_word(parser, parser->at[strlen(keyword)]);
}

static bool take_keyword(struct parser *parser, const char *keyword)
{
    skip_blanks(parser);
    return at_keyword(parser, keyword) && take(parser, keyword);
}

static void add_character(struct cx_buffer *word, char character)
{
    if (character)
        cx_buffer_add(word, &character, 1);
}

/* From an opening bracket to its match: arithmetic, ${...}, an array or a pattern. */
static void read_brackets(struct parser *parser, struct cx_buffer *word, char opening, char closing)
{
    bool is_array = opening == '(' && word->size > 0 && word->data[word->size - 1] == '=';
    int depth = 0;
    if (++parser->depth > MAX_DEPTH)
        parser->at = "";
    do {
        if (is_array && depth > 0 && *parser->at == '#' && strchr(" \t\n(", parser->at[-1]))
            parser->at += strcspn(parser->at, "\n");
        depth += (*parser->at == opening) - (*parser->at == closing);
        read_quoted_piece(parser, word);
    } while (depth > 0 && *parser->at);
    parser->depth--;
}

static void read_substitution(struct parser *parser, struct cx_buffer *word, const char *closing,
                              enum node_role role)
{
    bool outer = parser->in_backticks;
    parser->in_backticks = closing[0] == '`';
    parse_list(parser, role);
    take(parser, closing);
    parser->in_backticks = outer;
    add_character(word, EXPANSION);
    cx_buffer_puts(word, "()");
}

static void read_expansion(struct parser *parser, struct cx_buffer *word)
{
    if (!cx_starts_with(parser->at, "((") && take(parser, "(")) {
        read_substitution(parser, word, ")", ROLE_PLAIN);
        return;
    }
    add_character(word, EXPANSION);
    if (*parser->at == '(')
        read_brackets(parser, word, '(', ')');
    else if (*parser->at == '{')
        read_brackets(parser, word, '{', '}');
}

/* One character, escape or expansion of a word. */
static void read_piece(struct parser *parser, struct cx_buffer *word)
{
    if (take(parser, "\\\n"))
        return;
    char character = take_character(parser);
    if (character == '\\')
        add_character(word, take_character(parser));
    else if (character == '$')
        read_expansion(parser, word);
    else if (character == '`')
        read_substitution(parser, word, "`", ROLE_PLAIN);
    else
        add_character(word, character);
}

static void read_single_quoted(struct parser *parser, struct cx_buffer *word, bool has_escapes)
{
    while (*parser->at && !take(parser, "'")) {
        if (has_escapes)
            take(parser, "\\");
        add_character(word, take_character(parser));
    }
}

/* The same as read_piece(), or all between two quotes. */
static void read_quoted_piece(struct parser *parser, struct cx_buffer *word)
{
    if (take(parser, "'")) {
        read_single_quoted(parser, word, false);
    } else if (take(parser, "$'")) {
        read_single_quoted(parser, word, true);
    } else if (take(parser, "\"")) {
        while (*parser->at && !take(parser, "\""))
            read_piece(parser, word);
    } else {
        read_piece(parser, word);
    }
}

static void read_word(struct parser *parser, struct cx_buffer *word)
{
    for (;;) {
        bool opens_array = word->size > 0 && strchr("=@!*+?", word->data[word->size - 1]);
        if (take(parser, "<(") || take(parser, ">(")) {
            read_substitution(parser, word, ")", ROLE_PIPED);
        } else if (*parser->at == '(' && opens_array) {
            read_brackets(parser, word, '(', ')');
        } else if (ends_word(parser, *parser->at)) {
            return;
        } else {
            read_quoted_piece(parser, word);
        }
    }
}

static void add_word(struct parser *parser, struct cx_list *words, int index)
{
    struct cx_buffer word = {0};
    read_word(parser, &word);
    /* Only now is the node's address known, since a substitution adds nodes. */
    if (words || index >= 0)
        cx_list_add(words ? words : &node_at(parser, index)->words, cx_buffer_text(&word));
    cx_buffer_free(&word);
}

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

/* A here-document that is given to a shell holds commands too. */
static void parse_shells_input(struct parser *parser)
{
    const struct cx_list *words = &node_at(parser, parser->open)->words;
    bool is_for_shell = false;
    for (size_t i = 0; i < words->count; i++)
        is_for_shell |= cx_is_shell(words->items[i]);
    if (!is_for_shell || parser->delimiters.count != 1 || parser->depth > MAX_INPUT_DEPTH)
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
            add_character(&text, *at);
    parse_text(parser, cx_buffer_text(&text), parser->line);
    cx_buffer_free(&text);
}

static bool take_redirection(struct parser *parser)
{
    const char *sign = parser->at + strspn(parser->at, "0123456789");
    if (cx_starts_with(sign, "&>"))
        sign++;
    if ((*sign != '<' && *sign != '>') || sign[1] == '(')
        return false;
    bool here_document = cx_starts_with(sign, "<<") && sign[2] != '<';
    parser->at = sign + strspn(sign, here_document ? "<-" : "<>&|");
    skip_blanks(parser);
    add_word(parser, here_document ? &parser->delimiters : NULL, -1);
    if (here_document)
        parse_shells_input(parser);
    return true;
}

/* Reads words and redirections into the open node, up to an operator. */
static void read_words(struct parser *parser)
{
    int index = parser->open;
    for (skip_blanks(parser);; skip_blanks(parser)) {
        bool substitutes = cx_starts_with(parser->at, "<(") || cx_starts_with(parser->at, ">(");
        if (take_redirection(parser))
            node_at(parser, index)->redirects = true;
        else if (substitutes || !ends_word(parser, *parser->at))
            add_word(parser, NULL, index);
        else
            return;
    }
}

static bool at_closer(const struct parser *parser)
{
    static const char *const closers[] = {"then", "do", "done", "elif", "else", "fi", "esac", "}"};
    for (size_t i = 0; i < CX_COUNT(closers); i++)
        if (at_keyword(parser, closers[i]))
            return true;
    return !*parser->at || *parser->at == ')' || cx_starts_with(parser->at, ";;") ||
           cx_starts_with(parser->at, ";&") || (*parser->at == '`' && parser->in_backticks);
}

/* The arguments of eval, and the first one of trap, are commands too. */
static void parse_argument_text(struct parser *parser)
{
    const struct node *node = node_at(parser, parser->open);
    bool is_trap = strcmp(syntax_name(node), "trap") == 0;
    if (!is_trap && strcmp(syntax_name(node), "eval") != 0)
        return;
    struct cx_buffer text = {0};
    for (size_t i = syntax_skip_prefix(node) + 1; i < node->words.count; i++)
        if (strcmp(node->words.items[i], "--") != 0 && !(is_trap && text.size > 0))
            cx_buffer_printf(&text, "%s ", node->words.items[i]);
    parse_text(parser, cx_buffer_text(&text), node->first_line);
    cx_buffer_free(&text);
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
    add_word(parser, NULL, head);
    close_node(parser);
    skip_lines(parser);
    take_keyword(parser, "in");
    for (skip_lines(parser); *parser->at && !take_keyword(parser, "esac"); skip_lines(parser)) {
        do
            add_word(parser, NULL, -1);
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
    add_word(parser, NULL, parser->open);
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

static void parse_list(struct parser *parser, enum node_role role)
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
        add_word(&parser, NULL, -1);
    }
    close_node(&parser);
    cx_list_free(&parser.delimiters);
}
