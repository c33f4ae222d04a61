/* Interrupted work may go on with other arguments, but not with those that only a rerun's mistake
 * explains. */
#include "resume/restore.h"

#include "base/text.h"
#include "core/shell/feedback.h"
#include "core/shell/locate.h"
#include "format/marks.h"
#include "watch/watch.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* A loop that counts its turns comes to another number if it leaves out those that are done.
 * Returns such an argument; or NULL. */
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

static bool has_name(const struct cx_list *words, const char *name)
{
    for (size_t i = 1; i < words->count; i++)
        if (strcmp(cx_path_name(cx_word_path(words->items[i])), name) == 0)
            return true;
    return false;
}

/* As after `last=$(ls out* | tail -n 1)`; the argument may also be a copy. */
static bool is_given_own_output(const struct cx_list *saved, const struct cx_list *words,
                                char output[PATH_MAX])
{
    struct cx_list arguments = *words;
    for (; arguments.count > 0 &&
           strcmp(cx_path_name(arguments.items[0]), cx_path_name(run_program(saved))) != 0;
         arguments.count--)
        arguments.items++;
    return cx_fd_file(STDOUT_FILENO, output) && !(fcntl(STDOUT_FILENO, F_GETFL) & O_APPEND) &&
           has_name(&arguments, cx_path_name(output)) && !has_name(saved, cx_path_name(output));
}

/* Whether a command stands in a `for` loop whose turns differ, share a directory, and all run. */
static bool has_fixed_turns(const struct syntax *script, const struct cx_list *words)
{
    int index = locate_command(script, &(struct wanted){.words = words});
    int loop = index < 0 ? -1 : syntax_around(script, index, NODE_LOOP);
    static const char *const others[] = {"continue", "break", "[",     "[[",
                                         "test",     "cd",    "pushd", NULL};
    bool differs = false;
    for (int i = loop + 1; loop >= 0 && i < script->nodes[loop].end; i++) {
        const struct node *node = &script->nodes[i];
        if (node->role == ROLE_CONDITION || word_is_one_of(syntax_name(node), others))
            return false;
        for (size_t k = 0; k < node->words.count && i != index; k++)
            differs |= strchr(node->words.items[k], EXPANSION) != NULL;
        for (size_t k = 0; k < node->written.count; k++)
            differs |= strchr(node->written.items[k], EXPANSION) != NULL;
    }
    return differs;
}

/* Its words do not tell an earlier turn from the one that has saved. */
static bool is_earlier_turn(const struct rerun *rerun, const struct note *note,
                            const struct cx_list *words)
{
    struct cx_list fields = {0};
    first_pass_read(rerun, &fields);
    int turns = first_pass_count(&fields, text_hash_command(words->items), 0,
                                 note_number(note, "started") + CX_TICK_NS);
    cx_list_free(&fields);
    return turns > 1 && note_is(note, "save", CX_SAVE_OWN) && !note_text(note, "stage")[0] &&
           !run_stage(words) && has_fixed_turns(&rerun->script, words);
}

void arguments_object_to_turn(const struct rerun *rerun, const struct cx_list *words)
{
    struct cx_buffer command = {0};
    run_put(&command, words);
    cx_carried_object(
        rerun->dir, rerun->attempt_dir,
        "An earlier turn of `%.300s` runs again, and takes the state that a later one "
        "has saved in a file of its own. Make it a stage with a name for each turn: "
        "clustrix stage \"NAME-$i\" -- COMMAND. Remove that state, and retry with "
        "--fresh.",
        cx_buffer_text(&command));
    cx_buffer_free(&command);
}

static void check(const struct rerun *rerun, const struct note *note, const char *source,
                  const struct cx_list *words)
{
    char output[PATH_MAX];
    struct cx_list saved = {0};
    const char *stage = run_stage(words);
    note_command(note, 0, &saved);
    const char *count = stage && !source[0] && run_likeness(&saved, words, NULL) == LIKE_PROGRAM
                            ? find_new_count(&rerun->script, &saved, words)
                            : NULL;
    if (count)
        cx_object(rerun->attempt_dir,
                  "Stage %s would go on with `%.200s`, which it did not have when it was "
                  "interrupted: the script counts the turns of a loop, and now leaves some out. "
                  "Take the number from the input's name, or let the loop come to every stage. "
                  "A finished one skips itself.",
                  stage, count);
    else if (!source[0] && is_earlier_turn(rerun, note, words))
        arguments_object_to_turn(rerun, words);
    else if (is_given_own_output(&saved, words, output))
        cx_object(
            rerun->attempt_dir,
            "`%.200s` would now be given its own half-written output %.500s, or a copy of it, "
            "which a pattern has found. Name its inputs, or give its output a directory of its "
            "own.",
            run_program(&saved), output);
    cx_list_free(&saved);
}

void arguments_check(const struct rerun *rerun, const struct note *program, const char *source,
                     const struct cx_list *words)
{
    char stage[CX_OWNER_LIMIT + 1];
    rerun_owner_of(words, stage);
    for (size_t i = 0; i < rerun->programs.count; i++) {
        const struct note *note = &rerun->programs.items[i];
        bool is_its = run_stage(words) ? note_is(note, "stage", stage) : note == program;
        if (is_its && !note_has(note, "old") && !note_has(note, "ran"))
            check(rerun, note, source, words);
    }
}
