/* clustrix-shepherd-task KEY=VALUE...
 *
 * The shepherd of one srun task. The plugin has forked the task already, and runs this with the
 * host's root as its directory and the step's board as its standard input.
 *
 * It never asks the controller. It follows the marks that the batch shepherd sets, and signals its
 * program only once the batch script is held. */
#include "base/directory.h"
#include "base/duration.h"
#include "base/proc.h"
#include "format/fields.h"
#include "format/record.h"
#include "format/spec.h"
#include "shepherd/board.h"
#include "shepherd/roll.h"
#include "shepherd/warning.h"
#include "support/helper.h"
#include "support/oom.h"
#include "support/say.h"
#include "support/usage.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    IDLE_MS = 4000,      /* between looks at the work directory; an old attempt lives this long */
    SEEK_MS = 500,       /* between looks for somebody to warn */
    BUSY_MS = 200,       /* while a save is under way */
    PATIENCE_MS = 10000, /* for an answer of the batch shepherd */
    RESORT_MS = 5000,
    WITNESS_MS = 3000,
    DRAIN_MS = 2000,
};

enum phase {
    RUNNING,
    HOLDING, /* has found its program, and waits for the batch script to be held */
    SAVING,
    SAVED, /* waits to hear whether its shells may go on */
    RELEASED,
};

struct task {
    const struct cx_list *facts;
    char dir[PATH_MAX];
    char own[PATH_MAX];
    int attempt;
    struct board *board;
    struct family family;
    struct warning warning;
    struct roll_entry entry;

    enum phase phase;
    int64_t started_ms;
    int64_t phase_ms;   /* when the phase began */
    int64_t ended_ms;   /* when the warned processes had ended, or 0 */
    int64_t seeking_ms; /* since when it looks for somebody to warn, or 0 */
    int64_t term_ms;    /* of a TERM that has not been explained yet, or 0 */
    int64_t doorbell_ms;
    bool got_term;
    bool passed_term; /* it was no warning, and the program got it */
    bool asked;       /* the warning came to this task as a signal */
    bool delivered;   /* and Slurm sent that to the program too */
};

static bool marked(const struct task *task, enum cx_mark mark)
{
    return cx_marked(task->board->marks, mark);
}

static void enter(struct task *task, enum phase phase)
{
    task->phase = phase;
    task->phase_ms = cx_monotonic_ms();
}

static void take_events(struct task *task, const struct events *events)
{
    bool term_warns = task->warning.policy.signal == SIGTERM;
    if (events->request || (events->term && term_warns && task->family.broadcast)) {
        task->asked = true;
        task->delivered |= task->family.broadcast && task->warning.policy.signal != CX_SIGNAL_FILE;
    }
    /* TERM may mean preemption, a requeue, a cancel or just TERM. The batch shepherd finds out. */
    if (events->term && !task->term_ms) {
        task->got_term = true;
        cx_mark_set(task->own, CX_MARK_RING);
        task->term_ms = cx_monotonic_ms();
    }
    if (events->resumed)
        warning_signal_shells(&task->warning, SIGSTOP);
}

static void settle_term(struct task *task, int64_t now)
{
    bool answered = task->board->read_ms > task->term_ms && !marked(task, CX_MARK_RING);
    bool terminated = marked(task, CX_MARK_TERMINATED);
    /* With nobody to warn, the TERM is kept until the batch shepherd ends the attempt. */
    bool is_warning = !terminated && (marked(task, CX_MARK_WARN) || marked(task, CX_MARK_WARNED));
    /* Where Slurm gave the TERM to the program too, it may have ended because of that. */
    if (is_warning && task->got_term && task->family.broadcast && task->family.status >= 0)
        task->asked = task->delivered = true;
    if (!task->term_ms || !(answered || terminated || now > task->term_ms + PATIENCE_MS))
        return;
    /* Unexplained, it may be a preemption, and a program that saves on it has not finished. */
    if (!answered && !terminated && !is_warning)
        cx_mark_set(task->own, CX_MARK_WARNED);
    task->passed_term |= !is_warning;
    if (!is_warning && !task->family.broadcast)
        family_signal_child(&task->family, SIGTERM);
    if (!is_warning || task->phase != RUNNING || task->family.status >= 0 || task->family.broadcast)
        task->term_ms = 0;
}

static void announce(struct task *task)
{
    struct cx_list names = {0};
    struct cx_buffer text = {0};
    warning_names(&task->warning, &names);
    cx_buffer_printf(&text, "%s%s in task %lld on %s", names.count ? names.items[0] : "",
                     names.count > 1 ? " and others" : "", (long long)task->entry.task,
                     cx_fields_get(task->facts, "node"));
    if (cx_mark_set(task->own, CX_MARK_WARNED) == 0 &&
        roll_answer(&task->entry, task->own, TASK_SAVING, cx_buffer_text(&text)) == 0) {
        enter(task, HOLDING);
    } else {
        /* Unmarked, a program that saves and exits 0 would pass for finished. */
        cx_say("task %lld is not warned: cannot write to %s: %m.", (long long)task->entry.task,
               task->own + strlen(CX_HOST_ROOT));
        warning_release(&task->warning);
        enter(task, RELEASED);
    }
    cx_list_free(&names);
    cx_buffer_free(&text);
}

static void seek(struct task *task, int64_t now)
{
    bool over = marked(task, CX_MARK_CLOSED) || marked(task, CX_MARK_RELEASED) ||
                marked(task, CX_MARK_TERMINATED);
    if (over || !(task->asked || marked(task, CX_MARK_WARN))) {
        task->seeking_ms = 0;
        return;
    }
    if (!task->seeking_ms)
        task->seeking_ms = now;
    enum resort resort = now > task->seeking_ms + RESORT_MS ? RESORT_ALWAYS : RESORT_IF_SLEEPING;
    if (warning_survey(&task->warning, resort).takers > 0) {
        if (warning_hold(&task->warning, resort).takers > 0) {
            announce(task);
            return;
        }
        warning_release(&task->warning);
    }
    if (task->delivered && task->family.status >= 0) {
        warning_presume(&task->warning);
        announce(task);
    } else if (!task->entry.path[0]) {
        roll_answer(&task->entry, task->own, TASK_NONE, "");
    }
}

static void follow_save(struct task *task, int64_t now)
{
    static const enum task_state states[] = {
        [SAVE_ORDERLY] = TASK_SAVED, [SAVE_UNSURE] = TASK_UNSURE, [SAVE_FAILED] = TASK_FAILED};
    if (!warning_has_ended(&task->warning))
        return;
    if (!task->ended_ms)
        task->ended_ms = now;
    enum save save = warning_result(&task->warning, false);
    if (save == SAVE_UNSURE && now < task->ended_ms + WITNESS_MS)
        return;
    roll_answer(&task->entry, task->own, states[save], NULL);
    enter(task, SAVED);
}

static _Noreturn void close_down(struct task *task)
{
    warning_kill_shells(&task->warning, true);
    int64_t give_up = cx_monotonic_ms() + (task->phase == SAVED ? DRAIN_MS : 0);
    while (cx_monotonic_ms() < give_up && family_has_members(&task->family))
        family_wait(&task->family, 50);
    bool orderly = warning_result(&task->warning, false) == SAVE_ORDERLY;
    family_kill(&task->family);
    _exit(orderly ? EXIT_SUCCESS : EXIT_FAILURE);
}

static void advance(struct task *task)
{
    int64_t now = cx_monotonic_ms();
    bool takes_part = task->entry.path[0] && task->phase != RELEASED;
    if (task->board->fenced) {
        /* Slurm drains a node on which a step ends while the controller is out of reach. */
        family_kill(&task->family);
        while (!task->got_term)
            task->got_term = family_wait(&task->family, IDLE_MS).term;
        _exit(EXIT_FAILURE);
    }
    if (takes_part && marked(task, CX_MARK_CLOSED))
        close_down(task);
    settle_term(task, now);
    if (task->phase == RUNNING)
        seek(task, now);
    if (task->phase == HOLDING &&
        (marked(task, CX_MARK_HELD) || now > task->phase_ms + PATIENCE_MS)) {
        if (!task->delivered)
            warning_deliver(&task->warning);
        enter(task, SAVING);
    }
    if (task->phase == SAVING)
        follow_save(task, now);
    if (task->phase == SAVED && marked(task, CX_MARK_RELEASED)) {
        warning_release(&task->warning);
        enter(task, RELEASED);
    }
}

static bool is_over(const struct task *task)
{
    bool at_rest = task->phase == RUNNING || task->phase == RELEASED ||
                   (task->phase == SAVED && warning_count(&task->warning, ACTION_STOP) == 0);
    return task->family.status >= 0 && at_rest && !task->term_ms;
}

static int64_t period(const struct task *task)
{
    if (task->phase != RUNNING && task->phase != RELEASED)
        return BUSY_MS;
    /* After the doorbell, the first reading may be another task's from just before it. */
    if (task->term_ms || cx_monotonic_ms() < task->doorbell_ms + SEEK_MS)
        return BUSY_MS;
    return task->phase == RUNNING && task->seeking_ms ? SEEK_MS : IDLE_MS;
}

static void report_failure(const struct task *task)
{
    struct cx_step_cgroup cgroup;
    cx_step_cgroup_find(&cgroup, getpid());
    int64_t oom_kills = cx_oom_kills(&cgroup);
    if (task->family.status == 0 && oom_kills == 0 && !task->passed_term)
        return;
    struct cx_buffer fields = {0};
    cx_fields_put_number(&fields, "step", task->entry.step);
    cx_fields_put_number(&fields, "task", task->entry.task);
    cx_fields_put(&fields, "node", cx_fields_get(task->facts, "node"));
    cx_fields_put_number(&fields, "status", task->family.status);
    cx_fields_put_number(&fields, "oom_kills", oom_kills);
    cx_fields_put_number(&fields, "time", time(NULL));
    cx_failure_add(task->own, &fields);
    cx_buffer_free(&fields);
}

static void report_usage(const struct task *task)
{
    char path[PATH_MAX];
    struct cx_buffer fields = {0};
    struct cx_usage usage = cx_usage_of_children();
    cx_fields_put_number(&fields, "step", task->entry.step);
    cx_fields_put_number(&fields, "tasks", task->entry.tasks);
    cx_fields_put_number(&fields, "cpus", cx_fields_number(task->facts, "cpus"));
    cx_fields_put_number(&fields, "wall_ms", cx_monotonic_ms() - task->started_ms);
    cx_fields_put_number(&fields, "cpu_ms", usage.cpu_ms);
    cx_fields_put_number(&fields, "peak_memory", usage.peak_memory);
    cx_path(path, "%s/" CX_USAGE, task->own);
    mkdir(path, 0700);
    cx_usage_path(path, task->own, (int)task->entry.step);
    cx_file_publish(path, fields.data, fields.size, 0600, 0);
    cx_buffer_free(&fields);
}

static void set_up(struct task *task, const struct cx_list *facts)
{
    static struct board private_board;
    void *shared =
        mmap(NULL, sizeof *task->board, PROT_READ | PROT_WRITE, MAP_SHARED, STDIN_FILENO, 0);
    /* Holding the task's descriptors would keep its peers from seeing them close. */
    cx_close_from(STDERR_FILENO + 1);
    umask(0077);

    struct policy policy = {.signal = (int)cx_fields_number(facts, "signal"),
                            .target = cx_fields_get(facts, "target")};
    *task = (struct task){
        .facts = facts,
        .attempt = (int)cx_fields_number(facts, "attempt"),
        .board = shared == MAP_FAILED ? &private_board : shared,
        .family = {.child = (pid_t)cx_fields_number(facts, "child"),
                   .status = -1,
                   .requests = {policy.signal == CX_SIGNAL_FILE ? SIGUSR1 : policy.signal},
                   .broadcast = cx_fields_number(facts, "broadcast") == 1},
        .entry = {.step = cx_fields_number(facts, "step"),
                  .task = cx_fields_number(facts, "task"),
                  .tasks = cx_fields_number(facts, "tasks")},
        .started_ms = cx_monotonic_ms(),
    };
    cx_path(task->dir, CX_HOST_ROOT "%s", cx_fields_get(facts, "dir"));
    cx_attempt_path(task->own, task->dir, task->attempt);
    warning_init(&task->warning, &task->family, &policy);
}

int main(int argc, char **argv)
{
    struct cx_list facts = {.items = argv, .count = (size_t)argc};
    int64_t signal = cx_fields_number(&facts, "signal");
    if (cx_fields_number(&facts, "child") <= 0 || !cx_fields_get(&facts, "dir") ||
        !cx_fields_get(&facts, "node") || signal < 0 || signal > SIGRTMAX) {
        cx_say("a task's shepherd was started without its settings. Leave SLURM_CLUSTRIX_STEP as "
               "it is.");
        return EXIT_FAILURE;
    }
    struct task task;
    family_begin();
    set_up(&task, &facts);
    if (task.entry.task == 0)
        cx_mark_set(task.own, CX_MARK_STEPS);

    for (int64_t wait_ms = 0;; wait_ms = period(&task)) {
        struct events events = family_wait(&task.family, wait_ms);
        take_events(&task, &events);
        if (events.doorbell)
            task.doorbell_ms = cx_monotonic_ms();
        board_refresh(task.board, task.dir, task.attempt, cx_monotonic_ms() - period(&task));
        advance(&task);
        if (is_over(&task))
            break;
    }
    bool saved = task.phase == SAVED;
    if (!saved)
        report_failure(&task);
    if (task.entry.task == 0 && task.entry.step < CX_USAGE_STEPS)
        report_usage(&task);
    /* srun would take 85 for a failure, and might kill the tasks that are still saving. */
    bool again = WIFEXITED(task.family.status) && WEXITSTATUS(task.family.status) == CX_EXIT_AGAIN;
    exit_as(saved && again ? 0 : task.family.status);
}
