/* The directories in which a program works: its own, those among its arguments, and those of files
 * that it names after an argument. The next attempt may give it others, or the same names on
 * another node: see resume/places.c. */
#include "os/savers.h"

#include "base/directory.h"
#include "base/text.h"
#include "format/fields.h"
#include "format/kept.h"
#include "format/workdir.h"
#include "node/made.h"
#include "node/seam.h"
#include "node/watch.h"
#include "os/file_systems.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_PLACES = 6,
    MAX_OF_STEM = 24,
};

static bool is_data(const char *path, const char *name)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
           !cx_is_named_as_log(name) && !cx_is_named_as_transient(name) &&
           !strcasestr(name, "tmp") && !strstr(name, "__pycache__");
}

static bool is_jobs_directory(const char *dir)
{
    return cx_made_identify(dir) == cx_made_identify(".");
}

/* `names` are what has been written there since the program began. */
static void put_place(struct saver *saver, const char *work, const char *dir,
                      const struct cx_list *names)
{
    char path[PATH_MAX];
    int fd = names->count > 0 ? open(dir, O_PATH | O_CLOEXEC) : -1;
    bool is_local = file_system_is_local(fd, work);
    cx_fd_close(fd);
    cx_fields_put(&saver->places, "place", dir);
    cx_fields_put_number(&saver->places, "identity", cx_made_identify(dir));
    cx_fields_put_number(&saver->places, "local", is_local);
    for (size_t i = 0; i < names->count; i++) {
        cx_path(path, "%s/%s", dir, names->items[i]);
        if (!is_data(path, names->items[i]))
            continue;
        cx_fields_put(&saver->places, "made", names->items[i]);
        saver->has_local_files |= is_local;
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

void saver_note_places(struct saver *saver, const char *work)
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
