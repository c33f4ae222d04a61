/* A task's shepherd's loop, as task/main.c runs it. Each task is on a node of its own. */
#include "world.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

enum {
    FRESH_MS = 200
};

static void refresh_marks(const struct world *world, struct rank *rank)
{
    int64_t age_ms = rank->site.woken || rank->site.term ? FRESH_MS : rank->last.age_ms;
    if (rank->marks_at > 0 && rank->marks_at > world->now - age_ms)
        return;
    if (world->now >= world->marks_fail_until) {
        rank->marks = world->marks;
        rank->marks_at = world->now;
    }
}

static struct task_observation observe(struct world *world, struct rank *rank)
{
    struct site *site = &rank->site;
    refresh_marks(world, rank);
    struct task_observation observed = {
        .now = world->now,
        .term = site->term,
        .request = site->request,
        .woken = site->woken,
        .status = site->workers[0].status,
        .marks = rank->marks,
        .marks_at = rank->marks_at,
        .rank_failed = site->term && world->rank_failed,
        .outputs = REST_IDLE,
        .has_saved = world->truth.written_at > 0,
        .plan = site->held,
    };
    site->term = site->request = site->woken = false;
    if (rank->task.phase == TASK_SEEKING)
        site_survey(world, site, &observed.plan);
    if (rank->task.phase >= TASK_SAVING && rank->task.phase <= TASK_KILLED) {
        site_tally(world, site, &observed.tally);
        observed.dismissed = cx_marked(observed.marks, CX_MARK_RELEASED) && rank->is_dismissed;
    }
    return observed;
}

/* A report that the batch shepherd has removed cannot be renamed. */
static void report(struct world *world, struct rank *rank)
{
    rank->report.part = rank->last.part;
    rank->report.rest = rank->last.rest;
    rank->has_report = !rank->is_dismissed;
    world->marks |= 1 << CX_MARK_TASKS;
}

static void note_failure(struct world *world, const struct rank *rank)
{
    int status = rank->site.workers[0].status;
    if (status == 0 && rank->task.term != TASK_TERM_PASSED)
        return;
    world->marks |= 1 << CX_MARK_FAILURES;
    int marks = world->now < world->marks_fail_until ? -1 : world->marks;
    bool is_interrupted = cx_marks_interrupted(marks) || rank->task.term != TASK_TERM_NONE;
    if (status != 0 && status != W_EXITCODE(CX_EXIT_AGAIN, 0) && !is_interrupted) {
        world->rank_failed = true;
        world->marks |= 1 << CX_MARK_TASKS;
    }
}

static void act(struct world *world, struct rank *rank)
{
    struct site *site = &rank->site;
    unsigned acts = rank->last.acts;
    world->marks |= rank->last.set_marks;
    if (acts & TASK_ACT_HOLD)
        site_hold(world, site);
    if (acts & TASK_ACT_PRESUME) {
        site->stage = STAGE_SAVING;
        site->workers[0].is_part = true;
        site->torn |= site->orphan_failed;
    }
    if (acts & TASK_ACT_REPORT)
        report(world, rank);
    if (acts & TASK_ACT_SIGNAL)
        site_warn(world, site);
    if (acts & TASK_ACT_LET_GO)
        site_let_go(site);
    if (acts & TASK_ACT_LET_GO && rank->task.phase == TASK_RUNNING)
        rank->is_dismissed = false;
    if (acts & TASK_ACT_PASS_TERM)
        worker_signal(world, site, &site->workers[0], SIGTERM);
    if (acts & TASK_ACT_BEGIN_TEARDOWN)
        site_begin_teardown(world, site,
                            world->job->broadcast && rank->task.term != TASK_TERM_NONE);
    if (acts & TASK_ACT_TEARDOWN)
        site_tear_down(world, site, &rank->last.urgency);
    if (acts & TASK_ACT_KILL)
        site_kill(world, site);
    if (acts & TASK_ACT_NOTE_END)
        note_failure(world, rank);
}

static void trace(const struct world *world, const struct rank *rank, enum task_phase before)
{
    static const char *const phases[] = {"running", "seeking", "holding", "announced", "saving",
                                         "closing", "killed",  "fenced",  "over"};
    if (world->traces && rank->task.phase != before)
        printf("%7lld         task %d is %s (term %d, part %d, rest %d)\n", (long long)world->now,
               (int)rank->report.task, phases[rank->task.phase], rank->task.term, rank->report.part,
               rank->report.rest);
}

void task_turn(struct world *world, struct rank *rank)
{
    enum task_phase before = rank->task.phase;
    if (rank->report.task == 0)
        world->marks |= 1 << CX_MARK_STEPS;
    struct task_observation observed = observe(world, rank);
    rank->last = task_step(&rank->task, &observed);
    rank->site.wake_at = world->now + rank->last.wait_ms;
    act(world, rank);
    trace(world, rank, before);
    if (rank->task.phase == TASK_OVER) {
        rank->alive = false;
        workers_signal(world, &rank->site, SIGKILL); /* Slurm's clean-up */
    }
}

void task_kill(struct world *world, struct rank *rank)
{
    if (!rank->alive)
        return;
    rank->alive = false;
    rank->task.status = SIGKILL;
    site_kill(world, &rank->site);
}
