/* A program may print more after the save that it was warned to write, and then prints that again
 * when it resumes. But most only flush their buffer then, and their next row may be like the last.
 */
#include "node/seam.h"

static bool is_whole(struct cx_view line)
{
    return line.size > 0 && line.data[line.size - 1] == '\n';
}

int64_t cx_seam_late_rows(struct cx_view earlier, struct cx_view later, bool is_all)
{
    bool may_wait = !is_all && later.size < CX_SEAM_WINDOW;
    struct cx_view line = cx_view_first_line(later);
    if (!is_whole(line))
        return may_wait ? CX_SEAM_UNDECIDED : 0;
    size_t at = cx_view_find_line(earlier, line, 0);
    if (at == earlier.size || cx_view_find_line(earlier, line, at + 1) < earlier.size)
        return 0;
    struct cx_view rest = cx_view_from(earlier, at);
    size_t common = cx_view_common(rest, later);
    if (common < rest.size && common < CX_SEAM_WINDOW)
        return may_wait && common == later.size ? CX_SEAM_UNDECIDED : 0;
    struct cx_view next = cx_view_first_line(cx_view_from(later, rest.size));
    if (may_wait && !is_whole(next))
        return CX_SEAM_UNDECIDED;
    bool is_cycle = cx_view_starts_with(next, line);
    return is_cycle ? 0 : (int64_t)rest.size;
}

bool cx_seam_late_rows_tell(struct cx_view earlier, struct cx_view later, size_t size)
{
    struct cx_view rows = cx_view_from(earlier, earlier.size - size);
    if (size == later.size)
        return cx_seam_has_fields(rows) || cx_seam_has_letter(rows);
    return cx_view_count_lines(rows) >= CX_SEAM_TELLING_LINES ||
           (cx_seam_has_fields(rows) && cx_seam_counts_on(earlier, cx_view_from(later, size)));
}
