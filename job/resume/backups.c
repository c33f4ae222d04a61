/* A command that has put files away, in a backup or an archive, would on a rerun put something else
 * there: the job's half-done work, or nothing at all. It is left out. */
#include "resume/answers.h"

#include "base/directory.h"
#include "base/number.h"
#include "base/text.h"
#include "format/marks.h"
#include "node/made.h"
#include "watch/watch.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_WALKED = 5000 /* a larger tree is taken to have changed */
};

struct backup {
    enum cx_storing kind;
    struct cx_list sources; /* without links */
    char target[PATH_MAX];  /* as it is given; "" for a packer */
    int runs;               /* in the first pass */
    int64_t when;
    bool had_old;      /* a source was older than the job, and is now another */
    bool has_lost;     /* a source is gone */
    int64_t old_inode; /* of mv's one source, if that is older than the job; or 0 */
    bool was_moved;    /* and the job has given it its name */
};

static bool is_archive(const struct cx_list *words, size_t index)
{
    const char *before = words->items[index - 1];
    if (is_named(words->items[0], "zip"))
        return words->items[index][0] != '-';
    return cx_starts_with(words->items[index], "--file=") || strcmp(before, "--file") == 0 ||
           (index == 2 && !cx_starts_with(before, "--") && strchr(before, 'f')) ||
           (index > 2 && before[0] == '-' && before[1] != '-' && cx_ends_with(before, "f"));
}

static void take_words(const struct cx_list *words, struct backup *backup)
{
    char path[PATH_MAX];
    bool transfers = backup->kind == CX_STORES_MOVING || backup->kind == CX_STORES_COPYING;
    if (backup->kind == CX_STORES_APPENDING)
        cx_fd_file(STDOUT_FILENO, backup->target);
    for (size_t i = 1; i < words->count; i++) {
        const char *word = words->items[i];
        bool is_mode = i == 1 && is_named(words->items[0], "tar");
        if (transfers ? i + 1 == words->count
                      : backup->kind == CX_STORES_ARCHIVING && !backup->target[0] && !is_mode &&
                            is_archive(words, i))
            cx_path(backup->target, "%s", cx_word_path(word));
        else if (word[0] != '-' && !is_mode && used_resolve(word, path))
            cx_list_add(&backup->sources, path);
    }
}

struct walk {
    const struct rerun *rerun;
    int count;
};

static int find_written(const char *path, const struct stat *status, void *data)
{
    struct walk *walk = data;
    if (status && S_ISREG(status->st_mode) &&
        cx_nanoseconds(status->st_mtim) >= walk->rerun->journal.since &&
        !amended_has_file(walk->rerun, path))
        return 1;
    return ++walk->count > MAX_WALKED;
}

static void judge_source(const struct rerun *rerun, struct backup *backup, const char *source,
                         int64_t dated, int64_t inode)
{
    struct stat status;
    bool exists = stat(source, &status) == 0;
    /* The script has made the directory again, but the stage that had filled it is skipped. */
    backup->has_lost |=
        !exists || (S_ISDIR(status.st_mode) && cx_file_born(source) >= rerun->journal.until &&
                    rerun_is_of_finished_stage(rerun, dated));
    if (dated >= rerun->journal.since || rerun_is_save(rerun, source) ||
        amended_has_file(rerun, source))
        return;
    /* What is moved may give way to a file of the same age. */
    bool is_other = backup->kind == CX_STORES_MOVING && exists && (int64_t)status.st_ino != inode;
    backup->had_old |= !exists || is_other || cx_nanoseconds(status.st_mtim) != dated ||
                       cx_tree_walk(source, find_written, &(struct walk){rerun, 0}) > 0;
}

static void take_first_pass(const struct rerun *rerun, const struct cx_list *words,
                            struct backup *backup)
{
    char own[32];
    struct cx_list fields = {0};
    int64_t numbers[3] = {0};
    static const char *const keys[] = {"at", "dated", "inode"};
    bool is_own = false;
    snprintf(own, sizeof own, "%u", text_hash_words(words->items));
    first_pass_read(rerun, &fields);
    for (size_t i = 0; i < fields.count; i++) {
        const char *field = fields.items[i];
        const char *source = cx_field_value(field, "source");
        if (cx_field_value(field, "stores"))
            is_own = strcmp(cx_field_value(field, "stores"), own) == 0;
        for (size_t k = 0; k < CX_COUNT(keys); k++)
            if (cx_field_value(field, keys[k]))
                numbers[k] = cx_number(cx_field_value(field, keys[k]), INT64_MAX);
        backup->was_moved |=
            source && numbers[2] == backup->old_inode && !cx_list_has(&backup->sources, source);
        if (!is_own || !source || numbers[0] >= rerun->journal.until ||
            !cx_list_has(&backup->sources, source))
            continue;
        backup->runs += numbers[0] != backup->when;
        backup->when = numbers[0];
        judge_source(rerun, backup, source, numbers[1], numbers[2]);
    }
    cx_list_free(&fields);
}

/* As out.old, out.1, out-2027-01-31 and old/out are. */
static bool is_named_as_backup(const struct backup *backup)
{
    char path[PATH_MAX];
    cx_path(path, "%.*s", (int)strlen(backup->target) - cx_ends_with(backup->target, "/"),
            backup->target);
    const char *name = cx_path_name(path);
    bool is = transfers_is_backup(path) || strcasestr(name, "archive");
    for (size_t i = 0; i < backup->sources.count; i++) {
        const char *source = cx_path_name(backup->sources.items[i]);
        size_t stem = strlen(source);
        while (stem > 0 && strchr("0123456789", source[stem - 1]))
            stem--;
        size_t sign = strncmp(name, source, stem) == 0 ? strspn(name + stem, "._-") : SIZE_MAX;
        is |= sign != SIZE_MAX && strcmp(name, source) != 0 && name[stem + sign] &&
              strchr("0123456789", name[stem + sign]);
    }
    cx_path_parent(path, backup->target);
    return is || transfers_is_backup(path);
}

/* Whether a command may take it up, as a program does with its last save. */
static bool is_taken_up(const struct syntax *script, const char *name)
{
    static const char *const idle[] = {"mv",   "cp",    "rsync", "tar", "zip",  "gzip", "rm",
                                       "echo", "mkdir", "[",     "[[",  "test", NULL};
    for (const struct node *node = script->nodes; node < script->nodes + script->count; node++)
        for (size_t i = 0; i < node->words.count && !word_is_one_of(syntax_name(node), idle); i++)
            if (name[0] && strstr(node->words.items[i], name))
                return true;
    return false;
}

/* The job had found nothing to back up, as with `[ -e out ] && mv out out.old`. */
static bool takes_own_work(const struct rerun *rerun, const struct cx_list *words,
                           const struct backup *backup)
{
    bool does = backup->sources.count > 0 && backup->kind != CX_STORES_APPENDING &&
                (backup->kind == CX_STORES_PACKING || is_named_as_backup(backup));
    for (size_t i = 0; i < backup->sources.count && does; i++) {
        const char *source = backup->sources.items[i];
        does = rerun_has_made(rerun, source) && !rerun_is_save(rerun, source) &&
               !cx_is_named_as_state(cx_path_name(source)) && !cx_is_named_as_log(source) &&
               !await_has(rerun, CX_WATCH_PART, source);
    }
    return does && !is_taken_up(&rerun->script, cx_path_name(backup->target)) &&
           lines_lead_to_work(rerun) && lines_carry_work(rerun) && !amended_has_any(rerun) &&
           !lines_say(rerun_line_of(rerun, words), "CLUSTRIX_RESUME");
}

/* A copy may also be there to bring a save to where the program wants it. */
static bool has_stored_old(const struct backup *backup)
{
    struct stat status;
    bool exists = stat(backup->target, &status) == 0;
    if (backup->kind == CX_STORES_COPYING)
        return backup->had_old && exists && is_named_as_backup(backup);
    if (backup->kind == CX_STORES_MOVING)
        return backup->had_old &&
               (is_named_as_backup(backup) || (exists && S_ISDIR(status.st_mode)));
    return backup->had_old;
}

/* Whether work that runs again may have come before the command. */
static bool may_be_stale(const struct rerun *rerun, const struct backup *backup)
{
    struct cx_list fields = {0};
    bool is_voided = cx_carried_read(rerun->dir, CX_CARRIED_JOB, CX_JOB_VOIDED, &fields) == 0 &&
                     cx_fields_number(&fields, "since") <= backup->when + CX_TICK_NS;
    cx_list_free(&fields);
    return is_voided;
}

static bool has_whole_archive(const struct rerun *rerun, const struct cx_list *words,
                              const struct backup *backup)
{
    int64_t written = rerun_written_at(backup->target);
    return backup->kind == CX_STORES_ARCHIVING && written + CX_TICK_NS > backup->when &&
           written <= rerun_last_start(rerun) + CX_TICK_NS && !lines_leave_behind(rerun, words) &&
           !amended_has_any(rerun) && !may_be_stale(rerun, backup);
}

static bool removes_sources(const struct cx_list *words)
{
    return cx_list_has(words, "--remove-files") ||
           (is_named(words->items[0], "zip") && words->items[1][0] == '-' &&
            words->items[1][1] != '-' && strchr(words->items[1], 'm'));
}

/* The last attempt may have ended before it, or in it. */
static bool may_be_unfinished(const struct rerun *rerun, const struct cx_list *words)
{
    struct lines lines;
    lines_find(rerun, &lines);
    return (lines.were_cut || lines.to < 0 ||
            unended_is_last(rerun, text_hash_command(words->items))) &&
           !unended_has_finished(rerun, words, lines.from);
}

static void check_half_archive(const struct rerun *rerun, const struct cx_list *words,
                               const struct backup *backup)
{
    struct lines lines;
    bool has_any = false;
    lines_find(rerun, &lines);
    for (size_t i = 0; i < backup->sources.count; i++)
        has_any |= cx_file_exists(backup->sources.items[i]);
    if ((removes_sources(words) || !has_any) && backup->when >= lines.from &&
        rerun_size_of(backup->target) > 0)
        cx_object(rerun->attempt_dir,
                  "%.500s was being written when the last attempt ended, and may hold files that "
                  "have been removed for it. Unpack what it has, move it away, and retry.",
                  backup->target);
}

static bool is_done(const struct rerun *rerun, const struct cx_list *words,
                    const struct backup *backup)
{
    if (backup->runs == 0)
        return !rerun_names_attempts(rerun) &&
               (takes_own_work(rerun, words, backup) ||
                (backup->was_moved && lines_lead_to_work(rerun) && !amended_has_any(rerun)));
    if (backup->kind == CX_STORES_ARCHIVING && may_be_unfinished(rerun, words)) {
        check_half_archive(rerun, words, backup);
        return false;
    }
    if (backup->kind == CX_STORES_ARCHIVING && backup->has_lost && !may_be_stale(rerun, backup))
        return true;
    if (backup->runs > 1 || backup->when > rerun_last_start(rerun) + CX_TICK_NS ||
        lines_say(rerun_line_of(rerun, words), "CLUSTRIX_ATTEMPT"))
        return false;
    if (backup->kind == CX_STORES_ARCHIVING && !backup->had_old)
        return has_whole_archive(rerun, words, backup);
    return has_stored_old(backup) && !lines_leave_behind(rerun, words);
}

/* gzip would refuse, and leave what it had made of work that has now been done anew. */
static void clear_stale(const struct rerun *rerun, const struct backup *backup)
{
    static const char *const endings[] = {".gz", ".bz2", ".xz"};
    char packed[PATH_MAX];
    for (size_t i = 0; i < backup->sources.count; i++)
        for (size_t k = 0; k < CX_COUNT(endings); k++) {
            struct stat status;
            const char *source = backup->sources.items[i];
            cx_path(packed, "%s%s", source, endings[k]);
            if (rerun_written_at(source) >= rerun->journal.until && stat(packed, &status) == 0 &&
                cx_nanoseconds(status.st_ctim) + CX_TICK_NS > backup->when &&
                rerun_has_made(rerun, packed))
                voided_set_aside(rerun, packed);
        }
}

/* As the command would have, with what has been put back for it. */
static void remove_sources(const struct rerun *rerun, const struct cx_list *words,
                           const struct backup *backup)
{
    for (size_t i = 0;
         i < backup->sources.count && removes_sources(words) && !cx_list_has(words, "-C"); i++)
        if (cx_file_born(backup->sources.items[i]) >= rerun->journal.until)
            cx_tree_remove(backup->sources.items[i]);
}

bool backups_is_done(const struct rerun *rerun, const struct cx_list *words)
{
    struct backup backup = {
        .kind = cx_storing_of(words->items, fcntl(STDOUT_FILENO, F_GETFL) & O_APPEND)};
    if (backup.kind == CX_STORES_NOTHING || words->count >= CX_WATCH_WORDS)
        return false;
    take_words(words, &backup);
    struct stat status;
    if (backup.kind == CX_STORES_MOVING && backup.sources.count == 1 &&
        stat(backup.sources.items[0], &status) == 0 &&
        cx_nanoseconds(status.st_mtim) < rerun->journal.since)
        backup.old_inode = (int64_t)status.st_ino;
    take_first_pass(rerun, words, &backup);
    bool has_target =
        backup.kind == CX_STORES_PACKING || (backup.target[0] && strcmp(backup.target, "-") != 0 &&
                                             !await_has(rerun, CX_WATCH_LOG, backup.target));
    bool is = has_target && rerun_is_repeating(rerun) && is_done(rerun, words, &backup);
    if (is && backup.kind == CX_STORES_ARCHIVING && backup.runs > 0)
        remove_sources(rerun, words, &backup);
    if (!is && backup.kind == CX_STORES_PACKING && backup.runs > 0 &&
        (may_be_stale(rerun, &backup) || amended_has_any(rerun)))
        clear_stale(rerun, &backup);
    cx_list_free(&backup.sources);
    return is;
}
