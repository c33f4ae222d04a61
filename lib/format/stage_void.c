/* Takes back work that rests on something which has turned out to be wrong. */
#include "format/stage.h"

#include "base/directory.h"
#include "format/kept.h"
#include "format/workdir.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* They are no checkpoints by their new names, and so are never removed. */
void cx_checkpoints_void(const char *dir, const char *owner, int64_t since)
{
    char directory[PATH_MAX];
    struct cx_list names = {0};
    cx_path(directory, "%s/" CX_CHECKPOINTS, dir);
    cx_directory_list(directory, &names);
    for (size_t i = 0; i < names.count; i++) {
        char from[PATH_MAX];
        char to[PATH_MAX];
        struct cx_checkpoint one;
        struct stat status;
        cx_path(from, "%s/%s", directory, names.items[i]);
        cx_path(to, "%s.void", from);
        if (cx_checkpoint_parse(names.items[i], &one) && strcmp(one.owner, owner) == 0 &&
            lstat(from, &status) == 0 && cx_nanoseconds(status.st_ctim) >= since)
            rename(from, to);
    }
    cx_list_free(&names);
}

void cx_stage_reopen(const char *dir, const char *name)
{
    char path[PATH_MAX];
    cx_path(path, "%s/" CX_STAGES "/%s", dir, name);
    unlink(path);
    cx_carried_remove(dir, CX_CARRIED_VALUE, name);
}

void cx_stage_void(const char *dir, const char *name)
{
    struct cx_stage_note note;
    cx_stage_note_read(dir, name, &note);
    if (cx_stage_state(dir, name) == CX_STAGE_FINISHED_BARE)
        note.bare_finished = cx_stage_finished_at(dir, name);
    cx_stage_reopen(dir, name);
    cx_checkpoints_void(dir, name, 0);
    cx_carried_remove(dir, CX_CARRIED_WARNED, name);
    cx_carried_remove(dir, CX_CARRIED_OPEN, name);
    /* Its next run goes on from no output, and takes back what it had appended. */
    cx_list_free(&note.marks);
    cx_list_add(&note.marks, CX_STAGE_NO_CHECKPOINT "=0");
    note.first_began = -1;
    cx_stage_note_write(dir, name, &note);
    cx_stage_note_free(&note);
}

void cx_stages_void_since(const char *dir, const char *attempt_dir, int64_t since,
                          struct cx_list *voided)
{
    struct cx_list names = {0};
    cx_carried_list(dir, CX_CARRIED_STAGE, &names);
    for (size_t i = 0; i < names.count; i++) {
        struct cx_stage_note note;
        cx_stage_note_read(dir, names.items[i], &note);
        cx_stage_note_free(&note);
        if (note.first_began < since || cx_stage_is_claimed(attempt_dir, names.items[i]))
            continue;
        cx_stage_void(dir, names.items[i]);
        cx_list_add(voided, names.items[i]);
    }
    cx_list_free(&names);
}
