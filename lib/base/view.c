#include "base/view.h"

#include "base/file.h"

#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

int cx_view_open(struct cx_view *view, const char *path)
{
    struct stat status;
    *view = (struct cx_view){"", 0};
    int fd = cx_file_open(path, CX_FILE_FOLLOW, &status);
    if (fd < 0)
        return -1;
    size_t size = (size_t)status.st_size;
    void *data = size > 0 ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : NULL;
    cx_fd_close(fd);
    if (data == MAP_FAILED)
        return -1;
    if (data)
        *view = (struct cx_view){data, size};
    return 0;
}

void cx_view_close(struct cx_view *view)
{
    if (view->size > 0)
        munmap((void *)view->data, view->size);
    *view = (struct cx_view){"", 0};
}

struct cx_view cx_view_part(struct cx_view view, size_t offset, size_t size)
{
    if (offset >= view.size)
        return (struct cx_view){"", 0};
    size_t left = view.size - offset;
    return (struct cx_view){view.data + offset, size < left ? size : left};
}

struct cx_view cx_view_from(struct cx_view view, size_t offset)
{
    return cx_view_part(view, offset, SIZE_MAX);
}

size_t cx_view_common(struct cx_view one, struct cx_view other)
{
    size_t size = 0;
    while (size < one.size && size < other.size && one.data[size] == other.data[size])
        size++;
    return size;
}

struct cx_view cx_view_first_line(struct cx_view view)
{
    const char *end = view.size > 0 ? memchr(view.data, '\n', view.size) : NULL;
    return end ? cx_view_part(view, 0, (size_t)(end - view.data) + 1) : view;
}

struct cx_view cx_view_last_line(struct cx_view view)
{
    const char *end = view.size > 1 ? memrchr(view.data, '\n', view.size - 1) : NULL;
    return end ? cx_view_from(view, (size_t)(end - view.data) + 1) : view;
}

size_t cx_view_count_lines(struct cx_view view)
{
    size_t count = 0;
    for (; view.size > 0; count++)
        view = cx_view_from(view, cx_view_first_line(view).size);
    return count;
}

size_t cx_view_find_line(struct cx_view view, struct cx_view line, size_t offset)
{
    while (offset < view.size) {
        const char *at = memmem(view.data + offset, view.size - offset, line.data, line.size);
        if (!at)
            break;
        offset = (size_t)(at - view.data);
        if (offset == 0 || at[-1] == '\n')
            return offset;
        offset++;
    }
    return view.size;
}
