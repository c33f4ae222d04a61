/* The journal of an attempt that follows another: a file in the memory of clustrix-restore, which
 * hears of each line in order with the openings of the checkpoint. A line is fields joined by tabs:
 *
 *   start=PID above=N... place=N depth=N encloses=0|1 piped=0|1 logs=0|1 command=HASH
 *       cwd=... path=... script=... word=...
 *   end=PID status=N
 *   stage=NAME running=0|1
 *   skipped=NAME running=0
 *
 * Before the lines stands a struct cx_journal_head, which its reader keeps up to date.
 *
 * The watch uses this too, so it calls nothing that a shell may define for itself. */
#ifndef CX_JOURNAL_H
#define CX_JOURNAL_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

enum {
    CX_JOURNAL_PATH_SIZE = 128
};

struct cx_journal_head {
    int64_t
        heard; /* the offset up to which the lines have been dealt with; -1 if nobody may wait */
};

/* From the attempt's awaited/since, which holds "SINCE PATH NAME". */
struct cx_journal {
    int64_t
        since; /* the job's first start, and this attempt's, in nanoseconds as files are dated */
    int64_t until;
    char path[CX_JOURNAL_PATH_SIZE]; /* "" if there is none, and on another node */
};

/* Returns false in a first attempt. */
bool cx_journal_find(struct cx_journal *journal, const char *attempt_dir);

/* As fstat(), for which an older C library has no symbol. */
bool cx_journal_examine(int fd, struct stat *status);

/* Whether an earlier attempt was the last to write to a file, and it is not empty. */
bool cx_journal_is_earlier(const struct cx_journal *journal, const struct stat *file);

/* With `waits`, it returns once all that came before the line has been judged. */
void cx_journal_write(const char *path, const char *line, bool waits);

#endif
