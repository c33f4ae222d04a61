/* The kernel does not say who has read or written a file, so it is put down to the commands that
 * are running. */
#include "resume/inputs.h"

#include "core/programs.h"

#include <stdio.h>
#include <sys/inotify.h>

enum {
    CHANGES = IN_MODIFY | IN_ATTRIB | IN_DELETE_SELF /* the others tell of a rename over it */
};

void accesses_begin(struct accesses *accesses, int events)
{
    struct cx_list fields = {0};
    accesses->events = events;
    if (accesses->inputs.count == 0)
        return;
    first_pass_read(accesses->rerun, &accesses->first_pass);
    cx_carried_read(accesses->rerun->dir, CX_CARRIED_JOB, CX_JOB_SAVES, &fields);
    for (size_t i = 0; i < fields.count; i++)
        if (cx_field_value(fields.items[i], "file"))
            cx_list_printf(
                &accesses->save_watches, "%d",
                inotify_add_watch(events, cx_field_value(fields.items[i], "file"), IN_ACCESS));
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
        !await_has(accesses->rerun, CX_WATCH_READ, file) ||
        !first_pass_has(&accesses->first_pass, command->hash))
        return;
    if (command->interest == INTEREST_UNASKED)
        interest_judge(accesses->rerun, command);
    run_put(&words, &command->words);
    if (interest_has_name(command, cx_path_name(file)))
        await_note(accesses->rerun, CX_WATCH_SPELT, file);
    if (!command->knows_resume || program_named(cx_path_name(command->words.items[0]))->script)
        await_note_editor(accesses->rerun, file, cx_buffer_text(&words));
    cx_buffer_free(&words);
}

void accesses_take(struct accesses *accesses, int watch, uint32_t mask, struct readers *readers)
{
    char number[16];
    struct reader *command = find_command(readers);
    bool is_used = mask & IN_ACCESS && !(command && only_shows(command));
    snprintf(number, sizeof number, "%d", watch);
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
    if (is_used && command && cx_list_has(&accesses->save_watches, number)) {
        await_note(accesses->rerun, CX_WATCH_READ, CX_JOB_SAVES);
        inotify_rm_watch(accesses->events, watch);
    }
}
