#include "format/index.h"

#include "base/alias.h"
#include "base/directory.h"

#include <errno.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int cx_index_home(char home[PATH_MAX])
{
    const char *variable = getenv("HOME");
    bool usable = variable && variable[0] == '/';
    if (usable && cx_path(home, "%s/" CX_HOME, variable) == 0 && cx_file_exists(home))
        return cx_path(home, "%s", variable);
    char strings[16384];
    struct passwd entry;
    struct passwd *found = NULL;
    getpwuid_r(geteuid(), &entry, strings, sizeof strings, &found);
    cx_path(home, "%s", found && found->pw_dir[0] == '/' ? found->pw_dir : usable ? variable : "");
    errno = ENOENT;
    return home[0] ? 0 : -1;
}

int cx_index_path(char path[PATH_MAX], const char *home, const char *cluster, int64_t job)
{
    return cx_path(path, "%s/" CX_INDEX "/%s/%" PRId64 "/%" PRId64, home, cluster, job / 1000, job);
}

/* Calls link() or cx_pointer_make(), making the directory and replacing an older entry as needed.
 */
static int place(int (*make)(const char *, const char *), const char *from, const char *path)
{
    char other[PATH_MAX];
    if (make(from, path) == 0)
        return 0;
    if (errno == ENOENT) {
        cx_path_parent(other, path);
        if (cx_directory_make(other, 0700) < 0)
            return -1;
    } else if (errno != EEXIST) {
        return -1;
    }
    if (cx_path_temporary(other, path) < 0 || make(from, other) < 0)
        return -1;
    int result = rename(other, path);
    int failure = errno;
    unlink(other); /* also after renaming one name of an inode over another, which does nothing */
    errno = failure;
    return result;
}

static int point(const char *path, const char *target)
{
    char current[PATH_MAX];
    if (cx_pointer_read(current, path) == 0 && strcmp(current, target) == 0)
        return 0;
    return place(cx_pointer_make, target, path);
}

int cx_index_add_root(const char *home, const char *root)
{
    uint64_t hash = 0xcbf29ce484222325U; /* FNV-1a: only has to tell one user's roots apart */
    for (const char *at = root; *at; at++)
        hash = (hash ^ (unsigned char)*at) * 0x100000001b3U;
    char path[PATH_MAX];
    cx_path(path, "%s/" CX_ROOTS "/%016" PRIx64, home, hash);
    return point(path, root);
}

int cx_index_add(const char *home, const char *cluster, int64_t job, const char *submission)
{
    char path[PATH_MAX];
    char root[PATH_MAX];
    cx_path_parent(root, submission);
    cx_index_path(path, home, cluster, job);
    return point(path, submission) < 0 ? -1 : cx_index_add_root(home, root);
}

int cx_index_add_task(const char *home, const char *cluster, int64_t array, int64_t job)
{
    char from[PATH_MAX];
    char submission[PATH_MAX];
    char path[PATH_MAX];
    cx_index_path(from, home, cluster, array);
    cx_index_path(path, home, cluster, job);
    if (array == job || place(link, from, path) == 0) /* a second name costs no inode */
        return 0;
    return cx_pointer_read(submission, from) < 0 ? -1 : point(path, submission);
}

static int read_entry(char submission[PATH_MAX], char path[PATH_MAX], const char *home,
                      const char *cluster, int64_t job)
{
    char parent[PATH_MAX];
    cx_index_path(path, home, cluster, job);
    if (cx_pointer_read(submission, path) == 0)
        return 0;
    cx_path_parent(parent, path);
    cx_directory_refresh_all(parent, home);
    return cx_pointer_read(submission, path);
}

int cx_index_find_entry(char submission[PATH_MAX], char path[PATH_MAX], const char *home,
                        const char *cluster, int64_t job)
{
    struct cx_list clusters = {0};
    int result = read_entry(submission, path, home, cluster, job);
    if (result == 0 || !cx_id_is_federated(job))
        return result;
    cx_path(path, "%s/" CX_INDEX, home);
    cx_directory_list(path, &clusters);
    for (size_t i = 0; i < clusters.count && result < 0; i++)
        result = read_entry(submission, path, home, clusters.items[i], job);
    cx_list_free(&clusters);
    return result;
}

int cx_index_find(char submission[PATH_MAX], const char *home, const char *cluster, int64_t job)
{
    char path[PATH_MAX];
    return cx_index_find_entry(submission, path, home, cluster, job);
}

int cx_index_roots(const char *home, struct cx_list *roots)
{
    char directory[PATH_MAX];
    struct cx_list names = {0};
    cx_path(directory, "%s/" CX_ROOTS, home);
    int result = cx_directory_list(directory, &names) < 0 && errno != ENOENT ? -1 : 0;
    for (size_t i = 0; i < names.count; i++) {
        char path[PATH_MAX];
        char root[PATH_MAX];
        cx_path(path, "%s/%s", directory, names.items[i]);
        if (cx_pointer_read(root, path) == 0 && !cx_list_has(roots, root))
            cx_list_add(roots, root);
    }
    cx_list_free(&names);
    return roots->failed ? -1 : result;
}
