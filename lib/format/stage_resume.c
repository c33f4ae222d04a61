/* Which checkpoint a script or a stage is handed. */
#include "format/stage.h"

#include "base/directory.h"
#include "base/text.h"
#include "format/fields.h"
#include "format/kept.h"
#include "format/marks.h"
#include "format/workdir.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

static int64_t first_finished_at(const char *dir, const char *stage)
{
    struct cx_stage_note note;
    cx_stage_note_read(dir, stage, &note);
    cx_stage_note_free(&note);
    return note.bare_finished > 0 ? note.bare_finished : cx_stage_finished_at(dir, stage);
}

bool cx_resume_predates_stage(const char *dir, const struct cx_checkpoint *checkpoint)
{
    char stages[PATH_MAX];
    struct cx_list names = {0};
    bool predates = false;
    cx_path(stages, "%s/" CX_STAGES, dir);
    cx_directory_list(stages, &names);
    for (size_t i = 0; i < names.count; i++)
        predates |= first_finished_at(dir, names.items[i]) > cx_nanoseconds(checkpoint->written);
    cx_list_free(&names);
    return predates;
}

bool cx_resume_is_unowned(const char *dir, int64_t job, const struct cx_checkpoint *checkpoint)
{
    char attempt[PATH_MAX];
    char path[PATH_MAX];
    struct cx_buffer note = {0};
    cx_checkpoint_attempt(attempt, dir, job, checkpoint);
    cx_path(path, "%s/" CX_START_NOTE, attempt);
    cx_file_read(path, 0, 1 << 20, &note);
    bool is_unowned = note.size > 0 && !cx_starts_with(note.data, CX_START_NOTE_OPENING);
    cx_buffer_free(&note);
    return is_unowned && !checkpoint->owner[0];
}

void cx_resume_stage(const char *dir, const struct cx_checkpoint *checkpoint,
                     char stage[CX_OWNER_LIMIT + 1])
{
    struct cx_list fields = {0};
    if (!checkpoint->owner[0])
        cx_carried_read(dir, CX_CARRIED_ADOPTED, checkpoint->name, &fields);
    const char *adopter = cx_fields_get(&fields, "stage");
    snprintf(stage, CX_OWNER_LIMIT + 1, "%s", adopter ? adopter : checkpoint->owner);
    cx_list_free(&fields);
}

int cx_resume_adopt(const char *dir, const struct cx_checkpoint *checkpoint, const char *stage)
{
    char link[PATH_MAX];
    struct cx_buffer note = {0};
    cx_fields_put(&note, "stage", stage);
    int result = cx_carried_write(dir, CX_CARRIED_ADOPTED, checkpoint->name, &note,
                                  CX_FILE_ONCE | CX_FILE_DURABLE);
    cx_buffer_free(&note);
    /* It keeps its name too, which the script may have written into a file. */
    cx_path(link, "%s/" CX_CHECKPOINTS "/%s.%s", dir, stage, checkpoint->name);
    return result < 0 ? -1 : symlink(checkpoint->name, link);
}

static bool is_inner(const char *stage, const char *outer)
{
    size_t size = strlen(outer);
    if (size > 0 && (!cx_starts_with(stage, outer) || stage[size] != CX_STAGE_JOINT))
        return false;
    return stage[size] && !strchr(stage + size + 1, CX_STAGE_JOINT);
}

static bool is_to_be_handed_on(const char *dir, const char *stage)
{
    struct cx_stage_note note;
    cx_stage_note_read(dir, stage, &note);
    cx_stage_note_free(&note);
    return note.is_handed && cx_stage_state(dir, stage) == CX_STAGE_UNFINISHED;
}

/* Whether one of the script's own was really that of a stage which has since finished. */
static bool is_spent(const char *dir, int64_t job, const struct cx_checkpoint *checkpoint)
{
    char stage[CX_OWNER_LIMIT + 1];
    cx_resume_stage(dir, checkpoint, stage);
    if (stage[0])
        return cx_stage_state(dir, stage) != CX_STAGE_UNFINISHED;
    return cx_resume_is_unowned(dir, job, checkpoint) && cx_resume_predates_stage(dir, checkpoint);
}

static bool may_be_of_stage(const char *dir, int64_t job, const struct cx_checkpoint *checkpoint)
{
    return cx_carried_exists(dir, CX_CARRIED_ADOPTED, checkpoint->name) ||
           cx_resume_is_unowned(dir, job, checkpoint);
}

const struct cx_checkpoint *cx_resume_choose(const char *dir, const struct cx_checkpoints *list,
                                             const struct cx_checkpoint *own)
{
    const struct cx_checkpoint *handed = NULL;
    for (size_t i = list->count; i > 0; i--) {
        const struct cx_checkpoint *one = &list->items[i - 1];
        if (!one->whole || (one->job == own->job && one->attempt == own->attempt))
            continue;
        /* A stage exchanges whatever it is handed, so one's own comes first. */
        if (strcmp(one->owner, own->owner) == 0) {
            bool is_void =
                handed ? may_be_of_stage(dir, own->job, one) : is_spent(dir, own->job, one);
            return !one->owner[0] && is_void ? handed : one;
        }
        if (!handed && is_inner(one->owner, own->owner) && is_to_be_handed_on(dir, one->owner))
            handed = one;
    }
    return handed;
}

const struct cx_checkpoint *cx_resume_of_job(const char *dir, const struct cx_checkpoints *list,
                                             const struct cx_checkpoint *chosen)
{
    for (size_t i = list->count; i > 0 && !chosen; i--) {
        const struct cx_checkpoint *one = &list->items[i - 1];
        if (one->whole && one->owner[0] && cx_stage_state(dir, one->owner) == CX_STAGE_UNFINISHED)
            return one;
    }
    return chosen;
}
