/* The directories in which a program works: its own, those among its arguments, and those of files
 * that it names after an argument. The next attempt may give it others, or the same names on
 * another node: see resume/places.c. */
#include "os/savers.h"

#include "base/directory.h"
#include "base/proc.h"
#include "base/text.h"
#include "core/programs.h"
#include "format/fields.h"
#include "format/kept.h"
#include "format/workdir.h"
#include "node/made.h"
#include "node/seam.h"
#include "node/watch.h"
#include "os/file_systems.h"
#include "os/hold.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_PLACES = 6,
    MAX_OF_STEM = 24,
};

static bool is_lasting(const char *path, const char *name)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
           !cx_is_named_as_temporary(name) && !strstr(name, "__pycache__");
}

static bool is_jobs_directory(const char *dir)
{
    return cx_made_identify(dir) == cx_made_identify(".");
}

static bool is_local(const char *dir, const char *work)
{
    int fd = open(dir, O_PATH | O_CLOEXEC);
    bool is = file_system_is_local(fd, work);
    cx_fd_close(fd);
    return is;
}

/* `names` are what has been written there since the program began. */
static void put_place(struct saver *saver, const char *work, const char *dir,
                      const struct cx_list *names)
{
    char path[PATH_MAX];
    bool is_own = names->count > 0 && is_local(dir, work);
    cx_fields_put(&saver->places, "place", dir);
    cx_fields_put_number(&saver->places, "identity", cx_made_identify(dir));
    cx_fields_put_number(&saver->places, "local", is_own);
    for (size_t i = 0; i < names->count; i++) {
        cx_path(path, "%s/%s", dir, names->items[i]);
        if (!is_lasting(path, names->items[i]))
            continue;
        cx_fields_put(&saver->places, "made", names->items[i]);
        saver->has_local_files |= is_own;
    }
}

static bool is_written_since(const char *path, int64_t since)
{
    struct stat status;
    return stat(path, &status) == 0 && cx_nanoseconds(status.st_mtim) >= since;
}

/* As `--out=results/walk` may give results/walk.0. */
static void list_of_stem(const char *stem, int64_t started, char dir[PATH_MAX],
                         struct cx_list *names)
{
    char path[PATH_MAX];
    struct cx_list all = {0};
    cx_path_parent(path, stem);
    bool is_input = cx_file_exists(stem) && !is_written_since(stem, started - CX_TICK_NS);
    if (!is_input && realpath(path, dir) && !is_jobs_directory(dir) &&
        !strstr(dir, "/" CX_CHECKPOINTS) && !strstr(dir, "/" CX_ATTEMPTS "/"))
        cx_directory_list(dir, &all);
    for (size_t i = 0; i < all.count && names->count < MAX_OF_STEM; i++)
        if (cx_starts_with(all.items[i], cx_path_name(stem)) &&
            cx_path(path, "%s/%s", dir, all.items[i]) >= 0 &&
            is_written_since(path, started - CX_TICK_NS))
            cx_list_add(names, all.items[i]);
    cx_list_free(&all);
}

/* With `is_thrifty`, no shared directory is listed. */
static void note_places(struct saver *saver, const char *work, bool is_thrifty)
{
    int count = 0;
    for (size_t i = 0; i < saver->words.count && i < CX_WATCH_WORDS && count < MAX_PLACES; i++) {
        char path[PATH_MAX];
        char dir[PATH_MAX];
        struct stat status;
        struct cx_list names = {0};
        const char *name = i == 0 ? "." : cx_word_path(saver->words.items[i]);
        cx_path(path, "/proc/%d/%s/%s", (int)saver->pid, name[0] == '/' ? "root" : "cwd", name);
        bool is_place = name[0] && realpath(path, dir) && stat(dir, &status) == 0 &&
                        S_ISDIR(status.st_mode) && !strstr(dir, "/" CX_CHECKPOINTS);
        if (!is_place)
            cx_path_parent(dir, path);
        if (is_thrifty && !is_local(dir, work))
            continue;
        if (is_place && !is_jobs_directory(dir))
            cx_made_list(dir, saver->started - CX_TICK_NS, true, &names);
        else if (!is_place && strchr(name, '/'))
            list_of_stem(path, saver->started, dir, &names);
        if (is_place || names.count > 0) {
            put_place(saver, work, dir, &names);
            count++;
        }
        cx_list_free(&names);
    }
}

void saver_note_places(struct saver *saver, const char *work)
{
    note_places(saver, work, false);
}

/* Those that it has open for writing, but for its log. */
static void list_open_files(pid_t pid, struct cx_list *files)
{
    char path[PATH_MAX];
    char errors[PATH_MAX] = "";
    char target[PATH_MAX];
    struct cx_list names = {0};
    cx_path(path, CX_HOST_ROOT "/proc/%d/fd", (int)pid);
    cx_directory_list(path, &names);
    process_read_link(pid, "fd/", "2", errors);
    for (size_t i = 0; i < names.count; i++) {
        struct stat link;
        cx_path(path, CX_HOST_ROOT "/proc/%d/fd/%s", (int)pid, names.items[i]);
        if (lstat(path, &link) == 0 && (link.st_mode & (S_IRUSR | S_IWUSR)) == S_IWUSR &&
            process_read_link(pid, "fd/", names.items[i], target) && target[0] == '/' &&
            !cx_starts_with(target, "/dev/") && strcmp(target, errors) != 0)
            cx_list_add(files, target);
    }
    cx_list_free(&names);
}

bool savers_guess_local(struct hold *hold, const struct savers_place *place)
{
    struct tree tree;
    bool are_any = false;
    children_list(hold->children, &tree);
    tree_describe(&tree, SIGTERM);
    for (int i = 0; i < tree.count && !are_any; i++) {
        const struct process *process = &tree.items[i];
        if (kind_of(process) != KIND_PROGRAM || process->program->moves_files)
            continue;
        struct saver saver = {.pid = process->pid, .started = savers_start_time(process)};
        struct savers one = {.items = &saver, .count = 1, .are_guessed = true};
        cx_list_add(&saver.words, ".");
        list_open_files(saver.pid, &saver.words);
        note_places(&saver, place->dir, true);
        cx_list_free(&saver.words);
        cx_proc_arguments(saver.pid, &saver.words);
        note_places(&saver, place->dir, true);
        are_any = saver.has_local_files;
        if (are_any)
            savers_leave_local(&one, 0, place);
        cx_list_free(&one.left);
        cx_list_free(&saver.notes);
        cx_list_free(&saver.words);
        cx_buffer_free(&saver.places);
    }
    tree_free(&tree);
    return are_any;
}
