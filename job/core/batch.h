/* The batch shepherd's decisions. Its loop observes, calls batch_step(), and acts;
 * docs/internals.md has the table of phases. Pure. Times are as in schedule.h. */
#ifndef CX_BATCH_H
#define CX_BATCH_H

#include "core/ending.h"
#include "core/farewell.h"
#include "core/questions.h"
#include "core/release.h"
#include "core/schedule.h"
#include "core/writers.h"
#include "node/answer.h"

enum batch_phase {
    BATCH_RUNNING,
    BATCH_SEEKING, /* the warning is due, but nobody has been found to take it */
    BATCH_HOLDING, /* the parents are held; it remains to be seen who is still there to warn */
    BATCH_SAVING,
    BATCH_RELEASED,   /* the warned processes did finish; there is no second warning */
    BATCH_CLOSING,    /* the teardown */
    BATCH_DRAINING,   /* the script has ended, but not all that it started */
    BATCH_GATHERING,  /* no process is left */
    BATCH_CONFIRMING, /* asks whether Slurm had ended the attempt before the script did */
    BATCH_HASHING,
    BATCH_CONCLUDED, /* the end note is written */
    BATCH_FENCED,
    BATCH_OVER,
};

/* What to observe besides signals, the clock, the controller and the marks. */
enum look {
    LOOK_PLAN = 1 << 0,  /* plan; in BATCH_HOLDING, that of the hold */
    LOOK_PARTS = 1 << 1, /* local, sruns_vouch, forwards */
    LOOK_REPORTS = 1 << 2,
    LOOK_CHANGES = 1 << 3,
    LOOK_CLAIMS = 1 << 4,
    LOOK_PROGRESS = 1 << 5,
    LOOK_LEFTOVERS = 1 << 6,
    LOOK_WORK = 1 << 7,
    LOOK_STALL = 1 << 8,
    LOOK_END = 1 << 9,
    LOOK_FILES = 1 << 10, /* claims.files */
};

struct observation {
    int64_t now;
    bool term; /* from Slurm */
    bool request;
    bool fenced;
    int status; /* the script's wait status; -1 while it runs */
    int marks;  /* -1 if they could not be listed */
    struct controller_view slurm;
    enum outputs outputs; /* once they have been hashed */

    unsigned seen; /* of enum look: what was wanted, less the listings that failed */
    struct plan plan;
    struct tally local;
    bool sruns_vouch;    /* every srun that was running at the warning has exited 0 */
    bool sruns_are_over; /* there was one, and all have ended */
    bool forwards;       /* a trap may be passing the signal on */
    struct reports reports;
    struct changes changes;
    struct claims claims;
    bool has_progress; /* there is a checkpoint or a stage to go on from */
    enum leftovers leftovers;
    bool may_write_output;      /* one of them knows of an output */
    bool steps_unheard;         /* among them is an srun whose tasks have not all reported */
    int64_t outputs_changed_at; /* by a leftover that is still there; or 0 */
    enum work work;
    bool stalled;
    struct {
        struct changes before_term;
        int fewer_entries;
        bool changed_after_term;
        bool oom_in_save;
        bool step_failed;
        bool done_missing;
        enum cx_successor successor;
    } end;
};

/* The two ACT_BEGIN_ come first, then the marks, and then the rest in this order. */
enum act {
    ACT_ASK = 1 << 0,
    ACT_HOLD = 1 << 1,
    ACT_PRESUME = 1 << 2, /* count the script as warned: Slurm's own signal has ended it */
    ACT_BEGIN_SAVE = 1 << 3,
    ACT_SIGNAL = 1 << 4,
    ACT_WAKE_TASKS = 1 << 5,
    ACT_SAY_NOBODY = 1 << 6,
    ACT_SAY_WARNED = 1 << 7,
    ACT_SAY_GIVING_UP = 1 << 8,
    ACT_SAY_RUNNING_ON = 1 << 9,
    ACT_SAY_AWAITING = 1 << 10,
    ACT_DISMISS_TASKS = 1 << 11, /* remove the reports that were judged, and mark the release */
    ACT_SAY_RELEASED = 1 << 12,
    ACT_LET_GO = 1 << 13,
    ACT_PASS_TERM = 1 << 14,
    ACT_BEGIN_TEARDOWN = 1 << 15,
    ACT_TEARDOWN = 1 << 16,
    ACT_ASK_TASKS = 1 << 17,    /* whether they still write an output */
    ACT_KILL_FEEDERS = 1 << 18, /* the leftovers that read no pipe */
    ACT_KILL = 1 << 19,
    ACT_HASH = 1 << 20,
    ACT_STOP_HASHING = 1 << 21,
    ACT_CONCLUDE = 1 << 22, /* store `ending`, which is what has the job requeued */
    ACT_SAY_FENCED = 1 << 23,
    ACT_NOTE_TERM = 1 << 24, /* note who may be saving on the TERM that Slurm gave to all */
};

struct actions {
    int set_marks; /* bits of enum cx_mark */
    unsigned acts;
    int clear_marks;
    struct urgency urgency;
    enum trap_fallback fallback;
    unsigned looks;  /* for the next observation */
    int64_t wait_ms; /* before it, unless a signal comes or a child ends */
    bool is_idle;    /* if none does, the marks may be some seconds old */
};

struct batch_settings {
    int signal;
    bool broadcast; /* Slurm sends its signals to every process of a step */
    int64_t kill_wait_ms;
    bool unsignalled; /* the last attempt before no_progress: nobody is warned */
    bool lacked_rank; /* see struct evidence */
    bool requeueable;
    bool one_node;
    bool watches_stall;
    bool is_frugal;   /* see questions.h */
    int64_t alert_at; /* when the tasks look for the warning by themselves; or NEVER */
    struct script script;
};

/* How far the receivers are on the way to having the warning. */
enum delivery {
    DELIVERY_OURS,
    DELIVERY_SLURMS, /* its TERM is the warning, and has reached them already */
};

struct batch {
    struct batch_settings settings;
    int64_t started_at;
    enum batch_phase phase;
    int64_t phase_at;
    int64_t term_at;    /* of the TERM that `evidence.term` explains */
    int64_t asked_at;   /* of the last TERM that has come while that one was being explained */
    int64_t inquiry_at; /* since when a task has waited to hear what its TERM means; or NEVER */

    struct {
        int64_t due_at; /* NEVER until the warning is due */
        int64_t began_at;
        int64_t ended_at;      /* when the last part had ended; or 0 */
        int64_t sruns_over_at; /* when one was last seen to run */
        enum delivery delivery;
        struct plan plan;
        bool tasks_have_term; /* and keep it from their programs */
    } warning;

    /* The script has exited 0, and until then Slurm's TERM may yet show that it had not finished.
     */
    int64_t unconfirmed_until;
    bool has_awaited_writer; /* that the script had left */
    int64_t writer_lost_at;  /* when what was left first looked like no such writer; or NEVER */

    int64_t tasks_over_at; /* in the teardown; or NEVER */
    int64_t gone_at;       /* the same for this node's processes */
    int64_t left_to_slurm; /* the last deadline that passed with nothing to go on from */
    unsigned said;         /* the ACT_SAY_ that are said only once */
    struct evidence evidence;
    struct ending ending;
};

void batch_init(struct batch *batch, const struct batch_settings *settings, int64_t now);

/* The shepherd exits with `batch->ending.status` once the phase is BATCH_OVER. */
struct actions batch_step(struct batch *batch, const struct observation *observation);

/* The moments of the warning, of the teardown and of the KILL, as far as they are known. */
struct schedule batch_schedule(const struct batch *batch, const struct controller_view *slurm);

#endif
