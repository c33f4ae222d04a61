#include "save/own_state.h"

#include "base/directory.h"
#include "base/duration.h"
#include "format/workdir.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DIGITS "0123456789"

enum {
    MAX_DEPTH = 8,
    NEAR_DEPTH = 2,
    SEARCH_MS = 2000, /* the nearest files come first */
};

struct search {
    struct timespec since;
    int ranks;
    int64_t give_up_at;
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

static bool is_new(const struct search *search, const struct stat *status)
{
    const struct timespec *time = &status->st_mtim;
    return S_ISREG(status->st_mode) && status->st_uid == getuid() &&
           (time->tv_sec > search->since.tv_sec ||
            (time->tv_sec == search->since.tv_sec && time->tv_nsec >= search->since.tv_nsec));
}

/* Ranks that finish together write the same files. So part1.json without a new part0.json is the
 * work of a rank that has done something else. */
static bool is_one_ranks_alone(const struct search *search, const char *directory, const char *name)
{
    static const char *const logs[] = {"*.out", "*.err", "*log*"};
    bool has_rank = false;
    for (size_t i = 0; i < CX_COUNT(logs); i++)
        if (fnmatch(logs[i], name, 0) == 0)
            return false;
    for (const char *at = name; *(at += strcspn(at, DIGITS));) {
        char path[PATH_MAX];
        struct stat status;
        int size = (int)strspn(at, DIGITS);
        long rank = strtol(at, NULL, 10);
        if (rank < search->ranks) {
            has_rank |= rank > 0;
            for (int width = 1; rank > 0 && width <= size; width++) {
                cx_path(path, "%s/%.*s%0*d%s", directory, (int)(at - name), name, width, 0,
                        at + size);
                if (stat(path, &status) == 0 && is_new(search, &status))
                    return false;
            }
        }
        at += size;
    }
    return has_rank;
}

static bool has_time(const struct search *search)
{
    return cx_monotonic_ms() < search->give_up_at;
}

/* Appends the directories in one to `below`. */
static bool has_changed_in(const struct search *search, const char *directory, bool all_count,
                           struct cx_list *below)
{
    struct cx_list names = {0};
    bool found = false;
    cx_directory_list(directory, &names);
    for (size_t i = 0; i < names.count && !found && has_time(search); i++) {
        char path[PATH_MAX];
        struct stat status;
        const char *name = names.items[i];
        if (cx_path(path, "%s/%s", directory, name) < 0 || lstat(path, &status) < 0)
            continue;
        /* Other jobs' work directories are no concern of this one, nor are the marks. */
        if (S_ISDIR(status.st_mode) && name[0] != '.' && strcmp(name, CX_ATTEMPTS) != 0)
            cx_list_add(below, path);
        found = is_new(search, &status) && (all_count || is_named_as_state(name) ||
                                            is_one_ranks_alone(search, directory, name));
    }
    cx_list_free(&names);
    return found;
}

bool own_state_has_changed(const struct cx_list *places, const char *marker, int ranks)
{
    struct stat warned = {0};
    struct cx_list level = {0};
    bool found = false;
    stat(marker, &warned);
    struct search search = {
        .since = warned.st_mtim, .ranks = ranks, .give_up_at = cx_monotonic_ms() + SEARCH_MS};
    for (size_t i = 0; i < places->count; i++)
        cx_list_add(&level, places->items[i]);
    for (int depth = 0; depth < MAX_DEPTH && !found; depth++) {
        struct cx_list below = {0};
        for (size_t i = 0; i < level.count && !found && has_time(&search); i++) {
            bool all_count = depth > 0 && is_named_as_state(cx_path_name(level.items[i]));
            found = has_changed_in(&search, level.items[i], all_count, &below);
        }
        cx_list_free(&level);
        level = below;
        found |= depth < NEAR_DEPTH && !has_time(&search);
    }
    cx_list_free(&level);
    return found;
}
