#include "node/seam.h"

#include "base/file.h"

#include <ctype.h>
#include <regex.h>
#include <string.h>

enum {
    LINE_LIMIT = 4096, /* output that is no text is compared in such pieces */
    MAX_TRIES = 1000,
    TELLING_LINES = 3, /* so many different lines do not recur by chance */
};

static struct cx_view first_line(struct cx_view view)
{
    return cx_view_first_line(cx_view_part(view, 0, LINE_LIMIT));
}

static bool has_letter(struct cx_view line)
{
    for (size_t i = 0; i < line.size; i++)
        if (isalpha((unsigned char)line.data[i]))
            return true;
    return false;
}

/* Up to TELLING_LINES. */
static int count_different_lines(struct cx_view view)
{
    int count = 0;
    view = cx_view_part(view, 0, LINE_LIMIT * (size_t)TELLING_LINES);
    for (size_t at = 0; at < view.size && count < TELLING_LINES;) {
        struct cx_view line = first_line(cx_view_from(view, at));
        count += cx_view_find_line(view, line, 0) >= at;
        at += line.size;
    }
    return count;
}

static struct cx_view whole_lines(struct cx_view view)
{
    if (view.size > 0 && view.data[view.size - 1] != '\n')
        view.size -= cx_view_last_line(view).size;
    return view;
}

/* `repeated` runs to the end of the earlier output. A program may well print one row twice. */
static bool is_no_chance(struct cx_view repeated, bool is_from_start, enum cx_restart restart)
{
    int different = count_different_lines(repeated);
    bool is_one_line = first_line(repeated).size == repeated.size;
    if (restart == CX_RESTART_EARLIER || different >= TELLING_LINES)
        return true;
    if (!is_from_start)
        return restart != CX_RESTART_EXACT && different > 1;
    return is_one_line ? has_letter(repeated) || restart != CX_RESTART_EXACT : different > 1;
}

int64_t cx_seam_repeated(struct cx_view earlier, struct cx_view later, bool is_all,
                         enum cx_restart restart)
{
    struct cx_view line = first_line(later);
    bool has_line = line.size == LINE_LIMIT || (line.size > 0 && line.data[line.size - 1] == '\n');
    if (earlier.size == 0 || (later.size == 0 && is_all))
        return 0;
    if (!has_line && !is_all)
        return -1;
    bool is_from_start = cx_view_common(earlier, line) == line.size ||
                         cx_view_starts_with(line, earlier); /* it was cut off in this line */
    size_t from = is_from_start ? 0 : cx_view_find_line(earlier, line, 0);
    bool is_unique = cx_view_find_line(earlier, line, from + 1) == earlier.size;
    if (from == earlier.size || (!is_from_start && !is_unique))
        return 0;

    struct cx_view rest = cx_view_from(earlier, from);
    size_t common = cx_view_common(rest, cx_view_part(later, 0, CX_SEAM_WINDOW));
    if (common == rest.size || common == CX_SEAM_WINDOW)
        return is_no_chance(rest, is_from_start, restart) ? (int64_t)rest.size : 0;
    if (common == later.size && !is_all)
        return -1;
    struct cx_view head = whole_lines(cx_view_part(rest, 0, common));
    bool is_header = is_unique && has_letter(line);
    bool was_cut_off = common == later.size && restart == CX_RESTART_EARLIER;
    if (was_cut_off)
        return (int64_t)common;
    if (is_from_start && (is_header || count_different_lines(head) >= TELLING_LINES))
        return (int64_t)head.size;
    return 0;
}

/* The next byte of a line that is no part of a number or of its padding; or -1. */
static int next_mark(struct cx_view line, size_t *at)
{
    while (*at < line.size) {
        char byte = line.data[(*at)++];
        if (!byte || !strchr("0123456789+-.eE \t\r\n", byte))
            return (unsigned char)byte;
    }
    return -1;
}

/* Whether `later` reads like further rows of `earlier`. */
static bool continues(struct cx_view earlier, struct cx_view later)
{
    struct cx_view last = cx_view_last_line(whole_lines(earlier));
    struct cx_view next = first_line(later);
    if (last.size == 0 || next.size == 0 || last.size == earlier.size ||
        memchr(last.data, '\0', last.size))
        return false;
    size_t in_last = 0;
    size_t in_next = 0;
    int mark = 0;
    while (mark >= 0) {
        mark = next_mark(last, &in_last);
        if (mark != next_mark(next, &in_next))
            return false;
    }
    return true;
}

struct cx_view cx_seam_after(struct cx_view earlier, struct cx_view file)
{
    if (cx_view_starts_with(earlier, file))
        return cx_view_from(earlier, file.size);
    for (; file.size > 0; file = cx_view_from(file, cx_view_first_line(file).size))
        earlier = cx_view_from(earlier, cx_view_first_line(earlier).size);
    return earlier;
}

bool cx_seam_is_lost(struct cx_view earlier, struct cx_view file, bool is_printed)
{
    size_t shared = whole_lines(cx_view_part(earlier, 0, cx_view_common(earlier, file))).size;
    struct cx_view missing = whole_lines(cx_view_from(earlier, shared));
    struct cx_view rest = cx_view_from(file, shared);
    if (cx_view_starts_with(file, earlier) || (missing.size == 0 && !is_printed))
        return false;
    /* The script may have sorted it since. */
    bool has_rows = missing.size > 0 && cx_view_count_lines(rest) >= cx_view_count_lines(missing) &&
                    cx_view_find_line(rest, cx_view_first_line(missing), 0) < rest.size &&
                    cx_view_find_line(rest, cx_view_last_line(missing), 0) < rest.size;
    return !has_rows && (is_printed || continues(missing, rest));
}

struct cx_view cx_seam_appended_again(struct cx_view earlier, struct cx_view later,
                                      enum cx_appender appender)
{
    struct cx_view line = first_line(later);
    size_t at = line.size > 0 ? cx_view_find_line(earlier, line, 0) : earlier.size;
    for (int tries = 0; at < earlier.size && tries < MAX_TRIES; tries++) {
        struct cx_view rest = cx_view_from(earlier, at);
        struct cx_view same = cx_view_part(rest, 0, cx_view_common(rest, later));
        bool is_the_end = same.size == rest.size;
        bool is_whole = is_the_end || (same.size == later.size && appender != CX_APPENDER_CUT_OFF);
        if (is_whole &&
            (appender == CX_APPENDER_KNOWN || count_different_lines(same) >= TELLING_LINES))
            return same;
        at = cx_view_find_line(earlier, line, at + 1);
    }
    return (struct cx_view){"", 0};
}

bool cx_is_named_as_log(const char *path)
{
    static const char names[] =
        "(^|[^a-z])(log|logs|logfile|stderr)([^a-z]|$)|\\.err$|^nohup\\.out$";
    regex_t pattern;
    if (regcomp(&pattern, names, REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0)
        return false;
    bool is_log = regexec(&pattern, cx_path_name(path), 0, NULL, 0) == 0;
    regfree(&pattern);
    return is_log;
}
