/* Lines that run again may remove what their later turns had made, as `rm -r best; cp -r run best`
 * does, and be unable to make it again. What was there when the interrupted work began has to be
 * there when it goes on. A note taken.KEY says that a file has been kept for that alone. */
#include "resume/answers.h"

#include "base/number.h"
#include "base/text.h"
#include "format/marks.h"
#include "node/made.h"
#include "watch/watch.h"

#include <stdlib.h>
#include <string.h>

static bool is_of_turn(const struct turn *turn, int64_t written)
{
    return written + CX_TICK_NS / 2 > turn->when && written <= turn->after;
}

void taken_note(const struct cx_kept *kept)
{
    cx_carried_write(kept->dir, CX_CARRIED_TAKEN, kept->key, &(struct cx_buffer){0}, 0);
}

/* Those below `top`; or with a `turn`, those that it has written; or all. In the last case, one
 * that the script has made again is dropped. */
static void put_back(const struct rerun *rerun, const char *top, const struct turn *turn)
{
    struct cx_list keys = {0};
    cx_carried_list(rerun->dir, CX_CARRIED_TAKEN, &keys);
    for (size_t i = 0; i < keys.count; i++) {
        struct cx_kept kept;
        int64_t written = 0;
        bool is_kept = cx_kept_read(&kept, rerun->dir, keys.items[i], &written) == 0;
        if (is_kept && top && !cx_path_is_within(kept.file, top))
            continue;
        if (is_kept && turn && (!is_of_turn(turn, written) || !is_missing(kept.file)))
            continue;
        if (is_kept && !is_missing(kept.file))
            cx_kept_drop(&kept);
        else if (is_kept && cx_kept_put_back(&kept) < 0)
            cx_object(rerun->attempt_dir,
                      "What %s held, which is kept as %s, cannot be put back: %m.", kept.file,
                      kept.path);
        else if (is_kept)
            cx_file_date(kept.file, written);
        cx_carried_remove(rerun->dir, CX_CARRIED_TAKEN, keys.items[i]);
    }
    cx_list_free(&keys);
}

bool taken_put_back(const struct rerun *rerun, const char *path)
{
    if (path[0] && is_missing(path))
        put_back(rerun, path, NULL);
    return cx_file_exists(path);
}

/* Appends when each of the files was written in which programs keep their own states. */
static void list_states(const struct rerun *rerun, struct cx_list *times)
{
    struct cx_list names = {0};
    cx_made_list(".", rerun->journal.since, true, &names);
    for (size_t i = 0; i < names.count; i++)
        if (cx_is_named_as_state(cx_path_name(names.items[i])))
            cx_list_printf(times, "%lld", (long long)rerun_written_at(names.items[i]));
    cx_list_free(&names);
}

/* Goes on to the next command that has left one of those, before the last work. */
static bool next_keeper(const struct rerun *rerun, const struct cx_list *fields,
                        const struct cx_list *states, struct turn *turn)
{
    int64_t start = rerun_last_start(rerun) + CX_TICK_NS;
    while (states->count > 0 && first_pass_next_turn(fields, turn))
        for (size_t i = 0; i < states->count && turn->after <= start; i++)
            if (is_of_turn(turn, cx_number(states->items[i], INT64_MAX)))
                return true;
    return false;
}

/* The Nth; of those with this hash, unless that is negative. */
static bool find_keeper(const struct rerun *rerun, size_t number, int64_t hash, struct turn *turn)
{
    struct cx_list fields = {0};
    struct cx_list states = {0};
    bool is_found = false;
    first_pass_read(rerun, &fields);
    list_states(rerun, &states);
    for (*turn = (struct turn){0}; !is_found && next_keeper(rerun, &fields, &states, turn);)
        is_found = (hash < 0 || turn->command == hash) && number-- == 0;
    cx_list_free(&states);
    cx_list_free(&fields);
    return is_found;
}

bool taken_find_period(const struct rerun *rerun, size_t number, int64_t *from, int64_t *to)
{
    struct turn turn;
    bool is_found = find_keeper(rerun, number, -1, &turn);
    *from = turn.when - CX_TICK_NS / 2;
    *to = turn.after;
    return is_found;
}

void taken_begin(const struct rerun *rerun, const struct cx_list *words)
{
    struct turn turn;
    struct cx_list keys = {0};
    cx_carried_list(rerun->dir, CX_CARRIED_TAKEN, &keys);
    if (keys.count > 0 && rerun_is_repeating(rerun) &&
        find_keeper(rerun, 0, text_hash_command(words->items), &turn))
        put_back(rerun, NULL, &turn);
    cx_list_free(&keys);
}

/* The command that has removed these was not seen, as one below xargs is not. */
static void put_back_originals(const struct rerun *rerun)
{
    struct notes inputs;
    notes_read(&inputs, rerun->dir, CX_CARRIED_INPUT);
    for (size_t i = 0; i < inputs.count; i++) {
        const struct note *input = &inputs.items[i];
        const char *file = note_text(input, "file");
        if (input_is_removed_by_job(rerun, input) &&
            !cx_is_named_as_transient(cx_path_name(file)) &&
            !cx_carried_exists(rerun->dir, CX_CARRIED_KEPT_NOTE, input->name) &&
            rerun_is_of_finished_stage(rerun, note_number(input, "written")))
            inputs_make_again(rerun, input);
    }
    notes_free(&inputs);
}

void taken_settle(const struct rerun *rerun)
{
    if (!rerun_is_repeating(rerun) ||
        cx_carried_exists(rerun->dir, CX_CARRIED_JOB, CX_JOB_SIDE_BY_SIDE))
        return;
    put_back(rerun, NULL, NULL);
    /* Other tasks of an array may remove their files at any time. */
    if (!getenv("SLURM_ARRAY_TASK_ID") && !amended_has_any(rerun))
        put_back_originals(rerun);
}
