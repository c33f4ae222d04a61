/* The files of an interrupted command that no shell opens for it: its own, and those of srun. */
#include "resume/begin.h"

#include "base/number.h"
#include "base/proc.h"
#include "base/text.h"
#include "format/marks.h"
#include "format/stage.h"
#include "format/workdir.h"
#include "node/watch.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Whether it is the command, or a task of the step, that an earlier attempt ran as this one. */
static bool is_of_command(const struct start *start, const struct note *stream,
                          const struct note *program)
{
    int64_t task = note_number(stream, "task");
    const char *own = getenv(CX_TASK_VARIABLE) ? getenv("SLURM_PROCID") : NULL;
    if (program && !note_is(program, "task", "0") && task >= 0)
        return start_is_step_of(start, stream);
    return (task < 0 ||
            (task == cx_number(own, INT32_MAX) && !note_is(stream, "kind", CX_STREAM_OF_SLURM))) &&
           start_is_writer(start, stream);
}

/* A stage is about to print all again, to a program that has appended what it made of the start. */
static void check_fed(const struct start *start, const struct note *stream)
{
    char copy[PATH_MAX];
    struct cx_kept kept;
    struct rerun *rerun = start->rerun;
    const char *stage = note_text(stream, "stage");
    const char *file = note_text(stream, "file");
    const char *inner = strrchr(stage, CX_STAGE_JOINT);
    cx_kept_name(&kept, rerun->dir, file);
    cx_carried_path(copy, rerun->dir, CX_CARRIED_OUTPUT, stage);
    bool is_log = note_has(stream, "log") || cx_is_named_as_log(file);
    bool is_spoilt = note_has(stream, "append") && !note_has(stream, "whole") && !is_log &&
                     (rerun_size_of(copy) > 0 || note_has(stream, "wrote")) &&
                     !cx_is_value_path(file);
    bool is_intact =
        rerun_size_of(file) > 0 && !cx_carried_exists(rerun->dir, CX_CARRIED_EMPTIED, kept.key);
    if (is_spoilt && is_intact && strcmp(run_stage(start->words), inner ? inner + 1 : stage) == 0)
        cx_object(rerun->attempt_dir,
                  "Stage %s prints through a pipe to a program that appends to %s. That has what "
                  "the program made of the interrupted run, and would get it again. Write the file "
                  "with > in place of >> or tee -a; for a loop, one > after its `done`.",
                  stage, file);
}

/* A new script has added 2>&1. */
static bool has_become_log(const struct note *stream)
{
    struct stat output;
    struct stat errors;
    return note_has(stream, "old") && fstat(STDOUT_FILENO, &output) == 0 &&
           fstat(STDERR_FILENO, &errors) == 0 && output.st_ino == errors.st_ino &&
           S_ISFIFO(output.st_mode);
}

/* As `--out=$(mktemp)` has. */
static bool has_new_name(const struct start *start, const struct note *stream, const char *file)
{
    struct cx_list saved = {0};
    bool is_renamed = false;
    note_command(stream, 0, &saved);
    for (size_t i = 1; i < saved.count && !note_has(stream, "old"); i++) {
        const char *equals = strchr(saved.items[i], '=');
        const char *name = cx_path_name(equals ? equals + 1 : saved.items[i]);
        bool is_its = strcmp(name, cx_path_name(file)) == 0 && !cx_is_value_path(file);
        is_renamed |= is_its && !cx_list_has(start->words, saved.items[i]);
    }
    /* xargs or a shell may have yet to fill in the name. */
    for (size_t i = 1; i < start->words->count && run_is_runner(start->words->items[0]); i++)
        is_renamed &= !strpbrk(start->words->items[i], "{$%@");
    /* A script that starts the program has other words. */
    is_renamed &= run_likeness(&saved, start->words, NULL) != LIKE_NOTHING;
    cx_list_free(&saved);
    return is_renamed;
}

/* After `exec 3>FILE` a program has the file open, but it is the script, or the reader of its pipe,
 * that writes there. */
static bool is_scripts_file(const struct rerun *rerun, const struct note *stream,
                            const struct cx_kept *kept)
{
    struct cx_kept noted;
    int64_t written = 0;
    int64_t finished = rerun_finish_of(rerun, stream);
    bool is_later = finished >= 0 && cx_kept_read(&noted, rerun->dir, kept->key, &written) == 0 &&
                    written > finished;
    bool is_readers =
        (note_is(stream, "kind", CX_STREAM_OWN) || note_is(stream, "kind", CX_STREAM_OF_SLURM)) &&
        put_back_is_downstream(rerun, kept->file);
    return (is_later || is_readers) && cx_proc_writes_to(getpid(), kept->file);
}

static void begin_own_file(const struct start *start, const struct note *stream,
                           const struct cx_kept *kept)
{
    const struct rerun *rerun = start->rerun;
    bool is_data = !cx_is_named_as_log(kept->file) && note_number(stream, "size") > 0;
    bool is_passed_on = note_has(stream, "taken") && start_appends_somewhere(start);
    if (is_data && !is_passed_on && !rerun_names_attempts(rerun) &&
        has_new_name(start, stream, kept->file))
        losses_object_to_new_name(rerun, stream, kept);
    else
        put_back_file(rerun, kept, true);
    read_back_note(rerun, start->words, kept->file);
    settle_later(rerun, start->pid, FILE_CHECK, kept, kept->file, rerun_size_of(kept->file));
}

/* Whether Slurm will empty it or append depends on the site, so it is emptied here. */
static void begin_file_of_slurm(const struct start *start, const struct cx_kept *kept)
{
    begin_emptying(start->rerun, kept->file, CX_KEEP_NOW);
    if (cx_file_exists(kept->path) && rerun_size_of(kept->file) > 0)
        cx_file_overwrite(kept->file, 0, "", 0);
    settle_later(start->rerun, start->pid, FILE_JOIN, kept, kept->file, rerun_size_of(kept->file));
}

static void begin_noted_file_of_slurm(const struct start *start, const struct note *stream,
                                      const struct note *program, const struct cx_kept *kept)
{
    char moved[PATH_MAX];
    const struct rerun *rerun = start->rerun;
    if (!program || note_has(stream, "old") || rerun_names_attempts(rerun) ||
        !task_files_have_moved(program, start->words, kept->file, moved))
        begin_file_of_slurm(start, kept);
    else if (moved[0])
        settle_later(rerun, start->pid, FILE_JOIN, kept, moved, 0);
    else if (!note_has(stream, "settled") && local_files_is_data(rerun, stream) &&
             note_number(stream, "size") > 0)
        losses_object_to_new_name(rerun, stream, kept);
}

void own_files_begin_unnoted(const struct start *start)
{
    struct cx_list files = {0};
    task_files_find(start->rerun, start->words, &files);
    for (size_t i = 0; i < files.count; i++) {
        struct cx_kept kept;
        cx_kept_name(&kept, start->rerun->dir, files.items[i]);
        if (!cx_carried_exists(start->rerun->dir, CX_CARRIED_RUN, kept.key) &&
            !rerun_stream(start->rerun, kept.key))
            begin_file_of_slurm(start, &kept);
    }
    cx_list_free(&files);
}

/* What is kept of its file is of no more use. It may still have a save that nobody has seen. */
static void begin_over(const struct start *start, const struct note *stream)
{
    struct cx_kept kept;
    rerun_name_kept(start->rerun, note_text(stream, "file"), &kept);
    if (!note_is(stream, "kind", CX_STREAM_OWN) || stream != rerun_stream(start->rerun, kept.key) ||
        rerun_finish_of(start->rerun, stream) >= 0 || is_scripts_file(start->rerun, stream, &kept))
        return;
    read_back_note(start->rerun, start->words, kept.file);
    if (!cx_is_named_as_log(kept.file))
        reopened_note(start->rerun, start->pid, kept.file, CX_RESTART_OLDER, false);
    cx_kept_drop(&kept);
}

/* Several copies may run on the same words, each in a directory of its own. */
static bool is_of_twin(const struct start *start, const struct note *stream)
{
    char cwd[PATH_MAX];
    const struct notes *streams = &start->rerun->streams;
    const char *file = note_text(stream, "file");
    if (!note_is(stream, "kind", CX_STREAM_OWN) || !getcwd(cwd, sizeof cwd) ||
        cx_path_is_below(file, cwd))
        return false;
    for (const struct note *at = streams->items; at < streams->items + streams->count; at++)
        if (note_is(at, "program", note_text(stream, "program")) &&
            cx_path_is_below(note_text(at, "file"), cwd) &&
            strcmp(cx_path_name(note_text(at, "file")), cx_path_name(file)) == 0)
            return true;
    return false;
}

/* It was too large to take along from a disk that this attempt does not have. */
static void check_large(const struct rerun *rerun, const struct note *stream,
                        const struct cx_kept *kept)
{
    if (note_has(stream, "large") && !note_has(stream, "settled") && !note_has(stream, "taken") &&
        !note_is(stream, "kind", CX_STREAM_FED) && local_files_is_data(rerun, stream) &&
        !rerun_names_attempts(rerun) && !cx_file_exists(kept->path) &&
        rerun_size_of(kept->file) <= CX_COPY_LIMIT)
        cx_object(rerun->attempt_dir,
                  "`%.300s` would go on from its save without what it had written to %.500s on %s, "
                  "which was too large to keep. Have it write where all nodes see it, as in "
                  "$CLUSTRIX_DIR/run, and retry with --fresh.",
                  note_text(stream, "program"), kept->file, note_text(stream, "node"));
}

void own_files_begin(const struct start *start, const struct note *program)
{
    struct rerun *rerun = start->rerun;
    const char *stage = run_stage(start->words);
    for (size_t i = 0; i < rerun->streams.count; i++) {
        struct cx_kept kept;
        struct note *stream = &rerun->streams.items[i];
        if (stage && note_is(stream, "kind", CX_STREAM_FED))
            check_fed(start, stream);
        bool is_restaged = stage && !note_text(stream, "stage")[0];
        if (!is_of_command(start, stream, program) || is_restaged || is_of_twin(start, stream))
            continue;
        if (!rerun_resumes(rerun, stream)) {
            begin_over(start, stream);
            continue;
        }
        if (note_is(stream, "kind", CX_STREAM_SPENT)) {
            if (!has_become_log(stream))
                rerun_object_to_spent(rerun, stream);
            continue;
        }
        rerun_name_kept(rerun, note_text(stream, "file"), &kept);
        if (local_files_begin(start, stream, &kept) || stream != rerun_stream(rerun, kept.key) ||
            is_scripts_file(rerun, stream, &kept))
            continue;
        check_large(rerun, stream, &kept);
        if (note_is(stream, "kind", CX_STREAM_OWN) && !note_has(stream, "moved"))
            begin_own_file(start, stream, &kept);
        else if (note_is(stream, "kind", CX_STREAM_OF_SLURM))
            begin_noted_file_of_slurm(start, stream, program, &kept);
    }
}
