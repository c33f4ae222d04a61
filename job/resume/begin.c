/* A shell of a later attempt is about to run a command: the checks, in their order. */
#include "resume/begin.h"

#include "base/duration.h"
#include "format/lent.h"
#include "format/stage.h"
#include "node/watch.h"

#include <stdlib.h>
#include <string.h>

enum {
    STAGGER_MS = 50
};

static bool is_unfinished_stage(const struct rerun *rerun, const struct cx_list *words)
{
    char stage[CX_OWNER_LIMIT + 1];
    rerun_owner_of(words, stage);
    return run_stage(words) && cx_stage_state(rerun->dir, stage) == CX_STAGE_UNFINISHED &&
           rerun_stage_began(rerun, stage) > 0;
}

/* The kernel may report two openings of the checkpoint as one if they come at the same instant. */
static void stagger(const struct rerun *rerun, const struct note *program)
{
    int turn = 0;
    for (const struct note *at = rerun->programs.items; at < program; at++)
        turn += rerun_may_be_saver(rerun, at) && !note_text(at, "stage")[0] &&
                !note_is(at, "task", "0");
    cx_sleep_ms((int64_t)STAGGER_MS * turn);
}

/* The files that a command has written by itself, if it is an interrupted one. */
static void begin_work(const struct start *start, const struct note *program, bool is_interrupted,
                       bool is_open_stage, bool is_last_command)
{
    const struct rerun *rerun = start->rerun;
    const struct cx_list *words = start->words;
    bool is_restaged = program && run_stage(words) && !note_text(program, "stage")[0];
    if (program && !is_restaged && !note_has(program, "feeds") && !note_has(program, "old") &&
        rerun_resumes(rerun, program) && rerun_finish_of(rerun, program) < 0)
        put_back_files(rerun, program);
    own_files_begin(start, program);
    if (program && !is_restaged && rerun_resumes(rerun, program) &&
        rerun_finish_of(rerun, program) < 0)
        local_files_check_places(start, program);
    bool resumes = is_interrupted ? rerun_resumes(rerun, program)
                                  : is_open_stage && rerun_owners_save(rerun, words, NULL) >= 0;
    if (resumes)
        own_files_begin_unnoted(start);
    if (resumes || is_open_stage || is_last_command)
        reopened_begin(rerun, start->pid, start->path, words);
    if (is_interrupted || is_open_stage)
        finished_ranks_begin(start, resumes);
    gromacs_check(rerun, words, program);
    if (is_interrupted && start->has_checkpoint)
        stagger(rerun, program);
}

int begin_command(struct rerun *rerun, pid_t pid, const char *path, const char *source,
                  const struct cx_list *words)
{
    struct start start = {
        .rerun = rerun, .pid = pid, .path = path, .source = source, .words = words};
    struct note *program = NULL;
    for (size_t i = 0; i < rerun->programs.count; i++)
        if (start_is_run_of(&start, &rerun->programs.items[i]))
            program = &rerun->programs.items[i];
    start.is_saved = program;
    start.has_checkpoint = program && rerun_may_be_saver(rerun, program);
    for (size_t i = 0; i < rerun->programs.count && !start.is_saved; i++)
        start.is_saved =
            note_has(&rerun->programs.items[i], "more") &&
            note_likeness(&rerun->programs.items[i], words, source, rerun) != LIKE_NOTHING;
    if (program)
        await_end(rerun, pid); /* its tasks may leave files to settle */
    await_note_command(rerun, words);
    bool is_interrupted = program && !note_has(program, "ran");
    bool is_open_stage = is_unfinished_stage(rerun, words);
    if (is_open_stage) {
        cx_lent_return_all(rerun->dir, rerun->attempt_dir, CX_RETURN_LATER);
        restarted_check_loop(rerun, words);
    }
    int lock = await_lock(rerun);
    second_answers_settle(rerun, run_stage(words) || is_interrupted);
    first_answers_settle(rerun, words, run_stage(words) || is_interrupted);
    cx_fd_close(lock);
    if (run_stage(words) || is_interrupted) {
        arguments_check(rerun, program, source, words);
        numbered_check_work(rerun, program, words);
    }
    numbered_check_mkdir(rerun, words);
    enum part_fate part =
        start.is_saved || run_stage(words) ? PART_NONE : parts_begin(rerun, source, words);
    if (part != PART_NONE)
        return part == PART_LEFT_OUT ? CX_RESTORE_DONE : 0;
    if (!program && (transfers_is_done(rerun, words) || made_is_done(rerun, words) ||
                     backups_is_done(rerun, words)))
        return CX_RESTORE_DONE;
    if (is_interrupted || is_open_stage)
        outdated_move(rerun);
    if (run_stage(words))
        inputs_bring_back(rerun, words);
    else if (!program)
        beside_check(rerun, words);
    lock = await_lock(rerun);
    if (is_open_stage || (is_interrupted && !run_stage(words)))
        taken_settle(rerun);
    beside_settle(rerun, words);
    if (run_stage(words) || is_interrupted)
        appends_settle(rerun, words);
    else
        appends_settle_named(rerun, words);
    if (program && note_text(program, "stage")[0] && !run_stage(words) &&
        !cx_leads_to_shell(path, words->items))
        appends_settle_in_stage(rerun, words);
    skipping_begin(rerun, words);
    cx_fd_close(lock);
    if (!run_stage(words) && program && !note_text(program, "stage")[0])
        used_end_stretch(rerun);
    bool is_last_command = !run_stage(words) && !is_interrupted && unended_begin(rerun, pid, words);
    if (run_stage(words) || is_interrupted)
        inputs_check(rerun, path, source, words);
    else if (is_last_command)
        inputs_check_last(rerun, path, words);
    else
        inputs_begin(rerun, pid, path, words);
    if (!run_stage(words) && !program &&
        (used_is_done(rerun, words) || removed_is_done(rerun, words) ||
         transfers_has_copied_tree(rerun, path, words)))
        return CX_RESTORE_DONE;
    if (!start.is_saved) {
        other_ways_begin(rerun, pid, path, words);
        amended_begin(rerun, path, words);
    }
    taken_begin(rerun, words);
    begin_tool(rerun, path, words);
    if (cx_is_appending_tee(words->items))
        outputs_open_teed(&start);
    start.is_diverted = !start.is_saved && diverted_takes(rerun, words);
    if (strcmp(cx_path_name(words->items[0]), "tee") == 0)
        outputs_begin_tee(&start);
    outputs_begin(&start);
    half_done_begin(rerun, pid, source, words);
    begin_work(&start, program, is_interrupted, is_open_stage, is_last_command);
    return start.is_diverted ? CX_RESTORE_DIVERT : 0;
}
