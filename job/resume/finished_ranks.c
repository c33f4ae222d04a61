/* A rank that has no part in the save starts over, and appends its rows again. So do all, if
 * the save does not count. If one had ended before the warning, nobody has seen to which files. So
 * any that the job has written since the program began may be one. job.of-ranks lists them, since
 * an attempt may end before that rank has come to them again. */
#include "resume/begin.h"

#include "format/stage.h"
#include "resume/inputs.h"

#include <stdlib.h>

static bool has_rank_without_save(const struct start *start, bool resumes)
{
    char owner[CX_OWNER_LIMIT + 1];
    const struct notes *programs = &start->rerun->programs;
    rerun_owner_of(start->words, owner);
    for (const struct note *at = programs->items; at && at < programs->items + programs->count;
         at++) {
        bool is_passed_over =
            !resumes && note_is(at, "save", CX_SAVE_CHECKPOINT) && note_number(at, "warned") > 0;
        if ((note_has(at, "uneven") || is_passed_over) &&
            (run_stage(start->words) ? note_is(at, "stage", owner) : start_is_run_of(start, at)))
            return true;
    }
    return false;
}

static void list_files(const struct rerun *rerun, struct cx_list *files)
{
    static const char *const lists[] = {CX_JOB_OF_RANKS, CX_JOB_SAVES};
    struct cx_buffer note = {0};
    for (size_t i = 0; i < CX_COUNT(lists); i++) {
        struct cx_list fields = {0};
        cx_carried_read(rerun->dir, CX_CARRIED_JOB, lists[i], &fields);
        for (size_t k = 0; k < fields.count; k++) {
            const char *file = cx_field_value(fields.items[k], "file");
            if (file && !cx_list_has(files, file))
                cx_list_add(files, file);
        }
        cx_list_free(&fields);
    }
    cx_fields_put_list(&note, "file", files);
    cx_carried_write(rerun->dir, CX_CARRIED_JOB, CX_JOB_OF_RANKS, &note, CX_FILE_DURABLE);
    cx_buffer_free(&note);
}

/* Whether its note is enough. The shells below a launcher are not watched. */
static bool is_followed(const struct note *stream, bool resumes)
{
    if (!stream || !note_has(stream, "append"))
        return stream;
    if (note_is(stream, "kind", CX_STREAM_OWN))
        return resumes;
    return note_has(stream, "inherited") || note_has(stream, "driven") || note_has(stream, "log");
}

static bool is_log_of_a_job(const char *file)
{
    static const char mark[] = "clustrix: attempt ";
    struct cx_view bytes;
    cx_view_open(&bytes, file);
    bool is = cx_view_starts_with(bytes, (struct cx_view){mark, sizeof mark - 1});
    cx_view_close(&bytes);
    return is;
}

static enum doer find_doer(const struct start *start, const struct cx_list *places,
                           const char *file)
{
    char cwd[PATH_MAX];
    if (is_log_of_a_job(file))
        return DOER_NEIGHBOUR;
    if (!realpath(".", cwd))
        return DOER_EITHER;
    const struct reader command = {
        .pid = start->pid, .words = *start->words, .path = (char *)start->path, .cwd = cwd};
    enum doer doer = neighbours_judge(start->rerun, places, &command, file);
    return doer == DOER_EITHER && neighbours_may_log_to(start->rerun, file) ? DOER_NEIGHBOUR : doer;
}

void finished_ranks_begin(const struct start *start, bool resumes)
{
    const struct rerun *rerun = start->rerun;
    struct cx_list files = {0};
    struct cx_list places = {0};
    if (!has_rank_without_save(start, resumes))
        return;
    list_files(rerun, &files);
    neighbours_list_known(rerun, &places);
    neighbours_find(rerun, &places);
    for (size_t i = 0; i < files.count; i++) {
        struct cx_kept kept;
        cx_kept_name(&kept, rerun->dir, files.items[i]);
        if (input_is_bookkeeping(rerun, kept.file) || rerun_is_save(rerun, kept.file) ||
            is_followed(rerun_stream(rerun, kept.key), resumes) ||
            rerun_is_for_stage(rerun, &kept) || rerun_size_of(kept.file) == 0)
            continue;
        enum doer doer = find_doer(start, &places, kept.file);
        if (doer == DOER_JOB)
            read_back_note(rerun, start->words, kept.file);
        if (doer != DOER_NEIGHBOUR)
            reopened_note(rerun, start->pid, kept.file, CX_RESTART_UNEVEN, doer == DOER_JOB);
    }
    cx_list_free(&places);
    cx_list_free(&files);
}
