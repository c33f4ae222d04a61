/* Where the site key may lie. It needs no libsodium, so that the plugin can link it. */
#include "format/sitekey.h"

#include "base/file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static int check_ancestors(const char *path, uid_t owner, struct cx_error *error)
{
    char directory[PATH_MAX];
    char below[PATH_MAX];
    cx_path(directory, "%s", path);
    do {
        struct stat status;
        memcpy(below, directory, sizeof below);
        cx_path_parent(directory, below);
        if (stat(directory, &status) < 0)
            return cx_fail(error, "cannot examine %s, above the site key: %m", directory);
        /* In a sticky directory, others cannot replace what is not theirs. */
        bool open_to_others = status.st_mode & (S_IWGRP | S_IWOTH) && !(status.st_mode & S_ISVTX);
        errno = EPERM;
        if (open_to_others || (status.st_uid != 0 && status.st_uid != owner))
            return cx_fail(error,
                           "others could replace the site key %s, because they can write to %s. "
                           "Give that directory to root, and chmod go-w it.",
                           path, directory);
    } while (strcmp(directory, below) != 0);
    return 0;
}

int cx_site_key_check(const char *path, uid_t owner, struct cx_error *error)
{
    char real[PATH_MAX];
    struct stat status;
    if (!realpath(path, real) || lstat(real, &status) < 0)
        return cx_fail(error, "cannot find the site key %s: %m. An admin makes it with: %s", path,
                       "clustrix keygen");
    errno = EPERM;
    if (!S_ISREG(status.st_mode))
        return cx_fail(error, "the site key %s is not a regular file", path);
    if (status.st_uid != owner || status.st_mode & (S_IRWXG | S_IRWXO))
        return cx_fail(error,
                       "the site key %s is not private: it has owner %u and mode %03o. An admin "
                       "should replace it, with owner %u and mode 600.",
                       path, status.st_uid, status.st_mode & 0777, owner);
    if (check_ancestors(path, owner, error) < 0)
        return -1;
    return strcmp(path, real) == 0 ? 0 : check_ancestors(real, owner, error);
}
