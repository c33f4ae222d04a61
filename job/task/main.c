/* clustrix-shepherd-task KEY=VALUE...
 *
 * The shepherd of one srun task. The plugin has forked the task already, and runs this with the
 * host's root as its directory and the step's mark cache as its standard input. core/task.c
 * decides; this observes and acts. */
#include "base/directory.h"
#include "base/duration.h"
#include "base/proc.h"
#include "core/schedule.h"
#include "core/task.h"
#include "format/checkpoint.h"
#include "format/fields.h"
#include "format/mark_cache.h"
#include "format/spec.h"
#include "format/workdir.h"
#include "node/helper.h"
#include "node/oom.h"
#include "node/say.h"
#include "node/usage.h"
#include "os/foresight.h"
#include "os/report_files.h"
#include "save/signal.h"
#include "task/local_runs.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    USUAL_KILL_WAIT = 30,
    FRESH_MS = 200,
    OUTPUTS_LIMIT = 1 << 20,
    LOOK_MS = 300000, /* at most, between looks for local files */
};

struct shepherd {
    const struct cx_list *facts;
    char dir[PATH_MAX];
    char attempt_dir[PATH_MAX];
    int attempt;
    int64_t started_at;
    struct cx_mark_cache cache;
    bool awaits_children; /* srun --wait-for-children */
    struct children children;
    struct hold hold;
    struct report_file file;
    struct task task;
    struct plan held; /* the plan of the last hold */
    bool unheard;     /* the last announcement could not be written */
    bool has_told_of_writes;
    char open_output[PATH_MAX];
    int64_t next_look;
    int64_t oom_before; /* the step's OOM kills at the warning */
};

static bool another_rank_has_failed(const struct shepherd *shepherd)
{
    char path[PATH_MAX];
    failed_rank_path(path, shepherd->attempt_dir, shepherd->file.report.srun);
    return cx_file_exists(path);
}

/* True also if they cannot be listed. */
static bool has_checkpoint(const struct shepherd *shepherd)
{
    char path[PATH_MAX];
    struct cx_list names = {0};
    struct cx_checkpoint checkpoint;
    cx_path(path, "%s/" CX_CHECKPOINTS, shepherd->dir);
    bool found = cx_directory_list(path, &names) < 0;
    for (size_t i = 0; i < names.count; i++)
        if (cx_checkpoint_parse(names.items[i], &checkpoint))
            found |= checkpoint.attempt == shepherd->attempt;
    cx_list_free(&names);
    return found;
}

static void observe_parts(struct shepherd *shepherd, struct task_observation *observed)
{
    hold_tally(&shepherd->hold, &observed->tally);
    bool has_ended = tally_warned(&observed->tally) > 0 && observed->tally.parts[PART_SAVING] == 0;
    if (has_ended && cx_own_oom_kills() > shepherd->oom_before)
        observed->tally.parts[PART_FAILED]++;
    if (has_ended && !shepherd->has_told_of_writes && savers_have_written(&shepherd->hold, 0)) {
        cx_mark_set(shepherd->attempt_dir, CX_MARK_WROTE);
        shepherd->has_told_of_writes = true;
    }
    if (has_ended && shepherd->held.others > 0)
        observed->has_saved =
            has_checkpoint(shepherd) ||
            hold_search_files(&shepherd->hold, shepherd->attempt_dir, 1, NULL) & FILES_STATE;
    shepherd->file.report.progressed = observed->tally.progressed;
    shepherd->file.report.traits = observed->tally.traits;
    observed->dismissed =
        cx_marked(observed->marks, CX_MARK_RELEASED) && report_file_is_gone(&shepherd->file);
}

static enum rest look_at_process(struct shepherd *shepherd, const struct tree *tree, int index,
                                 const struct cx_list *outputs)
{
    struct foresight sight;
    if (process_output(&tree->items[index], shepherd->open_output))
        return REST_WRITING;
    if (!foresight_begin(&sight, tree->items[index].pid, outputs))
        return REST_IDLE;
    sight.judges_shells = true;
    enum prospect prospect = foresight_judge(&sight, tree, index);
    cx_path(shepherd->open_output, "%s", sight.path);
    if (prospect == PROSPECT_DOUBT)
        return REST_ORPHANS;
    return prospect == PROSPECT_NONE ? REST_IDLE : REST_WRITING;
}

static enum rest look_at_outputs(struct shepherd *shepherd)
{
    char path[PATH_MAX];
    struct tree tree;
    struct cx_list fields = {0};
    struct cx_list outputs = {0};
    struct watched_files files = shepherd->hold.files;
    enum rest rest = REST_IDLE;
    cx_mark_path(path, shepherd->attempt_dir, CX_MARK_ENDED);
    cx_fields_read(path, OUTPUTS_LIMIT, &fields);
    cx_fields_get_all(&fields, "output", &outputs);
    files.outputs = &outputs;
    children_list(&shepherd->children, &tree);
    tree_describe(&tree, SIGTERM);
    tree_read_files(&tree, &files);
    for (int i = 0; i < tree.count && rest != REST_WRITING; i++) {
        enum rest own = look_at_process(shepherd, &tree, i, &outputs);
        rest = own < rest ? own : rest;
    }
    tree_free(&tree);
    cx_list_free(&outputs);
    cx_list_free(&fields);
    return rest;
}

/* -1 while the task runs. */
static int task_status(const struct shepherd *shepherd)
{
    struct tree tree = {0};
    int status = shepherd->children.status;
    if (shepherd->awaits_children && status == 0 &&
        (children_list(&shepherd->children, &tree) < 0 || tree.count > 0))
        status = -1;
    tree_free(&tree);
    return status;
}

static struct task_observation observe(struct shepherd *shepherd, const struct task_actions *last)
{
    struct events events = children_wait(&shepherd->children, last->wait_ms);
    int64_t age_ms = events.woken || events.term ? FRESH_MS : last->age_ms;
    cx_mark_cache_refresh(&shepherd->cache, cx_monotonic_ms() - age_ms);
    const struct cx_mark_page *page = shepherd->cache.page;
    struct task_observation observed = {
        .now = cx_monotonic_ms(),
        .term = events.term,
        .request = events.request,
        .woken = events.woken,
        .fenced = page->fenced,
        .status = task_status(shepherd),
        .marks_at = page->read_ms,
        .rank_failed = events.term && another_rank_has_failed(shepherd),
        .unheard = shepherd->unheard,
        .plan = shepherd->held,
    };
    observed.marks = page->marks; /* after their time, so that they are no older */
    if (shepherd->task.phase == TASK_RUNNING && cx_marked(observed.marks, CX_MARK_ENDED))
        observed.outputs = look_at_outputs(shepherd);
    if (observed.status == 0 && (observed.term || shepherd->task.term != TASK_TERM_NONE))
        observed.has_saved = has_checkpoint(shepherd);
    if (shepherd->task.phase == TASK_SEEKING)
        hold_survey(&shepherd->hold, last->fallback, &observed.plan);
    if (shepherd->task.phase >= TASK_SAVING && shepherd->task.phase <= TASK_KILLED)
        observe_parts(shepherd, &observed);
    return observed;
}

static int report(struct shepherd *shepherd, const struct task_actions *actions)
{
    struct report_file *file = &shepherd->file;
    struct cx_list names = {0};
    struct cx_buffer text = {0};
    file->report.part = actions->part;
    file->report.rest = actions->rest;
    file->report.program = hold_program(&shepherd->hold);
    if (shepherd->task.phase == TASK_ANNOUNCED) {
        save_name_receivers(&shepherd->hold, &names);
        cx_buffer_printf(&text, "%s%s in task %lld on %s", names.count ? names.items[0] : "",
                         names.count > 1 ? " and others" : "", (long long)file->report.task,
                         cx_fields_get(shepherd->facts, "node"));
    }
    if (shepherd->task.phase == TASK_RUNNING && actions->rest == REST_WRITING)
        cx_buffer_puts(&text, shepherd->open_output);
    int result = report_file_update(file, shepherd->attempt_dir, text.data);
    cx_list_free(&names);
    cx_buffer_free(&text);
    return result;
}

/* Without it, the other ranks would wait for this one in every attempt. */
static void note_failed_rank(const struct shepherd *shepherd, const struct cx_buffer *fields)
{
    char path[PATH_MAX];
    int marks = cx_marks_read(shepherd->attempt_dir);
    bool is_interrupted = cx_marks_interrupted(marks) || shepherd->task.term != TASK_TERM_NONE;
    if (is_interrupted || another_rank_has_failed(shepherd))
        return;
    cx_path(path, "%s/" CX_TASKS, shepherd->attempt_dir);
    mkdir(path, 0700);
    failed_rank_path(path, shepherd->attempt_dir, shepherd->file.report.srun);
    cx_file_publish(path, fields->data, fields->size, 0600, CX_FILE_ONCE);
}

static void note_failure(const struct shepherd *shepherd)
{
    int status = shepherd->children.status;
    int64_t oom_kills = cx_own_oom_kills();
    if (status == 0 && oom_kills == 0 && shepherd->task.term != TASK_TERM_PASSED)
        return;
    struct cx_buffer fields = {0};
    cx_fields_put_number(&fields, "step", cx_fields_number(shepherd->facts, "step"));
    cx_fields_put_number(&fields, "task", shepherd->file.report.task);
    cx_fields_put(&fields, "node", cx_fields_get(shepherd->facts, "node"));
    cx_fields_put_number(&fields, "status", status);
    cx_fields_put_number(&fields, "oom_kills", oom_kills);
    cx_fields_put_number(&fields, "time", time(NULL));
    cx_failure_add(shepherd->attempt_dir, &fields);
    if (status != 0 && status != W_EXITCODE(CX_EXIT_AGAIN, 0))
        note_failed_rank(shepherd, &fields);
    cx_buffer_free(&fields);
}

static void note_usage(const struct shepherd *shepherd)
{
    char path[PATH_MAX];
    int64_t step = cx_fields_number(shepherd->facts, "step");
    if (shepherd->file.report.task != 0 || step >= CX_USAGE_STEPS)
        return;
    struct cx_buffer fields = {0};
    struct cx_usage usage = cx_usage_of_children();
    cx_fields_put_number(&fields, "step", step);
    cx_fields_put_number(&fields, "tasks", shepherd->file.report.tasks);
    cx_fields_put_number(&fields, "cpus", cx_fields_number(shepherd->facts, "cpus"));
    cx_fields_put_number(&fields, "wall_ms", cx_monotonic_ms() - shepherd->started_at);
    cx_fields_put_number(&fields, "cpu_ms", usage.cpu_ms);
    cx_fields_put_number(&fields, "peak_memory", usage.peak_memory);
    cx_path(path, "%s/" CX_USAGE, shepherd->attempt_dir);
    mkdir(path, 0700);
    cx_usage_path(path, shepherd->attempt_dir, (int)step);
    cx_file_publish(path, fields.data, fields.size, 0600, 0);
    cx_buffer_free(&fields);
}

static struct savers_place place_of(const struct shepherd *shepherd)
{
    return (struct savers_place){.dir = shepherd->dir,
                                 .attempt_dir = shepherd->attempt_dir,
                                 .job = cx_fields_number(shepherd->facts, "job"),
                                 .attempt = shepherd->attempt,
                                 .task = shepherd->file.report.task,
                                 .srun = shepherd->file.report.srun};
}

/* After the death of a node, the job goes on from a periodic save, and nobody can be asked. */
static void look_for_local_files(struct shepherd *shepherd, const struct task_observation *observed)
{
    if (!cx_marked(observed->marks, CX_MARK_PERIODIC) || shepherd->task.phase != TASK_RUNNING ||
        observed->status >= 0 || observed->now < shepherd->next_look)
        return;
    struct savers_place place = place_of(shepherd);
    int64_t age_ms = observed->now - shepherd->started_at;
    shepherd->next_look = savers_guess_local(&shepherd->hold, &place)
                              ? NEVER
                              : observed->now + (age_ms < LOOK_MS ? age_ms : LOOK_MS);
}

static void act(struct shepherd *shepherd, const struct task_actions *actions)
{
    struct hold *hold = &shepherd->hold;
    const struct task *task = &shepherd->task;
    unsigned acts = actions->acts;
    if (acts & TASK_ACT_HOLD) {
        shepherd->oom_before = cx_own_oom_kills();
        shepherd->held = hold_begin(hold, actions->fallback);
    }
    if (acts & TASK_ACT_PRESUME)
        hold_presume(hold);
    /* The report comes first: whoever sees `warned` must not find that this task has nobody. */
    shepherd->unheard = acts & TASK_ACT_REPORT && report(shepherd, actions) < 0;
    shepherd->unheard |= cx_marks_set(shepherd->attempt_dir, actions->set_marks) < 0;
    if (acts & TASK_ACT_SIGNAL)
        save_by_signal(hold);
    if (acts & TASK_ACT_SAY_UNHEARD)
        cx_say("task %lld is not warned: cannot write to %s.",
               (long long)shepherd->file.report.task, shepherd->attempt_dir + strlen(CX_HOST_ROOT));
    if (acts & TASK_ACT_LET_GO)
        hold_let_go(hold);
    if (acts & TASK_ACT_LET_GO && task->phase == TASK_RUNNING)
        shepherd->file.path[0] = '\0';
    if (acts & TASK_ACT_PASS_TERM)
        children_signal_child(&shepherd->children, SIGTERM);
    if (acts & TASK_ACT_BEGIN_TEARDOWN)
        teardown_begin(hold, task->settings.broadcast && task->term != TASK_TERM_NONE);
    if (acts & TASK_ACT_TEARDOWN)
        teardown_continue(hold, &actions->urgency);
    if (acts & TASK_ACT_KILL)
        teardown_kill(hold);
    if (acts & TASK_ACT_NOTE_END)
        note_failure(shepherd);
}

static void set_up(struct shepherd *shepherd, const struct cx_list *facts)
{
    struct policy policy = {.signal = (int)cx_fields_number(facts, "signal"),
                            .target = cx_fields_get(facts, "target")};
    int64_t kill_wait = cx_fields_number(facts, "kill_wait");
    int64_t alert = cx_fields_number(facts, "alert");
    bool broadcast = cx_fields_number(facts, "broadcast") == 1;
    *shepherd = (struct shepherd){
        .facts = facts,
        .attempt = (int)cx_fields_number(facts, "attempt"),
        .started_at = cx_monotonic_ms(),
        .awaits_children = cx_fields_number(facts, "awaits_children") == 1,
        .children = {.child = (pid_t)cx_fields_number(facts, "child"),
                     .status = -1,
                     .requests = {policy.signal == CX_SIGNAL_FILE ? SIGUSR1 : policy.signal},
                     .broadcast = broadcast},
        .file.report = {.task = cx_fields_number(facts, "task"),
                        .tasks = cx_fields_number(facts, "tasks")},
        .task.settings = {.signal = policy.signal,
                          .broadcast = broadcast,
                          .kill_wait_ms = (kill_wait > 0 ? kill_wait : USUAL_KILL_WAIT) * 1000,
                          .unsignalled = cx_fields_number(facts, "unsignalled") == 1,
                          .alert_at = alert > 0 ? cx_monotonic_ms() + alert - cx_wall_ms() : NEVER},
    };
    snprintf(shepherd->file.report.srun, SRUN_NAME_SIZE, "%s", cx_fields_get(facts, "srun"));
    cx_path(shepherd->dir, CX_HOST_ROOT "%s", cx_fields_get(facts, "dir"));
    cx_attempt_path(shepherd->attempt_dir, shepherd->dir, shepherd->attempt);
    hold_init(&shepherd->hold, &shepherd->children, &policy, shepherd->dir);
    /* Holding the task's descriptors would keep its peers from seeing them close. */
    cx_close_from(STDERR_FILENO + 1);
    cx_mark_cache_open(&shepherd->cache, dup(STDIN_FILENO), shepherd->dir,
                       cx_fields_number(facts, "job"), shepherd->attempt);
    umask(0077);
}

int main(int argc, char **argv)
{
    static struct shepherd shepherd;
    struct cx_list facts = {.items = argv, .count = (size_t)argc};
    int64_t signal = cx_fields_number(&facts, "signal");
    if (cx_fields_number(&facts, "child") <= 0 || !cx_fields_get(&facts, "dir") ||
        !cx_fields_get(&facts, "node") || !cx_fields_get(&facts, "srun") || signal < 0 ||
        signal > SIGRTMAX) {
        cx_say("a task's shepherd was started without its settings. Leave SLURM_CLUSTRIX_STEP as "
               "it is.");
        return EXIT_FAILURE;
    }
    children_begin();
    set_up(&shepherd, &facts);
    if (shepherd.file.report.task == 0)
        cx_mark_set(shepherd.attempt_dir, CX_MARK_STEPS);

    struct task_actions actions = {.age_ms = FRESH_MS};
    while (shepherd.task.phase != TASK_OVER) {
        struct task_observation observed = observe(&shepherd, &actions);
        actions = task_step(&shepherd.task, &observed);
        act(&shepherd, &actions);
        look_for_local_files(&shepherd, &observed);
    }
    note_usage(&shepherd);
    if (cx_marked(shepherd.cache.page->marks, CX_MARK_LOCAL))
        local_runs_settle(shepherd.attempt_dir, shepherd.children.child);
    struct savers_place place = place_of(&shepherd);
    place.is_final = true;
    savers_leave(&shepherd.hold, &place);
    exit_as(shepherd.task.status);
}
