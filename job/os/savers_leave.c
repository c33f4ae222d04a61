/* Writes the notes of format/notes.h. */
#include "os/savers.h"

#include "base/directory.h"
#include "base/proc.h"
#include "core/reports.h"
#include "core/same_run.h"
#include "format/fields.h"
#include "format/kept.h"
#include "format/marks.h"
#include "format/notes.h"
#include "format/stage.h"
#include "format/workdir.h"
#include "os/file_systems.h"
#include "os/hold.h"
#include "os/own_state.h"
#include "watch/watch.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    TITLE_SIZE = 16 /* of a process's name in /proc */
};

static bool names_program(const struct saver *srun, int64_t program)
{
    for (size_t i = 1; i < srun->words.count; i++) {
        char title[TITLE_SIZE];
        const char *name = cx_path_name(srun->words.items[i]);
        snprintf(title, sizeof title, "%s", name);
        if (text_hash(name) == program || text_hash(title) == program)
            return true;
    }
    return false;
}

/* An srun stands for its tasks, and for nothing if none of them was warned. */
static void count_tasks(struct saver *srun, const struct cx_list *reports)
{
    int warned = 0;
    int exited = 0;
    srun->ranks = 0;
    for (size_t i = 0; i < reports->count; i++) {
        struct report report;
        if (!report_parse(reports->items[i], &report) || report.part == PART_NONE ||
            strcmp(report.srun, srun->srun) != 0)
            continue;
        srun->ranks = (int)report.tasks;
        srun->is_driven |= !names_program(srun, report.program);
        warned++;
        exited += report.part == PART_EXITED;
    }
    srun->has_ended_ranks = warned < srun->ranks || (exited > 0 && exited < warned);
}

bool savers_have_checkpoint(const struct savers_place *place, const char *stage, int64_t since)
{
    char path[PATH_MAX];
    struct cx_list names = {0};
    bool found = false;
    cx_path(path, "%s/" CX_CHECKPOINTS, place->dir);
    cx_directory_list(path, &names);
    for (size_t i = 0; i < names.count && !found; i++) {
        char file[PATH_MAX];
        struct stat status;
        struct cx_checkpoint one;
        cx_path(file, "%s/%s", path, names.items[i]);
        found = cx_checkpoint_parse(names.items[i], &one) && one.job == place->job &&
                one.attempt == place->attempt && (!stage || strcmp(one.owner, stage) == 0) &&
                (one.number < 0 || (lstat(file, &status) == 0 &&
                                    cx_nanoseconds(status.st_ctim) + CX_TICK_NS >= since));
    }
    cx_list_free(&names);
    return found;
}

static struct timespec warned_at(const struct savers_place *place)
{
    char marker[PATH_MAX];
    struct stat warned = {0};
    cx_mark_path(marker, place->attempt_dir, CX_MARK_WARNED);
    stat(marker, &warned);
    return warned.st_mtim;
}

static unsigned search_files(struct hold *hold, const struct savers_place *place)
{
    struct cx_list streams = {0};
    for (int i = 0; i < hold->savers.stream_count; i++)
        if (hold->savers.streams[i].file &&
            strcmp(hold->savers.streams[i].kind, CX_STREAM_OWN) != 0)
            cx_list_add(&streams, cx_path_name(hold->savers.streams[i].file));
    for (size_t i = 0; i < hold->savers.downstream.count; i++)
        cx_list_add(&streams, hold->savers.downstream.items[i]);
    struct own_state_search search = {&hold->places, warned_at(place), 1, .ignored = &streams};
    unsigned found = own_state_search(&search);
    cx_list_free(&streams);
    return found;
}

bool savers_have_written(const struct hold *hold, pid_t pid)
{
    const struct members *members = &hold->children->members;
    bool has_written = hold->children->orphan_blocks > hold->orphan_blocks_before;
    for (const struct member *at = members->items; at && at < members->items + members->count; at++)
        if (at->standing == STANDING_WARNED && (pid == 0 || at->pid == pid))
            has_written |= at->blocks < 0 || at->blocks > at->blocks_before;
    return has_written;
}

/* A file that is new since the warning may as well be that of a trap or of a pipe's reader. And a
 * save of its own may lie where nobody has looked. */
static bool has_own_save(const struct hold *hold, const struct saver *saver, unsigned files,
                         const struct savers_place *place)
{
    bool has_written = saver->is_srun
                           ? cx_marked(cx_marks_read(place->attempt_dir), CX_MARK_WROTE)
                           : savers_have_written(hold, saver->ranks > 1 ? 0 : saver->pid);
    if (files & FILES_STATE || (files & FILES_ANY && files & FILES_UNCOUNTED))
        return true;
    return has_written && (files & FILES_ANY || !saver_knows_checkpoints(hold, saver));
}

/* It may have had no time for another. Beside a checkpoint, such a file may be that one's source.
 */
static bool has_older_save(const struct hold *hold, const struct saver *saver,
                           const struct savers_place *place)
{
    if (savers_have_checkpoint(place, NULL, saver->started))
        return false;
    struct timespec started = {saver->started / 1000000000, saver->started % 1000000000};
    return own_state_search(&(struct own_state_search){&hold->places, started, 1, false, NULL}) &
           FILES_STATE;
}

/* Whether the checkpoint is a directory of numbered parts, and has too few for the ranks. */
static bool lacks_parts(const struct saver *saver, const struct savers_place *place)
{
    char path[PATH_MAX];
    struct cx_list names = {0};
    int64_t ranks = saver->ranks_in_all > saver->ranks ? saver->ranks_in_all : saver->ranks;
    int64_t parts = 0;
    if (ranks > 1 &&
        cx_checkpoint_path(path, place->dir, saver->stage, place->job, place->attempt) == 0)
        cx_directory_list(path, &names);
    for (size_t i = 0; i < names.count; i++)
        parts += strpbrk(names.items[i], "0123456789") != NULL;
    bool lacks = parts > 0 && parts == (int64_t)names.count && parts < ranks;
    cx_list_free(&names);
    return lacks;
}

static void judge_saves(struct hold *hold, const struct savers_place *place)
{
    unsigned files = 0; /* the search takes time, so it is made only once, and only if need be */
    for (int i = 0; i < hold->savers.count; i++) {
        struct saver *saver = &hold->savers.items[i];
        saver->save = CX_SAVE_CHECKPOINT;
        /* A task may end before the others have saved. */
        if (!place->srun && !hold->savers.are_guessed && saver->ranks > 0)
            saver->has_ended_ranks |=
                (saver->is_rank && saver->ranks < saver->ranks_here) || lacks_parts(saver, place);
        if (saver->ranks == 0 || savers_have_checkpoint(place, saver->stage, saver->started))
            continue;
        if (!files)
            files = search_files(hold, place);
        if (has_own_save(hold, saver, files, place))
            saver->save = CX_SAVE_OWN;
        else if (!saver->is_srun && !saver_knows_checkpoints(hold, saver))
            saver->save = has_older_save(hold, saver, place) ? CX_SAVE_OWN : CX_SAVE_NONE;
    }
}

static void put_common(struct cx_buffer *note, const struct saver *saver,
                       const struct savers_place *place)
{
    char node[HOST_NAME_MAX + 1] = "";
    gethostname(node, sizeof node - 1);
    cx_fields_put_number(note, "job", place->job);
    cx_fields_put_number(note, "attempt", place->attempt);
    cx_fields_put(note, "stage", saver->stage);
    cx_fields_put(note, "save", saver->save);
    cx_fields_put_number(note, "resumed",
                         cx_marked(cx_marks_read(place->attempt_dir), CX_MARK_RESUMED) ||
                             saver->stage[0]);
    cx_fields_put_number(note, "warned", cx_nanoseconds(warned_at(place)));
    cx_fields_put(note, "srun", place->srun ? place->srun : saver->srun);
    cx_fields_put(note, "node", node);
}

static bool is_alone(const struct savers *savers, const char *stage)
{
    for (int i = 0; i < savers->count; i++)
        if (savers->items[i].ranks > 0 && savers->items[i].words.count > 0 &&
            strcmp(savers->items[i].stage, stage) != 0)
            return false;
    return true;
}

/* Whether some of its ranks had run to their end, and so may print again what they have printed. */
static bool is_uneven(const struct saver *saver, const struct savers_place *place)
{
    return saver->has_ended_ranks || ((saver->ranks > 1 || saver->is_rank) &&
                                      cx_marked(cx_marks_read(place->attempt_dir), CX_MARK_DONE));
}

static void leave(struct savers *savers, int saver, const char *dir, const char *kind,
                  const char *name, const struct cx_buffer *note)
{
    char path[PATH_MAX];
    cx_carried_path(path, dir, kind, name);
    cx_carried_write(dir, kind, name, note, savers->are_guessed ? CX_FILE_DURABLE : 0);
    cx_list_add(&savers->left, path);
    if (!cx_list_has(&savers->items[saver].notes, path))
        cx_list_add(&savers->items[saver].notes, path);
}

static void leave_program(struct savers *savers, int index, const struct savers_place *place)
{
    char name[PATH_MAX];
    struct cx_buffer note = {0};
    const struct saver *saver = &savers->items[index];
    struct cx_checkpoint own = {.job = place->job, .attempt = place->attempt};
    memcpy(own.owner, saver->stage, sizeof own.owner);
    if (!savers->are_guessed && !place->srun)
        cx_stage_note_stop(place->dir, &own,
                           (struct cx_stage_stop){saver->save, is_alone(savers, saver->stage),
                                                  is_uneven(saver, place),
                                                  cx_nanoseconds(warned_at(place))});
    put_common(&note, saver, place);
    cx_buffer_puts(&note, cx_buffer_text(&saver->commands));
    cx_buffer_puts(&note, cx_buffer_text(&saver->places));
    cx_fields_put_number(&note, "started", saver->started);
    cx_fields_put_number(&note, "ran", savers->have_finished);
    cx_fields_put_number(&note, "more", savers->has_more);
    cx_fields_put_number(&note, "feeds", savers->feeds_unknown);
    cx_fields_put_list(&note, "downstream", &savers->downstream);
    cx_fields_put_number(&note, "ranks", saver->ranks);
    cx_fields_put_number(&note, "uneven", is_uneven(saver, place));
    cx_fields_put_number(&note, "driven", saver->is_driven);
    cx_fields_put(&note, "code", saver->is_exact ? NULL : saver->code);
    cx_fields_put_number(&note, "done", cx_marked(cx_marks_read(place->attempt_dir), CX_MARK_DONE));
    /* It may be any step that has happened to be running. */
    if (savers->are_guessed && saver->is_srun)
        cx_fields_put_number(&note, "maybe", 1);
    /* Its srun is what has to run again, and has the count of its ranks. */
    if (place->srun) {
        cx_fields_put_number(&note, "ran", 1);
        cx_fields_put_number(&note, "ranks", 0);
        cx_fields_put_number(&note, "task", 0);
    }
    cx_path(name, "%" PRId64 ".%d.%s.%d", place->job, place->attempt,
            place->srun ? place->srun : "0", (int)saver->pid);
    leave(savers, index, place->dir, CX_CARRIED_PROGRAM, name, &note);
    cx_buffer_free(&note);
}

void savers_leave_local(struct savers *savers, int index, const struct savers_place *place)
{
    char name[PATH_MAX];
    struct cx_buffer note = {0};
    const struct saver *saver = &savers->items[index];
    put_common(&note, saver, place);
    cx_fields_put_number(&note, "task", place->task);
    cx_fields_put_number(&note, "guessed", savers->are_guessed);
    cx_buffer_puts(&note, cx_buffer_text(&saver->commands));
    cx_buffer_puts(&note, cx_buffer_text(&saver->places));
    cx_path(name, "%" PRId64 ".%d.%s.%" PRId64 ".%d", place->job, place->attempt, place->srun,
            place->task, (int)saver->pid);
    leave(savers, index, place->dir, CX_CARRIED_LOCAL, name, &note);
    cx_buffer_free(&note);
}

static bool have_local_files(const struct savers *savers)
{
    for (int i = 0; i < savers->count; i++)
        if (savers->items[i].has_local_files)
            return true;
    return false;
}

static void leave_stream(struct savers *savers, const struct stream *stream,
                         const struct savers_place *place)
{
    char name[PATH_MAX];
    struct cx_kept kept;
    struct cx_buffer note = {0};
    struct cx_buffer program = {0};
    const struct saver *saver = &savers->items[stream->saver];
    run_put(&program, &saver->words);
    cx_kept_name(&kept, place->dir, stream->file ? stream->file : cx_buffer_text(&program));
    bool is_taken = stream->file && stream->watch >= 0 && stream_was_touched(savers, stream);
    /* Now, since the next attempt may be on a node that does not see the file. */
    cx_path(name, CX_HOST_ROOT "/proc/%d/fd/%d", (int)getpid(), stream->fd);
    if (stream->fd >= 0 && place->is_final)
        cx_kept_copy(&kept, name);
    put_common(&note, saver, place);
    cx_buffer_puts(&note, cx_buffer_text(&stream->fields));
    cx_fields_put_number(&note, "guessed", savers->are_guessed);
    struct stat now = {0};
    fstat(stream->fd, &now);
    cx_fields_put_number(&note, "wrote", now.st_size != stream->size);
    cx_fields_put_number(&note, "large", now.st_size > CX_COPY_LIMIT);
    cx_fields_put_number(&note, "finished", savers->have_finished);
    cx_fields_put_number(&note, "uneven", is_uneven(saver, place));
    cx_fields_put_number(&note, "taken", is_taken);
    cx_fields_put_number(&note, "shared", stream->is_shared);
    cx_fields_put(&note, "kind", stream->kind);
    cx_fields_put(&note, "file", stream->file);
    cx_fields_put(&note, "program", saver->words.count > 0 ? program.data : "the script");
    cx_fields_put_number(&note, "task", place->task);
    bool is_local = place->srun && file_system_is_local(stream->fd, place->dir);
    cx_fields_put_number(&note, "local", is_local);
    cx_fields_put_number(&note, "empty", is_local && now.st_size == 0);
    cx_path(name, "%s.%" PRId64 ".%d", kept.key, place->job, place->attempt);
    if (is_local)
        cx_path(name, "%s.%" PRId64 ".%d.%" PRId64, kept.key, place->job, place->attempt,
                place->task);
    if (stream->fields.size > 0)
        leave(savers, stream->saver, place->dir, CX_CARRIED_STREAM, name, &note);
    cx_buffer_free(&program);
    cx_buffer_free(&note);
}

void savers_leave(struct hold *hold, const struct savers_place *place)
{
    char path[PATH_MAX];
    struct savers *savers = &hold->savers;
    struct cx_list reports = {0};
    for (size_t i = 0; i < savers->left.count; i++)
        unlink(savers->left.items[i]);
    cx_list_free(&savers->left);
    if (savers->are_guessed && savers_have_checkpoint(place, "", 0))
        cx_mark_set(place->attempt_dir, CX_MARK_SEARCHED);
    for (int i = 0; i < savers->count && savers->are_guessed; i++)
        if (savers->items[i].is_srun || savers->items[i].is_rank)
            cx_mark_set(place->attempt_dir, CX_MARK_PERIODIC);
    if (savers->count == 0 ||
        (place->task > 0 && savers->stream_count == 0 && !have_local_files(savers)))
        return;
    cx_path(path, "%s/" CX_TASKS, place->attempt_dir);
    cx_directory_list(path, &reports);
    for (int i = 0; i < savers->count; i++)
        if (savers->items[i].is_srun && !savers->are_guessed)
            count_tasks(&savers->items[i], &reports);
        else if (!savers->are_guessed && !hold_has_warned(hold, savers->items[i].pid))
            savers->items[i].ranks = 0;
    cx_list_free(&reports);
    judge_saves(hold, place);
    for (int i = 0; i < savers->count && place->task <= 0; i++)
        if (savers->items[i].ranks > 0 && savers->items[i].words.count > 0)
            leave_program(savers, i, place);
    for (int i = 0; i < savers->count && place->srun; i++)
        if (savers->items[i].ranks > 0 && savers->items[i].has_local_files)
            savers_leave_local(savers, i, place);
    for (struct stream *at = savers->streams; at && at < savers->streams + savers->stream_count;
         at++) {
        at->was_touched = at->file || stream_was_touched(savers, at);
        if (savers->items[at->saver].ranks > 0 && at->was_touched)
            leave_stream(savers, at, place);
    }
}

bool savers_retire(struct hold *hold, const struct savers_place *place, bool has_gone_on)
{
    char path[PATH_MAX];
    struct savers *savers = &hold->savers;
    for (int i = 0; i < savers->count; i++)
        if (!savers->are_guessed ||
            process_is_alive(savers->items[i].pid, savers->items[i].start, NULL))
            return false;
    if (savers->count == 0)
        return false;
    /* What went into a pipe after the last save will be printed again. */
    for (struct stream *at = savers->streams; at && at < savers->streams + savers->stream_count;
         at++)
        if (!at->file && !at->was_touched)
            cx_buffer_free(&at->fields);
    cx_path(path, "%s/" CX_EXITS, place->attempt_dir);
    bool has_failure = cx_carried_exists(place->dir, CX_CARRIED_JOB, CX_JOB_FAILURE);
    savers->have_finished = has_gone_on && !has_failure && cx_checkpoint_is_hollow(path);
    savers_leave(hold, place);
    cx_list_free(&savers->left);
    savers_forget(savers);
    return true;
}
