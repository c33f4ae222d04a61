/* A shell of a later attempt is about to run a command that may write to an earlier file. */
#include "resume/restore.h"

#include "base/number.h"
#include "base/proc.h"
#include "base/text.h"
#include "core/filters.h"
#include "core/readers.h"
#include "format/lent.h"
#include "format/marks.h"
#include "format/stage.h"
#include "format/workdir.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

struct start {
    struct rerun *rerun;
    pid_t pid;
    const char *path;
    const char *source;
    const struct cx_list *words;
    bool is_saved;       /* it is an interrupted program, or a copy of one */
    bool has_checkpoint; /* and may have written $CLUSTRIX_RESUME */
};

/* Two stages may run one program on much the same words. */
static bool is_of_other_stage(const struct start *start, const struct note *note)
{
    char owner[CX_OWNER_LIMIT + 1];
    const char *stage = note_text(note, "stage");
    rerun_owner_of(start->words, owner);
    return stage[0] && owner[0] && !note_has(note, "old") && !cx_stage_is_within(stage, owner);
}

static bool is_writer(const struct start *start, const struct note *stream)
{
    struct cx_list saved = {0};
    /* A filter is known by all its words, since `cat` is not `cat header`. */
    bool is_filter = note_command(stream, 0, &saved) && filter_of_command(&saved) != FILTER_NONE &&
                     run_likeness(&saved, start->words, NULL) != LIKE_NOTHING;
    bool has_as_many = saved.count == start->words->count;
    cx_list_free(&saved);
    return note_likeness(stream, start->words, start->source, &start->rerun->script) == LIKE_RUN &&
           (!is_filter || has_as_many) && !is_of_other_stage(start, stream);
}

static int64_t size_of(const char *file)
{
    struct stat status;
    return stat(file, &status) == 0 ? status.st_size : 0;
}

/* With no note to say so, the program that knows of checkpoints is the one that has saved. */
static enum duty_to_file choose_blindly(const struct start *start)
{
    char cwd[PATH_MAX] = "";
    struct reader reader = {
        .words = *start->words, .path = (char *)start->path, .source = (char *)start->source};
    reader.cwd = getcwd(cwd, sizeof cwd);
    if (!start->rerun->resume_path)
        return FILE_CHECK;
    interest_judge(start->rerun, &reader);
    if (reader.interest == INTEREST_RESUMES || reader.interest == INTEREST_SAVED)
        return FILE_JOIN;
    enum filter filter = filter_of_command(start->words);
    return filter == FILTER_LINES || reader.interest == INTEREST_POSSIBLE ? FILE_JOIN_IF_READ
                                                                          : FILE_CHECK_IF_READ;
}

/* As a trap does with `cat "$scratch/rows" >>rows`. */
static bool appends_somewhere(const struct start *start)
{
    struct cx_buffer text = {0};
    cx_file_read(start->source, CX_FILE_FOLLOW, CX_PARSED_SCRIPT_LIMIT, &text);
    bool appends =
        strstr(cx_buffer_text(&start->rerun->text), ">>") || strstr(cx_buffer_text(&text), ">>");
    cx_buffer_free(&text);
    return appends;
}

/* The note on the file that this command printed to, where that had another name. */
static struct note *find_renamed(const struct start *start, bool is_stdout)
{
    const struct rerun *rerun = start->rerun;
    if (rerun_names_attempts(rerun))
        return NULL;
    struct note *found = NULL;
    for (size_t i = 0; i < rerun->streams.count; i++) {
        struct note *stream = &rerun->streams.items[i];
        bool is_data = note_is(stream, "kind", STREAM_PRINTED) && !note_has(stream, "log") &&
                       note_has(stream, "inherited") && note_is(stream, "fd", "1") == is_stdout &&
                       !cx_is_named_as_log(note_text(stream, "file"));
        bool has_fitting = found && note_is_of(found, rerun_resume(rerun));
        bool has_its_name = cx_list_has(start->words, cx_path_name(note_text(stream, "file")));
        bool is_passed_on = note_has(stream, "taken") && appends_somewhere(start);
        if (is_data && !is_passed_on && !has_its_name && !has_fitting &&
            (!note_has(stream, "settled") || note_has(stream, "moved")) &&
            note_number(stream, "task") <= 0 && is_writer(start, stream))
            found = stream;
    }
    return found;
}

static bool reads_pipe(void)
{
    return fcntl(STDIN_FILENO, F_GETPIPE_SZ) > 0;
}

/* Its earlier part has to be back before the first of them writes. */
static void put_back_for_several(const struct rerun *rerun, const struct cx_kept *kept)
{
    struct cx_view earlier;
    struct cx_view now;
    int lock = open(kept->path, O_RDWR | O_CLOEXEC);
    if (lock >= 0 && flock(lock, LOCK_EX) == 0 && cx_view_open(&earlier, kept->path) == 0) {
        cx_view_open(&now, kept->file);
        struct cx_view missing = cx_seam_after(earlier, now);
        if (cx_fd_write(STDOUT_FILENO, missing.data, missing.size) < 0)
            cx_object(rerun->attempt_dir,
                      "What %s held, which is kept as %s, cannot be put back: %m.", kept->file,
                      kept->path);
        else
            cx_kept_drop(kept);
        cx_view_close(&now);
        cx_view_close(&earlier);
    }
    cx_fd_close(lock);
}

/* The note on a file may be that of a later program, which has printed there too. */
static bool is_unnoted_saver(const struct start *start, const struct note *stream)
{
    const struct rerun *rerun = start->rerun;
    if (rerun_is_blind(rerun))
        return rerun->resume_path && choose_blindly(start) == FILE_JOIN;
    return stream && start->has_checkpoint && rerun_restart(rerun, NULL) == CX_RESTART_FINISHED;
}

/* A program that was not warned may have been looked at before the readers of its pipe had started.
 */
static bool may_be_unnoted_reader(const struct rerun *rerun, const struct note *stream)
{
    if (stream && !note_has(stream, "guessed"))
        return false;
    for (size_t i = 0; i < rerun->programs.count && reads_pipe(); i++)
        if (note_is(&rerun->programs.items[i], "warned", "0") &&
            rerun_may_be_saver(rerun, &rerun->programs.items[i]))
            return true;
    return false;
}

static void begin_appending(const struct start *start, const struct cx_kept *kept, int64_t at,
                            bool is_unnoted_output)
{
    enum duty_to_file duty = reads_pipe() ? FILE_APPEND_FED : FILE_APPEND;
    if (!appended_may_repeat(start->rerun, kept, start->words))
        duty = reads_pipe() ? FILE_APPEND_IF_FED : FILE_APPEND_NEW;
    settle_later(start->rerun, start->pid, duty, kept, kept->file, at);
    if (is_unnoted_output && !cx_is_value_path(kept->file))
        appended_begin(start->rerun, start->pid, start->path, kept->file, start->words);
}

/* A new script has made a stage of it. With a save of its own it does not start over, so the stage
 * takes the file for that of its last run. */
static void hand_to_stage(const struct start *start, const struct note *stream,
                          const struct cx_kept *kept, int64_t at)
{
    struct cx_stage_note note;
    struct cx_checkpoint own = {.job = note_number(stream, "job"),
                                .attempt = (int)note_number(stream, "attempt")};
    cx_kept_note_writer(kept, start->pid);
    rerun_owner_of(start->words, own.owner);
    cx_stage_note_read(kept->dir, own.owner, &note);
    if (note.began < 0 && note_is(stream, "save", CX_SAVE_OWN) && cx_file_exists(kept->path)) {
        note.way = CX_OUTPUT_IN_FILE;
        note.start = at;
        cx_path(note.file, "%s", kept->file);
        cx_stage_note_write(kept->dir, own.owner, &note);
        cx_stage_note_stop(kept->dir, &own, (struct cx_stage_stop){.save = CX_SAVE_OWN});
    }
    cx_stage_note_free(&note);
}

static void begin_output(const struct start *start, const char *file, int64_t at, bool appends,
                         bool is_stdout)
{
    struct cx_kept kept;
    struct rerun *rerun = start->rerun;
    if (await_has(rerun, CX_WATCH_LOG, file))
        return;
    rerun_name_kept(rerun, file, &kept);
    struct note *stream = rerun_stream(rerun, kept.key);
    bool is_fed = stream && note_is(stream, "kind", STREAM_FED);
    if (is_fed)
        stream = NULL;
    if (stream && note_has(stream, "shared") && !note_has(stream, "settled") && is_stdout &&
        start->is_saved && !run_stage(start->words)) {
        if (rerun_resumes(rerun, stream))
            put_back_for_several(rerun, &kept);
        return;
    }
    bool is_kept = cx_file_exists(kept.path);
    if (is_kept && !(stream && is_writer(start, stream)))
        cx_kept_note_writer(&kept, start->pid);
    if (is_kept && !stream && is_stdout && !run_stage(start->words))
        printers_note(&kept, start->words);
    if (!stream && is_stdout && !appends && !start->is_saved && !run_stage(start->words))
        second_answers_begin(rerun, start->pid, start->path, start->words, file);
    if (run_stage(start->words)) {
        if (stream && is_writer(start, stream))
            hand_to_stage(start, stream, &kept, at);
        return;
    }
    struct note *renamed = stream ? NULL : find_renamed(start, is_stdout);
    if (renamed)
        rerun_name_kept(rerun, note_text(renamed, "file"), &kept);
    if (renamed || (stream && is_writer(start, stream)))
        settle_later(rerun, start->pid, FILE_JOIN, &kept, file, at);
    else if ((is_kept || appends) && is_unnoted_saver(start, stream))
        settle_later(rerun, start->pid, FILE_JOIN_UNNOTED, &kept, file, at);
    else if (is_kept && !(is_fed && reads_pipe()) &&
             ((!stream && rerun_is_blind(rerun)) || may_be_unnoted_reader(rerun, stream)))
        settle_later(rerun, start->pid, choose_blindly(start), &kept, file, at);
    else if (appends && !cx_carried_exists(rerun->dir, CX_CARRIED_RUN, kept.key))
        begin_appending(start, &kept, at, is_stdout && !stream);
}

static void begin_tee(const struct start *start)
{
    const struct cx_list *words = start->words;
    bool appends = cx_list_has(words, "-a") || cx_list_has(words, "--append");
    for (size_t i = 1; i < words->count; i++) {
        char real[PATH_MAX];
        struct stat status;
        if (words->items[i][0] == '-')
            continue;
        /* So that it has a path without links; tee would create it anyway. */
        if (!cx_file_exists(words->items[i]))
            cx_fd_close(open(words->items[i], O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
        if (!realpath(words->items[i], real) || stat(real, &status) < 0 || !S_ISREG(status.st_mode))
            continue;
        if (!appends)
            begin_writing_anew(start->rerun, start->pid, real);
        else if (!await_has(start->rerun, CX_WATCH_SEEN, real))
            appends_begin(start->rerun, real);
        begin_output(start, real, appends ? status.st_size : 0, appends, false);
    }
}

static void begin_descriptors(const struct start *start)
{
    char output[PATH_MAX];
    char errors[PATH_MAX];
    struct cx_kept kept;
    if (cx_fd_file(STDOUT_FILENO, output))
        begin_output(start, output, size_of(output), fcntl(STDOUT_FILENO, F_GETFL) & O_APPEND,
                     true);
    if (!cx_fd_file(STDERR_FILENO, errors) || strcmp(errors, output) == 0)
        return;
    rerun_name_kept(start->rerun, errors, &kept);
    const struct note *stream = rerun_stream(start->rerun, kept.key);
    if (stream && is_writer(start, stream))
        settle_later(start->rerun, start->pid, FILE_JOIN, &kept, errors, size_of(errors));
}

/* Whether it is the command, or a task of the step, that an earlier attempt ran as this one. */
static bool is_of_command(const struct start *start, const struct note *stream,
                          const struct note *program)
{
    int64_t task = note_number(stream, "task");
    const char *own = getenv("SLURM_STEP_ID") ? getenv("SLURM_PROCID") : NULL;
    if (program && note_text(program, "srun")[0] && !note_is(program, "task", "0") && task >= 0)
        return note_is(stream, "srun", note_text(program, "srun"));
    return (task < 0 ||
            (task == cx_number(own, INT32_MAX) && !note_is(stream, "kind", STREAM_OF_SLURM))) &&
           is_writer(start, stream);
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
                     (size_of(copy) > 0 || note_has(stream, "wrote")) && !cx_is_value_path(file);
    bool is_intact =
        size_of(file) > 0 && !cx_carried_exists(rerun->dir, CX_CARRIED_EMPTIED, kept.key);
    if (is_spoilt && is_intact && strcmp(run_stage(start->words), inner ? inner + 1 : stage) == 0)
        cx_object(rerun->attempt_dir,
                  "Stage %s prints through a pipe to a program that appends to %s. That has what "
                  "the program made of the interrupted run, and would get it again. Write the file "
                  "with > in place of >> or tee -a; for a loop, put that after its `done`.",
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

/* When the stage of a note has finished; or -1. */
static int64_t find_finish(const struct rerun *rerun, const struct note *note)
{
    const char *stage = note_text(note, "stage");
    return stage[0] ? cx_stage_finished_at(rerun->dir, stage) : -1;
}

/* After `exec 3>FILE` a program has the file open, but it is the script, or the reader of its pipe,
 * that writes there. */
static bool is_scripts_file(const struct rerun *rerun, const struct note *stream,
                            const struct cx_kept *kept)
{
    struct cx_kept noted;
    int64_t written = 0;
    int64_t finished = find_finish(rerun, stream);
    bool is_later = finished >= 0 && cx_kept_read(&noted, rerun->dir, kept->key, &written) == 0 &&
                    written > finished;
    bool is_readers =
        (note_is(stream, "kind", STREAM_OWN) || note_is(stream, "kind", STREAM_OF_SLURM)) &&
        put_back_is_downstream(rerun, kept->file);
    return (is_later || is_readers) && cx_proc_writes_to(getpid(), kept->file);
}

static void begin_own_file(const struct start *start, const struct note *stream,
                           const struct cx_kept *kept)
{
    const struct rerun *rerun = start->rerun;
    bool is_data = !cx_is_named_as_log(kept->file) && note_number(stream, "size") > 0;
    bool is_passed_on = note_has(stream, "taken") && appends_somewhere(start);
    if (is_data && !is_passed_on && !rerun_names_attempts(rerun) &&
        has_new_name(start, stream, kept->file))
        cx_object(
            rerun->attempt_dir,
            "`%.300s` would now write to another file than %.500s, and so lose its earlier "
            "part, which is kept as %.500s. Give that file the same name in every attempt, as "
            "in $CLUSTRIX_DIR, and retry with --fresh.",
            note_text(stream, "program"), kept->file,
            cx_file_exists(kept->path) ? kept->path : kept->file);
    else
        put_back_file(rerun, kept, true);
    settle_later(rerun, start->pid, FILE_CHECK, kept, kept->file, size_of(kept->file));
}

/* Whether Slurm will empty it or append depends on the site, so it is emptied here. */
static void begin_file_of_slurm(const struct start *start, const struct cx_kept *kept)
{
    begin_emptying(start->rerun, kept->file, CX_KEEP_NOW);
    if (cx_file_exists(kept->path) && size_of(kept->file) > 0)
        cx_file_overwrite(kept->file, 0, "", 0);
    settle_later(start->rerun, start->pid, FILE_JOIN, kept, kept->file, size_of(kept->file));
}

static void begin_unnoted_task_files(const struct start *start)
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

/* The files that it, or a process below it, will open by itself. */
static void begin_other_streams(const struct start *start, const struct note *program)
{
    struct rerun *rerun = start->rerun;
    const char *stage = run_stage(start->words);
    for (size_t i = 0; i < rerun->streams.count; i++) {
        struct cx_kept kept;
        struct note *stream = &rerun->streams.items[i];
        if (stage && note_is(stream, "kind", STREAM_FED))
            check_fed(start, stream);
        bool is_restaged = stage && !note_text(stream, "stage")[0];
        if (!is_of_command(start, stream, program) || is_restaged || !rerun_resumes(rerun, stream))
            continue;
        if (note_is(stream, "kind", STREAM_SPENT)) {
            if (!has_become_log(stream))
                rerun_object_to_spent(rerun, stream);
            continue;
        }
        rerun_name_kept(rerun, note_text(stream, "file"), &kept);
        if (stream != rerun_stream(rerun, kept.key) || is_scripts_file(rerun, stream, &kept))
            continue;
        if (note_is(stream, "kind", STREAM_OWN))
            begin_own_file(start, stream, &kept);
        else if (note_is(stream, "kind", STREAM_OF_SLURM))
            begin_file_of_slurm(start, &kept);
    }
}

/* The words of an srun have those of its task in them too. */
static bool is_run_of(const struct start *start, const struct note *program)
{
    bool is_in_task = getenv("SLURM_STEP_ID") != NULL;
    return note_is(program, "task", "0") == is_in_task && !is_of_other_stage(start, program) &&
           note_likeness(program, start->words, start->source, &start->rerun->script) == LIKE_RUN;
}

static bool is_unfinished_stage(const struct rerun *rerun, const struct cx_list *words)
{
    char stage[CX_OWNER_LIMIT + 1];
    rerun_owner_of(words, stage);
    return run_stage(words) && cx_stage_state(rerun->dir, stage) == CX_STAGE_UNFINISHED &&
           rerun_stage_began(rerun, stage) > 0;
}

int begin_command(struct rerun *rerun, pid_t pid, const char *path, const char *source,
                  const struct cx_list *words)
{
    struct start start = {rerun, pid, path, source, words, false, false};
    struct note *program = NULL;
    for (size_t i = 0; i < rerun->programs.count; i++)
        if (is_run_of(&start, &rerun->programs.items[i]))
            program = &rerun->programs.items[i];
    start.is_saved = program;
    start.has_checkpoint = program && rerun_may_be_saver(rerun, program);
    for (size_t i = 0; i < rerun->programs.count && !start.is_saved; i++)
        start.is_saved =
            note_has(&rerun->programs.items[i], "more") &&
            note_likeness(&rerun->programs.items[i], words, source, &rerun->script) != LIKE_NOTHING;
    if (program)
        await_end(rerun, pid); /* its tasks may leave files to settle */
    bool is_interrupted = program && !note_has(program, "ran");
    bool is_open_stage = is_unfinished_stage(rerun, words);
    if (is_open_stage)
        cx_lent_return_all(rerun->dir, rerun->attempt_dir, CX_RETURN_LATER);
    int lock = await_lock(rerun);
    second_answers_settle(rerun, run_stage(words) || is_interrupted);
    first_answers_settle(rerun, words, run_stage(words) || is_interrupted);
    cx_fd_close(lock);
    if (run_stage(words) || is_interrupted)
        arguments_check(rerun, program, source, words);
    if (!program && transfers_is_done(rerun, words))
        return CX_RESTORE_DONE;
    if (run_stage(words))
        inputs_bring_back(rerun, words);
    else if (!program)
        beside_check(rerun, words);
    lock = await_lock(rerun);
    beside_settle(rerun, words);
    if (run_stage(words) || is_interrupted)
        appends_settle(rerun, words);
    else
        appends_settle_named(rerun, words);
    cx_fd_close(lock);
    if (!run_stage(words) && program && !note_text(program, "stage")[0])
        used_end_stretch(rerun);
    if (run_stage(words) || is_interrupted)
        inputs_check(rerun, path, source, words);
    else
        inputs_begin(rerun, pid, path, words);
    if (!run_stage(words) && !program &&
        (used_is_done(rerun, words) || removed_is_done(rerun, words) ||
         transfers_has_copied_tree(rerun, path, words)))
        return CX_RESTORE_DONE;
    if (!start.is_saved) {
        other_ways_begin(rerun, pid, path, words);
        amended_begin(rerun, path, words);
    }
    begin_tool(rerun, path, words);
    if (strcmp(cx_path_name(words->items[0]), "tee") == 0)
        begin_tee(&start);
    begin_descriptors(&start);
    half_done_begin(rerun, pid, source, words);
    bool is_restaged = program && run_stage(words) && !note_text(program, "stage")[0];
    if (program && !is_restaged && !note_has(program, "feeds") && !note_has(program, "old") &&
        rerun_resumes(rerun, program) && find_finish(rerun, program) < 0)
        put_back_files(rerun, program);
    begin_other_streams(&start, program);
    if (program && !is_restaged && rerun_resumes(rerun, program) && find_finish(rerun, program) < 0)
        places_check(rerun, program, words);
    if (is_interrupted ? rerun_resumes(rerun, program)
                       : is_open_stage && rerun_owners_save(rerun, words, NULL) >= 0) {
        begin_unnoted_task_files(&start);
        reopened_begin(rerun, pid, path, words);
    }
    gromacs_check(rerun, words, program);
    return 0;
}
