/* A command that runs again cannot give its first answer if it draws random numbers, or if it reads
 * what later work has written since. The interrupted work rests on that answer, so the files that
 * the command writes get their earlier contents back. node/watch.h has its names in awaited/.
 *
 * Where that cannot be done at once, as for a file that each turn of a loop writes anew, further
 * lines may pass the wrong answer on. From then on the attempt is astray, and first_answers.c puts
 * back every file that those lines write. */
#include "resume/answers.h"

#include "format/lent.h"
#include "format/marks.h"
#include "node/made.h"
#include "node/say.h"
#include "watch/watch.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ALL "" /* in place of a command: the files that have been put back so far */

static void add_field(const struct rerun *rerun, const char *command, const char *key,
                      const char *value)
{
    struct cx_buffer line = {0};
    cx_fields_put(&line, key, value);
    await_append(rerun, CX_WATCH_WRITTEN, command, &line);
    cx_buffer_free(&line);
}

/* How often the job first ran a command; with `lines`, in those. */
static int count_first_runs(const struct rerun *rerun, int64_t hash, const struct lines *lines)
{
    struct cx_list fields = {0};
    first_pass_read(rerun, &fields);
    int count = lines ? first_pass_count_lines(&fields, hash, lines->from, lines->to)
                      : first_pass_count(&fields, hash, 0, INT64_MAX);
    cx_list_free(&fields);
    return count;
}

static bool draws(const struct rerun *rerun, const struct reader *command)
{
    static const char *const in_line[] = {"shuf ", "sort -R", "random", "rand(", NULL};
    static const char *const in_code[] = {"random", "shuffle", "sample(", "rand(",
                                          "rnorm(", "runif(",  NULL};
    struct cx_view line = rerun_line_of(rerun, &command->words);
    bool does = is_named(launched_words(command).items[0], "shuf");
    for (const char *const *sign = in_line; *sign && !does; sign++)
        does = lines_say(line, *sign);
    for (const char *const *sign = in_code; *sign && !does; sign++)
        does = interest_has_code(command, *sign);
    return does;
}

static void note_astray(const struct rerun *rerun, const struct reader *command, const char *pid,
                        const struct lines *lines)
{
    struct cx_buffer words = {0};
    run_put(&words, &command->words);
    add_field(rerun, pid, "command", cx_buffer_text(&words));
    cx_buffer_free(&words);
    if (amended_has_command(rerun, command))
        add_field(rerun, pid, "amended", "1");
    /* Only a stage tells the turns of a loop apart. */
    if (count_first_runs(rerun, command->hash, lines) > 1)
        add_field(rerun, pid, "often", "1");
    await_note(rerun, CX_WATCH_ASTRAY, pid);
    await_end(rerun, (pid_t)command->pid);
}

void second_answers_note_file(const struct rerun *rerun, const struct reader *command,
                              const char *file)
{
    char pid[PATH_MAX];
    struct lines lines;
    if (!rerun_is_repeating(rerun) || cx_is_named_as_log(file) ||
        count_first_runs(rerun, command->hash, NULL) == 0)
        return;
    cx_path(pid, "%lld", (long long)command->pid);
    add_field(rerun, pid, "file", file);
    lines_find(rerun, &lines);
    if (lines.to >= 0 && !lines.were_cut && !await_has(rerun, CX_WATCH_ASTRAY, pid) &&
        !rerun_names_attempts(rerun) && !input_has_looked_at_save(rerun) && draws(rerun, command))
        note_astray(rerun, command, pid, &lines);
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

void second_answers_keep_printed(const struct rerun *rerun, pid_t pid, const struct cx_list *words,
                                 const char *file)
{
    char name[PATH_MAX];
    cx_path(name, "%d", (int)pid);
    add_field(rerun, name, "command", words->items[0]);
    add_field(rerun, name, "alone", file);
    await_note(rerun, CX_WATCH_ASTRAY, name);
    await_end(rerun, pid);
}

static void object_to_reading(const struct rerun *rerun, const struct reader *command,
                              const char *file, const char *stage)
{
    struct cx_buffer words = {0};
    run_put(&words, &command->words);
    cx_carried_object(rerun->dir, rerun->attempt_dir,
                      "`%.300s` has run again after stage %s, and has read %.500s, which later "
                      "work has written since. %s, and retry with --fresh.",
                      cx_buffer_text(&words), stage, file,
                      command->drives ? "Give each stage a file of its own"
                                      : "Make that command a stage too");
    cx_buffer_free(&words);
}

void second_answers_take_reading(const struct rerun *rerun, const struct reader *command,
                                 const char *file, int64_t written)
{
    char pid[PATH_MAX];
    struct cx_kept kept;
    struct lines lines;
    cx_kept_name(&kept, rerun->dir, file);
    cx_path(pid, "%lld", (long long)command->pid);
    lines_find(rerun, &lines);
    if (!lines.stage[0] || lines.were_cut || earlier_first_written(&kept, written) <= lines.to ||
        cx_is_lent(&kept) || await_has(rerun, CX_WATCH_MISLED, pid) ||
        count_first_runs(rerun, command->hash, NULL) == 0)
        return;
    /* It may be there to find out how far the work has come. */
    if (cx_is_named_as_log(file) || cx_is_named_as_state(cx_path_name(file))) {
        first_answers_doubt(rerun);
        return;
    }
    await_note(rerun, CX_WATCH_MISLED, pid);
    add_field(rerun, pid, "read", file);
    note_astray(rerun, command, pid, &lines);
    /* An appended line stays as it first was, but nothing takes back a variable. */
    if (command->drives ||
        (command->is_piped && !lines_say(rerun_line_of(rerun, &command->words), ">>")))
        object_to_reading(rerun, command, file, lines.stage);
}

/* Neither its first answer nor its new one would be right. */
static void object_to_amended(const struct rerun *rerun, const struct cx_list *run)
{
    const char *read = cx_fields_get(run, "read");
    const char *file = cx_fields_get(run, "file");
    cx_carried_object(
        rerun->dir, rerun->attempt_dir,
        "The retry has changed the code or the variables of `%.300s`, but %s %.400s%s%.400s. To "
        "start over, retry with --fresh. To keep what it first gave, take out its turns that have "
        "run, and retry with --script.",
        cx_fields_get(run, "command"),
        read ? "later work has since written" : "finished work rests on what it had drawn for",
        read ? read : file, read && file ? ", which it reads to make " : "",
        read && file ? file : "");
}

/* Returns whether the file has the command's first answer. */
static bool keep_first(const struct rerun *rerun, const struct lines *lines, const char *file,
                       bool may_put_back)
{
    struct earlier earlier;
    if (!earlier_find(rerun, file, &earlier))
        return false;
    bool is_ours = lines_have(lines, earlier.written);
    bool is_first = !earlier_differs(&earlier) && is_ours;
    if (!is_first && is_ours && may_put_back && !earlier_has_grown(rerun, &earlier)) {
        earlier_put_back(rerun, &earlier);
        first_answers_say(file);
        add_field(rerun, ALL, "file", file);
        await_name(rerun, cx_path_name(file));
        await_name(rerun, "stage");
        is_first = true;
    }
    earlier_free(&earlier);
    return is_first;
}

void second_answers_put_back(const struct rerun *rerun, const struct lines *lines,
                             const struct cx_list *words, const char *file)
{
    struct earlier earlier;
    if (keep_first(rerun, lines, file, true) || cx_is_named_as_log(file))
        return;
    /* What a later turn has left there is better than nothing, if this was one in the background.
     */
    if (earlier_find(rerun, file, &earlier))
        earlier_put_back(rerun, &earlier);
    earlier_free(&earlier);
    first_answers_go_astray(rerun, lines, words->items[0]);
}

/* Whether it is known to be what these lines first wrote. */
static bool is_unchanged(const struct rerun *rerun, const char *file)
{
    struct earlier earlier;
    bool is = earlier_find(rerun, file, &earlier) && !earlier_differs(&earlier);
    earlier_free(&earlier);
    return is;
}

static void judge(const struct rerun *rerun, const struct cx_list *run)
{
    struct lines lines;
    bool has_read = cx_fields_get(run, "read");
    bool is_amended = cx_fields_get(run, "amended");
    bool is_astray = has_read;
    bool differs = has_read;
    if (is_amended && !has_read && !lines_carry_work(rerun))
        return;
    lines_find(rerun, &lines);
    if (cx_fields_get(run, "alone")) {
        keep_first(rerun, &lines, cx_fields_get(run, "alone"), true);
        return;
    }
    for (size_t i = 0; i < run->count; i++) {
        const char *file = cx_field_value(run->items[i], "file");
        if (!file || cx_names_this_node(file))
            continue;
        differs |= !is_unchanged(rerun, file);
        is_astray |= !keep_first(rerun, &lines, file, !cx_fields_get(run, "often"));
    }
    if (is_astray)
        first_answers_go_astray(rerun, &lines, cx_fields_get(run, "command"));
    if (is_amended && differs)
        object_to_amended(rerun, run);
}

void second_answers_end(const struct rerun *rerun, pid_t pid)
{
    char name[PATH_MAX];
    struct cx_list run = {0};
    cx_path(name, "%d", (int)pid);
    if (await_has(rerun, CX_WATCH_ASTRAY, name))
        await_read(rerun, CX_WATCH_WRITTEN, name, &run);
    if (cx_fields_get(&run, "command"))
        judge(rerun, &run);
    cx_list_free(&run);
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
        struct earlier earlier;
        const char *file = cx_field_value(fields.items[i], "file");
        /* The script may just have emptied it for a command that is about to write it anew. */
        if (!file || !cx_file_exists(file) || is_emptied_for_us(file) ||
            !earlier_find(rerun, file, &earlier))
            continue;
        if (earlier_differs(&earlier) && !cx_names_this_node(file))
            earlier_put_back(rerun, &earlier);
        earlier_free(&earlier);
    }
    cx_list_free(&fields);
}
