/* Asks Slurm about one job, and no more than its state calls for. */
#include "why/gather.h"

#include "base/duration.h"
#include "base/number.h"
#include "base/text.h"
#include "slurm/ask.h"
#include "slurm/messages.h"
#include "slurm/queue.h"

#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    COMPLETING_LOOKS = 5,
    CLOCK_SLACK = 120 /* seconds */
};

static struct cx_row row_of(const struct cx_slurm_facts *slurm)
{
    return (struct cx_row){.restarts = (int)slurm->restarts,
                           .state = cx_job_state_parse(slurm->state)};
}

/* The first cluster of a federation hears only after a while that another has started the job. */
static void take_best_copy(struct cx_facts *facts, char *text)
{
    for (char *next = NULL; text; text = next) {
        struct cx_slurm_facts copy = {0};
        next = strstr(text, "\n\nJobId=");
        next = next ? next + 2 : NULL;
        cx_parse_scontrol_job(&copy, &facts->strings, text);
        struct cx_row row = row_of(&copy);
        struct cx_row best = row_of(&facts->slurm);
        if (!facts->slurm.state || cx_row_is_better_copy(&row, &best))
            facts->slurm = copy;
    }
}

static void ask_controller(struct cx_inquiry *inquiry)
{
    struct cx_facts *facts = &inquiry->facts;
    const char *id = facts->slurm_name;
    bool is_federated = cx_id_is_federated(cx_number_scan(&id, UINT32_MAX));
    const char *reach = is_federated ? "--sibling" : "--all";
    char *text = CX_ASK(inquiry->context, "scontrol", reach, "show", "job", facts->slurm_name);
    facts->slurm = (struct cx_slurm_facts){0};
    if (text && is_federated)
        take_best_copy(facts, text);
    else if (text)
        cx_parse_scontrol_job(&facts->slurm, &facts->strings, text);
    else if (cx_last_reason(inquiry->context) != CX_REASON_NO_SLURM &&
             cx_slurm_meaning(CX_BY_COMMAND, clustrix_message(inquiry->context)) !=
                 CX_MEANS_NO_SUCH_JOB)
        facts->slurm.unreachable = cx_facts_keep(facts, clustrix_message(inquiry->context));
    free(text);
}

/* sacct has known the names of logs only since 24.05, and refuses the whole question before. Only
 * it knows what some patterns stood for, such as %S. */
static void ask_log_names(struct cx_inquiry *inquiry)
{
    struct cx_facts *facts = &inquiry->facts;
    char *text = CX_ASK(inquiry->context, "sacct", "-nPX", "--expand-patterns", "--delimiter=\n",
                        "-oStdOut,StdErr", "-j", facts->slurm_name);
    char *rest = text;
    const char *out = strsep(&rest, "\n");
    const char *err = strsep(&rest, "\n");
    facts->slurm.out = cx_facts_keep(facts, out && *out ? out : NULL);
    facts->slurm.err = cx_facts_keep(facts, err && *err ? err : NULL);
    free(text);
}

static void name_canceller(struct cx_facts *facts)
{
    char buffer[16384];
    struct passwd entry;
    struct passwd *found = NULL;
    int64_t uid = cx_number(facts->slurm.cancelled_by, UINT32_MAX);
    if (uid >= 0 && getpwuid_r((uid_t)uid, &entry, buffer, sizeof buffer, &found) == 0 && found)
        facts->slurm.cancelled_by = cx_facts_keep(facts, found->pw_name);
    else if (uid >= 0)
        facts->slurm.cancelled_by = cx_facts_printf(facts, "uid %lld", (long long)uid);
}

static void ask_accounts(struct cx_inquiry *inquiry)
{
    static const char fields[] = CX_SACCT_FIELDS;
    struct cx_facts *facts = &inquiry->facts;
    char *text = CX_ASK(inquiry->context, "sacct", "-nP", "--noconvert", "--delimiter",
                        CX_SEPARATOR, "-o", fields, "-j", facts->slurm_name);
    if (text)
        cx_parse_sacct(&facts->slurm, &facts->strings, text);
    free(text);
    name_canceller(facts);
    if (facts->slurm.accounted && facts->attempts == 0)
        ask_log_names(inquiry);
}

/* Ids are reused, and a copied directory may come from anywhere. */
static bool is_later_job(const struct cx_facts *facts)
{
    int64_t started = cx_json_number(facts->record, "observed.started");
    if (started < 0)
        started = cx_json_number(facts->start, "started");
    return started > 0 && facts->slurm.restarts == 0 &&
           facts->slurm.submitted > started + CLOCK_SLACK;
}

/* scontrol puts underscores for the spaces of a reason, and squeue does not. */
static void ask_reason(struct cx_inquiry *inquiry)
{
    struct cx_facts *facts = &inquiry->facts;
    char *text = CX_ASK(inquiry->context, "squeue", "-ah", "-o%r", "-j", facts->slurm_name);
    if (text && *text)
        facts->slurm.reason = cx_facts_printf(facts, "%.*s", (int)strcspn(text, "\n"), text);
    free(text);
}

void cx_gather_slurm(struct cx_inquiry *inquiry)
{
    struct cx_facts *facts = &inquiry->facts;
    struct cx_slurm_facts *slurm = &facts->slurm;
    ask_controller(inquiry);
    /* COMPLETING hides how the job ended, and usually lasts a moment. */
    for (int i = 0;
         i < COMPLETING_LOOKS && !facts->record && cx_facts_state(facts) == CX_STATE_COMPLETING;
         i++) {
        cx_sleep_ms(100 << i);
        ask_controller(inquiry);
    }
    bool wants_accounts = facts->record
                              ? cx_facts_outcome(facts) == CX_OUTCOME_CANCELLED
                              : !slurm->unreachable && cx_facts_phase(facts) == CX_PHASE_ENDED;
    if (wants_accounts)
        ask_accounts(inquiry);
    /* The accounts show a job that the controller has lost as running for ever. */
    if (is_later_job(facts) || (slurm->accounted && cx_facts_phase(facts) != CX_PHASE_ENDED))
        *slurm = (struct cx_slurm_facts){0};
    if (cx_facts_phase(facts) == CX_PHASE_PENDING && slurm->reason && strchr(slurm->reason, '_'))
        ask_reason(inquiry);
    if (slurm->script && (slurm->script[0] != '/' || access(slurm->script, R_OK) < 0))
        slurm->script = NULL;
    if (slurm->state && !slurm->accounted)
        facts->asked_memory_per_cpu &= slurm->memory_per_cpu > 0;
}
