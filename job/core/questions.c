#include "core/questions.h"

#include "format/spec.h"

enum {
    FIRST_MS = 500, /* so that a job which does nothing asks nothing */
    SHORTEST_RETRY_MS = 2000,
    LONGEST_RETRY_MS = 60000,
    AHEAD_MS = 5000,
    ANSWER_MS = 4000,
    TICK_MS = 30000, /* Slurm looks at the limits this often */
    URG_MS = CX_URG_AHEAD * 1000 + TICK_MS + 2000,
    ROUNDING_MS = 2000,
};

static void set_end(struct questions *questions, int64_t end_at)
{
    struct controller_view *view = &questions->view;
    view->end_at = end_at;
    view->lead_ms = cx_spec_lead(questions->warn, questions->site_warn, view->answer.limit) * 1000;
}

void questions_begin(struct questions *questions, int64_t now, int64_t end_at, int64_t limit)
{
    questions->view = (struct controller_view){.answer.limit = limit > 0 ? limit : -1};
    set_end(questions, limit > 0 ? end_at : NEVER);
    questions->knows_end = limit != 0;
    questions->started_at = now;
    questions->asked_at = now - 1;
    questions->wanted_at = questions->knows_end ? NEVER : now + FIRST_MS;
    questions->urged_at = NEVER;
    questions->backstop_at = NEVER;
    questions->suspended_at = NEVER;
}

/* Whether it trusts the end that it has until there is a sign of a change. */
static bool is_sure(const struct questions *questions)
{
    return questions->is_frugal && questions->is_exact;
}

static int64_t check_before(const struct questions *questions, int64_t moment)
{
    int64_t due_at = later(moment - AHEAD_MS, questions->started_at);
    return moment != NEVER && questions->asked_at < due_at ? due_at : NEVER;
}

int64_t questions_next(const struct questions *questions, const struct schedule *schedule)
{
    if (questions->wanted_at != NEVER)
        return questions->wanted_at;
    int64_t next = NEVER;
    if (!questions->knows_end) {
        int64_t tried_ms = questions->asked_at - questions->started_at;
        next = questions->asked_at + earlier(later(tried_ms, SHORTEST_RETRY_MS), LONGEST_RETRY_MS);
    }
    bool checks = !is_sure(questions) || questions->has_moved;
    bool misses_urg = questions->urged_at == NEVER &&
                      schedule->warn_at > questions->started_at + TICK_MS + 2 * AHEAD_MS;
    if (checks || misses_urg)
        next = earlier(next, check_before(questions, schedule->warn_at));
    if (checks)
        next = earlier(next, check_before(questions, schedule->give_up_at));
    return next;
}

void questions_ask(struct questions *questions, int64_t now)
{
    questions->asked_at = now;
    questions->wanted_at = NEVER;
}

void questions_hear(struct questions *questions, const struct cx_answer *answer, int64_t end_at)
{
    struct controller_view *view = &questions->view;
    view->heard_at = questions->asked_at;
    if (answer->state == CX_SLURM_UNREACHABLE)
        return;
    /* In its grace time a job's end is Slurm's to enforce, and its requeue Slurm's to decide. */
    bool is_limited = answer->state == CX_SLURM_RUNNING && answer->limit > 0 && !answer->preempted;
    int64_t before = view->end_at;
    view->answer = *answer;
    view->answered_at = questions->asked_at;
    view->grace_end_at = end_at;
    set_end(questions, is_limited ? end_at : NEVER);
    int64_t shift_ms = later(before, view->end_at) - earlier(before, view->end_at);
    questions->has_moved |= questions->knows_end && shift_ms > ROUNDING_MS;
    questions->knows_end = true;
    if (questions->asked_at >= questions->urged_at)
        questions->backstop_at = NEVER;
}

void questions_urge(struct questions *questions, int64_t now)
{
    const struct controller_view *view = &questions->view;
    bool is_expected = view->end_at != NEVER && now >= view->end_at - view->lead_ms - URG_MS;
    questions->urged_at = now;
    if (!is_expected)
        questions->backstop_at = earlier(questions->backstop_at, now + ANSWER_MS);
    /* It may also be the start of a grace time. */
    if (!is_expected || !is_sure(questions))
        questions->wanted_at = now;
}

void questions_resume(struct questions *questions, int64_t now)
{
    if (questions->suspended_at == NEVER)
        return;
    if (questions->view.end_at != NEVER)
        questions->view.end_at += now - questions->suspended_at;
    questions->suspended_at = NEVER;
    questions->is_exact = false;
    if (!questions->is_frugal)
        questions->wanted_at = now;
}

void questions_advance(struct questions *questions, int64_t now)
{
    struct controller_view *view = &questions->view;
    if (now < questions->backstop_at)
        return;
    view->end_at = earlier(view->end_at, now + view->lead_ms);
    questions->backstop_at = NEVER;
    questions->has_moved = true;
}
