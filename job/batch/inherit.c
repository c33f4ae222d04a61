/* What the attempt before this one has left for it to do. Only notes and marks can say so: an
 * attempt that died with its node may have lost what it wrote. */
#include "batch/attempt.h"

#include "node/say.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

static int64_t find_finished(const cJSON *start, const cJSON *end)
{
    int64_t finished = cx_json_number(end, "finished_in");
    return finished >= 0 ? finished : cx_json_number(start, "finished_in");
}

static void read_programs(struct attempt *attempt, const cJSON *end)
{
    const cJSON *programs = cx_json_get(end, "programs");
    const cJSON *name = NULL;
    cJSON_ArrayForEach (name, programs)
        if (cJSON_IsString(name) && attempt->programs.count < NAMES_KEPT)
            cx_list_add(&attempt->programs, name->valuestring);
}

/* A shell that is continued for its traps has its program's files checked only then, when the
 * requeue is decided already. */
static void take_late_objection(const char *attempt_dir, const char *last)
{
    char path[PATH_MAX];
    struct cx_buffer sentence = {0};
    cx_mark_path(path, last, CX_MARK_OBJECTION);
    if (cx_file_read(path, 0, CX_MESSAGE_SIZE, &sentence) == 0)
        cx_object(attempt_dir, "%s", cx_buffer_text(&sentence));
    cx_buffer_free(&sentence);
}

/* Someone who requeues a job that has ended wants it run again. Slurm's own requeue of a running
 * job must not bring back what had failed, or had handed over. */
static enum duty_left choose(struct attempt *attempt, int last, cJSON *start_note)
{
    const struct cx_attempt_dir *directory = &attempt->directory;
    char path[PATH_MAX];
    cx_attempt_path(path, directory->work, last);
    cJSON *start = cx_attempt_dir_read(directory, last, CX_START_NOTE);
    cJSON *end = cx_attempt_dir_read(directory, last, CX_END_NOTE);
    cJSON *record = cx_attempt_dir_read(directory, last, CX_RECORD);
    bool was_requeued =
        !record || cx_outcome_parse(cx_json_string(record, "outcome")) == CX_OUTCOME_REQUEUED ||
        cx_json_is_true(end, "slurm_requeues");
    int64_t finished = find_finished(start, end);
    attempt->earlier_successor = cx_marks_successor(cx_marks_read(path));
    read_programs(attempt, end);
    attempt->lacked_rank = cx_json_is_true(end, "unwarned_rank");
    attempt->follows_lost_node = !record || cx_json_is_true(end, "lost_node");

    if (was_requeued && !cx_json_is_true(end, "reported.script_at_fault"))
        take_late_objection(directory->path, path);

    enum duty_left left = LEFT_SCRIPT;
    if (finished >= 0 && finished < directory->attempt) {
        left = LEFT_HASHING;
        cx_json_put_number(start_note, "finished_in", finished);
    } else if (was_requeued && attempt->earlier_successor != CX_SUCCESSOR_NONE) {
        left = LEFT_SUCCESSOR;
    } else if (was_requeued && cx_json_is_true(end, "failure_stands") &&
               cx_cause_parse(cx_json_string(record, "cause")) != CX_CAUSE_NODE_FAILURE) {
        left = LEFT_FAILURE;
        const char *problem = cx_json_string(end, "problem");
        cx_fail(&attempt->problem, "In attempt %d: %s", last, problem ? problem : "");
        cx_json_put_copy(notes_reported(attempt), "unhandled",
                         cx_json_get(end, "reported.unhandled"));
    } else if (was_requeued && cx_json_is_true(record, "reported.next_unsignalled")) {
        left = LEFT_UNSIGNALLED;
        cx_json_put_bool(cx_json_get(start_note, "reported"), "unsignalled", true);
    }
    cJSON_Delete(start);
    cJSON_Delete(end);
    cJSON_Delete(record);
    return left;
}

void inherit_plan(struct attempt *attempt, cJSON *start_note)
{
    const struct cx_attempt_dir *directory = &attempt->directory;
    int last = directory->attempt > 0 ? cx_attempt_before(directory->work, directory->attempt) : -1;
    attempt->left = last < 0 ? LEFT_SCRIPT : choose(attempt, last, start_note);
}

static int take_over_value(const struct cx_attempt_dir *directory, int finished)
{
    static const char *const kept[] = {CX_VALUE, CX_REPORTED_ERROR};
    for (size_t i = 0; i < CX_COUNT(kept); i++) {
        char from[PATH_MAX];
        char to[PATH_MAX];
        cx_path(from, "%s/" CX_ATTEMPTS "/%d/%s", directory->work,
                cx_attempt_before(directory->work, directory->attempt), kept[i]);
        if (!cx_file_exists(from))
            cx_path(from, "%s/" CX_ATTEMPTS "/%d/%s", directory->work, finished, kept[i]);
        cx_path(to, "%s/%s", directory->path, kept[i]);
        if (link(from, to) < 0 && errno != ENOENT && rename(from, to) < 0)
            return -1;
    }
    return 0;
}

void inherit_take_over(struct attempt *attempt, const cJSON *start_note)
{
    int finished = (int)cx_json_number(start_note, "finished_in");
    if (attempt->left == LEFT_HASHING && take_over_value(&attempt->directory, finished) < 0)
        attempt->left = LEFT_SCRIPT; /* running the script again is slower, but loses nothing */
    switch (attempt->left) {
    case LEFT_HASHING:
        cx_json_put_number(attempt->end_note, "finished_in", finished);
        cx_say("the script finished in attempt %d; only its outputs are left to hash.", finished);
        break;
    case LEFT_FAILURE:
        attempt->work = WORK_FAILED;
        cx_say("the script is not run again, since it had failed before Slurm requeued it.");
        break;
    case LEFT_SUCCESSOR:
        cx_say("the script is not run again, since it has submitted its successor.");
        break;
    case LEFT_UNSIGNALLED:
        cx_say("the warned program has so far ended without saving, so this last attempt runs it "
               "with no warning.");
        break;
    case LEFT_SCRIPT:
        break;
    }
}
