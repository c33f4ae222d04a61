#include "core/shell/names.h"

#include "base/text.h"
#include "core/shell/syntax.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define IN_PROGRAM "getpid"
#define DIGITS "0123456789"
#define ALPHANUMERIC DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define IN_VARIABLE ALPHANUMERIC "_"
#define IN_FILE ALPHANUMERIC "_.-+"

enum {
    MAX_VARIABLES = 2, /* through which a part is passed on */
    MAX_PARTS = 100,
    LONG_PART = 3,
};

enum source {
    SOURCE_NONE,
    SOURCE_PID,
    SOURCE_NODE,
    SOURCE_RANDOM,
    SOURCE_NODE_AND_PID, /* in either order */
};

/* One that changes, with the plain text on either side of it. */
struct part {
    enum source source;
    const char *start; /* of that text */
    const char *end;
    char before[NAME_MAX + 1];
    char after[NAME_MAX + 1];
};

/* Reads $NAME, ${NAME...}, $(NAME ...) or `NAME ...`. Returns its end, or `at` for none. */
static const char *read_expansion(const char *at, char name[NAME_MAX + 1])
{
    int closer = at[0] == '`'   ? '`'
                 : at[0] != '$' ? 0
                 : at[1] == '{' ? '}'
                 : at[1] == '(' ? ')'
                                : 0;
    name[0] = '\0';
    if (at[0] != '$' && !closer)
        return at;
    const char *start = at + (at[0] == '$' && closer ? 2 : 1);
    size_t size = start[0] == '$' ? 1 : strspn(start, IN_VARIABLE);
    const char *end = closer ? strchr(start, closer) : start + size - 1;
    snprintf(name, NAME_MAX + 1, "%.*s", (int)size, start);
    return end && size > 0 ? end + 1 : at;
}

static enum source source_of(const char *text, const char *name, int variables)
{
    static const char *const pids[] = {"$", "BASHPID", "SLURM_TASK_PID", NULL};
    static const char *const nodes[] = {"HOSTNAME", "SLURMD_NODENAME", "hostname", "uname", NULL};
    char inner[NAME_MAX + 1];
    size_t size = strlen(name);
    enum source source = word_is_one_of(name, pids)     ? SOURCE_PID
                         : word_is_one_of(name, nodes)  ? SOURCE_NODE
                         : strcmp(name, "uuidgen") == 0 ? SOURCE_RANDOM
                                                        : SOURCE_NONE;
    for (const char *at = text; !source && size > 0 && variables > 0 && (at = strstr(at, name));
         at += size) {
        if (at[size] != '=' || (at > text && strchr(IN_VARIABLE, at[-1])))
            continue;
        const char *value = at + size + 1 + (at[size + 1] == '"');
        const char *end = read_expansion(value, inner);
        if (end > value && strchr("\"; \t\r\n", end[0]))
            source = source_of(text, inner, variables - 1);
    }
    return source;
}

/* Returns the end of a part that starts here, or `at`. */
static const char *read_part(const char *text, const char *at, enum source *source)
{
    char name[NAME_MAX + 1];
    const char *end = read_expansion(at, name);
    *source = end > at ? source_of(text, name, MAX_VARIABLES) : SOURCE_NONE;
    if (cx_starts_with(at, IN_PROGRAM)) {
        *source = SOURCE_PID;
        return at + strlen(IN_PROGRAM);
    }
    if (cx_starts_with(at, "XXX")) {
        *source = strstr(text, "mktemp") ? SOURCE_RANDOM : SOURCE_NONE;
        return at + strspn(at, "X");
    }
    /* With no template, it has one of its own. */
    if (strcmp(name, "mktemp") == 0 && !memmem(at, (size_t)(end - at), "XXX", 3))
        *source = SOURCE_RANDOM;
    return *source ? end : at;
}

/* Goes on to the next, from an `at` of `text`. */
static bool next_part(const char *text, const char **at, struct part *part)
{
    while (*(*at += strcspn(*at, "$`Xg"))) {
        const char *from = *at;
        const char *to = read_part(text, from, &part->source);
        *at = to > from ? to : from + 1;
        if (!part->source)
            continue;
        part->start = from;
        while (part->start > text && strchr(IN_FILE, part->start[-1]))
            part->start--;
        if (part->start > text && part->start[-1] == '$')
            part->start += strspn(part->start, IN_VARIABLE);
        part->start = part->start < from ? part->start : from;
        enum source next = SOURCE_NONE;
        const char *further = read_part(text, to + strspn(to, "._-"), &next);
        if ((part->source == SOURCE_NODE && next == SOURCE_PID) ||
            (part->source == SOURCE_PID && next == SOURCE_NODE)) {
            part->source = SOURCE_NODE_AND_PID;
            to = further;
        }
        part->end = to + strspn(to, IN_FILE);
        snprintf(part->before, sizeof part->before, "%.*s", (int)(from - part->start), part->start);
        snprintf(part->after, sizeof part->after, "%.*s", (int)(part->end - to), to);
        if (from[0] != 'X' && memmem(from, (size_t)(to - from), "mktemp", strlen("mktemp")))
            snprintf(part->before, sizeof part->before, "tmp.");
        if (from[0] == IN_PROGRAM[0])
            part->before[0] = part->after[0] = '\0';
        return true;
    }
    return false;
}

bool names_may_change(const char *text)
{
    struct part part;
    const char *at = text;
    return next_part(text, &at, &part);
}

static bool has_words(const struct part *part)
{
    return strpbrk(part->before, ALPHANUMERIC) || strpbrk(part->after, ALPHANUMERIC);
}

static bool splits_word(const char *name, size_t at)
{
    return at > 0 && isalnum((unsigned char)name[at - 1]) && isalnum((unsigned char)name[at]);
}

static bool has_pid(const char *name, size_t from, size_t to)
{
    for (size_t at = from; at + LONG_PART <= to; at++) {
        size_t size = strspn(name + at, DIGITS);
        if (size >= LONG_PART && !splits_word(name, at) && !splits_word(name, at + size))
            return true;
    }
    return false;
}

/* Whether the part can be what a name has between `from` and `to`. */
static bool fits(const struct part *part, const char *name, size_t from, size_t to)
{
    size_t before = strlen(part->before);
    size_t after = strlen(part->after);
    const char *letters = part->source == SOURCE_PID      ? DIGITS
                          : part->source == SOURCE_RANDOM ? ALPHANUMERIC "-"
                                                          : IN_FILE;
    if (part->source == SOURCE_NODE_AND_PID && !has_pid(name, from, to))
        return false;
    size_t least = part->source == SOURCE_RANDOM || !has_words(part) ? LONG_PART : 1;
    return to >= from + least && from >= before && strspn(name + from, letters) >= to - from &&
           strncmp(name + from - before, part->before, before) == 0 &&
           strncmp(name + to, part->after, after) == 0 && !splits_word(name, from - before) &&
           !splits_word(name, to + after);
}

static bool differ_in(const struct part *part, const char *one, const char *other, struct pids pids)
{
    size_t sizes[] = {strlen(one), strlen(other)};
    size_t head = 0;
    size_t tail = 0;
    while (one[head] && one[head] == other[head])
        head++;
    while (tail < sizes[0] && tail < sizes[1] &&
           one[sizes[0] - tail - 1] == other[sizes[1] - tail - 1])
        tail++;
    for (size_t from = 0; from <= head; from++) {
        long pid = strtol(one + from, NULL, 10);
        bool is_telling = has_words(part) ||
                          (part->source == SOURCE_PID && pid >= pids.first && pid <= pids.last);
        for (size_t rest = 0; is_telling && rest <= tail; rest++)
            if (fits(part, one, from, sizes[0] - rest) && fits(part, other, from, sizes[1] - rest))
                return true;
    }
    return false;
}

bool names_are_twins(const char *text, const char *other, const char *now, struct pids pids)
{
    struct part part;
    const char *at = text;
    for (int i = 0; i < MAX_PARTS && strcmp(now, other) != 0 && next_part(text, &at, &part); i++)
        if (differ_in(&part, now, other, pids))
            return true;
    return false;
}

static bool has_part(const struct part *part, const char *name, const char *left_node)
{
    size_t size = strlen(name);
    bool is_node = part->source == SOURCE_NODE;
    for (size_t from = 0; from < size; from++) {
        if (is_node ? !left_node || !cx_starts_with(name + from, left_node) ||
                          splits_word(name, from + strlen(left_node))
                    : !has_words(part))
            continue;
        for (size_t to = from + 1; to <= size; to++)
            if (fits(part, name, from, to))
                return true;
    }
    return false;
}

/* Notes what is done with the word that has a place in it. Gives the variable that gets it. */
static void note_use(const char *text, const char *at, struct name_uses *uses,
                     char variable[NAME_MAX + 1])
{
    const char *word = at;
    while (word > text && !strchr(" \t\n;&|<>'", word[-1]))
        word--;
    const char *command = word;
    while (command > text && !strchr("\n;&|'", command[-1]))
        command--;
    command += strspn(command, " \t");
    const char *sign = word;
    while (sign > command && strchr(" \t", sign[-1]))
        sign--;
    const char *assignment = memmem(command, (size_t)(word - command), "=$(mktemp", 9);
    for (word = assignment ? assignment : word;
         assignment && word > text && strchr(IN_VARIABLE, word[-1]);)
        word--;
    size_t size = strspn(word, IN_VARIABLE);
    snprintf(variable, NAME_MAX + 1, "%.*s", word[size] == '=' ? (int)size : 0, word);
    if ((sign > command && sign[-1] == '>') || cx_starts_with(command, "tee "))
        uses->is_printed = true;
    else if (!variable[0] && !cx_starts_with(command, "rm ") && command[0] != '#')
        uses->is_read = true;
}

static void note_uses(const char *text, const char *place, struct name_uses *uses, int variables)
{
    char variable[NAME_MAX + 1];
    char name[NAME_MAX + 1];
    note_use(text, place, uses, variable);
    for (const char *at = text; variable[0] && variables > 0 && (at = strchr(at, '$')); at++)
        if (read_expansion(at, name) > at && strcmp(name, variable) == 0)
            note_uses(text, at, uses, variables - 1);
}

struct name_uses names_find_uses(const char *text, const char *name, const char *left_node)
{
    struct name_uses uses = {0};
    struct part part;
    const char *at = text;
    for (int i = 0; i < MAX_PARTS && next_part(text, &at, &part); i++)
        if (has_part(&part, name, left_node))
            note_uses(text, part.start, &uses, MAX_VARIABLES);
    return uses;
}
