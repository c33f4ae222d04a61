/* A report of the watch, taken apart: the shells that it goes through, and their scripts. Pure, but
 * for the reader that it is given. */
#ifndef CX_LEVELS_H
#define CX_LEVELS_H

#include "base/buffer.h"
#include "base/list.h"
#include "node/watch.h"

struct frame {
    const char *source; /* NULL where the shell does not say */
    const char *function;
    int line;
};

/* One shell, and the command that it was running. */
struct level {
    const char *cwd;
    struct cx_list arguments;
    struct cx_list words;
    bool is_caller; /* of another level */
    int run;
    int returned; /* how many of the calls have returned a failure */
    int return_line;
    struct cx_buffer text; /* the shell's script, where the report has it */
    struct frame frames[CX_WATCH_FRAMES];
    int frame_count;
};

/* Appends the text of a script whose name may be relative to `cwd`. Returns 0 or -1. */
typedef int script_reader(const char *cwd, const char *name, struct cx_buffer *text);

/* From the batch script's shell inward. They point into `report`, which has the decoded lines that
 * node/watch.h describes. */
struct level *levels_read(const struct cx_list *report, int *count);
void levels_free(struct level *levels, int count);

/* The name of a shell's script; or "". */
const char *level_source(const struct level *level);

/* Appends its script, with the shell's own options as a `set` on the first line. Returns 0 or -1.
 */
int level_read_script(script_reader *read, const struct level *level, struct cx_buffer *text);

/* Appends the files that `text` sources: for their functions, and since a shell that does not say
 * which file it is in may be in any of them. */
void level_append_sourced(script_reader *read, const struct level *level, struct cx_buffer *text);

#endif
