/* `cp in in.orig` and `mv out.dat first.dat` would overwrite what they have made with what has
 * become of their source since. Such a command is left out. */
#include "resume/restore.h"

#include "format/lent.h"
#include "watch/watch.h"

#include <regex.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    COPY_SECONDS = 600 /* within which a copy has been made */
};

/* Its one source and its target, without links. */
static bool find_files(const struct cx_list *words, char source[PATH_MAX], char target[PATH_MAX])
{
    char parent[PATH_MAX];
    char real[PATH_MAX];
    struct stat status;
    const char *name = cx_path_name(words->items[0]);
    bool is_plain = words->count >= 3 && (strcmp(name, "mv") == 0 || strcmp(name, "cp") == 0);
    for (size_t i = 1; is_plain && i < words->count; i++)
        is_plain = (words->items[i][0] == '-') == (i + 2 < words->count) &&
                   !strchr(words->items[i], '\n') && strcmp(words->items[i], "-t") != 0;
    if (!is_plain || !realpath(words->items[words->count - 1], real))
        return false;
    const char *word = words->items[words->count - 2];
    bool is_inside = stat(real, &status) == 0 && S_ISDIR(status.st_mode);
    cx_path(target, "%s%s%s", real, is_inside ? "/" : "", is_inside ? cx_path_name(word) : "");
    cx_path_parent(parent, word);
    return realpath(parent, real) && cx_path(source, "%s/%s", real, cx_path_name(word)) >= 0;
}

/* False unless the command has been given that source just once. */
static bool find_first(const struct rerun *rerun, const struct cx_list *words, const char *source,
                       struct naming *first)
{
    struct cx_list fields = {0};
    int count = 0;
    first_pass_read(rerun, &fields);
    for (struct naming naming = {0}; first_pass_next(&fields, &naming);) {
        if (naming.command == text_hash_command(words->items) && strcmp(naming.file, source) == 0) {
            *first = naming;
            count++;
        }
    }
    cx_list_free(&fields);
    return count == 1 && first->when < rerun->journal.until;
}

static bool is_as_made(const char *target, const struct naming *first)
{
    struct stat status;
    if (stat(target, &status) < 0 || status.st_size != first->size)
        return false;
    int64_t written = cx_nanoseconds(status.st_mtim);
    return written == first->written ||
           (written + CX_TICK_NS > first->when &&
            written < first->when + COPY_SECONDS * INT64_C(1000000000));
}

bool transfers_is_backup(const char *path)
{
    static const char names[] = "(^|[^a-z])(old|bak|backup|prev|previous|orig)([^a-z]|$)|~$";
    regex_t pattern;
    if (regcomp(&pattern, names, REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0)
        return false;
    bool is = regexec(&pattern, cx_path_name(path), 0, NULL, 0) == 0;
    regfree(&pattern);
    return is;
}

static bool is_printed_to(const struct rerun *rerun, const char *file)
{
    struct cx_kept kept;
    cx_kept_name(&kept, rerun->dir, file);
    const struct note *stream = rerun_stream(rerun, kept.key);
    return (stream && !note_is(stream, "kind", CX_STREAM_OWN)) || rerun_is_for_stage(rerun, &kept);
}

static bool is_lent_in_no_order(const struct rerun *rerun, const char *file)
{
    struct cx_kept kept;
    cx_kept_name(&kept, rerun->dir, file);
    return cx_is_lent(&kept) && cx_carried_exists(rerun->dir, CX_CARRIED_JOB, CX_JOB_SIDE_BY_SIDE);
}

bool transfers_is_done(const struct rerun *rerun, const struct cx_list *words)
{
    char source[PATH_MAX];
    char target[PATH_MAX];
    struct naming first = {0};
    if (!find_files(words, source, target) || !find_first(rerun, words, source, &first) ||
        !is_as_made(target, &first) || rerun_written_at(target) >= rerun->journal.until)
        return false;
    int64_t written = rerun_written_at(source);
    if (written == first.written ||
        (written >= rerun->journal.until && !is_lent_in_no_order(rerun, source)) ||
        rerun_is_save(rerun, source))
        return false;
    /* Otherwise the interrupted work has saved there, as for `cp CONTCAR POSCAR`. */
    return (written >= 0 && written <= rerun_last_start(rerun) + CX_TICK_NS) ||
           rerun_is_of_finished_stage(rerun, first.written) || transfers_is_backup(target) ||
           is_printed_to(rerun, source);
}

static bool copy_over(const char *path, const struct cx_list *words)
{
    pid_t pid = 0;
    int status = -1;
    struct cx_list over = {0};
    for (size_t i = 0; i < words->count; i++) {
        cx_list_add(&over, words->items[i]);
        if (i == 0)
            cx_list_add(&over, "-T");
    }
    if (!over.failed && posix_spawn(&pid, path, NULL, NULL, over.items, environ) == 0)
        waitpid(pid, &status, 0);
    cx_list_free(&over);
    return status == 0;
}

/* `cp -r in run` has made run, and would now make run/in. */
bool transfers_has_copied_tree(const struct rerun *rerun, const char *path,
                               const struct cx_list *words)
{
    char inner[PATH_MAX];
    char source[PATH_MAX];
    struct stat status;
    struct cx_list fields = {0};
    const char *target = words->items[words->count - 1];
    if (!is_named(words->items[0], "cp") || words->count != 4 || words->items[1][0] != '-' ||
        strpbrk(words->items[1], "tT") || !rerun_is_repeating(rerun) ||
        strcmp(cx_path_name(words->items[2]), ".") == 0 || !realpath(words->items[2], source) ||
        stat(source, &status) < 0 || !S_ISDIR(status.st_mode))
        return false;
    cx_path(inner, "%s/%s", target, cx_path_name(source));
    first_pass_read(rerun, &fields);
    bool has = rerun_has_made(rerun, target) && !cx_file_exists(inner) &&
               first_pass_has(&fields, text_hash_command(words->items));
    cx_list_free(&fields);
    bool is_mended = has && amended_has_in_tree(rerun, source);
    return is_mended ? copy_over(path, words) : has;
}
