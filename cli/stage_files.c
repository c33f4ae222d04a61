/* In `: >rows; clustrix stage a -- ./append-to rows`, the script empties what the stage has left.
 */
#include "stage.h"

#include "format/kept.h"

#include <string.h>

/* Such a file is written again by the stage whose output it is. */
static bool is_output_of_running_stage(const struct stage *stage, const struct cx_kept *kept,
                                       int64_t written)
{
    struct cx_list names = {0};
    bool is_output = false;
    cx_carried_list(stage->dir, CX_CARRIED_STAGE, &names);
    for (size_t i = 0; i < names.count && !is_output; i++) {
        struct cx_stage_note note;
        cx_stage_note_read(stage->dir, names.items[i], &note);
        int64_t ended = cx_stage_finished_at(stage->dir, names.items[i]);
        is_output = strcmp(note.file, kept->file) == 0 && note.began <= written &&
                    (ended < 0 || written <= ended);
        cx_list_free(&note.marks);
    }
    cx_list_free(&names);
    return is_output;
}

static void put_file_back(const struct stage *stage, const struct cx_kept *kept)
{
    struct cx_view bytes;
    if (cx_view_open(&bytes, kept->path) < 0)
        return;
    if (bytes.size > CX_COPY_LIMIT
            ? cx_kept_move_back(kept) == 0
            : cx_file_overwrite(kept->file, 0, bytes.data, bytes.size) == 0) {
        cx_file_date(kept->file, stage->note.began); /* for the next attempt to know it again */
        cx_kept_drop(kept);
    }
    cx_view_close(&bytes);
}

void files_put_back(const struct stage *stage)
{
    struct cx_list keys = {0};
    int64_t ended = cx_stage_finished_at(stage->dir, stage->own.owner);
    cx_carried_list(stage->dir, CX_CARRIED_KEPT_NOTE, &keys);
    for (size_t i = 0; i < keys.count; i++) {
        struct cx_kept kept;
        int64_t written = 0;
        if (cx_kept_read(&kept, stage->dir, keys.items[i], &written) == 0 &&
            written >= stage->note.began && written <= ended && !cx_is_value_path(kept.file) &&
            !cx_kept_is_in_use(&kept) && !is_output_of_running_stage(stage, &kept, written))
            put_file_back(stage, &kept);
    }
    cx_list_free(&keys);
}
