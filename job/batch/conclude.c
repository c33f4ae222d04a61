/* Stores how the attempt has ended, for the notary and for the next attempt. */
#include "batch/attempt.h"

#include "base/directory.h"
#include "base/duration.h"
#include "node/say.h"
#include "node/usage.h"
#include "node/watch.h"
#include "save/done_owner.h"

#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

enum {
    NEARLY_FULL = 95, /* percent */
    PRUNE_MS = 3000,
    BEFORE_INTERRUPTION_MS = 5000,
};

static int percent_used(uint64_t total, uint64_t unused, uint64_t available)
{
    uint64_t used = total - unused;
    return used + available == 0 ? 0 : (int)((double)used * 100 / (double)(used + available));
}

static void put_full_filesystems(const struct attempt *attempt)
{
    const char *paths[] = {"/tmp", "/dev/shm", attempt->directory.work};
    cJSON *list = NULL;
    for (size_t i = 0; i < CX_COUNT(paths); i++) {
        struct statvfs disk;
        if (statvfs(paths[i], &disk) < 0)
            continue;
        int blocks = percent_used(disk.f_blocks, disk.f_bfree, disk.f_bavail);
        int inodes = percent_used(disk.f_files, disk.f_ffree, disk.f_favail);
        if (blocks < NEARLY_FULL && inodes < NEARLY_FULL)
            continue;
        if (!list)
            list = cx_json_put_array(notes_reported(attempt), "full_filesystems");
        cJSON *entry = cx_json_put_object(list, NULL);
        cx_json_put_name(entry, "path", paths[i]);
        cx_json_put_number(entry, "percent", blocks > inodes ? blocks : inodes);
    }
}

static void put_usage(const struct attempt *attempt)
{
    cJSON *reported = notes_reported(attempt);
    struct cx_usage usage = cx_usage_of_children();
    cx_json_put_number(reported, "time_limit", attempt->controller.questions.view.answer.limit);
    cx_json_put_number(reported, "cpu_ms", usage.cpu_ms);
    cx_json_put_number(reported, "peak_memory", usage.peak_memory);
}

static void put_progress(const struct attempt *attempt)
{
    const struct batch *batch = &attempt->batch;
    cJSON *reported = notes_reported(attempt);
    struct progress progress = progress_measure(&attempt->directory, &attempt->globs);
    bool just_finished =
        batch->ending.reason == REASON_HASHING_CUT_OFF && attempt->left != LEFT_HASHING;
    if (just_finished)
        cx_json_put_number(attempt->end_note, "finished_in", attempt->directory.attempt);
    cx_json_put_bool(reported, "progressed",
                     just_finished || batch->evidence.tally.progressed ||
                         strcmp(progress.text, attempt->progress.text) != 0);
    cx_json_put_text(reported, "progress", progress.any ? progress.text : attempt->progress.text);
    cx_json_put_bool(attempt->end_note, "may_have_finished", batch->ending.may_have_finished);
}

static const char *read_objection(struct attempt *attempt)
{
    char path[PATH_MAX];
    struct cx_buffer sentence = {0};
    cx_mark_path(path, attempt->directory.path, CX_MARK_OBJECTION);
    cx_file_read(path, 0, CX_MESSAGE_SIZE, &sentence);
    cx_fail(&attempt->problem, "%s",
            sentence.size > 0 ? sentence.data
                              : "The job was stopped, and the disk had no room for the reason.");
    cx_buffer_free(&sentence);
    return attempt->problem.message;
}

/* The sentence for the record, or NULL where the script's status says it all. */
static const char *explain(struct attempt *attempt)
{
    switch (attempt->batch.ending.reason) {
    case REASON_RANK_FAILED:
        work_explain_rank(attempt);
        return attempt->problem.message;
    case REASON_STATUS:
        return work_explain_status(attempt) ? attempt->problem.message : NULL;
    case REASON_UNHANDLED:
    case REASON_OUTPUTS:
        return attempt->problem.message[0] ? attempt->problem.message : NULL;
    case REASON_OBJECTION:
        return read_objection(attempt);
    case REASON_EXIT_AFTER_TERM:
        return "The script did not count as finished: it exited 0 after it was sent TERM.";
    case REASON_SUCCESSOR_WAITS:
        return "The script was interrupted after it had submitted a successor that waits for its "
               "success, and a requeue would submit a second. Move that sbatch to the script's "
               "end.";
    case REASON_SAVE_IN_DOUBT:
        return "The warned program wrote a directory and then did not exit, so nobody can tell "
               "whether its save is whole. Have it exit after saving, or give it time with "
               "--clustrix-warn=90s or more.";
    case REASON_UNKNOWN:
        return "The script exited 0, but the notes of its commands and tasks could not be read.";
    default:
        return NULL;
    }
}

/* Slurm and `why` get the status of what failed, as they would with `set -e`. */
static void adopt_failure_status(struct attempt *attempt)
{
    struct ending *ending = &attempt->batch.ending;
    int status = attempt->failure_status;
    bool is_failure = ending->reason == REASON_UNHANDLED || ending->reason == REASON_RANK_FAILED;
    if (!is_failure || status <= 0 || status == W_EXITCODE(CX_EXIT_AGAIN, 0))
        return;
    ending->status = WIFSIGNALED(status) ? W_EXITCODE(128 + WTERMSIG(status), 0) : status;
}

static void put_ending(struct attempt *attempt)
{
    const struct batch *batch = &attempt->batch;
    const struct ending *ending = &batch->ending;
    cJSON *note = attempt->end_note;
    notes_put_programs(attempt);
    cx_json_put_text(note, "ending", cx_ending_name(ending->kind));
    cx_json_put_text(note, "cause", cx_cause_name(ending->cause));
    const char *problem = explain(attempt);
    cx_json_put_text(note, "problem", problem);
    bool names_command = ending->reason == REASON_STATUS || ending->reason == REASON_UNHANDLED ||
                         ending->reason == REASON_RANK_FAILED;
    if (ending->reason == REASON_OBJECTION)
        cx_json_put_bool(notes_reported(attempt), "script_at_fault", true);
    if (problem && !names_command)
        cx_json_put_text(notes_reported(attempt), "objection", problem);
    if (attempt->controller.questions.view.answer.node_down || ending->reason == REASON_LOST_HOST)
        cx_json_put_bool(note, "lost_node", true);
    if (cx_marked(batch->evidence.marks, CX_MARK_LOST_CONTROLLER))
        cx_json_put_bool(notes_reported(attempt), "lost_controller", true);
    /* It may have crashed for the end of those that were warned. */
    bool has_crashed = batch->evidence.tally.parts[PART_NONE] > 0 && ending->save == SAVE_FAILED;
    if (batch->evidence.traits & TRAIT_ABSENT || has_crashed)
        cx_json_put_bool(note, "unwarned_rank", true);
    bool has_ended = attempt->controller.questions.view.answer.state == CX_SLURM_PREEMPTED;
    if (ending->is_unconfirmed)
        cx_json_put_bool(note, "unconfirmed", true);
    if (batch->evidence.term == TERM_REQUEUE ||
        (batch->evidence.term == TERM_PREEMPT && !has_ended))
        cx_json_put_bool(note, "slurm_requeues", true);
    /* A failure just before Slurm's TERM may be the first sign of the interruption. */
    bool came_first = batch->evidence.term == TERM_NONE ||
                      attempt->failed_at + BEFORE_INTERRUPTION_MS < batch->term_at;
    if (ending->reason == REASON_RANK_FAILED || ending->reason == REASON_OBJECTION ||
        (ending->reason == REASON_UNHANDLED && came_first))
        cx_json_put_bool(note, "failure_stands", true);
    adopt_failure_status(attempt);
}

static void tidy_up(struct attempt *attempt)
{
    static const char *const parts[] = {CX_TASKS, CX_EXITS};
    static const enum cx_mark marks[] = {CX_MARK_TASKS, CX_MARK_EXITS};
    if (attempt->batch.ending.reason != REASON_OBJECTION)
        checkpoints_prune(&attempt->directory, &attempt->children, true);
    pid_t pruner = attempt->children.helpers[HELPER_PRUNER];
    bool has_time = !term_ends_job(attempt->batch.evidence.term);
    if (pruner > 0 && has_time)
        cx_child_wait(pruner, PRUNE_MS);
    for (size_t i = 0; i < CX_COUNT(parts); i++) {
        char path[PATH_MAX];
        cx_path(path, "%s/%s", attempt->directory.path, parts[i]);
        if (cx_marked(attempt->batch.evidence.marks, marks[i]))
            cx_tree_remove(path);
    }
    char awaited[PATH_MAX];
    cx_path(awaited, "%s/" CX_WATCH_AWAITED, attempt->directory.path);
    cx_tree_remove(awaited);
}

void attempt_conclude(struct attempt *attempt)
{
    const struct cx_attempt_dir *directory = &attempt->directory;
    struct ending *ending = &attempt->batch.ending;
    bool is_whole = ending->save == SAVE_WHOLE;
    say_ending(attempt);
    if (is_whole && checkpoint_confirm(directory) < 0) {
        cx_say("cannot confirm the checkpoint in %s/" CX_CHECKPOINTS ": %m.", directory->work);
        is_whole = false;
    }
    if (attempt->batch.warning.began_at > 0 && ending->save != SAVE_NONE)
        notes_put_warning(attempt, is_whole);
    put_usage(attempt);
    put_progress(attempt);
    put_ending(attempt);
    done_owner_end(directory, attempt->done.path, attempt->end_note);
    if (ending->kind != CX_ENDING_FINISHED && !is_whole)
        put_full_filesystems(attempt);
    if (notes_write_end(attempt) < 0 && ending->status == 0) {
        cx_say("the script has finished, but its result cannot be recorded in %s on node %s: %m.",
               directory->path, directory->node);
        ending->status = W_EXITCODE(EXIT_FAILURE, 0);
    }
    rerun_leave_notes(attempt);
    tidy_up(attempt);
}
