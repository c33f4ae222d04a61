/* The script's lines between two stages run in every attempt, and must find their files as they did
 * the first time: in `stage a -- sim out; mv out a.out; stage b -- sim out`, and not as stage b has
 * left them. So a file that they name is copied. Once stage a has been skipped, that copy is lent
 * to them, and at the next stage the later contents return.
 *
 *   used.KEY-PROGRAM.STAGE
 *                     a note: file, written, size, mode, appended; and target, for mv and cp
 *   version.KEY.W.S   its bytes, if the stage had left them so and they are few enough
 *   lent.KEY          a note: file, version (or ""), end, attempt_began, writer;
 *                     made, for each new directory; and written and mode of what it replaces
 *   later.KEY         the bytes of that */
#ifndef CX_LENT_H
#define CX_LENT_H

#include "format/kept.h"
#include "format/watched.h"

enum {
    CX_VERSION_LIMIT = 8 << 20
};

/* A file as a program first found it after a stage. */
struct cx_used {
    struct cx_kept kept; /* for its path and key */
    char target[PATH_MAX];
    int64_t noted; /* when, once it is read */
    int64_t written;
    int64_t size;
    int64_t mode;
    bool is_appended; /* they have only opened it with >> */
};

/* Does nothing if it is noted already. */
void cx_used_note(const struct cx_used *used, const char *stage, const char *program, bool copies);

/* `name` is one of cx_carried_list(). */
int cx_used_read(struct cx_used *used, const char *dir, const char *name);
int cx_used_find(struct cx_used *used, const char *dir, const char *stage, const char *program,
                 const char *file);

/* Whether the file has the bytes that were copied. */
bool cx_used_is_unchanged(const struct cx_used *used);

/* Appends the names of a stage's notes. */
void cx_used_list(const char *dir, const char *stage, struct cx_list *names);

/* Gives the file its noted contents, if that can be done. `end` is that of struct cx_stretch, and
 * `attempt_began` is in the same terms. */
void cx_lend(const struct cx_used *used, int64_t end, int64_t attempt_began);

/* The same for a file that has only grown since, and of which no copy was made. */
void cx_lend_start(const struct cx_used *used, int64_t end);

/* Sets a file aside that the lines had not found at first. */
void cx_lend_absence(const struct cx_kept *kept, int64_t end, int64_t attempt_began);

bool cx_is_lent(const struct cx_kept *kept);

/* Notes that a process is opening a lent file with >. If it still writes there at the next stage,
 * the file is that stage's, and nothing returns. */
void cx_lent_note_writer(const struct cx_kept *kept, pid_t pid);

/* What becomes of a lent file that the script has changed. */
enum cx_return {
    CX_RETURN_LATER, /* it gives way to what has been written since those lines first ran */
    CX_RETURN_IF_UNCHANGED,
};

/* These raise an objection where they fail. */
void cx_lent_return(const struct cx_kept *kept, const char *attempt_dir, enum cx_return how);
void cx_lent_return_all(const char *dir, const char *attempt_dir, enum cx_return how);

/* The stretch of the shells whose $CLUSTRIX_CHECKPOINT is this path. */
int cx_stretch_path(char path[PATH_MAX], const char *attempt_dir, const char *checkpoint);
bool cx_stretch_read(const char *path, struct cx_stretch *stretch);

#endif
