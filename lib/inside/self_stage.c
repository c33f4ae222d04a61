/* Stages, as a program or `clustrix stage` begins and ends them. */
#include "inside/self.h"

#include "base/text.h"
#include "format/fields.h"
#include "format/marks.h"
#include "format/stage.h"
#include "format/workdir.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>

#define SYSTEM(self, ...) cx_report((self)->context, CLUSTRIX_SYSTEM, CX_REASON_SYSTEM, __VA_ARGS__)

static int name_stage(struct clustrix_self *self, const char *name, struct cx_checkpoint *own)
{
    struct cx_error error;
    *own = self->own;
    if (cx_stage_enter(own, name, &error) < 0)
        return cx_report(self->context, CLUSTRIX_INVALID, CX_REASON_INVALID, "%s", error.message);
    return CLUSTRIX_OK;
}

/* A program that saves to $CLUSTRIX_CHECKPOINT itself has saved the stage that it was in. */
static bool inherits_resume(const struct clustrix_self *self, const struct cx_checkpoints *list)
{
    for (const struct cx_checkpoint *at = list->items; at && at < list->items + list->count; at++)
        if (strcmp(at->name, cx_path_name(self->resume)) == 0)
            return strcmp(at->owner, self->own.owner) == 0 && !self->has_ended_stage &&
                   !cx_resume_predates_stage(self->dir, at);
    return false;
}

static int begin_stage(struct clustrix_self *self, const struct cx_checkpoint *own)
{
    struct cx_checkpoints list;
    if (cx_checkpoints_list(self->dir, own->job, &list) < 0)
        return SYSTEM(self, "cannot list the checkpoints in %s: %m", self->dir);
    const struct cx_checkpoint *resume = cx_resume_choose(self->dir, &list, own);
    self->stage.own = *own;
    cx_self_value_begin(self);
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
        return cx_self_value_restore(self, own.owner);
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
        return cx_report(self->context, CLUSTRIX_FAILED, CX_REASON_FAILED,
                         "stage %s did not finish", name);
    if (interrupted || cx_attempt_latest(self->dir) > own.attempt)
        return cx_report(self->context, CLUSTRIX_NOT_ENDED, CX_REASON_NOT_ENDED,
                         "stage %s was interrupted, and will run again", name);
    if (cx_self_value_keep(self, own.owner) < 0 || cx_stage_finish(self->dir, own.owner) < 0)
        return SYSTEM(self, "cannot note in %s that stage %s has finished: %m", self->dir, name);
    self->has_ended_stage = true;
    self->stage.own.owner[0] = '\0';
    return CLUSTRIX_OK;
}
