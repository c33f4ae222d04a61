/* A command that runs again appends again. Where it is seen to have appended just what an earlier
 * attempt had, that is taken out. */
#include "resume/answers.h"

#include "base/directory.h"
#include "base/duration.h"
#include "base/number.h"
#include "format/marks.h"
#include "node/sieve.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LOCK_MS = 30000
};

bool repeats_seek_end(const char *file)
{
    struct stat wanted;
    struct cx_list names = {0};
    bool is_open = false;
    if (stat(file, &wanted) == 0)
        cx_directory_list("/proc/self/fd", &names);
    for (size_t i = 0; i < names.count; i++) {
        struct stat status;
        int fd = (int)cx_number(names.items[i], INT32_MAX);
        if (fstat(fd, &status) < 0 || status.st_dev != wanted.st_dev ||
            status.st_ino != wanted.st_ino)
            continue;
        is_open = true;
        lseek(fd, 0, SEEK_END);
    }
    cx_list_free(&names);
    return is_open;
}

void repeats_leave_seeking(const struct rerun *rerun, int64_t pid, const char *file)
{
    char name[PATH_MAX];
    struct cx_buffer note = {0};
    cx_path(name, "%lld", (long long)pid);
    cx_fields_put(&note, "file", file);
    cx_carried_append(rerun->dir, CX_CARRIED_SEEK, name, &note);
    cx_buffer_free(&note);
}

void repeats_take_seeking(const struct rerun *rerun, pid_t pid)
{
    char name[PATH_MAX];
    struct cx_list fields = {0};
    cx_path(name, "%d", (int)pid);
    if (cx_carried_read(rerun->dir, CX_CARRIED_SEEK, name, &fields) == 0)
        cx_carried_remove(rerun->dir, CX_CARRIED_SEEK, name);
    for (size_t i = 0; i < fields.count; i++) {
        const char *file = cx_field_value(fields.items[i], "file");
        if (file)
            repeats_seek_end(file);
    }
    cx_list_free(&fields);
}

/* The part of a file in which this attempt's commands may still find their own earlier output. */
struct cursor {
    size_t from;
    size_t end;
};

static struct cursor read_cursor(const struct rerun *rerun, const struct cx_kept *kept, size_t at)
{
    struct cx_list fields = {0};
    struct cursor cursor = {0, at};
    if (cx_carried_read(rerun->dir, CX_CARRIED_CURSOR, kept->key, &fields) == 0)
        cursor = (struct cursor){(size_t)cx_fields_number(&fields, "from"),
                                 (size_t)cx_fields_number(&fields, "end")};
    cx_list_free(&fields);
    size_t turn = skipping_find_start(rerun, kept->file, cursor.end);
    if (turn > cursor.from && !rerun_stream(rerun, kept->key))
        cursor.from = turn;
    return cursor;
}

static void write_cursor(const struct rerun *rerun, const struct cx_kept *kept,
                         struct cursor cursor)
{
    struct cx_buffer note = {0};
    cx_fields_put_number(&note, "from", (int64_t)cursor.from);
    cx_fields_put_number(&note, "end", (int64_t)cursor.end);
    cx_carried_write(rerun->dir, CX_CARRIED_CURSOR, kept->key, &note, 0);
    cx_buffer_free(&note);
    await_name(rerun, kept->file);
}

size_t repeats_note_end(const struct rerun *rerun, const struct cx_kept *kept, size_t size)
{
    struct cursor cursor = read_cursor(rerun, kept, size);
    write_cursor(rerun, kept, cursor);
    return cursor.end;
}

void repeats_pass(const struct rerun *rerun, const struct cx_kept *kept, size_t from)
{
    struct cursor cursor = read_cursor(rerun, kept, 0);
    if (from > cursor.from && from <= cursor.end)
        write_cursor(rerun, kept, (struct cursor){from, cursor.end});
}

bool repeats_sieve(const struct rerun *rerun, const struct note *stream, const char *file,
                   struct cx_view earlier, struct cx_view later, struct cx_buffer *new)
{
    if (cx_is_named_as_log(file))
        return false;
    if (cx_sieve_all(earlier, later, rerun_restart(rerun, stream) == CX_RESTART_UNEVEN, new))
        return true;
    cx_object(rerun->attempt_dir, "In %.500s, `%.300s` " CX_SIEVE_DOUBT, file,
              stream ? note_text(stream, "program") : "the program");
    return false;
}

void repeats_check_seam(const struct rerun *rerun, const struct cx_kept *kept,
                        const struct note *stream, struct cx_seam *seam)
{
    struct cx_kept noted;
    int64_t written = stream ? note_number(stream, "written") : -1;
    if (!stream)
        cx_kept_read(&noted, rerun->dir, kept->key, &written);
    seam->is_in_doubt =
        rerun->resume_path && cx_seam_is_in_doubt(written, cx_file_born(rerun->resume_path),
                                                  rerun_saved_at(rerun), seam->earlier.size);
    seam->was_unwarned = rerun->resume_path && stream && note_has(stream, "guessed");
    const char *fault = cx_seam_fault(seam);
    if (fault)
        cx_carried_object(rerun->dir, rerun->attempt_dir, "In %.300s, `%.200s` %s", kept->file,
                          stream ? note_text(stream, "program") : "the program", fault);
}

/* On a byte that no file has. On NFS a script's own flock covers that too, so the wait ends. */
int repeats_lock(const struct rerun *rerun, const char *file)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = INT64_MAX - 1, .l_len = 1};
    int fd =
        await_has(rerun, CX_WATCH_SHARED, "") ? open(file, O_WRONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    for (int waited = 0; fd >= 0 && waited < LOCK_MS && fcntl(fd, F_OFD_SETLK, &lock) < 0 &&
                         (errno == EAGAIN || errno == EACCES);
         waited++)
        cx_sleep_ms(1);
    return fd;
}

bool repeats_replace_end(const struct rerun *rerun, const char *file, size_t size, size_t at,
                         const struct cx_buffer *end)
{
    struct stat status;
    if (neighbours_may_append(rerun, file)) {
        if (!input_is_bookkeeping(rerun, file))
            repeats_object_to_shared(rerun, "This job", file);
        return false;
    }
    bool is_replaced = !end->failed && stat(file, &status) == 0 && (size_t)status.st_size == size &&
                       cx_file_overwrite(file, (off_t)at, cx_buffer_text(end), end->size) == 0;
    if (is_replaced)
        cx_file_date(file, cx_nanoseconds(status.st_mtim)); /* a stage may have left it so */
    repeats_seek_end(file);
    return is_replaced;
}

static void cut(const struct rerun *rerun, const char *file, struct cx_view bytes, size_t at,
                size_t size)
{
    struct cx_buffer rest = {0};
    struct cx_view after = cx_view_from(bytes, at + size);
    cx_buffer_add(&rest, after.data, after.size);
    repeats_replace_end(rerun, file, bytes.size, at, &rest);
    cx_buffer_free(&rest);
}

void repeats_remove_of_ranks(const struct rerun *rerun, const char *file, size_t at, bool is_own)
{
    struct cx_view bytes;
    struct cx_buffer new = {0};
    cx_view_open(&bytes, file);
    struct cx_view earlier = cx_view_part(bytes, 0, at);
    struct cx_view later = cx_view_from(bytes, at);
    bool is_text = !memchr(bytes.data, '\0', bytes.size);
    struct cx_sieve sieve;
    cx_sieve_open(&sieve, earlier, true);
    cx_sieve_pass(&sieve, later, &new);
    /* Rows that recur by themselves would match too in a file that has been written anew. */
    bool may_recur = sieve.count < sieve.total || sieve.has_excess_match;
    bool is_sure =
        is_text && cx_sieve_is_sure(&sieve) && !(sieve.matched > 0 && (may_recur || !is_own));
    cx_sieve_close(&sieve);
    if (!is_sure && (is_text || memmem(later.data, later.size, earlier.data, earlier.size))) {
        cx_carried_object(rerun->dir, rerun->attempt_dir,
                          "A rank or program with no save to go on from has started over, and "
                          "%.500s may now have its rows twice. Give each a file of its own that it "
                          "empties when it starts over, and retry with --fresh.",
                          file);
    } else if (is_sure && new.size < later.size &&
               repeats_replace_end(rerun, file, bytes.size, at, &new)) {
        await_note(rerun, CX_WATCH_MENDED, file);
        read_back_check(rerun, file);
    }
    cx_buffer_free(&new);
    cx_view_close(&bytes);
}

/* Returns false if the lines come in their order, so that there is a seam to look for. */
static bool remove_shuffled(const struct rerun *rerun, const char *file, const struct note *stream,
                            struct cx_view earlier, struct cx_view bytes, size_t at)
{
    struct cx_buffer new = {0};
    struct cx_view later = cx_view_from(bytes, at);
    if (cx_seam_repeated(earlier, later, true, rerun_restart(rerun, stream)) != CX_SEAM_SHUFFLED)
        return false;
    if (repeats_sieve(rerun, stream, file, earlier, later, &new) && new.size < later.size)
        repeats_replace_end(rerun, file, bytes.size, at, &new);
    cx_buffer_free(&new);
    return true;
}

bool repeats_remove(const struct rerun *rerun, const struct cx_kept *kept,
                    const struct note *stream, size_t at, enum cx_restart restart, bool is_sure)
{
    struct cx_view bytes;
    if (cx_view_open(&bytes, kept->file) < 0)
        return false;
    struct cursor cursor = read_cursor(rerun, kept, at);
    /* A program that has gone on from this point before writes again what it wrote then. */
    int64_t size = stream ? note_number(stream, "size") : -1;
    if (size >= 0 && (size_t)size < cursor.end && note_has(stream, "settled") &&
        restart != CX_RESTART_OVER) {
        cursor.from =
            restart == CX_RESTART_EXACT || restart == CX_RESTART_LATE ? (size_t)size : cursor.from;
        restart = CX_RESTART_FINISHED;
    }
    struct cx_view earlier = cx_view_from(cx_view_part(bytes, 0, cursor.end), cursor.from);
    if (stream && remove_shuffled(rerun, kept->file, stream, earlier, bytes, at)) {
        cx_view_close(&bytes);
        return true;
    }
    struct cx_view later = cx_view_from(bytes, at);
    struct cx_view repeated = cx_seam_appended_again(earlier, later, restart, is_sure);
    size_t header = stream && restart != CX_RESTART_OVER && repeated.size == 0
                        ? cx_seam_appended_header(cx_view_part(bytes, 0, at), later)
                        : 0;
    if (header > 0)
        repeated = cx_seam_appended_again(earlier, cx_view_from(later, header), restart, is_sure);
    if (repeated.size > 0)
        cursor.from = (size_t)(repeated.data - bytes.data) + repeated.size;
    bool may_replace = repeated.size == 0 && cursor.end == at;
    size_t replaced = may_replace
                          ? (size_t)cx_seam_replaced(
                                earlier, later, (int64_t)header, CX_LATER_SHARED,
                                stream ? rerun_restart(rerun, stream) : CX_RESTART_OLDER, NULL)
                          : 0;
    if ((stream || restart == CX_RESTART_LATE) && cursor.end == at &&
        (repeated.size == 0 || repeated.size == earlier.size))
        repeats_check_seam(rerun, kept, stream,
                           &(struct cx_seam){earlier, later, header + repeated.size, replaced,
                                             .restart = restart});
    cursor.end -= replaced;
    if (replaced + header + repeated.size > 0)
        cut(rerun, kept->file, bytes, at - replaced, replaced + header + repeated.size);
    if (replaced + repeated.size > 0) {
        await_note(rerun, CX_WATCH_MENDED, kept->file);
        read_back_check(rerun, kept->file);
    }
    write_cursor(rerun, kept, cursor);
    cx_view_close(&bytes);
    return replaced + repeated.size > 0;
}

size_t repeats_remove_prelude(const struct rerun *rerun, const struct cx_kept *kept, size_t from,
                              size_t to)
{
    struct cx_view bytes;
    struct cx_buffer least = {0};
    bool is_found = false;
    cx_view_open(&bytes, kept->file);
    struct cx_view earlier = cx_view_part(bytes, 0, from);
    size_t at = appends_find_opening(rerun, kept->file, 0, 0);
    for (; at < from && to == bytes.size; at = appends_find_opening(rerun, kept->file, at + 1, 0)) {
        struct cx_buffer new = {0};
        struct cx_view first = cx_view_from(earlier, at);
        for (struct cx_view rest = cx_view_from(bytes, from), line; rest.size > 0;
             rest = cx_view_from(rest, line.size)) {
            line = cx_view_first_line(rest);
            if (!cx_view_starts_with(first, line))
                cx_buffer_add(&new, line.data, line.size);
            first = cx_view_from(first, cx_view_first_line(first).size);
        }
        bool is_better = new.size < (is_found ? least.size : to - from);
        cx_buffer_free(is_better ? &least : &new);
        least = is_better ? new : least;
        is_found |= is_better;
    }
    cx_view_close(&bytes);
    if (is_found && repeats_replace_end(rerun, kept->file, to, from, &least))
        to = from + least.size;
    cx_buffer_free(&least);
    return to;
}

void repeats_check_shared(const struct rerun *rerun, const struct cx_kept *kept, size_t at)
{
    struct cx_view bytes;
    struct cx_buffer new = {0};
    cx_view_open(&bytes, kept->file);
    struct cx_view later = cx_view_from(bytes, at);
    sift(&(struct sifting){.earlier = cx_view_part(bytes, 0, at)}, later, &new);
    if (new.size < later.size)
        repeats_object_to_shared(rerun, "A stage that prints to a pipe", kept->file);
    cx_view_close(&bytes);
    cx_buffer_free(&new);
}

void repeats_object_to_shared(const struct rerun *rerun, const char *writer, const char *file)
{
    cx_carried_object(rerun->dir, rerun->attempt_dir,
                      "%.310s has appended rows to %.500s for the second time. Other jobs may be "
                      "appending there, and taking those rows out could lose theirs. Take them out "
                      "when no job runs. Then give each job a file of its own, or write `clustrix "
                      "stage NAME -- COMMAND >>FILE` with no pipe, and retry with --script.",
                      writer, file);
}

void repeats_replace_in_log(const struct rerun *rerun, const char *file, size_t at,
                            enum cx_restart restart)
{
    struct cx_view bytes;
    struct cx_buffer end = {0};
    cx_view_open(&bytes, file);
    struct cx_view later = cx_view_from(bytes, at);
    size_t replaced = (size_t)cx_seam_replaced(cx_view_part(bytes, 0, at), later, 0,
                                               CX_LATER_SHARED, restart, &end);
    if (replaced > 0 && !neighbours_may_append(rerun, file)) {
        cx_buffer_add(&end, later.data, later.size);
        repeats_replace_end(rerun, file, bytes.size, at - replaced, &end);
    }
    cx_buffer_free(&end);
    cx_view_close(&bytes);
}

void repeats_cut(const struct rerun *rerun, const struct cx_kept *kept, size_t at, size_t size)
{
    struct cx_view bytes;
    struct cursor cursor = read_cursor(rerun, kept, at + size);
    cx_view_open(&bytes, kept->file);
    cut(rerun, kept->file, bytes, at, size);
    cx_view_close(&bytes);
    await_note(rerun, CX_WATCH_MENDED, kept->file);
    cursor.end = cursor.end > at ? at : cursor.end;
    write_cursor(rerun, kept, cursor);
}
