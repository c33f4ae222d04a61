/* Whether the commands that open $CLUSTRIX_RESUME are the one that it belongs to. */
#ifndef CX_RESUME_OWNER_H
#define CX_RESUME_OWNER_H

#include "core/readers.h"
#include "resume/restore.h"

/* A program that a driver starts, which no watch sees. */
struct driven {
    struct note *note;
    int watch;              /* on its code; or -1 */
    int starts;             /* since the checkpoint was last opened */
    int reads;              /* how many of its starts were followed by an opening */
    bool has_driver;        /* one like its own has started */
    bool has_been_preceded; /* by an opening */
};

struct ownership {
    struct rerun *rerun;
    struct readers readers;
    bool is_with_its_stage; /* the checkpoint is that of a stage which is running */
    int64_t
        later_stage; /* the serial of the first stage that is younger than the checkpoint; or 0 */
    struct driven *driven;
    size_t driven_count;
    struct cx_list programs; /* one for each command up to the first reading */
    bool has_been_opened;
    bool has_been_read;  /* and not only looked at */
    uint64_t first_file; /* that was opened; and how often */
    int opens;
    bool is_one_file;
    bool is_deaf; /* the node has no inotify left for us, so there is only the journal */
};

/* `fields` is a line of the journal: see node/journal.h. */
void owner_take_line(struct ownership *ownership, const struct cx_list *fields);

void owner_take_open(struct ownership *ownership, uint64_t file);

/* Stops the job, since these two would share the checkpoint. */
void owner_object(const struct rerun *rerun, const struct cx_list *one,
                  const struct cx_list *other);

/* driven.c: `driver` is the command that an opening was put down to; or NULL. */
void driven_take_command(struct ownership *ownership, const struct reader *command);
void driven_take_start(struct ownership *ownership, struct driven *driven);
void driven_take_open(struct ownership *ownership, const struct reader *driver);

#endif
