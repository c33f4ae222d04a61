/* A program that had finished, and runs again, may append once more to a file that it opens by
 * itself. Other jobs may append there too, so its rows are known only by having come before. */
#include "resume/answers.h"

#include "core/programs.h"
#include "format/lent.h"
#include "node/sieve.h"

#include <string.h>

/* As awk does with `print >>"rows"`. */
static bool appends_by_itself(const struct reader *command)
{
    for (size_t i = 1; i < command->words.count && command->interest == INTEREST_NONE; i++)
        if (strstr(command->words.items[i], ">>") && !command->encloses)
            return true;
    return false;
}

/* Whether the job had run the command, and had come to further work. */
static bool had_finished(const struct accesses *accesses, const struct reader *command)
{
    int64_t start = rerun_last_start(accesses->rerun);
    /* The note of a task does not tell one step from another. The interrupted one would have ended
     * the repeating. */
    bool is_earlier_step = command->interest == INTEREST_SAVED && grown_goes_unheard(command);
    return first_pass_count(&accesses->first_pass, command->hash, 0, start + CX_TICK_NS) > 0 &&
           (command->interest == INTEREST_POSSIBLE || command->interest == INTEREST_RESUMES ||
            is_earlier_step || appends_by_itself(command)) &&
           !command->drives && !unended_is_last(accesses->rerun, command->hash);
}

/* A script that is given a shared table may only be reading it. */
static bool may_append(const struct reader *command)
{
    return !launched_program(command)->interprets || appends_by_itself(command) ||
           interest_appends(command) || interest_has_code(command, "append");
}

/* A name that it may have built may also be that of a neighbour's running program. */
static bool may_write(const struct rerun *rerun, const struct reader *command,
                      const struct note *start, bool is_common)
{
    const char *file = note_text(start, "file");
    if (is_common && !may_append(command))
        return false;
    return rerun_is_named(&command->words, file) ||
           interest_has_name(command, cx_path_name(file)) ||
           ((!note_has(start, "shared") || !await_has(rerun, CX_WATCH_SHARED, "") || is_common) &&
            neighbours_leads_to(command, file));
}

bool grown_goes_unheard(const struct reader *command)
{
    if (run_starts_ranks(&command->words))
        return true;
    return !rerun_has_one_node() && !command->encloses &&
           (interest_has_code(command, "srun") || interest_has_code(command, "mpirun") ||
            interest_has_code(command, "mpiexec"));
}

void grown_note(const struct accesses *accesses, const struct reader *command, struct note *start,
                int64_t before)
{
    char pid[PATH_MAX];
    struct cx_kept kept;
    struct cx_buffer lines = {0};
    struct cx_buffer words = {0};
    const struct rerun *rerun = accesses->rerun;
    const char *file = note_text(start, "file");
    cx_kept_name(&kept, rerun->dir, file);
    if (note_number(start, "grower") == command->serial)
        return;
    cx_list_printf(&start->fields, "grower=%lld", (long long)command->serial);
    if (!had_finished(accesses, command) || rerun_names_attempts(rerun) || rerun_is_blind(rerun) ||
        input_is_bookkeeping(rerun, file) || rerun_is_save(rerun, file) || cx_is_lent(&kept) ||
        (await_has(rerun, CX_WATCH_SEEN, file) && !await_has(rerun, CX_WATCH_DIVERTED, file)))
        return;
    bool is_common = neighbours_may_share(rerun, command, file);
    if (!may_write(rerun, command, start, is_common))
        return;
    cx_path(pid, "%lld", (long long)command->pid);
    run_put(&words, &command->words);
    cx_fields_put(&lines, "command", cx_buffer_text(&words));
    cx_fields_put_number(&lines, "found", note_number(start, "found"));
    cx_fields_put_number(&lines, "tail", note_number(start, "tail"));
    cx_fields_put_number(&lines, "before", before);
    cx_fields_put(&lines, "shared", cx_fields_get(&start->fields, "shared"));
    cx_fields_put(&lines, "common", is_common ? "1" : NULL);
    cx_fields_put(&lines, "file", file);
    await_append(rerun, CX_WATCH_GROWN, pid, &lines);
    await_end(rerun, (pid_t)command->pid);
    cx_buffer_free(&words);
    cx_buffer_free(&lines);
}

/* The rows that are left are judged here, and are no second edit. */
static void forget_input(const struct rerun *rerun, const char *file)
{
    struct cx_kept kept;
    cx_kept_name(&kept, rerun->dir, file);
    original_forget(rerun, kept.key);
}

static void take_out(const struct rerun *rerun, const struct cx_list *note)
{
    char writer[PATH_MAX];
    struct cx_view bytes;
    struct cx_buffer new = {0};
    const char *file = cx_fields_get(note, "file");
    size_t found = (size_t)cx_fields_number(note, "found");
    cx_view_open(&bytes, file);
    size_t size = bytes.size;
    struct cx_view earlier = cx_view_part(bytes, 0, found);
    bool has_grown = found > 0 && size > found && bytes.data[size - 1] == '\n' &&
                     (int64_t)size != cx_fields_number(note, "before") &&
                     cx_fingerprint_tail(earlier) == cx_fields_number(note, "tail");
    /* Ranks and workers append in any order. */
    bool is_sure = has_grown && cx_sieve_all(earlier, cx_view_from(bytes, found), true, &new);
    cx_view_close(&bytes);
    bool has_repeated = has_grown && found + new.size < size;
    cx_path(writer, "`%.300s`", cx_fields_get(note, "command"));
    if (has_repeated)
        forget_input(rerun, file);
    if (has_repeated &&
        (cx_fields_get(note, "common") || !repeats_replace_end(rerun, file, size, found, &new)))
        repeats_object_to_shared(rerun, writer, file);
    else if (has_grown && new.size > 0 &&
             !(has_repeated && is_sure && cx_fields_get(note, "shared")))
        input_object_to_appending(rerun, cx_fields_get(note, "command"), file);
    cx_buffer_free(&new);
}

void grown_forget(const struct rerun *rerun, pid_t pid)
{
    char name[PATH_MAX];
    cx_path(name, "%d", (int)pid);
    await_forget(rerun, CX_WATCH_GROWN, name);
}

void grown_end(const struct rerun *rerun, pid_t pid)
{
    char name[PATH_MAX];
    struct cx_list fields = {0};
    cx_path(name, "%d", (int)pid);
    if (rerun_is_repeating(rerun))
        await_read(rerun, CX_WATCH_GROWN, name, &fields);
    for (size_t i = 0, from = 0; i < fields.count; i++) {
        if (!cx_field_value(fields.items[i], "file"))
            continue;
        take_out(rerun, &(struct cx_list){.items = fields.items + from, .count = i + 1 - from});
        from = i + 1;
    }
    cx_list_free(&fields);
}
