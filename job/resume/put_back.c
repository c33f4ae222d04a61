/* `: >rows` and `rm -rf out` are meant for a program's first start. One that resumes is to find
 * what it had written, as it would if it had never stopped. */
#include "resume/restore.h"

#include "format/marks.h"
#include "node/made.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void put_back_file(const struct rerun *rerun, const struct cx_kept *kept, bool stays_kept)
{
    struct cx_view earlier;
    struct cx_view now;
    if (cx_view_open(&earlier, kept->path) < 0)
        return;
    bool exists = cx_view_open(&now, kept->file) == 0;
    bool is_short = !exists || cx_seam_after(earlier, now).size > 0;
    cx_view_close(&now);
    cx_view_close(&earlier);
    if (is_short && cx_kept_put_back(kept) < 0)
        cx_object(rerun->attempt_dir, "What %s held, which is kept as %s, cannot be put back: %m.",
                  kept->file, kept->path);
    repeats_seek_end(kept->file);
    if (stays_kept)
        cx_kept_make(kept, CX_KEEP_IF_SMALL);
    else if (!is_short)
        cx_kept_drop(kept);
}

/* `lead` is how long after the program's start the file was last written. */
static bool is_programs(const struct cx_kept *kept, int64_t lead)
{
    struct cx_view earlier;
    struct cx_view now;
    cx_view_open(&earlier, kept->path);
    bool exists = cx_view_open(&now, kept->file) == 0;
    bool is_begun_anew = cx_view_starts_with(earlier, now);
    bool is_empty = earlier.size == 0;
    bool has_writer = cx_kept_writer(kept) > 0;
    bool is_wanted = is_begun_anew ? lead >= -CX_TICK_NS && !(has_writer && now.size == 0)
                                   : lead > CX_TICK_NS && !has_writer;
    cx_view_close(&earlier);
    cx_view_close(&now);
    char parent[PATH_MAX];
    cx_path_parent(parent, kept->file);
    bool is_meant_to_go = cx_is_named_as_transient(cx_path_name(kept->file)) ||
                          cx_is_named_as_transient(cx_path_name(parent)) || is_empty;
    return is_wanted && (exists || !is_meant_to_go);
}

bool put_back_is_downstream(const struct rerun *rerun, const char *file)
{
    char field[PATH_MAX];
    cx_path(field, "downstream=%s", cx_path_name(file));
    for (size_t i = 0; i < rerun->programs.count; i++)
        if (cx_list_has(&rerun->programs.items[i].fields, field))
            return true;
    return false;
}

void put_back_files(const struct rerun *rerun, const struct note *program)
{
    struct cx_list keys = {0};
    int64_t started = note_number(program, "started");
    cx_carried_list(rerun->dir, CX_CARRIED_KEPT_NOTE, &keys);
    for (size_t i = 0; i < keys.count; i++) {
        struct cx_kept kept;
        int64_t written = 0;
        if (cx_kept_read(&kept, rerun->dir, keys.items[i], &written) < 0)
            continue;
        char file[PATH_MAX];
        cx_path(file, "%s", kept.file);
        rerun_name_kept(rerun, file, &kept);
        bool is_anothers = rerun_stream(rerun, kept.key) || cx_kept_is_in_use(&kept) ||
                           cx_carried_exists(rerun->dir, CX_CARRIED_RUN, kept.key) ||
                           rerun_is_for_stage(rerun, &kept) || put_back_is_downstream(rerun, file);
        if (await_has(rerun, CX_WATCH_PART, file))
            cx_kept_drop(&kept);
        else if (!is_anothers && is_programs(&kept, written - started))
            put_back_file(rerun, &kept, false);
    }
    cx_list_free(&keys);
}
