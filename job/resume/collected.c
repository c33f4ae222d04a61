/* A loop that leaves out its finished turns does not add them to a variable either, as it would in
 * `[ -e out.$k ] && continue; ...; files="$files out.$k"`. */
#include "resume/answers.h"

#include "format/marks.h"

#include <string.h>

static bool expands(const struct cx_list *words, const char *name, size_t size)
{
    for (size_t i = 0; i < words->count; i++)
        for (const char *at = words->items[i]; (at = strchr(at, EXPANSION)); at++) {
            struct variable variable = word_variable(at);
            const char *array = at + 1 + (at[1] == '{');
            if ((variable.size == size && strncmp(variable.name, name, size) == 0) ||
                (strncmp(array, name, size) == 0 && array[size] == '['))
                return true;
        }
    return false;
}

/* For `[ -e FILE ] && continue`, where the loop goes on to make FILE: that `continue`; or -1. */
static int find_skip(const struct syntax *script, int test, int end)
{
    const struct cx_list *words = &script->nodes[test].words;
    if (!skipping_is_test(&script->nodes[test]) || words->count < 3 || cx_list_has(words, "!"))
        return -1;
    const char *last = words->items[words->count - 1];
    const char *file = last[0] == ']' ? words->items[words->count - 2] : last;
    int skip = -1;
    for (int i = test + 1; i < end; i++) {
        const struct node *node = &script->nodes[i];
        const char *name = syntax_name(node);
        if (skip < 0 && strcmp(name, "continue") == 0)
            skip = script->nodes[node->parent].role == ROLE_AFTER_OR ? end : i;
        else if (skip < 0 && name[0] && strcmp(name, "echo") != 0)
            return -1;
        else if (skip >= 0 && skip < end &&
                 (cx_list_has(&node->written, file) || cx_list_has(&node->words, file)))
            return skip;
    }
    return -1;
}

/* Whether a line after the loop does more with the variable than to show it. */
static bool is_used_after(const struct syntax *script, int end, const char *name, size_t size)
{
    for (const struct node *node = script->nodes + end; node < script->nodes + script->count;
         node++)
        if (expands(&node->words, name, size) &&
            (strcmp(syntax_name(node), "echo") != 0 || node->written.count > 0))
            return true;
    return false;
}

/* As in sum=$((sum + x)). */
static bool counts_up(const char *word, size_t size)
{
    const char *sum = strstr(word, "((");
    return sum && memmem(sum, strlen(sum), word, size);
}

void collected_check(const struct rerun *rerun)
{
    const struct syntax *script = &rerun->script;
    for (int test = 0; test < script->count && rerun_last_start(rerun) >= 0; test++) {
        int loop = syntax_around(script, test, NODE_LOOP);
        int end = loop < 0 ? 0 : script->nodes[loop].end;
        for (int i = loop < 0 ? -1 : find_skip(script, test, end); i >= 0 && i < end; i++) {
            const struct node *node = &script->nodes[i];
            const char *word =
                node->kind == NODE_COMMAND && node->words.count > 0 ? node->words.items[0] : "";
            size_t size = word_assigns(word);
            struct cx_list value = {.items = node->words.items, .count = 1};
            bool collects = size > 0 && (word[size] == '+' || expands(&value, word, size) ||
                                         counts_up(word, size));
            if (collects && is_used_after(script, end, word, size))
                cx_object(
                    rerun->attempt_dir,
                    "The loop in line %d leaves out its finished turns, so $%.*s would lack what "
                    "line %d adds in them. Put that line above the `continue`, or use stages "
                    "in place of the test, and retry with --script.",
                    script->nodes[loop].first_line, (int)size, word, node->first_line);
        }
    }
}
