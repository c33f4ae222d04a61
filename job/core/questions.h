/* What a batch shepherd knows of its job's end, and when it asks the controller. Pure. Times are as
 * in schedule.h.
 *
 * It learns the end at its start, and never waits for an answer to warn. Slurm's URG shows whether
 * the limit has changed: that comes 10 to 40 s before the warning is due by Slurm's own reckoning.
 *
 * Sites charge each query to the job's owner. So a task of a sweep asks only on a sign of a change,
 * while another job also checks before the warning and before the deadline. */
#ifndef CX_QUESTIONS_H
#define CX_QUESTIONS_H

#include "core/schedule.h"
#include "node/answer.h"

struct controller_view {
    struct cx_answer answer; /* the last real one; until then UNASKED, with the start's limit */
    int64_t answered_at;     /* when the query that got it began */
    int64_t heard_at;        /* when the last query that has ended began */
    int64_t end_at;          /* of the job's time; NEVER if that is not ours to mind */
    int64_t grace_end_at;    /* where it is being preempted */
    int64_t lead_ms;
};

struct questions {
    bool is_frugal; /* a task of a sweep */
    bool is_exact;  /* the end at the start was Slurm's word, and no estimate */
    int64_t warn;   /* the job's and the site's lead, as for cx_spec_lead() */
    int64_t site_warn;

    struct controller_view view;
    bool knows_end;
    bool has_moved; /* the end */
    int64_t started_at;
    int64_t asked_at;     /* when the last query began */
    int64_t wanted_at;    /* or NEVER */
    int64_t urged_at;     /* by the last URG; or NEVER */
    int64_t backstop_at;  /* when an URG that no answer explains becomes the warning; or NEVER */
    int64_t suspended_at; /* or NEVER */
};

/* `limit` is in seconds: -1 for none, and 0 if it is not known. */
void questions_begin(struct questions *questions, int64_t now, int64_t end_at, int64_t limit);

/* When the next query is due; or NEVER. */
int64_t questions_next(const struct questions *questions, const struct schedule *schedule);

/* A query begins. */
void questions_ask(struct questions *questions, int64_t now);

/* It has ended. `end_at` is the answer's end on the monotonic clock. */
void questions_hear(struct questions *questions, const struct cx_answer *answer, int64_t end_at);

/* Slurm has sent URG. */
void questions_urge(struct questions *questions, int64_t now);

/* Slurm has sent CONT. Time in suspension does not count against the limit. */
void questions_resume(struct questions *questions, int64_t now);

/* Time has passed. */
void questions_advance(struct questions *questions, int64_t now);

#endif
