/* A script may put its program's output aside when it resumes, and join the parts at its end. If we
 * made that output whole too, the rows would be there twice. So one of the two has to give way. */
#include "resume/answers.h"

#include "base/text.h"
#include "core/shell/joins.h"
#include "core/shell/locate.h"
#include "format/marks.h"
#include "format/workdir.h"
#include "node/made.h"
#include "watch/watch.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct parting {
    const struct cx_list *words;
    int64_t since;        /* when the job first came to these lines */
    struct syntax script; /* that has the command */
    struct cx_buffer text;
    const struct note *program;
    struct aside aside;
    struct cx_list sources; /* the interrupted work's outputs that the command is given */
    bool has_state;         /* and a save too */
    struct cx_list targets; /* where it may put them */
    struct cx_list joined;  /* those that the script joins later */
};

static bool is_of_work(const struct rerun *rerun, const char *file)
{
    struct stat status;
    struct cx_kept kept;
    cx_kept_name(&kept, rerun->dir, file);
    const struct note *stream = rerun_stream(rerun, kept.key);
    if (stat(file, &status) < 0 || !S_ISREG(status.st_mode) || !rerun_has_made(rerun, file))
        return false;
    /* The script may have touched it. */
    if (stream)
        return cx_journal_is_earlier(&rerun->journal, &status) ||
               status.st_size == note_number(stream, "size");
    return cx_journal_is_earlier(&rerun->journal, &status) &&
           cx_nanoseconds(status.st_mtim) >= rerun_last_start(rerun) - CX_TICK_NS;
}

static bool had_file_at_first(const struct rerun *rerun, const struct cx_list *words,
                              const char *file)
{
    struct cx_list fields = {0};
    bool had = false;
    first_pass_read(rerun, &fields);
    for (struct naming naming = {0}; !had && first_pass_next(&fields, &naming);)
        had = naming.command == text_hash_command(words->items) && strcmp(naming.file, file) == 0 &&
              naming.size > 0;
    cx_list_free(&fields);
    return had;
}

static void take_file(const struct rerun *rerun, struct parting *parting, const char *file)
{
    if (!is_of_work(rerun, file) || parts_have(rerun, file))
        cx_list_add(&parting->targets, file);
    else if (rerun_is_save(rerun, file) || cx_is_named_as_state(cx_path_name(file)))
        parting->has_state = true;
    else if (rerun_made_at(file) > parting->since &&
             !had_file_at_first(rerun, parting->words, file))
        cx_list_add(&parting->sources, file);
}

static void take_files(const struct rerun *rerun, struct parting *parting)
{
    char file[PATH_MAX];
    const struct cx_list *words = parting->words;
    enum cx_storing storing = cx_storing_of(words->items, false);
    for (size_t i = 1; i < words->count; i++)
        if (used_resolve(cx_word_path(words->items[i]), file) &&
            (storing != CX_STORES_NOTHING || is_of_work(rerun, file)))
            take_file(rerun, parting, file);
    if (cx_fd_file(STDIN_FILENO, file) && is_of_work(rerun, file))
        take_file(rerun, parting, file);
    const char *last = words->items[words->count - 1];
    bool transfers = storing == CX_STORES_MOVING || storing == CX_STORES_COPYING;
    struct stat status;
    bool is_directory = stat(last, &status) == 0 && S_ISDIR(status.st_mode);
    if (transfers)
        cx_list_free(&parting->targets);
    for (size_t i = 0; transfers && i < parting->sources.count; i++) {
        char inside[PATH_MAX];
        cx_path(inside, "%s/%s", last, cx_path_name(parting->sources.items[i]));
        if (used_resolve(is_directory ? inside : last, file))
            cx_list_add(&parting->targets, file);
    }
}

static struct cx_view find_line(const struct parting *parting, int number)
{
    struct cx_view rest = {cx_buffer_text(&parting->text), parting->text.size};
    for (int line = 1; line < number; line++)
        rest = cx_view_from(rest, cx_view_first_line(rest).size);
    return cx_view_first_line(rest);
}

static void take_output(const struct rerun *rerun, struct parting *parting)
{
    char file[PATH_MAX];
    const struct node *node = &parting->script.nodes[parting->aside.command];
    const char *word = joins_find_output(&parting->script, parting->aside.command);
    const struct node *pipeline = &parting->script.nodes[node->parent];
    if (cx_fd_file(STDOUT_FILENO, file) && !await_has(rerun, CX_WATCH_LOG, file)) {
        parting->aside.appends = fcntl(STDOUT_FILENO, F_GETFL) & O_APPEND;
        cx_list_add(&parting->targets, file);
    } else if (word) {
        parting->aside.appends = lines_say(find_line(parting, pipeline->last_line), ">>");
        if (!strchr(word, EXPANSION) && used_resolve(word, file))
            cx_list_add(&parting->targets, file);
    }
}

/* Finds the command and the interrupted program in the script that is running. */
static bool locate(const struct rerun *rerun, struct parting *parting, const char *source)
{
    const struct notes *programs = &rerun->programs;
    if (cx_file_read(source, CX_FILE_FOLLOW, CX_PARSED_SCRIPT_LIMIT, &parting->text) < 0)
        cx_buffer_puts(&parting->text, cx_buffer_text(&rerun->text));
    syntax_parse(&parting->script, cx_buffer_text(&parting->text));
    notes_read_named_scripts(&parting->script, &parting->text);
    parting->aside.command =
        locate_command(&parting->script, &(struct wanted){.words = parting->words, .run = 1});
    parting->aside.program = -1;
    for (const struct note *at = programs->items; at < programs->items + programs->count; at++) {
        struct cx_list words = {0};
        if (parting->aside.program < 0 && !note_has(at, "ran") && note_command(at, 0, &words)) {
            parting->program = at;
            parting->aside.program = joins_find_naming(&parting->script, parting->aside.command + 1,
                                                       run_program(&words));
        }
        cx_list_free(&words);
    }
    return parting->aside.command >= 0;
}

static bool is_joined(struct parting *parting)
{
    struct aside aside = parting->aside;
    const char *text = cx_buffer_text(&parting->text);
    bool is = false;
    for (size_t i = 0; i < parting->sources.count; i++) {
        aside.source = parting->sources.items[i];
        aside.target = NULL;
        is |= joins_part(&parting->script, text, &aside);
        for (size_t k = 0; k < parting->targets.count; k++) {
            aside.target = parting->targets.items[k];
            if (!cx_is_named_as_state(cx_path_name(aside.target)) &&
                joins_part(&parting->script, text, &aside))
                cx_list_add(&parting->joined, aside.target);
        }
    }
    return is || parting->joined.count > 0;
}

/* A program may start a file of its own anew. */
static bool can_be_made_whole(const struct rerun *rerun, const char *file)
{
    struct cx_kept kept;
    cx_kept_name(&kept, rerun->dir, file);
    const struct note *stream = rerun_stream(rerun, kept.key);
    if (rerun_is_for_stage(rerun, &kept))
        return true;
    return stream && (!note_is(stream, "kind", CX_STREAM_OWN) || note_has(stream, "append"));
}

static bool was_warned(const struct rerun *rerun)
{
    for (size_t i = 0; i < rerun->programs.count; i++)
        if (!note_has(&rerun->programs.items[i], "ran") &&
            note_is(&rerun->programs.items[i], "warned", "0"))
            return false;
    return !rerun_is_blind(rerun);
}

/* Returns whether it has stopped the job. */
static bool object_to_parts(const struct rerun *rerun, const struct parting *parting)
{
    const char *source = parting->sources.items[0];
    bool keeps_others = parting->aside.appends;
    for (size_t i = 1; i < parting->words->count; i++)
        keeps_others |= cx_starts_with(parting->words->items[i], "--backup");
    for (size_t i = 0; i < parting->joined.count && !keeps_others; i++)
        if (parts_have(rerun, parting->joined.items[i])) {
            cx_object(rerun->attempt_dir,
                      "The script would put the latest part of %.500s in %.500s, in place of an "
                      "earlier one. Give each part a name of its own, and retry with --script.",
                      source, parting->joined.items[i]);
            return true;
        }
    if (!was_warned(rerun))
        cx_object(rerun->attempt_dir,
                  "The script joins the parts of %.500s, but its program was ended with no "
                  "warning, so they may overlap. Cut that file back to the last save, put "
                  "`# every $CLUSTRIX_ATTEMPT` into the script, and retry with --script.",
                  source);
    return !was_warned(rerun);
}

/* So few lines may be a header. */
static void note_part(const struct rerun *rerun, const char *file)
{
    struct cx_view bytes;
    struct cx_buffer note = {0};
    cx_view_open(&bytes, file);
    cx_fields_put(&note, "file", file);
    cx_fields_put_number(&note, "size", (int64_t)bytes.size);
    cx_fields_put_number(&note, "tail", cx_fingerprint_tail(bytes));
    if (cx_view_count_lines(bytes) >= CX_SEAM_TELLING_LINES)
        await_append(rerun, CX_WATCH_PART, "", &note);
    cx_buffer_free(&note);
    cx_view_close(&bytes);
}

void parts_end(const struct rerun *rerun)
{
    struct cx_list fields = {0};
    if (!rerun_is_repeating(rerun))
        await_read(rerun, CX_WATCH_PART, "", &fields);
    for (size_t i = 0; i + 2 < fields.count; i += 3) {
        struct cx_view bytes;
        struct note part = {.fields = {.items = fields.items + i, .count = 3}};
        size_t size = (size_t)note_number(&part, "size");
        cx_view_open(&bytes, note_text(&part, "file"));
        if (bytes.size > size &&
            cx_fingerprint_tail(cx_view_part(bytes, 0, size)) == note_number(&part, "tail"))
            cx_carried_object(
                rerun->dir, rerun->attempt_dir,
                "The script has put a copy of %.500s aside, to join it with the rest. But that "
                "file still has those rows, so they would be there twice. Remove the copy and the "
                "line that makes it, and retry with --script.",
                note_text(&part, "file"));
        cx_view_close(&bytes);
    }
    cx_list_free(&fields);
}

static void leave_source(struct rerun *rerun, const char *file)
{
    struct cx_kept kept;
    struct notes *streams = &rerun->streams;
    cx_kept_name(&kept, rerun->dir, file);
    await_note(rerun, CX_WATCH_PART, file);
    note_part(rerun, file);
    cx_kept_drop(&kept);
    for (struct note *at = streams->items; at < streams->items + streams->count; at++)
        if (cx_starts_with(at->name, kept.key)) {
            cx_carried_remove(rerun->dir, CX_CARRIED_STREAM, at->name);
            cx_list_add(&at->fields, "accepted=0");
        }
    notes_drop_late(streams);
}

static void leave_target(const struct rerun *rerun, const char *file)
{
    struct cx_kept kept;
    cx_kept_name(&kept, rerun->dir, file);
    cx_carried_write(rerun->dir, CX_CARRIED_PART, kept.key, &(struct cx_buffer){0}, 0);
    appends_stop_diverting(rerun, file);
    cx_carried_remove(rerun->dir, CX_CARRIED_APPENDS, kept.key);
}

/* Whether it gives a file a name that the script makes up, and writes to no other. */
static bool has_only_new_names(const struct parting *parting)
{
    bool has = false;
    for (size_t i = 0; i < parting->targets.count; i++) {
        const char *file = parting->targets.items[i];
        const char *name = cx_path_name(file);
        bool is_new = strpbrk(name, "0123456789") && !strstr(cx_buffer_text(&parting->text), name);
        for (size_t k = 0; k < parting->sources.count; k++)
            is_new &= strcmp(cx_path_name(parting->sources.items[k]), name) != 0;
        if (!is_new && cx_file_exists(file))
            return false;
        has |= is_new && !cx_is_named_as_state(name);
    }
    return has;
}

/* Our own join is the better one, since it takes out headers and rows that come again. */
static enum part_fate give_way(struct rerun *rerun, struct parting *parting)
{
    /* Any other program may go on from what the command makes. */
    bool has_checkpoint = parting->program && note_is(parting->program, "save", CX_SAVE_CHECKPOINT);
    bool is_needed = joins_feeds_program(&parting->script, &parting->aside);
    bool are_all_whole = !parting->has_state && !is_needed;
    bool has_logs = false;
    for (size_t i = 0; i < parting->sources.count; i++) {
        are_all_whole &= can_be_made_whole(rerun, parting->sources.items[i]);
        has_logs |= cx_is_named_as_log(parting->sources.items[i]);
    }
    /* Another program may join them, of which the script shows nothing. */
    if (!is_joined(parting)) {
        bool is_aside =
            has_only_new_names(parting) || joins_collects(&parting->script, &parting->aside);
        bool may_go = has_checkpoint && are_all_whole && !has_logs && !amended_has_any(rerun);
        return is_aside && may_go ? PART_LEFT_OUT : PART_NONE;
    }
    if (are_all_whole || object_to_parts(rerun, parting))
        return PART_LEFT_OUT;
    for (size_t i = 0; i < parting->sources.count; i++)
        leave_source(rerun, parting->sources.items[i]);
    for (size_t i = 0; i < parting->joined.count; i++)
        leave_target(rerun, parting->joined.items[i]);
    return PART_OF_SCRIPT;
}

enum part_fate parts_begin(struct rerun *rerun, const char *source, const struct cx_list *words)
{
    struct lines lines = {0};
    struct parting parting = {.words = words};
    enum part_fate part = PART_NONE;
    if (!rerun_is_repeating(rerun) || rerun_names_attempts(rerun))
        return PART_NONE;
    /* The reader of a pipe, such as tee, may be what writes the file. */
    if (fcntl(STDIN_FILENO, F_GETPIPE_SZ) > 0)
        return PART_NONE;
    lines_find(rerun, &lines);
    parting.since = lines.from;
    if (lines.are_known && (rerun_last_start(rerun) >= lines.from || rerun_is_blind(rerun)))
        take_files(rerun, &parting);
    if (parting.sources.count > 0 && lines_carry_work(rerun) && locate(rerun, &parting, source)) {
        take_output(rerun, &parting);
        part = give_way(rerun, &parting);
    }
    syntax_free(&parting.script);
    cx_buffer_free(&parting.text);
    cx_list_free(&parting.sources);
    cx_list_free(&parting.targets);
    cx_list_free(&parting.joined);
    return part;
}

bool parts_have(const struct rerun *rerun, const char *file)
{
    struct cx_kept kept;
    cx_kept_name(&kept, rerun->dir, file);
    return cx_carried_exists(rerun->dir, CX_CARRIED_PART, kept.key);
}
