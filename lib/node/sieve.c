#include "node/sieve.h"

#include "format/kept.h"
#include "node/seam.h"

#include <stdlib.h>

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

void cx_sieve_open(struct cx_sieve *sieve, struct cx_view earlier)
{
    *sieve = (struct cx_sieve){0};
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
    *sieve = (struct cx_sieve){0};
}

void cx_sieve_pass(struct cx_sieve *sieve, struct cx_view later, struct cx_buffer *new)
{
    while (later.size > 0) {
        struct cx_view line = cx_view_first_line(later);
        struct cx_sieve_line key = {cx_fingerprint(line), 0};
        struct cx_sieve_line *known =
            sieve->lines ? bsearch(&key, sieve->lines, sieve->count, sizeof key, compare) : NULL;
        if (known && known->left > 0) {
            known->left--;
            sieve->matched++;
            sieve->has_bare_match |= !cx_seam_has_letter(line);
        } else {
            sieve->has_excess_match |= known != NULL;
            cx_buffer_add(new, line.data, line.size);
        }
        later = cx_view_from(later, line.size);
    }
    sieve->failed |= new->failed;
}

bool cx_sieve_is_sure(const struct cx_sieve *sieve)
{
    bool are_ranks_distinct = sieve->count == sieve->total && !sieve->has_excess_match;
    bool is_telling = !sieve->has_bare_match || sieve->matched >= CX_SEAM_TELLING_LINES;
    return !sieve->failed && (sieve->matched == 0 || sieve->matched == sieve->total ||
                              (are_ranks_distinct && is_telling));
}

bool cx_sieve_all(struct cx_view earlier, struct cx_view later, struct cx_buffer *new)
{
    struct cx_sieve sieve;
    cx_sieve_open(&sieve, earlier);
    cx_sieve_pass(&sieve, later, new);
    bool is_sure = cx_sieve_is_sure(&sieve);
    cx_sieve_close(&sieve);
    return is_sure;
}
