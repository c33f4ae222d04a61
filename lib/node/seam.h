/* Where a program's output from before an interruption meets its output from after it. Pure. */
#ifndef CX_SEAM_H
#define CX_SEAM_H

#include "base/buffer.h"
#include "base/view.h"

#include <stdint.h>

/* What is known of the point from which the program has gone on. */
enum cx_restart {
    CX_RESTART_OWN,      /* from a state of its own, if it has one */
    CX_RESTART_UNEVEN,   /* some ranks from a save, while others had run to their end */
    CX_RESTART_EXACT,    /* from the checkpoint that it wrote when it stopped */
    CX_RESTART_LATE,     /* the same, but it has printed later: perhaps only to flush a buffer */
    CX_RESTART_OLDER,    /* from a checkpoint after which it may have printed more */
    CX_RESTART_FINISHED, /* the same, and it had then run to its end */
    CX_RESTART_OVER,     /* from the start */
};

enum {
    CX_SEAM_WINDOW = 1 << 20,  /* this much of the later output always decides */
    CX_SEAM_TELLING_LINES = 3, /* so many different lines do not recur by chance */
    CX_SEAM_UNDECIDED = -1,    /* it takes more of the later output, and there is more to come */
    CX_SEAM_SHUFFLED = -2,     /* earlier lines may come again anywhere: see sieve.h */
};

bool cx_seam_has_letter(struct cx_view line);
bool cx_seam_has_fields(struct cx_view line);

/* How many bytes at the start of `later` only repeat `earlier`: a header, rows since an older save,
 * or all of it. That may be more than `later` has so far. Or one of the negative values above. */
int64_t cx_seam_repeated(struct cx_view earlier, struct cx_view later, bool is_all,
                         enum cx_restart restart);

/* What is known of the later output: flags. */
enum {
    CX_LATER_START = 0, /* there is more to come */
    CX_LATER_ALL = 1,
    CX_LATER_SHARED = 2, /* it is all, in a file to which other jobs may append */
};

/* Rows since an older save may come again with other contents, as with a time or a random number in
 * them. If they are numbered, this gives how many bytes at the end of `earlier` the new ones
 * replace; or CX_SEAM_UNDECIDED. `repeated` is what the function above has given. For a log, pass
 * `messages`: it gets the other lines among those bytes, which are to stay. */
int64_t cx_seam_replaced(struct cx_view earlier, struct cx_view later, int64_t repeated,
                         unsigned extent, enum cx_restart restart, struct cx_buffer *messages);

/* Whether `later` starts with the counts of all the rows that `earlier` has. */
bool cx_seam_counts_again(struct cx_view earlier, struct cx_view later);

/* Whether both have numbered rows in the same steps, and those of `later` start further on. */
bool cx_seam_starts_later(struct cx_view earlier, struct cx_view later);

/* The last rows of `earlier`, where `later` starts with them: for CX_RESTART_LATE. */
struct cx_late_rows {
    int64_t size; /* or 0, or CX_SEAM_UNDECIDED */
    size_t at;    /* in `earlier` */
    bool tell;    /* they can be no new rows that are the same by chance */
};

struct cx_late_rows cx_seam_late_rows(struct cx_view earlier, struct cx_view later, bool is_all);

/* Up to CX_SEAM_TELLING_LINES. */
int cx_seam_count_different(struct cx_view view);

/* Whether the rows of `later` count on from those of `earlier`. */
bool cx_seam_counts_on(struct cx_view earlier, struct cx_view later);

struct cx_seam {
    struct cx_view earlier; /* both whole */
    struct cx_view later;
    size_t repeated; /* as the functions above have found them */
    size_t replaced;
    enum cx_restart restart;
    bool is_in_doubt;
    bool was_unwarned; /* so it may have been ended with rows in its buffer */
};

/* Whether output of this size may hold more or less than was printed up to a save. A flush comes
 * just before the save begins or ends. The times are in nanoseconds. */
bool cx_seam_is_in_doubt(int64_t written, int64_t save_began, int64_t saved, size_t size);

/* NULL if the parts fit. Otherwise the rest of a sentence that starts with the program. */
const char *cx_seam_fault(const struct cx_seam *seam);

/* Whether two lines differ in nothing but numbers. */
bool cx_seam_is_like(struct cx_view one, struct cx_view other);

/* Whether the first line of `later` reads like a further row of `earlier`. */
bool cx_seam_continues(struct cx_view earlier, struct cx_view later);

/* What `earlier` has after the lines that a file has again, although those may differ. */
struct cx_view cx_seam_after(struct cx_view earlier, struct cx_view file);

/* Whether a file has lost rows of `earlier`. Unless it is known to have been printed row by row, a
 * file that reads like a new version has not. */
bool cx_seam_is_lost(struct cx_view earlier, struct cx_view file, bool is_printed);

/* What is left of `earlier` before the lines that a program which had finished has printed again.
 * Takes its header off `later`. */
struct cx_view cx_seam_before_ending(struct cx_view earlier, struct cx_view *later);

/* The size of the header that a resumed program has appended once more; or 0. */
size_t cx_seam_appended_header(struct cx_view earlier, struct cx_view later);

/* The lines of `earlier` that an appending command starts with for the second time; or none. With
 * CX_RESTART_FINISHED they may be anywhere, and otherwise only at the end. Unless `is_sure` that it
 * appended to this file before, there must be too many for chance. */
struct cx_view cx_seam_appended_again(struct cx_view earlier, struct cx_view later,
                                      enum cx_restart restart, bool is_sure);

/* A log may have a gap or a repetition, and never stops a job. */
bool cx_is_named_as_log(const char *path);

#endif
