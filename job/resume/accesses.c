/* The kernel does not say who has read or written a file, so it is put down to the commands that
 * are running. */
#include "resume/inputs.h"

#include "core/programs.h"
#include "format/marks.h"
#include "format/workdir.h"

#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>

enum {
    CHANGES = IN_MODIFY | IN_ATTRIB | IN_DELETE_SELF /* the others tell of a rename over it */
};

static void watch_product(struct accesses *accesses, const char *file)
{
    cx_list_printf(&accesses->products, "%d=%s",
                   inotify_add_watch(accesses->events, file, IN_ACCESS), file);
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
    struct cx_list fields = {0};
    accesses->events = events;
    first_pass_read(accesses->rerun, &accesses->first_pass);
    cx_carried_read(accesses->rerun->dir, CX_CARRIED_JOB, CX_JOB_SAVES, &fields);
    for (size_t i = 0; i < fields.count; i++) {
        const char *save = cx_field_value(fields.items[i], "file");
        const char *output = cx_field_value(fields.items[i], "output");
        const char *product = cx_field_value(fields.items[i], "product");
        if (save && accesses->inputs.count > 0)
            cx_list_printf(&accesses->save_watches, "%d",
                           inotify_add_watch(events, save, IN_ACCESS));
        if (product)
            watch_product(accesses, product);
        if (output)
            cx_list_printf(&accesses->outputs, "%d=%s",
                           inotify_add_watch(events, output, IN_ACCESS), output);
    }
    for (size_t i = 0; i < accesses->inputs.count; i++) {
        struct note *input = &accesses->inputs.items[i];
        cx_list_printf(&input->fields, "watch=%d",
                       inotify_add_watch(events, note_text(input, "file"), IN_ACCESS | CHANGES));
    }
    cx_list_free(&fields);
}

/* The youngest one that is neither a shell nor left in the background; or NULL. */
static struct reader *find_command(const struct readers *readers)
{
    for (size_t i = readers->running_count; i > 0; i--)
        if (!readers->running[i - 1].encloses && !readers->running[i - 1].is_overtaken)
            return &readers->running[i - 1];
    return NULL;
}

/* As `cat FILE` does, into the job's log. */
static bool only_shows(const struct reader *command)
{
    static const char *const tools[] = {"cat", "head", "wc", "md5sum", "sha256sum", NULL};
    const char *name = cx_path_name(command->words.items[0]);
    return command->prints_to_log &&
           (program_named(name)->kind == KIND_CHORE || word_is_one_of(name, tools));
}

static void take_change(const struct accesses *accesses, const char *file, struct reader *command)
{
    struct cx_buffer words = {0};
    if (!command || run_stage(&command->words) ||
        !first_pass_has(&accesses->first_pass, command->hash))
        return;
    if (command->interest == INTEREST_UNASKED)
        interest_judge(accesses->rerun, command);
    bool knows_of_rerun = command->knows_resume && accesses->rerun->resume_path;
    if (!await_has(accesses->rerun, CX_WATCH_READ, file)) {
        if (!knows_of_rerun)
            second_answers_note_file(accesses->rerun, command, file);
        return;
    }
    run_put(&words, &command->words);
    if (interest_has_name(command, cx_path_name(file)))
        await_note(accesses->rerun, CX_WATCH_SPELT, file);
    if (!knows_of_rerun || program_named(cx_path_name(command->words.items[0]))->script)
        await_note_editor(accesses->rerun, file, cx_buffer_text(&words));
    cx_buffer_free(&words);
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
        if (!at->encloses && interest_has_name(at, name))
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
    const char *name = cx_path_name(command->words.items[0]);
    const struct program *program = program_named(name);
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

/* Returns whether a later command may still read it too early. */
static bool take_reading_of_product(const struct accesses *accesses, const char *file,
                                    const struct reader *command)
{
    const struct rerun *rerun = accesses->rerun;
    const struct program *program = program_named(cx_path_name(command->words.items[0]));
    int64_t written = rerun_written_at(file);
    /* What a command is given by name is lent to it, or else stops the job. */
    bool is_own = program->script || (program->kind == KIND_PROGRAM && !program->moves_files);
    if (is_own && !run_stage(&command->words) && written < rerun->journal.until)
        second_answers_take_reading(rerun, command, file, written);
    return rerun_is_repeating(rerun);
}

static bool has_come_to_work(const struct rerun *rerun)
{
    char stages[PATH_MAX];
    cx_path(stages, "%s/" CX_STAGES, rerun->attempt_dir);
    return cx_file_exists(stages) ||
           cx_carried_exists(rerun->dir, CX_CARRIED_JOB, CX_JOB_CAUGHT_UP);
}

void accesses_take(struct accesses *accesses, int watch, uint32_t mask, struct readers *readers)
{
    char number[16];
    struct reader *command = find_command(readers);
    bool is_used = mask & IN_ACCESS && !(command && only_shows(command));
    snprintf(number, sizeof number, "%d", watch);
    const char *product = cx_fields_get(&accesses->products, number);
    if (product && is_used && command && !take_reading_of_product(accesses, product, command))
        product = NULL;
    for (size_t i = 0; i < accesses->inputs.count; i++) {
        struct note *input = &accesses->inputs.items[i];
        if (!note_is(input, "watch", number))
            continue;
        if (is_used && !note_has(input, "read")) {
            await_note(accesses->rerun, CX_WATCH_READ, note_text(input, "file"));
            cx_list_add(&input->fields, "read=1");
        }
        if (mask & CHANGES)
            take_change(accesses, note_text(input, "file"), command);
        if (mask & CHANGES)
            inotify_rm_watch(accesses->events, watch);
        return;
    }
    const char *output = cx_fields_get(&accesses->outputs, number);
    bool is_save = cx_list_has(&accesses->save_watches, number);
    if (!is_used || !command ||
        (!output && !is_save && !cx_fields_get(&accesses->products, number)))
        return;
    if (is_save)
        await_note(accesses->rerun, CX_WATCH_READ, CX_JOB_SAVES);
    if (output && !has_come_to_work(accesses->rerun))
        take_reading_of_output(accesses, output, readers, command);
    else if (!product)
        inotify_rm_watch(accesses->events, watch);
}
