/* After the script: was that the end of the work? If so, its outputs are hashed. */
#include "shepherd/attempt.h"

#include "base/directory.h"
#include "base/duration.h"
#include "base/number.h"
#include "format/checkpoint.h"
#include "format/marks.h"
#include "format/outputs.h"
#include "support/say.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SHORT_JOB_MS = 2000,
    INQUIRY_MS = 5000,
    LEFTOVER_MS = 300,
    PRUNE_MS = 3000,
    OVERDUE_MS = 120000,
    SMALL_VALUE = 16 << 20,
};

static bool exited_with(const struct attempt *attempt, int code)
{
    return WIFEXITED(attempt->family.status) && WEXITSTATUS(attempt->family.status) == code;
}

/* Slurm would kill them too; we do it sooner, so that none changes an output after its hashing. */
static void end_leftovers(struct attempt *attempt)
{
    int64_t give_up = cx_monotonic_ms() + LEFTOVER_MS;
    while (family_has_members(&attempt->family) && cx_monotonic_ms() < give_up)
        attend(attempt, 20);
    family_kill(&attempt->family);
}

/* A script can exit 0 before Slurm's TERM reaches it, though its work is not done: a program that
 * stops on its own timer has run `scontrol requeue`, or Slurm has ended or refused its steps. A
 * success record would then keep the next attempt from running. */
static bool term_is_on_its_way(struct attempt *attempt, bool ran_srun)
{
    bool deals_with_slurm = attempt->script.requeues || attempt->script.launches || ran_srun;
    if (cx_wall_ms() < attempt->started_at + SHORT_JOB_MS && !deals_with_slurm)
        return false;
    int64_t asked = limit_ask(&attempt->limit);
    while (!limit_knows(&attempt->limit, asked, INQUIRY_MS))
        attend(attempt, 100);
    enum cx_slurm_state state = attempt->limit.slurm.state;
    return state != CX_SLURM_RUNNING && state != CX_SLURM_UNASKED;
}

static void run_again(struct attempt *attempt, enum cx_cause cause, bool orderly)
{
    if (attempt->save.cause == CX_CAUSE_UNKNOWN)
        attempt->save.cause = cause;
    attempt->again = true;
    attempt->orderly = orderly;
}

static bool done_file_is_missing(const struct attempt *attempt)
{
    char parent[PATH_MAX];
    if (!attempt->place.spec.done)
        return false;
    cx_path_parent(parent, attempt->done);
    cx_directory_refresh(parent);
    return !cx_file_exists(attempt->done);
}

/* A requeue may have cut a step short, or lost one of its nodes, and the script gone on. */
static bool ran_undisturbed(const struct attempt *attempt, int marks)
{
    char failures[PATH_MAX];
    cx_path(failures, "%s/" CX_FAILURES, attempt->place.own);
    bool one_node = cx_number(getenv("SLURM_JOB_NUM_NODES"), 1) == 1;
    return !cx_marked(marks, CX_MARK_TERMINATED) && !cx_file_exists(failures) &&
           !(attempt->got_term && attempt->family.broadcast) &&
           (one_node || attempt->script.requeues);
}

/* For a script that came to its end, rather than being ended after a save. */
static void judge_exit(struct attempt *attempt)
{
    int marks = cx_marks_read(attempt->place.own);
    struct step_trouble trouble = notes_review_log(attempt);
    bool warned = cx_marked(marks, CX_MARK_WARNED) && !cx_marked(marks, CX_MARK_RELEASED);
    if (exited_with(attempt, 0) && !warned && !attempt->got_term &&
        term_is_on_its_way(attempt, trouble.any || cx_marked(marks, CX_MARK_STEPS)))
        attempt->got_term = true;
    if (warned) {
        run_again(attempt, CX_CAUSE_REQUESTED, false);
    } else if (trouble.lost_host) {
        cx_say("srun could not reach a node, so the script is to run again.");
        run_again(attempt, CX_CAUSE_NODE_FAILURE, false);
    } else if (exited_with(attempt, CX_EXIT_AGAIN)) {
        cx_say("the script exited 85: it has saved, and is to run again.");
        run_again(attempt, CX_CAUSE_REQUESTED, true);
    } else if (trouble.refused) {
        cx_say("Slurm refused to start a step, since the job's time is over.");
        run_again(attempt, CX_CAUSE_TIME_LIMIT, false);
    } else if (!exited_with(attempt, 0)) {
        return;
    } else if (attempt->got_term && attempt->limit.slurm.state != CX_SLURM_PENDING) {
        cx_json_put_text(attempt->end_note, "problem", "it exited 0 after it was sent TERM");
    } else if (attempt->got_term) {
        run_again(attempt, CX_CAUSE_REQUEUED, ran_undisturbed(attempt, marks));
    } else if (done_file_is_missing(attempt)) {
        cx_say("the script exited 0 without %s, so it is to run again.", attempt->done);
        run_again(attempt, CX_CAUSE_REQUESTED, true);
    }
}

static int list_outputs(struct attempt *attempt)
{
    const struct cx_place *place = &attempt->place;
    struct cx_error error;
    if (cx_outputs_list(attempt->end_note, place->dir, place->attempt, &attempt->outputs, &error) <
        0) {
        cx_say("%s.", error.message);
        return -1;
    }
    const cJSON *warning = NULL;
    cJSON_ArrayForEach (warning, cx_json_get(attempt->end_note, "warnings"))
        cx_say("warning: %s", cJSON_GetStringValue(warning));
    if (notes_write_end(attempt) == 0)
        return 0;
    cx_say("the script has finished, but its result cannot be recorded in %s on node %s: %m.",
           place->own, place->node);
    return -1;
}

static bool has_little_to_hash(const struct attempt *attempt)
{
    char path[PATH_MAX];
    struct stat value = {0};
    struct cx_list names = {0};
    cx_path(path, "%s/" CX_VALUE, attempt->place.own);
    lstat(path, &value);
    cx_path(path, "%s/" CX_OUT, attempt->place.dir);
    cx_directory_list(path, &names);
    bool little = attempt->outputs.count == 0 && names.count == 0 && value.st_size < SMALL_VALUE;
    cx_list_free(&names);
    return little;
}

/* Returns 0 or -1; or 1 if it was cut off. */
static int hash_outputs(struct attempt *attempt)
{
    struct family *family = &attempt->family;
    pid_t hasher = has_little_to_hash(attempt) ? -1 : family_fork(family, HELPER_HASHER);
    if (hasher < 0)
        return list_outputs(attempt);
    if (hasher == 0)
        _exit(list_outputs(attempt) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
    bool out_of_time = false;
    while (family->helpers[HELPER_HASHER] && !attempt->got_term && !out_of_time) {
        attend(attempt, 1000);
        /* A job that cannot be requeued may as well use its last seconds. */
        out_of_time = attempt->place.spec.no_requeue != 1 &&
                      limit_has_come(&attempt->limit, last_moment(attempt));
    }
    if (!family->helpers[HELPER_HASHER])
        return family->helper_status[HELPER_HASHER] == 0 ? 0 : -1;
    cx_child_wait(family->helpers[HELPER_HASHER], 0);
    family->helpers[HELPER_HASHER] = 0;
    attempt->save.cause = out_of_time ? CX_CAUSE_TIME_LIMIT : CX_CAUSE_REQUEUED;
    return 1;
}

static void confirm_checkpoint(const struct attempt *attempt)
{
    char path[PATH_MAX];
    const struct cx_place *place = &attempt->place;
    cx_path(path, "%s/" CX_CHECKPOINTS, place->dir);
    cx_directory_refresh(path);
    cx_checkpoint_path(path, place->dir, place->job, place->attempt);
    if (cx_file_exists(path) &&
        (cx_tree_sync(path) < 0 || cx_mark_set(place->own, CX_MARK_ORDERLY) < 0))
        cx_say("cannot confirm the checkpoint %s: %m.", path);
}

static void prune(struct attempt *attempt)
{
    char roll[PATH_MAX];
    progress_prune(attempt);
    int64_t give_up = cx_monotonic_ms() + PRUNE_MS;
    while (attempt->family.helpers[HELPER_PRUNER] && cx_monotonic_ms() < give_up)
        attend(attempt, 100);
    cx_path(roll, "%s/" CX_TASKS, attempt->place.own);
    if (attempt->save.began_at)
        cx_tree_remove(roll);
}

/* Ending in the grace time would have Slurm count the job as failed, or toward MaxBatchRequeue,
 * depending on its release. Its own kill does what the site has configured. */
static void await_preemption(struct attempt *attempt)
{
    const struct cx_answer *slurm = &attempt->limit.slurm;
    bool said = false;
    while (slurm->state == CX_SLURM_RUNNING && slurm->preempted && !attempt->got_term &&
           cx_wall_ms() < slurm->end * 1000 + OVERDUE_MS) {
        if (!said)
            cx_say("waiting for Slurm to carry out the preemption.");
        said = true;
        attend(attempt, 4000);
    }
}

static int conclude_unfinished(struct attempt *attempt)
{
    int status = attempt->family.status < 0 ? W_EXITCODE(0, SIGKILL) : attempt->family.status;
    if (attempt->orderly)
        confirm_checkpoint(attempt);
    notes_close(attempt, !attempt->orderly);
    notes_write_end(attempt);
    prune(attempt);
    if (attempt->again)
        await_preemption(attempt);
    if (attempt->again)
        return W_EXITCODE(CX_EXIT_AGAIN, 0);
    return status != 0 ? status : W_EXITCODE(attempt->got_term ? 128 + SIGTERM : EXIT_FAILURE, 0);
}

int finish(struct attempt *attempt)
{
    bool ended_by_itself = attempt->phase != PHASE_OVER;
    attempt->phase = PHASE_OVER;
    if (ended_by_itself && !attempt->hash_only) {
        end_leftovers(attempt);
        judge_exit(attempt);
    }
    if (attempt->again || attempt->got_term || !exited_with(attempt, 0))
        return conclude_unfinished(attempt);

    notes_close(attempt, false);
    int hashed = hash_outputs(attempt);
    if (hashed == 0) {
        prune(attempt);
        return 0;
    }
    if (hashed > 0) {
        cx_say("the script has finished, but there was no time to hash its outputs.");
        if (!attempt->hash_only)
            cx_json_put_number(attempt->end_note, "finished_in", attempt->place.attempt);
        attempt->again = true;
    } else {
        cx_json_put_text(attempt->end_note, "problem", "its outputs could not be listed");
    }
    cJSON_DeleteItemFromObjectCaseSensitive(attempt->end_note, "outputs");
    return conclude_unfinished(attempt);
}
