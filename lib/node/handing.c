#include "node/handing.h"

#include "base/file.h"
#include "base/text.h"

#include <ctype.h>

#define VARIABLE "CLUSTRIX_RESUME"
#define IF_SET "${" VARIABLE ":+"

/* With a suffix such as .tmp it is a draft, which the script may go on to commit. */
static bool has_path(const char *text, const char *path)
{
    if (!path[0] || !cx_starts_with(text, path))
        return false;
    const char *after = text + strlen(path);
    return !isdigit((unsigned char)after[0]) &&
           !(after[0] == '.' && isalpha((unsigned char)after[1]));
}

static bool mentions(const char *word, const char *path)
{
    for (; *word; word++)
        if (has_path(word, path))
            return true;
    return false;
}

void cx_handing_exchange(const struct cx_handing *handing, const char *word, struct cx_buffer *out)
{
    cx_buffer_puts(out, "");
    while (*word) {
        if (has_path(word, handing->resume)) {
            cx_buffer_puts(out, handing->own_resume);
            word += strlen(handing->resume);
        } else if (has_path(word, handing->checkpoint)) {
            cx_buffer_puts(out, handing->own_checkpoint);
            word += strlen(handing->checkpoint);
        } else {
            cx_buffer_add(out, word++, 1);
        }
    }
}

/* The length of the variable at `text` in a form that gives "" when it is not set; or 0. */
static size_t plain_use(const char *text)
{
    static const char *const forms[] = {("${" VARIABLE "}"), ("${" VARIABLE ":-}"),
                                        ("${" VARIABLE "-}"), ("$" VARIABLE)};
    for (size_t i = 0; i < CX_COUNT(forms); i++)
        if (cx_starts_with(text, forms[i]))
            return strlen(forms[i]);
    return 0;
}

/* Appends the words of ${CLUSTRIX_RESUME:+WORDS}, given what follows the plus. Returns its end. */
static const char *expand_if_set(const char *text, const char *resume, struct cx_list *words)
{
    struct cx_buffer word = {0};
    for (;;) {
        size_t size = plain_use(text);
        if (size > 0)
            cx_buffer_puts(&word, resume);
        else if (!strchr("\"'} \t\n\\", *text))
            cx_buffer_add(&word, text, 1);
        else if (strchr("} \t\n", *text) && word.size > 0)
            cx_list_adopt(words, cx_buffer_take(&word));
        if (*text == '}' || !*text)
            break;
        text += size > 0 ? size : 1;
    }
    cx_buffer_free(&word);
    return text;
}

/* How many words at the start of `given` come from such a form; the longest counts. */
static size_t count_conditional(const struct cx_handing *handing, char *const *given)
{
    size_t most = 0;
    for (const char *at = handing->script; (at = strstr(at, IF_SET));) {
        struct cx_list words = {0};
        size_t same = 0;
        bool has_resume = false;
        at = expand_if_set(at + strlen(IF_SET), handing->resume, &words);
        for (; same < words.count && given[same] && strcmp(given[same], words.items[same]) == 0;
             same++)
            has_resume |= mentions(given[same], handing->resume);
        if (same == words.count && has_resume && same > most)
            most = same;
        cx_list_free(&words);
    }
    return most;
}

static bool is_comment_or_quoted(const char *script, const char *at)
{
    const char *line = at;
    int quotes = 0;
    for (; line > script && line[-1] != '\n'; line--)
        quotes += line[-1] == '\'';
    return quotes % 2 == 1 || line[strspn(line, " \t")] == '#';
}

enum use {
    USE_QUOTED = 1 << 0,
    USE_BARE = 1 << 1,     /* an empty value leaves no word */
    USE_DECIDING = 1 << 2, /* the script tests it, or has a default for it */
};

/* Whether the command that `word` is in is a test. */
static bool is_tested(const char *script, const char *word)
{
    static const char *const tests[] = {"[ ", "case ", "test "};
    const char *start = word;
    while (start > script && !strchr("\n;&|", start[-1]))
        start--;
    for (size_t i = 0; i < CX_COUNT(tests); i++) {
        const char *test = strstr(start, tests[i]);
        const char *stage = strstr(start, " stage ");
        if (test && test < word && !(stage && stage < test))
            return true;
    }
    return false;
}

static unsigned use_at(const char *script, const char *at)
{
    const char *start = at - (at > script && at[-1] == '{');
    start -= start > script && start[-1] == '$';
    const char *word = start - (start > script && start[-1] == '"');
    size_t size = plain_use(start);
    if (size == 0 || is_tested(script, word))
        return USE_DECIDING;
    return word < start || start[size] == '"' ? USE_QUOTED : USE_BARE;
}

static unsigned find_uses(const char *script)
{
    unsigned uses = 0;
    for (const char *at = script; (at = strstr(at, VARIABLE)); at++) {
        bool is_conditional = at >= script + 2 && cx_starts_with(at - 2, IF_SET);
        if (is_comment_or_quoted(script, at))
            continue;
        if (!is_conditional) {
            uses |= use_at(script, at);
            continue;
        }
        struct cx_list words = {0};
        at = expand_if_set(at - 2 + strlen(IF_SET), "", &words) - 1;
        cx_list_free(&words);
    }
    return uses;
}

/* Whether a place in the script is in a stage of this program. */
static bool is_in_stage_of(const char *script, const char *at, const char *program)
{
    const char *start = at;
    while (start > script && (start[-1] != '\n' || (start > script + 1 && start[-2] == '\\')))
        start--;
    const char *stage = memmem(start, (size_t)(at - start), " stage ", strlen(" stage "));
    const char *name = cx_path_name(program);
    return stage && memmem(stage, (size_t)(at - stage), name, strlen(name));
}

/* As by ${#CLUSTRIX_RESUME} or ${CLUSTRIX_RESUME:+--continue}, which leave no path to go by. */
static bool is_told_without_path(const struct cx_handing *handing, char *const *given)
{
    const char *script = handing->script;
    bool is_told = false;
    for (const char *at = script; !is_told && (at = strstr(at, VARIABLE)); at++) {
        if (at < script + 2 || is_comment_or_quoted(script, at) ||
            !is_in_stage_of(script, at, given[0]))
            continue;
        struct cx_list words = {0};
        bool has_path = false;
        if (cx_starts_with(at - 2, IF_SET))
            at = expand_if_set(at - 2 + strlen(IF_SET), handing->resume, &words) - 1;
        else
            is_told = at[-1] == '#';
        for (size_t i = 0; i < words.count; i++)
            has_path |= mentions(words.items[i], handing->resume);
        for (char *const *word = given; *word && words.count > 0 && !has_path; word++)
            is_told |= strstr(*word, words.items[0]) != NULL;
        cx_list_free(&words);
    }
    return is_told;
}

bool cx_handing_is_needed(const struct cx_handing *handing, char *const *given)
{
    for (; *given; given++)
        if (strstr(*given, handing->checkpoint))
            return true;
    for (const char *at = handing->script; (at = strstr(at, VARIABLE)); at++)
        if (!is_comment_or_quoted(handing->script, at))
            return true;
    return false;
}

int cx_handing_command(const struct cx_handing *handing, char *const *given, struct cx_list *words)
{
    bool takes_away = handing->resume[0] && !handing->own_resume[0];
    unsigned uses = takes_away ? find_uses(handing->script) : 0;
    if (takes_away && is_told_without_path(handing, given))
        return -1;
    while (*given) {
        size_t conditional = takes_away ? count_conditional(handing, given) : 0;
        if (conditional > 0) {
            given += conditional;
            continue;
        }
        struct cx_buffer word = {0};
        bool has_resume = takes_away && mentions(*given, handing->resume);
        if (has_resume && uses != USE_QUOTED && uses != USE_BARE)
            return -1;
        cx_handing_exchange(handing, *given++, &word);
        if (word.size > 0 || !has_resume || uses == USE_QUOTED)
            cx_list_add(words, cx_buffer_text(&word));
        words->failed |= word.failed;
        cx_buffer_free(&word);
    }
    return 0;
}
