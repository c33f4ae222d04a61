/* The script is about to empty or remove what an earlier attempt has written. */
#include "resume/restore.h"

#include "base/directory.h"
#include "format/lent.h"
#include "format/marks.h"
#include "format/stage.h"
#include "node/made.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    MAX_REMOVED = 5000 /* entries that are kept from one command */
};

void begin_emptying(const struct rerun *rerun, const char *file, enum cx_keeping keeping)
{
    struct cx_kept kept;
    struct stat status;
    if (stat(file, &status) < 0 || cx_is_value_path(file) || rerun_is_checkpoint(rerun, file))
        return;
    cx_kept_name(&kept, rerun->dir, file);
    appends_stop_diverting(rerun, kept.file);
    inputs_note_emptying(rerun, &kept);
    cx_carried_remove(rerun->dir, CX_CARRIED_BESIDE, kept.key);
    if (rerun_stream(rerun, kept.key))
        cx_carried_write(rerun->dir, CX_CARRIED_EMPTIED, kept.key, &(struct cx_buffer){0}, 0);
    if (!cx_journal_is_earlier(&rerun->journal, &status))
        return;
    if (cx_kept_make(&kept, keeping) < 0)
        cx_object(rerun->attempt_dir, "The script has emptied %s, which cannot be kept in %s: %m.",
                  file, rerun->dir);
    await_name(rerun, file);
    await_name(rerun, "stage");
}

void begin_writing_anew(const struct rerun *rerun, pid_t pid, const char *file)
{
    struct cx_kept kept;
    cx_kept_name(&kept, rerun->dir, file);
    cx_lent_note_writer(&kept, pid);
    begin_emptying(rerun, file, CX_KEEP_NOW);
}

/* When a stage or a saved program was at work. What else is removed, the script makes anew. */
struct period {
    int64_t from;
    int64_t to;
};

struct removal {
    const struct rerun *rerun;
    struct period *periods;
    size_t count;
    size_t works;    /* so many come first; the others are those of taken.c */
    bool is_by_trap; /* of an attempt that is being ended: all its stages are yet to come again */
    struct cx_list paths;
};

static void add_period(struct removal *removal, int64_t from, int64_t to)
{
    struct period *periods = cx_array_grow(removal->periods, removal->count, sizeof *periods);
    if (!periods)
        return;
    periods[removal->count++] =
        (struct period){from, to >= 0               ? to
                              : removal->is_by_trap ? INT64_MAX
                                                    : removal->rerun->journal.until};
    removal->periods = periods;
}

static void find_periods(struct removal *removal)
{
    const struct rerun *rerun = removal->rerun;
    struct cx_list stages = {0};
    cx_carried_list(rerun->dir, CX_CARRIED_STAGE, &stages);
    bool is_repeating =
        !removal->is_by_trap && rerun_is_repeating(rerun) && !rerun_names_attempts(rerun);
    /* In which its lines may have made something of a stage's work. */
    struct period between = {INT64_MAX, is_repeating ? MAX(rerun_last_start(rerun), 0) : 0};
    for (size_t i = 0; i < stages.count; i++) {
        struct cx_stage_note note;
        cx_stage_note_read(rerun->dir, stages.items[i], &note);
        if (note.first_began > 0 && note.first_began < between.from)
            between.from = note.first_began;
        if (note.first_began > 0 &&
            (removal->is_by_trap || !cx_stage_is_claimed(rerun->attempt_dir, stages.items[i])))
            add_period(removal, note.first_began,
                       cx_stage_finished_at(rerun->dir, stages.items[i]));
        cx_stage_note_free(&note);
    }
    cx_list_free(&stages);
    for (size_t i = 0; i < rerun->programs.count; i++)
        if (!note_has(&rerun->programs.items[i], "ran") &&
            rerun_finish_of(rerun, &rerun->programs.items[i]) < 0)
            add_period(removal, cx_fields_number(&rerun->programs.items[i].fields, "started"), -1);
    removal->works = removal->count;
    add_period(removal, between.from, between.to);
    struct period own;
    for (size_t i = 0; is_repeating && taken_find_period(rerun, i, &own.from, &own.to); i++)
        add_period(removal, own.from, own.to);
}

/* What is unpacked or copied may have its old time. */
static int64_t written_at(const struct rerun *rerun, const struct stat *status)
{
    int64_t written = cx_nanoseconds(status->st_mtim);
    return written < rerun->journal.since ? cx_nanoseconds(status->st_ctim) : written;
}

static bool is_in_periods(const struct removal *removal, size_t count, int64_t written)
{
    for (size_t i = 0; i < count; i++)
        if (written >= removal->periods[i].from && written <= removal->periods[i].to)
            return true;
    return false;
}

static int list_removed(const char *path, const struct stat *status, void *data)
{
    struct removal *removal = data;
    bool is_entry = status && (S_ISREG(status->st_mode) || S_ISLNK(status->st_mode) ||
                               S_ISDIR(status->st_mode));
    int64_t written = is_entry ? written_at(removal->rerun, status) : -1;
    size_t count = cx_is_named_as_transient(cx_path_name(path)) ? removal->works : removal->count;
    bool is_wanted = is_in_periods(removal, count, written);
    if (is_wanted && !rerun_is_checkpoint(removal->rerun, path) &&
        !(removal->is_by_trap && cx_is_scratch(path)))
        cx_list_add(&removal->paths, path);
    return removal->paths.count > MAX_REMOVED;
}

static void keep_removed(const struct removal *removal, const char *word)
{
    const struct rerun *rerun = removal->rerun;
    if (removal->paths.count > MAX_REMOVED) {
        cx_object(rerun->attempt_dir,
                  "The script would remove more than %d files in %s that an earlier attempt has "
                  "written, and that would not be written again. Make that command a stage: "
                  "clustrix stage clear -- rm ...",
                  MAX_REMOVED, word);
        return;
    }
    for (size_t i = 0; i < removal->paths.count; i++) {
        struct cx_kept kept;
        struct stat status;
        cx_kept_name(&kept, rerun->dir, removal->paths.items[i]);
        appends_stop_diverting(rerun, kept.file);
        inputs_note_emptying(rerun, &kept);
        if (lstat(kept.file, &status) < 0)
            continue;
        if (!is_in_periods(removal, removal->works, written_at(rerun, &status)) &&
            !cx_file_exists(kept.path))
            taken_note(&kept);
        if (cx_kept_make_entry(&kept, written_at(rerun, &status)) < 0)
            cx_object(rerun->attempt_dir,
                      "The script would remove %s, which cannot be kept in %s: %m.", kept.file,
                      rerun->dir);
        await_name(rerun, kept.file);
    }
}

/* In `rm -r results.old; mv results results.old`, it would be the only copy that goes. */
static void check_backup(const struct rerun *rerun, const char *path)
{
    struct stat status;
    bool is_made_again = false;
    for (int i = 0; i < rerun->script.count && transfers_is_backup(path); i++) {
        const struct node *node = &rerun->script.nodes[i];
        const char *target = word_is_one_of(syntax_name(node), (const char *[]){"mv", "cp", NULL})
                                 ? cx_path_name(node->words.items[node->words.count - 1])
                                 : "";
        const char *ending = strchr(target, EXPANSION) ? strrchr(target, '.') : NULL;
        is_made_again |= ending ? strstr(cx_path_name(path), ending) != NULL
                                : strcmp(target, cx_path_name(path)) == 0;
    }
    if (is_made_again && rerun_is_repeating(rerun) && !used_is_repeating(rerun) &&
        !rerun_names_attempts(rerun) && lstat(path, &status) == 0 &&
        cx_nanoseconds(status.st_ctim) >= rerun->journal.since &&
        cx_nanoseconds(status.st_ctim) <= rerun_last_start(rerun) + CX_TICK_NS &&
        cx_nanoseconds(status.st_mtim) < rerun->journal.since)
        cx_object(
            rerun->attempt_dir,
            "The script would remove %.500s, where an earlier attempt has put what is older "
            "than the job. Take out the lines that make that backup, and retry with --script. "
            "In a new job, make them a stage: clustrix stage NAME -- sh -c 'LINES'.",
            path);
}

static void begin_removal(const struct rerun *rerun, const struct cx_list *words)
{
    struct removal removal = {
        .rerun = rerun, .is_by_trap = cx_marked(cx_marks_read(rerun->attempt_dir), CX_MARK_CLOSED)};
    find_periods(&removal);
    for (size_t i = 1; i < words->count && removal.works > 0; i++) {
        char parent[PATH_MAX];
        char path[PATH_MAX];
        const char *word = words->items[i];
        /* A link is removed, and not what it leads to. */
        cx_path_parent(path, word);
        if (word[0] == '-' || !realpath(cx_path_name(word)[0] ? path : word, parent))
            continue;
        cx_path(path, "%s%s%s", parent, cx_path_name(word)[0] ? "/" : "", cx_path_name(word));
        if (!removal.is_by_trap)
            check_backup(rerun, path);
        cx_tree_walk(path, list_removed, &removal);
        keep_removed(&removal, word);
        cx_list_free(&removal.paths);
    }
    free(removal.periods);
}

void begin_removing_tool(const struct rerun *rerun, const char *path, const struct cx_list *words)
{
    const char *name = cx_path_name(words->items[0]);
    if (cx_is_find(name) && cx_list_has(words, "-delete")) {
        struct cx_list doomed = {0};
        cx_list_add(&doomed, name);
        listers_find_doomed(path, words, &doomed);
        begin_removal(rerun, &doomed);
        cx_list_free(&doomed);
    }
    if (strcmp(name, "rm") == 0)
        begin_removal(rerun, words);
}

void begin_tool(const struct rerun *rerun, const char *path, const struct cx_list *words)
{
    const char *name = cx_path_name(words->items[0]);
    begin_removing_tool(rerun, path, words);
    for (size_t i = 1; i < words->count; i++) {
        char real[PATH_MAX];
        bool is_emptied =
            strcmp(name, "truncate") == 0 || (strcmp(name, "cp") == 0 && i + 1 == words->count);
        if (is_emptied && words->items[i][0] != '-' && realpath(words->items[i], real))
            begin_emptying(rerun, real, CX_KEEP_IF_SMALL);
    }
}
