/* The kernel does not say who has read or written a file, so it is put down to the commands that
 * are running. Each watched file has a note in memory:
 *
 *   watch, file; written, found (its size), tail    as this attempt found it
 *   input=1, output=1, product=1    as in CX_JOB_SAVES; shared=1: written since the last work began
 *   read=1, changed=1               by now
 *   reader, by, grower              the last commands to have read, changed and perhaps added to it
 *   judged, doer                    the last command under which it has changed, and who did that
 */
#include "resume/inputs.h"

#include "core/programs.h"
#include "format/lent.h"
#include "format/marks.h"
#include "format/workdir.h"
#include "node/made.h"

#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>

enum {
    CHANGES = IN_MODIFY | IN_ATTRIB | IN_DELETE_SELF /* the others tell of a rename over it */
};

static struct note *find_file(const struct accesses *accesses, int watch)
{
    for (size_t i = 0; i < accesses->count; i++)
        if (note_number(&accesses->files[i], "watch") == watch)
            return &accesses->files[i];
    return NULL;
}

static void watch_file(struct accesses *accesses, const char *file, const char *role)
{
    struct cx_view bytes;
    int watch = inotify_add_watch(accesses->events, file, IN_ACCESS | CHANGES);
    struct note *note = find_file(accesses, watch);
    if (watch < 0) {
        await_note(accesses->rerun, CX_WATCH_CHANGED, file);
        return;
    }
    if (!note) {
        note = &accesses->files[accesses->count++];
        cx_view_open(&bytes, file);
        cx_list_printf(&note->fields, "watch=%d", watch);
        cx_list_printf(&note->fields, "file=%s", file);
        cx_list_printf(&note->fields, "written=%lld", (long long)rerun_written_at(file));
        cx_list_printf(&note->fields, "found=%zu", bytes.size);
        cx_list_printf(&note->fields, "tail=%lld", (long long)cx_fingerprint_tail(bytes));
        cx_view_close(&bytes);
    }
    cx_list_printf(&note->fields, "%s=1", role);
}

bool accesses_have_products(const struct rerun *rerun)
{
    struct cx_list fields = {0};
    cx_carried_read(rerun->dir, CX_CARRIED_JOB, CX_JOB_SAVES, &fields);
    bool have = cx_fields_get(&fields, "product");
    cx_list_free(&fields);
    return have;
}

void accesses_begin(struct accesses *accesses, int events)
{
    static const char *const roles[][2] = {
        {"file", "shared"}, {"output", "output"}, {"product", "product"}};
    struct cx_list fields = {0};
    accesses->events = events;
    accesses->looked_after = -1;
    if (!rerun_has_one_node() && accesses->neighbours.count == 0)
        await_note(accesses->rerun, CX_WATCH_CHANGED, "");
    first_pass_read(accesses->rerun, &accesses->first_pass);
    cx_carried_read(accesses->rerun->dir, CX_CARRIED_JOB, CX_JOB_SAVES, &fields);
    accesses->files = calloc(fields.count + accesses->inputs.count + 1, sizeof *accesses->files);
    for (size_t i = 0; accesses->files && i < fields.count; i++)
        for (size_t k = 0; k < CX_COUNT(roles); k++)
            if (cx_field_value(fields.items[i], roles[k][0]))
                watch_file(accesses, cx_field_value(fields.items[i], roles[k][0]), roles[k][1]);
    for (size_t i = 0; accesses->files && i < accesses->inputs.count; i++)
        watch_file(accesses, note_text(&accesses->inputs.items[i], "file"), "input");
    cx_list_free(&fields);
}

static bool does_own_work(const struct reader *command)
{
    return !command->encloses || launched_is_step(command);
}

/* The youngest one that is neither a shell nor left in the background; or NULL. */
static struct reader *find_command(const struct readers *readers)
{
    for (size_t i = readers->running_count; i > 0; i--)
        if (does_own_work(&readers->running[i - 1]) && !readers->running[i - 1].is_overtaken)
            return &readers->running[i - 1];
    return NULL;
}

/* To the script, a task's commands are all its step's. Returns `command`, or a copy in `copy`. */
static struct reader *as_step(const struct accesses *accesses, const struct readers *readers,
                              struct reader *command, struct reader *copy)
{
    for (const struct reader *at = readers->running; command && at < command; at++) {
        if (!launched_is_step(at) || !readers_encloses(at, command) ||
            !rerun_is_repeating(accesses->rerun))
            continue;
        *copy = *command;
        copy->pid = at->pid;
        copy->hash = at->hash;
        copy->is_piped = at->is_piped;
        copy->prints_to_log = at->prints_to_log;
        return copy;
    }
    return command;
}

/* The commands of a pipeline start in no order, so the youngest may be one that only reads. */
static struct reader *find_writer(const struct readers *readers, const char *file)
{
    struct reader *youngest = find_command(readers);
    if (youngest && !youngest->is_piped)
        return youngest;
    for (size_t i = readers->running_count; i > 0; i--)
        if (does_own_work(&readers->running[i - 1]) &&
            neighbours_leads_to(&readers->running[i - 1], file))
            return &readers->running[i - 1];
    return youngest;
}

/* As `cat FILE` does, into the job's log. */
static bool only_shows(const struct reader *command)
{
    static const char *const tools[] = {"cat", "head", "wc", "md5sum", "sha256sum", NULL};
    const char *name = cx_path_name(launched_words(command).items[0]);
    return command->prints_to_log &&
           (program_named(name)->kind == KIND_CHORE || word_is_one_of(name, tools));
}

static void take_edit(const struct rerun *rerun, const char *file, const struct reader *command,
                      bool knows_of_rerun)
{
    struct cx_buffer words = {0};
    run_put(&words, &command->words);
    if (interest_has_name(command, cx_path_name(file)))
        await_note(rerun, CX_WATCH_SPELT, file);
    if (!knows_of_rerun || launched_program(command)->script)
        await_note_editor(rerun, file, cx_buffer_text(&words));
    cx_buffer_free(&words);
}

/* Whether another run of the interrupted program has read its state, and is now replacing it. */
static bool takes_later_state(const struct rerun *rerun, const struct note *note,
                              const struct reader *command)
{
    const char *file = note_text(note, "file");
    bool has_own_save = false;
    for (size_t i = 0; i < rerun->programs.count; i++) {
        const struct note *program = &rerun->programs.items[i];
        has_own_save |=
            note_is(program, "save", CX_SAVE_OWN) && !note_has(program, "ran") &&
            !note_text(program, "stage")[0] &&
            note_likeness(program, &command->words, command->source, rerun) == LIKE_PROGRAM;
    }
    return has_own_save && note_has(note, "shared") && rerun_is_repeating(rerun) &&
           note_number(note, "reader") == command->serial &&
           (cx_is_named_as_state(cx_path_name(file)) || rerun_is_save(rerun, file));
}

static enum doer find_doer(struct accesses *accesses, struct note *note,
                           const struct readers *readers, const struct reader *command)
{
    const struct rerun *rerun = accesses->rerun;
    const char *file = note_text(note, "file");
    int64_t serial = command ? command->serial : 0;
    if (note_number(note, "judged") == serial)
        return (enum doer)note_number(note, "doer");
    if (accesses->looked_after != readers->serial)
        neighbours_find(rerun, &accesses->neighbours);
    accesses->looked_after = readers->serial;
    enum doer doer = neighbours_judge(rerun, &accesses->neighbours, command, file);
    if (doer != DOER_NEIGHBOUR && note_has(note, "input"))
        await_note(rerun, CX_WATCH_CHANGED, file);
    if (doer != DOER_JOB && note_has(note, "input"))
        await_note(rerun, CX_WATCH_SHARED, file);
    if (note_has(note, "input") && neighbours_may_share(rerun, command, file))
        await_note(rerun, CX_WATCH_COMMON, file);
    if (doer == DOER_JOB && note_has(note, "input"))
        input_note_own_kind(rerun, file);
    cx_list_printf(&note->fields, "judged=%lld", (long long)serial);
    cx_list_printf(&note->fields, "doer=%d", (int)doer);
    return doer;
}

static void take_change(const struct accesses *accesses, struct note *note, struct reader *command,
                        enum doer doer)
{
    const struct rerun *rerun = accesses->rerun;
    const char *file = note_text(note, "file");
    bool is_first = !note_has(note, "changed");
    if (is_first)
        cx_list_add(&note->fields, "changed=1");
    if (!command || note_number(note, "by") == command->serial || run_stage(&command->words) ||
        !first_pass_has(&accesses->first_pass, command->hash) || doer == DOER_NEIGHBOUR)
        return;
    cx_list_printf(&note->fields, "by=%lld", (long long)command->serial);
    if (command->interest == INTEREST_UNASKED)
        interest_judge(rerun, command);
    bool knows_of_rerun = command->knows_resume && rerun->resume_path;
    if (is_first && takes_later_state(rerun, note, command))
        arguments_object_to_turn(rerun, &command->words);
    if (doer == DOER_JOB && rerun_is_repeating(rerun))
        grown_note(accesses, command, note, -1);
    if (doer == DOER_JOB && !knows_of_rerun && note_has(note, "input"))
        second_answers_note_file(rerun, command, file);
    if (is_first && note_has(note, "input") && await_has(rerun, CX_WATCH_READ, file))
        take_edit(rerun, file, command, knows_of_rerun);
}

static bool is_asked_for(const struct accesses *accesses, const struct readers *readers,
                         const char *name)
{
    const struct syntax *script = &accesses->rerun->script;
    for (int i = 0; i < script->count; i++)
        for (size_t k = 0; k < script->nodes[i].read.count; k++)
            if (strstr(script->nodes[i].read.items[k], name) ||
                strchr(script->nodes[i].read.items[k], EXPANSION))
                return true;
    for (const struct reader *at = readers->running; at < readers->running + readers->running_count;
         at++) {
        for (size_t k = 1; k < at->words.count; k++)
            if (strstr(at->words.items[k], name))
                return true;
        if (does_own_work(at) && interest_has_name(at, name))
            return true;
    }
    return false;
}

/* A program that lists a directory by itself cannot be kept from the job's outputs. */
static void take_reading_of_output(const struct accesses *accesses, const char *file,
                                   const struct readers *readers, const struct reader *command)
{
    static const char *const copiers[] = {"git", "zip", "7z", "scp", "rclone", "xargs", NULL};
    struct cx_buffer words = {0};
    const struct rerun *rerun = accesses->rerun;
    const char *name = cx_path_name(launched_words(command).items[0]);
    const struct program *program = launched_program(command);
    bool is_own = program->script || (program->kind == KIND_PROGRAM && !program->filters &&
                                      !program->moves_files && !word_is_one_of(name, copiers));
    if (!is_own || !first_pass_has(&accesses->first_pass, command->hash) ||
        rerun_names_attempts(rerun) || is_asked_for(accesses, readers, cx_path_name(file)))
        return;
    run_put(&words, &command->words);
    cx_object(
        rerun->attempt_dir,
        "`%.300s` has read %.500s, an output of this job that was not there when it first ran. "
        "It may have taken it for an input. Give the outputs a directory of their own, or make "
        "that command a stage, and retry with --fresh. If it is meant to read the file, give "
        "it the name.",
        cx_buffer_text(&words), file);
    cx_buffer_free(&words);
}

static void take_reading_of_product(const struct rerun *rerun, const struct note *note,
                                    const struct reader *command)
{
    struct cx_kept kept;
    const struct program *program = launched_program(command);
    /* What a command is given by name is lent to it, or else stops the job. */
    bool is_own = program->script || (program->kind == KIND_PROGRAM && !program->moves_files);
    if (!is_own || run_stage(&command->words))
        return;
    cx_kept_name(&kept, rerun->dir, note_text(note, "file"));
    /* It has been read to be kept, as another command of the pipeline empties it. */
    if (rerun_noted_at(rerun, CX_CARRIED_KEPT_NOTE, kept.key) >= rerun->journal.until)
        return;
    int64_t written = rerun_written_at(kept.file);
    /* The script has appended to it again, so the later rows are still there. */
    if (cx_carried_exists(rerun->dir, CX_CARRIED_APPENDS, kept.key))
        written = note_number(note, "written");
    if (written < rerun->journal.until)
        second_answers_take_reading(rerun, command, kept.file, written);
}

static bool has_come_to_work(const struct rerun *rerun)
{
    char stages[PATH_MAX];
    cx_path(stages, "%s/" CX_STAGES, rerun->attempt_dir);
    return cx_file_exists(stages) ||
           cx_carried_exists(rerun->dir, CX_CARRIED_JOB, CX_JOB_CAUGHT_UP);
}

/* Not so a file that an earlier turn's stage has now written again, or that is lent. */
static bool is_as_work_left_it(const struct rerun *rerun, const char *file)
{
    struct cx_kept kept;
    cx_kept_name(&kept, rerun->dir, file);
    return !cx_is_lent(&kept) &&
           !(used_is_repeating(rerun) && rerun_written_at(file) >= rerun->journal.until);
}

static void take_reading(const struct accesses *accesses, struct note *note,
                         const struct readers *readers, const struct reader *command)
{
    const struct rerun *rerun = accesses->rerun;
    const char *file = note_text(note, "file");
    if (note_has(note, "input") && !note_has(note, "read") && !note_has(note, "changed")) {
        await_note(rerun, CX_WATCH_READ, file);
        cx_list_add(&note->fields, "read=1");
    }
    if (!command || (note_number(note, "reader") == command->serial && !command->drives))
        return;
    if (note_number(note, "reader") != command->serial)
        cx_list_printf(&note->fields, "reader=%lld", (long long)command->serial);
    if (note_has(note, "product"))
        take_reading_of_product(rerun, note, command);
    if (note_has(note, "input"))
        return;
    if (note_has(note, "shared") && accesses->inputs.count > 0 && is_as_work_left_it(rerun, file) &&
        neighbours_judge(rerun, &accesses->neighbours, command, file) == DOER_JOB)
        await_note(rerun, CX_WATCH_READ, CX_JOB_SAVES);
    if (note_has(note, "output") && !has_come_to_work(rerun))
        take_reading_of_output(accesses, file, readers, command);
}

void accesses_take_start(struct accesses *accesses, struct reader *command)
{
    launched_take_start(accesses, command);
    if (!first_pass_has(&accesses->first_pass, command->hash) || !grown_goes_unheard(command) ||
        !rerun_is_repeating(accesses->rerun))
        return;
    interest_judge(accesses->rerun, command);
    for (struct note *note = accesses->files; note < accesses->files + accesses->count; note++)
        grown_note(accesses, command, note, rerun_size_of(note_text(note, "file")));
}

void accesses_assume(struct accesses *accesses, struct note *note, bool has_changed,
                     struct readers *readers, struct reader *command)
{
    take_reading(accesses, note, readers, command);
    if (has_changed)
        take_change(accesses, note, command, find_doer(accesses, note, readers, command));
}

void accesses_take(struct accesses *accesses, int watch, uint32_t mask, struct readers *readers)
{
    struct note *note = find_file(accesses, watch);
    if (!note)
        return;
    struct reader copy;
    struct reader *command = as_step(accesses, readers, find_command(readers), &copy);
    launched_take_event(note, mask, readers);
    if (mask & IN_ACCESS && !(command && only_shows(command)))
        take_reading(accesses, note, readers, command);
    if (mask & CHANGES && rerun_is_repeating(accesses->rerun))
        command = as_step(accesses, readers, find_writer(readers, note_text(note, "file")), &copy);
    if (mask & CHANGES)
        take_change(accesses, note, command, find_doer(accesses, note, readers, command));
    /* A stage's own lines may still edit an input. */
    bool is_spent = note_has(note, "input") ? note_has(note, "changed")
                                            : note_number(note, "reader") >= 0 || mask & CHANGES;
    if (is_spent && !rerun_is_repeating(accesses->rerun))
        inotify_rm_watch(accesses->events, watch);
}
