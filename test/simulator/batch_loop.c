/* The batch shepherd's loop, as batch/observe.c and batch/act.c run it. */
#include "world.h"

#include <signal.h>
#include <stdio.h>

enum {
    WAKE_MS = 40,
    HASH_MS = 200,
};

/* Stands for all that a listing of the reports depends on; never 0. */
static int64_t key_of_reports(const struct world *world)
{
    int64_t key = 4 + 2 * world->rank_failed + world->srun.is_member;
    for (int i = 0; i < world->tasks; i++) {
        const struct rank *rank = &world->ranks[i];
        key = (key * 2 + rank->has_report) * PART_STATES + rank->report.part;
        key = key * REST_STATES + rank->report.rest;
    }
    return key;
}

static struct reports count_reports(const struct world *world)
{
    struct cx_list names = {0};
    struct cx_list sruns = {0};
    for (int i = 0; i < world->tasks; i++) {
        struct cx_buffer name = {0};
        if (!world->ranks[i].has_report)
            continue;
        report_format(&world->ranks[i].report, &name);
        cx_list_adopt(&names, cx_buffer_take(&name));
    }
    if (world->rank_failed)
        cx_list_printf(&names, "%s" CX_FAILED_RANK_SUFFIX, world->ranks[0].report.srun);
    if (world->srun.is_member)
        cx_list_add(&sruns, world->ranks[0].report.srun);
    struct reports reports = reports_count(&names, &sruns);
    cx_list_free(&names);
    cx_list_free(&sruns);
    return reports;
}

static bool look_at_reports(struct world *world, struct observation *observed)
{
    const struct runner *srun = &world->srun;
    observed->sruns_vouch = srun->is_member && srun->status == 0 && !srun->told;
    if (!srun->is_member && observed->marks >= 0 && !cx_marked(observed->marks, CX_MARK_TASKS))
        return true;
    if (world->now < world->reports_fail_until) {
        observed->reports.short_of = srun->is_member;
        return false;
    }
    if (world->reports_key != key_of_reports(world)) {
        world->reports_key = key_of_reports(world);
        world->reports = count_reports(world);
    }
    observed->reports = world->reports;
    return true;
}

static bool look_at_checkpoint(struct world *world)
{
    bool has_changed = world->fingerprint != world->truth.written_at;
    world->fingerprint = world->truth.written_at;
    world->changes.looked_at = world->now;
    if (has_changed)
        world->changes.last_at = world->now;
    if (has_changed && world->changes.first_at == 0)
        world->changes.first_at = world->now;
    return has_changed;
}

/* inotify counts only the creations on its own node. */
static struct claims look_at_claims(struct world *world)
{
    int done = world->done_here > 0 ? world->done_here : world->done_is_new;
    look_at_checkpoint(world);
    return (struct claims){.done = done,
                           .saved = done > 0 && world->changes.last_at > 0,
                           .files = world->last.looks & LOOK_FILES ? FILES_SEARCHED : 0};
}

static bool look_at_leftovers(const struct world *world, enum leftovers *leftovers)
{
    bool any = world->srun.alive || !workers_are_gone(&world->site);
    *leftovers = any ? LEFTOVERS_IDLE : LEFTOVERS_NONE;
    for (int i = 0; i < MAX_WORKERS; i++) {
        const struct worker *worker = &world->site.workers[i];
        enum leftovers kind = worker_is_alive(worker) ? LEFTOVERS_SAVING : LEFTOVERS_FLUSHING;
        if (worker_writes(worker) && kind > *leftovers)
            *leftovers = kind;
    }
    return world->now >= world->processes_fail_until;
}

static enum work look_at_work(const struct world *world, int marks)
{
    if (marks < 0)
        return WORK_UNKNOWN;
    return world->failure_reported ? WORK_FAILED : WORK_SOUND;
}

static void look_at_end(struct world *world, struct observation *observed)
{
    if (cx_marked(observed->marks, CX_MARK_CLOSED)) {
        observed->end.before_term = world->before_term;
        world->changed_after_term |= look_at_checkpoint(world);
        observed->end.changed_after_term = world->changed_after_term;
    }
    observed->end.step_failed = cx_marked(observed->marks, CX_MARK_FAILURES);
}

static void look(struct world *world, struct observation *observed)
{
    unsigned looks = world->last.looks;
    observed->seen = looks;
    if (looks & LOOK_PLAN && world->batch.phase == BATCH_HOLDING)
        observed->plan = world->site.held;
    else if (looks & LOOK_PLAN && !site_survey(world, &world->site, &observed->plan))
        observed->seen &= ~(unsigned)LOOK_PLAN;
    if (looks & LOOK_REPORTS && !look_at_reports(world, observed))
        observed->seen &= ~(unsigned)LOOK_REPORTS;
    if (looks & LOOK_PARTS && !site_tally(world, &world->site, &observed->local))
        observed->seen &= ~(unsigned)LOOK_PARTS;
    if (looks & LOOK_CLAIMS)
        observed->claims = look_at_claims(world);
    if (looks & LOOK_CHANGES)
        look_at_checkpoint(world);
    observed->changes = world->changes;
    observed->has_progress = looks & LOOK_PROGRESS && world->job->resumed;
    if (looks & LOOK_LEFTOVERS && !look_at_leftovers(world, &observed->leftovers))
        observed->seen &= ~(unsigned)LOOK_LEFTOVERS;
    if (looks & LOOK_WORK)
        observed->work = look_at_work(world, observed->marks);
    if (looks & LOOK_END)
        look_at_end(world, observed);
}

static struct observation observe(struct world *world)
{
    struct observation observed = {
        .now = world->now,
        .term = world->site.term,
        .request = world->site.request,
        .status = world->script.status,
        .marks = world->now < world->marks_fail_until ? -1 : world->marks,
        .slurm = world->slurm.questions.view,
        .outputs = world->now >= world->hashed_at ? OUTPUTS_LISTED : OUTPUTS_UNKNOWN,
    };
    world->site.term = false;
    world->site.request = false;
    look(world, &observed);
    return observed;
}

static void begin_save(struct world *world)
{
    world->fingerprint = world->truth.written_at;
    world->changes = (struct changes){0};
    world->done_here = 0;
    world->done_is_new = false;
}

static void begin_teardown(struct world *world)
{
    bool had_term = world->job->broadcast && term_ends_job(world->batch.evidence.term);
    site_begin_teardown(world, &world->site, had_term);
    if (had_term)
        world->srun.told |= world->srun.alive;
    else
        world->script.is_member |= world->now >= world->processes_fail_until;
    look_at_checkpoint(world);
    world->before_term = world->changes;
}

static void hold(struct world *world)
{
    const struct plan *plan = &world->site.held;
    site_hold(world, &world->site);
    world->script.is_member |= plan->receivers + plan->sruns > 0;
    world->srun.is_member |= plan->sruns > 0;
}

static void dismiss_tasks(struct world *world)
{
    for (struct rank *rank = world->ranks; rank < world->ranks + world->tasks; rank++) {
        if (rank->has_report && rank->report.part == PART_EXITED) {
            rank->has_report = false;
            rank->is_dismissed = true;
        }
    }
    world->marks |= 1 << CX_MARK_RELEASED;
}

static void note_release(struct world *world)
{
    world->said.released = true;
    for (int i = 0; i < MAX_WORKERS; i++)
        world->said.on_unknown |= world->job->untraced && world->site.workers[i].is_part;
}

static void act_on_warning(struct world *world, unsigned acts)
{
    if (acts & ACT_HOLD)
        hold(world);
    if (acts & ACT_PRESUME) {
        world->site.stage = STAGE_SAVING;
        world->script_is_part = true;
    }
    if (acts & ACT_SIGNAL)
        site_warn(world, &world->site);
    if (acts & ACT_WAKE_TASKS)
        world->slurm.wake_at = earlier(world->slurm.wake_at, world->now + WAKE_MS);
    if (acts & ACT_DISMISS_TASKS)
        dismiss_tasks(world);
    if (acts & ACT_SAY_RELEASED)
        note_release(world);
    if (acts & ACT_LET_GO) {
        site_let_go(&world->site);
        world->script.is_member = false;
        world->srun.is_member = false;
        world->script_is_part = false;
    }
}

/* On TERM, srun has its tasks killed at once. */
static void tear_down(struct world *world, const struct urgency *urgency)
{
    if (!site_tear_down(world, &world->site, urgency))
        return;
    if (world->srun.alive && !world->srun.told && urgency->steps_over) {
        world->srun.told = true;
        for (int i = 0; i < world->tasks; i++)
            task_kill(world, &world->ranks[i]);
    }
    bool is_busy = world->srun.alive;
    for (int i = 0; i < MAX_WORKERS; i++)
        is_busy |= worker_is_alive(&world->site.workers[i]);
    if (world->script.alive && (!is_busy || urgency->late)) {
        world->script.told = true;
        script_signal(world, SIGVTALRM);
    }
}

static void act_on_end(struct world *world, const struct actions *actions)
{
    unsigned acts = actions->acts;
    if (acts & ACT_NOTE_TERM)
        site_note_term(world, &world->site);
    if (acts & ACT_PASS_TERM)
        script_signal(world, SIGTERM);
    if (acts & ACT_TEARDOWN)
        tear_down(world, &actions->urgency);
    if (acts & ACT_KILL) {
        site_kill(world, &world->site);
        script_signal(world, SIGKILL);
        srun_kill(world);
    }
    if (acts & ACT_HASH)
        world->hashed_at = world->now + HASH_MS;
    if (acts & ACT_STOP_HASHING)
        world->hashed_at = NEVER;
    if (acts & ACT_CONCLUDE) {
        world->said.conclusions++;
        world->said.whole = world->batch.ending.save == SAVE_WHOLE;
        world->said.whole_at = world->now;
    }
}

static void act(struct world *world, const struct actions *actions)
{
    if (actions->acts & ACT_BEGIN_SAVE)
        begin_save(world);
    if (actions->acts & ACT_BEGIN_TEARDOWN)
        begin_teardown(world);
    world->marks = (world->marks & ~actions->clear_marks) | actions->set_marks;
    if (actions->acts & ACT_ASK)
        world->slurm.questions.wanted_at = world->now;
    act_on_warning(world, actions->acts);
    act_on_end(world, actions);
}

static void trace(const struct world *world, enum batch_phase before)
{
    static const char *const phases[] = {
        "running",   "seeking",    "holding", "saving",    "released", "closing", "draining",
        "gathering", "confirming", "hashing", "concluded", "fenced",   "over"};
    if (world->traces && world->batch.phase != before)
        printf("%7lld     the batch shepherd is %s (term %d, marks %#x)\n", (long long)world->now,
               phases[world->batch.phase], world->batch.evidence.term, world->marks);
}

void batch_turn(struct world *world)
{
    enum batch_phase before = world->batch.phase;
    struct observation observed = observe(world);
    world->last = batch_step(&world->batch, &observed);
    world->site.wake_at = world->now + world->last.wait_ms;
    if (world->hashed_at > world->now)
        world->site.wake_at = earlier(world->site.wake_at, world->hashed_at);
    act(world, &world->last);
    trace(world, before);
}
