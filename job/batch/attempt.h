/* One attempt of a batch job: what its shepherd keeps besides the state of core/batch.h. */
#ifndef CX_ATTEMPT_H
#define CX_ATTEMPT_H

#include "core/batch.h"
#include "core/failure.h"
#include "format/mark_cache.h"
#include "format/record.h"
#include "os/controller.h"
#include "os/foresight.h"
#include "os/hold.h"
#include "record/attempt_dir.h"
#include "save/checkpoint.h"
#include "save/done_file.h"
#include "save/progress.h"

/* What earlier attempts have left for this one to do. */
enum duty_left {
    LEFT_SCRIPT,
    LEFT_UNSIGNALLED, /* the script, with nobody warned */
    LEFT_HASHING,     /* the script has finished */
    LEFT_FAILURE,     /* Slurm requeued an attempt that had failed */
    LEFT_SUCCESSOR,   /* Slurm requeued an attempt that had handed over */
};

enum {
    NAMES_KEPT = 16 /* of the warned processes, in the record */
};

/* The save, for the log and the record. */
struct save_notes {
    struct checkpoint_watch watch;
    struct progress progress; /* at the warning */
    struct changes before_term;
    bool changed_after_term;
    int done; /* how often $CLUSTRIX_DONE was created */
    struct cx_list warned;
    int64_t ended_at;
    int64_t oom_kills; /* at the warning */
};

struct leftover_watch {
    struct cx_list paths; /* from outputs_list_paths() */
    uint64_t *fingerprints;
    const char *changed;
    struct cx_list idle; /* the pids and names of those that are to write no output */
    int roots;           /* how many leftovers were our own children */
    int64_t next_look_at;
    int64_t changed_at;
};

struct stall_watch {
    uint64_t activity;
    int64_t active_at;
    int64_t looked_at;
    struct cx_helper probe;
    int64_t probed_at;
    bool stalled;
};

struct marks_watch {
    struct cx_mark_cache cache;
    int directory; /* the attempt's */
    int exits;     /* or -1 */
    int marks;
    int64_t read_at;
    int64_t exits_at;
    bool is_fresh; /* they were read in this turn of the loop */
    bool has_news; /* this turn has another cause than the passing of time */
};

struct unwarned_watch {
    int directory; /* checkpoints/ */
    struct timespec changed;
    bool is_due; /* to be looked at, as the marks have been */
    int64_t looked_at;
    int64_t searched_at;
    int misses; /* searches in a row that have found no program */
};

struct cut_off_watch {
    struct cx_list notes; /* the names of those whose programs may yet finish */
    int64_t looked_at;
    int64_t wake_at; /* for its first looks; later ones wait until the shepherd wakes anyway */
    int wakings;
    uint64_t print; /* of the processes that it then saw */
    int looks;      /* in a row that have seen just those */
};

struct attempt {
    struct cx_list facts; /* from the plugin */
    struct cx_attempt_dir directory;
    struct cx_list globs; /* these two are expanded and absolute */
    struct cx_list outputs;
    struct cx_list arguments; /* the script's, from its own path on */
    struct progress progress; /* at the start */
    struct script script;
    char commands[16];       /* the descriptor that the script's watch shares with us; or "" */
    struct cx_list programs; /* that this attempt or an earlier one has warned, and their drivers */
    enum duty_left left;
    bool is_rerun;          /* and clustrix-restore has yet to conclude */
    bool lacked_rank;       /* see struct evidence */
    bool follows_lost_node; /* on which the last attempt may still be running */
    enum cx_successor earlier_successor;

    struct batch batch;
    struct children children;
    struct controller controller;
    int64_t alert_at; /* when the tasks expect the warning; or NEVER */
    struct marks_watch marks;
    struct hold hold;
    struct plan held; /* the plan of the last hold */
    struct done_file done;
    struct save_notes save;
    struct leftover_watch leftovers;
    struct stall_watch stall;
    struct unwarned_watch unwarned;
    struct cut_off_watch cut_off;
    mode_t umask; /* the user's */
    int64_t prune_at;
    struct timespec pruned; /* when checkpoints/ had last changed at that time */
    int hashed;             /* a memory file, in which the hasher leaves the end note */

    /* For the record. */
    enum work work;
    int failure_status;
    int64_t failed_at;
    char failed_srun[SRUN_NAME_SIZE];
    enum outputs outputs_state;
    struct cx_error problem; /* why it failed, as a sentence */
    cJSON *end_note;
};

/* setup.c: takes the attempt's place, and sets the job's variables. Exits if it must not run. */
void attempt_set_up(struct attempt *attempt, char **arguments);

/* inherit.c: sets `left` from what the attempt before has noted. The first comes before the claim,
 * and may add to the start note. */
void inherit_plan(struct attempt *attempt, cJSON *start_note);
void inherit_take_over(struct attempt *attempt, const cJSON *start_note);

/* first_run.c: the first is for the environment as Slurm gave it. */
int first_run_save_variables(const struct cx_attempt_dir *directory, mode_t mask,
                             struct cx_error *error);
int first_run_restore_shape(const struct cx_attempt_dir *directory, struct cx_error *error);

/* replaced.c */
void replaced_mark_outputs(struct attempt *attempt);

/* rerun.c: the first returns false if the script must not run. The second may raise an objection,
 * and the third comes when the ending is stored. */
bool rerun_begin(struct attempt *attempt);
void rerun_conclude(struct attempt *attempt, bool has_finished);
void rerun_leave_notes(struct attempt *attempt);

/* Tells the next attempt when the script has passed over a failure; `report` is that of its watch.
 */
void rerun_note_failure(const struct attempt *attempt, const char *report, bool is_stage);

/* marks.c: reads the marks and the fence, and seldom while the job is idle. */
void marks_begin(struct attempt *attempt);
int marks_look(struct attempt *attempt, int64_t now, bool is_idle);
int64_t marks_next_look(const struct attempt *attempt);

/* Whether exits/ is worth listing in this turn. */
bool marks_exits_are_due(struct attempt *attempt, int64_t now);

/* Has the next file that this node creates in a directory wake the shepherd. */
void marks_await_file(int directory);

/* unwarned.c: the third comes before a hold or a teardown, and the last leaves the final notes. */
void unwarned_begin(struct attempt *attempt);
void unwarned_look(struct attempt *attempt, int64_t now);
void unwarned_before_end(struct attempt *attempt, bool is_teardown);
void savers_conclude(struct attempt *attempt);

/* environment.c */
int environment_export(const struct attempt *attempt, const char *resume);
void environment_of_script(const struct attempt *attempt, struct cx_list *envp);

/* observe.c and act.c: the two sides of the loop. */
struct observation attempt_observe(struct attempt *attempt, const struct actions *last);
void attempt_act(struct attempt *attempt, const struct actions *actions,
                 const struct observation *observed);

/* say.c: the log's lines about the warning and the ending. */
void say_nobody(const struct attempt *attempt);
void say_warned(struct attempt *attempt, const struct reports *reports);
void say_ending(const struct attempt *attempt);

/* commands.c: the first comes before the script starts, and the second is children.note_orphan. */
void commands_share(struct attempt *attempt);
bool commands_note_end(const struct children *children, pid_t pid, int status);

/* Adds to hold.programs what the script has started, since a wrapper may have run exec. */
void commands_note_held(struct attempt *attempt);

/* The line on which bash has started a command that is still running; or 0. */
int commands_find_line(pid_t pid);

/* cut_off.c: before a teardown. */
void cut_off_note(struct attempt *attempt);

/* The same while the script runs. After it, only the notes on programs that have failed stay. */
void cut_off_begin(struct attempt *attempt, int64_t now);
void cut_off_look(struct attempt *attempt, int64_t now);
void cut_off_conclude(struct attempt *attempt);

/* promised.c: whether the shell that waits for a process goes on to write an output; and
 * foresight_judge(), with what the batch script has given the process as its input. */
bool promised_by_shell(struct foresight *sight, const struct tree *tree, int index);
enum prospect promised_by_program(const struct attempt *attempt, struct foresight *sight,
                                  const struct tree *tree, int index);

/* work.c: judges the failures that the job's shells have reported. */
script_reader work_read_script;
enum work work_review(struct attempt *attempt, int marks);
void work_explain_rank(struct attempt *attempt);

/* For a script that has failed by itself. False if no rank is known to be the cause. */
bool work_explain_status(struct attempt *attempt);

/* leftovers.c */
int leftovers_look(struct attempt *attempt, struct observation *observed);
void leftovers_ask_tasks(struct attempt *attempt);
void leftovers_kill_feeders(struct attempt *attempt);

/* stall.c: whether the job has stalled. */
bool stall_look(struct attempt *attempt);

/* outputs.c: the first appends their paths without links, from $CLUSTRIX_RESULT on. */
void outputs_list_paths(const struct attempt *attempt, struct cx_list *paths);
void outputs_begin_hashing(struct attempt *attempt);
enum outputs outputs_look(struct attempt *attempt);

/* notes.c */
cJSON *notes_start(const struct attempt *attempt, const char *resume, const char *input);
cJSON *notes_reported(const struct attempt *attempt);
void notes_put_warning(struct attempt *attempt, bool confirmed);
void notes_put_programs(struct attempt *attempt);
int notes_write_end(const struct attempt *attempt);

/* conclude.c: stores the ending. Where that fails, the shepherd does not exit 0. */
void attempt_conclude(struct attempt *attempt);

#endif
