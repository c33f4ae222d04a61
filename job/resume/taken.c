/* Lines that run again may remove what their later turns had made, as `rm -r best; cp -r run best`
 * does, and be unable to make it again. What was there when the interrupted work began has to be
 * there when it goes on. A note taken.KEY says that a file has been kept for that alone. */
#include "resume/answers.h"

#include "base/text.h"
#include "format/marks.h"
#include "node/made.h"

#include <stdlib.h>
#include <string.h>

static bool is_missing(const char *file)
{
    struct stat status;
    return lstat(file, &status) < 0;
}

void taken_note(const struct cx_kept *kept)
{
    cx_carried_write(kept->dir, CX_CARRIED_TAKEN, kept->key, &(struct cx_buffer){0}, 0);
}

/* With no `top`, all of them. Those that the script has made again are dropped. */
static void put_back(const struct rerun *rerun, const char *top)
{
    struct cx_list keys = {0};
    cx_carried_list(rerun->dir, CX_CARRIED_TAKEN, &keys);
    for (size_t i = 0; i < keys.count; i++) {
        struct cx_kept kept;
        int64_t written = 0;
        bool is_kept = cx_kept_read(&kept, rerun->dir, keys.items[i], &written) == 0;
        if (is_kept && top &&
            !(cx_starts_with(kept.file, top) && strchr("/", kept.file[strlen(top)])))
            continue;
        if (is_kept && !is_missing(kept.file))
            cx_kept_drop(&kept);
        else if (is_kept && cx_kept_put_back(&kept) < 0)
            cx_object(rerun->attempt_dir,
                      "What %s held, which is kept as %s, cannot be put back: %m.", kept.file,
                      kept.path);
        else if (is_kept)
            cx_file_date(kept.file, written);
        cx_carried_remove(rerun->dir, CX_CARRIED_TAKEN, keys.items[i]);
    }
    cx_list_free(&keys);
}

bool taken_put_back(const struct rerun *rerun, const char *path)
{
    if (path[0] && is_missing(path))
        put_back(rerun, path);
    return cx_file_exists(path);
}

/* The command that has removed these was not seen, as one below xargs is not. */
static void put_back_originals(const struct rerun *rerun)
{
    struct notes inputs;
    notes_read(&inputs, rerun->dir, CX_CARRIED_INPUT);
    for (size_t i = 0; i < inputs.count; i++) {
        const struct note *input = &inputs.items[i];
        const char *file = note_text(input, "file");
        if (is_missing(file) && !cx_is_named_as_transient(cx_path_name(file)) &&
            !cx_carried_exists(rerun->dir, CX_CARRIED_KEPT_NOTE, input->name) &&
            rerun_is_of_finished_stage(rerun, note_number(input, "written")))
            inputs_make_again(rerun, input);
    }
    notes_free(&inputs);
}

void taken_settle(const struct rerun *rerun)
{
    if (!rerun_is_repeating(rerun) ||
        cx_carried_exists(rerun->dir, CX_CARRIED_JOB, CX_JOB_SIDE_BY_SIDE))
        return;
    put_back(rerun, NULL);
    /* Other tasks of an array may remove their files at any time. */
    if (!getenv("SLURM_ARRAY_TASK_ID") && !amended_has_any(rerun))
        put_back_originals(rerun);
}
