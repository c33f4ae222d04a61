/* What the commands of an EXIT trap have done at an interruption, other than through the shell's
 * own >>, which traps.c takes back. */
#include "resume/answers.h"

#include "base/text.h"
#include "format/marks.h"
#include "node/say.h"
#include "watch/watch.h"

#include <stdio.h>
#include <string.h>

typedef void visitor(const struct rerun *rerun, const struct reader *command, int64_t began);

static void visit_commands(const struct rerun *rerun, const char *last, visitor *visit)
{
    struct cx_list fields = {0};
    struct launch launch = {0};
    int64_t since = traps_find_first(rerun, last);
    if (since < INT64_MAX)
        first_pass_read(rerun, &fields);
    for (size_t at = 0; first_pass_next_launch(&fields, &at, &launch);) {
        int64_t began = cx_fields_number(&launch.fields, "began");
        const char *dir = cx_fields_get(&launch.fields, "dir");
        if (began >= since && dir && launch.words.count > 0)
            visit(rerun,
                  &(struct reader){.words = launch.words,
                                   .path = launch.words.items[0],
                                   .cwd = (char *)dir,
                                   .source = (char *)""},
                  began);
    }
    cx_list_free(&fields);
}

static bool spares_its_targets(const struct cx_list *words)
{
    bool does = cx_list_has(words, "--no-clobber") || cx_list_has(words, "--ignore-existing");
    bool is_cp_or_mv = is_named(words->items[0], "cp") || is_named(words->items[0], "mv");
    for (size_t i = 1; i < words->count && is_cp_or_mv; i++)
        does |=
            words->items[i][0] == '-' && words->items[i][1] != '-' && strchr(words->items[i], 'n');
    return does && (is_cp_or_mv || is_named(words->items[0], "rsync"));
}

static bool has_appended_to(const struct rerun *rerun, const struct reader *command, int64_t began,
                            const char *file)
{
    return file && rerun_written_at(file) >= began - CX_TICK_NS &&
           voided_has_rows(rerun, file, 0) &&
           !appends_was_opened(rerun, file, began - CX_TICK_NS) &&
           !beside_is_stages_output(rerun, file) &&
           (rerun_is_named(&command->words, file) ||
            interest_has_name(command, cx_path_name(file)));
}

static void check(const struct rerun *rerun, const struct reader *command, int64_t began)
{
    struct cx_list saves = {0};
    struct cx_buffer words = {0};
    run_put(&words, &command->words);
    if (spares_its_targets(&command->words))
        cx_object(
            rerun->attempt_dir,
            "An EXIT trap has run `%.500s` when the job was interrupted. It would not replace "
            "those half-way files at the end. Remove them, take that option out, and retry "
            "with --script.",
            cx_buffer_text(&words));
    if (interest_appends(command))
        cx_carried_read(rerun->dir, CX_CARRIED_JOB, CX_JOB_SAVES, &saves);
    for (size_t i = 0; i < saves.count; i++) {
        const char *file = cx_field_value(saves.items[i], "file");
        if (has_appended_to(rerun, command, began, file))
            cx_object(
                rerun->attempt_dir,
                "An EXIT trap has run `%.300s` when the job was interrupted, and that seems to "
                "have appended a half-way result to %.500s. Take it out, put that command at "
                "the script's end, and retry with --script.",
                cx_buffer_text(&words), file);
    }
    cx_buffer_free(&words);
    cx_list_free(&saves);
}

void trap_commands_check(const struct rerun *rerun, const char *last)
{
    visit_commands(rerun, last, check);
}

static void resolve(const struct reader *command, const char *word, char path[PATH_MAX])
{
    cx_path(path, "%s%s%s", word[0] == '/' ? "" : command->cwd, word[0] == '/' ? "" : "/", word);
}

/* As in `mv *.dat results/`. Later stages need the files of a finished one where it has left them.
 */
static void undo_move(const struct rerun *rerun, const struct reader *command)
{
    char target[PATH_MAX];
    char source[PATH_MAX];
    char moved[PATH_MAX];
    const struct cx_list *words = &command->words;
    if (!is_named(words->items[0], "mv"))
        return;
    resolve(command, words->items[words->count - 1], target);
    for (size_t i = 1; i + 1 < words->count; i++) {
        resolve(command, words->items[i], source);
        cx_path(moved, "%s/%s", target, cx_path_name(source));
        int64_t written = rerun_written_at(moved);
        if (words->items[i][0] != '-' && !cx_is_scratch(source) && is_missing(source) &&
            written >= 0 && rerun_is_of_finished_stage(rerun, written) &&
            rename(moved, source) == 0)
            cx_say("%s is back, which an EXIT trap had moved to %s.", source, target);
    }
}

/* As in `|| touch FAILED`. A script that names it once more may mean the next attempt to find it.
 */
static void undo_marker(const struct rerun *rerun, const struct reader *command, int64_t began)
{
    char path[PATH_MAX];
    for (size_t i = 1; i < command->words.count && is_named(command->words.items[0], "touch");
         i++) {
        const char *name = cx_path_name(command->words.items[i]);
        const char *first = strstr(cx_buffer_text(&rerun->text), name);
        resolve(command, command->words.items[i], path);
        if (name[0] && name[0] != '-' && !(first && strstr(first + 1, name)) &&
            !rerun_is_save(rerun, path) && rerun_size_of(path) == 0 &&
            rerun_made_at(path) >= began - CX_TICK_NS)
            voided_set_aside(rerun, path);
    }
}

static void undo(const struct rerun *rerun, const struct reader *command, int64_t began)
{
    undo_move(rerun, command);
    undo_marker(rerun, command, began);
}

void trap_commands_undo(const struct rerun *rerun, const char *last)
{
    visit_commands(rerun, last, undo);
}
