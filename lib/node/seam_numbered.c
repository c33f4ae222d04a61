/* Rows that count up in equal steps, such as "epoch 7 loss 0.31". See cx_seam_replaced(). */
#include "node/seam.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    ROW_LIMIT = 256,
    COLUMNS = 4,      /* the count is one of a row's first so many numbers */
    OTHER_LINES = 20, /* may stand between the rows at a save, as "saving" does */
};

struct row {
    char label[ROW_LIMIT]; /* what stands before its count, without the padding */
    double count;
};

/* False unless the line has a number in this column, and more after it. */
static bool read_row(struct cx_view line, int column, struct row *row)
{
    char text[ROW_LIMIT] = "";
    char *label = row->label;
    memcpy(text, line.data, line.size < sizeof text ? line.size : sizeof text - 1);
    for (char *at = text; *at;) {
        char *end = at + 1;
        bool is_number = isdigit((unsigned char)*at);
        if (is_number)
            row->count = strtod(at, &end);
        if (is_number && column-- == 0) {
            *label = '\0';
            return end[strspn(end, " \t\r\n")];
        }
        for (; at < end; at++)
            if (*at != ' ')
                *label++ = *at;
    }
    return false;
}

/* Takes the last line off, and returns whether it is a row like `model`. */
static bool take_row(struct cx_view *lines, int column, const struct row *model, struct row *row)
{
    struct cx_view line = cx_view_last_line(*lines);
    lines->size -= line.size;
    return read_row(line, column, row) && strcmp(row->label, model->label) == 0;
}

/* A printed time may have been rounded. */
static bool is_step(double from, double to, double step)
{
    return step > 0 && to - from > 0.99 * step && to - from < 1.01 * step;
}

/* Whether the last two rows, or the only one, count up to `first`. `step` is 0 if it is not known.
 */
static bool leads_up_to(struct cx_view lines, int column, const struct row *first, double step)
{
    struct row row;
    double after = first->count;
    int rows = 0;
    for (int others = 0; lines.size > 0 && others < OTHER_LINES && rows < 2;) {
        if (!take_row(&lines, column, first, &row)) {
            others++;
            continue;
        }
        step = step > 0 ? step : after - row.count;
        if (!is_step(row.count, after, step))
            return false;
        after = row.count;
        rows++;
    }
    return rows == 2 || (rows == 1 && lines.size == 0);
}

/* Takes off the rows from the count of `first` on. False if they are not numbered in this column.
 */
static bool take_rows_from(struct cx_view *lines, int column, const struct row *first)
{
    struct row row;
    struct cx_view rest = *lines;
    double after = first->count;
    double step = 0;
    for (int rows = 0; take_row(&rest, column, first, &row) && row.count >= first->count; rows++) {
        step = rows == 1 ? after - row.count : step;
        if (rows > 0 && !is_step(row.count, after, step))
            return false;
        after = row.count;
        *lines = rest;
    }
    return after == first->count && leads_up_to(*lines, column, first, step);
}

int64_t cx_seam_replaced(struct cx_view earlier, struct cx_view later, int64_t repeated,
                         bool is_all, enum cx_restart restart)
{
    if (restart != CX_RESTART_OLDER || earlier.size == 0 || repeated < 0 ||
        (size_t)repeated > later.size || (repeated > 0 && later.data[repeated - 1] != '\n'))
        return 0;
    struct cx_view line = cx_view_first_line(cx_view_part(later, (size_t)repeated, ROW_LIMIT));
    if (line.size < ROW_LIMIT && !memchr(line.data, '\n', line.size))
        return is_all ? 0 : CX_SEAM_UNDECIDED;
    struct row first;
    for (int column = 0; column < COLUMNS && read_row(line, column, &first); column++) {
        struct cx_view lines = earlier;
        if (lines.data[lines.size - 1] != '\n')
            lines.size -= cx_view_last_line(lines).size;
        if (take_rows_from(&lines, column, &first))
            return (int64_t)(earlier.size - lines.size);
    }
    return 0;
}
