/* What the files of the batch shepherd's decisions share: one turn of its loop. */
#ifndef CX_BATCH_TURN_H
#define CX_BATCH_TURN_H

#include "core/batch.h"

enum {
    BUSY_MS = 100,
    IDLE_MS = 4000, /* between looks at the processes */
};

struct turn {
    struct batch *batch;
    const struct observation *observed;
    struct actions actions;
};

static inline bool has_seen(const struct turn *turn, unsigned looks)
{
    return (turn->observed->seen & looks) == looks;
}

static inline bool is_marked(const struct turn *turn, enum cx_mark mark)
{
    return cx_marked(turn->observed->marks, mark);
}

static inline void set_mark(struct turn *turn, enum cx_mark mark)
{
    if (!is_marked(turn, mark))
        turn->actions.set_marks |= 1 << mark;
}

static inline void say_once(struct turn *turn, enum act act)
{
    turn->actions.acts |= act & ~turn->batch->said;
    turn->batch->said |= act;
}

static inline void enter(struct turn *turn, enum batch_phase phase)
{
    turn->batch->phase = phase;
    turn->batch->phase_at = turn->observed->now;
}

static inline int64_t time_in_phase(const struct turn *turn)
{
    return turn->observed->now - turn->batch->phase_at;
}

static inline struct schedule schedule_of(const struct turn *turn)
{
    return batch_schedule(turn->batch, &turn->observed->slurm);
}

static inline bool has_come(const struct turn *turn, int64_t moment)
{
    return turn->observed->now >= moment;
}

/* batch_term.c: finds out what a TERM means, whether it came to us or to a task. */
void term_follow(struct turn *turn);
enum term term_by_answer(const struct cx_answer *answer);

/* batch_warning.c: from BATCH_RUNNING to BATCH_RELEASED. */
void warning_request(struct turn *turn, enum cx_cause cause);
void warning_step(struct turn *turn);

/* batch_end.c: from BATCH_CLOSING to BATCH_OVER. */
void end_by_teardown(struct turn *turn);
void end_after_script(struct turn *turn);
void end_by_fence(struct turn *turn);
void end_step(struct turn *turn);

#endif
