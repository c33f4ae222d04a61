/* The script has removed a file, or packed it, after the lines that needed it. When those run
 * again they cannot work, and need not: they are left out, and what they printed is put back. */
#include "resume/answers.h"

#include "format/lent.h"
#include "format/marks.h"
#include "watch/watch.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Gives rm something to remove. */
static void stand_in_for_removed(const struct cx_list *fields, const struct cx_list *words)
{
    char file[PATH_MAX];
    for (size_t i = 1; i < words->count; i++) {
        if (words->items[i][0] == '-' && strchr(words->items[i], 'f'))
            return;
        if (words->items[i][0] != '-' && used_resolve(words->items[i], file) && is_missing(file) &&
            first_pass_find_removal(fields, file, 0) >= 0)
            cx_fd_close(open(file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    }
}

/* Whether `gzip FILE` or `gunzip FILE.gz` would find what it has made. A program that had finished
 * may have begun FILE anew, and written less. */
static bool is_packed(const struct rerun *rerun, const struct cx_list *words,
                      const struct naming *source)
{
    static const char *const endings[] = {".gz", ".bz2", ".xz"};
    char target[PATH_MAX];
    struct stat status;
    struct cx_kept kept;
    cx_kept_name(&kept, rerun->dir, source->file);
    if (!cx_is_packer(words->items[0]) || stat(source->file, &status) < 0 ||
        status.st_size > source->size || (!cx_is_lent(&kept) && amended_has_any(rerun)))
        return false;
    /* The source will be removed, so it has to be one that this attempt has made. */
    if (cx_nanoseconds(status.st_ctim) < rerun->journal.until)
        return false;
    const char *dot = strrchr(source->file, '.');
    for (size_t i = 0; i < CX_COUNT(endings); i++) {
        if (dot && strcmp(dot, endings[i]) == 0)
            cx_path(target, "%.*s", (int)(dot - source->file), source->file);
        else
            cx_path(target, "%s%s", source->file, endings[i]);
        if (stat(target, &status) == 0 &&
            cx_nanoseconds(status.st_ctim) + CX_TICK_NS > source->when)
            return cx_nanoseconds(status.st_ctim) < rerun->journal.until;
    }
    return false;
}

static bool is_given(const struct cx_list *words, const char *file)
{
    char path[PATH_MAX];
    for (size_t i = 1; i < words->count; i++)
        if (used_resolve(cx_word_path(words->items[i]), path) && strcmp(path, file) == 0)
            return true;
    return false;
}

/* A removal after the last work may be a trap's, for a command that had failed. */
static bool was_passed(const struct rerun *rerun, const struct naming *naming, int64_t removed)
{
    return removed == naming->when || removed <= rerun_last_start(rerun) + CX_TICK_NS ||
           (removed < rerun->journal.until && !strstr(cx_buffer_text(&rerun->text), "trap "));
}

/* Returns a file that the command had used, and that the job has since removed; or NULL. */
static const char *find_gone(const struct rerun *rerun, const struct cx_list *fields,
                             const struct cx_list *words)
{
    const char *gone = NULL;
    int64_t hash = text_hash_command(words->items);
    bool has_more_to_do = false;
    for (struct naming naming = {0}; first_pass_next(fields, &naming);) {
        if (naming.command != hash || naming.when > rerun->journal.until || naming.appends ||
            !is_given(words, naming.file))
            continue;
        int64_t removed = first_pass_find_removal(fields, naming.file, naming.when);
        if (removed < 0 || !was_passed(rerun, &naming, removed))
            continue;
        if (is_missing(naming.file) ||
            (removed == naming.when && is_packed(rerun, words, &naming) &&
             unlink(naming.file) == 0))
            gone = naming.file;
        else
            has_more_to_do |= removed == naming.when;
    }
    return has_more_to_do ? NULL : gone;
}

static void object_to_gone(const struct rerun *rerun, const struct cx_list *words, const char *file)
{
    struct cx_buffer command = {0};
    run_put(&command, words);
    cx_object(rerun->attempt_dir,
              "`%.300s` would run again, but the script has since removed %.500s. Put its first "
              "value in its place, and retry with --script. In a new job, make that command a "
              "stage: x=$(clustrix stage NAME -- COMMAND).",
              cx_buffer_text(&command), file);
    cx_buffer_free(&command);
}

static void leave_out(const struct rerun *rerun, const struct cx_list *words, const char *gone)
{
    char output[PATH_MAX];
    struct lines lines;
    struct cx_view line = rerun_line_of(rerun, words);
    lines_find(rerun, &lines);
    if (lines_set_variable(rerun, words) && !lines_say(line, ">>"))
        object_to_gone(rerun, words, gone);
    else if (fcntl(STDOUT_FILENO, F_GETPIPE_SZ) > 0)
        first_answers_go_astray(rerun, &lines, words->items[0]);
    else if (cx_fd_file(STDOUT_FILENO, output) && !(fcntl(STDOUT_FILENO, F_GETFL) & O_APPEND))
        second_answers_put_back(rerun, &lines, words, output);
}

void removed_prepare(const struct rerun *rerun)
{
    struct cx_list fields = {0};
    first_pass_read(rerun, &fields);
    for (size_t i = 0; i < fields.count; i++) {
        const char *file = cx_field_value(fields.items[i], "removes");
        if (file && is_missing(file))
            await_name(rerun, cx_path_name(file));
    }
    cx_list_free(&fields);
}

bool removed_is_done(const struct rerun *rerun, const struct cx_list *words)
{
    struct cx_list fields = {0};
    if (run_stage(words) || !(rerun_is_repeating(rerun) || lines_leave_behind(rerun, words)))
        return false;
    first_pass_read(rerun, &fields);
    if (is_named(words->items[0], "rm"))
        stand_in_for_removed(&fields, words);
    const char *gone = find_gone(rerun, &fields, words);
    bool is_done = gone && !lines_test(rerun, words);
    if (is_done)
        leave_out(rerun, words, gone);
    else if (gone)
        first_answers_doubt(rerun);
    cx_list_free(&fields);
    return is_done;
}
