/* An EXIT trap runs at each interruption, and once more at the end. So what it has appended, as
 * with `trap 'tail -n 1 out >>summary' EXIT`, is taken back. But a trap that hands on a file, which
 * is then gone or on another node, will not come to those rows again. */
#include "resume/answers.h"

#include "base/number.h"
#include "base/text.h"
#include "format/marks.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    MAX_CALL_DEPTH = 3,
    SUMMARY_LINES = 20, /* more than these from echo may be a file that the shell has read itself */
};

/* The last attempt's traps, which have begun after `since`. */
struct traps {
    const struct rerun *rerun;
    char top[PATH_MAX];
    struct cx_list first_pass;
    struct cx_list opened;
    int64_t since;
};

static bool writes_to(const struct syntax *script, int index, const char *file, bool by_program,
                      int depth)
{
    for (int i = index; i < script->nodes[index].end; i++) {
        const struct node *node = &script->nodes[i];
        bool is_builtin =
            word_is_one_of(syntax_name(node), (const char *[]){"echo", "printf", NULL});
        int function = depth < MAX_CALL_DEPTH ? syntax_function(script, syntax_name(node)) : -1;
        for (size_t k = 0; k < node->written.count && !(by_program && is_builtin); k++)
            if (lines_may_name(node->written.items[k], file))
                return true;
        if (function >= 0 && writes_to(script, function, file, by_program, depth + 1))
            return true;
    }
    return false;
}

/* One of the script's own shell. */
static bool is_exit_trap(const struct syntax *script, int index)
{
    const struct node *node = &script->nodes[index];
    return syntax_trap_action(node) > 0 &&
           (cx_list_has(&node->words, "EXIT") || cx_list_has(&node->words, "0")) &&
           syntax_around(script, index, NODE_SUBSHELL) < 0;
}

static bool has_trap_for(const struct syntax *script, const char *file, bool by_program)
{
    for (int i = 0; i < script->count; i++)
        if (is_exit_trap(script, i) && writes_to(script, i, file, by_program, 0))
            return true;
    return false;
}

/* Only bash always tells when it runs a trap. In another shell, all after the closing is one's. */
static bool has_untold_trap(const struct rerun *rerun)
{
    struct cx_view text = {cx_buffer_text(&rerun->text), rerun->text.size};
    bool has = false;
    for (int i = 0; i < rerun->script.count && !has; i++)
        has = is_exit_trap(&rerun->script, i);
    return has && !lines_say(cx_view_first_line(text), "bash");
}

struct leaving {
    int64_t when;
    size_t from;
    const char *file; /* NULL for the start of a trap */
};

static bool next_leaving(const struct cx_list *fields, size_t *at, struct leaving *leaving)
{
    while (*at < fields->count && !cx_field_value(fields->items[*at], "leaving"))
        ++*at;
    if (*at == fields->count)
        return false;
    char **line = fields->items + (*at)++;
    *leaving = (struct leaving){.when = cx_number(cx_field_value(line[0], "leaving"), INT64_MAX)};
    if (*at + 1 < fields->count && cx_field_value(line[1], "from")) {
        leaving->from = (size_t)cx_number(cx_field_value(line[1], "from"), INT64_MAX);
        leaving->file = cx_field_value(line[2], "leaves");
    }
    return true;
}

/* The first since then; with a `when` of -1 if there is none. */
static struct leaving find_leaving(const struct cx_list *fields, const char *file, int64_t since)
{
    struct leaving leaving;
    for (size_t at = 0; next_leaving(fields, &at, &leaving);)
        if (leaving.when >= since && (!file || (leaving.file && strcmp(leaving.file, file) == 0)))
            return leaving;
    return (struct leaving){-1, SIZE_MAX, NULL};
}

int64_t traps_find_first(const struct rerun *rerun, const char *last)
{
    struct cx_list fields = {0};
    int64_t closed = last[0] ? unended_find_closing(last) : INT64_MAX;
    if (closed == INT64_MAX || has_untold_trap(rerun))
        return closed;
    first_pass_read(rerun, &fields);
    int64_t when = find_leaving(&fields, NULL, closed).when;
    cx_list_free(&fields);
    return when < 0 ? INT64_MAX : when;
}

/* It is as a command found it, or a stage or lines that run again will write its rows anew. */
static bool will_be_there(const struct traps *traps, const struct naming *naming)
{
    struct cx_kept kept;
    cx_kept_name(&kept, traps->rerun->dir, naming->file);
    bool is_appended = cx_list_has(&traps->opened, naming->file);
    if (beside_is_stages_output(traps->rerun, naming->file))
        return true;
    return (cx_path_is_below(naming->file, traps->top) || !cx_is_scratch(naming->file)) &&
           (rerun_written_at(naming->file) == naming->written ||
            (is_appended && !rerun_stream(traps->rerun, kept.key) &&
             rerun_has_stages_ahead(traps->rerun)));
}

static bool is_put_away(const struct traps *traps, const char *file)
{
    char field[PATH_MAX];
    return cx_path(field, "source=%s", file) >= 0 && cx_list_has(&traps->first_pass, field);
}

enum source {
    SOURCE_STAYS,
    SOURCE_HANDED_ON, /* a command has printed a file that goes straight to this one */
    SOURCE_IN_DOUBT,  /* such a file was read, and may have gone there through a pipe or $(...) */
};

static enum source find_source(const struct traps *traps, const char *file, bool *has_command)
{
    enum source source = SOURCE_STAYS;
    int64_t goes = -1; /* when a command began whose file does */
    int64_t comes_again = -1;
    bool is_opened = appends_was_opened(traps->rerun, file, traps->since - CX_TICK_NS);
    for (struct naming naming = {0}; first_pass_next(&traps->first_pass, &naming);) {
        bool is_target = strcmp(naming.file, file) == 0;
        if (naming.when < traps->since)
            continue;
        *has_command |= naming.appends && is_target;
        if (naming.appends && is_target && goes == naming.when)
            return comes_again == naming.when ? SOURCE_IN_DOUBT : SOURCE_HANDED_ON;
        if (beside_is_stages_output(traps->rerun, naming.file) && !naming.appends)
            comes_again = naming.when;
        if (naming.appends || is_target || will_be_there(traps, &naming))
            continue;
        goes = naming.when;
        if (!is_put_away(traps, naming.file) &&
            (!is_opened || appends_was_opened(traps->rerun, file, naming.when)))
            source = SOURCE_IN_DOUBT;
    }
    return source;
}

static size_t count_lines_from(const char *file, size_t at)
{
    struct cx_view bytes;
    cx_view_open(&bytes, file);
    size_t count = cx_view_count_lines(cx_view_from(bytes, at));
    cx_view_close(&bytes);
    return count;
}

/* What the shepherd has kept of an interrupted program's file has those rows too. */
static void cut(const struct traps *traps, const char *file, size_t at)
{
    const struct rerun *rerun = traps->rerun;
    struct cx_kept kept;
    cx_kept_name(&kept, rerun->dir, file);
    bool is_kept_as_it_is = original_print(kept.path) == original_print(file);
    voided_cut_rows(rerun, &kept, at);
    if (rerun_size_of(file) == 0 && rerun_made_at(file) >= traps->since - CX_TICK_NS)
        unlink(file);
    if (is_kept_as_it_is) {
        cx_kept_drop(&kept);
        cx_kept_make(&kept, CX_KEEP_IF_SMALL);
    }
}

static void take_back(const struct traps *traps, const char *file, size_t at, int64_t ended)
{
    const struct rerun *rerun = traps->rerun;
    bool has_command = false;
    enum source source = find_source(traps, file, &has_command);
    /* Only in bash are a trap's commands sure to have been noted. */
    bool may_be_unnoted = !has_command &&
                          find_leaving(&traps->first_pass, file, traps->since).when < 0 &&
                          has_trap_for(&rerun->script, file, true);
    if (source == SOURCE_HANDED_ON)
        return;
    if (source == SOURCE_STAYS && !may_be_unnoted && !voided_is_shared(rerun, file, ended) &&
        (has_command || count_lines_from(file, at) <= SUMMARY_LINES))
        cut(traps, file, at);
    else
        cx_object(
            rerun->attempt_dir,
            "An EXIT trap has appended to %.500s when the job was interrupted, and will do so "
            "again at its end. Take this job's rows out if they were a half-way result, and "
            "retry. Put that line at the script's end, not in a trap; or, if it is to note "
            "each attempt, name the file like run.log.",
            file);
}

/* A script of its own that a trap has started. */
static size_t find_by_inner_script(const struct traps *traps, const char *file)
{
    struct launch launch = {0};
    int64_t trapped = has_untold_trap(traps->rerun)
                          ? traps->since
                          : find_leaving(&traps->first_pass, NULL, traps->since).when;
    size_t from = SIZE_MAX;
    for (size_t at = 0; trapped >= 0 && first_pass_next_launch(&traps->first_pass, &at, &launch);) {
        int64_t began = cx_fields_number(&launch.fields, "began");
        if (began >= trapped && from == SIZE_MAX)
            from = appends_find_opening(traps->rerun, file, 0, began);
    }
    return from;
}

/* Where the rows of the last attempt's traps start; or SIZE_MAX. Sets `since`. */
static size_t find_rows(struct traps *traps, const char *last, const char *file)
{
    char path[PATH_MAX];
    const struct rerun *rerun = traps->rerun;
    bool is_in_script = has_trap_for(&rerun->script, file, false);
    traps->since = unended_find_closing(last);
    if (traps->since < INT64_MAX) {
        size_t from = find_leaving(&traps->first_pass, file, traps->since).from;
        if (is_in_script && has_untold_trap(rerun))
            return MIN(from, appends_find_opening(rerun, file, 0, traps->since));
        size_t inner = find_by_inner_script(traps, file);
        return MIN(from, inner);
    }
    /* It has exited by itself. One that asks to be run again may mean each run to add a row. */
    cx_mark_path(path, last, CX_MARK_OWN_STOP);
    if (cx_file_exists(path) || !is_in_script)
        return SIZE_MAX;
    struct leaving leaving = find_leaving(&traps->first_pass, file, unended_find_start(last));
    traps->since = leaving.when;
    return leaving.from;
}

void traps_take_back(const struct rerun *rerun, const char *last, int64_t ended)
{
    struct traps traps = {.rerun = rerun};
    struct cx_list files = {0};
    if (!last[0] || !realpath(".", traps.top))
        return;
    first_pass_read(rerun, &traps.first_pass);
    first_pass_list_opened(rerun, &traps.opened);
    first_pass_list_opened(rerun, &files);
    struct leaving leaving;
    for (size_t at = 0; next_leaving(&traps.first_pass, &at, &leaving);)
        if (leaving.file && !cx_list_has(&files, leaving.file))
            cx_list_add(&files, leaving.file);
    for (size_t i = 0; i < files.count; i++) {
        size_t at = find_rows(&traps, last, files.items[i]);
        if (voided_has_rows(rerun, files.items[i], at))
            take_back(&traps, files.items[i], at, ended);
    }
    cx_list_free(&files);
    cx_list_free(&traps.opened);
    cx_list_free(&traps.first_pass);
}
