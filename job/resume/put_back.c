/* `: >rows` and `rm -rf out` are meant for a program's first start. One that resumes is to find
 * what it had written, as it would if it had never stopped. */
#include "resume/restore.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    TICK_NS = 20000000 /* within which a process's start and a file's time cannot be ordered */
};

/* A script removes such files so that the program can start at all. */
static bool is_transient(const char *file)
{
    static const char *const patterns[] = {"*lock*", "*.lck",   "*.pid",        "*stop*",
                                           "*done*", "*.part*", "*incomplete*", "*.tmp"};
    for (size_t i = 0; i < CX_COUNT(patterns); i++)
        if (fnmatch(patterns[i], cx_path_name(file), FNM_CASEFOLD) == 0)
            return true;
    return false;
}

void put_back_file(const struct cx_kept *kept)
{
    struct cx_view earlier;
    struct cx_view now;
    if (cx_view_open(&earlier, kept->path) < 0)
        return;
    cx_view_open(&now, kept->file);
    struct cx_view missing = cx_seam_after(earlier, now);
    off_t size = (off_t)now.size;
    cx_view_close(&now);
    bool has_moved = size == 0 && earlier.size > CX_COPY_LIMIT && cx_kept_move_back(kept) == 0;
    if (!has_moved && missing.size > 0)
        cx_file_overwrite(kept->file, size, missing.data, missing.size);
    cx_view_close(&earlier);
}

/* `lead` is how long after the program's start the file was last written. */
static bool is_programs(const struct cx_kept *kept, int64_t lead)
{
    struct cx_view earlier;
    struct cx_view now;
    cx_view_open(&earlier, kept->path);
    bool exists = cx_view_open(&now, kept->file) == 0;
    bool is_begun_anew = cx_view_starts_with(earlier, now);
    bool has_writer = cx_kept_writer(kept) > 0;
    bool is_wanted = is_begun_anew ? lead >= -TICK_NS && !(has_writer && now.size == 0)
                                   : lead > TICK_NS && !has_writer;
    cx_view_close(&earlier);
    cx_view_close(&now);
    return is_wanted && (exists || !is_transient(kept->file));
}

void put_back_files(const struct rerun *rerun, const struct note *program)
{
    struct cx_list keys = {0};
    int64_t started = cx_fields_number(&program->fields, "started");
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
                           rerun_is_for_stage(rerun, &kept);
        if (is_anothers || !is_programs(&kept, written - started))
            continue;
        put_back_file(&kept);
        if (cx_file_exists(kept.file))
            cx_kept_drop(&kept);
    }
    cx_list_free(&keys);
}
