/* A loop that counts its turns gives a stage another number if a rerun leaves out those that are
 * done, as one does that moves each input away. */
#include "resume/restore.h"

#include "base/text.h"
#include "core/shell/feedback.h"
#include "core/shell/locate.h"
#include "format/marks.h"

#include <string.h>

/* An argument that has a count, and that the interrupted program did not have; or NULL. */
static const char *find_new_count(const struct syntax *script, const struct cx_list *saved,
                                  const struct cx_list *words)
{
    bool is_argument = false;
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
        if (is_argument && fits && !cx_list_has(saved, word) && feedback_counts_turns(script, text))
            return word;
        is_argument |= strcmp(cx_path_name(word), cx_path_name(run_program(saved))) == 0;
    }
    return NULL;
}

void turns_check(const struct rerun *rerun, const struct cx_list *words)
{
    char stage[CX_OWNER_LIMIT + 1];
    rerun_owner_of(words, stage);
    for (size_t i = 0; i < rerun->programs.count; i++) {
        struct cx_list saved = {0};
        const struct note *note = &rerun->programs.items[i];
        bool is_its = note_is(note, "stage", stage) && !note_has(note, "old") &&
                      !note_has(note, "ran") && note_command(note, 0, &saved) &&
                      run_likeness(&saved, words, NULL) == LIKE_PROGRAM;
        const char *word = is_its ? find_new_count(&rerun->script, &saved, words) : NULL;
        cx_list_free(&saved);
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
