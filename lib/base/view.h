/* A file's bytes as memory, however large the file is. A process dies of SIGBUS if the file shrinks
 * meanwhile, so no shepherd uses this. */
#ifndef CX_VIEW_H
#define CX_VIEW_H

#include <stdbool.h>
#include <stddef.h>

struct cx_view {
    const char *data;
    size_t size;
};

/* Maps a regular file. The view is empty where that fails. */
int cx_view_open(struct cx_view *view, const char *path);
void cx_view_close(struct cx_view *view);

/* At most `size` bytes from `offset` on; both may be too large. Such a part is not closed. */
struct cx_view cx_view_part(struct cx_view view, size_t offset, size_t size);
struct cx_view cx_view_from(struct cx_view view, size_t offset);

/* How many bytes both start with. */
size_t cx_view_common(struct cx_view one, struct cx_view other);

static inline bool cx_view_starts_with(struct cx_view view, struct cx_view start)
{
    return view.size >= start.size && cx_view_common(view, start) == start.size;
}

/* These include the newline, if the line has one. */
struct cx_view cx_view_first_line(struct cx_view view);
struct cx_view cx_view_last_line(struct cx_view view);

size_t cx_view_count_lines(struct cx_view view);

/* Where a line first stands, at or after `offset`; or the view's size. */
size_t cx_view_find_line(struct cx_view view, struct cx_view line, size_t offset);

#endif
