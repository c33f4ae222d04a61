#include "core/shell/joins.h"

#include "base/file.h"
#include "base/text.h"
#include "core/programs.h"
#include "core/shell/patterns.h"

#include <ctype.h>
#include <fnmatch.h>

const char *joins_find_output(const struct syntax *script, int command)
{
    const char *output = NULL;
    for (int i = command; i >= 0; i = syntax_next(script, i)) {
        const struct cx_list *written = &script->nodes[i].written;
        for (size_t k = 0; k < written->count; k++)
            if (!cx_starts_with(written->items[k], "/dev/") && written->items[k][0] != '&')
                output = written->items[k];
    }
    return output;
}

static bool has_name(const struct cx_list *words, const char *file)
{
    for (size_t i = 0; file && i < words->count; i++)
        if (strcmp(cx_path_name(words->items[i]), cx_path_name(file)) == 0)
            return true;
    return false;
}

int joins_find_naming(const struct syntax *script, int first, const char *file)
{
    for (int i = first; i < script->count; i++)
        if (has_name(&script->nodes[i].words, file))
            return i;
    return -1;
}

static bool has_same_words(const struct node *one, const struct node *other)
{
    bool has = one->words.count == other->words.count;
    for (size_t i = 0; has && i < one->words.count; i++)
        has = strcmp(one->words.items[i], other->words.items[i]) == 0;
    return has;
}

/* Compares from the end, up to the first name with a wildcard. A part with a fixed name may be what
 * the program goes on from, as after `cp CONTCAR POSCAR`. */
static bool matches_new_name(const char *text, const char *word, const char *path)
{
    char pattern[PATH_MAX];
    char file[PATH_MAX];
    bool is_new = false;
    bool is_telling = false;
    cx_path(pattern, "%s", word);
    cx_path(file, "%s", path);
    for (;;) {
        char *form = (char *)cx_path_name(pattern);
        char *name = (char *)cx_path_name(file);
        if (strchr(form, EXPANSION) || form[0] == '.')
            break;
        if (form[0] && fnmatch(form, name, FNM_PERIOD) != 0)
            return false;
        is_new |= strpbrk(form, "*?[") && !strstr(text, name);
        is_telling |= form[strspn(form, "*")] != '\0';
        if (form == pattern || name == file)
            break;
        form[-1] = name[-1] = '\0';
    }
    return is_new && is_telling;
}

/* As `cat part.* out` does, and not `ls -t part.* | head -n 1`, which may look for a save. */
static bool takes_by_pattern(const struct syntax *script, const char *text, int index,
                             const char *target)
{
    struct patterns patterns = {0};
    const struct node *node = &script->nodes[index];
    bool takes = false;
    bool reads = target && node->has_pattern &&
                 patterns_find(script, node->first_line, &patterns) && patterns.reads;
    for (size_t i = 0; reads && i < node->words.count; i++)
        takes |= matches_new_name(text, node->words.items[i], target);
    patterns_free(&patterns);
    return takes;
}

static bool only_handles_files(const char *text, const char *at)
{
    static const char *const starts[] = {"#",     "rm ",   "ls ",    "cp ",  "mv ", "rsync ",
                                         "gzip ", "tar c", "tar -c", "zip ", "du ", "echo "};
    while (at > text && !strchr("\n;&|", at[-1]))
        at--;
    at += strspn(at, " \t");
    for (size_t i = 0; i < CX_COUNT(starts); i++)
        if (cx_starts_with(at, starts[i]))
            return true;
    return false;
}

/* As glob("part.*") and run$i/OUTCAR do for a `name` of part.17 and run2. */
static bool builds_name(const char *text, int line, const char *name)
{
    char stem[PATH_MAX];
    size_t size = strcspn(name, "0123456789/");
    const char *at = text;
    cx_path(stem, "%.*s", (int)size, name);
    for (int i = 0; i < line && *at; i++)
        at += strcspn(at, "\n") + (strchr(at, '\n') != NULL);
    for (; size > 1 && isdigit((unsigned char)name[size]) && (at = strstr(at, stem)); at += size)
        if (at[size] && strchr("*?[${%", at[size]) &&
            (at == text || !isalnum((unsigned char)at[-1])) && !only_handles_files(text, at))
            return true;
    return false;
}

static bool only_passes_on(const struct node *node)
{
    static const char *const names[] = {"cat", "zcat", "grep", "sort", "paste", "tail", NULL};
    return word_is_one_of(syntax_name(node), names) || program_named(syntax_name(node))->filters;
}

/* Whether the same command comes again after the program. */
static bool runs_again(const struct syntax *script, int command, int program)
{
    int function = syntax_around(script, command, NODE_FUNCTION);
    for (int i = program < 0 ? script->count : script->nodes[program].end; i < script->count; i++)
        if ((i != command && has_same_words(&script->nodes[i], &script->nodes[command])) ||
            (function >= 0 && syntax_function(script, syntax_name(&script->nodes[i])) == function))
            return true;
    return false;
}

bool joins_part(const struct syntax *script, const char *text, const struct aside *aside)
{
    const char *output = joins_find_output(script, aside->command);
    const char *target = aside->target ? aside->target : output;
    int first = aside->program > aside->command ? aside->program : aside->command;
    if (aside->appends && syntax_around(script, aside->command, NODE_FUNCTION) >= 0 &&
        runs_again(script, aside->command, aside->program))
        return true;
    char dir[PATH_MAX];
    int line = script->nodes[first].last_line;
    cx_path_parent(dir, aside->target ? aside->target : "");
    if (aside->target && (builds_name(text, line, cx_path_name(aside->target)) ||
                          builds_name(text, line, cx_path_name(dir))))
        return true;
    for (int i = script->nodes[first].end; i < script->count; i++) {
        const struct node *node = &script->nodes[i];
        if (takes_by_pattern(script, text, i, aside->target))
            return true;
        if (!has_name(&node->words, aside->source) && !has_name(&node->read, aside->source) &&
            !has_same_words(node, &script->nodes[aside->command]))
            continue;
        const char *later = joins_find_output(script, i);
        if (aside->appends && output && later && strcmp(output, later) == 0)
            return true;
        bool is_apart = target && strcmp(cx_path_name(target), cx_path_name(aside->source)) != 0;
        if (only_passes_on(node) && is_apart &&
            (has_name(&node->words, target) || has_name(&node->words, output)))
            return true;
    }
    return false;
}

bool joins_collects(const struct syntax *script, const struct aside *aside)
{
    int command = aside->command;
    bool is_asked = syntax_around(script, command, NODE_COMMAND) >= 0;
    for (int i = command; i > 0; i = script->nodes[i].parent)
        is_asked |= script->nodes[i].role == ROLE_CONDITION;
    return !is_asked && (aside->appends || (!joins_find_output(script, command) &&
                                            runs_again(script, command, aside->program)));
}

bool joins_feeds_program(const struct syntax *script, const struct aside *aside)
{
    const struct node *command = &script->nodes[aside->command];
    const char *name = syntax_name(command);
    bool transfers = strcmp(name, "cp") == 0 || strcmp(name, "mv") == 0;
    const char *target = transfers ? command->words.items[command->words.count - 1]
                                   : joins_find_output(script, aside->command);
    if (!target || aside->program < 0)
        return false;
    const struct node *program = &script->nodes[aside->program];
    for (size_t i = 0; i < program->words.count; i++)
        if (cx_ends_with(program->words.items[i], target))
            return true;
    return cx_list_has(&program->read, target);
}
