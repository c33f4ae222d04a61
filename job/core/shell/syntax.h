/* The structure of a shell script: enough of sh and bash to tell where a command stands and what
 * becomes of its exit status. Any text parses; what is not shell becomes odd commands. Pure. */
#ifndef CX_SYNTAX_H
#define CX_SYNTAX_H

#include "base/list.h"

/* In a word, this stands for a $ that the shell would expand. Quotes are removed. */
#define EXPANSION '\001'

enum node_kind {
    NODE_LIST,     /* of chains: a script, a body, a condition or a substitution */
    NODE_CHAIN,    /* of pipelines, joined by && and || */
    NODE_PIPELINE, /* of the following kinds */
    NODE_COMMAND,  /* its children are its substitutions, and the text of an eval or a trap */
    NODE_GROUP,    /* { }, if or case */
    NODE_SUBSHELL,
    NODE_LOOP,
    NODE_FUNCTION, /* its one word is its name */
};

enum node_role {
    ROLE_PLAIN,
    ROLE_CONDITION,  /* a list after if, while or until */
    ROLE_TEXT,       /* a list that was the argument of an eval or a trap, or a shell's input */
    ROLE_PIPED,      /* a list in <(...) or >(...) */
    ROLE_BACKGROUND, /* a chain that ends in & */
    ROLE_AFTER_AND,  /* a pipeline after && */
    ROLE_AFTER_OR,
};

struct node {
    enum node_kind kind;
    enum node_role role;
    bool negated; /* a pipeline after ! */
    int parent;   /* -1 for the script */
    int end;      /* the index after its last descendant, which is that of its next sibling */
    int first_line;
    int last_line;
    bool has_pattern;       /* a * or ? that is neither quoted nor part of an expansion */
    struct cx_list words;   /* without redirections */
    struct cx_list written; /* the targets of its > and >> */
    struct cx_list read;    /* and of its < */
};

struct syntax {
    struct node *nodes; /* in the order of the text, each before its children */
    int count;
    int own_lines; /* where the caller has appended other files for their functions; or 0 */
};

void syntax_parse(struct syntax *syntax, const char *text);
void syntax_free(struct syntax *syntax);

/* The next child of the same parent, or -1. */
int syntax_next(const struct syntax *syntax, int index);

/* The number of assignments, and of words such as `exec`, before a command's name. */
size_t syntax_skip_prefix(const struct node *node);

/* A command's name; "" for assignments alone, and for other kinds of node. */
const char *syntax_name(const struct node *node);

/* The function with this name, or -1. */
int syntax_function(const struct syntax *syntax, const char *name);

/* Whether a node holds a command with one of these names, itself or in a function that it calls.
 * The names end in NULL. */
bool syntax_runs(const struct syntax *syntax, int index, const char *const *names);

/* The index of a trap command's action among its words; or 0. */
size_t syntax_trap_action(const struct node *node);

/* The VALUE of a node's word NAME=VALUE, where NAME has `size` bytes; or NULL. */
const char *syntax_value(const struct node *node, const char *name, size_t size);

/* The innermost node of a kind around another, within the same function; or -1. */
int syntax_around(const struct syntax *syntax, int index, enum node_kind kind);

struct variable {
    const char *name;
    size_t size;          /* 0 if there is none */
    const char *fallback; /* for when it is not set; or NULL */
    size_t fallback_size;
    const char *rest; /* of the word */
};

/* The $NAME, ${NAME} or ${NAME:-FALLBACK} that a word starts with. */
struct variable word_variable(const char *word);

/* The length of NAME in a word NAME=VALUE or NAME[KEY]+=VALUE; or else 0. */
size_t word_assigns(const char *word);

bool word_is_one_of(const char *word, const char *const *choices);

#endif
