/* Lines that run again may take another way than at first, or find other contents in a file that
 * they name, since the job has changed its files in the meantime. */
#include "resume/answers.h"

#include "core/programs.h"
#include "format/lent.h"
#include "format/marks.h"
#include "watch/watch.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_heard(const struct rerun *rerun, const struct cx_list *words)
{
    return rerun_is_repeating(rerun) && !run_stage(words) && !rerun_names_attempts(rerun) &&
           !getenv("SLURM_STEP_ID");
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
    bool is_new = cx_fields_number(&fields, "staged") > lines.from &&
                  !is_left_unnoted(words->items) &&
                  first_pass_count(&fields, text_hash_command(words->items), lines.from,
                                   lines.to + CX_TICK_NS) == 0;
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

static bool sets_variable(const struct rerun *rerun, const struct cx_list *words)
{
    struct cx_view line = rerun_line_of(rerun, words);
    return fcntl(STDOUT_FILENO, F_GETPIPE_SZ) > 0 &&
           (lines_say(line, "=$(") || lines_say(line, "=\"$(") || lines_say(line, "=`"));
}

/* Whether what it prints to is to be written as it was the first time. */
static bool is_as_at_first(const struct rerun *rerun, const struct cx_list *words)
{
    return !(fcntl(STDOUT_FILENO, F_GETFL) & O_APPEND) &&
           !lines_say(rerun_line_of(rerun, words), "CLUSTRIX_RESUME");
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
    run_put(&command, words);
    if (is_misled && sets_variable(rerun, words))
        cx_object(rerun->attempt_dir,
                  "`%.300s` would read %.500s for the second time, which a later line has edited, "
                  "and so give the script another value. Put its first value in its place, take "
                  "the edit out, and retry with --script. In a new job, make both commands stages: "
                  "x=$(clustrix stage NAME -- COMMAND).",
                  cx_buffer_text(&command), file);
    else if (is_misled && cx_fd_file(STDOUT_FILENO, output) && is_as_at_first(rerun, words))
        second_answers_keep_printed(rerun, pid, words, output);
    cx_buffer_free(&command);
    cx_list_free(&fields);
}

/* A program of the user's is not run in its place, as those of seeds.c are. */
static bool draws_seed(const struct rerun *rerun, const struct cx_list *words)
{
    struct cx_view line = rerun_line_of(rerun, words);
    return program_named(cx_path_name(words->items[0]))->interprets &&
           sets_variable(rerun, words) && seeds_is_assignment(line) &&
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
    if (other_ways_is_new(rerun, words))
        first_answers_doubt(rerun);
    else if (draws_seed(rerun, words) && lines_carry_work(rerun))
        first_answers_go_astray(rerun, &lines, cx_buffer_text(&command));
    else if (!lines.stage[0] && lines.are_known && !input_has_looked_at_save(rerun))
        check_reading(rerun, pid, path, words);
    cx_buffer_free(&command);
}
