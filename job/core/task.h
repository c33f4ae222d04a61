/* The decisions of a task's shepherd. It never asks the controller. It follows the marks that the
 * batch shepherd sets, and warns its program only once the batch script is held. Pure. */
#ifndef CX_TASK_H
#define CX_TASK_H

#include "core/farewell.h"
#include "core/parts.h"

enum task_phase {
    TASK_RUNNING,
    TASK_SEEKING,   /* the warning is due, but nobody has been found to take it */
    TASK_HOLDING,   /* the parents are held; it remains to be seen who is still there to warn */
    TASK_ANNOUNCED, /* waits for the batch script to be held */
    TASK_SAVING,    /* until the batch shepherd has judged all parts */
    TASK_CLOSING,   /* the teardown */
    TASK_KILLED,    /* has only its last report to make */
    TASK_FENCED,
    TASK_OVER,
};

enum task_term {
    TASK_TERM_NONE,
    TASK_TERM_ASKING,
    TASK_TERM_KEPT,   /* a warning or the teardown takes its place */
    TASK_TERM_PASSED, /* it was just TERM, and the program has it */
};

/* How the warning came to the task. */
enum task_call {
    CALL_BY_MARK,
    CALL_BY_SIGNAL,
    CALL_DELIVERED, /* Slurm sent the signal to the program too */
};

struct task_observation {
    int64_t now;
    bool term; /* from Slurm */
    bool request;
    bool woken;
    bool fenced;
    int status; /* the program's wait status; -1 while it runs */
    int marks;
    int64_t marks_at; /* when their listing began */
    bool rank_failed; /* with `term`: another rank of the step has */
    bool unheard;     /* the last report or mark could not be written */
    bool dismissed;   /* the batch shepherd has removed the report */
    enum rest
        outputs;      /* once the script has ended: WRITING one, ORPHANS if it may be to, or IDLE */
    bool has_saved;   /* the attempt has a checkpoint; looked at only where it matters */
    struct plan plan; /* while seeking or holding */
    struct tally tally; /* from TASK_ANNOUNCED on */
};

/* In the order in which they are carried out, after the marks have been set. */
enum task_act {
    TASK_ACT_HOLD = 1 << 0,
    TASK_ACT_PRESUME = 1 << 1,
    TASK_ACT_REPORT = 1 << 2,
    TASK_ACT_SIGNAL = 1 << 3,
    TASK_ACT_SAY_UNHEARD = 1 << 4,
    TASK_ACT_LET_GO = 1 << 5,
    TASK_ACT_PASS_TERM = 1 << 6,
    TASK_ACT_BEGIN_TEARDOWN = 1 << 7,
    TASK_ACT_TEARDOWN = 1 << 8,
    TASK_ACT_KILL = 1 << 9,
    TASK_ACT_NOTE_END = 1 << 10, /* of a task that took no part in a save */
};

struct task_actions {
    int set_marks;
    unsigned acts;
    enum part part; /* to report */
    enum rest rest;
    enum trap_fallback fallback;
    struct urgency urgency;
    int64_t wait_ms;
    int64_t age_ms; /* that the marks may then have, unless a signal has come */
};

struct task_settings {
    int signal;
    bool broadcast;
    int64_t kill_wait_ms;
    bool unsignalled;
    int64_t alert_at; /* when the warning is due, unless the limit has changed; or NEVER */
};

struct task {
    struct task_settings settings;
    enum task_phase phase;
    int64_t phase_at;
    enum task_term term;
    int64_t term_at;
    bool has_asked; /* to ask what that TERM means */
    enum task_call call;
    int64_t woken_at;
    bool is_early; /* the program had a signal before the batch shepherd watched for saves */
    bool unheard;  /* it cannot report, so it warns nobody */
    int status;    /* to exit with, in TASK_OVER */
};

struct task_actions task_step(struct task *task, const struct task_observation *observation);

#endif
