#include "core/shell/script.h"

#include "base/file.h"
#include "base/signame.h"
#include "core/shell/syntax.h"

#include <signal.h>
#include <string.h>

/* Signal 0 is EXIT. */
static bool sets_trap(const struct node *command, int signal)
{
    const struct cx_list *words = &command->words;
    size_t action = syntax_trap_action(command);
    for (size_t i = action + 1; action > 0 && i < words->count; i++) {
        bool is_exit = word_is_one_of(words->items[i], (const char *[]){"EXIT", "exit", "0", NULL});
        if (signal == 0 ? is_exit : cx_signal_parse(words->items[i]) == signal)
            return !word_is_one_of(words->items[action], (const char *[]){"", "-", "-p", NULL});
    }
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
    int chain = syntax_around(syntax, index, NODE_CHAIN);
    return chain >= 0 && syntax->nodes[chain].role == ROLE_BACKGROUND;
}

struct script script_read(const char *text, int signal)
{
    struct script script = {.requeues = strstr(text, "scontrol") && strstr(text, "requeue"),
                            .draws = strstr(text, "RANDOM")};
    struct syntax syntax;
    bool srun_background = false;
    bool term_goes_on = false;
    syntax_parse(&syntax, text);
    for (int i = 0; i < syntax.count; i++) {
        const struct node *node = &syntax.nodes[i];
        if (node->kind != NODE_COMMAND)
            continue;
        if (signal > 0 && sets_trap(node, signal)) {
            bool forwards = count_forwards(&syntax, i, signal, true) > 0;
            script.only_forwards = forwards && (script.only_forwards || !script.traps);
            script.traps = true;
        }
        script.waits |= strcmp(syntax_name(node), "wait") == 0;
        script.polls |= tests_stop_file(node);
        script.launches |= runs_srun(node);
        srun_background |= runs_srun(node) && ends_in_ampersand(&syntax, i);
        script.redirects_itself |=
            node->written.count > 0 && node->words.count == 1 && cx_list_has(&node->words, "exec");
        if (sets_trap(node, SIGTERM)) {
            script.exits_on_term = true;
            script.term_is_exit = sets_trap(node, 0);
            term_goes_on |= !syntax_runs(&syntax, i, (const char *[]){"exit", NULL});
        }
    }
    syntax_free(&syntax);
    script.exits_on_term &= !term_goes_on;
    script.srun_foreground = script.launches && !srun_background;
    return script;
}
