/* At the end of lines that have run again: the files that they were the last to write. In an
 * attempt that is astray, those get their earlier contents back, and so all are as they were by the
 * time it has caught up. In any attempt, a table that the script builds anew with >> keeps the rows
 * that it first had, since a skipped stage takes no time. */
#include "resume/answers.h"

#include "core/readers.h"
#include "format/lent.h"
#include "format/stage.h"
#include "node/made.h"
#include "node/say.h"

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

/* The next work may need the numbers of this attempt, as in a list of ports. */
static bool is_table(const struct rerun *rerun, const char *file, const struct cx_list *work)
{
    struct reader next = {.cwd = (char *)"."};
    if (work) {
        next.words = *work;
        next.path = work->items[0];
    }
    return appends_was_opened(rerun, file) && !rerun_names_attempts(rerun) &&
           !(work &&
             (rerun_is_named(work, file) || interest_has_name(&next, cx_path_name(file)))) &&
           !amended_has_any(rerun);
}

static void keep_rows(const struct rerun *rerun, const struct earlier *earlier,
                      const struct cx_list *work)
{
    const char *file = earlier->kept.file;
    if ((is_astray(rerun) || is_table(rerun, file, work)) && earlier_put_rows_back(earlier))
        cx_say("%s keeps the rows that it had when the job first came to these lines.", file);
}

static void settle_file(const struct rerun *rerun, const struct lines *lines,
                        const struct earlier *earlier, const struct cx_list *work, bool is_end)
{
    if (!earlier_differs(earlier) || earlier_has_grown(rerun, earlier))
        return;
    if (is_astray(rerun) && is_end && !lines->were_cut) {
        earlier_put_back(rerun, earlier);
        first_answers_say(earlier->kept.file);
    } else if (lines->stage[0]) {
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
        if (lines_have(lines, earlier.written) && is_answer(rerun, &earlier)) {
            settle_file(rerun, lines, &earlier, work, is_end);
            if (is_end && !lines->were_cut)
                earlier_note_rewriting(&earlier);
        }
        earlier_free(&earlier);
    }
    cx_list_free(&files);
}

/* Where the last attempt has ended after this stage, any command may be the first that is new. */
static void await_commands(const struct rerun *rerun, const struct cx_list *words)
{
    char owner[CX_OWNER_LIMIT + 1];
    struct cx_list files = {0};
    bool is_due = false;
    rerun_owner_of(words, owner);
    int64_t finished = cx_stage_finished_at(rerun->dir, owner);
    if (finished >= 0 && rerun_stage_began(rerun, owner) >= rerun_last_start(rerun))
        earlier_list(rerun, &files);
    for (size_t i = 0; i < files.count && !is_due; i++) {
        struct earlier earlier;
        is_due = earlier_find(rerun, files.items[i], &earlier) && earlier.written >= finished &&
                 rerun_written_at(files.items[i]) != earlier.written;
        earlier_free(&earlier);
    }
    if (is_due)
        await_name(rerun, CX_WATCH_ANY_COMMAND);
    cx_list_free(&files);
}

void first_answers_settle(const struct rerun *rerun, const struct cx_list *words, bool is_work)
{
    struct lines lines;
    if (is_work)
        await_forget(rerun, "", CX_WATCH_ANY_COMMAND);
    if (!rerun_is_repeating(rerun))
        return;
    lines_find(rerun, &lines);
    if (lines.are_known && (is_work || lines.stage[0]))
        settle(rerun, &lines, is_work ? words : NULL, is_work);
    if (is_work && run_stage(words))
        await_commands(rerun, words);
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
