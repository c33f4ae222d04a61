/* Lines that run again may take another way than at first, or find other contents in a file that
 * they name, since the job has changed its files in the meantime. */
#include "resume/answers.h"

#include "core/programs.h"
#include "core/shell/feedback.h"
#include "core/shell/locate.h"
#include "format/lent.h"
#include "format/marks.h"
#include "node/made.h"
#include "node/watch.h"
#include "watch/watch.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_heard(const struct rerun *rerun, const struct cx_list *words)
{
    return rerun_is_repeating(rerun) && !run_stage(words) && !rerun_names_attempts(rerun) &&
           !getenv(CX_TASK_VARIABLE);
}

bool other_ways_is_new(const struct rerun *rerun, const struct cx_list *words)
{
    struct lines lines;
    struct cx_list fields = {0};
    if (!is_heard(rerun, words) || !used_is_repeating(rerun) || amended_has_any(rerun))
        return false;
    lines_find(rerun, &lines);
    first_pass_read(rerun, &fields);
    /* Only a shell's first commands are noted. */
    bool is_new =
        cx_fields_number(&fields, "staged") > lines.from && !is_left_unnoted(words->items) &&
        first_pass_count_lines(&fields, text_hash_command(words->items), lines.from, lines.to) == 0;
    cx_list_free(&fields);
    return is_new;
}

/* A file that the command reads, and that a later line before the work has edited; or NULL. */
static const char *find_edited(const struct rerun *rerun, const struct cx_list *fields,
                               const struct cx_list *words)
{
    int64_t hash = text_hash_command(words->items);
    char input[PATH_MAX];
    cx_fd_file(STDIN_FILENO, input);
    for (struct naming naming = {0}; first_pass_next(fields, &naming);) {
        struct stat status;
        struct earlier earlier;
        if (naming.command != hash || naming.appends ||
            !(rerun_is_named(words, naming.file) || strcmp(input, naming.file) == 0) ||
            stat(naming.file, &status) < 0 || status.st_size == naming.size ||
            !earlier_find(rerun, naming.file, &earlier))
            continue;
        bool is_edited = earlier.input.fields.count > 0 && !note_has(&earlier.input, "counter") &&
                         cx_nanoseconds(status.st_mtim) == note_number(&earlier.input, "written") &&
                         earlier.written > naming.when - CX_TICK_NS;
        earlier_free(&earlier);
        if (is_edited)
            return naming.file;
    }
    return NULL;
}

/* Whether what it prints to is to be written as it was the first time. */
static bool is_as_at_first(const struct rerun *rerun, const struct cx_list *words)
{
    return !(fcntl(STDOUT_FILENO, F_GETFL) & O_APPEND) &&
           !lines_say(rerun_line_of(rerun, words), "CLUSTRIX_RESUME");
}

/* It would count the job's own work. */
static bool is_after_du(const struct rerun *rerun, const struct cx_list *words)
{
    const struct syntax *script = &rerun->script;
    int at = locate_command(script, &(struct wanted){.words = words});
    return at >= 0 && syntax_runs(script, script->nodes[at].parent, (const char *[]){"du", NULL});
}

static void check_reading(const struct rerun *rerun, pid_t pid, const char *path,
                          const struct cx_list *words)
{
    char output[PATH_MAX];
    struct cx_list fields = {0};
    struct cx_buffer command = {0};
    first_pass_read(rerun, &fields);
    const char *file = find_edited(rerun, &fields, words);
    bool is_misled = file && inputs_is_repeated(rerun, path, words);
    bool measures =
        is_after_du(rerun, words) && first_pass_has(&fields, text_hash_command(words->items));
    run_put(&command, words);
    if (is_misled && lines_set_variable(rerun, words))
        cx_object(rerun->attempt_dir,
                  "`%.300s` would read %.500s for the second time, which a later line has edited, "
                  "and so give the script another value. Put its first value in its place, take "
                  "the edit out, and retry with --script. In a new job, make both commands stages: "
                  "x=$(clustrix stage NAME -- COMMAND).",
                  cx_buffer_text(&command), file);
    else if ((is_misled || measures) && cx_fd_file(STDOUT_FILENO, output) &&
             is_as_at_first(rerun, words))
        second_answers_keep_printed(rerun, pid, words, output);
    cx_buffer_free(&command);
    cx_list_free(&fields);
}

static bool is_written_by_work(const struct rerun *rerun, const char *file)
{
    struct cx_kept kept;
    cx_kept_name(&kept, rerun->dir, file);
    bool may_be = !getenv("SLURM_ARRAY_TASK_ID") &&
                  rerun_written_at(file) > rerun_last_start(rerun) + CX_TICK_NS;
    return (may_be || rerun_stream(rerun, kept.key)) && !input_is_bookkeeping(rerun, file) &&
           !amended_has_file(rerun, file) && !cx_is_named_as_state(cx_path_name(file));
}

/* As `before=$(tail -n 1 out/losses)` is, for a report on what the job has gained. */
static void check_baseline(const struct rerun *rerun, const struct cx_list *words)
{
    struct cx_list fields = {0};
    struct cx_buffer command = {0};
    first_pass_read(rerun, &fields);
    run_put(&command, words);
    for (struct naming naming = {0}; first_pass_next(&fields, &naming);)
        if (naming.command == text_hash_command(words->items) && !naming.appends &&
            naming.written < rerun->journal.since && rerun_is_named(words, naming.file) &&
            is_written_by_work(rerun, naming.file) &&
            feedback_only_reports(&rerun->script, cx_path_name(naming.file)))
            cx_object(rerun->attempt_dir,
                      "`%.300s` had read %.500s as it was before the job, which has since written "
                      "it. Put its first value in its place, and retry with --script. In a new "
                      "job, make that command a stage: x=$(clustrix stage NAME -- COMMAND).",
                      cx_buffer_text(&command), naming.file);
    cx_buffer_free(&command);
    cx_list_free(&fields);
}

/* Whether a `for` loop runs stages, and takes its turns whatever value the command gives. */
static bool has_fixed_turns(const struct rerun *rerun, const struct cx_list *words)
{
    char name[PATH_MAX];
    struct cx_view line = rerun_line_of(rerun, words);
    const char *end = memchr(line.data, '=', line.size);
    const char *start = end;
    while (start && start > line.data && (isalnum((unsigned char)start[-1]) || start[-1] == '_'))
        start--;
    if (start == end)
        return false;
    cx_path(name, "%.*s", (int)(end - start), start);
    for (int i = 0; i < rerun->script.count; i++) {
        const struct node *node = &rerun->script.nodes[i];
        struct cx_view head =
            rerun_script_line(rerun, node->kind == NODE_LOOP ? node->first_line : 0);
        const char *body = memmem(head.data, head.size, "; do", strlen("; do"));
        head.size = body ? (size_t)(body - head.data) : head.size;
        const char *keyword = memmem(head.data, head.size, "for ", strlen("for "));
        if (keyword &&
            !lines_say(cx_view_from(head, (size_t)(keyword - head.data) + strlen("for ")), name) &&
            syntax_runs(&rerun->script, i, (const char *[]){"clustrix", NULL}))
            return true;
    }
    return false;
}

/* What a command was first given by this name in these lines, if that existed. */
static bool find_naming(const struct cx_list *fields, const struct lines *lines, int64_t hash,
                        const char *file, struct naming *naming)
{
    for (*naming = (struct naming){0}; first_pass_next(fields, naming);)
        if (naming->command == hash && lines_have(lines, naming->when) &&
            strcmp(naming->file, file) == 0)
            return true;
    return false;
}

/* A loop may carry a value from turn to turn in a file, as in `best=$(cat best || echo 99)`. */
static void check_carried_value(const struct rerun *rerun, const struct lines *lines,
                                const struct cx_list *words)
{
    char file[PATH_MAX];
    struct cx_list fields = {0};
    int64_t hash = text_hash_command(words->items);
    first_pass_read(rerun, &fields);
    bool was_run = first_pass_count_lines(&fields, hash, lines->from, lines->to) > 0;
    for (size_t i = 1; i < words->count && was_run; i++) {
        struct naming first;
        struct cx_kept kept;
        if (!realpath(cx_word_path(words->items[i]), file) || !lines_wrote(rerun, file))
            continue;
        cx_kept_name(&kept, rerun->dir, file);
        bool had_it = find_naming(&fields, lines, hash, file, &first);
        if (!had_it && lines->stage[0])
            cx_lend_absence(&kept, lines->to, rerun->journal.until);
        else if (!lines->stage[0] &&
                 earlier_first_written(&kept, rerun_written_at(file)) > lines->to &&
                 has_fixed_turns(rerun, words))
            cx_object(rerun->attempt_dir,
                      "The loop would start its turns again, but with the value that its later "
                      "turns have left in %.500s. Have the script write the first value there "
                      "before the loop, and retry with --script.",
                      file);
    }
    cx_list_free(&fields);
}

/* A program of the user's is not run in its place, as those of seeds.c are. */
static bool draws_seed(const struct rerun *rerun, const struct cx_list *words)
{
    struct cx_view line = rerun_line_of(rerun, words);
    return program_named(cx_path_name(words->items[0]))->interprets &&
           lines_set_variable(rerun, words) && seeds_is_assignment(line) &&
           (lines_say(line, "random") || lines_say(line, "time"));
}

void other_ways_begin(const struct rerun *rerun, pid_t pid, const char *path,
                      const struct cx_list *words)
{
    struct lines lines;
    struct cx_buffer command = {0};
    if (!is_heard(rerun, words))
        return;
    lines_find(rerun, &lines);
    run_put(&command, words);
    if (lines.are_known && !lines.were_cut && fcntl(STDOUT_FILENO, F_GETPIPE_SZ) > 0)
        check_carried_value(rerun, &lines, words);
    if (lines_lead_to_work(rerun) && lines_set_variable(rerun, words))
        check_baseline(rerun, words);
    if (other_ways_is_new(rerun, words))
        first_answers_doubt(rerun);
    else if (draws_seed(rerun, words) && lines_carry_work(rerun))
        first_answers_go_astray(rerun, &lines, cx_buffer_text(&command));
    else if (!lines.stage[0] && lines.are_known && !input_has_looked_at_save(rerun))
        check_reading(rerun, pid, path, words);
    cx_buffer_free(&command);
}
