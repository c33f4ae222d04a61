#include "format/stage.h"

#include "base/directory.h"
#include "base/duration.h"
#include "base/text.h"
#include "format/fields.h"
#include "format/kept.h"
#include "format/watched.h"
#include "format/workdir.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define REPLAYED "=replayed" /* among the claims, and no stage's name */

static const char *const ways[] = {[CX_OUTPUT_NOWHERE] = "nowhere",
                                   [CX_OUTPUT_IN_FILE] = "file",
                                   [CX_OUTPUT_COPIED] = "copied",
                                   [CX_OUTPUT_APPENDED] = "appended"};

static const char *const writers[] = {
    [CX_VALUE_BY_STAGE] = "stage", [CX_VALUE_BY_SCRIPT] = "script", [CX_VALUE_BY_BOTH] = "both"};

int cx_stage_enter(struct cx_checkpoint *own, const char *name, struct cx_error *error)
{
    size_t used = strlen(own->owner);
    errno = EINVAL;
    if (!cx_text_is_name(name, CX_NAME_LIMIT))
        return cx_fail(error,
                       "'%.200s' cannot name a stage. Use up to %d letters, digits and . _ -, and "
                       "start with neither . nor -.",
                       name, CX_NAME_LIMIT);
    if (used + 1 + strlen(name) > CX_OWNER_LIMIT)
        return cx_fail(error, "the names of stage %s and of those around it exceed %d characters",
                       name, CX_OWNER_LIMIT);
    if (used > 0)
        own->owner[used++] = CX_STAGE_JOINT;
    memcpy(own->owner + used, name, strlen(name) + 1);
    return 0;
}

static int claim_path(char path[PATH_MAX], const char *attempt_dir, const char *name)
{
    return cx_path(path, "%s/" CX_STAGES "/%s", attempt_dir, name);
}

/* Files are dated by a coarse clock. */
static void await_next_tick(struct timespec since)
{
    struct timespec now;
    while (clock_gettime(CLOCK_REALTIME_COARSE, &now) == 0 &&
           cx_nanoseconds(now) == cx_nanoseconds(since))
        cx_sleep_ms(1);
}

int64_t cx_stage_claim(const char *attempt_dir, const char *name)
{
    char path[PATH_MAX];
    struct stat status;
    struct timespec called;
    /* What the script's last line has written must not seem to be the stage's. */
    clock_gettime(CLOCK_REALTIME_COARSE, &called);
    await_next_tick(called);
    claim_path(path, attempt_dir, "");
    mkdir(path, 0700);
    claim_path(path, attempt_dir, name);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int result = fd < 0 ? -1 : fstat(fd, &status);
    cx_fd_close(fd);
    return result < 0 ? -1 : cx_nanoseconds(status.st_mtim);
}

bool cx_stage_is_claimed(const char *attempt_dir, const char *name)
{
    char path[PATH_MAX];
    claim_path(path, attempt_dir, name);
    return cx_file_exists(path);
}

void cx_stage_release(const char *attempt_dir, const char *name)
{
    char path[PATH_MAX];
    claim_path(path, attempt_dir, name);
    unlink(path);
}

void cx_stage_note_replay(const char *attempt_dir)
{
    char path[PATH_MAX];
    claim_path(path, attempt_dir, REPLAYED);
    cx_file_publish(path, "", 0, 0600, 0);
}

int64_t cx_stage_replayed_at(const char *attempt_dir)
{
    char path[PATH_MAX];
    struct stat status;
    claim_path(path, attempt_dir, REPLAYED);
    return stat(path, &status) == 0 ? cx_nanoseconds(status.st_mtim) : -1;
}

int64_t cx_stage_value_appends(const char *attempt_dir, const char *checkpoint)
{
    char path[PATH_MAX];
    struct stat status;
    cx_path(path, "%s/" CX_WATCH_APPENDS "%s", attempt_dir, checkpoint);
    return stat(path, &status) == 0 ? status.st_size : 0;
}

void cx_stage_note_stop(const char *dir, const struct cx_checkpoint *own, struct cx_stage_stop stop)
{
    struct cx_checkpoint stage = *own;
    struct cx_buffer note = {0};
    cx_fields_put_number(&note, "job", own->job);
    cx_fields_put_number(&note, "attempt", own->attempt);
    cx_fields_put(&note, "save", stop.save);
    cx_fields_put_number(&note, "warned", stop.warned);
    cx_fields_put_number(&note, "alone", stop.is_alone);
    cx_fields_put_number(&note, "uneven", stop.is_uneven);
    while (stage.owner[0]) {
        cx_carried_write(dir, CX_CARRIED_WARNED, stage.owner, &note, 0);
        char *joint = strrchr(stage.owner, CX_STAGE_JOINT);
        *(joint ? joint : stage.owner) = '\0';
        cx_fields_put(&note, "save", CX_SAVE_OWN); /* to the stage around it, that is a state */
    }
    cx_buffer_free(&note);
}

static int examine(const char *dir, const char *name, struct stat *status)
{
    char path[PATH_MAX];
    cx_path(path, "%s/" CX_STAGES "/%s", dir, name);
    return lstat(path, status);
}

int cx_stage_state(const char *dir, const char *name)
{
    char stages[PATH_MAX];
    struct stat status;
    cx_path(stages, "%s/" CX_STAGES, dir);
    cx_directory_refresh(dir);
    cx_directory_refresh(stages);
    if (examine(dir, name, &status) == 0)
        return status.st_size > 0 ? CX_STAGE_FINISHED : CX_STAGE_FINISHED_BARE;
    if (errno != ENOENT)
        return -1;
    /* Format 1 knew an inner stage by its own name alone. */
    const char *inner = strrchr(name, CX_STAGE_JOINT);
    bool is_bare = inner && examine(dir, inner + 1, &status) == 0 && status.st_size == 0;
    return is_bare ? CX_STAGE_FINISHED_BARE : CX_STAGE_UNFINISHED;
}

int64_t cx_stage_finished_at(const char *dir, const char *name)
{
    struct stat status;
    return examine(dir, name, &status) == 0 ? cx_nanoseconds(status.st_mtim) : -1;
}

int cx_stage_finish(const char *dir, const char *name)
{
    static const char text[] = "finished\n";
    char path[PATH_MAX];
    struct timespec ended;
    cx_path(path, "%s/" CX_STAGES, dir);
    if (cx_directory_make(path, 0700) < 0)
        return -1;
    cx_path(path, "%s/" CX_STAGES "/%s", dir, name);
    if (cx_file_publish(path, text, strlen(text), 0600, CX_FILE_DURABLE) < 0)
        return -1;
    clock_gettime(CLOCK_REALTIME_COARSE, &ended);
    cx_file_sync(dir);
    cx_carried_remove(dir, CX_CARRIED_OPEN, name);
    /* What the script's next line writes must not seem to be the stage's. */
    await_next_tick(ended);
    return 0;
}

void cx_stage_note_read(const char *dir, const char *name, struct cx_stage_note *note)
{
    struct cx_list fields = {0};
    cx_carried_read(dir, CX_CARRIED_STAGE, name, &fields);
    const char *file = cx_fields_get(&fields, "file");
    *note = (struct cx_stage_note){
        .is_handed = cx_fields_number(&fields, "handed") == 1,
        .began = cx_fields_number(&fields, "began"),
        .first_began = cx_fields_number(&fields, "first_began"),
        .bare_finished = cx_fields_number(&fields, "bare_finished"),
        .command = cx_fields_number(&fields, "command"),
        .directory = cx_fields_number(&fields, "directory"),
        .way = cx_name_index(ways, CX_COUNT(ways), cx_fields_get(&fields, "output"), 0),
        .start = cx_fields_number(&fields, "start"),
        .end = cx_fields_number(&fields, "end"),
        .tail = cx_fields_number(&fields, "tail"),
        .value_by =
            cx_name_index(writers, CX_COUNT(writers), cx_fields_get(&fields, "value_by"), 0),
        .value_from = cx_fields_number(&fields, "value_from"),
    };
    cx_path(note->file, "%s", file ? file : "");
    const char *next = cx_fields_get(&fields, "next");
    snprintf(note->next, sizeof note->next, "%s", next ? next : "");
    cx_fields_get_all(&fields, "made", &note->made);
    cx_fields_get_all(&fields, "scratch", &note->scratch);
    cx_fields_get_all(&fields, "input", &note->inputs);
    cx_fields_get_all(&fields, "mark", &note->marks);
    cx_list_free(&fields);
}

int cx_stage_note_write(const char *dir, const char *name, const struct cx_stage_note *note)
{
    struct cx_buffer text = {0};
    cx_fields_put_number(&text, "handed", note->is_handed);
    cx_fields_put_number(&text, "began", note->began);
    cx_fields_put_number(&text, "first_began", note->first_began);
    if (note->bare_finished > 0)
        cx_fields_put_number(&text, "bare_finished", note->bare_finished);
    cx_fields_put_number(&text, "command", note->command);
    cx_fields_put_number(&text, "directory", note->directory);
    cx_fields_put(&text, "next", note->next);
    cx_fields_put_list(&text, "made", &note->made);
    cx_fields_put_list(&text, "scratch", &note->scratch);
    cx_fields_put_list(&text, "input", &note->inputs);
    cx_fields_put(&text, "output", ways[note->way]);
    cx_fields_put(&text, "file", note->file[0] ? note->file : NULL);
    cx_fields_put_number(&text, "start", note->start);
    cx_fields_put_number(&text, "end", note->end);
    cx_fields_put_number(&text, "tail", note->tail);
    cx_fields_put_list(&text, "mark", &note->marks);
    cx_fields_put(&text, "value_by", writers[note->value_by]);
    cx_fields_put_number(&text, "value_from", note->value_from);
    int result = cx_carried_write(dir, CX_CARRIED_STAGE, name, &text, CX_FILE_DURABLE);
    cx_buffer_free(&text);
    return result;
}

void cx_stage_note_free(struct cx_stage_note *note)
{
    cx_list_free(&note->marks);
    cx_list_free(&note->made);
    cx_list_free(&note->scratch);
    cx_list_free(&note->inputs);
}

bool cx_stage_is_within(const char *stage, const char *outer)
{
    size_t size = strlen(outer);
    return strncmp(stage, outer, size) == 0 && (!stage[size] || stage[size] == CX_STAGE_JOINT);
}
