/* What a file held when an attempt ended, kept from a script that runs again and empties it. */
#ifndef CX_KEPT_H
#define CX_KEPT_H

#include "base/view.h"
#include "format/carried.h"

#include <stdint.h>

enum {
    CX_COPY_LIMIT = 64 << 20, /* a larger file is moved, not copied */
    CX_TICK_NS = 20000000, /* within which a process's start and a file's time cannot be ordered */
};

/* For the log, with the file's old name and its new one. */
#define CX_ROWS_HAVE_MOVED "what an earlier attempt wrote to %s is now in %s."

struct cx_kept {
    const char *dir;
    char file[PATH_MAX];
    char key[17];        /* the same for $CLUSTRIX_RESULT in every attempt */
    char path[PATH_MAX]; /* of what is kept; a link where that lies beside the file */
};

/* `file` is a path without links. */
void cx_kept_name(struct cx_kept *kept, const char *dir, const char *file);

/* Reads the note of a key. `written` is when the file had last been written, in nanoseconds. */
int cx_kept_read(struct cx_kept *kept, const char *dir, const char *key, int64_t *written);

enum cx_keeping {
    CX_KEEP_IF_SMALL,
    CX_KEEP_NOW, /* the file is about to be emptied, so a large one is left empty */
};

/* Does nothing if some bytes are kept already, or if the file is empty or missing. */
int cx_kept_make(const struct cx_kept *kept, enum cx_keeping keeping);

/* The same for a small file, even an empty one, which is read by another name. */
int cx_kept_copy(const struct cx_kept *kept, const char *source);

/* Keeps what is about to be removed, which may also be empty, a link or a directory. */
int cx_kept_make_entry(const struct cx_kept *kept, int64_t written);

/* Makes the file what it was, with the directories above it, and drops what is kept. */
int cx_kept_put_back(const struct cx_kept *kept);

/* Puts a large file back in place of the one that has its name now. */
int cx_kept_move_back(const struct cx_kept *kept);

/* Notes that the script has started a process that prints to the file, and so writes it anew. */
void cx_kept_note_writer(const struct cx_kept *kept, pid_t pid);

/* That process; or -1. And whether it still runs. */
int64_t cx_kept_writer(const struct cx_kept *kept);
bool cx_kept_is_in_use(const struct cx_kept *kept);

void cx_kept_drop(const struct cx_kept *kept);

/* The regular file that a descriptor has open, without links. False if it is no such file. */
bool cx_fd_file(int fd, char file[PATH_MAX]);

/* Whether a file is the $CLUSTRIX_RESULT of some attempt. */
bool cx_is_value_path(const char *file);

/* Such a script may give each attempt files of its own. */
bool cx_script_names_attempts(const char *text);

/* Tells whether bytes have changed by accident. */
uint64_t cx_fingerprint(struct cx_view bytes);

/* The same for the last few thousand. */
int64_t cx_fingerprint_tail(struct cx_view bytes);

static inline int64_t cx_nanoseconds(struct timespec time)
{
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Another attempt may have another such path, or be on a node that does not see this one. */
bool cx_is_scratch(const char *path);

#endif
