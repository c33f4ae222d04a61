#include "os/own_state.h"

#include "base/directory.h"
#include "base/duration.h"
#include "core/source.h"
#include "format/workdir.h"
#include "node/made.h"
#include "os/file_systems.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DIGITS "0123456789"

enum {
    MAX_DEPTH = 8,
    NEAR_DEPTH = 2,
    TWIN_LIMIT = 1 << 20,
    SEARCH_MS = 2000, /* the nearest files come first */
};

struct search {
    const struct own_state_search *wanted;
    int64_t give_up_at;
    unsigned found;
};

/* A file's name, and a number in it that may be a rank. */
struct numbered {
    const char *directory;
    const char *name;
    const char *number;
    int size;
};

static bool is_named_as_log(const char *name)
{
    return fnmatch("*.out", name, 0) == 0 || fnmatch("*.err", name, 0) == 0 || strstr(name, "log");
}

/* What MPI keeps for itself, and the marks in this job's work directory or another's. */
static bool is_no_concern(const char *name, const struct cx_list *beside)
{
    static const char *const of_mpi[] = {"ompi.*",          "pmix[._-]*",   "spmix_appdir_*",
                                         "vader_segment.*", "sm_segment.*", NULL};
    if (strcmp(name, CX_ATTEMPTS) == 0 || strcmp(name, CX_CARRIED) == 0)
        return cx_list_has(beside, CX_CHECKPOINTS) && cx_list_has(beside, CX_OUT);
    return source_line_fits(name, of_mpi);
}

static bool is_jobs_log(const struct stat *status)
{
    struct stat log;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (fstat(fd, &log) == 0 && log.st_dev == status->st_dev && log.st_ino == status->st_ino)
            return true;
    return false;
}

static bool is_new(const struct search *search, const struct stat *status)
{
    return S_ISREG(status->st_mode) && status->st_uid == getuid() &&
           !cx_time_is_before(status->st_mtim, search->wanted->since);
}

static bool goes_on(const struct search *search)
{
    return !(search->found & FILES_STATE) && cx_monotonic_ms() < search->give_up_at;
}

/* Finds that rank's new file of the same name, with or without leading zeros. */
static bool find_twin(const struct search *search, const struct numbered *file, int rank,
                      char path[PATH_MAX])
{
    for (int width = 1; width <= file->size; width++) {
        struct stat status;
        cx_path(path, "%s/%.*s%0*d%s", file->directory, (int)(file->number - file->name),
                file->name, width, rank, file->number + file->size);
        if (stat(path, &status) == 0 && is_new(search, &status))
            return true;
    }
    return false;
}

/* For a file of rank 0. */
static unsigned compare_twins(const struct search *search, const struct numbered *file)
{
    char path[PATH_MAX];
    struct cx_buffer first = {0};
    cx_path(path, "%s/%s", file->directory, file->name);
    unsigned found = cx_file_read(path, 0, TWIN_LIMIT, &first) == 0 ? FILES_ALIKE : 0;
    for (int rank = 1; rank < search->wanted->ranks && found != FILES_FIRST_ALONE; rank++) {
        struct cx_buffer twin = {0};
        if (!find_twin(search, file, rank, path))
            found = FILES_FIRST_ALONE;
        else if (found &&
                 (cx_file_read(path, 0, TWIN_LIMIT, &twin) < 0 || twin.size != first.size ||
                  memcmp(cx_buffer_text(&twin), cx_buffer_text(&first), first.size) != 0))
            found = 0;
        cx_buffer_free(&twin);
    }
    cx_buffer_free(&first);
    return found;
}

/* As in a.h5 and a.bz2. */
static bool is_of_file_type(const struct numbered *file)
{
    const char *dot = strrchr(file->name, '.');
    return dot && file->number > dot + 1 && file->number <= dot + 3 && !file->number[1];
}

/* Ranks that finish together write the same files. So part1.json without a new part0.json is the
 * work of a rank that has done something else. */
static unsigned judge_file(const struct search *search, const char *directory, const char *name)
{
    char path[PATH_MAX];
    unsigned alone = 0;
    struct numbered file = {directory, name, name, 0};
    if (cx_is_named_as_state(name))
        return FILES_STATE;
    if (is_named_as_log(name) || search->wanted->ranks == 1)
        return 0;
    for (; *(file.number += strcspn(file.number, DIGITS)); file.number += file.size) {
        file.size = (int)strspn(file.number, DIGITS);
        long rank = strtol(file.number, NULL, 10);
        if (rank >= search->wanted->ranks || is_of_file_type(&file))
            continue;
        unsigned found = rank == 0                           ? compare_twins(search, &file)
                         : find_twin(search, &file, 0, path) ? 0
                                                             : FILES_STATE;
        if (found == 0 || found == FILES_ALIKE)
            return found;
        alone |= found;
    }
    return alone;
}

/* Appends the directories in one to `below`. */
static void search_in(struct search *search, const char *directory, bool all_are_state,
                      struct cx_list *below)
{
    struct cx_list names = {0};
    bool is_counted = file_system_counts_writes(directory);
    cx_directory_list(directory, &names);
    for (size_t i = 0; i < names.count && goes_on(search); i++) {
        char path[PATH_MAX];
        struct stat status;
        const char *name = names.items[i];
        if (is_no_concern(name, &names) || cx_path(path, "%s/%s", directory, name) < 0 ||
            lstat(path, &status) < 0)
            continue;
        if (S_ISDIR(status.st_mode) && (name[0] != '.' || search->wanted->enters_hidden))
            cx_list_add(below, path);
        else if (S_ISDIR(status.st_mode) && !is_counted)
            search->found |= FILES_UNCOUNTED;
        if (!is_new(search, &status))
            continue;
        search->found |= all_are_state ? FILES_STATE : judge_file(search, directory, name);
        const struct cx_list *ignored = search->wanted->ignored;
        if (ignored && !cx_list_has(ignored, name) && !is_named_as_log(name) &&
            !is_jobs_log(&status))
            search->found |= FILES_ANY;
        if (!is_counted && status.st_size > 0 && !is_jobs_log(&status))
            search->found |= FILES_UNCOUNTED;
    }
    cx_list_free(&names);
}

static void add_places(const struct cx_list *places, struct cx_list *directories)
{
    for (size_t i = 0; places && i < places->count; i++) {
        char path[PATH_MAX];
        char parent[PATH_MAX];
        struct stat status;
        cx_path(path, "%s", places->items[i]);
        cx_path_parent(parent, path);
        const char *directory = stat(path, &status) == 0 && S_ISDIR(status.st_mode) ? path : parent;
        if (!cx_list_has(directories, directory) && access(directory, W_OK) == 0)
            cx_list_add(directories, directory);
    }
}

unsigned own_state_search(const struct own_state_search *wanted)
{
    struct cx_list starts = {0};
    struct cx_list level = {0};
    struct search search = {wanted, cx_monotonic_ms() + SEARCH_MS, FILES_SEARCHED};
    add_places(wanted->places, &starts);
    for (size_t i = 0; i < starts.count; i++)
        cx_list_add(&level, starts.items[i]);
    for (int depth = 0; depth < MAX_DEPTH && goes_on(&search); depth++) {
        struct cx_list below = {0};
        for (size_t i = 0; i < level.count && goes_on(&search); i++) {
            bool all_are_state = depth > 0 && cx_is_named_as_state(cx_path_name(level.items[i]));
            search_in(&search, level.items[i], all_are_state, &below);
        }
        cx_list_free(&level);
        level = below;
        if (depth < NEAR_DEPTH && !goes_on(&search))
            search.found |= FILES_STATE;
    }
    /* What there was no time for, or lies too deep, may hold a save as well. */
    bool is_cut_short = level.count > 0 || !goes_on(&search);
    for (size_t i = 0; is_cut_short && i < starts.count; i++)
        search.found |= file_system_counts_writes(starts.items[i]) ? 0 : FILES_UNCOUNTED;
    cx_list_free(&starts);
    cx_list_free(&level);
    return search.found;
}

unsigned own_state_search_scratch(struct timespec since)
{
    struct cx_list places = {0};
    unsigned found =
        file_systems_list_uncounted(&places)
            ? own_state_search(&(struct own_state_search){&places, since, 1, true, NULL})
            : FILES_UNCOUNTED;
    cx_list_free(&places);
    return found;
}
