/* The parser's reading of blanks, words and redirections. */
#include "core/shell/parser.h"

#include "base/text.h"

#include <ctype.h>

static void read_quoted_piece(struct parser *parser, struct cx_buffer *word);

char take_character(struct parser *parser)
{
    char character = *parser->at;
    if (character)
        parser->at++;
    if (character == '\n')
        parser->line++;
    return character;
}

bool take(struct parser *parser, const char *text)
{
    if (!cx_starts_with(parser->at, text))
        return false;
    while (*text++)
        take_character(parser);
    return true;
}

void skip_blanks(struct parser *parser)
{
    do
        parser->at += strspn(parser->at, " \t\r");
    while (take(parser, "\\\n"));
    if (*parser->at == '#')
        parser->at += strcspn(parser->at, "\n");
}

void skip_here_documents(struct parser *parser)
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

void skip_lines(struct parser *parser)
{
    for (skip_blanks(parser); take(parser, "\n"); skip_blanks(parser))
        skip_here_documents(parser);
}

static bool ends_word(const struct parser *parser, char character)
{
    return strchr(" \t\r\n;&|()<>", character) || (character == '`' && parser->in_backticks);
}

bool at_keyword(const struct parser *parser, const char *keyword)
{
    return cx_starts_with(parser->at, keyword) && ends_word(parser, parser->at[strlen(keyword)]);
}

bool take_keyword(struct parser *parser, const char *keyword)
{
    skip_blanks(parser);
    return at_keyword(parser, keyword) && take(parser, keyword);
}

static void add_character(struct cx_buffer *word, char character)
{
    if (character)
        cx_buffer_add(word, &character, 1);
}

void read_brackets(struct parser *parser, struct cx_buffer *word, char opening, char closing)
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
    if (take(parser, "{ ") || take(parser, "{\t") || take(parser, "{\n")) { /* since bash 5.3 */
        read_substitution(parser, word, "}", ROLE_PLAIN);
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

/* Returns whether it has a pattern. */
static bool read_word(struct parser *parser, struct cx_buffer *word)
{
    for (bool has_pattern = false;;) {
        bool is_parameter = word->size > 0 && word->data[word->size - 1] == EXPANSION;
        bool opens_array = word->size > 0 && strchr("=@!*+?", word->data[word->size - 1]);
        if (take(parser, "<(") || take(parser, ">(")) {
            read_substitution(parser, word, ")", ROLE_PIPED);
        } else if (*parser->at == '(' && opens_array) {
            size_t start = word->size;
            read_brackets(parser, word, '(', ')');
            has_pattern |= strpbrk(cx_buffer_text(word) + (word->failed ? 0 : start), "*?") != NULL;
        } else if (ends_word(parser, *parser->at)) {
            return has_pattern;
        } else {
            has_pattern |= !is_parameter && (*parser->at == '*' || *parser->at == '?');
            read_quoted_piece(parser, word);
        }
    }
}

void add_word(struct parser *parser, int index)
{
    struct cx_buffer word = {0};
    bool has_pattern = read_word(parser, &word);
    /* Only now is the node's address known, since a substitution adds nodes. */
    if (index >= 0) {
        cx_list_add(&node_at(parser, index)->words, cx_buffer_text(&word));
        node_at(parser, index)->has_pattern |= has_pattern;
    }
    cx_buffer_free(&word);
}

bool take_redirection(struct parser *parser)
{
    const char *sign = parser->at + strspn(parser->at, "0123456789");
    if (cx_starts_with(sign, "&>"))
        sign++;
    if ((*sign != '<' && *sign != '>') || sign[1] == '(')
        return false;
    bool here_document = cx_starts_with(sign, "<<") && sign[2] != '<';
    parser->at = sign + strspn(sign, here_document ? "<-" : "<>&|");
    bool is_descriptor = parser->at[-1] == '&';
    struct cx_buffer word = {0};
    skip_blanks(parser);
    read_word(parser, &word);
    struct node *node = node_at(parser, parser->open);
    if (here_document) {
        cx_list_add(&parser->delimiters, cx_buffer_text(&word));
        parse_shells_input(parser);
    } else if (!is_descriptor || !isdigit((unsigned char)cx_buffer_text(&word)[0])) {
        cx_list_add(*sign == '>' ? &node->written : &node->read, cx_buffer_text(&word));
    }
    cx_buffer_free(&word);
    return true;
}

void read_words(struct parser *parser)
{
    int index = parser->open;
    for (skip_blanks(parser);; skip_blanks(parser)) {
        bool substitutes = cx_starts_with(parser->at, "<(") || cx_starts_with(parser->at, ">(");
        if (take_redirection(parser))
            continue;
        /* In zsh, a brace closes its group with no `;` before it. */
        if ((!substitutes && ends_word(parser, *parser->at)) || at_keyword(parser, "}"))
            return;
        add_word(parser, index);
    }
}
