#include "core/shell/uses.h"

#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>

enum {
    MAX_COPIES = 3, /* of a status, from variable to variable */
    MAX_MEMBERS = 8,
};

static const char *const tests[] = {"[", "[[", "test", "((", "case", "let", "expr", "if", NULL};
static const char *const leavers[] = {"exit", "return", NULL};
static const char *const printers[] = {"echo", "printf", "logger", "mail", ":", NULL};
static const char *const declarers[] = {"",        "local",    "export", "declare",
                                        "typeset", "readonly", "set",    NULL};

static bool is_in_name(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

/* In arithmetic, a variable needs no $. */
bool word_mentions(const char *word, const char *name)
{
    const char *arithmetic = strstr(word, "((");
    for (const char *at = word; (at = strstr(at, name)); at++) {
        char before = at > word ? at[-1] : ' ';
        bool expanded = before == EXPANSION || before == '{';
        bool bare =
            arithmetic && at > arithmetic && isalpha((unsigned char)name[0]) && !is_in_name(before);
        if ((expanded || bare) && !(is_in_name(name[0]) && is_in_name(at[strlen(name)])))
            return true;
    }
    return false;
}

static enum use use_in(const struct syntax *syntax, int index, const char *name, int copies);

static bool assigns_anew(const struct node *command, const char *name)
{
    for (size_t i = 0; i < command->words.count; i++) {
        const char *word = command->words.items[i];
        size_t size = strlen(name);
        if (cx_starts_with(word, name) && word[size] == '=' && !word_mentions(word + size, name))
            return word_mentions(word, "?");
    }
    return false;
}

static int enclosing_list(const struct syntax *syntax, int index)
{
    while (syntax->nodes[index].kind != NODE_LIST)
        index = syntax->nodes[index].parent;
    return index;
}

/* The loop whose next turn overwrites what a command assigns to `name`; or -1. */
static int overwriting_loop(const struct syntax *syntax, int index, const char *name)
{
    static const char *const breakers[] = {"break", NULL};
    int loop = syntax_around(syntax, index, NODE_LOOP);
    bool overwrites = loop >= 0 && assigns_anew(&syntax->nodes[index], name);
    return overwrites && !syntax_runs(syntax, loop, breakers) ? loop : -1;
}

/* Whether a node that stands before another may run after it. */
static bool may_follow(const struct syntax *syntax, int index, int from)
{
    for (int i = index; i > 0; i = syntax->nodes[i].parent) {
        const struct node *node = &syntax->nodes[i];
        bool holds_both = node->end > from;
        if (node->kind == NODE_FUNCTION)
            return !holds_both;
        if (node->role == ROLE_TEXT || (node->kind == NODE_LOOP && holds_both))
            return true;
    }
    bool is_sourced = syntax->own_lines > 0 && syntax->nodes[from].first_line > syntax->own_lines;
    return is_sourced || syntax_around(syntax, from, NODE_FUNCTION) >= 0;
}

/* Up to where the variable gets another status; or else everywhere, for loops and functions. */
static enum use use_of_variable(const struct syntax *syntax, int from, const char *name, int copies)
{
    enum use most = USE_NONE;
    int loop = overwriting_loop(syntax, from, name);
    for (int step = 1; step < syntax->count && most != USE_TESTED; step++) {
        int index = (from + step) % syntax->count;
        const struct node *node = &syntax->nodes[index];
        if (node->kind != NODE_COMMAND && node->kind != NODE_LOOP)
            continue;
        bool is_after_loop = loop >= 0 && index >= syntax->nodes[loop].end &&
                             syntax_around(syntax, index, NODE_FUNCTION) ==
                                 syntax_around(syntax, loop, NODE_FUNCTION);
        if (is_after_loop || (index < from && !may_follow(syntax, index, from)))
            continue;
        bool in_same_list = enclosing_list(syntax, index) == enclosing_list(syntax, from);
        if (index > from && in_same_list && assigns_anew(node, name))
            break;
        enum use use = use_in(syntax, index, name, copies);
        if (use > most)
            most = use;
    }
    return most;
}

/* Puts a * for each variable. Returns false if nothing else is left of the file's name. */
static bool make_pattern(const char *word, char pattern[PATH_MAX])
{
    size_t size = 0;
    while (*word && size + 1 < PATH_MAX) {
        struct variable variable = word_variable(word);
        pattern[size++] = (char)(variable.size > 0 ? '*' : *word);
        word = variable.size > 0 ? variable.rest : word + 1;
    }
    pattern[size] = '\0';
    const char *name = cx_path_name(pattern);
    return name[strspn(name, "*")] != '\0';
}

static bool may_name_file(const struct cx_list *words, const char *file)
{
    char one[PATH_MAX];
    char other[PATH_MAX];
    bool is_telling = make_pattern(file, one);
    for (size_t i = 0; is_telling && i < words->count; i++)
        if (make_pattern(words->items[i], other) &&
            (fnmatch(one, other, 0) == 0 || fnmatch(other, one, 0) == 0))
            return true;
    return cx_list_has(words, file);
}

/* A line of a log may hold a status too, so a search counts only if it is for a zero or a digit. */
static bool looks_for_status(const struct node *node)
{
    const char *name = cx_path_name(syntax_name(node));
    for (size_t i = 1; (strstr(name, "grep") || strstr(name, "awk")) && i < node->words.count; i++)
        if (strpbrk(node->words.items[i], "019") && !strchr(node->words.items[i], EXPANSION))
            return true;
    return false;
}

/* Whether a status that a command writes to a file is read back for anything but showing it. */
static bool is_read_back(const struct syntax *syntax, int writer)
{
    const struct cx_list *written = &syntax->nodes[writer].written;
    for (int i = 0; written->count > 0 && i < syntax->count; i++) {
        const struct node *node = &syntax->nodes[i];
        int outer = syntax_around(syntax, i, NODE_COMMAND);
        bool is_used = node->kind == NODE_LOOP
                           ? syntax_runs(syntax, i, tests)
                           : looks_for_status(node) || strcmp(syntax_name(node), "read") == 0;
        if (outer >= 0)
            is_used |= !word_is_one_of(syntax_name(&syntax->nodes[outer]), printers);
        if (is_used && (may_name_file(&node->read, written->items[0]) ||
                        may_name_file(&node->words, written->items[0])))
            return true;
    }
    return false;
}

/* What a function does with its argument at `position`. */
static enum use use_of_argument(const struct syntax *syntax, int function, size_t position,
                                int copies)
{
    static const char *const shifters[] = {"shift", "getopts", NULL};
    char name[24];
    snprintf(name, sizeof name, "%zu", position);
    if (copies == MAX_COPIES || syntax_runs(syntax, function, shifters))
        return syntax_runs(syntax, function, tests) ? USE_TESTED : USE_NONE;
    for (int i = function + 1; i < syntax->nodes[function].end; i++) {
        if (syntax->nodes[i].kind != NODE_COMMAND)
            continue;
        if (use_in(syntax, i, name, copies + 1) == USE_TESTED ||
            use_in(syntax, i, "@", copies + 1) == USE_TESTED)
            return USE_TESTED;
    }
    return USE_NONE;
}

/* The command that assigns the output of a substitution to a variable; or -1. */
static int enclosing_assignment(const struct syntax *syntax, int index)
{
    int outer = syntax->nodes[enclosing_list(syntax, index)].parent;
    const struct node *node = outer < 0 ? NULL : &syntax->nodes[outer];
    bool assigns = node && node->kind == NODE_COMMAND && node->words.count == 1 &&
                   word_assigns(node->words.items[0]);
    return assigns ? outer : -1;
}

/* What becomes of a copy in the variable that `word` names or assigns. */
static enum use use_of_copy(const struct syntax *syntax, int index, const char *word, int copies)
{
    char variable[64];
    snprintf(variable, sizeof variable, "%.*s", (int)strcspn(word, "[+="), word);
    return copies < MAX_COPIES ? use_of_variable(syntax, index, variable, copies + 1) : USE_NONE;
}

/* What a command does with its word at `at`, which holds a status. */
static enum use use_of_word(const struct syntax *syntax, int index, size_t at, int copies)
{
    const struct node *node = &syntax->nodes[index];
    const char *command = syntax_name(node);
    char *const *words = node->words.items;
    size_t position = at - syntax_skip_prefix(node);
    if (node->kind == NODE_LOOP)
        return use_of_copy(syntax, index, words[0], copies);
    if (word_is_one_of(command, declarers) && word_assigns(words[at]))
        return use_of_copy(syntax, index, words[at], copies);
    if (strcmp(command, "set") == 0 && at == 3) /* csh's `set rc = $status` */
        return use_of_copy(syntax, index, words[1], copies);
    if (word_is_one_of(command, leavers))
        return USE_RETURNED;
    if (word_is_one_of(command, tests) || position == 0) /* csh's `if ($status)` */
        return USE_TESTED;
    int function = syntax_function(syntax, command);
    if (function >= 0)
        return use_of_argument(syntax, function, position, copies);
    int outer = enclosing_assignment(syntax, index);
    if (outer >= 0)
        return use_of_copy(syntax, outer, syntax->nodes[outer].words.items[0], copies);
    /* It may be a function from a file that could not be read. */
    bool is_bare = words[at][0] == EXPANSION && !strchr(words[at], ' ');
    bool is_used = word_is_one_of(command, printers) ? is_read_back(syntax, index) : is_bare;
    return is_used ? USE_TESTED : USE_NONE;
}

/* What one command, or the head of a `for` loop, does with $NAME. */
static enum use use_in(const struct syntax *syntax, int index, const char *name, int copies)
{
    const struct node *node = &syntax->nodes[index];
    const char *command = syntax_name(node);
    for (size_t i = 0; i < node->words.count; i++) {
        const char *word = node->words.items[i];
        bool is_operand = strcmp(command, "[[") == 0 && strcmp(word, name) == 0;
        if (is_operand || word_mentions(word, name))
            return use_of_word(syntax, index, i, copies);
    }
    return USE_NONE;
}

static int first_command(const struct syntax *syntax, int index)
{
    for (int i = index; i < syntax->nodes[index].end; i++)
        if (syntax->nodes[i].kind == NODE_COMMAND)
            return i;
    return -1;
}

static enum use use_at_start(const struct syntax *syntax, int index, const char *name)
{
    int command = index < 0 ? -1 : first_command(syntax, index);
    if (command < 0)
        return USE_NONE;
    enum use use = use_in(syntax, command, name, 0);
    int function = syntax_function(syntax, syntax_name(&syntax->nodes[command]));
    if (use != USE_NONE || function < 0)
        return use;
    command = first_command(syntax, function);
    return command < 0 ? USE_NONE : use_in(syntax, command, name, 0);
}

static bool is_assigned(const struct syntax *syntax, const char *name)
{
    for (int i = 0; i < syntax->count; i++) {
        const struct cx_list *words = &syntax->nodes[i].words;
        for (size_t k = 0; k < words->count; k++)
            if (word_assigns(words->items[k]) == strlen(name) &&
                cx_starts_with(words->items[k], name))
                return true;
    }
    return false;
}

static enum use most_use(const struct syntax *syntax, int index, const char *const *names)
{
    enum use most = USE_NONE;
    for (; *names; names++) {
        enum use use = use_at_start(syntax, index, *names);
        if (use > most && !is_assigned(syntax, *names))
            most = use;
    }
    return most;
}

enum use use_of_status(const struct syntax *syntax, int index)
{
    /* The last is csh's, and an ordinary variable in other shells. */
    return most_use(syntax, index, (const char *[]){"?", "status", NULL});
}

enum use use_of_member(const struct syntax *syntax, int index, int position)
{
    char own[32];
    char other[32];
    snprintf(own, sizeof own, "PIPESTATUS[%d]", position);
    enum use use = most_use(syntax, index, (const char *[]){own, "pipestatus", NULL});
    for (int i = 0; use == USE_NONE && i < MAX_MEMBERS; i++) {
        snprintf(other, sizeof other, "PIPESTATUS[%d]", i);
        if (use_at_start(syntax, index, other) != USE_NONE)
            return USE_NONE;
    }
    return use != USE_NONE ? use : use_at_start(syntax, index, "PIPESTATUS");
}
