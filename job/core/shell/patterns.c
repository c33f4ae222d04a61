#include "core/shell/patterns.h"

#include "base/file.h"
#include "core/programs.h"
#include "core/same_run.h"

#include <string.h>

static bool is_pattern(const char *word)
{
    for (const char *at = word; (at = strpbrk(at, "*?")); at++)
        if (at == word || at[-1] != EXPANSION) /* $? and $* */
            return true;
    return false;
}

static bool has_pattern(const struct node *node)
{
    for (size_t i = 0; i < node->words.count; i++)
        if (is_pattern(node->words.items[i]))
            return true;
    return false;
}

static bool is_at(const struct syntax *script, int index, int line)
{
    const struct node *node = &script->nodes[index];
    bool has_body = node->kind == NODE_LOOP && index + 1 < node->end;
    int last = has_body ? script->nodes[index + 1].first_line : node->last_line;
    return line == 0 || (node->first_line <= line && line <= last);
}

/* The only one, since a shell does not say which it is expanding; or -1. */
static int find_node(const struct syntax *script, int line)
{
    int found = -1;
    for (int i = 0; i < script->count; i++) {
        if (!has_pattern(&script->nodes[i]) || !is_at(script, i, line))
            continue;
        if (found >= 0)
            return -1;
        found = i;
    }
    return found;
}

static bool is_search(const struct node *node)
{
    return strstr(syntax_name(node), "grep");
}

/* A copy to or from scratch space has to take a program's saves along. */
static bool is_work(const struct node *node)
{
    static const char *const idle[] = {"",         "[",       "[[",       "break", "case",
                                       "continue", "echo",    "export",   "local", "printf",
                                       "set",      "declare", "basename", NULL};
    static const char *const copiers[] = {"rsync", "scp", "sbcast", "sgather", NULL};
    const char *name = syntax_name(node);
    bool copies = false;
    for (size_t i = 0; i < node->words.count; i++) {
        const char *word = cx_path_name(node->words.items[i]);
        copies |= program_named(word)->moves_files || word_is_one_of(word, copiers);
    }
    bool is_chore = program_named(cx_path_name(name))->kind == KIND_CHORE;
    return !word_is_one_of(name, idle) && (!is_chore || is_search(node)) && !copies;
}

static bool does_work(const struct syntax *script, int index)
{
    bool is_loop = script->nodes[index].kind == NODE_LOOP;
    for (int i = index; i < (is_loop ? script->nodes[index].end : index + 1); i++)
        if (is_work(&script->nodes[i]))
            return true;
    return false;
}

/* In $(...), a condition, a trap or `grep ... &&`, it may ask how far the job has come. */
static bool is_question(const struct syntax *script, int index)
{
    int pipeline = syntax_around(script, index, NODE_PIPELINE);
    if (pipeline >= 0 && syntax_next(script, pipeline) >= 0 && is_search(&script->nodes[index]))
        return true;
    for (int i = index; i > 0; i = script->nodes[i].parent)
        if (script->nodes[i].role == ROLE_CONDITION ||
            script->nodes[script->nodes[i].parent].kind == NODE_COMMAND)
            return true;
    return false;
}

/* False where the rest of the word, or a variable, takes part in the choice. */
static bool add_pattern(const char *word, struct cx_list *patterns)
{
    char path[PATH_MAX];
    char parent[PATH_MAX];
    size_t size = strlen(word);
    cx_path(path, "%.*s", (int)(size - (word[size - 1] == '/')), word);
    cx_path_parent(parent, path);
    const char *name = cx_path_name(path);
    cx_list_add(patterns, name);
    return !is_pattern(parent) && !strchr(name, EXPANSION);
}

int patterns_of_inputs(const struct syntax *script, int line, struct cx_list *patterns)
{
    int index = find_node(script, line);
    if (index < 0 || !does_work(script, index) || is_question(script, index) ||
        run_may_repeat(script, index))
        return 0;
    const struct node *node = &script->nodes[index];
    for (size_t i = 0; i < node->words.count; i++)
        if (is_pattern(node->words.items[i]) && !add_pattern(node->words.items[i], patterns))
            return 0;
    return node->first_line;
}
