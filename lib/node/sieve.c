#include "node/sieve.h"

#include "format/kept.h"
#include "node/seam.h"

#include <ctype.h>
#include <stdlib.h>

enum {
    KEYED_LINES = 1000,
    KEY_NUMBERS = 2, /* as a rank and a step */
};

struct cx_sieve_line {
    uint64_t print;
    size_t left; /* how often it may still come again */
};

static int compare(const void *one, const void *other)
{
    uint64_t first = ((const struct cx_sieve_line *)one)->print;
    uint64_t second = ((const struct cx_sieve_line *)other)->print;
    return (first > second) - (first < second);
}

static struct cx_sieve_line *find(const struct cx_sieve *sieve, struct cx_view line)
{
    struct cx_sieve_line key = {cx_fingerprint(line), 0};
    return sieve->lines ? bsearch(&key, sieve->lines, sieve->count, sizeof key, compare) : NULL;
}

void cx_sieve_open(struct cx_sieve *sieve, struct cx_view earlier, bool starts_over)
{
    *sieve = (struct cx_sieve){.earlier = earlier, .room = starts_over ? KEYED_LINES : 0};
    struct cx_sieve_line *lines = calloc(cx_view_count_lines(earlier) + 1, sizeof *lines);
    sieve->lines = lines;
    sieve->failed = !lines;
    if (!lines)
        return;
    while (earlier.size > 0) {
        struct cx_view line = cx_view_first_line(earlier);
        lines[sieve->total++] = (struct cx_sieve_line){cx_fingerprint(line), 1};
        earlier = cx_view_from(earlier, line.size);
    }
    qsort(lines, sieve->total, sizeof *lines, compare);
    for (size_t i = 0; i < sieve->total; i++) {
        if (sieve->count > 0 && lines[sieve->count - 1].print == lines[i].print)
            lines[sieve->count - 1].left++;
        else
            lines[sieve->count++] = lines[i];
    }
}

void cx_sieve_close(struct cx_sieve *sieve)
{
    free(sieve->lines);
    cx_buffer_free(&sieve->first_new);
    *sieve = (struct cx_sieve){0};
}

void cx_sieve_pass(struct cx_sieve *sieve, struct cx_view later, struct cx_buffer *new)
{
    while (later.size > 0) {
        struct cx_view line = cx_view_first_line(later);
        struct cx_sieve_line *known = find(sieve, line);
        if (known && known->left > 0) {
            known->left--;
            sieve->matched++;
            sieve->has_bare_match |= !cx_seam_has_letter(line);
        } else {
            sieve->has_excess_match |= known != NULL;
            cx_buffer_add(new, line.data, line.size);
            if (sieve->room-- > 0)
                cx_buffer_add(&sieve->first_new, line.data, line.size);
        }
        later = cx_view_from(later, line.size);
    }
    sieve->failed |= new->failed;
}

/* Where the next number ends, with the character after it. */
static size_t pass_number(struct cx_view line, size_t at)
{
    while (at < line.size && !isdigit((unsigned char)line.data[at]))
        at++;
    while (at < line.size && isdigit((unsigned char)line.data[at]))
        at++;
    return at + (at < line.size);
}

/* The only one among the last lines to start so; or an empty view. */
static struct cx_view find_only_row(struct cx_view lines, struct cx_view key)
{
    struct cx_view row = {"", 0};
    for (int i = 0; i < KEYED_LINES && lines.size > 0; i++) {
        struct cx_view line = cx_view_last_line(lines);
        if (cx_view_starts_with(line, key) && row.size > 0)
            return (struct cx_view){"", 0};
        if (cx_view_starts_with(line, key))
            row = line;
        lines.size -= line.size;
    }
    return row;
}

/* Whether an earlier row has not come again, and a new one starts like it and like no other. That
 * may be the same row with a new time or random number in it. */
static bool has_changed_row(const struct cx_sieve *sieve)
{
    struct cx_view rest = {cx_buffer_text(&sieve->first_new), sieve->first_new.size};
    for (struct cx_view line; rest.size > 0; rest = cx_view_from(rest, line.size)) {
        line = cx_view_first_line(rest);
        for (size_t numbers = 0, size = 0; numbers < KEY_NUMBERS; numbers++) {
            size = pass_number(line, size);
            struct cx_view row = find_only_row(sieve->earlier, cx_view_part(line, 0, size));
            const struct cx_sieve_line *known = row.size > 0 ? find(sieve, row) : NULL;
            if (known && known->left > 0)
                return true;
        }
    }
    return false;
}

bool cx_sieve_is_sure(const struct cx_sieve *sieve)
{
    bool are_ranks_distinct = sieve->count == sieve->total && !sieve->has_excess_match;
    bool is_telling = !sieve->has_bare_match || sieve->matched >= CX_SEAM_TELLING_LINES;
    return !sieve->failed && !has_changed_row(sieve) &&
           (sieve->matched == 0 || sieve->matched == sieve->total ||
            (are_ranks_distinct && is_telling));
}

bool cx_sieve_all(struct cx_view earlier, struct cx_view later, bool starts_over,
                  struct cx_buffer *new)
{
    struct cx_sieve sieve;
    cx_sieve_open(&sieve, earlier, starts_over);
    cx_sieve_pass(&sieve, later, new);
    bool is_sure = cx_sieve_is_sure(&sieve);
    cx_sieve_close(&sieve);
    return is_sure;
}
