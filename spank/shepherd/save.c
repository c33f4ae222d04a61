/* The warning, as the batch shepherd conducts it: on its own node directly, and on the others
 * through marks and the roll call. */
#include "shepherd/attempt.h"

#include "base/directory.h"
#include "base/duration.h"
#include "base/signame.h"
#include "format/marks.h"
#include "support/oom.h"
#include "support/say.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ROLL_MS = 10000, /* for every task to answer; they look at least every four seconds */
    RESORT_MS = 5000,
    FORWARD_MS = 1000, /* for a signal that a trap gave to srun to reach the tasks */
    DRAIN_MS = 2000,
    WITNESS_MS = 5000,
    NAMES_KEPT = 16,
    NAMES_SHOWN = 4,
};

static const char *signal_text(const struct attempt *attempt, struct cx_signal_name *name)
{
    *name = cx_signal_name((int)attempt->place.spec.signal);
    return attempt->place.spec.signal == CX_SIGNAL_FILE ? "file" : name->text;
}

static void set_mark(struct attempt *attempt, enum cx_mark mark)
{
    if (!cx_marked(attempt->marks, mark) && cx_mark_set(attempt->place.own, mark) == 0)
        attempt->marks = (attempt->marks < 0 ? 0 : attempt->marks) | 1 << mark;
}

void save_request(struct attempt *attempt, enum cx_cause cause)
{
    struct save_state *save = &attempt->save;
    /* Where Slurm's own TERM is the warning, the tasks act on it before we know its reason. */
    bool guessed = save->cause == CX_CAUSE_REQUESTED && attempt->family.broadcast &&
                   attempt->place.spec.signal == SIGTERM;
    if (cause == CX_CAUSE_PREEMPTED || save->cause == CX_CAUSE_UNKNOWN || guessed ||
        attempt->phase != PHASE_SAVING)
        save->cause = cause;
    if (attempt->phase == PHASE_RUNNING) {
        attempt->phase = PHASE_SEEKING;
        save->due_at = cx_wall_ms();
        save->announced = false;
    }
}

static bool all_have_answered(const struct roll *roll, int sruns)
{
    return roll->full_steps == roll->steps && roll->steps >= sruns;
}

bool save_seeking_is_settled(const struct attempt *attempt)
{
    struct roll roll = roll_call(attempt->place.own, NULL, 0);
    return attempt->save.carriers == 0 || cx_wall_ms() > attempt->save.due_at + ROLL_MS ||
           (all_have_answered(&roll, attempt->save.carriers) && roll_warned(&roll) == 0);
}

static void put_occasion(const struct attempt *attempt, struct cx_buffer *out)
{
    const struct cx_answer *slurm = &attempt->limit.slurm;
    int64_t left = (slurm->end * 1000 - attempt->save.due_at + 500) / 1000;
    if (attempt->save.cause == CX_CAUSE_TIME_LIMIT && left > 0)
        cx_buffer_printf(out, "%s before the time limit", cx_duration(left).text);
    else if (attempt->save.cause == CX_CAUSE_TIME_LIMIT)
        cx_buffer_puts(out, "at the time limit");
    else if (attempt->save.cause == CX_CAUSE_PREEMPTED)
        cx_buffer_puts(out, "the job is being preempted");
    else if (attempt->save.cause == CX_CAUSE_REQUEUED)
        cx_buffer_puts(out, "the job is being requeued");
    else
        cx_buffer_puts(out, "a save was requested");
}

static void announce_nobody(struct attempt *attempt)
{
    struct cx_signal_name name;
    struct cx_buffer line = {0};
    const char *target = attempt->place.spec.target;
    put_occasion(attempt, &line);
    cx_say("%s: no process%s%s takes %s, so nobody is warned for now.", cx_buffer_text(&line),
           target ? " named " : "", target ? target : "", signal_text(attempt, &name));
    cx_buffer_free(&line);
    attempt->save.announced = true;
}

static void announce_warned(struct attempt *attempt)
{
    struct save_state *save = &attempt->save;
    struct cx_signal_name name;
    struct cx_buffer line = {0};
    warning_names(&attempt->warning, &save->warned);
    size_t local = save->warned.count;
    struct roll roll = roll_call(attempt->place.own, &save->warned, NAMES_KEPT);
    size_t total = local + (size_t)roll_warned(&roll);
    size_t shown = save->warned.count < NAMES_SHOWN ? save->warned.count : NAMES_SHOWN;
    put_occasion(attempt, &line);
    cx_buffer_puts(&line, ": warned ");
    for (size_t i = 0; i < shown; i++)
        cx_buffer_printf(&line, "%s%s", i > 0 ? ", " : "", save->warned.items[i]);
    if (total > shown)
        cx_buffer_printf(&line, " and %zu more", total - shown);
    bool by_signal = attempt->place.spec.signal != CX_SIGNAL_FILE &&
                     (total > local || warning_count(&attempt->warning, ACTION_WATCH) < (int)local);
    cx_say("%s %s%s.", cx_buffer_text(&line), by_signal ? "with " : "through $CLUSTRIX_STOP",
           by_signal ? signal_text(attempt, &name) : "");
    cx_buffer_free(&line);
    save->announced = true;
}

static void call_tasks(struct attempt *attempt, int carriers)
{
    attempt->save.carriers = carriers;
    if (carriers > 0 && !cx_marked(attempt->marks, CX_MARK_WARN)) {
        set_mark(attempt, CX_MARK_WARN);
        if (attempt->term_at == NEVER) /* or else Slurm's TERM has woken them */
            limit_ring(&attempt->limit);
    }
}

static void begin(struct attempt *attempt, int carriers)
{
    struct save_state *save = &attempt->save;
    struct cx_step_cgroup cgroup;
    cx_step_cgroup_find(&cgroup, getpid());
    cx_json_put_number(attempt->end_note, "oom_kills_at_warning", cx_oom_kills(&cgroup));
    if (lstat(attempt->done, &save->done) < 0)
        save->done = (struct stat){0};
    set_mark(attempt, CX_MARK_WARNED);
    set_mark(attempt, CX_MARK_HELD);
    call_tasks(attempt, carriers);
    if (!save->delivered)
        warning_deliver(&attempt->warning);
    attempt->phase = PHASE_SAVING;
    save->began_at = cx_wall_ms();
    save->announced = false;
}

/* Where Slurm gives its TERM to every process, a program that saves on TERM is saving already, and
 * may have ended before the controller has said what the TERM means. */
void save_on_term(struct attempt *attempt)
{
    struct save_state *save = &attempt->save;
    if (!attempt->family.broadcast || attempt->place.spec.signal != SIGTERM ||
        attempt->phase > PHASE_SEEKING || save->delivered)
        return;
    save->delivered = true;
    save->caught = warning_hold(&attempt->warning, RESORT_IF_SLEEPING);
    if (save->caught.takers == 0)
        warning_release(&attempt->warning);
}

void save_seek(struct attempt *attempt)
{
    struct save_state *save = &attempt->save;
    if (save->caught.takers > 0) {
        begin(attempt, save->caught.carriers);
        return;
    }
    bool tasks_warned = cx_marked(attempt->marks, CX_MARK_WARNED);
    bool patient = cx_wall_ms() < save->due_at + RESORT_MS && attempt->term_at == NEVER;
    bool settled = !tasks_warned && save_seeking_is_settled(attempt);
    enum resort resort = !patient && settled ? RESORT_ALWAYS : RESORT_IF_SLEEPING;
    struct plan plan = warning_survey(&attempt->warning, resort);
    if (plan.carriers > 0 && !cx_marked(attempt->marks, CX_MARK_WARN)) {
        settled = false;
        resort = RESORT_IF_SLEEPING;
    }
    if (plan.takers > 0 || tasks_warned) {
        plan = warning_hold(&attempt->warning, resort);
        if (plan.takers > 0 || tasks_warned) {
            begin(attempt, plan.carriers);
            return;
        }
        warning_release(&attempt->warning);
    }
    if (save->delivered && attempt->family.status >= 0) {
        warning_presume(&attempt->warning);
        begin(attempt, 0);
        return;
    }
    call_tasks(attempt, plan.carriers);
    if (settled && !save->announced)
        announce_nobody(attempt);
}

/* One that was there before the warning says nothing about the program that was warned. */
static bool is_done(const struct attempt *attempt)
{
    char parent[PATH_MAX];
    struct stat now;
    const struct stat *before = &attempt->save.done;
    cx_path_parent(parent, attempt->done);
    cx_directory_refresh(parent);
    return lstat(attempt->done, &now) == 0 &&
           (now.st_ino != before->st_ino || now.st_size != before->st_size ||
            memcmp(&now.st_mtim, &before->st_mtim, sizeof now.st_mtim) != 0);
}

static void note_warning(struct attempt *attempt, bool confirmed)
{
    const struct save_state *save = &attempt->save;
    struct cx_signal_name name;
    cJSON *warning = cx_json_put_object(notes_reported(attempt), "warning");
    cx_json_put_text(warning, "cause", cx_cause_name(save->cause));
    cx_json_put_text(warning, "signal", signal_text(attempt, &name));
    cJSON *processes = cx_json_put_array(warning, "processes");
    for (size_t i = 0; i < save->warned.count && i < NAMES_KEPT; i++)
        cx_json_put_text(processes, NULL, save->warned.items[i]);
    cx_json_put_number(warning, "save_ms", save->ended_at - save->began_at);
    cx_json_put_bool(warning, "confirmed", confirmed);
}

static void release(struct attempt *attempt)
{
    cx_say("the warned program has finished, so the script goes on.");
    note_warning(attempt, true);
    set_mark(attempt, CX_MARK_RELEASED);
    cx_mark_clear(attempt->place.own, CX_MARK_STOP);
    warning_release(&attempt->warning);
    attempt->phase = PHASE_SPENT;
}

static enum save judge(struct attempt *attempt, const struct roll *roll)
{
    int status = attempt->family.status;
    if (status >= 0 && WIFEXITED(status) && WEXITSTATUS(status) == CX_EXIT_AGAIN &&
        warning_count(&attempt->warning, ACTION_TRAP) > 0 && roll->counts[TASK_FAILED] == 0)
        return SAVE_ORDERLY;
    /* Only where the programs below the trap can speak for the save. */
    attempt->warning.trap_requeues =
        attempt->script.requeues && attempt->family.broadcast &&
        warning_count(&attempt->warning, ACTION_FOLLOW) + roll_warned(roll) > 0;
    enum save save = warning_result(&attempt->warning, false);
    if (save == SAVE_FAILED || roll->counts[TASK_FAILED] > 0)
        return SAVE_FAILED;
    /* A task that never answered had either ended before, or is lost with its part of the save. */
    bool gaps = roll->counts[TASK_UNSURE] > 0 || roll->full_steps < roll->steps;
    enum save remote = gaps ? warning_result(&attempt->warning, true) : SAVE_ORDERLY;
    return remote > save ? remote : save;
}

static void tell_of_save(const struct attempt *attempt, enum save result)
{
    const struct save_state *save = &attempt->save;
    int64_t took = save->ended_at - save->began_at;
    int64_t deadline = last_moment(attempt);
    bool close = deadline != NEVER && took * 10 > (deadline - save->began_at) * 7;
    if (result == SAVE_ORDERLY)
        cx_say("the save took %.1f s.%s", (double)took / 1000,
               !close                               ? ""
               : save->cause == CX_CAUSE_TIME_LIMIT ? " That is close to the time it has: raise "
                                                      "--clustrix-warn."
                                                    : " That is close to the time it has.");
    else if (result == SAVE_FAILED)
        cx_say("the save is not confirmed: a warned process failed within %.1f s.",
               (double)took / 1000);
    else
        cx_say("the save is not confirmed: the warned processes ended, but their launcher did not "
               "say how. Save to $CLUSTRIX_CHECKPOINT.N, which needs no confirmation.");
}

/* The shells are killed, not continued: a trap would see status 0, or the next line would run. */
static void close_down(struct attempt *attempt, const struct roll *roll)
{
    set_mark(attempt, CX_MARK_CLOSED);
    warning_kill_shells(&attempt->warning, roll_warned(roll) > 0);
    int64_t start = cx_wall_ms();
    while (family_has_members(&attempt->family) && cx_wall_ms() < last_moment(attempt) &&
           cx_wall_ms() < start + (judge(attempt, roll) == SAVE_UNSURE ? WITNESS_MS : DRAIN_MS))
        attend(attempt, 50);
    /* After the loop, since the last to end may be the launcher whose status decides. */
    enum save result = judge(attempt, roll);
    family_kill(&attempt->family);
    struct cx_step_cgroup cgroup;
    cx_step_cgroup_find(&cgroup, getpid());
    if (cx_oom_kills(&cgroup) > cx_json_number(attempt->end_note, "oom_kills_at_warning"))
        result = SAVE_FAILED;
    /* An srun that Slurm has aborted exits 0 although tasks were lost, so it is no witness. */
    if (notes_review_log(attempt).lost_host ||
        (attempt->got_term && !all_have_answered(roll, attempt->save.carriers)))
        result = SAVE_FAILED;
    tell_of_save(attempt, result);
    attempt->orderly = result == SAVE_ORDERLY;
    attempt->again = true;
    attempt->phase = PHASE_OVER;
    note_warning(attempt, attempt->orderly);
}

void save_follow(struct attempt *attempt)
{
    struct save_state *save = &attempt->save;
    int64_t now = cx_wall_ms();
    bool local_ended = warning_has_ended(&attempt->warning);
    bool has_trap = warning_count(&attempt->warning, ACTION_TRAP) > 0;
    struct roll roll = roll_call(attempt->place.own, NULL, 0);
    bool answered = all_have_answered(&roll, save->carriers) || now > save->began_at + ROLL_MS ||
                    now > last_moment(attempt) - DRAIN_MS;
    if (!answered)
        return;
    /* Only now has every task stopped its shells, so that its program may see the file. */
    set_mark(attempt, CX_MARK_STOP);
    if (!save->announced)
        announce_warned(attempt);
    if (roll.counts[TASK_SAVING] > 0)
        return;
    /* A trap that waits for srun needs the tasks to end first. */
    if (has_trap && !local_ended && roll_warned(&roll) > 0)
        set_mark(attempt, is_done(attempt) ? CX_MARK_RELEASED : CX_MARK_CLOSED);
    if (!local_ended)
        return;
    if (!save->ended_at)
        save->ended_at = now;
    if (has_trap && cx_marked(attempt->marks, CX_MARK_STEPS) && now < save->ended_at + FORWARD_MS)
        return;
    if (is_done(attempt))
        release(attempt);
    else
        close_down(attempt, &roll);
}

void save_abandon(struct attempt *attempt, const char *why)
{
    struct save_state *save = &attempt->save;
    set_mark(attempt, CX_MARK_CLOSED);
    if (!save->announced)
        announce_warned(attempt);
    family_kill(&attempt->family);
    save->ended_at = cx_wall_ms();
    cx_say("the save is not confirmed: it was still under way after %.1f s, %s.",
           (double)(save->ended_at - save->began_at) / 1000, why);
    attempt->again = true;
    attempt->phase = PHASE_OVER;
    note_warning(attempt, false);
}
