/* An EXIT trap runs at each interruption, and once more at the end. So what it has appended, as
 * with `trap 'tail -n 1 out >>summary' EXIT`, is taken back. But a trap that hands on a file, which
 * is then gone or on another node, will not come to those rows again. */
#include "resume/answers.h"

#include "base/number.h"
#include "base/text.h"
#include "format/marks.h"
#include "format/workdir.h"

#include <stdlib.h>
#include <string.h>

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

static bool writes_to(const struct syntax *script, int index, const char *file, int depth)
{
    for (int i = index; i < script->nodes[index].end; i++) {
        const struct node *node = &script->nodes[i];
        int function = depth < MAX_CALL_DEPTH ? syntax_function(script, syntax_name(node)) : -1;
        for (size_t k = 0; k < node->written.count; k++)
            if (lines_may_name(node->written.items[k], file))
                return true;
        if (function >= 0 && writes_to(script, function, file, depth + 1))
            return true;
    }
    return false;
}

/* One of the script's own shell. */
static bool has_trap_for(const struct syntax *script, const char *file)
{
    for (int i = 0; i < script->count; i++) {
        const struct node *node = &script->nodes[i];
        if (syntax_trap_action(node) > 0 &&
            (cx_list_has(&node->words, "EXIT") || cx_list_has(&node->words, "0")) &&
            syntax_around(script, i, NODE_SUBSHELL) < 0 && writes_to(script, i, file, 0))
            return true;
    }
    return false;
}

/* When bash first opened the file in such a trap; or -1. */
static int64_t find_leaving(const struct traps *traps, const char *file)
{
    const struct cx_list *fields = &traps->first_pass;
    for (size_t i = 1; i < fields->count; i++) {
        const char *left = cx_field_value(fields->items[i], "leaves");
        int64_t when = left && strcmp(left, file) == 0
                           ? cx_number(cx_field_value(fields->items[i - 1], "leaving"), INT64_MAX)
                           : -1;
        if (when >= traps->since)
            return when;
    }
    return -1;
}

/* It is as a command found it, or lines that run again will append its rows anew. */
static bool will_be_there(const struct traps *traps, const struct naming *naming)
{
    struct cx_kept kept;
    cx_kept_name(&kept, traps->rerun->dir, naming->file);
    bool is_appended = cx_list_has(&traps->opened, naming->file);
    return (cx_path_is_below(naming->file, traps->top) || !strstr(naming->file, "/tmp")) &&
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
    for (struct naming naming = {0}; first_pass_next(&traps->first_pass, &naming);) {
        bool is_target = strcmp(naming.file, file) == 0;
        if (naming.when < traps->since)
            continue;
        *has_command |= naming.appends && is_target;
        if (naming.appends && is_target && goes == naming.when)
            return SOURCE_HANDED_ON;
        if (naming.appends || is_target || will_be_there(traps, &naming))
            continue;
        goes = naming.when;
        if (!is_put_away(traps, naming.file) && appends_was_opened(traps->rerun, file, naming.when))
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

static void take_back(const struct traps *traps, const char *file, size_t at, int64_t ended)
{
    const struct rerun *rerun = traps->rerun;
    bool has_command = false;
    enum source source = find_source(traps, file, &has_command);
    if (source == SOURCE_HANDED_ON)
        return;
    if (source == SOURCE_STAYS && !voided_is_shared(rerun, file, ended) &&
        (has_command || count_lines_from(file, at) <= SUMMARY_LINES))
        voided_take_rows(rerun, file, at, ended);
    else
        cx_object(
            rerun->attempt_dir,
            "An EXIT trap has appended to %.500s when the job was interrupted, and will do so "
            "again at its end. Take this job's rows out if they were a half-way result, and "
            "retry. Put that line at the script's end, not in a trap; or, if it is to note "
            "each attempt, name the file like run.log.",
            file);
}

/* When the last attempt's traps began to append to the file; or -1. Sets `since`. */
static int64_t find_start(struct traps *traps, const char *last, const char *file)
{
    char path[PATH_MAX];
    bool is_in_script = has_trap_for(&traps->rerun->script, file);
    traps->since = unended_find_closing(last);
    if (traps->since < INT64_MAX) {
        int64_t when = find_leaving(traps, file);
        const struct cx_buffer *text = &traps->rerun->text;
        bool is_bash =
            lines_say(cx_view_first_line((struct cx_view){text->data, text->size}), "bash");
        return when < 0 && is_in_script && !is_bash ? traps->since : when;
    }
    /* It has exited by itself. One that asks to be run again may mean each run to add a row. */
    cx_mark_path(path, last, CX_MARK_OWN_STOP);
    if (cx_file_exists(path))
        return -1;
    cx_path(path, "%s/" CX_START_NOTE, last);
    traps->since = rerun_written_at(path);
    traps->since = is_in_script ? find_leaving(traps, file) : -1;
    return traps->since;
}

void traps_take_back(const struct rerun *rerun, const char *last, int64_t ended)
{
    struct traps traps = {.rerun = rerun};
    if (!last[0] || !realpath(".", traps.top))
        return;
    first_pass_read(rerun, &traps.first_pass);
    first_pass_list_opened(rerun, &traps.opened);
    for (size_t i = 0; i < traps.opened.count; i++) {
        const char *file = traps.opened.items[i];
        int64_t when = find_start(&traps, last, file);
        size_t at = when < 0 ? SIZE_MAX : appends_find_opening(rerun, file, 0, when - 1);
        if (voided_has_rows(rerun, file, at))
            take_back(&traps, file, at, ended);
    }
    cx_list_free(&traps.opened);
    cx_list_free(&traps.first_pass);
}
