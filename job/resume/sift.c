/* Tells which of the lines that a file has gained are those of an earlier attempt once more. Other
 * jobs may append to the same file, and their rows must never be taken for such. The job's own
 * start where one of its shells has opened the file with >>, and follow each other from there. */
#include "resume/answers.h"

#include "node/say.h"

enum {
    MAX_NEW_LINES = 200 /* each costs a search of the whole file */
};

struct pass {
    struct sifting sifting;
    struct lines lines;
    struct cx_list given_way;
    int misses;
    bool is_alone; /* no other job is known to work in the directory */
    bool follows_own;
    bool follows_like;
    bool has_repetition;
    bool is_in_doubt;
};

enum start {
    START_NONE,
    START_HELD,  /* a command had opened it there, but others may have come first */
    START_FRESH, /* the shell had, and writes at once */
};

static bool is_opening(const struct sifting *sifting, size_t at, int64_t since, int64_t until)
{
    return appends_find_opening_until(sifting->rerun, sifting->file, at, since, until) == at;
}

static enum start find_start(const struct sifting *sifting, struct cx_view line)
{
    if (sifting->is_own)
        return START_FRESH;
    size_t at = (size_t)(line.data - sifting->earlier.data);
    if (is_opening(sifting, at, sifting->since, INT64_MAX))
        return START_FRESH;
    return sifting->is_held && is_opening(sifting, at, sifting->rerun->journal.until, INT64_MAX)
               ? START_HELD
               : START_NONE;
}

static struct cx_view line_at(const struct sifting *sifting, size_t at)
{
    return cx_view_first_line(cx_view_from(sifting->earlier, at));
}

static bool is_same(struct cx_view one, struct cx_view other)
{
    return one.size == other.size && cx_view_starts_with(one, other);
}

/* The next earlier line at an opening that fits this one. */
static size_t find_at_opening(const struct sifting *sifting, struct cx_view line,
                              bool (*fits)(struct cx_view, struct cx_view))
{
    size_t at = sifting->from;
    for (int tries = 0; tries < MAX_NEW_LINES; tries++, at++) {
        at = appends_find_opening(sifting->rerun, sifting->file, at, 0);
        if (at >= sifting->earlier.size)
            break;
        if (fits(line_at(sifting, at), line))
            return at;
    }
    return sifting->earlier.size;
}

static size_t find_same(const struct pass *pass, struct cx_view line)
{
    const struct sifting *sifting = &pass->sifting;
    size_t none = sifting->earlier.size;
    size_t next = cx_view_find_line(sifting->earlier, line, sifting->from);
    if (next == none || !sifting->is_shared || (pass->follows_own && next == sifting->from))
        return next;
    size_t at =
        find_start(sifting, line) == START_NONE ? none : find_at_opening(sifting, line, is_same);
    if (at < none || !sifting->is_own)
        return at;
    /* Another job's row may have come between the opening and its own. */
    return sifting->is_certain || pass->is_alone ||
                   appends_find_opening(sifting->rerun, sifting->file, sifting->from, 0) <= next
               ? next
               : none;
}

/* Whether a line has come again, although not in the place where it was expected. */
static bool is_elsewhere(const struct pass *pass, struct cx_view line)
{
    const struct sifting *sifting = &pass->sifting;
    size_t none = sifting->earlier.size;
    size_t at = sifting->is_shared ? cx_view_find_line(sifting->earlier, line, 0) : none;
    if (sifting->is_own)
        return at < none && sifting->is_certain &&
               (sifting->may_differ || sifting->may_be_sorted || !pass->is_alone);
    /* A row that all jobs together have written only once does not come again by chance. */
    return at < none && at >= sifting->from &&
           cx_view_find_line(sifting->earlier, line, at + 1) == none;
}

/* Other jobs may have appended before a slow command of these lines did. */
static size_t find_like_after_opening(const struct pass *pass, struct cx_view line)
{
    const struct sifting *sifting = &pass->sifting;
    size_t at = appends_find_opening_until(sifting->rerun, sifting->file, 0, pass->lines.from,
                                           pass->lines.to);
    size_t end = appends_find_opening(sifting->rerun, sifting->file, 0, pass->lines.to);
    for (; at < end && at < sifting->earlier.size; at += line_at(sifting, at).size)
        if (cx_seam_is_like(line_at(sifting, at), line))
            return at;
    return sifting->earlier.size;
}

/* Where this job has appended a line that differs from this one only in its numbers. */
static size_t find_like(struct pass *pass, struct cx_view line)
{
    const struct sifting *sifting = &pass->sifting;
    size_t none = sifting->earlier.size;
    enum start start = find_start(sifting, line);
    bool fits_next = pass->follows_own && sifting->from < none &&
                     !is_opening(sifting, sifting->from, 0, sifting->rerun->journal.until) &&
                     cx_seam_is_like(line_at(sifting, sifting->from), line);
    if (fits_next && sifting->is_own)
        return sifting->from;
    if (start == START_NONE) {
        bool is_next = fits_next && !sifting->is_shared && pass->is_alone;
        pass->is_in_doubt |= !is_next && pass->follows_like;
        return is_next ? sifting->from : none;
    }
    size_t at = find_at_opening(sifting, line, cx_seam_is_like);
    if (at == none && sifting->is_certain)
        at = find_like_after_opening(pass, line);
    pass->is_in_doubt |= at < none && start == START_HELD && sifting->is_shared;
    return at;
}

/* A line that has read a later turn's file gives that turn's row. */
static bool is_of_later_turn(const struct pass *pass, size_t at)
{
    const struct sifting *sifting = &pass->sifting;
    const struct lines *lines = &pass->lines;
    return at > sifting->from && !lines->were_cut &&
           is_opening(sifting, at, lines->to, sifting->rerun->journal.until) &&
           appends_find_opening_until(sifting->rerun, sifting->file, sifting->from, lines->from,
                                      lines->to) < at;
}

/* As after `[ -s FILE ] &&`: these lines had run to their end, and their rows are still there. */
static bool is_extra(const struct pass *pass)
{
    const struct sifting *sifting = &pass->sifting;
    return sifting->is_certain && sifting->may_differ && pass->lines.stage[0] &&
           sifting->rerun->attempt > 0 &&
           appends_find_opening_until(sifting->rerun, sifting->file, 0, pass->lines.from,
                                      pass->lines.to) < sifting->earlier.size;
}

/* Returns whether the line is a repetition. */
static bool take_line(struct pass *pass, struct cx_view line)
{
    struct sifting *sifting = &pass->sifting;
    size_t none = sifting->earlier.size;
    size_t same = find_same(pass, line);
    size_t like = none;
    bool has_moved = same == none && is_elsewhere(pass, line);
    if (sifting->may_differ && !has_moved && (same == none || is_of_later_turn(pass, same)))
        like = find_like(pass, line);
    size_t at = like < same ? like : same;
    if (at == none && !has_moved && is_extra(pass)) {
        cx_say("%s does not get a line that it did not get here at first: %.*s", sifting->file,
               (int)line.size - 1, line.data);
        return true;
    }
    pass->follows_own = at < none;
    pass->follows_like = like < same;
    pass->has_repetition |= same < none || has_moved;
    pass->misses += same == none && !has_moved;
    if (pass->follows_like)
        cx_list_printf(&pass->given_way, "%.*s", (int)line.size - 1, line.data);
    if (at < none)
        sifting->from = at + line_at(sifting, at).size;
    return at < none || has_moved;
}

static void run(struct pass *pass, struct cx_view later, struct cx_buffer *new)
{
    for (struct cx_view line; later.size > 0; later = cx_view_from(later, line.size)) {
        line = cx_view_first_line(later);
        if (pass->misses >= MAX_NEW_LINES || !take_line(pass, line))
            cx_buffer_add(new, line.data, line.size);
    }
}

bool sift(struct sifting *sifting, struct cx_view later, struct cx_buffer *new)
{
    struct pass pass = {.sifting = *sifting};
    if (sifting->may_differ)
        lines_find(sifting->rerun, &pass.lines);
    pass.is_alone = !sifting->rerun || !await_has(sifting->rerun, CX_WATCH_SHARED, "");
    run(&pass, later, new);
    bool is_in_doubt = pass.is_in_doubt;
    for (size_t i = 0; i < pass.given_way.count && !is_in_doubt; i++)
        cx_say("%s keeps its earlier line in place of this one: %s", sifting->file,
               pass.given_way.items[i]);
    cx_list_free(&pass.given_way);
    if (is_in_doubt) {
        cx_buffer_free(new);
        pass = (struct pass){.sifting = *sifting, .is_alone = pass.is_alone};
        pass.sifting.may_differ = false;
        run(&pass, later, new);
    }
    sifting->from = pass.sifting.from;
    return !is_in_doubt || pass.has_repetition;
}

bool sift_starts_with_own(const struct sifting *sifting, struct cx_view later)
{
    return find_start(sifting, later) != START_NONE;
}
