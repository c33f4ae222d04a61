/* Rows that may be missing at a seam, or be there twice: see cx_seam_fault(). */
#include "node/seam.h"

#include "node/rows.h"

#include <stdlib.h>
#include <string.h>

#define IF_A_LOG " If that output is only a log, retry with a --script that names it like run.log."

#define GAP                                                                                        \
    "has gone on after rows that are missing. They were still in its buffer, or in that of srun, " \
    "when it was ended. Have it flush its output before each save, as `python -u` does, or write " \
    "the file by itself. Then retry with --fresh." IF_A_LOG

#define TWICE                                                                                      \
    "has gone back to an older save, and nothing shows where in its output that lies. Rows may "   \
    "be there twice, or be missing. Have it number its rows and flush them before each save. "     \
    "Then retry with --fresh." IF_A_LOG

#define UNSEEN                                                                                     \
    "has gone on from a save and printed rows with no count, but none are there from before "      \
    "that save. They may have been in its buffer when it was ended. Have it flush its output "     \
    "before each save, as `python -u` does, and retry with --fresh. If it prints them only at "    \
    "its end, none are missing: retry with a --script that prints to a name like table.log."

#define LATE                                                                                       \
    "has started with just the rows that it had printed last, after any save. Nothing shows "      \
    "whether they are new, or there twice. Have it number its rows, or exit right after a "        \
    "save. Then retry with --fresh." IF_A_LOG

enum {
    SMALLEST_BUFFER = 4096,
    FLUSH_NS = 250 * 1000 * 1000,
    ROWS_IN_A_RUN = 4, /* fewer lines that read alike are taken for a final result */
    SIDE_ROWS = 3,     /* are looked at on each side */
};

/* A later one decides over an earlier one. */
enum count {
    COUNT_NONE,
    COUNT_GOES_BACK,
    COUNT_JUMPS,
    COUNT_GOES_ON,
};

/* The equal steps between rows. */
struct steps {
    double size;
    int count;
    bool are_uneven;
};

static void add_step(struct steps *steps, double from, double to)
{
    steps->size = steps->count++ == 0 ? to - from : steps->size;
    steps->are_uneven |= !cx_row_is_step(from, to, steps->size);
}

/* Another rank or job may have come further, or less far. */
static bool has_count(struct cx_view lines, const struct cx_form *form, const struct cx_row *model,
                      double before, double step)
{
    for (struct cx_row row; lines.size > 0;) {
        struct cx_view line = cx_view_first_line(lines);
        if (line.data[line.size - 1] == '\n' && cx_row_read(line, form, &row) &&
            strcmp(row.words, model->words) == 0 && cx_row_is_step(before, row.count, step))
            return true;
        lines = cx_view_from(lines, line.size);
    }
    return false;
}

/* From the line at offset `at` of the later part. */
static enum count follow_count(struct cx_view earlier, struct cx_view all_later, size_t at,
                               const struct cx_form *form, bool may_lack_all)
{
    struct cx_view later = cx_view_from(all_later, at);
    struct cx_row first;
    struct cx_row row;
    struct steps steps = {0};
    struct cx_view rest = later;
    if (!cx_row_read(cx_view_first_line(later), form, &first) || first.count > CX_ROW_LARGEST_COUNT)
        return COUNT_NONE;
    double near = first.count;
    for (int i = 0; i < SIDE_ROWS && cx_row_take_first(&rest, form, &first, &row); i++) {
        if (i > 0)
            add_step(&steps, near, row.count);
        near = row.count;
    }
    double last = 0;
    int rows = 0;
    for (rest = earlier;
         rows < SIDE_ROWS && cx_row_take_last(&rest, form, &first, CX_ROW_OTHER_LINES, &row);
         rows++) {
        if (rows > 0)
            add_step(&steps, row.count, near);
        near = row.count;
        last = rows == 0 ? row.count : last;
    }
    if (steps.are_uneven || (rows == 0 && (!may_lack_all || rest.size > 0)))
        return COUNT_NONE;
    if (steps.count > 0 && cx_row_is_step(last, first.count, steps.size))
        return COUNT_GOES_ON;
    if (steps.count < 2)
        return COUNT_NONE;
    double jump = (first.count - last) / steps.size;
    bool is_whole = jump > 1.5 && jump < CX_ROW_LARGEST_COUNT &&
                    cx_row_is_step((double)(int64_t)(jump - 0.5), jump, 1);
    bool is_missing = is_whole && !has_count(earlier, form, &first, last, steps.size) &&
                      !has_count(all_later, form, &first, last, steps.size);
    return is_missing ? COUNT_JUMPS : COUNT_GOES_BACK;
}

/* By the first line that has a count. */
static enum count follow_counts(struct cx_view earlier, struct cx_view later, bool may_lack_all)
{
    enum count best = COUNT_NONE;
    size_t at = 0;
    for (int line = 0; line < CX_ROW_FIRST_LINES && best == COUNT_NONE; line++) {
        for (int i = 0; i < 2 * CX_ROW_COLUMNS; i++) {
            enum count one = follow_count(earlier, later, at, &(struct cx_form){i / 2, i % 2, true},
                                          may_lack_all);
            best = one > best ? one : best;
        }
        at += cx_view_first_line(cx_view_from(later, at)).size;
    }
    return best;
}

bool cx_seam_counts_on(struct cx_view earlier, struct cx_view later)
{
    return follow_counts(earlier, later, false) == COUNT_GOES_ON;
}

static bool has_further_row(struct cx_view earlier, struct cx_view later)
{
    for (int i = 0; i < CX_ROW_FIRST_LINES; i++) {
        if (cx_seam_continues(earlier, later))
            return true;
        later = cx_view_from(later, cx_view_first_line(later).size);
    }
    return false;
}

static size_t count_like(struct cx_view lines, struct cx_view model)
{
    size_t count = 0;
    for (; lines.size > 0; lines = cx_view_from(lines, cx_view_first_line(lines).size))
        count += cx_seam_is_like(cx_view_first_line(lines), model);
    return count;
}

/* Whether `later` starts with rows of a kind that `earlier` has none of. */
static bool starts_new_rows(struct cx_view earlier, struct cx_view later)
{
    later = cx_view_part(later, 0, CX_ROW_LIMIT * (size_t)CX_ROW_OTHER_LINES);
    for (int i = 0; i < CX_ROW_FIRST_LINES && earlier.size < SMALLEST_BUFFER; i++) {
        struct cx_row row;
        struct cx_view line = cx_view_first_line(later);
        if (cx_row_read(line, &(struct cx_form){.may_be_bare = true}, &row) &&
            count_like(later, line) >= ROWS_IN_A_RUN)
            return count_like(earlier, line) == 0;
        later = cx_view_from(later, line.size);
    }
    return false;
}

static bool ends_with(struct cx_view view, struct cx_view end)
{
    return view.size >= end.size &&
           cx_view_starts_with(cx_view_from(view, view.size - end.size), end);
}

bool cx_seam_is_in_doubt(int64_t written, int64_t save_began, int64_t saved, size_t size)
{
    bool is_flushed = size < SMALLEST_BUFFER || llabs(save_began - written) <= FLUSH_NS ||
                      saved - written <= FLUSH_NS;
    return written >= saved || (written >= 0 && !is_flushed);
}

const char *cx_seam_fault(const struct cx_seam *seam)
{
    if (seam->replaced > 0)
        return NULL; /* and the end of `earlier` may be gone */
    struct cx_view earlier = seam->earlier;
    struct cx_view last = cx_view_last_line(earlier);
    struct cx_view later = cx_view_part(seam->later, seam->repeated, CX_SEAM_WINDOW);
    bool is_older = seam->restart == CX_RESTART_OLDER;
    bool goes_on = seam->restart < CX_RESTART_FINISHED && seam->restart != CX_RESTART_UNEVEN;
    bool is_torn = last.size > 0 && last.data[last.size - 1] != '\n';
    bool overlaps = cx_view_count_lines(cx_view_part(earlier, 0, CX_SEAM_WINDOW)) > 1 &&
                    ends_with(cx_view_part(seam->later, 0, seam->repeated), last);
    bool has_new_rows = starts_new_rows(earlier, later); /* then what overlaps is a header */
    if (!goes_on || (overlaps && !has_new_rows) || seam->repeated > seam->later.size)
        return NULL;
    if (seam->restart == CX_RESTART_LATE && cx_seam_late_rows(earlier, later, true).size > 0)
        return LATE;
    earlier.size -= is_torn ? last.size : 0;
    earlier =
        cx_view_from(earlier, earlier.size > CX_SEAM_WINDOW ? earlier.size - CX_SEAM_WINDOW : 0);
    enum count count = follow_counts(earlier, later, is_older);
    if (count == COUNT_JUMPS || (is_torn && is_older && has_further_row(earlier, later)))
        return GAP;
    if (is_older && seam->was_unwarned && count == COUNT_NONE && has_new_rows)
        return UNSEEN;
    bool is_in_doubt = is_older && seam->is_in_doubt && count != COUNT_GOES_ON && later.size > 0;
    return is_in_doubt && (is_torn || has_further_row(earlier, later)) ? TWICE : NULL;
}
