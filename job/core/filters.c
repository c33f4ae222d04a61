#include "core/filters.h"

#include "base/file.h"
#include "base/text.h"
#include "node/seam.h"
#include "node/watch.h"

#include <fnmatch.h>

/* With these options a filter counts its lines, or looks at their neighbours. */
static bool minds_position(const char *name, const char *word)
{
    static const struct {
        const char *name;
        const char *pattern;
    } rows[] = {
        {"grep", "-*[cnbmlLqABC0-9]*"},
        {"cat", "-*[nbs]*"},
        {"sed", "[0-9$]*"},
        {"sed", "*[;{] [0-9$]*"},
        {"sed", "*[;{][0-9$=NHGhgxq]*"},
        {"sed", "/*/,*"},
        {"sed", "[=NHGhgxq]*"},
        {"sed", "/*/q"},
    };
    static const char *const harmless[] = {"--line-buffered", "--color*",        "--invert-match",
                                           "--ignore-case",   "--only-matching", NULL};
    for (const char *const *pattern = harmless; *pattern; pattern++)
        if (fnmatch(*pattern, word, 0) == 0)
            return false;
    for (size_t i = 0; i < CX_COUNT(rows); i++)
        if (strstr(name, rows[i].name) && fnmatch(rows[i].pattern, word, 0) == 0)
            return true;
    return false;
}

/* As awk's `print x >"file"` does. */
static bool prints_to_own_file(const struct cx_list *words)
{
    for (size_t i = 1; i < words->count; i++)
        for (const char *at = words->items[i]; (at = strstr(at, "print")); at++)
            if (at[strcspn(at, ">;}\n")] == '>' && !strstr(at, "/dev/std"))
                return true;
    return false;
}

enum filter filter_of_command(const struct cx_list *words)
{
    static const char *const lines[] = {"cat", "tee", "grep", "egrep",  "sed", "cut",
                                        "tr",  "ts",  "pv",   "logger", NULL};
    static const char *const compressors[] = {"gzip", "pigz", "bzip2", "xz", "zstd", NULL};
    static const char *const summaries[] = {"sort", "uniq", "wc",   "head",   "tail",
                                            "awk",  "gawk", "mawk", "column", NULL};
    const char *name = words->count > 0 ? cx_path_name(words->items[0]) : "";
    if (word_is_one_of(name, compressors))
        return FILTER_COMPRESSOR;
    if (word_is_one_of(name, summaries))
        return cx_list_has(words, "-o") || prints_to_own_file(words) ? FILTER_NONE : FILTER_SUMMARY;
    if (!word_is_one_of(name, lines))
        return FILTER_NONE;
    for (size_t i = 1; i < words->count; i++)
        if (minds_position(name, words->items[i]))
            return FILTER_SUMMARY;
    return FILTER_LINES;
}

/* Whether the output of a node goes to a file other than a log. */
static bool is_redirected(const struct syntax *script, int index)
{
    for (int i = index; i > 0; i = script->nodes[i].parent) {
        const struct cx_list *files = &script->nodes[i].written;
        for (size_t k = 0; k < files->count; k++)
            if (!cx_starts_with(files->items[k], "/dev/") && !cx_is_named_as_log(files->items[k]))
                return true;
    }
    return false;
}

static bool only_echo(const struct syntax *script, int from, int to)
{
    static const char *const names[] = {"read", "echo", "printf", "date", "hostname", "logger", "[",
                                        "[[",   "test", ":",      "true", "continue", NULL};
    static const char arithmetic[] = {EXPANSION, '(', '(', '\0'};
    for (const struct node *node = &script->nodes[from]; node < &script->nodes[to]; node++) {
        if (node->kind == NODE_COMMAND && !word_is_one_of(syntax_name(node), names) &&
            filter_of_command(&node->words) != FILTER_LINES)
            return false;
        for (size_t i = 0; i < node->words.count; i++)
            if (strstr(node->words.items[i], arithmetic) ||
                (strcmp(syntax_name(node), "printf") == 0 &&
                 strcmp(node->words.items[i], "-v") == 0))
                return false;
    }
    return true;
}

static const char *find_later_in_pipeline(const struct syntax *script, int index)
{
    const char *user = NULL;
    int last = index;
    for (int i = syntax_next(script, index); i >= 0; i = syntax_next(script, i)) {
        const struct node *node = &script->nodes[i];
        enum filter filter =
            node->kind == NODE_COMMAND ? filter_of_command(&node->words) : FILTER_SUMMARY;
        if (filter == FILTER_NONE)
            return syntax_name(node);
        /* A loop, or the >(...) of a tee. */
        if (!only_echo(script, i + 1, node->end) &&
            (node->kind != NODE_COMMAND || strcmp(syntax_name(node), "tee") == 0))
            return "the script";
        if (filter != FILTER_LINES && !user)
            user = node->kind == NODE_COMMAND ? syntax_name(node) : "the script";
        last = i;
    }
    return is_redirected(script, last) ? user : NULL;
}

static const char *find_user(const struct syntax *script, int command, int depth);

static const char *find_user_of_calls(const struct syntax *script, const struct node *function,
                                      int depth)
{
    const char *user = NULL;
    for (int i = 0; i < script->count && !user && depth < CX_WATCH_FRAMES; i++)
        if (function->words.count > 0 &&
            strcmp(syntax_name(&script->nodes[i]), function->words.items[0]) == 0)
            user = find_user(script, i, depth + 1);
    return user;
}

static const char *find_user(const struct syntax *script, int command, int depth)
{
    const char *user = NULL;
    for (int i = command; i > 0 && !user; i = script->nodes[i].parent) {
        const struct node *node = &script->nodes[i];
        const struct node *parent = &script->nodes[node->parent];
        if (node->kind == NODE_FUNCTION)
            return find_user_of_calls(script, node, depth);
        if (parent->kind == NODE_PIPELINE)
            user = find_later_in_pipeline(script, i);
        else if (node->role == ROLE_PIPED ||
                 (parent->kind == NODE_COMMAND && node->role != ROLE_TEXT))
            user = "the script";
    }
    return user;
}

const char *filter_in_script(const struct syntax *script, int command)
{
    return command < 0 ? NULL : find_user(script, command, 0);
}

bool filter_only_echoes(const struct syntax *script, int command)
{
    for (int i = command; i > 0; i = script->nodes[i].parent) {
        const struct node *node = &script->nodes[i];
        const struct node *parent = &script->nodes[node->parent];
        if (parent->kind == NODE_PIPELINE && node->end < parent->end)
            return only_echo(script, node->end, parent->end);
    }
    return false;
}

static bool reads_a_file(const struct node *node)
{
    static const char substitution[] = {EXPANSION, '(', ')', '\0'};
    return node->read.count > 0 && !cx_list_has(&node->read, substitution);
}

bool filter_all_loops_echo(const struct syntax *script)
{
    static const char *const readers[] = {"read", "mapfile", "readarray", NULL};
    bool any = false;
    for (int i = 0; i < script->count; i++) {
        const struct node *node = &script->nodes[i];
        if (!word_is_one_of(syntax_name(node), readers) || reads_a_file(node))
            continue;
        int loop = syntax_around(script, i, NODE_LOOP);
        if (loop >= 0 && reads_a_file(&script->nodes[loop]))
            continue;
        if (loop < 0 || !only_echo(script, loop, script->nodes[loop].end))
            return false;
        any = true;
    }
    return any;
}
