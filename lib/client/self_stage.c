/* Stages, as a program or `clustrix stage` begins and ends them. */
#include "client/self.h"

#include "base/text.h"
#include "format/fields.h"
#include "format/kept.h"
#include "format/marks.h"
#include "format/stage.h"
#include "format/workdir.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>

#define SYSTEM(self, ...) cx_report((self)->context, CLUSTRIX_SYSTEM, "system", __VA_ARGS__)

static int name_stage(struct clustrix_self *self, const char *name, struct cx_checkpoint *own)
{
    struct cx_error error;
    *own = self->own;
    if (cx_stage_enter(own, name, &error) < 0)
        return cx_report(self->context, CLUSTRIX_INVALID, "invalid", "%s", error.message);
    return CLUSTRIX_OK;
}

static struct stat examine_value(const struct clustrix_self *self, char path[PATH_MAX])
{
    struct stat status;
    cx_path(path, "%s/" CX_VALUE, self->attempt_dir);
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? status : (struct stat){0};
}

/* True only the first time in an attempt, after which the value may have moved on. */
static bool takes_turn_at_value(const struct clustrix_self *self, const char *stage)
{
    char name[PATH_MAX];
    cx_path(name, "%s=" CX_VALUE, stage);
    return cx_stage_claim(self->attempt_dir, name) >= 0 || errno != EEXIST;
}

static int restore_value(struct clustrix_self *self, const char *stage)
{
    char kept[PATH_MAX];
    char path[PATH_MAX];
    struct cx_view value;
    cx_carried_path(kept, self->dir, CX_CARRIED_VALUE, stage);
    if (cx_view_open(&value, kept) < 0)
        return errno == ENOENT ? CLUSTRIX_OK : SYSTEM(self, "cannot read %s: %m", kept);
    int code = CLUSTRIX_OK;
    examine_value(self, path);
    if (takes_turn_at_value(self, stage) && cx_file_overwrite(path, 0, value.data, value.size) < 0)
        code = SYSTEM(self, "cannot put the value of stage %s back into %s: %m", stage, path);
    cx_view_close(&value);
    return code;
}

static int keep_value(struct clustrix_self *self, const char *stage)
{
    char path[PATH_MAX];
    struct cx_view value;
    struct cx_stage_note note;
    struct stat now = examine_value(self, path);
    const struct stat *before = &self->stage.value;
    bool is_unchanged = now.st_ino == before->st_ino && now.st_size == before->st_size &&
                        cx_nanoseconds(now.st_mtim) == cx_nanoseconds(before->st_mtim);
    cx_stage_note_read(self->dir, stage, &note);
    cx_stage_note_free(&note);
    /* What reaches it through the standard output will do so again. */
    if (is_unchanged || now.st_ino == 0 || cx_is_value_path(note.file))
        return 0;
    takes_turn_at_value(self, stage);
    int result = cx_view_open(&value, path);
    if (result == 0)
        result = cx_carried_store(self->dir, CX_CARRIED_VALUE, stage, value.data, value.size);
    cx_view_close(&value);
    return result;
}

/* A program that saves to $CLUSTRIX_CHECKPOINT itself has saved the stage that it was in. */
static bool inherits_resume(const struct clustrix_self *self, const struct cx_checkpoints *list)
{
    for (const struct cx_checkpoint *at = list->items; at < list->items + list->count; at++)
        if (strcmp(at->name, cx_path_name(self->resume)) == 0)
            return strcmp(at->owner, self->own.owner) == 0 && !self->has_ended_stage &&
                   !cx_resume_predates_stage(self->dir, at);
    return false;
}

static int begin_stage(struct clustrix_self *self, const struct cx_checkpoint *own)
{
    char path[PATH_MAX];
    struct cx_checkpoints list;
    if (cx_checkpoints_list(self->dir, own->job, &list) < 0)
        return SYSTEM(self, "cannot list the checkpoints in %s: %m", self->dir);
    const struct cx_checkpoint *resume = cx_resume_choose(self->dir, &list, own);
    self->stage.own = *own;
    self->stage.value = examine_value(self, path);
    if (resume)
        cx_path(self->stage.resume, "%s/" CX_CHECKPOINTS "/%s", self->dir, resume->name);
    else
        cx_path(self->stage.resume, "%s", inherits_resume(self, &list) ? self->resume : "");
    cx_checkpoints_free(&list);
    /* The program may read its checkpoint before it asks for the stage. */
    if (!cx_carried_exists(self->dir, CX_CARRIED_STAGE, own->owner))
        cx_stage_note_write(
            self->dir, own->owner,
            &(struct cx_stage_note){.is_handed = true, .first_began = -1, .command = -1});
    return CLUSTRIX_OK;
}

int clustrix_self_stage_finished(struct clustrix_self *self, const char *name, int *finished)
{
    struct cx_checkpoint own;
    *finished = 0;
    int code = name_stage(self, name, &own);
    if (code != CLUSTRIX_OK)
        return code;
    int state = cx_stage_state(self->dir, own.owner);
    if (state < 0)
        return SYSTEM(self, "cannot examine %s/" CX_STAGES "/%s: %m", self->dir, own.owner);
    *finished = state != CX_STAGE_UNFINISHED;
    if (*finished)
        return restore_value(self, own.owner);
    return strcmp(own.owner, self->stage.own.owner) == 0 ? CLUSTRIX_OK : begin_stage(self, &own);
}

static void note_failure(const struct clustrix_self *self, const char *name, int wait_status)
{
    struct cx_buffer fields = {0};
    cx_fields_put(&fields, "stage", name);
    cx_fields_put(&fields, "node", getenv("SLURMD_NODENAME"));
    cx_fields_put_number(&fields, "status", wait_status);
    cx_fields_put_number(&fields, "time", time(NULL));
    cx_failure_add(self->attempt_dir, &fields);
    cx_buffer_free(&fields);
}

int clustrix_self_end_stage(struct clustrix_self *self, const char *name, int wait_status)
{
    struct cx_checkpoint own;
    int code = name_stage(self, name, &own);
    if (code != CLUSTRIX_OK)
        return code;
    bool interrupted = cx_marks_interrupted(cx_marks_read(self->attempt_dir));
    bool again = WIFEXITED(wait_status) && WEXITSTATUS(wait_status) == CX_EXIT_AGAIN;
    if (wait_status != 0 && !interrupted && !again)
        note_failure(self, name, wait_status);
    if (wait_status != 0)
        return cx_report(self->context, CLUSTRIX_FAILED, "failed", "stage %s did not finish", name);
    if (interrupted || cx_attempt_latest(self->dir) > own.attempt)
        return cx_report(self->context, CLUSTRIX_NOT_ENDED, "not_ended",
                         "stage %s was interrupted, and will run again", name);
    if (keep_value(self, own.owner) < 0 || cx_stage_finish(self->dir, own.owner) < 0)
        return SYSTEM(self, "cannot note in %s that stage %s has finished: %m", self->dir, name);
    self->has_ended_stage = true;
    self->stage.own.owner[0] = '\0';
    return CLUSTRIX_OK;
}
