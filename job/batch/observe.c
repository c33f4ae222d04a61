/* Gathers what core/batch_step.c has asked to see. */
#include "batch/attempt.h"

#include "base/duration.h"
#include "node/oom.h"
#include "os/report_files.h"

#include <string.h>

enum {
    PRUNE_MS = 30000
};

static struct events await_events(struct attempt *attempt, int64_t wait_ms)
{
    struct controller *controller = &attempt->controller;
    struct schedule schedule = batch_schedule(&attempt->batch, &controller->questions.view);
    if (term_ends_job(attempt->batch.evidence.term))
        schedule = schedule_make(NEVER, 0, NEVER); /* the limit no longer matters */
    int64_t until_due =
        earlier(controller_next_update(controller, &schedule), attempt->cut_off.wake_at) -
        cx_monotonic_ms();
    until_due = earlier(until_due, marks_next_look(attempt) - cx_monotonic_ms());
    struct events events = children_wait(&attempt->children, earlier(wait_ms, until_due));
    if (events.suspended)
        controller->questions.suspended_at = cx_monotonic_ms();
    if (events.resumed)
        questions_resume(&controller->questions, cx_monotonic_ms());
    if (events.woken)
        questions_urge(&controller->questions, cx_monotonic_ms());
    controller_update(controller, &schedule);
    return events;
}

static void prune_now_and_then(struct attempt *attempt, int64_t now)
{
    if (attempt->prune_at == 0 && attempt->directory.attempt == 0) {
        attempt->prune_at = now + PRUNE_MS;
        attempt->pruned = attempt->unwarned.changed;
    }
    if (now < attempt->prune_at || attempt->batch.phase > BATCH_RELEASED)
        return;
    bool has_changed = cx_time_is_before(attempt->pruned, attempt->unwarned.changed) ||
                       attempt->hold.stage != HOLD_NONE;
    if (has_changed && !attempt->children.helpers[HELPER_PRUNER]) {
        attempt->pruned = attempt->unwarned.changed;
        checkpoints_prune(&attempt->directory, &attempt->children, false);
    }
    attempt->prune_at = now + PRUNE_MS;
}

static int look_at_plan(struct attempt *attempt, const struct actions *last, struct plan *plan)
{
    *plan = attempt->held;
    if (attempt->batch.phase == BATCH_HOLDING)
        return 0;
    return hold_survey(&attempt->hold, last->fallback, plan);
}

static int look_at_parts(struct attempt *attempt, struct observation *observed)
{
    struct hold *hold = &attempt->hold;
    int followers = hold_count(hold, DUTY_FOLLOW);
    /* Only where the programs below the trap can speak for the save. */
    hold->trap_requeues = attempt->script.requeues && attempt->children.broadcast &&
                          followers + tally_warned(&observed->reports.tally) > 0;
    observed->forwards = hold_count(hold, DUTY_TRAP) > 0 &&
                         (followers > 0 || cx_marked(observed->marks, CX_MARK_STEPS));
    return hold_tally(hold, &observed->local);
}

static int look_at_reports(struct attempt *attempt, struct observation *observed)
{
    struct cx_list sruns = {0};
    int result = 0;
    /* In this order, so that an srun vouches only for reports that were there to be seen. */
    observed->sruns_vouch = hold_sruns(&attempt->hold, &sruns);
    observed->sruns_are_over = sruns.count > 0 && !hold_has_running_srun(&attempt->hold);
    if (sruns.count > 0 || observed->marks < 0 || cx_marked(observed->marks, CX_MARK_TASKS))
        result = report_files_count(attempt->directory.path, &sruns, &observed->reports);
    struct reports *reports = &observed->reports;
    bool is_one_program =
        reports->tally.programs == 1 && reports->program == hold_program(&attempt->hold);
    if (is_one_program && hold_sruns_are_joined(&attempt->hold))
        observed->reports.tally.programs = 0;
    if (reports->passed_over > 0 && hold_sruns_are_joined(&attempt->hold))
        reports->tally.traits |= TRAIT_ABSENT;
    if (observed->reports.failed[0])
        memcpy(attempt->failed_srun, observed->reports.failed, SRUN_NAME_SIZE);
    cx_list_free(&sruns);
    return result;
}

/* After the parts, so that it has all that they did before they ended. */
static void look_at_claims(struct attempt *attempt, struct observation *observed)
{
    struct claims *claims = &observed->claims;
    struct save_notes *save = &attempt->save;
    claims->done = done_file_count(&attempt->done);
    save->done = claims->done;
    if (claims->done == 0)
        return;
    checkpoint_watch_look(&save->watch, &attempt->directory, true);
    struct progress progress = progress_measure(&attempt->directory, &attempt->globs);
    claims->saved =
        save->watch.changes.last_at > 0 || strcmp(progress.text, save->progress.text) != 0;
    claims->declared = attempt->globs.count > 0;
    claims->files = attempt->hold.new_files;
}

static void look_at_files(struct attempt *attempt, const struct observation *observed)
{
    struct cx_list outputs = {0};
    int ranks = tally_warned(&observed->local) - observed->local.traps +
                tally_warned(&observed->reports.tally);
    outputs_list_paths(attempt, &outputs);
    hold_search_files(&attempt->hold, attempt->directory.path, ranks, &outputs);
    cx_list_free(&outputs);
}

/* One that has ended since the marks were read may have left a failure. */
static int look_at_leftovers(struct attempt *attempt, struct observation *observed)
{
    int result = leftovers_look(attempt, observed);
    children_reap(&attempt->children);
    observed->marks = cx_marks_read(attempt->directory.path);
    return result;
}

static void look_at_end(struct attempt *attempt, struct observation *observed)
{
    struct save_notes *save = &attempt->save;
    if (cx_marked(observed->marks, CX_MARK_CLOSED)) {
        observed->end.before_term = save->before_term;
        save->changed_after_term |= checkpoint_watch_look(&save->watch, &attempt->directory, true);
        observed->end.changed_after_term = save->changed_after_term;
    }
    if (attempt->batch.evidence.traits & TRAIT_YOUNG && attempt->is_rerun)
        observed->end.fewer_entries = checkpoint_count_if_fewer(&attempt->directory);
    if (attempt->batch.warning.began_at > 0)
        observed->end.oom_in_save = cx_own_oom_kills() > save->oom_kills;
    observed->end.step_failed = cx_marked(observed->marks, CX_MARK_FAILURES);
    observed->end.done_missing = attempt->directory.spec.done && !done_file_exists(&attempt->done);
    observed->end.successor = attempt->left == LEFT_SUCCESSOR ? attempt->earlier_successor
                                                              : cx_marks_successor(observed->marks);
    bool has_finished = observed->status == 0 && !cx_marks_interrupted(observed->marks) &&
                        attempt->batch.evidence.term == TERM_NONE && !observed->end.done_missing &&
                        observed->end.successor == CX_SUCCESSOR_NONE &&
                        attempt->batch.evidence.work == WORK_SOUND &&
                        !cx_marked(observed->marks, CX_MARK_LOST_HOST) &&
                        !cx_marked(observed->marks, CX_MARK_STEP_REFUSED);
    if (attempt->is_rerun && has_finished) {
        rerun_conclude(attempt, true);
        observed->marks = cx_marks_read(attempt->directory.path);
    }
}

static void look(struct attempt *attempt, const struct actions *last, struct observation *observed)
{
    unsigned looks = last->looks;
    observed->seen = looks;
    if (looks & LOOK_PLAN && look_at_plan(attempt, last, &observed->plan) < 0)
        observed->seen &= ~(unsigned)LOOK_PLAN;
    if (looks & LOOK_REPORTS && look_at_reports(attempt, observed) < 0)
        observed->seen &= ~(unsigned)LOOK_REPORTS;
    if (looks & LOOK_PARTS && look_at_parts(attempt, observed) < 0)
        observed->seen &= ~(unsigned)LOOK_PARTS;
    if (looks & LOOK_FILES)
        look_at_files(attempt, observed);
    if (looks & LOOK_CLAIMS)
        look_at_claims(attempt, observed);
    if (looks & LOOK_CHANGES)
        checkpoint_watch_look(&attempt->save.watch, &attempt->directory, false);
    observed->changes = attempt->save.watch.changes;
    if (looks & LOOK_PROGRESS)
        observed->has_progress = progress_measure(&attempt->directory, &attempt->globs).any;
    if (looks & LOOK_LEFTOVERS && look_at_leftovers(attempt, observed) < 0)
        observed->seen &= ~(unsigned)LOOK_LEFTOVERS;
    if (looks & LOOK_WORK && marks_exits_are_due(attempt, observed->now))
        observed->work = work_review(attempt, observed->marks);
    else
        observed->seen &= ~(unsigned)LOOK_WORK;
    if (looks & LOOK_STALL)
        observed->stalled = stall_look(attempt);
    if (looks & LOOK_END)
        look_at_end(attempt, observed);
}

struct observation attempt_observe(struct attempt *attempt, const struct actions *last)
{
    struct events events = await_events(attempt, last->wait_ms);
    const struct controller_view *slurm = &attempt->controller.questions.view;
    int64_t now = cx_monotonic_ms();
    int marks = marks_look(attempt, now, last->is_idle && !events.any);
    /* The cache's word may be a second old, and an attempt that has been replaced must not end. */
    bool is_fenced =
        attempt->marks.cache.page->fenced ||
        (attempt->children.status >= 0 && cx_attempt_dir_is_fenced(&attempt->directory));
    struct observation observed = {
        .now = now,
        .term = events.term,
        .request = events.request,
        .fenced = slurm->answer.superseded || is_fenced,
        .status = attempt->children.status,
        .marks = marks,
        .slurm = *slurm,
        .outputs = outputs_look(attempt),
    };
    prune_now_and_then(attempt, observed.now);
    if (observed.fenced) {
        cx_list_free(&attempt->cut_off.notes); /* they stand */
        attempt->cut_off.wake_at = NEVER;
    } else {
        unwarned_look(attempt, observed.now);
        cut_off_look(attempt, observed.now);
    }
    look(attempt, last, &observed);
    return observed;
}
