/* What the notes say about the attempt as a whole. */
#include "resume/restore.h"

#include "base/number.h"
#include "base/text.h"
#include "core/filters.h"
#include "core/shell/locate.h"
#include "format/marks.h"
#include "format/stage.h"
#include "format/workdir.h"

#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

void rerun_name_kept(const struct rerun *rerun, const char *file, struct cx_kept *kept)
{
    char real[PATH_MAX];
    cx_kept_name(kept, rerun->dir, file);
    if (cx_is_value_path(file) && realpath(rerun->attempt_dir, real))
        cx_path(kept->file, "%s/" CX_VALUE, real);
}

bool rerun_resumes(const struct rerun *rerun, const struct note *note)
{
    struct cx_checkpoints list;
    if (note_is(note, "save", CX_SAVE_OWN))
        return true;
    if (note_is(note, "save", CX_SAVE_NONE) && !note_has(note, "resumed"))
        return false;
    /* The job's id decides only whose `orderly` counts, and the note's job has had its say. */
    int64_t job = note_number(note, "job");
    const char *stage = note_text(note, "stage");
    if (cx_checkpoints_list(rerun->dir, job, &list) < 0)
        return true;
    const struct cx_checkpoint *newest = cx_checkpoints_newest(&list, stage);
    if (rerun->resume_path && strcmp(rerun->resume.owner, stage) == 0)
        newest = &rerun->resume;
    /* A later one has notes of its own. */
    bool has_checkpoint =
        newest && (newest->job != job || newest->attempt <= note_number(note, "attempt") ||
                   !note_is(note, "kind", CX_STREAM_SPENT));
    cx_checkpoints_free(&list);
    return has_checkpoint;
}

struct note *rerun_stream(const struct rerun *rerun, const char *key)
{
    struct note *newest = NULL;
    for (size_t i = 0; i < rerun->streams.count; i++) {
        struct note *note = &rerun->streams.items[i];
        bool has_fitting = newest && note_is_of(newest, rerun_resume(rerun)) &&
                           !note_is(note, "save", CX_SAVE_OWN);
        if (cx_starts_with(note->name, key) && !has_fitting)
            newest = note;
    }
    return newest;
}

struct cx_view rerun_own_part(const struct rerun *rerun, const struct note *stream,
                              const struct cx_kept *kept, struct cx_view bytes)
{
    struct cx_view rest = bytes;
    bool is_known = stream && rerun->resume_path && note_has(stream, "guessed");
    for (const struct note *one = rerun->streams.items; is_known && one <= stream; one++) {
        if (!cx_starts_with(one->name, kept->key) ||
            !note_is(one, "program", note_text(stream, "program")) || note_has(one, "moved") ||
            note_number(one, "joined") < rerun_saved_at(rerun))
            continue;
        for (int64_t i = 0; i < note_number(one, "lines"); i++)
            rest = cx_view_from(rest, cx_view_first_line(rest).size);
        return cx_view_part(bytes, 0, bytes.size - rest.size);
    }
    return bytes;
}

bool rerun_has_stages_ahead(const struct rerun *rerun)
{
    struct cx_list stages = {0};
    bool has = false;
    cx_carried_list(rerun->dir, CX_CARRIED_STAGE, &stages);
    for (size_t i = stages.count; i > 0 && !has; i--)
        has = !strchr(stages.items[i - 1], CX_STAGE_JOINT) &&
              !cx_stage_is_claimed(rerun->attempt_dir, stages.items[i - 1]);
    cx_list_free(&stages);
    return has;
}

bool rerun_is_catching_up(const struct rerun *rerun)
{
    for (size_t i = 0; i < rerun->programs.count; i++)
        if (!note_has(&rerun->programs.items[i], "ran"))
            return true;
    return rerun_has_stages_ahead(rerun);
}

int64_t rerun_saved_at(const struct rerun *rerun)
{
    struct stat status;
    return rerun->resume_path && stat(rerun->resume_path, &status) == 0
               ? cx_nanoseconds(status.st_ctim)
               : -1;
}

int64_t rerun_owners_save(const struct rerun *rerun, const struct cx_list *words, bool *is_periodic)
{
    char owner[CX_OWNER_LIMIT + 1];
    rerun_owner_of(words, owner);
    return rerun_stages_save(rerun, owner, is_periodic);
}

int64_t rerun_stages_save(const struct rerun *rerun, const char *owner, bool *is_periodic)
{
    struct cx_checkpoints list;
    if (cx_checkpoints_list(rerun->dir, cx_number(getenv("SLURM_JOB_ID"), UINT32_MAX), &list) < 0)
        return -1;
    const struct cx_checkpoint *newest = cx_checkpoints_newest(&list, owner);
    int64_t saved = newest ? cx_nanoseconds(newest->written) : -1;
    if (is_periodic)
        *is_periodic = newest && newest->number >= 0;
    cx_checkpoints_free(&list);
    return saved;
}

int64_t rerun_stage_began(const struct rerun *rerun, const char *stage)
{
    struct cx_stage_note note;
    cx_stage_note_read(rerun->dir, stage, &note);
    cx_stage_note_free(&note);
    return note.began;
}

void rerun_list_interrupted(const struct rerun *rerun, struct cx_list *stages)
{
    struct cx_list fields = {0};
    cx_carried_list(rerun->dir, CX_CARRIED_OPEN, stages);
    cx_carried_read(rerun->dir, CX_CARRIED_JOB, CX_JOB_LAST_STAGE, &fields);
    const char *last = cx_fields_get(&fields, "stage");
    if (last && (stages->count == 0 || cx_stage_state(rerun->dir, last) == CX_STAGE_UNFINISHED))
        cx_list_add(stages, last);
    cx_list_free(&fields);
}

int64_t rerun_last_start(const struct rerun *rerun)
{
    struct cx_list open = {0};
    int64_t start = -1;
    rerun_list_interrupted(rerun, &open);
    for (size_t i = 0; i < open.count; i++) {
        int64_t began = rerun_stage_began(rerun, open.items[i]);
        start = began > start ? began : start;
    }
    cx_list_free(&open);
    for (size_t i = 0; i < rerun->programs.count; i++) {
        const struct note *note = &rerun->programs.items[i];
        if (!note_has(note, "ran") && !note_is(note, "task", "0") &&
            note_number(note, "started") > start)
            start = note_number(note, "started");
    }
    if (start < 0 && cx_carried_read(rerun->dir, CX_CARRIED_JOB, CX_JOB_LAST_COMMAND, &open) == 0)
        start = cx_fields_number(&open, "started");
    cx_list_free(&open);
    return start;
}

int64_t rerun_side_by_side_since(const struct rerun *rerun)
{
    struct cx_list stages = {0};
    int64_t first_open = INT64_MAX;
    int64_t last_finish = -1;
    cx_carried_list(rerun->dir, CX_CARRIED_STAGE, &stages);
    for (size_t i = 0; i < stages.count; i++) {
        struct cx_stage_note note;
        cx_stage_note_read(rerun->dir, stages.items[i], &note);
        cx_stage_note_free(&note);
        int64_t finished = cx_stage_finished_at(rerun->dir, stages.items[i]);
        if (strchr(stages.items[i], CX_STAGE_JOINT) || note.first_began <= 0 ||
            (rerun->journal.until > 0 && note.first_began >= rerun->journal.until))
            continue;
        if (finished < 0 || (rerun->journal.until > 0 && finished >= rerun->journal.until))
            first_open = note.first_began < first_open ? note.first_began : first_open;
        else
            last_finish = finished > last_finish ? finished : last_finish;
    }
    cx_list_free(&stages);
    return last_finish > first_open ? first_open : -1;
}

bool rerun_is_of_finished_stage(const struct rerun *rerun, int64_t when)
{
    struct cx_list stages = {0};
    bool is = false;
    cx_carried_list(rerun->dir, CX_CARRIED_STAGE, &stages);
    for (size_t i = 0; i < stages.count && !is; i++)
        is = cx_stage_finished_at(rerun->dir, stages.items[i]) >= when &&
             rerun_stage_began(rerun, stages.items[i]) <= when;
    cx_list_free(&stages);
    return is;
}

bool rerun_is_named(const struct cx_list *words, const char *file)
{
    char real[PATH_MAX];
    for (size_t i = 1; i < words->count; i++)
        if (realpath(cx_word_path(words->items[i]), real) && strcmp(real, file) == 0)
            return true;
    return false;
}

bool rerun_may_be_saver(const struct rerun *rerun, const struct note *program)
{
    bool is_in_time = rerun->resume.number < 0 ||
                      rerun_saved_at(rerun) + CX_TICK_NS >= note_number(program, "started");
    return note_is_of(program, rerun_resume(rerun)) && is_in_time &&
           note_is(program, "save", CX_SAVE_CHECKPOINT) &&
           (note_is(program, "stage", rerun->resume.owner) || rerun->resume.number < 0);
}

/* Whether the script had gone on to something else since the checkpoint. */
static bool had_gone_on(const struct rerun *rerun)
{
    struct cx_checkpoint resume = rerun->resume;
    int64_t saved = rerun_saved_at(rerun);
    resume.written = (struct timespec){saved / 1000000000, saved % 1000000000};
    for (size_t i = 0; i < rerun->programs.count; i++)
        if (note_is_of(&rerun->programs.items[i], &resume) &&
            cx_fields_number(&rerun->programs.items[i].fields, "started") + CX_TICK_NS > saved)
            return true;
    return cx_resume_predates_stage(rerun->dir, &resume);
}

/* In any attempt, since a rank that starts over may be interrupted before it has repeated all. */
static bool has_been_uneven(const struct rerun *rerun, const struct note *stream)
{
    for (size_t i = 0; i < rerun->streams.count; i++) {
        const struct note *other = &rerun->streams.items[i];
        if (note_has(other, "uneven") && note_is(other, "program", note_text(stream, "program")))
            return true;
    }
    /* A task does not know of the others, which may share a file that has no number. */
    bool may_be_shared = note_number(stream, "task") >= 0 &&
                         !strpbrk(cx_path_name(note_text(stream, "file")), "0123456789");
    for (size_t i = 0; i < rerun->programs.count && may_be_shared; i++) {
        const struct note *program = &rerun->programs.items[i];
        if (note_has(program, "uneven") && note_is(program, "srun", note_text(stream, "srun")))
            return true;
    }
    return false;
}

enum cx_restart rerun_restart(const struct rerun *rerun, const struct note *stream)
{
    if (!stream)
        return rerun->resume_path && had_gone_on(rerun) ? CX_RESTART_FINISHED : CX_RESTART_OLDER;
    if (!rerun_resumes(rerun, stream))
        return CX_RESTART_OVER;
    if (has_been_uneven(rerun, stream) && !note_has(stream, "finished"))
        return CX_RESTART_UNEVEN;
    if (note_is(stream, "save", CX_SAVE_OWN))
        return CX_RESTART_OWN;
    /* It may have finished in a later attempt than that of its note. */
    bool is_outdated = rerun->resume_path && !rerun->resume.owner[0] &&
                       !note_text(stream, "stage")[0] &&
                       note_number(stream, "joined") >= rerun_saved_at(rerun);
    if (note_has(stream, "finished") || (is_outdated && had_gone_on(rerun)))
        return CX_RESTART_FINISHED;
    bool is_of_warning =
        rerun->resume.number < 0 || rerun_saved_at(rerun) >= note_number(stream, "warned");
    bool is_exact = note_is_of(stream, rerun_resume(rerun)) && !note_has(stream, "guessed");
    if (!is_exact || !is_of_warning)
        return CX_RESTART_OLDER;
    return note_number(stream, "written") >= rerun_saved_at(rerun) ? CX_RESTART_LATE
                                                                   : CX_RESTART_EXACT;
}

bool rerun_is_blind(const struct rerun *rerun)
{
    for (size_t i = 0; i < rerun->programs.count; i++) {
        const struct note *note = &rerun->programs.items[i];
        bool is_guess = note_has(note, "maybe") || note_is(note, "task", "0");
        if (!rerun->resume_path || (rerun_may_be_saver(rerun, note) && !is_guess))
            return false;
    }
    if (rerun->resume_path && rerun->resume.owner[0])
        return false; /* its stage knows */
    return rerun->resume_path || cx_carried_exists(rerun->dir, CX_CARRIED_JOB, CX_JOB_OWN_STOP);
}

const char *rerun_own_node(void)
{
    static char node[HOST_NAME_MAX + 1];
    gethostname(node, sizeof node - 1);
    return node;
}

bool rerun_has_one_node(void)
{
    return cx_number(getenv("SLURM_JOB_NUM_NODES"), INT32_MAX) <= 1;
}

bool rerun_is_checkpoint(const struct rerun *rerun, const char *file)
{
    char part[PATH_MAX];
    cx_path(part, "/%s/" CX_CHECKPOINTS "/", cx_path_name(rerun->dir));
    return strstr(file, part) != NULL;
}

static bool is_in_match(const char *pattern, const char *file)
{
    char real[PATH_MAX];
    glob_t found = {0};
    bool is = false;
    glob(pattern, GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && !is; i++)
        is = realpath(found.gl_pathv[i], real) && cx_path_is_within(file, real);
    globfree(&found);
    return is;
}

bool rerun_is_save(const struct rerun *rerun, const char *file)
{
    struct cx_list fields = {0};
    bool is = rerun_is_checkpoint(rerun, file);
    cx_carried_read(rerun->dir, CX_CARRIED_JOB, CX_JOB_GLOBS, &fields);
    for (size_t i = 0; i < fields.count && !is; i++) {
        const char *pattern = cx_field_value(fields.items[i], "glob");
        is = pattern && is_in_match(pattern, file);
    }
    cx_list_free(&fields);
    return is;
}

bool rerun_names_attempts(const struct rerun *rerun)
{
    return cx_script_names_attempts(cx_buffer_text(&rerun->text));
}

struct cx_view rerun_line_of(const struct rerun *rerun, const struct cx_list *words)
{
    return rerun_line_at(rerun, words, 0);
}

struct cx_view rerun_line_at(const struct rerun *rerun, const struct cx_list *words, int number)
{
    int index = locate_command(&rerun->script, &(struct wanted){.words = words, .line = number});
    return rerun_script_line(rerun, index < 0 ? 0 : rerun->script.nodes[index].last_line);
}

struct cx_view rerun_script_line(const struct rerun *rerun, int number)
{
    struct cx_view rest = {cx_buffer_text(&rerun->text), number > 0 ? rerun->text.size : 0};
    for (int line = 1; line < number; line++)
        rest = cx_view_from(rest, cx_view_first_line(rest).size);
    return cx_view_first_line(rest);
}

bool rerun_is_repeating(const struct rerun *rerun)
{
    return rerun->journal.until > 0 &&
           !cx_carried_exists(rerun->dir, CX_CARRIED_JOB, CX_JOB_CAUGHT_UP);
}

int64_t rerun_made_at(const char *path)
{
    int64_t born = cx_file_born(path);
    return born < 0 ? rerun_written_at(path) : born;
}

bool rerun_has_made(const struct rerun *rerun, const char *path)
{
    int64_t born = rerun_made_at(path);
    return born >= rerun->journal.since && born < rerun->journal.until;
}

int64_t rerun_written_at(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? cx_nanoseconds(status.st_mtim) : -1;
}

int64_t rerun_size_of(const char *file)
{
    struct stat status;
    return stat(file, &status) == 0 ? status.st_size : 0;
}

int64_t rerun_finish_of(const struct rerun *rerun, const struct note *note)
{
    const char *stage = note_text(note, "stage");
    return stage[0] ? cx_stage_finished_at(rerun->dir, stage) : -1;
}

int64_t rerun_noted_at(const struct rerun *rerun, const char *kind, const char *name)
{
    char path[PATH_MAX];
    cx_carried_path(path, rerun->dir, kind, name);
    return rerun_written_at(path);
}

void rerun_owner_of(const struct cx_list *words, char owner[CX_OWNER_LIMIT + 1])
{
    struct cx_error error;
    struct cx_checkpoint own = {0};
    const char *checkpoint = getenv("CLUSTRIX_CHECKPOINT");
    if (checkpoint)
        cx_checkpoint_parse(cx_path_name(checkpoint), &own);
    if (run_stage(words))
        cx_stage_enter(&own, run_stage(words), &error);
    memcpy(owner, own.owner, sizeof own.owner);
}

void rerun_note_ran(struct rerun *rerun, struct note *program)
{
    struct notes *programs = &rerun->programs;
    note_set(programs, program, "ran", 1);
    /* Any of the others may be the one that had finished. */
    for (struct note *at = programs->items; at && at < programs->items + programs->count; at++)
        if (note_has(at, "done") && note_is(at, "attempt", note_text(program, "attempt")))
            note_set(programs, at, "ran", 1);
}

bool rerun_is_for_stage(const struct rerun *rerun, const struct cx_kept *kept)
{
    struct cx_list stages = {0};
    bool is_wanted = false;
    cx_carried_list(rerun->dir, CX_CARRIED_STAGE, &stages);
    for (size_t i = 0; i < stages.count && !is_wanted; i++) {
        struct cx_stage_note note;
        struct cx_kept output;
        cx_stage_note_read(rerun->dir, stages.items[i], &note);
        cx_kept_name(&output, rerun->dir, note.file);
        bool is_open = cx_carried_exists(rerun->dir, CX_CARRIED_OPEN, stages.items[i]);
        is_wanted =
            strcmp(output.key, kept->key) == 0 && (note.way == CX_OUTPUT_IN_FILE || is_open);
        cx_stage_note_free(&note);
    }
    cx_list_free(&stages);
    return is_wanted;
}

void rerun_object_to_pipe(const struct rerun *rerun, const struct cx_list *words,
                          const char *reader)
{
    struct cx_buffer command = {0};
    struct cx_buffer line = {0};
    run_put(&command, words);
    run_put_stage(&line, words, 1);
    cx_object(rerun->attempt_dir,
              "What `%.300s` printed before it saved went through a pipe to %s, which would now "
              "get only the rest. Run it as a stage, with the pipe or $(...) outside: `%.600s`. It "
              "then starts over, and its output is kept. If that output is only a log, add 2>&1 "
              "and send it straight to a file such as run.log.",
              cx_buffer_text(&command), reader, cx_buffer_text(&line));
    cx_buffer_free(&command);
    cx_buffer_free(&line);
}

void rerun_object_to_spent(const struct rerun *rerun, const struct note *stream)
{
    struct cx_list words = {0};
    note_command(stream, 0, &words);
    /* A shell has read it and printed only to a log, so the script's text says what is lost. */
    int at = note_has(stream, "loop")
                 ? locate_command(&rerun->script, &(struct wanted){.words = &words})
                 : -1;
    if (!filter_only_echoes(&rerun->script, at))
        rerun_object_to_pipe(rerun, &words, note_text(stream, "reader"));
    cx_list_free(&words);
}
