#include "resume/owner.h"

#include "base/number.h"
#include "core/filters.h"
#include "core/programs.h"
#include "core/shell/locate.h"
#include "format/marks.h"
#include "format/stage.h"
#include "format/workdir.h"
#include "node/say.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Either may have written files by now, so the same script is refused from here on. */
void owner_object(const struct rerun *rerun, const struct cx_list *one, const struct cx_list *other)
{
    char path[PATH_MAX];
    struct cx_buffer lines[2] = {{0}};
    cx_mark_path(path, rerun->attempt_dir, CX_MARK_OBJECTION);
    if (cx_file_exists(path))
        return;
    run_put_stage(&lines[0], one, 1);
    run_put_stage(&lines[1], other, 2);
    cx_carried_object(rerun->dir, rerun->attempt_dir,
                      "Two programs would resume from the one checkpoint %s, and one of them with "
                      "the other's state. Give each a stage, which has its own: `%.700s` and "
                      "`%.700s`. Remove what the second has written, and any test that skips it. "
                      "Then retry with --fresh.",
                      rerun->resume.name, cx_buffer_text(&lines[0]), cx_buffer_text(&lines[1]));
    cx_checkpoints_void(rerun->dir, "", rerun->journal.until);
    kill(getppid(), SIGCHLD); /* wakes the shepherd */
    cx_say("two programs share a checkpoint. These lines give each its own:");
    for (size_t i = 0; i < CX_COUNT(lines); i++) {
        cx_say("    %s", cx_buffer_text(&lines[i]));
        cx_buffer_free(&lines[i]);
    }
}

/* A driver's running does not show that it has run the program. We may see that by ourselves. */
static bool needs_more_than_words(const struct rerun *rerun, const struct note *note)
{
    if (!note_has(note, "driven"))
        return false;
    bool is_seen_here = !note_text(note, "srun")[0] || rerun_has_one_node();
    bool is_to_open = note_is_of(note, rerun_resume(rerun)) && !rerun->resume.owner[0];
    return (is_seen_here && is_to_open) || note_text(note, "code")[0];
}

/* Only the node that a file is opened on hears of it. */
static bool may_run_elsewhere(const struct reader *reader)
{
    return program_named(cx_path_name(reader->words.items[0]))->kind == KIND_SRUN &&
           reader->words.count > 1 && reader->words.items[1][0] == '-' && !rerun_has_one_node();
}

static void take_end(struct ownership *ownership, int64_t pid, bool has_failed)
{
    struct readers *readers = &ownership->readers;
    struct reader *reader = readers_find(readers, pid);
    bool is_unheard = reader && (ownership->is_deaf || may_run_elsewhere(reader));
    if (is_unheard && !has_failed && ownership->is_one_file) {
        interest_judge(ownership->rerun, reader);
        /* It is taken to have read it, if it is a program that can. */
        bool can = reader->interest == INTEREST_RESUMES || reader->interest == INTEREST_SAVED;
        can &= reader->knows_resume || !ownership->rerun->resume.owner[0];
        if (can && !readers_has_claim(readers, reader))
            owner_take_open(ownership, 0);
    }
    readers_end(readers, pid, has_failed);
}

static void take_stage(struct ownership *ownership, const char *name, bool is_running)
{
    char stage[CX_OWNER_LIMIT + 1];
    cx_resume_stage(ownership->rerun->dir, &ownership->rerun->resume, stage);
    if (strcmp(stage, name) == 0)
        ownership->is_with_its_stage = is_running;
}

static void read_places(const struct cx_list *fields, struct reader *reader)
{
    struct cx_list above = {0};
    reader->place = cx_fields_number(fields, "place");
    cx_fields_get_all(fields, "above", &above);
    for (size_t i = 0; i < above.count && i + 1 < READER_DEPTH; i++)
        reader->above[i + 1] = cx_number(above.items[i], UINT32_MAX);
    cx_list_free(&above);
}

/* Whether it first began after the checkpoint was written, whose program thus stands before it. */
static bool is_later_stage(const struct rerun *rerun, const struct reader *reader)
{
    struct cx_stage_note note;
    const char *stage = run_stage(&reader->words);
    int64_t saved = stage ? rerun_saved_at(rerun) : -1;
    if (saved < 0)
        return false;
    cx_stage_note_read(rerun->dir, stage, &note);
    cx_stage_note_free(&note);
    return note.first_began >= saved && note.first_began < rerun->journal.until;
}

/* Two stages may run one program on much the same words. */
static bool is_other_stage(const struct note *note, const struct cx_list *words)
{
    const char *stage = note_text(note, "stage");
    const char *name = run_stage(words);
    return name && stage[0] && !strchr(stage, CX_STAGE_JOINT) &&
           strcmp(cx_path_name(words->items[0]), "clustrix") == 0 && strcmp(name, stage) != 0;
}

static void note_drivers(struct ownership *ownership)
{
    for (size_t i = 0; i < ownership->readers.running_count; i++) {
        ownership->readers.running[i].drives = true;
        grown_forget(ownership->rerun, (pid_t)ownership->readers.running[i].pid);
    }
}

void owner_take_line(struct ownership *ownership, const struct cx_list *fields)
{
    struct rerun *rerun = ownership->rerun;
    if (cx_fields_get(fields, "stage") || cx_fields_get(fields, "skipped"))
        note_drivers(ownership);
    if (cx_fields_get(fields, "skipped"))
        return;
    if (cx_fields_get(fields, "stage")) {
        take_stage(ownership, cx_fields_get(fields, "stage"),
                   cx_fields_number(fields, "running") == 1);
        return;
    }
    if (cx_fields_get(fields, "end")) {
        take_end(ownership, cx_fields_number(fields, "end"),
                 cx_fields_number(fields, "status") != 0);
        return;
    }
    struct reader reader = {.pid = cx_fields_number(fields, "start"),
                            .depth = (int)cx_fields_number(fields, "depth"),
                            .is_piped = cx_fields_number(fields, "piped") == 1,
                            .prints_to_log = cx_fields_number(fields, "logs") == 1,
                            .hash = cx_fields_number(fields, "command"),
                            .encloses = cx_fields_number(fields, "encloses") == 1};
    cx_fields_get_all(fields, "word", &reader.words);
    if (reader.words.count == 0 || !cx_fields_get(fields, "cwd") ||
        !cx_fields_get(fields, "path")) {
        cx_list_free(&reader.words);
        return;
    }
    read_places(fields, &reader);
    reader.cwd = strdup(cx_fields_get(fields, "cwd"));
    reader.source = strdup(cx_fields_get(fields, "script") ? cx_fields_get(fields, "script") : "");
    reader.path = strdup(cx_fields_get(fields, "path"));
    for (size_t i = 0; i < rerun->programs.count; i++) {
        struct note *note = &rerun->programs.items[i];
        bool is_hidden =
            !ownership->is_deaf && needs_more_than_words(rerun, note) && !run_stage(&reader.words);
        if (!note_has(note, "ran") && !is_hidden && !is_other_stage(note, &reader.words) &&
            note_likeness(note, &reader.words, reader.source, rerun) == LIKE_RUN)
            rerun_note_ran(rerun, note);
    }
    if (!ownership->has_been_read && !run_stage(&reader.words))
        cx_list_add(&ownership->programs, run_program(&reader.words));
    driven_take_command(ownership, &reader);
    bool is_later = !ownership->later_stage && is_later_stage(rerun, &reader);
    readers_start(&ownership->readers, &reader);
    if (is_later)
        ownership->later_stage = ownership->readers.serial;
}

static const struct note *find_saver(const struct rerun *rerun)
{
    for (size_t i = 0; i < rerun->programs.count; i++)
        if (rerun_may_be_saver(rerun, &rerun->programs.items[i]))
            return &rerun->programs.items[i];
    return NULL;
}

static bool is_among_saved(const struct rerun *rerun, const struct reader *reader)
{
    bool has_step = false;
    bool has_task = false;
    for (size_t i = 0; i < rerun->programs.count; i++) {
        const struct note *note = &rerun->programs.items[i];
        if (!note_is_of(note, &rerun->resume))
            continue;
        if (note_has(note, "more") || note_has(note, "old") || note_has(note, "maybe") ||
            note_likeness(note, &reader->words, reader->source, rerun) >= LIKE_ALTERNATIVE)
            return true;
        has_step |= note_text(note, "srun")[0] != '\0';
        has_task |= note_is(note, "task", "0");
    }
    /* Nothing may be known of what a task's shell has run. */
    return has_step && !has_task && reader->depth > 1;
}

/* Nobody has seen whether it had printed anything, so only the script's text is left. */
static void check_pipe(const struct rerun *rerun, const struct reader *reader)
{
    struct syntax inner;
    struct cx_buffer text = {0};
    cx_file_read(reader->source, CX_FILE_FOLLOW, CX_PARSED_SCRIPT_LIMIT, &text);
    syntax_parse(&inner, cx_buffer_text(&text));
    const struct wanted wanted = {.words = &reader->words};
    const char *user = filter_in_script(&inner, locate_command(&inner, &wanted));
    if (!user)
        user = filter_in_script(&rerun->script, locate_command(&rerun->script, &wanted));
    if (user) {
        rerun_object_to_pipe(rerun, &reader->words, user);
        kill(getppid(), SIGCHLD);
    }
    syntax_free(&inner);
    cx_buffer_free(&text);
}

/* With no note on the program that has saved: whether the script has left out an earlier run of the
 * reader's program, which may be that one. */
static bool has_left_out_twin(const struct ownership *ownership, const struct reader *reader)
{
    const struct syntax *script = &ownership->rerun->script;
    int own =
        reader->source[0] ? -1 : locate_command(script, &(struct wanted){.words = &reader->words});
    int runs = 0;
    for (size_t i = 0; i < ownership->programs.count; i++)
        runs += strcmp(ownership->programs.items[i], run_program(&reader->words)) == 0;
    return own >= 0 && run_count_twins(script, own) >= runs;
}

static void check_reader(struct ownership *ownership, const struct reader *reader,
                         const char *stage)
{
    struct rerun *rerun = ownership->rerun;
    struct cx_list saved = {0};
    const struct note *saver = find_saver(rerun);
    struct cx_stage_note note;
    cx_stage_note_read(rerun->dir, stage, &note);
    cx_stage_note_free(&note);
    bool is_stages = note.began > 0; /* a program that has stages of its own reads theirs itself */
    bool is_too_late = ownership->later_stage && reader->serial > ownership->later_stage;
    bool is_owner = !is_stages && (saver ? is_among_saved(rerun, reader)
                                         : !is_too_late && !has_left_out_twin(ownership, reader));
    if (is_owner && !saver && reader->is_piped)
        check_pipe(rerun, reader);
    if (is_owner)
        return;
    if (is_stages) {
        cx_list_add(&saved, "clustrix");
        cx_list_add(&saved, "stage");
        cx_list_add(&saved, stage);
        cx_list_add(&saved, "--");
    }
    if (saver)
        note_command(saver, 0, &saved);
    else
        cx_list_add(&saved, "OTHER-COMMAND");
    owner_object(rerun, &saved, &reader->words);
    cx_list_free(&saved);
}

/* The reader may be a command inside the note's step. */
static bool may_have_read(const struct ownership *ownership, const struct note *note,
                          const struct reader *reader)
{
    const struct readers *readers = &ownership->readers;
    if (!reader)
        return note_has(note, "driven") || note_text(note, "code")[0];
    for (const struct reader *at = readers->running; at <= reader; at++)
        if ((at == reader || at->encloses) &&
            note_likeness(note, &at->words, at->source, ownership->rerun) >= LIKE_ALTERNATIVE)
            return true;
    return false;
}

void owner_take_open(struct ownership *ownership, uint64_t file)
{
    char stage[CX_OWNER_LIMIT + 1];
    struct rerun *rerun = ownership->rerun;
    struct readers *readers = &ownership->readers;
    cx_resume_stage(rerun->dir, &rerun->resume, stage);
    for (size_t i = 0; i < readers->running_count; i++)
        if (readers->running[i].interest == INTEREST_UNASKED)
            interest_judge(rerun, &readers->running[i]);
    if (ownership->is_with_its_stage) {
        const struct reader *beside = readers_beside_stages(readers, stage);
        if (beside)
            check_reader(ownership, beside, stage);
        return;
    }
    struct reading reading = readers_open(readers, file);
    if (!ownership->has_been_opened)
        cx_mark_set(rerun->attempt_dir, CX_MARK_OPENED);
    ownership->has_been_opened = true;
    if (reading.is_looking)
        return;
    if (!ownership->has_been_read) {
        cx_mark_set(rerun->attempt_dir, CX_MARK_RESUMED);
        ownership->first_file = file;
    }
    ownership->has_been_read = true;
    if (reading.rival)
        owner_object(rerun, reading.rival, &reading.reader->words);
    else if (reading.reader)
        check_reader(ownership, reading.reader, stage);
    if (file == ownership->first_file) {
        ownership->opens++;
        driven_take_open(ownership, reading.reader);
    }
    for (size_t i = 0; i < rerun->programs.count; i++) {
        struct note *note = &rerun->programs.items[i];
        if (!note_has(note, "ran") && note_is_of(note, &rerun->resume) &&
            may_have_read(ownership, note, reading.reader))
            rerun_note_ran(rerun, note);
    }
}
