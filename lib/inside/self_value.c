/* What a stage has written to $CLUSTRIX_RESULT is put back when it is skipped. */
#include "inside/self.h"

#include "format/kept.h"
#include "format/marks.h"
#include "format/stage.h"
#include "format/workdir.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#define SYSTEM(self, ...) cx_report((self)->context, CLUSTRIX_SYSTEM, CX_REASON_SYSTEM, __VA_ARGS__)

static struct stat examine(const struct clustrix_self *self, char path[PATH_MAX])
{
    struct stat status;
    cx_path(path, "%s/" CX_VALUE, self->attempt_dir);
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? status : (struct stat){0};
}

/* True only the first time in an attempt, after which the value may have moved on. */
static bool takes_turn(const struct clustrix_self *self, const char *stage)
{
    char name[PATH_MAX];
    cx_path(name, "%s=" CX_VALUE, stage);
    return cx_stage_claim(self->attempt_dir, name) >= 0 || errno != EEXIST;
}

/* Whether a stage that has finished meanwhile had left a value which this one does not go on from.
 */
static bool has_replaced_another(const struct clustrix_self *self, int64_t began,
                                 struct cx_view value)
{
    struct cx_list stages = {0};
    bool has = false;
    cx_carried_list(self->dir, CX_CARRIED_VALUE, &stages);
    for (size_t i = 0; i < stages.count && !has; i++) {
        char path[PATH_MAX];
        struct cx_view other;
        cx_carried_path(path, self->dir, CX_CARRIED_VALUE, stages.items[i]);
        if (cx_stage_finished_at(self->dir, stages.items[i]) <= began ||
            cx_view_open(&other, path) < 0)
            continue;
        has = !cx_view_starts_with(value, other) && !cx_view_starts_with(other, value);
        cx_view_close(&other);
    }
    cx_list_free(&stages);
    return has;
}

/* Stages side by side are skipped in any order, but the last to have finished has the last word. */
static bool is_overtaken(const struct clustrix_self *self, const char *stage)
{
    struct cx_list stages = {0};
    bool is = false;
    int64_t finished = cx_stage_finished_at(self->dir, stage);
    cx_carried_list(self->dir, CX_CARRIED_VALUE, &stages);
    for (size_t i = 0; i < stages.count && !is; i++) {
        char turn[PATH_MAX];
        struct cx_stage_note note;
        cx_path(turn, "%s=" CX_VALUE, stages.items[i]);
        if (!cx_stage_is_claimed(self->attempt_dir, turn) ||
            cx_stage_finished_at(self->dir, stages.items[i]) <= finished)
            continue;
        cx_stage_note_read(self->dir, stages.items[i], &note);
        is = note.value_from < 0 && note.first_began < finished;
        cx_stage_note_free(&note);
    }
    cx_list_free(&stages);
    return is;
}

void cx_self_value_begin(struct clustrix_self *self)
{
    char path[PATH_MAX];
    struct cx_view value;
    self->stage.value = examine(self, path);
    cx_view_open(&value, path);
    self->stage.value_print = cx_fingerprint(value);
    cx_view_close(&value);
}

int cx_self_value_keep(struct clustrix_self *self, const char *stage)
{
    char path[PATH_MAX];
    struct cx_view value = {"", 0};
    struct cx_stage_note note;
    struct stat now = examine(self, path);
    const struct stat *before = &self->stage.value;
    bool is_unchanged = now.st_ino == before->st_ino && now.st_size == before->st_size &&
                        cx_nanoseconds(now.st_mtim) == cx_nanoseconds(before->st_mtim);
    cx_stage_note_read(self->dir, stage, &note);
    /* What reaches it through the standard output will do so again. */
    bool is_its = !is_unchanged && now.st_ino != 0 && !cx_is_value_path(note.file) &&
                  note.value_by != CX_VALUE_BY_SCRIPT;
    int result = is_its ? cx_view_open(&value, path) : 0;
    if (is_its && result == 0) {
        struct cx_view start = cx_view_part(value, 0, (size_t)before->st_size);
        bool has_appended = cx_fingerprint(start) == self->stage.value_print &&
                            !(note.began > 0 && has_replaced_another(self, note.began, value));
        note.value_from = has_appended ? before->st_size : -1;
        takes_turn(self, stage);
        result = cx_stage_note_write(self->dir, stage, &note) < 0
                     ? -1
                     : cx_carried_store(self->dir, CX_CARRIED_VALUE, stage, value.data, value.size);
    }
    cx_view_close(&value);
    cx_stage_note_free(&note);
    return result;
}

static size_t count_copies(struct cx_view view, struct cx_view line)
{
    size_t count = 0;
    for (size_t at = 0; (at = cx_view_find_line(view, line, at)) < view.size; at += line.size)
        count++;
    return count;
}

/* Stages that ran side by side have each kept some lines of the others. */
static void find_missing(struct cx_view kept, size_t from, struct cx_view now,
                         struct cx_buffer *missing)
{
    size_t lines_before = cx_view_count_lines(cx_view_part(kept, 0, from));
    bool is_start = cx_view_common(kept, now) == (now.size < kept.size ? now.size : kept.size);
    if (is_start || cx_view_count_lines(now) == lines_before) {
        struct cx_view rest = cx_view_from(kept, is_start ? now.size : from);
        cx_buffer_add(missing, rest.data, rest.size);
        return;
    }
    for (size_t at = from; at < kept.size;) {
        struct cx_view line = cx_view_first_line(cx_view_from(kept, at));
        at += line.size;
        if (count_copies(now, line) < count_copies(cx_view_part(kept, 0, at), line))
            cx_buffer_add(missing, line.data, line.size);
    }
}

static int append_again(const char *path, struct cx_view kept, size_t from)
{
    struct cx_view now;
    struct cx_buffer missing = {0};
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0)
        return -1;
    cx_view_open(&now, path);
    find_missing(kept, from, now, &missing);
    cx_view_close(&now);
    int result = missing.failed ? -1 : cx_fd_write(fd, cx_buffer_text(&missing), missing.size);
    cx_buffer_free(&missing);
    cx_fd_close(fd);
    return result;
}

int cx_self_value_restore(struct clustrix_self *self, const char *stage)
{
    char kept[PATH_MAX];
    char path[PATH_MAX];
    struct cx_view value;
    struct cx_stage_note note;
    cx_carried_path(kept, self->dir, CX_CARRIED_VALUE, stage);
    if (cx_view_open(&value, kept) < 0)
        return errno == ENOENT ? CLUSTRIX_OK : SYSTEM(self, "cannot read %s: %m", kept);
    int result = 0;
    examine(self, path);
    int lock = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    flock(lock, LOCK_EX);
    cx_stage_note_read(self->dir, stage, &note);
    cx_stage_note_free(&note);
    if (note.value_by == CX_VALUE_BY_BOTH)
        cx_object(self->attempt_dir,
                  "Stage %s and another command wrote to $CLUSTRIX_RESULT at the same time, and "
                  "their parts of %s cannot be told apart. Put the redirection outside the stage: "
                  "clustrix stage %s -- COMMAND >>\"$CLUSTRIX_RESULT\".",
                  stage, kept, stage);
    else if (takes_turn(self, stage) && !is_overtaken(self, stage))
        result = note.value_from < 0 ? cx_file_overwrite(path, 0, value.data, value.size)
                                     : append_again(path, value, (size_t)note.value_from);
    int code = result < 0
                   ? SYSTEM(self, "cannot put the value of stage %s back into %s: %m", stage, path)
                   : CLUSTRIX_OK;
    cx_fd_close(lock);
    cx_view_close(&value);
    return code;
}
