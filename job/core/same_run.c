#include "core/same_run.h"

#include "base/file.h"
#include "base/text.h"
#include "core/programs.h"
#include "core/shell/locate.h"
#include "format/checkpoint.h"
#include "format/workdir.h"
#include "node/watch.h"

#include <ctype.h>

static bool is_stage_at(const struct cx_list *words, size_t index)
{
    return index + 2 < words->count && strcmp(words->items[index + 1], "stage") == 0 &&
           strcmp(cx_path_name(words->items[index]), "clustrix") == 0;
}

const char *run_stage(const struct cx_list *words)
{
    for (size_t i = 0; i < words->count; i++)
        if (is_stage_at(words, i))
            return words->items[i + 2];
    return NULL;
}

bool run_is_runner(const char *word)
{
    const struct program *program = program_named(cx_path_name(word));
    return program_runs_source(program) || program->kind == KIND_SRUN ||
           kind_passes_status_on(program->kind) || cx_is_wrapper(word);
}

bool run_starts_ranks(const struct cx_list *words)
{
    for (size_t i = 0; i < words->count; i++) {
        enum kind kind = program_named(cx_path_name(words->items[i]))->kind;
        if (kind == KIND_SRUN || kind == KIND_LAUNCHER)
            return true;
    }
    return false;
}

/* An interpreter goes by its script. */
static size_t find_program(const struct cx_list *words)
{
    bool is_command = false;
    bool interprets =
        program_named(cx_path_name(words->items[0]))->interprets && !is_stage_at(words, 0);
    const char *operand = interprets ? program_operand(words, &is_command) : NULL;
    for (size_t i = 1; operand && i < words->count; i++)
        if (words->items[i] == operand)
            return i;
    return 0;
}

const char *run_program(const struct cx_list *words)
{
    return words->count > 0 ? words->items[find_program(words)] : "";
}

static bool is_same_word(const char *one, const char *other)
{
    return strncmp(one, other, CX_WATCH_WORD_SIZE) == 0;
}

/* Where a command names a program; or its count of words. */
static size_t find_name(const struct cx_list *words, const char *program)
{
    size_t most = run_is_runner(words->items[0]) || run_stage(words) ? words->count : 1;
    for (size_t i = is_stage_at(words, 0) ? 3 : 0; i < most; i++)
        if (is_same_word(words->items[i], program) ||
            strcmp(cx_path_name(words->items[i]), cx_path_name(program)) == 0)
            return i;
    return words->count;
}

static bool changes_each_attempt(const char *word)
{
    return !word[0] || strstr(word, "/" CX_CHECKPOINTS "/") || strstr(word, "/" CX_ATTEMPTS "/");
}

/* Both end in NULL. The watch knows only so many words. */
static bool has_all_in_order(char *const *some, char *const *all)
{
    size_t seen = 0;
    for (; *some && seen + 4 < CX_WATCH_WORDS; some++) {
        if (changes_each_attempt(*some))
            continue;
        while (all[seen] && !is_same_word(all[seen], *some))
            seen++;
        if (!all[seen])
            return seen + 4 >= CX_WATCH_WORDS;
        seen++;
    }
    return true;
}

static int count_calls(const struct syntax *script, int function, int *call)
{
    int calls = 0;
    const struct cx_list *name = &script->nodes[function].words;
    for (int i = 0; i < script->count && name->count > 0; i++) {
        if (strcmp(syntax_name(&script->nodes[i]), name->items[0]) == 0) {
            *call = i;
            calls++;
        }
    }
    return calls;
}

/* The condition of a loop tries one thing again, whereas its body goes on to the next. */
static bool may_run_twice(const struct syntax *script, int index, int depth)
{
    for (int i = index; i > 0; i = script->nodes[i].parent) {
        const struct node *node = &script->nodes[i];
        int call = 0;
        if (script->nodes[node->parent].kind == NODE_LOOP && node->role != ROLE_CONDITION)
            return true;
        if (node->kind == NODE_FUNCTION)
            return count_calls(script, i, &call) != 1 || depth == CX_WATCH_FRAMES ||
                   may_run_twice(script, call, depth + 1);
    }
    return false;
}

bool run_may_repeat(const struct syntax *script, int index)
{
    return may_run_twice(script, index, 0);
}

/* With "$@", whoever calls it decides what it works on. */
static bool has_callers_words(const struct node *node)
{
    for (size_t i = 0; i < node->words.count; i++)
        for (const char *at = node->words.items[i]; (at = strchr(at, EXPANSION)); at++)
            if (at[1] && at[1 + (at[1] == '{')] && strchr("@*", at[1 + (at[1] == '{')]))
                return true;
    return false;
}

static bool is_in_own_process(const struct syntax *script, int index)
{
    for (int i = index; i > 0; i = script->nodes[i].parent) {
        const struct node *node = &script->nodes[i];
        const struct node *around = &script->nodes[node->parent];
        bool is_piped =
            around->kind == NODE_PIPELINE && (node->parent + 1 < i || node->end < around->end);
        if (node->role == ROLE_BACKGROUND || around->kind == NODE_SUBSHELL ||
            around->kind == NODE_COMMAND || is_piped)
            return true;
    }
    return false;
}

/* Whether the script ends between two commands: by `exec`, or by an `exit` in the first's list. */
static bool ends_between(const struct syntax *script, int first, int later)
{
    int chain = syntax_around(script, first, NODE_CHAIN);
    if (chain < 0 || is_in_own_process(script, first))
        return false;
    if (strcmp(script->nodes[first].words.items[0], "exec") == 0)
        return true;
    for (int i = syntax_next(script, chain); i >= 0 && i + 2 < later; i = syntax_next(script, i))
        if (strcmp(syntax_name(&script->nodes[i + 2]), "exit") == 0)
            return true;
    return false;
}

/* As in the branches of an `if`, or on both sides of ||. */
static bool are_alternatives(const struct syntax *script, int one, int other)
{
    int first = one < other ? one : other;
    int later = one < other ? other : one;
    if (ends_between(script, first, later))
        return true;
    while (script->nodes[later].parent > first)
        later = script->nodes[later].parent;
    const struct node *around = &script->nodes[script->nodes[later].parent];
    while (script->nodes[first].parent > script->nodes[later].parent)
        first = script->nodes[first].parent;
    if (around->kind == NODE_GROUP)
        return script->nodes[first].role != ROLE_CONDITION;
    return script->nodes[later].role == ROLE_AFTER_OR;
}

/* The word for what a command of a script runs; "" behind a wrapper, where that is hard to tell. */
static const char *program_of_node(const struct node *node)
{
    size_t prefix = node->kind == NODE_COMMAND ? syntax_skip_prefix(node) : node->words.count;
    if (prefix >= node->words.count)
        return "";
    struct cx_list words = {.items = node->words.items + prefix,
                            .count = node->words.count - prefix};
    const char *program = run_program(&words);
    return run_stage(&words) || run_is_runner(program) ? "" : program;
}

int run_count_twins(const struct syntax *script, int index)
{
    int count = 0;
    const char *program = program_of_node(&script->nodes[index]);
    for (int i = 0; i < index && program[0]; i++)
        count += strcmp(program_of_node(&script->nodes[i]), program) == 0 &&
                 !are_alternatives(script, i, index);
    return count;
}

bool run_are_in_a_row(const struct syntax *script, const struct cx_list *one,
                      const struct cx_list *other)
{
    const struct cx_list *words[] = {one, other};
    int chains[CX_COUNT(words)];
    for (size_t i = 0; i < CX_COUNT(words); i++) {
        int at = script ? locate_command(script, &(struct wanted){.words = words[i]}) : -1;
        if (at < 0 || script->nodes[script->nodes[at].parent].role != ROLE_PLAIN)
            return false;
        chains[i] = syntax_around(script, at, NODE_CHAIN);
    }
    return chains[0] != chains[1] &&
           script->nodes[chains[0]].parent == script->nodes[chains[1]].parent;
}

enum likeness run_likeness(const struct cx_list *saved, const struct cx_list *words,
                           const struct syntax *script)
{
    if (saved->count == 0 || words->count == 0)
        return LIKE_NOTHING;
    size_t program = find_program(saved);
    /* The kernel has put the words of its #! line in front. */
    for (size_t i = 1; i < 3 && i < saved->count && strchr(words->items[0], '/'); i++)
        if (strcmp(saved->items[i], words->items[0]) == 0)
            program = i;
    size_t name = find_name(words, saved->items[program]);
    bool is_program = name < words->count;
    if (is_program && (has_all_in_order(saved->items + program + 1, words->items + name + 1) ||
                       has_all_in_order(words->items + name + 1, saved->items + program + 1)))
        return LIKE_RUN;
    if (!script)
        return is_program ? LIKE_PROGRAM : LIKE_NOTHING;
    int before = locate_command(script, &(struct wanted){.words = saved});
    int now = locate_command(script, &(struct wanted){.words = words});
    if (before < 0 || now < 0)
        return is_program ? LIKE_RUN : LIKE_NOTHING;
    bool is_same_place = before == now || are_alternatives(script, before, now);
    if (!is_same_place || run_may_repeat(script, now) || has_callers_words(&script->nodes[now]))
        return is_program ? LIKE_PROGRAM : LIKE_NOTHING;
    if (is_program)
        return LIKE_RUN;
    return before == now ? LIKE_NOTHING : LIKE_ALTERNATIVE;
}

static bool names_resume(const char *word)
{
    return strcasestr(word, "resum") || strcasestr(word, "from") || strcasestr(word, "load") ||
           strcasestr(word, "rest");
}

static bool is_checkpoint(const char *word)
{
    const char *name = word ? strstr(word, "/" CX_CHECKPOINTS "/") : NULL;
    return name && strstr(name, CX_CHECKPOINT_STEM);
}

/* The paths of one attempt must not go into a script. Returns how many words it has taken. */
static size_t put_word(struct cx_buffer *out, char *const *words)
{
    bool is_apart = words[0][0] == '-' && !is_checkpoint(words[0]) && is_checkpoint(words[1]);
    if (!is_apart && !is_checkpoint(words[0])) {
        cx_text_quote(out, words[0]);
        return 1;
    }
    struct cx_buffer option = {0};
    cx_buffer_add(&option, words[0], strcspn(words[0], "/"));
    bool resumes = names_resume(cx_buffer_text(&option));
    cx_buffer_puts(out, resumes ? "${CLUSTRIX_RESUME:+" : "");
    if (option.size > 0)
        cx_text_quote(out, option.data);
    cx_buffer_printf(out, "%s%s", is_apart ? " " : "",
                     resumes ? "\"$CLUSTRIX_RESUME\"}" : "\"$CLUSTRIX_CHECKPOINT\"");
    cx_buffer_free(&option);
    return is_apart ? 2 : 1;
}

void run_put(struct cx_buffer *out, const struct cx_list *words)
{
    for (size_t i = 0; i < words->count;) {
        cx_buffer_puts(out, i > 0 ? " " : "");
        i += put_word(out, words->items + i);
    }
}

void run_put_stage(struct cx_buffer *out, const struct cx_list *words, int number)
{
    if (!run_stage(words) && words->count > 0) {
        const char *name = cx_path_name(words->items[find_program(words)]);
        int size = 0;
        while (size < 20 && isalnum((unsigned char)name[size]))
            size++;
        cx_buffer_printf(out, "clustrix stage %.*s%s%d -- ", size, name, size ? "-" : "step-",
                         number);
    }
    run_put(out, words);
}
