/* What settle.c, join.c and losses.c share. `run` is a note as settle.c describes it. */
#ifndef CX_RESUME_SETTLE_H
#define CX_RESUME_SETTLE_H

#include "resume/restore.h"

bool settle_is_log(const struct note *stream, const char *file);
void settle_note_done(struct rerun *rerun, const struct cx_kept *kept);
const struct note *settle_stream_of(const struct rerun *rerun, const struct note *run,
                                    const struct cx_kept *kept);

/* What a program wrote after the save that it goes on from, it writes again. */
struct cx_view join_up_to_save(const struct rerun *rerun, const struct note *stream,
                               struct cx_view earlier);

int join_parts(const struct rerun *rerun, const struct notes *runs, struct note *run,
               const struct cx_kept *source);

/* A kept file's rows are now in a `file` with a new name, and would be there twice for `cat out.*`.
 */
void join_clear_old_names(const struct rerun *rerun, const struct note *stream,
                          const struct cx_kept *kept, const char *file);

/* A program that had finished has printed its last lines again, and the rest is kept for others. */
int join_ending(const struct rerun *rerun, const struct note *stream, const struct cx_kept *kept,
                const char *file, size_t at);

/* For a log that its program has started anew. */
void join_log(const struct cx_kept *kept);

#endif
