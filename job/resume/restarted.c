/* A script with no stage and no save starts over, and appends its rows again. Those of its last
 * turn are not the start of what comes again if they went through sort or the like. */
#include "resume/answers.h"

#include "core/filters.h"
#include "core/shell/locate.h"
#include "format/marks.h"
#include "format/stage.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    PIPELINE_NS = 1000000000 /* within which the commands of one start */
};

static bool starts_over(const struct rerun *rerun, const struct cx_kept *kept)
{
    return !rerun->resume_path && !rerun_is_blind(rerun) && !rerun_stream(rerun, kept->key) &&
           !rerun_names_attempts(rerun) && !input_is_bookkeeping(rerun, kept->file);
}

static bool appends_summaries(const struct rerun *rerun)
{
    static const char form[] = "\\| *(sort|uniq|wc|tail|[gm]?awk|column)[^;#\n]*>>";
    regex_t pattern;
    if (regcomp(&pattern, form, REG_EXTENDED | REG_NOSUB) != 0)
        return false;
    bool does = regexec(&pattern, cx_buffer_text(&rerun->text), 0, NULL, 0) == 0;
    regfree(&pattern);
    return does;
}

/* Where the rows start of the command in which the last attempt ended; or SIZE_MAX. */
static size_t find_cut_turn(const struct rerun *rerun, const char *file)
{
    struct notes cut;
    struct cx_list fields = {0};
    struct naming last = {.size = -1};
    bool was_seen = false;
    first_pass_read(rerun, &fields);
    for (struct naming naming = {0}; first_pass_next(&fields, &naming);)
        if (naming.appends && strcmp(naming.file, file) == 0 && naming.when < rerun->journal.until)
            last = naming;
    int64_t latest = MAX(cx_fields_number(&fields, "when"), cx_fields_number(&fields, "staged"));
    cx_list_free(&fields);
    notes_read(&cut, rerun->dir, CX_CARRIED_CUT);
    for (size_t i = 0; i < cut.count; i++)
        was_seen |= note_is(&cut.items[i], "file", file);
    notes_free(&cut);
    bool is_cut = last.size >= 0 && (was_seen || latest <= rerun_written_at(file) + CX_TICK_NS) &&
                  appends_find_opening(rerun, file, (size_t)last.size + 1, 0) == SIZE_MAX;
    return is_cut ? (size_t)last.size : SIZE_MAX;
}

/* The same for an unfinished stage, which will print all again to the reader of its pipe. */
static size_t find_cut_stage(const struct rerun *rerun, const char *file)
{
    struct cx_list open = {0};
    struct cx_stage_note note = {0};
    size_t last = SIZE_MAX;
    cx_carried_list(rerun->dir, CX_CARRIED_OPEN, &open);
    if (open.count == 1)
        cx_stage_note_read(rerun->dir, open.items[0], &note);
    bool is_piped = open.count == 1 && note.way == CX_OUTPUT_COPIED && !note.file[0];
    for (size_t at = 0;
         is_piped &&
         (at = appends_find_opening(rerun, file, at, note.began - PIPELINE_NS)) != SIZE_MAX;
         at++)
        last = at;
    cx_stage_note_free(&note);
    cx_list_free(&open);
    return last;
}

/* Whether a line of the script appends a stage's output to that file, through such a reader. */
static bool takes_from_stage(const struct rerun *rerun, const char *file)
{
    for (const struct node *node = rerun->script.nodes;
         node < rerun->script.nodes + rerun->script.count; node++) {
        enum filter filter =
            node->kind == NODE_COMMAND ? filter_of_command(&node->words) : FILTER_NONE;
        if ((filter != FILTER_SUMMARY && filter != FILTER_COMPRESSOR) || node->written.count != 1 ||
            !syntax_runs(&rerun->script, node->parent, (const char *[]){"clustrix", NULL}))
            continue;
        if (lines_may_name(node->written.items[0], file))
            return true;
    }
    return false;
}

static bool has_appending_loop(const struct syntax *script, int pipeline)
{
    for (int i = pipeline + 1; pipeline >= 0 && i < script->nodes[pipeline].end; i++)
        if (script->nodes[i].written.count > 0 && syntax_around(script, i, NODE_LOOP) > pipeline)
            return true;
    return false;
}

void restarted_check_loop(const struct rerun *rerun, const struct cx_list *words)
{
    char stage[CX_OWNER_LIMIT + 1];
    char output[PATH_MAX];
    struct cx_list files = {0};
    const struct syntax *script = &rerun->script;
    int at = locate_command(script, &(struct wanted){.words = words});
    rerun_owner_of(words, stage);
    cx_carried_path(output, rerun->dir, CX_CARRIED_OUTPUT, stage);
    if (at >= 0 && has_appending_loop(script, script->nodes[at].parent) &&
        rerun_size_of(output) > 0)
        first_pass_list_opened(rerun, &files);
    for (size_t i = 0; i < files.count; i++) {
        const char *file = files.items[i];
        size_t from = appends_find_opening(rerun, file, 0, rerun_stage_began(rerun, stage));
        if (from < (size_t)rerun_size_of(file) && rerun_written_at(file) < rerun->journal.until &&
            !input_is_bookkeeping(rerun, file))
            cx_object(rerun->attempt_dir,
                      "Stage %s prints through a pipe to a loop that appends to %.500s, and would "
                      "give it its earlier rows again. Write that file with one > after the loop's "
                      "`done`, and "
                      "retry with --script.",
                      stage, file);
    }
    cx_list_free(&files);
}

void restarted_prepare(const struct rerun *rerun, const char *last, int64_t ended)
{
    struct cx_list files = {0};
    bool sums_up = appends_summaries(rerun) && !lines_carry_work(rerun);
    first_pass_list_opened(rerun, &files);
    for (size_t i = 0; i < files.count; i++) {
        struct cx_kept kept;
        cx_kept_name(&kept, rerun->dir, files.items[i]);
        if (takes_from_stage(rerun, kept.file) && !rerun_stream(rerun, kept.key))
            voided_take_rows(rerun, kept.file, find_cut_stage(rerun, kept.file), ended);
        else if (sums_up && starts_over(rerun, &kept))
            voided_take_rows(rerun, kept.file, find_cut_turn(rerun, kept.file), ended);
        if (starts_over(rerun, &kept))
            voided_take_rows(rerun, kept.file, skipping_find_half_turn(rerun, last, kept.file),
                             ended);
    }
    cx_list_free(&files);
}

/* The sum does not depend on their order. */
static uint64_t add_lines(struct cx_view rest)
{
    uint64_t sum = 0;
    for (struct cx_view line; rest.size > 0; rest = cx_view_from(rest, line.size)) {
        line = cx_view_first_line(rest);
        uint64_t print = cx_fingerprint(line);
        sum += print * (print >> 31 | 1);
    }
    return sum;
}

bool restarted_has_same_rows(const struct rerun *rerun, const struct cx_kept *kept,
                             struct cx_view earlier, struct cx_view later)
{
    struct cx_view own = cx_view_from(earlier, appends_find_opening(rerun, kept->file, 0, 0));
    return starts_over(rerun, kept) && later.size > 0 && own.size == later.size &&
           add_lines(own) == add_lines(later) &&
           cx_view_count_lines(later) >= CX_SEAM_TELLING_LINES &&
           !cx_view_starts_with(cx_view_from(later, cx_view_first_line(later).size),
                                cx_view_first_line(later));
}
