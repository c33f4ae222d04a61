#include "core/shell/waits.h"

#include "core/shell/uses.h"

#include <stdio.h>
#include <string.h>

static bool may_run_later(const struct syntax *syntax, int index)
{
    for (; index > 0; index = syntax->nodes[index].parent)
        if (syntax->nodes[index].kind == NODE_FUNCTION || syntax->nodes[index].kind == NODE_LOOP)
            return true;
    return false;
}

/* Whether $! at `index` may be the chain's pid: no other has started in between. */
static bool is_last_started(const struct syntax *syntax, int index, int chain)
{
    int after = syntax->nodes[chain].end;
    if (index < after)
        return may_run_later(syntax, index);
    for (int i = after; i < index; i++) {
        const struct node *node = &syntax->nodes[i];
        bool is_sibling = node->parent == syntax->nodes[chain].parent;
        if (node->role == ROLE_BACKGROUND && is_sibling && node->end <= index)
            return false;
    }
    return true;
}

/* False only if the word is $!, or a variable that is set from $!, and that is another's pid. */
static bool may_name(const struct syntax *syntax, int index, const char *word, int chain)
{
    bool is_known = false;
    if (word_mentions(word, "!"))
        return is_last_started(syntax, index, chain);
    for (int i = 0; i < syntax->count; i++) {
        const struct cx_list *words = &syntax->nodes[i].words;
        for (size_t k = 0; k < words->count; k++) {
            char variable[64];
            const char *assignment = words->items[k];
            snprintf(variable, sizeof variable, "%.*s", (int)word_assigns(assignment), assignment);
            if (!variable[0] || !word_mentions(assignment, "!") || !word_mentions(word, variable))
                continue;
            if (is_last_started(syntax, i, chain))
                return true;
            is_known = true;
        }
    }
    return !is_known;
}

enum wait_kind wait_for_chain(const struct syntax *syntax, int index, int chain)
{
    const struct node *node = &syntax->nodes[index];
    if (strcmp(syntax_name(node), "wait") != 0)
        return WAIT_NONE;
    if (index < chain && !may_run_later(syntax, index) && !may_run_later(syntax, chain))
        return WAIT_NONE;
    if (node->words.count == 1)
        return WAIT_FOR_END;
    if (cx_list_has(&node->words, "-n"))
        return WAIT_FOR_STATUS;
    /* wait returns the status of its last argument. */
    for (size_t i = node->words.count - 1; i > 0; i--) {
        const char *word = node->words.items[i];
        bool is_last = i + 1 == node->words.count && !strstr(word, "[@]") && !strstr(word, "[*]");
        if (may_name(syntax, index, word, chain))
            return is_last ? WAIT_FOR_STATUS : WAIT_FOR_END;
    }
    return WAIT_NONE;
}
