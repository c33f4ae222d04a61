/* A pattern such as *.dat is to match what it did when the job first came to it, and not the job's
 * outputs as well. A note listing.KEY is on one directory and one place in the script. It has:
 *
 *   name       each that has matched
 *   ended      when the last attempt did
 *   listed     the start of the attempt that has last listed it; 0 for the first
 *   repeats=1  one attempt has done so twice, and a rerun may leave out some of those turns */
#include "resume/listings.h"

#include "base/directory.h"
#include "base/number.h"
#include "base/text.h"
#include "core/shell/feedback.h"
#include "format/marks.h"
#include "format/workdir.h"
#include "node/launch.h"
#include "node/made.h"
#include "node/say.h"
#include "resume/answers.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_NAMES = 20000,
    MAX_NOTES = 300, /* for inner scripts */
};

/* The innermost shell and call, from the lines of a place. */
struct call {
    int shells;
    const char *cwd;
    const char *script; /* "" for the job's own, or one that is in `text` */
    const char *text;   /* of sh -c; or NULL */
    const char *source; /* where bash tells; or NULL */
    int line;
};

static struct call read_call(const struct cx_list *fields)
{
    struct call call = {.cwd = "", .script = ""};
    for (size_t i = 0; i < fields->count; i++) {
        const char *field = fields->items[i];
        const char *before = i > 0 ? cx_field_value(fields->items[i - 1], "argument") : NULL;
        if (cx_field_value(field, "shell"))
            call =
                (struct call){call.shells + 1, cx_field_value(field, "shell"), "", NULL, NULL, 0};
        else if (before && !call.text && fnmatch("-*c", before, 0) == 0)
            call.text = cx_field_value(field, "argument");
        else if (cx_field_value(field, "script"))
            call.script = cx_field_value(field, "script");
        else if (cx_field_value(field, "line") && call.line == 0)
            call.line = (int)cx_number(cx_field_value(field, "line"), INT32_MAX);
        else if (cx_field_value(field, "source") && !call.source)
            call.source = cx_field_value(field, "source");
    }
    return call;
}

/* Appends the text that a call stands in. False if that is the job's script. */
static bool read_inner(const struct call *call, struct cx_buffer *text)
{
    char path[PATH_MAX];
    const char *file = call->source ? call->source : call->script;
    if (call->source ? strcmp(cx_path_name(file), CX_SPOOLED_SCRIPT) == 0 : call->shells == 1)
        return false;
    cx_path(path, "%s/%s", file[0] == '/' ? "" : call->cwd, file);
    if (cx_file_read(path, CX_FILE_FOLLOW, CX_PARSED_SCRIPT_LIMIT, text) < 0 &&
        cx_file_read(file, CX_FILE_FOLLOW, CX_PARSED_SCRIPT_LIMIT, text) < 0 && call->text)
        cx_buffer_puts(text, call->text);
    return true;
}

static void name_note(struct listing *listing, const struct cx_list *fields,
                      const struct cx_list *words)
{
    struct cx_buffer place = {0};
    cx_buffer_puts(&place, listing->dir);
    for (size_t i = 0; i < fields->count; i++) {
        bool is_stage = i > 0 && strcmp(fields->items[i - 1], "word=stage") == 0;
        listing->is_in_stage |= is_stage;
        if (is_stage || cx_field_value(fields->items[i], "line") ||
            cx_field_value(fields->items[i], "run"))
            cx_buffer_puts(&place, fields->items[i]);
    }
    if (words)
        run_put(&place, words);
    snprintf(listing->key, sizeof listing->key, "%" PRIx64,
             cx_fingerprint((struct cx_view){cx_buffer_text(&place), place.size}));
    cx_buffer_free(&place);
}

/* A loop may start thousands of scripts. */
static bool has_room(const struct rerun *rerun, const struct listing *listing)
{
    struct cx_list keys = {0};
    cx_carried_list(rerun->dir, CX_CARRIED_LISTING, &keys);
    bool has = keys.count < MAX_NOTES || cx_list_has(&keys, listing->key);
    cx_list_free(&keys);
    return has;
}

bool listing_open(const struct rerun *rerun, struct listing *listing, const char *place,
                  const struct cx_list *words)
{
    struct cx_list fields = {0};
    struct cx_buffer text = {0};
    cx_fields_parse_packed(place, &fields);
    struct call call = read_call(&fields);
    bool is_inner = read_inner(&call, &text);
    if (is_inner)
        syntax_parse(&listing->inner, cx_buffer_text(&text));
    listing->script = is_inner ? &listing->inner : &rerun->script;
    listing->line = call.line;
    name_note(listing, &fields, words);
    bool builds_on_attempts = rerun_names_attempts(rerun) ||
                              strstr(cx_buffer_text(&text), "CLUSTRIX_ATTEMPT") ||
                              cx_carried_exists(rerun->dir, CX_CARRIED_JOB, CX_JOB_OWN_STOP);
    cx_buffer_free(&text);
    cx_list_free(&fields);
    return !builds_on_attempts && (!is_inner || has_room(rerun, listing));
}

static int compare_names(const void *one, const void *other)
{
    return strcmp(*(char *const *)one, *(char *const *)other);
}

static bool has_name(const struct cx_list *sorted, const char *name)
{
    return sorted->count > 0 &&
           bsearch(&name, sorted->items, sorted->count, sizeof name, compare_names);
}

static bool is_match(const struct cx_list *patterns, const char *name)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (fnmatch(patterns->items[i], name, FNM_PERIOD) == 0)
            return true;
    return false;
}

bool listing_takes(const struct listing *listing, const char *name)
{
    return listing->patterns.inputs.count == 0 || is_match(&listing->patterns.inputs, name);
}

void listing_path(const struct listing *listing, const char *name, char path[PATH_MAX])
{
    cx_path(path, "%s/%s", name[0] == '/' ? "" : listing->dir,
            name + (cx_starts_with(name, "./") ? 2 : name[0] == '/'));
}

/* When the first interrupted program began that does not save through clustrix. After a crash,
 * nothing may be known of it. */
static int64_t find_saves_from(const struct rerun *rerun)
{
    int64_t from = INT64_MAX;
    bool is_known = rerun->resume_path;
    for (size_t i = 0; i < rerun->programs.count; i++) {
        const struct note *note = &rerun->programs.items[i];
        int64_t started = note_number(note, "started") - CX_TICK_NS;
        is_known |= !note_has(note, "ran");
        if (!note_has(note, "ran") && !note_is(note, "save", CX_SAVE_CHECKPOINT) && started < from)
            from = started;
    }
    if (is_known)
        return from;
    int64_t start = rerun_last_start(rerun);
    return start < 0 ? 0 : start;
}

/* As a.fq.sam is after a.fq. */
static bool is_named_after_input(const struct listing *listing, const char *name)
{
    for (size_t i = 0; i < listing->known.count; i++)
        if (cx_starts_with(name, listing->known.items[i]))
            return !cx_is_named_as_state(name);
    return false;
}

static bool may_be_save(const struct rerun *rerun, const struct listing *listing, const char *path,
                        int64_t written)
{
    struct cx_kept kept;
    if (rerun_is_save(rerun, path))
        return true;
    if (written < listing->saves_from && !listing->patterns.takes_saves)
        return false;
    cx_kept_name(&kept, rerun->dir, path);
    const struct note *stream = rerun_stream(rerun, kept.key);
    if (listing->patterns.takes_saves)
        return !(stream && note_is(stream, "kind", CX_STREAM_PRINTED) &&
                 !note_has(stream, "append")) &&
               !rerun_is_for_stage(rerun, &kept);
    bool is_output = (stream && !note_is(stream, "kind", CX_STREAM_OWN)) ||
                     rerun_is_for_stage(rerun, &kept) ||
                     is_match(&listing->patterns.outputs, cx_path_name(path)) ||
                     (lines_say(rerun_script_line(rerun, listing->patterns.line), "for ") &&
                      is_named_after_input(listing, cx_path_name(path)));
    return !is_output;
}

static bool is_of_earlier_attempt(const struct rerun *rerun, const struct listing *listing,
                                  const char *name)
{
    char path[PATH_MAX];
    struct stat status;
    listing_path(listing, name, path);
    int64_t written = lstat(path, &status) == 0 ? cx_nanoseconds(status.st_mtim) : -1;
    struct cx_kept kept;
    cx_kept_name(&kept, rerun->dir, path);
    /* An attempt's parts of a file may be joined after it has ended. */
    bool is_earlier = written >= rerun->journal.since && written < rerun->journal.until &&
                      (written <= listing->ended || rerun_stream(rerun, kept.key));
    return is_earlier && !may_be_save(rerun, listing, path, written);
}

static bool is_younger(const struct listing *listing, const char *name, int64_t when)
{
    char path[PATH_MAX];
    struct statx status;
    listing_path(listing, name, path);
    if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_BTIME | STATX_MTIME, &status) < 0)
        return false;
    struct statx_timestamp born =
        status.stx_mask & STATX_BTIME ? status.stx_btime : status.stx_mtime;
    return born.tv_sec * 1000000000 + born.tv_nsec >= when;
}

/* Between two stages of a loop, there is no telling which turn a note is of. */
static void sort_out_by_age(const struct rerun *rerun, struct listing *listing, int64_t end)
{
    for (size_t i = 0; i < listing->names.count; i++) {
        const char *name = listing->names.items[i];
        if (listing_takes(listing, name) && is_younger(listing, name, end) &&
            is_of_earlier_attempt(rerun, listing, name))
            cx_list_add(&listing->hidden, name);
    }
}

static void sort_out(const struct rerun *rerun, struct listing *listing)
{
    for (size_t i = 0; i < listing->names.count; i++) {
        const char *name = listing->names.items[i];
        if (!listing_takes(listing, name))
            continue;
        bool is_new = listing->known.count > 0 && !has_name(&listing->known, name);
        cx_list_add(is_new && is_of_earlier_attempt(rerun, listing, name) ? &listing->hidden
                                                                          : &listing->matches,
                    name);
    }
}

bool listing_hides(const struct listing *listing, const char *name)
{
    return has_name(&listing->hidden, name);
}

/* Where there are no links, an empty file can stand for all but a directory. */
static int make_name(const char *target, const char *link)
{
    struct stat status;
    if (symlink(target, link) == 0)
        return 0;
    if (!cx_lacks_links(errno) || stat(target, &status) < 0 || S_ISDIR(status.st_mode))
        return -1;
    return cx_file_publish(link, "", 0, 0600, 0);
}

/* The shell takes only the names from it. */
static int make_stand_in(const struct listing *listing, const char *stand_in)
{
    if (listing->names.count > MAX_NAMES || mkdir(stand_in, 0700) < 0)
        return -1;
    for (size_t i = 0; i < listing->names.count; i++) {
        char target[PATH_MAX];
        char link[PATH_MAX];
        const char *name = listing->names.items[i];
        cx_path(target, "%s/%s", listing->dir, name);
        cx_path(link, "%s/%s", stand_in, name);
        if (!has_name(&listing->hidden, name) && make_name(target, link) < 0)
            return -1;
    }
    return 0;
}

void listing_object(const struct rerun *rerun, const struct listing *listing)
{
    cx_object(rerun->attempt_dir,
              "The pattern in line %d would now match %.255s in %.500s too, which an earlier "
              "attempt has left. Give the job's outputs a directory of their own.",
              listing->patterns.line, listing->hidden.items[0], listing->dir);
}

void listing_tell(const struct listing *listing)
{
    cx_say("the pattern in line %d leaves out what an earlier attempt has left: %s%s",
           listing->patterns.line, listing->hidden.items[0],
           listing->hidden.count > 1 ? " and more." : ".");
}

/* Returns whether this may be another turn of a loop than the one that is noted. */
static bool read_note(const struct rerun *rerun, struct listing *listing)
{
    struct cx_list fields = {0};
    cx_carried_read(rerun->dir, CX_CARRIED_LISTING, listing->key, &fields);
    cx_fields_get_all(&fields, "name", &listing->known);
    listing->ended = cx_fields_number(&fields, "ended");
    bool is_before_work =
        listing->is_in_stage || (rerun_is_repeating(rerun) && rerun_last_start(rerun) >= 0);
    bool repeats = cx_fields_number(&fields, "repeats") == 1 ||
                   cx_fields_number(&fields, "listed") == rerun->journal.until ||
                   (fields.count > 0 && !is_before_work);
    cx_list_free(&fields);
    return (listing->patterns.may_repeat || listing->script != &rerun->script) && repeats;
}

static bool reports_count(const struct rerun *rerun, const struct listing *listing)
{
    struct cx_view line = rerun_script_line(rerun, listing->patterns.line);
    return listing->script == &rerun->script && listing->patterns.inputs.count > 0 &&
           lines_say(line, "wc -l") && lines_lead_to_work(rerun) && !amended_has_any(rerun) &&
           !getenv("SLURM_ARRAY_TASK_ID") &&
           feedback_only_reports(&rerun->script, listing->patterns.inputs.items[0]);
}

/* As after `mv "$f" done/`. */
static void check_lost_turns(const struct rerun *rerun, const struct listing *listing)
{
    for (size_t i = 0; i < listing->known.count; i++) {
        if (has_name(&listing->names, listing->known.items[i]))
            continue;
        if (feedback_sums_turns(listing->script, listing->patterns.line))
            cx_carried_object(rerun->dir, rerun->attempt_dir,
                              "The loop in line %d adds up its turns, and would now leave out "
                              "%.255s, which is no longer in %.500s. Add up from the results after "
                              "the loop, and retry with --script.",
                              listing->patterns.line, listing->known.items[i], listing->dir);
        else if (reports_count(rerun, listing))
            cx_object(rerun->attempt_dir,
                      "Line %d counts files for a result, and would now leave out %.255s, which is "
                      "no longer in %.500s. Put its first value in its place, and retry with "
                      "--script. In a new job, make it a stage: n=$(clustrix stage NAME -- sh -c "
                      "'COMMAND').",
                      listing->patterns.line, listing->known.items[i], listing->dir);
        return;
    }
}

/* Each task of an array takes its own from the list, so no save is among those. */
static bool deals_to_tasks(const struct rerun *rerun, const struct listing *listing)
{
    struct cx_view line = rerun_script_line(rerun, listing->patterns.line);
    return strstr(cx_buffer_text(&rerun->text), "SLURM_ARRAY_TASK_ID") &&
           listing->script == &rerun->script &&
           (lines_say(line, "=(") || lines_say(line, "mapfile") || lines_say(line, "TASK_ID"));
}

bool listing_judge(const struct rerun *rerun, struct listing *listing)
{
    struct cx_buffer note = {0};
    bool repeats = read_note(rerun, listing);
    /* A line that only a rerun comes to is there to find what was saved. */
    bool is_for_rerun = listing->known.count == 0 && rerun_is_repeating(rerun);
    int64_t end = used_stretch_end(rerun);
    cx_list_sort(&listing->names);
    listing->saves_from = deals_to_tasks(rerun, listing) ? INT64_MAX : find_saves_from(rerun);
    if (!repeats)
        check_lost_turns(rerun, listing);
    if (!repeats && !is_for_rerun)
        sort_out(rerun, listing);
    else if (repeats && end > 0 && !listing->patterns.takes_saves)
        sort_out_by_age(rerun, listing, end);
    outdated_hide(rerun, listing);
    cx_fields_put_list(&note, "name", &listing->matches);
    cx_fields_put_number(&note, "ended", listing->ended);
    cx_fields_put_number(&note, "listed", rerun->journal.until);
    cx_fields_put_number(&note, "repeats", repeats);
    cx_carried_write(rerun->dir, CX_CARRIED_LISTING, listing->key, &note, 0);
    cx_buffer_free(&note);
    return listing->hidden.count > 0;
}

void listing_free(struct listing *listing)
{
    syntax_free(&listing->inner);
    patterns_free(&listing->patterns);
    cx_list_free(&listing->names);
    cx_list_free(&listing->known);
    cx_list_free(&listing->matches);
    cx_list_free(&listing->hidden);
}

bool listings_begin(const struct rerun *rerun, const char *directory, const char *place,
                    const char *stand_in)
{
    struct listing listing = {0};
    bool is_hiding =
        realpath(directory, listing.dir) && listing_open(rerun, &listing, place, NULL) &&
        patterns_find(listing.script, listing.line, &listing.patterns) &&
        cx_directory_list(listing.dir, &listing.names) == 0 && listing_judge(rerun, &listing);
    bool is_hidden = is_hiding && make_stand_in(&listing, stand_in) == 0;
    if (is_hidden)
        listing_tell(&listing);
    else if (is_hiding)
        listing_object(rerun, &listing);
    listing_free(&listing);
    return is_hidden;
}

void listings_prepare(const struct rerun *rerun, int64_t replaced, int64_t ended)
{
    struct notes notes;
    notes_read(&notes, rerun->dir, CX_CARRIED_LISTING);
    for (size_t i = 0; i < notes.count; i++) {
        if (rerun_noted_at(rerun, CX_CARRIED_LISTING, notes.items[i].name) < replaced)
            cx_carried_remove(rerun->dir, CX_CARRIED_LISTING, notes.items[i].name);
        else
            note_set(&notes, &notes.items[i], "ended", ended);
    }
    notes_free(&notes);
}
