#include "core/shell/feedback.h"

#include "base/file.h"
#include "node/seam.h"

#include <ctype.h>
#include <string.h>

enum {
    MAX_VARIABLES = 50 /* that are followed from one source */
};

static bool is_in_name(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

/* In arithmetic, a variable needs no $. */
static bool mentions(const char *word, const char *name)
{
    const char *arithmetic = strstr(word, "((");
    for (const char *at = word; name[0] && (at = strstr(at, name)); at++) {
        const char *sign = at - (at > word && at[-1] == '{');
        bool is_whole = (at == word || !is_in_name(at[-1])) && !is_in_name(at[strlen(name)]);
        if (is_whole && ((sign > word && sign[-1] == EXPANSION) || (arithmetic && arithmetic < at)))
            return true;
    }
    return false;
}

static bool mentions_any(const char *word, const struct cx_list *variables)
{
    for (size_t i = 0; i < variables->count; i++)
        if (mentions(word, variables->items[i]))
            return true;
    return false;
}

/* `file` may be NULL. */
static bool has_source(const struct cx_list *words, const struct cx_list *variables,
                       const char *file)
{
    for (size_t i = 0; i < words->count; i++)
        if ((file && strcmp(cx_path_name(words->items[i]), cx_path_name(file)) == 0) ||
            mentions_any(words->items[i], variables))
            return true;
    return false;
}

static bool substitutes(const struct syntax *script, int index, const struct cx_list *variables,
                        const char *file)
{
    for (int i = index + 1; i < script->nodes[index].end; i++)
        if (has_source(&script->nodes[i].words, variables, file) ||
            has_source(&script->nodes[i].read, variables, file))
            return true;
    return false;
}

static void add_variable(struct cx_list *variables, const char *word, size_t size)
{
    char name[NAME_MAX + 1];
    size = size < NAME_MAX ? size : NAME_MAX;
    memcpy(name, word, size);
    name[size] = '\0';
    if (size > 0 && variables->count < MAX_VARIABLES && !cx_list_has(variables, name))
        cx_list_add(variables, name);
}

/* Adds the variables that are set from the file, or from one that is there already. */
static void follow(const struct syntax *script, const char *file, struct cx_list *variables)
{
    for (int i = 0; i < script->count; i++) {
        const struct node *node = &script->nodes[i];
        bool reads =
            strcmp(syntax_name(node), "read") == 0 && has_source(&node->read, variables, file);
        for (size_t k = 0; node->kind == NODE_COMMAND && k < node->words.count; k++) {
            const char *word = node->words.items[k];
            size_t size = word_assigns(word);
            if (reads && k > 0 && word[0] != '-')
                add_variable(variables, word, strlen(word));
            else if (size > 0 && (mentions_any(word + size, variables) ||
                                  (strstr(word, "()") && substitutes(script, i, variables, file))))
                add_variable(variables, word, size);
        }
    }
}

bool feedback_edits(const struct syntax *script, int index)
{
    const struct cx_list *words = &script->nodes[index].words;
    bool edits = false;
    for (size_t i = 0; i < words->count; i++)
        if (mentions(words->items[i], "CLUSTRIX_RESUME"))
            return false;
    for (size_t i = 1; i < words->count && !edits; i++) {
        struct cx_list variables = {0};
        follow(script, words->items[i], &variables);
        edits = has_source(words, &variables, NULL) ||
                substitutes(script, index, &variables, words->items[i]);
        cx_list_free(&variables);
    }
    return edits;
}

static bool names_data(const struct cx_list *words, const struct cx_list *variables)
{
    for (size_t i = 0; i < words->count; i++)
        if (mentions_any(words->items[i], variables) && !cx_is_named_as_log(words->items[i]))
            return true;
    return false;
}

/* The file may have a variable for its name, as after `count=runs.txt`. */
static void add_aliases(const struct syntax *script, const char *name, struct cx_list *variables)
{
    for (int i = 0; i < script->count; i++) {
        const struct cx_list *words = &script->nodes[i].words;
        size_t size = words->count == 1 ? word_assigns(words->items[0]) : 0;
        if (size > 0 && strcmp(cx_path_name(words->items[0] + size + 1), name) == 0)
            add_variable(variables, words->items[0], size);
    }
}

bool feedback_has_counter(const struct syntax *script, const char *name)
{
    static const char *const tests[] = {"[", "[[", "test", "case", NULL};
    static const char *const quiet[] = {"",     "echo",  "printf",  "let", "((",
                                        "expr", "local", "declare", "cat", NULL};
    struct cx_list all = {0};
    add_aliases(script, name, &all);
    size_t aliases = all.count;
    follow(script, name, &all);
    struct cx_list numbers = {.items = all.items ? all.items + aliases : NULL,
                              .count = all.count - aliases};
    bool is_used = false;
    bool is_tested = false;
    for (int i = 0; i < script->count; i++) {
        const struct node *node = &script->nodes[i];
        const char *command = syntax_name(node);
        bool compares =
            strcmp(command, "((") == 0 && strpbrk(node->words.items[node->words.count - 1], "<>!");
        if (compares || word_is_one_of(command, tests))
            is_tested |= has_source(&node->words, &numbers, NULL);
        else if (!word_is_one_of(command, quiet))
            is_used |= names_data(&node->words, &numbers) || substitutes(script, i, &numbers, name);
        is_used |= names_data(&node->written, &numbers);
    }
    cx_list_free(&all);
    return is_used && !is_tested;
}

bool feedback_only_reports(const struct syntax *script, const char *name)
{
    struct cx_list variables = {0};
    bool is_reported = false;
    bool is_used = false;
    follow(script, name, &variables);
    for (const struct node *node = script->nodes; node < script->nodes + script->count; node++) {
        const char *command = syntax_name(node);
        bool is_printed = word_is_one_of(command, (const char *[]){"echo", "printf", NULL});
        if (!has_source(&node->words, &variables, NULL))
            continue;
        for (size_t i = 0; i < node->written.count; i++)
            is_reported |= is_printed && !cx_is_named_as_log(node->written.items[i]);
        is_used |= !is_printed && (command[0] || node->kind != NODE_COMMAND);
    }
    cx_list_free(&variables);
    return is_reported && !is_used;
}

/* Adds the variable that a word counts up, if any. */
static void add_counted(const char *word, bool is_arithmetic, struct cx_list *variables)
{
    struct cx_list own = {0};
    const char *name = is_arithmetic ? word + strspn(word, "( +") : word;
    size_t size = 0;
    while (is_in_name(name[size]))
        size++;
    add_variable(&own, name, size);
    bool steps = is_arithmetic && (strstr(word, "++") || strstr(word, "+="));
    bool adds = name[size] == '=' && strchr(name, '+') &&
                (mentions_any(name + size, &own) ||
                 (is_arithmetic && own.count > 0 && strstr(name + size, own.items[0])));
    if (steps || adds)
        add_variable(variables, name, size);
    cx_list_free(&own);
}

static void list_counted(const struct syntax *script, int from, int to, struct cx_list *variables)
{
    for (int i = from; i < to; i++) {
        const struct node *node = &script->nodes[i];
        bool is_arithmetic = word_is_one_of(syntax_name(node), (const char *[]){"((", "let", NULL});
        for (size_t k = 0; k < node->words.count && syntax_around(script, i, NODE_LOOP) >= 0; k++)
            add_counted(node->words.items[k], is_arithmetic, variables);
    }
}

bool feedback_sums_turns(const struct syntax *script, int line)
{
    static const char *const quiet[] = {"", "echo", "printf", "[", "[[", "test", "((", NULL};
    struct cx_list variables = {0};
    int end = script->count;
    for (int i = 0; i < script->count; i++)
        if (script->nodes[i].kind == NODE_LOOP && script->nodes[i].first_line == line) {
            end = script->nodes[i].end < end ? script->nodes[i].end : end;
            list_counted(script, i, script->nodes[i].end, &variables);
        }
    follow(script, NULL, &variables);
    bool does = false;
    for (int i = end; i < script->count && !does; i++) {
        const struct node *node = &script->nodes[i];
        bool writes_data = false;
        for (size_t k = 0; k < node->written.count; k++)
            writes_data |= !cx_is_named_as_log(node->written.items[k]);
        does = has_source(&node->words, &variables, NULL) &&
               (writes_data || !word_is_one_of(syntax_name(node), quiet));
    }
    cx_list_free(&variables);
    return does;
}

bool feedback_counts_turns(const struct syntax *script, const char *word)
{
    struct cx_list variables = {0};
    list_counted(script, 0, script->count, &variables);
    follow(script, NULL, &variables);
    bool counts = mentions_any(word, &variables) || (strstr(word, "((") && strstr(word, "++"));
    cx_list_free(&variables);
    return counts;
}

/* With no `variables`: whether a substitution does. */
static bool has_in_name(const struct cx_list *words, size_t from, const struct cx_list *variables)
{
    for (size_t i = from; i < words->count; i++) {
        const char *word = words->items[i];
        bool has = variables ? mentions_any(word, variables) : strstr(word, "()") != NULL;
        if (has && !cx_is_named_as_log(word))
            return true;
    }
    return false;
}

static bool takes_name(const struct syntax *script, int index, const struct cx_list *variables,
                       bool is_number)
{
    static const char *const makers[] = {"mkdir", "cd", "tee", "mv", "cp", NULL};
    static const char *const quiet[] = {"",       "echo",    "printf", "[",     "[[",   "test",
                                        "((",     "let",     "expr",   "date",  "mail", "logger",
                                        "export", "declare", "local",  "sleep", NULL};
    const struct node *node = &script->nodes[index];
    const char *name = syntax_name(node);
    bool is_program =
        !is_number && !word_is_one_of(name, quiet) && syntax_function(script, name) < 0;
    return has_in_name(&node->written, 0, variables) ||
           ((is_program || word_is_one_of(name, makers)) &&
            has_in_name(&node->words, syntax_skip_prefix(node), variables));
}

bool feedback_names_file(const struct syntax *script, int index, bool is_number)
{
    struct cx_list variables = {0};
    int host = script->nodes[index].parent;
    for (; host >= 0 && script->nodes[host].kind != NODE_COMMAND; host = script->nodes[host].parent)
        if (script->nodes[host].role == ROLE_TEXT)
            return false;
    if (host < 0)
        return false;
    const struct cx_list *words = &script->nodes[host].words;
    for (size_t i = 0; i < words->count; i++)
        if (strstr(words->items[i], "()") && !strstr(words->items[i], "((") &&
            !cx_is_named_as_log(words->items[i]))
            add_variable(&variables, words->items[i], word_assigns(words->items[i]));
    follow(script, NULL, &variables);
    bool does = takes_name(script, host, NULL, is_number);
    for (int i = 0; i < script->count && !does; i++)
        does = takes_name(script, i, &variables, is_number);
    for (int i = 0; i < script->count && is_number; i++)
        for (size_t k = 0; k < script->nodes[i].words.count; k++)
            does &= !strstr(script->nodes[i].words.items[k], "((") ||
                    !mentions_any(script->nodes[i].words.items[k], &variables);
    cx_list_free(&variables);
    return does;
}
