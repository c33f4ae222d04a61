/* Which of a log's findings is the first cause. */
#include "why/decide.h"

/* How many lines of ordinary output may follow a message that is to count. */
enum {
    REACH = 200,
    SOFT_REACH = 3,
};

/* The statuses with which a shell or srun reports that a command did not start. */
static bool explains_status(enum cx_why cause, int64_t code)
{
    if (code == 126 || code == 127)
        return cause != CX_WHY_APP_ERROR || code == 126;
    return code == 8 && cause == CX_WHY_WRONG_ARCHITECTURE;
}

static bool counts(const struct cx_findings *findings, enum cx_weight weight, int64_t code)
{
    const struct cx_hit *hit = &findings->hits[weight];
    const struct cx_hit *symptom = &findings->hits[CX_SYMPTOM];
    if (!hit->found)
        return false;
    int64_t after = findings->ordinary - hit->until;
    if (weight == CX_SOFT) {
        bool of_shell = hit->cause == CX_WHY_COMMAND_NOT_FOUND && code >= 0;
        if (explains_status(hit->cause, code))
            return after <= REACH;
        if (code <= 128 && after <= (of_shell ? 0 : SOFT_REACH))
            return true;
    }
    /* However much the other ranks print afterwards, they failed because of what came just before.
     */
    bool led_to_symptom = weight != CX_SYMPTOM && symptom->found && symptom->offset > hit->offset &&
                          symptom->since - hit->until <= (weight == CX_SOFT ? SOFT_REACH : REACH) &&
                          findings->ordinary - symptom->until <= REACH;
    return led_to_symptom || (weight != CX_SOFT && after <= REACH);
}

static struct cx_lead strongest(const struct cx_facts *facts, int64_t code)
{
    for (enum cx_weight weight = CX_FATAL; weight <= CX_SYMPTOM; weight++)
        for (const struct cx_log *log = facts->logs; log < facts->logs + 2; log++)
            if (log->read && counts(&log->findings, weight, code))
                return (struct cx_lead){log, &log->findings.hits[weight], weight};
    return (struct cx_lead){0};
}

struct cx_lead cx_lead_find(const struct cx_facts *facts, int64_t code)
{
    struct cx_lead lead = strongest(facts, code);
    bool follows_setup = lead.hit
                             ? cx_why_info(lead.hit->cause)->environment && lead.weight != CX_FATAL
                             : code <= 128;
    for (const struct cx_log *log = facts->logs; follows_setup && log < facts->logs + 2; log++) {
        const struct cx_hit *setup = &log->findings.hits[CX_SETUP];
        bool earlier = !lead.hit || log != lead.log || setup->offset < lead.hit->offset;
        if (log->read && setup->found && earlier &&
            (lead.hit || log->findings.ordinary - setup->until <= REACH))
            return (struct cx_lead){log, setup, CX_SETUP};
    }
    return lead;
}
