#include "base/alias.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    COPY_LIMIT = 512 << 20
};

static int copy(const char *from, const char *to)
{
    struct stat status;
    struct cx_buffer bytes = {0};
    int result = stat(from, &status) < 0 ? -1 : cx_file_read(from, 0, COPY_LIMIT, &bytes);
    if (result == 0)
        result = cx_file_publish(to, bytes.data, bytes.size, status.st_mode & ACCESSPERMS,
                                 CX_FILE_ONCE | CX_FILE_SYNCED);
    cx_buffer_free(&bytes);
    return result;
}

int cx_alias_make(const char *from, const char *relative, const char *to)
{
    if (link(from, to) == 0)
        return 0;
    if (errno == EEXIST || errno == ENOENT)
        return -1;
    if (symlink(relative, to) == 0)
        return 0;
    return cx_lacks_links(errno) ? copy(from, to) : -1;
}

int cx_pointer_make(const char *text, const char *path)
{
    if (symlink(text, path) == 0)
        return 0;
    return cx_lacks_links(errno) ? cx_file_publish(path, text, strlen(text), 0600, CX_FILE_ONCE)
                                 : -1;
}

int cx_pointer_read(char text[PATH_MAX], const char *path)
{
    struct cx_buffer bytes = {0};
    ssize_t size = readlink(path, text, PATH_MAX - 1);
    text[size < 0 ? 0 : size] = '\0';
    if (size >= 0 || errno != EINVAL)
        return size < 0 ? -1 : 0;
    int result = cx_file_read(path, 0, PATH_MAX - 1, &bytes);
    if (result == 0)
        result = cx_path(text, "%s", bytes.data);
    cx_buffer_free(&bytes);
    return result;
}
