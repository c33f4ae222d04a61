/* After a retry, a line may give another answer because its owner has changed something. The note
 * job.amended has `since`, when the failed job ended, and `line`, the first in the script that may
 * see other variables. It stands until an attempt has caught up. */
#include "resume/restore.h"

#include "base/directory.h"
#include "base/text.h"
#include "core/readers.h"
#include "core/shell/locate.h"
#include "format/workdir.h"

#include <string.h>

/* A task's is beside its attempts. Otherwise it is the newest job.sh.N. */
static void find_old_script(const char *top, const char *holder, char path[PATH_MAX])
{
    char other[PATH_MAX];
    struct cx_list names = {0};
    cx_path(path, "%s/" CX_SCRIPT, holder);
    if (cx_file_exists(path))
        return;
    cx_directory_list(top, &names);
    for (size_t i = 0; i < names.count; i++) {
        cx_path(other, "%s/%s", top, names.items[i]);
        if (cx_starts_with(names.items[i], CX_SCRIPT ".") &&
            !cx_starts_with(names.items[i], CX_TASK_SCRIPT) &&
            rerun_written_at(other) >= rerun_written_at(path))
            cx_path(path, "%s", other);
    }
    cx_list_free(&names);
}

static int64_t find_new_assignment(const struct rerun *rerun, const char *old_script)
{
    struct cx_view old;
    struct cx_view rest = {cx_buffer_text(&rerun->text), rerun->text.size};
    int64_t number = 1;
    cx_view_open(&old, old_script);
    for (; rest.size > 0; number++) {
        struct cx_view line = cx_view_first_line(rest);
        if (line.data[strspn(line.data, " \t")] != '#' && memchr(line.data, '=', line.size) &&
            !memmem(old.data, old.size, line.data, strcspn(line.data, "\n")))
            break;
        rest = cx_view_from(rest, line.size);
    }
    cx_view_close(&old);
    return rest.size > 0 ? number : INT32_MAX;
}

static bool has_new_variables(const char *top, int64_t since)
{
    char saved[PATH_MAX];
    char named[PATH_MAX];
    cx_path(saved, "%s/" CX_VARIABLES, top);
    cx_path(named, "%s/" CX_REQUEST, top);
    return rerun_written_at(saved) > since || rerun_written_at(named) > since;
}

void amended_prepare(const struct rerun *rerun, const char *top, const char *last, int64_t ended)
{
    char path[PATH_MAX];
    char holder[PATH_MAX];
    struct cx_list before = {0};
    struct cx_buffer note = {0};
    if (cx_carried_exists(rerun->dir, CX_CARRIED_JOB, CX_JOB_CAUGHT_UP))
        cx_carried_remove(rerun->dir, CX_CARRIED_JOB, CX_JOB_AMENDED);
    cx_path_parent(path, last);
    cx_path_parent(holder, path);
    if (!last[0] || strcmp(holder, rerun->dir) == 0)
        return;
    cx_path(path, "%s/" CX_START_NOTE, last);
    ended = ended < 0 ? rerun_written_at(path) : ended;
    int64_t line = has_new_variables(top, ended) ? 0 : INT32_MAX;
    cx_path(path, "%s/" CX_SCRIPT, rerun->dir);
    if (line > 0 && rerun_written_at(path) > ended) {
        find_old_script(top, holder, path);
        line = find_new_assignment(rerun, path);
    }
    if (cx_carried_read(rerun->dir, CX_CARRIED_JOB, CX_JOB_AMENDED, &before) == 0) {
        ended = cx_fields_number(&before, "since");
        line = cx_fields_number(&before, "line") < line ? cx_fields_number(&before, "line") : line;
    }
    cx_fields_put_number(&note, "since", ended);
    cx_fields_put_number(&note, "line", line);
    cx_carried_write(rerun->dir, CX_CARRIED_JOB, CX_JOB_AMENDED, &note, 0);
    cx_buffer_free(&note);
    cx_list_free(&before);
}

static bool is_changed(const struct rerun *rerun, const char *cwd, const char *word, int64_t since)
{
    char path[PATH_MAX];
    struct stat status;
    cx_path(path, "%s/%s", word[0] == '/' ? "" : cwd, word);
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           cx_nanoseconds(status.st_mtim) > since &&
           cx_nanoseconds(status.st_mtim) < rerun->journal.until;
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

bool amended_has_command(const struct rerun *rerun, const struct reader *command)
{
    int64_t since = 0;
    int64_t line = 0;
    if (!read_note(rerun, &since, &line))
        return false;
    int index = locate_command(&rerun->script, &(struct wanted){.words = &command->words});
    bool has = index < 0 ? line < INT32_MAX : rerun->script.nodes[index].last_line >= line;
    has = has || is_changed(rerun, command->cwd, command->path, since);
    for (size_t i = 1; i < command->words.count && !has; i++)
        has = is_changed(rerun, command->cwd, cx_word_path(command->words.items[i]), since);
    return has;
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
