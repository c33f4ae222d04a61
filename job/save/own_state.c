#include "save/own_state.h"

#include "base/directory.h"

#include <fnmatch.h>
#include <string.h>

enum {
    MAX_DEPTH = 3,
    MAX_LOOKS = 5000, /* at files; the nearest come first */
};

static bool is_named_as_state(const char *name)
{
    static const char *const patterns[] = {"*state*", "*c?pt*",    "*chk*",     "*checkp*",
                                           "*.cpt",   "*restart*", "*.rst*",    "*resume*",
                                           "*save*",  "*snap*",    "*progress*"};
    for (size_t i = 0; i < CX_COUNT(patterns); i++)
        if (fnmatch(patterns[i], name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

static bool is_newer(const struct timespec *time, const struct timespec *than)
{
    return time->tv_sec > than->tv_sec ||
           (time->tv_sec == than->tv_sec && time->tv_nsec >= than->tv_nsec);
}

/* Appends the directories in one to `below`. */
static bool has_changed_in(const struct timespec *since, const char *directory, bool all_count,
                           struct cx_list *below, int *looks)
{
    struct cx_list names = {0};
    bool found = false;
    cx_directory_list(directory, &names);
    for (size_t i = 0; i < names.count && !found; i++) {
        char path[PATH_MAX];
        struct stat status;
        bool counts = is_named_as_state(names.items[i]);
        if (!counts && ++*looks > MAX_LOOKS)
            continue;
        if (cx_path(path, "%s/%s", directory, names.items[i]) < 0 || lstat(path, &status) < 0)
            continue;
        /* Other jobs' work directories are no concern of this one. */
        if (S_ISDIR(status.st_mode) && !strstr(names.items[i], "clustrix"))
            cx_list_add(below, path);
        found =
            (counts || all_count) && S_ISREG(status.st_mode) && is_newer(&status.st_mtim, since);
    }
    cx_list_free(&names);
    return found;
}

bool own_state_has_changed(const struct cx_list *places, const char *marker)
{
    struct stat warned = {0};
    struct cx_list level = {0};
    bool found = false;
    int looks = 0;
    stat(marker, &warned);
    for (size_t i = 0; i < places->count; i++)
        cx_list_add(&level, places->items[i]);
    for (int depth = 0; depth < MAX_DEPTH && !found; depth++) {
        struct cx_list below = {0};
        for (size_t i = 0; i < level.count && !found && ++looks <= MAX_LOOKS; i++) {
            bool all_count = depth > 0 && is_named_as_state(cx_path_name(level.items[i]));
            found = has_changed_in(&warned.st_mtim, level.items[i], all_count, &below, &looks);
        }
        cx_list_free(&level);
        level = below;
    }
    cx_list_free(&level);
    return found;
}
