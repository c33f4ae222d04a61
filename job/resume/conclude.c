/* After the script: has it gone on with all that earlier attempts had left half done? */
#include "resume/restore.h"

#include "format/lent.h"
#include "format/marks.h"
#include "format/stage.h"
#include "format/workdir.h"

#include <string.h>

static void check_programs(const struct rerun *rerun)
{
    for (size_t i = 0; i < rerun->programs.count; i++) {
        const struct note *note = &rerun->programs.items[i];
        struct cx_list words = {0};
        struct cx_buffer command = {0};
        struct cx_buffer line = {0};
        bool is_in_doubt =
            note_has(note, "maybe") && strstr(cx_buffer_text(&rerun->text), "CLUSTRIX_CHECKPOINT");
        if (note_has(note, "ran") || note_text(note, "stage")[0] || is_in_doubt)
            continue;
        note_command(note, 0, &words);
        run_put(&command, &words);
        run_put_stage(&line, &words, 1);
        cx_object(rerun->attempt_dir,
                  "The script exited 0 without running `%.500s` again, which attempt %s had "
                  "interrupted. " SKIPPED_WORK " Use a stage in place of that test: `%.600s`.",
                  cx_buffer_text(&command), note_text(note, "attempt"), cx_buffer_text(&line));
        cx_list_free(&words);
        cx_buffer_free(&command);
        cx_buffer_free(&line);
    }
}

/* The node died so soon after the first save that nobody had looked for its program. */
static void check_unknown_program(const struct rerun *rerun)
{
    char attempt[PATH_MAX];
    char end[PATH_MAX];
    char stage[CX_OWNER_LIMIT + 1];
    const char *script = cx_buffer_text(&rerun->text);
    if (!rerun->resume_path ||
        cx_checkpoint_attempt(attempt, rerun->dir, rerun->job, &rerun->resume) < 0)
        return;
    cx_resume_stage(rerun->dir, &rerun->resume, stage);
    cx_path(end, "%s/" CX_END_NOTE, attempt);
    bool is_unknown = !cx_file_exists(end) && !cx_marked(cx_marks_read(attempt), CX_MARK_SEARCHED);
    bool would_be_seen = !stage[0] && !strstr(script, "CLUSTRIX_RESUME") && rerun_has_one_node() &&
                         rerun->resume.attempt + 1 == rerun->attempt;
    if (is_unknown && would_be_seen &&
        !cx_marked(cx_marks_read(rerun->attempt_dir), CX_MARK_OPENED))
        cx_object(rerun->attempt_dir,
                  "The script exited 0, but no program has resumed from %s. " SKIPPED_WORK
                  " Use `clustrix stage NAME -- COMMAND` in place of that test.",
                  rerun->resume.name);
}

static void check_stages(const struct rerun *rerun)
{
    struct cx_list open = {0};
    cx_carried_list(rerun->dir, CX_CARRIED_OPEN, &open);
    for (size_t i = 0; i < open.count; i++) {
        const char *stage = open.items[i];
        if (!cx_stage_is_claimed(rerun->attempt_dir, stage) &&
            cx_stage_state(rerun->dir, stage) == CX_STAGE_UNFINISHED)
            cx_object(
                rerun->attempt_dir,
                "The script exited 0 without running stage %s again, which an earlier attempt "
                "had left unfinished. " SKIPPED_WORK " Remove that test: a stage skips itself.",
                stage);
    }
    cx_list_free(&open);
}

/* Whether the script has written it anew, with no fewer lines. */
static bool is_superseded(const struct cx_kept *kept)
{
    struct cx_view earlier;
    struct cx_view now;
    cx_view_open(&earlier, kept->path);
    cx_view_open(&now, kept->file);
    bool is_as_long = cx_seam_after(earlier, now).size == 0;
    cx_view_close(&earlier);
    cx_view_close(&now);
    return is_as_long;
}

static bool has_only_grown(const struct cx_kept *kept)
{
    struct cx_view earlier;
    struct cx_view now;
    cx_view_open(&earlier, kept->path);
    cx_view_open(&now, kept->file);
    bool has_grown = now.size > earlier.size && cx_view_starts_with(now, earlier);
    cx_view_close(&earlier);
    cx_view_close(&now);
    return has_grown;
}

static bool has_taken_stream(const struct rerun *rerun)
{
    for (size_t i = 0; i < rerun->streams.count; i++)
        if (note_has(&rerun->streams.items[i], "taken") &&
            !note_has(&rerun->streams.items[i], "settled"))
            return true;
    return false;
}

static void conclude_kept(struct rerun *rerun, const char *key, bool has_finished)
{
    char file[PATH_MAX];
    struct cx_kept kept;
    int64_t written = 0;
    if (cx_kept_read(&kept, rerun->dir, key, &written) < 0)
        return;
    cx_path(file, "%s", kept.file);
    const struct note *stream = rerun_stream(rerun, key);
    bool is_fed = stream && note_is(stream, "kind", CX_STREAM_FED);
    bool is_awaited = stream && !note_has(stream, "settled") && !is_fed;
    if (stream && note_has(stream, "moved")) {
        if (has_finished)
            cx_kept_drop(&kept);
        return;
    }
    if (!has_finished) {
        if (!is_awaited && !cx_is_value_path(file) &&
            (rerun_is_for_stage(rerun, &kept) ? has_only_grown(&kept) : is_superseded(&kept)))
            cx_kept_drop(&kept);
        return;
    }
    rerun_name_kept(rerun, file, &kept);
    if (printers_have_lost_rows(rerun, &kept) || (!stream && losses_has_skipped_rows(rerun, &kept)))
        return;
    bool may_be_lost =
        is_awaited || has_taken_stream(rerun) || rerun_is_blind(rerun) || !is_superseded(&kept);
    if (may_be_lost && !is_fed && cx_kept_writer(&kept) < 0 && !rerun_is_for_stage(rerun, &kept))
        losses_check(rerun, &kept);
    else
        cx_kept_drop(&kept);
}

void conclude(struct rerun *rerun, bool has_finished)
{
    struct cx_list keys = {0};
    cx_lent_return_all(rerun->dir, rerun->attempt_dir,
                       has_finished ? CX_RETURN_IF_UNCHANGED : CX_RETURN_LATER);
    second_answers_settle(rerun, true);
    first_answers_conclude(rerun, has_finished);
    settle_runs(rerun, 0);
    appends_settle_named(rerun, NULL);
    beside_settle(rerun, NULL);
    reopened_end(rerun, 0);
    inputs_conclude(rerun);
    parts_end(rerun);
    if (has_finished) {
        beside_conclude(rerun);
        check_programs(rerun);
        check_unknown_program(rerun);
        check_stages(rerun);
        half_done_check(rerun);
    }
    cx_carried_list(rerun->dir, CX_CARRIED_KEPT_NOTE, &keys);
    bool is_stopped = cx_marked(cx_marks_read(rerun->attempt_dir), CX_MARK_OBJECTION);
    /* Those of the streams last, since the others are compared with them. */
    for (int of_streams = 0; of_streams <= 1; of_streams++)
        for (size_t i = 0; i < keys.count && !is_stopped; i++)
            if ((rerun_stream(rerun, keys.items[i]) != NULL) == of_streams)
                conclude_kept(rerun, keys.items[i], has_finished);
    cx_list_free(&keys);
}
