/* Marks are empty files in an attempt's directory. They are how the processes of a job tell each
 * other, across nodes and containers, what has happened to the attempt. */
#ifndef CX_MARKS_H
#define CX_MARKS_H

#include "base/file.h"
#include "format/ending.h"

enum cx_mark {
    CX_MARK_WARN,       /* every task should warn its program */
    CX_MARK_WARNED,     /* somebody was warned; set first, and alone makes the attempt unfinished */
    CX_MARK_HELD,       /* the batch script cannot go on, so tasks may signal their programs */
    CX_MARK_STOP,       /* $CLUSTRIX_STOP; never set before WARNED */
    CX_MARK_DONE,       /* the default $CLUSTRIX_DONE */
    CX_MARK_RELEASED,   /* the warned program did finish, and the script goes on */
    CX_MARK_CLOSED,     /* the attempt is being ended, and its tasks must end */
    CX_MARK_ENDED,      /* the script has left a step running; it lists the outputs, as fields */
    CX_MARK_ORDERLY,    /* the attempt ended in order: $CLUSTRIX_CHECKPOINT itself is whole */
    CX_MARK_WAKE,       /* a task got TERM, and asks the batch shepherd what it means */
    CX_MARK_TERMINATED, /* the job's processes are being sent TERM */
    CX_MARK_STEPS,      /* an srun step has started */
    CX_MARK_LOST_HOST,  /* an srun could not reach a node or the controller */
    CX_MARK_LOST_CONTROLLER, /* and it was the controller */
    CX_MARK_STEP_REFUSED,    /* Slurm refused a step, since the job's time is over */
    CX_MARK_STEP_OOM,        /* Slurm told an srun that its step had run out of memory */
    CX_MARK_SUCCESSOR,       /* the script has submitted itself; these three as enum cx_successor */
    CX_MARK_SUCCESSOR_AFTER_SUCCESS,
    CX_MARK_SUCCESSOR_AFTER_FAILURE,
    CX_MARK_OWN_STOP,  /* the script has asked to be run again, with nobody warned */
    CX_MARK_WROTE,     /* a warned task has written to storage */
    CX_MARK_SEARCHED,  /* the shepherd has looked for who writes the checkpoints */
    CX_MARK_PERIODIC,  /* and it may be a step, whose tasks then note their local files */
    CX_MARK_LOCAL,     /* an earlier attempt's tasks have left such files, which ours must join */
    CX_MARK_OPENED,    /* $CLUSTRIX_RESUME has been opened, outside its stage */
    CX_MARK_RESUMED,   /* and by a program that may resume from it */
    CX_MARK_OBJECTION, /* the job's answer would be wrong; the file says why */
    CX_MARK_EXITS,     /* these three are directories, which others make */
    CX_MARK_FAILURES,
    CX_MARK_TASKS,
};

/* A process that holds a memfd of this name polls $CLUSTRIX_STOP, and so counts as warned although
 * it catches no signal. */
#define CX_LISTENER "clustrix-listener"

static inline bool cx_marked(int marks, enum cx_mark mark)
{
    return marks > 0 && marks & 1 << mark;
}

/* `attempt` is the attempt's directory. */
int cx_mark_path(char path[PATH_MAX], const char *attempt, enum cx_mark mark);
int cx_mark_set(const char *attempt, enum cx_mark mark);
void cx_mark_clear(const char *attempt, enum cx_mark mark);

/* The same for several, given as bits. */
int cx_marks_set(const char *attempt, int marks);
void cx_marks_clear(const char *attempt, int marks);

/* The marks as bits, from a fresh listing; or -1. */
int cx_marks_read(const char *attempt);

enum cx_successor cx_marks_successor(int marks);

/* Whether a program may have stopped early, so that its exit status 0 proves nothing. */
bool cx_marks_interrupted(int marks);

/* Has the attempt ended as a failure, with this sentence, whatever the script does next. The first
 * objection stands. */
int cx_object(const char *attempt, const char *format, ...) CX_PRINTF(2, 3);

/* Notes a failing task or stage, in lines of format/fields.h. The first CX_FAILURES_KEPT are kept,
 * in the order in which they were noted. Keys: step, task, node, stage, status (a wait status),
 * oom_kills, time. */
enum {
    CX_FAILURES_KEPT = 16
};
int cx_failure_add(const char *attempt, const struct cx_buffer *fields);
int cx_failure_path(char path[PATH_MAX], const char *attempt, int number);

#endif
