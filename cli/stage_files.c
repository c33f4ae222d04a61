/* In `: >rows; clustrix stage a -- ./append-to rows`, the script empties what the stage has left.
 */
#include "stage.h"

#include "base/text.h"
#include "format/kept.h"
#include "format/marks.h"

/* Whether it may as well have been written by another stage, or will be again by this one. */
static bool is_in_doubt(const struct stage *stage, const struct cx_kept *kept, int64_t written)
{
    struct cx_list names = {0};
    bool is_doubtful = strcmp(stage->note.file, kept->file) == 0;
    cx_carried_list(stage->dir, CX_CARRIED_STREAM, &names);
    for (size_t i = 0; i < names.count; i++)
        is_doubtful |= cx_starts_with(names.items[i], kept->key);
    cx_list_free(&names);
    cx_carried_list(stage->dir, CX_CARRIED_STAGE, &names);
    for (size_t i = 0; i < names.count && !is_doubtful; i++) {
        struct cx_stage_note note;
        cx_stage_note_read(stage->dir, names.items[i], &note);
        int64_t ended = cx_stage_finished_at(stage->dir, names.items[i]);
        bool prints_there =
            strcmp(note.file, kept->file) == 0 || (note.way == CX_OUTPUT_COPIED && !note.file[0]);
        is_doubtful = prints_there && strcmp(names.items[i], stage->own.owner) != 0 &&
                      note.began <= written && (ended < 0 || written <= ended);
        cx_stage_note_free(&note);
    }
    cx_list_free(&names);
    return is_doubtful;
}

static void put_file_back(const struct stage *stage, const struct cx_kept *kept)
{
    if (cx_kept_put_back(kept) < 0)
        cx_object(stage->attempt_dir,
                  "%s, which stage %s had written, cannot be put back from %s: %m.", kept->file,
                  stage->name, kept->path);
    else
        cx_file_date(kept->file, stage->note.began); /* for the next attempt to know it again */
}

/* A command in the background may be just about to empty it. */
static bool is_untouched(const struct cx_kept *kept, int64_t written)
{
    struct stat status;
    return stat(kept->file, &status) == 0 && S_ISREG(status.st_mode) &&
           cx_nanoseconds(status.st_mtim) == written;
}

static bool is_among_words(const struct stage *stage, const char *file)
{
    for (char *const *word = stage->words; *word; word++)
        if (strstr(*word, cx_path_name(file)))
            return true;
    return false;
}

bool files_may_be_readers(const struct stage *stage, const char *file)
{
    char copy[PATH_MAX];
    struct stat status;
    cx_carried_path(copy, stage->dir, CX_CARRIED_OUTPUT, stage->own.owner);
    return stage->outlet == OUTLET_PIPE && stat(copy, &status) == 0 && status.st_size > 0 &&
           !is_among_words(stage, file);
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
            !cx_kept_is_in_use(&kept) && !is_untouched(&kept, written) &&
            !files_may_be_readers(stage, kept.file) && !is_in_doubt(stage, &kept, written))
            put_file_back(stage, &kept);
    }
    cx_list_free(&keys);
}

static int64_t end_of(const struct stage *stage, const char *name)
{
    int64_t finished = cx_stage_finished_at(stage->dir, name);
    return finished < 0 ? INT64_MAX : finished;
}

/* After `done >FILE` with stages in the background, nothing shows which rows are whose. */
bool files_are_mixed(const struct stage *stage)
{
    struct cx_list names = {0};
    const char *own = stage->own.owner;
    bool is = false;
    if (stage->outlet == OUTLET_FILE && !stage->is_log && stage->note.began > 0 &&
        stage->note.file[0])
        cx_carried_list(stage->dir, CX_CARRIED_STAGE, &names);
    for (size_t i = 0; i < names.count && !is; i++) {
        struct cx_stage_note other;
        const char *name = names.items[i];
        if (cx_stage_is_within(name, own) || cx_stage_is_within(own, name))
            continue;
        cx_stage_note_read(stage->dir, name, &other);
        is = strcmp(other.file, stage->note.file) == 0 && other.began < end_of(stage, own) &&
             stage->note.began < end_of(stage, name) &&
             (end_of(stage, name) < INT64_MAX ||
              cx_carried_exists(stage->dir, CX_CARRIED_OPEN, name));
        cx_stage_note_free(&other);
        if (is)
            cx_object(
                stage->attempt_dir,
                "Stages %s and %s have printed to %.500s at the same time, so their rows cannot "
                "be told apart. Give each a file of its own, or `>>FILE` right after it, and "
                "retry with --script and --fresh.",
                own, name, stage->note.file);
    }
    cx_list_free(&names);
    return is;
}
