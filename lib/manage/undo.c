#include "manage/undo.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    FILE_LIMIT = 64 << 20
};

struct cx_undo_file {
    char path[PATH_MAX];
    bool existed;
    mode_t mode;
    struct cx_buffer bytes;
};

int cx_undo_remember(struct cx_undo *undo, const char *path)
{
    struct cx_undo_file *files = cx_array_grow(undo->files, undo->count, sizeof *files);
    if (!files)
        return -1;
    undo->files = files;
    struct cx_undo_file *file = &files[undo->count];
    struct stat status = {0};
    *file = (struct cx_undo_file){0};
    cx_path(file->path, "%s", path);
    int fd = cx_file_open(path, 0, &status);
    if (fd < 0 && errno != ENOENT)
        return -1;
    file->existed = fd >= 0;
    file->mode = status.st_mode & 0777;
    int result = file->existed ? cx_fd_read(fd, FILE_LIMIT, &file->bytes) : 0;
    cx_fd_close(fd);
    if (result < 0)
        cx_buffer_free(&file->bytes);
    else
        undo->count++;
    return result;
}

int cx_undo_write(struct cx_undo *undo, const char *path, const char *text, mode_t mode)
{
    if (cx_undo_remember(undo, path) < 0)
        return -1;
    return cx_file_publish(path, text, strlen(text), mode, CX_FILE_DURABLE);
}

void cx_undo_roll_back(const struct cx_undo *undo)
{
    for (size_t i = undo->count; i > 0; i--) {
        const struct cx_undo_file *file = &undo->files[i - 1];
        if (file->existed)
            cx_file_publish(file->path, file->bytes.data, file->bytes.size, file->mode,
                            CX_FILE_DURABLE);
        else
            unlink(file->path);
    }
}

void cx_undo_free(struct cx_undo *undo)
{
    for (size_t i = 0; i < undo->count; i++)
        cx_buffer_free(&undo->files[i].bytes);
    free(undo->files);
    *undo = (struct cx_undo){0};
}
