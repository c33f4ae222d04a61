/* A model of one attempt of a job, in which the real batch_step(), task_step() and outcome_decide()
 * do the deciding. The model stands in for job/os/, for the job's processes and for Slurm.
 *
 * A world is plain data, so a copy of it can be run on in another way. Times are milliseconds. */
#ifndef SIMULATOR_WORLD_H
#define SIMULATOR_WORLD_H

#include "core/batch.h"
#include "core/task.h"
#include "format/record.h"

enum {
    MAX_WORKERS = 2, /* below one shepherd */
    MAX_TASKS = 2,
    MAX_EVENTS = 40,
    START_MS = 1000, /* the core takes a time of 0 for none */
    KILL_WAIT_MS = 30000,
    LEAD_MS = 20000,
};

/* What a program does when it is warned. If it is not, it works to its end and exits 0. */
enum habit {
    HABIT_ABSENT,
    HABIT_SAVES,    /* and exits 0; where its work ends first, it creates $CLUSTRIX_DONE */
    HABIT_SAYS_SO,  /* saves, and exits 85 */
    HABIT_FINISHES, /* works on, and creates $CLUSTRIX_DONE */
    HABIT_FOLLOWS,  /* works on, and leaves that to another rank */
    HABIT_FAILS,    /* in the middle of its save */
    HABIT_LINGERS,  /* saves, and then neither works nor ends */
    HABIT_HANGS,    /* in the middle of its save */
    HABIT_PIPES,    /* saves through a pipe, whose reader writes on after it has exited 0 */
    HABIT_CLOGS,    /* the same, and that reader never comes to an end */
    HABIT_DEAF,     /* has no handler; at its end it creates $CLUSTRIX_DONE */
    HABIT_CRASHES,  /* has no handler, and fails at its end */
    HABITS
};

/* The script starts its programs and one srun, waits for them all, runs one more command, and
 * exits 0. */
struct job {
    const char *name;
    enum habit local[MAX_WORKERS];
    enum habit ranks[MAX_TASKS];
    bool warns_by_term; /* or else by USR1 */
    bool saves_on_term; /* the programs that take USR1 take TERM too */
    bool broadcast;     /* Slurm signals every process, and not only the shepherds */
    bool shrugs;        /* the script has a trap for TERM that does not exit */
    bool untraced;      /* the statuses of the local programs are lost to the shepherd */
    bool resumed;       /* there is a checkpoint from an earlier attempt */
    bool endless;       /* the work outlasts the time limit */
    bool frugal;        /* a task of a sweep */
};

enum event {
    EVENT_WARNING,
    EVENT_PART_ENDS, /* the first that is left comes to the end of its save, or of its work */
    EVENT_LISTINGS_FAIL,
    EVENT_SILENCE,
    EVENT_DEADLINE, /* the limit is cut */
    EVENT_TERM_ONLY,
    EVENT_CANCEL,
    EVENT_REQUEUE,
    EVENT_PREEMPTION,
    EVENT_TIMEOUT,
    /* Only in random orders. */
    EVENT_STEP_WARNING,
    EVENT_STEP_TERM,
    EVENT_LAST_PART_ENDS,
    EVENT_MARKS_FAIL,
    EVENT_REPORTS_FAIL,
    EVENT_PROCESSES_FAIL,
    EVENT_LIMIT_RAISED,
    EVENT_TASK_LOST,
    EVENTS
};

struct happening {
    enum event event;
    int after_ms;
    int lasts_ms; /* a failure or a silence */
};

enum activity {
    ACTIVITY_NONE,
    ACTIVITY_WORKING,
    ACTIVITY_SAVING,
    ACTIVITY_LINGERING,
    ACTIVITY_ENDED,
};

struct worker {
    enum habit habit;
    enum activity activity;
    int64_t next_at;       /* when its activity ends by itself */
    int64_t writer_end_at; /* of the reader of its pipe; 0 if there is none */
    int status;

    /* The truth, which no shepherd sees. */
    bool has_finished;
    bool has_saved;

    /* Its shepherd's notes, as in os/members.h. */
    bool is_part;
    bool told;
    bool may_save;
};

enum stage {
    STAGE_NONE,
    STAGE_SAVING,
    STAGE_TEARDOWN,
};

/* One shepherd's processes, its hold on them, and the signals that it has yet to collect. */
struct site {
    struct worker workers[MAX_WORKERS];
    enum stage stage;
    struct plan held;
    bool torn;
    bool killed;
    bool orphan_failed;
    int64_t wake_at;
    bool term;
    bool request;
    bool woken;
};

/* The script, or its srun. */
struct runner {
    bool alive;
    int status;
    int64_t end_at;
    bool is_member; /* of the hold; the script is then stopped */
    bool told;
};

struct rank {
    struct site site;
    struct task task;
    struct task_actions last;
    int64_t start_at;
    bool alive;
    int marks; /* its mark cache */
    int64_t marks_at;
    bool has_report;
    bool is_dismissed;
    struct report report;
};

struct slurm {
    struct cx_answer answer;
    int64_t end_at;
    int64_t kill_at;
    int64_t silent_until;

    /* The batch shepherd's line to it. */
    struct questions questions;
    int64_t reply_at;
    struct cx_answer reply;
    int64_t wake_at; /* of the tasks */
};

/* What has really happened. Only the model's processes and its Slurm write it. */
struct truth {
    int64_t written_at; /* the checkpoint, for the last time so far */
    bool torn;          /* a writer ended in the middle of it */
    bool torn_by_step;  /* the same in a step that no warning was following */
    bool script_finished;
    bool cancelled;
    bool cancelled_early; /* before the script's end */
    int requeues;
    bool overran; /* the batch shepherd had to be killed, or did not let time pass */
};

/* What the product has said. */
struct said {
    int conclusions;
    bool whole;
    int64_t whole_at;
    bool released;
    bool on_unknown; /* it released a part whose status was lost */
    bool heard;      /* the notary had the controller's answer */
    bool asked_requeue;
    enum cx_outcome outcome;
};

struct world {
    const struct job *job;
    int64_t now;
    int turns; /* at this moment */
    bool over;
    bool traces;
    struct happening history[MAX_EVENTS];
    int events;

    struct slurm slurm;
    struct runner script;
    struct runner srun;
    struct site site;
    struct rank ranks[MAX_TASKS];
    int tasks;

    /* The work directory. */
    int marks;
    int done_here; /* creations of $CLUSTRIX_DONE since the warning, on the script's node */
    bool done_is_new;
    bool rank_failed;
    bool failure_reported;
    int64_t marks_fail_until;
    int64_t reports_fail_until;
    int64_t processes_fail_until;

    /* The batch shepherd. */
    struct batch batch;
    struct actions last;
    bool script_is_part;
    int64_t hashed_at;
    int64_t fingerprint;
    struct changes changes;
    struct changes before_term;
    bool changed_after_term;
    struct reports reports; /* as last counted, and from what */
    int64_t reports_key;

    struct truth truth;
    struct said said;
};

/* world.c: the clock. */
void world_begin(struct world *world, const struct job *job);
void world_run(struct world *world, int64_t until);
void world_finish(struct world *world);

/* events.c: lets the time before it pass, and then has it happen. */
void world_undergo(struct world *world, struct happening happening);
const char *event_name(enum event event);

/* workers.c: the programs. */
void worker_begin(struct world *world, struct worker *worker, enum habit habit, int64_t work_ms);
bool worker_is_alive(const struct worker *worker);
bool worker_takes(const struct world *world, const struct worker *worker, int signal);
bool worker_writes(const struct worker *worker);
void worker_signal(struct world *world, struct site *site, struct worker *worker, int signal);
bool worker_hurry(struct world *world, struct worker *worker);
void workers_signal(struct world *world, struct site *site, int signal);
void workers_advance(struct world *world, struct site *site);
int64_t workers_next(const struct site *site);
bool workers_are_gone(const struct site *site);
int warning_signal(const struct world *world);

/* script.c: the script and its srun. */
void script_signal(struct world *world, int signal);
void srun_kill(struct world *world);
void script_advance(struct world *world);

/* slurm.c: the controller, and the batch shepherd's line to it. */
void slurm_begin(struct world *world);
void slurm_signal_step(struct world *world, int signal);
void slurm_end_job(struct world *world, enum cx_slurm_state state);
void slurm_advance(struct world *world);
int64_t slurm_next(const struct world *world);
bool slurm_is_silent(const struct world *world);

/* hold.c: what job/os/ does for both shepherds. Those that return a bool need a listing. */
bool site_survey(const struct world *world, const struct site *site, struct plan *plan);
void site_hold(struct world *world, struct site *site);
void site_warn(struct world *world, struct site *site);
void site_let_go(struct site *site);
bool site_tally(const struct world *world, const struct site *site, struct tally *tally);
void site_note_term(const struct world *world, struct site *site);
void site_begin_teardown(struct world *world, struct site *site, bool had_term);
bool site_tear_down(struct world *world, struct site *site, const struct urgency *urgency);
void site_kill(struct world *world, struct site *site);

/* batch_loop.c and task_loop.c: one turn of a shepherd, around the real step. */
void batch_turn(struct world *world);
void task_turn(struct world *world, struct rank *rank);
void task_kill(struct world *world, struct rank *rank);

/* notary.c */
void notary_run(struct world *world);

/* rules.c: the name of the first rule that a world that is over has broken, or NULL. */
const char *broken_rule(const struct world *world);

/* jobs.c */
extern const struct job jobs[];
extern const size_t job_count;
void job_print(const struct job *job);

#endif
