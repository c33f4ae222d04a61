/* Before the script: finds the files that it may edit for the second time, and keeps them. See
 * inputs.c for the notes. */
#include "resume/inputs.h"

#include "base/directory.h"
#include "base/text.h"
#include "format/marks.h"
#include "format/stage.h"
#include "format/workdir.h"
#include "node/made.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_NAMED = 50,
    MAX_FOUND = 50, /* in the working directory */
    MAX_SAVES = 100,
    COUNTER_SIZE = 24,
    COPY_BUDGET = 256 << 20,
    SAMPLE_SIZE = 1 << 20, /* of each end of a file that is too large to copy */
};

struct search {
    const struct rerun *rerun;
    struct cx_list named; /* of first_pass_read() */
    int64_t since;
    int64_t start;
    int64_t first_stage;  /* when that began */
    int64_t side_by_side; /* since when stages have run so; or -1 */
    size_t budget;
    int count;
    struct cx_list saves;
    struct cx_list early;
    struct cx_list outputs;
    struct cx_list products;
    struct cx_list breaks;
    int64_t first_finish; /* of a stage */
};

static int64_t print_of_bytes(struct cx_view bytes)
{
    uint64_t print = bytes.size;
    if (bytes.size <= CX_COPY_LIMIT)
        print += cx_fingerprint(bytes);
    else
        print += cx_fingerprint(cx_view_part(bytes, 0, SAMPLE_SIZE)) * 3 +
                 cx_fingerprint(cx_view_from(bytes, bytes.size - SAMPLE_SIZE));
    return (int64_t)(print >> 1);
}

int64_t original_print(const char *file)
{
    struct cx_view bytes;
    cx_view_open(&bytes, file);
    int64_t print = print_of_bytes(bytes);
    cx_view_close(&bytes);
    return print;
}

void original_forget(const struct rerun *rerun, const char *key)
{
    cx_carried_remove(rerun->dir, CX_CARRIED_ORIGINAL, key);
    cx_carried_remove(rerun->dir, CX_CARRIED_INPUT, key);
}

static bool write_back(const struct rerun *rerun, const struct note *input)
{
    char path[PATH_MAX];
    struct cx_view bytes;
    const char *file = note_text(input, "file");
    cx_carried_path(path, rerun->dir, CX_CARRIED_ORIGINAL, input->name);
    bool is_back = cx_view_open(&bytes, path) == 0 &&
                   cx_file_overwrite(file, 0, bytes.data, bytes.size) == 0 &&
                   cx_file_date(file, note_number(input, "written")) == 0;
    cx_view_close(&bytes);
    return is_back;
}

void original_object_to_doubt(const struct rerun *rerun, const struct note *input)
{
    char path[PATH_MAX];
    char name[PATH_MAX];
    char copy[PATH_MAX];
    struct cx_kept kept;
    cx_kept_name(&kept, rerun->dir, note_text(input, "file"));
    cx_carried_path(path, rerun->dir, CX_CARRIED_ORIGINAL, input->name);
    voided_name_copy(&kept, name, copy);
    bool is_kept = rename(path, copy) == 0;
    cx_carried_object(rerun->dir, rerun->attempt_dir,
                      "Either this job has changed %.500s for the second time, or another job in "
                      "the same directory has changed it, so it is left as it is. What it held "
                      "before %s%s. Make the command that writes it a stage, and retry with "
                      "--script. Or give each job a directory of its own.",
                      kept.file, is_kept ? "is in " : "was too large to keep", is_kept ? copy : "");
    original_forget(rerun, input->name);
}

bool original_put_back(const struct rerun *rerun, const struct note *input)
{
    const char *file = note_text(input, "file");
    if (!await_has(rerun, CX_WATCH_COMMON, file) && !neighbours_may_share(rerun, NULL, file))
        return write_back(rerun, input);
    original_object_to_doubt(rerun, input);
    return false;
}

static bool is_older_than_job(const struct search *search, const char *file)
{
    for (struct naming naming = {0}; first_pass_next(&search->named, &naming);)
        if (strcmp(naming.file, file) == 0 && naming.written < search->since)
            return true;
    int64_t born = cx_file_born(file);
    return born >= 0 && born < search->since;
}

/* Or that of the command which has run us. */
static bool is_jobs_log(const struct rerun *rerun, const char *file)
{
    char log[PATH_MAX];
    return await_has(rerun, CX_WATCH_LOG, file) ||
           (cx_fd_file(STDERR_FILENO, log) && strcmp(log, file) == 0);
}

bool input_is_bookkeeping(const struct rerun *rerun, const char *file)
{
    const char *name = cx_path_name(file);
    return cx_is_named_as_log(file) || strcasestr(name, "status") || strcasestr(name, "progress") ||
           strcasestr(name, "heartbeat") || is_jobs_log(rerun, file);
}

static bool is_one_number(struct cx_view bytes)
{
    bool is = bytes.size > 0 && bytes.size <= COUNTER_SIZE && cx_view_count_lines(bytes) <= 1;
    for (size_t i = 0; is && i < bytes.size; i++)
        is = strchr("0123456789.- \r\n", bytes.data[i]);
    return is;
}

static int count_namings(const struct search *search, const char *file)
{
    int count = 0;
    for (struct naming naming = {0}; first_pass_next(&search->named, &naming);)
        count += !naming.appends && strcmp(naming.file, file) == 0;
    return count;
}

static void keep(struct search *search, const char *file, bool is_beside)
{
    struct cx_kept kept;
    struct cx_view bytes;
    struct cx_buffer note = {0};
    const struct rerun *rerun = search->rerun;
    struct stat status = {0};
    stat(file, &status);
    int64_t written = cx_nanoseconds(status.st_mtim);
    cx_kept_name(&kept, rerun->dir, file);
    if (input_is_bookkeeping(rerun, file) || rerun_is_save(rerun, file) ||
        rerun_stream(rerun, kept.key) || cx_carried_exists(rerun->dir, CX_CARRIED_INPUT, kept.key))
        return;
    cx_view_open(&bytes, file);
    if (bytes.size <= CX_COPY_LIMIT && bytes.size <= search->budget) {
        cx_carried_store(rerun->dir, CX_CARRIED_ORIGINAL, kept.key, bytes.data, bytes.size);
        search->budget -= bytes.size;
    }
    cx_fields_put(&note, "file", file);
    cx_fields_put_number(&note, "written", written);
    cx_fields_put_number(&note, "print", print_of_bytes(bytes));
    cx_fields_put_number(&note, "start", search->start);
    cx_fields_put_number(&note, "mode", status.st_mode & ACCESSPERMS);
    cx_fields_put_number(&note, "found", (int64_t)bytes.size);
    cx_fields_put_number(&note, "data",
                         written > search->first_stage || is_older_than_job(search, file));
    cx_fields_put_number(&note, "counter", is_one_number(bytes));
    cx_fields_put_number(&note, "more", ++search->count % MAX_NAMED == 0);
    if (is_beside)
        cx_fields_put_number(&note, "left", count_namings(search, file));
    cx_carried_write(rerun->dir, CX_CARRIED_INPUT, kept.key, &note, 0);
    await_name(rerun, cx_path_name(file));
    await_name(rerun, file);
    await_name(rerun, "stage");
    cx_buffer_free(&note);
    cx_view_close(&bytes);
}

static void keep_named(struct search *search)
{
    for (struct naming naming = {0};
         search->count < MAX_NAMED && first_pass_next(&search->named, &naming);) {
        int64_t written = rerun_written_at(naming.file);
        bool is_beside = search->side_by_side >= 0 && naming.when > search->side_by_side;
        if (!naming.appends && written >= search->since && written != naming.written &&
            (written <= search->start + CX_TICK_NS || is_beside))
            keep(search, naming.file, is_beside);
    }
}

static void take_file(struct search *search, const char *path, int64_t written, int most)
{
    if (written > search->first_finish && !amended_is_in_break(&search->breaks, written) &&
        search->products.count < MAX_SAVES &&
        (!input_is_bookkeeping(search->rerun, path) || cx_is_named_as_log(path)) &&
        !is_jobs_log(search->rerun, path))
        cx_list_add(&search->products, path);
    if (search->start < 0 || is_jobs_log(search->rerun, path))
        return;
    if (written >= search->start && written <= search->start + CX_TICK_NS &&
        search->early.count < MAX_SAVES)
        cx_list_add(&search->early, path);
    if (written > search->start + CX_TICK_NS && search->saves.count < MAX_SAVES)
        cx_list_add(&search->saves, path);
    else if (written >= search->since && written <= search->start + CX_TICK_NS &&
             search->count < most)
        keep(search, path, false);
}

static void keep_nearby(struct search *search)
{
    struct cx_list files = {0};
    int most = search->count + MAX_FOUND;
    nearby_list(search->rerun, &search->named, &files);
    for (size_t i = 0; i < files.count; i++)
        take_file(search, files.items[i], rerun_written_at(files.items[i]), most);
    cx_list_free(&files);
}

/* One that is older than the job may be an input as well. */
static void add_output(struct search *search, const char *file)
{
    if (file[0] && search->outputs.count < MAX_SAVES && !cx_is_named_as_log(file) &&
        !is_older_than_job(search, file))
        cx_list_add(&search->outputs, file);
}

static void look_at_stages(struct search *search)
{
    struct cx_list stages = {0};
    cx_carried_list(search->rerun->dir, CX_CARRIED_STAGE, &stages);
    for (size_t i = 0; i < stages.count; i++) {
        struct cx_stage_note note;
        cx_stage_note_read(search->rerun->dir, stages.items[i], &note);
        if (note.began > 0 && note.began < search->first_stage)
            search->first_stage = note.began;
        int64_t finished = cx_stage_finished_at(search->rerun->dir, stages.items[i]);
        if (finished > 0 && finished < search->first_finish)
            search->first_finish = finished;
        if (search->start >= 0)
            add_output(search, note.file);
        cx_stage_note_free(&note);
    }
    cx_list_free(&stages);
}

/* The last attempt may have ended between a second edit and the work. */
static void take_back_unjudged(const struct rerun *rerun)
{
    struct notes inputs;
    notes_read(&inputs, rerun->dir, CX_CARRIED_INPUT);
    for (size_t i = 0; i < inputs.count; i++) {
        const struct note *input = &inputs.items[i];
        if (input_is_edited_again(input) && !note_has(input, "doubt") &&
            note_number(input, "start") == rerun_last_start(rerun) &&
            original_print(note_text(input, "file")) == note_number(input, "after"))
            original_put_back(rerun, input);
        original_forget(rerun, input->name);
    }
    notes_free(&inputs);
}

void inputs_prepare(const struct rerun *rerun, int64_t since)
{
    struct cx_buffer note = {0};
    struct search search = {.rerun = rerun,
                            .since = since,
                            .start = rerun_last_start(rerun),
                            .first_stage = INT64_MAX,
                            .first_finish = INT64_MAX,
                            .side_by_side = rerun_side_by_side_since(rerun),
                            .budget = COPY_BUDGET};
    take_back_unjudged(rerun);
    cx_carried_read(rerun->dir, CX_CARRIED_JOB, CX_JOB_BREAKS, &search.breaks);
    cx_carried_remove(rerun->dir, CX_CARRIED_JOB, CX_JOB_SAVES);
    first_pass_read(rerun, &search.named);
    for (size_t i = 0; i < rerun->streams.count && search.start >= 0; i++)
        if (note_is(&rerun->streams.items[i], "kind", CX_STREAM_PRINTED) &&
            !note_has(&rerun->streams.items[i], "log"))
            add_output(&search, note_text(&rerun->streams.items[i], "file"));
    look_at_stages(&search);
    if (search.start >= 0)
        keep_named(&search);
    if (search.start >= 0 || search.first_finish < INT64_MAX)
        keep_nearby(&search);
    cx_fields_put_list(&note, "file", &search.saves);
    cx_fields_put_list(&note, "early", &search.early);
    cx_fields_put_list(&note, "output", &search.outputs);
    cx_fields_put_list(&note, "product", &search.products);
    cx_carried_write(rerun->dir, CX_CARRIED_JOB, CX_JOB_SAVES, &note, 0);
    cx_buffer_free(&note);
    cx_list_free(&search.saves);
    cx_list_free(&search.early);
    cx_list_free(&search.outputs);
    cx_list_free(&search.products);
    cx_list_free(&search.breaks);
    cx_list_free(&search.named);
}

void inputs_make_again(const struct rerun *rerun, const struct note *input)
{
    char parent[PATH_MAX];
    const char *file = note_text(input, "file");
    cx_path_parent(parent, file);
    cx_directory_make(parent, ACCESSPERMS);
    cx_fd_close(
        open(file, O_WRONLY | O_CREAT | O_CLOEXEC, (mode_t)note_number(input, "mode") | S_IWUSR));
    if (!write_back(rerun, input))
        cx_object(
            rerun->attempt_dir,
            "The script has removed %.500s, which a stage had written, and which was too "
            "large to keep. Make the command that removes it a stage, and retry with --fresh.",
            file);
}

void inputs_bring_back(const struct rerun *rerun, const struct cx_list *words)
{
    char stage[CX_OWNER_LIMIT + 1];
    struct notes inputs;
    rerun_owner_of(words, stage);
    notes_read(&inputs, rerun->dir, CX_CARRIED_INPUT);
    for (size_t i = 0; i < inputs.count; i++) {
        const struct note *input = &inputs.items[i];
        int64_t written = note_number(input, "written");
        if (!input_is_removed_by_job(rerun, input) || written < rerun_stage_began(rerun, stage) ||
            written > cx_stage_finished_at(rerun->dir, stage) ||
            cx_carried_exists(rerun->dir, CX_CARRIED_KEPT_NOTE, input->name) ||
            note_number(input, "pid") > 0)
            continue;
        inputs_make_again(rerun, input);
    }
    notes_free(&inputs);
}
