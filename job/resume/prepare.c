/* Before the script runs again. */
#include "resume/inputs.h"

#include "base/directory.h"
#include "base/number.h"
#include "base/text.h"
#include "format/lent.h"
#include "format/marks.h"
#include "format/stage.h"
#include "format/workdir.h"
#include "node/say.h"
#include "node/watch.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    REPORT_MS = 1000
};

/* The attempt before this one, which may be that of a job that was retried. */
static void find_last_attempt(const struct rerun *rerun, char path[PATH_MAX])
{
    char holder[PATH_MAX];
    struct cx_retried *retried = NULL;
    int last = cx_attempt_before(rerun->dir, rerun->attempt);
    int count = last < 0 ? cx_retried_list(rerun->dir, &retried) : 0;
    cx_path(holder, "%s", rerun->dir);
    if (count > 0) {
        cx_retried_path(holder, rerun->dir, &retried[count - 1]);
        last = cx_attempt_latest(holder);
    }
    free(retried);
    path[0] = '\0';
    if (last >= 0)
        cx_attempt_path(path, holder, last);
}

static int64_t find_first_start(const struct rerun *rerun, const char *last)
{
    char path[PATH_MAX];
    struct cx_list fields = {0};
    struct cx_buffer note = {0};
    cx_carried_read(rerun->dir, CX_CARRIED_JOB, CX_JOB_SINCE, &fields);
    int64_t since = cx_fields_number(&fields, "since");
    cx_list_free(&fields);
    if (since >= 0)
        return since;
    cx_path(path, "%s/" CX_START_NOTE, last[0] ? last : rerun->attempt_dir);
    since = rerun_written_at(path) < 0 ? 0 : rerun_written_at(path);
    cx_fields_put_number(&note, "since", since);
    cx_carried_write(rerun->dir, CX_CARRIED_JOB, CX_JOB_SINCE, &note, 0);
    cx_buffer_free(&note);
    return since;
}

/* What an old script was to do binds no new one. */
static void release_from_old_script(struct rerun *rerun, int64_t replaced)
{
    struct cx_list open = {0};
    for (size_t i = 0; i < rerun->streams.count; i++)
        if (rerun_noted_at(rerun, CX_CARRIED_STREAM, rerun->streams.items[i].name) < replaced)
            note_set(&rerun->streams, &rerun->streams.items[i], "old", 1);
    for (size_t i = 0; i < rerun->programs.count; i++) {
        struct note *note = &rerun->programs.items[i];
        if (rerun_noted_at(rerun, CX_CARRIED_PROGRAM, note->name) >= replaced)
            continue;
        note_set(&rerun->programs, note, "ran", 1);
        note_set(&rerun->programs, note, "old", 1);
    }
    cx_carried_list(rerun->dir, CX_CARRIED_OPEN, &open);
    for (size_t i = 0; i < open.count; i++)
        if (rerun_noted_at(rerun, CX_CARRIED_OPEN, open.items[i]) < replaced)
            cx_carried_remove(rerun->dir, CX_CARRIED_OPEN, open.items[i]);
    cx_list_free(&open);
    if (rerun_noted_at(rerun, CX_CARRIED_JOB, CX_JOB_OBJECTION) < replaced)
        cx_carried_remove(rerun->dir, CX_CARRIED_JOB, CX_JOB_OBJECTION);
}

static void repeat_objection(const struct rerun *rerun)
{
    char path[PATH_MAX];
    struct cx_buffer sentence = {0};
    cx_carried_path(path, rerun->dir, CX_CARRIED_JOB, CX_JOB_OBJECTION);
    if (cx_file_read(path, 0, CX_MESSAGE_SIZE, &sentence) == 0)
        cx_object(rerun->attempt_dir, "%s", cx_buffer_text(&sentence));
    cx_buffer_free(&sentence);
}

static int64_t count_ranks(const struct rerun *rerun, const struct cx_checkpoint *checkpoint)
{
    int64_t ranks = cx_number(getenv("SLURM_NTASKS"), INT32_MAX);
    int64_t warned = 0;
    for (size_t i = 0; i < rerun->programs.count; i++) {
        const struct note *note = &rerun->programs.items[i];
        if (note_is_of(note, checkpoint) && note_is(note, "stage", checkpoint->owner))
            warned += note_number(note, "ranks");
    }
    return warned > 0 ? warned : ranks;
}

static bool numbers_by_rank(const char *script)
{
    static const char form[] = "CLUSTRIX_CHECKPOINT[}\"]*\\.[\"\\${(]*[A-Z_]*(PROCID|RANK)";
    regex_t pattern;
    if (regcomp(&pattern, form, REG_EXTENDED | REG_NOSUB) != 0)
        return false;
    bool does = regexec(&pattern, script, 0, NULL, 0) == 0;
    regfree(&pattern);
    return does;
}

static void check_ranks(const struct rerun *rerun)
{
    int64_t job = rerun->job;
    struct cx_checkpoints list;
    cx_checkpoints_list(rerun->dir, job, &list);
    for (const struct cx_checkpoint *at = list.items; at && at < list.items + list.count; at++) {
        bool is_due =
            at == cx_checkpoints_newest(&list, at->owner) && at->number >= 0 &&
            (!at->owner[0] || cx_stage_state(rerun->dir, at->owner) == CX_STAGE_UNFINISHED);
        int64_t ranks = is_due ? count_ranks(rerun, at) : 0;
        if (ranks < 2)
            continue;
        if (numbers_by_rank(cx_buffer_text(&rerun->text)) ||
            cx_checkpoint_sharing(rerun->dir, job, &list, at, ranks) == CX_SHARING_LIKELY)
            cx_object(rerun->attempt_dir,
                      "Each rank has saved under a number of its own, but a number after "
                      "$CLUSTRIX_CHECKPOINT means a later save, so all would resume from %s. None "
                      "was deleted. Have each rank write $CLUSTRIX_CHECKPOINT/$SLURM_PROCID, after "
                      "mkdir -p of that directory, and read $CLUSTRIX_RESUME/$SLURM_PROCID.",
                      at->name);
    }
    cx_checkpoints_free(&list);
}

/* A program that stops by itself, and has the script exit 85 or leave no done file, has saved. */
static void note_own_stop(const struct rerun *rerun, const char *last)
{
    char path[PATH_MAX];
    struct cx_list stages = {0};
    cx_mark_path(path, last, CX_MARK_OWN_STOP);
    cx_carried_list(rerun->dir, CX_CARRIED_OPEN, &stages);
    if (last[0] && cx_file_exists(path) && stages.count == 0)
        cx_carried_write(rerun->dir, CX_CARRIED_JOB, CX_JOB_OWN_STOP, &(struct cx_buffer){0}, 0);
    cx_list_free(&stages);
}

static void note_last_stage(const struct rerun *rerun)
{
    struct cx_list stages = {0};
    struct cx_buffer note = {0};
    const char *last = "";
    int64_t latest = 0;
    cx_carried_list(rerun->dir, CX_CARRIED_STAGE, &stages);
    for (size_t i = 0; i < stages.count; i++) {
        int64_t began = rerun_stage_began(rerun, stages.items[i]);
        last = began > latest ? stages.items[i] : last;
        latest = began > latest ? began : latest;
    }
    cx_fields_put(&note, "stage", last);
    if (last[0])
        cx_carried_write(rerun->dir, CX_CARRIED_JOB, CX_JOB_LAST_STAGE, &note, 0);
    else
        cx_carried_remove(rerun->dir, CX_CARRIED_JOB, CX_JOB_LAST_STAGE);
    cx_buffer_free(&note);
    cx_list_free(&stages);
}

/* A shell's child becomes its program only after the redirections, and on a busy node much later.
 * All that asks for a start allows it a tick. */
static void date_starts(struct rerun *rerun)
{
    for (size_t i = 0; i < rerun->programs.count; i++) {
        struct note *note = &rerun->programs.items[i];
        const char *dot = strrchr(note->name, '.');
        int64_t began =
            !dot || note_is(note, "task", "0")
                ? -1
                : unended_find_launch(rerun, dot + 1, note_number(note, "started") + CX_TICK_NS,
                                      note_number(note, "warned"));
        if (began > 0)
            note_set(&rerun->programs, note, "started", began - CX_TICK_NS);
    }
}

/* The kernel rounds a process's start down to a clock tick, so a program may seem older than the
 * stage that it runs in, or follows. */
static void order_starts(struct rerun *rerun)
{
    struct cx_list fields = {0};
    cx_carried_read(rerun->dir, CX_CARRIED_JOB, CX_JOB_LAST_STAGE, &fields);
    const char *last = cx_fields_get(&fields, "stage");
    for (size_t i = 0; i < rerun->programs.count && last; i++) {
        struct note *note = &rerun->programs.items[i];
        int64_t started = note_number(note, "started");
        int64_t began = rerun_stage_began(rerun, last);
        if (started < began && began < started + CX_TICK_NS)
            note_set(&rerun->programs, note, "started", began);
    }
    cx_list_free(&fields);
}

static void note_side_by_side(const struct rerun *rerun)
{
    struct cx_list open = {0};
    int count = 0;
    cx_carried_list(rerun->dir, CX_CARRIED_OPEN, &open);
    for (size_t i = 0; i < open.count; i++)
        count += !strchr(open.items[i], CX_STAGE_JOINT);
    cx_list_free(&open);
    if (count > 1 || rerun_side_by_side_since(rerun) >= 0)
        cx_carried_write(rerun->dir, CX_CARRIED_JOB, CX_JOB_SIDE_BY_SIDE, &(struct cx_buffer){0},
                         0);
}

/* A program may be seen to have ended just before its shell reports that it has failed. */
static void doubt_endings(const struct rerun *rerun, struct notes *notes, const char *key)
{
    struct cx_list fields = {0};
    cx_carried_read(rerun->dir, CX_CARRIED_JOB, CX_JOB_FAILURE, &fields);
    int64_t failed = cx_fields_number(&fields, "failed");
    for (size_t i = 0; i < notes->count && failed > 0; i++) {
        struct note *note = &notes->items[i];
        if (!note_has(note, "accepted") && !note_has(note, "old") &&
            rerun_noted_at(rerun, notes->kind, note->name) > failed - REPORT_MS * INT64_C(1000000))
            note_set(notes, note, key, 0);
    }
    cx_list_free(&fields);
}

/* The script has gone on after a failure, and what it has done since rests on that. Only a new
 * script can say that the failure does not matter. */
static void take_back_after_failure(const struct rerun *rerun, int64_t replaced, int64_t ended)
{
    struct cx_list fields = {0};
    struct cx_list stages = {0};
    if (cx_carried_read(rerun->dir, CX_CARRIED_JOB, CX_JOB_FAILURE, &fields) < 0)
        return;
    int64_t failed = cx_fields_number(&fields, "failed");
    bool is_standing = replaced < failed || cx_fields_number(&fields, "stage") == 1;
    if (is_standing)
        cx_stages_void_since(rerun->dir, rerun->attempt_dir, failed, &stages);
    for (size_t i = 0; i < stages.count; i++)
        cx_say("stage %s starts over, since it had run after a failure.", stages.items[i]);
    for (size_t i = 0; i < rerun->programs.count && is_standing; i++) {
        const struct note *note = &rerun->programs.items[i];
        if (!note_text(note, "stage")[0] && note_number(note, "started") > failed &&
            rerun_may_be_saver(rerun, note))
            cx_object(rerun->attempt_dir,
                      "The checkpoint %s was written after a failure that the script had passed "
                      "over. Retry with --fresh; or, if that failure does not matter, with a "
                      "--script that says so with `|| true`.",
                      rerun->resume.name);
    }
    if (!cx_marked(cx_marks_read(rerun->attempt_dir), CX_MARK_OBJECTION)) {
        cx_carried_remove(rerun->dir, CX_CARRIED_JOB, CX_JOB_FAILURE);
        struct rerun now = *rerun;
        now.journal.until = INT64_MAX;
        if (is_standing)
            voided_take_back(&now, failed, ended);
    }
    cx_list_free(&stages);
    cx_list_free(&fields);
}

static void put_back_lost(const struct rerun *rerun)
{
    struct cx_list keys = {0};
    cx_carried_list(rerun->dir, CX_CARRIED_LOST, &keys);
    for (size_t i = 0; i < keys.count; i++) {
        struct cx_kept kept;
        int64_t written = 0;
        if (cx_kept_read(&kept, rerun->dir, keys.items[i], &written) == 0 &&
            !cx_is_value_path(kept.file))
            cx_kept_put_back(&kept);
        cx_carried_remove(rerun->dir, CX_CARRIED_RUN, keys.items[i]);
        cx_carried_remove(rerun->dir, CX_CARRIED_LOST, keys.items[i]);
    }
    cx_list_free(&keys);
}

static void forget(const struct rerun *rerun, const char *kind)
{
    struct cx_list names = {0};
    cx_carried_list(rerun->dir, kind, &names);
    for (size_t i = 0; i < names.count; i++)
        cx_carried_remove(rerun->dir, kind, names.items[i]);
    cx_list_free(&names);
}

int64_t prepare(struct rerun *rerun, const char *submission)
{
    char last[PATH_MAX];
    char path[PATH_MAX];
    await_prepare(rerun);
    find_last_attempt(rerun, last);
    int64_t since = find_first_start(rerun, last);
    cx_path(path, "%s/" CX_SCRIPT, submission);
    int64_t replaced = rerun_written_at(path);
    release_from_old_script(rerun, replaced);
    doubt_endings(rerun, &rerun->programs, "ran");
    doubt_endings(rerun, &rerun->streams, "finished");
    notes_accept(&rerun->programs);
    notes_accept(&rerun->streams);
    local_files_prepare(rerun);
    date_starts(rerun);
    repeat_objection(rerun);
    check_ranks(rerun);
    cx_path(path, "%s/" CX_END_NOTE, last);
    int64_t ended = last[0] ? rerun_written_at(path) : -1;
    amended_note_break(rerun, ended);
    forget(rerun, CX_CARRIED_COMMON);
    neighbours_prepare(rerun, since, ended);
    take_back_after_failure(rerun, replaced, ended);
    used_prepare(rerun, ended);
    /* What has appeared since may be another task's output. */
    bool is_in_array = getenv("SLURM_ARRAY_TASK_ID");
    listings_prepare(rerun, replaced, ended < 0 || is_in_array ? INT64_MAX : ended);
    cx_lent_return_all(rerun->dir, rerun->attempt_dir, CX_RETURN_LATER);
    put_back_lost(rerun);
    cx_carried_remove(rerun->dir, CX_CARRIED_JOB, CX_JOB_ASTRAY);
    cx_carried_remove(rerun->dir, CX_CARRIED_JOB, CX_JOB_IN_DOUBT);
    /* The last attempt may have had no time to. */
    if (!last[0] || !cx_journal_find(&rerun->journal, last))
        rerun->journal.until = INT64_MAX;
    conclude(rerun, false);
    forget(rerun, CX_CARRIED_WRITER);
    forget(rerun, CX_CARRIED_CURSOR);
    forget(rerun, CX_CARRIED_SEEK);
    forget(rerun, CX_CARRIED_EMPTIED);
    forget(rerun, CX_CARRIED_APPENDS);
    forget(rerun, CX_CARRIED_APPENDED);
    forget(rerun, CX_CARRIED_BESIDE);
    amended_prepare(rerun, submission, last, ended);
    cx_carried_remove(rerun->dir, CX_CARRIED_JOB, CX_JOB_CAUGHT_UP);
    await_name(rerun, "mdrun");
    note_own_stop(rerun, last);
    note_last_stage(rerun);
    struct rerun now = *rerun;
    now.journal.until = INT64_MAX;
    traps_take_back(&now, last, ended);
    trap_commands_undo(&now, last);
    restarted_prepare(&now, last, ended);
    unended_prepare(rerun, last, replaced, ended);
    order_starts(rerun);
    note_side_by_side(rerun);
    secure_all(rerun, last);
    for (size_t i = 0; i < rerun->programs.count; i++)
        await_program(rerun, &rerun->programs.items[i]);
    half_done_prepare(rerun, replaced);
    removed_prepare(rerun);
    appends_prepare(rerun);
    inputs_prepare(rerun, since);
    trap_commands_check(&now, last);
    collected_check(rerun, last);
    return since;
}
