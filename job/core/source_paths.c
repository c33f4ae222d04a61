/* Whether a program's code writes to some paths. */
#include "core/source.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum {
    PASSES = 2 /* a function may stand above the variable that it uses */
};

static const char *const writes[] = {"*[\"'][wa][\"']*", "*[\"'][wa][bt+][\"']*",
                                     "*[\"']>*",         "*O_WRONLY*",
                                     "*O_CREAT*",        "*write[_.A-Z]*(*",
                                     "*[!.]write(*",     "write(*",
                                     "*CSV.write(*",     "*save*(*",
                                     "*dump(*",          "*.to_*(*",
                                     "*.touch(*",        "*sink(*",
                                     "*cat(*file*=*",    NULL};

static const char *const endless[] = {"*while [Tt]rue*", "*while 1*",      "*while*(1)*",
                                      "*while*(TRUE)*",  "*while*(true)*", "*while not *",
                                      "*while :*",       "*for*(;;)*",     "*repeat {*",
                                      "*_forever(*",     "*.pause()*",     NULL};

static const char *const ways_out[] = {"*break*", "*return*", "*exit*", NULL};

bool source_line_writes(const char *line)
{
    return source_line_fits(line, writes);
}

/* As `copy(a, NAME)`, `cp a NAME` and `>$NAME` do. */
static bool copies_to(const char *line, const struct cx_list *names)
{
    static const char *const calls[] = {"*copy*(*,", "*move(*,", "*rename(*,", "*replace(*,", NULL};
    static const char *const commands[] = {"cp *", "mv *", "rsync *", NULL};
    static const char *const redirections[] = {"*>", "*> ", "*tee ", NULL};
    for (const char *at = line; *(at += strcspn(at, ",> ")); at++) {
        char before[SOURCE_LINE_SIZE];
        const char *word = at + 1;
        size_t size = strcspn(word, " ");
        snprintf(before, sizeof before, "%.*s", (int)(word - line), line);
        /* A comparison has no $ after its >. */
        bool is_target = word[size] ? false : source_line_fits(before, commands);
        is_target |= word[word[0] == '"'] == '$' && source_line_fits(before, redirections);
        if (source_line_fits(before, calls))
            size = strlen(word);
        else if (!is_target)
            continue;
        if (source_has_any(word, size, names))
            return true;
    }
    return false;
}

static enum source_use use_of_text(const char *text, struct cx_list *names)
{
    enum source_use use = SOURCE_IGNORES;
    char line[SOURCE_LINE_SIZE];
    int loop = -1; /* the indentation of a loop that has shown no way out so far */
    bool is_endless = false;
    for (int indent = 0; source_next_line(&text, line, &indent);) {
        if (line[0] && indent <= loop) {
            is_endless = true;
            loop = -1;
        }
        if (loop < 0 && source_line_fits(line, endless))
            loop = indent;
        if (source_line_fits(line, ways_out))
            loop = -1;
        if (!source_has_any(line, strlen(line), names))
            continue;
        source_follow(line, names, names);
        if (source_line_writes(line) || copies_to(line, names))
            use = SOURCE_WRITES;
        else if (use == SOURCE_IGNORES)
            use = SOURCE_NAMES;
    }
    return use == SOURCE_WRITES && (is_endless || loop >= 0) ? SOURCE_NAMES : use;
}

/* One that asks for such a variable was written for the job, and hardly just to watch it. */
static enum source_use use_of_binary(const struct cx_buffer *code, const struct cx_list *names)
{
    enum source_use use = SOURCE_IGNORES;
    for (size_t i = 0; i < names->count && use != SOURCE_WRITES; i++) {
        const char *name = names->items[i];
        if (source_has_word(code->data, code->size, name))
            use = isupper((unsigned char)name[0]) && !strchr(name, '/') ? SOURCE_WRITES
                                                                        : SOURCE_NAMES;
    }
    return use;
}

enum source_use source_use_of(const struct cx_buffer *code, const struct cx_list *names)
{
    enum source_use use = SOURCE_IGNORES;
    struct cx_list known = {0};
    if (source_is_compiled(code))
        return use_of_binary(code, names);
    for (size_t i = 0; i < names->count; i++)
        cx_list_add(&known, names->items[i]);
    for (int pass = 0; pass < PASSES; pass++)
        use = use_of_text(cx_buffer_text(code), &known);
    cx_list_free(&known);
    return use;
}
