/* What the notes say about the attempt as a whole. */
#include "resume/restore.h"

#include "base/number.h"
#include "base/text.h"
#include "format/marks.h"
#include "format/stage.h"
#include "format/workdir.h"

#include <stdlib.h>

void rerun_name_kept(const struct rerun *rerun, const char *file, struct cx_kept *kept)
{
    char real[PATH_MAX];
    cx_kept_name(kept, rerun->dir, file);
    if (cx_is_value_path(file) && realpath(rerun->attempt_dir, real))
        cx_path(kept->file, "%s/" CX_VALUE, real);
}

bool rerun_resumes(const struct rerun *rerun, const struct note *note)
{
    struct cx_checkpoints list;
    if (note_is(note, "save", CX_SAVE_OWN))
        return true;
    if (note_is(note, "save", CX_SAVE_NONE) && !note_has(note, "resumed"))
        return false;
    /* The job's id decides only whose `orderly` counts, and the note's job has had its say. */
    int64_t job = cx_fields_number(&note->fields, "job");
    const char *stage = note_text(note, "stage");
    if (cx_checkpoints_list(rerun->dir, job, &list) < 0)
        return true;
    const struct cx_checkpoint *newest = cx_checkpoints_newest(&list, stage);
    if (rerun->resume_path && strcmp(rerun->resume.owner, stage) == 0)
        newest = &rerun->resume;
    /* A later one has notes of its own. */
    bool has_checkpoint =
        newest &&
        (newest->job != job || newest->attempt <= cx_fields_number(&note->fields, "attempt") ||
         !note_is(note, "kind", STREAM_SPENT));
    cx_checkpoints_free(&list);
    return has_checkpoint;
}

struct note *rerun_stream(const struct rerun *rerun, const char *key)
{
    struct note *newest = NULL;
    for (size_t i = 0; i < rerun->streams.count; i++) {
        struct note *note = &rerun->streams.items[i];
        bool has_fitting = newest && note_is_of(newest, rerun_resume(rerun)) &&
                           !note_is(note, "save", CX_SAVE_OWN);
        if (cx_starts_with(note->name, key) && !has_fitting)
            newest = note;
    }
    return newest;
}

static bool has_unclaimed(const struct rerun *rerun, const struct cx_list *stages)
{
    for (size_t i = 0; i < stages->count; i++)
        if (!strchr(stages->items[i], CX_STAGE_JOINT) &&
            !cx_stage_is_claimed(rerun->attempt_dir, stages->items[i]))
            return true;
    return false;
}

bool rerun_is_catching_up(const struct rerun *rerun)
{
    struct cx_list stages = {0};
    for (size_t i = 0; i < rerun->programs.count; i++)
        if (!note_has(&rerun->programs.items[i], "ran"))
            return true;
    cx_carried_list(rerun->dir, CX_CARRIED_STAGE, &stages);
    bool is_behind = has_unclaimed(rerun, &stages);
    cx_list_free(&stages);
    return is_behind;
}

bool rerun_is_blind(const struct rerun *rerun)
{
    for (size_t i = 0; i < rerun->programs.count; i++)
        if (!rerun->resume_path || note_is_of(&rerun->programs.items[i], &rerun->resume))
            return false;
    return rerun->resume_path || cx_carried_exists(rerun->dir, CX_CARRIED_JOB, CX_JOB_OWN_STOP);
}

bool rerun_has_one_node(void)
{
    return cx_number(getenv("SLURM_JOB_NUM_NODES"), INT32_MAX) <= 1;
}

bool rerun_is_checkpoint(const struct rerun *rerun, const char *file)
{
    char part[PATH_MAX];
    cx_path(part, "/%s/" CX_CHECKPOINTS "/", cx_path_name(rerun->dir));
    return strstr(file, part) != NULL;
}

void rerun_note_ran(struct rerun *rerun, struct note *program)
{
    struct notes *programs = &rerun->programs;
    note_set(programs, program, "ran", 1);
    /* Any of the others may be the one that had finished. */
    for (struct note *at = programs->items; at < programs->items + programs->count; at++)
        if (note_has(at, "done") && note_is(at, "attempt", note_text(program, "attempt")))
            note_set(programs, at, "ran", 1);
}

bool rerun_is_for_stage(const struct rerun *rerun, const struct cx_kept *kept)
{
    struct cx_list stages = {0};
    bool is_wanted = false;
    cx_carried_list(rerun->dir, CX_CARRIED_STAGE, &stages);
    for (size_t i = 0; i < stages.count && !is_wanted; i++) {
        struct cx_stage_note note;
        struct cx_kept output;
        cx_stage_note_read(rerun->dir, stages.items[i], &note);
        cx_kept_name(&output, rerun->dir, note.file);
        bool is_open = cx_carried_exists(rerun->dir, CX_CARRIED_OPEN, stages.items[i]);
        is_wanted =
            strcmp(output.key, kept->key) == 0 && (note.way == CX_OUTPUT_IN_FILE || is_open);
        cx_list_free(&note.marks);
    }
    cx_list_free(&stages);
    return is_wanted;
}

void rerun_object_to_spent(const struct rerun *rerun, const struct note *stream)
{
    struct cx_list words = {0};
    struct cx_buffer line = {0};
    note_command(stream, 0, &words);
    run_put_stage(&line, &words, 1);
    cx_object(rerun->attempt_dir,
              "What `%.300s` printed before it saved went through a pipe to %s, which would now "
              "get only the rest. Have it print to a file, or run it as a stage with the pipe or "
              "$(...) outside, which keeps its output: `%.600s`. If that output is only a log, add "
              "2>&1.",
              note_text(stream, "program"), note_text(stream, "reader"), cx_buffer_text(&line));
    cx_list_free(&words);
    cx_buffer_free(&line);
}
