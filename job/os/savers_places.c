/* The directories in which a program works: its own, and those among its arguments. The next
 * attempt may give it others, or the same names on another node: see resume/places.c. */
#include "os/savers.h"

#include "format/fields.h"
#include "format/kept.h"
#include "format/workdir.h"
#include "node/made.h"
#include "node/seam.h"
#include "node/watch.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_PLACES = 6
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

static void put_place(struct cx_buffer *note, const char *dir, int64_t started)
{
    char path[PATH_MAX];
    struct cx_list names = {0};
    cx_fields_put(note, "place", dir);
    cx_fields_put_number(note, "identity", cx_made_identify(dir));
    if (!is_jobs_directory(dir))
        cx_made_list(dir, started - CX_TICK_NS, true, &names);
    for (size_t i = 0; i < names.count; i++) {
        cx_path(path, "%s/%s", dir, names.items[i]);
        if (is_data(path, names.items[i]))
            cx_fields_put(note, "made", names.items[i]);
    }
    cx_list_free(&names);
}

void saver_note_places(struct saver *saver)
{
    int count = 0;
    for (size_t i = 0; i < saver->words.count && i < CX_WATCH_WORDS && count < MAX_PLACES; i++) {
        char path[PATH_MAX];
        char dir[PATH_MAX];
        struct stat status;
        const char *name = i == 0 ? "." : cx_word_path(saver->words.items[i]);
        cx_path(path, "/proc/%d/%s/%s", (int)saver->pid, name[0] == '/' ? "root" : "cwd", name);
        if (!name[0] || !realpath(path, dir) || stat(dir, &status) < 0 ||
            !S_ISDIR(status.st_mode) || strstr(dir, "/" CX_CHECKPOINTS))
            continue;
        put_place(&saver->places, dir, saver->started);
        count++;
    }
}
