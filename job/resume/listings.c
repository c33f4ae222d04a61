/* A pattern such as *.dat is to match what it did when the job first came to it, and not the job's
 * outputs as well. A note listing.KEY is on one directory and one place in the script. It has:
 *
 *   name       each that has matched
 *   ended      when the last attempt did
 *   listed     the start of the attempt that has last listed it; 0 for the first
 *   repeats=1  one attempt has done so twice, and a rerun may leave out some of those turns */
#include "resume/restore.h"

#include "base/directory.h"
#include "base/number.h"
#include "base/text.h"
#include "core/shell/patterns.h"
#include "format/marks.h"
#include "node/launch.h"
#include "node/say.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_NAMES = 20000
};

struct listing {
    char dir[PATH_MAX];
    char key[17];
    struct patterns patterns;
    int64_t saves_from;   /* what was written since may be a program's own save */
    struct cx_list names; /* all that the directory has, sorted */
    struct cx_list known; /* sorted too */
    int64_t ended;
    struct cx_list matches; /* that the shell is to see */
    struct cx_list hidden;  /* and those that it is not */
};

/* 0 where the shell does not tell, and -1 in a file that the script has sourced. */
static int find_line(const struct cx_list *frames)
{
    const char *source = frames->count > 1 ? cx_field_value(frames->items[1], "source") : NULL;
    if (source && strcmp(cx_path_name(source), CX_SPOOLED_SCRIPT) == 0)
        return (int)cx_number(cx_field_value(frames->items[0], "line"), INT32_MAX);
    return frames->count > 0 ? -1 : 0;
}

static void name_note(struct listing *listing, const struct cx_list *frames)
{
    struct cx_buffer place = {0};
    cx_buffer_puts(&place, listing->dir);
    for (size_t i = 0; i < frames->count; i++)
        if (cx_field_value(frames->items[i], "line"))
            cx_buffer_puts(&place, frames->items[i]);
    snprintf(listing->key, sizeof listing->key, "%" PRIx64,
             cx_fingerprint((struct cx_view){cx_buffer_text(&place), place.size}));
    cx_buffer_free(&place);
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

/* When the first interrupted program began that does not save through clustrix. After a crash,
 * nothing may be known of it. */
static int64_t find_saves_from(const struct rerun *rerun)
{
    int64_t from = INT64_MAX;
    bool is_known = rerun->resume_path;
    for (size_t i = 0; i < rerun->programs.count; i++) {
        const struct note *note = &rerun->programs.items[i];
        int64_t started = cx_fields_number(&note->fields, "started") - CX_TICK_NS;
        is_known |= !note_has(note, "ran");
        if (!note_has(note, "ran") && !note_is(note, "save", CX_SAVE_CHECKPOINT) && started < from)
            from = started;
    }
    if (is_known)
        return from;
    int64_t start = rerun_last_start(rerun);
    return start < 0 ? 0 : start;
}

static bool may_be_save(const struct rerun *rerun, const struct listing *listing, const char *path,
                        int64_t written)
{
    struct cx_kept kept;
    cx_kept_name(&kept, rerun->dir, path);
    const struct note *stream = rerun_stream(rerun, kept.key);
    bool is_output = (stream && !note_is(stream, "kind", STREAM_OWN)) ||
                     is_match(&listing->patterns.outputs, cx_path_name(path));
    return rerun_is_save(rerun, path) || (written >= listing->saves_from && !is_output);
}

static bool is_of_earlier_attempt(const struct rerun *rerun, const struct listing *listing,
                                  const char *name)
{
    char path[PATH_MAX];
    struct stat status;
    cx_path(path, "%s/%s", listing->dir, name);
    int64_t written = lstat(path, &status) == 0 ? cx_nanoseconds(status.st_mtim) : -1;
    return written >= rerun->journal.since && written < rerun->journal.until &&
           written <= listing->ended && !may_be_save(rerun, listing, path, written);
}

static void sort_out(const struct rerun *rerun, struct listing *listing)
{
    for (size_t i = 0; i < listing->names.count; i++) {
        const char *name = listing->names.items[i];
        if (!is_match(&listing->patterns.inputs, name))
            continue;
        bool is_new = listing->known.count > 0 && !has_name(&listing->known, name);
        cx_list_add(is_new && is_of_earlier_attempt(rerun, listing, name) ? &listing->hidden
                                                                          : &listing->matches,
                    name);
    }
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
        if (!has_name(&listing->hidden, name) && symlink(target, link) < 0)
            return -1;
    }
    return 0;
}

static bool hide(const struct rerun *rerun, const struct listing *listing, const char *stand_in)
{
    if (make_stand_in(listing, stand_in) < 0) {
        cx_object(rerun->attempt_dir,
                  "The pattern in line %d would now match %.500s/%.255s too, which was not there "
                  "when the job first came to that line. Give the job's outputs a directory of "
                  "their own.",
                  listing->patterns.line, listing->dir, listing->hidden.items[0]);
        return false;
    }
    cx_say("the pattern in line %d leaves out what was not there when the job first came to it: "
           "%s%s",
           listing->patterns.line, listing->hidden.items[0],
           listing->hidden.count > 1 ? " and more." : ".");
    return true;
}

/* Returns whether this may be another turn of a loop than the one that is noted. */
static bool read_note(const struct rerun *rerun, struct listing *listing)
{
    struct cx_list fields = {0};
    cx_carried_read(rerun->dir, CX_CARRIED_LISTING, listing->key, &fields);
    cx_fields_get_all(&fields, "name", &listing->known);
    listing->ended = cx_fields_number(&fields, "ended");
    bool is_before_work = rerun_is_repeating(rerun) && rerun_last_start(rerun) >= 0;
    bool repeats = cx_fields_number(&fields, "repeats") == 1 ||
                   cx_fields_number(&fields, "listed") == rerun->journal.until ||
                   (fields.count > 0 && !is_before_work);
    cx_list_free(&fields);
    return listing->patterns.may_repeat && repeats;
}

static bool judge(const struct rerun *rerun, struct listing *listing, const char *stand_in)
{
    struct cx_buffer note = {0};
    bool repeats = read_note(rerun, listing);
    /* A line that only a rerun comes to is there to find what was saved. */
    bool is_for_rerun = listing->known.count == 0 && rerun_is_repeating(rerun);
    if (!repeats && !is_for_rerun && cx_directory_list(listing->dir, &listing->names) == 0) {
        cx_list_sort(&listing->names);
        listing->saves_from = find_saves_from(rerun);
        sort_out(rerun, listing);
    }
    cx_fields_put_list(&note, "name", &listing->matches);
    cx_fields_put_number(&note, "ended", listing->ended);
    cx_fields_put_number(&note, "listed", rerun->journal.until);
    cx_fields_put_number(&note, "repeats", repeats);
    cx_carried_write(rerun->dir, CX_CARRIED_LISTING, listing->key, &note, 0);
    cx_buffer_free(&note);
    return listing->hidden.count > 0 && hide(rerun, listing, stand_in);
}

bool listings_begin(const struct rerun *rerun, const char *directory, const char *frames,
                    const char *stand_in)
{
    struct listing listing = {0};
    struct cx_list fields = {0};
    cx_launch_parse(frames, &fields);
    int line = find_line(&fields);
    bool builds_on_attempts = rerun_names_attempts(rerun) ||
                              cx_carried_exists(rerun->dir, CX_CARRIED_JOB, CX_JOB_OWN_STOP);
    bool is_of_inputs = line >= 0 && !builds_on_attempts &&
                        patterns_find(&rerun->script, line, &listing.patterns) &&
                        realpath(directory, listing.dir);
    name_note(&listing, &fields);
    bool is_hiding = is_of_inputs && judge(rerun, &listing, stand_in);
    patterns_free(&listing.patterns);
    cx_list_free(&fields);
    cx_list_free(&listing.names);
    cx_list_free(&listing.known);
    cx_list_free(&listing.matches);
    cx_list_free(&listing.hidden);
    return is_hiding;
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
