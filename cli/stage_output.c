/* A stage's standard output. A file that the script has opened for it is written directly, and kept
 * later if need be. Anything else goes through a relay, which copies it. */
#include "stage.h"

#include "base/number.h"
#include "base/text.h"
#include "format/fields.h"
#include "format/kept.h"
#include "format/marks.h"
#include "format/workdir.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    FIRST_LINE_LIMIT = 4096
};

static bool is_same_file(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

static void find_log(const struct stage *stage, const char *key, char log[PATH_MAX])
{
    char path[PATH_MAX];
    cx_path(path, "%s/" CX_START_NOTE, stage->attempt_dir);
    cJSON *note = cx_json_read(path, 1 << 20, NULL);
    const char *name = cx_json_string(note, key);
    cx_path(log, "%s", name ? name : "");
    cJSON_Delete(note);
}

void output_examine(struct stage *stage)
{
    char log[PATH_MAX];
    struct stat out = {0};
    struct stat other;
    bool is_open = fstat(STDOUT_FILENO, &out) == 0;
    bool appends = fcntl(STDOUT_FILENO, F_GETFL) & O_APPEND;
    find_log(stage, "reported.log.stdout", log);
    bool is_jobs_log = stat(log, &other) == 0 && is_same_file(&out, &other);
    if (!is_open || S_ISCHR(out.st_mode) || (is_jobs_log && appends))
        stage->outlet = OUTLET_LOG;
    else if (cx_fd_file(STDOUT_FILENO, stage->file))
        stage->outlet = appends ? OUTLET_APPEND : OUTLET_FILE;
    else
        stage->outlet = OUTLET_PIPE;
    stage->shares_errors = fstat(STDERR_FILENO, &other) == 0 && is_same_file(&out, &other);
    stage->is_log = stage->shares_errors || cx_is_named_as_log(stage->file);
}

void output_say(const struct stage *stage, const char *format, ...)
{
    char log[PATH_MAX];
    char line[CX_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    bool is_apart = stage->shares_errors && stage->outlet != OUTLET_LOG;
    if (is_apart)
        find_log(stage, "reported.log.stderr", log);
    FILE *stream = is_apart ? fopen(log, "ae") : stderr;
    if (stream)
        cli_line(stream, "clustrix: %s", line);
    if (stream && is_apart)
        fclose(stream);
}

/* What the last run wrote. */
struct earlier {
    struct cx_view whole; /* the file that has it */
    struct cx_view bytes;
    struct cx_kept kept;
    int64_t written;
    bool is_lost;
};

static bool take_from_file(const struct cx_stage_note *note, const char *path,
                           struct earlier *earlier)
{
    cx_view_close(&earlier->whole);
    if (cx_view_open(&earlier->whole, path) < 0)
        return false;
    size_t size = note->end < 0 ? SIZE_MAX : (size_t)(note->end - note->start);
    earlier->bytes = cx_view_part(earlier->whole, (size_t)note->start, size);
    return note->end < 0 ||
           (earlier->bytes.size == size && cx_fingerprint_tail(earlier->bytes) == note->tail);
}

static int64_t written_at(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? cx_nanoseconds(status.st_mtim) : -1;
}

static struct earlier find_earlier(const struct stage *stage)
{
    char copy[PATH_MAX];
    const struct cx_stage_note *note = &stage->note;
    struct earlier earlier = {.whole = {"", 0}, .bytes = {"", 0}};
    cx_carried_path(copy, stage->dir, CX_CARRIED_OUTPUT, stage->own.owner);
    if (note->way == CX_OUTPUT_IN_FILE) {
        cx_kept_name(&earlier.kept, stage->dir, note->file);
        /* Nothing is kept of a file that was empty, and the script has begun it anew. */
        bool is_found = take_from_file(note, earlier.kept.path, &earlier) || note->end < 0 ||
                        take_from_file(note, note->file, &earlier);
        earlier.is_lost = !is_found;
        struct cx_kept noted;
        cx_kept_read(&noted, stage->dir, earlier.kept.key, &earlier.written);
    } else if (note->way != CX_OUTPUT_NOWHERE) {
        earlier.is_lost = cx_view_open(&earlier.whole, copy) < 0;
        earlier.bytes = earlier.whole;
        earlier.written = written_at(copy);
    }
    return earlier;
}

/* Whether what the last run appended is still in the file that this one is to append to. */
static bool is_in_place(const struct stage *stage, const struct earlier *earlier)
{
    struct cx_view file;
    const struct cx_stage_note *note = &stage->note;
    if (note->way != CX_OUTPUT_APPENDED || stage->outlet != OUTLET_APPEND ||
        strcmp(note->file, stage->file) != 0 || cx_is_value_path(stage->file))
        return false;
    cx_view_open(&file, stage->file);
    struct cx_view since = cx_view_from(file, (size_t)note->start);
    struct cx_view first = cx_view_first_line(cx_view_part(earlier->bytes, 0, FIRST_LINE_LIMIT));
    /* Other jobs may have appended their lines between ours. */
    bool is_there = since.size >= (earlier->is_lost ? STAGE_OUTPUT_LIMIT : earlier->bytes.size) &&
                    memmem(since.data, since.size, first.data, first.size);
    cx_view_close(&file);
    return is_there;
}

static int64_t position(const struct stage *stage)
{
    return lseek(STDOUT_FILENO, 0, stage->outlet == OUTLET_APPEND ? SEEK_END : SEEK_CUR);
}

/* A shell that still has the file open would go on writing to the one that we replace. */
static bool is_ours_alone(const struct stage *stage)
{
    char path[PATH_MAX];
    struct stat ours;
    struct stat theirs;
    cx_path(path, "/proc/%d/fd/1", (int)getppid());
    bool is_empty = stage->outlet == OUTLET_FILE && fstat(STDOUT_FILENO, &ours) == 0 &&
                    ours.st_size == 0 && ours.st_nlink == 1;
    bool is_shared = !is_empty || stat(path, &theirs) < 0;
    for (int fd = 1; fd <= 9 && !is_shared; fd++) {
        cx_path(path, "/proc/%d/fd/%d", (int)getppid(), fd);
        is_shared = stat(path, &theirs) == 0 && is_same_file(&ours, &theirs);
    }
    return !is_shared;
}

/* A large file goes back under its name, and becomes our standard output. */
static bool move_back(const struct stage *stage, struct earlier *earlier)
{
    bool is_whole_file = earlier->bytes.size == earlier->whole.size;
    if (stage->note.way != CX_OUTPUT_IN_FILE || !is_whole_file ||
        earlier->bytes.size <= CX_COPY_LIMIT || !is_ours_alone(stage))
        return false;
    cx_path(earlier->kept.file, "%s", stage->file);
    int fd = open(earlier->kept.path, O_WRONLY | O_CLOEXEC);
    bool has_moved =
        fd >= 0 && lseek(fd, 0, SEEK_END) > 0 && cx_kept_move_back(&earlier->kept) == 0;
    if (has_moved)
        dup2(fd, STDOUT_FILENO);
    if (has_moved && stage->shares_errors)
        dup2(fd, STDERR_FILENO);
    cx_fd_close(fd);
    return has_moved;
}

static int put_back(const struct stage *stage, struct earlier *earlier)
{
    if (stage->outlet == OUTLET_PIPE && earlier->bytes.size > 0)
        cx_stage_note_replay(stage->attempt_dir);
    if (move_back(stage, earlier) ||
        cx_fd_write(STDOUT_FILENO, earlier->bytes.data, earlier->bytes.size) == 0 || errno == EPIPE)
        return 0;
    cx_object(stage->attempt_dir, "What stage %s had printed cannot be written again: %s.",
              stage->name, strerror(errno));
    return -1;
}

static bool names_attempts(const struct stage *stage)
{
    char path[PATH_MAX];
    struct cx_buffer text = {0};
    cx_path(path, "%s/" CX_SCRIPT, stage->dir);
    cx_file_read(path, 0, CX_PARSED_SCRIPT_LIMIT, &text);
    bool does = cx_script_names_attempts(cx_buffer_text(&text));
    cx_buffer_free(&text);
    return does;
}

/* `bytes` have gone to a file with a new name, as with $$ in it. If the last one holds just those,
 * they would be there twice for `cat out.*`. */
static void remove_old_name(const struct stage *stage, struct cx_view bytes)
{
    struct cx_view old;
    const char *file = stage->note.file;
    if (!stage->file[0] || strcmp(file, stage->file) == 0 || cx_is_value_path(file) ||
        cx_view_open(&old, file) < 0)
        return;
    if (old.size == bytes.size && cx_view_starts_with(old, bytes) && !names_attempts(stage)) {
        struct cx_kept kept;
        cx_kept_name(&kept, stage->dir, file);
        cx_kept_drop(&kept);
        /* Or it would be brought back, as an input that the script has removed. */
        cx_carried_remove(stage->dir, CX_CARRIED_INPUT, kept.key);
        cx_carried_remove(stage->dir, CX_CARRIED_ORIGINAL, kept.key);
        unlink(file);
        output_say(stage, CX_ROWS_HAVE_MOVED, file, stage->file);
    }
    cx_view_close(&old);
}

static int object_to_loss(const struct stage *stage)
{
    if (stage->is_log) {
        output_say(stage, "what stage %s had printed was not kept", stage->name);
        return 0;
    }
    if (stage->note.way == CX_OUTPUT_IN_FILE)
        cx_object(stage->attempt_dir,
                  "Stage %s printed more than %d MiB to %s, which has changed or gone since. Put "
                  "the redirection inside the stage: clustrix stage %s -- sh -c 'COMMAND >FILE'.",
                  stage->name, CX_COPY_LIMIT >> 20, stage->note.file, stage->name);
    else
        cx_object(stage->attempt_dir,
                  "What stage %s printed was not kept: it was more than the limit of %d GiB, its "
                  "file is gone, or "
                  "the disk was full. Put the pipe or redirection inside the stage: clustrix stage "
                  "%s -- sh -c 'COMMAND | ... >FILE'.",
                  stage->name, STAGE_OUTPUT_LIMIT >> 30, stage->name);
    return -1;
}

bool output_is_unknown(const struct stage *stage)
{
    bool is_needed =
        stage->outlet == OUTLET_APPEND ? position(stage) == 0 : stage->outlet != OUTLET_LOG;
    return stage->note.way == CX_OUTPUT_NOWHERE && is_needed && !stage->is_log;
}

static void note_place(struct stage *stage, enum cx_output_way way, int64_t start)
{
    stage->note.way = way;
    stage->note.start = start < 0 ? 0 : start;
    cx_path(stage->note.file, "%s", stage->file);
}

/* What was kept of the file is of no more use, unless something has written to it after the stage.
 */
static void forget_kept(const struct stage *stage)
{
    struct cx_kept kept;
    int64_t written = 0;
    cx_kept_name(&kept, stage->dir, stage->file);
    if (stage->note.way == CX_OUTPUT_COPIED && stage->note.start == 0 && stage->file[0] &&
        cx_kept_read(&kept, stage->dir, kept.key, &written) == 0 &&
        written <= cx_stage_finished_at(stage->dir, stage->own.owner))
        cx_kept_drop(&kept);
}

int output_replay(struct stage *stage)
{
    if (files_are_mixed(stage))
        return -1;
    struct cx_stage_note *note = &stage->note;
    struct earlier earlier = find_earlier(stage);
    int64_t start = position(stage);
    int result = 0;
    if (stage->outlet != OUTLET_LOG && !is_in_place(stage, &earlier)) {
        result = earlier.is_lost ? object_to_loss(stage) : put_back(stage, &earlier);
        forget_kept(stage);
        if (result == 0 && !earlier.is_lost)
            remove_old_name(stage, earlier.bytes);
        if (result == 0 && note->way == CX_OUTPUT_COPIED && note->file[0] && stage->file[0] &&
            strcmp(note->file, stage->file) != 0) {
            cx_path(note->file, "%s", stage->file);
            cx_stage_note_write(stage->dir, stage->own.owner, note);
        }
        bool is_in_file = note->way == CX_OUTPUT_IN_FILE && !cx_file_exists(earlier.kept.path);
        if (!earlier.is_lost && stage->file[0] && (is_in_file || note->way == CX_OUTPUT_APPENDED)) {
            note_place(stage, note->way, start);
            note->end = start + (int64_t)earlier.bytes.size;
            cx_stage_note_write(stage->dir, stage->own.owner, note);
        }
    }
    cx_view_close(&earlier.whole);
    return result;
}

/* How much of the earlier output this run goes on from. */
static size_t choose_size(struct stage *stage, size_t size, int64_t written, struct relay *relay)
{
    struct cx_list stop = {0};
    const struct cx_checkpoint *resume = &stage->resume;
    cx_carried_read(stage->dir, CX_CARRIED_WARNED, stage->own.owner, &stop);
    const char *save = cx_fields_get(&stop, "save");
    bool has_own_state = save && strcmp(save, CX_SAVE_OWN) == 0;
    bool is_of_stop = resume->name[0] && resume->job == cx_fields_number(&stop, "job") &&
                      resume->attempt == cx_fields_number(&stop, "attempt");
    bool is_exact = is_of_stop && (resume->number < 0 || cx_nanoseconds(resume->written) >=
                                                             cx_fields_number(&stop, "warned"));
    if (cx_fields_number(&stop, "uneven") > 0 && !cx_list_has(&stage->note.marks, CX_STAGE_UNEVEN))
        cx_list_add(&stage->note.marks, CX_STAGE_UNEVEN);
    cx_list_free(&stop);

    const char *key = resume->name[0] ? resume->name : CX_STAGE_NO_CHECKPOINT;
    int64_t known = cx_fields_number(&stage->note.marks, key);
    relay->was_unwarned = !is_of_stop;
    relay->restart = resume->name[0] && !has_own_state ? CX_RESTART_OLDER : CX_RESTART_OWN;
    if (is_exact)
        relay->restart =
            written >= cx_nanoseconds(resume->written) ? CX_RESTART_LATE : CX_RESTART_EXACT;
    if (cx_list_has(&stage->note.marks, CX_STAGE_UNEVEN) && !stage->is_log)
        relay->restart = CX_RESTART_UNEVEN;
    if (known >= 0 && (size_t)known < size && !(has_own_state && !is_of_stop))
        size = (size_t)known;
    if (known != (int64_t)size)
        cx_list_printf(&stage->note.marks, "%s=%zu", key, size);
    return size;
}

bool output_is_common(const struct stage *stage)
{
    struct cx_kept kept;
    cx_kept_name(&kept, stage->dir, stage->file);
    return stage->outlet == OUTLET_APPEND &&
           cx_carried_exists(stage->dir, CX_CARRIED_COMMON, kept.key);
}

/* Takes back what was appended since the point that this run goes on from, unless another job
 * appends too. Returns whether nothing of that is left. */
static bool cut_back(const struct stage *stage, const struct earlier *earlier, size_t size)
{
    struct cx_view file;
    if (size == earlier->bytes.size)
        return true;
    cx_view_open(&file, stage->file);
    struct cx_view since = cx_view_from(file, (size_t)stage->note.start);
    bool is_ours = since.size == earlier->bytes.size && cx_view_starts_with(since, earlier->bytes);
    cx_view_close(&file);
    return is_ours && !output_is_common(stage) &&
           ftruncate(STDOUT_FILENO, stage->note.start + (off_t)size) == 0;
}

static int open_copy(const struct stage *stage, struct cx_view bytes)
{
    char path[PATH_MAX];
    cx_carried_path(path, stage->dir, CX_CARRIED_OUTPUT, stage->own.owner);
    if (bytes.size <= STAGE_OUTPUT_LIMIT &&
        cx_carried_store(stage->dir, CX_CARRIED_OUTPUT, stage->own.owner, bytes.data, bytes.size) ==
            0)
        return open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    unlink(path);
    return -1;
}

/* Under make or a driver, nothing puts back what a program before the stage had printed. */
static bool lacks_rows_before(const struct stage *stage, const struct earlier *earlier)
{
    struct cx_view now;
    if (stage->note.way != CX_OUTPUT_IN_FILE || !stage->scripts_resume || stage->is_log ||
        strcmp(stage->note.file, stage->file) != 0)
        return false;
    cx_view_open(&now, stage->file);
    struct cx_view before = cx_view_part(earlier->whole, 0, (size_t)stage->note.start);
    bool lacks = cx_view_count_lines(now) < cx_view_count_lines(before) &&
                 cx_seam_is_lost(before, now, false);
    cx_view_close(&now);
    if (lacks)
        cx_object(
            stage->attempt_dir,
            "%s has lost rows that stood before those of stage %s, and that are kept in %s. A "
            "program has gone on from its last save, and printed only the rest. Make it a "
            "stage too, and retry with --fresh.",
            stage->file, stage->name, earlier->kept.path);
    return lacks;
}

/* Leaves the earlier part in the outlet, and says in `relay` what that is. */
static int go_on_from(struct stage *stage, struct earlier *earlier, struct relay *relay)
{
    static const enum cx_output_way ways[] = {[OUTLET_FILE] = CX_OUTPUT_IN_FILE,
                                              [OUTLET_APPEND] = CX_OUTPUT_APPENDED,
                                              [OUTLET_PIPE] = CX_OUTPUT_COPIED};
    char save[PATH_MAX];
    cx_path(save, "%s/" CX_CHECKPOINTS "/%s", stage->dir, stage->resume.name);
    relay->is_in_doubt =
        stage->resume.name[0] && cx_fields_number(&stage->note.marks, stage->resume.name) < 0 &&
        cx_seam_is_in_doubt(earlier->written, cx_file_born(save),
                            cx_nanoseconds(stage->resume.written), earlier->bytes.size);
    size_t size = choose_size(stage, earlier->is_lost ? SIZE_MAX >> 1 : earlier->bytes.size,
                              earlier->written, relay);
    if (is_in_place(stage, earlier)) {
        relay->must_repeat = !stage->is_log && !cut_back(stage, earlier, size);
        relay->restart = relay->must_repeat ? CX_RESTART_OVER : relay->restart;
        bool stays_whole = stage->is_log || relay->must_repeat;
        relay->earlier = stays_whole ? earlier->bytes : cx_view_part(earlier->bytes, 0, size);
        return 0;
    }
    if ((earlier->is_lost && size > 0 && object_to_loss(stage) < 0) ||
        lacks_rows_before(stage, earlier))
        return -1;
    struct cx_view all = earlier->bytes;
    earlier->is_lost = false;
    earlier->bytes = cx_view_part(earlier->bytes, 0, size);
    relay->earlier = earlier->bytes;
    relay->owes_earlier = stage->outlet == OUTLET_PIPE && relay->restart == CX_RESTART_OLDER &&
                          earlier->bytes.size > 0;
    int64_t start = position(stage);
    if (relay->owes_earlier)
        cx_stage_note_replay(stage->attempt_dir);
    else if (put_back(stage, earlier) < 0)
        return -1;
    if (all.size > 0)
        remove_old_name(stage, all);
    note_place(stage, ways[stage->outlet], start);
    return 0;
}

static int note_run(struct stage *stage, const struct earlier *earlier)
{
    const char *owner = stage->own.owner;
    stage->note.end = -1;
    if (cx_carried_write(stage->dir, CX_CARRIED_OPEN, owner, &(struct cx_buffer){0}, 0) < 0 ||
        cx_stage_note_write(stage->dir, owner, &stage->note) < 0) {
        cli_complain("cannot write to %s/" CX_CARRIED ": %m", stage->dir);
        return -1;
    }
    cx_carried_remove(stage->dir, CX_CARRIED_WARNED, owner);
    /* From now on the file itself is what a later attempt has to keep. */
    if (earlier->kept.dir)
        cx_kept_drop(&earlier->kept);
    return 0;
}

int output_begin(struct stage *stage)
{
    if (files_are_mixed(stage))
        return -1;
    struct earlier earlier = find_earlier(stage);
    struct relay relay = {.copy = -1, .earlier = {"", 0}};
    int result = 0;
    if (stage->outlet == OUTLET_LOG)
        note_place(stage, CX_OUTPUT_NOWHERE, 0);
    else
        result = go_on_from(stage, &earlier, &relay);
    bool copies = stage->outlet == OUTLET_APPEND || stage->outlet == OUTLET_PIPE;
    if (result == 0 && copies && !earlier.is_lost) {
        relay.copy = open_copy(stage, relay.earlier);
        relay.copied = relay.earlier.size;
    }
    if (result == 0)
        result = note_run(stage, &earlier);
    bool is_behind = relay.restart == CX_RESTART_OLDER && stage->outlet != OUTLET_LOG;
    /* A log may say the same twice, except in numbered rows. */
    if (stage->shares_errors && !is_behind)
        relay.earlier.size = 0;
    if (result == 0 && (copies || relay.earlier.size > 0 || (is_behind && !stage->is_log)))
        result = relay_start(stage, &relay);
    cx_fd_close(relay.copy);
    cx_view_close(&earlier.whole);
    return result;
}

void output_end(struct stage *stage, bool has_finished)
{
    struct cx_view file;
    struct cx_stage_note *note = &stage->note;
    relay_flush(stage);
    if (!has_finished || stage->outlet != OUTLET_FILE)
        return;
    /* By the descriptor, since the command may have renamed it; and the command may have sought. */
    cx_view_open(&file, "/proc/self/fd/1");
    struct cx_view bytes = cx_view_from(file, (size_t)note->start);
    note->end = note->start + (int64_t)bytes.size;
    note->tail = cx_fingerprint_tail(bytes);
    if (bytes.size <= CX_COPY_LIMIT &&
        cx_carried_store(stage->dir, CX_CARRIED_OUTPUT, stage->own.owner, bytes.data, bytes.size) ==
            0)
        note->way = CX_OUTPUT_COPIED;
    else
        fsync(STDOUT_FILENO);
    cx_view_close(&file);
}
