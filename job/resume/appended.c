/* A program that runs again may append other rows than before, as with random numbers, so that no
 * repetition shows. A note appended.PID has file, at (its size at the start), from and to (the
 * program's earlier rows), program, finished=1 if it had, and over=1 if it has no save to resume.
 */
#include "resume/restore.h"

#include "core/readers.h"
#include "format/marks.h"
#include "node/watch.h"
#include "watch/watch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct part {
    int64_t from;
    int64_t to; /* -1: the end of what earlier attempts have left */
    int64_t when;
};

/* The last. False if there is none, or if the command may have been interrupted in one of several.
 */
static bool find_part(const struct rerun *rerun, const char *file, const struct cx_list *words,
                      struct part *part)
{
    struct cx_list fields = {0};
    bool is_one = true;
    *part = (struct part){-1, -1, -1};
    first_pass_read(rerun, &fields);
    for (struct naming naming = {0}; first_pass_next(&fields, &naming);) {
        if (!naming.appends || strcmp(naming.file, file) != 0 || naming.when > rerun->journal.until)
            continue;
        if (naming.command == text_hash_command(words->items)) {
            is_one &= part->from < 0 || part->from == naming.size;
            *part = (struct part){naming.size, -1, naming.when};
        } else if (part->from >= 0 && part->to < 0) {
            part->to = naming.size;
        }
    }
    cx_list_free(&fields);
    size_t opened = appends_find_opening(rerun, file, (size_t)part->from, part->when + CX_TICK_NS);
    size_t next =
        appends_find_opening(rerun, file, (size_t)part->from + 1, part->when - CX_TICK_NS);
    opened = next < opened ? next : opened;
    if (opened != SIZE_MAX && (part->to < 0 || (int64_t)opened < part->to))
        part->to = (int64_t)opened;
    return part->from >= 0 && (is_one || rerun_last_start(rerun) > part->when + CX_TICK_NS);
}

bool appended_may_repeat(const struct rerun *rerun, const struct cx_kept *kept,
                         const struct cx_list *words)
{
    struct cx_stretch stretch;
    struct cx_list fields = {0};
    if (used_read_stretch(rerun, &stretch) &&
        (stretch.end > 0 || stretch.finished >= rerun->journal.until))
        return false;
    if (rerun_written_at(kept->file) >= rerun->journal.until && !cx_is_value_path(kept->file) &&
        !cx_carried_exists(rerun->dir, CX_CARRIED_CURSOR, kept->key))
        return false;
    first_pass_read(rerun, &fields);
    bool is_new =
        !rerun_is_repeating(rerun) && !getenv(CX_TASK_VARIABLE) && !rerun_is_blind(rerun) &&
        first_pass_count(&fields, text_hash_command(words->items), 0, rerun->journal.until) == 0;
    cx_list_free(&fields);
    return !is_new;
}

void appended_begin(const struct rerun *rerun, pid_t pid, const char *path, const char *file,
                    const struct cx_list *words, bool is_diverted)
{
    char cwd[PATH_MAX];
    char name[PATH_MAX];
    struct part part;
    struct cx_stretch stretch;
    struct stat status;
    struct cx_buffer note = {0};
    struct cx_buffer program = {0};
    struct reader reader = {.pid = pid, .words = *words, .path = (char *)path, .source = ""};
    if (rerun_names_attempts(rerun) || used_is_repeating(rerun) ||
        cx_carried_exists(rerun->dir, CX_CARRIED_JOB, CX_JOB_OWN_STOP) ||
        cx_is_named_as_log(file) || rerun_is_save(rerun, file) || stat(file, &status) < 0 ||
        !find_part(rerun, file, words, &part))
        return;
    /* That was an earlier turn of a loop. */
    if (used_read_stretch(rerun, &stretch) && part.when < stretch.finished)
        return;
    reader.cwd = getcwd(cwd, sizeof cwd);
    interest_judge(rerun, &reader);
    if (reader.interest == INTEREST_NONE || reader.interest == INTEREST_LOOKS)
        return;
    if (is_diverted) {
        diverted_note_program(rerun, &reader, file);
        return;
    }
    await_forget(rerun, CX_WATCH_MENDED, file);
    run_put(&program, words);
    cx_fields_put(&note, "file", file);
    cx_fields_put(&note, "program", cx_buffer_text(&program));
    cx_fields_put_number(&note, "at", status.st_size);
    cx_fields_put_number(&note, "from", part.from);
    cx_fields_put_number(&note, "to", part.to < 0 ? status.st_size : part.to);
    cx_fields_put_number(&note, "finished",
                         part.to >= 0 || rerun_last_start(rerun) > part.when + CX_TICK_NS);
    cx_fields_put_number(&note, "over", reader.knows_resume && !rerun->resume_path);
    cx_path(name, "%d", (int)pid);
    cx_carried_write(rerun->dir, CX_CARRIED_APPENDED, name, &note, 0);
    cx_buffer_free(&program);
    cx_buffer_free(&note);
}

static void judge(const struct rerun *rerun, const struct note *note)
{
    struct cx_kept kept;
    struct cx_view bytes;
    size_t from = (size_t)note_number(note, "from");
    size_t to = (size_t)note_number(note, "to");
    size_t at = (size_t)note_number(note, "at");
    cx_kept_name(&kept, rerun->dir, note_text(note, "file"));
    cx_view_open(&bytes, kept.file);
    struct cx_view earlier = cx_view_from(cx_view_part(bytes, 0, to < at ? to : at), from);
    struct cx_view later = cx_view_from(bytes, at);
    bool has_both = later.size > 0 && !cx_view_starts_with(later, earlier) &&
                    !memmem(bytes.data, at, later.data, later.size) &&
                    !await_has(rerun, CX_WATCH_MENDED, kept.file);
    bool has_finished = note_has(note, "finished");
    bool is_numbered = has_both && cx_seam_counts_again(earlier, later);
    bool is_twice = has_finished ? cx_view_count_lines(earlier) == cx_view_count_lines(later)
                                 : note_has(note, "over");
    /* Rows that go round in a cycle may be the next ones of a program with a state of its own. */
    bool is_repeated = earlier.size > 0 && cx_view_starts_with(later, earlier) &&
                       cx_view_find_line(later, cx_view_first_line(later), 1) == later.size &&
                       !await_has(rerun, CX_WATCH_MENDED, kept.file);
    cx_view_close(&bytes);
    if (((is_numbered && !has_finished) || is_repeated) && to == at)
        repeats_cut(rerun, &kept, from, to - from);
    else if (has_both && (is_numbered || is_twice))
        cx_carried_object(
            rerun->dir, rerun->attempt_dir,
            "`%.300s` has started over, and appended other rows to %.500s than those "
            "from its earlier run, which are still there. Take one set out, and make "
            "it a stage: clustrix stage NAME -- COMMAND >>FILE. If each attempt is to "
            "add rows, name the file like run.log.",
            note_text(note, "program"), kept.file);
}

void appended_end(const struct rerun *rerun, pid_t pid)
{
    struct note note = {0};
    snprintf(note.name, sizeof note.name, "%d", (int)pid);
    if (cx_carried_read(rerun->dir, CX_CARRIED_APPENDED, note.name, &note.fields) == 0) {
        judge(rerun, &note);
        cx_carried_remove(rerun->dir, CX_CARRIED_APPENDED, note.name);
    }
    cx_list_free(&note.fields);
}
