/* A command is about to print to a file of an earlier attempt: what is to become of that? */
#include "resume/begin.h"

#include "base/number.h"
#include "core/filters.h"
#include "core/readers.h"
#include "format/marks.h"
#include "format/stage.h"
#include "format/workdir.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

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

/* All ranks have the same words, and some may have left no note. */
static bool may_be_of_other_rank(const struct note *stream)
{
    int64_t task = note_number(stream, "task");
    int64_t own = getenv(CX_TASK_VARIABLE) ? cx_number(getenv("SLURM_PROCID"), INT32_MAX) : 0;
    bool is_rank = getenv("OMPI_COMM_WORLD_RANK") || getenv("PMI_RANK") || getenv("LOCAL_RANK");
    return (task >= 0 && task != own) || (is_rank && note_has(stream, "uneven"));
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
        bool is_data = note_is(stream, "kind", CX_STREAM_PRINTED) && !note_is(stream, "fd", "2") &&
                       note_has(stream, "inherited") && note_is(stream, "fd", "1") == is_stdout;
        bool has_fitting = found && note_is_of(found, rerun_resume(rerun));
        bool has_its_name = cx_list_has(start->words, cx_path_name(note_text(stream, "file")));
        bool is_passed_on = note_has(stream, "taken") && start_appends_somewhere(start);
        if (is_data && !is_passed_on && !has_its_name && !has_fitting &&
            (!note_has(stream, "settled") || note_has(stream, "moved")) &&
            !may_be_of_other_rank(stream) && start_is_writer(start, stream))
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
    if (cx_carried_exists(kept->dir, CX_CARRIED_BESIDE, kept->key))
        return;
    enum duty_to_file duty = reads_pipe() ? FILE_APPEND_FED : FILE_APPEND;
    if (!appended_may_repeat(start->rerun, kept, start->words))
        duty = reads_pipe() ? FILE_APPEND_IF_FED : FILE_APPEND_NEW;
    settle_later(start->rerun, start->pid, duty, kept, kept->file, at);
    if (is_unnoted_output && !cx_is_value_path(kept->file))
        appended_begin(start->rerun, start->pid, start->path, kept->file, start->words, false);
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

/* After `sh run.sh >>FILE`, that script may have printed its header once more before the program.
 */
static int64_t after_prelude(const struct start *start, const struct cx_kept *kept, int64_t at)
{
    struct note outer = {0};
    cx_carried_read(kept->dir, CX_CARRIED_RUN, kept->key, &outer.fields);
    int64_t from = note_number(&outer, "at");
    cx_list_free(&outer.fields);
    return from > 0 && from < at && !cx_is_named_as_log(kept->file)
               ? (int64_t)repeats_remove_prelude(start->rerun, kept, (size_t)from, (size_t)at)
               : at;
}

static void begin_output(const struct start *start, const char *file, int64_t at, bool appends,
                         bool is_stdout)
{
    struct cx_kept kept;
    struct rerun *rerun = start->rerun;
    if (await_has(rerun, CX_WATCH_LOG, file) || (appends && parts_have(rerun, file)))
        return;
    if (start->is_diverted && appends && await_has(rerun, CX_WATCH_DIVERTED, file)) {
        if (is_stdout)
            appended_begin(rerun, start->pid, start->path, file, start->words, true);
        return;
    }
    if (appends && !start->is_saved && !run_stage(start->words) && rerun_is_repeating(rerun))
        direct_take_over(rerun, file, start->words);
    rerun_name_kept(rerun, file, &kept);
    struct note *stream = rerun_stream(rerun, kept.key);
    bool is_fed = stream && note_is(stream, "kind", CX_STREAM_FED);
    if (is_fed)
        stream = NULL;
    if (stream && note_has(stream, "shared") && !note_has(stream, "settled") && is_stdout &&
        start->is_saved && !run_stage(start->words)) {
        if (rerun_resumes(rerun, stream))
            put_back_for_several(rerun, &kept);
        return;
    }
    bool is_kept = cx_file_exists(kept.path);
    if (is_kept && !(stream && start_is_writer(start, stream)))
        cx_kept_note_writer(&kept, start->pid);
    if (is_kept && !stream && is_stdout && !run_stage(start->words)) {
        printers_note(&kept, start->words);
        printers_begin(rerun, start->pid, &kept, start->words);
    }
    if (!stream && is_stdout && !appends && !start->is_saved && !run_stage(start->words))
        second_answers_begin(rerun, start->pid, start->path, start->words, file);
    if (run_stage(start->words)) {
        if (stream && start_is_writer(start, stream))
            hand_to_stage(start, stream, &kept, at);
        return;
    }
    struct note *renamed = stream ? NULL : find_renamed(start, is_stdout);
    if (renamed)
        rerun_name_kept(rerun, note_text(renamed, "file"), &kept);
    if (appends && stream && !note_has(stream, "log") && start_is_writer(start, stream))
        at = after_prelude(start, &kept, at);
    if (renamed || (stream && start_is_writer(start, stream)))
        settle_later(rerun, start->pid, FILE_JOIN, &kept, file, at);
    else if ((is_kept || appends) && is_unnoted_saver(start, stream))
        settle_later(rerun, start->pid, FILE_JOIN_UNNOTED, &kept, file, at);
    else if (is_kept && !(is_fed && reads_pipe()) &&
             ((!stream && rerun_is_blind(rerun)) || may_be_unnoted_reader(rerun, stream)))
        settle_later(rerun, start->pid, choose_blindly(start), &kept, file, at);
    else if (appends && !cx_carried_exists(rerun->dir, CX_CARRIED_RUN, kept.key))
        begin_appending(start, &kept, at, is_stdout && !stream);
}

void outputs_open_teed(const struct start *start)
{
    char real[PATH_MAX];
    struct stat status;
    for (size_t i = 1; i < start->words->count; i++)
        if (realpath(start->words->items[i], real) && stat(real, &status) == 0 &&
            S_ISREG(status.st_mode) && !await_has(start->rerun, CX_WATCH_SEEN, real))
            appends_begin(start->rerun, real);
}

void outputs_begin_tee(const struct start *start)
{
    const struct cx_list *words = start->words;
    bool appends = cx_is_appending_tee(words->items);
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
        else
            await_note(start->rerun, CX_WATCH_SEEN, real);
        begin_output(start, real, appends ? status.st_size : 0, appends, false);
    }
}

void outputs_begin(const struct start *start)
{
    char output[PATH_MAX];
    char errors[PATH_MAX];
    struct cx_kept kept;
    if (cx_fd_file(STDOUT_FILENO, output))
        begin_output(start, output, rerun_size_of(output), fcntl(STDOUT_FILENO, F_GETFL) & O_APPEND,
                     true);
    if (!cx_fd_file(STDERR_FILENO, errors) || strcmp(errors, output) == 0)
        return;
    rerun_name_kept(start->rerun, errors, &kept);
    const struct note *stream = rerun_stream(start->rerun, kept.key);
    if (stream && start_is_writer(start, stream))
        settle_later(start->rerun, start->pid, FILE_JOIN, &kept, errors, rerun_size_of(errors));
}
