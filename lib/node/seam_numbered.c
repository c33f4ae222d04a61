/* Rows that count up in equal steps: see cx_seam_replaced(). */
#include "node/seam.h"

#include "node/rows.h"

#include <string.h>

enum {
    NOT_NUMBERED = -1,
    LOG_OTHER_LINES = 200, /* as a traceback has */
};

/* The rows that new ones replace. */
struct old_rows {
    int64_t at; /* or NOT_NUMBERED */
    struct cx_form form;
    struct cx_row model;
};

/* Whether the last rows count up to `first`. It takes three to tell, unless there are no more.
 * `step` is that of the `rows` from `first` on, if there are several. */
static bool leads_up_to(struct cx_view lines, const struct cx_form *form,
                        const struct cx_row *first, int rows, double step)
{
    struct cx_row last;
    struct cx_row before;
    if (!cx_row_take_last(&lines, form, first, CX_ROW_OTHER_LINES, &last))
        return false;
    if (rows > 1)
        return cx_row_is_step(last.count, first->count, step);
    step = first->count - last.count;
    if (cx_row_take_last(&lines, form, first, CX_ROW_OTHER_LINES, &before))
        return cx_row_is_step(before.count, last.count, step);
    return rows == 1 && step > 0 && lines.size == 0;
}

/* Where the rows from the count of `first` on start, or else the end; or NOT_NUMBERED. */
static int64_t find_rows_from(struct cx_view lines, const struct cx_form *form,
                              const struct cx_row *first, int others)
{
    struct cx_row row;
    struct cx_view rest = lines;
    double after = first->count;
    double step = 0;
    int rows = 0;
    for (; cx_row_take_last(&rest, form, first, others, &row) && row.count >= first->count;
         rows++) {
        step = rows == 1 ? after - row.count : step;
        if (rows > 0 && !cx_row_is_step(row.count, after, step))
            return NOT_NUMBERED;
        after = row.count;
        lines = rest;
    }
    return after == first->count && leads_up_to(lines, form, first, rows, step)
               ? (int64_t)lines.size
               : NOT_NUMBERED;
}

/* The rows of an array's tasks may count up too, but no task prints those of the others. */
static bool has_all_counts(struct cx_view later, const struct cx_form *form, struct cx_view rows)
{
    for (struct cx_row old, new; rows.size > 0;) {
        struct cx_view line = cx_view_first_line(rows);
        if (line.data[line.size - 1] == '\n' &&
            !(cx_row_read(line, form, &old) && cx_row_read(cx_view_first_line(later), form, &new) &&
              old.count == new.count))
            return false;
        rows = cx_view_from(rows, line.size);
        later = cx_view_from(later, cx_view_first_line(later).size);
    }
    return true;
}

/* The same where other lines stand between the rows. */
static bool log_has_all_counts(struct cx_view later, const struct old_rows *old,
                               struct cx_view rows)
{
    for (struct cx_row row, new; cx_row_take_first(&rows, &old->form, &old->model, &row);)
        if (!cx_row_take_first(&later, &old->form, &old->model, &new) || row.count != new.count)
            return false;
    return true;
}

/* For the first line of `later`. The time since a program's start goes back further than its count
 * does, so of several columns the one that keeps the most decides. */
static struct old_rows find_replaced(struct cx_view lines, struct cx_view later, bool is_shared,
                                     bool is_log)
{
    struct old_rows best = {.at = NOT_NUMBERED};
    int others = is_shared ? 0 : CX_ROW_OTHER_LINES;
    for (int i = 0; i < 2 * CX_ROW_COLUMNS; i++) {
        struct old_rows one = {.form = {i / 2, i % 2, false}};
        if (!cx_row_read(cx_view_first_line(later), &one.form, &one.model))
            continue;
        one.at = find_rows_from(lines, &one.form, &one.model, is_log ? LOG_OTHER_LINES : others);
        struct cx_view rows = cx_view_from(lines, (size_t)one.at);
        if (one.at > best.at && (!is_shared || (is_log ? log_has_all_counts(later, &one, rows)
                                                       : has_all_counts(later, &one.form, rows))))
            best = one;
    }
    return best;
}

/* The last one near the end; or an empty view. */
static struct cx_view find_numbered_row(struct cx_view lines, bool is_log)
{
    for (int i = 0; i <= (is_log ? LOG_OTHER_LINES : CX_ROW_OTHER_LINES) && lines.size > 0; i++) {
        struct cx_view line = cx_view_last_line(lines);
        if (find_replaced(lines, line, false, false).at != NOT_NUMBERED)
            return line;
        lines.size -= line.size;
    }
    return (struct cx_view){"", 0};
}

/* Then it is a row too, and not a header or a message. */
static bool starts_alike(struct cx_view line, struct cx_view row)
{
    const struct cx_form form = {0};
    struct cx_row one;
    struct cx_row other;
    return cx_row_read(line, &form, &one) && cx_row_read(row, &form, &other) &&
           strcmp(one.words, other.words) == 0;
}

/* Lines may stand before each row, as the count of atoms does in a trajectory. `head` has those
 * before the first new row. Returns where `lines` ends without the ones that they replace. */
static size_t find_frame(struct cx_view lines, struct cx_view head, bool replaces)
{
    while (replaces && lines.size > 0 && head.size > 0 &&
           cx_seam_is_like(cx_view_last_line(lines), cx_view_last_line(head))) {
        lines.size -= cx_view_last_line(lines).size;
        head.size -= cx_view_last_line(head).size;
    }
    return lines.size;
}

/* Returns the size of the end of a log, from the old rows on. */
static size_t sort_out_log(struct cx_view log, const struct old_rows *old,
                           struct cx_buffer *messages)
{
    struct cx_view end = cx_view_from(log, (size_t)old->at);
    for (struct cx_view rest = end; rest.size > 0;) {
        struct cx_row row;
        struct cx_view line = cx_view_first_line(rest);
        bool is_torn = line.data[line.size - 1] != '\n';
        if (!is_torn &&
            !(cx_row_read(line, &old->form, &row) && strcmp(row.words, old->model.words) == 0))
            cx_buffer_add(messages, line.data, line.size);
        rest = cx_view_from(rest, line.size);
    }
    return end.size;
}

int64_t cx_seam_replaced(struct cx_view earlier, struct cx_view later, int64_t repeated,
                         unsigned extent, enum cx_restart restart, struct cx_buffer *messages)
{
    if ((restart != CX_RESTART_OLDER && restart != CX_RESTART_OWN) || earlier.size == 0 ||
        repeated < 0 || (size_t)repeated > later.size || (size_t)repeated == earlier.size ||
        (repeated > 0 && later.data[repeated - 1] != '\n'))
        return 0;
    struct cx_view lines = earlier;
    if (lines.data[lines.size - 1] != '\n')
        lines.size -= cx_view_last_line(lines).size;
    later = cx_view_from(later, (size_t)repeated);
    const char *start = later.data;
    struct cx_view row = find_numbered_row(lines, messages != NULL);
    for (int i = 0; i < CX_ROW_FIRST_LINES && row.size > 0; i++) {
        struct cx_view line = cx_view_first_line(later);
        if (line.size == 0 || line.data[line.size - 1] != '\n')
            return !(extent & (CX_LATER_ALL | CX_LATER_SHARED)) && line.size < CX_SEAM_WINDOW
                       ? CX_SEAM_UNDECIDED
                       : 0;
        struct old_rows old =
            find_replaced(lines, later, extent & CX_LATER_SHARED, messages != NULL);
        if (old.at != NOT_NUMBERED && messages)
            return (int64_t)sort_out_log(earlier, &old, messages);
        if (old.at != NOT_NUMBERED)
            return (int64_t)(earlier.size -
                             find_frame(cx_view_part(lines, 0, (size_t)old.at),
                                        (struct cx_view){start, (size_t)(later.data - start)},
                                        (size_t)old.at < lines.size));
        if (starts_alike(line, row))
            break;
        later = cx_view_from(later, line.size);
    }
    return 0;
}

bool cx_seam_counts_again(struct cx_view earlier, struct cx_view later)
{
    size_t header = cx_view_common(earlier, later);
    while (header > 0 && earlier.data[header - 1] != '\n')
        header--;
    earlier = cx_view_from(earlier, header);
    later = cx_view_from(later, header);
    for (int column = 0; column < CX_ROW_COLUMNS && earlier.size > 0; column++) {
        struct cx_row rows[CX_SEAM_TELLING_LINES];
        struct cx_view rest = cx_view_from(later, cx_view_first_line(later).size);
        const struct cx_form form = {.column = column};
        if (cx_row_read(cx_view_first_line(later), &form, &rows[0]) &&
            cx_row_take_first(&rest, &form, &rows[0], &rows[1]) &&
            cx_row_take_first(&rest, &form, &rows[0], &rows[2]) &&
            cx_row_is_step(rows[1].count, rows[2].count, rows[1].count - rows[0].count) &&
            has_all_counts(later, &form, earlier))
            return true;
    }
    return false;
}

/* Whether it has `count` rows like `model` in equal steps. */
static bool find_steps(struct cx_view lines, const struct cx_form *form, const struct cx_row *model,
                       int count, double *first, double *step)
{
    struct cx_row row;
    double last = 0;
    for (int i = 0; i < count; i++) {
        if (!cx_row_take_first(&lines, form, model, &row))
            return false;
        *first = i == 0 ? row.count : *first;
        *step = i == 1 && *step == 0 ? row.count - last : *step;
        if (i > 0 && !cx_row_is_step(last, row.count, *step))
            return false;
        last = row.count;
    }
    return true;
}

bool cx_seam_starts_later(struct cx_view earlier, struct cx_view later)
{
    bool does = false;
    struct cx_view rest = earlier;
    for (int line = 0; line < CX_ROW_FIRST_LINES; line++) {
        for (int column = 0; column < CX_ROW_COLUMNS; column++) {
            struct cx_row model;
            const struct cx_form form = {.column = column, .may_be_bare = true};
            double old = 0;
            double new = 0;
            double step = 0;
            if (!cx_row_read(cx_view_first_line(rest), &form, &model) ||
                !find_steps(earlier, &form, &model, CX_SEAM_TELLING_LINES, &old, &step) ||
                !find_steps(later, &form, &model, 2, &new, &step) || old > CX_ROW_LARGEST_COUNT)
                continue;
            /* A clock goes on where the count starts over. */
            if (new <= old)
                return false;
            does = true;
        }
        rest = cx_view_from(rest, cx_view_first_line(rest).size);
    }
    return does;
}
