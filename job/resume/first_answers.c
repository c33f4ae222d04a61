/* At the end of lines that have run again: the files that they were the last to write. In an
 * attempt that is astray, those get their earlier contents back, and so all are as they were by the
 * time it has caught up. One that is in doubt may be meant to look at later work, so that holds
 * only for files which the interrupted work is not seen to need. In any attempt, a table that the
 * script builds anew with >> keeps the rows that it first had, since a skipped stage takes no time.
 */
#include "resume/answers.h"

#include "core/readers.h"
#include "format/lent.h"
#include "format/stage.h"
#include "node/made.h"
#include "node/say.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void first_answers_say(const char *file)
{
    cx_say("%s keeps the contents that it had when the job first came to this line.", file);
}

void first_answers_go_astray(const struct rerun *rerun, const struct lines *lines,
                             const char *command)
{
    struct cx_buffer note = {0};
    cx_fields_put(&note, "command", command);
    await_append(rerun, CX_WATCH_ASTRAY_AFTER, lines->stage, &note);
    cx_carried_write(rerun->dir, CX_CARRIED_JOB, CX_JOB_ASTRAY, &note, CX_FILE_ONCE);
    await_name(rerun, "stage");
    cx_buffer_free(&note);
}

void first_answers_doubt(const struct rerun *rerun)
{
    cx_carried_write(rerun->dir, CX_CARRIED_JOB, CX_JOB_IN_DOUBT, &(struct cx_buffer){0}, 0);
    await_name(rerun, "stage");
}

bool first_answers_find_astray(const struct rerun *rerun, struct cx_buffer *command)
{
    struct lines lines;
    struct cx_list fields = {0};
    if (!cx_carried_exists(rerun->dir, CX_CARRIED_JOB, CX_JOB_ASTRAY))
        return false;
    lines_find(rerun, &lines);
    await_read(rerun, CX_WATCH_ASTRAY_AFTER, lines.stage, &fields);
    const char *found = cx_fields_get(&fields, "command");
    if (found)
        cx_buffer_printf(command, "%s", found);
    cx_list_free(&fields);
    return found;
}

static bool is_astray(const struct rerun *rerun)
{
    return cx_carried_exists(rerun->dir, CX_CARRIED_JOB, CX_JOB_ASTRAY);
}

/* This attempt has written it, and its contents are no matter of this attempt alone. */
static bool is_answer(const struct rerun *rerun, const struct earlier *earlier)
{
    struct stat status;
    char output[PATH_MAX];
    const char *file = earlier->kept.file;
    return lstat(file, &status) == 0 && S_ISREG(status.st_mode) &&
           cx_nanoseconds(status.st_mtim) >= rerun->journal.until && !cx_is_named_as_log(file) &&
           !cx_is_named_as_transient(cx_path_name(file)) && !cx_is_lent(&earlier->kept) &&
           !(cx_fd_file(STDOUT_FILENO, output) && strcmp(output, file) == 0) &&
           !cx_kept_is_in_use(&earlier->kept) && !rerun_is_for_stage(rerun, &earlier->kept) &&
           !cx_names_this_node(file);
}

static bool is_named_by(const struct cx_list *work, const char *file)
{
    struct reader next = {.words = *work, .path = work->items[0], .cwd = (char *)"."};
    return rerun_is_named(work, file) || interest_has_name(&next, cx_path_name(file));
}

/* The next work may need the numbers of this attempt, as in a list of ports. */
static bool is_table(const struct rerun *rerun, const char *file, const struct cx_list *work)
{
    return !rerun_names_attempts(rerun) && !(work && is_named_by(work, file)) &&
           !amended_has_any(rerun);
}

/* Such a path may be another in each attempt. */
static bool names_scratch(const struct rerun *rerun, const char *file)
{
    struct cx_view bytes;
    const char *own = getenv("TMPDIR");
    cx_view_open(&bytes, file);
    bool does = lines_say(bytes, "/tmp") || lines_say(bytes, cx_path_name(rerun->dir)) ||
                (own && own[0] && lines_say(bytes, own));
    cx_view_close(&bytes);
    return does;
}

/* Whether the stage's name comes from a variable, as in a loop. */
static bool has_turns(const struct rerun *rerun, const struct cx_list *work)
{
    char word[PATH_MAX];
    struct cx_view line = rerun_line_of(rerun, work);
    cx_path(word, "stage %s ", run_stage(work));
    return line.size > 0 && !lines_say(line, word);
}

static void keep_rows(const struct rerun *rerun, const struct earlier *earlier,
                      const struct cx_list *work)
{
    const char *file = earlier->kept.file;
    if ((is_astray(rerun) || is_table(rerun, file, work)) && earlier_put_rows_back(rerun, earlier))
        cx_say("%s keeps the rows that it had when the job first came to these lines.", file);
}

static bool is_to_go_back(const struct rerun *rerun, const char *file, const struct cx_list *work)
{
    char next[CX_OWNER_LIMIT + 1];
    if (is_astray(rerun))
        return true;
    if (!work || !run_stage(work) ||
        !cx_carried_exists(rerun->dir, CX_CARRIED_JOB, CX_JOB_IN_DOUBT) ||
        names_scratch(rerun, file))
        return false;
    rerun_owner_of(work, next);
    /* With a checkpoint, it needs no lines to tell it where to go on. */
    bool needs_none = has_turns(rerun, work) || rerun_stages_save(rerun, next, NULL) >= 0;
    return cx_stage_state(rerun->dir, next) == CX_STAGE_FINISHED ||
           (needs_none && !is_named_by(work, file));
}

static void settle_file(const struct rerun *rerun, const struct lines *lines,
                        const struct earlier *earlier, const struct cx_list *work, bool is_end)
{
    if (!earlier_differs(earlier) || earlier_has_grown(rerun, earlier))
        return;
    bool is_due = is_end && !lines->were_cut && is_to_go_back(rerun, earlier->kept.file, work);
    if (is_due && earlier_doer(rerun, earlier) == DOER_EITHER) {
        if (!input_has_own_kind(rerun, earlier->kept.file))
            original_object_to_doubt(rerun, &earlier->input);
    } else if (is_due) {
        earlier_put_back(rerun, earlier);
        first_answers_say(earlier->kept.file);
    } else if (lines->stage[0] && appends_was_opened(rerun, earlier->kept.file, lines->reached)) {
        keep_rows(rerun, earlier, work);
    }
}

static void settle(const struct rerun *rerun, const struct lines *lines, const struct cx_list *work,
                   bool is_end)
{
    struct cx_list files = {0};
    earlier_list(rerun, &files);
    for (size_t i = 0; i < files.count; i++) {
        struct earlier earlier;
        if (rerun_written_at(files.items[i]) < rerun->journal.until ||
            !earlier_find(rerun, files.items[i], &earlier))
            continue;
        if (lines_have(lines, earlier.written) && is_answer(rerun, &earlier) &&
            earlier_doer(rerun, &earlier) != DOER_NEIGHBOUR) {
            settle_file(rerun, lines, &earlier, work, is_end);
            if (is_end && !lines->were_cut)
                earlier_note_rewriting(&earlier);
        }
        earlier_free(&earlier);
    }
    cx_list_free(&files);
}

void first_answers_settle(const struct rerun *rerun, const struct cx_list *words, bool is_work)
{
    struct lines lines;
    if (!rerun_is_repeating(rerun))
        return;
    lines_find(rerun, &lines);
    if (lines.are_known && (is_work || lines.stage[0]))
        settle(rerun, &lines, is_work ? words : NULL, is_work);
}

void first_answers_conclude(const struct rerun *rerun, bool has_finished)
{
    struct lines lines = {.to = rerun->journal.until};
    if (!rerun_is_repeating(rerun))
        return;
    if (!has_finished && is_astray(rerun) && rerun_is_catching_up(rerun))
        settle(rerun, &lines, NULL, true);
    else
        first_answers_settle(rerun, NULL, false);
}
