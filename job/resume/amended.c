/* After a retry, a line may give another answer because its owner has changed something. The note
 * job.amended has `since`, when the failed job ended; `line`, the first in the script that may see
 * other variables; and appends=1 if a line with >> is new. It stands until an attempt has caught
 * up. */
#include "resume/answers.h"

#include "base/directory.h"
#include "base/text.h"
#include "core/readers.h"
#include "core/shell/locate.h"
#include "format/marks.h"
#include "format/workdir.h"

#include <string.h>

/* A task's is beside its attempts. Otherwise it is the newest job.sh.N. */
static void find_old_script(const char *submission, const char *holder, char path[PATH_MAX])
{
    char other[PATH_MAX];
    struct cx_list names = {0};
    cx_path(path, "%s/" CX_SCRIPT, holder);
    if (cx_file_exists(path))
        return;
    cx_directory_list(submission, &names);
    for (size_t i = 0; i < names.count; i++) {
        cx_path(other, "%s/%s", submission, names.items[i]);
        if (cx_starts_with(names.items[i], CX_SCRIPT ".") &&
            !cx_starts_with(names.items[i], CX_TASK_SCRIPT) &&
            rerun_written_at(other) >= rerun_written_at(path))
            cx_path(path, "%s", other);
    }
    cx_list_free(&names);
}

/* The first that has this sign, and is neither in the old script nor a comment; or INT32_MAX. */
static int64_t find_new_line(const struct rerun *rerun, const char *old_script, const char *sign)
{
    struct cx_view old;
    struct cx_view rest = {cx_buffer_text(&rerun->text), rerun->text.size};
    int64_t number = 1;
    cx_view_open(&old, old_script);
    for (; rest.size > 0; number++) {
        struct cx_view line = cx_view_first_line(rest);
        if (line.data[strspn(line.data, " \t")] != '#' && lines_say(line, sign) &&
            !memmem(old.data, old.size, line.data, strcspn(line.data, "\n")))
            break;
        rest = cx_view_from(rest, line.size);
    }
    cx_view_close(&old);
    return rest.size > 0 ? number : INT32_MAX;
}

static bool has_new_variables(const char *submission, int64_t since)
{
    char saved[PATH_MAX];
    char named[PATH_MAX];
    cx_path(saved, "%s/" CX_VARIABLES, submission);
    cx_path(named, "%s/" CX_REQUEST, submission);
    return rerun_written_at(saved) > since || rerun_written_at(named) > since;
}

void amended_prepare(const struct rerun *rerun, const char *submission, const char *last,
                     int64_t ended)
{
    char path[PATH_MAX];
    char holder[PATH_MAX];
    struct cx_list before = {0};
    struct cx_buffer note = {0};
    if (cx_carried_exists(rerun->dir, CX_CARRIED_JOB, CX_JOB_CAUGHT_UP) &&
        !(last[0] && cx_marked(cx_marks_read(last), CX_MARK_OBJECTION)))
        cx_carried_remove(rerun->dir, CX_CARRIED_JOB, CX_JOB_AMENDED);
    cx_path_parent(path, last);
    cx_path_parent(holder, path);
    if (!last[0] || strcmp(holder, rerun->dir) == 0)
        return;
    cx_path(path, "%s/" CX_START_NOTE, last);
    ended = ended < 0 ? rerun_written_at(path) : ended;
    int64_t line = has_new_variables(submission, ended) ? 0 : INT32_MAX;
    cx_path(path, "%s/" CX_SCRIPT, rerun->dir);
    bool appends = false;
    if (rerun_written_at(path) > ended) {
        find_old_script(submission, holder, path);
        line = line > 0 ? find_new_line(rerun, path, "=") : line;
        appends = find_new_line(rerun, path, ">>") < INT32_MAX;
    }
    if (cx_carried_read(rerun->dir, CX_CARRIED_JOB, CX_JOB_AMENDED, &before) == 0) {
        ended = cx_fields_number(&before, "since");
        appends |= cx_fields_number(&before, "appends") == 1;
        line = cx_fields_number(&before, "line") < line ? cx_fields_number(&before, "line") : line;
    }
    cx_fields_put_number(&note, "since", ended);
    cx_fields_put_number(&note, "line", line);
    cx_fields_put_number(&note, "appends", appends);
    cx_carried_write(rerun->dir, CX_CARRIED_JOB, CX_JOB_AMENDED, &note, 0);
    cx_buffer_free(&note);
    cx_list_free(&before);
}

void amended_note_break(const struct rerun *rerun, int64_t ended)
{
    char start[PATH_MAX];
    struct cx_buffer note = {0};
    cx_path(start, "%s/" CX_START_NOTE, rerun->attempt_dir);
    int64_t began = rerun_written_at(start);
    cx_fields_put_number(&note, "from", ended);
    cx_fields_put_number(&note, "to", began);
    if (ended >= 0 && began >= 0)
        cx_carried_append(rerun->dir, CX_CARRIED_JOB, CX_JOB_BREAKS, &note);
    cx_buffer_free(&note);
}

bool amended_is_in_break(const struct cx_list *breaks, int64_t when)
{
    for (size_t i = 0; i + 1 < breaks->count; i += 2) {
        struct cx_list one = {.items = breaks->items + i, .count = 2};
        if (when > cx_fields_number(&one, "from") && when < cx_fields_number(&one, "to"))
            return true;
    }
    return false;
}

/* A file that is moved or copied into place may keep an old time of writing. */
static bool is_changed(const struct rerun *rerun, const char *cwd, const char *word, int64_t since)
{
    char path[PATH_MAX];
    struct stat status;
    struct cx_list breaks = {0};
    cx_path(path, "%s/%s", word[0] == '/' ? "" : cwd, word);
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
        cx_nanoseconds(status.st_ctim) <= since)
        return false;
    cx_carried_read(rerun->dir, CX_CARRIED_JOB, CX_JOB_BREAKS, &breaks);
    bool is = amended_is_in_break(&breaks, cx_nanoseconds(status.st_ctim));
    cx_list_free(&breaks);
    return is;
}

static bool read_note(const struct rerun *rerun, int64_t *since, int64_t *line)
{
    struct cx_list fields = {0};
    bool exists = cx_carried_read(rerun->dir, CX_CARRIED_JOB, CX_JOB_AMENDED, &fields) == 0;
    *since = cx_fields_number(&fields, "since");
    *line = cx_fields_number(&fields, "line");
    cx_list_free(&fields);
    return exists;
}

bool amended_has_file(const struct rerun *rerun, const char *file)
{
    int64_t since = 0;
    int64_t line = 0;
    return read_note(rerun, &since, &line) && is_changed(rerun, "", file, since);
}

static int find_mended(const char *path, const struct stat *status, void *data)
{
    return status && amended_has_file(data, path);
}

bool amended_has_in_tree(const struct rerun *rerun, const char *top)
{
    return cx_carried_exists(rerun->dir, CX_CARRIED_JOB, CX_JOB_AMENDED) &&
           cx_tree_walk(top, find_mended, (void *)rerun) > 0;
}

static bool names_changed_file(const struct rerun *rerun, const struct reader *command)
{
    int64_t since = 0;
    int64_t line = 0;
    bool does =
        read_note(rerun, &since, &line) && is_changed(rerun, command->cwd, command->path, since);
    for (size_t i = 1; i < command->words.count && since >= 0 && !does; i++)
        does = is_changed(rerun, command->cwd, cx_word_path(command->words.items[i]), since);
    return does;
}

bool amended_has_command(const struct rerun *rerun, const struct reader *command)
{
    int64_t since = 0;
    int64_t line = 0;
    if (!read_note(rerun, &since, &line))
        return false;
    int index = locate_command(&rerun->script, &(struct wanted){.words = &command->words});
    return (index < 0 ? line < INT32_MAX : rerun->script.nodes[index].last_line >= line) ||
           names_changed_file(rerun, command);
}

bool amended_has_any(const struct rerun *rerun)
{
    char script[PATH_MAX];
    struct cx_list fields = {0};
    int64_t since = 0;
    int64_t line = 0;
    if (!read_note(rerun, &since, &line))
        return false;
    cx_path(script, "%s/" CX_SCRIPT, rerun->dir);
    bool has = line < INT32_MAX || rerun_written_at(script) > since;
    cx_carried_read(rerun->dir, CX_CARRIED_JOB, CX_JOB_SAVES, &fields);
    for (size_t i = 0; i < fields.count && !has; i++) {
        const char *file = cx_field_value(fields.items[i], "file");
        has = file && !cx_is_named_as_log(file) && !await_has(rerun, CX_WATCH_LOG, file) &&
              is_changed(rerun, "", file, since);
    }
    cx_list_free(&fields);
    first_pass_read(rerun, &fields);
    for (struct naming naming = {0}; !has && first_pass_next(&fields, &naming);)
        has = !naming.appends && is_changed(rerun, "", naming.file, since);
    cx_list_free(&fields);
    return has;
}

void amended_note_any(const struct rerun *rerun)
{
    if (amended_has_any(rerun))
        cx_carried_write(rerun->dir, CX_CARRIED_JOB, CX_JOB_MENDED, &(struct cx_buffer){0}, 0);
}

void amended_begin(const struct rerun *rerun, const char *path, const struct cx_list *words)
{
    struct lines lines;
    struct cx_buffer text = {0};
    struct cx_buffer note = {0};
    struct reader command = {
        .words = *words, .path = (char *)path, .cwd = (char *)".", .source = ""};
    if (run_stage(words) || !rerun_is_repeating(rerun) || !names_changed_file(rerun, &command))
        return;
    lines_find(rerun, &lines);
    run_put(&text, words);
    cx_fields_put(&note, "command", cx_buffer_text(&text));
    await_append(rerun, CX_WATCH_AMENDED, lines.stage, &note);
    cx_buffer_free(&note);
    cx_buffer_free(&text);
}

bool amended_find_in_lines(const struct rerun *rerun, struct cx_buffer *command)
{
    struct lines lines;
    struct cx_list fields = {0};
    if (cx_carried_read(rerun->dir, CX_CARRIED_JOB, CX_JOB_AMENDED, &fields) < 0)
        return false;
    lines_find(rerun, &lines);
    await_read(rerun, CX_WATCH_AMENDED, lines.stage, &fields);
    if (cx_fields_get(&fields, "command"))
        cx_buffer_printf(command, "`%.300s`", cx_fields_get(&fields, "command"));
    else if (cx_fields_number(&fields, "appends") == 1)
        cx_buffer_printf(command, "a line with >>");
    else if (cx_fields_number(&fields, "line") < INT32_MAX)
        cx_buffer_printf(command, "a variable");
    cx_list_free(&fields);
    return command->size > 0;
}
