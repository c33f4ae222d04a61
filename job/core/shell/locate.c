#include "core/shell/locate.h"

#include "base/file.h"
#include "node/watch.h"

#include <string.h>

enum {
    NO_FIT = -1,
    SMALL_SCRIPT = 4000, /* nodes; looking up variables takes their square in time */
    MAX_CALLS = 2,
    AT_ALL = 100,
    BY_NAME = 500, /* a function's call has none of the words of what failed in it */
    ON_THE_LINE = 1000
};

/* Whatever has one of these may have become any words, or none. */
static const char special[] = {EXPANSION, '$', '*', '?', '[', '{', '~', '\0'};

static bool is_literal(const char *word)
{
    return !strpbrk(word, special);
}

bool is_source_command(const struct node *node)
{
    return word_is_one_of(syntax_name(node), (const char *[]){"source", ".", NULL});
}

/* 2 if a word of the text is the argument, 1 if its literal start or file name fits, or else 0. */
static int likeness(const char *word, const char *argument)
{
    if (is_literal(word))
        return strncmp(word, argument, CX_WATCH_WORD_SIZE) == 0 ? 2 : 0;
    size_t start = strcspn(word, special);
    const char *name = cx_path_name(word);
    if (start > 0 && strncmp(word, argument, start) == 0)
        return 1;
    return is_literal(name) && strcmp(name, cx_path_name(argument)) == 0;
}

static int best_likeness(const char *word, const struct cx_list *arguments)
{
    int best = 0;
    for (size_t i = 0; i < arguments->count && best < 2; i++)
        if (likeness(word, arguments->items[i]) > best)
            best = likeness(word, arguments->items[i]);
    return best;
}

/* For a word that is just a variable: 2 if the script gives it a value that is an argument, -1 if
 * all its values are known and none is, or else 0. */
static int likeness_of_variable(const struct syntax *syntax, int index, const char *word,
                                const struct cx_list *arguments)
{
    const char *name = word + 1 + (word[0] == EXPANSION && word[1] == '{');
    size_t size = word[0] == EXPANSION ? strcspn(name, "}") : 0;
    int result = 0;
    bool is_open = false;
    for (int i = index; size > 0 && i > 0; i = syntax->nodes[i].parent) {
        const struct cx_list *words = &syntax->nodes[i].words;
        bool sets_it = syntax->nodes[i].kind == NODE_LOOP && words->count > 0 &&
                       strlen(words->items[0]) == size && strncmp(words->items[0], name, size) == 0;
        for (size_t k = 2; sets_it && k < words->count; k++)
            if (cx_list_has(arguments, words->items[k]))
                return 2;
    }
    for (int i = 0; size > 0 && i < syntax->count; i++) {
        const struct cx_list *words = &syntax->nodes[i].words;
        for (size_t k = 0; k < words->count; k++) {
            const char *other = words->items[k];
            if (strncmp(other, name, size) != 0 || (other[size] && other[size] != '='))
                continue;
            const char *value = other[size] ? other + size + 1 : "*"; /* by `for` or `read` */
            if (is_literal(value) && cx_list_has(arguments, value))
                return 2;
            is_open |= !is_literal(value) || !value[0] || strchr(value, ' ');
            result = -1;
        }
    }
    return is_open ? 0 : result;
}

static bool names_fit(const struct node *node, const struct wanted *wanted)
{
    const char *name = syntax_name(node);
    if (!name[0])
        return false;
    if (!wanted->function) {
        const char *file = cx_path_name(name);
        return wanted->words->count > 0 &&
               (!is_literal(file) || strcmp(file, cx_path_name(wanted->words->items[0])) == 0);
    }
    if (!wanted->function[0] || strcmp(wanted->function, "source") == 0)
        return is_source_command(node);
    return !is_literal(name) || strcmp(name, wanted->function) == 0;
}

static bool passes_arguments(const char *word)
{
    return word[0] == EXPANSION && strpbrk(word, "@*");
}

/* How well the calls of the function around a command such as "$@" fit; -1 if there is none. */
static int fit_of_calls(const struct syntax *syntax, int index, const struct cx_list *arguments,
                        int depth)
{
    int function = syntax_around(syntax, index, NODE_FUNCTION);
    int best = function < 0 || depth == MAX_CALLS ? 0 : -1;
    if (best == 0 || syntax->nodes[function].words.count == 0)
        return 0;
    for (int i = 0; i < syntax->count; i++) {
        const struct node *call = &syntax->nodes[i];
        int score = 0;
        if (strcmp(syntax_name(call), syntax->nodes[function].words.items[0]) != 0)
            continue;
        for (size_t k = syntax_skip_prefix(call) + 1; k < call->words.count; k++) {
            const char *word = call->words.items[k];
            score += passes_arguments(word) ? fit_of_calls(syntax, i, arguments, depth + 1)
                                            : best_likeness(word, arguments) - is_literal(word);
        }
        if (score > best)
            best = score;
    }
    return best;
}

static bool is_in_text(const struct syntax *syntax, int index)
{
    while (index > 0 && syntax->nodes[index].role != ROLE_TEXT)
        index = syntax->nodes[index].parent;
    return index > 0;
}

static int fit(const struct syntax *syntax, int index, const struct wanted *wanted)
{
    const struct node *node = &syntax->nodes[index];
    if (!names_fit(node, wanted) || strcmp(syntax_name(node), "[") == 0 ||
        strcmp(syntax_name(node), "[[") == 0)
        return NO_FIT;
    if (wanted->is_input && !wanted->function && !is_literal(cx_path_name(syntax_name(node))) &&
        !is_in_text(syntax, index))
        return NO_FIT;
    size_t first = syntax_skip_prefix(node);
    bool is_exact = !wanted->function && wanted->words->count < CX_WATCH_WORDS;
    bool all_literal = true;
    int score = wanted->function && is_literal(syntax_name(node)) ? BY_NAME : AT_ALL;
    for (size_t i = first; i < node->words.count; i++) {
        const char *word = node->words.items[i];
        int points = best_likeness(word, wanted->words);
        if (is_exact && points == 0 && is_literal(word) && i > first)
            return NO_FIT;
        if (is_exact && points == 0 && syntax->count < SMALL_SCRIPT)
            points = likeness_of_variable(syntax, index, word, wanted->words);
        if (wanted->line == 0 && passes_arguments(word) && syntax->count < SMALL_SCRIPT)
            points = fit_of_calls(syntax, index, wanted->words, 0);
        all_literal &= is_literal(word);
        score += points;
    }
    if (is_exact && all_literal && node->words.count - first != wanted->words->count)
        return NO_FIT;
    bool on_the_line = wanted->line >= node->first_line && wanted->line <= node->last_line;
    /* The commands of eval "$(cat FILE)" are better looked for in that file. */
    bool is_opaque = strcmp(syntax_name(node), (char[]){EXPANSION, '(', ')', '\0'}) == 0;
    return score + (on_the_line && !is_opaque ? ON_THE_LINE : 0);
}

int locate_command(const struct syntax *syntax, const struct wanted *wanted)
{
    int best = NO_FIT;
    int ties = 0;
    for (int i = 0; i < syntax->count; i++) {
        int score = fit(syntax, i, wanted);
        if (score > best)
            ties = 0;
        if (score >= best && score != NO_FIT) {
            best = score;
            ties++;
        }
    }
    int skip = ties > 0 && wanted->run > 0 ? (wanted->run - 1) % ties : 0;
    for (int i = 0; ties > 0 && i < syntax->count; i++)
        if (fit(syntax, i, wanted) == best && skip-- == 0)
            return i;
    return -1;
}
