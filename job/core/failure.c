#include "core/failure.h"

#include "base/file.h"
#include "base/number.h"
#include "base/text.h"
#include "core/programs.h"
#include "core/real_work.h"
#include "core/shell/locate.h"
#include "core/shell/status.h"
#include "format/ending.h"
#include "format/fields.h"
#include "node/watch.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

enum {
    MAX_EXITS = 1000,
    TIMED_OUT = 124, /* timeout's status */
    PYTHON_FLUSH_FAILED = 120,
};

/* What is known as a failure is followed outward. */
struct search {
    script_reader *read;
    struct trail trail;
    bool may_be_killed; /* the script has a command that sends KILL, or cancels a step */
    bool is_lost;       /* a script could not be read, so nothing can be said against it */
    bool is_last_try;
    struct failure *failure;
};

static int count_lines(const char *text)
{
    int lines = 1;
    for (; (text = strchr(text, '\n')); text++)
        lines++;
    return lines;
}

static void note_place(struct failure *failure, const char *source, int line)
{
    bool is_batch_script = strcmp(cx_path_name(source), CX_SPOOLED_SCRIPT) == 0;
    if (is_batch_script && failure->line == 0)
        failure->line = line;
    if (failure->line == 0 && !failure->inner[0] && source[0] && line > 0)
        snprintf(failure->inner, sizeof failure->inner, "line %d of %.150s", line, source);
}

static bool sends_kill(const struct syntax *syntax)
{
    static const char *const killers[] = {"pkill", "killall", "kill", "xargs", NULL};
    for (int i = 0; i < syntax->count; i++) {
        const struct node *node = &syntax->nodes[i];
        if (strcmp(syntax_name(node), "scancel") == 0)
            return true;
        for (size_t k = 1; word_is_one_of(syntax_name(node), killers) && k < node->words.count; k++)
            if (strcmp(node->words.items[k], "-9") == 0 || strstr(node->words.items[k], "KILL"))
                return true;
    }
    return false;
}

/* Follows a failure through one file. `wanted` starts as what ran, and is left as what to look for
 * in the frame above. With `alone` there is no such frame, so the calls are looked for here.
 * Returns whether the command was found. */
static bool follow_in_text(struct search *search, const char *source, const char *text, int lines,
                           struct wanted *wanted, bool alone)
{
    struct syntax syntax;
    bool is_found = false;
    syntax_parse(&syntax, text);
    syntax.own_lines = lines;
    search->may_be_killed |= sends_kill(&syntax);
    for (int depth = 0; depth < CX_WATCH_FRAMES && !search->trail.handled; depth++) {
        int command = locate_command(&syntax, wanted);
        if (command < 0) {
            note_place(search->failure, source, wanted->line);
            break;
        }
        is_found = true;
        if (syntax.nodes[command].first_line <= lines)
            note_place(search->failure, source, syntax.nodes[command].first_line);
        int function = status_follow(&syntax, command, &search->trail);
        bool has_run_out = depth == 0 && search->is_last_try && !search->trail.allowed;
        if (has_run_out && search->trail.handled && status_retrier(&syntax, command) >= 0) {
            function = status_retrier(&syntax, command);
            search->trail = (struct trail){.carried = true};
        }
        search->is_last_try = false;
        if (function < 0 || !alone)
            break;
        wanted->function = syntax.nodes[function].words.items[0];
        wanted->line = 0;
        search->trail.handled |= is_chore(wanted->function);
    }
    wanted->function = NULL;
    syntax_free(&syntax);
    return is_found;
}

/* What a shell has from its input or as an exported function stands in the script of its caller.
 * Returns whether the command was found there. */
static bool follow_in_caller(struct search *search, const struct level *caller,
                             struct wanted wanted)
{
    struct cx_buffer text = {0};
    bool is_found = false;
    wanted.line = 0;
    if (level_read_script(search->read, caller, &text) == 0) {
        int lines = count_lines(cx_buffer_text(&text));
        level_append_sourced(search->read, caller, &text);
        is_found = follow_in_text(search, level_source(caller), cx_buffer_text(&text), lines,
                                  &wanted, true);
    }
    cx_buffer_free(&text);
    return is_found;
}

/* Returns -1 if the frame's text could not be read. */
static int follow_in_frame(struct search *search, const struct level *level, int index)
{
    const struct frame *frame = &level->frames[index];
    const char *main_source = level_source(level);
    bool is_outermost = index + 1 >= level->frame_count;
    /* In `bash -c` and in a shell's input, a function's source is no file. */
    bool is_main = !frame->source || strcmp(frame->source, main_source) == 0 ||
                   (!main_source[0] && (is_outermost || strcmp(frame->source, "main") == 0));
    struct wanted wanted = {.words = &level->words, .line = frame->line, .run = level->run};
    if (index > 0)
        wanted.function =
            level->frames[index - 1].function ? level->frames[index - 1].function : "";

    struct cx_buffer text = {0};
    int result = is_main ? level_read_script(search->read, level, &text)
                         : search->read(level->cwd, frame->source, &text);
    int lines = count_lines(cx_buffer_text(&text));
    level_append_sourced(search->read, level, &text);
    if (!is_main) {
        cx_buffer_puts(&text, "\n");
        level_read_script(search->read, level, &text); /* it may test a variable that is set here */
    }
    /* What a login shell runs before the script is not the job's. */
    search->is_lost |= is_outermost && !is_main && level->frame_count < CX_WATCH_FRAMES;
    if (result == 0)
        follow_in_text(search, is_main ? main_source : frame->source, cx_buffer_text(&text), lines,
                       &wanted, is_outermost);
    cx_buffer_free(&text);
    return result;
}

static bool is_find(const struct cx_list *words)
{
    return words->count > 0 && cx_is_find(words->items[0]);
}

/* As in `-exec check {} ; -print` and `! -exec check {} ;`. */
static bool find_tests_command(const struct cx_list *words)
{
    for (size_t i = 1; i < words->count; i++) {
        const char *before = words->items[i - 1];
        bool is_negated = strcmp(before, "!") == 0 || strcmp(before, "-not") == 0;
        if (cx_starts_with(words->items[i], "-exec") ? is_negated : strcmp(before, ";") == 0)
            return true;
    }
    return false;
}

static bool is_in_chore(const struct level *level)
{
    for (int i = 0; i < level->frame_count; i++)
        if (is_chore(level->frames[i].function))
            return true;
    return level->words.count > 0 && is_chore(level->words.items[0]) && !is_find(&level->words);
}

/* Commands that a program has piped into a shell are nowhere to be read. They are taken for a plain
 * list, since such lists are. */
static void follow_unread(struct search *search, const struct level *level, bool has_caller)
{
    bool is_command = false;
    bool reads_input = !program_operand(&level->arguments, &is_command);
    struct wanted wanted = {.words = &level->words, .run = level->run, .is_input = reads_input};
    if (has_caller && follow_in_caller(search, level - 1, wanted))
        return;
    if (has_caller && reads_input)
        search->trail.carried = false;
    else
        search->is_lost = true;
}

/* A `return` above a command that has run only once belongs to a later call. */
static bool is_returned(const struct level *level, int index)
{
    return index < level->returned && level->returned < level->frame_count &&
           (level->run > 1 || level->return_line >= level->frames[level->returned - 1].line);
}

static void follow_in_level(struct search *search, const struct level *levels, int depth)
{
    const struct level *level = &levels[depth];
    struct trail *trail = &search->trail;
    trail->handled |=
        trail->gives_up || is_in_chore(level); /* no subshell was found to have left */
    trail->leaving = LEAVING_NONE;
    if (level->is_caller)
        trail->exits = 0;
    if (is_find(&level->arguments)) {
        trail->handled |= depth > 0 && find_tests_command(&levels[depth - 1].words);
        trail->carried = false;
        return;
    }
    for (int index = 0; !trail->handled && (index == 0 || index < level->frame_count); index++) {
        if (follow_in_frame(search, level, index) < 0) {
            follow_unread(search, level, depth > 0 && index == 0);
            return;
        }
        /* A function that tests a failure and then returns one has passed it on. */
        if (trail->handled && !trail->allowed && is_returned(level, index)) {
            *trail = (struct trail){.carried = true};
            index = level->returned - 1;
        }
    }
}

static void describe(struct failure *failure, const struct cx_list *words)
{
    struct cx_buffer text = {0};
    for (size_t i = 0; i < words->count; i++)
        cx_buffer_printf(&text, "%s%s", i > 0 ? " " : "", words->items[i]);
    snprintf(failure->command, sizeof failure->command, "%.150s%s", cx_buffer_text(&text),
             text.size > 150 ? "..." : "");
    cx_buffer_free(&text);
}

/* Whether it was ended on purpose, or is a monitor that nobody waits for. */
static bool is_no_loss(const struct search *search, const struct cx_list *report)
{
    const struct trail *trail = &search->trail;
    int status = search->failure->status;
    int signal = signal_of(status);
    bool was_asked_to_end = signal == SIGTERM || signal == SIGINT || signal == SIGHUP ||
                            (signal == SIGKILL && search->may_be_killed);
    bool is_monitor = trail->unawaited && (trail->repeats || status == W_EXITCODE(TIMED_OUT, 0));
    bool has_lost_reader = trail->cut_short && (status == W_EXITCODE(EXIT_FAILURE, 0) ||
                                                status == W_EXITCODE(PYTHON_FLUSH_FAILED, 0));
    return cx_fields_number(report, "killed") == 1 || (trail->background && was_asked_to_end) ||
           is_monitor || has_lost_reader;
}

static bool is_excused(const struct search *search, const struct cx_list *report)
{
    const struct trail *trail = &search->trail;
    /* The script's own exit status then says it all. */
    bool ends_script = trail->leaving == LEAVING_SHELL ||
                       (trail->carried && search->failure->status == W_EXITCODE(CX_EXIT_AGAIN, 0));
    /* Where nothing is known of a shell's parent, the status that it passes on is the parent's. */
    bool is_passed_on =
        trail->carried && search->failure->line == 0 && cx_fields_number(report, "unwatched") == 1;
    return trail->handled || search->is_lost || ends_script || is_passed_on ||
           is_no_loss(search, report);
}

bool failure_is_unhandled(const struct cx_list *report, script_reader *read,
                          struct failure *failure)
{
    int count = 0;
    struct level *levels = levels_read(report, &count);
    *failure =
        (struct failure){.status = (int)cx_number(cx_fields_get(report, "status"), INT32_MAX),
                         .pid = cx_fields_number(report, "pid")};
    struct search search = {
        .read = read,
        .trail = {.carried = true,
                  .exits = (int)cx_number(cx_fields_get(report, "exits"), MAX_EXITS)},
        .is_last_try = cx_fields_number(report, "last_try") == 1,
        .failure = failure};
    struct run run = {.status = failure->status,
                      .ms = cx_fields_number(report, "ms"),
                      .interpreter = cx_fields_get(report, "interpreter"),
                      .is_missing = cx_fields_number(report, "missing") == 1};
    for (size_t i = 0; i < report->count; i++)
        if (cx_field_value(report->items[i], "resumed"))
            cx_list_add(&run.resumed, cx_field_value(report->items[i], "resumed"));
    bool is_work = count > 0 && run.status > 0 && is_real_work(&levels[count - 1].words, &run);
    if (is_work)
        describe(failure, &levels[count - 1].words);
    for (int i = count - 1; is_work && i >= 0 && !search.trail.handled; i--)
        follow_in_level(&search, levels, i);
    levels_free(levels, count);
    cx_list_free(&run.resumed);
    return is_work && !is_excused(&search, report);
}
