/* When a resumed command has ended: its file gets the part from before the interruption. A note
 * run.KEY has pid, node, srun, duty, source, file, at (the file's size at the start), read (whether
 * the checkpoint had been read by then), and during the join `size` and `from`. */
#include "resume/settle.h"

#include "base/duration.h"
#include "base/proc.h"
#include "base/text.h"
#include "format/marks.h"
#include "format/stage.h"
#include "node/launch.h"
#include "node/watch.h"
#include "resume/inputs.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    PIPELINE_MS = 2000,
    MAX_PARENTS = 8,
};

static int64_t srun_pid(const char *name)
{
    return name ? strtol(name, NULL, 10) : 0;
}

static bool has_been_read(const struct rerun *rerun)
{
    char path[PATH_MAX];
    cx_mark_path(path, rerun->attempt_dir, CX_MARK_RESUMED);
    return cx_file_exists(path);
}

/* The commands of a pipeline start in no order, so its reader goes by the age of its pipe. */
static bool was_read_before(const struct rerun *rerun)
{
    char path[PATH_MAX];
    struct stat mark;
    struct stat input;
    cx_mark_path(path, rerun->attempt_dir, CX_MARK_RESUMED);
    bool is_piped = fstat(STDIN_FILENO, &input) == 0 && S_ISFIFO(input.st_mode);
    return stat(path, &mark) == 0 &&
           (!is_piped || cx_nanoseconds(mark.st_mtim) < cx_nanoseconds(input.st_atim));
}

/* After `exec`, or in a task, no watched shell may be there to reap it. */
static void await_reaping(const struct rerun *rerun, pid_t pid)
{
    struct cx_proc_stat process = {.parent = pid};
    for (int i = 0; i < MAX_PARENTS && cx_proc_stat(process.parent, &process) == 0; i++) {
        if (i > 0 && (cx_is_shell(process.name) || strcmp(process.name, CX_SPOOLED_SCRIPT) == 0))
            break;
        await_end(rerun, process.pid);
    }
    int64_t srun = srun_pid(getenv(CX_SRUN_VARIABLE));
    if (srun > 0)
        await_end(rerun, (pid_t)srun);
}

void settle_later(const struct rerun *rerun, pid_t pid, enum duty_to_file duty,
                  const struct cx_kept *source, const char *file, int64_t at)
{
    struct cx_buffer note = {0};
    cx_fields_put_number(&note, "pid", pid);
    cx_fields_put(&note, "node", rerun_own_node());
    cx_fields_put(&note, "srun", getenv(CX_SRUN_VARIABLE));
    cx_fields_put_number(&note, "duty", duty);
    cx_fields_put(&note, "source", source->file);
    cx_fields_put(&note, "file", file);
    cx_fields_put_number(&note, "at", at);
    cx_fields_put_number(&note, "read", was_read_before(rerun));
    cx_fields_put_number(&note, "began", cx_wall_ms());
    cx_fields_put_number(&note, "behind", rerun_is_catching_up(rerun) || rerun_is_blind(rerun));
    cx_fields_put(&note, "resume", rerun->resume_path);
    if (cx_carried_write(rerun->dir, CX_CARRIED_RUN, source->key, &note, CX_FILE_DURABLE) < 0)
        cx_object(rerun->attempt_dir, "What %s held cannot be put back: cannot write to %s: %m.",
                  file, rerun->dir);
    await_end(rerun, pid);
    await_reaping(rerun, pid);
    cx_buffer_free(&note);
}

static void set_on_streams(struct rerun *rerun, const struct cx_kept *kept, const char *key,
                           int64_t value)
{
    for (size_t i = 0; i < rerun->streams.count; i++)
        if (cx_starts_with(rerun->streams.items[i].name, kept->key))
            note_set(&rerun->streams, &rerun->streams.items[i], key, value);
}

void settle_note_done(struct rerun *rerun, const struct cx_kept *kept)
{
    set_on_streams(rerun, kept, "settled", 1);
    cx_kept_drop(kept);
}

/* The program will run again if the script does, and what follows in the file is then not its own.
 * A file that has had a new name in this attempt will have another, so it stays kept. */
static void note_joined(struct rerun *rerun, const struct cx_kept *kept, const char *file)
{
    struct cx_view bytes;
    if (cx_view_open(&bytes, file) == 0)
        set_on_streams(rerun, kept, "lines", (int64_t)cx_view_count_lines(bytes));
    cx_view_close(&bytes);
    set_on_streams(rerun, kept, "joined", cx_wall_ms() * 1000000);
    if (strcmp(kept->file, file) == 0 || cx_is_value_path(file) || !cx_file_exists(kept->path)) {
        settle_note_done(rerun, kept);
        return;
    }
    set_on_streams(rerun, kept, "settled", 1);
    set_on_streams(rerun, kept, "moved", 1);
}

bool settle_is_log(const struct note *stream, const char *file)
{
    return (stream && note_has(stream, "log")) || cx_is_named_as_log(file);
}

/* The note on a file may be that of a later program, which prints there too. */
const struct note *settle_stream_of(const struct rerun *rerun, const struct note *run,
                                    const struct cx_kept *kept)
{
    int64_t duty = note_number(run, "duty");
    return duty == FILE_JOIN || duty == FILE_CHECK ? rerun_stream(rerun, kept->key) : NULL;
}

/* Whether nothing was taken from the file before the command began, at `at`. */
static bool is_intact(const struct cx_kept *kept, const char *file, int64_t at)
{
    struct cx_view earlier;
    struct cx_view now;
    if (cx_view_open(&earlier, kept->path) < 0)
        return true;
    cx_view_open(&now, file);
    bool has_all = at >= (int64_t)earlier.size && cx_view_starts_with(now, earlier);
    cx_view_close(&earlier);
    cx_view_close(&now);
    return has_all;
}

/* The commands of a pipeline start in no order. */
static bool has_been_fed(const struct rerun *rerun, const struct note *run)
{
    int64_t replayed_ms = cx_stage_replayed_at(rerun->attempt_dir) / 1000000;
    return replayed_ms + PIPELINE_MS >= note_number(run, "began");
}

/* An earlier attempt had made the file whole, and the script has then moved it away. */
static bool is_shorter_again(const struct rerun *rerun, const struct note *stream,
                             const struct cx_kept *kept)
{
    struct cx_view bytes;
    cx_view_open(&bytes, kept->file);
    int64_t lines = (int64_t)cx_view_count_lines(bytes);
    cx_view_close(&bytes);
    for (size_t i = 0; i < rerun->streams.count; i++) {
        const struct note *one = &rerun->streams.items[i];
        if (cx_starts_with(one->name, kept->key) &&
            note_is(one, "program", note_text(stream, "program")) &&
            lines < note_number(one, "lines"))
            return true;
    }
    return false;
}

/* Then what has changed in its file is not of its writing. */
static bool was_skipped(const struct rerun *rerun, const struct note *stream)
{
    const char *stage =
        stream && note_is(stream, "kind", CX_STREAM_OWN) ? note_text(stream, "stage") : "";
    int64_t finished = stage[0] ? cx_stage_finished_at(rerun->dir, stage) : -1;
    return finished >= 0 && finished < rerun->journal.until;
}

static void settle_appended(struct rerun *rerun, const struct note *run, enum duty_to_file duty,
                            const struct cx_kept *kept)
{
    const struct note *stream = settle_stream_of(rerun, run, kept);
    size_t at = (size_t)note_number(run, "at");
    bool is_fed =
        (duty == FILE_APPEND_FED || duty == FILE_APPEND_IF_FED) && has_been_fed(rerun, run);
    bool is_data = !settle_is_log(rerun_stream(rerun, kept->key), kept->file);
    if (duty == FILE_APPEND_NEW || (duty == FILE_APPEND_IF_FED && !is_fed))
        return;
    if (duty == FILE_APPEND || duty == FILE_APPEND_FED || is_fed) {
        if (is_fed && is_data && neighbours_may_share(rerun, NULL, kept->file))
            repeats_check_shared(rerun, kept, at);
        else if (is_fed || (is_data && note_has(run, "behind")))
            repeats_remove(rerun, kept, NULL, at, CX_RESTART_FINISHED, is_fed);
        else if (is_data) /* only numbered rows, of a program that nobody has seen save */
            repeats_remove(rerun, kept, NULL, at, CX_RESTART_EXACT, false);
        return;
    }
    enum cx_restart restart = rerun_restart(rerun, stream);
    if (duty == FILE_JOIN && stream && is_data && restart != CX_RESTART_OVER &&
        is_shorter_again(rerun, stream, kept)) {
        cx_object(rerun->attempt_dir,
                  "`%.300s` had finished, and the script had moved or removed %.500s. It has now "
                  "gone on from its last save, and printed only the end. Make it a stage, which is "
                  "skipped once it has finished, and retry with --fresh.",
                  note_text(stream, "program"), kept->file);
        return;
    }
    if (!is_data)
        repeats_replace_in_log(rerun, kept->file, at, restart);
    bool is_mended = !is_data || was_skipped(rerun, stream) ||
                     repeats_remove(rerun, kept, stream, at, restart, true);
    if (!is_mended && restart == CX_RESTART_OVER && note_has(stream, "append") &&
        note_has(stream, "wrote") && !note_has(stream, "settled"))
        cx_object(rerun->attempt_dir,
                  "`%.300s` has started over, but the rows of its interrupted run are still in "
                  "%.500s. Make it a stage, which takes them out: clustrix stage NAME -- COMMAND "
                  ">>FILE.",
                  note_text(stream, "program"), kept->file);
    else if (stream)
        settle_note_done(rerun, kept);
}

static bool has_gone_on(const struct cx_kept *kept)
{
    struct cx_view earlier;
    struct cx_view now;
    cx_view_open(&earlier, kept->path);
    cx_view_open(&now, kept->file);
    bool has = cx_seam_starts_later(earlier, now);
    cx_view_close(&earlier);
    cx_view_close(&now);
    return has;
}

static int settle_joined(struct rerun *rerun, const struct notes *runs, struct note *run,
                         const struct cx_kept *kept)
{
    const char *file = note_text(run, "file");
    const struct note *stream = settle_stream_of(rerun, run, kept);
    enum cx_restart restart = rerun_restart(rerun, stream);
    bool is_in_place = strcmp(kept->file, file) == 0;
    /* It had finished, and its own state has told it so. */
    if (restart == CX_RESTART_OWN && note_has(stream, "settled") && is_in_place &&
        printers_has_only_ending(kept))
        restart = CX_RESTART_FINISHED;
    /* It may have a save of its own that nobody has seen. */
    bool is_needed = cx_file_exists(kept->path) &&
                     (restart != CX_RESTART_OVER || (is_in_place && has_gone_on(kept)));
    if (is_needed && restart == CX_RESTART_FINISHED && !settle_is_log(stream, file)) {
        cx_kept_note_writer(kept, (pid_t)note_number(run, "pid"));
        return join_ending(rerun, stream, kept, file, (size_t)note_number(run, "at"));
    }
    if (is_needed && join_parts(rerun, runs, run, kept) < 0)
        return -1;
    if (is_needed && !is_in_place && !cx_is_value_path(kept->file))
        join_clear_old_names(rerun, stream, kept, file);
    note_joined(rerun, kept, file);
    return 0;
}

static enum duty_to_file duty_of(const struct rerun *rerun, const struct note *run)
{
    enum duty_to_file duty = (enum duty_to_file)note_number(run, "duty");
    bool has_read = !note_has(run, "read") && has_been_read(rerun);
    if (duty == FILE_JOIN_IF_READ)
        return has_read ? FILE_JOIN : FILE_APPEND;
    if (duty == FILE_CHECK_IF_READ)
        return has_read ? FILE_CHECK : FILE_APPEND;
    return duty;
}

/* Whether a program has gone on from its save in another file than the one that it had open. */
static bool has_left_file(const struct rerun *rerun, const struct note *run,
                          const struct cx_kept *kept)
{
    const struct note *stream = settle_stream_of(rerun, run, kept);
    int64_t at = note_number(run, "at");
    return stream && note_is(stream, "kind", CX_STREAM_OWN) && at > 0 &&
           rerun_size_of(kept->file) == at && !was_skipped(rerun, stream) &&
           rerun_written_at(kept->file) / 1000000 <= note_number(run, "began") &&
           new_names_has_successor(rerun, stream);
}

static void settle(struct rerun *rerun, const struct notes *runs, struct note *run)
{
    struct cx_kept kept;
    const char *file = note_text(run, "file");
    int64_t at = note_number(run, "at");
    enum duty_to_file duty = duty_of(rerun, run);
    cx_kept_name(&kept, rerun->dir, note_text(run, "source"));
    bool is_renamed = strcmp(kept.file, file) != 0;
    bool is_begun = cx_fields_get(&run->fields, "size");
    if (duty == FILE_JOIN_IF_LATER && (is_begun || has_gone_on(&kept)))
        duty = FILE_JOIN_UNNOTED;
    if (duty == FILE_JOIN_IF_LATER) {
        if (is_intact(&kept, file, INT64_MAX))
            cx_kept_drop(&kept);
    } else if (duty == FILE_CHECK && has_left_file(rerun, run, &kept)) {
        losses_object_to_new_name(rerun, settle_stream_of(rerun, run, &kept), &kept);
    } else if (!is_begun && !is_renamed && is_intact(&kept, file, at)) {
        int lock = repeats_lock(rerun, file);
        settle_appended(rerun, run, duty, &kept);
        cx_fd_close(lock);
    } else if (duty == FILE_CHECK) {
        losses_check(rerun, &kept);
    } else if (duty <= FILE_JOIN_UNNOTED && settle_joined(rerun, runs, run, &kept) < 0) {
        cx_object(rerun->attempt_dir, "What %s held, which is kept as %s, cannot be put back: %m.",
                  file, kept.path);
        return;
    }
    cx_carried_remove(rerun->dir, CX_CARRIED_RUN, run->name);
}

static bool is_gone(int64_t pid)
{
    return pid > 0 && kill((pid_t)pid, 0) < 0;
}

/* A shell that is in no task is on the node of the sruns. */
static bool is_over(const struct note *run, pid_t ended)
{
    int64_t pid = note_number(run, "pid");
    if (note_is(run, "node", rerun_own_node()) && (pid == ended || is_gone(pid)))
        return true;
    return !getenv(CX_TASK_VARIABLE) && is_gone(srun_pid(cx_fields_get(&run->fields, "srun")));
}

static bool is_apart(const struct rerun *rerun, const char *key)
{
    const struct note *stream = rerun_stream(rerun, key);
    return stream && note_has(stream, "apart");
}

static void settle_some(struct rerun *rerun, pid_t pid, bool only_apart)
{
    struct notes runs;
    struct rerun then = *rerun;
    /* Two shells may find the same command over. */
    int lock = pid > 0 ? await_lock(rerun) : -1;
    notes_read(&runs, rerun->dir, CX_CARRIED_RUN);
    for (struct note *run = runs.items; run && run < runs.items + runs.count; run++) {
        if ((pid > 0 && !is_over(run, pid)) || (only_apart && !is_apart(rerun, run->name)))
            continue;
        /* Its node has had no time to, and the earlier part stays kept. */
        if (is_apart(rerun, run->name) && !note_is(run, "node", rerun_own_node())) {
            cx_carried_remove(rerun->dir, CX_CARRIED_RUN, run->name);
            continue;
        }
        /* What counts is the checkpoint that the command was given. */
        then.resume_path = cx_fields_get(&run->fields, "resume");
        if (then.resume_path)
            cx_checkpoint_parse(cx_path_name(then.resume_path), &then.resume);
        settle(&then, &runs, run);
        int64_t own = note_number(run, "pid");
        if (pid > 0 && own != pid)
            repeats_leave_seeking(rerun, own, note_text(run, "file"));
    }
    if (pid > 0)
        repeats_take_seeking(rerun, pid);
    /* Before a trap can remove them. */
    if (pid > 0 && runs.count > 0 && !only_apart && !getenv(CX_TASK_VARIABLE))
        local_files_keep(rerun);
    notes_free(&runs);
    cx_fd_close(lock);
}

void settle_runs(struct rerun *rerun, pid_t pid)
{
    settle_some(rerun, pid, false);
}

void settle_local_runs(struct rerun *rerun, pid_t pid)
{
    settle_some(rerun, pid, true);
}
