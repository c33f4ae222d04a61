/* A loop that leaves out its finished turns, as with `[ -e out.$k ] && continue`, also leaves out
 * what they add to a variable, hand to the next turn, or print to the loop's own output. */
#include "resume/answers.h"

#include "format/marks.h"

#include <ctype.h>
#include <string.h>

/* The nodes that a turn leaves out. */
struct skip {
    int loop;
    int from;
    int to;
};

struct name {
    const char *text;
    size_t size;
};

static bool word_expands(const char *word, struct name name)
{
    for (const char *at = word; (at = strchr(at, EXPANSION)); at++) {
        const char *start = at + 1 + strspn(at + 1, "{#");
        char next = start[strnlen(start, name.size)];
        if (strncmp(start, name.text, name.size) == 0 && next != '_' &&
            !isalnum((unsigned char)next))
            return true;
    }
    /* As in sum=$((sum + x)). */
    const char *sum = strstr(word, "((");
    return sum && memmem(sum, strlen(sum), name.text, name.size);
}

static bool expands(const struct node *node, struct name name)
{
    bool does = false;
    for (size_t i = 0; i < node->words.count; i++)
        does |= word_expands(node->words.items[i], name);
    for (size_t i = 0; i < node->written.count; i++)
        does |= word_expands(node->written.items[i], name);
    return does;
}

static struct name assigned_by(const struct node *node)
{
    bool is_bare = node->kind == NODE_COMMAND && node->words.count > 0 && !syntax_name(node)[0];
    return (struct name){is_bare ? node->words.items[0] : "",
                         is_bare ? word_assigns(node->words.items[0]) : 0};
}

static bool only_shows(const struct node *node)
{
    return word_is_one_of(syntax_name(node), (const char *[]){"echo", "printf", NULL}) &&
           node->written.count == 0;
}

static bool has_work(const struct syntax *script, int from, int to)
{
    static const char *const others[] = {"",         "[",    "[[",    "test",  "echo", "printf",
                                         "continue", "exit", "mkdir", "touch", NULL};
    for (int i = from; i < to; i++)
        if (script->nodes[i].kind == NODE_COMMAND &&
            !word_is_one_of(syntax_name(&script->nodes[i]), others))
            return true;
    return false;
}

static bool makes(const struct syntax *script, struct skip skip, const char *file)
{
    for (int i = skip.from; i < skip.to; i++)
        if (cx_list_has(&script->nodes[i].written, file) ||
            cx_list_has(&script->nodes[i].words, file))
            return true;
    return false;
}

/* What is done only where the test does not find its file. With `to` 0 if there is no such work. */
static struct skip find_skip(const struct syntax *script, int test)
{
    const struct node *nodes = script->nodes;
    const struct cx_list *words = &nodes[test].words;
    struct skip skip = {syntax_around(script, test, NODE_LOOP), test + 1, 0};
    if (skip.loop < 0 || !skipping_is_test(&nodes[test]) || words->count < 3)
        return skip;
    int pipeline = nodes[test].parent;
    int chain = nodes[pipeline].parent;
    int next = syntax_next(script, pipeline);
    bool is_in_if = nodes[nodes[chain].parent].role == ROLE_CONDITION;
    int branch = is_in_if ? syntax_next(script, nodes[chain].parent) : next;
    if (branch < 0 || (is_in_if && nodes[nodes[chain].parent].parent == skip.loop))
        return skip;
    bool is_on_absence = (cx_list_has(words, "!") || nodes[pipeline].negated) !=
                         (!is_in_if && nodes[next].role == ROLE_AFTER_OR);
    int end = nodes[is_in_if ? nodes[nodes[chain].parent].parent : chain].end;
    if (is_on_absence)
        skip = (struct skip){skip.loop, branch, is_in_if ? nodes[branch].end : end};
    else if (syntax_runs(script, branch, (const char *[]){"continue", NULL}))
        skip = (struct skip){skip.loop, end, nodes[skip.loop].end};
    else if (is_in_if)
        skip = (struct skip){skip.loop, nodes[branch].end, end};
    const char *last = words->items[words->count - 1];
    bool is_of_input =
        (cx_list_has(words, "-d") || strcmp(syntax_name(&nodes[test]), "grep") == 0) &&
        !makes(script, skip, last[0] == ']' ? words->items[words->count - 2] : last);
    if (is_of_input || !has_work(script, skip.from, skip.to))
        skip.to = 0;
    return skip;
}

/* Whether a later turn, or a line after the loop, needs what this assignment gives. */
static bool is_needed(const struct syntax *script, struct skip skip, int at)
{
    const struct node *nodes = script->nodes;
    struct name name = assigned_by(&nodes[at]);
    bool collects = name.text[name.size] == '+' || expands(&nodes[at], name);
    for (int i = skip.loop + 1; i < at; i++) {
        struct name other = assigned_by(&nodes[i]);
        if (other.size == name.size && strncmp(other.text, name.text, name.size) == 0)
            return false; /* each turn starts it anew */
        if (expands(&nodes[i], name) && !only_shows(&nodes[i]))
            return true;
    }
    for (int i = nodes[at].end; collects && i < script->count; i++)
        if (expands(&nodes[i], name) && !only_shows(&nodes[i]) &&
            strcmp(syntax_name(&nodes[i]), "exit") != 0)
            return true;
    return false;
}

static bool is_data(const struct cx_list *files)
{
    return files->count > 0 && !cx_is_named_as_log(files->items[0]) &&
           strcmp(files->items[0], "/dev/null") != 0;
}

static bool may_print(const struct syntax *script, struct skip skip)
{
    static const char *const silent[] = {"",      "[",     "[[",     "test",     "cd",
                                         "cp",    "mv",    "rm",     "ln",       "mkdir",
                                         "touch", "sleep", "export", "continue", NULL};
    for (int i = skip.from; i < skip.to; i++) {
        const struct node *node = &script->nodes[i];
        bool is_piped = node->kind == NODE_COMMAND && syntax_next(script, i) >= 0;
        if (node->written.count > 0 || node->kind == NODE_COMMAND) {
            if (node->written.count == 0 && !is_piped && !word_is_one_of(syntax_name(node), silent))
                return true;
            i = node->end - 1;
        }
    }
    return false;
}

/* As after `done >FILE` or `done | sort >FILE`. */
static bool has_own_output(const struct rerun *rerun, int loop)
{
    const struct syntax *script = &rerun->script;
    const struct node *last = &script->nodes[loop];
    for (int i = loop; i >= 0; i = syntax_next(script, i))
        last = &script->nodes[i];
    struct cx_view line = rerun_script_line(rerun, last->last_line);
    const char *done = memmem(line.data, line.size, "done", strlen("done"));
    for (const char *at = done; at;
         at = memmem(at + 1, line.size - (size_t)(at + 1 - line.data), "done", strlen("done")))
        done = at;
    struct cx_view rest = done ? cx_view_from(line, (size_t)(done - line.data)) : line;
    return is_data(&last->written) && !lines_say(rest, ">>") && !lines_say(rest, "2>");
}

/* Whether the last attempt had not come to a loop, since it was ended in the command `at`. */
static bool is_above(const struct syntax *script, int at, int loop)
{
    return at >= 0 && at < loop && syntax_around(script, at, NODE_LOOP) < 0 &&
           syntax_around(script, at, NODE_FUNCTION) < 0;
}

void collected_check(const struct rerun *rerun, const char *last)
{
    const struct syntax *script = &rerun->script;
    int ended_in = unended_locate(rerun, last);
    for (int test = 0; test < script->count && rerun_last_start(rerun) >= 0; test++) {
        struct skip skip = find_skip(script, test);
        if (skip.to == 0 || (is_above(script, ended_in, skip.loop) &&
                             syntax_around(script, skip.loop, NODE_FUNCTION) < 0))
            continue;
        for (int i = skip.from; i < skip.to; i++) {
            struct name name = assigned_by(&script->nodes[i]);
            if (name.size > 0 && is_needed(script, skip, i))
                cx_object(
                    rerun->attempt_dir,
                    "The loop in line %d leaves out its finished turns, so $%.*s would lack "
                    "what line %d gives it in them. Use stages in place of the test, or set it "
                    "in every turn, and retry with --script.",
                    script->nodes[skip.loop].first_line, (int)name.size, name.text,
                    script->nodes[i].first_line);
        }
        if (may_print(script, skip) && has_own_output(rerun, skip.loop))
            cx_object(
                rerun->attempt_dir,
                "The loop in line %d leaves out its finished turns, so the file after its "
                "`done` would lack their rows. Use stages in place of the test, or `>>` in each "
                "turn, and retry with --script.",
                script->nodes[skip.loop].first_line);
    }
}
