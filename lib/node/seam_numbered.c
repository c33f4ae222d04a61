/* Rows that count up in equal steps, such as "epoch 7 loss 0.31". See cx_seam_replaced(). */
#include "node/seam.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    ROW_LIMIT = 256,
    COLUMNS = 8,      /* the count is one of a row's first so many numbers */
    OTHER_LINES = 20, /* may stand between two rows */
    FIRST_LINES = 8,  /* of the later output, among which is its first row */
    NOT_NUMBERED = -1,
};

struct form {
    int column;
    bool takes_all_words; /* and not only those before the count, as "6 train" and "6 test" need */
    bool is_shared;       /* other lines may be another job's, and must stay */
};

struct row {
    char words[ROW_LIMIT]; /* without numbers and padding */
    double count;
};

/* A time of day may seem to count up too. */
static char *skip_clock(char *at)
{
    size_t size = strspn(at, "0123456789:.,");
    const char *colon = memchr(at, ':', size);
    return colon && isdigit((unsigned char)colon[1]) ? at + size : NULL;
}

/* False unless the line has a number in the form's column, and something else. */
static bool read_row(struct cx_view line, const struct form *form, struct row *row)
{
    char text[ROW_LIMIT] = "";
    char *words = row->words;
    int numbers = 0;
    bool has_words = false;
    memcpy(text, line.data, line.size < sizeof text ? line.size : sizeof text - 1);
    for (char *at = text; *at;) {
        if (isdigit((unsigned char)*at)) {
            char *after_clock = skip_clock(at);
            double number = strtod(at, &at);
            if (after_clock)
                at = after_clock;
            else if (numbers++ == form->column)
                row->count = number;
            continue;
        }
        has_words |= isalpha((unsigned char)*at) != 0;
        if (isalpha((unsigned char)*at) && (numbers <= form->column || form->takes_all_words))
            *words++ = *at;
        at++;
    }
    *words = '\0';
    return numbers > form->column && (numbers > 1 || has_words);
}

/* Takes lines off the end, up to and with the last row like `model`. */
static bool take_row(struct cx_view *lines, const struct form *form, const struct row *model,
                     int most_others, struct row *row)
{
    for (int others = 0; lines->size > 0 && others <= most_others; others++) {
        struct cx_view line = cx_view_last_line(*lines);
        lines->size -= line.size;
        if (read_row(line, form, row) && strcmp(row->words, model->words) == 0)
            return true;
    }
    return false;
}

/* A printed time may have been rounded. */
static bool is_step(double from, double to, double step)
{
    return step > 0 && to - from > 0.99 * step && to - from < 1.01 * step;
}

/* Whether the last rows count up to `first`. It takes three to tell, unless there are no more.
 * `step` is that of the `rows` from `first` on, if there are several. */
static bool leads_up_to(struct cx_view lines, const struct form *form, const struct row *first,
                        int rows, double step)
{
    struct row last;
    struct row before;
    if (!take_row(&lines, form, first, OTHER_LINES, &last))
        return false;
    if (rows > 1)
        return is_step(last.count, first->count, step);
    step = first->count - last.count;
    if (take_row(&lines, form, first, OTHER_LINES, &before))
        return is_step(before.count, last.count, step);
    return rows == 1 && step > 0 && lines.size == 0;
}

/* Where the rows from the count of `first` on start, or else the end; or NOT_NUMBERED. */
static int64_t find_rows_from(struct cx_view lines, const struct form *form,
                              const struct row *first)
{
    struct row row;
    struct cx_view rest = lines;
    double after = first->count;
    double step = 0;
    int others = form->is_shared ? 0 : OTHER_LINES;
    int rows = 0;
    for (; take_row(&rest, form, first, others, &row) && row.count >= first->count; rows++) {
        step = rows == 1 ? after - row.count : step;
        if (rows > 0 && !is_step(row.count, after, step))
            return NOT_NUMBERED;
        after = row.count;
        lines = rest;
    }
    return after == first->count && leads_up_to(lines, form, first, rows, step)
               ? (int64_t)lines.size
               : NOT_NUMBERED;
}

/* The rows of an array's tasks may count up too, but no task prints those of the others. */
static bool has_all_counts(struct cx_view later, const struct form *form, struct cx_view rows)
{
    for (struct row old, new; rows.size > 0;) {
        struct cx_view line = cx_view_first_line(rows);
        if (line.data[line.size - 1] == '\n' &&
            !(read_row(line, form, &old) && read_row(cx_view_first_line(later), form, &new) &&
              old.count == new.count))
            return false;
        rows = cx_view_from(rows, line.size);
        later = cx_view_from(later, cx_view_first_line(later).size);
    }
    return true;
}

/* The same for the first line of `later`. The time since a program's start goes back further than
 * its count does, so of several columns the one that keeps the most decides. */
static int64_t find_replaced(struct cx_view lines, struct cx_view later, bool is_shared)
{
    int64_t best = NOT_NUMBERED;
    for (int i = 0; i < 2 * COLUMNS; i++) {
        struct row first;
        struct form form = {i / 2, i % 2, is_shared};
        int64_t at = read_row(cx_view_first_line(later), &form, &first)
                         ? find_rows_from(lines, &form, &first)
                         : NOT_NUMBERED;
        if (at > best &&
            (!is_shared || has_all_counts(later, &form, cx_view_from(lines, (size_t)at))))
            best = at;
    }
    return best;
}

/* The last one near the end; or an empty view. */
static struct cx_view find_numbered_row(struct cx_view lines)
{
    for (int i = 0; i <= OTHER_LINES && lines.size > 0; i++) {
        struct cx_view line = cx_view_last_line(lines);
        if (find_replaced(lines, line, false) != NOT_NUMBERED)
            return line;
        lines.size -= line.size;
    }
    return (struct cx_view){"", 0};
}

/* Then it is a row too, and not a header or a message. */
static bool starts_alike(struct cx_view line, struct cx_view row)
{
    const struct form form = {0};
    struct row one;
    struct row other;
    return read_row(line, &form, &one) && read_row(row, &form, &other) &&
           strcmp(one.words, other.words) == 0;
}

int64_t cx_seam_replaced(struct cx_view earlier, struct cx_view later, int64_t repeated,
                         enum cx_later extent, enum cx_restart restart)
{
    if ((restart != CX_RESTART_OLDER && restart != CX_RESTART_OWN) || earlier.size == 0 ||
        repeated < 0 || (size_t)repeated > later.size || (size_t)repeated == earlier.size ||
        (repeated > 0 && later.data[repeated - 1] != '\n'))
        return 0;
    struct cx_view lines = earlier;
    if (lines.data[lines.size - 1] != '\n')
        lines.size -= cx_view_last_line(lines).size;
    later = cx_view_from(later, (size_t)repeated);
    struct cx_view row = find_numbered_row(lines);
    for (int i = 0; i < FIRST_LINES && row.size > 0; i++) {
        struct cx_view line = cx_view_first_line(later);
        if (line.size == 0 || line.data[line.size - 1] != '\n')
            return extent == CX_LATER_START && line.size < CX_SEAM_WINDOW ? CX_SEAM_UNDECIDED : 0;
        int64_t at = find_replaced(lines, later, extent == CX_LATER_SHARED);
        if (at != NOT_NUMBERED)
            return (int64_t)earlier.size - at;
        if (starts_alike(line, row))
            break;
        later = cx_view_from(later, line.size);
    }
    return 0;
}
