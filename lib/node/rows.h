/* Lines that carry a count, such as "epoch 7 loss 0.31". Pure. */
#ifndef CX_ROWS_H
#define CX_ROWS_H

#include "base/view.h"

enum {
    CX_ROW_LIMIT = 256,
    CX_ROW_COLUMNS = 8,      /* the count is one of a row's first so many numbers */
    CX_ROW_OTHER_LINES = 20, /* may stand between two rows */
    CX_ROW_FIRST_LINES = 8,  /* of a resumed program's output, among which is its first row */
    CX_ROW_LARGEST_COUNT = 999999999, /* a larger one is a clock's */
};

struct cx_form {
    int column;
    bool takes_all_words; /* and not only those before the count, as "6 train" and "6 test" need */
    bool may_be_bare;     /* a number alone is a row too */
};

struct cx_row {
    char words[CX_ROW_LIMIT]; /* without numbers and padding */
    double count;
};

/* False unless the line has a number in the form's column. */
bool cx_row_read(struct cx_view line, const struct cx_form *form, struct cx_row *row);

/* Take lines off one end, up to and with the nearest row like `model`. */
bool cx_row_take_last(struct cx_view *lines, const struct cx_form *form, const struct cx_row *model,
                      int most_others, struct cx_row *row);
bool cx_row_take_first(struct cx_view *lines, const struct cx_form *form,
                       const struct cx_row *model, struct cx_row *row);

/* A printed time may have been rounded. */
bool cx_row_is_step(double from, double to, double step);

#endif
