/* A loop that counts its turns gives a stage another number if a rerun leaves out those that are
 * done, as one does that moves each input away. */
#include "resume/restore.h"

#include "base/text.h"
#include "core/shell/feedback.h"
#include "core/shell/locate.h"
#include "format/marks.h"

#include <string.h>

static bool was_given(const struct note *note, const char *word)
{
    bool was = false;
    struct cx_list words = {0};
    for (size_t i = 0; !was && note_command(note, i, &words); i++) {
        was = cx_list_has(&words, word);
        cx_list_free(&words);
    }
    return was;
}

static bool has_stage_line(const struct note *note)
{
    bool has = false;
    struct cx_list words = {0};
    for (size_t i = 0; !has && note_command(note, i, &words); i++) {
        has = run_stage(&words);
        cx_list_free(&words);
    }
    return has;
}

/* A word that has a count, and that the interrupted run did not have; or NULL. */
static const char *find_new_count(const struct syntax *script, const struct note *note,
                                  const struct cx_list *words)
{
    int index = locate_command(script, &(struct wanted){.words = words});
    const struct node *node = index < 0 ? NULL : &script->nodes[index];
    for (size_t i = 0, at = node ? syntax_skip_prefix(node) : 0;
         node && i < words->count && at < node->words.count; i++, at++) {
        const char *text = node->words.items[at];
        const char *word = words->items[i];
        if (strstr(text, ":+") || strchr(text, '@'))
            break; /* it may be any number of words */
        bool fits = strncmp(text, word, strcspn(text, (char[]){EXPANSION, '\0'})) == 0 &&
                    strpbrk(word, "0123456789");
        if (fits && !was_given(note, word) && feedback_counts_turns(script, text))
            return word;
    }
    return NULL;
}

void turns_check(const struct rerun *rerun, const struct cx_list *words)
{
    char stage[CX_OWNER_LIMIT + 1];
    rerun_owner_of(words, stage);
    for (size_t i = 0; i < rerun->programs.count; i++) {
        const struct note *note = &rerun->programs.items[i];
        bool is_its = note_is(note, "stage", stage) && !note_has(note, "old") &&
                      !note_has(note, "ran") && has_stage_line(note);
        const char *word = is_its ? find_new_count(&rerun->script, note, words) : NULL;
        if (word)
            cx_object(
                rerun->attempt_dir,
                "Stage %s would go on with `%.200s`, which it did not have when it was "
                "interrupted: the script counts the turns of a loop, and now leaves some out. "
                "Take the number from the input's name, or let the loop come to every stage. "
                "A finished one skips itself.",
                stage, word);
    }
}
