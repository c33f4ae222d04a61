/* What the script did after a failure that it passed over, or after a stage that a retry has
 * changed, it will do anew. So the rows that it appended from then on are taken out, and its edits
 * are no second ones. */
#include "resume/inputs.h"

#include "base/duration.h"
#include "format/marks.h"
#include "node/say.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

bool voided_is_shared(const struct rerun *rerun, const char *file, int64_t ended)
{
    return neighbours_may_append(rerun, file) || (ended > 0 && rerun_written_at(file) > ended);
}

/* It starts as those of kept files do. */
void voided_name_copy(const struct cx_kept *kept, char name[PATH_MAX], char copy[PATH_MAX])
{
    cx_path(name, "%s.%lld", kept->key, (long long)cx_wall_ms());
    cx_carried_path(copy, kept->dir, CX_CARRIED_KEPT_ROWS, name);
}

void voided_move(const struct rerun *rerun, const char *file, const char *reason)
{
    char name[PATH_MAX];
    char copy[PATH_MAX];
    struct cx_kept kept;
    struct cx_view bytes = {0};
    cx_kept_name(&kept, rerun->dir, file);
    voided_name_copy(&kept, name, copy);
    if (rename(file, copy) == 0 ||
        (cx_view_open(&bytes, file) == 0 &&
         cx_carried_store(rerun->dir, CX_CARRIED_KEPT_ROWS, name, bytes.data, bytes.size) == 0 &&
         unlink(file) == 0))
        cx_say("%s %s. It has been moved to %s.", file, reason, copy);
    else
        cx_object(rerun->attempt_dir,
                  "%.500s %s, and cannot be moved to %s: %m. Remove "
                  "it, and retry.",
                  file, reason, rerun->dir);
    cx_view_close(&bytes);
    original_forget(rerun, kept.key);
}

void voided_set_aside(const struct rerun *rerun, const char *file)
{
    voided_move(rerun, file, "rests on work that has run again");
}

void voided_cut_rows(const struct rerun *rerun, const struct cx_kept *kept, size_t at)
{
    struct cx_view bytes;
    char name[PATH_MAX];
    char copy[PATH_MAX];
    voided_name_copy(kept, name, copy);
    if (cx_view_open(&bytes, kept->file) == 0 && at < bytes.size &&
        cx_carried_store(rerun->dir, CX_CARRIED_KEPT_ROWS, name, bytes.data + at,
                         bytes.size - at) == 0 &&
        repeats_replace_end(rerun, kept->file, bytes.size, at, &(struct cx_buffer){0}))
        cx_say("The last rows of %s rest on work that runs again. They have been moved to %s.",
               kept->file, copy);
    else
        cx_object(rerun->attempt_dir,
                  "The last rows of %.500s rest on work that runs again, and cannot be taken out: "
                  "it is read-only, or the disk is full. "
                  "Remove them, and retry.",
                  kept->file);
    cx_view_close(&bytes);
}

bool voided_has_rows(const struct rerun *rerun, const char *file, size_t at)
{
    return at < (size_t)rerun_size_of(file) && !input_is_bookkeeping(rerun, file) &&
           !rerun_is_save(rerun, file) && !cx_is_value_path(file) && !rerun_names_attempts(rerun);
}

void voided_take_rows(const struct rerun *rerun, const char *file, size_t at, int64_t ended)
{
    struct cx_kept kept;
    cx_kept_name(&kept, rerun->dir, file);
    if (!voided_has_rows(rerun, file, at) ||
        cx_carried_exists(rerun->dir, CX_CARRIED_KEPT, kept.key))
        return;
    if (voided_is_shared(rerun, file, ended)) {
        cx_object(
            rerun->attempt_dir,
            "This job has appended rows to %.500s that rest on work which runs again, so they "
            "would be there twice. Others may write to that file too. Take this job's rows "
            "out, and retry. With `set -e`, a script appends nothing after a failure.",
            file);
    } else {
        voided_cut_rows(rerun, &kept, at);
    }
}

void voided_take_back(const struct rerun *rerun, int64_t since, int64_t ended)
{
    struct cx_list files = {0};
    struct cx_buffer note = {0};
    struct notes inputs;
    cx_fields_put_number(&note, "since", since);
    cx_carried_write(rerun->dir, CX_CARRIED_JOB, CX_JOB_VOIDED, &note, CX_FILE_ONCE);
    cx_buffer_free(&note);
    first_pass_list_opened(rerun, &files);
    for (size_t i = 0; i < files.count; i++)
        voided_take_rows(rerun, files.items[i],
                         appends_find_opening(rerun, files.items[i], 0, since), ended);
    notes_read(&inputs, rerun->dir, CX_CARRIED_INPUT);
    for (size_t i = 0; i < inputs.count; i++)
        if (note_number(&inputs.items[i], "written") >= since)
            original_forget(rerun, inputs.items[i].name);
    notes_free(&inputs);
    cx_list_free(&files);
}
