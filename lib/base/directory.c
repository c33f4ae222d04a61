#include "base/directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum {
    /* A path cannot be deeper than this; and the recursion below stays within a small stack. */
    MAX_DEPTH = PATH_MAX / 2,
    MOST_SINGLE_FLUSHES = 32,
};

static int make_one(const char *path, mode_t mode)
{
    if (mkdir(path, mode) == 0)
        return 0;
    int failure = errno;
    struct stat status;
    if (failure != ENOENT && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return 0;
    errno = failure == EEXIST ? ENOTDIR : failure;
    return -1;
}

int cx_directory_make(const char *path, mode_t mode)
{
    char partial[PATH_MAX];
    if (make_one(path, mode) == 0)
        return 0;
    if (errno != ENOENT || !path[0] || cx_path(partial, "%s", path) < 0)
        return -1;
    for (char *slash = partial; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (make_one(partial, mode) < 0)
            return -1;
    }
    return make_one(path, mode);
}

/* Closes `fd`. */
static int list_descriptor(int fd, struct cx_list *names)
{
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory) {
        cx_fd_close(fd);
        return -1;
    }
    const struct dirent *entry = NULL;
    while (errno = 0, (entry = readdir(directory)))
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            cx_list_add(names, entry->d_name);
    int failure = names->failed ? ENOMEM : errno;
    closedir(directory);
    errno = failure;
    return failure ? -1 : 0;
}

int cx_directory_list(const char *path, struct cx_list *names)
{
    return list_descriptor(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), names);
}

void cx_directory_refresh(const char *path)
{
    int saved = errno;
    cx_fd_close(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    errno = saved;
}

void cx_directory_refresh_all(const char *path, const char *from)
{
    char parent[PATH_MAX];
    if (cx_path_is_below(path, from)) {
        cx_path_parent(parent, path);
        cx_directory_refresh_all(parent, from);
    }
    cx_directory_refresh(path);
}

static int walk(char path[PATH_MAX], cx_tree_visitor *visit, void *data)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return visit(path, NULL, data);
    int result = visit(path, &status, data);
    if (result != 0 || !S_ISDIR(status.st_mode))
        return result;

    struct cx_list names = {0};
    if (cx_directory_list(path, &names) < 0)
        result = visit(path, NULL, data);
    cx_list_sort(&names);
    size_t end = strlen(path);
    for (size_t i = 0; i < names.count && result == 0; i++) {
        size_t size = strlen(names.items[i]) + 1;
        if (end + 1 + size > PATH_MAX) {
            errno = ENAMETOOLONG;
            result = visit(path, NULL, data);
            continue;
        }
        path[end] = '/';
        memcpy(path + end + 1, names.items[i], size);
        result = walk(path, visit, data);
        path[end] = '\0';
    }
    cx_list_free(&names);
    return result;
}

int cx_tree_walk(const char *path, cx_tree_visitor *visit, void *data)
{
    char cursor[PATH_MAX];
    if (cx_path(cursor, "%s", path) < 0)
        return visit(path, NULL, data);
    return walk(cursor, visit, data);
}

static int sync_entry(const char *path, const struct stat *status, void *data)
{
    int *left = data;
    if (!status)
        return -1;
    if (--*left < 0)
        return 1;
    return S_ISREG(status->st_mode) || S_ISDIR(status->st_mode) ? cx_file_sync(path) : 0;
}

int cx_tree_sync(const char *path)
{
    /* Each flush waits for the disk. For many files, one of their whole file system is quicker. */
    int left = MOST_SINGLE_FLUSHES;
    int result = cx_tree_walk(path, sync_entry, &left);
    if (result <= 0)
        return result;
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    result = fd < 0 ? -1 : syncfs(fd);
    cx_fd_close(fd);
    return result;
}

/* Works through descriptors, so that swapping a directory for a link cannot lead it outside. */
static int remove_at(int parent, const char *name, const struct stat *above, int depth)
{
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -1;
    if (!S_ISDIR(status.st_mode))
        return unlinkat(parent, name, 0) < 0 && errno != ENOENT ? -1 : 0;
    if (depth > MAX_DEPTH || (above && above->st_dev != status.st_dev)) {
        errno = depth > MAX_DEPTH ? ENAMETOOLONG : EXDEV;
        return -1;
    }
    if ((status.st_mode & S_IRWXU) != S_IRWXU)
        fchmodat(parent, name, S_IRWXU, AT_SYMLINK_NOFOLLOW);
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? 0 : -1;
    struct cx_list names = {0};
    int result = list_descriptor(fcntl(fd, F_DUPFD_CLOEXEC, 0), &names);
    for (size_t i = 0; i < names.count && result == 0; i++)
        result = remove_at(fd, names.items[i], &status, depth + 1);
    cx_list_free(&names);
    cx_fd_close(fd);
    return result < 0 || (unlinkat(parent, name, AT_REMOVEDIR) < 0 && errno != ENOENT) ? -1 : 0;
}

int cx_tree_remove(const char *path)
{
    /* A slash at the end would make the kernel follow a link. */
    char bare[PATH_MAX];
    int size = (int)strnlen(path, PATH_MAX);
    while (size > 1 && size < PATH_MAX && path[size - 1] == '/')
        size--;
    return cx_path(bare, "%.*s", size, path) < 0 ? -1 : remove_at(AT_FDCWD, bare, NULL, 0);
}
