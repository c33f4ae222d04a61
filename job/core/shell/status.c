#include "core/shell/status.h"

#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <stdio.h>

enum {
    MAX_COPIES = 3 /* of a status, from variable to variable */
};

/* From least to most. Printing a status is no use of it. */
enum use {
    USE_NONE,
    USE_RETURNED,
    USE_TESTED,
};

static const char *const tests[] = {"[", "[[", "test", "((", "case", "let", "expr", "if", NULL};
static const char *const leavers[] = {"exit", "return", NULL};
static const char *const declarers[] = {"",        "local",    "export", "declare",
                                        "typeset", "readonly", "set",    NULL};

static bool is_in_name(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

/* In arithmetic, a variable needs no $. */
static bool word_mentions(const char *word, const char *name)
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

/* Up to where the variable gets another status; or else everywhere, for loops and functions. */
static enum use use_of_variable(const struct syntax *syntax, int from, const char *name, int copies)
{
    enum use most = USE_NONE;
    for (int step = 1; step < syntax->count && most != USE_TESTED; step++) {
        int index = (from + step) % syntax->count;
        const struct node *node = &syntax->nodes[index];
        if (node->kind != NODE_COMMAND)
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

/* What one command does with $NAME. */
static enum use use_in(const struct syntax *syntax, int index, const char *name, int copies)
{
    const struct node *node = &syntax->nodes[index];
    const char *command = syntax_name(node);
    for (size_t i = 0; i < node->words.count; i++) {
        const char *word = node->words.items[i];
        size_t assigned = word_is_one_of(command, declarers) ? word_assigns(word) : 0;
        bool is_operand = strcmp(command, "[[") == 0 && strcmp(word, name) == 0;
        if (!is_operand && !word_mentions(word + assigned, name))
            continue;
        if (assigned > 0 && copies < MAX_COPIES) {
            char variable[64];
            snprintf(variable, sizeof variable, "%.*s", (int)assigned, word);
            return use_of_variable(syntax, index, variable, copies + 1);
        }
        if (word_is_one_of(command, leavers))
            return USE_RETURNED;
        int function = syntax_function(syntax, command);
        size_t position = i - syntax_skip_prefix(node);
        if (word_is_one_of(command, tests) ||
            (function >= 0 && use_of_argument(syntax, function, position, copies) == USE_TESTED))
            return USE_TESTED;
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

/* What the first command of a node does with the status before it. */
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

static enum use use_of_status(const struct syntax *syntax, int index)
{
    /* The last is csh's, and an ordinary variable in other shells. */
    static const char *const names[] = {"?", "PIPESTATUS", "pipestatus", "status"};
    enum use most = USE_NONE;
    for (size_t i = 0; i < CX_COUNT(names); i++) {
        enum use use = use_at_start(syntax, index, names[i]);
        if (use > most && !is_assigned(syntax, names[i]))
            most = use;
    }
    return most;
}

/* Whether the script has `set -LETTER` or `set -o NAME`. */
static bool sets_option(const struct syntax *syntax, char letter, const char *name)
{
    for (int i = 0; i < syntax->count; i++) {
        const struct cx_list *words = &syntax->nodes[i].words;
        if (strcmp(syntax_name(&syntax->nodes[i]), "set") != 0)
            continue;
        for (size_t k = 1; k < words->count; k++) {
            const char *word = words->items[k];
            bool by_name = strcmp(word, name) == 0 && words->items[k - 1][0] == '-';
            if (by_name || (letter && word[0] == '-' && strchr(word, letter)))
                return true;
        }
    }
    return false;
}

static bool stops_at_a_match(const char *option)
{
    static const char *const options[] = {"--quiet", "--silent", "--files-with-matches", NULL};
    if (cx_starts_with(option, "--"))
        return word_is_one_of(option, options) || cx_starts_with(option, "--max-count");
    return option[0] == '-' && strpbrk(option, "qml");
}

static bool leaves_early(const struct node *reader)
{
    const char *name = cx_path_name(syntax_name(reader));
    for (size_t i = 1; strstr(name, "grep") && i < reader->words.count; i++)
        if (stops_at_a_match(reader->words.items[i]))
            return true;
    return strcmp(name, "head") == 0 || strcmp(name, "read") == 0;
}

static void leave_pipeline(const struct syntax *syntax, int member, struct trail *trail)
{
    const struct node *pipeline = &syntax->nodes[syntax->nodes[member].parent];
    int next = syntax_next(syntax, member);
    if (next >= 0 && !sets_option(syntax, 0, "pipefail")) {
        int after = syntax_next(syntax, pipeline->parent);
        bool tested = use_at_start(syntax, after, "PIPESTATUS") == USE_TESTED ||
                      use_at_start(syntax, after, "pipestatus") == USE_TESTED;
        trail->handled |= trail->carried && tested;
        trail->carried = false;
    }
    for (; next >= 0; next = syntax_next(syntax, next))
        trail->cut_short |= leaves_early(&syntax->nodes[next]);
    trail->handled |= pipeline->negated;
}

/* A status that the test cannot see is handled only by an alternative that lets the script go on:
 * `main || true` allows for any failure in main, and `main || exit 1` for none. */
static void leave_chain(const struct syntax *syntax, int pipeline, struct trail *trail)
{
    for (int next = syntax_next(syntax, pipeline); next >= 0; next = syntax_next(syntax, next)) {
        bool is_alternative = syntax->nodes[next].role == ROLE_AFTER_OR;
        bool goes_on = is_alternative && !syntax_runs(syntax, next, leavers);
        trail->handled |= trail->carried || goes_on;
    }
}

static bool may_run_later(const struct syntax *syntax, int index)
{
    for (; index > 0; index = syntax->nodes[index].parent)
        if (syntax->nodes[index].kind == NODE_FUNCTION || syntax->nodes[index].kind == NODE_LOOP)
            return true;
    return false;
}

/* Whether a `wait` after a background chain handles its failure. A bare wait returns no status. */
static bool tests_a_wait(const struct syntax *syntax, int chain)
{
    for (int i = 0; i < syntax->count; i++) {
        const struct node *node = &syntax->nodes[i];
        if (strcmp(syntax_name(node), "wait") != 0)
            continue;
        if (i < chain && !may_run_later(syntax, i) && !may_run_later(syntax, chain))
            continue;
        struct trail trail = {.carried = node->words.count > 1, .background = true};
        status_follow(syntax, i, &trail);
        if (trail.handled)
            return true;
    }
    return false;
}

/* Returns whether the status is given to `exit` or `return`. */
static bool leave_list(const struct syntax *syntax, int chain, struct trail *trail)
{
    int next = syntax_next(syntax, chain);
    enum use use = USE_NONE;
    if (syntax->nodes[chain].role == ROLE_BACKGROUND) {
        trail->handled |= trail->carried && !trail->background && tests_a_wait(syntax, chain);
        trail->background = true;
        trail->carried = false;
    } else if (next >= 0 && trail->carried) {
        use = use_of_status(syntax, next);
        trail->handled |= use == USE_TESTED;
        trail->carried = use == USE_RETURNED;
    }
    trail->handled |= syntax->nodes[syntax->nodes[chain].parent].role == ROLE_CONDITION;
    return use == USE_RETURNED;
}

static void leave_command(const struct syntax *syntax, int list, struct trail *trail)
{
    const char *name = syntax_name(&syntax->nodes[syntax->nodes[list].parent]);
    bool is_evaluated = syntax->nodes[list].role == ROLE_TEXT && strcmp(name, "eval") == 0;
    /* Of a substitution, only a plain assignment keeps the status. */
    trail->carried &= is_evaluated || !name[0];
}

/* The function or subshell that `return` or `exit` leaves, or the script. */
static int enclosing_scope(const struct syntax *syntax, int index)
{
    while (index > 0 && syntax->nodes[index].kind != NODE_FUNCTION &&
           syntax->nodes[index].kind != NODE_SUBSHELL)
        index = syntax->nodes[index].parent;
    return index;
}

int status_follow(const struct syntax *syntax, int command, struct trail *trail)
{
    int index = command;
    while (index > 0 && !trail->handled && syntax->nodes[index].kind != NODE_FUNCTION) {
        int parent = syntax->nodes[index].parent;
        switch (syntax->nodes[parent].kind) {
        case NODE_PIPELINE:
            leave_pipeline(syntax, index, trail);
            break;
        case NODE_CHAIN:
            leave_chain(syntax, index, trail);
            break;
        case NODE_LIST:
            if (leave_list(syntax, index, trail))
                parent = enclosing_scope(syntax, parent);
            break;
        case NODE_COMMAND:
            leave_command(syntax, index, trail);
            break;
        case NODE_LOOP:
            trail->handled |= trail->carried && use_of_status(syntax, parent) == USE_TESTED;
            trail->carried = false; /* the next turn replaces it */
            break;
        default:
            break;
        }
        index = parent;
    }
    if (index == 0)
        trail->carried |= !trail->background && sets_option(syntax, 'e', "errexit");
    return syntax->nodes[index].kind == NODE_FUNCTION ? index : -1;
}
