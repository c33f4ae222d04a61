/* One attempt of a batch job, as its shepherd sees it. */
#ifndef CX_ATTEMPT_H
#define CX_ATTEMPT_H

#include "format/record.h"
#include "shepherd/limit.h"
#include "shepherd/roll.h"
#include "shepherd/steps.h"
#include "shepherd/warning.h"
#include "support/place.h"

struct progress {
    bool any;      /* there is a checkpoint or stage to resume from */
    char text[17]; /* changes with each new one */
};

enum phase {
    PHASE_RUNNING,
    PHASE_SEEKING, /* the warning is due, but nobody has been found to take it */
    PHASE_SAVING,
    PHASE_SPENT,       /* the warned program did finish; there is no second warning */
    PHASE_TERMINATING, /* the script has been given TERM */
    PHASE_OVER,
};

/* The warning, from the moment that it is due. Times are as in schedule.h. */
struct save_state {
    enum cx_cause cause; /* UNKNOWN until one is due */
    int64_t due_at;      /* NEVER until then */
    int64_t began_at;    /* when somebody was warned */
    int64_t ended_at;
    int carriers;       /* the sruns whose tasks were called */
    bool delivered;     /* Slurm's TERM was the warning */
    struct plan caught; /* who had it then */
    bool announced;
    struct stat done; /* $CLUSTRIX_DONE when it began */
    struct cx_list warned;
};

struct stall_state {
    uint64_t activity;
    int64_t active_ms; /* on the monotonic clock */
    int64_t looked_ms;
    struct cx_helper probe;
    int64_t probed_ms;
};

struct attempt {
    struct cx_list facts; /* from the plugin */
    struct cx_place place;
    char done[PATH_MAX];
    struct cx_list globs; /* these two are expanded and absolute */
    struct cx_list outputs;
    struct cx_list arguments; /* the script's, after its own path */
    struct progress progress; /* at the start */
    struct script script;
    int64_t started_at;
    bool hash_only; /* an earlier attempt finished the script */

    struct family family;
    struct warning warning;
    struct limit limit;
    struct save_state save;
    struct stall_state stall;
    enum phase phase;
    int marks;

    int64_t term_at;    /* of Slurm's first TERM that ends the job, or NEVER */
    int64_t inquiry_at; /* since when we wait to hear what a TERM means, or NEVER */
    bool got_term;
    bool term_unanswered; /* ours, not only a task's */
    int64_t gave_up_at;   /* the last deadline that was left to Slurm */
    int64_t kill_at;      /* while TERMINATING */
    struct tree doomed;   /* the programs that ran when the job was cancelled */

    /* The result. */
    bool again;
    bool orderly;
    cJSON *end_note;
};

/* setup.c: takes the attempt's place, and sets the job's variables. Exits if it must not run. */
void attempt_set_up(struct attempt *attempt, char **arguments);

/* environment.c */
int environment_export(const struct attempt *attempt, const char *resume);

/* notes.c */
cJSON *notes_start(const struct attempt *attempt, const char *resume, const char *input);
void notes_close(struct attempt *attempt, bool failed);
int notes_write_end(const struct attempt *attempt);
cJSON *notes_reported(const struct attempt *attempt);
struct step_trouble notes_review_log(const struct attempt *attempt);

/* progress.c */
struct progress progress_measure(const struct attempt *attempt);
uint64_t progress_activity(const struct attempt *attempt);
void progress_prune(struct attempt *attempt);

/* supervise.c: runs until the script has ended or been ended. */
void supervise(struct attempt *attempt);

/* supervise.c: one turn of the loop, without decisions about the script. */
void attend(struct attempt *attempt, int64_t timeout_ms);
void terminate(struct attempt *attempt, int64_t grace_ms);
int64_t last_moment(const struct attempt *attempt);

/* save.c */
void save_request(struct attempt *attempt, enum cx_cause cause);
void save_on_term(struct attempt *attempt);
void save_seek(struct attempt *attempt);
bool save_seeking_is_settled(const struct attempt *attempt);
void save_follow(struct attempt *attempt);
void save_abandon(struct attempt *attempt, const char *why);

/* stall.c */
void stall_watch(struct attempt *attempt);

/* finish.c: returns the wait status to end with. */
int finish(struct attempt *attempt);

#endif
