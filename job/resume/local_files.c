/* A rank's file on the disk of its own node, which the batch script's node does not see. Only a
 * shell of that rank can put it back, and only on that node can it be joined. */
#include "resume/begin.h"

#include "base/number.h"
#include "format/marks.h"
#include "node/made.h"
#include "resume/inputs.h"
#include "resume/settle.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* The first rank of a step is given the batch script's node in the next attempt too. */
static bool is_apart(const struct rerun *rerun, const struct note *stream)
{
    const struct notes *programs = &rerun->programs;
    for (const struct note *at = programs->items; at < programs->items + programs->count; at++)
        if (note_is(at, "srun", note_text(stream, "srun")) && !note_is(at, "task", "0") &&
            note_is(at, "attempt", note_text(stream, "attempt")) &&
            !note_is(at, "node", note_text(stream, "node")))
            return true;
    return note_number(stream, "task") > 0 && !rerun_has_one_node();
}

/* Whether another rank has written to a file of the same name. */
static bool has_twin(const struct rerun *rerun, const struct note *stream)
{
    const struct notes *streams = &rerun->streams;
    for (const struct note *at = streams->items; at < streams->items + streams->count; at++)
        if (at != stream && note_is(at, "file", note_text(stream, "file")) &&
            note_is(at, "job", note_text(stream, "job")) &&
            note_is(at, "attempt", note_text(stream, "attempt")) &&
            (note_has(at, "apart") || note_has(stream, "apart")))
            return true;
    return false;
}

bool local_files_is_staged(const struct note *stream)
{
    bool is_output =
        note_is(stream, "kind", CX_STREAM_PRINTED) || note_is(stream, "kind", CX_STREAM_OF_SLURM);
    return is_output && !note_is(stream, "fd", "2") && !note_has(stream, "driven") &&
           (note_has(stream, "local") || cx_is_scratch(note_text(stream, "file")));
}

bool local_files_is_in_script(const struct rerun *rerun, const char *file)
{
    char stem[PATH_MAX];
    const char *text = cx_buffer_text(&rerun->text);
    cx_path(stem, "%s", cx_path_name(file));
    size_t size = strlen(stem);
    while (size > 0 && strchr("0123456789._-", stem[size - 1]))
        stem[--size] = '\0';
    const char *start = stem + strspn(stem, "0123456789._-");
    for (const char *at = text; start[0] && (at = strstr(at, start)); at++)
        if ((at == text || !isalpha((unsigned char)at[-1])) &&
            !isalpha((unsigned char)at[strlen(start)]))
            return true;
    return false;
}

bool local_files_is_data(const struct rerun *rerun, const struct note *stream)
{
    const char *file = note_text(stream, "file");
    if (local_files_is_staged(stream))
        return true;
    if (settle_is_log(stream, file))
        return note_is(stream, "kind", CX_STREAM_OWN) && local_files_is_in_script(rerun, file);
    return !cx_is_named_as_temporary(cx_path_name(file));
}

void local_files_prepare(struct rerun *rerun)
{
    struct notes *streams = &rerun->streams;
    struct note *end = streams->items + streams->count;
    for (struct note *at = streams->items; at < end; at++)
        if (note_has(at, "local") && !note_has(at, "apart") && is_apart(rerun, at))
            note_set(streams, at, "apart", 1);
    for (struct note *at = streams->items; at < end; at++) {
        struct cx_kept kept;
        cx_kept_name(&kept, rerun->dir, note_text(at, "file"));
        if (local_files_is_data(rerun, at) || !has_twin(rerun, at))
            continue;
        cx_kept_drop(&kept);
        cx_carried_remove(rerun->dir, CX_CARRIED_STREAM, at->name);
        cx_list_add(&at->fields, "accepted=0");
    }
    notes_drop_late(streams);
}

static void object_to_disk(const struct start *start, const struct note *rank, const char *file)
{
    cx_object(start->rerun->attempt_dir,
              "A rank had written %.500s on the disk of %s, and would go on from its save without "
              "that file. Have it write where all nodes see it, as in $CLUSTRIX_DIR/run, and retry "
              "with --fresh.",
              file, note_text(rank, "node"));
}

bool local_files_begin(const struct start *start, const struct note *stream,
                       const struct cx_kept *kept)
{
    if (!note_has(stream, "apart") || getenv(CX_TASK_VARIABLE))
        return false;
    if (!local_files_is_data(start->rerun, stream) || note_has(stream, "empty") ||
        note_has(stream, "settled"))
        return true;
    if (has_twin(start->rerun, stream))
        cx_object(start->rerun->attempt_dir,
                  "Several ranks of `%.300s` had written to %.500s on their nodes' own disks, and "
                  "cannot get their parts back. Give each rank's file a name of its own, as with "
                  "$SLURM_PROCID, and retry with --fresh.",
                  note_text(stream, "program"), kept->file);
    else if (!start_has_watched_shells(start) || !cx_file_exists(kept->path))
        object_to_disk(start, stream, kept->file);
    return true;
}

/* Whether a note on a rank is from the attempt that a program goes on from. */
static bool is_current(const struct note *rank, const struct note *program)
{
    return note_is(rank, "job", note_text(program, "job")) &&
           note_is(rank, "attempt", note_text(program, "attempt")) &&
           !(note_has(rank, "guessed") && note_number(program, "warned") > 0);
}

void local_files_check_places(const struct start *start, const struct note *program)
{
    char file[PATH_MAX];
    struct notes ranks;
    const struct rerun *rerun = start->rerun;
    int64_t own = getenv(CX_TASK_VARIABLE) ? cx_number(getenv("SLURM_PROCID"), INT32_MAX) : -1;
    if (own <= 0) {
        places_check(rerun, program, start->words);
        new_names_begin(start, program);
        script_names_begin(start, program);
    }
    if (own == 0 || note_has(program, "old"))
        return;
    notes_read(&ranks, rerun->dir, CX_CARRIED_LOCAL);
    for (const struct note *at = ranks.items; at && at < ranks.items + ranks.count; at++) {
        if (!is_current(at, program))
            continue;
        if (own > 0 && note_number(at, "task") == own && start_is_writer(start, at))
            places_check(rerun, at, start->words);
        if (own < 0 && start_is_step_of(start, at) &&
            (note_has(at, "guessed") || !start_has_watched_shells(start)) &&
            places_find_local(rerun, at, is_apart(rerun, at), file)) {
            object_to_disk(start, at, file);
            break;
        }
    }
    notes_free(&ranks);
}

void local_files_keep(const struct rerun *rerun)
{
    struct notes streams;
    notes_read(&streams, rerun->dir, CX_CARRIED_STREAM);
    for (const struct note *at = streams.items; at && at < streams.items + streams.count; at++) {
        struct cx_kept kept;
        cx_kept_name(&kept, rerun->dir, note_text(at, "file"));
        if (note_has(at, "local") && !note_has(at, "accepted") &&
            note_is(at, "node", rerun_own_node()))
            cx_kept_copy(&kept, kept.file);
    }
    notes_free(&streams);
}
