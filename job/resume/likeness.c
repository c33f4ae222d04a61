/* How much a command that is starting resembles one of which an earlier attempt has left a note. */
#include "resume/restore.h"

#include "core/shell/locate.h"
#include "node/launch.h"
#include "watch/watch.h"

#include <string.h>

static bool is_in_script(const struct syntax *script, const struct cx_list *words)
{
    return script && words->count > 0 &&
           locate_command(script, &(struct wanted){.words = words}) >= 0;
}

/* The script may have it only behind a wrapper, as in `timeout 1h ./simulate`. */
static bool has_command_in(const struct note *note, const struct syntax *script)
{
    bool has = false;
    struct cx_list words = {0};
    for (size_t i = 0; !has && note_command(note, i, &words); i++) {
        has = is_in_script(script, &words);
        cx_list_free(&words);
    }
    return has;
}

static enum likeness best_likeness(const struct note *note, const struct cx_list *words,
                                   const struct syntax *script)
{
    enum likeness best = LIKE_NOTHING;
    struct cx_list saved = {0};
    int located = 0;
    int apart = 0;
    /* A stage's program is not found in the script, and yet is none of its plain commands. */
    bool is_beside_stage = note_text(note, "stage")[0] && !note_has(note, "old") &&
                           !run_stage(words) && is_in_script(script, words);
    for (size_t i = 0; note_command(note, i, &saved); i++) {
        bool is_drivers = i == 0 && note_has(note, "driven") && !note_text(note, "srun")[0];
        bool is_wrapped =
            !is_in_script(script, &saved) && (is_beside_stage || has_command_in(note, script));
        enum likeness likeness =
            run_likeness(&saved, words, is_drivers || is_wrapped ? NULL : script);
        best = likeness > best ? likeness : best;
        located += is_in_script(script, &saved);
        apart += saved.count > 0 && run_are_in_a_row(script, &saved, words);
        cx_list_free(&saved);
    }
    /* Another line may have the same arguments and some more. */
    return best == LIKE_RUN && apart > 0 && apart == located ? LIKE_PROGRAM : best;
}

/* Whether the job had run these very words, and then gone on to the note's command. Both may come
 * from one line, as in a function or a loop, and one may have all the words of the other. */
static bool came_before(const struct rerun *rerun, const struct note *note,
                        const struct cx_list *words)
{
    struct cx_list saved = {0};
    struct cx_list fields = {0};
    int64_t own = text_hash_command(words->items);
    int64_t later = -1;
    bool is_own = false;
    for (size_t i = 0; note_command(note, i, &saved); i++) {
        /* The words of a #! line or a wrapper may be in front. */
        for (size_t k = 0; k < saved.count; k++) {
            if (strcmp(saved.items[k], words->items[0]) != 0)
                continue;
            later = text_hash_command(saved.items + k);
            is_own |= later == own;
        }
        cx_list_free(&saved);
    }
    bool has_run = false;
    bool did = false;
    if (later >= 0 && !is_own)
        first_pass_read(rerun, &fields);
    for (struct turn turn = {0}; !did && first_pass_next_turn(&fields, &turn);) {
        did = has_run && turn.command == later;
        has_run |= turn.command == own;
    }
    cx_list_free(&fields);
    return did;
}

enum likeness note_likeness(const struct note *note, const struct cx_list *words,
                            const char *source, const struct rerun *rerun)
{
    bool is_same_script = note_is(note, "source", cx_path_name(source));
    enum likeness likeness =
        best_likeness(note, words, is_same_script && !source[0] ? &rerun->script : NULL);
    if (likeness == LIKE_PROGRAM && is_same_script && source[0]) {
        struct syntax inner;
        struct cx_buffer text = {0};
        cx_file_read(source, CX_FILE_FOLLOW, CX_PARSED_SCRIPT_LIMIT, &text);
        syntax_parse(&inner, cx_buffer_text(&text));
        likeness = best_likeness(note, words, &inner);
        syntax_free(&inner);
        cx_buffer_free(&text);
    }
    return likeness == LIKE_RUN && came_before(rerun, note, words) ? LIKE_PROGRAM : likeness;
}
