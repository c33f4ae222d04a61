/* Who has read $CLUSTRIX_RESUME. The kernel says when one of its files is opened, but not by whom;
 * the watch says, in the same order, when each command starts and ends. Pure. */
#ifndef CX_READERS_H
#define CX_READERS_H

#include "base/list.h"

#include <stdint.h>

/* What a command is to the checkpoint. A later one is the likelier to have opened it. */
enum interest {
    INTEREST_UNASKED,
    INTEREST_NONE,     /* a tool of the system, or a shell that does not know of it */
    INTEREST_POSSIBLE, /* a program that is not seen to know of it */
    INTEREST_STAGE,    /* it has checkpoints of its own */
    INTEREST_RESUMES,  /* it knows of the checkpoint, and can save */
    INTEREST_SAVED,    /* it is the run that an earlier attempt has interrupted */
    INTEREST_LOOKS,    /* it knows of the checkpoint, and cannot save, as `cat` */
};

enum {
    READER_DEPTH = 8
};

struct reader {
    int64_t pid;
    int64_t serial; /* tells it from every other */
    int depth;      /* how many shells are around it */
    int64_t place;
    int64_t above[READER_DEPTH]; /* the places of the commands around it, by their depth; or 0 */
    bool encloses;               /* it starts further shells */
    bool is_piped;               /* it prints to a pipe that is not also its standard error */
    bool prints_to_log;          /* the job's own */
    int64_t hash;                /* of all its words */
    bool is_overtaken;           /* a later command has ended, so this one is in the background */
    bool drives;                 /* a stage has been reached while it ran */
    struct cx_list words;
    char *cwd;
    char *path;   /* of its program */
    char *source; /* the script that has run it; "" for the job's own */

    enum interest interest;
    bool knows_resume;
    bool is_like_saved; /* it is the saved program, at whatever work */
    int ranks;          /* how often it may be expected to open one file */
};

struct claim {
    uint64_t file;
    int64_t serial;
    int depth;
    int64_t above[READER_DEPTH];
    int opens;
    struct cx_list words;  /* of that reader */
    struct cx_list beside; /* of another that can resume, which may have made its first openings */
};

struct readers {
    struct reader *running; /* oldest first */
    size_t running_count;
    int64_t serial;
    struct claim *claims;
    size_t claim_count;
};

/* Takes over what `reader` holds. One with the same pid has run exec, and is replaced. */
void readers_start(struct readers *readers, struct reader *reader);

/* A command that has failed gives up its claims, since the script may try again. */
void readers_end(struct readers *readers, int64_t pid, bool has_failed);

/* Whether one command has started the shell of another. */
bool readers_encloses(const struct reader *outer, const struct reader *inner);

/* The one that runs with this pid; or NULL. */
struct reader *readers_find(const struct readers *readers, int64_t pid);

struct reading {
    const struct reader *reader; /* NULL if it was only looked at, or nobody is seen to have */
    bool is_looking;
    const struct cx_list *rival; /* the words of another that has read the same file; or NULL */
};

/* A file of the checkpoint has been opened. The interests of all that run must be known. */
struct reading readers_open(struct readers *readers, uint64_t file);

/* A program that can resume and runs beside the stages, neither in one nor around one; or NULL. So
 * too if the stage `name` is not among them, since any driver may then have started it. */
const struct reader *readers_beside_stages(const struct readers *readers, const char *name);

bool readers_has_claim(const struct readers *readers, const struct reader *reader);

void readers_free(struct readers *readers);

#endif
