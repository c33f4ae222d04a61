#include "core/source.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

enum {
    LINE_SIZE = 1024,
    MAX_NAMES = 64,
    PASSES = 2, /* a function may stand above the variable that it uses */
};

/* Each writes to a path that stands on its line. */
static const char *const writes[] = {"*[\"'][wa][\"']*", "*[\"'][wa][bt+][\"']*",
                                     "*[\"']>*",         "*O_WRONLY*",
                                     "*O_CREAT*",        "*write[_.A-Z]*(*",
                                     "*[!.]write(*",     "write(*",
                                     "*CSV.write(*",     "*save*(*",
                                     "*dump(*",          "*.to_*(*",
                                     "*.touch(*",        "*sink(*",
                                     "*cat(*file*=*",    NULL};

/* Each writes to the path that follows. */
static const char *const copies[] = {"*copy*(*,", "*move(*,", "*rename(*,", "*replace(*,",
                                     "*>",        "*> ",      "*tee ",      NULL};

/* What these give is no path to write to. */
static const char *const reads[] = {"*read*(*", "*load*(*", "*open(*", "*list*(*",  "*glob(*",
                                    "*size*(*", "*stat(*",  "*walk(*", "*exists(*", NULL};

static const char *const endless[] = {"*while [Tt]rue*", "*while 1*",      "*while*(1)*",
                                      "*while*(TRUE)*",  "*while*(true)*", "*while not *",
                                      "*while :*",       "*for*(;;)*",     "*repeat {*",
                                      "*_forever(*",     "*.pause()*",     NULL};

static bool fits(const char *line, const char *const *patterns)
{
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, line, 0) == 0)
            return true;
    return false;
}

static bool is_of_name(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

static const char *find_word(const char *text, const char *from, const char *end, const char *word)
{
    size_t size = strlen(word);
    for (const char *at = from; size > 0 && (at = memmem(at, (size_t)(end - at), word, size)); at++)
        if ((at == text || !is_of_name(at[-1])) && (at + size == end || !is_of_name(at[size])))
            return at;
    return size > 0 ? NULL : from;
}

static bool has_name(const char *text, size_t size, const struct cx_list *names)
{
    for (size_t i = 0; i < names->count; i++)
        if (find_word(text, text, text + size, names->items[i]))
            return true;
    return false;
}

bool source_has_word(const struct cx_buffer *code, const char *word)
{
    return code->size > 0 && find_word(code->data, code->data, code->data + code->size, word);
}

bool source_is_named(const char *file)
{
    static const char *const patterns[] = {"*.py", "*.[Rr]", "*.jl", "*.pl", "*.js", "*.jar", NULL};
    return fits(file, patterns);
}

static bool copies_to(const char *line, const struct cx_list *names)
{
    for (const char *at = line; *(at += strcspn(at, ",> ")); at++) {
        char before[LINE_SIZE];
        snprintf(before, sizeof before, "%.*s", (int)(at + 1 - line), line);
        /* A shell's > has its path next to it, which a comparison has not. */
        bool is_call = *at == ',';
        bool is_expanded = at[1 + (at[1] == '"')] == '$';
        size_t size = is_call ? strlen(at) : 1 + strcspn(at + 1, " ");
        if ((is_call || is_expanded) && fits(before, copies) && has_name(at, size, names))
            return true;
    }
    return false;
}

/* After `x = NAME` or `x <- NAME`, x is one more name. */
static void follow_assignment(const char *line, struct cx_list *names)
{
    const char *sign = strstr(line, "<-") ? strstr(line, "<-") : strchr(line, '=');
    if (!sign || sign[1] == '=' || fits(sign, reads) || !has_name(sign, strlen(sign), names))
        return;
    const char *end = sign;
    const char *type = strstr(line, ": "); /* as in `x: str = NAME` */
    if (type && type < sign && !memchr(line, ' ', (size_t)(type - line)))
        end = type;
    while (end > line && end[-1] == ' ')
        end--;
    const char *start = end;
    while (start > line && is_of_name(start[-1]))
        start--;
    char name[LINE_SIZE];
    snprintf(name, sizeof name, "%.*s", (int)(end - start), start);
    if (name[0] && names->count < MAX_NAMES && !cx_list_has(names, name))
        cx_list_add(names, name);
}

static enum source_use use_of_text(const char *text, struct cx_list *names)
{
    enum source_use use = SOURCE_IGNORES;
    bool is_endless = false;
    for (size_t size = 0; *text; text += size + (text[size] != '\0')) {
        char line[LINE_SIZE];
        text += strspn(text, " \t");
        size = strcspn(text, "\n");
        snprintf(line, sizeof line, "%.*s", (int)size, text[0] == '#' ? "" : text);
        is_endless |= fits(line, endless);
        if (!has_name(line, strlen(line), names))
            continue;
        if (fits(line, writes) || copies_to(line, names))
            use = SOURCE_WRITES;
        else if (use == SOURCE_IGNORES)
            use = SOURCE_NAMES;
        follow_assignment(line, names);
    }
    return use == SOURCE_WRITES && is_endless ? SOURCE_NAMES : use;
}

enum source_use source_use_of(const struct cx_buffer *code, const struct cx_list *names)
{
    const char *text = cx_buffer_text(code);
    enum source_use use = SOURCE_IGNORES;
    struct cx_list known = {0};
    for (size_t i = 0; i < names->count; i++) {
        /* Nobody compiles a program that asks for such a variable only to watch it. */
        if (strlen(text) < code->size && names->items[i][0] && isupper(names->items[i][0]) &&
            source_has_word(code, names->items[i]))
            use = SOURCE_WRITES;
        cx_list_add(&known, names->items[i]);
    }
    for (int pass = 0; pass < PASSES && strlen(text) == code->size; pass++)
        use = use_of_text(text, &known);
    cx_list_free(&known);
    return use;
}
