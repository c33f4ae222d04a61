/* The lines above the work may give a file another name in each attempt, as in.$$. A pattern, or a
 * program that lists its directory, would then find those of the earlier attempts too. */
#include "resume/listings.h"

#include "base/directory.h"
#include "base/proc.h"
#include "base/text.h"
#include "core/shell/names.h"
#include "format/workdir.h"
#include "node/made.h"
#include "resume/inputs.h"

#include <unistd.h>

enum {
    MAX_COMPARED = 200, /* entries of a directory */
    MAX_NEW = 1000,
    MAX_PARENTS = 12,
};

struct search {
    const struct rerun *rerun;
    const struct listing *listing;
    struct cx_buffer text; /* of the job's script, and of those that it names */
    struct pids pids;
    struct cx_list equal; /* earlier files whose twin has the same contents */
    struct cx_list other;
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
        if (entry.written >= rerun->journal.since && entry.written < rerun->journal.until &&
            rerun_has_made(rerun, entry.path))
            cx_list_add(old, name);
        else if (rerun_made_at(entry.path) >= rerun->journal.until && new->count < MAX_NEW &&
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

/* Moves a new name and its twins from one list to another. */
static void take_twins(const struct search *search, const char *name, struct cx_list *names,
                       struct cx_list *twins)
{
    struct cx_list rest = {0};
    for (size_t i = 0; i < names->count; i++) {
        bool is_twin =
            strcmp(name, names->items[i]) == 0 ||
            names_are_twins(cx_buffer_text(&search->text), names->items[i], name, search->pids);
        cx_list_add(is_twin ? twins : &rest, names->items[i]);
    }
    cx_list_free(names);
    *names = rest;
}

static void compare_twins(struct search *search, const struct cx_list *new,
                          const struct cx_list *old)
{
    char print[PATH_MAX];
    struct entry entry;
    struct cx_list prints = {0};
    for (size_t i = 0; old->count > 0 && i < new->count; i++) {
        find_entry(search->listing, new->items[i], &entry);
        cx_list_printf(&prints, "%lld", (long long)print_of(&entry));
    }
    for (size_t i = 0; i < old->count; i++) {
        find_entry(search->listing, old->items[i], &entry);
        if (!is_of_lines(search->rerun, &entry))
            continue;
        cx_path(print, "%lld", (long long)print_of(&entry));
        cx_list_add(cx_list_has(&prints, print) ? &search->equal : &search->other, old->items[i]);
    }
    cx_list_free(&prints);
}

static struct pids find_pids(void)
{
    struct pids pids = {getpid(), getpid()};
    struct cx_proc_stat process = {.parent = getppid()};
    for (int i = 0; i < MAX_PARENTS && cx_proc_stat(process.parent, &process) == 0; i++)
        if (strcmp(process.name, CX_SPOOLED_SCRIPT) == 0)
            pids.first = process.pid;
    return pids;
}

/* Returns whether there may be any such files. */
static bool open_search(struct search *search, const struct rerun *rerun,
                        const struct listing *listing)
{
    *search = (struct search){.rerun = rerun, .listing = listing};
    if (rerun->journal.until <= 0 || rerun_names_attempts(rerun))
        return false;
    cx_buffer_puts(&search->text, cx_buffer_text(&rerun->text));
    notes_read_named_scripts(&rerun->script, &search->text);
    return names_may_change(cx_buffer_text(&search->text));
}

static void find_outdated(struct search *search)
{
    char name[PATH_MAX];
    struct cx_list new = {0};
    struct cx_list old = {0};
    search->pids = find_pids();
    sort_by_attempt(search->rerun, search->listing, &new, &old);
    while (new.count > 0 && old.count > 0) {
        struct cx_list new_twins = {0};
        struct cx_list old_twins = {0};
        cx_path(name, "%s", new.items[0]);
        take_twins(search, name, &new, &new_twins);
        take_twins(search, name, &old, &old_twins);
        compare_twins(search, &new_twins, &old_twins);
        cx_list_free(&new_twins);
        cx_list_free(&old_twins);
    }
    cx_list_free(&new);
    cx_list_free(&old);
}

static void close_search(struct search *search)
{
    cx_buffer_free(&search->text);
    cx_list_free(&search->equal);
    cx_list_free(&search->other);
}

static void object(const struct rerun *rerun, const char *finder, const char *file)
{
    cx_carried_object(rerun->dir, rerun->attempt_dir,
                      "%s would find %.500s, which an earlier attempt has written, beside the file "
                      "that this one has made in its place. Remove both, give that file the same "
                      "name in every attempt, and retry with --script.",
                      finder, file);
}

void outdated_hide(const struct rerun *rerun, struct listing *listing)
{
    char finder[PATH_MAX];
    struct search search;
    if (open_search(&search, rerun, listing))
        find_outdated(&search);
    cx_path(finder, "The pattern in line %d", listing->patterns.line);
    for (size_t i = 0; i < search.equal.count; i++)
        cx_list_add(&listing->hidden, search.equal.items[i]);
    for (size_t i = 0; i < search.other.count && listing->patterns.reads; i++)
        if (strcasestr(search.other.items[i], "tmp"))
            cx_list_add(&listing->hidden, search.other.items[i]);
        else
            object(rerun, finder, search.other.items[i]);
    cx_list_sort(&listing->hidden);
    close_search(&search);
}

/* Whether a line of code lists files by the start of this one's name. */
static bool may_be_listed(const char *text, const char *file)
{
    static const char *const calls[] = {"glob", "listdir", "list.files", "scandir", "readdir"};
    char start[PATH_MAX];
    const char *name = cx_path_name(file);
    cx_path(start, "%.*s", (int)strcspn(name, "0123456789."), name);
    for (size_t i = 0; start[0] && i < CX_COUNT(calls); i++)
        for (const char *at = text; (at = strstr(at, calls[i])); at++)
            if (memmem(at, strcspn(at, "\n"), start, strlen(start)))
                return true;
    return false;
}

void outdated_move(const struct rerun *rerun)
{
    char dir[PATH_MAX];
    struct search search;
    struct listing all = {0};
    struct cx_list first_pass = {0};
    struct cx_list places = {0};
    if (open_search(&search, rerun, &all) && rerun_is_repeating(rerun)) {
        first_pass_read(rerun, &first_pass);
        nearby_list(rerun, &first_pass, &all.names);
        find_outdated(&search);
    }
    if (search.equal.count > 0) {
        neighbours_list_known(rerun, &places);
        neighbours_find(rerun, &places);
    }
    for (size_t i = 0; i < search.equal.count; i++) {
        const char *file = search.equal.items[i];
        /* Their files have such names too. */
        if (neighbours_work_by(&places, file) || rerun_size_of(file) > CX_COPY_LIMIT) {
            cx_list_add(&search.other, file);
            continue;
        }
        voided_move(rerun, file, "has been made again under another name");
        cx_path_parent(dir, file);
        if (rerun_has_made(rerun, dir))
            rmdir(dir);
    }
    for (size_t i = 0; i < search.other.count; i++)
        if (may_be_listed(cx_buffer_text(&search.text), search.other.items[i]))
            object(rerun, "A program that lists its directory", search.other.items[i]);
    cx_list_free(&first_pass);
    cx_list_free(&places);
    listing_free(&all);
    close_search(&search);
}
