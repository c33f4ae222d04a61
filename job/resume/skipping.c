/* A loop such as `[ -e out.$k ] && continue` leaves out its finished turns on a rerun. Its rows can
 * then repeat only those of the turn that it has come to, however alike all of them are. */
#include "resume/answers.h"

#include "core/shell/locate.h"
#include "watch/watch.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define SINCE "since"

static bool has_expansion(const struct cx_list *words)
{
    for (size_t i = 0; i < words->count; i++)
        if (strchr(words->items[i], EXPANSION))
            return true;
    return false;
}

bool skipping_is_test(const struct node *node)
{
    static const char *const tests[] = {"[", "[[", "test", NULL};
    static const char *const signs[] = {"-e", "-f", "-s", "-d", NULL};
    bool does = strcmp(syntax_name(node), "grep") == 0;
    for (size_t i = 1; i < node->words.count && word_is_one_of(syntax_name(node), tests); i++)
        does |= word_is_one_of(node->words.items[i], signs);
    return does && has_expansion(&node->words);
}

/* Whether the words of some program tell its turns apart. */
static bool names_turns(const struct node *node)
{
    static const char *const builtins[] = {"",   "[",      "[[",    "test", "echo", "printf",
                                           "cd", "export", "local", "read", NULL};
    return node->kind == NODE_COMMAND && !word_is_one_of(syntax_name(node), builtins) &&
           has_expansion(&node->words);
}

/* Whether a command shows which turn of such a loop it is. */
static bool shows_turn(const struct syntax *script, int at)
{
    int loop = at < 0 ? -1 : syntax_around(script, at, NODE_LOOP);
    bool skips = false;
    bool has_named_turns = false;
    for (int i = loop + 1; loop >= 0 && i < script->nodes[loop].end; i++) {
        skips |= skipping_is_test(&script->nodes[i]);
        has_named_turns |= names_turns(&script->nodes[i]);
    }
    return skips && (!has_named_turns || names_turns(&script->nodes[at]));
}

void skipping_begin(const struct rerun *rerun, const struct cx_list *words)
{
    char output[PATH_MAX];
    struct cx_list fields = {0};
    struct cx_buffer line = {0};
    if (!lines_lead_to_work(rerun) || run_stage(words))
        return;
    int at = locate_command(&rerun->script, &(struct wanted){.words = words});
    if (!shows_turn(&rerun->script, at))
        return;
    int64_t since = rerun_last_start(rerun) + CX_TICK_NS;
    bool appends = fcntl(STDOUT_FILENO, F_GETFL) & O_APPEND && cx_fd_file(STDOUT_FILENO, output) &&
                   !await_has(rerun, CX_WATCH_LOG, output);
    int64_t hash = text_hash_command(words->items);
    bool is_named = names_turns(&rerun->script.nodes[at]);
    first_pass_read(rerun, &fields);
    for (struct turn turn = {0}; first_pass_next_turn(&fields, &turn);) {
        if (turn.command != hash || turn.when > rerun->journal.until)
            continue;
        since = appends ? turn.before : turn.when; /* its own >> comes before it */
        if (is_named)
            break;
    }
    cx_fields_put_number(&line, SINCE, since);
    await_append(rerun, CX_WATCH_REACHED, SINCE, &line);
    cx_buffer_free(&line);
    cx_list_free(&fields);
}

bool skipping_is_possible(const struct rerun *rerun)
{
    bool is = false;
    for (int i = 0; i < rerun->script.count && !is; i++)
        is = skipping_is_test(&rerun->script.nodes[i]) ||
             strcmp(syntax_name(&rerun->script.nodes[i]), "continue") == 0;
    return is;
}

static bool looks_turn_up(const struct syntax *script, int at, const char *file)
{
    const struct node *node = &script->nodes[at];
    return strcmp(syntax_name(node), "grep") == 0 && has_expansion(&node->words) &&
           syntax_around(script, at, NODE_LOOP) >= 0 &&
           lines_may_name(node->words.items[node->words.count - 1], file);
}

/* Whether the last attempt has ended after the test, with more of its turn still to be written. */
static bool was_ended_in_turn(const struct rerun *rerun, const char *last, int test,
                              const char *file)
{
    const struct syntax *script = &rerun->script;
    int at = unended_locate(rerun, last);
    int end = script->nodes[syntax_around(script, test, NODE_LOOP)].end;
    for (int i = test + 1; at > test && i < end; i++)
        for (size_t k = 0; script->nodes[i].end > at && k < script->nodes[i].written.count; k++)
            if (lines_may_name(script->nodes[i].written.items[k], file))
                return true;
    return false;
}

/* When a command was last given the file; or 0. */
static int64_t find_last_reading(const struct rerun *rerun, const char *file)
{
    struct cx_list fields = {0};
    int64_t when = 0;
    first_pass_read(rerun, &fields);
    for (struct naming naming = {0}; first_pass_next(&fields, &naming);)
        if (!naming.appends && strcmp(naming.file, file) == 0)
            when = naming.when;
    cx_list_free(&fields);
    return when;
}

size_t skipping_find_half_turn(const struct rerun *rerun, const char *last, const char *file)
{
    struct cx_view bytes;
    int test = 0;
    while (test < rerun->script.count && !looks_turn_up(&rerun->script, test, file))
        test++;
    if (!last[0] || test == rerun->script.count || cx_view_open(&bytes, file) < 0)
        return SIZE_MAX;
    size_t size = bytes.size;
    bool is_torn = size > 0 && bytes.data[size - 1] != '\n';
    size_t line = size - cx_view_last_line(bytes).size;
    cx_view_close(&bytes);
    if (was_ended_in_turn(rerun, last, test, file))
        return appends_find_opening(rerun, file, 0, find_last_reading(rerun, file));
    return is_torn && appends_find_opening(rerun, file, line, 0) == line ? line : SIZE_MAX;
}

static bool is_opened_by_loop(const struct syntax *script)
{
    for (const struct node *node = script->nodes; node < script->nodes + script->count; node++)
        if ((node->kind == NODE_LOOP || strcmp(syntax_name(node), "exec") == 0) &&
            node->written.count > 0)
            return true;
    return false;
}

size_t skipping_find_start(const struct rerun *rerun, const char *file, size_t end)
{
    struct cx_list fields = {0};
    await_read(rerun, CX_WATCH_REACHED, SINCE, &fields);
    int64_t since = cx_fields_number(&fields, SINCE);
    cx_list_free(&fields);
    /* After `done >>FILE`, there is no opening for each turn. */
    if (since < 0 || used_is_repeating(rerun) || is_opened_by_loop(&rerun->script))
        return 0;
    size_t start = appends_find_opening(rerun, file, 0, since);
    return start < end ? start : end;
}
