/* The lines above the work may give a file another name in each attempt, as in.$$. A pattern would
 * then match those of the earlier attempts too. */
#include "resume/listings.h"

#include "base/directory.h"
#include "core/shell/names.h"
#include "node/made.h"
#include "resume/inputs.h"

#include <string.h>

enum {
    MAX_COMPARED = 200, /* entries of a directory */
    MAX_NEW = 1000,
};

struct contents {
    size_t skipped; /* of each path */
    int count;
    uint64_t print;
};

static int add_entry(const char *path, const struct stat *status, void *data)
{
    struct contents *contents = data;
    const char *name = path + contents->skipped;
    contents->print = contents->print * 31 + cx_fingerprint((struct cx_view){name, strlen(name)});
    if (status && S_ISREG(status->st_mode))
        contents->print +=
            (uint64_t)(status->st_size > CX_COPY_LIMIT ? status->st_size : original_print(path));
    return ++contents->count >= MAX_COMPARED;
}

/* A name of a listing. */
struct entry {
    char path[PATH_MAX];
    int64_t written;
};

static void find_entry(const struct listing *listing, const char *name, struct entry *entry)
{
    listing_path(listing, name, entry->path);
    entry->written = rerun_written_at(entry->path);
}

static int64_t print_of(const struct entry *entry)
{
    struct contents contents = {.skipped = strlen(entry->path)};
    cx_tree_walk(entry->path, add_entry, &contents);
    return (int64_t)(contents.print & INT64_MAX);
}

/* Appends those that this attempt has written on its way to the work, and the earlier ones. */
static void sort_by_attempt(const struct rerun *rerun, const struct listing *listing,
                            struct cx_list *new, struct cx_list *old)
{
    struct entry entry;
    int64_t caught_up = rerun_noted_at(rerun, CX_CARRIED_JOB, CX_JOB_CAUGHT_UP);
    for (size_t i = 0; i < listing->names.count; i++) {
        const char *name = listing->names.items[i];
        if (!listing_takes(listing, name) || listing_hides(listing, name))
            continue;
        find_entry(listing, name, &entry);
        if (entry.written >= rerun->journal.since && entry.written < rerun->journal.until)
            cx_list_add(old, name);
        else if (entry.written >= rerun->journal.until && new->count < MAX_NEW &&
                 (caught_up < 0 || entry.written <= caught_up))
            cx_list_add(new, name);
    }
}

static bool is_of_lines(const struct rerun *rerun, const struct entry *entry)
{
    struct cx_kept kept;
    cx_kept_name(&kept, rerun->dir, entry->path);
    return !rerun_stream(rerun, kept.key) && !rerun_is_of_finished_stage(rerun, entry->written) &&
           !input_is_bookkeeping(rerun, entry->path) && !rerun_is_save(rerun, entry->path) &&
           !parts_have(rerun, entry->path) && !cx_is_named_as_state(cx_path_name(entry->path));
}

/* Moves a name and its twins from one list to another. */
static void take_twins(const struct rerun *rerun, const char *name, struct cx_list *names,
                       struct cx_list *twins)
{
    struct cx_list rest = {0};
    for (size_t i = 0; i < names->count; i++) {
        bool is_twin = strcmp(name, names->items[i]) == 0 ||
                       names_are_twins(cx_buffer_text(&rerun->text), name, names->items[i]);
        cx_list_add(is_twin ? twins : &rest, names->items[i]);
    }
    cx_list_free(names);
    *names = rest;
}

static void judge_twins(const struct rerun *rerun, struct listing *listing,
                        const struct cx_list *new, const struct cx_list *old)
{
    char print[PATH_MAX];
    struct entry entry;
    struct cx_list prints = {0};
    for (size_t i = 0; i < new->count; i++) {
        find_entry(listing, new->items[i], &entry);
        cx_list_printf(&prints, "%lld", (long long)print_of(&entry));
    }
    for (size_t i = 0; i < old->count; i++) {
        find_entry(listing, old->items[i], &entry);
        if (!is_of_lines(rerun, &entry))
            continue;
        cx_path(print, "%lld", (long long)print_of(&entry));
        if (cx_list_has(&prints, print) || strcasestr(old->items[i], "tmp"))
            cx_list_add(&listing->hidden, old->items[i]);
        else if (!listing->patterns.takes_saves)
            cx_carried_object(rerun->dir, rerun->attempt_dir,
                              "The pattern in line %d would match %.500s, which an earlier attempt "
                              "has written, beside this attempt's %.255s. Remove those, give that "
                              "file the same name in every attempt, and retry with --script.",
                              listing->patterns.line, entry.path, new->items[0]);
    }
    cx_list_free(&prints);
}

void outdated_hide(const struct rerun *rerun, struct listing *listing)
{
    char name[PATH_MAX];
    struct cx_list new = {0};
    struct cx_list old = {0};
    if (rerun->journal.until > 0 && names_may_change(cx_buffer_text(&rerun->text)))
        sort_by_attempt(rerun, listing, &new, &old);
    while (new.count > 0 && old.count > 0) {
        struct cx_list new_twins = {0};
        struct cx_list old_twins = {0};
        cx_path(name, "%s", new.items[0]);
        take_twins(rerun, name, &new, &new_twins);
        take_twins(rerun, name, &old, &old_twins);
        if (new_twins.count > 0 && old_twins.count > 0)
            judge_twins(rerun, listing, &new_twins, &old_twins);
        cx_list_free(&new_twins);
        cx_list_free(&old_twins);
    }
    cx_list_sort(&listing->hidden);
    cx_list_free(&new);
    cx_list_free(&old);
}
