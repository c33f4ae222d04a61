/* What a shepherd keeps during a warning. hold.h and savers.h work on it. */
#ifndef CX_HOLD_STATE_H
#define CX_HOLD_STATE_H

#include "base/buffer.h"
#include "base/list.h"
#include "core/farewell.h"
#include "core/release.h"
#include "format/checkpoint.h"
#include "os/children.h"

struct saver {
    pid_t pid;
    pid_t top;       /* it, or the process above it that a shell has started */
    int64_t start;   /* as in struct process */
    int64_t started; /* in nanoseconds, by the clock of files */
    int ranks;
    int64_t ranks_here;   /* that its launcher has started on this node; or -1 */
    int64_t ranks_in_all; /* and on all nodes */
    bool is_srun;
    bool is_rank; /* of a launcher, whose other ranks may be on other nodes */
    bool is_driven;
    bool is_exact;        /* the watch will show its words */
    bool has_ended_ranks; /* without a save */
    bool has_local_files; /* among its places, on a disk that only this node sees */
    char srun[48];
    char stage[CX_OWNER_LIMIT + 1];
    char *code; /* from code_find() */
    struct cx_list words;
    struct cx_buffer commands;
    struct cx_buffer places;
    const char *save;
    struct cx_list notes; /* its part of `left` */
};

struct stream {
    int saver; /* an index */
    const char *kind;
    char *file;    /* or NULL */
    int fd;        /* of that file, which a trap may remove; or -1 */
    int watch;     /* of a pipe that had not been written to, or of a file; or -1 */
    char *summary; /* the file to which the reader of such a pipe appends; or NULL */
    bool is_shared;
    bool was_touched;        /* when its note was last due */
    int64_t size;            /* of the file, while the program had not written to it; or -1 */
    struct cx_buffer fields; /* the rest of its note; empty for a stage's own output */
};

struct savers {
    struct saver *items;
    int count;
    struct stream *streams;
    int stream_count;
    bool has_more;             /* than there is room for */
    bool are_guessed;          /* and not warned */
    bool feeds_unknown;        /* a stage's output goes to a program that may write anywhere */
    bool have_finished;        /* by themselves, and the script has gone on */
    struct cx_list downstream; /* the names of the files that their pipes' readers write */
    struct cx_list left;       /* the notes that have been left so far, as paths */
    int events;                /* for the watches; 0 if there are none */
};

enum hold_stage {
    HOLD_NONE,
    HOLD_SAVING,
    HOLD_TEARDOWN,
};

struct hold {
    struct children *children;
    struct policy policy;
    struct watched_files files;
    bool trap_requeues; /* so Slurm's TERM may kill a trap that has done its work */

    struct cx_list places;   /* where the job has its files: see os/own_state.h */
    struct cx_list programs; /* that it has warned, and those above them */
    struct savers savers;

    enum hold_stage stage;
    ino_t *pipes; /* those whose readers have work to finish when they run dry; sorted */
    size_t pipe_count;
    unsigned new_files; /* see core/release.h */
    unsigned new_scratch_files;
    struct timespec began;
    int64_t orphan_blocks_before;
    struct {
        char path[PATH_MAX]; /* these two are from code_find() */
        struct cx_buffer code;
        bool is_unread;
        unsigned traits;
    } ranks;            /* the program of the warned ranks */
    int orphans_before; /* children->failed_orphans when the hold began */
    bool had_term;      /* Slurm has sent its TERM to every process */
    bool torn;          /* a writer of the save has failed, or was ended */
    bool killed;        /* a program had to be killed, or was lost from sight after TERM */
};

#endif
