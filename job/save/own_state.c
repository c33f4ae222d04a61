#include "save/own_state.h"

#include "base/directory.h"
#include "base/duration.h"
#include "core/source.h"
#include "format/workdir.h"

#include <fnmatch.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#define DIGITS "0123456789"

enum {
    MAX_DEPTH = 8,
    NEAR_DEPTH = 2,
    TWIN_LIMIT = 1 << 20,
    SEARCH_MS = 2000, /* the nearest files come first */
    LUSTRE_MAGIC = 0x0BD00BD0,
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

static bool is_named_as_log(const char *name)
{
    return fnmatch("*.out", name, 0) == 0 || fnmatch("*.err", name, 0) == 0 || strstr(name, "log");
}

/* The marks, other jobs' work directories, and what MPI keeps for itself. */
static bool is_no_concern(const char *name)
{
    static const char *const patterns[] = {CX_ATTEMPTS, "ompi.*", "*pmix*", "*_segment.*", NULL};
    return source_line_fits(name, patterns);
}

/* Whether the kernel adds what a process writes there to its write_bytes. It does not for tmpfs,
 * nor for a file system with a cache of its own, such as GPFS. */
static bool counts_writes(const char *directory)
{
    static const uint32_t counting[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                        NFS_SUPER_MAGIC, LUSTRE_MAGIC};
    struct statfs system = {0};
    statfs(directory, &system);
    for (size_t i = 0; i < CX_COUNT(counting); i++)
        if ((uint32_t)system.f_type == counting[i])
            return true;
    return false;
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
    const struct timespec *time = &status->st_mtim;
    const struct timespec *since = &search->wanted->since;
    return S_ISREG(status->st_mode) && status->st_uid == getuid() &&
           (time->tv_sec > since->tv_sec ||
            (time->tv_sec == since->tv_sec && time->tv_nsec >= since->tv_nsec));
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
    if (is_named_as_state(name))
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
    cx_directory_list(directory, &names);
    for (size_t i = 0; i < names.count && goes_on(search); i++) {
        char path[PATH_MAX];
        struct stat status;
        const char *name = names.items[i];
        if (is_no_concern(name) || cx_path(path, "%s/%s", directory, name) < 0 ||
            lstat(path, &status) < 0)
            continue;
        if (S_ISDIR(status.st_mode) && name[0] != '.')
            cx_list_add(below, path);
        if (!is_new(search, &status))
            continue;
        search->found |= all_are_state ? FILES_STATE : judge_file(search, directory, name);
        if (status.st_size > 0 && !is_jobs_log(&status) && !counts_writes(directory))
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
    struct cx_list level = {0};
    struct search search = {wanted, cx_monotonic_ms() + SEARCH_MS, FILES_SEARCHED};
    add_places(wanted->places, &level);
    for (int depth = 0; depth < MAX_DEPTH && goes_on(&search); depth++) {
        struct cx_list below = {0};
        for (size_t i = 0; i < level.count && goes_on(&search); i++) {
            bool all_are_state = depth > 0 && is_named_as_state(cx_path_name(level.items[i]));
            search_in(&search, level.items[i], all_are_state, &below);
        }
        cx_list_free(&level);
        level = below;
        if (depth < NEAR_DEPTH && !goes_on(&search))
            search.found |= FILES_STATE;
    }
    cx_list_free(&level);
    return search.found;
}

unsigned own_state_search_scratch(struct timespec since)
{
    const char *const directories[] = {"/tmp", "/dev/shm", getenv("TMPDIR")};
    struct cx_list places = {0};
    for (size_t i = 0; i < CX_COUNT(directories); i++)
        if (directories[i] && access(directories[i], W_OK) == 0 && !counts_writes(directories[i]))
            cx_list_add(&places, directories[i]);
    unsigned found = own_state_search(&(struct own_state_search){&places, since, 1});
    cx_list_free(&places);
    return found;
}
