/* How an attempt has ended. This is the only place that can say "finished". Pure.
 *
 * Zero means unknown throughout, and what is unknown is neither finished nor whole. */
#ifndef CX_ENDING_H
#define CX_ENDING_H

#include "core/reports.h"
#include "format/ending.h"
#include "format/marks.h"

/* What Slurm's TERM to the batch shepherd means. */
enum term {
    TERM_NONE,
    TERM_ASKING,
    TERM_SIGNAL_ONLY, /* scancel --signal: the job runs on, and no KILL follows */
    TERM_CANCEL,
    TERM_REQUEUE, /* also where the controller does not say */
    TERM_PREEMPT,
    TERM_TIMEOUT,
};

static inline bool term_ends_job(enum term term)
{
    return term >= TERM_CANCEL;
}

enum script_end {
    SCRIPT_UNKNOWN,
    SCRIPT_EXITED, /* by itself */
    SCRIPT_ENDED,  /* by the shepherd */
};

enum work {
    WORK_UNKNOWN,
    WORK_SOUND,
    WORK_FAILED,      /* a command failed, and the script did not handle it */
    WORK_RANK_FAILED, /* before the warning, in a step that was still running */
};

enum outputs {
    OUTPUTS_UNKNOWN,
    OUTPUTS_LISTED,
    OUTPUTS_CUT_OFF, /* there was no time to hash them */
    OUTPUTS_UNFIT,   /* one is missing, or they cannot be listed */
    OUTPUTS_STILL_WRITTEN,
};

/* Changes to $CLUSTRIX_CHECKPOINT since the warning. Times are 0 where there was none. */
struct changes {
    int64_t first_at;
    int64_t last_at;
    int64_t looked_at;
    bool is_directory;
};

struct evidence {
    enum script_end script;
    int status; /* the script's wait status, where it has exited */
    enum term term;
    enum cx_cause cause; /* of the warning, or of the shepherd's ending the script */
    bool stalled;
    bool all_had_term; /* Slurm sent its TERM to every process */
    bool undisturbed;  /* no requeue can have cut a step short unnoticed */

    int marks;          /* -1 if they could not be listed */
    bool tally_known;   /* the tasks' reports could be listed */
    struct tally tally; /* of a warning that was not released */
    bool tasks_missing; /* some never reported, and their srun does not vouch for them */
    bool unjudged;      /* a program may have failed in a save that nobody followed */
    bool cut_short;     /* processes that might have gone on saving were told to end */
    bool abandoned;     /* a process was still writing the save when its time was up */
    unsigned traits;    /* of the ranks, when the save was last followed */
    bool lacked_rank;   /* the last attempt's save had one that was not warned */
    bool tasks_lost;    /* their srun has ended while they were saving */
    struct changes before_term;
    int fewer_entries; /* that its directory has, if the save before it had more; or 0 */
    bool changed_after_term;
    bool oom_in_save;

    enum work work;
    enum cx_successor successor;
    bool done_missing; /* the file of --clustrix-done */
    enum outputs outputs;
};

/* Why an ending is what it is. */
enum reason {
    REASON_NONE,
    REASON_UNHASHED, /* all else is in order, so the outputs are to be listed */
    REASON_STATUS,
    REASON_WARNED,
    REASON_INTERRUPTED,
    REASON_EXIT_AGAIN,
    REASON_NOT_DONE,
    REASON_LOST_HOST,
    REASON_STEP_REFUSED,
    REASON_HASHING_CUT_OFF,
    REASON_EXIT_AFTER_TERM,
    REASON_UNHANDLED,
    REASON_RANK_FAILED,
    REASON_OUTPUTS,
    REASON_OBJECTION,
    REASON_SUCCESSOR_WAITS,
    REASON_SAVE_IN_DOUBT,
    REASON_UNKNOWN,
};

/* What may be said of the save in $CLUSTRIX_CHECKPOINT. */
enum save {
    SAVE_UNKNOWN,
    SAVE_NONE, /* nobody was asked to save, and nobody said that they had */
    SAVE_WHOLE,
    SAVE_FAILED,
    SAVE_UNDER_WAY,
    SAVE_LACKS_RANK, /* which may have been starting when the others were warned */
    SAVE_IN_DOUBT,   /* a directory, whose program had to be stopped soon after its last file */
};

struct ending {
    enum cx_ending kind;
    enum reason reason;
    enum cx_cause cause;
    enum save save;
    bool is_unconfirmed;    /* finished, unless the notary finds that Slurm had ended the attempt */
    bool may_have_finished; /* the warned programs may never have meant to save */
    int status;             /* the wait status for the shepherd to end with */
};

struct ending ending_decide(const struct evidence *evidence);

/* Whether a rank that has not taken the signal may yet do so. */
bool rank_may_be_starting(const struct evidence *evidence);

/* Whether the checkpoint has stood still for `least_ms`, and for as long as it took to write. */
bool changes_have_settled(const struct changes *changes, int64_t least_ms);

enum {
    SETTLE_MS = 2000,
    DIRECTORY_SETTLE_MS = 60000, /* a program may take long to prepare its next file */
};

#endif
