#include "core/shell/patterns.h"

#include "base/file.h"
#include "base/text.h"
#include "core/programs.h"
#include "core/same_run.h"

#include <string.h>

static bool is_at(const struct syntax *script, int index, int line)
{
    const struct node *node = &script->nodes[index];
    int last = node->last_line;
    for (int i = index + 1; node->kind == NODE_LOOP && i >= 0 && i < node->end;
         i = syntax_next(script, i))
        last = script->nodes[i].first_line; /* the last child is its body */
    return line == 0 || (node->first_line <= line && line <= last);
}

/* A variable may hold the pattern of a loop. */
static bool may_expand(const struct syntax *script, int index, int line)
{
    const struct node *node = &script->nodes[index];
    bool is_loop = node->kind == NODE_LOOP && node->words.count > 0 && node->first_line == line;
    return node->has_pattern
               ? is_at(script, index, line)
               : is_loop && strchr(node->words.items[node->words.count - 1], EXPANSION);
}

/* As `cp *.dat work/` and `cp $f old-$f` do. */
static bool copies_nearby(const struct node *node)
{
    bool copies = word_is_one_of(syntax_name(node), (const char *[]){"cp", "ln", NULL}) &&
                  !cx_list_has(&node->words, "-t");
    const char *target = copies ? node->words.items[node->words.count - 1] : ".";
    bool is_beside = target[0] == EXPANSION && !strchr(target, '/') && strchr(target, '.');
    static const char elsewhere[] = {EXPANSION, '/', '~', '.', '\0'};
    return is_beside || !strchr(elsewhere, target[cx_starts_with(target, "./") ? 2 : 0]);
}

/* A copy to or from scratch space has to take a program's saves along. */
static bool handles_files(const struct node *node)
{
    static const char *const names[] = {"rm", "chmod", "rsync", "scp", "sbcast", "sgather", NULL};
    for (size_t i = 0; i < node->words.count && node->kind == NODE_COMMAND && !copies_nearby(node);
         i++) {
        const char *word = cx_path_name(node->words.items[i]);
        if (program_named(word)->moves_files || word_is_one_of(word, names))
            return true;
    }
    return false;
}

static bool is_plain_tool(const struct node *node)
{
    static const char *const names[] = {"", "[", "[[", "echo", "printf", "cat", "basename", NULL};
    const struct program *program = program_named(cx_path_name(syntax_name(node)));
    return word_is_one_of(syntax_name(node), names) || program->filters ||
           program->kind == KIND_CHORE;
}

/* As `last=$f` does. */
static bool keeps_name(const struct node *node, const char *variable)
{
    const char *word = node->words.count == 1 ? node->words.items[0] : "";
    size_t size = word_assigns(word);
    if (size == 0 || word[size] != '=')
        return false;
    struct variable value = word_variable(word + size + 1);
    return value.size == strlen(variable) && strncmp(value.name, variable, value.size) == 0 &&
           !value.rest[0];
}

static bool is_condition(const struct syntax *script, int index)
{
    for (int i = index; i > 0; i = script->nodes[i].parent)
        if (script->nodes[i].role == ROLE_CONDITION || script->nodes[i].role == ROLE_TEXT)
            return true;
    return false;
}

/* Whether it picks or copies files, and runs no program on them but to test them. */
static bool loop_seeks(const struct syntax *script, int loop)
{
    bool seeks = false;
    for (int i = loop + 1; i < script->nodes[loop].end; i++) {
        const struct node *node = &script->nodes[i];
        if ((script->nodes[loop].words.count > 0 &&
             keeps_name(node, script->nodes[loop].words.items[0])) ||
            handles_files(node))
            seeks = true;
        else if ((!is_plain_tool(node) ||
                  (program_named(syntax_name(node))->filters && node->written.count > 0)) &&
                 !is_condition(script, i))
            return false;
    }
    return seeks;
}

static bool takes_last_element(const struct syntax *script)
{
    for (int i = 0; i < script->count; i++)
        for (size_t k = 0; k < script->nodes[i].words.count; k++)
            if (strstr(script->nodes[i].words.items[k], "-1]") ||
                strstr(script->nodes[i].words.items[k], "- 1]") ||
                strstr(script->nodes[i].words.items[k], ": -1}"))
                return true;
    return false;
}

static bool is_test(const struct syntax *script, int index)
{
    static const char *const names[] = {"[", "[[", "test", NULL};
    return index >= 0 && word_is_one_of(syntax_name(&script->nodes[index]), names);
}

static bool picks_by_task(const struct syntax *script, int pipeline)
{
    for (int i = pipeline; i < script->nodes[pipeline].end; i++)
        for (size_t k = 0; k < script->nodes[i].words.count; k++)
            if (strstr(script->nodes[i].words.items[k], "TASK_ID"))
                return true;
    return false;
}

/* As `ls save* | tail -n 1`, `grep -q Done *.log && exit` and `$(./newest save*)` do. */
static bool command_seeks(const struct syntax *script, int index)
{
    static const char *const choosers[] = {"head", "tail", NULL};
    const struct node *node = &script->nodes[index];
    int pipeline = syntax_around(script, index, NODE_PIPELINE);
    if (!syntax_name(node)[0])
        return takes_last_element(script);
    if (!is_plain_tool(node))
        return syntax_around(script, index, NODE_COMMAND) >= 0;
    bool is_tested =
        (pipeline >= 0 && syntax_next(script, pipeline) >= 0 && node->written.count == 0) ||
        is_test(script, syntax_around(script, index, NODE_COMMAND));
    bool lists =
        !program_named(syntax_name(node))->filters && strcmp(syntax_name(node), "cat") != 0;
    return is_tested || (lists && pipeline >= 0 && syntax_runs(script, pipeline, choosers) &&
                         !picks_by_task(script, pipeline));
}

/* What the shell has to expand in a name may stand for anything. */
static void add_name(struct cx_list *list, const char *word)
{
    static const char closers[] = {EXPANSION, '}', ')', '\0'};
    const char *name = cx_path_name(word);
    size_t size = strcspn(name, (char[]){EXPANSION, '{', '(', '\0'});
    const char *ending = strrchr(name + size, '.');
    bool is_literal = ending && !strpbrk(ending, closers);
    cx_list_printf(list, "%.*s%s%s", (int)size, name, name[size] ? "*" : "",
                   is_literal ? ending : "");
}

static void add_inputs(const struct node *node, struct cx_list *inputs)
{
    size_t before = inputs->count;
    for (size_t i = 0; i < node->words.count; i++) {
        const char *word = node->words.items[i];
        const char *pattern = strpbrk(word, "*?");
        if (pattern && (strchr(pattern, '/') || word_assigns(word)))
            cx_list_add(inputs, "*");
        else if (pattern)
            add_name(inputs, word);
    }
    if (inputs->count == before)
        cx_list_add(inputs, "*");
}

static void add_outputs(const struct node *node, struct cx_list *outputs)
{
    for (size_t i = 0; i < node->written.count; i++)
        add_name(outputs, node->written.items[i]);
    for (size_t i = 1; i < node->words.count; i++)
        if (strcmp(node->words.items[i - 1], "-o") == 0)
            add_name(outputs, node->words.items[i]);
}

static bool seeks(const struct syntax *script, int index)
{
    const struct node *node = &script->nodes[index];
    if (is_condition(script, index))
        return true;
    return node->kind == NODE_LOOP ? loop_seeks(script, index)
                                   : handles_files(node) || command_seeks(script, index);
}

static void add_node(const struct syntax *script, int index, struct patterns *patterns)
{
    const struct node *node = &script->nodes[index];
    int pipeline = syntax_around(script, index, NODE_PIPELINE);
    int first = pipeline < 0 ? index : pipeline;
    /* A shell does not say which of several it is expanding. */
    patterns->may_repeat = patterns->line > 0 || run_may_repeat(script, index);
    patterns->line = patterns->line > 0 ? patterns->line : node->first_line;
    patterns->reads |= !handles_files(node) &&
                       !word_is_one_of(syntax_name(node),
                                       (const char *[]){"cp", "ln", "tar", "zip", "gzip", NULL});
    add_inputs(node, &patterns->inputs);
    for (int i = first; i < script->nodes[first].end; i++)
        add_outputs(&script->nodes[i], &patterns->outputs);
}

bool patterns_find(const struct syntax *script, int line, struct patterns *patterns)
{
    *patterns = (struct patterns){0};
    for (int i = 0; i < script->count; i++) {
        if (!may_expand(script, i, line))
            continue;
        bool takes_along = !is_condition(script, i) && handles_files(&script->nodes[i]) &&
                           !cx_list_has(&script->nodes[i].words, "rm");
        patterns->takes_saves |= script->nodes[i].has_pattern && takes_along;
        if (script->nodes[i].has_pattern && !takes_along && seeks(script, i))
            return false;
        if (script->nodes[i].has_pattern || (patterns->line == 0 && !seeks(script, i)))
            add_node(script, i, patterns);
    }
    return patterns->line > 0;
}

bool patterns_of_lister(const struct syntax *script, int index, struct patterns *patterns)
{
    const struct node *node = &script->nodes[index];
    int pipeline = syntax_around(script, index, NODE_PIPELINE);
    /* The command or loop that has it in a substitution, if any. */
    int user = script->nodes[script->nodes[script->nodes[pipeline].parent].parent].parent;
    bool is_listed_for_loop =
        user >= 0 && script->nodes[user].kind == NODE_LOOP && script->nodes[user].words.count > 0 &&
        syntax_next(script, script->nodes[script->nodes[pipeline].parent].parent) >= 0;
    bool is_substituted =
        is_listed_for_loop || (user >= 0 && script->nodes[user].kind == NODE_COMMAND);
    bool is_used = is_substituted || syntax_next(script, index) >= 0 || node->written.count > 0 ||
                   cx_list_has(&node->words, "-exec");
    bool may_seek =
        seeks(script, index) || (is_listed_for_loop && loop_seeks(script, user)) ||
        (is_substituted && (handles_files(&script->nodes[user]) || is_test(script, user)));
    for (int i = syntax_next(script, index); i >= 0; i = syntax_next(script, i))
        may_seek |= handles_files(&script->nodes[i]) ||
                    (script->nodes[i].kind == NODE_LOOP && loop_seeks(script, i));
    *patterns =
        (struct patterns){.line = node->first_line,
                          .reads = true,
                          .may_repeat = run_may_repeat(script, is_listed_for_loop ? user : index)};
    int first = is_substituted ? user : pipeline;
    for (int i = first; i < script->nodes[first].end; i++)
        add_outputs(&script->nodes[i], &patterns->outputs);
    return is_used && !may_seek;
}

void patterns_free(struct patterns *patterns)
{
    cx_list_free(&patterns->inputs);
    cx_list_free(&patterns->outputs);
}
