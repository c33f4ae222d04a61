#include "core/shell/status.h"

#include "base/file.h"
#include "base/text.h"
#include "core/programs.h"
#include "core/real_work.h"
#include "core/shell/uses.h"
#include "core/shell/waits.h"

enum {
    MAX_CALLS = 3
};

static const char *const leavers[] = {"exit", "return", NULL};
static const char *const steerers[] = {"exit", "return", "break", "continue", NULL};

/* Whether a node holds `set -LETTER` or `set -o NAME`. */
static bool sets_option(const struct syntax *syntax, int index, char letter, const char *name)
{
    for (int i = index; i < syntax->nodes[index].end; i++) {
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

static bool only_passes_output_on(const struct node *reader)
{
    return program_named(cx_path_name(syntax_name(reader)))->kind == KIND_READER;
}

static void leave_pipeline(const struct syntax *syntax, int member, struct trail *trail)
{
    const struct node *pipeline = &syntax->nodes[syntax->nodes[member].parent];
    int next = syntax_next(syntax, member);
    int after = syntax_next(syntax, pipeline->parent);
    int position = 0;
    for (int i = syntax->nodes[member].parent + 1; i != member; i = syntax_next(syntax, i))
        position++;
    enum use use = trail->carried ? use_of_member(syntax, after, position) : USE_NONE;
    trail->handled |= use == USE_TESTED;
    if (use == USE_RETURNED) {
        trail->leaving = LEAVING_FUNCTION;
        return;
    }
    if (next >= 0 && !sets_option(syntax, 0, 0, "pipefail"))
        trail->carried = false;
    for (; next >= 0; next = syntax_next(syntax, next)) {
        trail->cut_short |= leaves_early(&syntax->nodes[next]);
        trail->masked = !trail->carried && only_passes_output_on(&syntax->nodes[next]);
    }
    trail->handled |= pipeline->negated && trail->carried;
}

/* The simple command that a node is sure to run last, through braces and functions; or NULL. */
static const struct node *last_command(const struct syntax *syntax, int index)
{
    for (int calls = 0; calls < MAX_CALLS;) {
        const struct node *node = &syntax->nodes[index];
        int function = syntax_function(syntax, syntax_name(node));
        int last = index + 1;
        if (node->kind == NODE_COMMAND && function < 0)
            return node;
        if (node->kind == NODE_COMMAND) {
            index = function;
            calls++;
            continue;
        }
        if (last >= node->end || node->kind == NODE_LOOP || node->kind == NODE_SUBSHELL)
            return NULL;
        if (node->kind != NODE_LIST && syntax_next(syntax, last) >= 0)
            return NULL;
        while (syntax_next(syntax, last) >= 0)
            last = syntax_next(syntax, last);
        index = last;
    }
    return NULL;
}

/* Whether the alternative after || passes the failure on, as `exit 1` and `return 1` do. */
static enum leaving how_it_leaves(const struct syntax *syntax, int alternative)
{
    const struct node *last = last_command(syntax, alternative);
    bool is_direct = last == &syntax->nodes[alternative + 1];
    if (!last || last->words.count == 0)
        return LEAVING_NONE;
    const char *status = last->words.count > 1 ? last->words.items[1] : NULL;
    if (status ? strcmp(status, "0") == 0 : !is_direct)
        return LEAVING_NONE;
    if (strcmp(syntax_name(last), "exit") == 0)
        return LEAVING_SHELL;
    bool is_called = last < &syntax->nodes[alternative] ||
                     last >= &syntax->nodes[syntax->nodes[alternative].end];
    return strcmp(syntax_name(last), "return") == 0 && !is_called ? LEAVING_FUNCTION : LEAVING_NONE;
}

/* Whether a node runs a program, rather than only taking note of something or leaving. */
static bool does_work(const struct syntax *syntax, int index, int calls)
{
    static const char *const notes[] = {
        "",    ":",  "true", "echo", "printf", "touch", "date",     "export", "local", "declare",
        "let", "((", "[",    "[[",   "cd",     "break", "continue", "return", "exit",  NULL};
    for (int i = index; i < syntax->nodes[index].end; i++) {
        const char *name = syntax_name(&syntax->nodes[i]);
        int function = calls < MAX_CALLS ? syntax_function(syntax, name) : -1;
        if (function >= 0 ? does_work(syntax, function, calls + 1)
                          : !word_is_one_of(name, notes) && !is_chore(name))
            return true;
    }
    return false;
}

/* Whether a pipeline itself ends by setting a variable, or by leaving its loop, function or shell.
 */
static bool turns_on_answer(const struct syntax *syntax, int pipeline)
{
    const struct node *last = last_command(syntax, pipeline);
    if (!last || last < &syntax->nodes[pipeline] ||
        last >= &syntax->nodes[syntax->nodes[pipeline].end])
        return false;
    bool assigns = last->words.count > 0 && !syntax_name(last)[0] &&
                   !does_work(syntax, (int)(last - syntax->nodes), 0);
    return assigns || word_is_one_of(syntax_name(last), steerers);
}

/* `a && b` only skips b. It tests a's status where b does no work, or where the script keeps the
 * answer or turns on it, as in `a && b && break`.
 *
 * A status that the test cannot see is handled only by an alternative that lets the script go on:
 * `main || true` allows for any failure in main, and `main || exit 1` for none. */
static void leave_chain(const struct syntax *syntax, int pipeline, struct trail *trail)
{
    static const char *const allowers[] = {"true", ":", NULL};
    bool is_tested = false;
    bool skips_work = false;
    for (int next = syntax_next(syntax, pipeline); next >= 0; next = syntax_next(syntax, next)) {
        if (syntax->nodes[next].role != ROLE_AFTER_OR) {
            skips_work |= does_work(syntax, next, 0);
            is_tested |= turns_on_answer(syntax, next);
            continue;
        }
        is_tested = true;
        const struct node *last = last_command(syntax, next);
        trail->allowed |= last && word_is_one_of(syntax_name(last), allowers);
        if (trail->carried) {
            trail->leaving = how_it_leaves(syntax, next);
            break;
        }
        if (trail->masked)
            trail->handled |= syntax_runs(syntax, next, allowers);
        else
            trail->handled |= !syntax_runs(syntax, next, leavers);
    }
    is_tested |= !skips_work && syntax_next(syntax, pipeline) >= 0;
    trail->handled |= trail->carried && is_tested && trail->leaving == LEAVING_NONE;
}

/* Whether a `wait` for a background chain handles its failure. */
static bool wait_handles(const struct syntax *syntax, int chain, bool carried)
{
    for (int i = 0; i < syntax->count; i++) {
        enum wait_kind kind = wait_for_chain(syntax, i, chain);
        if (kind == WAIT_NONE)
            continue;
        struct trail trail = {.carried = carried && kind == WAIT_FOR_STATUS, .waits = true};
        status_follow(syntax, i, &trail);
        if (trail.handled || trail.leaving != LEAVING_NONE)
            return true;
        /* Later waits find nothing left of it. */
        if (i > chain && syntax->nodes[i].words.count == 1)
            return false;
    }
    return false;
}

static bool is_waited_for(const struct syntax *syntax, int chain)
{
    for (int i = 0; i < syntax->count; i++)
        if (wait_for_chain(syntax, i, chain) != WAIT_NONE)
            return true;
    return false;
}

/* Whether a list ends with status 0 whatever its chains from `first` on do. */
static bool ends_well(const struct syntax *syntax, int first)
{
    static const char *const sure[] = {"echo", "printf", "date", "true", ":", NULL};
    int chain = first;
    for (; syntax_next(syntax, chain) >= 0; chain = syntax_next(syntax, chain))
        if (syntax_runs(syntax, chain, leavers))
            return false;
    const struct node *last = last_command(syntax, chain);
    return last && (word_is_one_of(syntax_name(last), sure) ||
                    (word_is_one_of(syntax_name(last), leavers) && cx_list_has(&last->words, "0")));
}

/* As with `main || exit 1`, an `if ! main` that only gives up allows for no failure in main. */
static bool condition_handles(const struct syntax *syntax, int condition, const struct trail *trail)
{
    if (trail->carried || trail->masked)
        return trail->carried;
    for (int list = syntax_next(syntax, condition); list >= 0; list = syntax_next(syntax, list))
        if (how_it_leaves(syntax, list) != LEAVING_NONE)
            return false;
    return true;
}

/* Returns whether the status is given to `exit` or `return`. */
static bool leave_list(const struct syntax *syntax, int chain, struct trail *trail)
{
    int next = syntax_next(syntax, chain);
    enum use use = USE_NONE;
    if (next >= 0 && syntax->own_lines > 0 && syntax->nodes[chain].parent == 0 &&
        syntax->nodes[next].first_line > syntax->own_lines)
        next = -1;
    if (syntax->nodes[chain].role == ROLE_BACKGROUND) {
        trail->handled |= !trail->waits && wait_handles(syntax, chain, trail->carried);
        trail->unawaited |= !trail->waits && !is_waited_for(syntax, chain);
        trail->background = true;
        trail->carried = false;
    } else if (next >= 0 && trail->carried) {
        use = use_of_status(syntax, next);
        trail->handled |= use == USE_TESTED;
        trail->carried = use == USE_RETURNED;
    }
    if (next >= 0)
        trail->masked = !trail->carried && ends_well(syntax, next);
    int list = syntax->nodes[chain].parent;
    if (syntax->nodes[list].role == ROLE_CONDITION)
        trail->handled |= condition_handles(syntax, list, trail);
    return use == USE_RETURNED;
}

static void leave_command(const struct syntax *syntax, int list, struct trail *trail)
{
    const char *name = syntax_name(&syntax->nodes[syntax->nodes[list].parent]);
    bool is_run = syntax->nodes[list].role == ROLE_TEXT && strcmp(name, "trap") != 0;
    /* Of a substitution, only a plain assignment keeps the status. */
    trail->carried &= is_run || !name[0];
    trail->masked &= is_run || !name[0];
    if (syntax->nodes[list].role == ROLE_PIPED)
        trail->cut_short |= leaves_early(&syntax->nodes[syntax->nodes[list].parent]);
}

/* Whether a node runs in a shell of its own, so that `exit` ends only that. */
static bool is_forked(const struct syntax *syntax, int index)
{
    const struct node *node = &syntax->nodes[index];
    const struct node *parent = &syntax->nodes[node->parent];
    if (parent->kind == NODE_PIPELINE && (index > node->parent + 1 || node->end < parent->end))
        return true;
    if (parent->kind == NODE_COMMAND)
        return node->role != ROLE_TEXT || strcmp(syntax_name(parent), "eval") != 0;
    return node->kind == NODE_SUBSHELL || node->role == ROLE_BACKGROUND;
}

/* The function or subshell that `return` or `exit` leaves, or the script. */
static int enclosing_scope(const struct syntax *syntax, int index)
{
    while (index > 0 && syntax->nodes[index].kind != NODE_FUNCTION &&
           syntax->nodes[index].kind != NODE_SUBSHELL)
        index = syntax->nodes[index].parent;
    return index;
}

static void leave_fork(const struct syntax *syntax, int index, struct trail *trail)
{
    const struct node *node = &syntax->nodes[index];
    /* Without an `exit`, its status was only that of its last command. */
    trail->handled |= trail->gives_up && !syntax_runs(syntax, index, leavers);
    trail->gives_up = false;
    trail->leaving = LEAVING_NONE;
    bool is_program = node->kind == NODE_COMMAND && syntax_function(syntax, syntax_name(node)) < 0;
    if (!is_program && trail->exits > 0)
        trail->exits--;
    if (sets_option(syntax, index, 'e', "errexit") && !trail->background) {
        trail->carried = true;
        trail->masked = false;
    }
}

/* A test after which its subshell exits with a failure has only passed that on. */
static void mind_exit(struct trail *trail)
{
    if (trail->handled && !trail->allowed && trail->exits > 0)
        *trail = (struct trail){
            .carried = true, .leaving = LEAVING_SHELL, .exits = trail->exits, .gives_up = true};
}

int status_follow(const struct syntax *syntax, int command, struct trail *trail)
{
    int index = command;
    while (index > 0 && !trail->handled && syntax->nodes[index].kind != NODE_FUNCTION) {
        int parent = syntax->nodes[index].parent;
        if (is_forked(syntax, index))
            leave_fork(syntax, index, trail);
        if (trail->handled || trail->leaving != LEAVING_NONE) {
            index = parent;
            continue;
        }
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
            trail->repeats |= syntax->nodes[parent].words.count == 0 && !trail->background;
            break;
        default:
            break;
        }
        mind_exit(trail);
        index = parent;
    }
    /* A wait's own test has done its part, wherever that leads. */
    if (trail->leaving == LEAVING_FUNCTION && !trail->waits)
        trail->leaving = LEAVING_NONE;
    if (index == 0)
        trail->carried |= !trail->background && sets_option(syntax, 0, 'e', "errexit");
    return syntax->nodes[index].kind == NODE_FUNCTION ? index : -1;
}

int status_retrier(const struct syntax *syntax, int command)
{
    int function = syntax_around(syntax, command, NODE_FUNCTION);
    if (function < 0 || syntax_around(syntax, command, NODE_LOOP) < 0)
        return -1;
    for (int i = function; i < syntax->nodes[function].end; i++) {
        const struct node *node = &syntax->nodes[i];
        if (strcmp(syntax_name(node), "return") == 0 && node->words.count > 1 &&
            !cx_list_has(&node->words, "0"))
            return function;
    }
    return -1;
}
