/* What the files of the parser share. */
#ifndef CX_PARSER_H
#define CX_PARSER_H

#include "base/buffer.h"
#include "core/shell/syntax.h"

enum {
    MAX_DEPTH = 200
};

struct parser {
    struct syntax *syntax;
    const char *at;
    int line;
    int open; /* the innermost node that has not been closed */
    int depth;
    bool in_backticks;
    bool has_aliases;
    struct cx_list delimiters; /* of here-documents that start on the next line */
};

static inline struct node *node_at(const struct parser *parser, int index)
{
    return &parser->syntax->nodes[index];
}

/* parse.c */
void parse_list(struct parser *parser, enum node_role role);

/* words.c: a take_ function moves past what it finds, and says whether it has found it. */
char take_character(struct parser *parser);
bool take(struct parser *parser, const char *text);
bool at_keyword(const struct parser *parser, const char *keyword);
bool take_keyword(struct parser *parser, const char *keyword);
bool take_redirection(struct parser *parser);
void skip_blanks(struct parser *parser);
void skip_lines(struct parser *parser);
void skip_here_documents(struct parser *parser);

/* From an opening bracket to its match: arithmetic, ${...}, an array or a pattern. */
void read_brackets(struct parser *parser, struct cx_buffer *word, char opening, char closing);

/* Reads a word into the node at `index`, or drops it if that is -1. */
void add_word(struct parser *parser, int index);

/* Reads words and redirections into the open node, up to an operator. */
void read_words(struct parser *parser);

/* texts.c: these add the commands in a shell's here-document, and those of an eval, a trap, an
 * alias or an echo into a shell, to the open command. */
void parse_shells_input(struct parser *parser);
void parse_argument_text(struct parser *parser);

#endif
