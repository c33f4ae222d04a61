#include "node/seam.h"

#include "base/file.h"

#include <ctype.h>
#include <regex.h>
#include <string.h>

enum {
    LINE_LIMIT = 4096, /* output that is no text is compared in such pieces */
    MAX_TRIES = 1000,
    FRAME_HEAD = 4, /* lines that every frame of a trajectory may start with */
};

static struct cx_view first_line(struct cx_view view)
{
    return cx_view_first_line(cx_view_part(view, 0, LINE_LIMIT));
}

bool cx_seam_has_letter(struct cx_view line)
{
    for (size_t i = 0; i < line.size; i++)
        if (isalpha((unsigned char)line.data[i]))
            return true;
    return false;
}

bool cx_seam_has_fields(struct cx_view line)
{
    for (size_t i = 1; i < line.size; i++)
        if (line.data[i] && strchr(" \t,;:", line.data[i]) && line.data[i - 1] != ' ')
            return true;
    return false;
}

int cx_seam_count_different(struct cx_view view)
{
    int count = 0;
    view = cx_view_part(view, 0, LINE_LIMIT * (size_t)CX_SEAM_TELLING_LINES);
    for (size_t at = 0; at < view.size && count < CX_SEAM_TELLING_LINES;) {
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

static bool is_whole_line(struct cx_view line)
{
    return line.size == LINE_LIMIT || (line.size > 0 && line.data[line.size - 1] == '\n');
}

static bool is_unique(struct cx_view earlier, struct cx_view line)
{
    size_t first = cx_view_find_line(earlier, line, 0);
    return first < earlier.size && cx_view_find_line(earlier, line, first + 1) == earlier.size;
}

enum answer {
    ANSWER_NO,
    ANSWER_YES,
    ANSWER_LATER, /* it takes more output to tell */
};

static enum answer starts_with(struct cx_view later, struct cx_view part, bool is_all)
{
    size_t common = cx_view_common(part, cx_view_part(later, 0, CX_SEAM_WINDOW));
    if (common == part.size || common == CX_SEAM_WINDOW)
        return ANSWER_YES;
    return common == later.size && !is_all ? ANSWER_LATER : ANSWER_NO;
}

/* Whether it is one block of lines, several times over. */
static bool is_periodic(struct cx_view view)
{
    size_t period = cx_view_find_line(view, first_line(view), 1);
    return period < view.size && cx_view_starts_with(view, cx_view_from(view, period));
}

/* Rows that go round in a cycle seem to start over too, and then do so once more. */
static enum answer prints_all_again(struct cx_view earlier, struct cx_view later, bool is_all,
                                    enum cx_restart restart)
{
    struct cx_view line = first_line(earlier);
    struct cx_view next = first_line(cx_view_from(later, earlier.size));
    enum answer answer = starts_with(later, earlier, is_all);
    if (answer != ANSWER_YES || restart == CX_RESTART_OVER || earlier.size > CX_SEAM_WINDOW / 2)
        return answer;
    if (!is_whole_line(next) && !is_all)
        return ANSWER_LATER;
    bool is_cycle = is_unique(earlier, line)
                        ? next.size == line.size && cx_view_starts_with(next, line)
                        : !cx_seam_has_letter(line) || is_periodic(earlier);
    bool is_chance = (restart == CX_RESTART_EXACT || restart == CX_RESTART_LATE) &&
                     !cx_seam_has_letter(line) && (next.size == 0 || line.size == earlier.size);
    return is_cycle || is_chance ? ANSWER_NO : ANSWER_YES;
}

static bool has_content(struct cx_view line)
{
    for (size_t i = 0; i < line.size; i++)
        if (isalnum((unsigned char)line.data[i]))
            return true;
    return false;
}

static bool is_one_value(struct cx_view line)
{
    return has_content(line) && !cx_seam_has_fields(line);
}

/* Both parts start with `head`. Its last lines may be rows that are the same by chance, as a count
 * of 0 is: those that come elsewhere too, and single values where the rows are such. */
static struct cx_view without_chance_rows(struct cx_view head, struct cx_view earlier,
                                          struct cx_view later)
{
    struct cx_view last = cx_view_last_line(earlier);
    struct cx_view start = cx_view_part(later, 0, head.size + LINE_LIMIT);
    size_t end = first_line(head).size;
    bool is_varied = cx_seam_count_different(cx_view_from(head, end)) == CX_SEAM_TELLING_LINES;
    bool has_values = is_one_value(last) && !is_varied && cx_seam_has_letter(first_line(head));
    bool has_had_row = false;
    if (is_varied && cx_view_count_lines(head) > MAX_TRIES)
        return head;
    for (size_t at = end, i = 0; at < head.size && i < MAX_TRIES; i++) {
        struct cx_view line = first_line(cx_view_from(head, at));
        bool is_value = has_values && is_one_value(line) &&
                        (!cx_seam_has_letter(line) || has_had_row ||
                         (cx_seam_has_letter(last) && head.size < earlier.size));
        bool is_row =
            has_content(line) && (is_value || !is_unique(earlier, line) || !is_unique(start, line));
        if (!is_row && (has_content(line) || end == at))
            end = at + line.size;
        has_had_row |= is_row;
        at += line.size;
    }
    return cx_view_part(head, 0, end);
}

/* The lines that a program, or a script before it, prints at each start. With `may_be_all`, the
 * program may have had nothing left to add. */
static size_t measure_header(struct cx_view earlier, struct cx_view later, bool may_be_all)
{
    struct cx_view line = first_line(later);
    struct cx_view head = whole_lines(cx_view_part(earlier, 0, cx_view_common(earlier, later)));
    /* One of bare numbers shows by standing in the way of the rows' count. */
    bool is_header =
        cx_seam_has_letter(line) || cx_seam_count_different(head) >= CX_SEAM_TELLING_LINES ||
        (head.size > 0 && head.size < later.size &&
         cx_seam_counts_on(cx_view_from(earlier, head.size), cx_view_from(later, head.size)));
    if (head.size == 0 || !is_header || !is_unique(earlier, line))
        return 0;
    head = without_chance_rows(head, earlier, later);
    bool goes_on = may_be_all || head.size < later.size || line.size == later.size;
    return goes_on ? head.size : 0;
}

static int64_t measure_late(struct cx_view earlier, struct cx_view later, bool is_all)
{
    struct cx_late_rows rows = cx_seam_late_rows(earlier, later, is_all);
    return rows.size < 0 || rows.tell ? rows.size : 0;
}

/* The rows since the save that it has gone on from; or -1. */
static int64_t measure_overlap(struct cx_view earlier, struct cx_view later, bool is_all,
                               enum cx_restart restart)
{
    struct cx_view line = first_line(later);
    if (restart == CX_RESTART_EXACT || restart == CX_RESTART_OVER)
        return 0;
    if (restart == CX_RESTART_LATE)
        return measure_late(earlier, later, is_all);
    size_t offset = 0;
    for (int i = 0; is_whole_line(line) && !is_unique(earlier, line); i++) {
        if (i == FRAME_HEAD || cx_view_find_line(earlier, line, 0) == earlier.size)
            return 0;
        offset += line.size;
        line = first_line(cx_view_from(later, offset));
    }
    if (!is_whole_line(line))
        return is_all ? 0 : -1;
    size_t at = cx_view_find_line(earlier, line, 0);
    if (at < offset ||
        (offset > 0 && !cx_seam_has_letter(cx_view_part(later, 0, offset + line.size))))
        return 0;
    struct cx_view rest = cx_view_from(earlier, at - offset);
    enum answer answer = starts_with(later, rest, is_all);
    if (answer == ANSWER_LATER)
        return -1;
    bool is_telling =
        restart != CX_RESTART_OWN || cx_seam_count_different(rest) >= CX_SEAM_TELLING_LINES;
    return answer == ANSWER_YES && is_telling && rest.size < earlier.size ? (int64_t)rest.size : 0;
}

/* Whether it goes on with earlier rows, which several ranks have then printed in another order. */
static enum answer is_shuffled(struct cx_view earlier, struct cx_view later, size_t overlap,
                               bool is_all)
{
    int known = cx_seam_count_different(cx_view_part(later, 0, overlap));
    later = cx_view_from(later, overlap);
    for (int i = 0; i == 0 || known + i < CX_SEAM_TELLING_LINES; i++) {
        struct cx_view line = first_line(later);
        if (!is_whole_line(line))
            return is_all ? ANSWER_NO : ANSWER_LATER;
        if (!cx_seam_has_fields(line) || !is_unique(earlier, line))
            return ANSWER_NO;
        later = cx_view_from(later, line.size);
    }
    return ANSWER_YES;
}

int64_t cx_seam_repeated(struct cx_view earlier, struct cx_view later, bool is_all,
                         enum cx_restart restart)
{
    if (earlier.size == 0 || (later.size == 0 && is_all))
        return 0;
    if (restart == CX_RESTART_UNEVEN)
        return CX_SEAM_SHUFFLED;
    enum answer again = prints_all_again(earlier, later, is_all, restart);
    if (again == ANSWER_YES && restart != CX_RESTART_OVER && restart != CX_RESTART_FINISHED) {
        /* After a header, rows with one or two values may all be the same by chance. */
        size_t header = measure_header(earlier, later, true);
        if (header > 0 &&
            cx_seam_count_different(cx_view_from(earlier, header)) < CX_SEAM_TELLING_LINES &&
            (restart == CX_RESTART_EXACT || restart == CX_RESTART_LATE ||
             is_periodic(cx_view_from(earlier, header))))
            return (int64_t)header;
    }
    if (again != ANSWER_NO)
        return again == ANSWER_YES ? (int64_t)earlier.size : CX_SEAM_UNDECIDED;
    if (restart == CX_RESTART_OVER && cx_view_starts_with(earlier, later))
        return (int64_t)later.size; /* it was cut off sooner than before */
    if (cx_view_starts_with(later, earlier))
        return restart == CX_RESTART_LATE ? measure_late(earlier, later, is_all) : 0;
    size_t header = measure_header(earlier, later, is_all && restart == CX_RESTART_OWN);
    int64_t overlap = measure_overlap(earlier, cx_view_from(later, header), is_all, restart);
    if (overlap < 0)
        return CX_SEAM_UNDECIDED;
    size_t repeated = header + (size_t)overlap;
    enum answer shuffled =
        restart == CX_RESTART_OLDER && repeated < CX_SEAM_WINDOW / 2
            ? is_shuffled(earlier, cx_view_from(later, header), (size_t)overlap, is_all)
            : ANSWER_NO;
    if (shuffled != ANSWER_NO)
        return shuffled == ANSWER_YES ? CX_SEAM_SHUFFLED : CX_SEAM_UNDECIDED;
    return (int64_t)repeated;
}

struct cx_view cx_seam_before_ending(struct cx_view earlier, struct cx_view *later)
{
    if (cx_view_starts_with(*later, earlier))
        return cx_view_part(earlier, 0, 0);
    if (!cx_view_starts_with(earlier, *later))
        *later = cx_view_from(*later, measure_header(earlier, *later, false));
    struct cx_view line = first_line(*later);
    size_t whole = later->size > 0 ? cx_view_find_line(earlier, *later, 0) : earlier.size;
    if (whole < earlier.size && is_unique(earlier, *later))
        return cx_view_part(earlier, 0, whole);
    if (line.size > 0 && is_unique(earlier, line))
        return cx_view_part(earlier, 0, cx_view_find_line(earlier, line, 0));
    size_t replaced =
        (size_t)cx_seam_replaced(earlier, *later, 0, CX_LATER_ALL, CX_RESTART_OLDER, NULL);
    if (replaced > 0)
        return cx_view_part(earlier, 0, earlier.size - replaced);
    for (size_t lines = cx_view_count_lines(*later); lines > 0 && earlier.size > 0; lines--)
        earlier.size -= cx_view_last_line(earlier).size;
    return earlier;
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

bool cx_seam_is_like(struct cx_view one, struct cx_view other)
{
    size_t in_one = 0;
    size_t in_other = 0;
    int mark = 0;
    while (mark >= 0) {
        mark = next_mark(one, &in_one);
        if (mark != next_mark(other, &in_other))
            return false;
    }
    return true;
}

bool cx_seam_continues(struct cx_view earlier, struct cx_view later)
{
    struct cx_view last = cx_view_last_line(whole_lines(earlier));
    struct cx_view next = first_line(later);
    if (last.size == 0 || next.size == 0 || last.size == earlier.size ||
        memchr(last.data, '\0', last.size))
        return false;
    return cx_seam_is_like(last, next);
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
    return !has_rows && (is_printed || cx_seam_continues(missing, rest));
}

size_t cx_seam_appended_header(struct cx_view earlier, struct cx_view later)
{
    size_t at = cx_view_find_line(earlier, first_line(later), 0);
    struct cx_view own = cx_view_from(earlier, at);
    size_t size = measure_header(own, later, false);
    if (size == own.size)
        return 0; /* such rows may go round in a cycle */
    /* Further down a file, it is one only if the rows read alike and it does not. */
    bool is_apart =
        cx_seam_continues(own, cx_view_from(later, size)) && !cx_seam_continues(own, later);
    return at == 0 || is_apart ? size : 0;
}

/* Frames that start alike are no cycle, if they then have a line of their own. */
static bool has_unique_line(struct cx_view earlier, struct cx_view frame)
{
    bool is_frame = !is_unique(earlier, first_line(frame)) &&
                    cx_seam_has_letter(cx_view_part(frame, 0, LINE_LIMIT));
    for (int i = 0; is_frame && i <= FRAME_HEAD && frame.size > 0; i++) {
        if (is_unique(earlier, first_line(frame)))
            return true;
        frame = cx_view_from(frame, first_line(frame).size);
    }
    return false;
}

struct cx_view cx_seam_appended_again(struct cx_view earlier, struct cx_view later,
                                      enum cx_restart restart, bool is_sure)
{
    if (restart == CX_RESTART_LATE) {
        struct cx_late_rows rows = cx_seam_late_rows(earlier, later, true);
        return cx_view_part(earlier, rows.at, rows.tell ? (size_t)rows.size : 0);
    }
    struct cx_view line = first_line(later);
    size_t at = line.size > 0 && restart != CX_RESTART_EXACT ? cx_view_find_line(earlier, line, 0)
                                                             : earlier.size;
    for (int tries = 0; at < earlier.size && tries < MAX_TRIES; tries++) {
        struct cx_view rest = cx_view_from(earlier, at);
        struct cx_view same = cx_view_part(rest, 0, cx_view_common(rest, later));
        bool is_whole =
            same.size == rest.size || (same.size == later.size && restart == CX_RESTART_FINISHED);
        bool is_cycle = restart < CX_RESTART_FINISHED &&
                        cx_view_starts_with(cx_view_from(later, same.size), line) &&
                        !has_unique_line(earlier, same);
        bool is_known = is_sure && (restart >= CX_RESTART_FINISHED ||
                                    (restart == CX_RESTART_OLDER && is_unique(earlier, line)));
        if (is_whole && !is_cycle &&
            (is_known || cx_seam_count_different(same) >= CX_SEAM_TELLING_LINES))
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
