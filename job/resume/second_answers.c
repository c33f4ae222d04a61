/* A command that runs again cannot give its first answer if it draws random numbers, or if it reads
 * what later work has written since. The interrupted work rests on that answer, so the files that
 * the command writes get their earlier contents back. node/watch.h has its names in awaited/. */
#include "resume/inputs.h"

#include "format/lent.h"
#include "format/marks.h"
#include "node/made.h"
#include "node/say.h"
#include "watch/watch.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ALL "" /* in place of a command: the files that have been put back so far */

static void add_file(const struct rerun *rerun, const char *command, const char *file)
{
    struct cx_buffer line = {0};
    cx_fields_put(&line, "file", file);
    await_append(rerun, CX_WATCH_WRITTEN, command, &line);
    cx_buffer_free(&line);
}

static int count_first_runs(const struct rerun *rerun, int64_t hash)
{
    char field[PATH_MAX];
    struct cx_list fields = {0};
    int count = 0;
    first_pass_read(rerun, &fields);
    cx_path(field, "command=%lld", (long long)hash);
    for (size_t i = 0; i < fields.count; i++)
        count += strcmp(fields.items[i], field) == 0;
    cx_list_free(&fields);
    return count;
}

static bool draws(const struct rerun *rerun, const struct reader *command)
{
    static const char *const in_line[] = {"shuf ", "sort -R", "random", "rand(", NULL};
    static const char *const in_code[] = {"random", "shuffle", "sample(", "rand(",
                                          "rnorm(", "runif(",  NULL};
    struct cx_view line = rerun_line_of(rerun, &command->words);
    bool does = is_named(command->words.items[0], "shuf");
    for (const char *const *sign = in_line; *sign && !does; sign++)
        does = memmem(line.data, line.size, *sign, strlen(*sign));
    for (const char *const *sign = in_code; *sign && !does; sign++)
        does = interest_has_code(command, *sign);
    return does;
}

void second_answers_note_file(const struct rerun *rerun, const struct reader *command,
                              const char *file)
{
    char pid[PATH_MAX];
    int runs = rerun_is_repeating(rerun) ? count_first_runs(rerun, command->hash) : 0;
    if (runs == 0 || cx_is_named_as_log(file))
        return;
    cx_path(pid, "%lld", (long long)command->pid);
    add_file(rerun, pid, file);
    /* Only a stage tells the turns of a loop apart. */
    if ((runs == 1 || used_is_repeating(rerun)) && rerun_last_start(rerun) >= 0 &&
        !rerun_names_attempts(rerun) && !input_has_looked_at_save(rerun) && draws(rerun, command)) {
        await_note(rerun, CX_WATCH_ASTRAY, pid);
        await_end(rerun, (pid_t)command->pid);
    }
}

void second_answers_begin(const struct rerun *rerun, pid_t pid, const char *path,
                          const struct cx_list *words, const char *file)
{
    struct reader command = {.pid = pid,
                             .words = *words,
                             .path = (char *)path,
                             .cwd = (char *)".",
                             .hash = text_hash_command(words->items)};
    second_answers_note_file(rerun, &command, file);
}

static void object_to_reading(const struct rerun *rerun, const struct reader *command,
                              const char *file, const char *stage)
{
    struct cx_buffer words = {0};
    run_put(&words, &command->words);
    cx_object(rerun->attempt_dir,
              "`%.300s` has run again after stage %s, and has read %.500s, which later work has "
              "written since. Make that command a stage too, and retry with --fresh.",
              cx_buffer_text(&words), stage, file);
    cx_buffer_free(&words);
}

void second_answers_take_reading(const struct rerun *rerun, const struct reader *command,
                                 const char *file, int64_t written)
{
    char pid[PATH_MAX];
    struct cx_kept kept;
    struct cx_stretch stretch;
    cx_kept_name(&kept, rerun->dir, file);
    cx_path(pid, "%lld", (long long)command->pid);
    if (!used_read_stretch(rerun, &stretch) || stretch.end <= 0 || written <= stretch.end ||
        cx_is_lent(&kept) || await_has(rerun, CX_WATCH_ASTRAY, pid) ||
        count_first_runs(rerun, command->hash) == 0)
        return;
    await_note(rerun, CX_WATCH_ASTRAY, pid);
    await_end(rerun, (pid_t)command->pid);
    /* An appended line stays as it first was, but nothing takes back a variable. */
    struct cx_view line = rerun_line_of(rerun, &command->words);
    if (command->is_piped && !memmem(line.data, line.size, ">>", strlen(">>")))
        object_to_reading(rerun, command, file, stretch.stage);
}

/* Whether an earlier attempt last wrote it in the lines that the script is now in. */
static bool is_of_these_lines(const struct rerun *rerun, int64_t written)
{
    struct cx_stretch stretch;
    if (!used_read_stretch(rerun, &stretch))
        return written <= rerun_last_start(rerun) + CX_TICK_NS;
    return written >= stretch.finished && written <= stretch.end;
}

/* Returns whether it has. */
static bool put_back(const struct rerun *rerun, const char *file, bool is_again)
{
    struct cx_kept kept;
    struct cx_kept noted;
    struct note input = {0};
    int64_t written = -1;
    cx_kept_name(&kept, rerun->dir, file);
    memcpy(input.name, kept.key, sizeof kept.key);
    bool is_input = cx_carried_read(rerun->dir, CX_CARRIED_INPUT, kept.key, &input.fields) == 0;
    if (is_input)
        written = note_number(&input, "written");
    else if (cx_file_exists(kept.path))
        cx_kept_read(&noted, rerun->dir, kept.key, &written);
    /* Other jobs may append to it too. */
    bool is_appended = !is_again && is_input && input_has_only_grown(rerun, &input);
    bool is_due = !is_appended && written >= 0 && (is_again || is_of_these_lines(rerun, written)) &&
                  !rerun_stream(rerun, kept.key) && !cx_names_this_node(file) &&
                  original_print(file) !=
                      (is_input ? note_number(&input, "print") : original_print(kept.path));
    if (is_due && !(is_input ? original_put_back(rerun, &input) && !note_has(&input, "more")
                             : cx_kept_put_back(&kept) == 0))
        cx_object(rerun->attempt_dir,
                  "%.500s now has other contents than the job had gone on with, and its files were "
                  "too many or too large to keep. Make the command that writes it a stage, and "
                  "retry with --fresh.",
                  file);
    if (is_due && !is_input && cx_file_date(file, written) == 0)
        cx_kept_make(&kept, CX_KEEP_IF_SMALL);
    cx_list_free(&input.fields);
    return is_due;
}

void second_answers_end(const struct rerun *rerun, pid_t pid)
{
    char name[PATH_MAX];
    struct cx_list fields = {0};
    cx_path(name, "%d", (int)pid);
    if (await_has(rerun, CX_WATCH_ASTRAY, name))
        await_read(rerun, CX_WATCH_WRITTEN, name, &fields);
    for (size_t i = 0; i < fields.count; i++) {
        const char *file = cx_field_value(fields.items[i], "file");
        if (!file || !put_back(rerun, file, false))
            continue;
        cx_say("%s keeps the contents that it had when the job first came to this line.", file);
        add_file(rerun, ALL, file);
        await_name(rerun, cx_path_name(file));
        await_name(rerun, "stage");
    }
    cx_list_free(&fields);
}

static bool is_emptied_for_us(const char *file)
{
    char output[PATH_MAX];
    return cx_fd_file(STDOUT_FILENO, output) && strcmp(output, file) == 0;
}

void second_answers_settle(const struct rerun *rerun, bool is_last)
{
    struct cx_list fields = {0};
    await_read(rerun, CX_WATCH_WRITTEN, ALL, &fields);
    if (is_last)
        await_forget(rerun, CX_WATCH_WRITTEN, ALL);
    for (size_t i = 0; i < fields.count; i++) {
        const char *file = cx_field_value(fields.items[i], "file");
        /* The script may just have emptied it for a command that is about to write it anew. */
        if (file && cx_file_exists(file) && !is_emptied_for_us(file))
            put_back(rerun, file, true);
    }
    cx_list_free(&fields);
}
