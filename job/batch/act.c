/* Carries out what core/batch_step.c has decided. */
#include "batch/attempt.h"

#include "base/duration.h"
#include "node/oom.h"
#include "node/say.h"
#include "os/report_files.h"
#include "save/signal.h"

#include <signal.h>

static void begin_save(struct attempt *attempt)
{
    struct save_notes *save = &attempt->save;
    save->oom_kills = cx_own_oom_kills();
    cx_json_put_number(attempt->end_note, "oom_kills_at_warning", save->oom_kills);
    save->progress = progress_measure(&attempt->directory, &attempt->globs);
    checkpoint_watch_begin(&save->watch, &attempt->directory);
    done_file_begin(&attempt->done);
    commands_note_held(attempt);
}

static void note_save_end(struct attempt *attempt)
{
    int64_t ended_at = attempt->batch.warning.ended_at;
    bool has_ended = ended_at > 0 && !attempt->batch.evidence.abandoned;
    attempt->save.ended_at = has_ended ? ended_at : cx_monotonic_ms();
}

static void act_on_warning(struct attempt *attempt, const struct actions *actions,
                           const struct observation *observed)
{
    unsigned acts = actions->acts;
    if (acts & ACT_HOLD) {
        unwarned_before_end(attempt, false);
        attempt->held = hold_begin(&attempt->hold, actions->fallback);
    }
    if (acts & ACT_PRESUME)
        hold_presume(&attempt->hold);
    if (acts & ACT_SIGNAL)
        save_by_signal(&attempt->hold);
    if (acts & ACT_WAKE_TASKS)
        controller_wake_tasks(&attempt->controller);
    if (acts & ACT_SAY_NOBODY)
        say_nobody(attempt);
    if (acts & ACT_SAY_WARNED)
        say_warned(attempt, &observed->reports);
    if (acts & ACT_SAY_GIVING_UP)
        cx_say("%s: ending this attempt, to go on from its checkpoints or stages.",
               attempt->batch.evidence.cause == CX_CAUSE_TIME_LIMIT ? "the time limit is near"
                                                                    : "a save was requested");
    if (acts & ACT_SAY_RUNNING_ON)
        cx_say("the time limit is near, and with no checkpoint or stage a requeue would only start "
               "over. The job runs until Slurm ends it.");
    if (acts & ACT_DISMISS_TASKS) {
        report_files_dismiss(attempt->directory.path);
        cx_mark_set(attempt->directory.path, CX_MARK_RELEASED);
    }
    if (acts & ACT_SAY_RELEASED) {
        cx_say("the warned program has finished, so the script goes on.");
        note_save_end(attempt);
        notes_put_warning(attempt, true);
    }
    if (acts & ACT_LET_GO)
        hold_let_go(&attempt->hold);
}

static void begin_teardown(struct attempt *attempt)
{
    struct save_notes *save = &attempt->save;
    bool had_term = attempt->children.broadcast && term_ends_job(attempt->batch.evidence.term);
    note_save_end(attempt);
    unwarned_before_end(attempt, true);
    cut_off_note(attempt);
    teardown_begin(&attempt->hold, had_term);
    checkpoint_watch_look(&save->watch, &attempt->directory, true);
    save->before_term = save->watch.changes;
}

static void act_on_end(struct attempt *attempt, const struct actions *actions)
{
    unsigned acts = actions->acts;
    if (acts & ACT_NOTE_TERM)
        teardown_note_term(&attempt->hold);
    if (acts & ACT_PASS_TERM)
        children_signal_child(&attempt->children, SIGTERM);
    if (acts & ACT_TEARDOWN)
        teardown_continue(&attempt->hold, &actions->urgency);
    if (acts & ACT_ASK_TASKS)
        leftovers_ask_tasks(attempt);
    if (acts & ACT_KILL_FEEDERS)
        leftovers_kill_feeders(attempt);
    if (acts & ACT_KILL)
        teardown_kill(&attempt->hold);
    if (acts & ACT_HASH)
        outputs_begin_hashing(attempt);
    if (acts & ACT_STOP_HASHING)
        children_dismiss(&attempt->children, HELPER_HASHER);
    if (acts & ACT_CONCLUDE)
        attempt_conclude(attempt);
    if (acts & ACT_SAY_AWAITING)
        cx_say("waiting for Slurm to carry out the preemption.");
    if (acts & ACT_SAY_FENCED)
        cx_say("attempt %d on %s ends here: a later attempt has taken over.",
               attempt->directory.attempt, attempt->directory.node);
}

void attempt_act(struct attempt *attempt, const struct actions *actions,
                 const struct observation *observed)
{
    if (actions->acts & ACT_BEGIN_SAVE)
        begin_save(attempt);
    if (actions->acts & ACT_BEGIN_TEARDOWN)
        begin_teardown(attempt);
    cx_marks_clear(attempt->directory.path, actions->clear_marks & ~(1 << CX_MARK_WAKE));
    cx_marks_set(attempt->directory.path, actions->set_marks);
    if (actions->acts & ACT_ASK)
        controller_ask(&attempt->controller);
    act_on_warning(attempt, actions, observed);
    act_on_end(attempt, actions);
    /* The tasks take this mark's going as an answer, so it goes last. */
    cx_marks_clear(attempt->directory.path, actions->clear_marks & 1 << CX_MARK_WAKE);
}
