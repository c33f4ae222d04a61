/* The programs outside stages that the last attempt had started, and that its shells never saw end.
 * They had no save, so they have to run again. Where a job has no other work, the last of them is
 * where it has caught up: job.last-command has its hash, started, and turn, which is how often the
 * job had run just that. With no such program it is the last command, and ended=1 if that had. */
#include "resume/answers.h"

#include "core/filters.h"
#include "core/programs.h"
#include "core/shell/locate.h"
#include "format/marks.h"
#include "format/workdir.h"
#include "watch/watch.h"

#include <string.h>

static bool is_work(const struct cx_list *words)
{
    const struct program *program = program_named(cx_path_name(words->items[0]));
    return program->kind != KIND_CHORE && program->kind != KIND_READER &&
           program->kind != KIND_BYSTANDER && !program->filters && !program->moves_files &&
           filter_of_command(words) == FILTER_NONE && !is_named(words->items[0], "clustrix");
}

int64_t unended_find_start(const char *last)
{
    char path[PATH_MAX];
    cx_path(path, "%s/" CX_START_NOTE, last);
    return rerun_written_at(path);
}

int64_t unended_find_closing(const char *last)
{
    static const enum cx_mark marks[] = {CX_MARK_CLOSED, CX_MARK_TERMINATED};
    char path[PATH_MAX];
    int64_t first = INT64_MAX;
    for (size_t i = 0; i < CX_COUNT(marks); i++) {
        cx_mark_path(path, last, marks[i]);
        int64_t set = rerun_written_at(path);
        first = set >= 0 && set < first ? set : first;
    }
    return first;
}

static void leave_cut(const struct rerun *rerun, const struct launch *launch)
{
    char name[PATH_MAX];
    struct cx_buffer note = {0};
    const char *source = cx_fields_get(&launch->fields, "in");
    cx_note_put_command(&note, &launch->words);
    cx_fields_put(&note, "source", source ? cx_path_name(source) : "");
    cx_fields_put(&note, "dir", cx_fields_get(&launch->fields, "dir"));
    cx_path(name, "0.%s", cx_fields_get(&launch->fields, "began"));
    cx_carried_write(rerun->dir, CX_CARRIED_CUT, name, &note, 0);
    cx_buffer_free(&note);
}

struct last {
    int64_t hash;
    int64_t began; /* 0 if there is none */
    bool has_ended;
};

static void leave_last(const struct rerun *rerun, const struct cx_list *fields,
                       const struct last *last, int64_t ended)
{
    struct cx_buffer note = {0};
    cx_fields_put_number(&note, "hash", last->hash);
    /* Its users add a margin for a clock that this time has not come from. */
    cx_fields_put_number(&note, "started", (last->has_ended ? ended : last->began) - CX_TICK_NS);
    cx_fields_put_number(&note, "turn", first_pass_count(fields, last->hash, 0, last->began));
    cx_fields_put_number(&note, "ended", last->has_ended);
    cx_carried_write(rerun->dir, CX_CARRIED_JOB, CX_JOB_LAST_COMMAND, &note, 0);
    cx_buffer_free(&note);
}

void unended_prepare(const struct rerun *rerun, const char *last, int64_t replaced, int64_t ended)
{
    struct cx_list fields = {0};
    struct launch launch = {0};
    struct last program = {0};
    struct last any = {0};
    int count = 0;
    int64_t from = unended_find_start(last);
    int64_t to = unended_find_closing(last);
    bool has_saves = rerun->resume_path || rerun->programs.count > 0 ||
                     cx_carried_exists(rerun->dir, CX_CARRIED_JOB, CX_JOB_OWN_STOP);
    if (last[0] && !has_saves)
        first_pass_read(rerun, &fields);
    for (size_t at = 0; first_pass_next_launch(&fields, &at, &launch); count++) {
        int64_t began = cx_fields_number(&launch.fields, "began");
        if (launch.words.count == 0 || began < from || began > to)
            continue;
        any = (struct last){text_hash_command(launch.words.items), began,
                            launch.ending == LAUNCH_GOOD};
        if (is_work(&launch.words) && launch.ending == LAUNCH_UNENDED && began > replaced)
            leave_cut(rerun, &launch);
        if (is_work(&launch.words) && !any.has_ended)
            program = any;
    }
    /* After a failure, it may be a trap's. */
    bool is_any_last = any.began > 0 && count < CX_WATCH_NAMING_COMMANDS && ended > 0 &&
                       (rerun->attempt > 0 || !strstr(cx_buffer_text(&rerun->text), "trap "));
    if (has_saves || cx_carried_exists(rerun->dir, CX_CARRIED_JOB, CX_JOB_LAST_STAGE))
        cx_carried_remove(rerun->dir, CX_CARRIED_JOB, CX_JOB_LAST_COMMAND);
    else if (program.began > 0 || is_any_last)
        leave_last(rerun, &fields, program.began > 0 ? &program : &any, ended);
    cx_list_free(&fields);
}

int unended_locate(const struct rerun *rerun, const char *last)
{
    struct cx_list fields = {0};
    struct launch launch = {0};
    struct cx_list words = {0};
    int count = 0;
    int64_t from = unended_find_start(last);
    int64_t to = unended_find_closing(last);
    first_pass_read(rerun, &fields);
    for (size_t at = 0; first_pass_next_launch(&fields, &at, &launch); count++) {
        int64_t began = cx_fields_number(&launch.fields, "began");
        const char *source = cx_fields_get(&launch.fields, "in");
        if (began < from || began > to || (source && source[0]))
            continue;
        cx_list_free(&words);
        if (launch.ending == LAUNCH_UNENDED)
            cx_fields_get_all(&launch.fields, "word", &words);
    }
    cx_list_free(&fields);
    int node = last[0] && words.count > 0 && count < CX_WATCH_NAMING_COMMANDS
                   ? locate_command(&rerun->script, &(struct wanted){.words = &words})
                   : -1;
    cx_list_free(&words);
    return node;
}

bool unended_has_finished(const struct rerun *rerun, const struct cx_list *words, int64_t since)
{
    struct cx_list fields = {0};
    struct launch launch = {0};
    bool has = false;
    first_pass_read(rerun, &fields);
    for (size_t at = 0; first_pass_next_launch(&fields, &at, &launch);)
        if (launch.words.count > 0 && cx_fields_number(&launch.fields, "began") >= since &&
            text_hash_words(launch.words.items) == text_hash_words(words->items))
            has = launch.ending == LAUNCH_GOOD;
    cx_list_free(&fields);
    return has;
}

int64_t unended_find_launch(const struct rerun *rerun, const char *pid, int64_t from, int64_t to)
{
    struct cx_list fields = {0};
    struct launch launch = {0};
    int64_t found = -1;
    first_pass_read(rerun, &fields);
    for (size_t at = 0; first_pass_next_launch(&fields, &at, &launch);) {
        int64_t began = cx_fields_number(&launch.fields, "began");
        if (began >= from && began <= to && strcmp(cx_fields_get(&launch.fields, "runs"), pid) == 0)
            found = began;
    }
    cx_list_free(&fields);
    return found;
}

bool unended_is_last(const struct rerun *rerun, int64_t hash)
{
    struct cx_list last = {0};
    cx_carried_read(rerun->dir, CX_CARRIED_JOB, CX_JOB_LAST_COMMAND, &last);
    bool is = cx_fields_number(&last, "hash") == hash;
    cx_list_free(&last);
    return is;
}

bool unended_begin(const struct rerun *rerun, pid_t pid, const struct cx_list *words)
{
    char name[PATH_MAX];
    struct cx_list last = {0};
    struct cx_list turns = {0};
    struct cx_buffer turn = {0};
    cx_carried_read(rerun->dir, CX_CARRIED_JOB, CX_JOB_LAST_COMMAND, &last);
    bool is_last = cx_fields_number(&last, "hash") == text_hash_command(words->items);
    if (is_last) {
        cx_fields_put_number(&turn, "pid", pid);
        await_append(rerun, CX_WATCH_REACHED, "", &turn);
        await_read(rerun, CX_WATCH_REACHED, "", &turns);
        is_last = (int64_t)turns.count == cx_fields_number(&last, "turn");
    }
    if (is_last) {
        cx_path(name, "%d", (int)pid);
        await_note(rerun, CX_WATCH_REACHED, name);
        await_end(rerun, pid);
    }
    is_last &= cx_fields_number(&last, "ended") != 1;
    cx_buffer_free(&turn);
    cx_list_free(&turns);
    cx_list_free(&last);
    return is_last;
}

/* Not sooner, since the rest of its pipeline may have yet to start. */
void unended_end(const struct rerun *rerun, pid_t pid)
{
    char name[PATH_MAX];
    struct cx_list last = {0};
    cx_path(name, "%d", (int)pid);
    if (!await_has(rerun, CX_WATCH_REACHED, name))
        return;
    cx_carried_read(rerun->dir, CX_CARRIED_JOB, CX_JOB_LAST_COMMAND, &last);
    if (cx_fields_number(&last, "ended") == 1) {
        appends_settle_named(rerun, NULL);
        inputs_check_last(rerun, NULL, NULL);
    }
    cx_list_free(&last);
    cx_carried_write(rerun->dir, CX_CARRIED_JOB, CX_JOB_CAUGHT_UP, &(struct cx_buffer){0},
                     CX_FILE_ONCE);
}
