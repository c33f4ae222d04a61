/* A program may print more after the save that it was warned to write, and then prints that again
 * when it resumes. But most only flush their buffer then, and their next row may be like the last.
 */
#include "node/seam.h"

#include <string.h>

enum {
    FIRST_PIECES = 8,  /* lines that every frame of a trajectory may start with */
    PIECE_SIZE = 8,    /* in place of a line, where the output is no text */
    PARTING_LINES = 3, /* such as "interrupted, state saved" */
};

struct parts {
    struct cx_view earlier;
    struct cx_view later;
    bool is_text;
    bool may_wait; /* for more of the later one */
};

/* Empty if it is not all there. */
static struct cx_view piece_at(const struct parts *parts, size_t at)
{
    struct cx_view rest = cx_view_from(parts->later, at);
    struct cx_view piece =
        parts->is_text ? cx_view_first_line(rest) : cx_view_part(rest, 0, PIECE_SIZE);
    bool is_whole = parts->is_text ? piece.size > 0 && piece.data[piece.size - 1] == '\n'
                                   : piece.size == PIECE_SIZE;
    return cx_view_part(piece, 0, is_whole ? piece.size : 0);
}

static size_t find(const struct parts *parts, struct cx_view piece, size_t from)
{
    if (parts->is_text)
        return cx_view_find_line(parts->earlier, piece, from);
    struct cx_view rest = cx_view_from(parts->earlier, from);
    const char *found = memmem(rest.data, rest.size, piece.data, piece.size);
    return found ? (size_t)(found - parts->earlier.data) : parts->earlier.size;
}

/* Where the later part would start in the earlier, by its first piece that is there only once. */
static int64_t find_start(const struct parts *parts, bool *is_undecided)
{
    size_t offset = 0;
    for (int i = 0; i < FIRST_PIECES; i++) {
        struct cx_view piece = piece_at(parts, offset);
        *is_undecided = piece.size == 0 && parts->may_wait;
        size_t at = piece.size > 0 ? find(parts, piece, 0) : parts->earlier.size;
        if (at == parts->earlier.size)
            break;
        if (find(parts, piece, at + 1) == parts->earlier.size)
            return (int64_t)at - (int64_t)offset;
        offset += piece.size;
    }
    return -1;
}

static bool is_parting(struct cx_view lines, struct cx_view rows)
{
    if (cx_view_count_lines(lines) > PARTING_LINES || !cx_seam_has_letter(lines))
        return false;
    for (; lines.size > 0; lines = cx_view_from(lines, cx_view_first_line(lines).size)) {
        struct cx_view line = cx_view_first_line(lines);
        bool is_word =
            !cx_seam_has_fields(line) && cx_seam_has_letter(rows) && !cx_seam_has_fields(rows);
        if (is_word || (line.size > 1 && (cx_seam_is_like(line, cx_view_first_line(rows)) ||
                                          cx_seam_is_like(line, cx_view_last_line(rows)))))
            return false;
    }
    return true;
}

static bool do_tell(const struct parts *parts, size_t at, struct cx_view rows)
{
    struct cx_view further = cx_view_from(parts->later, rows.size);
    if (!parts->is_text)
        return rows.size > PIECE_SIZE;
    if (further.size == 0)
        return cx_seam_has_fields(rows) || cx_seam_has_letter(rows);
    return cx_seam_count_different(rows) >= CX_SEAM_TELLING_LINES ||
           (cx_seam_has_fields(rows) &&
            (cx_seam_count_different(rows) > 1 ||
             cx_seam_counts_on(cx_view_part(parts->earlier, 0, at + rows.size), further)));
}

struct cx_late_rows cx_seam_late_rows(struct cx_view earlier, struct cx_view later, bool is_all)
{
    static const struct cx_late_rows none = {0};
    static const struct cx_late_rows undecided = {.size = CX_SEAM_UNDECIDED};
    struct cx_view head = cx_view_part(earlier, 0, CX_SEAM_WINDOW);
    struct parts parts = {earlier, later, .is_text = !memchr(head.data, '\0', head.size),
                          .may_wait = !is_all && later.size < CX_SEAM_WINDOW};
    bool is_undecided = false;
    int64_t at = find_start(&parts, &is_undecided);
    if (at < 0)
        return is_undecided ? undecided : none;
    struct cx_view rest = cx_view_from(earlier, (size_t)at);
    struct cx_view rows = cx_view_part(rest, 0, cx_view_common(rest, later));
    if (rows.size >= CX_SEAM_WINDOW)
        return (struct cx_late_rows){(int64_t)rest.size, (size_t)at, true};
    if (rows.size == later.size && parts.may_wait)
        return undecided;
    if (parts.is_text && rows.size > 0 && rows.data[rows.size - 1] != '\n')
        rows.size -= cx_view_last_line(rows).size;
    if (rows.size == 0 || (rows.size < rest.size &&
                           !(parts.is_text && is_parting(cx_view_from(rest, rows.size), rows))))
        return none;
    struct cx_view further = cx_view_from(later, rows.size);
    size_t again = cx_view_common(rows, further);
    bool may_be_cycle = again == rows.size || again == further.size;
    if (parts.may_wait && (again == further.size || piece_at(&parts, rows.size).size == 0))
        return undecided;
    if (further.size > 0 && may_be_cycle)
        return none;
    return (struct cx_late_rows){(int64_t)rows.size, (size_t)at, do_tell(&parts, (size_t)at, rows)};
}
