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
    MAX_LEVELS = 16,
    TIMED_OUT = 124, /* timeout's status */
    PYTHON_FLUSH_FAILED = 120,
};

struct frame {
    const char *source; /* NULL where the shell does not say */
    const char *function;
    int line;
};

/* One shell, and the command that it was running. */
struct level {
    const char *cwd;
    struct cx_list arguments;
    struct cx_list words;
    int run;
    struct frame frames[CX_WATCH_FRAMES];
    int frame_count;
};

/* What is known as a failure is followed outward. */
struct search {
    script_reader *read;
    struct trail trail;
    bool may_be_killed; /* the script has a command that sends KILL, or cancels a step */
    bool is_lost;       /* a script could not be read, so nothing can be said against it */
    struct failure *failure;
};

static int count_of(const char *text)
{
    int64_t number = cx_number(text, INT32_MAX);
    return number < 0 ? 0 : (int)number;
}

static void add_field(struct level *level, const char *field)
{
    struct frame *frame = &level->frames[level->frame_count > 0 ? level->frame_count - 1 : 0];
    if (cx_field_value(field, "argument"))
        cx_list_add(&level->arguments, cx_field_value(field, "argument"));
    else if (cx_field_value(field, "word"))
        cx_list_add(&level->words, cx_field_value(field, "word"));
    else if (cx_field_value(field, "run"))
        level->run = count_of(cx_field_value(field, "run"));
    else if (cx_field_value(field, "line") && level->frame_count < CX_WATCH_FRAMES)
        level->frames[level->frame_count++].line = count_of(cx_field_value(field, "line"));
    else if (cx_field_value(field, "source"))
        frame->source = cx_field_value(field, "source");
    else if (cx_field_value(field, "function"))
        frame->function = cx_field_value(field, "function");
}

static int read_levels(const struct cx_list *report, struct level *levels)
{
    int count = 0;
    for (size_t i = 0; i < report->count; i++) {
        const char *cwd = cx_field_value(report->items[i], "shell");
        if (cwd && count == MAX_LEVELS)
            break;
        if (cwd)
            levels[count++].cwd = cwd;
        else if (count > 0)
            add_field(&levels[count - 1], report->items[i]);
    }
    return count;
}

/* The shell's own options count as a `set` on the first line. */
static int read_main_text(const struct search *search, const struct level *level,
                          struct cx_buffer *text)
{
    bool is_command = false;
    const char *operand = program_operand(&level->arguments, &is_command);
    if (!operand)
        return -1;
    cx_buffer_puts(text, "set");
    for (size_t i = 1; i < level->arguments.count && level->arguments.items[i] != operand; i++)
        if (!cx_starts_with(level->arguments.items[i], "--"))
            cx_buffer_printf(text, " %s", level->arguments.items[i]);
    cx_buffer_puts(text, ";");
    if (!is_command)
        return search->read(level->cwd, operand, text);
    cx_buffer_puts(text, operand);
    return 0;
}

/* For their functions; and a shell that does not say which file it is in may be in any of them. */
static void append_sourced(const struct search *search, const struct level *level,
                           struct cx_buffer *text)
{
    struct syntax syntax;
    syntax_parse(&syntax, cx_buffer_text(text));
    for (int i = 0; i < syntax.count; i++) {
        const struct node *node = &syntax.nodes[i];
        if (!is_source_command(node) || node->words.count < 2)
            continue;
        cx_buffer_puts(text, "\n");
        search->read(level->cwd, node->words.items[1], text);
    }
    syntax_free(&syntax);
}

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

static const char *main_source_of(const struct level *level)
{
    bool is_command = false;
    const char *operand = program_operand(&level->arguments, &is_command);
    return operand && !is_command ? operand : "";
}

/* What a shell has from its input or as an exported function stands in the script of its caller.
 * Returns whether the command was found there. */
static bool follow_in_caller(struct search *search, const struct level *caller,
                             struct wanted wanted)
{
    struct cx_buffer text = {0};
    bool is_found = false;
    wanted.line = 0;
    if (read_main_text(search, caller, &text) == 0) {
        int lines = count_lines(cx_buffer_text(&text));
        append_sourced(search, caller, &text);
        is_found = follow_in_text(search, main_source_of(caller), cx_buffer_text(&text), lines,
                                  &wanted, true);
    }
    cx_buffer_free(&text);
    return is_found;
}

/* Returns -1 if the frame's text could not be read. */
static int follow_in_frame(struct search *search, const struct level *level, int index)
{
    const struct frame *frame = &level->frames[index];
    const char *main_source = main_source_of(level);
    bool is_outermost = index + 1 >= level->frame_count;
    /* In `bash -c`, a function's source is no file. */
    bool is_main = !frame->source || strcmp(frame->source, main_source) == 0 ||
                   (!main_source[0] && is_outermost);
    struct wanted wanted = {.words = &level->words, .line = frame->line, .run = level->run};
    if (index > 0)
        wanted.function =
            level->frames[index - 1].function ? level->frames[index - 1].function : "";

    struct cx_buffer text = {0};
    int result = is_main ? read_main_text(search, level, &text)
                         : search->read(level->cwd, frame->source, &text);
    int lines = count_lines(cx_buffer_text(&text));
    append_sourced(search, level, &text);
    if (!is_main) {
        cx_buffer_puts(&text, "\n");
        read_main_text(search, level, &text); /* it may test a variable that is set here */
    }
    /* What a login shell runs before the script is not the job's. */
    search->is_lost |= is_outermost && !is_main && level->frame_count < CX_WATCH_FRAMES;
    search->trail.handled |= is_chore(frame->function);
    if (result == 0)
        follow_in_text(search, is_main ? main_source : frame->source, cx_buffer_text(&text), lines,
                       &wanted, is_outermost);
    cx_buffer_free(&text);
    return result;
}

static void follow_in_level(struct search *search, const struct level *levels, int depth)
{
    const struct level *level = &levels[depth];
    struct wanted wanted = {.words = &level->words, .run = level->run};
    int index = 0;
    search->trail.leaving = LEAVING_NONE;
    search->trail.handled |= level->words.count > 0 && is_chore(level->words.items[0]);
    do {
        if (follow_in_frame(search, level, index) == 0)
            continue;
        bool is_found = depth > 0 && index == 0 && follow_in_caller(search, level - 1, wanted);
        search->is_lost |= !is_found;
        return;
    } while (++index < level->frame_count && !search->trail.handled);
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
    struct level *levels = calloc(MAX_LEVELS, sizeof *levels);
    int count = levels ? read_levels(report, levels) : 0;
    *failure = (struct failure){.status = count_of(cx_fields_get(report, "status")),
                                .pid = cx_fields_number(report, "pid")};
    struct search search = {.read = read, .trail.carried = true, .failure = failure};
    bool is_work =
        count > 0 && failure->status != 0 &&
        is_real_work(&levels[count - 1].words, failure->status, cx_fields_number(report, "ms"));
    if (is_work)
        describe(failure, &levels[count - 1].words);
    for (int i = count - 1; is_work && i >= 0 && !search.trail.handled; i--)
        follow_in_level(&search, levels, i);
    for (int i = 0; i < count; i++) {
        cx_list_free(&levels[i].arguments);
        cx_list_free(&levels[i].words);
    }
    free(levels);
    return is_work && !is_excused(&search, report);
}
