/* What the watch has noted, in CX_WATCH_NAMED, of the commands that the job came to for the first
 * time. */
#ifndef CX_RESUME_FIRST_PASS_H
#define CX_RESUME_FIRST_PASS_H

#include "base/list.h"
#include "resume/state.h"

#include <stdint.h>

struct naming {
    size_t at;
    int64_t command; /* its hash */
    int64_t when;
    const char *file;
    bool appends;    /* it prints there, and is not given the name */
    int64_t written; /* these two are as the command found the file */
    int64_t size;
};

void first_pass_read(const struct rerun *rerun, struct cx_list *fields);
bool first_pass_has(const struct cx_list *fields, int64_t hash);
int first_pass_count(const struct cx_list *fields, int64_t hash, int64_t from, int64_t to);

/* The same from the end of one stage to the start of the next, which a coarser clock has dated. */
int first_pass_count_lines(const struct cx_list *fields, int64_t hash, int64_t from, int64_t to);

/* Goes on to the next command, from a `turn` of {0}. */
struct turn {
    size_t at;
    int64_t command; /* its hash */
    int64_t before;  /* when the one before it began; or 0 */
    int64_t when;
    int64_t after; /* and the next command or stage; or INT64_MAX */
};

bool first_pass_next_turn(const struct cx_list *fields, struct turn *turn);

enum launch_ending {
    LAUNCH_UNENDED,
    LAUNCH_FAILED,
    LAUNCH_GOOD,
};

struct launch {
    struct cx_list fields; /* a part of the first pass's */
    struct cx_list words;
    enum launch_ending ending;
};

/* Goes on to the next command that a shell has started, from an `at` of 0 and a `launch` of {0}.
 * Frees that at the end. */
bool first_pass_next_launch(const struct cx_list *fields, size_t *at, struct launch *launch);

/* When the job first came to a command that removes the file, from `since` on; or -1. */
int64_t first_pass_find_removal(const struct cx_list *fields, const char *file, int64_t since);

/* Appends the files that a shell has opened with >>. */
void first_pass_list_opened(const struct rerun *rerun, struct cx_list *files);

/* The same for those of `tee -a`. */
void first_pass_list_teed(const struct rerun *rerun, struct cx_list *files);

/* Goes on to the next file, from a `naming` of {0}. */
bool first_pass_next(const struct cx_list *fields, struct naming *naming);

#endif
