#include "node/rows.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

/* A time of day or a date may seem to count up too. */
static char *skip_clock(char *at)
{
    if (fnmatch("[12][0-9][0-9][0-9][-/][01][0-9][-/][0-3][0-9]*", at, 0) == 0)
        return at + strlen("2000-01-01");
    size_t size = strspn(at, "0123456789:.");
    const char *colon = memchr(at, ':', size);
    size += fnmatch(",[0-9][0-9][0-9] *", at + size, 0) == 0 ? strlen(",000") : 0;
    return colon && isdigit((unsigned char)colon[1]) ? at + size : NULL;
}

bool cx_row_read(struct cx_view line, const struct cx_form *form, struct cx_row *row)
{
    char text[CX_ROW_LIMIT] = "";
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
    return numbers > form->column && (numbers > 1 || has_words || form->may_be_bare);
}

bool cx_row_take_last(struct cx_view *lines, const struct cx_form *form, const struct cx_row *model,
                      int most_others, struct cx_row *row)
{
    for (int others = 0; lines->size > 0 && others <= most_others; others++) {
        struct cx_view line = cx_view_last_line(*lines);
        lines->size -= line.size;
        if (cx_row_read(line, form, row) && strcmp(row->words, model->words) == 0)
            return true;
    }
    return false;
}

bool cx_row_is_step(double from, double to, double step)
{
    return step > 0 && to - from > 0.99 * step && to - from < 1.01 * step;
}

bool cx_row_take_first(struct cx_view *lines, const struct cx_form *form,
                       const struct cx_row *model, struct cx_row *row)
{
    for (int others = 0; lines->size > 0 && others <= CX_ROW_OTHER_LINES; others++) {
        struct cx_view line = cx_view_first_line(*lines);
        *lines = cx_view_from(*lines, line.size);
        if (line.data[line.size - 1] == '\n' && cx_row_read(line, form, row) &&
            strcmp(row->words, model->words) == 0)
            return true;
    }
    return false;
}
