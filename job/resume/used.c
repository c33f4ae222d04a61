/* The files that a command between two stages names: see format/lent.h. */
#include "resume/restore.h"

#include "base/directory.h"
#include "base/text.h"
#include "core/filters.h"
#include "core/programs.h"
#include "format/lent.h"
#include "format/marks.h"
#include "format/stage.h"
#include "format/workdir.h"
#include "watch/watch.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_WALKED = 5000
};

bool used_read_stretch(const struct rerun *rerun, struct cx_stretch *stretch)
{
    char path[PATH_MAX];
    cx_stretch_path(path, rerun->attempt_dir, getenv("CLUSTRIX_CHECKPOINT"));
    return cx_stretch_read(path, stretch);
}

int64_t used_stretch_end(const struct rerun *rerun)
{
    struct cx_stretch stretch;
    return used_read_stretch(rerun, &stretch) ? stretch.end : 0;
}

bool used_is_repeating(const struct rerun *rerun)
{
    return used_stretch_end(rerun) > 0;
}

bool used_resolve(const char *word, char path[PATH_MAX])
{
    char parent[PATH_MAX];
    char real[PATH_MAX];
    char bare[PATH_MAX];
    if (realpath(word, path))
        return true;
    cx_path(bare, "%.*s", (int)strlen(word) - cx_ends_with(word, "/"), word);
    cx_path_parent(parent, bare);
    return realpath(parent, real) && cx_path(path, "%s/%s", real, cx_path_name(bare)) >= 0;
}

static bool is_transfer(const struct cx_list *words)
{
    const char *name = cx_path_name(words->items[0]);
    if (strcmp(name, "rsync") == 0)
        return !strchr(words->items[words->count - 1], ':');
    return (strcmp(name, "mv") == 0 || strcmp(name, "cp") == 0) && !cx_list_has(words, "-t");
}

/* Where it will put the file that `source` names. */
static void find_target(const struct cx_list *words, const char *source, struct cx_used *used)
{
    char last[PATH_MAX];
    struct stat status;
    if (!used_resolve(words->items[words->count - 1], last))
        return;
    bool is_contents = is_named(words->items[0], "rsync") && cx_ends_with(source, "/");
    bool is_inside = stat(last, &status) == 0 && S_ISDIR(status.st_mode) && !is_contents &&
                     !cx_ends_with(source, "/.");
    cx_path(used->target, "%s%s%s", last, is_inside ? "/" : "",
            is_inside ? cx_path_name(used->kept.file) : "");
}

static bool is_ours(const struct rerun *rerun, const char *file)
{
    char errors[PATH_MAX];
    char attempts[PATH_MAX];
    cx_path(attempts, "/%s/" CX_ATTEMPTS "/", cx_path_name(rerun->dir));
    return rerun_is_checkpoint(rerun, file) || strstr(file, attempts) ||
           (cx_fd_file(STDERR_FILENO, errors) && strcmp(errors, file) == 0);
}

/* A stage's own output is kept with the stage. */
static bool is_output_of(const struct rerun *rerun, const char *stage, const char *file)
{
    struct cx_stage_note note;
    cx_stage_note_read(rerun->dir, stage, &note);
    cx_stage_note_free(&note);
    return strcmp(note.file, file) == 0;
}

static void note_word(const struct rerun *rerun, const struct cx_stretch *stretch,
                      const struct cx_list *words, size_t index)
{
    char file[PATH_MAX];
    struct stat status;
    const char *program = words->items[0];
    if (!realpath(cx_word_path(words->items[index]), file) || stat(file, &status) < 0)
        return;
    struct cx_used used = {.written = cx_nanoseconds(status.st_mtim),
                           .size = status.st_size,
                           .mode = status.st_mode,
                           .is_appended = strcmp(program, CX_WATCH_APPENDER) == 0};
    cx_kept_name(&used.kept, rerun->dir, file);
    if (is_transfer(words) && index + 1 < words->count)
        find_target(words, words->items[index], &used);
    bool is_as_left = used.written <= stretch->finished;
    bool is_tree = S_ISDIR(status.st_mode) && is_as_left && cx_takes_trees(program) &&
                   (used.target[0] || !is_transfer(words)) &&
                   strcmp(words->items[index - 1], "-C") != 0;
    /* A command in the background would lose a lent file at the next stage. */
    if ((S_ISREG(status.st_mode) || is_tree) && cx_stretch_covers(stretch, program, used.written) &&
        !is_ours(rerun, file) && !(used.is_appended && is_output_of(rerun, stretch->stage, file)))
        cx_used_note(&used, stretch->stage, program,
                     is_as_left && !lines_leave_behind(rerun, words));
}

/* A file that is lent would seem to be the newest. */
static bool lists_by_time(const struct cx_list *words)
{
    return is_named(words->items[0], "ls") && words->count > 1 && words->items[1][0] == '-' &&
           strchr(words->items[1], 't');
}

void used_note(const struct rerun *rerun, const struct cx_list *words)
{
    struct cx_stretch stretch;
    if (run_stage(words) || lists_by_time(words) || !used_read_stretch(rerun, &stretch))
        return;
    for (size_t i = 1; i < words->count; i++)
        note_word(rerun, &stretch, words, i);
}

struct walk {
    int64_t from;
    int64_t to;
    int count;
};

static int find_later(const char *path, const struct stat *status, void *data)
{
    (void)path;
    struct walk *walk = data;
    int64_t written = status && !S_ISDIR(status->st_mode) ? cx_nanoseconds(status->st_mtim) : 0;
    if (written > walk->from && written < walk->to)
        return 1;
    return ++walk->count > MAX_WALKED ? -1 : 0;
}

/* Whether an earlier attempt has written it since these lines had it. */
static bool is_from_later(const struct rerun *rerun, const struct cx_stretch *stretch,
                          const struct cx_used *used)
{
    bool is_as_left = S_ISREG(used->mode) && used->written <= stretch->finished;
    struct walk walk = {is_as_left ? stretch->finished : stretch->end, rerun->journal.until, 0};
    return !cx_is_lent(&used->kept) && cx_tree_walk(used->kept.file, find_later, &walk) > 0 &&
           !cx_used_is_unchanged(used);
}

bool used_only_shows(const struct rerun *rerun, const struct cx_list *words)
{
    char output[PATH_MAX];
    const char *name = cx_path_name(words->items[0]);
    enum kind kind = program_named(name)->kind;
    bool edits = strcmp(name, "sed") == 0 || (kind == KIND_READER && strcmp(name, "cat") != 0);
    bool reads = kind == KIND_CHORE || filter_of_command(words) != FILTER_NONE;
    return reads && !edits &&
           (strcmp(name, "rm") == 0 ||
            (cx_fd_file(STDOUT_FILENO, output) &&
             (await_has(rerun, CX_WATCH_LOG, output) || cx_is_named_as_log(output))));
}

static void object_to_later(const struct rerun *rerun, const char *stage,
                            const struct cx_list *words, const char *file)
{
    struct cx_buffer command = {0};
    run_put(&command, words);
    cx_object(rerun->attempt_dir,
              "`%.300s` would run again on %.500s, which has changed since stage %s left it, and "
              "cannot be put back. Move that command into the stage, as in "
              "`clustrix stage %s -- sh -c 'PROGRAM && COMMAND'`, or give each stage a file of its "
              "own, and retry with --fresh. To go on from here, take out the turns of that command "
              "which have run.",
              cx_buffer_text(&command), file, stage, stage);
    cx_buffer_free(&command);
}

/* As `cp out run-$n` would, where n counts the copies that are there. */
static bool has_new_target(const struct rerun *rerun, const struct cx_list *words, size_t index,
                           const struct cx_used *used)
{
    char first[PATH_MAX];
    char second[PATH_MAX];
    struct cx_used now = {.kept = used->kept};
    find_target(words, words->items[index], &now);
    cx_path_parent(first, used->target);
    cx_path_parent(second, now.target);
    return strcmp(first, second) == 0 && strcmp(used->target, now.target) != 0 &&
           other_ways_is_new(rerun, words);
}

static bool makes_backups(const struct cx_list *words)
{
    for (size_t i = 1; i < words->count; i++)
        if (cx_starts_with(words->items[i], "--backup") || strcmp(words->items[i], "-b") == 0)
            return true;
    return false;
}

bool used_is_done(const struct rerun *rerun, const struct cx_list *words)
{
    char later[PATH_MAX] = "";
    struct cx_stretch stretch;
    bool has_targets = is_transfer(words);
    bool is_repeated = false;
    if (!used_read_stretch(rerun, &stretch) || stretch.latest == INT64_MAX)
        return false;
    for (size_t i = 1; i + is_transfer(words) < words->count; i++) {
        char file[PATH_MAX];
        struct cx_used used;
        if (!used_resolve(cx_word_path(words->items[i]), file) ||
            cx_used_find(&used, rerun->dir, stretch.stage, words->items[0], file) < 0)
            continue;
        has_targets &= stretch.end > 0 && S_ISDIR(used.mode) ? taken_put_back(rerun, used.target)
                                                             : cx_file_exists(used.target);
        is_repeated |= !cx_file_exists(file) || (S_ISDIR(used.mode) && stretch.end > 0);
        is_repeated |= stretch.end > 0 && makes_backups(words);
        is_repeated |= has_targets && has_new_target(rerun, words, i, &used);
        /* It was not lent while the reader of the stage's pipe might write it. */
        if (stretch.end > 0 && !has_targets && is_from_later(rerun, &stretch, &used) &&
            fcntl(STDIN_FILENO, F_GETPIPE_SZ) < 0)
            cx_lend(&used, stretch.end, rerun->journal.until);
        if (stretch.end > 0 && is_from_later(rerun, &stretch, &used))
            cx_path(later, "%s", file);
    }
    if (has_targets && (is_repeated || later[0]))
        return true;
    if (later[0] && !used_only_shows(rerun, words))
        object_to_later(rerun, stretch.stage, words, later);
    return false;
}

void used_lend_start(const struct rerun *rerun, const struct cx_list *words, const char *file)
{
    struct cx_used used;
    struct cx_stretch stretch;
    struct stat status;
    if (!used_read_stretch(rerun, &stretch) ||
        cx_used_find(&used, rerun->dir, stretch.stage, words->items[0], file) < 0 ||
        stat(file, &status) < 0 || status.st_size <= used.size || cx_is_lent(&used.kept) ||
        used_only_shows(rerun, words))
        return;
    /* After `sed -i`, its start is not what these lines had found. */
    if (cx_file_born(file) <= used.noted)
        cx_lend_start(&used, stretch.end);
    if (!cx_is_lent(&used.kept))
        object_to_later(rerun, stretch.stage, words, file);
}

void used_end_stretch(const struct rerun *rerun)
{
    char path[PATH_MAX];
    cx_stretch_path(path, rerun->attempt_dir, getenv("CLUSTRIX_CHECKPOINT"));
    if (unlink(path) == 0)
        cx_lent_return_all(rerun->dir, rerun->attempt_dir, CX_RETURN_LATER);
}

void used_prepare(const struct rerun *rerun, int64_t ended)
{
    struct cx_list names = {0};
    cx_carried_list(rerun->dir, CX_CARRIED_USED, &names);
    for (size_t i = 0; i < names.count; i++) {
        struct cx_used used;
        struct stat status;
        if (cx_used_read(&used, rerun->dir, names.items[i]) < 0)
            continue;
        /* Its owner has mended it, or other jobs write to it. */
        if (ended > 0 && stat(used.kept.file, &status) == 0 && S_ISREG(status.st_mode) &&
            cx_nanoseconds(status.st_mtim) > ended)
            cx_carried_remove(rerun->dir, CX_CARRIED_USED, names.items[i]);
        await_name(rerun, used.kept.file);
        await_name(rerun, cx_path_name(used.kept.file));
    }
    cx_list_free(&names);
}
