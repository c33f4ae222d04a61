#include "core/shell/script.h"

#include "base/file.h"
#include "base/signame.h"
#include "core/shell/syntax.h"

#include <signal.h>
#include <string.h>

enum {
    PROC_NAME_LENGTH = 15
};

static bool sets_trap(const struct node *command, int signal)
{
    const struct cx_list *words = &command->words;
    size_t action = syntax_skip_prefix(command) + 1;
    if (strcmp(syntax_name(command), "trap") != 0 || action >= words->count)
        return false;
    if (strcmp(words->items[action], "--") == 0)
        action++;
    for (size_t i = action + 1; i < words->count; i++)
        if (cx_signal_parse(words->items[i]) == signal)
            return !word_is_one_of(words->items[action], (const char *[]){"", "-", "-p", NULL});
    return false;
}

static bool sends(const struct node *kill, int signal)
{
    for (size_t i = 1; i < kill->words.count; i++) {
        const char *word = kill->words.items[i];
        if (cx_signal_parse(word + (word[0] == '-')) == signal)
            return true;
    }
    return false;
}

/* The number of commands below a node that send the signal; or -1 if any does more than that. */
static int count_forwards(const struct syntax *syntax, int index, int signal, bool may_call)
{
    static const char *const harmless[] = {"echo", "printf", "date", "wait", "jobs", "true", NULL};
    int count = 0;
    for (int i = index + 1; i < syntax->nodes[index].end; i++) {
        const struct node *node = &syntax->nodes[i];
        const char *name = syntax_name(node);
        int function = may_call ? syntax_function(syntax, name) : -1;
        int found = -1;
        if (node->kind != NODE_COMMAND || word_is_one_of(name, harmless))
            found = 0;
        else if (function >= 0)
            found = count_forwards(syntax, function, signal, false);
        else if (strcmp(name, "kill") == 0 && sends(node, signal))
            found = 1;
        if (found < 0)
            return -1;
        count += found;
    }
    return count;
}

static bool tests_stop_file(const struct node *command)
{
    const struct cx_list *words = &command->words;
    for (size_t i = 1; i < words->count; i++)
        if (strstr(words->items[i], "CLUSTRIX_STOP") &&
            word_is_one_of(words->items[i - 1], (const char *[]){"-e", "-f", "-r", NULL}))
            return true;
    return false;
}

static bool runs_srun(const struct node *command)
{
    for (size_t i = 0; i < command->words.count; i++)
        if (strcmp(cx_path_name(command->words.items[i]), "srun") == 0)
            return true;
    return false;
}

static bool ends_in_ampersand(const struct syntax *syntax, int index)
{
    while (index >= 0 && syntax->nodes[index].kind != NODE_CHAIN)
        index = syntax->nodes[index].parent;
    return index >= 0 && syntax->nodes[index].role == ROLE_BACKGROUND;
}

struct script script_read(const char *text, int signal)
{
    struct script script = {.requeues = strstr(text, "scontrol") && strstr(text, "requeue")};
    struct syntax syntax;
    bool srun_background = false;
    bool term_goes_on = false;
    syntax_parse(&syntax, text);
    for (int i = 0; i < syntax.count; i++) {
        const struct node *node = &syntax.nodes[i];
        if (node->kind != NODE_COMMAND)
            continue;
        if (sets_trap(node, signal)) {
            bool forwards = count_forwards(&syntax, i, signal, true) > 0;
            script.only_forwards = forwards && (script.only_forwards || !script.traps);
            script.traps = true;
        }
        script.waits |= strcmp(syntax_name(node), "wait") == 0;
        script.polls |= tests_stop_file(node);
        script.launches |= runs_srun(node);
        srun_background |= runs_srun(node) && ends_in_ampersand(&syntax, i);
        script.redirects_itself |=
            node->redirects && node->words.count == 1 && cx_list_has(&node->words, "exec");
        if (sets_trap(node, SIGTERM)) {
            script.exits_on_term = true;
            term_goes_on |= !syntax_runs(&syntax, i, (const char *[]){"exit", NULL});
        }
    }
    syntax_free(&syntax);
    script.exits_on_term &= !term_goes_on;
    script.srun_foreground = script.launches && !srun_background;
    return script;
}

bool script_substitutes(const char *text, const char *name)
{
    struct syntax syntax;
    bool found = false;
    syntax_parse(&syntax, text);
    for (int i = 0; i < syntax.count; i++) {
        if (syntax.nodes[i].role != ROLE_PIPED)
            continue;
        int last = i;
        while (syntax.nodes[last].kind != NODE_COMMAND && last + 1 < syntax.nodes[last].end)
            for (last++; syntax_next(&syntax, last) >= 0;)
                last = syntax_next(&syntax, last);
        const char *command = cx_path_name(syntax_name(&syntax.nodes[last]));
        found |= name[0] && strncmp(command, name, PROC_NAME_LENGTH) == 0;
    }
    syntax_free(&syntax);
    return found;
}
